"""Finds the objects of an export, wherever its vendor puts them."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from invivo.domains.plc.formats.plcopen import printing
from invivo.domains.plc.formats.plcopen.building import XHTML, Dialect
from invivo.domains.plc.formats.plcopen.vocabulary import KINDS, POU_TYPES
from invivo.domains.plc.formats.st.pages import Kind, Page, Project, TaskCall, body_noun, join
from invivo.formats.xml.editing import Node
from invivo.formats.xml.tree import Document, Element, XmlError, parse

_MEMBERS = "actions/*", "transitions/*", "Methods/*", "Properties/*", "addData/data/*", "*"
_PLAIN_TEXTS = [
    f"{above}{holder}InterfaceAsPlainText/*"
    for above in ("", "interface/")
    for holder in ("", "addData/data/")
]


class Item(NamedTuple):
    """A page, with the element that stores it."""

    page: Page
    kind: Kind
    element: Element

    @property
    def plain_texts(self) -> list[Element]:
        """The declaration as it was typed, which CODESYS can export beside its elements."""
        return [each for path in _PLAIN_TEXTS for each in self.element.all(path)]

    @property
    def has_name(self) -> bool:
        """False for the standard's variable lists, whose page is named for their holder."""
        return self.element.tag not in ("configuration", "resource")


class Export:
    """The objects, applications and task calls of a parsed file."""

    def __init__(self, document: Document) -> None:
        self.document, root = document, document.root
        if root.tag != "project":
            raise XmlError("is no PLCopen project")
        self.items: dict[str, Item] = {}
        self.gaps: list[str] = []
        self.calls: list[tuple[TaskCall, Element]] = []
        configurations = root.all("instances/configurations/configuration")
        resources = [(x, y) for x in configurations for y in x.all("resource")]
        names = Counter(resource.get("name") for _, resource in resources)
        self.applications: dict[str, Element] = {}
        for device, resource in resources:
            name = resource.get("name")
            if names[name] > 1:
                name = f"{device.get('name')}/{name}"
            self.applications[name] = resource
        self.dialect = _dialect(document)
        self._add_all(root, "", ("types/*/*", "addData/data/*"))
        for holder in (*configurations, *self.applications.values()):
            if any(not each.get("name") for each in holder.all("globalVars")):
                self._add(holder, Kind.GLOBALS, holder.get("name"), "")
        for configuration in configurations:
            self._add_all(configuration, "", ("globalVars",))
        for name, resource in self.applications.items():
            self._add_all(resource, name, ("globalVars", "addData/data/*"))
            for task in (resource, *resource.all("task")):
                for each in task.all("pouInstance"):
                    program = each.get("typeName") or each.get("name")
                    self.calls.append((TaskCall(task.get("name"), program, name), each))
        self.project = Project(
            tuple(each.page for each in self.items.values()),
            self._libraries(),
            tuple(_mapped(configurations)),
            tuple(call for call, _ in self.calls),
            tuple(self.gaps),
        )

    def _libraries(self) -> tuple[str, ...] | None:
        holders = self.document.root, *self.applications.values()
        lists = [each for holder in holders for each in holder.all("addData/data/Libraries")]
        found = (each.get("Namespace") or each.get("Name") for x in lists for each in x.children)
        return tuple(found) if lists else None

    def _add_all(self, holder: Element, application: str, paths: tuple[str, ...]) -> None:
        for element in (each for path in paths for each in holder.all(path)):
            kind = POU_TYPES.get(element.get("pouType")) or KINDS.get(element.tag)
            if kind and not kind.is_member and element.get("name"):
                prefix = f"{application}/" if application else ""
                self._add(element, kind, prefix + element.get("name"), application)

    def _add(self, element: Element, kind: Kind, name: str, application: str) -> None:
        if name in self.items:
            self.gaps.append(f"a second object named {name}")
            return
        item = Item(Page(name, "", kind, application), kind, element)
        plain = item.plain_texts if item.has_name else []
        own_name = item.page.path[-1]
        declared = plain[0].text if plain else printing.declaration(element, kind, own_name)
        drawn = element.first("body/*")
        if drawn and drawn.tag != "ST":
            language = (drawn.first("data/*") or drawn).tag
            labels = tuple(dict.fromkeys(filter(None, labels_of(drawn))))
            page = Page(name, join(declared, None), kind, application, body_noun(language), labels)
        else:
            code = printing.prose(drawn) if drawn or self._may_have_code(item) else None
            page = item.page._replace(text=join(declared, code))
        self.items[name] = item._replace(page=page)
        for each in (x for path in _MEMBERS for x in element.all(path) if item.has_name):
            if (inner := KINDS.get(each.tag)) and inner.is_member:
                own_name = each.get("name") or each.tag.removesuffix("Accessor")
                self._add(each, inner, f"{name}.{own_name}", application)

    def _may_have_code(self, item: Item) -> bool:
        above = item.element.parent
        while above and above.tag != "Interface":
            above = above.parent
        return item.kind.has_code and not above


@lru_cache(maxsize=4)
def read(data: bytes) -> Export:
    """Parses an export. The result is cached and shared, so it must not be changed."""
    return Export(parse(data))


def _dialect(document: Document) -> Dialect:
    maker = document.root.first("fileHeader")
    is_beremiz = bool(maker and "beremiz" in maker.get("productName").lower())
    if document.root.get("xmlns:xhtml"):
        prose = Node("xhtml:p", is_cdata=True)
    else:
        prose = Node("xhtml", (("xmlns", XHTML),))
    return Dialect(prose, b"3s-software.com" in document.data or not (is_beremiz or prose.is_cdata))


def labels_of(body: Element) -> Iterator[str]:
    """The texts in a body that can be code. A block's pin is given as a member of its callee."""
    if body.tag in ("comment", "documentation"):
        return
    if not body.children:
        yield body.text
    if body.tag in ("reference", "step"):
        yield body.get("name")
    yield from (body.get(each) for each in ("duration", "indicator", "typeName", "instanceName"))
    if body.tag == "block":
        callee = body.get("instanceName") or body.get("typeName")
        yield from (f"{callee}.{x.get('formalParameter')}" for x in body.all("*/variable"))
    for each in body.children:
        yield from labels_of(each)


def _mapped(configurations: list[Element]) -> Iterator[str]:
    for extras in (each for x in configurations for each in x.all("addData")):
        for mapping in (each for each in extras.walk() if each.tag == "Mapping"):
            yield from filter(None, (each.text.strip() for each in mapping.walk()))
