"""Follows processes, and suspends one when it has an event to report.

The tracer knows no symbols and decides nothing. A process stays suspended until `resume` or
`release`, while the other processes run on.
"""

import errno
import os
import select
import signal
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from invivo.engines.proc_status import has_ended, status_fields
from invivo.engines.ptrace import kernel, signals
from invivo.engines.ptrace.call_repair import CallRepair
from invivo.engines.ptrace.injection import is_safe_to_borrow
from invivo.engines.ptrace.parking import Parking
from invivo.engines.ptrace.patches import peek
from invivo.engines.ptrace.signals import Fault
from invivo.engines.ptrace.step_plan import StepPlan
from invivo.engines.ptrace.tap import Tap
from invivo.engines.ptrace.tracee import SLOTS, StopCause, ThreadStop, Tracee
from invivo.formats.x86_64 import Registers

FOLLOW = (
    kernel.reporting(*range(kernel.EVENT_FORK, kernel.EVENT_EXIT + 1)) | kernel.MARK_SYSCALL_STOPS
)

_STOP_TIMEOUT_S = 1
# The other tracer may still be at work, as after invivo was killed.
_RECLAIMING_S = 30
_EXIT, _EXIT_GROUP = 60, 231
_SYSCALL = b"\x0f\x05"
_NEW_CHILD_EVENTS = (kernel.EVENT_FORK, kernel.EVENT_VFORK, kernel.EVENT_CLONE)


class Tracer:
    """The tracer of some processes. Without `follows_children`, it detaches from each new child."""

    def __init__(self, emit: Callable[[dict[str, Any]], None], follows_children: bool) -> None:
        self._emit = emit
        self._follows_children = follows_children
        self._options = FOLLOW | (kernel.KILL_ON_EXIT if follows_children else 0)
        self._processes: dict[int, Tracee] = {}
        self._owners: dict[int, Tracee] = {}
        self._faults: dict[int, Fault] = {}
        self._backlog: deque[tuple[int, int]] = deque()
        self._resuming: set[int] = set()
        self.calls = CallRepair()
        self.root = 0
        self.wakeup, written = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(written, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)

    def poll(self) -> tuple[bool, bool]:
        """Handle the pending stops. Returns whether a tracee is left, and whether work is."""
        alive = self._collect()
        for _status in range(len(self._backlog)):
            if self._backlog:
                self._dispatch(*self._backlog.popleft())
        if self._resuming:
            self.resume(self._resuming.pop())
        return alive, bool(self._backlog or self._resuming)

    def tick(self) -> float | None:
        """Do what is due by the clock. Returns the seconds until more is."""
        return self.calls.tick(self._owners)

    def attach(self, pid: int) -> None:
        """Make a running process the root. A thread that was kept for its call's sake joins it."""
        self.root = pid
        self._processes.clear()
        self._owners.clear()
        for tid in self.calls.threads:
            self._register(tid)
        self.seize(pid)

    def seize(self, pid: int) -> None:
        """Trace a running process without stopping it. The kernel allows one tracer at a time."""
        tried: set[int] = set()
        while new := sorted({int(name) for name in os.listdir(f"/proc/{pid}/task")} - tried):
            tried.update(new)
            self.calls.before_seizing(new)
            for tid in (each for each in new if each not in self._owners):
                try:
                    kernel.seize(tid, self._options)
                    self._register(tid)
                except OSError as error:
                    # A thread that is new to a seized process is ours already.
                    if error.errno == errno.EPERM and not (_is_ours(tid) or has_ended(tid)):
                        raise

    def take(self, pid: int, tid: int, fault: Fault | None = None, **settings: Any) -> None:
        """Trace a process for a thread that waits for that, and may be in a fault's handler."""
        if (process := self._processes.get(pid)) and process.leaving:
            process.leaving = process.suspended = False
        self.seize(pid)
        if (process := self._owners.get(tid)) is None:
            raise ProcessLookupError
        vars(process).update(settings)
        if fault:
            self._faults[tid] = fault
        if process.traps:
            # They are armed as it resumes.
            self._interrupt(tid)

    def tracee(self, pid: int) -> Tracee | None:
        return self._processes.get(pid)

    def suspend(self, pid: int) -> bool:
        """Returns False if the process is gone, or is suspended for an event already."""
        process = self._processes.get(pid)
        if process is None or (process.suspended and pid not in self._resuming):
            return False
        self._resuming.discard(pid)
        self._stop_all(process)
        return True

    def registers(self, pid: int) -> list[tuple[int, Registers]]:
        found = []
        for tid in self._processes[pid].parked if pid in self._processes else ():
            with suppress(ProcessLookupError):
                found.append((tid, kernel.registers(tid)))
        return found

    def configure(self, pid: int, **settings: Any) -> bool:
        """Change the settings of a suspended process, which `Tracee` describes.

        Returns False, with nothing changed, if the processor has no room for them.
        """
        process = self._processes.get(pid)
        if process is None:
            return False
        before = {name: getattr(process, name) for name in settings}
        vars(process).update(settings)
        process.breakpoints = set(process.breakpoints)
        with suppress(OSError):
            if len(process.traps) + len(process.watches) <= SLOTS:
                for tid in list(process.parked)[:1]:
                    process.arm(tid)
                return True
        vars(process).update(before)
        return False

    def tap(self, pid: int, **settings: Any) -> None:
        """Give a suspended process a `Tap`, which takes one of the processor's slots."""
        if process := self._processes.get(pid):
            process.tap = Tap(pid, **settings)

    def thread_number(self, pid: int, tid: int) -> int | None:
        process = self._processes.get(pid)
        return process.tap.numbers.get(tid) if process and process.tap else None

    def resume(self, pid: int, **change: Any) -> None:
        """With `step`, replace the step that is under way, or end it."""
        process = self._processes.get(pid)
        if process is None or not process.suspended:
            return
        if "step" in change:
            process.plan = change["step"] and StepPlan(**change["step"])
        for tid, stop in list(process.parked.items()):
            if stop.cause is StopCause.REPORTED:
                free, process.free = process.free & {tid}, process.free - {tid}
                with suppress(ProcessLookupError):
                    self._step_off(process, tid)
                process.free |= free & process.threads
        process.suspended = False
        # Threads with an event of their own go first, while the others are still stopped.
        for tid in sorted(process.parked, key=lambda tid: not process.parked[tid].is_event):
            if not process.suspended and tid in process.parked:
                with suppress(ProcessLookupError):
                    self._handle_stop(process, tid, process.parked.pop(tid))

    def release(self, pid: int) -> None:
        """Stop tracing a process, and leave nothing of ours in it."""
        process = self._processes.get(pid)
        if process is None:
            return
        self._resuming.discard(pid)
        process.close_tap()
        process.breakpoints, process.traps, process.watches, process.plan = set(), [], [], None
        # A thread that does not stop now may be in the kernel for long. It is let go when it does.
        process.leaving = True
        self._stop_all(process)
        for tid, stop in list(process.parked.items()):
            self._detach(process, tid, stop)

    def lend(
        self, pid: int, spot: int, safe_code: list[tuple[int, int]], tracers_below: int
    ) -> bool:
        """Lend a suspended process to another tracer. Its main thread is parked until `reclaim`.

        Returns False, with nothing changed, if that thread is not at a safe place.
        """
        process = self._processes.get(pid)
        if process is None or pid not in process.parked or process.bound != process.parked.keys():
            return False
        quiet = ThreadStop(StopCause.QUIET), ThreadStop(StopCause.REPORTED)
        has_event = any(each not in quiet for each in process.parked.values())
        if has_event or process.free or not is_safe_to_borrow(pid, self.calls, safe_code):
            return False
        self.calls.set_aside(pid)
        process.parking = Parking(pid, spot, tracers_below if self._follows_children else None)
        for tid, stop in list(process.parked.items()):
            # A thread whose call was interrupted stays stopped, so that it can go on with it.
            if tid not in self.calls.threads:
                self._detach(process, tid, stop)
        self._processes[pid] = process
        return True

    def reclaim(self, pid: int) -> bool:
        """The process is suspended again. Returns False if it has ended."""
        process = self._processes.get(pid)
        if process is None or (parking := process.parking) is None:
            return False
        deadline = time.monotonic() + _RECLAIMING_S
        while True:
            try:
                self.seize(pid)
                self._stop_all(process)
                parking.end()
                self.calls.take_back(pid)
                process.parking = None
                return True
            except PermissionError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.005)
            except (FileNotFoundError, ProcessLookupError):
                process.parking = None
                return False

    def set_free(self, pid: int, tids: list[int]) -> None:
        if process := self._processes.get(pid):
            for tid in process.threads.intersection(tids):
                self._free(process, tid)

    @property
    def lent(self) -> list[int]:
        return [pid for pid, each in self._processes.items() if each.parking]

    def release_all(self, exiting: bool = False) -> bool:
        """Returns whether a thread is left that could not be let go yet.

        When the tracer is `exiting`, the kernel lets an untouched process go without any stop.
        """
        self._follows_children = False
        for pid in self.lent:
            self.reclaim(pid)
        touched = [each for each in self._processes.values() if not (exiting and each.is_untouched)]
        for process in touched:
            if not process.leaving:
                self.release(process.pid)
        return any(each.threads for each in touched) or bool(self._backlog or self.calls.threads)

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
        if not os.WIFSTOPPED(status):
            self._ended(tid, status)
            return
        # SIGKILL can take a thread away at any moment.
        with suppress(ProcessLookupError):
            if self.calls.takes_stop(tid, status):
                return
            process = self._owners.get(tid) or self._register(tid)
            self._note_children(process, tid, kernel.event_of(status))
            stop = process.explain(tid, status)
            if stop.cause is StopCause.EXEC:
                for other in process.threads - {tid}:
                    self._forget_thread(other)
                process.threads.add(tid)
                process.forget_program()
            is_quiet = stop.cause in (StopCause.QUIET, StopCause.JOB_CONTROL)
            if process.suspended and is_quiet and process.has_trap_coming(tid):
                kernel.resume(tid)
            elif process.leaving:
                self._detach(process, tid, stop)
            # A dying thread must not wait: an exec or exit of another may be waiting for it.
            elif process.suspended and stop.cause is not StopCause.EXIT and tid not in process.free:
                # A thread that was set back onto a breakpoint simply hits it again later.
                was_set_back = stop.cause is StopCause.BREAKPOINT
                process.parked[tid] = ThreadStop(StopCause.QUIET) if was_set_back else stop
            else:
                self._handle_stop(process, tid, stop)

    def _note_children(self, process: Tracee, tid: int, event: int) -> None:
        if event in _NEW_CHILD_EVENTS:
            # It may outlive its parent, and must be known before anything is let go.
            child = kernel.event_message(tid)
            if child not in self._owners and _is_ours(child):
                self._register(child)
            if tid in process.free and child in process.threads:
                self._free(process, child)
            is_a_thread_of_main = event == kernel.EVENT_CLONE and tid == process.pid
            if process.tap and is_a_thread_of_main and not process.tap.thread_started(child):
                kernel.set_options(tid, self._options & ~kernel.reporting(kernel.EVENT_CLONE))
        if not self._follows_children and event in (kernel.EVENT_VFORK, kernel.EVENT_VFORK_DONE):
            process.vforks = max(process.vforks + (1 if event == kernel.EVENT_VFORK else -1), 0)

    def _free(self, process: Tracee, tid: int) -> None:
        process.free.add(tid)
        if stop := process.parked.pop(tid, None):
            with suppress(ProcessLookupError):
                process.run(tid, stop.signal)

    def _register(self, tid: int) -> Tracee:
        fields = status_fields(tid)
        pid, parent = int(fields.get("Tgid", tid)), int(fields.get("PPid", 0))
        process = self._processes.get(pid)
        if process is None:
            process = self._processes[pid] = Tracee(pid, self._processes.get(parent), self.calls)
            if self._follows_children or pid == self.root:
                self._emit({"event": "birth", "pid": pid, "parent": parent})
            else:
                process.leaving = process.suspended = True
        self._owners[tid] = process
        process.threads.add(tid)
        return process

    def _detach(self, process: Tracee, tid: int, stop: ThreadStop) -> None:
        process.patch(tid)
        with suppress(OSError):
            kernel.set_debug_register(tid, 7, 0)
        with suppress(ProcessLookupError):
            # A process of a run is let go for another tracer, which cannot wait.
            if not self._follows_children and self.calls.keeps(tid, stop.signal):
                process.parked.pop(tid, None)
                return
            kernel.detach(tid, stop.signal)
        self._forget_thread(tid)
        if not process.threads:
            self._processes.pop(process.pid, None)

    def _forget_thread(self, tid: int) -> None:
        self.calls.forget(tid)
        self._faults.pop(tid, None)
        if process := self._owners.pop(tid, None):
            process.forget_thread(tid)

    def _ended(self, tid: int, status: int) -> None:
        self._forget_thread(tid)
        code = os.waitstatus_to_exitcode(status)
        if process := self._processes.pop(tid, None):
            process.close_tap(code)
        if process or tid == self.root:
            self._emit({"event": "exit", "pid": tid, "code": code})

    def _handle_stop(self, process: Tracee, tid: int, stop: ThreadStop) -> None:
        plan = process.plan if process.plan and process.plan.tid == tid else None
        match stop.cause:
            case StopCause.JOB_CONTROL:
                kernel.listen(tid)
            case StopCause.EXEC:
                self._faults.pop(tid, None)
                self._report(process, tid, "exec")
            case StopCause.EXIT:
                self._exiting(process, tid)
            case StopCause.SIGNAL:
                self._signalled(process, tid, stop.signal)
            case StopCause.BREAKPOINT:
                self._at_breakpoint(process, tid, arrived=bool(plan and plan.at_breakpoint()))
            case StopCause.DEBUG if stop.trap and process.tap and process.tap.takes_trap(tid):
                process.run(tid)
            case StopCause.DEBUG if stop.trap:
                self._report(process, tid, "trap", address=kernel.register(tid, "rip"))
            case StopCause.DEBUG:
                arrived = bool(plan and stop.stepped and plan.after_step())
                if arrived or stop.watched:
                    self._report_stop(process, tid, arrived, stop.watched)
                else:
                    process.run(tid)
            case _:
                process.run(tid, stop.signal)

    def _at_breakpoint(self, process: Tracee, tid: int, arrived: bool) -> None:
        address = kernel.register(tid, "rip")
        if process.suspended:
            # A free thread, whose breakpoint has been lifted since.
            process.run(tid)
        elif arrived or (address in process.breakpoints and tid not in process.free):
            self._report_stop(process, tid, arrived, ())
        elif address in process.wanted:
            # It is another thread's goal, or a deeper call's.
            process.parked[tid] = ThreadStop(StopCause.REPORTED)
            self._stop_all(process)
            self._resuming.add(process.pid)
        else:
            process.run(tid)

    def _step_off(self, process: Tracee, tid: int) -> None:
        """Execute the instruction under a breakpoint, while no other thread can slip past it."""
        address = kernel.register(tid, "rip")
        process.parked[tid] = ThreadStop(StopCause.QUIET)
        if address not in process.wanted:
            return
        # A handler that ran first would return to the breakpoint, which would count twice.
        masked = peek(tid, address, 2) != _SYSCALL
        mask = kernel.swap_signal_mask(tid, signals.ALL_BUT_FAULTS) if masked else 0
        if process.plan and process.plan.tid == tid:
            process.plan.before_step()
        process.arm(tid)
        # A stop that was pending, or a trap of ours at the same place, can come before the step.
        for _attempt in range(4):
            del process.parked[tid]
            kernel.step(tid)
            if not self._await_stops(process, {tid}) and self._interrupt(tid):
                self._await_stops(process, {tid})
            stop = process.parked.get(tid)
            if not stop or stop.stepped or stop.signal or kernel.register(tid, "rip") != address:
                break
        if masked:
            kernel.swap_signal_mask(tid, mask)

    def _signalled(self, process: Tracee, tid: int, number: int) -> None:
        # A pipeline's children die of SIGPIPE and SIGTERM every day; only a fault is news there.
        may_end_root = process.pid == self.root and number not in signals.HARMLESS
        if (number in signals.FAULTS or may_end_root) and not process.dying:
            fatal = signals.has_default_action(tid, number)
            if fatal or number in signals.FAULTS:
                fault = self._open_fault(tid) or Fault(
                    kernel.signal_info(tid), kernel.registers(tid)
                )
                self._faults[tid] = fault
                if fatal:
                    process.dying, process.plan = True, None
                    stop = ThreadStop(StopCause.QUIET, number)
                    self._report(process, tid, "signal", stop, **fault.details())
                    return
        process.run(tid, number)

    def _exiting(self, process: Tracee, tid: int) -> None:
        process.forget_thread(tid)
        if process.tap and kernel.register(tid, "orig_rax") == _EXIT:
            process.tap.thread_ended(tid)
        failing = kernel.event_message(tid) and kernel.register(tid, "orig_rax") == _EXIT_GROUP
        if failing and not process.suspended and not process.dying:
            fault = self._open_fault(tid)
            if fault or process.watch_exit:
                process.threads.clear()
                self._report(process, tid, "exiting", **(fault.details() if fault else {}))
                return
        kernel.resume(tid)

    def _open_fault(self, tid: int) -> Fault | None:
        fault = self._faults.get(tid)
        return fault if fault and signals.is_unresolved(tid, fault) else None

    def _report_stop(
        self, process: Tracee, tid: int, arrived: bool, watched: tuple[int, ...]
    ) -> None:
        if arrived:
            process.plan = None
        details = {"arrived": arrived, "watched": watched, "registers": kernel.registers(tid)}
        self._report(process, tid, "stop", ThreadStop(StopCause.REPORTED), **details)

    def _report(
        self,
        process: Tracee,
        tid: int,
        event: str,
        stop: ThreadStop | None = None,
        **details: object,
    ) -> None:
        process.parked[tid] = stop or ThreadStop(StopCause.QUIET)
        self._stop_all(process)
        self._emit({"event": event, "pid": process.pid, "tid": tid, **details})

    def _stop_all(self, process: Tracee) -> None:
        process.suspended = True
        asked: set[int] = set()
        # Threads can be born meanwhile.
        while running := process.bound - process.parked.keys() - asked:
            asked |= running
            self._await_stops(process, {tid for tid in running if self._interrupt(tid)})
        if (tid := next(iter(process.parked or process.threads), None)) is not None:
            process.patch(tid)

    def _interrupt(self, tid: int) -> bool:
        try:
            self.calls.interrupt(tid)
        except OSError:
            return False
        return True

    def _await_stops(self, process: Tracee, tids: set[int]) -> bool:
        deadline = time.monotonic() + _STOP_TIMEOUT_S
        while tids and (left := deadline - time.monotonic()) > 0:
            self._collect()
            ours = [each for each in self._backlog if each[0] in process.threads]
            for each in ours:
                self._backlog.remove(each)
                self._dispatch(*each)
            tids &= process.bound - process.parked.keys()
            if tids and not ours:
                select.select([self.wakeup], [], [], left)
        return not tids


def _is_ours(tid: int) -> bool:
    return status_fields(tid).get("TracerPid") == str(os.getpid())
