"""Rust's types in DWARF, with the tag of each variant and the line of each `await`."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from invivo.formats import dwarf_entries as dwarf
from invivo.formats.dwarf_entries import NAME, TYPE, DebugInfo, Entry, Unit

# The variable that holds the future which is being awaited.
AWAITEE = "__awaitee"

_ARRAY, _MEMBER, _POINTER, _VARIANT, _SUBRANGE = 0x01, 0x0D, 0x0F, 0x19, 0x21
_TYPE_PARAMETER, _VARIANT_PART = 0x2F, 0x33
_BYTE_SIZE, _DISCR_VALUE, _CONTAINING_TYPE, _ABSTRACT_ORIGIN, _COUNT = 0x0B, 0x16, 0x1D, 0x31, 0x37
_MEMBER_LOCATION, _DECL_FILE, _DECL_LINE = 0x38, 0x3A, 0x3B
_ARGUMENTS = re.compile(r"<[^<>]*>")
_COROUTINE = re.compile(r"\{(?:async_(?:fn|block|closure)|generator|coroutine)_env#\d+\}$")
_LONGEST_SYMBOL = 512
_MOST_BODIES = 64


class Field(NamedTuple):
    """A field of a struct, a tuple or a variant. Those of a tuple are `__0`, `__1` and so on."""

    name: str
    offset: int
    type: "Type"


class Variant(NamedTuple):
    """A variant of an enum, or a state of a future with the place where that is suspended."""

    type: "Type"
    file: str
    line: int


class Enum(NamedTuple):
    """The variants by their tags. The one under None has every other tag."""

    tag: Field | None
    variants: dict[int | None, Variant]


class ThreadLocal(NamedTuple):
    """A thread-local variable. One that the linker discarded has the offset 0."""

    symbol: str
    offset: int
    type: "Type"


class Type:
    """One type. What it refers to is decoded when that is first needed."""

    def __init__(self, types: "RustTypes", entry: Entry) -> None:
        self.types = types
        self.entry = entry
        self.is_pointer = entry.tag == _POINTER
        self.is_union = entry.tag == dwarf.UNION
        self.is_record = entry.tag in (dwarf.STRUCTURE, dwarf.UNION)
        self.short_name: str = entry.attributes.get(NAME, "")

    @cached_property
    def name(self) -> str:
        return self.entry.path if self.is_record else self.short_name

    @cached_property
    def template(self) -> str:
        """Its path without generic arguments, as in `tokio::sync::oneshot::Sender`."""
        return without_arguments(self.name)

    @cached_property
    def is_coroutine(self) -> bool:
        """Whether it is the future of an async function or block."""
        return bool(_COROUTINE.search(self.template)) and self.enum is not None

    @property
    def start(self) -> Variant | None:
        """The state of a future that has not been polled. It is at its function's first line."""
        return self.enum.variants.get(0) if self.is_coroutine and self.enum else None

    @cached_property
    def size(self) -> int:
        if self.length is not None and self.target:
            return self.length * self.target.size
        return int(self.entry.attributes.get(_BYTE_SIZE, 8 if self.is_pointer else 0))

    @cached_property
    def target(self) -> "Type | None":
        """What a pointer points to, or an array's items."""
        is_indirect = self.entry.tag in (_POINTER, _ARRAY) and TYPE in self.entry.attributes
        return self.types.of(self.entry) if is_indirect else None

    @cached_property
    def length(self) -> int | None:
        """That of an array."""
        return next((x.attributes.get(_COUNT, 0) for x in self._children(_SUBRANGE)), None)

    @cached_property
    def fields(self) -> list[Field]:
        return list(map(self._field, self._children(_MEMBER)))

    @cached_property
    def arguments(self) -> list["Type"]:
        return list(map(self.types.of, self._children(_TYPE_PARAMETER)))

    @cached_property
    def enum(self) -> Enum | None:
        if (part := next(self._children(_VARIANT_PART), None)) is None:
            return None
        children = list(part.children)
        tag = next((self._field(each) for each in children if each.tag == _MEMBER), None)
        variants: dict[int | None, Variant] = {}
        for each in (x for x in children if x.tag == _VARIANT):
            number = each.attributes.get(_DISCR_VALUE)
            if isinstance(number, bytes):
                number = int.from_bytes(number, "little")
            if tag and number is not None:
                number %= 1 << 8 * tag.type.size
            for member in each.children:
                variants[number] = Variant(self.types.of(member), *_place(member))
        return Enum(tag, variants)

    def _children(self, tag: int) -> Iterator[Entry]:
        return (each for each in self._all_children if each.tag == tag)

    @cached_property
    def _all_children(self) -> list[Entry]:
        return [each for each in self.entry.children if each.tag != dwarf.SUBPROGRAM]

    def _field(self, member: Entry) -> Field:
        found = member.attributes
        return Field(found.get(NAME, ""), found.get(_MEMBER_LOCATION, 0), self.types.of(member))


class RustTypes:
    """Finds the types of one file. Its addresses are those of the file, without a load bias."""

    def __init__(self, info: DebugInfo) -> None:
        self._info = info
        self._types: dict[int, Type] = {}
        self._named: dict[str, Type | None] = {}
        self._behind: dict[int, Type | None] = {}
        self._at_calls: dict[Variant, Variant] = {}

    def of(self, entry: Entry, attribute: int = TYPE) -> Type:
        return self._at(entry.attributes[attribute])

    def named(self, name: str, used_at: int) -> Type | None:
        """Find a struct or an enum. It is likely to be in the unit of the code that uses it."""
        if name not in self._named:
            short_name, unit = _last_part(name), self._info.unit_at(used_at)
            starts = self._info.section("str").find(short_name.encode() + b"\0")
            units = chain([unit] if unit else [], self._units_naming(starts))
            found = (
                self._at(x)
                for each in units
                for x in each.having(dwarf.STRUCTURE, NAME, short_name)
            )
            self._named[name] = next((each for each in found if each.name == name), None)
        return self._named[name]

    def arguments_of_function(self, address: int) -> list[Type]:
        """The generic arguments of the function that starts at this address."""
        unit = self._info.unit_at(address)
        if unit is None or not (found := unit.having(dwarf.SUBPROGRAM, dwarf.LOW_PC, address)):
            return []
        entry = unit.entry(found[0])
        if origin := entry.attributes.get(_ABSTRACT_ORIGIN):
            entry = self._info.entry(origin)
        return [self.of(each) for each in entry.children if each.tag == _TYPE_PARAMETER]

    def behind_vtable(self, address: int) -> Type | None:
        """The concrete type of the trait objects that have this vtable."""
        if address not in self._behind:
            units = self._info.units_locating(address)
            variables = (x for each in units for x in each.listed(dwarf.VARIABLE))
            tables = (self.of(each).entry for each in variables if each.address == address)
            table = next((x for x in tables if _CONTAINING_TYPE in x.attributes), None)
            self._behind[address] = table and self.of(table, _CONTAINING_TYPE)
        return self._behind[address]

    def thread_locals(self, path: str) -> list[ThreadLocal]:
        """The variables that one `thread_local!` makes, in each version of its crate."""
        # Both of Rust's manglings spell a path in this way.
        part = "".join(f"{len(each)}{each}" for each in path.split("::"))
        # The others are functions, which are inlined into many units.
        starts = [at for at, name in self._symbols(part) if re.search(r"VAL|__KEY", name)]
        units = dict.fromkeys(self._units_naming(starts))
        variables = (x for each in units for x in each.listed(dwarf.VARIABLE))
        return [
            ThreadLocal(symbol, each.address, self.of(each))
            for each in variables
            if part in (symbol := each.attributes.get(dwarf.LINKAGE_NAME, ""))
            if each.address is not None
        ]

    def at_macro_call(self, future: Type, state: Variant) -> Variant:
        """A state whose `await` is in a macro such as `select!`, with the place of its call."""
        if state not in self._at_calls:
            awaited = [each.type.name for each in state.type.fields if each.name == AWAITEE]
            variables = (x for each in self._bodies(future) for x in each.descendants)
            own = (x for x in variables if x.attributes.get(NAME) == AWAITEE)
            found = next((x for x in own if [self.of(x).name] == awaited[-1:]), None)
            self._at_calls[state] = Variant(state.type, *_place(found)) if found else state
        return self._at_calls[state]

    def _bodies(self, future: Type) -> Iterator[Entry]:
        """Functions that may be the code of this future."""
        words = [each for each in future.template.split("::") if not each.startswith("{")]
        depth = future.template.rpartition(f"::{words[-1]}::")[2].count("{")
        symbols = [
            (at, name)
            for at, name in self._symbols(f"{len(words[-1])}{words[-1]}")
            if words[0] in name and (name.startswith("_RNC") or name.count("closure$") >= depth)
        ]
        for at, name in sorted(symbols, key=lambda each: len(each[1]))[:_MOST_BODIES]:
            for unit in self._info.units_naming(at):
                yield from map(unit.entry, unit.having(dwarf.SUBPROGRAM, dwarf.LINKAGE_NAME, name))

    def _symbols(self, part: str) -> Iterator[tuple[int, str]]:
        """The linker's names that have this part, each with its offset in `.debug_str`."""
        strings = self._info.section("str")
        for at in strings.find(part.encode()):
            before = strings.read(max(at - _LONGEST_SYMBOL, 0), min(at, _LONGEST_SYMBOL))
            start = at - len(before.rpartition(b"\0")[2])
            yield start, strings.text(start)

    def _units_naming(self, starts: Iterable[int]) -> Iterator[Unit]:
        return (unit for each in starts for unit in self._info.units_naming(each))

    def _at(self, offset: int) -> Type:
        if offset not in self._types:
            self._types[offset] = Type(self, self._info.entry(offset))
        return self._types[offset]


def without_arguments(name: str) -> str:
    name = name.replace("->", "")
    while (shorter := _ARGUMENTS.sub("", name)) != name:
        name = shorter
    return name


def _place(entry: Entry) -> tuple[str, int]:
    line = entry.attributes.get(_DECL_LINE, 0)
    return entry.unit.file(entry.attributes.get(_DECL_FILE, 0)) if line else "", line


def _last_part(name: str) -> str:
    """What follows the path. A tuple, a slice or a reference has none."""
    if not re.match(r"\w", name):
        return name
    return name[name.rfind("::", 0, (name + "<").index("<")) + 1 :].removeprefix(":")
