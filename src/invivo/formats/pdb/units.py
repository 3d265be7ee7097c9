"""One object file's functions, and what is in scope at a place in one."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from invivo.formats.binary import text_at, unpack
from invivo.formats.pdb.globals import Global, Locate, Role, parse
from invivo.formats.pdb.lines import Line, Lines


class Record(IntEnum):
    """The kind of a symbol record."""

    FRAME = 0x1012
    THUNK = 0x1102
    BLOCK = 0x1103
    IN_REGISTER = 0x1106
    FRAME_RELATIVE = 0x110B
    REGISTER_RELATIVE = 0x1111
    SEPARATED = 0x1132
    LOCAL = 0x113E
    RANGE_IN_REGISTER = 0x1141
    RANGE_IN_FRAME = 0x1142
    RANGE_OF_A_PART = 0x1143
    ALWAYS_IN_FRAME = 0x1144
    RANGE_RELATIVE = 0x1145
    INLINED = 0x114D
    INLINED_WITH_COUNT = 0x115D


PROCEDURES = 0x110F, 0x1110, 0x1146, 0x1147
# A register that is made up: where the frame of a 32-bit function starts.
VIRTUAL_FRAME = 30006
_EBP = 22
_BASES = {4: (0, VIRTUAL_FRAME, _EBP, 20), 8: (0, 335, 334, 341)}
_INLINED = Record.INLINED, Record.INLINED_WITH_COUNT
_NESTING = *PROCEDURES, *_INLINED, Record.BLOCK, Record.THUNK, Record.SEPARATED
_RANGES_AT = {Record.RANGE_IN_REGISTER: 4, Record.RANGE_IN_FRAME: 4}
_RANGES_AT |= {Record.RANGE_OF_A_PART: 8, Record.RANGE_RELATIVE: 8}
_FOR_SPEED = 1 << 20


class Function(NamedTuple):
    """A function. Its prologue ends, and its variables are valid, `body` bytes after `start`."""

    name: str
    start: int
    size: int
    type: int
    body: int
    record: int


class Variable(NamedTuple):
    """A local: in a `register`, at an `offset` from one, `fixed` like a global, or nowhere."""

    name: str
    type: int
    register: int = 0
    offset: int | None = None
    fixed: Global | None = None
    is_in_pieces: bool = False
    is_parameter: bool | None = None  # Only the newer records say.


@dataclass
class Activation:
    """A function or a call that was inlined, at one place in its code."""

    name: str
    line: Line | None
    is_optimised: bool = False
    is_entered: bool = True
    variables: list[Variable] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class Unit:
    """The symbols of one object file."""

    _data: bytes
    _load_lines: Callable[[], Lines]
    _locate: Locate
    _inlinee_name: Callable[[int], str]
    _pointer_size: int

    @cached_property
    def lines(self) -> Lines:
        return self._load_lines()

    def function_at(self, offset: int) -> Function | None:
        index = bisect_right(self._pieces, offset, key=lambda each: each[0]) - 1
        start, size, function = self._pieces[index] if index >= 0 else (0, 0, None)
        return function if offset < start + size else None

    def inlined_calls(
        self, only: Function | None = None
    ) -> Iterator[tuple[str, list[tuple[int, Line]]]]:
        """Yield the name of each inlined call, and where its lines begin."""
        at, start = only.record if only else 4, None
        stop = unpack("8xI", self._data, at)[0] if only else len(self._data)
        while at + 4 <= min(stop, len(self._data)):
            record, (kind, data, at) = at, self._record(at)
            if kind in PROCEDURES:
                function = function_of(data, record, self._locate)
                start = function.start if function else None
            elif kind in _INLINED and start is not None:
                (inlinee,) = unpack("I", data, 8)
                rows = self.lines.inlined_rows(inlinee, _annotations(kind, data))
                yield self._inlinee_name(inlinee), [(start + x, line) for x, line in rows]

    def activations(self, function: Function, offset: int) -> list[Activation]:
        """Return the function and the calls inlined at an offset, the innermost first."""
        is_entered = not 0 <= offset - function.start < function.body
        found = [Activation(function.name, self.lines.at(offset), is_entered=is_entered)]
        length, _, _, end = unpack("HHII", self._data, function.record)
        at = function.record + length + 2
        locals_base = parameters_base = 0
        is_parameter = False
        # Where each open scope ends, and whose it is.
        scopes = [(end, found[0])]
        while at < end:
            while at >= scopes[-1][0]:
                scopes.pop()
            kind, data, at = self._record(at)
            owner = scopes[-1][1]
            if kind in _NESTING:
                stop = min(max(unpack("I", data, 4)[0], at), end)
                if inner := self._entered(kind, data, owner, offset, function):
                    scopes.append((stop, inner))
                    if inner is not owner:
                        found.append(inner)
                else:
                    at = stop
            elif kind == Record.FRAME:
                (flags,) = unpack("I", data, 22)
                locals_base = _BASES[self._pointer_size][flags >> 14 & 3]
                parameters_base = _BASES[self._pointer_size][flags >> 16 & 3]
                found[0].is_optimised = bool(flags & _FOR_SPEED)
            elif kind == Record.LOCAL:
                number, flags = unpack("IH", data)
                is_parameter = bool(flags & 1)
                name = text_at(data, 6)[0]
                owner.variables.append(Variable(name, number, is_parameter=is_parameter))
            elif Record.RANGE_IN_REGISTER <= kind <= Record.RANGE_RELATIVE and owner.variables:
                at_range = _RANGES_AT.get(Record(kind))
                if at_range is None or self._covers(data, at_range, offset):
                    last = owner.variables.pop()
                    base = parameters_base if is_parameter else locals_base
                    owner.variables.append(_placed(last, kind, data, base))
            elif variable := self._old_style(kind, data):
                # Optimised code has both styles, and the home in the old one may be out of date.
                is_new = len(scopes) > 1 or all(x.name != variable.name for x in owner.variables)
                if is_new:
                    owner.variables.append(variable)
        for each in found:
            each.is_optimised = found[0].is_optimised or len(found) > 1
        return found[::-1]

    @cached_property
    def _pieces(self) -> list[tuple[int, int, Function]]:
        """The code ranges of the functions. An optimiser may have moved cold code away."""
        functions: dict[int, Function] = {}
        separated = []
        for at, kind, data in self._outermost():
            if kind in PROCEDURES and (function := function_of(data, at, self._locate)):
                functions.setdefault(function.start, function)
            elif kind == Record.SEPARATED:
                size, offset, home, section, home_section = unpack("8xI4xIIHH", data)
                start = self._locate(section, offset)
                separated.append((start, size, self._locate(home_section, home)))
        pieces = [(each.start, each.size, each) for each in functions.values()]
        pieces += [(x, n, functions[home]) for x, n, home in separated if x and home in functions]
        return sorted(pieces)

    def _outermost(self) -> Iterator[tuple[int, int, bytes]]:
        at = 4
        while at + 4 <= len(self._data):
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
        return Activation(self._inlinee_name(inlinee), None if line is True else line)

    def _covers(self, data: bytes, at: int, offset: int) -> bool:
        place, section, size = unpack("IHH", data, at)
        start = self._locate(section, place)
        if start is None or not start <= offset < start + size:
            return False
        gaps = (unpack("HH", data, each) for each in range(at + 8, len(data) - 3, 4))
        return not any(gap <= offset - start < gap + length for gap, length in gaps)

    def _old_style(self, kind: int, data: bytes) -> Variable | None:
        if kind == Record.REGISTER_RELATIVE:
            offset, number, register = unpack("iIH", data)
            return Variable(text_at(data, 10)[0], number, register, offset)
        if kind == Record.FRAME_RELATIVE:
            offset, number = unpack("iI", data)
            return Variable(text_at(data, 8)[0], number, _EBP, offset)
        if kind == Record.IN_REGISTER:
            return Variable(text_at(data, 6)[0], *unpack("IH", data))
        fixed = parse(kind, data, self._locate)
        is_value = fixed and fixed.name and fixed.role is not Role.TYPEDEF
        return Variable(fixed.name, fixed.type, fixed=fixed) if fixed and is_value else None


def function_of(data: bytes, record: int, locate: Locate) -> Function | None:
    size, body, number, offset, section = unpack("12xII4xIIH", data)
    if (start := locate(section, offset)) is None:
        return None
    return Function(text_at(data, 35)[0], start, size, number, body, record)


def _annotations(kind: int, data: bytes) -> bytes:
    return data[12 if kind == Record.INLINED else 16 :]


def _placed(variable: Variable, kind: int, data: bytes, base: int) -> Variable:
    if kind in (Record.RANGE_IN_FRAME, Record.ALWAYS_IN_FRAME):
        return variable._replace(register=base, offset=unpack("i", data)[0])
    register, flags = unpack("HH", data)
    if kind == Record.RANGE_OF_A_PART or (kind == Record.RANGE_RELATIVE and flags & 1):
        return variable._replace(is_in_pieces=True)
    if kind == Record.RANGE_RELATIVE:
        return variable._replace(register=register, offset=unpack("i", data, 4)[0])
    # Memory outlasts a call, and most registers do not.
    return variable if variable.offset is not None else variable._replace(register=register)
