"""The panels that a page asks for. Whatever reads a program goes through the dispatcher."""

import asyncio
import time
from collections.abc import Iterator
from itertools import islice
from typing import TypeVar

from invivo.answers import waits
from invivo.answers.failures import cause, threads_shown
from invivo.answers.formatting import inline, joined
from invivo.answers.frames import caveats
from invivo.answers.overview import Overview, chain_of, graph_for
from invivo.answers.traces import caller_of, duration
from invivo.answers.values import Variables
from invivo.core.dispatcher import Dispatcher
from invivo.core.errors import Code, InvivoError
from invivo.core.events import Event, EventKind
from invivo.core.journal import FILES, Entry
from invivo.core.progress import no_progress
from invivo.core.redaction import redact
from invivo.diagnose import hangs
from invivo.diagnose.excerpts import lines_around, masked_again
from invivo.diagnose.masked_output import without_secrets
from invivo.documents import history
from invivo.frontends.monitor import components, report
from invivo.frontends.monitor.activity import PAGE, Activity
from invivo.frontends.monitor.markup import Tag, tag
from invivo.targets.api.model import Frame, Reading, Thread
from invivo.targets.common.source import Sources
from invivo.targets.common.wait_graph import WaitGraph, grouped
from invivo.tools.context import Context

T = TypeVar("T")

_LINES_AROUND = 150
_MAX_THREADS, _MAX_DIFF_LINES = 200, 3000


class Panels:
    """Builds the markup of each panel of the monitor."""

    def __init__(self, dispatcher: Dispatcher[Context], recent: Activity) -> None:
        self._dispatcher = dispatcher
        self._activity = recent
        self._context = dispatcher.context(no_progress)
        self._policy = dispatcher.policy
        self._redactor = dispatcher.redactor

    def events(self, numbers: list[int]) -> list[Event]:
        """The events with these numbers that are still in the log."""
        is_served = any(each.name == "events" for each in self._dispatcher.tools)
        found = filter(None, map(self._context.events.get, numbers if is_served else ()))
        return redact(list(found), self._redactor)

    async def event(self, number: int) -> Tag:
        if not (found := self.events([number])):
            what = f"event {number} is no longer in the server's log"
            raise InvivoError(Code.NOT_FOUND, what, "Its row is all that is left")
        event = found[0]
        clock = time.strftime("%H:%M:%S", time.localtime(event.time)) + f"{event.time % 1:.3f}"[1:]
        facts = {"Time": clock, "Target": event.target, "What": event.summary}
        values = {"Values": event.values}
        if call := event.call:
            facts |= {
                "Function": call.function,
                "Outcome": joined(" ", call.outcome, call.exception, call.meaning),
                "Took": "" if call.seconds is None else duration(call.seconds),
                "Thread": str(call.thread),
                "Caller": caller_of(call),
            }
            values = {"Arguments": call.arguments, "Result": (call.result,) if call.result else ()}
        text = call.message if call else event.text
        cited = [tag("button.chip", f"#{x}", type="button", data_event=x) for x in event.cites]
        is_note = event.kind is EventKind.NOTE
        return tag(
            "div",
            components.notes(["The agent's judgement, not an observation"] if is_note else []),
            components.facts({name: text for name, text in facts.items() if text}),
            tag("pre.text", text) if text else None,
            ((tag("h3", title), components.values(x)) for title, x in values.items() if x),
            (tag("h3", "It rests on"), tag("div.chips", cited)) if cited else None,
        )

    async def report(self, report_id: str) -> Tag:
        def made() -> Tag:
            record = self._context.archive.get(report_id)
            found = without_secrets(record.report(), record.output(), self._redactor)
            excerpts = masked_again(record.excerpts(), self._redactor)
            return report.article(*found, excerpts, self._policy)

        return await asyncio.to_thread(made)

    async def change(self, change_id: str) -> Tag:
        if known := self._activity.value_changes.get(change_id):
            old, new = (f"{x.name} = {inline(x, 400)}" for x in (known.before, known.after))
            lines = history.DiffLine(1, None, old), history.DiffLine(None, 1, new)
            title = tag("h3", f"In target {known.target}")
            return tag("div", title, tag("div.source", map(_line, lines)))
        entry = await asyncio.to_thread(self._context.journal.get, change_id)
        if entry.target != FILES:
            return tag("p.quiet", "Another server changed this value, and its type is not stored")
        return await asyncio.to_thread(lambda: tag("div", self._diffs(entry)))

    async def threads(self, target: str) -> Tag:
        overview = await self._call(Overview, "inspect", target=target)
        stacks, graph = overview.stacks, graph_for(overview)
        found = chain_of(overview, graph)
        members = found.members if found else []
        if stacks.failure and overview.target.state != "stopped":
            members = threads_shown(stacks.failure)
        threads = {(each.pid, each.id): each for each in (*members, *stacks.threads)}
        # Each stays a row of its own, with its own values, unless there are too many.
        groups = [[each] for each in threads.values()]
        groups = grouped(threads.values()) if len(groups) > _MAX_THREADS else groups
        rows = [self._thread(x, graph, not at) for at, x in enumerate(groups[:_MAX_THREADS])]
        notes = [*waits.inferred_notes(stacks.threads), *stacks.notes]
        if stacks.failure:
            notes.insert(0, cause(stacks.failure))
        elif found:
            notes.insert(0, hangs.summary(found, graph))
        if rest := [each for group in groups[_MAX_THREADS:] for each in group]:
            notes.append(f"{hangs.counted(rest)} more are not shown")
        return tag("div", components.notes(notes), rows)

    async def frame(self, target: str, thread: int, frame: int) -> Tag:
        scope = {"target": target, "thread": thread, "frame": frame}
        reading = (await self._call(Variables, "inspect", **scope)).reading
        frames = [reading.frame] if reading.frame else []
        source = [await asyncio.to_thread(self._source, x) for x in frames]
        notes = components.notes([*reading.notes, *caveats(frames, values_shown=True)])
        variables = tag("div.variables", notes, components.values(reading.values, is_live=True))
        return tag("div.halves", source, variables)

    async def value(
        self, target: str, thread: int, frame: int, expression: str, offset: int | None
    ) -> Tag:
        """The value itself or, with an `offset`, its contents from there on."""
        scope = {"target": target, "thread": thread, "frame": frame, "offset": offset}
        (found,) = (await self._call(Reading, "evaluate", expressions=[expression], **scope)).values
        if offset is None:
            return tag("div", components.value(found, expression, f"({expression})"))
        below = components.inside(found, expression if found.children or found.text else None)
        return tag("div", below or components.value(found, expression, None))

    def _source(self, frame: Frame) -> Tag:
        around = lines_around(frame, _LINES_AROUND, self._redactor, Sources())
        return components.source(frame, around)

    def _thread(self, group: list[Thread], graph: WaitGraph, is_first: bool) -> Tag:
        thread = group[0]
        # The variables of another process take that process as the target.
        is_elsewhere = thread.pid != graph.main.pid
        own = thread.user_frames[0].index if thread.frames else None
        frames = [
            tag(
                "button.frame.library" if each.library else "button.frame",
                components.frame_title(each, self._policy),
                type="button",
                data_thread=thread.id,
                data_frame=each.index,
                data_first=is_first and each.index == own and not is_elsewhere,
                disabled=is_elsewhere,
            )
            for each in thread.frames
        ]
        doing = tag("span.place", waits.activity_of(group, graph))
        cut = thread.partial or ("deeper frames are not shown" if thread.goes_deeper else "")
        name = components.capitalised(waits.group_title(group, graph))
        title = tag("summary", tag("span.function", name), doing)
        loop = components.loop(group, self._policy)
        notes = components.notes([cut] if cut else [])
        return tag("details.thread", title, loop, frames, notes, open=is_first)

    def _diffs(self, entry: Entry) -> Iterator[Tag]:
        room = _MAX_DIFF_LINES
        for name, lines in history.diffs(self._context.documents, entry):
            rows = list(map(_line, islice(lines, room)))
            yield from (tag("h3", name), tag("div.source", rows, tabindex=0))
            if not (room := room - len(rows)):
                yield from components.notes([f"only the first {_MAX_DIFF_LINES:,} lines are shown"])
                return
        if room == _MAX_DIFF_LINES:
            yield tag("p.quiet", "No line of text has changed")

    async def _call(self, kind: type[T], tool: str, **arguments: object) -> T:
        answer = await self._dispatcher.call(tool, arguments, by=PAGE)
        if answer.error:
            raise answer.error
        assert isinstance(answer.result, kind)
        return answer.result


def _line(line: history.DiffLine) -> Tag:
    kinds = {
        (True, False): ("removed", "−"),
        (False, True): ("added", "+"),
        (False, False): ("skip", "⋯"),
    }
    kind, sign = kinds.get((bool(line.before), bool(line.after)), ("", " "))
    numbers = (tag("span.number", str(each or "")) for each in line[:2])
    return tag(f"div.line.{kind}", numbers, tag("span.sign", sign), line.text)
