"""Values whose type is known now, and whose content is known only at the hit."""

from __future__ import annotations

import struct
from typing import Any, NamedTuple

import gdb

from ..numbers import INTEGERS

# `[operation, *arguments]`, as `engines/ptrace/conditions.py` lists them.
Code = list[Any]

UNDECIDED: Code = ["undecided"]


class NotCompiledError(Exception):
    """This part of a condition is left to the interpreter."""


class Piece(NamedTuple):
    """Some bytes of a value: at an `address`, or the low `bits` of a number, or unknown."""

    size: int
    address: Code | None = None
    bits: Code | None = None


class Operand(NamedTuple):
    """A value that is in memory at `address`, or in `pieces`, or a `number` that was computed."""

    type: gdb.Type
    address: Code | None = None
    pieces: tuple[Piece, ...] = ()
    number: Code | None = None
    literal: bytes | None = None
    bit_size: int = 0

    @property
    def bare(self) -> gdb.Type:
        return self.type.strip_typedefs()

    def part(self, offset: int, kind: gdb.Type) -> Operand:
        """The member of this type that is `offset` bytes in."""
        if self.address is not None:
            return Operand(kind, plus(self.address, offset))
        pieces = self.pieces_at(offset, kind.strip_typedefs().sizeof)
        return Operand(kind, pieces=pieces)

    def pieces_at(self, offset: int, size: int) -> tuple[Piece, ...]:
        if self.address is not None:
            return (Piece(size, plus(self.address, offset)),)
        found = []
        for piece in self.pieces:
            start, end = max(offset, 0), min(offset + size, piece.size)
            if start < end:
                address = piece.address and plus(piece.address, start)
                bits = piece.bits and shifted(piece.bits, 8 * start)
                found.append(Piece(end - start, address, bits))
            offset -= piece.size
        require(sum(each.size for each in found) == size)
        return tuple(found)

    def integer(self, offset: int, size: int, signed: bool = False) -> Code:
        """Some of its bytes as an integer."""
        pieces = self.pieces_at(offset, size)
        require(len(pieces) == 1)
        if pieces[0].address is not None:
            return ["integer_at", pieces[0].address, size, signed]
        return wrap(known(pieces[0].bits), 8 * size, signed)

    def content(self) -> Code:
        """The integer, address or floating-point number that it holds."""
        kind = self.bare
        require(is_float(kind) or is_integer(kind) or kind.code == gdb.TYPE_CODE_PTR)
        if self.number is not None:
            return self.number
        require(is_little_endian(kind))
        if is_float(kind):
            return ["float_from_bits", self.integer(0, kind.sizeof), kind.sizeof]
        return self.integer(0, kind.sizeof, is_signed(kind))


def require(condition: object) -> None:
    if not condition:
        raise NotCompiledError


def known(code: Code | None) -> Code:
    if code is None:
        raise NotCompiledError
    return code


def is_integer(kind: gdb.Type) -> bool:
    return kind.code in INTEGERS and 0 < kind.sizeof <= 8


def is_float(kind: gdb.Type) -> bool:
    return kind.code == gdb.TYPE_CODE_FLT and kind.sizeof in (4, 8)


def is_little_endian(kind: gdb.Type) -> bool:
    """gcc's `scalar_storage_order` gives a member the other order of bytes."""
    if is_float(kind):
        return float(gdb.Value(struct.pack("<f" if kind.sizeof == 4 else "<d", 1), kind)) == 1
    return int(gdb.Value((1).to_bytes(kind.sizeof, "little"), kind)) == 1


def is_signed(kind: gdb.Type) -> bool:
    return kind.code in INTEGERS and kind.is_signed


def number(value: float) -> Code:
    return ["number", value]


def plus(address: Code, offset: int) -> Code:
    if address[0] == "number":
        return number(address[1] + offset)
    if address[0] == "+" and address[2][0] == "number":
        return plus(address[1], address[2][1] + offset)
    return ["+", address, number(offset)] if offset else address


def shifted(bits: Code, count: int) -> Code:
    return [">>", bits, number(count)] if count else bits


def wrap(code: Code, bits: int, signed: bool = False) -> Code:
    half = 1 << bits - 1 if signed else 0
    if code[0] == "number":
        return number((code[1] + half) % (1 << bits) - half)
    return ["wrap", code, bits, signed]


def computed(kind: gdb.Type, code: Code) -> Operand:
    """The result of a calculation, cut or rounded to what its type can hold."""
    bare = kind.strip_typedefs()
    if is_float(bare):
        return Operand(kind, number=["round", code, bare.sizeof])
    require(is_integer(bare) or bare.code == gdb.TYPE_CODE_PTR)
    return Operand(kind, number=wrap(code, 8 * bare.sizeof, is_signed(bare)))


def constant(value: gdb.Value) -> Operand:
    """A literal, an enumerator, or a variable that the compiler has replaced by its value."""
    kind = value.type.strip_typedefs()
    if is_float(kind):
        return Operand(value.type, number=number(float(value)))
    require(is_integer(kind) or kind.code == gdb.TYPE_CODE_PTR)
    return computed(value.type, number(int(value)))
