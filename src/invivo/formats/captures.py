"""Plans which registers and memory to read for a traced call, and decodes what was read.

A `CapturePlan` is data, so code in the target and a debugger outside it record the same. Each step
gives one piece: bytes, or None where memory could not be read.
"""

import codecs
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

from invivo.core.values import Kind, Status, Value
from invivo.formats import signatures
from invivo.formats.binary import Read
from invivo.formats.signatures import Location, Parameter, Shape, Signature

REGISTERS = (*signatures.INTEGER_REGISTERS, "rsp", "rax", *signatures.FLOAT_REGISTERS)
MAX_STEPS = 64
MAX_BYTES = 6144
LONGEST_TEXT = 1000

_NESTED_TEXT = 160
_RECORD_BYTES = 512
_WORD = 8

Pieces = Sequence[bytes | None]
_Decode = Callable[[Pieces], Value]


class Source(IntEnum):
    """What a step reads."""

    REGISTER = 0
    MEMORY = 1
    C_STRING = 2  # Up to and with the first NUL.
    COUNTED = 3  # As many bytes as the signed number at `count_piece` says.


class Step(NamedTuple):
    """One read: up to `size` bytes at `add` past the pointer at `offset` in an earlier `piece`."""

    source: Source
    size: int
    piece: int  # For a register, its index in `REGISTERS`.
    offset: int = 0
    add: int = 0
    count_piece: int = 0
    count_offset: int = 0
    count_size: int = 0


@dataclass(frozen=True)
class CapturePlan:
    """The reads of one call. The first `at_entry` happen at its entry, the rest at its return."""

    steps: tuple[Step, ...] = ()
    at_entry: int = 0
    arguments: tuple[_Decode, ...] = ()
    result: _Decode | None = None


class _Position(NamedTuple):
    """Where a value lies among the pieces. One in registers spans a piece for each word."""

    piece: int
    offset: int = 0
    in_registers: bool = False

    def plus(self, offset: int) -> "_Position":
        more, offset = divmod(self.offset + offset, _WORD if self.in_registers else 1 << 30)
        return _Position(self.piece + more, offset, self.in_registers)

    def content(self, pieces: Pieces, size: int) -> bytes | None:
        count = -(-(self.offset + size) // _WORD) if self.in_registers else 1
        data = b"".join(each or b"" for each in pieces[self.piece : self.piece + count])
        return data[self.offset : self.offset + size] if len(data) >= self.offset + size else None

    def number(self, pieces: Pieces, size: int = _WORD, signed: bool = False) -> int | None:
        data = self.content(pieces, size)
        return None if data is None else int.from_bytes(data, "little", signed=signed)


def compile_plan(function: str, signature: Signature | None) -> CapturePlan:
    if signature is None:
        unknown = _constant(Value(status=Status.UNSUPPORTED))
        result = _constant(Value(function, status=Status.UNSUPPORTED))
        return CapturePlan(arguments=(unknown,), result=result)
    compiler, parameters = _Compiler(), signature.parameters
    for each, location in zip(parameters, signatures.locate_parameters(signature), strict=True):
        compiler.fetch(each, location)
    numbered = list(enumerate(parameters))
    decoders = {at: compiler.decoder(x, x.name) for at, x in numbered if not x.is_output}
    at_entry = len(compiler.steps)
    decode_result = None
    if signature.result:
        compiler.fetch(signature.result, signatures.locate_result(signature.result))
        decode_result = compiler.decoder(signature.result, function)
    decoders |= {at: compiler.decoder(x, x.name) for at, x in numbered if x.is_output}
    arguments = [decoders[at] for at in sorted(decoders)]
    if signature.is_variadic:
        arguments.append(_constant(Value("...", status=Status.UNSUPPORTED)))
    return CapturePlan(tuple(compiler.steps), at_entry, tuple(arguments), decode_result)


def take_steps(
    steps: Sequence[Step], pieces: list[bytes | None], registers: Mapping[str, int], read: Read
) -> None:
    for step in steps:
        if step.source is Source.REGISTER:
            pieces.append((registers[REGISTERS[step.piece]] % (1 << 64)).to_bytes(_WORD, "little"))
            continue
        address, size = _Position(step.piece, step.offset).number(pieces), step.size
        if step.source is Source.COUNTED:
            counter = _Position(step.count_piece, step.count_offset)
            count = counter.number(pieces, step.count_size, signed=True)
            size = min(max(count or 0, 0), size)
        data = read(address + step.add, size) if address and size else b""
        if step.source is Source.C_STRING and b"\0" in data:
            data = data[: data.index(b"\0") + 1]
        pieces.append(data if address and (data or not size) else None)


def text_value(name: str, type_name: str, data: bytes, total: int | None, is_cut: bool) -> Value:
    """Make a text value if the data is UTF-8, and otherwise one of escaped bytes."""
    try:
        kind, text = Kind.TEXT, codecs.getincrementaldecoder("utf-8")().decode(data, not is_cut)
    except UnicodeDecodeError:
        kind, text = Kind.BYTES, repr(b'"' + data)[3:-1].replace("\\'", "'").replace('"', '\\"')
    following = len(data) if is_cut else None
    return Value(name, type_name, kind=kind, text=text, total=total, next_offset=following)


class _Compiler:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._room = MAX_BYTES
        self._fetched: dict[int, _Position | str] = {}
        self._numbers: dict[str, tuple[_Position, int]] = {}

    def fetch(self, parameter: Parameter, location: Location) -> None:
        """Add the read of a parameter itself. These go first, so texts cannot crowd them out."""
        position, shape = self._fetch(parameter.shape, location), parameter.shape
        self._fetched[id(parameter)] = position or location.reason or "the call has too many values"
        if position and shape.kind == "scalar":
            self._numbers[parameter.name] = position, shape.size

    def decoder(self, parameter: Parameter, name: str) -> _Decode:
        position, shape = self._fetched[id(parameter)], parameter.shape
        if isinstance(position, _Position):
            return self._decoder(name, shape, position, LONGEST_TEXT)
        if position == Status.OPTIMIZED_OUT:
            return _constant(Value(name, shape.type, Status.OPTIMIZED_OUT))
        return _constant(Value(name, shape.type, Status.UNSUPPORTED, note=position))

    def _add(self, step: Step) -> _Position | None:
        # The last few are kept for a result.
        spare = 0 if step.source is Source.REGISTER else 2
        if len(self.steps) + spare >= MAX_STEPS or step.size + 2 * _WORD * spare > self._room:
            return None
        self._room -= step.size
        self.steps.append(step)
        return _Position(len(self.steps) - 1, 0, step.source is Source.REGISTER)

    def _fetch(self, shape: Shape, location: Location) -> _Position | None:
        names = location.registers if location.stack is None else ["rsp"]
        positions = [self._add(Step(Source.REGISTER, _WORD, REGISTERS.index(x))) for x in names]
        position = positions[0] if positions and all(positions) else None
        if position and location.stack is not None:
            size = _WORD if location.is_indirect else min(shape.size, _RECORD_BYTES)
            position = self._add(Step(Source.MEMORY, size, position.piece, 0, location.stack))
        return self._follow(position, shape) if position and location.is_indirect else position

    def _follow(self, address: _Position, shape: Shape) -> _Position | None:
        size = min(shape.size, _RECORD_BYTES)
        return self._add(Step(Source.MEMORY, size, address.piece, address.offset))

    def _decoder(self, name: str, shape: Shape, position: _Position, longest: int) -> _Decode:
        match shape.kind:
            case "scalar":
                return _scalar(name, shape, position)
            case "characters":
                return _characters(name, shape, position)
            case "record":
                return self._record(name, shape, position)
            case "pointer" if shape.target:
                inner = self._follow(position, shape.target)
                nested = longest if shape.target.kind == "string" else _NESTED_TEXT
                target = inner and self._decoder(f"*{name}", shape.target, inner, nested)
                return _pointer(name, shape, position, target)
            case "c_string" | "buffer" | "string":
                return self._text(name, shape, position, longest)
        return _constant(Value(name, shape.type, Status.UNSUPPORTED))

    def _record(self, name: str, shape: Shape, position: _Position) -> _Decode:
        within = [x for x in shape.members if x.offset + x.shape.size <= _RECORD_BYTES]
        placed = ((x.name, x.shape, position.plus(x.offset)) for x in within)
        members = [self._decoder(*each, _NESTED_TEXT) for each in placed]
        following = None if shape.is_whole and len(within) == len(shape.members) else len(within)
        empty = Value(name, shape.type, kind=Kind.RECORD, next_offset=following)

        def decode(pieces: Pieces) -> Value:
            if position.content(pieces, min(shape.size, 1)) is None:
                return _unreadable(name, shape, pieces, position)
            return replace(empty, children=tuple(each(pieces) for each in members))

        return decode

    def _text(self, name: str, shape: Shape, position: _Position, longest: int) -> _Decode:
        address = position.plus(shape.data_at)
        count = self._numbers.get(shape.length) if shape.kind == "buffer" else None
        count = (position.plus(shape.length_at), _WORD) if shape.kind == "string" else count
        step = Step(Source.C_STRING, longest, address.piece, address.offset)
        if count:
            step = Step(Source.COUNTED, *step[1:5], count[0].piece, count[0].offset, count[1])
        content = self._add(step) if count or shape.kind == "c_string" else None
        if content is None and shape.kind == "string":
            return _constant(Value(name, shape.type, Status.UNSUPPORTED))
        as_address = _pointer(name, shape, address, None)

        def decode(pieces: Pieces) -> Value:
            stored = position.content(pieces, shape.size) if shape.may_be_short else None
            if stored and not stored[0] & 1:
                return text_value(name, shape.type, stored[1:][: stored[0] >> 1], None, False)
            total = count[0].number(pieces, count[1], signed=True) if count else None
            if shape.kind == "string" and total == 0:
                return Value(name, shape.type, kind=Kind.TEXT)
            if not content or content.piece >= len(pieces) or not address.number(pieces):
                return as_address(pieces)
            if (data := pieces[content.piece]) is None:
                return Value(name, shape.type, Status.UNREADABLE, note=as_address(pieces).text)
            if total is not None:
                is_cut = total > len(data)
                return text_value(name, shape.type, data, total if is_cut else None, is_cut)
            return text_value(name, shape.type, data.rstrip(b"\0"), None, not data.endswith(b"\0"))

        return decode


def _constant(value: Value) -> _Decode:
    return lambda pieces: value


def _unreadable(name: str, shape: Shape, pieces: Pieces, position: _Position) -> Value:
    note = "the call did not return" if position.piece >= len(pieces) else ""
    return Value(name, shape.type, Status.UNREADABLE, note=note)


def _scalar(name: str, shape: Shape, position: _Position) -> _Decode:
    slot = shape.slot
    assert slot is not None

    def decode(pieces: Pieces) -> Value:
        if (stored := position.content(pieces, slot.stored_size)) is None:
            return _unreadable(name, shape, pieces, position)
        return slot.show(name, slot.extract(stored))

    return decode


def _characters(name: str, shape: Shape, position: _Position) -> _Decode:
    def decode(pieces: Pieces) -> Value:
        if (stored := position.content(pieces, min(shape.size, _RECORD_BYTES))) is None:
            return _unreadable(name, shape, pieces, position)
        return text_value(name, shape.type, stored.partition(b"\0")[0], None, is_cut=False)

    return decode


def _pointer(name: str, shape: Shape, position: _Position, target: _Decode | None) -> _Decode:
    def decode(pieces: Pieces) -> Value:
        if (address := position.number(pieces)) is None:
            return _unreadable(name, shape, pieces, position)
        if not address:
            return Value(name, shape.type, kind=Kind.NULL, text="nullptr")
        children = (target(pieces),) if target else ()
        # A reference is what it refers to.
        if children and shape.type.endswith("&"):
            return replace(children[0], name=name, type=shape.type)
        return Value(name, shape.type, kind=Kind.POINTER, text=hex(address), children=children)

    return decode
