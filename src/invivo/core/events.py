"""A bounded log of what happened. The caller owns the cursor, so readers never disturb others."""

import asyncio
import bisect
import heapq
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum

from invivo.core.calls import Call, Caller
from invivo.core.errors import Code, InvivoError
from invivo.core.redaction import TARGET_TEXT
from invivo.core.text import cost
from invivo.core.values import Value, weight

VALUE_BYTES = 240
# Characters of an event's text that an answer shows. Its JSON form has them all.
MAX_SHOWN = 4096
_LINE_OVERHEAD = 56
_CALL_OVERHEAD = 80


class EventKind(StrEnum):  # noqa: D101 - a docstring would get into the schema of `events`
    START = "start"
    OUTPUT = "output"
    FAULT = "fault"
    EXIT = "exit"
    STOP = "stop"
    PROBE = "probe"
    CHANGE = "change"
    ATTACH = "attach"
    DETACH = "detach"
    CALL = "call"
    DROPPED = "dropped"
    LOG = "log"
    CAPTURE = "capture"
    NOTE = "note"
    REQUEST = "request"
    ACTION = "action"


_RATE_LIMITED = {EventKind.CALL, EventKind.LOG, EventKind.CAPTURE, EventKind.REQUEST}


@dataclass(frozen=True, slots=True)
class Event:
    """One entry of the event log. `summary` is invivo's text, and `text` is the target's."""

    number: int
    time: float
    target: str
    kind: EventKind
    summary: str = ""
    text: str = field(default="", metadata=TARGET_TEXT)
    values: tuple[Value, ...] = ()
    call: Call | None = None
    # The events that a note cites.
    cites: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        """An upper bound on the bytes that it takes in an answer."""
        size = cost(self.summary + self.text) + _LINE_OVERHEAD + VALUE_BYTES * len(self.values)
        if call := self.call:
            caller = call.caller or Caller()
            size += cost(call.function, call.exception, call.message, call.meaning, caller.file)
            size += _CALL_OVERHEAD if caller.file else _CALL_OVERHEAD + len(caller.function)
            size += sum(map(weight, filter(None, (*call.arguments, call.result))))
        return size + 10 * len(self.cites)


@dataclass(frozen=True)
class EventPage:
    """The events that one read returns, and the cursor for the next read."""

    events: tuple[Event, ...]
    cursor: str
    more: bool
    history_lost: bool
    # Whether the text shows each event's number, which `note` and sub-agents cite.
    numbered: bool = False


@dataclass(frozen=True)
class EventQuery:
    """Which events to read, and how many."""

    cursor: str | None = None
    target: str | None = None
    kinds: Collection[EventKind] = ()
    limit: int = 100
    max_bytes: int = 1 << 20
    contains: str = ""
    # An event can be logged before its secret is known, and a search must not find that.
    as_shown: Callable[[Event], Event] | None = None


class _IdQueue:
    """Ascending event numbers, of which the lowest are dropped."""

    def __init__(self) -> None:
        self.numbers: list[int] = []
        self._gone = 0

    def drop_lowest(self) -> None:
        self._gone += 1
        if 2 * self._gone >= len(self.numbers):
            del self.numbers[: self._gone]
            self._gone = 0

    def upwards(self, start: int) -> Iterator[int]:
        first = bisect.bisect_left(self.numbers, start, self._gone)
        return (self.numbers[each] for each in range(first, len(self.numbers)))

    def highest(self, count: int) -> list[int]:
        return self.numbers[max(len(self.numbers) - count, self._gone) :]


class EventLog:
    """The recent events of all targets. Only the event loop's thread may use it."""

    def __init__(
        self, epoch: str | None = None, max_events: int = 100_000, max_bytes: int = 48 << 20
    ) -> None:
        self._epoch = epoch or secrets.token_hex(2)
        self._max_events = max_events
        self._max_bytes = max_bytes
        self._events: dict[int, Event] = {}
        # The numbers for each target and kind, so that a page costs the same in a long log.
        self._queues: dict[str, dict[EventKind, _IdQueue]] = defaultdict(
            lambda: defaultdict(_IdQueue)
        )
        self._oldest = self._next = 1
        self._bytes = 0
        self._grown = asyncio.Event()

    def add(
        self,
        target: str,
        kind: EventKind,
        summary: str = "",
        text: str = "",
        at: float = 0,
        values: tuple[Value, ...] = (),
        call: Call | None = None,
        cites: tuple[int, ...] = (),
    ) -> Event:
        at = at or time.time()
        event = Event(self._next, at, target, kind, summary, text, values, call, cites)
        self._events[event.number] = event
        self._queues[target][kind].numbers.append(event.number)
        self._next += 1
        self._bytes += event.size
        while len(self._events) > self._max_events or self._bytes > self._max_bytes:
            self._drop_oldest()
        self._grown.set()
        return event

    def get(self, number: int) -> Event | None:
        return self._events.get(number)

    async def wait(self, query: EventQuery, seconds: float) -> EventPage:
        """Like `read`, but wait up to `seconds` for a first matching event."""
        page = self.read(query)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not page.events and not page.history_lost:
                    self._grown.clear()
                    await self._grown.wait()
                    page = self.read(replace(query, cursor=page.cursor))
        return page

    @property
    def mark(self) -> int:
        """The number of the next event, for `since`."""
        return self._next

    @property
    def cursor(self) -> str:
        """A cursor that skips all events so far."""
        return f"{self._epoch}:{self._next - 1}"

    def knows(self, target: str) -> bool:
        return target in self._queues

    def since(self, mark: int, target: str, kinds: Collection[EventKind]) -> list[Event]:
        return list(self._upwards(mark, target, kinds))

    def last(self, target: str, kinds: Collection[EventKind], count: int) -> list[Event]:
        numbers = (x for queue in self._matching(target, kinds) for x in queue.highest(count))
        return [self._events[each] for each in sorted(numbers)[-count:]]

    def read(self, query: EventQuery) -> EventPage:
        start, lost = self._position(query.cursor)
        found: list[Event] = []
        room = query.max_bytes
        # A reader of calls or lines must also learn that some were dropped.
        kinds = set(query.kinds)
        if kinds & _RATE_LIMITED:
            kinds.add(EventKind.DROPPED)
        for event in self._upwards(start, query.target, kinds):
            if query.contains and not _mentions(event, query.contains):
                continue
            shown = query.as_shown(event) if query.contains and query.as_shown else None
            if shown and not _mentions(shown, query.contains):
                continue
            room -= event.size
            if found and (len(found) == query.limit or room < 0):
                return EventPage(tuple(found), f"{self._epoch}:{event.number - 1}", True, lost)
            found.append(event)
        return EventPage(tuple(found), self.cursor, False, lost)

    def _drop_oldest(self) -> None:
        dropped = self._events.pop(self._oldest)
        self._bytes -= dropped.size
        self._oldest += 1
        queues = self._queues[dropped.target]
        queues[dropped.kind].drop_lowest()
        if not queues[dropped.kind].numbers:
            del queues[dropped.kind]
        if not queues:
            del self._queues[dropped.target]

    def _matching(self, target: str | None, kinds: Collection[EventKind]) -> list[_IdQueue]:
        targets = self._queues.values() if target is None else [self._queues.get(target, {})]
        return [x for each in targets for kind, x in each.items() if not kinds or kind in kinds]

    def _upwards(
        self, start: int, target: str | None, kinds: Collection[EventKind]
    ) -> Iterator[Event]:
        numbers: Iterable[int] = range(max(start, self._oldest), self._next)
        if target is not None or kinds:
            numbers = heapq.merge(*(x.upwards(start) for x in self._matching(target, kinds)))
        return map(self._events.__getitem__, numbers)

    def _position(self, cursor: str | None) -> tuple[int, bool]:
        """The first number to read, and whether something before it is lost to this reader."""
        if not cursor:
            return self._oldest, self._oldest > 1
        epoch, seen = split_cursor(cursor)
        if epoch == self._epoch and self._oldest <= seen + 1 <= self._next:
            return seen + 1, False
        return self._oldest, True


def split_cursor(cursor: str) -> tuple[str, int]:
    """Return the log's epoch, and the number of the last event that was read."""
    epoch, _, seen = cursor.rpartition(":")
    if not epoch or not seen.isdecimal() or len(seen) > 18:
        next_step = "Pass the one from the last answer, or none to start afresh"
        raise InvivoError(Code.BAD_ARGUMENTS, "that is not a cursor", next_step)
    return epoch, int(seen)


def _mentions(event: Event, text: str) -> bool:
    def holds(value: Value | None) -> bool:
        return value is not None and (text in value.text or any(map(holds, value.children)))

    if event.kind is EventKind.DROPPED or text in event.summary or text in event.text:
        return True
    if call := event.call:
        words = (call.function, call.exception, call.message, call.meaning, call.outcome)
        return any(text in x for x in words) or any(map(holds, (*call.arguments, call.result)))
    return any(map(holds, event.values))
