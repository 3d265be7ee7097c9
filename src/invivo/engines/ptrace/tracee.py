"""One traced process: its threads, its breakpoints, and why each thread is stopped."""

import os
import signal
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from invivo.engines.ptrace import kernel, signals
from invivo.engines.ptrace.call_repair import CallRepair
from invivo.engines.ptrace.parking import Parking
from invivo.engines.ptrace.patches import Patches
from invivo.engines.ptrace.step_plan import StepPlan
from invivo.engines.ptrace.tap import Tap

SLOTS = 4

_STEP_CODES = (1, 2)
_HARDWARE_CODE, _INT3_CODE = 4, 0x80
_WRITE_OF_LENGTH = {1: 0b0001, 2: 0b0101, 4: 0b1101, 8: 0b1001}


class StopCause(Enum):
    """Why a thread is stopped."""

    # It has no event, or that was reported.
    QUIET = auto()
    # Likewise, and it must not be caught by a breakpoint at its pc.
    REPORTED = auto()
    JOB_CONTROL = auto()
    EXEC = auto()
    EXIT = auto()
    BREAKPOINT = auto()
    DEBUG = auto()
    SIGNAL = auto()


class ThreadStop(NamedTuple):
    """A thread's stop. It is still owed `signal`. `trap` and `watched` are slots that fired."""

    cause: StopCause
    signal: int = 0
    stepped: bool = False
    trap: bool = False
    watched: tuple[int, ...] = ()

    @property
    def is_event(self) -> bool:
        return self.cause not in (StopCause.QUIET, StopCause.REPORTED, StopCause.JOB_CONTROL)


class Tracee:
    """A traced process. It has no breakpoint while it is suspended, so it survives its tracer.

    `breakpoints` are in its code. `traps` and `watches` are in the processor: addresses that are
    executed, and ranges that are written. With `watch_exit`, an exit with an error is reported.
    """

    def __init__(self, pid: int, parent: "Tracee | None", calls: CallRepair) -> None:
        self.pid = pid
        self._calls = calls
        self.threads: set[int] = set()
        self.suspended = False
        self.parked: dict[int, ThreadStop] = {}
        self.dying = False
        self.leaving = False
        self.plan: StepPlan | None = None
        self.vforks = 0
        # Threads of an engine's, which run on while the program's are suspended.
        self.free: set[int] = set()
        self.parking: Parking | None = None
        self.patches: Patches = Patches(parent.patches if parent else None)
        self.breakpoints: set[int] = set(parent.breakpoints) if parent else set()
        self.traps: list[int] = parent.traps if parent else []
        self.watches: list[list[int]] = []
        self.watch_exit: bool = parent.watch_exit if parent else False
        self.tap: Tap | None = None
        # Whether the program's own breakpoint instructions are passed over.
        self.skips_breaks: bool = parent.skips_breaks if parent else False
        self._armed: dict[int, list[tuple[int, int]]] = {}

    def forget_program(self) -> None:
        """An exec has replaced the memory and cleared the debug registers."""
        self.patches, self.breakpoints, self.plan, self._armed = Patches(), set(), None, {}
        self.traps, self.watches, self.watch_exit, self.vforks = [], [], False, 0
        self.skips_breaks = False
        self.close_tap()

    def close_tap(self, exit_code: int | None = None) -> None:
        if self.tap:
            self.tap.close(exit_code)
        self.tap = None

    def forget_thread(self, tid: int) -> None:
        self.threads.discard(tid)
        self.free.discard(tid)
        self.parked.pop(tid, None)
        self._armed.pop(tid, None)
        if self.plan and self.plan.tid == tid:
            self.plan = None

    @property
    def bound(self) -> set[int]:
        """The threads that are stopped while the process is suspended."""
        return self.threads if self.leaving else self.threads - self.free

    @property
    def is_untouched(self) -> bool:
        if not self.threads.isdisjoint(self._calls.threads):
            return False
        return not (self.suspended or self.plan or self.patches.originals or self._armed)

    @property
    def wanted(self) -> set[int]:
        return self.breakpoints | self.plan.addresses if self.plan else self.breakpoints

    def patch(self, tid: int) -> None:
        """Bring the memory up to date, through one of the threads."""
        # A child of vfork that is no longer traced runs in this same memory.
        self.patches.make(tid, () if self.suspended or self.vforks else self.wanted)

    def arm(self, tid: int) -> None:
        """Bring a stopped thread's debug registers up to date."""
        traps = self.tap.addresses(tid, self.traps) if self.tap else self.traps
        slots = [(address, 0) for address in traps]
        slots += [(address, _WRITE_OF_LENGTH[length]) for address, length in self.watches]
        if slots == self._armed.get(tid, []):
            return
        kernel.set_debug_register(tid, 7, 0)
        control = 0
        for slot, (address, condition) in enumerate(slots):
            kernel.set_debug_register(tid, slot, address)
            control |= 1 << 2 * slot | condition << 16 + 4 * slot
        kernel.set_debug_register(tid, 7, control)
        self._armed[tid] = slots

    def run(self, tid: int, number: int = 0) -> None:
        with suppress(OSError):
            self.arm(tid)
        plan = self.plan if self.plan and self.plan.tid == tid else None
        if plan and number:
            plan.before_signal()
        self.patch(tid)
        if self._calls.resumes(tid, number):
            return
        if plan and plan.is_stepping:
            plan.before_step()
            kernel.step(tid)
        else:
            kernel.resume(tid, number)

    def explain(self, tid: int, status: int) -> ThreadStop:
        """Undo at once what a stop of ours did to the thread, so that it can be let go as it is."""
        event, number = kernel.event_of(status), os.WSTOPSIG(status)
        if event in (kernel.EVENT_EXEC, kernel.EVENT_EXIT):
            return ThreadStop(StopCause.EXEC if event == kernel.EVENT_EXEC else StopCause.EXIT)
        if not event and number == signal.SIGTRAP and (stop := self._our_trap(tid)):
            return stop
        if not event:
            return ThreadStop(StopCause.SIGNAL, number)
        if event == kernel.EVENT_STOP and number in signals.STOPPING:
            return ThreadStop(StopCause.JOB_CONTROL)
        return ThreadStop(StopCause.QUIET)

    def has_trap_coming(self, tid: int) -> bool:
        """An interrupt can overtake the signal of a trap, which would kill an untraced thread."""
        ours = (*_STEP_CODES, _HARDWARE_CODE, _INT3_CODE)
        pending = kernel.pending_signals(tid)
        return any(number == signal.SIGTRAP and code in ours for number, code in pending)

    def _our_trap(self, tid: int) -> ThreadStop | None:
        code = int.from_bytes(kernel.signal_info(tid)[8:12], "little")
        if code == _INT3_CODE:
            address = kernel.register(tid, "rip") - 1
            if address not in self.patches.originals:
                return ThreadStop(StopCause.QUIET) if self.skips_breaks else None
            kernel.set_register(tid, "rip", address)
            return ThreadStop(StopCause.BREAKPOINT)
        if code not in (*_STEP_CODES, _HARDWARE_CODE):
            return None
        armed = self._armed.get(tid, [])
        fired = kernel.debug_register(tid, 6) if armed else 0
        if fired:
            kernel.set_debug_register(tid, 6, 0)
        hit = [slot for number, slot in enumerate(armed) if fired >> number & 1]
        watched = tuple(address for address, condition in hit if condition)
        return ThreadStop(StopCause.DEBUG, 0, code in _STEP_CODES, len(watched) < len(hit), watched)
