"""What an object is to its user, apart from its fields: a string, a container or a summary."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from invivo.core.values import Status
from invivo.formats.cpp_types import TypeKind
from invivo.targets.native.symbols.pdb.typed import objects
from invivo.targets.native.symbols.pdb.typed.objects import MisfitError, Object, Program

LONGEST_COMPARED = 1 << 20
_LONGEST_BELIEVED = 1 << 40
_STEP = 256
_OCTETS = "unsigned char", "signed char"


class Shown(NamedTuple):
    """An object with a natvis format specifier."""

    item: Object
    specifier: str = ""


class Entry(NamedTuple):
    """One item of a container. An item of a map has a `key`."""

    name: str
    shown: Shown
    key: Object | None = None


@dataclass(frozen=True)
class Text:
    """A string. Without a `length`, it ends at a NUL or at its `capacity`."""

    first: Object
    length: int | None = None
    capacity: int | None = None
    is_binary: bool = False

    def read(self, program: Program, start: int, most: int) -> tuple[bytes, bool]:
        """Up to `most` units from `start` on, and whether it ends there."""
        if self.length is not None:
            stop = min(start + most, checked_length(self.length))
            return self._units(program, start, stop), stop == self.length
        unit, stop, data = self.first.type.size, start + most, bytearray()
        if stop > 16 * LONGEST_COMPARED:
            raise MisfitError("the end of a C string is looked for in its first 16 MiB")
        while (at := len(data) // unit) <= stop and at != self.capacity:
            # The next page may not be mapped.
            step = max((_STEP - ((self.first.address or 0) + len(data)) % _STEP) // unit, 1)
            chunk = self._units(program, at, min(at + step, self.capacity or at + step))
            ends = (n for n in range(0, len(chunk), unit) if not any(chunk[n : n + unit]))
            data += chunk[: (end := next(ends, None))]
            if end is not None or not chunk:
                break
        return bytes(data[start * unit : stop * unit]), len(data) <= stop * unit

    def raw(self, program: Program) -> bytes:
        data, is_whole = self.read(program, 0, LONGEST_COMPARED)
        if not is_whole:
            raise MisfitError("the string is longer than 1 MiB")
        return data

    def whole(self, program: Program) -> bytes:
        """Read all of it, as UTF-8 if it is wide, so that any two strings compare."""
        data, unit = self.raw(program), self.first.type.size
        return data if unit == 1 else data.decode(f"utf-{8 * unit}-le", "replace").encode()

    def _units(self, program: Program, start: int, stop: int) -> bytes:
        unit, address = self.first.type.size, self.first.address
        if address is None and self.first.holes:
            raise objects.BadValueError("", Status.OPTIMIZED_OUT)
        if address is None or stop <= start:
            return self.first.data[start * unit : stop * unit]
        return objects.read_exactly(program, address + start * unit, (stop - start) * unit)


@dataclass(frozen=True)
class Items:
    """A container. `entries` yields its items from an index on.

    If it has nodes, `owners` has the object whose rule walks them, and those that expand it.
    """

    total: int | None
    entries: Callable[[int], Iterator[Entry]]
    is_map: bool = False
    is_indexed: bool = False
    owners: tuple[Object | None, ...] = ()


@dataclass
class View:
    """What a natvis rule makes of an object. `summary` has text, and values with their source."""

    label: str
    summary: "list[str | tuple[str, Shown]]" = field(default_factory=list)
    text: Text | None = None
    pointer: Object | None = None
    fields: "list[tuple[str, Shown | View]] | None" = None  # None keeps the raw fields.
    items: Items | None = None


def checked_length(length: int) -> int:
    if not 0 <= length < _LONGEST_BELIEVED:
        raise objects.BadValueError(f"its length is {length}: not initialised, or corrupt")
    return length


def built_in(program: Program, item: Object) -> Text | Items | None:
    """Return the shape of an array or of a pointer to characters, which need no rule."""
    type_ = item.type
    if type_.kind not in (TypeKind.ARRAY, TypeKind.POINTER):
        return None
    element, is_array = type_.target, type_.kind is TypeKind.ARRAY
    count = type_.size // element.size if element.size else 0
    if element.kind is not TypeKind.CHARACTER:
        return row(program, item, count) if is_array else None
    if not is_array:
        return Text(objects.followed(program, item)) if objects.integer_of(program, item) else None
    first = item._replace(type=element)
    if objects.plain_name(element.name) in _OCTETS:
        return Text(first, count, is_binary=True)
    return Text(first, capacity=count or None)


def row(program: Program, first: Object, count: int, specifier: str = "") -> Items:
    """Make a container of `count` adjacent items. `first` is an array, or points to one."""

    def entries(start: int) -> Iterator[Entry]:
        for index in range(start, count):
            yield Entry(f"[{index}]", Shown(objects.followed(program, first, index), specifier))

    return Items(checked_length(count), entries, is_indexed=True)
