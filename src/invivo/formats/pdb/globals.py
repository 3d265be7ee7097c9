"""Finds global and public symbols: by name in their hash tables, by address, or by substring."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from invivo.formats.binary import text_at, unpack
from invivo.formats.pdb.records import numeric
from invivo.formats.pdb.streams import Stream, name_hash, numbers

_BUCKETS = 4096
_BITMAP_BYTES = 516
_PUBLICS_HEADER = 28
_MAX_REMEMBERED = 100_000

# From a section and an offset in it to an offset in the module.
Locate = Callable[[int, int], int | None]


class Role(Enum):
    """The kind of a global symbol."""

    VARIABLE = auto()
    THREAD_LOCAL = auto()
    CONSTANT = auto()
    TYPEDEF = auto()
    FUNCTION = auto()
    PUBLIC_CODE = auto()
    PUBLIC_DATA = auto()


class Global(NamedTuple):
    """A global or public symbol.

    `value` is an offset in the module or in a thread's TLS block, or a constant. For a function it
    is the offset of its record in the stream of its `unit`.
    """

    role: Role
    name: str
    type: int = 0
    value: int | None = None
    unit: int = 0


def parse(kind: int, data: bytes, locate: Locate) -> Global | None:
    if kind in (0x110C, 0x110D, 0x110E, 0x1112, 0x1113):
        first, offset, section = unpack("IIH", data)
        name = text_at(data, 10)[0]
        if kind == 0x110E:
            role = Role.PUBLIC_CODE if first & 3 else Role.PUBLIC_DATA
            return Global(role, name, 0, locate(section, offset))
        if kind >= 0x1112:
            return Global(Role.THREAD_LOCAL, name, first, offset)
        return Global(Role.VARIABLE, name, first, locate(section, offset))
    if kind == 0x1107:
        value, at = numeric(data, 4)
        return Global(Role.CONSTANT, text_at(data, at)[0], unpack("I", data)[0], value)
    if kind == 0x1108:
        return Global(Role.TYPEDEF, text_at(data, 4)[0], unpack("I", data)[0])
    if kind in (0x1125, 0x1127):
        place, unit = unpack("4xIH", data)
        return Global(Role.FUNCTION, text_at(data, 10)[0], 0, place, unit - 1)
    return None


class _Table:
    def __init__(self, stream: Stream, start: int) -> None:
        self._stream, self._start = stream, start + 16
        self._size, buckets = unpack("8xII", stream.read(start, 16) or bytes(16))
        tail = stream.read(self._start + self._size, buckets)
        self._used = int.from_bytes(tail[:_BITMAP_BYTES], "little")
        self._firsts = numbers(tail, _BITMAP_BYTES, len(tail[_BITMAP_BYTES:]) // 4) if tail else ()

    def like(self, name: str) -> list[int]:
        bucket = name_hash(name) % _BUCKETS
        rank = (self._used & (1 << bucket) - 1).bit_count()
        if not self._used >> bucket & 1 or rank >= len(self._firsts):
            return []
        # They count in the size that an entry had in a 32-bit linker's memory.
        start, stop = [*(x // 12 * 8 for x in self._firsts[rank : rank + 2]), self._size][:2]
        return self._places(start, stop)

    def all(self) -> list[int]:
        return self._places(0, self._size)

    def _places(self, start: int, stop: int) -> list[int]:
        data = self._stream.read(self._start + start, stop - start)
        return [each - 1 for each in numbers(data, 0, len(data) // 4)[::2]]


class Globals:
    """The global and public symbols of a PDB."""

    def __init__(self, records: Stream, globals_: Stream, publics: Stream, locate: Locate) -> None:
        self._records, self._publics, self._locate = records, publics, locate
        self._tables = _Table(globals_, 0), _Table(publics, _PUBLICS_HEADER)
        self._read: dict[int, Global | None] = {}

    def named(self, name: str) -> list[Global]:
        """Find the symbols with this name. Public ones come last."""
        found = (self._at(place) for table in self._tables for place in table.like(name))
        return [each for each in found if each and each.name == name]

    def containing(self, part: str) -> Iterator[Global]:
        starts = self._starts
        found = (bisect_right(starts, at) - 1 for at in self._records.find(part.encode()))
        for index in dict.fromkeys(found) if part else range(len(starts)):
            if index >= 0 and (each := self._at(starts[index])):
                yield each

    def publics_at(self, offset: int) -> list[Global]:
        """Find the nearest public symbols at or below an offset. One address can have several."""
        hashed, size = unpack("II", self._publics.read(0, 8) or bytes(8))

        def public(index: int) -> Global:
            place = unpack("I", self._publics.read(_PUBLICS_HEADER + hashed + 4 * index, 4))[0]
            return self._at(place) or Global(Role.PUBLIC_DATA, "")

        def address(index: int) -> int:
            # Absolute symbols are in a section past the last.
            value = public(index).value
            return 1 << 32 if value is None else value

        stop = start = bisect_right(range(size // 4), offset, key=address)
        while start and stop - start < 64 and address(start - 1) == address(stop - 1):
            start -= 1
        return [public(index) for index in range(start, stop)]

    @cached_property
    def variables(self) -> list[tuple[int, Global]]:
        """The variables, sorted by address. Static ones have no public symbol."""
        found = (parse(*self._records.record(x), self._locate) for x in self._tables[0].all())
        placed = ((x.value, x) for x in found if x and x.role is Role.VARIABLE and x.value)
        return sorted(placed, key=lambda pair: pair[0])

    @cached_property
    def _starts(self) -> "array[int]":
        return array("q", sorted(place for table in self._tables for place in table.all()))

    def _at(self, place: int) -> Global | None:
        if place not in self._read:
            if len(self._read) >= _MAX_REMEMBERED:
                self._read.clear()
            self._read[place] = parse(*self._records.record(place), self._locate)
        return self._read[place]
