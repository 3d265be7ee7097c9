"""Runs, launches and takes control of programs."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.ports import is_portable
from invivo.core.tasks import uninterrupted
from invivo.targets.api.control import Probe
from invivo.targets.api.output import Output
from invivo.targets.api.platform import Platform, Program
from invivo.targets.api.protocols import Launch, Target, TargetListener
from invivo.targets.api.report import Dump, Invocation, Report
from invivo.targets.api.runtime import Language, Launcher, Runtime, RuntimeDebugger
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.api.tracing import Selector
from invivo.targets.common.serving import cannot_trace
from invivo.targets.control.controlled_target import ControlledTarget
from invivo.targets.control.probe_table import ProbeTable
from invivo.targets.control.process import Process
from invivo.targets.control.runtime_group import RuntimeGroup
from invivo.targets.testing.collector import FRAMEWORKS, TestCollector
from invivo.targets.testing.framework import HasTestFrameworks, TestFramework


class TargetLauncher:
    """Starts programs through the platform, with the runtimes that a tool's `runtime` allows."""

    def __init__(
        self, platform: Platform, runtimes: Sequence[Runtime], runtime: str | None, cache: Path
    ) -> None:
        self._platform = platform
        self._cache = cache
        self._runtime = runtime
        self._testers = [each for each in runtimes if isinstance(each, HasTestFrameworks)]
        self._runtimes = [each for each in runtimes if runtime in (None, each.language.runtime)]

    async def run(
        self,
        invocation: Invocation,
        output: Output,
        dump: Dump | None,
        probes: Sequence[Probe],
        trace_log: TraceLog | None,
    ) -> Report:
        runtimes, launcher = self._runtimes_for(invocation)
        table = _probe_table([x.language for x in runtimes], probes, is_traced=bool(trace_log))
        tests = TestCollector(self._test_frameworks(), self._cache, invocation.is_a_repeat)
        system = self._platform.process_services()
        group = RuntimeGroup(runtimes, system, invocation.cwd, table, trace_log, output, tests)
        try:
            if launcher is None:
                return await self._platform.run(invocation, output, dump, group)
            debugger = await _launch_with(launcher, invocation, output)
            await group.add_debugger(debugger)
            return await group.run_alone(debugger, invocation, output, invocation.timeout_s)
        finally:
            tests.close()
            await uninterrupted(group.close())

    async def run_untraced(self, invocation: Invocation, output: Output) -> Report:
        return await self._platform.run_untraced(invocation, output)

    async def sources(self, binary: Path) -> list[Path]:
        return await self._platform.sources(binary)

    async def launch(self, launch: Launch, listener: TargetListener) -> ControlledTarget:
        invocation = launch.invocation
        runtimes, launcher = self._runtimes_for(invocation)
        table = _probe_table([x.language for x in runtimes], launch.probes, bool(launch.trace))
        target = ControlledTarget(
            self._platform, runtimes, invocation.cwd, listener, table, launch.trace
        )
        async with _closed_on_error(target.group):
            if launcher is None:
                await target.launch(launch)
                await self._require_debugger(target)
            else:
                debugger = await _launch_with(launcher, invocation, launch.output)
                await target.follow(debugger, invocation, launch.output, launch.auto_stop_s)
        return target

    async def control(
        self, opened: Target, folder: str, listener: TargetListener, trace: Sequence[Selector] = ()
    ) -> ControlledTarget:
        """Take control of an open target, perhaps for a trace. The result owns that target."""
        info = opened.info()
        if isinstance(opened, RuntimeDebugger):
            table = _probe_table([opened.language], (), bool(trace))
            target = ControlledTarget(self._platform, (), folder, listener, table)
            await target.follow(opened, Invocation((info.address,), folder, {}), Output())
            return target
        if not isinstance(opened, Process):
            what = f"{info.address} is a {info.kind}, which does not run"
            next_step = "`run` the program with `trace`" if trace else "Attach without `control`"
            raise InvivoError(Code.UNSUPPORTED, what, next_step)
        runtimes = []
        if detected := opened.detect(self._runtime):
            runtimes, folder = [detected.runtime], detected.program.cwd
        table = _probe_table([each.language for each in runtimes], (), bool(trace))
        target = ControlledTarget(self._platform, runtimes, folder, listener, table, trace)
        async with _closed_on_error(target.group):
            if detected and await self._attach_runtime(target, *detected):
                await opened.native.close()
            else:
                await target.attach(opened.native)
        return target

    async def _require_debugger(self, target: ControlledTarget) -> None:
        """Fail if a runtime got no debugger, unless native control serves all that was asked."""
        group = target.group
        try:
            await group.wait_for_debuggers()
            if group.error and (self._runtime or group.table.probes != group.native_probes):
                raise group.error
        except BaseException:
            await uninterrupted(target.kill())
            raise
        if group.notes:
            target.note = group.notes[0]

    async def _attach_runtime(
        self, target: ControlledTarget, runtime: Runtime, program: Program
    ) -> bool:
        """Returns whether the runtime's debugger leaves no room for the platform's."""
        group = target.group
        debugger = await runtime.attach(program, group)
        if isinstance(debugger, str):
            if self._runtime or group.traced_by(runtime.language) or is_portable():
                raise InvivoError(Code.UNSUPPORTED, *debugger.split(". ", 1))
            target.note = f"control is native only: {debugger}"
            return False
        group.on_attach(runtime, program)
        target.note = debugger.info().note
        if not runtime.language.is_sole_tracer:
            await group.add_debugger(debugger)
            return False
        invocation = Invocation(program.command, program.cwd, dict(program.env), with_runtimes=True)
        await target.follow(debugger, invocation, Output())
        return True

    def _test_frameworks(self) -> list[type[TestFramework]]:
        """All frameworks. They need no debugger, so `runtime` leaves none out."""
        return [*(x for each in self._testers for x in each.test_frameworks()), *FRAMEWORKS]

    def _runtimes_for(self, invocation: Invocation) -> tuple[list[Runtime], Launcher | None]:
        """The runtimes of a run, and the one that starts it if the platform does not."""
        if not invocation.with_runtimes:
            return [], None
        for runtime in self._runtimes:
            if isinstance(runtime, Launcher) and (self._runtime or runtime.starts(invocation)):
                return [runtime], runtime
        return [each for each in self._runtimes if not isinstance(each, Launcher)], None


def _probe_table(languages: list[Language], probes: Sequence[Probe], is_traced: bool) -> ProbeTable:
    """Number the first probes. If there is one runtime, refuse what it cannot do."""
    only = languages[0] if len(languages) == 1 else None
    table = ProbeTable(languages)
    table.change(table.number(probes, only=only))
    if is_traced and only and not only.can_trace:
        raise cannot_trace(only.title)
    return table


async def _launch_with(
    launcher: Launcher, invocation: Invocation, output: Output
) -> RuntimeDebugger:
    debugger = await launcher.launch(invocation, output)
    output.started(debugger.info().address)
    return debugger


@asynccontextmanager
async def _closed_on_error(group: RuntimeGroup) -> AsyncIterator[None]:
    try:
        yield
    except BaseException:
        await uninterrupted(group.close())
        raise
