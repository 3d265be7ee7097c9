"""Control of one JVM, through its helper."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import nodes
from invivo.targets.api.control import Probe
from invivo.targets.api.model import Stacks, TargetInfo, Thread
from invivo.targets.api.protocols import Scope
from invivo.targets.runtimes.base.agent import AgentSession
from invivo.targets.runtimes.base.decoding import IN_A_REPORT
from invivo.targets.runtimes.jvm import waits
from invivo.targets.runtimes.jvm.expressions import parse_java
from invivo.targets.runtimes.jvm.helper_process import Helper
from invivo.targets.runtimes.jvm.language import JVM
from invivo.targets.runtimes.jvm.listing import is_in_a_call, threads_of
from invivo.targets.runtimes.jvm.sources import JavaSources


class JvmSession(AgentSession):
    """A session with a JVM. One that `is_ours` has each throw noted, and starts without a stop."""

    def __init__(
        self, helper: Helper, info: TargetInfo, sources: JavaSources, is_ours: bool
    ) -> None:
        super().__init__(JVM, info, helper.channel, sources.decoder)
        self._helper = helper
        self._sources = sources
        self._is_ours = is_ours

    async def configuration_done(self) -> None:
        await self._insert(self._inserted)
        await self._channel.ask("release", is_ours=self._is_ours, limits=vars(IN_A_REPORT))

    async def stacks(self, scope: Scope, depth: int) -> Stacks:
        stacks = await waits.confirmed(lambda: self._look(scope, depth), is_one_moment=True)
        return waits.selected(stacks, scope.thread, depth)

    async def _look(self, scope: Scope, depth: int) -> Stacks:
        found, activity = await self._ask_for_stacks(scope, depth), None
        if self._run and self.pid and any(map(is_in_a_call, found["threads"])):
            activity = await self._run.system.activity(self.pid)

        def decoded() -> tuple[Thread, ...]:
            listed = threads_of(found, self._decoder, activity)
            threads = waits.with_waits(listed, found["is_complete"])
            return tuple(sorted(threads, key=lambda each: each.id != stopped))

        stopped, notes = self._thread_of(Scope()), tuple(found["notes"])
        threads = await asyncio.to_thread(decoded)
        return Stacks(threads, stopped_ms=found.get("stopped_ms"), notes=notes)

    def _tree(self, text: str, may_call: bool = False) -> Any:
        return nodes.to_data(parse_java(text, may_call))

    async def _insert(self, probes: Mapping[int, Probe]) -> None:
        lines = {
            number: await asyncio.to_thread(self._sources.line_probe, *probe.file_and_line)
            for number, probe in probes.items()
            if probe.file_and_line
        }
        functions = {n: x.where for n, x in probes.items() if x.where and n not in lines}
        await self._send_probes(probes, line=lines, function=functions)

    async def _disconnect(self) -> None:
        await self._helper.close()


async def connect(home: Path, cache: Path, timeout_s: float, **where: object) -> Helper:
    helper = await Helper.start(home, cache, timeout_s, is_guardian=True)
    try:
        await helper.channel.ask("connect", **where)
    except BaseException as error:
        await helper.close(patience_s=0)
        if isinstance(error, InvivoError) and error.code is Code.OUTCOME_UNKNOWN:
            what = f"no JVM answered there in {timeout_s:g} s"
            raise InvivoError(Code.BUSY, what, "Check that it is a JVM's debug port") from None
        if isinstance(error, InvivoError) and "transport endpoint" in error.what:
            what = "the JVM has a debugger already"
            next_step = "Read it without `control`, or detach there first"
            raise InvivoError(Code.BUSY, what, next_step) from None
        raise
    return helper
