"""Probes as they are bound, and the table of their hits in a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from invivo.answers.formatting import inline, joined, optional
from invivo.answers.frames import caveats, place
from invivo.core.text import Page, clip, count, render
from invivo.targets.api.control import BoundProbe, Hit, ProbeLog

_PLACES = 3
_CELL_WIDTH = 60


@dataclass(frozen=True)
class ProbeList:
    """All probes of a target, as they are bound."""

    probes: tuple[BoundProbe, ...]


@render.register
def _(result: ProbeList, page: Page) -> None:
    page.add_notes(caveats((x for each in result.probes for x in each.places), values_shown=False))
    page.add(count(len(result.probes), "probe"))
    page.add(*(f"  {probe_line(each, page)}" for each in result.probes))


def probe_line(bound: BoundProbe, page: Page) -> str:
    probe = bound.probe
    places = [place(each, page) for each in bound.places[:_PLACES]]
    if len(bound.places) > _PLACES:
        places.append(f"{len(bound.places) - _PLACES} more places")
    where = " and ".join(places) or probe.where
    asked = probe.where.rpartition(":")[2]
    if asked.isdecimal() and bound.places and all(each.line != int(asked) for each in bound.places):
        where += f" (line {asked} has no code)"
    parts = [
        optional("changes {}", probe.changes),
        optional("({})", bound.watching) if probe.changes else "",
        optional("throws {}", probe.throws),
        optional("from {}", where) if probe.changes else where,
        optional("when {}", clip(probe.when, 100)),
        f"from hit {probe.hits}" if probe.hits > 1 else "",
    ]
    state = f"pending: {bound.pending}" if bound.pending else count(bound.count, "hit")
    return f"{bound.id} {joined(' ', *parts)}: {state}"


def table(log: ProbeLog, page: Page, most_rows: int) -> list[str]:
    head = f"probe {probe_line(log.probe, page)}{_ending(log)}"
    hits = list(log.hits)
    del hits[most_rows * 2 // 3 : max(len(hits) - most_rows // 3, 0)]
    if not hits:
        return [head]
    several_threads = len({each.thread for each in hits}) > 1
    probe = log.probe.probe
    several_places = not probe.where or len(log.probe.places) > 1 or bool(probe.changes)
    rows = [_cells(each, page, several_threads, several_places) for each in hits]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    grid = _aligned([columns, *([row.get(name, "") for name in columns] for row in rows)])
    lines = [head, grid[0]]
    for before, hit, line in zip([hits[0], *hits], hits, grid[1:], strict=False):
        if hit.number - before.number > 1:
            lines.append("  …")
        lines.append(line)
    return lines


def _ending(log: ProbeLog) -> str:
    """What a run's last word on a probe is. No hits can mean several things."""
    bound, probe = log.probe, log.probe.probe
    if bound.pending:
        return " (never bound)"
    if log.retired:
        return ", then taken out"
    if bound.count or log.hits:
        return ""
    if probe.changes:
        return " (no change was seen)" if bound.watching else " (the watch never began)"
    event = "thrown" if probe.throws else "returned from" if probe.is_at_return else "reached"
    return f" (bound, but never {event}{' with `when` true' if probe.when else ''})"


def _cells(hit: Hit, page: Page, with_thread: bool, with_place: bool) -> dict[str, str]:
    cells = {"hit": str(hit.number)}
    if with_thread:
        cells["thread"] = str(hit.thread)
    if hit.before and hit.after:
        cells["change"] = f"{inline(hit.before, _CELL_WIDTH)} → {inline(hit.after, _CELL_WIDTH)}"
    if hit.thrown:
        cells["thrown"] = clip(hit.thrown + optional(": {}", hit.message), 2 * _CELL_WIDTH)
    # The space keeps a variable called `hit` apart from the column of that name.
    cells |= {f"{clip(x.name, _CELL_WIDTH)} ": inline(x, _CELL_WIDTH) for x in hit.values}
    if with_place and hit.frame:
        cells["where"] = place(hit.frame, page)
    if hit.callers:
        cells["called from"] = " < ".join(place(each, page) for each in hit.callers)
    if hit.problem:
        cells["`when` cannot be evaluated"] = hit.problem
    return cells


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
