"""The answers of `events`, and of the tools that feed it."""

import time

from invivo.answers.formatting import inline, optional
from invivo.answers.traces import call_line
from invivo.core.events import MAX_SHOWN, VALUE_BYTES, Event, EventKind, EventPage
from invivo.core.text import Page, clip, count, render
from invivo.diagnose.capture import LARGEST_EVENT, TOKEN_VARIABLE, URL_VARIABLE, CaptureEndpoint
from invivo.diagnose.logs import Following

_CALL_WIDTH = 1000


@render.register
def _(result: EventPage, page: Page) -> None:
    if result.history_lost:
        page.add("history_lost: older events are gone, or the cursor is from another server")
    # The cursor comes first, so that no cut can take it.
    page.add(f"cursor={result.cursor}" + (" (more follow)" if result.more else ""))
    page.add(*map(_numbered_line if result.numbered else event_line, result.events))
    if not result.events:
        page.add("no new events")


@render.register
def _(result: Event, page: Page) -> None:
    page.add(_numbered_line(result))


@render.register
def _(result: Following, page: Page) -> None:
    page.add_notes(result.notes)
    logs = count(len(result.logs), "log")
    page.add(f"following {logs}; `events` has the lines: cursor={result.cursor}")
    page.add(*(f"  {page.path(path)} as {target}" for path, target in result.logs))


@render.register
def _(result: CaptureEndpoint, page: Page) -> None:
    page.add(
        f"POST a JSON object of at most {LARGEST_EVENT >> 20} MiB to {result.url}",
        f"with the header Authorization: Bearer {result.token}",
        f"`events` has what {result.target} sends: cursor={result.cursor}",
    )
    page.add_notes([f"what invivo starts finds both in {URL_VARIABLE} and {TOKEN_VARIABLE}"])


def _numbered_line(event: Event) -> str:
    return f"{event.number}. {event_line(event)}"


def event_line(event: Event) -> str:
    clock = time.strftime("%H:%M:%S", time.localtime(event.time))
    return f"{clock} {event.target} {event_gist(event)}"


def event_gist(event: Event, call_width: int = _CALL_WIDTH) -> str:
    if call := event.call:
        within = f" in c{call.parent}" if call.parent is not None else ""
        thread = f"   thread {call.thread}" if str(call.thread) != event.target else ""
        return f"call c{call.id}{within} {call_line(call, call_width)}{thread}"
    if event.kind is EventKind.NOTE:
        cited = ", ".join(map(str, event.cites))
        return f"note (a judgement, not an observation; cites {cited}) | {event.text}"
    what = event.summary if event.kind is EventKind.OUTPUT else f"{event.kind} {event.summary}"
    return what.rstrip() + event_content(event)


def event_content(event: Event) -> str:
    # A character can take three bytes.
    width = VALUE_BYTES // 3 - 3
    values = (clip(f"{each.name} = {inline(each, 60)}", width) for each in event.values)
    text = optional(" | {}", event.text[:MAX_SHOWN])
    if len(event.text) > MAX_SHOWN:
        text += f"… (of {len(event.text):,} characters)"
    return "".join(f"   {each}" for each in values) + text
