"""Which item a name means where it stands, and what an item is called."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

from invivo.domains.epl.formats.project import model as m
from invivo.domains.epl.formats.project.catalog import Catalog, Position, is_library_type
from invivo.domains.epl.formats.project.core import COMMON_PROPERTIES
from invivo.domains.epl.formats.project.lexer import is_name
from invivo.domains.epl.formats.project.model import WINDOW_TYPE, Kind, kind_of
from invivo.domains.epl.formats.project.tree import DLL, METHOD, Call, MemberAccess

# An item of the project, by its id, or one of a library.
Symbol: TypeAlias = int | Position

_BY_ID = re.compile(r"_Id([0-9A-F]{8})", re.IGNORECASE)
_ORIGINAL = re.compile(r"_-@[SM]<(.*)>")
_BASIC = {name: code for code, name in m.BASIC_TYPES.items()}
_MAX_BASES = 64


class Arity(NamedTuple):
    """The parameters of a callee. `optional` has a flag for each."""

    optional: tuple[bool, ...]
    repeats: bool = False


def by_id(item: int) -> str:
    return f"_Id{item:08X}"


def id_in(name: str) -> int | None:
    return int(match[1], 16) if (match := _BY_ID.fullmatch(name)) else None


def name_of(item: m.Item) -> str:
    """An item's name, or else its id. A compiled module keeps some private names in comments."""
    if is_name(item.name):
        return item.name
    original = _ORIGINAL.match(item.comment)
    return original[1] if original and is_name(original[1]) else by_id(item.id)


class Names:
    """A project's symbol table. It holds only declarations, so it outlasts a change to code."""

    def __init__(self, project: m.Project, catalog: Catalog) -> None:
        self.catalog, self.encoding = catalog, project.encoding
        self.items = {each.id: each for each in m.top_items(project)}
        self.deleted = dict(project.deleted)
        self._visibility = dict(project.visibility)
        self._tables: dict[int, dict[str, list[int]]] = {}
        self._named: dict[tuple[str, str], list[int]] = defaultdict(list)
        for each in self.items.values():
            self._named[self.space_of(each), name_of(each).upper()].append(each.id)

    def item(self, number: int) -> m.Item | None:
        return self.items.get(number) or self._parts.get(number, (None,))[0]

    def owner_of(self, number: int) -> int:
        item = self.items.get(number)
        return item.owner if isinstance(item, m.Method) else self._parts.get(number, (0, 0))[1]

    def title(self, number: int) -> str:
        item = self.item(number)
        return name_of(item) if item else self.deleted.get(number) or by_id(number)

    def is_imported(self, number: int) -> bool:
        match item := self.items.get(number):
            case m.Method():
                return bool(item.flags & m.METHOD_IMPORTED) or self.is_imported(item.owner)
            case m.Assembly():
                return bool(self.flags_of(item) & m.TYPE_IMPORTED)
            case m.Variable():
                return bool(item.flags & m.GLOBAL_IMPORTED)
            case m.Struct():
                return bool(item.flags & m.TYPE_IMPORTED)
            case m.Dll() | m.Constant():
                return bool(item.flags & m.ITEM_IMPORTED)
        return not item and number in self._parts and self.is_imported(self.owner_of(number))

    def flags_of(self, assembly: m.Assembly) -> int:
        return self._visibility.get(assembly.id, 0)

    def space_of(self, item: m.Item) -> str:
        """The item's namespace. Two items in one cannot have the same name."""
        if isinstance(item, m.Method):
            return by_id(item.owner) if kind_of(item.owner) == Kind.CLASS else "call"
        spaces = {m.Dll: "call", m.Constant: "constant", m.Variable: "value", m.Form: "value"}
        return spaces.get(type(item), "type")

    def tiers(self, space: str, name: str) -> list[list[int]]:
        """The items with this name: first the project's own, then the imported ones."""
        found = self._named.get((space, name.upper()), ())
        tiers = ([x for x in found if self.is_imported(x) is each] for each in (False, True))
        return list(filter(None, tiers)) if found else []

    def nearest(self, space: str, name: str) -> list[int]:
        return next(iter(self.tiers(space, name)), [])

    def part_named(self, owner: m.Item, name: str) -> list[int]:
        if owner.id not in self._tables:
            self._tables[owner.id] = table_of(m.parts_of(owner))
        return self._tables[owner.id].get(name.upper(), [])

    def lineage(self, number: int) -> Iterator[m.Assembly]:
        for _ in range(_MAX_BASES):
            if not isinstance(found := self.items.get(number), m.Assembly):
                return
            yield found
            number = self.relinked(found.base) if kind_of(number) == Kind.CLASS else 0

    def methods_in(self, owner: int, name: str) -> list[int]:
        for each in self.lineage(owner):
            space = by_id(each.id) if kind_of(each.id) == Kind.CLASS else "call"
            named = self._named.get((space, name.upper()), ())
            if found := [x for x in named if self.owner_of(x) == each.id]:
                return found
        return []

    def type_named(self, name: str) -> int | None:
        if name in _BASIC or (number := id_in(name)) is not None:
            return _BASIC.get(name) or number
        own = self.nearest("type", name) or self.nearest("value", name)
        found = [x for x in own if kind_of(x) in (Kind.STRUCT, Kind.CLASS, Kind.FORM)]
        found = found or [each.type_code for each in self.catalog.named("Type", name)]
        return found[0] if len(found) == 1 else None

    def is_stale(self, number: int) -> bool:
        return number in self.deleted and not self.item(number)

    def relinked(self, code: int) -> int:
        """The type that has taken the name of a deleted one."""
        return (self.is_stale(code) and self.type_named(self.deleted[code])) or code

    def type_name(self, code: int) -> str:
        if self.is_stale(code) and is_name(self.deleted[code]):
            return self.deleted[code]
        if not code or code in m.BASIC_TYPES:
            return m.BASIC_TYPES.get(code, "")
        position = Position.of_type(code) if is_library_type(code) else None
        name = self.catalog.name_of(position) if position else self.title(code)
        return name if name and self.type_named(name) == code else str(position or by_id(code))

    def members(self, code: int, name: str, is_control: bool = False) -> list[MemberAccess]:
        """A type's members of this name. A form has a window's properties, under its own id."""
        owner, is_form = self.items.get(code), kind_of(code) == Kind.FORM
        if (number := id_in(name)) is not None:
            return [MemberAccess(number, self.owner_of(number))] if number in self._parts else []
        if (position := self.catalog.numbered(name)) and position.member is not None:
            return [MemberAccess(position.member + 1, code if is_form else position.type_code)]
        if isinstance(owner, m.Struct | m.Form) and (own := self.part_named(owner, name)):
            return [MemberAccess(each, code) for each in own]
        behind = self.items.get(owner.assembly) if isinstance(owner, m.Form) else None
        if behind and (own := self.part_named(behind, name)):
            return [MemberAccess(each, code) for each in own]
        names = self.part_names(WINDOW_TYPE if is_form else code, is_control)
        numbered = enumerate(names, 1)
        return [MemberAccess(at, code) for at, x in numbered if x.upper() == name.upper()]

    def part_names(self, code: int, is_control: bool) -> Sequence[str]:
        common = COMMON_PROPERTIES if is_control and code != m.MENU_TYPE else ()
        return [each.name for each in self.catalog.parts(code)] or common

    def member_symbol(self, step: MemberAccess) -> Symbol:
        owner = WINDOW_TYPE if kind_of(step.owner) == Kind.FORM else step.owner
        return step.member if kind_of(step.member) else Position.of_type(owner, step.member - 1)

    def arity(self, symbol: Symbol) -> Arity | None:
        if isinstance(symbol, int):
            item = self.items.get(symbol)
            if not isinstance(item, m.Method | m.Dll):
                return None
            may_omit = m.OPTIONAL if isinstance(item, m.Method) else 0
            return Arity(tuple(bool(each.flags & may_omit) for each in item.parameters))
        command = self.catalog.command(symbol.library, symbol.number)
        if not (signature := command and command.signature):
            return None
        return Arity(tuple(x.is_optional for x in signature.parameters), signature.repeats)

    @cached_property
    def _parts(self) -> dict[int, tuple[m.Item, int]]:
        """Each part with its owner, by id. A method's are many, and are left to its scope."""
        owners = (each for each in self.items.values() if not isinstance(each, m.Method))
        return {part.id: (part, each.id) for each in owners for part in m.parts_of(each)}


def callee_of(call: Call) -> Symbol:
    is_own = call.library in (METHOD, DLL)
    return call.number if is_own else Position("Cmd", call.library, call.number)


def table_of(items: Iterable[m.Item]) -> dict[str, list[int]]:
    table: dict[str, list[int]] = {}
    for each in items:
        table.setdefault(name_of(each).upper(), []).append(each.id)
    return table
