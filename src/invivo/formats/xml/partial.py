"""XML that its writer may not have finished."""

from contextlib import suppress
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from invivo.formats.encodings import decode_file


def parse_partial(data: bytes) -> tuple[Element, bool]:
    """The elements up to the first damage, and whether the document was whole."""
    builder = TreeBuilder()
    top = builder.start("", {})
    text = decode_file(data)
    is_whole = False
    # Entities are declared there, and could fill the memory.
    if "<!DOCTYPE" not in text.partition("<![CDATA[")[0]:
        parser = XMLParser(target=builder)
        with suppress(ParseError, UnicodeError):
            parser.feed(text)
            parser.close()
            is_whole = True
    return (top[0] if len(top) else top), is_whole
