"""Probes as the breakpoints of a debug adapter."""

import asyncio
import dataclasses
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from invivo.core.errors import Code, InvivoError
from invivo.core.values import Kind, Status, Value
from invivo.engines.channel import Message
from invivo.engines.dap.client import DapClient
from invivo.targets.api.control import IN_A_HIT, BoundProbe, Hit, Probe
from invivo.targets.api.model import Frame, Thread
from invivo.targets.common.source import Sources, SourceTree
from invivo.targets.control import hits
from invivo.targets.runtimes.dap.dialect import Dialect
from invivo.targets.runtimes.dap.events import Stopped
from invivo.targets.runtimes.dap.reader import Reader

_MAX_TRIES = 10
_FALSE = ("false", "False", "0", "")
# How far down a stack the user's frames are looked for.
_DEPTH_OF_CALLERS = 256


@dataclass
class Site:
    """One breakpoint of a probe: at a line of `file`, or on `function`."""

    file: str = ""
    function: str = ""
    tries: int = 0
    answer: Message = field(default_factory=dict)

    @property
    def is_bound(self) -> bool:
        return bool(self.answer.get("verified"))


@dataclass
class Inserted:
    """A probe with its breakpoints. `pending` says why it can have none."""

    number: int
    probe: Probe
    sites: list[Site] = field(default_factory=list)
    pending: str = ""
    count: int = 0


# The sites that share one breakpoint.
Sharing = list[tuple[Probe, Site]]


class BreakpointSites:
    """Keeps an adapter's breakpoints in line with the probes, and finds what a thread has hit."""

    _limits = IN_A_HIT

    def __init__(self, client: DapClient, dialect: Dialect, reader: Reader, folder: str) -> None:
        self._client = client
        self._dialect = dialect
        self._reader = reader
        self._tree = SourceTree(folder)
        self._inserted: dict[int, Inserted] = {}
        self._sent: dict[str, object] = {}

    @property
    def catches(self) -> bool:
        return any(each.probe.throws and not each.sites for each in self._inserted.values())

    async def insert(self, probes: Mapping[int, Probe]) -> None:
        self._inserted = {
            n: self._inserted.get(n) or await self._prepare(n, x) for n, x in probes.items()
        }
        files = {site.file for _probe, site in self._sites() if site.file}
        for file in files | (self._sent.keys() - {"functions", "filters"}):
            lines: dict[object, Sharing] = {}
            for probe, site in self._sites():
                if site.file == file and (place := probe.file_and_line):
                    lines.setdefault(place[1], []).append((probe, site))
            await self._set(file, "setBreakpoints", "line", lines, source={"path": file})
        await self._set_functions()
        while self._rename_unbound():
            await self._set_functions()
        await self._set_filters()

    def update(self, changed: Message) -> None:
        for _probe, site in self._sites():
            if "id" in changed and site.answer.get("id") == changed["id"]:
                site.answer = site.answer | changed

    def placements(self) -> list[BoundProbe]:
        return [self._bound(each) for each in self._inserted.values()]

    async def hits_of(
        self, stopped: Stopped, thread: Thread, thrown: tuple[str, str] | None
    ) -> list[Hit]:
        found = []
        for each in self._inserted.values() if thread.frames else ():
            if thrown:
                is_reached = not each.sites and _is_wanted(each.probe.throws, thrown[0])
            else:
                is_reached = any(_is_at(site, stopped, thread.frames[0]) for site in each.sites)
            if is_reached and (hit := await self._on_reached(each, thread, thrown)):
                found.append(hit)
        return found

    # For subclasses

    def _sites(self) -> Sharing:
        return [(each.probe, site) for each in self._inserted.values() for site in each.sites]

    async def _prepare(self, number: int, probe: Probe) -> Inserted:
        if probe.changes:
            what = f"{self._dialect.language.title} has no watch on a value here"
            raise InvivoError(Code.UNSUPPORTED, what, "Use `where` with `when` or `show`")
        if probe.is_at_return:
            reason = f"{self._client.name} does not tell results; probe the line that returns"
            return Inserted(number, probe, pending=reason)
        if probe.throws:
            return Inserted(number, probe)
        if probe.file_and_line:
            name = probe.file_and_line[0]
            files = await asyncio.to_thread(self._tree.find, name)
            if len(files) > 1:
                what = f"{name} could be {' or '.join(files[:3])}"
                raise InvivoError(Code.BAD_ARGUMENTS, what, "Give more of its path")
            return Inserted(number, probe, [Site(files[0] if files else name)])
        if not self._client.capabilities.get("supportsFunctionBreakpoints"):
            what = f"{self._client.name} has no breakpoints on functions"
            raise InvivoError(Code.UNSUPPORTED, what, "Give file:line")
        return Inserted(number, probe, [Site(function=probe.where)])

    def _other_names(self, site: Site) -> Iterable[str]:
        """What to ask for in place of a function breakpoint that did not bind."""
        return ()

    def _functions(self) -> dict[object, Sharing]:
        functions: dict[object, Sharing] = {}
        for probe, site in self._sites():
            if site.function:
                functions.setdefault(site.function, []).append((probe, site))
        return functions

    def _condition(self, sharing: Sharing) -> str:
        """The breakpoint's condition. It only saves stops: `when` is evaluated again at each."""
        return ""

    async def _set_functions(self) -> None:
        if (functions := self._functions()) or "functions" in self._sent:
            await self._set("functions", "setFunctionBreakpoints", "name", functions)

    async def _on_reached(
        self, inserted: Inserted, thread: Thread, thrown: tuple[str, str] | None
    ) -> Hit | None:
        name, message = thrown or ("", "")
        frame = thread.user_frames[0] if inserted.probe.throws else thread.frames[0]
        hit = Hit(inserted.number, 0, thread.id, frame, thrown=name, message=message)
        return await self._decided(inserted, hit, thread)

    async def _decided(self, inserted: Inserted, hit: Hit, thread: Thread) -> Hit | None:
        """Apply the hit rule, and read what a hit that acts records."""
        probe, frame = inserted.probe, hit.frame
        assert frame is not None
        condition = hits.Condition()
        if probe.when:
            (value,) = await self._reader.evaluate([probe.when], thread.id, frame, self._limits)
            condition = condition_of(value)
        inserted.count, acts = hits.decide(probe, inserted.count, condition)
        if not acts:
            return None
        if hits.shows_variables(probe):
            values = (await self._reader.filled(thread.id, frame, self._limits)).variables or ()
        else:
            values = await self._reader.evaluate(probe.show, thread.id, frame, self._limits)
        callers = await self._callers(thread, frame, probe.callers)
        return dataclasses.replace(
            hit, number=inserted.count, values=values, problem=condition.problem, callers=callers
        )

    async def _callers(self, thread: Thread, frame: Frame, count: int) -> tuple[Frame, ...]:
        def found(stack: Thread) -> tuple[Frame, ...]:
            return tuple(x for x in stack.frames[frame.index + 1 :] if not x.library)[:count]

        if len(found(thread)) < count and thread.goes_deeper:
            thread = await self._reader.thread({"id": thread.id}, _DEPTH_OF_CALLERS)
        return found(thread)

    # Private

    def _rename_unbound(self) -> bool:
        """Returns whether a breakpoint is worth trying again, under the name that it has now."""
        has_renamed = False
        for each in self._inserted.values():
            sites = []
            for site in each.sites:
                may_retry = site.function and not site.is_bound and site.tries < _MAX_TRIES - 1
                names = self._other_names(site) if may_retry else ()
                renamed = [Site(function=name, tries=site.tries + 1) for name in names]
                has_renamed |= bool(renamed)
                sites += renamed or [site]
            each.sites = sites
        return has_renamed

    async def _set(
        self, key: str, command: str, field: str, groups: Mapping[object, Sharing], **more: object
    ) -> None:
        wanted = []
        for place, sharing in groups.items():
            condition = self._condition(sharing)
            wanted.append({field: place, "condition": condition} if condition else {field: place})
        is_answered = all(site.answer for each in groups.values() for _probe, site in each)
        if is_answered and self._sent.get(key) == wanted:
            return
        self._sent[key] = wanted
        reply = await self._client.request(command, breakpoints=wanted, **more)
        for sharing, answer in zip(groups.values(), reply.get("breakpoints") or (), strict=False):
            for _probe, site in sharing:
                site.answer = answer

    async def _set_filters(self) -> None:
        offered = self._client.capabilities.get("exceptionBreakpointFilters") or []
        filters = [
            each["filter"]
            for each in offered
            if each.get("default") or (self.catches and _is_for_throws(each["filter"]))
        ]
        if offered and self._sent.get("filters") != filters:
            self._sent["filters"] = filters
            await self._client.request("setExceptionBreakpoints", filters=filters)

    def _bound(self, inserted: Inserted) -> BoundProbe:
        probe, sites = inserted.probe, inserted.sites
        bound = BoundProbe(inserted.number, probe, pending=inserted.pending, count=inserted.count)
        if sites and not any(each.is_bound for each in sites):
            pending = sites[0].answer.get("message") or "it is not loaded yet"
            return dataclasses.replace(bound, pending=pending)
        if probe.throws:
            return dataclasses.replace(bound, watching="exceptions")
        places = []
        for site in (each for each in sites if each.is_bound):
            name = "" if probe.file_and_line else site.function
            place = {"source": {"path": site.file}, **site.answer, "name": name}
            places.append(self._reader.frame(place, 0, Sources()))
        return dataclasses.replace(bound, places=tuple(each for each in places if each.file))


def condition_of(value: Value) -> hits.Condition:
    if value.status is not Status.OK:
        return hits.Condition(problem=value.note or "it is optimised out")
    return hits.Condition(holds=value.kind is not Kind.NULL and value.text not in _FALSE)


def _is_wanted(wanted: str, thrown: str) -> bool:
    return wanted == "*" or (bool(wanted) and f".{thrown}".endswith(f".{wanted}"))


def _is_at(site: Site, stopped: Stopped, top: Frame) -> bool:
    answer = site.answer
    if answer.get("id") in stopped.breakpoint_ids:
        return True
    if not stopped.is_at_breakpoint or (stopped.breakpoint_ids and "id" in answer):
        return False
    file = (answer.get("source") or {}).get("path") or site.file
    if file and "line" in answer:
        return os.path.basename(top.file) == os.path.basename(file) and top.line == answer["line"]
    function = top.function.partition("(")[0]
    return bool(site.function) and f".{function}".endswith(f".{site.function}")


def _is_for_throws(name: str) -> bool:
    """Guess by the name of an exception filter, which the protocol leaves to the adapter."""
    return any(word in name.lower() for word in ("throw", "raise", "all", "always"))
