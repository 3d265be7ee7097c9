"""What is pushed to a page: the state, and whatever is new."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import invivo
from invivo.answers.events import event_content
from invivo.answers.formatting import command_line
from invivo.answers.reports import headline
from invivo.answers.traces import call_line
from invivo.core.dispatcher import Dispatcher
from invivo.core.errors import InvivoError
from invivo.core.events import Event, EventKind, EventQuery
from invivo.core.progress import no_progress
from invivo.core.redaction import redact
from invivo.core.text import clip, escape, printable
from invivo.frontends.monitor.activity import Activity, Message
from invivo.frontends.monitor.report import tone
from invivo.tools.context import Context

_AT_ONCE = 500
_MAX_LISTED = 50
_ROW_WIDTH = 400
# A program can end without an event, and another server can add a report.
_POLL_S = 0.5
_GATHERING_S = 0.03


class Feed:
    """The stream of updates that each open page reads."""

    def __init__(self, dispatcher: Dispatcher[Context], activity: Activity) -> None:
        self._context = dispatcher.context(no_progress)
        self._activity = activity
        self._tools = [each.name for each in dispatcher.tools]
        self._stored: tuple[object, Message] = None, {}
        self.is_closing = False

    async def messages(self, cursor: str | None) -> AsyncIterator[Message]:
        """Yield updates. Each is made when the page can take it, so a slow page costs no memory."""
        log, activity = self._context.events, self._activity
        state, last_call, last_sample = None, 0, 0
        while not self.is_closing:
            activity.changed.clear()
            if (now := await self._state()) != state:
                yield {"state": (state := now)}
            if calls := activity.calls_after(last_call):
                last_call = max(each["stamp"] for each in calls)
                yield {"tools": calls, "forgotten": activity.forgotten_calls}
            if samples := activity.samples_after(last_sample):
                last_sample = samples[-1]["stamp"]
                yield {"samples": samples}
            page = log.read(EventQuery(cursor, limit=_AT_ONCE))
            cursor = page.cursor
            if page.events and "events" in self._tools:
                rows = list(map(_row, redact(page.events, self._context.redactor)))
                yield {"events": rows, "cursor": cursor}
            await (asyncio.sleep(0) if page.more else self._wait_for_change(cursor))

    async def _wait_for_change(self, cursor: str) -> None:
        waits: list[asyncio.Task[Any]] = [
            asyncio.create_task(self._context.events.wait(EventQuery(cursor, limit=1), _POLL_S)),
            asyncio.create_task(self._activity.changed.wait()),
        ]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for each in waits:
                each.cancel()
        await asyncio.sleep(_GATHERING_S)

    async def _state(self) -> Message:
        policy, targets = self._context.policy, self._context.targets
        listed = []
        for info in redact(targets.open_targets(), self._context.redactor):
            if "report" in info.kind:
                continue
            stop = await targets.stop_at(info.address)
            row = _fields(info, "address", "name", "kind", "state", "runtime")
            row["command"] = escape(command_line(info.command))
            row["controlled"] = targets.is_controlled(info.address)
            row["revision"] = stop and stop.revision
            listed.append(row)
        return {
            "version": invivo.__version__,
            "workspace": printable(str(policy.workspace)),
            "readOnly": policy.read_only,
            "tools": self._tools,
            # The manager's order changes with each use.
            "targets": sorted(listed, key=lambda each: (len(each["address"]), each["address"])),
            **await self._in_storage(),
        }

    async def _in_storage(self) -> Message:
        stamp = self._context.archive.stamp()
        if stamp != self._stored[0] or not self._stored[1]:
            self._stored = stamp, await asyncio.to_thread(self._read_storage)
        return self._stored[1]

    def _read_storage(self) -> Message:
        reports, changes = [], []
        with suppress(InvivoError):
            changes = [vars(each) for each in self._context.journal.recent(_MAX_LISTED)]
            for record in self._context.archive.recent(_MAX_LISTED):
                report = redact(record.report(), self._context.redactor)
                row = {"id": record.id, "time": report.started, "pid": str(report.pid)}
                row["headline"] = escape(headline(report))
                row["command"] = escape(command_line(report.command))
                reports.append(row | {"tone": tone(report)})
        return {"reports": reports, "changes": changes}


def _fields(item: object, *names: str) -> Message:
    return {name: getattr(item, name) for name in names}


def _row(event: Event) -> Message:
    row = {"n": event.number, **_fields(event, "time", "target", "kind")}
    is_text = event.kind in (EventKind.OUTPUT, EventKind.NOTE)
    if call := event.call:
        text = call_line(call, 60).partition("   ")[0]
        row["call"] = _fields(call, "id", "parent", "started", "seconds", "outcome")
        row["call"]["function"] = escape(clip(call.function, 200))
    elif is_text and event.summary in ("", "stdout", "stderr"):
        text = event.text
        row |= {"stream": event.summary, "cites": event.cites}
    else:
        text = (event.summary + event_content(event)).removeprefix(" | ")
    return row | {"text": escape(clip(text, _ROW_WIDTH).expandtabs(4))}
