"""An XML tree whose elements know their offsets in the file."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from xml.parsers import expat

from invivo.formats.encodings import BinaryError, Encoding, decode_exactly

DEEPEST = 200
_TAG = re.compile(rb"""<(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""")


class XmlError(ValueError):
    """The XML cannot be read or edited. The message follows the file's name in a sentence."""


@dataclass(slots=True, eq=False)
class Element:
    """An element. `tag` has no prefix. `start` and `close` are the offsets of its two tags."""

    tag: str
    attributes: dict[str, str]
    start: int
    parent: "Element | None" = field(repr=False)
    close: int = 0
    text: str = ""
    children: "list[Element]" = field(default_factory=list, repr=False)

    def get(self, name: str) -> str:
        return self.attributes.get(name, "")

    def all(self, path: str) -> "list[Element]":
        """Find the descendants at a path of tags, where `*` is any tag."""
        found = [self]
        for tag in path.split("/"):
            found = [x for each in found for x in each.children if tag in (x.tag, "*")]
        return found

    def first(self, *paths: str) -> "Element | None":
        return next((each for path in paths for each in self.all(path)), None)

    def walk(self) -> "Iterator[Element]":
        waiting = [self]
        while waiting:
            yield (each := waiting.pop())
            waiting += reversed(each.children)


@dataclass(frozen=True)
class Document:
    """A parsed file. `data`, which offsets refer to, is UTF-8 whatever its `encoding` is."""

    data: bytes
    encoding: Encoding
    root: Element

    def line_of(self, element: Element) -> int:
        return bisect_left(self._line_ends, element.start) + 1

    @cached_property
    def _line_ends(self) -> list[int]:
        return [each.start() for each in re.finditer(rb"\r\n?|\n", self.data)]

    def inside(self, element: Element) -> int:
        """Return the offset just after an element's start tag."""
        tag = _TAG.match(self.data, element.start)
        assert tag
        return tag.end()

    def is_empty_tag(self, element: Element) -> bool:
        return self.data.startswith(b"/>", self.inside(element) - 2)

    def stop(self, element: Element) -> int:
        if self.is_empty_tag(element):
            return self.inside(element)
        return self.data.index(b">", element.close) + 1


def parse(raw: bytes, deepest: int = DEEPEST) -> Document:
    text, encoding = decoded(raw)
    # A stray byte or half a character stays invalid, so expat names its line.
    data = text.encode(errors="surrogatepass")
    top = Element("", {}, 0, None)
    open_ones: list[tuple[Element, list[str]]] = [(top, [])]
    parser = expat.ParserCreate("utf-8")
    parser.buffer_text = True

    def begin(tag: str, attributes: dict[str, str]) -> None:
        parent = open_ones[-1][0]
        element = Element(tag.rpartition(":")[2], attributes, parser.CurrentByteIndex, parent)
        parent.children.append(element)
        open_ones.append((element, []))
        if len(open_ones) > deepest:
            raise XmlError(f"is nested more than {deepest} deep")

    def end(_: str) -> None:
        element, pieces = open_ones.pop()
        element.close, element.text = parser.CurrentByteIndex, "".join(pieces)

    def refuse(*_: object) -> None:
        # Entities can only be declared there, so none is ever expanded or fetched.
        raise XmlError("has a DOCTYPE, whose entities could read files or fill the memory")

    parser.StartElementHandler, parser.EndElementHandler = begin, end
    parser.CharacterDataHandler = lambda piece: open_ones[-1][1].append(piece)
    parser.StartDoctypeDeclHandler = refuse
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        problem = expat.ErrorString(error.code)
        raise XmlError(f"is damaged XML: {problem} in line {error.lineno}") from None
    return Document(data, encoding, top.children[0])


def decoded(raw: bytes) -> tuple[str, Encoding]:
    try:
        return decode_exactly(raw)
    except BinaryError:
        raise XmlError("is a binary file") from None
