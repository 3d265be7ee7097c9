"""What names symbols in an export besides its pages: tasks, paths, I/O mappings, vendors' data."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from invivo.core.errors import InvivoError
from invivo.domains.plc.formats.plcopen.objects import Export, labels_of
from invivo.domains.plc.formats.st.links import Form, Link, any_of, blanked
from invivo.domains.plc.formats.st.project_file import Disk, Workspace
from invivo.domains.plc.formats.st.slots import XmlFile
from invivo.formats.xml.tree import Element

_WITHOUT_SYMBOLS = {"Libraries", "ProjectStructure", "ProjectInformation", "ObjectId"}
_PATH = "instancePathAndName"
# In the folder of an extension of Beremiz: a declared variable, and a path in the HMI's tree.
_DECLARED = re.compile(r"""<variable\s[^>]*?\bname\s*=\s*["'](\w+)""")
_SHOWN = re.compile(r"@(?:\w+=)?\.?((?:/\w+)+)")
_EXTENSIONS = "pyfile.xml", "cfile.xml", "confnode.xml", ".svg"


def links(export: Export, file: XmlFile, words: Sequence[str]) -> Iterator[Link]:
    word, reader = any_of(words), _Reader(export, file)
    return (each for each in reader.all() if word.search(each.path))


def in_extensions(disk: Disk, file: Path, workspace: Workspace) -> Iterator[Link]:
    """The links in Beremiz's extensions, each in a folder `NAME@KIND` beside the project's file."""
    if not any(file.parent.glob("*@*")):
        return
    for path in (each for each in workspace.find(_EXTENSIONS) if file.parent in each.parents):
        if "@" not in path.relative_to(file.parent).parts[0]:
            continue
        name = workspace.name(path)
        try:
            text = (disk.read(path) or b"").decode(errors="replace")
        except (InvivoError, OSError):
            yield Link("it cannot be read", name, 0, "", Form.UNREAD)
            continue
        shown = (x for each in _SHOWN.findall(text) for x in each.split("/"))
        for each in {*_DECLARED.findall(text), *shown}:
            yield Link("an extension of Beremiz", name, 0, each, Form.VARIABLE)


class _Reader:
    """Walks an export once, and lists each value that can name a symbol."""

    def __init__(self, export: Export, file: XmlFile) -> None:
        self._export, self._file = export, file
        self._pages = {x.element: x.page for x in export.items.values() if x.has_name}
        self._applications = {element: name for name, element in export.applications.items()}
        self._instances = {
            (call.application, element.get("name").upper()): call.program
            for call, element in export.calls
            if element.get("typeName")
        }

    def all(self) -> Iterator[Link]:
        for call, element in self._export.calls:
            attribute = "typeName" if element.get("typeName") else "name"
            link = self._file.link("task call", element, attribute, call.program)
            yield link._replace(application=call.application)
        yield from self._below(self._export.document.root, "", "", False)

    def _below(
        self, element: Element, device: str, application: str, is_in_page: bool
    ) -> Iterator[Link]:
        if element.tag == "configuration":
            device = device or element.get("name")
        application = self._applications.get(element, application)
        is_in_page = is_in_page or element in self._pages
        above = element.parent.tag if element.parent else ""
        if element.get(_PATH):
            yield from self._configured(element, device, application)
        elif element.tag == "Mapping":
            for each in (x for x in element.walk() if not x.children):
                # A name on its own declares a variable, and a path names one.
                link = self._file.link("I/O mapping", each, "", each.text, Form.TEXT)
                link = self._rooted(link, device, application)
                yield link if "." not in each.text else link._replace(form=Form.PATH)
            return
        elif element.tag in ("task", "TaskSettings"):
            for name, value in element.attributes.items():
                if name in ("single", "interval") or name.startswith("Event"):
                    link = self._file.link("task setting", element, name, value)
                    yield self._rooted(link, device, application)
        elif element.tag == "body" and (page := self._page_above(element)):
            holder = element.parent
            if holder and not (holder in self._pages and element is holder.first("body")):
                for label in labels_of(element):
                    link = self._file.link("a body that is no page", element, "", label, Form.FIXED)
                    yield link._replace(scope=page)
            return
        elif element.tag in _WITHOUT_SYMBOLS:
            return
        elif above == "data" and not is_in_page and self._is_unknown(element):
            for link in self._file.texts(f"value of {element.tag}", element):
                yield self._rooted(link, device, application)
            return
        for each in element.children:
            yield from self._below(each, device, application, is_in_page)

    def _page_above(self, element: Element) -> str:
        holder = element.parent
        while holder and holder not in self._pages:
            holder = holder.parent
        return self._pages[holder].name if holder else ""

    def _is_unknown(self, data: Element) -> bool:
        """Whether vendor data may name symbols. A device's does not; attributes are in pages."""
        is_of_a_variable = data.tag in ("Attributes", "InputAssignments")
        is_a_device = data.tag in ("Device", "configurations", "ExplicitConnector")
        has_links = any(x.tag == "Mapping" or x.get(_PATH) for x in data.walk())
        return not (is_of_a_variable or is_a_device or has_links)

    def _configured(self, element: Element, device: str, application: str) -> Iterator[Link]:
        link = self._file.link("configured path", element, _PATH, element.get(_PATH))
        link = self._rooted(link, device, application)
        yield link._replace(scope=self._page_above(element))
        for each in (x for part in element.children for x in part.walk()):
            for name in ("name",) if each.tag == "derived" else ("value", "lower", "upper"):
                typed = self._file.link("configured path", each, name, each.get(name))
                yield typed._replace(application=link.application)

    def _rooted(self, link: Link, device: str, application: str) -> Link:
        """Strips the configuration, resource and program instance from the start of a path."""
        parts = link.path.upper().split(".")
        names, at = [each.strip() for each in parts[:-1]], 0
        if device and names[:1] == [device.upper()]:
            at += 1
        for element, name in self._applications.items():
            owner = element.parent.get("name") if element.parent else ""
            if names[at : at + 1] == [element.get("name").upper()] and device in ("", owner):
                application, at = name, at + 1
                break
        base = self._instances.get((application, "".join(names[at : at + 1])), "")
        if base:
            at += 1
        stop = sum(len(each) + 1 for each in link.path.split(".")[:at])
        return link._replace(path=blanked(link.path, stop), application=application, base=base)
