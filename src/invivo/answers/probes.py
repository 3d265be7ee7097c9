"""Probes as they are bound, and the table of their hits in a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from invivo.answers.formatting import inline
from invivo.answers.frames import caveats, place
from invivo.core.text import Page, clip, count, render
from invivo.targets.api.control import BoundProbe, Hit, ProbeLog

_PLACES = 3
_CELL_WIDTH = 60


@dataclass(frozen=True)
class ProbeList:
    probes: tuple[BoundProbe, ...]


@render.register
def _(result: ProbeList, page: Page) -> None:
    page.add_notes(caveats((x for each in result.probes for x in each.places), values_shown=False))
    page.add(count(len(result.probes), "probe"))
    page.add(*(f"  {probe_line(each, page)}" for each in result.probes))


def probe_line(bound: BoundProbe, page: Page) -> str:
    probe = bound.probe
    places = [place(each, page) for each in bound.places[:_PLACES]]
    places += [f"{len(bound.places) - _PLACES} more places"] * (len(bound.places) > _PLACES)
    where = " and ".join(places) or probe.where
    asked = probe.where.rpartition(":")[2]
    if asked.isdecimal() and bound.places and all(each.line != int(asked) for each in bound.places):
        where += f" (line {asked} has no code)"
    parts = [
        f"changes {probe.changes}" * bool(probe.changes),
        f"({bound.watching})" * bool(probe.changes and bound.watching),
        f"throws {probe.throws}" * bool(probe.throws),
        "from" * bool(probe.changes and where),
        where,
        f"when {clip(probe.when, 100)}" * bool(probe.when),
        f"from hit {probe.hits}" * (probe.hits > 1),
    ]
    state = f"pending: {bound.pending}" if bound.pending else count(bound.count, "hit")
    return f"{bound.id} {' '.join(filter(None, parts))}: {state}"


def table(log: ProbeLog, page: Page, most_rows: int) -> list[str]:
    head = f"probe {probe_line(log.probe, page)}" + ", then taken out" * log.retired
    hits = list(log.hits)
    del hits[most_rows * 2 // 3 : max(len(hits) - most_rows // 3, 0)]
    if not hits:
        return [head]
    several_threads = len({each.thread for each in hits}) > 1
    several_places = (
        not log.probe.probe.where or len(log.probe.places) > 1 or bool(log.probe.probe.changes)
    )
    rows = [_cells(each, page, several_threads, several_places) for each in hits]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    grid = _aligned([columns, *([row.get(name, "") for name in columns] for row in rows)])
    lines = [head, grid[0]]
    for before, hit, line in zip([hits[0], *hits], hits, grid[1:], strict=False):
        lines += ["  …"] * (hit.number - before.number > 1) + [line]
    return lines


def _cells(hit: Hit, page: Page, with_thread: bool, with_place: bool) -> dict[str, str]:
    cells = {"hit": str(hit.number)} | ({"thread": str(hit.thread)} if with_thread else {})
    if hit.before and hit.after:
        cells["change"] = f"{inline(hit.before, _CELL_WIDTH)} → {inline(hit.after, _CELL_WIDTH)}"
    if hit.thrown:
        cells["thrown"] = clip(hit.thrown + f": {hit.message}" * bool(hit.message), 2 * _CELL_WIDTH)
    # The space keeps a variable called `hit` apart from the column of that name.
    cells |= {f"{clip(x.name, _CELL_WIDTH)} ": inline(x, _CELL_WIDTH) for x in hit.values}
    if with_place and hit.frame:
        cells["where"] = place(hit.frame, page)
    return cells | ({"`when` cannot be evaluated": hit.problem} if hit.problem else {})


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
