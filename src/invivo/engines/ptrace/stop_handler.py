"""What becomes of a thread that has stopped: it goes on, or the server is told of it.

A process has one event at a time. Only that event's thread waits for the server, and those with
events of their own. The others run on, unless the event is to stop or to end the program.
"""

import signal
from collections.abc import Callable
from typing import Any

from invivo.engines.ptrace import kernel, signals
from invivo.engines.ptrace.hit_filter import Hit
from invivo.engines.ptrace.signals import Fault
from invivo.engines.ptrace.suspender import Suspender
from invivo.engines.ptrace.tracee import StopCause, ThreadStop, Tracee
from invivo.formats.x86_64 import Registers, signed

_EXIT, _EXIT_GROUP = 60, 231


class StopHandler:
    """`faults` has the last fault of each thread, which a handler may have taken."""

    def __init__(self, emit: Callable[[dict[str, Any]], None], suspender: Suspender) -> None:
        self.root = 0
        self.faults: dict[int, Fault] = {}
        # Those with parked threads that have nothing to wait for.
        self.unsettled: set[Tracee] = set()
        # Whether the last stop was a hit or a single step that the server did not hear of.
        self.has_passed_a_hit = False
        self._emit = emit
        self._suspender = suspender

    def handle(self, process: Tracee, tid: int, stop: ThreadStop) -> None:
        was_suspended = process.suspended
        try:
            self._handle(process, tid, stop)
        except ProcessLookupError:
            # It was killed, perhaps by another thread's exec, so no `resume` will come for it.
            if process.suspended and not was_suspended and process.reported is None:
                process.end_suspension()
                self.unsettled.add(process)

    def run_parked(self, process: Tracee) -> None:
        self.unsettled.discard(process)
        parked = process.parked
        for tid in sorted(parked, key=lambda tid: parked[tid].turn):
            may_run = not process.suspended or tid in process.free
            if may_run and tid in parked and tid not in process.waiting:
                self.handle(process, tid, parked.pop(tid))

    def _handle(self, process: Tracee, tid: int, stop: ThreadStop) -> None:
        match stop.cause:
            case StopCause.BREAKPOINT:
                self._at_breakpoint(process, tid, stop)
            case StopCause.REPORTED:
                self._pass_breakpoint(process, tid, kernel.general_registers(tid))
            case StopCause.JOB_CONTROL:
                kernel.listen(tid)
            case StopCause.EXEC:
                self.faults.pop(tid, None)
                if not _waits_its_turn(process, tid, stop):
                    self._report(process, tid, "exec")
            case StopCause.EXIT:
                self._exiting(process, tid, stop)
            case StopCause.SIGNAL:
                self._signalled(process, tid, stop)
            case StopCause.DEBUG if stop.trap:
                self._at_trap(process, tid, stop)
            case StopCause.DEBUG:
                self._stepped_or_wrote(process, tid, stop)
            case _:
                process.run(tid, stop.signal)

    def _at_breakpoint(self, process: Tracee, tid: int, stop: ThreadStop) -> None:
        assert stop.registers is not None
        # Its probe may have been removed while it was parked.
        hit = stop.hit if stop.registers["rip"] in process.breakpoints else None
        plan = process.plan_of(tid)
        if hit and hit.stops:
            self._suspend(process, tid, stop, everyone=True)
        if (hit or plan) and _waits_its_turn(process, tid, stop):
            return
        arrived = bool(plan and plan.at_breakpoint())
        if hit or arrived:
            self._report_stop(process, tid, hit, arrived)
        else:
            self.has_passed_a_hit = True
            self._pass_breakpoint(process, tid, stop.registers)

    def _pass_breakpoint(self, process: Tracee, tid: int, registers: Registers) -> None:
        process.patch()
        address, plan = registers["rip"], process.plan_of(tid)
        if address in process.patches.inserted:
            # The kernel may restart a system call, by the program counter.
            must_stay = (plan and plan.is_stepping) or signed(registers["orig_rax"]) >= 0
            if must_stay or not process.displaced.move_past(tid, registers):
                self.unsettled.add(process)
                self._suspender.step_in_place(process, tid, address)
                return
        process.run(tid)

    def _at_trap(self, process: Tracee, tid: int, stop: ThreadStop) -> None:
        if process.tap and process.tap.takes_trap(tid):
            process.run(tid)
        elif not _waits_its_turn(process, tid, stop):
            self._report(process, tid, "trap", address=kernel.register(tid, "rip"))

    def _stepped_or_wrote(self, process: Tracee, tid: int, stop: ThreadStop) -> None:
        plan = process.plan_of(tid) if stop.stepped else None
        hit = stop.hit
        if hit and hit.stops:
            # A write that changes nothing is no stop.
            self._suspend(process, tid, stop, everyone=False)
        if (hit or plan) and _waits_its_turn(process, tid, stop):
            return
        arrived = bool(plan and plan.after_step())
        if hit or arrived:
            self._report_stop(process, tid, hit, arrived, has_written=hit is not None)
        else:
            self.has_passed_a_hit = plan is not None
            process.run(tid)

    def _signalled(self, process: Tracee, tid: int, stop: ThreadStop) -> None:
        number = stop.signal
        # A pipeline's children die of SIGPIPE and SIGTERM every day; only a fault is news there.
        may_end_root = process.pid == self.root and number not in signals.HARMLESS
        if (number not in signals.FAULTS and not may_end_root) or process.dying:
            process.run(tid, number)
            return
        if not signals.has_default_action(tid, number):
            if number in signals.FAULTS:
                self.faults[tid] = self._fault(tid)
            process.run(tid, number)
            return
        # The server may let the program go on after a trap.
        is_trap = number == signal.SIGTRAP
        if not is_trap:
            self._suspend(process, tid, stop, everyone=True)
        if _waits_its_turn(process, tid, stop):
            return
        details = self._fault(tid).details()
        if is_trap:
            details["trap"] = kernel.signal_info(tid).hex()
        else:
            process.dying, process.plan = True, None
        self._report(process, tid, "signal", ThreadStop(StopCause.QUIET, number), **details)

    def _exiting(self, process: Tracee, tid: int, stop: ThreadStop) -> None:
        call = kernel.register(tid, "orig_rax")
        # The server is reading the memory, which must outlast the event.
        is_needed = call == _EXIT_GROUP or tid == process.reported
        if is_needed and not process.suspended and _waits_its_turn(process, tid, stop):
            return
        process.forget_thread(tid)
        if process.tap and call == _EXIT:
            process.tap.thread_ended(tid)
        failing = call == _EXIT_GROUP and kernel.event_message(tid)
        if failing and not process.suspended and not process.dying:
            fault = self._open_fault(tid)
            if fault or process.watch_exit:
                process.threads.clear()
                self._report(process, tid, "exiting", **(fault.details() if fault else {}))
                return
        kernel.resume(tid)

    def _fault(self, tid: int) -> Fault:
        return self._open_fault(tid) or Fault(kernel.signal_info(tid), kernel.registers(tid))

    def _open_fault(self, tid: int) -> Fault | None:
        fault = self.faults.get(tid)
        return fault if fault and signals.is_unresolved(tid, fault) else None

    def _suspend(self, process: Tracee, tid: int, stop: ThreadStop, everyone: bool) -> None:
        process.parked[tid] = stop
        self._suspender.suspend(process, everyone)
        if process.parked.get(tid) is not stop:
            raise ProcessLookupError

    def _report_stop(
        self, process: Tracee, tid: int, hit: Hit | None, arrived: bool, has_written: bool = False
    ) -> None:
        stop, registers = ThreadStop(StopCause.REPORTED), kernel.registers(tid)
        if arrived:
            process.plan = None
            self._suspend(process, tid, stop, everyone=False)
        # The server then need not ask for that, if the step is over.
        if is_whole := arrived and not (process.spared or process.running):
            process.forget_hits()
        if hit_filter := process.filters.get(registers["rip"]):
            hit_filter.hand_over()
        memory = [(address, data.hex()) for address, data in (hit.memory if hit else ())]
        details = {"arrived": arrived, "has_written": has_written, "memory": memory}
        self._report(process, tid, "stop", stop, registers=registers, is_whole=is_whole, **details)

    def _report(
        self,
        process: Tracee,
        tid: int,
        event: str,
        stop: ThreadStop | None = None,
        **details: object,
    ) -> None:
        process.parked[tid] = stop or ThreadStop(StopCause.QUIET)
        process.waiting.add(tid)
        process.reported = tid
        self._emit({"event": event, "pid": process.pid, "tid": tid, **details})


def _waits_its_turn(process: Tracee, tid: int, stop: ThreadStop) -> bool:
    """Park a thread that has an event, if the server has another of this process."""
    if process.reported is None:
        return False
    process.parked[tid] = stop
    process.waiting.add(tid)
    return True
