"""Unwinds code that has no unwind tables, as musl has none, by following its instructions.

The way from a frame's pc to a `ret` shows where its return address and saved registers are. A
function that never returns is followed from its entry instead, which the call of it names.
"""

from __future__ import annotations

import bisect
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, NamedTuple

import gdb
import gdb.unwinder

from . import memory
from .instructions import (
    CALLEE_SAVED,
    Instruction,
    call_before,
    callee_of,
    decode,
    number,
    register,
)
from .recursion import FrameId, word
from .symbols import linker_symbol

UNKNOWN = 0x7FFF_FFFF_FFFF_FF00

_MAX_INSTRUCTIONS = 4000
_LARGEST_FRAME = 1024
_WORD = 8
_ENDS = {"ret", "hlt", "ud2", "int3", "(bad)"}
_OFFSET = re.compile(r"\[(rsp|rbp)([-+]0x[0-9a-f]+)?\]")
# mov rax, 15; syscall
_SIGNAL_RETURN = b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05"
# The registers in a `ucontext_t`, from this word of it on.
_CONTEXT = [f"r{x}" for x in (*range(8, 16), "di", "si", "bp", "bx", "dx", "ax", "cx", "sp", "ip")]
_CONTEXT_START = 5


class _Place(NamedTuple):
    """An address on the stack, from the value that `base` had where the path began."""

    base: str
    offset: int

    def plus(self, size: int) -> _Place:
        return _Place(self.base, self.offset + size)


class _Stack(NamedTuple):
    """What a path has done to the stack. A register that is None holds no known place."""

    rsp: _Place | None = _Place("rsp", 0)
    rbp: _Place | None = _Place("rbp", 0)
    pushed: tuple[tuple[str, _Place], ...] = ()
    popped: tuple[tuple[str, _Place], ...] = ()


class _Paths(NamedTuple):
    """The stack before each instruction that a start leads to."""

    stacks: dict[int, _Stack]
    is_whole: bool

    def may_reach(self, pc: int) -> bool:
        return pc in self.stacks or not self.is_whole


class _Caller(NamedTuple):
    """Where a frame has its return address, and the registers that it saved."""

    return_slot: int
    saved: dict[str, int]


# The start and the end of each stretch of code without tables, in order.
_bounds: list[int] = []


class _Unwinder(gdb.unwinder.Unwinder):
    marks_unknown = False

    def __call__(self, pending_frame: Any) -> Any:
        frame = pending_frame
        pc, sp = register(frame, "rip"), register(frame, "rsp")
        # A call that never returns can be the last instruction of its function.
        if not pc or not sp or not covers(pc - 1 if frame.level() else pc):
            return None
        registers = {"rip": 0, "rsp": sp + _WORD}
        with suppress(gdb.error):
            if returns_from_a_signal(pc):
                # gdb unwinds that frame itself, unless it has a wrong name for it.
                if linker_symbol(pc)[0] in ("", "__restore_rt"):
                    return None
                context = enumerate(_CONTEXT, _CONTEXT_START)
                registers = {name: memory.word(sp + at * _WORD) for at, name in context}
            elif caller := _by_returning(frame, pc) or _by_entry(pc, sp):
                registers = _registers_of(caller, frame)
        result = frame.create_unwind_info(FrameId(word(registers["rsp"]), word(pc)))
        for name, value in registers.items():
            result.add_saved_register(name, word(value))
        return result


_unwinder = _Unwinder("invivo-tableless")
_unwinder.enabled = False
gdb.unwinder.register_unwinder(None, _unwinder)


def reset(bounds: list[int]) -> None:
    _bounds[:] = bounds
    _unwinder.enabled = bool(bounds)
    decode.cache_clear()
    call_before.cache_clear()
    _paths_from.cache_clear()
    gdb.invalidate_cached_frames()


@contextmanager
def marking_unknown() -> Iterator[None]:
    """Give a frame pointer that is not known the value `UNKNOWN`.

    An unwinder cannot call a register unavailable, and gdb fails at a frame that needs a lost one.
    """
    _unwinder.marks_unknown = True
    try:
        gdb.invalidate_cached_frames()
        yield
    finally:
        _unwinder.marks_unknown = False
        gdb.invalidate_cached_frames()


def covers(address: int) -> bool:
    """Code with lines has its tables among the debug information."""
    return bisect.bisect(_bounds, address) % 2 == 1 and not gdb.find_pc_line(address).line


def returns_from_a_signal(pc: int) -> bool:
    return memory.read(pc, len(_SIGNAL_RETURN)) == _SIGNAL_RETURN


def leads_to(entry: int, pc: int) -> bool:
    """Whether `pc` can be in the function that starts at `entry`."""
    return _paths_from(entry).may_reach(pc)


def _registers_of(caller: _Caller, frame: Any) -> dict[str, int]:
    known = {name: register(frame, name) for name in CALLEE_SAVED}
    registers = {name: value for name, value in known.items() if value is not None}
    registers.update((name, memory.word(at)) for name, at in caller.saved.items())
    if _unwinder.marks_unknown:
        registers.setdefault("rbp", UNKNOWN)
    return {**registers, "rip": memory.word(caller.return_slot), "rsp": caller.return_slot + _WORD}


def _by_returning(frame: Any, pc: int) -> _Caller | None:
    def address(place: _Place) -> int | None:
        base = register(frame, place.base)
        return base and base + place.offset

    for at, stack in _paths_from(pc).stacks.items():
        last = decode(at)
        # A jump through a pointer can be a tail call.
        leaves = last.name == "ret" or (last.name == "jmp" and number(last.operands[0]) is None)
        if leaves and stack.rsp and (slot := address(stack.rsp)) and _returns_from(slot, pc):
            saved = {name: address(place) for name, place in stack.popped}
            return _Caller(slot, {name: at for name, at in saved.items() if at})
    return None


def _returns_from(slot: int, pc: int) -> bool:
    """A path that passed a call which never returns is in other code, and gives a wrong slot."""
    with suppress(gdb.error):
        return_address = memory.word(slot)
        # The stack is aligned at each call, except at that of a static function.
        is_aligned = slot % 16 == _WORD
        if (call := call_before(return_address)) is None:
            return returns_from_a_signal(return_address)
        if (entry := callee_of(call)) is None:
            return is_aligned
        paths = _paths_from(entry)
        return paths.may_reach(pc) if is_aligned else _depth(paths.stacks.get(pc)) is not None
    return False


def _by_entry(pc: int, sp: int) -> _Caller | None:
    """Find the call of a function that reaches `pc` with a frame of just that size."""
    for slot in range(sp, sp + _LARGEST_FRAME, _WORD):
        call = call_before(memory.word(slot))
        if (entry := call and callee_of(call)) and covers(entry):
            stack = _paths_from(entry).stacks.get(pc)
            if stack and _depth(stack) == slot - sp:
                pushed = reversed(stack.pushed)
                return _Caller(slot, {x: slot + at.offset for x, at in pushed if x in CALLEE_SAVED})
    return None


def _depth(stack: _Stack | None) -> int | None:
    return -stack.rsp.offset if stack and stack.rsp and stack.rsp.base == "rsp" else None


@lru_cache(maxsize=256)
def _paths_from(start: int) -> _Paths:
    """Paths with fewer calls come first, since any call may be one that never returns."""
    stacks: dict[int, _Stack] = {}
    waiting, is_whole = deque([(start, _Stack())]), True
    while waiting and len(stacks) < _MAX_INSTRUCTIONS:
        address, stack = waiting.popleft()
        if address in stacks:
            continue
        try:
            instruction = decode(address)
        except (gdb.error, OverflowError):
            continue
        stacks[address] = stack
        for following in _successors(instruction):
            if following is None:
                is_whole = False
            elif instruction.name == "call":
                waiting.append((following, stack))
            else:
                waiting.appendleft((following, _after(instruction, stack)))
    return _Paths(stacks, is_whole and not waiting)


def _successors(instruction: Instruction) -> Iterator[int | None]:
    """None stands for an address that is computed."""
    if instruction.name.startswith("j"):
        yield number(instruction.operands[0])
    if instruction.name != "jmp" and instruction.name not in _ENDS:
        yield instruction.end


def _after(instruction: Instruction, stack: _Stack) -> _Stack:
    name, operands = instruction[:2]
    if name == "leave":
        name, operands, stack = "pop", ("rbp",), stack._replace(rsp=stack.rbp)
    first = operands[0]
    if name == "push" and stack.rsp:
        top = stack.rsp.plus(-_WORD)
        return stack._replace(rsp=top, pushed=(*stack.pushed, (first, top)))
    if name == "pop" and stack.rsp:
        is_saved = first in CALLEE_SAVED and all(x != stack.rsp for _name, x in stack.pushed)
        popped = (*stack.popped, (first, stack.rsp)) if is_saved else stack.popped
        return stack._replace(rsp=stack.rsp.plus(_WORD), popped=popped)
    if name in ("push", "cmp", "test") or first not in ("rsp", "rbp", "ebp"):
        return stack
    place = _place_in(name, operands, stack)
    return stack._replace(rsp=place) if first == "rsp" else stack._replace(rbp=place)


def _place_in(name: str, operands: tuple[str, ...], stack: _Stack) -> _Place | None:
    """What an instruction leaves in rsp or rbp."""
    places = {"rsp": stack.rsp, "rbp": stack.rbp}
    source, offset = operands[-1], 0
    if name in ("add", "sub") and (amount := number(source)) is not None:
        source, offset = operands[0], amount if name == "add" else -amount
    elif name == "lea" and (found := _OFFSET.fullmatch(source)):
        source, offset = found[1], int(found[2] or "0", 16)
    elif name != "mov":
        return None
    place = places.get(source)
    return place and place.plus(offset)
