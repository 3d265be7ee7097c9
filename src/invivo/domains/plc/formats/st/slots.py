"""Links that are values in XML files: how they are listed, and how they are changed."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.domains.plc.formats.st.links import Form, Link, LinkEdit, unquoted
from invivo.domains.plc.formats.st.project_file import Disk
from invivo.formats.xml.editing import Editor
from invivo.formats.xml.tree import Document, Element, XmlError

# In the archives of CODESYS and TwinCAT, the values with these names are no code.
_NO_CODE = re.compile(r"Comment|Title|Label|Descr|DisplayName|Identifier|ViewMode|^VisualElement")


class XmlFile(NamedTuple):
    """A parsed file, with the name that answers give it."""

    path: Path
    name: str
    document: Document

    def link(
        self, noun: str, element: Element, attribute: str, path: str, form: Form = Form.PATH
    ) -> Link:
        """A link for that attribute, or without one for the element's text."""
        slot = _Slot(self, element, attribute)
        return Link(noun, self.name, self.document.line_of(element), path, form, slot=slot)

    def texts(self, noun: str, top: Element) -> Iterator[Link]:
        """Every value below an element whose format is not known."""
        for each in top.walk():
            if is_code(each):
                yield self.link(noun, each, "", unquoted(each.text), Form.TEXT)
            for name, value in each.attributes.items():
                is_a_variable = re.search("var|symbol|expr|path", name, re.IGNORECASE)
                form = Form.TEXT if is_a_variable else Form.PROSE
                if "://" not in value:
                    yield self.link(noun, each, name, value, form)


class _Slot(NamedTuple):
    file: XmlFile
    element: Element
    attribute: str


def is_code(element: Element) -> bool:
    """Whether its text can be an expression. An archive has each value in a `v`, and quotes texts
    except the names in a list."""
    if element.children or not element.text.strip():
        return False
    if element.tag != "v":
        return not (element.parent and element.parent.tag == "TypeList")
    name = element.get("n")
    return not name or (element.text.startswith('"') and not _NO_CODE.search(name))


def relink(disk: Disk, edits: Sequence[LinkEdit], to: str) -> None:
    spans: dict[Path, dict[tuple[Element, str], set[range]]] = {}
    files: dict[Path, XmlFile] = {}
    for link, tokens in edits:
        assert isinstance(link.slot, _Slot)
        file, element, attribute = link.slot
        files[file.path] = file
        found = spans.setdefault(file.path, {}).setdefault((element, attribute), set())
        found.update(range(each.start, each.stop) for each in tokens)
    for path, file in files.items():
        editor = Editor(file.document)
        for (element, attribute), some in spans[path].items():
            editor.replace_words(element, attribute, list(some), to)
        try:
            disk.put(path, editor.result())
        except XmlError as error:
            what = f"{file.name} {error}, so nothing was renamed"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Choose another name") from None
