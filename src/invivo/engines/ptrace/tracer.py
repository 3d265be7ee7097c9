"""Follows a family of processes, and holds one still when it has something to show.

The tracer knows no symbols and decides nothing. It announces each hold, and the process stays
as it is until `resume` or `release`; the other processes run on.
"""

import os
import select
import signal
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from invivo.engines.ptrace import kernel, signals
from invivo.engines.ptrace.signals import Fault
from invivo.formats.x86_64 import Registers

FOLLOW = kernel.reporting(
    kernel.EVENT_FORK, kernel.EVENT_VFORK, kernel.EVENT_CLONE, kernel.EVENT_EXEC, kernel.EVENT_EXIT
)

_STOP_TIMEOUT_S = 1
_TRAP_HARDWARE = 4
_EXIT_GROUP = 231
# The status of a thread that has been dealt with and only waits to go on.
_SETTLED = -1


class Process:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.threads: set[int] = set()
        self.held = False
        # The stops that wait for the hold to end.
        self.parked: dict[int, int] = {}
        self.fatal_signal = (0, 0)
        self.traps: list[int] = []
        self.watch_exit = False


class Tracer:
    def __init__(self, announce: Callable[[dict[str, Any]], None]) -> None:
        self._announce = announce
        self._processes: dict[int, Process] = {}
        self._owners: dict[int, Process] = {}
        self._faults: dict[int, Fault] = {}
        self._backlog: deque[tuple[int, int]] = deque()
        self.root = 0
        self.wakeup, written = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(written, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)

    def poll(self) -> bool:
        """Deal with the stops and exits that have come. Returns whether any child is left."""
        alive = self._collect()
        while self._backlog:
            self._dispatch(*self._backlog.popleft())
        return alive

    def hold(self, pid: int) -> bool:
        """Stop a process of the family, also one that was released."""
        for name in os.listdir(f"/proc/{pid}/task"):
            if int(name) not in self._owners:
                with suppress(OSError):
                    kernel.seize(int(name), FOLLOW | kernel.KILL_ON_EXIT)
                    self._meet(int(name))
        process = self._processes.get(pid)
        if process is not None and not process.held:
            self._stop_all(process)
        return process is not None and bool(process.parked)

    def registers(self, pid: int) -> list[tuple[int, Registers]]:
        found = []
        for tid in self._processes[pid].parked if pid in self._processes else ():
            with suppress(ProcessLookupError):
                found.append((tid, kernel.registers(tid)))
        return found

    def set_traps(self, pid: int, addresses: list[int], watch_exit: bool) -> bool:
        """Hardware breakpoints, which leave memory alone. Not every machine has them."""
        process = self._processes.get(pid)
        if process is None:
            return False
        process.traps, process.watch_exit = addresses, watch_exit
        try:
            for tid in process.parked:
                _arm(tid, addresses)
        except OSError:
            process.traps = []
            return False
        return True

    def resume(self, pid: int) -> None:
        if process := self._processes.get(pid):
            process.held = False
            # Threads with news of their own go first, while the others still stand.
            for tid in sorted(process.parked, key=lambda tid: _is_quiet(process.parked[tid])):
                if not process.held and tid in process.parked:
                    self._dispatch(tid, process.parked.pop(tid))

    def release(self, pid: int) -> None:
        """Stop tracing a held process."""
        process = self._processes.get(pid)
        if process is None:
            return
        for tid, status in process.parked.items():
            with suppress(OSError):
                _arm(tid, [])
            with suppress(ProcessLookupError):
                ours = status == _SETTLED or _is_trap(tid, status)
                kernel.restart_interrupted_call(tid)
                kernel.detach(tid, 0 if ours else kernel.signal_of(status))
            self._forget_thread(tid)
        process.parked, process.held, process.traps = {}, False, []

    def _collect(self) -> bool:
        with suppress(BlockingIOError):
            os.read(self.wakeup, 4096)
        try:
            while (reaped := os.waitpid(-1, kernel.WAIT_ALL | os.WNOHANG))[0]:
                self._backlog.append(reaped)
        except ChildProcessError:
            return False
        return True

    def _dispatch(self, tid: int, status: int) -> None:
        if status != _SETTLED and not os.WIFSTOPPED(status):
            self._ended(tid, status)
            return
        # SIGKILL can take a thread away at any moment.
        with suppress(ProcessLookupError):
            process = self._owners.get(tid) or self._meet(tid)
            # A dying thread must not wait: an exec or exit of another may be waiting for it.
            if process.held and kernel.event_of(status) != kernel.EVENT_EXIT:
                process.parked[tid] = status
            else:
                self._stopped(process, tid, status)

    def _meet(self, tid: int) -> Process:
        fields = kernel.status_fields(tid)
        pid = int(fields.get("Tgid", tid))
        process = self._processes.get(pid)
        if process is None:
            process = self._processes[pid] = Process(pid)
            parent_pid = int(fields.get("PPid", 0))
            if parent := self._processes.get(parent_pid):
                process.traps, process.watch_exit = parent.traps, parent.watch_exit
            self._announce({"event": "birth", "pid": pid, "parent": parent_pid})
        self._owners[tid] = process
        process.threads.add(tid)
        if process.traps:
            with suppress(OSError):
                _arm(tid, process.traps)
        return process

    def _forget_thread(self, tid: int) -> None:
        self._faults.pop(tid, None)
        if process := self._owners.pop(tid, None):
            process.threads.discard(tid)

    def _ended(self, tid: int, status: int) -> None:
        if process := self._owners.get(tid):
            process.parked.pop(tid, None)
        self._forget_thread(tid)
        process = self._processes.pop(tid, None)
        if process or tid == self.root:
            code = os.waitstatus_to_exitcode(status)
            self._announce({"event": "exit", "pid": tid, "code": code})

    def _stopped(self, process: Process, tid: int, status: int) -> None:
        event, number = kernel.event_of(status), os.WSTOPSIG(max(status, 0))
        if status == _SETTLED:
            fatal_tid, fatal_number = process.fatal_signal
            kernel.resume(tid, fatal_number if tid == fatal_tid else 0)
        elif event == kernel.EVENT_STOP and number in signals.STOPPING:
            kernel.listen(tid)
        elif event == kernel.EVENT_EXEC:
            for other in process.threads - {tid}:
                self._forget_thread(other)
            self._faults.pop(tid, None)
            process.traps, process.watch_exit = [], False
            self._report(process, tid, "exec")
        elif event == kernel.EVENT_EXIT:
            self._exiting(process, tid)
        elif event:
            kernel.restart_interrupted_call(tid)
            kernel.resume(tid)
        elif _is_trap(tid, status):
            self._report(process, tid, "trap", address=kernel.register(tid, "rip"))
        else:
            self._signalled(process, tid, number)

    def _signalled(self, process: Process, tid: int, number: int) -> None:
        # A pipeline's children die of SIGPIPE and SIGTERM every day; only a fault is news there.
        telling = number in signals.FAULTS or (
            process.pid == self.root and number not in signals.HARMLESS
        )
        if telling and not process.fatal_signal[0]:
            fatal = signals.has_default_action(tid, number)
            if fatal or number in signals.FAULTS:
                fault = self._open_fault(tid) or Fault(
                    kernel.signal_info(tid), kernel.registers(tid)
                )
                self._faults[tid] = fault
                if fatal:
                    process.fatal_signal = tid, number
                    self._report_fault(process, tid, "signal", fault)
                    return
        # A tracee is woken even for a signal that it ignores.
        kernel.restart_interrupted_call(tid)
        kernel.resume(tid, number)

    def _exiting(self, process: Process, tid: int) -> None:
        process.threads.discard(tid)
        process.parked.pop(tid, None)
        failing = kernel.event_message(tid) and kernel.register(tid, "orig_rax") == _EXIT_GROUP
        if failing and not process.held and not process.fatal_signal[0]:
            fault = self._open_fault(tid)
            if fault or process.watch_exit:
                process.threads.clear()
                self._report_fault(process, tid, "exiting", fault)
                return
        kernel.resume(tid)

    def _open_fault(self, tid: int) -> Fault | None:
        fault = self._faults.get(tid)
        return fault if fault and signals.is_unresolved(tid, fault) else None

    def _report_fault(self, process: Process, tid: int, event: str, fault: Fault | None) -> None:
        details = {"signal": fault.info.hex(), "registers": fault.registers} if fault else {}
        self._report(process, tid, event, **details)

    def _report(self, process: Process, tid: int, event: str, **details: object) -> None:
        process.parked[tid] = _SETTLED
        self._stop_all(process)
        self._announce({"event": event, "pid": process.pid, "tid": tid, **details})

    def _stop_all(self, process: Process) -> None:
        process.held = True
        running = {tid for tid in process.threads - process.parked.keys() if _interrupt(tid)}
        deadline = time.monotonic() + _STOP_TIMEOUT_S
        while running and (left := deadline - time.monotonic()) > 0:
            self._collect()
            ours = [each for each in self._backlog if each[0] in process.threads]
            for each in ours:
                self._backlog.remove(each)
                self._dispatch(*each)
            running &= process.threads - process.parked.keys()
            if running and not ours:
                select.select([self.wakeup], [], [], left)


def _is_trap(tid: int, status: int) -> bool:
    if kernel.signal_of(status) != signal.SIGTRAP:
        return False
    return int.from_bytes(kernel.signal_info(tid)[8:12], "little") == _TRAP_HARDWARE


def _is_quiet(status: int) -> bool:
    return status == _SETTLED or kernel.event_of(status) == kernel.EVENT_STOP


def _interrupt(tid: int) -> bool:
    try:
        kernel.interrupt(tid)
    except OSError:
        return False
    return True


def _arm(tid: int, addresses: list[int]) -> None:
    kernel.set_debug_register(tid, 7, 0)
    for slot, address in enumerate(addresses):
        kernel.set_debug_register(tid, slot, address)
    kernel.set_debug_register(tid, 7, sum(1 << 2 * slot for slot in range(len(addresses))))
