"""Reads the table in which a Go program has its functions, their lines and their frames.

The runtime unwinds its own stacks with it, so it is in every program. This is `pclntab` as Go has
written it since 1.20, for x86-64.
"""

import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

# The format, the size of the shortest instruction, and that of a pointer.
HEADER = b"\xf1\xff\xff\xff\0\0\x01\x08"

_OFFSETS = struct.Struct("<8xQ16x5Q")
_FUNCTION = struct.Struct("<Ii8x5IiB2xB")
_INLINED_CALL = struct.Struct("<4x3i")
# The numbers of a function's tables by pc, and of its other data.
_STACK_MAP_INDEX, _INLINING_INDEX = 1, 2
_ARGUMENTS, _LOCALS, _INLINING_TREE, _OPEN_CODED_DEFERS = 0, 1, 3, 4
_NO_DATA = 0xFFFFFFFF
_DEEPEST_INLINING = 100
_MAX_OPEN_CODED = 8
_LONGEST_STACK_MAP = 1024


class Call(NamedTuple):
    """A call at a pc, which may be inlined. Its function begins at `start_line`."""

    function: str
    file: str
    line: int
    start_line: int


class Function(NamedTuple):
    """A function's code, and where its tables are."""

    name: str
    entry: int
    end: int
    frame_sizes: int
    files: int
    lines: int
    unit: int
    start_line: int
    # The compiler made it, as for `defer mu.Unlock()`, or the runtime treats it specially.
    is_wrapper: bool
    tables: tuple[int, ...]
    data: tuple[int, ...]


class GoTables:
    """The table of a loaded program. `function_data` is the address of `go:func.*`."""

    def __init__(
        self, table: bytes, text: int, function_data: int, read: Callable[[int, int], bytes]
    ) -> None:
        self._table = table
        self._text = text
        self._function_data = function_data
        self._read = read
        count, self._names, self._units, self._files, self._values, self._functions = (
            _OFFSETS.unpack_from(table)
        )
        index = memoryview(table)[self._functions : self._functions + 8 * count + 4].cast("I")
        self._entries, self._records = index[::2], index[1::2]

    def function_at(self, pc: int) -> Function | None:
        number = bisect_right(self._entries, pc - self._text) - 1
        if not 0 <= number < len(self._records):
            return None
        at = self._functions + self._records[number]
        record = _FUNCTION.unpack_from(self._table, at)
        entry, name, sizes, files, lines, tables, unit, start_line, kind, data = record
        more = struct.unpack_from(f"<{tables + data}I", self._table, at + _FUNCTION.size)
        code = self._text + entry, self._text + self._entries[number + 1]
        own = sizes, files, lines, unit, start_line, bool(kind), more[:tables], more[tables:]
        return Function._make((self._string(self._names + name), *code, *own))

    def frame_size(self, pc: int) -> int | None:
        """How far the stack pointer is below the return address."""
        function = self.function_at(pc)
        size = self._value(function, function.frame_sizes, pc) if function else -1
        return None if size < 0 else size

    def calls_at(self, pc: int) -> list[Call]:
        """The inlined calls at a pc, the innermost first, and then its function's own."""
        if (function := self.function_at(pc)) is None:
            return []
        calls: list[Call] = []
        tree = self._data(function, _INLINING_TREE)
        while tree and len(calls) < _DEEPEST_INLINING:
            if (index := self._value(function, function.tables[_INLINING_INDEX], pc)) < 0:
                break
            record = self._read(tree + index * _INLINED_CALL.size, _INLINED_CALL.size)
            name, caller, start_line = _INLINED_CALL.unpack(record)
            place = self._place(function, pc)
            calls.append(Call(self._string(self._names + name), *place, start_line))
            pc = function.entry + caller
        return [*calls, Call(function.name, *self._place(function, pc), function.start_line)]

    def open_coded_defers(self, function: Function, minor: int) -> tuple[int, list[int]] | None:
        """Where an optimised frame has the bits of its pending defers, and then their closures.

        Each is a distance below the saved frame pointer. `minor` is 22 for Go 1.22.
        """
        if not (address := self._data(function, _OPEN_CODED_DEFERS)):
            return None
        numbers = _varints(self._read(address, 64), 0)
        bits, second = next(numbers, 0), next(numbers, 0)
        if not bits:
            return None
        if minor >= 22:
            return bits, [second - 8 * each for each in range(_MAX_OPEN_CODED)]
        return bits, list(islice(numbers, second))[::-1]

    def live_pointers(self, pc: int) -> list[int]:
        """Where a frame has the pointers that it still needs, relative to its first argument."""
        if (function := self.function_at(pc)) is None:
            return []
        table = function.tables[_STACK_MAP_INDEX] if len(function.tables) > _STACK_MAP_INDEX else 0
        index = max(self._value(function, table, pc), 0)
        found: list[int] = []
        for kind in (_ARGUMENTS, _LOCALS):
            if address := self._data(function, kind):
                words = int.from_bytes(self._read(address + 4, 4), "little")
                size = (words + 7) // 8
                bits = self._read(address + 8 + index * size, min(size, _LONGEST_STACK_MAP))
                start = 0 if kind == _ARGUMENTS else -16 - 8 * words
                found += (start + 8 * x for x in range(8 * len(bits)) if bits[x >> 3] >> x % 8 & 1)
        return found

    def callees(self, function: Function) -> set[str]:
        """The functions that a short one calls directly."""
        code = self._read(function.entry, min(function.end - function.entry, 512))
        names = set()
        for at in (x for x in range(len(code) - 4) if code[x] == 0xE8):
            target = function.entry + at + 5 + struct.unpack_from("<i", code, at + 1)[0]
            if (callee := self.function_at(target)) and callee.entry == target:
                names.add(callee.name)
        return names

    def _data(self, function: Function, index: int) -> int:
        offset = function.data[index] if index < len(function.data) else _NO_DATA
        return 0 if offset == _NO_DATA else self._function_data + offset

    def _place(self, function: Function, pc: int) -> tuple[str, int]:
        if (number := self._value(function, function.files, pc)) < 0:
            return "", 0
        (name,) = struct.unpack_from("<I", self._table, self._units + 4 * (function.unit + number))
        return self._string(self._files + name), self._value(function, function.lines, pc)

    def _value(self, function: Function, table: int, pc: int) -> int:
        """A table is a run of changes: of the value, and then of the pc up to which that holds."""
        value, end = -1, function.entry
        numbers = _varints(self._table, self._values + table)
        for change in numbers if table else ():
            if not change and end != function.entry:
                break
            value += ~(change >> 1) if change & 1 else change >> 1
            end += next(numbers, 0)
            if pc < end:
                return value
        return -1

    def _string(self, at: int) -> str:
        return self._table[at : self._table.find(b"\0", at)].decode(errors="replace")


def _varints(data: bytes, start: int) -> Iterator[int]:
    number = shift = 0
    for byte in memoryview(data)[start:]:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            yield number
            number = shift = 0
