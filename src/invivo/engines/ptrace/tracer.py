"""Follows processes, and carries out the server's requests.

The tracer knows no symbols. A thread with an event waits for `resume` or `release`, and so does
a process that was suspended. The other threads and processes run on.
"""

import errno
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from invivo.engines.proc_status import has_ended, status_fields
from invivo.engines.ptrace import exec_setup, kernel
from invivo.engines.ptrace.call_repair import CallRepair
from invivo.engines.ptrace.function_calls import FunctionCall, Outcome, Request
from invivo.engines.ptrace.hit_filter import HitFilter, Rule, SkippedHits
from invivo.engines.ptrace.injection import is_safe_to_borrow
from invivo.engines.ptrace.parking import Parking
from invivo.engines.ptrace.signals import Fault
from invivo.engines.ptrace.statuses import Statuses
from invivo.engines.ptrace.step_plan import StepPlan
from invivo.engines.ptrace.stop_handler import StopHandler
from invivo.engines.ptrace.suspender import Suspender
from invivo.engines.ptrace.tap import Tap
from invivo.engines.ptrace.tracee import SLOTS, StopCause, ThreadStop, Tracee
from invivo.formats.x86_64 import Registers

FOLLOW = (
    kernel.reporting(*range(kernel.EVENT_FORK, kernel.EVENT_EXIT + 1)) | kernel.MARK_SYSCALL_STOPS
)

# The other tracer may still be at work, as after invivo was killed.
_RECLAIMING_S = 30
# After a hit, the next is awaited without sleeping for this long. Requests wait for the second.
_SPIN_S, _BURST_S = 0.0001, 0.002
# For looking at the spared threads that are to be let go, and for telling of skipped hits.
_INTERVAL_S = 0.02
_FIRST_STOP = signal.SIGTRAP | kernel.EVENT_STOP << 8
_NEW_CHILD_EVENTS = (kernel.EVENT_FORK, kernel.EVENT_VFORK, kernel.EVENT_CLONE)


class Tracer:
    """The tracer of some processes. Without `follows_children`, it detaches from each new child."""

    def __init__(self, emit: Callable[[dict[str, Any]], None], follows_children: bool) -> None:
        self._send = emit
        self._skipped = SkippedHits()
        self._told_at = 0.0
        self._follows_children = follows_children
        self._options = FOLLOW | (kernel.KILL_ON_EXIT if follows_children else 0)
        self._processes: dict[int, Tracee] = {}
        self._owners: dict[int, Tracee] = {}
        self._leaving: set[Tracee] = set()
        self.calls = CallRepair()
        self._statuses = Statuses()
        self._suspender = Suspender(self._statuses, self.calls, self._dispatch)
        self._stops = StopHandler(self._emit, self._suspender)
        self.wakeup = self._statuses.wakeup

    @property
    def root(self) -> int:
        return self._stops.root

    @root.setter
    def root(self, pid: int) -> None:
        self._stops.root = pid

    def poll(self) -> tuple[bool, bool]:
        """Handle the pending stops. Returns whether a tracee is left, and whether work is."""
        backlog, stops = self._statuses.backlog, self._stops
        alive, until = self._statuses.collect(), time.monotonic() + _BURST_S
        while True:
            stops.has_passed_a_hit = False
            for _status in range(len(backlog)):
                if backlog:
                    self._dispatch(*backlog.popleft())
            for process in list(stops.unsettled):
                stops.run_parked(process)
            is_hot = stops.has_passed_a_hit and not stops.unsettled and time.monotonic() < until
            if not (is_hot and self._statuses.spin(_SPIN_S)):
                return alive, bool(backlog or stops.unsettled)

    def tick(self) -> float | None:
        """Do what is due by the clock. Returns the seconds until more is."""
        due = self.calls.tick(self._owners)
        self._leaving = {each for each in self._leaving if each.spared}
        for process in self._leaving:
            self._suspender.interrupt_woken(process)
        if time.monotonic() - self._told_at > _INTERVAL_S:
            self._tell_skipped()
        if (self._leaving or self._skipped.untold) and (due is None or due > _INTERVAL_S):
            return _INTERVAL_S
        return due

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
            process.leaving = False
            process.end_suspension()
        self.seize(pid)
        if (process := self._owners.get(tid)) is None:
            raise ProcessLookupError
        vars(process).update(settings)
        if fault:
            self._stops.faults[tid] = fault
        if process.traps:
            # They are armed as it resumes.
            self._suspender.interrupt(tid)

    def tracee(self, pid: int) -> Tracee | None:
        return self._processes.get(pid)

    def suspend(self, pid: int, everyone: bool) -> bool:
        """Without `everyone`, the threads that would notice are spared.

        Returns False if the process is gone, or has an event or a suspension to be resumed from.
        """
        if (process := self._processes.get(pid)) is None or process.parking:
            return False
        was_held = process.is_held
        self._suspender.suspend(process, everyone)
        if everyone:
            process.forget_hits()
            self._tell_skipped()
        return not was_held

    def suspend_briefly(self, pid: int) -> bool:
        """Returns whether `end_brief_suspension` must follow. An event may be waiting meanwhile."""
        process = self._processes.get(pid)
        if process is None or process.suspended:
            return False
        self._suspender.suspend(process, everyone=False)
        return True

    def end_brief_suspension(self, pid: int) -> None:
        if (process := self._processes.get(pid)) and not (process.leaving or process.parking):
            process.end_suspension()
            self._stops.run_parked(process)

    def registers(self, pid: int) -> list[tuple[int, Registers]]:
        found = []
        for tid in self._processes[pid].parked if pid in self._processes else ():
            with suppress(ProcessLookupError):
                found.append((tid, kernel.registers(tid)))
        return found

    def configure(self, pid: int, **settings: Any) -> bool:
        """Change the settings of a process, which `Tracee` describes. It can be running.

        Returns False, with nothing changed, if the processor has no room for them.
        """
        if (process := self._processes.get(pid)) is None or process.leaving:
            return False
        breakpoints, rules = settings.pop("breakpoints", None), settings.pop("rules", ())
        before = {name: getattr(process, name) for name in settings}
        vars(process).update(settings)
        if len(process.traps) + len(process.watches) > SLOTS or not self._arm(process):
            vars(process).update(before)
            return False
        if breakpoints is not None:
            process.breakpoints = set(breakpoints)
            # A library may have been unloaded, and its breakpoints with it.
            process.patches.recheck()
            process.displaced.keep_only(process.wanted & process.patches.inserted)
            self._set_filters(process, {at: [Rule(*x) for x in each] for at, each in rules})
            process.patch()
        return True

    def tap(self, pid: int, **settings: Any) -> None:
        """Give a process a `Tap`, which takes one of the processor's slots."""
        if process := self._processes.get(pid):
            process.tap = Tap(pid, **settings)
            self._arm(process)

    def thread_number(self, pid: int, tid: int) -> int | None:
        process = self._processes.get(pid)
        return process.tap.numbers.get(tid) if process and process.tap else None

    def suppress_signal(self, pid: int, tid: int) -> None:
        """The thread goes on without the signal that was reported."""
        process = self._processes.get(pid)
        if process and (stop := process.parked.get(tid)):
            process.parked[tid] = stop._replace(signal=0)

    def call(self, pid: int, tid: int, request: list[Any]) -> Outcome:
        if (process := self._processes.get(pid)) is None:
            return Outcome("ended", {})
        call = FunctionCall(process, tid, self._statuses, self.calls, self._options)
        return call.run(Request(*request))

    def resume(self, pid: int, **change: Any) -> None:
        """With `step`, replace the step that is under way, or end it."""
        process = self._processes.get(pid)
        if process is None or not process.is_held or process.leaving:
            return
        if "step" in change:
            process.plan = change["step"] and StepPlan(**change["step"])
        process.reported = None
        process.waiting.clear()
        process.end_suspension()
        self._stops.run_parked(process)

    def release(self, pid: int, everyone: bool = True) -> None:
        """Stop tracing a process, and leave nothing of ours in it.

        Only another tracer needs `everyone` at once. Otherwise a thread that would notice stays
        traced until it has left its call.
        """
        if (process := self._processes.get(pid)) is None:
            return
        process.close_tap()
        process.breakpoints, process.traps, process.watches, process.plan = set(), [], [], None
        # A thread that does not stop now may be in the kernel for long. It is let go when it does.
        process.leaving, process.is_awaited, process.reported = True, everyone, None
        process.waiting.clear()
        self._leaving.add(process)
        self._stops.unsettled.discard(process)
        # A thread is spared only if it sleeps after the code is clean, so no trap is on its way.
        process.spared.clear()
        process.lift()
        self._suspender.suspend(process, everyone)
        for tid, stop in list(process.parked.items()):
            self._detach(process, tid, stop)

    def lend(
        self, pid: int, spot: int, safe_code: list[tuple[int, int]], tracers_below: int
    ) -> bool:
        """Lend a held process to another tracer. Its main thread is parked until `reclaim`.

        Returns False, with the process suspended, if that thread is not at a safe place.
        """
        if (process := self._processes.get(pid)) is None or not process.is_held:
            return False
        self._suspender.suspend(process, everyone=False)
        self._suspender.stop_spared(process, pid)
        if pid not in process.parked or process.running or process.free:
            return False
        quiet = ThreadStop(StopCause.QUIET), ThreadStop(StopCause.REPORTED)
        has_event = any(each not in quiet for each in process.parked.values())
        if has_event or not is_safe_to_borrow(pid, self.calls, safe_code):
            return False
        self.calls.set_aside(pid)
        process.parking = Parking(pid, spot, tracers_below if self._follows_children else None)
        process.spared.clear()
        for tid, stop in list(process.parked.items()):
            # A thread whose call was interrupted stays stopped, so that it can go on with it.
            if tid not in self.calls.threads:
                self._detach(process, tid, stop)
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
                process.parking = None
                self._suspender.suspend(process, everyone=False)
                parking.end()
                self.calls.take_back(pid)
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

        When the tracer is `exiting`, the kernel lets untouched processes and spared threads go
        without any stop.
        """
        self._follows_children = False
        for pid in self.lent:
            self.reclaim(pid)
        touched = [each for each in self._processes.values() if not (exiting and each.is_untouched)]
        for process in touched:
            if not process.leaving:
                self.release(process.pid, everyone=False)
        is_left = any(each.threads - each.spared.keys() for each in touched)
        return is_left or bool(self._statuses.backlog or self.calls.threads)

    def _arm(self, process: Tracee) -> bool:
        """Threads are armed as they resume. Returns False if the kernel refuses the addresses."""
        if any(map(process.lacks_slots, process.running | process.spared.keys())):
            was_suspended = process.suspended
            self._suspender.stop_threads(process, everyone=True)
            if not was_suspended:
                process.end_suspension()
                self._stops.unsettled.add(process)
        try:
            for tid in list(process.parked)[:1]:
                process.arm(tid)
        except OSError:
            return False
        return True

    def _set_filters(self, process: Tracee, rules: dict[int, list[Rule]]) -> None:
        before = {address: each.rules for address, each in process.filters.items()}
        process.has_own_filters = True
        if rules == before:
            return
        process.filters = {at: HitFilter(each, self._skipped) for at, each in rules.items()}
        # The server learns of a fork at its first hit, which an outdated filter could put off.
        for other in self._processes.values() if before else ():
            if not other.has_own_filters:
                for each in other.filters.values():
                    each.hand_over()
                other.filters = {}

    def _emit(self, event: dict[str, Any]) -> None:
        self._tell_skipped()
        self._send(event)

    def _tell_skipped(self) -> None:
        if untold := self._skipped.untold:
            self._send({"event": "skipped", "counts": list(untold.items())})
            untold.clear()
            self._told_at = time.monotonic()

    def _dispatch(self, tid: int, status: int) -> None:
        if not os.WIFSTOPPED(status):
            self._ended(tid, status)
            return
        # SIGKILL can take a thread away at any moment.
        with suppress(ProcessLookupError):
            if self.calls.takes_stop(tid, status):
                return
            process = self._owners.get(tid) or self._register(tid)
            if event := kernel.event_of(status):
                self._note_children(process, tid, event)
            if process.must_admit:
                process.must_admit = False
                if status >> 8 == _FIRST_STOP and not process.leaving:
                    exec_setup.admit_tracers_to_fork(tid, process.tracers_below)
            stop = process.explain(tid, status)
            if stop.cause is StopCause.EXEC:
                for other in process.threads - {tid}:
                    self._forget_thread(other)
                process.threads.add(tid)
                process.forget_program()
            if process.parked:
                # SIGKILL has woken it.
                process.parked.pop(tid, None)
                process.waiting.discard(tid)
            if process.suspended:
                self._stopped_while_suspended(process, tid, stop)
            else:
                self._stops.handle(process, tid, stop)

    def _stopped_while_suspended(self, process: Tracee, tid: int, stop: ThreadStop) -> None:
        process.spared.pop(tid, None)
        is_quiet = stop.cause in (StopCause.QUIET, StopCause.JOB_CONTROL)
        if is_quiet and process.has_trap_coming(tid):
            kernel.resume(tid)
        elif process.leaving or process.parking:
            self._detach(process, tid, stop)
        # A dying thread must not wait: an exec or exit of another may be waiting for it.
        elif stop.cause is StopCause.EXIT or tid in process.free:
            self._stops.handle(process, tid, stop)
        else:
            process.parked[tid] = stop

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
        process.spared.pop(tid, None)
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
                process.breakpoints = set()
        self._owners[tid] = process
        process.threads.add(tid)
        return process

    def _detach(self, process: Tracee, tid: int, stop: ThreadStop) -> None:
        process.parked[tid] = stop
        process.lift()
        with suppress(OSError):
            kernel.set_debug_register(tid, 7, 0)
        with suppress(ProcessLookupError):
            if not process.is_awaited and self.calls.keeps(tid, stop.signal):
                del process.parked[tid]
                return
            kernel.detach(tid, stop.signal)
        self._forget_thread(tid)
        if not (process.threads or process.parking):
            self._processes.pop(process.pid, None)
            process.close()

    def _forget_thread(self, tid: int) -> None:
        self.calls.forget(tid)
        self._stops.faults.pop(tid, None)
        if process := self._owners.pop(tid, None):
            process.forget_thread(tid)

    def _ended(self, tid: int, status: int) -> None:
        owner = self._owners.get(tid)
        self._forget_thread(tid)
        if owner and owner.leaving and tid != owner.pid and not owner.threads:
            # Its main thread was let go already, so no exit will come for the process.
            self._processes.pop(owner.pid, None)
            owner.close()
        code = os.waitstatus_to_exitcode(status)
        if process := self._processes.pop(tid, None):
            process.close(code)
        if process or tid == self.root:
            self._emit({"event": "exit", "pid": tid, "code": code})


def _is_ours(tid: int) -> bool:
    return status_fields(tid).get("TracerPid") == str(os.getpid())
