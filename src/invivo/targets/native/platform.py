"""Runs, launches and attaches, written once above the ports."""

import asyncio
import dataclasses
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from invivo.core.config import Config
from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.core.text import clip, decode, printable
from invivo.targets.api.model import Engine, TargetInfo
from invivo.targets.api.output import LONGEST_LINE, Output
from invivo.targets.api.platform import DebuggerListener, ProcessServices, RuntimeHooks
from invivo.targets.api.protocols import Launch, Target
from invivo.targets.api.report import Dump, Invocation, Line, Report
from invivo.targets.native.debugger import NativeDebugger
from invivo.targets.native.events import Executed, Faulted, ModulesChanged, Stopped, Trapped
from invivo.targets.native.monitor import RunMonitor, close_runner, start_program
from invivo.targets.native.port import ProcessControl, ProcessRunner
from invivo.targets.native.probes import NativeProbes
from invivo.targets.native.process_tree import ProcessTree

_FOR_A_RUN = (Executed, Faulted)
_FOR_PROBES = (*_FOR_A_RUN, ModulesChanged, Stopped)
_FOR_CONTROL = (*_FOR_PROBES, Trapped)


class NativePlatform(ABC):
    """The base of each port's platform. A port adds how processes are opened and followed."""

    def __init__(self, config: Config, process_services: ProcessServices) -> None:
        self.process_services = process_services
        self._max_dump_bytes = config.limits.state_mb << 20
        self._tasks: set[asyncio.Task[None]] = set()

    @abstractmethod
    def new_runner(self, hooks: RuntimeHooks | None) -> ProcessRunner:
        """A runner for one program. It has started nothing yet."""

    @abstractmethod
    async def open(self, address: str) -> Target: ...

    @abstractmethod
    async def sources(self, binary: Path) -> list[Path]: ...

    @abstractmethod
    async def engines(self) -> Sequence[Engine]: ...

    async def run(
        self, invocation: Invocation, output: Output, dump: Dump | None, hooks: RuntimeHooks | None
    ) -> Report:
        """Without `hooks`, the program is not traced."""
        runner = self.new_runner(hooks)
        wanted: Sequence[type] = ()
        if hooks:
            wanted = _FOR_PROBES if hooks.native_probes or hooks.trace_log else _FOR_A_RUN
        tree = await start_program(runner, invocation, output, wanted, hooks)
        probes = None
        if hooks and Stopped in wanted and isinstance(runner, ProcessControl):
            probes = NativeProbes(runner, tree.root, hooks)
        monitor = RunMonitor(
            runner, hooks, probes, tree=tree, dump=dump, max_dump_bytes=self._max_dump_bytes
        )
        try:
            seconds = await monitor.follow(invocation.timeout_s)
        finally:
            await monitor.close()
        return await monitor.report(invocation, output, seconds)

    async def launch(
        self, launch: Launch, listener: DebuggerListener, hooks: RuntimeHooks
    ) -> NativeDebugger:
        invocation, runner = launch.invocation, self.new_runner(hooks)
        tree = await start_program(runner, invocation, launch.output, _FOR_CONTROL, hooks)
        command = tuple(map(printable, invocation.command))
        info = TargetInfo(str(tree.root), "launched process", "native", "", command)
        return await self._debug(runner, tree, hooks, listener, info, invocation, launch)

    async def control(
        self, target: Target, listener: DebuggerListener, hooks: RuntimeHooks
    ) -> NativeDebugger:
        def on_output(stream: str, data: bytes) -> None:
            """Of a process that invivo did not start, only what it sends to a debugger is seen."""
            listener.on_output(Line(time.time(), stream, clip(decode(data).rstrip(), LONGEST_LINE)))

        info, runner = target.info(), self.new_runner(hooks)
        program = self.process_services.program(int(info.address))
        try:
            note = await runner.attach(target, on_output)
        except BaseException:
            await uninterrupted(close_runner(runner, None))
            raise
        tree = ProcessTree(program.pid)
        tree.executed(program)
        info = dataclasses.replace(info, kind="controlled process", runtime="native", note=note)
        invocation = Invocation(
            program.command, program.cwd, dict(program.env), with_runtimes=hooks.has_runtimes
        )
        return await self._debug(runner, tree, hooks, listener, info, invocation, None)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _debug(
        self,
        runner: ProcessRunner,
        tree: ProcessTree,
        hooks: RuntimeHooks,
        listener: DebuggerListener,
        info: TargetInfo,
        invocation: Invocation,
        launch: Launch | None,
    ) -> NativeDebugger:
        debugger = NativeDebugger(
            runner,
            tree,
            hooks,
            listener,
            info=info,
            invocation=invocation,
            launch=launch,
            max_dump_bytes=self._max_dump_bytes,
        )
        self._tasks.add(debugger.task)
        debugger.task.add_done_callback(self._tasks.discard)
        try:
            # Once the task has begun, its clean-up runs however early it is cancelled.
            await asyncio.sleep(0)
            if launch:
                await debugger.wait_until_started()
        except asyncio.CancelledError:
            debugger.task.cancel()
            raise
        return debugger


def require_another_process(pid: int) -> None:
    if pid == os.getpid():
        what = f"process {pid} is this invivo itself"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Read it from another invivo")
