"""One object file's functions, and what is in scope at a place in one."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

from invivo.formats.binary import text_at, unpack
from invivo.formats.pdb import variables
from invivo.formats.pdb.globals import Locate
from invivo.formats.pdb.lines import Line, Lines
from invivo.formats.pdb.variables import EBP, VIRTUAL_FRAME, Frame, ScopeReader, Variable


class Record(IntEnum):
    """The kind of a symbol record."""

    FRAME = 0x1012
    THUNK = 0x1102
    BLOCK = 0x1103
    SEPARATED = 0x1132
    COMPILER = 0x113C
    INLINED = 0x114D
    INLINED_WITH_COUNT = 0x115D


PROCEDURES = 0x110F, 0x1110, 0x1146, 0x1147
_LOCAL = 0x110F, 0x1146
_BASES = {4: (0, VIRTUAL_FRAME, EBP, 20), 8: (0, 335, 334, 341)}
_INLINED = Record.INLINED, Record.INLINED_WITH_COUNT
_NESTING = *PROCEDURES, *_INLINED, Record.BLOCK, Record.THUNK, Record.SEPARATED
_ON_THE_STACK = variables.Record.RANGE_IN_FRAME, variables.Record.RANGE_RELATIVE
_FOR_SPEED, _HAS_RANGES = 1 << 20, 1 << 7


class Function(NamedTuple):
    """A function. Its prologue ends, and its variables are valid, `body` bytes after `start`."""

    name: str
    start: int
    size: int
    type: int
    body: int
    record: int
    is_local: bool = False  # Only its own object file can call it.


@dataclass
class Activation:
    """A function or a call that was inlined, at one place in the code of `function`."""

    name: str
    function: Function
    line: Line | None
    is_optimised: bool = False
    is_entered: bool = True
    variables: list[Variable] = field(default_factory=list)
    inlinee: int = 0  # The id of the function, if the call is inlined.


@dataclass(eq=False, repr=False)
class Unit:
    """The symbols of one object file."""

    _data: bytes
    _load_lines: Callable[[], Lines]
    _locate: Locate
    _inlinee_name: Callable[[int], str]
    _pointer_size: int
    _frames: dict[int, Frame] = field(default_factory=dict)

    @cached_property
    def lines(self) -> Lines:
        return self._load_lines()

    def function_at(self, offset: int) -> Function | None:
        index = bisect_right(self._pieces, offset, key=lambda each: each[0]) - 1
        start, size, function = self._pieces[index] if index >= 0 else (0, 0, None)
        return function if offset < start + size else None

    def inlined_calls(
        self, only: Function | None = None
    ) -> Iterator[tuple[int, list[tuple[int, Line]]]]:
        """Yield the function's id for each inlined call, and where its lines begin."""
        at, start = only.record if only else 4, None
        stop = unpack("8xI", self._data, at)[0] if only else len(self._data)
        while at + 4 <= min(stop, len(self._data)):
            record, (kind, data, at) = at, self._record(at)
            if kind in PROCEDURES:
                function = function_of(kind, data, record, self._locate)
                start = function.start if function else None
            elif kind in _INLINED and start is not None:
                (inlinee,) = unpack("I", data, 8)
                rows = self.lines.inlined_rows(inlinee, _annotations(kind, data))
                yield inlinee, [(start + x, line) for x, line in rows]

    def activations(self, function: Function, offset: int) -> list[Activation]:
        """Return the function and the calls inlined at an offset, the innermost first."""
        is_entered = not 0 <= offset - function.start < function.body
        found = [Activation(function.name, function, self.lines.at(offset), is_entered=is_entered)]
        length, _, _, end = unpack("HHII", self._data, function.record)
        at = function.record + length + 2

        def new_scope() -> ScopeReader:
            return ScopeReader(self._locate, partial(self._covers, offset=offset), self.is_by_msvc)

        # Each scope that has the offset: where its records end, whose it is, and its variables.
        entered = [(end, found[0], new_scope())]
        opened = entered.copy()
        while at < end:
            while at >= opened[-1][0]:
                opened.pop()
            kind, data, at = self._record(at)
            _, owner, scope = opened[-1]
            if kind not in _NESTING:
                scope.add(kind, data)
                continue
            stop = min(max(unpack("I", data, 4)[0], at), end)
            if inner := self._entered(kind, data, owner, offset, function):
                opened.append((stop, inner, new_scope()))
                entered.append(opened[-1])
                if inner is not owner:
                    found.append(inner)
            else:
                at = stop
        frame = self._frame_of(function)
        for _, owner, scope in entered:
            owner.is_optimised = frame.is_optimised or len(found) > 1
            owner.variables += scope.variables(frame, self._pointer_size)
        return found[::-1]

    def prologue_end(self, function: Function) -> int | None:
        """Where the variables of unoptimised code become valid. clang records no other end."""
        return self._frame_of(function).first_range

    def _frame_of(self, function: Function) -> Frame:
        if function.record not in self._frames:
            self._frames[function.record] = self._read_frame(function)
        return self._frames[function.record]

    def _read_frame(self, function: Function) -> Frame:
        length, _, _, end = unpack("HHII", self._data, function.record)
        flags, has_ranges, starts_in_a_register = 0, False, False
        starts = []
        for _at, kind, data in self._outermost(function.record + length + 2, end):
            if kind == Record.FRAME:
                (flags,) = unpack("I", data, 22)
            elif kind == variables.Record.LOCAL:
                has_ranges = True
            elif kind == variables.Record.RANGE_IN_REGISTER:
                starts_in_a_register |= self._covers(data, 4, function.start)
            elif kind in _ON_THE_STACK:
                place, section = unpack("IH", data, variables.RANGES_AT[kind])
                starts.append(self._locate(section, place))
        # The frame says only whether it is optimised for speed. The function's own flag covers
        # size too, but clang sets that on every function.
        is_flagged = bool(unpack("B", self._data, function.record + 38)[0] & _HAS_RANGES)
        is_optimised = is_flagged if self.is_by_msvc else starts_in_a_register
        for_locals, for_parameters = (_BASES[self._pointer_size][flags >> x & 3] for x in (14, 16))
        is_optimised |= bool(flags & _FOR_SPEED)
        first_range = min(filter(None, starts), default=None)
        return Frame(
            for_locals, for_parameters, is_optimised, has_ranges and is_flagged, first_range
        )

    @cached_property
    def is_by_msvc(self) -> bool:
        first = islice(self._outermost(), 4)
        compiler = next((data for _at, kind, data in first if kind == Record.COMPILER), None)
        return compiler is not None and text_at(compiler, 22)[0].startswith("Microsoft")

    @cached_property
    def _pieces(self) -> list[tuple[int, int, Function]]:
        """The code ranges of the functions. An optimiser may have moved cold code away."""
        functions: dict[int, Function] = {}
        separated = []
        for at, kind, data in self._outermost():
            if kind in PROCEDURES and (function := function_of(kind, data, at, self._locate)):
                functions.setdefault(function.start, function)
            elif kind == Record.SEPARATED:
                size, offset, home, section, home_section = unpack("8xI4xIIHH", data)
                start = self._locate(section, offset)
                separated.append((start, size, self._locate(home_section, home)))
        pieces = [(each.start, each.size, each) for each in functions.values()]
        pieces += [(x, n, functions[home]) for x, n, home in separated if x and home in functions]
        return sorted(pieces)

    def _outermost(self, at: int = 4, stop: int = 1 << 32) -> Iterator[tuple[int, int, bytes]]:
        while at + 4 <= min(stop, len(self._data)):
            kind, data, after = self._record(at)
            yield at, kind, data
            at = max(after, unpack("I", data, 4)[0]) if kind in _NESTING else after

    def _record(self, at: int) -> tuple[int, bytes, int]:
        length, kind = unpack("HH", self._data, at)
        return kind, self._data[at + 4 : at + 2 + length], at + 2 + length

    def _entered(
        self, kind: int, data: bytes, owner: Activation, offset: int, function: Function
    ) -> Activation | None:
        if kind == Record.BLOCK:
            size, place, section = unpack("8xIIH", data)
            start = self._locate(section, place)
            return owner if start is not None and start <= offset < start + size else None
        if kind not in _INLINED or not 0 <= offset - function.start < function.size:
            return None
        (inlinee,) = unpack("I", data, 8)
        line = self.lines.inlined_at(inlinee, _annotations(kind, data), offset - function.start)
        if line is False:
            return None
        name = self._inlinee_name(inlinee)
        return Activation(name, function, None if line is True else line, inlinee=inlinee)

    def _covers(self, data: bytes, at: int, offset: int) -> bool:
        place, section, size = unpack("IHH", data, at)
        start = self._locate(section, place)
        if start is None or not start <= offset < start + size:
            return False
        gaps = (unpack("HH", data, each) for each in range(at + 8, len(data) - 3, 4))
        return not any(gap <= offset - start < gap + length for gap, length in gaps)


def function_of(kind: int, data: bytes, record: int, locate: Locate) -> Function | None:
    size, body, number, offset, section = unpack("12xII4xIIH", data)
    if (start := locate(section, offset)) is None:
        return None
    return Function(text_at(data, 35)[0], start, size, number, body, record, kind in _LOCAL)


def _annotations(kind: int, data: bytes) -> bytes:
    return data[12 if kind == Record.INLINED else 16 :]
