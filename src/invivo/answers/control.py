"""The answers of `launch`, `control`, `set_value`, `undo` and `debugger_command`."""

from dataclasses import dataclass, field
from typing import Literal

from invivo.answers.events import event_content
from invivo.answers.formatting import inline, optional
from invivo.answers.frames import caveats, frame_line, user_stack, values_line
from invivo.answers.probes import probe_line
from invivo.answers.traces import Traced
from invivo.core.events import Event, EventKind
from invivo.core.journal import Change, State
from invivo.core.redaction import SOURCE_CODE
from invivo.core.text import Page, clip, count, render
from invivo.core.values import Value
from invivo.diagnose.differences import Difference
from invivo.targets.api.control import BoundProbe, Hit, Reason, Stop
from invivo.targets.api.model import TargetInfo
from invivo.targets.api.report import Report

_REASONS = {Reason.TRAP: "the program's own trap, not a probe; `continue` goes on after it"}
_FRAMES = 4
_CHANGES_WIDTH = 220


@dataclass(frozen=True)
class Progressed:
    """Where a controlled target is now.

    `changed` is None if the frame is a new one. `meanwhile` has the last output and probe events,
    and `missed` counts those before them. `launch` sets `launched`, `probes` and `traced`.
    """

    state: Literal["stopped", "running", "ended"]
    stop: Stop | None = None
    changed: tuple[Difference, ...] | None = None
    report: Report | None = None
    how: str = ""
    meanwhile: tuple[Event, ...] = ()
    missed: int = 0
    launched: TargetInfo | None = None
    probes: tuple[BoundProbe, ...] = ()
    traced: Traced | None = None
    note: str = ""  # About a program that is running.


@dataclass(frozen=True)
class Transcript:
    """The output of a debugger command, to be shown from line `offset` on."""

    text: str = field(metadata=SOURCE_CODE)
    offset: int = 0


@render.register
def _(result: Progressed, page: Page) -> None:
    if result.report:
        render(result.report, page)
    elif result.stop:
        _add_stop(result.stop, result.changed, page)
    elif result.state == "running":
        page.add("running: no stop yet; `wait` for one, or `pause`")
        page.add_notes(filter(None, [result.note]))
    else:
        page.add(f"ended: the program {result.how}")
    if target := result.launched:
        page.add(f"launched as target {target.address}" + optional(' "{}"', target.name))
        page.add_notes(filter(None, [target.note]))
        page.add(*(f"  probe {probe_line(each, page)}" for each in result.probes))
    if result.traced:
        render(result.traced, page)
    events = list(result.meanwhile)
    if result.report:
        # The report shows the output already, and perhaps the other events.
        reported = result.report.last_events
        events = [x for x in events if x.kind is not EventKind.OUTPUT and x not in reported]
    if result.missed and events:
        page.add(f"({count(result.missed, 'earlier line')} in `events`)")
    for event in events:
        head = f"  probe {event.summary}" if event.kind is EventKind.PROBE else " "
        page.add(clip(head + event_content(event), 300))


@render.register
def _(result: Change, page: Page) -> None:
    verb = "undone" if result.state is State.UNDONE else "set"
    page.add(f"{verb}: {_was(result.after, result.before)}   change {result.id}")
    if result.overwritten:
        page.add_notes(["the write was accepted, and the program has changed the value since"])


@render.register
def _(result: Transcript, page: Page) -> None:
    lines = result.text.expandtabs().splitlines()[result.offset :]
    page.add_each(
        lines,
        lambda line: [f"| {clip(line, 400)}"],
        lambda shown: f"… {count(len(lines) - shown, 'more line')}: offset={result.offset + shown}",
    )
    if not lines:
        page.add("(no output)")


def _add_stop(stop: Stop, changed: tuple[Difference, ...] | None, page: Page) -> None:
    frames = stop.thread.user_frames
    page.add_notes([*caveats(frames[:1], values_shown=True), *stop.notes])
    if stop.reason is Reason.STEP:
        where = frame_line(frames[0], page).partition(" ")[2]
        page.add(f"stepped: {where}   revision {stop.revision}")
        if changed is None and (values := values_line(frames[0])):
            page.add(f"      {values}")
    else:
        cause = _cause(stop.hit) if stop.hit else _REASONS.get(stop.reason, stop.reason)
        thread = f"{stop.thread.id}" + optional(' "{}"', stop.thread.name)
        page.add(f"stopped: {cause}   thread {thread}   revision {stop.revision}")
        page.add(*user_stack(stop.thread, page, _FRAMES, with_values=1))
    if stop.hit and stop.hit.values:
        page.add("  show: " + "   ".join(f"{x.name} = {inline(x, 100)}" for x in stop.hit.values))
    if stop.returned:
        page.add(f"  returned: {stop.returned.name} = {inline(stop.returned, 100)}")
    if changed:
        page.add(f"  changed: {_changes(changed)}")


def _cause(hit: Hit) -> str:
    if hit.problem:
        return f"the `when` of probe {hit.probe} cannot be evaluated: {hit.problem}"
    cause = f"probe {hit.probe}, hit {hit.number}"
    if hit.after:
        return f"{cause}: {_was(hit.after, hit.before)}"
    return cause + optional(": {}", hit.thrown) + optional(": {}", clip(hit.message, 200))


def _changes(changed: tuple[Difference, ...]) -> str:
    parts: list[str] = []
    for position, each in enumerate(changed):
        part = _was(each.after, each.before)
        if parts and sum(map(len, parts)) + len(part) > _CHANGES_WIDTH:
            return "   ".join([*parts, f"(+{len(changed) - position} more)"])
        parts.append(part)
    return "   ".join(parts)


def _was(after: Value, before: Value | None) -> str:
    was = f" (was {inline(before, 40)})" if before else ""
    return f"{after.name} = {inline(after, 70)}{was}"
