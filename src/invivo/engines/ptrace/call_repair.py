"""Makes up for the system calls that tracing interrupts.

A traced thread is woken by each stop of ours, and even by a signal that it ignores. Its call is
then restarted and followed with PTRACE_SYSCALL: a timed wait is ended at its first deadline, and a
transfer goes on with the rest of its data. At every stop that the tracer sees, the registers are
the program's own, as a signal handler would find them.
"""

import errno
import math
import os
import signal
import struct
import time
from collections.abc import Collection
from contextlib import suppress
from enum import Enum, auto

from invivo.engines.proc_status import has_signal, status_fields
from invivo.engines.ptrace import blocked_calls, kernel, signals, transfers
from invivo.engines.ptrace.blocked_calls import BlockedCall
from invivo.engines.ptrace.patches import memory_of, peek
from invivo.engines.ptrace.signal_floods import SignalFloods
from invivo.engines.ptrace.transfers import Transfer
from invivo.engines.ptrace.wait_starts import WaitStarts, has_children
from invivo.formats.x86_64 import RED_ZONE, SYSCALL_ARGUMENTS, Registers, signed

# How long a thread is kept after a detach, for a wait that cannot be given a shorter timeout.
LONGEST_STAY_S = 5

# The least seconds between samples of the threads, and the share of a core that these may cost.
_SAMPLING, _BUSY_SAMPLING = (0.01, 0.015), (0.002, 0.1)
_SYSCALL = b"\x0f\x05"
_RESTART = -kernel.ERESTARTNOHAND
_WOKEN = (-errno.EINTR, -kernel.ERESTARTSYS, _RESTART)
_NUMBERS = blocked_calls.INTERRUPTIBLE | transfers.NUMBERS
_MAY_RETURN_A_PART = (
    blocked_calls.IO_GETEVENTS,
    blocked_calls.IO_PGETEVENTS,
    blocked_calls.IO_URING_ENTER,
    blocked_calls.RECVMMSG,
)
_IDENTITY = ("rip", "rsp", "orig_rax", "rax", *SYSCALL_ARGUMENTS)


class _Phase(Enum):
    STOPPED = auto()
    RESUMED = auto()
    IN_THE_CALL = auto()


class _Repair:
    """An interrupted call. `registers` are the program's own."""

    def __init__(self, call: BlockedCall, registers: Registers, transfer: Transfer | None) -> None:
        self.call, self.registers, self.transfer = call, registers, transfer
        self.timeout = self.deadline = math.inf
        self.phase = _Phase.STOPPED
        self.must_stop = False

    def describes(self, registers: Registers) -> bool:
        return all(registers[name] == self.registers[name] for name in _IDENTITY)

    def result_after(self, result: int) -> int | None:
        """What the program gets, now that the restarted call has returned. None if it goes on."""
        if self.transfer:
            self.transfer.advance(max(result, 0))
        else:
            # A transfer with a timeout may have moved nothing until now.
            self.transfer = transfers.unfinished(self.call, result)
        if self.transfer is None:
            # A connect that is made again times out with another error than the first.
            if result not in (*_WOKEN, -errno.EALREADY):
                return result
            return self.call.result_at_timeout() if time.monotonic() >= self.deadline else None
        if result > 0:
            self.registers["rax"] = self.transfer.moved
            if self.timeout < math.inf and self.call.progress_renews_timeout():
                self.deadline = time.monotonic() + self.timeout
        has_ended = self.transfer.is_whole or (result <= 0 and result not in _WOKEN)
        return self.transfer.moved if has_ended or time.monotonic() >= self.deadline else None


class CallRepair:
    """The interrupted calls of all traced threads.

    The tracer shows it each stop first, and interrupts, resumes and detaches threads through it.
    """

    def __init__(self) -> None:
        self.floods = SignalFloods()
        self._starts = WaitStarts()
        self._next_sample = 0.0
        self._repairs: dict[int, _Repair] = {}
        self._set_aside: dict[int, _Repair] = {}
        # The threads that have hit a breakpoint since the last sample.
        self._trapped: set[int] = set()

    @property
    def threads(self) -> Collection[int]:
        """Those whose call is not over yet."""
        return self._repairs.keys()

    def needs_a_stop(self, tid: int) -> bool:
        """Whether the thread cannot be let go as it runs."""
        return tid in self._repairs or tid in self.floods.threads

    def before_seizing(self, tids: Collection[int]) -> None:
        """Afterwards, a signal could wake them before the starts of their waits are known."""
        self._starts.look_back(tids)

    def tick(self, tids: Collection[int]) -> float | None:
        """Do what is due for the traced threads. Returns the seconds until more is."""
        if time.monotonic() >= self._next_sample:
            before = time.thread_time()
            self._starts.sample(tids)
            interval_s, share = _BUSY_SAMPLING if self._follow_waits_beside_hits() else _SAMPLING
            cost = time.thread_time() - before
            self._next_sample = time.monotonic() + max(interval_s, cost / share)
            for tid in self.floods.overdue:
                with suppress(OSError):
                    self.interrupt(tid)
        now, due = time.monotonic(), self._next_sample if tids else math.inf
        for tid, repair in self._repairs.items():
            if repair.phase is _Phase.IN_THE_CALL and not repair.must_stop:
                if now < repair.deadline:
                    due = min(due, repair.deadline)
                else:
                    with suppress(OSError):
                        self.interrupt(tid)
        return None if due == math.inf else max(due - now, 0)

    def interrupt(self, tid: int) -> None:
        kernel.interrupt(tid)
        if repair := self._repairs.get(tid):
            repair.must_stop = True

    def takes_stop(self, tid: int, status: int) -> bool:
        """Returns True for a stop at a system call, from which the thread has been resumed."""
        event, number = kernel.event_of(status), os.WSTOPSIG(status)
        if number == kernel.SYSCALL_STOP:
            self._at_system_call(tid)
            return True
        self.floods.unblock(tid)
        if number == signal.SIGTRAP and not event:
            self._trapped.add(tid)
        repair = self._repairs.pop(tid, None)
        if event not in (0, kernel.EVENT_STOP):
            return False
        if repair and repair.phase is _Phase.RESUMED and _is_about_to_restart(repair):
            kernel.set_general_registers(tid, repair.registers)
        if kernel.register(tid, "orig_rax") not in _NUMBERS:
            return False
        registers = kernel.general_registers(tid)
        if event and number in signals.STOPPING:
            _leave_interrupted(tid, registers)
            return False
        if not (repair and repair.describes(registers)):
            repair = self._find(tid, registers)
        if repair:
            repair.phase, repair.must_stop = _Phase.STOPPED, False
            self._repairs[tid] = repair
        return False

    def resumes(self, tid: int, number: int) -> bool:
        """Resume a thread with this signal if its call must go on. Otherwise the caller does."""
        self._catch_woken_threads(tid)
        if (repair := self._repair_to_go_on_with(tid, number)) is None:
            return False
        self._restart(repair, number)
        return True

    def keeps(self, tid: int, number: int) -> bool:
        """Before a detach. Returns True if the thread was resumed instead, to finish its call."""
        if (repair := self._repair_to_go_on_with(tid, number)) is None:
            return False
        left = max(repair.deadline - time.monotonic(), 0)
        if repair.transfer or not (_shorten(repair, left) or left > LONGEST_STAY_S):
            self._restart(repair, number)
            return True
        del self._repairs[tid]
        return False

    def set_aside(self, tid: int) -> None:
        """The thread is borrowed, and has these registers again at `take_back`."""
        if repair := self._repairs.pop(tid, None):
            self._set_aside[tid] = repair

    def take_back(self, tid: int) -> None:
        if repair := self._set_aside.pop(tid, None):
            self._repairs[tid] = repair

    def forget(self, tid: int) -> None:
        self._repairs.pop(tid, None)
        self._starts.forget(tid)
        self.floods.forget(tid)

    def _find(self, tid: int, registers: Registers) -> _Repair | None:
        call = BlockedCall(
            tid, registers["orig_rax"], tuple(registers[x] for x in SYSCALL_ARGUMENTS)
        )
        result = signed(registers["rax"])
        transfer = transfers.unfinished(call, result)
        if not transfer:
            if (
                result not in (-errno.EINTR, _RESTART)
                or call.number not in blocked_calls.INTERRUPTIBLE
            ):
                return None
            # If a handler runs, the kernel turns this into EINTR again.
            kernel.set_register(tid, "rax", _RESTART)
            registers["rax"] = _RESTART % (1 << 64)
        repair = _Repair(call, registers, transfer)
        with suppress(OSError):
            if (timeout := call.timeout()) is not None:
                repair.timeout, repair.deadline = timeout, self._starts.start_of(call) + timeout
        return repair if transfer or repair.deadline < math.inf else None

    def _repair_to_go_on_with(self, tid: int, number: int) -> _Repair | None:
        if (repair := self._repairs.get(tid)) is None:
            return None
        if (
            (number and has_signal(status_fields(tid), number, "SigCgt"))
            or not repair.describes(kernel.general_registers(tid))
            # A breakpoint, or the instruction of a 32-bit program, whose calls have other numbers.
            or peek(tid, repair.registers["rip"] - len(_SYSCALL), len(_SYSCALL)) != _SYSCALL
        ):
            del self._repairs[tid]
            return None
        return repair

    def _restart(self, repair: _Repair, number: int) -> None:
        if repair.transfer:
            call, arguments = repair.transfer.next_piece()
            changes = dict(zip(SYSCALL_ARGUMENTS, arguments, strict=False), orig_rax=call)
            kernel.set_general_registers(
                repair.call.tid, repair.registers | changes | {"rax": _RESTART}
            )
        repair.phase = _Phase.RESUMED
        is_blocked = self.floods.blocks(repair.call.tid, number)
        kernel.resume_to_system_call(repair.call.tid, 0 if is_blocked else number)

    def _at_system_call(self, tid: int) -> None:
        repair = self._repairs.get(tid)
        if repair and repair.phase is _Phase.RESUMED and _is_about_to_restart(repair):
            repair.phase = _Phase.IN_THE_CALL
            # Any stop uses up an interrupt, and this one is not shown to the tracer.
            if repair.must_stop:
                kernel.interrupt(tid)
            kernel.resume_to_system_call(tid)
            return
        # Not as a repaired call begins, since a terminal takes nothing while a signal is pending.
        self.floods.unblock(tid)
        if repair and repair.phase is _Phase.IN_THE_CALL:
            repair.phase = _Phase.STOPPED
            result = repair.result_after(signed(kernel.register(tid, "rax")))
            # Without a number, the call is not taken for an interrupted one at the next stop.
            changes = {} if result is None else {"rax": result, "orig_rax": -1}
            kernel.set_general_registers(tid, repair.registers | changes)
            if result is not None:
                del self._repairs[tid]
        # The kernel restarts a call only from a stop of that kind, which the tracer also knows.
        kernel.interrupt(tid)
        kernel.resume(tid)

    def _follow_waits_beside_hits(self) -> bool:
        """A thread that resumes from a hit can take a SIGCHLD that has woken another thread.

        That one then has no stop at which to repair its call, unless it is followed already.
        Returns whether any process is in that state.
        """
        trapped, self._trapped = self._trapped, set()
        waiters, found = self._starts.waiters, False
        while trapped and waiters:
            threads = _threads_beside(tid := trapped.pop())
            trapped -= threads
            if waiters.isdisjoint(threads) or not _awaits_ignored_child(tid, threads):
                continue
            found = True
            for other in self._starts.take_waiting(threads).difference(self._repairs):
                with suppress(OSError):
                    if (call := blocked_calls.blocked_in(other)) and _can_be_followed(call):
                        self.interrupt(other)
        return found

    def _catch_woken_threads(self, tid: int) -> None:
        """A resumed thread can take a signal that woke another, which then would not stop."""
        pending = kernel.pending_signals(tid, shared=True) if self._starts.waiting else []
        if signal.SIGCHLD in dict(pending) and _ignores_sigchld(tid):
            for other in self._starts.take_woken(_threads_beside(tid)):
                with suppress(OSError):
                    self.interrupt(other)


def _threads_beside(tid: int) -> set[int]:
    with suppress(OSError):
        return set(map(int, os.listdir(f"/proc/{tid}/task")))
    return set()


def _ignores_sigchld(tid: int) -> bool:
    return not has_signal(status_fields(tid), signal.SIGCHLD, "SigCgt", "SigBlk")


def _awaits_ignored_child(tid: int, threads: Collection[int]) -> bool:
    return _ignores_sigchld(tid) and any(map(has_children, threads))


def _can_be_followed(call: BlockedCall) -> bool:
    if call.is_a_transfer:
        return transfers.unfinished(call, 1) is not None
    return call.number not in _MAY_RETURN_A_PART and call.timeout() is not None


def _is_about_to_restart(repair: _Repair) -> bool:
    """It is elsewhere only if a handler or a breakpoint was set just as it was resumed."""
    tid, own = repair.call.tid, repair.registers
    is_at_the_call = own["rip"] - kernel.register(tid, "rip") in (0, len(_SYSCALL))
    return is_at_the_call and kernel.register(tid, "rsp") == own["rsp"]


def _leave_interrupted(tid: int, registers: Registers) -> None:
    """Job control disturbs a call without a tracer too."""
    result = signed(registers["rax"])
    if result == _RESTART and registers["orig_rax"] != blocked_calls.IO_PGETEVENTS:
        result = -errno.EINTR
    if result >= -errno.EINTR:
        kernel.set_general_registers(tid, registers | {"rax": result, "orig_rax": -1})


def _shorten(repair: _Repair, seconds: float) -> bool:
    """Give a wait a timeout that needs no tracer. Callers do not expect that register to last."""
    tid, number = repair.call.tid, repair.call.number
    if (position := blocked_calls.MILLISECONDS_AT.get(number)) is not None:
        kernel.set_register(tid, SYSCALL_ARGUMENTS[position], math.ceil(seconds * 1000))
        return True
    if (position := blocked_calls.TIMESPEC_AT.get(number)) is not None:
        timespec = struct.pack("<qq", int(seconds), int(seconds % 1 * 1e9))
        address = repair.registers["rsp"] - RED_ZONE - len(timespec)
        with suppress(OSError), memory_of(tid) as memory:
            os.pwrite(memory, timespec, address)
            kernel.set_register(tid, SYSCALL_ARGUMENTS[position], address)
            return True
    return False
