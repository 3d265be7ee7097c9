"""Probes as the breakpoints of a debug adapter."""

import asyncio
import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass

from invivo.core.errors import Code, InvivoError
from invivo.core.values import Kind, Status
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


@dataclass
class _Inserted:
    probe: Probe
    file: str = ""
    function: str = ""
    tries: int = 0
    breakpoint: Message = dataclasses.field(default_factory=dict)
    count: int = 0


class BreakpointSites:
    """Keeps an adapter's breakpoints in line with the probes, and finds what a thread has hit."""

    def __init__(self, client: DapClient, dialect: Dialect, reader: Reader, folder: str) -> None:
        self._client = client
        self._dialect = dialect
        self._reader = reader
        self._tree = SourceTree(folder)
        self._inserted: dict[int, _Inserted] = {}
        self._sent: dict[str, object] = {}

    @property
    def catches(self) -> bool:
        return any(each.probe.throws and not each.function for each in self._inserted.values())

    async def insert(self, probes: Mapping[int, Probe]) -> None:
        self._inserted = {
            n: self._inserted.get(n) or await self._prepare(x) for n, x in probes.items()
        }
        inserted = list(self._inserted.values())
        files = {each.file for each in inserted if each.file}
        for file in files | (self._sent.keys() - {"functions", "filters"}):
            lines: dict[object, list[_Inserted]] = {}
            for each in inserted:
                if each.file == file and (place := each.probe.file_and_line):
                    lines.setdefault(place[1], []).append(each)
            await self._set(file, "setBreakpoints", "line", lines, source={"path": file})
        for _attempt in range(_MAX_TRIES):
            if not await self._set_functions(inserted):
                break
        await self._set_filters()

    def update(self, changed: Message) -> None:
        for each in self._inserted.values():
            if "id" in changed and each.breakpoint.get("id") == changed["id"]:
                each.breakpoint = each.breakpoint | changed

    def placements(self) -> list[BoundProbe]:
        return [self._bound(*each) for each in self._inserted.items()]

    async def hits_of(
        self, stopped: Stopped, thread: Thread, thrown: tuple[str, str] | None
    ) -> list[Hit]:
        found = []
        for number, each in self._inserted.items():
            if self._is_reached(each, stopped, thread, thrown):
                hit = Hit(number, 0, thread.id)
                if each.probe.throws:
                    name, message = thrown or ("panic", "")
                    hit = dataclasses.replace(hit, thrown=name, message=message)
                frame = thread.user_frames[0] if each.probe.throws else thread.frames[0]
                if counted := await self._apply_hit_rule(each, hit, frame):
                    found.append(counted)
        return found

    async def _prepare(self, probe: Probe) -> _Inserted:
        if probe.changes:
            what = f"{self._dialect.language.title} has no watch on a value here"
            raise InvivoError(Code.UNSUPPORTED, what, "Use `where` with `when` or `show`")
        if probe.throws:
            return _Inserted(probe, function=self._dialect.function_that_throws(probe.throws))
        if probe.file_and_line and self._dialect.finds_files:
            return _Inserted(probe, function="{}:{}".format(*probe.file_and_line))
        if probe.file_and_line:
            name = probe.file_and_line[0]
            files = await asyncio.to_thread(self._tree.find, name)
            if len(files) > 1:
                what = f"{name} could be {' or '.join(files[:3])}"
                raise InvivoError(Code.BAD_ARGUMENTS, what, "Give more of its path")
            return _Inserted(probe, files[0] if files else name)
        if not self._client.capabilities.get("supportsFunctionBreakpoints"):
            what = f"{self._client.name} has no breakpoints on functions"
            raise InvivoError(Code.UNSUPPORTED, what, "Give file:line")
        function = await asyncio.to_thread(self._dialect.qualified, probe.where, self._tree)
        return _Inserted(probe, function=function)

    async def _set_functions(self, inserted: list[_Inserted]) -> bool:
        """Returns whether one is worth trying again, under the name that it has now."""
        functions: dict[object, list[_Inserted]] = {}
        for each in [x for x in inserted if x.function]:
            functions.setdefault(each.function, []).append(each)
        if functions or "functions" in self._sent:
            await self._set("functions", "setFunctionBreakpoints", "name", functions)
        renamed = False
        for each in inserted:
            if each.breakpoint.get("verified") or each.tries >= _MAX_TRIES - 1:
                continue
            if name := self._dialect.another_try(each.function, each.breakpoint.get("message", "")):
                each.function = name
                each.tries += 1
                renamed = True
        return renamed

    async def _set(
        self,
        key: str,
        command: str,
        field: str,
        groups: Mapping[object, list[_Inserted]],
        **more: object,
    ) -> None:
        wanted = [{field: place, **self._condition(group)} for place, group in groups.items()]
        is_answered = all(x.breakpoint for each in groups.values() for x in each)
        if is_answered and self._sent.get(key) == wanted:
            return
        self._sent[key] = wanted
        reply = await self._client.request(command, breakpoints=wanted, **more)
        for group, answer in zip(groups.values(), reply.get("breakpoints") or (), strict=False):
            for each in group:
                each.breakpoint = answer

    def _condition(self, group: list[_Inserted]) -> Message:
        """The breakpoint's condition. It only saves stops: `when` is evaluated again at each."""
        probe = group[0].probe
        if not self._dialect.takes_conditions or len(group) > 1 or probe.throws or not probe.when:
            return {}
        return {"condition": self._dialect.format(probe.when)}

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

    def _bound(self, number: int, inserted: _Inserted) -> BoundProbe:
        probe, answer = inserted.probe, inserted.breakpoint
        bound = BoundProbe(number, probe, count=inserted.count)
        if probe.throws and (answer.get("verified") or not inserted.function):
            return dataclasses.replace(bound, watching="exceptions")
        if not answer.get("verified"):
            pending = answer.get("message") or "it is not loaded yet"
            return dataclasses.replace(bound, pending=pending)
        name = "" if probe.file_and_line else inserted.function
        place = {"source": {"path": inserted.file}, **answer, "name": name}
        frame = self._reader.frame(place, 0, Sources())
        return dataclasses.replace(bound, places=(frame,) if frame.file else ())

    def _is_reached(
        self, inserted: _Inserted, stopped: Stopped, thread: Thread, thrown: tuple[str, str] | None
    ) -> bool:
        if not thread.frames:
            return False
        if thrown:
            wanted = inserted.probe.throws
            return wanted == "*" or (bool(wanted) and f".{thrown[0]}".endswith(f".{wanted}"))
        top, answer = thread.frames[0], inserted.breakpoint
        if answer.get("id") in stopped.breakpoint_ids:
            return True
        if not stopped.is_at_breakpoint or (stopped.breakpoint_ids and "id" in answer):
            return False
        file = (answer.get("source") or {}).get("path") or inserted.file
        if file and "line" in answer:
            is_same_file = os.path.basename(top.file) == os.path.basename(file)
            return is_same_file and top.line == answer["line"]
        function = top.function.partition("(")[0]
        return bool(inserted.function) and f".{function}".endswith(f".{inserted.function}")

    async def _apply_hit_rule(self, inserted: _Inserted, hit: Hit, frame: Frame) -> Hit | None:
        probe = inserted.probe
        condition = await self._evaluate_when(probe, hit.thread, frame)
        inserted.count, acts = hits.decide(probe, inserted.count, condition)
        if not acts:
            return None
        if hits.shows_variables(probe):
            values = (await self._reader.filled(hit.thread, frame, IN_A_HIT)).variables or ()
        else:
            values = await self._reader.evaluate(probe.show, hit.thread, frame, IN_A_HIT)
        return dataclasses.replace(
            hit, number=inserted.count, frame=frame, values=values, problem=condition.problem
        )

    async def _evaluate_when(self, probe: Probe, thread: int, frame: Frame) -> hits.Condition:
        if not probe.when:
            return hits.Condition()
        (value,) = await self._reader.evaluate([probe.when], thread, frame, IN_A_HIT)
        if value.status is not Status.OK:
            return hits.Condition(problem=value.note or "it is optimised out")
        return hits.Condition(holds=value.kind is not Kind.NULL and value.text not in _FALSE)


def _is_for_throws(name: str) -> bool:
    """Guess by the name of an exception filter, which the protocol leaves to the adapter."""
    return any(word in name.lower() for word in ("throw", "raise", "all", "always"))
