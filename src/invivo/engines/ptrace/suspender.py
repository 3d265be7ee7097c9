"""Stops the threads of a process, and spares those that would notice where it can.

A spared thread sleeps in a timed wait or a transfer. It stays traced, and counts as stopped.
"""

import time
from collections.abc import Callable
from contextlib import suppress

from invivo.engines.proc_status import status_fields
from invivo.engines.ptrace import blocked_calls, kernel, signals
from invivo.engines.ptrace.call_repair import CallRepair
from invivo.engines.ptrace.statuses import Statuses
from invivo.engines.ptrace.tracee import Spared, StopCause, ThreadStop, Tracee

_STOP_TIMEOUT_S = 1
_SYSCALL = b"\x0f\x05"


class Suspender:
    """`dispatch` handles a status, and parks the thread if its process is suspended."""

    def __init__(
        self, statuses: Statuses, calls: CallRepair, dispatch: Callable[[int, int], None]
    ) -> None:
        self._statuses = statuses
        self._calls = calls
        self._dispatch = dispatch

    def suspend(self, process: Tracee, everyone: bool) -> None:
        """Stop the threads, and take out of the code what they do not need meanwhile."""
        self.stop_threads(process, everyone)
        process.lift()

    def stop_threads(self, process: Tracee, everyone: bool) -> None:
        """The breakpoints stay. Without `everyone`, threads are spared."""
        process.suspended = True
        if everyone:
            process.spared.clear()
        asked: set[int] = set()
        # Threads can be born meanwhile.
        while running := process.running - asked:
            asked |= running
            to_stop = [tid for tid in running if everyone or not self._spare(process, tid)]
            self._await_stops(process, set(filter(self.interrupt, to_stop)))

    def stop_spared(self, process: Tracee, tid: int) -> None:
        if process.spared.pop(tid, None) and self.interrupt(tid):
            self._await_stops(process, {tid})

    def interrupt_woken(self, process: Tracee) -> None:
        """Stop the spared threads that have left their wait. A new one has lost little yet."""
        for tid, spared in list(process.spared.items()):
            call = blocked_calls.blocked_in(tid)
            if not (call and (call.is_a_transfer or _switches(tid) == spared.switches)):
                del process.spared[tid]
                self.interrupt(tid)

    def step_in_place(self, process: Tracee, tid: int, address: int) -> None:
        """Execute the instruction under a breakpoint, while no other thread can slip past it.

        The threads that it stopped stay parked, and so does this one.
        """
        was_suspended = process.suspended
        process.parked[tid] = ThreadStop(StopCause.QUIET)
        is_free, process.free = tid in process.free, process.free - {tid}
        try:
            self.stop_threads(process, everyone=False)
            process.stepping_off = address
            process.patch()
            self._step(process, tid, address)
        finally:
            process.stepping_off, process.suspended = None, was_suspended
            if not was_suspended:
                process.spared.clear()
            if is_free and tid in process.threads:
                process.free.add(tid)
            process.patch()

    def interrupt(self, tid: int) -> bool:
        try:
            self._calls.interrupt(tid)
        except OSError:
            return False
        return True

    def _spare(self, process: Tracee, tid: int) -> bool:
        if self._calls.needs_a_stop(tid) or (process.leaving and process.may_trap(tid)):
            return False
        if not (blocked_calls.would_notice_a_stop(tid) and (pc := _resumes_at(tid))):
            return False
        process.spared[tid] = Spared(pc, _switches(tid) if process.leaving else "")
        if process.holds_spared:
            process.patches.insert(pc)
            if _resumes_at(tid) != pc:
                del process.spared[tid]
        return tid in process.spared

    def _step(self, process: Tracee, tid: int, address: int) -> None:
        # A handler that ran first would return to the breakpoint.
        masked = process.memory.read(address, 2) != _SYSCALL
        mask = kernel.swap_signal_mask(tid, signals.ALL_BUT_FAULTS) if masked else 0
        process.arm(tid)
        # A stop that was pending, or a trap of ours at the same place, can come before the step.
        for _attempt in range(4):
            process.parked.pop(tid, None)
            process.step(tid)
            if not self._await_stops(process, {tid}) and self.interrupt(tid):
                self._await_stops(process, {tid})
            stop = process.parked.get(tid)
            if not stop or stop.stepped or stop.signal or kernel.register(tid, "rip") != address:
                break
        if masked:
            kernel.set_signal_mask(tid, mask)
        if stop and stop.signal and (registers := kernel.general_registers(tid))["rip"] == address:
            process.displaced.expect_repeat(registers)

    def _await_stops(self, process: Tracee, tids: set[int]) -> bool:
        deadline = time.monotonic() + _STOP_TIMEOUT_S
        while tids and (left := deadline - time.monotonic()) > 0:
            statuses = self._statuses.take(process.threads)
            for each in statuses:
                self._dispatch(*each)
            tids &= process.running
            if tids and not statuses:
                self._statuses.wait(left)
        return not tids


def _resumes_at(tid: int) -> int | None:
    """The address after the system call that a thread sleeps in."""
    with suppress(OSError), open(f"/proc/{tid}/task/{tid}/syscall", "rb", buffering=0) as file:
        fields = file.read().split()
        if fields and fields[0].isdigit():
            return int(fields[-1], 16)
    return None


def _switches(tid: int) -> str:
    return status_fields(tid).get("voluntary_ctxt_switches", "")
