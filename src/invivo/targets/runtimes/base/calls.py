"""Writes the calls that an agent reports into the trace log."""

import dataclasses
from typing import NamedTuple

from invivo.core.calls import Call, CountedTime, Ending
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.api.tracing import Selector
from invivo.targets.runtimes.base import events

_MAX_UNSEEN = 20_000


class _OpenCall(NamedTuple):
    call: Call
    selector: Selector
    counted: CountedTime  # That of its outermost traced caller.
    mark: int


class AgentCalls:
    """The open calls of one agent. One that is open when the agent or trace ends is incomplete."""

    def __init__(self, trace_log: TraceLog, pid: int) -> None:
        self.trace_log = trace_log
        # Each that was ever sent, since the agent names one by its position.
        self.selectors: list[Selector] = []
        self._pid = pid
        self._open: dict[int, _OpenCall] = {}
        self._unseen: dict[int, int] = {}
        self._dropped = 0

    def handle_event(self, event: events.TraceEvent) -> None:
        match event:
            case events.CallEntered():
                self._enter(event)
            case events.CallLeft() if event.key in self._open:
                self._leave(event)
            case events.FunctionTraced(selector, function, engine):
                self.trace_log.placed(self.selectors[selector].label, function, engine)
            case events.CallsCounted(stats):
                for function, counted in stats.items():
                    self.trace_log.counted(function, self, counted)
                total = sum(each.entered for each in stats.values())
                self.trace_log.dropped(max(total - self._dropped, 0))
                self._dropped = max(total, self._dropped)

    def end(self, is_abrupt: bool) -> None:
        if is_abrupt and self._dropped:
            self.trace_log.note(f"process {self._pid} ended abruptly, so its counts may be short")
        while self._open:
            self.trace_log.record(self._open.popitem()[1].call)

    def _enter(self, event: events.CallEntered) -> None:
        call = Call(
            self.trace_log.new_id(),
            self._id_of(event.parent),
            event.function,
            self._pid,
            event.thread,
            event.time,
            None,
            Ending.INCOMPLETE,
            event.arguments,
            caller=event.caller,
            is_read_at_end=event.is_read_at_end,
        )
        self.trace_log.stats(call.function).entered += 1
        counted = self._open[event.parent].counted if event.parent in self._open else CountedTime()
        selector = self.selectors[event.selector]
        self._open[event.key] = _OpenCall(call, selector, counted, counted.mark(call.function))

    def _leave(self, event: events.CallLeft) -> None:
        call, selector, counted, mark = self._open.pop(event.key)
        trace_log, ending = self.trace_log, (event.outcome, event.nanoseconds)
        uncounted = event.uncounted_ns
        if uncounted is None:
            uncounted = counted.add(call.function, mark, *ending)
        trace_log.stats(call.function).end(*ending, uncounted)
        if not (trace_log.rate_limiter.take() or trace_log.is_notable(call.function, *ending)):
            trace_log.dropped(1)
            return
        ended = dataclasses.replace(
            call,
            seconds=None if event.outcome is Ending.INCOMPLETE else event.nanoseconds / 1e9,
            outcome=event.outcome,
            result=event.result,
            exception=event.exception,
            message=event.message,
            meaning=selector.meaning(event.outcome, event.result),
            yields=event.yields,
        )
        self.trace_log.record(ended)

    def _id_of(self, key: int | None) -> int | None:
        """The id of a parent call. One that the agent only counted gets an id too."""
        if key is None:
            return None
        if key in self._open:
            return self._open[key].call.id
        if len(self._unseen) >= _MAX_UNSEEN:
            self._unseen.clear()
        if key not in self._unseen:
            self._unseen[key] = self.trace_log.new_id()
        return self._unseen[key]
