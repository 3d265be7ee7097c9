"""One traced process: its threads, its breakpoints, and why each thread is stopped."""

import os
import signal
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from invivo.engines.ptrace import kernel, signals
from invivo.engines.ptrace.call_repair import CallRepair
from invivo.engines.ptrace.displaced import DisplacedSteps
from invivo.engines.ptrace.hit_filter import Hit, HitFilter
from invivo.engines.ptrace.parking import Parking
from invivo.engines.ptrace.patches import Memory, Patches
from invivo.engines.ptrace.step_plan import StepPlan
from invivo.engines.ptrace.tap import Tap
from invivo.formats.x86_64 import Registers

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
    """A thread's stop. It is still owed `signal`. `trap` says that a hardware breakpoint fired.

    `hit` is what a breakpoint or a watch has to report, and `registers` are those at a breakpoint.
    """

    cause: StopCause
    signal: int = 0
    stepped: bool = False
    trap: bool = False
    hit: Hit | None = None
    registers: Registers | None = None

    @property
    def is_event(self) -> bool:
        return self.cause not in (StopCause.QUIET, StopCause.REPORTED, StopCause.JOB_CONTROL)

    @property
    def turn(self) -> int:
        """Parked threads go on in this order, so that an event may stop the others again first."""
        return 0 if self.is_event else 1 if self.cause is StopCause.REPORTED else 2


class Spared(NamedTuple):
    """A thread that was left in its system call. It goes on at `pc`."""

    pc: int
    switches: str


class Tracee:
    """A traced process. It has no breakpoint while it is stopped, so it survives its tracer.

    `breakpoints` are in its code, and `filters` say which of their hits matter. `traps` and
    `watches` are in the processor: addresses that are executed, and ranges that are written. With
    `stops_at_writes`, those stop the program. With `watch_exit`, an exit with an error is reported.
    """

    def __init__(self, pid: int, parent: "Tracee | None", calls: CallRepair) -> None:
        self.pid = pid
        self._calls = calls
        self.threads: set[int] = set()
        self.parked: dict[int, ThreadStop] = {}
        # The thread whose event the server has, and all that stay parked until it has answered.
        self.reported: int | None = None
        self.waiting: set[int] = set()
        # Whether each thread is parked when it stops. Those that are `spared` have not stopped.
        self.suspended = False
        self.spared: dict[int, Spared] = {}
        self.dying = False
        # It is being let go, and with `is_awaited` another tracer needs all of its threads.
        self.leaving = self.is_awaited = False
        self.plan: StepPlan | None = None
        self.vforks = 0
        # Under Yama, the descendants of this process may read it. A fork has yet to be told so.
        self.tracers_below: int = parent.tracers_below if parent else 0
        self.must_admit = bool(self.tracers_below)
        # Threads of an engine's, which run on while the program's are suspended.
        self.free: set[int] = set()
        self.parking: Parking | None = None
        # The breakpoint that is out while a thread is stepped in place.
        self.stepping_off: int | None = None
        self._is_lifted = False
        self._stepping: set[int] = set()
        self.memory = Memory(self.threads)
        self._start_program(parent)

    def _start_program(self, parent: "Tracee | None") -> None:
        self.patches: Patches = Patches(self.memory, parent.patches if parent else None)
        self.displaced: DisplacedSteps = DisplacedSteps(
            self.memory, self.patches, parent.displaced if parent else None
        )
        self.breakpoints: set[int] = parent.breakpoints if parent else set()
        self.filters: dict[int, HitFilter] = parent.filters if parent else {}
        self.has_own_filters = parent is None
        self.traps: list[int] = parent.traps if parent else []
        self.watches: list[list[int]] = []
        self.stops_at_writes = False
        self.watch_exit: bool = parent.watch_exit if parent else False
        self.tap: Tap | None = None
        self._armed: dict[int, list[tuple[int, int]]] = {}

    def forget_program(self) -> None:
        """An exec has replaced the memory and cleared the debug registers."""
        self.close()
        self.plan, self.vforks = None, 0
        self._start_program(None)

    def close(self, exit_code: int | None = None) -> None:
        self.memory.close()
        self.close_tap(exit_code)

    def close_tap(self, exit_code: int | None = None) -> None:
        if self.tap:
            self.tap.close(exit_code)
        self.tap = None

    def forget_thread(self, tid: int) -> None:
        for tids in (self.threads, self.free, self.waiting, self._stepping):
            tids.discard(tid)
        self.parked.pop(tid, None)
        self.spared.pop(tid, None)
        self._armed.pop(tid, None)
        if self.plan_of(tid):
            self.plan = None

    def plan_of(self, tid: int) -> StepPlan | None:
        return self.plan if self.plan and self.plan.tid == tid else None

    @property
    def running(self) -> set[int]:
        """The threads that a suspension has yet to stop."""
        bound = self.threads if self.leaving else self.threads - self.free
        return bound - self.parked.keys() - self.spared.keys()

    @property
    def is_held(self) -> bool:
        """Whether it waits for the server's `resume`."""
        return self.suspended or self.reported is not None

    @property
    def is_untouched(self) -> bool:
        if any(map(self._calls.needs_a_stop, self.threads)):
            return False
        return not (
            self.is_held or self.plan or self.patches.originals or self._armed or self._stepping
        )

    @property
    def wanted(self) -> set[int]:
        return self.breakpoints | self.plan.addresses if self.plan else self.breakpoints

    @property
    def holds_spared(self) -> bool:
        """Whether a spared thread must trap as it wakes, so that it misses no hit and no hook."""
        has_code = bool(self.wanted or self.free)
        return has_code and not (self.leaving or self.parking or self.vforks)

    def patch(self) -> None:
        """Bring the memory up to date."""
        # A child of vfork that is no longer traced runs in this same memory.
        wanted = set() if self._is_lifted or self.vforks else self.wanted
        if self.spared and self.holds_spared:
            wanted = wanted | {each.pc for each in self.spared.values()}
        self.patches.make(wanted - {self.stepping_off} if self.stepping_off else wanted)

    def lift(self) -> None:
        """Take the breakpoints out of the suspended process, until `end_suspension`."""
        self._is_lifted = True
        self.patch()
        self.displaced.forget_code()
        self.remove_copies()

    def remove_copies(self) -> None:
        """Only once each thread is known to be outside of them."""
        if not self.threads.difference(self.parked, self.spared, self._calls.threads):
            self.displaced.remove()

    def end_suspension(self) -> None:
        self.suspended = self._is_lifted = False
        self.spared.clear()
        self.patch()

    def forget_hits(self) -> None:
        """The user may change memory and probes, so a thread that waits with a hit has it anew."""
        for tid, stop in self.parked.items():
            if stop.hit and stop.cause is StopCause.BREAKPOINT:
                self.parked[tid] = ThreadStop(StopCause.QUIET)
            elif stop.hit:
                self.parked[tid] = stop._replace(hit=Hit())

    def may_trap(self, tid: int) -> bool:
        """Whether a thread would trap even in clean code, and after its tracer has exited."""
        return bool(self._armed.get(tid)) or tid in self._stepping

    def step(self, tid: int) -> None:
        if plan := self.plan_of(tid):
            plan.before_step()
        self._stepping.add(tid)
        kernel.step(tid)

    def lacks_slots(self, tid: int) -> bool:
        """A slot that is no longer wanted can stay until the thread next stops."""
        return not set(self._slots(tid)) <= set(self._armed.get(tid, ()))

    def arm(self, tid: int) -> None:
        """Bring a stopped thread's debug registers up to date."""
        if (slots := self._slots(tid)) == self._armed.get(tid, []):
            return
        kernel.set_debug_register(tid, 7, 0)
        control = 0
        for slot, (address, condition) in enumerate(slots):
            kernel.set_debug_register(tid, slot, address)
            control |= 1 << 2 * slot | condition << 16 + 4 * slot
        kernel.set_debug_register(tid, 7, control)
        self._armed[tid] = slots

    def disarm(self, tid: int) -> None:
        """Until the thread is next resumed."""
        if self._armed.pop(tid, None):
            kernel.set_debug_register(tid, 7, 0)

    def run(self, tid: int, number: int = 0) -> None:
        if self._armed or self.traps or self.watches or self.tap:
            with suppress(OSError):
                self.arm(tid)
        plan = self.plan_of(tid)
        if plan and number:
            plan.before_signal()
        self.patch()
        self._stepping.discard(tid)
        if self._calls.resumes(tid, number):
            return
        if plan and plan.is_stepping:
            self.step(tid)
        elif self._calls.floods.blocks(tid, number):
            kernel.resume_to_system_call(tid)
        else:
            kernel.resume(tid, number)

    def explain(self, tid: int, status: int) -> ThreadStop:
        """Undo at once what a stop of ours did to the thread, so that it can be let go as it is."""
        event, number = kernel.event_of(status), os.WSTOPSIG(status)
        if event in (kernel.EVENT_EXEC, kernel.EVENT_EXIT):
            return ThreadStop(StopCause.EXEC if event == kernel.EVENT_EXEC else StopCause.EXIT)
        code = kernel.signal_code(tid) if not event and number == signal.SIGTRAP else None
        if code == _INT3_CODE and (stop := self._at_breakpoint(tid)):
            return stop
        self.displaced.move_back(tid, kernel.signal_of(status))
        if code in (*_STEP_CODES, _HARDWARE_CODE):
            return self._at_debug_trap(tid, stepped=code in _STEP_CODES)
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

    def _slots(self, tid: int) -> list[tuple[int, int]]:
        traps = self.tap.addresses(tid, self.traps) if self.tap else self.traps
        slots = [(address, 0) for address in traps]
        return slots + [(address, _WRITE_OF_LENGTH[length]) for address, length in self.watches]

    def _at_breakpoint(self, tid: int) -> ThreadStop | None:
        registers = kernel.general_registers(tid)
        if (address := registers["rip"] - 1) not in self.patches.originals:
            return None
        registers["rip"] = address
        kernel.set_register(tid, "rip", address)
        hit = None
        is_repeat = self.displaced.takes_repeat(registers)
        if address in self.breakpoints and not is_repeat and tid not in self.free:
            hit_filter = self.filters.get(address)
            hit = hit_filter.decide(tid, registers, self.memory) if hit_filter else Hit()
        elif self.suspended and tid not in self.free and not is_repeat:
            # A spared thread that has woken. It simply meets whatever is there later.
            return ThreadStop(StopCause.QUIET)
        return ThreadStop(StopCause.BREAKPOINT, hit=hit, registers=registers)

    def _at_debug_trap(self, tid: int, stepped: bool) -> ThreadStop:
        armed = self._armed.get(tid, [])
        fired = kernel.debug_register(tid, 6) if armed else 0
        if fired:
            kernel.set_debug_register(tid, 6, 0)
        slots = [slot for number, slot in enumerate(armed) if fired >> number & 1]
        written = {address for address, condition in slots if condition}
        hit = None
        if any(address in written for address, _length in self.watches):
            # Another thread may write again before the server looks.
            contents = [(at, self.memory.read(at, length)) for at, length in self.watches]
            hit = Hit(self.stops_at_writes, contents)
        return ThreadStop(StopCause.DEBUG, 0, stepped, len(written) < len(slots), hit)
