"""Runs a function of a suspended process in one of its threads, and puts that thread back.

It all happens in one request, so the thread is put back even if the server is killed meanwhile.
"""

import struct
import time
from collections.abc import Collection
from contextlib import ExitStack

from invivo.engines.win32 import api
from invivo.engines.win32.debuggee import Message
from invivo.engines.win32.debugger import BREAKPOINTS, EXCEPTION, HANDLED, NOT_HANDLED, Debugger
from invivo.engines.win32.process import Thread
from invivo.formats.windows.registers import Registers

_LOOK_UP_MS, _SETTLING_MS = 20, 100
_TRAP_AND_DIRECTION_FLAGS = 0x500
# In a TEB, in pointers: the chain of x86 handlers, the top of the stack, and the last error.
_HANDLERS, _STACK_BASE, _LAST_ERROR = 0, 1, 13


def run(
    debugger: Debugger,
    pid: int,
    tid: int,
    registers: Registers,
    ends: Collection[int],
    seconds: float,
) -> Message:
    """Run from these registers to one of the `ends`, a crash or the time limit.

    Returns the `registers` there. Unless it was the time limit, also the exception, as `raised`.
    """
    debuggee = debugger.debuggees[pid]
    thread, process = debuggee.threads[tid], debuggee.process
    size = process.pointer_size
    with ExitStack() as undoing:
        for position in (_HANDLERS, _STACK_BASE, _LAST_ERROR):
            at = thread.block + size * position
            undoing.callback(process.write, at, process.read(at, size))
        # An exception finds no handler past the top of the stack, so none of the program's.
        top = (registers["rsp"] + size).to_bytes(size, "little")
        process.write(thread.block + size * _STACK_BASE, top)
        undoing.enter_context(debuggee.only_for_a_call(tid, ends))
        event = _Call(debugger, pid, thread)
        # An exception is answered last, when its thread has its old registers again.
        undoing.callback(event.answer)
        undoing.enter_context(thread.registers_kept())
        flags = thread.registers()["flags"] & ~_TRAP_AND_DIRECTION_FLAGS
        thread.change(**registers, flags=flags)
        deadline = time.monotonic() + seconds
        while not event.raised and time.monotonic() < deadline:
            debuggee.resume_alone(tid)
            event.wait(_LOOK_UP_MS, ends)
        debuggee.suspend()
        # Its exception may have been under way.
        while not event.raised and event.wait(_SETTLING_MS, ends):
            pass
        return {"registers": thread.registers(), "raised": event.raised}


class _Call:
    """Waits for the exception that ends a call, and leaves that unanswered."""

    def __init__(self, debugger: Debugger, pid: int, thread: Thread) -> None:
        self.raised: list[object] | None = None
        self._debugger, self._pid, self._tid = debugger, pid, thread.id

    def wait(self, milliseconds: int, ends: Collection[int]) -> bool:
        """Take one event. Returns whether there was one of this process."""
        if (event := self._debugger.next_event(milliseconds)) is None:
            return False
        kind, pid, tid = struct.unpack_from("<III", event)
        if (kind, pid, tid) != (EXCEPTION, self._pid, self._tid):
            self._debugger.handle(event)
            if self._tid not in self._debugger.debuggees[self._pid].threads:
                raise OSError("the thread has ended")
            return bool(pid == self._pid)
        raised, is_first = self._debugger.exception_in(event)
        if is_first and not (raised[1] in BREAKPOINTS and raised[2] in ends):
            api.number("ContinueDebugEvent", pid, tid, NOT_HANDLED)
        else:
            self.raised = raised
        return True

    def answer(self) -> None:
        if self.raised:
            api.number("ContinueDebugEvent", self._pid, self._tid, HANDLED)
