"""The answers of `events`, of the tools that feed it, and of `watch`."""

import time

from invivo.answers.formatting import inline, optional
from invivo.answers.traces import call_line
from invivo.core.events import MAX_SHOWN, VALUE_BYTES, Event, EventKind, EventPage
from invivo.core.text import Page, clip, count, render
from invivo.diagnose.capture import LARGEST_EVENT, TOKEN_VARIABLE, URL_VARIABLE, CaptureEndpoint
from invivo.diagnose.logs import Following
from invivo.diagnose.watches import Changed, Watched

_CALL_WIDTH = 1000
_WATCH_WIDTH = 200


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


@render.register
def _(result: Watched, page: Page) -> None:
    page.add_notes(["read while running" if result.running else "the program is stopped"])
    if result.resync:
        page.add("resync: the cursor is too old or from another run, so this is the whole state")
    page.add(f"cursor={result.cursor}" + (" (more follow)" if result.more else ""))
    if result.changes is None:
        width = min(page.room // (4 * len(result.values)), _WATCH_WIDTH)
        page.add(*(f"{clip(x.name, _WATCH_WIDTH)} = {inline(x, width)}" for x in result.values))
    elif result.changes:
        page.add(*map(change_line, result.changes))
    else:
        page.add("no changes")


def change_line(change: Changed) -> str:
    clock = time.strftime("%H:%M:%S", time.localtime(change.time)) + f"{change.time % 1:.6f}"[1:3]
    before = f" (was {inline(change.before, _WATCH_WIDTH // 2)})" if change.before else ""
    name = clip(change.after.name, _WATCH_WIDTH)
    return f"{clock} {name} = {inline(change.after, _WATCH_WIDTH)}{before}"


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
