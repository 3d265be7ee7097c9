"""What the server needs to find the frame pointer of a thread that was not stopped."""

from __future__ import annotations

import re
from collections.abc import Iterator

import gdb

from .console import console

_LINE = re.compile(r"^(?:=>)? +(0x[0-9a-f]+)(?: <.*?>)?:\t(.*)$", re.MULTILINE)
_REAL = (gdb.NORMAL_FRAME, gdb.SIGTRAMP_FRAME)


def frame_needing_rbp(limit: int) -> list[int] | None:
    """The place and the rsp of the frame whose caller cannot be found for lack of a register."""
    for frame, place in _real_frames(limit):
        if frame.unwind_stop_reason() == gdb.FRAME_UNWIND_UNAVAILABLE:
            return [*place, _sp(frame)]
    return None


def frames_from(sp: int, limit: int) -> tuple[list[list[int]], bool]:
    """The places of the frames from the one at `sp` on, and whether nothing broke the chain."""
    places: list[list[int]] = []
    count, reason = 0, gdb.FRAME_UNWIND_NO_REASON
    # A stale return address into `main` would end the stack as if all were well.
    with gdb.with_parameter("backtrace past-main", True):
        for frame, place in _real_frames(limit):
            if places or _sp(frame) == sp:
                places.append(place)
            count, reason = count + 1, frame.unwind_stop_reason()
    return places, reason == gdb.FRAME_UNWIND_OUTERMOST or count == limit


def listing(address: int, bounds: list[int] | None) -> list[tuple[int, str]]:
    """Disassemble a function. Debug information also knows the parts that were moved away."""
    try:
        block = gdb.block_for_pc(address)
    except RuntimeError:
        block = None
    is_described = block is not None and not block.is_static and not block.is_global
    span = f"{bounds[0]:#x},{bounds[1]:#x}" if bounds and not is_described else hex(address)
    try:
        lines = _LINE.findall(console(f"disassemble {span}"))
    except (gdb.error, UnicodeError):
        return []
    return [(int(start, 16), text) for start, text in lines]


def _real_frames(limit: int) -> Iterator[tuple[gdb.Frame, list[int]]]:
    """Each frame with its pc, an address inside its function, and whether a signal made it."""
    frame: gdb.Frame | None = gdb.newest_frame()
    was_called = False
    try:
        while frame is not None and limit and frame.pc():
            if frame.type() in _REAL:
                is_a_signal = frame.type() == gdb.SIGTRAMP_FRAME
                inside = frame.pc() - 1 if was_called else frame.pc()
                yield frame, [frame.pc(), inside, is_a_signal]
                was_called, limit = not is_a_signal, limit - 1
            frame = frame.older()
    except gdb.error:
        return


def _sp(frame: gdb.Frame) -> int:
    return int(frame.read_register("rsp"))
