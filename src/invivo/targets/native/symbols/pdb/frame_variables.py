"""Finds a frame's variables in its registers and on its stack."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from invivo.core.values import Status
from invivo.formats.cpp_types import VOID, Type, TypeKind
from invivo.formats.pdb.types import Types
from invivo.formats.pdb.units import Activation
from invivo.formats.pdb.variables import VIRTUAL_FRAME, Place, Variable
from invivo.formats.windows import unwind_x64
from invivo.formats.windows.registers import CODEVIEW, Registers
from invivo.targets.native.arch import X86
from invivo.targets.native.symbols.pdb.modules import Module
from invivo.targets.native.symbols.pdb.program import PdbProgram
from invivo.targets.native.symbols.pdb.typed import objects, records
from invivo.targets.native.symbols.pdb.typed.objects import BadValueError, Object

_LARGEST_IN_PIECES = 4096
_LONGEST_PROLOGUE = 64
# How an instruction names rcx, rdx, r8 and r9: a number, and the prefixes that go with it.
_LOW, _HIGH = rb"[\x41\x48\x49]?", rb"[\x44\x45\x4c\x4d]"
_ARGUMENTS = (1, _LOW), (2, _LOW), (0, _HIGH), (1, _HIGH)
# `mov rax, rsp` and `mov r11, rsp`, with the number of the register.
_COPIES_OF_RSP = {b"\x48\x8b\xc4": 0, b"\x4c\x8b\xdc": 3}
_OF_THE_COMPILER = re.compile(r"__\w+|(?:struct_|class_|union_|\w*(?:Ptr|Type))\w*_\d+")
_X86_PROLOGUE = re.compile(rb"(?:\x8b\xff)?\x55(?:\x89\xe5|\x8b\xec)")


class PhysicalFrame(NamedTuple):
    """One frame on the stack. `inside` is an address in its function, which `pc` may not be.

    `base` is its caller's stack pointer, and `start` what x86 variables may be counted from.
    """

    registers: Registers
    pc: int
    inside: int
    module: Module | None
    base: int | None = None
    start: int | None = None


class FrameVariables:
    """The variables of one physical frame, whose `activations` are the innermost first."""

    def __init__(
        self, program: PdbProgram, frame: PhysicalFrame, activations: Sequence[Activation]
    ) -> None:
        assert frame.module is not None
        assert frame.module.pdb is not None
        self._program, self._frame, self._activations = program, frame, activations
        self._module, self._pdb = frame.module, frame.module.pdb
        self._types = self._pdb.types
        self._entry = frame.module.start + activations[-1].function.start

    def object_of(self, variable: Variable) -> Object:
        if variable.fixed and (found := self._program.object_of(self._module, variable.fixed)):
            return found
        kind = self._types.get(variable.type)
        whole = self._at(variable.place, kind) if variable.place else None
        if whole and variable.is_in_its_slot and not self._is_written(variable, whole):
            whole = None
        if whole is None and variable.incoming and self._frame.pc == self._entry:
            whole = self._if_passed(self._at(variable.incoming, kind))
        if variable.pieces and kind.size <= _LARGEST_IN_PIECES:
            whole = self._assembled(kind, variable.pieces, whole)
        if whole is None:
            raise BadValueError("", Status.OPTIMIZED_OUT)
        if variable.member:
            state = objects.unreferenced(self._program, whole)
            whole = records.member(self._program, state, variable.member) or whole
        return self._as_this(variable, whole) if variable.name == "this" else whole

    def doubt_about(self, variable: Variable) -> str:
        """Say why the value that was read may be another variable's."""
        if variable.namesakes:
            return f"its function has {variable.namesakes + 1} variables of this name"
        if not (variable.is_in_its_slot and self._activations[-1].is_optimised):
            return ""
        own = self._span(variable)
        for other in (x for each in self._activations for x in each.variables):
            span = self._span(other) if other is not variable else range(0)
            # A call that is inlined may be given its caller's variable as an argument.
            is_apart = other.is_in_its_slot or span != own
            if is_apart and max(span.start, own.start) < min(span.stop, own.stop):
                return f"it shares its memory with `{other.name}`"
        return ""

    def _if_passed(self, item: Object | None) -> Object | None:
        """clang's ranges on the stack begin after the prologue, even for what was passed there."""
        first = (self._frame.base or 1 << 64) + (32 if self._program.pointer_size == 8 else 0)
        return item if item and (item.address or 0) >= first else None

    def _as_this(self, variable: Variable, item: Object) -> Object:
        """In MSVC's ABI, an override is given the address of the base that declared the method."""
        owner = next(x for x in self._activations if any(y is variable for y in x.variables))
        prototype = self._types.signature(self._pdb.type_of(owner))
        if prototype is None or not prototype.this_offset:
            return item
        return objects.made(
            item.type, objects.integer_of(self._program, item) - prototype.this_offset
        )

    @cached_property
    def _registers(self) -> Registers:
        """The registers as they are in the function's body, as far as they are known."""
        frame, pe = self._frame, self._module.pe
        if frame.pc != frame.inside or frame.base is None:
            return frame.registers
        if self._program.pointer_size == 8:
            offset = frame.pc - self._module.start
            return unwind_x64.settled(pe, offset, frame.registers, frame.base) if pe else {}
        prologue = _X86_PROLOGUE.match(self._program.read(self._entry, 5))
        is_leaving = self._program.read(frame.pc, 1) in (b"\xc2", b"\xc3")
        if prologue and (is_leaving or 0 <= frame.pc - self._entry < prologue.end()):
            return {**frame.registers, X86.frame_register: frame.base - 8}
        return frame.registers

    def _at(self, place: Place, kind: Type) -> Object | None:
        size, part = self._program.pointer_size, CODEVIEW.get(place.register)
        registers = self._frame.registers if place.is_momentary else self._registers
        data = part.bytes_in(registers) if part else None
        if place.offset is None:
            if part and part.size == 4 and size == kind.size == 8 and part.name[0] == "r":
                # Writing the lower half of a register clears the upper.
                data = part._replace(size=8).bytes_in(registers)
            return (
                Object(kind, None, data[: kind.size]) if data and len(data) >= kind.size else None
            )
        base = int.from_bytes(data, "little") if data else None
        if place.register == VIRTUAL_FRAME:
            base = self._frame.start
        if base is None:
            return None
        address = (base + place.offset) % (1 << 8 * size)
        if place.then is not None:
            pointer = Object(VOID.pointer(size), address)
            address = objects.integer_of(self._program, pointer) + place.then
        return Object(kind, address)

    def _is_written(self, variable: Variable, slot: Object) -> bool:
        """Whether a slot can have its variable.

        x64 reserves a slot for each argument in a register. Optimised code often never copies the
        argument there, and keeps something else in it, such as a register of its caller's.
        """
        base, function = self._frame.base, self._activations[-1]
        if not function.is_optimised or base is None or slot.address is None:
            return True
        if variable.is_parameter is None and slot.address < base:
            # MSVC gives a very large function no ranges. Its numbers may be in registers anywhere.
            return slot.type.kind in (TypeKind.RECORD, TypeKind.ARRAY)
        if self._program.pointer_size == 4 or variable.is_parameter is False:
            return True
        if (position := (slot.address - base) // 8) not in range(4):
            return True
        done = self._frame.pc - self._entry
        size = done if 0 <= done < _LONGEST_PROLOGUE else _LONGEST_PROLOGUE
        return _stores_argument(self._program.read(self._entry, size), position)

    def _assembled(
        self, kind: Type, pieces: Sequence[tuple[int, Place]], slot: Object | None
    ) -> Object | None:
        """Join the pieces of a variable. What none has is taken from its slot, if it has one."""
        known = self._program.read(slot.address, kind.size) if slot and slot.address else b""
        data = bytearray(known.ljust(kind.size, b"\0"))
        holes = (1 << kind.size) - (1 << len(known))
        for at, place in pieces:
            piece = self._piece(place, kind, at)[: max(kind.size - at, 0)]
            data[at : at + len(piece)] = piece
            holes &= ~((1 << len(piece)) - 1 << at)
        if known == data and not holes:
            return slot
        is_lost = holes == (1 << kind.size) - 1
        return None if is_lost else Object(kind, None, bytes(data), holes=holes)

    def _piece(self, place: Place, whole: Type, at: int) -> bytes:
        """A record has no size for a piece, so it is taken to end with the field that it begins."""
        sizes, part = list(_fields_at(whole, at)), CODEVIEW.get(place.register)
        if place.offset is None:
            data = (part.bytes_in(self._registers) if part else None) or b""
            # Only a general register is named by the width that is used of it.
            return data[: (min if len(data) == 16 else max)(sizes, default=0)]
        item = self._at(place, whole)
        return self._program.read(item.address or 0, min(sizes, default=0)) if item else b""

    def _span(self, variable: Variable) -> range:
        place = variable.place
        if place is None or place.offset is None or place.then is not None:
            return range(0)
        item = self._at(place, self._types.get(variable.type))
        if item is None or item.address is None:
            return range(0)
        if variable.is_in_its_slot and not self._is_written(variable, item):
            return range(0)
        return range(item.address, item.address + item.type.size)


def with_coroutine_locals(activation: Activation, types: Types) -> Activation:
    """clang describes the locals of an unoptimised coroutine only as the fields of its state."""
    state = next((x for x in activation.variables if x.name == "__coro_frame"), None)
    if state is None or state.place is None or activation.is_optimised:
        return activation
    kind = types.get(state.type)
    fields = (kind.target if kind.kind is TypeKind.REFERENCE else kind).body.fields
    names = Counter(x.name for x in fields if not _OF_THE_COMPILER.fullmatch(x.name))
    placed = [x for x in activation.variables if x.place or x.fixed or x.name not in names]
    own = [x for x in names if all(y.name != x for y in placed)]
    kept = (state._replace(name=x, member=x, namesakes=names[x] - 1) for x in own)
    return dataclasses.replace(activation, variables=[*placed, *kept])


def _stores_argument(prologue: bytes, position: int) -> bool:
    """Whether a prologue moves an argument from its register to its slot."""
    copy = _COPIES_OF_RSP.get(prologue[:3])

    def to_slot(register: int) -> bytes:
        mode, slot = 0x40 | register << 3, 8 + 8 * position
        forms = [(mode | 4, 0x24, slot), *([] if copy is None else [(mode | copy, slot)])]
        return b"(?:%b)" % b"|".join(re.escape(bytes(each)) for each in forms)

    register, prefix = _ARGUMENTS[position]
    general = rb"(?<![\x40-\x4f])%b[\x88\x89]%b" % (prefix, to_slot(register))
    vector = rb"[\xf2\xf3]\x41?\x0f\x11" + to_slot(position)
    return bool(re.search(general, prologue) or re.search(vector, prologue))


def _fields_at(kind: Type, at: int, room: int = 16) -> Iterator[int]:
    """How many bytes each scalar at an offset has from there on. A union has several."""
    if not 0 <= at < kind.size or not room:
        return
    if kind.kind is TypeKind.ARRAY and kind.target.size:
        yield from _fields_at(kind.target, at % kind.target.size, room - 1)
    elif kind.kind is TypeKind.RECORD:
        for field in kind.body.fields:
            if not field.virtual:
                yield from _fields_at(field.type, at - field.offset, room - 1)
    elif kind.kind is TypeKind.INTEGER and kind.size > 8:
        yield min(kind.size - at, 8)
    else:
        yield kind.size - at
