"""Changes the objects of an export."""

import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.domains.plc.formats.plcopen import links, objects
from invivo.domains.plc.formats.plcopen.building import Builder, extension
from invivo.domains.plc.formats.plcopen.objects import Item
from invivo.domains.plc.formats.plcopen.vocabulary import ORDER
from invivo.domains.plc.formats.st import slots
from invivo.domains.plc.formats.st.links import LinkEdit, Surroundings
from invivo.domains.plc.formats.st.pages import Kind, named, split
from invivo.domains.plc.formats.st.project_file import Disk, Workspace, last_name, owner_of
from invivo.formats.xml.editing import Editor, Node, node
from invivo.formats.xml.tree import Element

_STANDARD_HOMES = {"pou": "pous", "dataType": "dataTypes"}
_LISTS = {"action": "actions", "transition": "transitions"}
_OF_INTERFACES = {"Method": "Methods", "Property": "Properties"}


class PlcOpenFile:
    """An opened PLCopen XML file."""

    members: Sequence[Path] = ()

    def __init__(self, disk: Disk, file: Path, data: bytes) -> None:
        self._disk, self._file = disk, file
        self._export = objects.read(data)
        self._items, self._root = self._export.items, self._export.document.root
        self.project = self._export.project
        self._structure = self._root.first("addData/data/ProjectStructure")

    def application_of(self, name: str) -> str:
        return name.rpartition("/")[0]

    def surroundings(self, words: Sequence[str], workspace: Workspace) -> Surroundings:
        file = slots.XmlFile(self._file, workspace.name(self._file), self._export.document)
        beside = links.in_extensions(self._disk, self._file, workspace)
        return Surroundings([*links.links(self._export, file, words), *beside])

    def relink(self, edits: Sequence[LinkEdit], to: str) -> None:
        slots.relink(self._disk, edits, to)

    def rewrite(self, texts: Mapping[str, str]) -> None:
        editor = self._editor()
        for name, text in texts.items():
            self._revise(editor, self._items[name], text, last_name(name))
        self._save(editor)

    def create(self, name: str, kind: Kind, text: str) -> None:
        editor, dialect = self._editor(), self._export.dialect
        owner = self._items.get(owner_of(name))
        parts = split(text, self._has_code(name, kind))
        new = Builder(parts, kind, dialect, True).element(last_name(name))
        if not dialect.has_extensions and new.tag not in (*_STANDARD_HOMES, *_LISTS):
            what = f"only CODESYS's PLCopen XML has a place for this {kind.noun}"
            raise InvivoError(Code.UNSUPPORTED, what, "Edit or add a POU, type or action")
        if dialect.has_extensions and kind is not Kind.ACCESSOR:
            new = _identified(new, identity := str(uuid.uuid4()))
            self._list(editor, name, owner, node("Object", Name=last_name(name), ObjectId=identity))
        self._place(editor, name, owner, new)
        self._save(editor)

    def remove(self, name: str) -> None:
        editor = self._editor()
        self._take_out(editor, self._items[name])
        self._save(editor)

    def move(self, name: str, to: str) -> None:
        editor, item, new_name = self._editor(), self._items[name], last_name(to)
        if not item.has_name:
            what = f"{name} is named for its {item.element.tag}"
            raise InvivoError(Code.UNSUPPORTED, what, "Rename that in the IDE")
        entry = self._entry(item.element)
        if name.removesuffix(last_name(name)) == to.removesuffix(new_name):
            self._revise(editor, item, named(item.page.text, new_name), new_name)
            if entry:
                editor.set(entry, "Name", new_name)
            self._save(editor)
            return
        owner = self._items.get(owner_of(to))
        self._take_out(editor, item)
        self._place(editor, to, owner, editor.copy(item.element))
        if entry:
            self._list(editor, to, owner, editor.copy(entry))
        if (arrived := to.removesuffix(new_name) + last_name(name)) != to:
            if arrived in self._items:
                what = f"{arrived} is in the way"
                raise InvivoError(Code.BAD_ARGUMENTS, what, "Rename it first, and then move it")
            PlcOpenFile(self._disk, self._file, editor.result()).move(arrived, to)
        else:
            self._save(editor)

    def _revise(self, editor: Editor, item: Item, text: str, name: str) -> None:
        has_code = split(item.page.text, False).implementation is not None
        old, new = split(item.page.text, has_code), split(text, has_code)
        dialect, plain = self._export.dialect, item.plain_texts
        kind = item.kind if item.kind in (Kind.ACCESSOR, Kind.GLOBALS) else new.kind or item.kind
        is_strict = not plain and old.declaration != new.declaration
        names = (item.page.path[-1], name) if item.has_name else ("", "")
        before = Builder(old, item.kind, dialect, False).element(names[0])
        after = Builder(new, kind, dialect, is_strict).element(names[1])
        if before.tag != after.tag:
            what = "a union and another type are different objects here"
            raise InvivoError(Code.UNSUPPORTED, what, "`remove` it, and `write` the new one")
        editor.merge(item.element, before, after)
        for each in plain if old.declaration != new.declaration else ():
            editor.set_text(each, new.declaration)

    def _has_code(self, name: str, kind: Kind) -> bool:
        top = self._items.get(owner_of(owner_of(name)) or owner_of(name))
        return kind.has_code and not (top and top.kind is Kind.INTERFACE)

    def _place(self, editor: Editor, name: str, owner: Item | None, new: Node) -> None:
        application = self.application_of(name)
        if application and application not in self._export.applications:
            known = ", ".join(f"{each}/" for each in self._export.applications)
            what = f"there is no application {application}"
            raise InvivoError(Code.NOT_FOUND, what, f"Put nothing before the name, or: {known}")
        holder = owner.element if owner else self._export.applications.get(application, self._root)
        path: list[str] = []
        if holder is self._root and new.tag in _STANDARD_HOMES:
            path = ["types", _STANDARD_HOMES[new.tag]]
        elif new.tag in (lists := _OF_INTERFACES if holder.tag == "Interface" else _LISTS):
            path = [lists[new.tag]]
        elif holder.tag != "Property" and (holder.tag, new.tag) != ("resource", "globalVars"):
            path, new = ["addData"], extension(new.tag.lower(), new)
        while path and (found := holder.first(path[0])):
            holder, path = found, path[1:]
        for tag in reversed(path):
            new = node(tag, new)
        editor.insert(holder, new)

    def _take_out(self, editor: Editor, item: Item) -> None:
        element, above = item.element, item.element.parent
        if not item.has_name:
            gone = [each for each in element.all("globalVars") if not each.get("name")]
        else:
            gone = [above if above and above.tag == "data" else element]
            gone += filter(None, [self._entry(element)])
        for each in gone:
            editor.remove(each)

    def _list(self, editor: Editor, name: str, owner: Item | None, entry: Node) -> None:
        """Adds an entry to CODESYS's tree of folders."""
        above = owner.element if owner else self._export.applications.get(self.application_of(name))
        if holder := self._entry(above) if above else self._structure:
            editor.insert(holder, entry)

    def _entry(self, element: Element) -> Element | None:
        stated = element.first("addData/data/ObjectId")
        identity = stated.text if stated else element.get("ObjectId")
        entries = self._structure.walk() if self._structure and identity else ()
        return next((each for each in entries if each.get("ObjectId") == identity), None)

    def _editor(self) -> Editor:
        return Editor(self._export.document, ORDER, shared=("addData",))

    def _save(self, editor: Editor) -> None:
        self._disk.put(self._file, editor.result())


def _identified(new: Node, identity: str) -> Node:
    if new.tag in ("Method", "Property", "Interface"):
        return new._replace(attributes=(*new.attributes, ("ObjectId", identity)))
    stated = extension("objectid", Node("ObjectId", text=identity), "discard")
    extras = [each for x in new.children if x.tag == "addData" for each in x.children]
    others = [each for each in new.children if each.tag != "addData"]
    children = [*others, node("addData", *extras, stated)]
    children.sort(key=lambda each: each.tag == "documentation")
    return new._replace(children=tuple(children))
