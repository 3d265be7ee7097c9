"""The paths through a function's x86-64 code, from its entry to where a frame stands."""

from __future__ import annotations

import re
import struct
from collections.abc import Container, Iterator
from functools import lru_cache
from typing import NamedTuple

import gdb

from . import memory

_MAX_INSTRUCTIONS = 50_000
_MAX_CASES = 1024
# The load of a jump table's address comes at most this many instructions before the jump.
_DISPATCH_LENGTH = 8
_JUMP = re.compile(r"(?:notrack |bnd )?(j\w+) +(0x[0-9a-f]+)?")
_END = re.compile(r"(?:rep\w* |bnd )?(?:ret|ud2|int3|hlt)\b")
_CALL = re.compile(r"call +(?:(0x[0-9a-f]+)|QWORD PTR \[rip.*?# (0x[0-9a-f]+))")
_NEVER_RETURNS = re.compile(r"panic|_fail|handle_(?:alloc_)?error|_Unwind_Resume|terminate|abort")
_TABLE = re.compile(r"lea .*\[rip.*?# (0x[0-9a-f]+)|jmp +QWORD PTR \[\w+\*8\+(0x[0-9a-f]+)")
_SLOT = re.compile(r"\[(rsp|rbp)(?:\+\w+\*\d)?([+-]0x[0-9a-f]+)?\]|,(rsp)$")


class Slot(NamedTuple):
    """A place on the stack that an instruction names."""

    register: str
    offset: int


class _Instruction(NamedTuple):
    text: str
    end: int
    slot: Slot | None
    following: tuple[int, ...]


class Paths:
    """The instructions of one function that its entry leads to. Handlers are not among them."""

    def __init__(self, start: int, end: int, code: Container[int] | None = None) -> None:
        """`code` has the addresses of a function that lies in several pieces."""
        self._span = range(start, end)
        self._code = self._span if code is None else code
        self._instructions: dict[int, _Instruction] = {}
        waiting = [start]
        while waiting and len(self._instructions) < _MAX_INSTRUCTIONS:
            waiting += self._decode_from(waiting.pop())
        self._is_whole = not waiting

    def successors(self) -> dict[int, tuple[int, ...]] | None:
        """What can follow each instruction, or None if the function is too long."""
        graph = {address: each.following for address, each in self._instructions.items()}
        return graph if self._is_whole else None

    def first_switch(self) -> tuple[Slot, tuple[int, ...]] | None:
        """The slot that the function switches on at once, and where each number leads.

        Only unoptimised code keeps that number on the stack.
        """
        address, slots = self._span.start, []
        while (each := self._instructions.get(address)) and len(each.following) == 1:
            slots += [each.slot] if each.slot else []
            if each.following[0] <= address:
                return None
            address = each.following[0]
        is_switch = each is not None and each.text.startswith("jmp")
        if each and is_switch and len(slots) > 1 and slots[-1] == slots[-2]:
            return slots[-1], each.following
        return None

    def all_use(self, slots: dict[str, range], start: int | None, goal: int) -> bool:
        """Whether each path from `start`, or from the entry, to `goal` names one of the slots."""
        start = self._span.start if start is None else start
        is_known = self._is_whole and self._leads(start, goal, {})
        return is_known and not self._leads(start, goal, slots)

    def _leads(self, start: int, goal: int, avoided: dict[str, range]) -> bool:
        seen, waiting = {start}, [start]
        while waiting:
            each = self._instructions.get(address := waiting.pop())
            if each and address <= goal < each.end:
                return True
            if each and not (each.slot and each.slot.offset in avoided.get(each.slot.register, ())):
                waiting += [x for x in each.following if x not in seen]
                seen.update(each.following)
        return False

    def _decode_from(self, address: int) -> list[int]:
        """Decode up to the next unconditional jump, and return where the jumps lead."""
        architecture = gdb.selected_inferior().architecture()
        texts: list[str] = []
        targets: list[int] = []
        while address in self._code and address not in self._instructions:
            (decoded,) = architecture.disassemble(address)
            text, after = str(decoded["asm"]).strip(), address + int(decoded["length"])
            texts.append(text)
            jump = _JUMP.match(text)
            jumps = [] if not jump else [int(jump[2], 16)] if jump[2] else list(self._cases(texts))
            ends = (jump and jump[1] == "jmp") or _END.match(text) or _calls_for_good(text)
            following = tuple(jumps if ends else [after, *jumps])
            self._instructions[address] = _Instruction(text, after, _slot_in(text), following)
            targets += jumps
            if ends:
                break
            address = after
        return targets

    def _cases(self, texts: list[str]) -> Iterator[int]:
        """The entries of a jump table. Nothing marks its end, so there can be too many."""
        found = next(filter(None, map(_TABLE.search, texts[: -_DISPATCH_LENGTH - 1 : -1])), None)
        if found is None:
            return
        table = int(found[1] or found[2], 16)
        layout, base = (struct.Struct("<i"), table) if found[1] else (struct.Struct("<Q"), 0)
        for index in range(_MAX_CASES):
            entry = memory.read(table + index * layout.size, layout.size)
            if (target := base + layout.unpack(entry)[0]) not in self._code:
                return
            yield target


@lru_cache(maxsize=64)
def paths_of(start: int, end: int) -> Paths:
    return Paths(start, end)


def _slot_in(text: str) -> Slot | None:
    found = _SLOT.search(text)
    return Slot(found[1] or found[3], int(found[2] or "0", 16)) if found else None


def _calls_for_good(text: str) -> bool:
    if (call := _CALL.match(text)) is None:
        return False
    callee = text if call[1] else gdb.format_address(memory.word(int(call[2], 16)))
    return bool(_NEVER_RETURNS.search(callee))
