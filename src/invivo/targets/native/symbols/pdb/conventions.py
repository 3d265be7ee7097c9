"""Where Windows' calling conventions put arguments and results."""

import math
import struct
from typing import NamedTuple

from invivo.formats.cpp_types import Type, TypeKind
from invivo.formats.pdb.types import Prototype
from invivo.formats.windows.registers import Registers
from invivo.targets.native.symbols.pdb.typed.objects import Object, made


class Location(NamedTuple):
    """In a `register`, or else so far above the return address. Or that has its address."""

    register: str
    stack: int
    is_indirect: bool = False


def returns_in_memory(prototype: Prototype) -> bool:
    result = prototype.result
    return result.kind is TypeKind.RECORD and (
        prototype.returns_a_class or result.size not in (1, 2, 4, 8)
    )


def result_of(prototype: Prototype | None, registers: Registers, size: int) -> Object | None:
    """Just after the return."""
    if prototype is None or (kind := prototype.result).kind in (TypeKind.VOID, TypeKind.OPAQUE):
        return None
    if returns_in_memory(prototype):
        return Object(kind, registers["rax"])
    if kind.kind is TypeKind.FLOAT and size == 4 and prototype.convention != "vectorcall":
        if "double" in registers:
            return made(kind, struct.unpack("<d", registers["double"].to_bytes(8, "little"))[0])
        return made(kind, _extended(registers["st0"])) if "st0" in registers else None
    bits = (
        registers["xmm0"]
        if kind.kind is TypeKind.FLOAT
        else registers["rax"] | registers["rdx"] << 8 * size
    )
    return Object(kind, None, bits.to_bytes(16, "little")[: kind.size])


def _extended(bits: int) -> float:
    sign, exponent, digits = -1 if bits >> 79 else 1, bits >> 64 & 0x7FFF, bits & (1 << 64) - 1
    if exponent == 0x7FFF and digits << 1 & (1 << 64) - 1:
        return math.nan
    return sign * (math.inf if exponent > 16383 + 1023 else math.ldexp(digits, exponent - 16446))


def locations(prototype: Prototype, size: int, is_msvc: bool) -> tuple[list[Location], int]:
    """Of each parameter at the function's start, and how many words they take on the stack."""
    kinds: list[Type | None] = [*prototype.parameters]
    if returns_in_memory(prototype):
        kinds.insert(prototype.has_this and is_msvc, None)
    found, stack = _of_x64(kinds) if size == 8 else _of_x86(kinds, prototype.convention, is_msvc)
    return [x for x, kind in zip(found, kinds, strict=True) if kind], stack


def _of_x64(kinds: list[Type | None]) -> tuple[list[Location], int]:
    found = []
    for position, kind in enumerate(kinds):
        is_indirect = kind is not None and kind.size not in (1, 2, 4, 8)
        register = ("rcx", "rdx", "r8", "r9")[position] if position < 4 else ""
        register = (
            f"xmm{position}" if register and kind and kind.kind is TypeKind.FLOAT else register
        )
        found.append(Location(register, 8 + 8 * position, is_indirect))
    return found, max(len(kinds) - 4, 0)


def _of_x86(kinds: list[Type | None], convention: str, is_msvc: bool) -> tuple[list[Location], int]:
    free, found, at = ["rcx", "rdx"][: {"": 0, "thiscall": 1}.get(convention, 2)], [], 4
    vectors = [f"xmm{n}" for n in range(6)] * (convention == "vectorcall")
    for kind in kinds:
        is_a_word = (
            kind.size <= 4 and kind.kind not in (TypeKind.FLOAT, TypeKind.RECORD)
            if kind
            else not is_msvc
        )
        registers = free if is_a_word else vectors if kind and kind.kind is TypeKind.FLOAT else []
        found.append(Location(registers.pop(0) if registers else "", at))
        at += 0 if found[-1].register else -(-(kind.size if kind else 4) // 4) * 4
    return found, at // 4 - 1
