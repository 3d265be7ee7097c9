"""The calls that an agent tells of, on their way into the ledger.

An agent sends `enter` and `leave` for the calls within the rate limit, and for the others only
`tallies`. What has not left when the agent or the trace ends is incomplete.
"""

import dataclasses
from collections import Counter

from invivo.core.calls import Call, Caller, CallStats, Ending
from invivo.core.values import value_from_data
from invivo.engines.channel import Message
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.api.tracing import Selector
from invivo.targets.runtimes.base.decoding import Decoder

_MAX_REMEMBERED = 20_000


class AgentCalls:
    def __init__(self, trace_log: TraceLog, pid: int, decoder: Decoder) -> None:
        self.trace_log = trace_log
        # Each that was ever sent, since the agent names one by its position.
        self.selectors: list[Selector] = []
        self._pid = pid
        self._decoder = decoder
        self._open: dict[int, tuple[Call, Selector]] = {}
        self._unseen: dict[int, int] = {}
        self._callers: dict[tuple[object, ...], Caller] = {}
        self._dropped = 0

    def hear(self, event: Message) -> None:
        match event["event"]:
            case "traced":
                label = self.selectors[event["selector"]].label
                self.trace_log.placed(label, event["function"], event["engine"])
            case "enter":
                self._enter(event)
            case "leave" if event["key"] in self._open:
                self._leave(event)
            case "tallies":
                self._count(event["tallies"])
            case "trace_note":
                self.trace_log.note(event["text"])

    def end(self, is_abrupt: bool) -> None:
        if is_abrupt and self._dropped:
            self.trace_log.note(f"process {self._pid} ended abruptly, so its counts may be short")
        while self._open:
            self.trace_log.record(self._open.popitem()[1][0])

    def _enter(self, event: Message) -> None:
        call = Call(
            self.trace_log.new_id(),
            self._id_of(event["parent"]),
            event["function"],
            self._pid,
            event["thread"],
            event["time"],
            None,
            Ending.INCOMPLETE,
            tuple(map(value_from_data, event["arguments"])),
            caller=self._caller(event["caller"]) if event["caller"] else None,
        )
        self.trace_log.tally(call.function).entered += 1
        self._open[event["key"]] = call, self.selectors[event["selector"]]

    def _leave(self, event: Message) -> None:
        (call, selector), outcome = self._open.pop(event["key"]), Ending(event["outcome"])
        self.trace_log.tally(call.function).end(outcome, event["ns"])
        if not self.trace_log.allowance.take():
            self.trace_log.dropped(1)
            return
        result = value_from_data(event["result"]) if event.get("result") else None
        ended = dataclasses.replace(
            call,
            seconds=None if outcome is Ending.INCOMPLETE else event["ns"] / 1e9,
            outcome=outcome,
            result=result,
            exception=event.get("exception", ""),
            message=event.get("message", ""),
            meaning=selector.meaning(outcome, result),
            yields=event.get("yields", 0),
        )
        self.trace_log.record(ended)

    def _count(self, tallies: dict[str, Message]) -> None:
        for function, data in tallies.items():
            buckets = Counter({int(bucket): count for bucket, count in data["buckets"].items()})
            self.trace_log.counted(function, self, CallStats(**{**data, "buckets": buckets}))
        total = sum(each["entered"] for each in tallies.values())
        self.trace_log.dropped(total - self._dropped)
        self._dropped = total

    def _id_of(self, key: int | None) -> int | None:
        if key is None or key in self._open:
            return key and self._open[key][0].id
        if len(self._unseen) >= _MAX_REMEMBERED:
            self._unseen.clear()
        return self._unseen.get(key) or self._unseen.setdefault(key, self.trace_log.new_id())

    def _caller(self, data: Message) -> Caller:
        key = tuple(data.values())
        if key not in self._callers:
            if len(self._callers) >= _MAX_REMEMBERED:
                self._callers.clear()
            frame = self._decoder.frame(data)
            self._callers[key] = Caller(frame.function, frame.file, frame.line)
        return self._callers[key]
