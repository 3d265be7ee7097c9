"""Records calls at breakpoints, by the same rules and in the same records as recorder.c."""

import itertools
import time
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field

from invivo.core.calls import CountedTime, Ending
from invivo.engines.frida.shared import How, Record, Role
from invivo.formats.binary import Read
from invivo.formats.captures import take_steps
from invivo.formats.x86_64 import Registers
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.native.arch import X86_64
from invivo.targets.native.image import read_word
from invivo.targets.native.linux.tracing.functions import Function

ENDINGS = {
    How.RETURNED: Ending.RETURNED,
    How.THREW: Ending.EXCEPTION,
    How.ABANDONED: Ending.INCOMPLETE,
}

_DEEPEST = 2000

Finished = tuple[Function, Record]


@dataclass
class _Thread:
    open: list[Finished] = field(default_factory=list)
    thrown: list[bytes | None] = field(default_factory=list)
    thrown_ns: int = 0
    is_unwinding: bool = False
    counted: CountedTime = field(default_factory=CountedTime)


class BreakpointTracer:
    """Follows the calls that have no hook. Their ids are negative, unlike those of hooked ones.

    `hooked` gives a thread's innermost hooked call.
    """

    def __init__(
        self, pid: int, read: Read, trace_log: TraceLog, hooked: Callable[[int], Finished | None]
    ) -> None:
        self._pid = pid
        self._read = read
        self._trace_log = trace_log
        self._hooked = hooked
        self._ids = itertools.count(-1, -1)
        self._threads: dict[int, _Thread] = {}
        # Where the calls of which functions return to. A breakpoint stays there, since a place
        # that has called once will likely call again.
        self.returns: dict[int, dict[Function, None]] = {}

    @property
    def has_open_calls(self) -> bool:
        return bool(self._threads)

    def reason_for(self, tid: int, pc: int) -> Function | None:
        """The function for whose sake a thread stops at a return, a throw or a catch."""
        threads = filter(None, (self._threads.get(tid), *self._threads.values()))
        innermost = next((each.open[-1][0] for each in threads if each.open), None)
        called = self.returns.get(pc)
        return next(iter(called)) if called and innermost not in called else innermost

    def forget(self, is_gone: Callable[[Function], bool]) -> None:
        """Stop at the returns of these functions no more. Their open calls are only counted."""
        for tid, thread in list(self._threads.items()):
            for function in (each for each, _record in thread.open if is_gone(each)):
                self._trace_log.stats(function.name).unfollowed += 1
                self._trace_log.dropped(1)
            thread.open = [each for each in thread.open if not is_gone(each[0])]
            self._tidy(tid)
        kept = {pc: {x: None for x in each if not is_gone(x)} for pc, each in self.returns.items()}
        self.returns = {pc: each for pc, each in kept.items() if each}

    def keep_returns_of(self, wanted: Container[Function]) -> None:
        """Forget the other functions, but for those that have a call under way."""
        under_way = {each for thread in self._threads.values() for each, _record in thread.open}
        self.forget(lambda each: each not in wanted and each not in under_way)

    def enclosing(self, tid: int, slot: int) -> Finished | None:
        """The innermost open call that one with this slot runs in."""
        calls = self._threads[tid].open if tid in self._threads else []
        return next((each for each in reversed(calls) if each[1].slot >= slot), None)

    def at_return(self, tid: int, registers: Registers) -> Iterator[Finished]:
        if (thread := self._threads.get(tid)) is None:
            return
        slot, now = X86_64.sp(registers) - 8, time.monotonic_ns()
        yield from self._abandon_below(thread, slot)
        while thread.open and thread.open[-1][1][3:5] == (slot, X86_64.pc(registers)):
            function, record = thread.open[-1]
            plan = function.plan
            take_steps(plan.steps[plan.at_entry :], record.pieces, registers, self._read)
            yield self._finish(thread, How.RETURNED, now)
        self._tidy(tid)

    def at_entry(self, function: Function, tid: int, registers: Registers) -> Iterator[Finished]:
        thread, slot = self._threads.setdefault(tid, _Thread()), X86_64.sp(registers)
        if function.role is Role.CATCHES:
            while thread.open and thread.open[-1][1].slot <= slot:
                yield self._finish(thread, How.THREW, time.monotonic_ns())
            thread.is_unwinding = False
        elif function.role is Role.LEAPS:
            thread.thrown_ns = 0
            yield from self._abandon_below(thread, self._landing(registers))
        elif function.role is Role.THROWS:
            yield from self._abandon_below(thread, slot)
            thread.thrown = []
            thread.thrown_ns = time.monotonic_ns()
            thread.is_unwinding = True
            take_steps(function.plan.steps, thread.thrown, registers, self._read)
        elif (caller := read_word(self._read, slot) or 0) in function.callers:
            top = thread.open[-1] if thread.open else None
            # A tail call has the same return address.
            is_tail = top and top[1].caller == caller and thread.thrown_ns < top[1].started_ns
            yield from self._abandon_below(thread, slot if is_tail else slot + 1)
            self._begin(thread, function, tid, caller, registers)
        self._tidy(tid)

    def end(self, is_over: Callable[[int], bool]) -> Iterator[Finished]:
        """Finish the open calls of the threads that will not go on with them."""
        for tid in list(filter(is_over, self._threads)):
            thread = self._threads.pop(tid)
            if not thread.is_unwinding:
                thread.thrown_ns = 0
            yield from self._abandon_below(thread, 1 << 64)

    def _landing(self, registers: Registers) -> int:
        """The stack pointer in a `jmp_buf`. glibc scrambles it with a secret of the thread's."""
        stored = read_word(self._read, registers["rdi"] + 48) or 0
        secret = read_word(self._read, X86_64.thread_pointer(registers) + 48) or 0
        choices = stored, (stored >> 17 | stored << 47) % (1 << 64) ^ secret
        return next((each for each in choices if 0 < each - X86_64.sp(registers) < 1 << 32), 0)

    def _begin(
        self, thread: _Thread, function: Function, tid: int, caller: int, registers: Registers
    ) -> None:
        candidates = filter(None, (*thread.open[-1:], self._hooked(tid)))
        parent = min(candidates, key=lambda x: (x[1].slot, -x[1].started_ns), default=None)
        if parent and function.family and parent[0].family == function.family:
            return
        stats = self._trace_log.stats(function.name)
        stats.entered += 1
        if len(thread.open) >= _DEEPEST:
            stats.unfollowed += 1
            self._trace_log.dropped(1)
            return
        pieces: list[bytes | None] = []
        take_steps(function.plan.steps[: function.plan.at_entry], pieces, registers, self._read)
        above = (parent[1].id, parent[1].slot) if parent else (0, 0)
        place, started = (X86_64.sp(registers), caller), time.monotonic_ns()
        times = started, 0, thread.counted.mark(function.name)
        record = Record(next(self._ids), *above, *place, *times, 0, 0, self._pid, tid, 0, pieces)
        thread.open.append((function, record))
        self.returns.setdefault(caller, {})[function] = None

    def _abandon_below(self, thread: _Thread, slot: int) -> Iterator[Finished]:
        while thread.open and thread.open[-1][1].slot < slot:
            threw = thread.thrown_ns >= thread.open[-1][1].started_ns
            yield self._finish(thread, How.THREW if threw else How.ABANDONED, thread.thrown_ns)

    def _finish(self, thread: _Thread, how: How, ended_ns: int) -> Finished:
        function, record = thread.open.pop()
        if how is How.THREW and thread.thrown_ns >= record.started_ns:
            record.pieces.extend(thread.thrown)
        ending = ENDINGS[how], ended_ns - record.started_ns
        uncounted = thread.counted.add(function.name, record.counted_ns, *ending)
        self._trace_log.stats(function.name).end(*ending, uncounted)
        return function, record._replace(how=how, ended_ns=ended_ns)

    def _tidy(self, tid: int) -> None:
        if not self._threads[tid].open:
            del self._threads[tid]
