"""Unwinding the one thread that gdb sees."""

from __future__ import annotations

import re

import gdb

from . import coroutines, recursion, symbols, tableless
from .console import console
from .problems import Json, RefusedError

_ROUND = 96
_OPTIMISED = re.compile(r" -O(?:[1-3gsz]|fast)?(?= |$)(?!.* -O0)")

# The frames unwound since the registers last changed, by their true depth.
_frames: dict[int, gdb.Frame] = {}


def forget() -> None:
    _frames.clear()
    recursion.forget()
    console("maintenance flush register-cache")


def stack(limit: int) -> Json:
    """Unwind up to `limit` frames. The middle of a long recursion is counted, but left out."""
    ended = _unwind(limit, None)
    last = next(reversed(_frames.values()))
    problem = ""
    if ended and last.unwind_stop_reason() > gdb.FRAME_UNWIND_OUTERMOST:
        problem = gdb.frame_stop_reason_string(last.unwind_stop_reason())
    elif ended and all(tableless.covers(each.pc()) for each in _frames.values()):
        problem = "the C library has no unwind tables"
    frames = [describe(index, frame) for index, frame in _frames.items()]
    return {"frames": frames, "ended": ended, "problem": problem}


def frame_at(index: int) -> gdb.Frame:
    if index == 0:
        return gdb.newest_frame()
    if index not in _frames or recursion.is_near_a_jump(index):
        _unwind(index + 1, index)
    if index not in _frames:
        what = f"this thread has no frame {index}"
        raise RefusedError("not_found", what, f"Its frames are 0 to {max(_frames)}")
    return _frames[index]


def _unwind(limit: int, wanted: int | None) -> bool:
    """Fill `_frames`, and say whether the stack ended."""
    forget()
    frames = [gdb.newest_frame()]
    ended = False
    while not ended and len(frames) < limit:
        if wanted is not None and recursion.depth(len(frames) - 1) >= wanted:
            break
        ended = _extend(frames, min(len(frames) + _ROUND, limit))
        if not ended and recursion.jump_over(frames[-_ROUND:], wanted):
            count, frames = len(frames), [gdb.newest_frame()]
            ended = _extend(frames, count)
    _frames.update((recursion.depth(level), frame) for level, frame in enumerate(frames))
    return ended


def _extend(frames: list[gdb.Frame], count: int) -> bool:
    while len(frames) < count:
        try:
            older = frames[-1].older()
            if older is None or not older.pc():
                return True
        except gdb.error:
            return True
        frames.append(older)
    return False


def describe(index: int, frame: gdb.Frame) -> Json:
    function = coroutines.users_name(frame.name() or "")
    result: Json = {"index": index, "address": frame.pc(), "function": function}
    pc = frame.pc()
    is_tableless = tableless.covers(pc)
    if frame.type() == gdb.SIGTRAMP_FRAME or (is_tableless and tableless.returns_from_a_signal(pc)):
        return {**result, "function": "<signal handler called>"}
    if function and is_tableless:
        # gdb gives the name of a symbol without a size to all the nameless code after it.
        inside = pc - 1 if index else pc
        if not tableless.leads_to(inside - symbols.linker_symbol(inside)[1], pc):
            result["function"] = ""
    place = frame.find_sal()
    if place.symtab is not None and place.line:
        try:
            result.update(file=place.symtab.fullname(), line=place.line)
            result["optimised"] = bool(_OPTIMISED.search(place.symtab.producer or ""))
        except UnicodeError:
            result.update(file="(a name that is not UTF-8)", line=place.line)
    return result


def instruction(address: int) -> str:
    """Disassemble one instruction in Intel syntax. Return "" where there is no code."""
    try:
        return str(gdb.selected_inferior().architecture().disassemble(address)[0]["asm"])
    except gdb.error:
        return ""


def query(command: str, frame: int | None) -> str:
    """The output of a command that the server has checked."""
    try:
        if frame is not None:
            frame_at(frame).select()
        # Newer versions would put a listing's rows into the MI result instead.
        return console(f'interpreter-exec console "{command}"')
    except gdb.error as error:
        raise RefusedError("bad_arguments", f"gdb says: {error}", "Correct the command") from None
