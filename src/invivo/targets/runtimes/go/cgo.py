"""A fatal signal in C code. Delve loses its way in libc, so the platform reads the C frames."""

import dataclasses
import signal
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress

from invivo.core.errors import InvivoError
from invivo.targets.api.model import Failure, Frame, Thread
from invivo.targets.api.platform import ExplainsSignals, ProcessServices
from invivo.targets.runtimes.base.decoding import IN_A_REPORT
from invivo.targets.runtimes.go.expressions.arithmetic import EvaluationError
from invivo.targets.runtimes.go.reader import DelveReader
from invivo.targets.runtimes.go.values.scope import FrameScope

# It passes on a signal that has come to a thread which C code started.
FOREIGN_SIGNAL = "runtime.raisebadsignal"
FAULTS = signal.SIGILL, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGSEGV
IS_A_FAULT = " || ".join(f"sig == {each:d}" for each in FAULTS)

_FATAL_SIGNAL = "runtime.fatalsignal"
# Where a goroutine left Go, by the index of that register in a signal's context.
_SAVED = {10: "syscallbp", 15: "syscallsp", 16: "syscallpc"}
_REGISTERS = 40
_DEPTH = 128
_FRAMES_WITH_VALUES = 5


async def failure_in_c(
    reader: DelveReader, system: ProcessServices, pid: int, thread: Thread
) -> Failure | None:
    """The failure, with the C frames and then the Go frames that called them, if it is one."""
    is_a_signal = thread.frames and thread.frames[0].function == _FATAL_SIGNAL
    if not (is_a_signal and isinstance(system, ExplainsSignals)):
        return None
    scope = reader.scope(thread.id, thread.frames[0])
    with suppress(EvaluationError, InvivoError):
        if (await scope.look_up("mp.incgo")).text != "true":
            return None
        tid, info, context = await _signal(scope, "mp")
        failure = await system.explain_signal(pid, tid, info, context)
        in_c = _own_frames(failure.threads[0].frames)
        in_go: Sequence[Frame] = ()
        with suppress(EvaluationError):
            in_go = await _go_frames(reader, scope, thread.id, context)
        start = in_c[-1].index + 1 if in_c else 0
        after = (dataclasses.replace(x, index=start + at) for at, x in enumerate(in_go))
        return dataclasses.replace(failure, threads=(Thread(thread.id, frames=(*in_c, *after)),))
    return None


async def failure_in_a_c_thread(
    reader: DelveReader, system: ProcessServices, pid: int
) -> Failure | None:
    """Delve has stopped at `FOREIGN_SIGNAL`, in a thread that it knows only as the current one."""
    frames = (await reader.thread({"id": -1}, 1)).frames
    if not (frames and isinstance(system, ExplainsSignals)):
        return None
    scope = reader.scope(-1, frames[0])
    with suppress(EvaluationError, InvivoError):
        return await system.explain_signal(pid, *await _signal(scope, "runtime.curg.m"))
    return None


async def _signal(scope: FrameScope, machine: str) -> tuple[int, int, int]:
    """The thread's id, and the addresses of the signal's information and context."""
    paths = f"{machine}.procid", "uintptr(c.info)", "uintptr((*uint8)(c.ctxt))"
    tid, info, context = [await scope.integer(each) for each in paths]
    return tid, info, context


def _own_frames(frames: Sequence[Frame]) -> list[Frame]:
    """Those up to the wrapper that cgo has generated."""
    ends = (at for at, x in enumerate(frames) if x.function.startswith(("_cgo_", "runtime.")))
    return list(frames[: next(ends, None)])


async def _go_frames(
    reader: DelveReader, scope: FrameScope, goroutine: int, context: int
) -> Sequence[Frame]:
    """Delve unwinds from the signal's context, so for a moment that says where Go called C."""
    if not goroutine:
        return ()
    async with AsyncExitStack() as restoring:
        for index, field in _SAVED.items():
            register = f"*(*uint64)({context + _REGISTERS + 8 * index})"
            before, saved = await scope.integer(register), await scope.integer(f"mp.curg.{field}")
            await scope.assign(register, saved)
            restoring.push_async_callback(scope.assign, register, before)
        thread = await reader.thread({"id": goroutine}, _DEPTH)
        frames = (await reader.with_variables(thread, _FRAMES_WITH_VALUES, IN_A_REPORT)).frames
    return frames[next((x.index for x in frames if x.function == "runtime.cgocall"), len(frames)) :]
