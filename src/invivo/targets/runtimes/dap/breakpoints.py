"""Probes as an adapter's breakpoints, and what a thread that stands at one has hit."""

import asyncio
import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass

from invivo.core.errors import Code, InvivoError
from invivo.core.values import Kind, Status
from invivo.engines.dap.client import DapClient
from invivo.targets.api.control import IN_A_HIT, BoundProbe, Hit, Probe
from invivo.targets.api.model import Frame, Thread
from invivo.targets.common.source import Sources, SourceTree
from invivo.targets.runtimes.dap.dialect import Dialect, Message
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
    def __init__(self, client: DapClient, dialect: Dialect, reader: Reader, folder: str) -> None:
        self._client = client
        self._dialect = dialect
        self._reader = reader
        self._tree = SourceTree(folder)
        self._planted: dict[int, _Inserted] = {}
        self._sent: dict[str, object] = {}

    @property
    def catches(self) -> bool:
        return any(each.probe.throws and not each.function for each in self._planted.values())

    async def plant(self, probes: Mapping[int, Probe]) -> None:
        self._planted = {
            n: self._planted.get(n) or await self._prepare(x) for n, x in probes.items()
        }
        planted = list(self._planted.values())
        for file in {each.file for each in planted if each.file} | self._sent.keys() - {
            "functions",
            "filters",
        }:
            lines: dict[object, list[_Inserted]] = {}
            for each in planted:
                if each.file == file and (place := each.probe.file_and_line):
                    lines.setdefault(place[1], []).append(each)
            await self._set(file, "setBreakpoints", "line", lines, source={"path": file})
        for _attempt in range(_MAX_TRIES):
            if not await self._set_functions(planted):
                break
        await self._set_filters()

    def update(self, news: Message) -> None:
        for each in self._planted.values():
            if "id" in news and each.breakpoint.get("id") == news["id"]:
                each.breakpoint = each.breakpoint | news

    def placements(self) -> list[BoundProbe]:
        return [self._bound(*each) for each in self._planted.items()]

    async def hits(
        self, stopped: Message, thread: Thread, thrown: tuple[str, str] | None
    ) -> list[Hit]:
        found = []
        for number, each in self._planted.items():
            if self._is_reached(each, stopped, thread, thrown):
                hit = Hit(number, 0, thread.id)
                if each.probe.throws:
                    name, message = thrown or ("panic", "")
                    hit = dataclasses.replace(hit, thrown=name, message=message)
                frame = thread.user_frames[0] if each.probe.throws else thread.frames[0]
                found += await self._counted(each, hit, frame)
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
            return _Inserted(probe, next(iter(files), name))
        if not self._client.capabilities.get("supportsFunctionBreakpoints"):
            what = f"{self._client.name} has no breakpoints on functions"
            raise InvivoError(Code.UNSUPPORTED, what, "Give file:line")
        return _Inserted(
            probe,
            function=await asyncio.to_thread(self._dialect.qualified, probe.where, self._tree),
        )

    async def _set_functions(self, planted: list[_Inserted]) -> bool:
        """Returns whether one is worth trying again, under the name that it has now."""
        functions: dict[object, list[_Inserted]] = {}
        for each in [x for x in planted if x.function]:
            functions.setdefault(each.function, []).append(each)
        if functions or "functions" in self._sent:
            await self._set("functions", "setFunctionBreakpoints", "name", functions)
        renamed = False
        for each in planted:
            refusal = "" if each.breakpoint.get("verified") else each.breakpoint.get("message", "")
            if each.tries < _MAX_TRIES - 1 and (
                name := self._dialect.another_try(each.function, refusal)
            ):
                each.function, each.tries, renamed = name, each.tries + 1, True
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
        if self._sent.get(key) == wanted and all(
            x.breakpoint for each in groups.values() for x in each
        ):
            return
        self._sent[key] = wanted
        answers = (await self._client.request(command, breakpoints=wanted, **more)).get(
            "breakpoints"
        )
        for group, answer in zip(groups.values(), answers or (), strict=False):
            for each in group:
                each.breakpoint = answer

    def _condition(self, group: list[_Inserted]) -> Message:
        """It only saves stops: `when` is evaluated again at each."""
        if not self._dialect.takes_conditions or len(group) > 1 or group[0].probe.throws:
            return {}
        return (
            {"condition": self._dialect.spell(group[0].probe.when)} if group[0].probe.when else {}
        )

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

    def _bound(self, number: int, planted: _Inserted) -> BoundProbe:
        probe, answer = planted.probe, planted.breakpoint
        bound = BoundProbe(number, probe, count=planted.count)
        if probe.throws and (answer.get("verified") or not planted.function):
            return dataclasses.replace(bound, watching="exceptions")
        if not answer.get("verified"):
            return dataclasses.replace(
                bound, pending=answer.get("message") or "it is not loaded yet"
            )
        place = {
            "source": {"path": planted.file},
            **answer,
            "name": "" if probe.file_and_line else planted.function,
        }
        frame = self._reader.frame(place, 0, Sources())
        return dataclasses.replace(bound, places=(frame,) if frame.file else ())

    def _is_reached(
        self, planted: _Inserted, stopped: Message, thread: Thread, thrown: tuple[str, str] | None
    ) -> bool:
        if not thread.frames:
            return False
        if thrown:
            wanted = planted.probe.throws
            return wanted == "*" or (bool(wanted) and f".{thrown[0]}".endswith(f".{wanted}"))
        top, answer = thread.frames[0], planted.breakpoint
        if answer.get("id") in (stopped.get("hitBreakpointIds") or ()):
            return True
        if "breakpoint" not in stopped["reason"] or (
            stopped.get("hitBreakpointIds") and "id" in answer
        ):
            return False
        file = (answer.get("source") or {}).get("path") or planted.file
        if file and "line" in answer:
            return (
                os.path.basename(top.file) == os.path.basename(file) and top.line == answer["line"]
            )
        return bool(planted.function) and f".{top.function.partition('(')[0]}".endswith(
            f".{planted.function}"
        )

    async def _counted(self, planted: _Inserted, hit: Hit, frame: Frame) -> list[Hit]:
        probe, reader, problem = planted.probe, self._reader, ""
        if probe.when:
            (value,) = await reader.evaluate([probe.when], hit.thread, frame, IN_A_HIT)
            if value.status is not Status.OK:
                problem = value.note
            elif value.kind is Kind.NULL or value.text in _FALSE:
                return []
        planted.count += not problem
        if planted.count < probe.hits and not problem:
            return []
        values = await reader.evaluate(probe.show, hit.thread, frame, IN_A_HIT)
        if not probe.show and not probe.stop and probe.where:
            values = (await reader.filled(hit.thread, frame, IN_A_HIT)).variables or ()
        return [
            dataclasses.replace(
                hit, number=planted.count, frame=frame, values=values, problem=problem
            )
        ]


def _is_for_throws(name: str) -> bool:
    """The protocol leaves the names to the adapter."""
    return any(word in name.lower() for word in ("throw", "raise", "all", "always"))
