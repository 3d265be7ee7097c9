"""A bounded log of what happened. The caller owns the cursor, so readers never disturb others."""

import asyncio
import secrets
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum

from invivo.core.errors import Code, InvivoError
from invivo.core.redaction import TARGET_TEXT
from invivo.core.text import cost
from invivo.core.values import Value

VALUE_BYTES = 240
_LINE_OVERHEAD = 48


class EventKind(StrEnum):
    START = "start"
    OUTPUT = "output"
    FAULT = "fault"
    EXIT = "exit"
    STOP = "stop"
    PROBE = "probe"
    CHANGE = "change"
    ATTACH = "attach"
    DETACH = "detach"


@dataclass(frozen=True, slots=True)
class Event:
    """`summary` is in invivo's words; `text` is the target's."""

    number: int
    time: float
    target: str
    kind: EventKind
    summary: str = ""
    text: str = field(default="", metadata=TARGET_TEXT)
    values: tuple[Value, ...] = ()

    @property
    def size(self) -> int:
        """At least the bytes that it takes in an answer."""
        return cost(self.summary + self.text) + _LINE_OVERHEAD + VALUE_BYTES * len(self.values)


@dataclass(frozen=True)
class EventPage:
    events: tuple[Event, ...]
    cursor: str
    more: bool
    history_lost: bool


@dataclass(frozen=True)
class EventQuery:
    cursor: str | None = None
    target: str | None = None
    kinds: Collection[EventKind] = ()
    limit: int = 100
    max_bytes: int = 1 << 20


class EventLog:
    """Used from the event loop's thread only."""

    def __init__(
        self, epoch: str | None = None, max_events: int = 100_000, max_bytes: int = 32 << 20
    ) -> None:
        self._epoch = epoch or secrets.token_hex(2)
        self._max_events = max_events
        self._max_bytes = max_bytes
        self._events: dict[int, Event] = {}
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
    ) -> None:
        event = Event(self._next, at or time.time(), target, kind, summary, text, values)
        self._events[self._next] = event
        self._next += 1
        self._bytes += event.size
        while len(self._events) > self._max_events or self._bytes > self._max_bytes:
            dropped = self._events.pop(self._oldest)
            self._bytes -= dropped.size
            self._oldest += 1
        self._grown.set()

    async def wait(self, query: EventQuery, seconds: float) -> EventPage:
        """Like `read`, but wait up to `seconds` for a first matching event."""
        start, lost = self._position(query.cursor)
        page = self._page(start, lost, query)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not page.events and not page.history_lost:
                    self._grown.clear()
                    await self._grown.wait()
                    page = self._page(*self._position(page.cursor), query)
        return page

    @property
    def mark(self) -> int:
        """For `since`."""
        return self._next

    def since(self, mark: int, target: str, kinds: Collection[EventKind]) -> list[Event]:
        events = (self._events[number] for number in range(max(mark, self._oldest), self._next))
        return [each for each in events if each.target == target and each.kind in kinds]

    def read(self, query: EventQuery) -> EventPage:
        return self._page(*self._position(query.cursor), query)

    def _page(self, start: int, lost: bool, query: EventQuery) -> EventPage:
        found: list[Event] = []
        room = query.max_bytes
        for number in range(start, self._next):
            event = self._events[number]
            if query.target not in (None, event.target):
                continue
            if query.kinds and event.kind not in query.kinds:
                continue
            room -= event.size
            if found and (len(found) == query.limit or room < 0):
                return EventPage(tuple(found), f"{self._epoch}:{number - 1}", True, lost)
            found.append(event)
        return EventPage(tuple(found), f"{self._epoch}:{self._next - 1}", False, lost)

    def _position(self, cursor: str | None) -> tuple[int, bool]:
        """The first number to read, and whether something before it is lost to this reader."""
        if not cursor:
            return self._oldest, self._oldest > 1
        epoch, _, seen = cursor.rpartition(":")
        if not epoch or not seen.isdecimal() or len(seen) > 18:
            raise InvivoError(
                Code.BAD_ARGUMENTS,
                "that is not a cursor",
                "Pass the one from the last answer, or none to start at the oldest event",
            )
        if epoch == self._epoch and self._oldest <= int(seen) + 1 <= self._next:
            return int(seen) + 1, False
        return self._oldest, True
