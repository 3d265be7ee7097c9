"""Plans which registers and memory to read for a traced call.

A `CapturePlan` is data, so code in the target and a debugger outside it record the same.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

from invivo.core.values import Kind, Status, Value
from invivo.formats import captured_values as decoders
from invivo.formats import signatures
from invivo.formats.binary import Read
from invivo.formats.captured_values import RECORD_BYTES, WORD, Decode, Pieces, Position, text_value
from invivo.formats.signatures import Location, Parameter, Shape, Signature

REGISTERS = (*signatures.INTEGER_REGISTERS, "rsp", "rax", *signatures.FLOAT_REGISTERS)
MAX_STEPS = 64
MAX_BYTES = 6144
LONGEST_TEXT = 1000

_NESTED_TEXT = 160
_ITEMS = 8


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
    arguments: tuple[Decode, ...] = ()
    result: Decode | None = None
    # The result's register, if the optimiser may have removed the result.
    doubtful_register: str = ""


def compile_plan(function: str, signature: Signature | None) -> CapturePlan:
    if signature is None:
        unknown = decoders.constant(Value(status=Status.UNSUPPORTED))
        result = decoders.constant(Value(function, status=Status.UNSUPPORTED))
        return CapturePlan(arguments=(unknown,), result=result)
    compiler, parameters, returned = _Compiler(), signature.parameters, signature.result
    place = signatures.locate_result(returned) if returned else None
    address = compiler.registers(place.registers) if place and place.is_indirect else None
    for each, location in zip(parameters, signatures.locate_parameters(signature), strict=True):
        compiler.fetch(each, location)
    numbered = list(enumerate(parameters))
    by_position = {at: compiler.decoder(x, x.name) for at, x in numbered if not x.is_output}
    at_entry = len(compiler.steps)
    decode_result, doubtful = None, ""
    if returned and place:
        compiler.fetch_result(returned, place, address)
        decode_result = compiler.decoder(returned, function)
        doubtful = place.registers[0] if returned.may_be_removed else ""
    by_position |= {at: compiler.decoder(x, x.name) for at, x in numbered if x.is_output}
    arguments = [by_position[at] for at in sorted(by_position)]
    if signature.is_variadic:
        arguments.append(decoders.constant(Value("...", status=Status.UNSUPPORTED)))
    return CapturePlan(tuple(compiler.steps), at_entry, tuple(arguments), decode_result, doubtful)


def take_steps(
    steps: Sequence[Step], pieces: list[bytes | None], registers: Mapping[str, int], read: Read
) -> None:
    for step in steps:
        if step.source is Source.REGISTER:
            pieces.append((registers[REGISTERS[step.piece]] % (1 << 64)).to_bytes(WORD, "little"))
            continue
        address, size = Position(step.piece, step.offset).number(pieces), step.size
        if step.source is Source.COUNTED:
            counter = Position(step.count_piece, step.count_offset)
            count = counter.number(pieces, step.count_size, signed=True)
            size = min(max(count or 0, 0), size)
        data = read(address + step.add, size) if address and size else b""
        if step.source is Source.C_STRING and b"\0" in data:
            data = data[: data.index(b"\0") + 1]
        pieces.append(data if address and (data or not size) else None)


class _Compiler:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._room = MAX_BYTES
        self._fetched: dict[int, Position | Location] = {}
        self._numbers: dict[str, tuple[Position, int]] = {}

    def fetch(self, parameter: Parameter, location: Location) -> None:
        """Add the read of a parameter itself. These go first, so texts cannot crowd them out."""
        self._keep(parameter, self._fetch(parameter, location), location)

    def fetch_result(self, result: Parameter, location: Location, address: Position | None) -> None:
        """`address` is that of a result in memory, as the caller passed it."""
        position = self._follow(address, result.shape) if address else self._fetch(result, location)
        self._keep(result, position, location)

    def registers(self, names: Sequence[str], starts: Sequence[int] = ()) -> Position | None:
        positions = [self._add(Step(Source.REGISTER, WORD, REGISTERS.index(x))) for x in names]
        if not (positions and positions[0] and all(positions)):
            return None
        return positions[0]._replace(starts=tuple(starts or range(0, WORD * len(names), WORD)))

    def decoder(self, parameter: Parameter, name: str) -> Decode:
        found, shape = self._fetched[id(parameter)], parameter.shape
        if isinstance(found, Position):
            return self._decoder(name, shape, found, LONGEST_TEXT)
        if shape.kind == "unit":
            return self._decoder(name, shape, Position(0), LONGEST_TEXT)
        if found.constant is not None and shape.slot:
            content = (found.constant % (1 << 8 * shape.size)).to_bytes(shape.size, "little")
            return decoders.constant(shape.slot.show(name, content))
        if found.reason == Status.OPTIMIZED_OUT:
            return decoders.constant(Value(name, shape.type, Status.OPTIMIZED_OUT))
        note = found.reason or "the call has too many values"
        return decoders.constant(Value(name, shape.type, Status.UNSUPPORTED, note=note))

    def _keep(self, parameter: Parameter, position: Position | None, location: Location) -> None:
        self._fetched[id(parameter)] = position or location
        if position and parameter.shape.kind == "scalar":
            self._numbers[parameter.name] = position, parameter.shape.size

    def _add(self, step: Step) -> Position | None:
        # The last few are kept for a result.
        spare = 0 if step.source is Source.REGISTER else 2
        if len(self.steps) + spare >= MAX_STEPS or step.size + 2 * WORD * spare > self._room:
            return None
        self._room -= step.size
        self.steps.append(step)
        return Position(len(self.steps) - 1)

    def _fetch(self, parameter: Parameter, location: Location) -> Position | None:
        shape = parameter.shape
        names = location.registers if location.stack is None else ["rsp"]
        position = self.registers(names, parameter.offsets)
        if position and location.stack is not None:
            size = WORD if location.is_indirect else min(shape.size, RECORD_BYTES)
            position = self._add(Step(Source.MEMORY, size, position.piece, 0, location.stack))
        return self._follow(position, shape) if position and location.is_indirect else position

    def _follow(self, address: Position, shape: Shape) -> Position | None:
        size = min(shape.size, RECORD_BYTES)
        return self._add(Step(Source.MEMORY, size, *address.in_its_piece))

    def _decoder(self, name: str, shape: Shape, position: Position, longest: int) -> Decode:
        match shape.kind:
            case "scalar":
                return decoders.scalar(name, shape, position)
            case "characters":
                return decoders.characters(name, shape, position)
            case "record":
                return self._record(name, shape, position)
            case "pointer" if shape.target:
                inner = self._follow(position, shape.target)
                nested = longest if shape.target.kind == "string" else _NESTED_TEXT
                target = inner and self._decoder(f"*{name}", shape.target, inner, nested)
                return decoders.pointer(name, shape, position, target)
            case "optional" if shape.target:
                held = self._decoder(name, shape.target, position, longest)
                return decoders.optional(name, shape, position, held)
            case "variant":
                variants = {x.name: self._record(name, x.shape, position) for x in shape.members}
                return decoders.variant(name, shape, position, variants)
            case "sequence" if shape.target:
                items = self._items(shape.target, position.plus(shape.data_at))
                return decoders.sequence(name, shape, position, items)
            case "unit":
                return decoders.constant(Value(name, shape.type, text=shape.type))
            case "c_string" | "buffer" | "string":
                return self._text(name, shape, position, longest)
        return decoders.constant(Value(name, shape.type, Status.UNSUPPORTED))

    def _items(self, item: Shape, address: Position) -> list[Decode]:
        """The first items of a sequence, if they are scalars."""
        step = Step(Source.MEMORY, _ITEMS * item.size, *address.in_its_piece)
        if item.kind != "scalar" or (first := self._add(step)) is None:
            return []
        return [decoders.scalar(f"[{x}]", item, first.plus(x * item.size)) for x in range(_ITEMS)]

    def _record(self, name: str, shape: Shape, position: Position) -> Decode:
        within = [x for x in shape.members if x.offset + x.shape.size <= RECORD_BYTES]
        placed = ((x.name, x.shape, position.plus(x.offset)) for x in within)
        members = [self._decoder(*each, _NESTED_TEXT) for each in placed]
        following = None if shape.is_whole and len(within) == len(shape.members) else len(within)
        empty = Value(name, shape.type, kind=Kind.RECORD, next_offset=following)

        def decode(pieces: Pieces) -> Value:
            if position.content(pieces, min(shape.size, 1)) is None:
                return decoders.unreadable(name, shape, pieces, position)
            return replace(empty, children=tuple(each(pieces) for each in members))

        return decode

    def _text(self, name: str, shape: Shape, position: Position, longest: int) -> Decode:
        address = position.plus(shape.data_at)
        count = self._numbers.get(shape.length) if shape.kind == "buffer" else None
        count = (position.plus(shape.length_at), WORD) if shape.kind == "string" else count
        step = Step(Source.C_STRING, longest, *address.in_its_piece)
        if count:
            step = Step(Source.COUNTED, *step[1:5], *count[0].in_its_piece, count[1])
        content = self._add(step) if count or shape.kind == "c_string" else None
        if content is None and shape.kind == "string":
            return decoders.constant(Value(name, shape.type, Status.UNSUPPORTED))
        as_address = decoders.pointer(name, shape, address, None)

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
