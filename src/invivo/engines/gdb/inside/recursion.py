"""Jumps over the middle of a deep recursion, which gdb would take minutes to unwind.

Once the last frames repeat with a fixed stride, the return addresses on the stack say exactly
how long that goes on. An unwinder then names a frame near the far end as the next caller.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import gdb
import gdb.unwinder

from .instructions import CALLEE_SAVED, register

_LONGEST_CYCLE = 16
_CYCLES_SEEN = 3
_FEWEST_SKIPPED = 16
_CHUNK = 1 << 17


class _Physical(NamedTuple):
    pc: int
    sp: int
    level: int


class _Jump(NamedTuple):
    callee: _Physical
    caller_sp: int
    registers: dict[str, int]
    skipped: int
    cycle_levels: int


class FrameId(NamedTuple):
    """What tells a frame from any other, as gdb wants it from an unwinder."""

    sp: gdb.Value
    pc: gdb.Value


class _Unwinder(gdb.unwinder.Unwinder):
    def __call__(self, pending_frame: Any) -> Any:
        place = _register(pending_frame, "rip"), _register(pending_frame, "rsp")
        for jump in _jumps:
            if place == jump.callee[:2]:
                frame_id = FrameId(word(jump.caller_sp), word(jump.callee.pc))
                caller = pending_frame.create_unwind_info(frame_id)
                for name, value in jump.registers.items():
                    caller.add_saved_register(name, word(value))
                return caller
        return None


_jumps: list[_Jump] = []
_unwinder = _Unwinder("invivo-recursion")
_unwinder.enabled = False
gdb.unwinder.register_unwinder(None, _unwinder)


def forget() -> None:
    _jumps.clear()
    _unwinder.enabled = False


def depth(level: int) -> int:
    """The true depth of what gdb takes for frame `level`."""
    return level + sum(jump.skipped for jump in _jumps if level > jump.callee.level)


def is_near_a_jump(index: int) -> bool:
    """Whether a frame is within one cycle of a jump, where callee-saved registers are unknown."""
    return any(0 < index - depth(j.callee.level + 1) + 1 <= j.cycle_levels for j in _jumps)


def jump_over(frames: list[gdb.Frame], wanted: int | None) -> bool:
    """If `frames` end in a recursion, skip it, but stop short of the frame `wanted`."""
    real = [each for each in frames if each.type() == gdb.NORMAL_FRAME]
    seen = [_Physical(each.pc(), _register(each, "rsp"), each.level()) for each in real]
    period = next((n for n in range(1, _LONGEST_CYCLE + 1) if _repeats(seen, n)), None)
    if period is None:
        return False
    callee, caller, before = seen[-2], seen[-1], seen[-1 - period]
    stride, levels = caller.sp - before.sp, caller.level - before.level
    cycles = _count_cycles(seen[-period:], stride) - _CYCLES_SEEN
    if wanted is not None:
        cycles = min(cycles, (wanted - depth(caller.level)) // levels - _CYCLES_SEEN)
    if cycles < _FEWEST_SKIPPED:
        return False
    registers = {"rip": caller.pc, "rsp": caller.sp + cycles * stride}
    for name in CALLEE_SAVED:
        value = _register(real[-1], name)
        if value - _register(real[-1 - period], name) == stride:
            registers[name] = value + cycles * stride
    _jumps.append(_Jump(callee, caller.sp, registers, cycles * levels, levels))
    _unwinder.enabled = True
    gdb.invalidate_cached_frames()
    return True


def _repeats(seen: list[_Physical], period: int) -> bool:
    recent = seen[-max(period * _CYCLES_SEEN, 2 * _LONGEST_CYCLE) :]
    if len(recent) < period * _CYCLES_SEEN:
        return False
    pairs = list(zip(recent, recent[period:]))
    strides = {outer.sp - inner.sp for inner, outer in pairs}
    same_code = all(inner.pc == outer.pc for inner, outer in pairs)
    return same_code and len(strides) == 1 and min(strides) > 0


def _count_cycles(cycle: list[_Physical], stride: int) -> int:
    """How many more times the return addresses of `cycle` follow on the stack."""
    start = cycle[0].sp - 8
    expected = [(each.sp - 8 - start, each.pc.to_bytes(8, "little")) for each in cycle]
    count, at_once = 0, max(_CHUNK // stride, 1)
    while True:
        try:
            address = start + (count + 1) * stride
            data = bytes(gdb.selected_inferior().read_memory(address, at_once * stride))
        except gdb.MemoryError:
            if at_once == 1:
                return count
            at_once = max(at_once // 8, 1)
            continue
        for base in range(0, len(data), stride):
            if not all(data.startswith(pc, base + offset) for offset, pc in expected):
                return count
            count += 1


def _register(frame: Any, name: str) -> int:
    return register(frame, name) or 0


def word(number: int) -> gdb.Value:
    return gdb.Value(number.to_bytes(8, "little"), gdb.lookup_type("void").pointer())
