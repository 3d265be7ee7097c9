"""The answer of `events`."""

import time

from invivo.core.events import Event, EventKind, EventPage
from invivo.core.text import Page, render


@render.register
def _(result: EventPage, page: Page) -> None:
    if result.history_lost:
        page.add("history_lost: older events are gone, or the cursor is from another server")
    # The cursor comes first, so that no cut can take it.
    page.add(f"cursor={result.cursor}" + (" (more follow)" if result.more else ""))
    page.add(*map(_line, result.events))
    if not result.events:
        page.add("no new events")


def _line(event: Event) -> str:
    clock = time.strftime("%H:%M:%S", time.localtime(event.time))
    what = event.summary if event.kind is EventKind.OUTPUT else f"{event.kind} {event.summary}"
    return f"{clock} {event.target} {what}".rstrip() + f" | {event.text}" * bool(event.text)
