"""Runs one of the program's functions in a thread of a suspended process, and puts the thread back.

It is one request, so the thread has its own state again even if invivo is killed meanwhile. The
function returns to address 0, and that fault is never delivered. No breakpoint is in the code of a
suspended process, and the other threads stay stopped.
"""

import errno
import os
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from invivo.engines.proc_status import status_fields
from invivo.engines.ptrace import kernel, long_jumps, signals
from invivo.engines.ptrace.call_repair import CallRepair
from invivo.engines.ptrace.statuses import Statuses
from invivo.engines.ptrace.tracee import StopCause, Tracee
from invivo.formats.x86_64 import Registers, signed

RUNTIME = (
    *("__errno_location", "_Unwind_RaiseException", "_Unwind_ForcedUnwind"),
    *long_jumps.FUNCTIONS,
)

_RETURNS_TO, _ASKS_TO_UNWIND = 0, 8
_END_OF_STACK = 16
_DIRECTION_AND_TRAP_FLAGS = 0x500
_RESTART_WITH_BLOCK = -516
# poll, nanosleep, futex and clock_nanosleep, which keep one restart block for each thread.
_USE_THE_BLOCK = (7, 35, 202, 230)
_RESTART_SYSCALL = 219
_MOV_EAX = 0xB8
# For what cannot take long, unless the thread is stuck in the kernel.
_PATIENCE_S = 2


class Request(NamedTuple):
    """A call. `registers` has its `rip` and `rsp` too, and its return address goes at that `rsp`.

    `runtime` has the addresses of the functions in `RUNTIME`, as far as they are loaded.
    """

    registers: Registers
    runtime: Mapping[str, int]
    seconds: float


class Outcome(NamedTuple):
    """How a call came out: `returned`, `threw`, `jumped`, `crashed`, `timed_out` or `ended`.

    `registers` are the thread's at that moment. `detail` is the unwinder's header of the exception,
    whose frames have been unwound, or the `siginfo` of the crash in hex.
    """

    kind: str
    registers: Registers
    detail: Any = None


class _EndedError(Exception):
    """The thread is ending, or has executed another program."""


class FunctionCall:
    """One call in one thread. The tracer's `options` are the thread's own."""

    def __init__(
        self, process: Tracee, tid: int, statuses: Statuses, calls: CallRepair, options: int
    ) -> None:
        self._process, self._tid = process, tid
        self._statuses, self._calls, self._options = statuses, calls, options
        self._watches_system_calls = self._has_used_the_block = self._was_told_to_stop = False

    def run(self, request: Request) -> Outcome:
        tid, own = self._tid, self._require_a_safe_stop()
        state, info = kernel.save(tid), kernel.signal_info(tid)
        self._watches_system_calls = signed(own["rax"]) == _RESTART_WITH_BLOCK
        self._calls.set_aside(tid)
        self._process.disarm(tid)
        mask = kernel.swap_signal_mask(tid, signals.ALL_BUT_FAULTS)
        # A child that it starts is not followed, since the server could not answer for it now.
        forks = kernel.reporting(kernel.EVENT_FORK, kernel.EVENT_VFORK, kernel.EVENT_VFORK_DONE)
        kernel.set_options(tid, self._options & ~forks)
        has_ended = False
        try:
            return self._keeping_errno(request)
        except (_EndedError, ProcessLookupError):
            has_ended = True
            return Outcome("ended", {})
        finally:
            if not has_ended:
                self._put_back(own, state, info, mask)

    def _require_a_safe_stop(self) -> Registers:
        stop = self._process.parked.get(self._tid) if self._process.suspended else None
        if stop is None or stop.cause in (StopCause.JOB_CONTROL, StopCause.EXEC, StopCause.EXIT):
            raise OSError(errno.EBUSY, "the thread is not at a stop of invivo's")
        registers = kernel.general_registers(self._tid)
        if signed(registers["orig_rax"]) >= 0 and signed(registers["rax"]) == -errno.ENOSYS:
            raise OSError(errno.EBUSY, "the thread is starting a process or a thread")
        if "shstk" in status_fields(self._tid).get("x86_Thread_features", ""):
            raise OSError(errno.ENOTSUP, "the thread has a shadow stack")
        return registers

    def _put_back(self, own: Registers, state: tuple[bytes, bytes], info: bytes, mask: int) -> None:
        tid = self._tid
        with suppress(OSError):
            kernel.set_debug_register(tid, 7, 0)
        kernel.restore(tid, state)
        kernel.set_signal_info(tid, info)
        kernel.set_signal_mask(tid, mask)
        kernel.set_options(tid, self._options)
        self._calls.take_back(tid)
        if self._has_used_the_block:
            self._begin_the_wait_anew(own)
        if self._was_told_to_stop:
            os.kill(self._process.pid, signal.SIGSTOP)

    def _begin_the_wait_anew(self, own: Registers) -> None:
        """The kernel has forgotten how to go on with it, and would fail it with EINTR."""
        number = own["orig_rax"]
        if number == _RESTART_SYSCALL:
            before = self._process.memory.read(own["rip"] - 7, 5)
            if before[:1] != bytes([_MOV_EAX]):
                return
            number = int.from_bytes(before[1:], "little")
        kernel.set_register(self._tid, "orig_rax", number)
        kernel.set_register(self._tid, "rax", -kernel.ERESTARTNOHAND)

    def _keeping_errno(self, request: Request) -> Outcome:
        memory, place = self._process.memory, 0
        if finder := request.runtime.get("__errno_location"):
            # Its frame lies below the arguments.
            registers = {"rip": finder, "rsp": request.registers["rsp"] - 16}
            found = self._call(Request(registers, {}, _PATIENCE_S))
            place = found.registers["rax"] if found.kind == "returned" else 0
        before = memory.read(place, 4)
        outcome = self._call(request)
        memory.write(place, before)
        return outcome

    def _call(self, request: Request) -> Outcome:
        tid, top = self._tid, request.registers["rsp"]
        if not self._process.memory.write(top, _RETURNS_TO.to_bytes(8, "little")):
            raise OSError(errno.ENOMEM, "the thread's stack has no room")
        flags = kernel.register(tid, "eflags") & ~_DIRECTION_AND_TRAP_FLAGS
        kernel.set_registers(tid, {"orig_rax": -1, "eflags": flags, **request.registers})
        unwinding = _Unwinding(self._process, tid, request.runtime)
        deadline = time.monotonic() + request.seconds
        while number := self._run_to_a_fault(deadline):
            registers = kernel.registers(tid)
            if (registers["rip"], registers["rsp"]) == (_RETURNS_TO, top + 8):
                return Outcome("returned", registers)
            if registers["rip"] in unwinding.jumps:
                # The program would run on from there, over the frames of its stop.
                if (long_jumps.target_sp(registers, self._process.memory.read) or 0) > top:
                    return Outcome("jumped", registers)
            elif not unwinding.takes(number, registers):
                return Outcome("crashed", registers, kernel.signal_info(tid).hex())
            if unwinding.is_over:
                return Outcome("threw", registers, unwinding.exception)
        return self._abandon()

    def _abandon(self) -> Outcome:
        """It ends at a fault like any call, since only such a stop can pass on a signal."""
        tid = self._tid
        kernel.interrupt(tid)
        while self._next_stop(time.monotonic() + _PATIENCE_S) is None:
            kernel.interrupt(tid)
        registers = kernel.registers(tid)
        kernel.set_registers(tid, {"rip": _RETURNS_TO, "orig_rax": -1})
        self._run_to_a_fault(time.monotonic() + _PATIENCE_S)
        return Outcome("timed_out", registers)

    def _run_to_a_fault(self, deadline: float) -> int:
        """Returns its signal, or 0 with the thread running if the time is up."""
        tid = self._tid
        while True:
            (kernel.resume_to_system_call if self._watches_system_calls else kernel.resume)(tid)
            if (status := self._next_stop(deadline)) is None:
                return 0
            number = kernel.signal_of(status)
            if number in signals.FAULTS:
                return number
            self._was_told_to_stop |= number == signal.SIGSTOP
            if number == kernel.SYSCALL_STOP:
                self._has_used_the_block |= kernel.register(tid, "orig_rax") in _USE_THE_BLOCK

    def _next_stop(self, deadline: float) -> int | None:
        while (left := deadline - time.monotonic()) > 0:
            if not (taken := self._statuses.take({self._tid})):
                self._statuses.wait(left)
                continue
            status = taken[-1][1]
            is_last = kernel.event_of(status) in (kernel.EVENT_EXIT, kernel.EVENT_EXEC)
            if is_last or not os.WIFSTOPPED(status):
                self._statuses.backlog.append(taken[-1])
                raise _EndedError
            return status
        return None


class _Unwinding:
    """Unwinds for an exception that nothing in the call catches, so that its destructors run.

    The runtime would end the program once its search for a handler has failed. That search only
    returns if it fails, and the thread then goes into a forced unwind instead. It also traps at
    the `jumps`, which leave a call without unwinding.
    """

    def __init__(self, process: Tracee, tid: int, runtime: Mapping[str, int]) -> None:
        self.exception = 0
        self.is_over = False
        self._memory, self._tid = process.memory, tid
        self._raises = runtime.get("_Unwind_RaiseException", 0)
        self._forces = runtime.get("_Unwind_ForcedUnwind", 0)
        self._searches_for = self._fails_at = 0
        self.jumps = [at for name in long_jumps.FUNCTIONS if (at := runtime.get(name))]
        with suppress(OSError):
            self._trap_at([self._raises] if self._raises and self._forces else [])

    def takes(self, number: int, registers: Registers) -> bool:
        """Whether a signal is of its own making. The thread is then ready to go on."""
        pc, sp = registers["rip"], registers["rsp"]
        if pc == _ASKS_TO_UNWIND and self.exception:
            self.is_over = bool(registers["rsi"] & _END_OF_STACK)
            kernel.set_registers(self._tid, {"rax": 0, "rip": self._word(sp), "rsp": sp + 8})
        elif number == signal.SIGTRAP and pc == self._raises:
            self._searches_for, self._fails_at = registers["rdi"], self._word(sp)
            self._trap_at([pc, self._fails_at])
        elif number == signal.SIGTRAP and pc == self._fails_at:
            self.exception = self._searches_for
            self._memory.write(sp - 8, pc.to_bytes(8, "little"))
            arguments = {"rdi": self.exception, "rsi": _ASKS_TO_UNWIND, "rdx": 0}
            kernel.set_registers(self._tid, {"rip": self._forces, "rsp": sp - 8, **arguments})
        else:
            return False
        return True

    def _trap_at(self, addresses: Sequence[int]) -> None:
        addresses = [*self.jumps, *addresses]
        for slot, address in enumerate(addresses):
            kernel.set_debug_register(self._tid, slot, address)
        enabled = sum(1 << 2 * slot for slot in range(len(addresses)))
        kernel.set_debug_register(self._tid, 7, enabled)

    def _word(self, address: int) -> int:
        return int.from_bytes(self._memory.read(address, 8), "little")
