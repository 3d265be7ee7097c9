"""The events that invivo's agents send, and the one place that decodes them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from invivo.core.calls import Caller, CallStats, Ending
from invivo.core.values import Value, value_from_data
from invivo.targets.api.control import BoundProbe, Hit, Probe, Reason, Stop
from invivo.targets.api.runtime import RuntimeFailure
from invivo.targets.runtimes.base.decoding import Data, Decoder

_MAX_CALLERS = 20_000


@dataclass(frozen=True)
class Stopped:
    """The program has stopped. `call` is as in `StopRecord`."""

    stop: Stop
    call: object


@dataclass(frozen=True)
class Failed:
    """An exception was not caught, or a test failed."""

    failures: Sequence[RuntimeFailure]


@dataclass(frozen=True)
class ProbesPlaced:
    """Probes were bound. An agent also lists them all when its program exits."""

    placements: Sequence[BoundProbe]
    is_exiting: bool


@dataclass(frozen=True)
class Noted:
    """A note for the report, or for the summary of the trace."""

    text: str
    is_for_trace: bool


@dataclass(frozen=True)
class FunctionTraced:
    """A function matched the selector with this number."""

    selector: int
    function: str
    engine: str


@dataclass(frozen=True)
class CallEntered:
    """A traced call began. `key` and `parent` are the agent's own numbers for calls."""

    key: int
    parent: int | None
    selector: int
    function: str
    thread: int
    time: float
    arguments: tuple[Value, ...]
    caller: Caller | None
    is_read_at_end: bool


@dataclass(frozen=True)
class CallLeft:
    """The traced call with this `key` ended."""

    key: int
    outcome: Ending
    nanoseconds: int
    result: Value | None
    exception: str
    message: str
    yields: int
    uncounted_ns: int | None  # Its share of the total, from an agent that counts some calls itself.


@dataclass(frozen=True)
class CallsCounted:
    """The totals, for each function, of the calls that were past the rate limit."""

    stats: Mapping[str, CallStats]


TraceEvent = FunctionTraced | CallEntered | CallLeft | CallsCounted
# A `Hit` is of a probe that does not stop.
AgentEvent = Hit | Stopped | Failed | ProbesPlaced | Noted | TraceEvent


class EventDecoder:
    """Decodes the events of one agent. `failures_of` decodes the record of a failure."""

    def __init__(
        self, decoder: Decoder, pid: int, failures_of: Callable[[Data], Sequence[RuntimeFailure]]
    ) -> None:
        self._decoder = decoder
        self._pid = pid
        self._failures_of = failures_of
        self._callers: dict[tuple[object, ...], Caller] = {}

    def decode(self, event: Data, inserted: Mapping[int, Probe]) -> AgentEvent:
        match kind := event["event"]:
            case "enter":
                return self._entered(event)
            case "leave":
                return _left(event)
            case "hit":
                return self._decoder.hit(event["hit"])
            case "stop":
                return self.stopped(event["stop"])
            case "failure":
                return Failed(self._failures_of(event["failure"]))
            case "placements" | "exiting":
                return ProbesPlaced(self.bound(event["placements"], inserted), kind == "exiting")
            case "note" | "trace_note":
                return Noted(event["text"], kind == "trace_note")
            case "traced":
                return FunctionTraced(event["selector"], event["function"], event["engine"])
            case "stats":
                return CallsCounted({name: _stats(x) for name, x in event["stats"].items()})
        raise ValueError(f"an agent sent the unknown event {kind}")

    def stopped(self, data: Data) -> Stopped:
        hit = self._decoder.hit(data["hit"]) if data.get("hit") else None
        stop = Stop(
            0,
            Reason.PROBE if hit else Reason(data.get("reason", Reason.PAUSE)),
            self._pid,
            self._decoder.thread(data["thread"]),
            hit,
            returned=value_from_data(data["returned"]) if data.get("returned") else None,
            notes=tuple(data.get("notes", ())),
        )
        return Stopped(stop, data.get("call"))

    def bound(self, placements: Sequence[Data], inserted: Mapping[int, Probe]) -> list[BoundProbe]:
        return [
            BoundProbe(
                each["id"],
                inserted[each["id"]],
                tuple(map(self._decoder.frame, each["places"])),
                each.get("watching", ""),
                each.get("pending", ""),
                each["count"],
            )
            for each in placements
            if each["id"] in inserted
        ]

    def _entered(self, event: Data) -> CallEntered:
        return CallEntered(
            event["key"],
            event["parent"],
            event["selector"],
            event["function"],
            event["thread"],
            event["time"],
            tuple(map(value_from_data, event["arguments"])),
            self._caller(event["caller"]) if event["caller"] else None,
            event.get("is_read_at_end", False),
        )

    def _caller(self, data: Data) -> Caller:
        key = tuple(data.values())
        if key not in self._callers:
            if len(self._callers) >= _MAX_CALLERS:
                self._callers.clear()
            frame = self._decoder.frame(data)
            self._callers[key] = Caller(frame.function, frame.file, frame.line)
        return self._callers[key]


def _left(event: Data) -> CallLeft:
    return CallLeft(
        event["key"],
        Ending(event["outcome"]),
        event["ns"],
        value_from_data(event["result"]) if event.get("result") else None,
        event.get("exception", ""),
        event.get("message", ""),
        event.get("yields", 0),
        event.get("uncounted_ns"),
    )


def _stats(data: Data) -> CallStats:
    buckets = Counter({int(bucket): count for bucket, count in data["buckets"].items()})
    return CallStats(**{**data, "buckets": buckets})
