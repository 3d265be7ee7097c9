"""The objects of a project as the watcher lists them, and the pages that they make."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from invivo.domains.plc.formats.st.pages import ANY, Kind, Page, Project, TaskCall, header, join

FOLDER, APPLICATION = "folder", "application"
_KINDS = {each.value: each for each in Kind} | {"interface method": Kind.METHOD}


class Item(NamedTuple):
    """An object in the project's tree."""

    id: str
    parent: str
    name: str
    kind: str
    declaration: str | None = None
    implementation: str | None = None
    calls: tuple[str, ...] = ()


@dataclass(frozen=True)
class Snapshot:
    """The objects of a project. `saved` is its file's digest, or "" if it has unsaved changes."""

    items: Mapping[str, Item]
    fingerprint: str = ""
    saved: str = ""

    @classmethod
    def of(cls, data: dict[str, Any]) -> "Snapshot":
        items = {x["id"]: Item(**x | {"calls": tuple(x["calls"])}) for x in data["objects"]}
        return cls(items, data.get("fingerprint", ""), data.get("saved", ""))

    @cached_property
    def pages(self) -> dict[str, Page]:
        """The pages, by the id of their object."""
        found = ((each.id, self._page(each)) for each in self.items.values())
        return {key: page for key, page in found if page}

    @cached_property
    def project(self) -> Project:
        """The project. Only the IDE's compiler knows what libraries and I/O channels declare."""
        calls = [
            TaskCall(task.name, program, self.application_of(task))
            for task in self.items.values()
            for program in task.calls
        ]
        return Project(tuple(self.pages.values()), (ANY,), (ANY,), tuple(calls))

    def application_of(self, item: Item) -> str:
        return next((each.name for each in self._upwards(item) if each.kind == APPLICATION), "")

    def path_of(self, item: Item) -> str:
        """An object's page name. It has the folders between application and POU, and no devices."""
        folders: list[str] = []
        names: list[str] = []
        for each in self._upwards(item):
            if _kind_of(each):
                folders, names = [], [each.name, *names]
            elif each.kind in (FOLDER, APPLICATION):
                folders.insert(0, each.name)
            if each.kind == APPLICATION:
                break
        return "/".join(filter(None, [*folders, ".".join(names)]))

    def _page(self, item: Item) -> Page | None:
        if not (kind := _kind_of(item)):
            return None
        declared = f"{kind} {item.name}" if item.declaration is None else item.declaration
        text = join(declared, item.implementation)
        page = Page(self.path_of(item), text, kind, self.application_of(item))
        is_abstract = any(_kind_of(each) is Kind.INTERFACE for each in self._upwards(item))
        if kind.has_code and item.implementation is None and not is_abstract:
            return page._replace(unread="a graphical body", labels=(ANY,))
        return page

    def _upwards(self, item: Item) -> Iterator[Item]:
        each: Item | None = item
        while each:
            yield each
            each = self.items.get(each.parent)


def _kind_of(item: Item) -> Kind | None:
    if item.kind == "pou" or (not item.kind and item.declaration):
        fallback = Kind.FUNCTION_BLOCK if item.kind else None
        return header(item.declaration or "")[0] or fallback
    return _KINDS.get(item.kind)
