"""The calls that are open in each thread of a process, from whichever engine saw them begin."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial

from invivo.core.calls import Call, Caller, CountedTime, Ending
from invivo.core.values import Status, Value
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.native.windows import conventions
from invivo.targets.native.windows.live.traced_process import TracedProcess
from invivo.targets.native.windows.live.tracing import clicks
from invivo.targets.native.windows.live.tracing.functions import Traced

_DEEPEST = 2000


@dataclass
class OpenCall:
    """A call under way. `slot` has its return address. It has an `id` once it is to be recorded."""

    function: Traced
    slot: int
    caller: int
    started: int
    id: int = 0
    parent: int | None = None
    arguments: Callable[[], tuple[Value, ...]] = tuple
    mark: int = 0


@dataclass
class _Thread:
    open: list[OpenCall] = field(default_factory=list)
    thrown_at: int = 0
    thrown: tuple[str, str] = ("", "")
    counted: CountedTime = field(default_factory=CountedTime)


class Calls:
    """The open calls of one process. Times are those of `perf_counter_ns`."""

    def __init__(self, traced: TracedProcess, trace_log: TraceLog) -> None:
        self._traced, self._trace_log = traced, trace_log
        self._threads: dict[int, _Thread] = {}
        self._epoch = time.time() - time.perf_counter()
        self._code_at = lru_cache(20_000)(lambda address: traced.image.read(address, 8))
        self.place_of = lru_cache(20_000)(self._place_of)

    def enter(self, tid: int, call: OpenCall, arguments: Callable[[], tuple[Value, ...]]) -> bool:
        """Record the start of a call. Returns whether its end is of interest.

        `arguments` is called at its end, if the call is recorded.
        """
        self._unwound(tid, lambda each: each.slot <= call.slot)
        thread, selector = self._threads.setdefault(tid, _Thread()), call.function.selector
        above = thread.open[-1] if thread.open else None
        if selector.family and above and above.function.selector.family == selector.family:
            return False
        if selector.called_from:
            module = self._traced.reader.modules.at(call.caller)
            if not (module and module.name.lower().startswith(selector.called_from)):
                return False
        click = None
        if selector is clicks.CLICK and not (click := clicks.as_a_click(arguments())):
            return False
        if selector is clicks.DEBUG_OUTPUT and not above:
            return False
        stats = self._trace_log.stats(call.function.name)
        stats.entered += 1
        if len(thread.open) >= _DEEPEST:
            stats.unfollowed += 1
            self._trace_log.dropped(1)
            return True
        if self._trace_log.rate_limiter.take(1):
            call.id = self._trace_log.new_id()
        call.parent = above.id if above and above.id else None
        call.arguments = (lambda: click) if click else arguments
        call.mark = thread.counted.mark(call.function.name)
        thread.open.append(call)
        return True

    def returning_to(self, tid: int, address: int, stack_pointer: int) -> OpenCall | None:
        """The call that returns here. After an exception, the place is reached without one."""
        thread, image = self._threads.get(tid, _Thread()), self._traced.image
        calls = (x for x in thread.open if x.caller == address and x.slot < stack_pointer)
        found = next(calls, None)
        if found and thread.thrown_at > found.started:
            stored = int.from_bytes(image.read(found.slot, image.pointer_size), "little")
            return found if stored == address else None
        return found

    def leave(
        self, tid: int, slot: int, now: int, result: Callable[[Traced], Value | None]
    ) -> None:
        self._unwound(tid, lambda each: each.slot < slot)
        thread = self._threads.get(tid)
        if thread and thread.open and (call := thread.open[-1]).slot == slot:
            self._finish(tid, Ending.RETURNED, now, partial(result, call.function))

    def thrown(self, tid: int, now: int, name: str, message: str) -> None:
        if thread := self._threads.get(tid):
            thread.thrown_at, thread.thrown = now, (name, message)

    def innermost(self, tid: int) -> Traced | None:
        thread = self._threads.get(tid)
        return thread.open[-1].function if thread and thread.open else None

    def forget(self, is_gone: Callable[[Traced], bool]) -> None:
        """The returns of these functions will not be seen. Their open calls are only counted."""
        for thread in self._threads.values():
            for call in (each for each in thread.open if is_gone(each.function)):
                self._trace_log.stats(call.function.name).unfollowed += 1
                self._trace_log.dropped(1)
            thread.open = [each for each in thread.open if not is_gone(each.function)]

    def look_for_catches(self, drain: Callable[[], None]) -> None:
        """End the calls that a caught exception has left. Only the stack pointer shows that."""
        for tid, thread in list(self._threads.items()):
            if thread.open and thread.thrown_at > thread.open[-1].started:
                registers = self._traced.image.state_of(tid).registers
                arch = self._traced.arch
                top, address = (
                    (arch.sp(registers), arch.pc(registers)) if registers else (1 << 64, 0)
                )
                # It has returned, and its stop is about to be reported.
                if any(0 <= address - each.caller <= 1 for each in thread.open):
                    continue
                # A hook may have seen a return just before.
                drain()
                self._unwound(tid, partial(_is_thrown_out, top, thread.thrown_at))

    def end(self) -> None:
        self.look_for_catches(lambda: None)
        for tid in list(self._threads):
            self._threads[tid].thrown_at = 0
            self._unwound(tid, lambda each: True)

    def _unwound(self, tid: int, is_gone: Callable[[OpenCall], bool]) -> None:
        while (thread := self._threads.get(tid)) and thread.open and is_gone(thread.open[-1]):
            has_thrown = thread.thrown_at > thread.open[-1].started
            outcome = Ending.EXCEPTION if has_thrown else Ending.INCOMPLETE
            self._finish(tid, outcome, thread.thrown_at)

    def _finish(
        self, tid: int, outcome: Ending, now: int, read: Callable[[], Value | None] = lambda: None
    ) -> None:
        thread = self._threads[tid]
        call, trace_log = thread.open.pop(), self._trace_log
        function, nanoseconds = call.function, max(now - call.started, 0)
        uncounted = thread.counted.add(function.name, call.mark, outcome, nanoseconds)
        trace_log.stats(function.name).end(outcome, nanoseconds, uncounted)
        if not thread.open:
            del self._threads[tid]
        if not (call.id or trace_log.is_notable(function.name, outcome, nanoseconds)):
            trace_log.dropped(1)
            return
        seconds = None if outcome is Ending.INCOMPLETE else nanoseconds / 1e9
        when = self._traced.pid, tid, self._epoch + call.started / 1e9, seconds
        thrown = thread.thrown if outcome is Ending.EXCEPTION else ("", "")
        result = read()
        if result and not self._is_computed(call):
            result = Value(result.name, result.type, Status.OPTIMIZED_OUT, note=conventions.UNUSED)
        place = None if function.selector is clicks.CLICK else self.place_of(call.caller)
        head = call.id or trace_log.new_id(), call.parent, function.name, *when, outcome
        meaning = function.selector.meaning(outcome, result)
        trace_log.record(Call(*head, call.arguments(), result, *thrown, place, meaning))

    def _is_computed(self, call: OpenCall) -> bool:
        image, prototype = self._traced.image, call.function.prototype
        if prototype is None or not call.function.may_drop_its_result:
            return True
        return conventions.uses(prototype, self._code_at(call.caller), image.pointer_size)

    def _place_of(self, address: int) -> Caller:
        frame = self._traced.unwinder().place(address - 1)
        return Caller(frame.function or frame.module, frame.file, frame.line)


def _is_thrown_out(stack_pointer: int, thrown_at: int, call: OpenCall) -> bool:
    return call.slot < stack_pointer and call.started < thrown_at
