"""What the server needs to find the frame pointer of a thread that was not stopped."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import dropwhile, islice

import gdb

from . import tableless
from .console import console
from .instructions import register

_LINE = re.compile(r"^(?:=>)? +(0x[0-9a-f]+)(?: <.*?>)?:\t(.*)$", re.MULTILINE)
_REAL = (gdb.NORMAL_FRAME, gdb.SIGTRAMP_FRAME)


def frame_needing_its_pointer(limit: int) -> list[int] | None:
    """The place and the rsp of the frame whose caller cannot be found for lack of a register."""
    with tableless.marking_unknown():
        for frame, place in islice(_real_frames(), limit):
            reason = frame.unwind_stop_reason()
            is_marked = (
                reason > gdb.FRAME_UNWIND_OUTERMOST and register(frame, "rbp") == tableless.UNKNOWN
            )
            if reason == gdb.FRAME_UNWIND_UNAVAILABLE or is_marked:
                return [*place, _sp(frame)]
    return None


def frames_from(sp: int, limit: int) -> tuple[list[list[int]], bool]:
    """The places of up to `limit` frames from the one at `sp` on, and whether none is amiss."""
    # A stale return address into `main` would end the stack as if all were well.
    with gdb.with_parameter("backtrace past-main", True):
        outer = list(islice(dropwhile(lambda each: _sp(each[0]) != sp, _real_frames()), limit))
        ends = bool(outer) and outer[-1][0].unwind_stop_reason() == gdb.FRAME_UNWIND_OUTERMOST
    return [place for _frame, place in outer], ends or len(outer) == limit


def listing(address: int, bounds: list[int] | None) -> list[tuple[int, str]]:
    """Disassemble a function. Debug information also knows the parts that were moved away."""
    try:
        block = gdb.block_for_pc(address)
    except RuntimeError:
        block = None
    is_described = block is not None and not block.is_static and not block.is_global
    span = f"{bounds[0]:#x},{bounds[1]:#x}" if bounds and not is_described else hex(address)
    try:
        # Newer versions would put the rows into the MI result instead.
        lines = _LINE.findall(console(f'interpreter-exec console "disassemble {span}"'))
    except (gdb.error, UnicodeError):
        return []
    return [(int(start, 16), text) for start, text in lines]


def _real_frames() -> Iterator[tuple[gdb.Frame, list[int]]]:
    """Each frame with its pc, an address inside its function, and whether a signal made it."""
    frame: gdb.Frame | None = gdb.newest_frame()
    was_called = False
    try:
        while frame is not None and frame.pc():
            if frame.type() in _REAL:
                is_a_signal = frame.type() == gdb.SIGTRAMP_FRAME
                inside = frame.pc() - 1 if was_called else frame.pc()
                yield frame, [frame.pc(), inside, is_a_signal]
                was_called = not is_a_signal
            frame = frame.older()
    except gdb.error:
        return


def _sp(frame: gdb.Frame) -> int:
    return int(frame.read_register("rsp"))
