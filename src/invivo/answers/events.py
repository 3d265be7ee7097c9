"""The answer of `events`."""

import time

from invivo.answers.spelling import inline
from invivo.core.events import VALUE_BYTES, Event, EventKind, EventPage
from invivo.core.text import Page, clip, render


@render.register
def _(result: EventPage, page: Page) -> None:
    if result.history_lost:
        page.add("history_lost: older events are gone, or the cursor is from another server")
    # The cursor comes first, so that no cut can take it.
    page.add(f"cursor={result.cursor}" + (" (more follow)" if result.more else ""))
    page.add(*map(event_line, result.events))
    if not result.events:
        page.add("no new events")


def event_line(event: Event) -> str:
    clock = time.strftime("%H:%M:%S", time.localtime(event.time))
    what = event.summary if event.kind is EventKind.OUTPUT else f"{event.kind} {event.summary}"
    return f"{clock} {event.target} {what}".rstrip() + event_content(event)


def event_content(event: Event) -> str:
    # A character can take three bytes.
    width = VALUE_BYTES // 3 - 3
    values = (clip(f"{each.name} = {inline(each, 60)}", width) for each in event.values)
    return "".join(f"   {each}" for each in values) + f" | {event.text}" * bool(event.text)
