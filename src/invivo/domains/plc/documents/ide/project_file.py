"""Plans a change to a project in the IDE, which then makes all of it or nothing."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.documents.protocols import ExternalEditRecord
from invivo.domains.plc.documents.ide import links
from invivo.domains.plc.engine.bridge import Bridge
from invivo.domains.plc.engine.snapshot import APPLICATION, FOLDER, Item, Snapshot
from invivo.domains.plc.formats.st.links import LinkEdit, Surroundings, replaced
from invivo.domains.plc.formats.st.pages import Kind, Project, named, split
from invivo.domains.plc.formats.st.project_file import Workspace, last_name, owner_of


class IdeProjectFile:
    """A project that is open in the IDE, with the steps that are planned for it."""

    members: Sequence[Path] = ()

    def __init__(self, bridge: Bridge, file: Path) -> None:
        self._bridge, self.file = bridge, file
        self._first = self._now = bridge.snapshot(file)
        self._steps: list[Mapping[str, object]] = []

    @property
    def project(self) -> Project:
        return self._now.project

    @property
    def is_due(self) -> bool:
        return bool(self._steps)

    def run(self, label: str) -> ExternalEditRecord:
        first, backup = self._first, self._bridge.new_backup()
        plan = {"saved": first.saved, "fingerprint": first.fingerprint, "steps": self._steps}
        done = self._bridge.command(label, "edit", path=str(self.file), backup=backup, **plan)
        self._first = self._now = self._bridge.remember(self.file, done["value"])
        self._steps = []
        return ExternalEditRecord(self.file, backup, tuple(done["notes"]))

    def application_of(self, name: str) -> str:
        found = (each.name for each in self._now.items.values() if each.kind == APPLICATION)
        return next((each for each in found if name.startswith(f"{each}/")), "")

    def surroundings(self, words: Sequence[str], workspace: Workspace) -> Surroundings:
        return Surroundings(list(links.of(self._bridge, self.file, self._now, words)))

    def relink(self, edits: Sequence[LinkEdit], to: str) -> None:
        for link, tokens in edits:
            if isinstance(link.slot, links.Call):
                calls = list((task := self._now.items[link.slot.task]).calls)
                calls[link.slot.number] = replaced(link.path, tokens, to)
                self._steps.append({"do": "calls", "id": task.id, "calls": calls})
                self._put(task._replace(calls=tuple(calls)))
            else:
                assert isinstance(link.slot, links.Channel)
                device, channel, variable = link.slot
                names = {"channel": channel, "was": variable, "to": replaced(variable, tokens, to)}
                self._steps.append({"do": "map", "id": device, **names})

    def rewrite(self, texts: Mapping[str, str]) -> None:
        ids = {page.name: key for key, page in self._now.pages.items()}
        self._put(*(self._filled(self._now.items[ids[x]], text) for x, text in texts.items()))

    def create(self, name: str, kind: Kind, text: str) -> None:
        if kind in (Kind.ACCESSOR, Kind.TRANSITION):
            what = f"a script cannot be relied on to add this {kind.noun}"
            raise InvivoError(Code.UNSUPPORTED, what, "Add it in the IDE")
        parent = self._place(name)
        is_abstract = parent and self._now.items[parent].kind == Kind.INTERFACE
        declaration = None if kind is Kind.ACTION else ""
        code = "" if kind.has_code and not is_abstract else None
        item = self._new(parent, last_name(name), kind)
        self._put(self._filled(item._replace(declaration=declaration, implementation=code), text))

    def remove(self, name: str) -> None:
        gone = {self._item(name).id}
        self._steps.append({"do": "remove", "id": self._item(name).id})
        for each in self._now.items.values():
            if each.parent in gone:
                gone.add(each.id)
        self._now = Snapshot({key: x for key, x in self._now.items.items() if key not in gone})

    def move(self, name: str, to: str) -> None:
        item, new_name = self._item(name), last_name(to)
        page = self._now.pages[item.id]
        if name.removesuffix(item.name) != to.removesuffix(new_name):
            item = item._replace(parent=self._place(to))
            self._steps.append({"do": "move", "id": item.id, "parent": item.parent})
        if new_name != item.name:
            self._steps.append({"do": "rename", "id": item.id, "name": new_name})
            item = self._filled(item._replace(name=new_name), named(page.text, new_name))
        self._put(item)

    def _filled(self, item: Item, text: str) -> Item:
        parts = split(text, item.implementation is not None)
        if item.declaration is None and len(parts.declaration.split()) > 2:
            what = f"{item.name} can store nothing but code, so nothing was written"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Declare its variables in its owner")
        declaration = None if item.declaration is None else parts.declaration
        texts = {"declaration": declaration, "implementation": parts.implementation}
        self._steps.append({"do": "set", "id": item.id, **texts})
        return item._replace(declaration=declaration, implementation=parts.implementation)

    def _place(self, name: str) -> str:
        """The id of the object that is to hold a page. Missing folders are created."""
        if owner_of(name):
            return self._item(owner_of(name)).id
        application, items = self.application_of(name), self._now.items.values()
        parent = next((x.id for x in items if (x.kind, x.name) == (APPLICATION, application)), "")
        for folder in name.removeprefix(f"{application}/").split("/")[:-1]:
            wanted = parent, FOLDER, folder.lower()
            found = (x for x in items if (x.parent, x.kind, x.name.lower()) == wanted)
            self._put(item := next(found, None) or self._new(parent, folder, FOLDER))
            parent = item.id
        return parent

    def _new(self, parent: str, name: str, kind: str) -> Item:
        item = Item(f"new {len(self._steps)}", parent, name, kind)
        step = {"do": "create", "id": item.id, "parent": parent, "name": name, "kind": kind}
        self._steps.append(step)
        return item

    def _item(self, name: str) -> Item:
        return next(self._now.items[key] for key, x in self._now.pages.items() if x.name == name)

    def _put(self, *items: Item) -> None:
        self._now = Snapshot({**self._now.items, **{each.id: each for each in items}})
