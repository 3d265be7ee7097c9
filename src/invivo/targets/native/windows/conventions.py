"""Where Windows' calling conventions put arguments and results."""

import math
import re
import struct
from typing import NamedTuple

from invivo.formats.cpp_types import Type, TypeKind
from invivo.formats.pdb.types import Prototype
from invivo.formats.windows.registers import Registers
from invivo.targets.native.symbols.pdb.typed.objects import Object, made

X64_ARGUMENTS = "rcx", "rdx", "r8", "r9"
UNUSED = "the optimiser may have dropped it, since its caller is not seen to use it"

# Its REX prefix, its operation, and the byte that names its operands.
_OPERATION = rb"(\x0f.|[\x01\x03\x09\x21\x39\x3b\x63\x69\x6b\x81\x83-\x85\x88\x89\x8b\xc1\xff])(.)"
_INSTRUCTION = {
    8: re.compile(rb"[\x66\xf2\xf3]?([\x40-\x4f])?" + _OPERATION, re.DOTALL),
    4: re.compile(rb"[\x66\xf2\xf3]?()" + _OPERATION, re.DOTALL),
}
_DROPPING_ARGUMENTS = re.compile(rb"\A\x83\xc4.", re.DOTALL)
# Stores, comparisons and arithmetic.
_READING_A_FIRST_VECTOR = b"\x11\x29\x2e\x2f\x58\x59\x5c\x5e\x7e"


class Location(NamedTuple):
    """Where an argument is: in `register`, or else `stack` bytes above the return address.

    If it `is_indirect`, that place has its address.
    """

    register: str
    stack: int
    is_indirect: bool = False


def returns_in_memory(prototype: Prototype) -> bool:
    result = prototype.result
    is_record = result.kind is TypeKind.RECORD
    return is_record and (prototype.returns_a_class or result.size not in (1, 2, 4, 8))


def result_of(prototype: Prototype | None, registers: Registers, size: int) -> Object | None:
    """Read a function's result, just after its return."""
    if prototype is None or (kind := prototype.result).kind in (TypeKind.VOID, TypeKind.OPAQUE):
        return None
    if returns_in_memory(prototype):
        return Object(kind, registers["rax"])
    if kind.kind is TypeKind.FLOAT and size == 4 and prototype.convention != "vectorcall":
        if "double" in registers:
            return made(kind, struct.unpack("<d", registers["double"].to_bytes(8, "little"))[0])
        return made(kind, _extended(registers["st0"])) if "st0" in registers else None
    if kind.kind is TypeKind.FLOAT:
        bits = registers["xmm0"]
    else:
        bits = registers["rax"] | registers["rdx"] << 8 * size
    return Object(kind, None, bits.to_bytes(16, "little")[: kind.size])


def _extended(bits: int) -> float:
    sign = -1 if bits >> 79 else 1
    exponent, digits = bits >> 64 & 0x7FFF, bits & (1 << 64) - 1
    if exponent == 0x7FFF and digits << 1 & (1 << 64) - 1:
        return math.nan
    return sign * (math.inf if exponent > 16383 + 1023 else math.ldexp(digits, exponent - 16446))


def locations(prototype: Prototype, size: int, is_msvc: bool) -> tuple[list[Location], int]:
    """Locate each parameter at the function's start, and count their words on the stack."""
    kinds, found, stack = _with_hidden(prototype, size, is_msvc)
    return [x for x, kind in zip(found, kinds, strict=True) if kind], stack


def result_location(prototype: Prototype, size: int, is_msvc: bool) -> Location | None:
    """Where the caller passes the address of a result that is returned in memory."""
    kinds, found, _stack = _with_hidden(prototype, size, is_msvc)
    return found[kinds.index(None)] if None in kinds else None


def uses(prototype: Prototype, code: bytes, size: int) -> bool:
    """Whether the code after a call is seen to take its result. It reads only one instruction."""
    if returns_in_memory(prototype):
        return size == 8
    code = _DROPPING_ARGUMENTS.sub(b"", code) if size == 4 else code
    if (found := _INSTRUCTION[size].match(code)) is None:
        return code.startswith((b"\x48\x98", b"\x99", b"\x3d", b"\x05", b"\x25", b"\xa8", b"\xa3"))
    extension, operation, operands = ord(found[1] or b"\0"), found[2], found[3][0]
    is_first = operands & 0x38 == 0 and not extension & 4
    is_second = operands & 0xC7 == 0xC0 and not extension & 1
    if prototype.result.kind is TypeKind.FLOAT:
        if size == 4 or operation[0] != 0x0F:
            return False
        return is_first if operation[1] in _READING_A_FIRST_VECTOR else is_second and not is_first
    if operation[0] == 0x0F:
        return operation[1] in b"\xb6\xb7\xbe\xbf\xaf\x2a" and is_second
    if operation in b"\x88\x89\x01\x09\x21\x39\x84\x85" and is_first:
        return True
    return operation in b"\x8b\x63\x03\x01\x39\x3b\x81\x83\x69\x6b\xc1\xff" and is_second


def _with_hidden(
    prototype: Prototype, size: int, is_msvc: bool
) -> tuple[list[Type | None], list[Location], int]:
    """None among the types stands for the address of the result."""
    kinds: list[Type | None] = [*prototype.parameters]
    if returns_in_memory(prototype):
        kinds.insert(1 if prototype.has_this and is_msvc else 0, None)
    found, stack = _of_x64(kinds) if size == 8 else _of_x86(kinds, prototype.convention, is_msvc)
    return kinds, found, stack


def _of_x64(kinds: list[Type | None]) -> tuple[list[Location], int]:
    found = []
    for position, kind in enumerate(kinds):
        is_indirect = kind is not None and kind.size not in (1, 2, 4, 8)
        register = X64_ARGUMENTS[position] if position < 4 else ""
        if register and kind and kind.kind is TypeKind.FLOAT:
            register = f"xmm{position}"
        found.append(Location(register, 8 + 8 * position, is_indirect))
    return found, max(len(kinds) - 4, 0)


def _of_x86(kinds: list[Type | None], convention: str, is_msvc: bool) -> tuple[list[Location], int]:
    general = {"": [], "thiscall": ["rcx"]}.get(convention, ["rcx", "rdx"])
    vectors = [f"xmm{n}" for n in range(6)] if convention == "vectorcall" else []
    found, at = [], 4
    for kind in kinds:
        if kind is None:
            free = [] if is_msvc else general
        elif kind.kind is TypeKind.FLOAT:
            free = vectors
        else:
            free = general if kind.size <= 4 and kind.kind is not TypeKind.RECORD else []
        found.append(Location(free.pop(0) if free else "", at))
        if not found[-1].register:
            at += (kind.size + 3) // 4 * 4 if kind else 4
    return found, at // 4 - 1
