"""A TwinCAT `.plcproj`, and the file that each of its objects has."""

import uuid
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from invivo.core.errors import Code, InvivoError
from invivo.domains.plc.formats.st import pages, slots
from invivo.domains.plc.formats.st.links import LinkEdit, Surroundings, unquoted
from invivo.domains.plc.formats.st.pages import Kind, Page, Project, TaskCall
from invivo.domains.plc.formats.st.project_file import Disk, Workspace, last_name, owner_of
from invivo.domains.plc.formats.tsproj.solution import as_windows_finds
from invivo.domains.plc.formats.tsproj.surroundings import surroundings
from invivo.formats.xml.editing import Editor, Node, node
from invivo.formats.xml.tree import Document, Element, XmlError, parse

_KINDS = {
    "POU": Kind.FUNCTION_BLOCK,
    "DUT": Kind.TYPE,
    "EnumerationTextList": Kind.TYPE,
    "GVL": Kind.GLOBALS,
    "Itf": Kind.INTERFACE,
    "Method": Kind.METHOD,
    "Property": Kind.PROPERTY,
    "Get": Kind.ACCESSOR,
    "Set": Kind.ACCESSOR,
    "Action": Kind.ACTION,
    "Transition": Kind.TRANSITION,
}
_FILES = {Kind.TYPE: "DUT", Kind.GLOBALS: "GVL", Kind.INTERFACE: "Itf"}
_SUFFIXES = {"POU": ".TcPOU", "DUT": ".TcDUT", "GVL": ".TcGVL", "Itf": ".TcIO"}
_READ = (*map(str.lower, _SUFFIXES.values()), ".tctto", ".tctleo")
_ORDER = "Declaration", "Implementation", "Action Method Property Transition Get Set", "LineIds"
_OWN_NAMES = "Name", "Title", "Placeholder", "DefaultNamespace"
_UNDECLARED = (Kind.ACTION, Kind.TRANSITION)
_EMPTY = (
    '\ufeff<?xml version="1.0" encoding="utf-8"?>\r\n'
    '<TcPlcObject Version="1.1.0.1">\r\n</TcPlcObject>'
).encode()
_parse = lru_cache(maxsize=10_000)(parse)


class _File(NamedTuple):
    path: Path
    document: Document
    entry: Element


class _Item(NamedTuple):
    page: Page
    element: Element
    file: _File


class TwinCatFile:
    """An opened `.plcproj`. `documents` has the files of its pages and tasks, and `other_files`
    the rest of what it compiles. `libraries` has the name and namespace of each library."""

    def __init__(self, disk: Disk, file: Path, data: bytes) -> None:
        self._disk, self.file, self._document = disk, file, _parse(data)
        self._items: dict[str, _Item] = {}
        self._calls: list[TaskCall] = []
        self._gaps: list[str] = []
        self._editors: dict[Path, Editor] = {}
        self.documents: dict[Path, Document] = {}
        self.other_files: list[Path] = []
        root = self._document.root
        if root.tag != "Project":
            raise XmlError("is no TwinCAT project")
        for entry in root.all("ItemGroup/Compile"):
            self._add_file(entry, PurePosixPath(unquote(entry.get("Include")).replace("\\", "/")))
        references = [x for x in root.all("ItemGroup/*") if x.tag.endswith("Reference")]
        self.libraries = [found for each in references for found in _library(each)]
        # The solution's type system and Tc3_Module are always there, and are not listed.
        libraries = ("TwinCAT", *(each.get("Include") for each in references))
        own = tuple(each.page for each in self._items.values())
        stated = (x.text.strip() for tag in _OWN_NAMES for x in root.all(f"PropertyGroup/{tag}"))
        names = file.stem, *filter(None, stated)
        self.project = Project(own, libraries, (), tuple(self._calls), tuple(self._gaps), names)
        self.members = list(self.documents)

    @property
    def places(self) -> dict[str, tuple[Path, int]]:
        """Where each page is stored, which is the same in every project that has its file."""
        return {name: (x.file.path, x.element.start) for name, x in self._items.items()}

    def surroundings(self, words: Sequence[str], workspace: Workspace) -> Surroundings:
        return surroundings(self, self._disk, words, workspace)

    def relink(self, edits: Sequence[LinkEdit], to: str) -> None:
        slots.relink(self._disk, edits, to)

    def application_of(self, name: str) -> str:
        return ""

    def rewrite(self, texts: Mapping[str, str]) -> None:
        for name, text in texts.items():
            self._revise(self._items[name], text, last_name(name))
        self._save()

    def create(self, name: str, kind: Kind, text: str) -> None:
        owner = self._items.get(owner_of(name))
        has_code = kind.has_code and not (owner and owner.file.document.root.first("Itf"))
        own_name = last_name(name)
        tag = kind.capitalize() if owner else _FILES.get(kind, "POU")
        new = _built(own_name if kind is Kind.ACCESSOR else tag, own_name, kind, text, has_code)
        new = new._replace(attributes=(*new.attributes, ("Id", f"{{{uuid.uuid4()}}}")))
        if owner:
            self._editor(owner.file).insert(owner.element, new)
        else:
            editor = Editor(blank := _parse(_EMPTY))
            editor.insert(blank.root, new)
            self._add_entry(name + _SUFFIXES[tag], editor.result(), None)
        self._save()

    def remove(self, name: str) -> None:
        item = self._items[name]
        if owner_of(name):
            self._editor(item.file).remove(item.element)
            self._renumber(item, None)
        else:
            self._disk.remove(item.file.path)
            self._project_editor().remove(item.file.entry)
        self._save()

    def move(self, name: str, to: str) -> None:
        item, new_name = self._items[name], last_name(to)
        self._revise(item, pages.named(item.page.text, new_name), new_name)
        is_near = owner_of(name) == owner_of(to)
        self._renumber(item, to.rpartition("/")[2] if is_near else None)
        if not is_near:
            renamed = _parse(self._editors.pop(item.file.path).result())
            element = next(x for x in renamed.root.walk() if x.start == item.element.start)
            owner = self._items[owner_of(to)]
            self._editor(owner.file).insert(owner.element, Editor(renamed).copy(element))
            self._editor(item.file).remove(item.element)
            self._renumber(item, None)
        elif not owner_of(name) and name.lower() != to.lower():
            data = self._editors.pop(item.file.path).result()
            self._disk.remove(item.file.path)
            self._add_entry(to + item.file.path.suffix, data, item.file.entry)
        self._save()

    def _add_file(self, entry: Element, relative: PurePosixPath) -> None:
        if relative.suffix.lower() not in _READ:
            self.other_files.append(as_windows_finds(self.file.parent, relative))
            return
        try:
            path = as_windows_finds(self.file.parent, relative)
            if (data := self._disk.read(path)) is None:
                raise XmlError("is missing")
            file = _File(path, _parse(data), entry)
        except (XmlError, InvivoError) as error:
            why = error if isinstance(error, XmlError) else f"cannot be read: {error.what}"
            self._gaps.append(f"{relative}, which {why}")
            return
        self.documents[path] = file.document
        folder = "".join(f"{each}/" for each in relative.parent.parts if each != "..")
        for element in file.document.root.children:
            for each in element.all("PouCall/Name"):
                self._calls.append(TaskCall(element.get("Name"), each.text))
            self._add(element, folder + element.get("Name"), file)

    def _add(self, element: Element, name: str, file: _File) -> None:
        if not (kind := _KINDS.get(element.tag)):
            return
        if name in self._items:
            self._gaps.append(f"a second object named {name}")
            return
        stored, body = element.first("Declaration"), element.first("Implementation/*")
        declared = f"{kind} {last_name(name)}" if kind in _UNDECLARED else ""
        declared = stored.text if stored else declared
        if element.tag == "POU" and pages.header(declared)[0] in (Kind.PROGRAM, Kind.FUNCTION):
            kind = pages.header(declared)[0] or kind
        if body and body.tag != "ST":
            labels = tuple({unquoted(x.text): None for x in body.walk() if slots.is_code(x)})
            unread = pages.body_noun(body.tag)
            page = Page(name, pages.join(declared, None), kind, unread=unread, labels=labels)
        else:
            page = Page(name, pages.join(declared, body.text if body else None), kind)
        self._items[name] = _Item(page, element, file)
        for each in element.children:
            self._add(each, f"{name}.{each.get('Name')}", file)

    def _revise(self, item: _Item, text: str, name: str) -> None:
        page, tag = item.page, item.element.tag
        has_code = pages.split(page.text, False).implementation is not None
        old = _built(tag, page.path[-1], page.kind, page.text, has_code)
        new = _built(tag, name, page.kind, text, has_code)
        self._editor(item.file).merge(item.element, old, new)

    def _renumber(self, item: _Item, path: str | None) -> None:
        """Renames or removes an object's line ids, which keep breakpoints in place."""
        old = ".".join(item.page.path)
        for each in item.file.document.root.all("POU/LineIds"):
            if f"{each.get('Name')}.".startswith(f"{old}."):
                editor = self._editor(item.file)
                if path is None:
                    editor.remove(each)
                else:
                    editor.set(each, "Name", path + each.get("Name")[len(old) :])

    def _add_entry(self, relative: str, data: bytes, entry: Element | None) -> None:
        path, root = self.file.parent / relative, self._document.root
        if self._disk.read(path) is not None:
            what = f"{relative} exists, and is not in the project"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Use another name, or `remove` that file")
        self._disk.put(path, data)
        editor, include = self._project_editor(), relative.replace("/", "\\")
        known = {each.get("Include").lower() for each in root.all("ItemGroup/Folder")}
        above = (str(x).replace("/", "\\") for x in PurePosixPath(relative).parents[-2::-1])
        added = [node("Folder", Include=each) for each in above if each.lower() not in known]
        if entry:
            editor.set(entry, "Include", include)
        else:
            added.append(node("Compile", Node("SubType", text="Code"), Include=include))
        for each in added:
            sibling = root.first(f"ItemGroup/{each.tag}")
            if sibling and sibling.parent:
                editor.insert(sibling.parent, each)
            else:
                editor.insert(root, node("ItemGroup", each))

    def _editor(self, file: _File) -> Editor:
        return self._editors.setdefault(file.path, Editor(file.document, _ORDER))

    def _project_editor(self) -> Editor:
        return self._editors.setdefault(self.file, Editor(self._document))

    def _save(self) -> None:
        for path, editor in self._editors.items():
            self._disk.put(path, editor.result())


def _library(reference: Element) -> list[tuple[str, str]]:
    """The titles of a library reference, each with its namespace. A placeholder gives two."""
    namespace = "".join(each.text.strip() for each in reference.all("Namespace"))
    names = reference.get("Include"), *(each.text for each in reference.all("DefaultResolution"))
    return [(each.partition(",")[0].strip(), namespace) for each in names]


def _built(tag: str, name: str, kind: Kind | None, text: str, has_code: bool) -> Node:
    parts = pages.split(text, has_code)
    declared = Node("Declaration", text=parts.declaration, is_cdata=True)
    code = node("Implementation", Node("ST", text=parts.implementation, is_cdata=True))
    declaration = None if kind in _UNDECLARED else declared
    return node(tag, declaration, code if has_code else None, Name=name)
