"""The answer of `watch`."""

import time

from invivo.answers.formatting import inline
from invivo.core.text import Page, clip, render
from invivo.diagnose.watches import Changed, Watched

_WIDTH = 200


@render.register
def _(result: Watched, page: Page) -> None:
    page.add_notes(["read while running" if result.running else "the program is stopped"])
    if result.resync:
        page.add("resync: the cursor is too old or from another run, so this is the whole state")
    page.add(f"cursor={result.cursor}" + (" (more follow)" if result.more else ""))
    if result.changes is None:
        width = min(page.room // (4 * len(result.values)), _WIDTH)
        page.add(*(f"{clip(x.name, _WIDTH)} = {inline(x, width)}" for x in result.values))
    elif result.changes:
        page.add(*map(change_line, result.changes))
    else:
        page.add("no changes")


def change_line(change: Changed) -> str:
    clock = time.strftime("%H:%M:%S", time.localtime(change.time)) + f"{change.time % 1:.6f}"[1:3]
    before = f" (was {inline(change.before, _WIDTH // 2)})" if change.before else ""
    return f"{clock} {clip(change.after.name, _WIDTH)} = {inline(change.after, _WIDTH)}{before}"
