"""Decoded x86-64 instructions, and the functions that calls lead to."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import gdb

from . import memory

CALLEE_SAVED = ("rbp", "rbx", "r12", "r13", "r14", "r15")

_CALL_LENGTHS = (5, 6, 2, 3, 4, 7)
_PREFIXES = re.compile(r"^(?:(?:notrack|bnd|addr32|data16|cs|ds|rex\S*|repz?|lock) +)+")
_SLOT = re.compile(r"\[rip.*?# (0x[0-9a-f]+)")
_NUMBER = re.compile(r"0x[0-9a-f]+")


class Instruction(NamedTuple):
    """An instruction in Intel syntax. `slot` is the address that it names relative to rip."""

    name: str
    operands: tuple[str, ...]
    end: int
    slot: int | None
    is_locked: bool

    @property
    def target(self) -> int | None:
        """Where a jump or a call leads, unless a register says that."""
        if self.slot is not None:
            return memory.word(self.slot)
        return int(self.operands[0], 16) if _NUMBER.fullmatch(self.operands[0]) else None


@lru_cache(maxsize=1 << 16)
def decode(address: int) -> Instruction:
    """Raises `gdb.error` where there is no memory."""
    (found,) = gdb.selected_inferior().architecture().disassemble(address)
    text = str(found["asm"]).strip()
    name, _, rest = _PREFIXES.sub("", text).partition(" ")
    operands = tuple(re.split(r" *[#<]", rest.strip(), maxsplit=1)[0].split(","))
    slot = _SLOT.search(rest)
    end = address + int(found["length"])
    return Instruction(name, operands, end, slot and int(slot[1], 16), text.startswith("lock "))


@lru_cache(maxsize=1 << 12)
def call_before(return_address: int) -> Instruction | None:
    """The call that returns there. x86 cannot be decoded backwards, so each length is tried."""
    with suppress(gdb.error, OverflowError):
        code = memory.read(return_address - max(_CALL_LENGTHS), max(_CALL_LENGTHS))
        for length in _CALL_LENGTHS:
            if code[-length] in (0xE8, 0xFF):
                call = decode(return_address - length)
                if call.name == "call" and call.end == return_address:
                    return call
    return None


def callee_of(call: Instruction) -> int | None:
    """The entry of the function that is called by name, also through the PLT."""
    with suppress(gdb.error, OverflowError):
        if entry := call.target:
            first = decode(entry)
            first = decode(first.end) if first.name == "endbr64" else first
            return first.target if first.name == "jmp" and first.slot else entry
    return None


def number(operand: str) -> int | None:
    if not _NUMBER.fullmatch(operand):
        return None
    value = int(operand, 16)
    return value - (1 << 64) if value >> 63 else value


def register(frame: gdb.Frame | gdb.PendingFrame, name: str) -> int | None:
    try:
        return int(frame.read_register(name)) % (1 << 64)
    except gdb.error:
        return None
