"""The life of a controlled process: launched under a supervisor, or attached to by a guardian."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.core.text import printable
from invivo.engines.ptrace.client import SupervisorClient
from invivo.targets.api.output import Output
from invivo.targets.api.platform import DebuggerListener, RuntimeHooks
from invivo.targets.api.protocols import DETACHED, Ended, Launch
from invivo.targets.api.report import Invocation
from invivo.targets.common.processes import tracer_of
from invivo.targets.native.linux import procfs
from invivo.targets.native.linux.control.controlled import ControlledProcess
from invivo.targets.native.linux.control.observer import EventRouter
from invivo.targets.native.linux.control.probing import NativeProbes
from invivo.targets.native.linux.process import LiveProcess
from invivo.targets.native.linux.programs import program_of
from invivo.targets.native.linux.recording import RunMonitor
from invivo.targets.native.linux.run import Run
from invivo.targets.native.linux.target import NativeTarget
from invivo.targets.native.linux.witness import FailureRecorder

# A reader holds the process for milliseconds, and the guardian of a killed server not much longer.
_READER_PATIENCE_S = 0.3
_GUARDIAN_PATIENCE_S = 3

log = logging.getLogger(__name__)


class Sessions:
    def __init__(self, open_target: Callable[[int], NativeTarget]) -> None:
        self._open_target = open_target
        self._tasks: set[asyncio.Task[None]] = set()

    async def launch(
        self,
        launch: Launch,
        witness: FailureRecorder,
        listener: DebuggerListener,
        hooks: RuntimeHooks,
    ) -> ControlledProcess:
        invocation, auto_stop_s = launch.invocation, launch.auto_stop_s
        target, recording = self._assemble(witness, listener, hooks)
        target.command_line = tuple(map(printable, invocation.command))
        run = Run(invocation, launch.output, recording, has_timeout=False)
        refusal: InvivoError | None = None

        async def live() -> Ended:
            nonlocal refusal
            try:
                async with asyncio.timeout(auto_stop_s):
                    report = await run.to_the_end()
            except InvivoError as error:
                refusal = error
                raise
            except TimeoutError:
                return Ended(f"was ended by auto_stop_s after {auto_stop_s:g} s")
            return Ended("ended", await listener.finish_report(report, invocation))

        task = await self._spawn(target, live())

        async def end() -> None:
            task.cancel()
            await asyncio.wait([task])

        async def let_go() -> None:
            # It stays a child of the supervisor, so it still ends with invivo.
            async with recording.lock:
                await recording.let_go()
            target.finish(DETACHED)

        target.end, target.let_go = end, let_go
        started = asyncio.ensure_future(run.started.wait())
        try:
            await asyncio.wait([started, task], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            task.cancel()
            raise
        finally:
            started.cancel()
        if not run.started.is_set():
            raise refusal or InvivoError(Code.BUSY, "it did not start in time", "Raise auto_stop_s")
        return target

    async def attach(
        self,
        opened: NativeTarget,
        witness: FailureRecorder,
        listener: DebuggerListener,
        hooks: RuntimeHooks,
    ) -> ControlledProcess:
        """gdb loads first, and the process is not stopped, so a slow attach costs it nothing."""
        process = opened.reader.image
        assert isinstance(process, LiveProcess)
        if not hooks.has_runtimes:
            await opened.reader.refresh()
        target, recording = self._assemble(witness, listener, hooks)
        target.command_line = process.command
        program = program_of(process.pid)
        invocation = Invocation(
            program.command, program.cwd, dict(program.env), with_runtimes=hooks.has_runtimes
        )
        guardian = await _guard(process.pid)
        recording.begin(guardian, process.pid)
        assert recording.observer is not None
        probing = recording.observer.probing
        probing.binding(process.pid, opened)

        async def live() -> Ended:
            try:
                await recording.catch_up()
                while recording.family.root_code is None:
                    if (event := await guardian.next_event())["event"] == "empty":
                        return Ended("is no longer traced")
                    await recording.hear(event)
            except InvivoError:
                await uninterrupted(_repair(probing, process))
                raise
            finally:
                await recording.close(guardian)
            report = await recording.report(invocation, Output(), time.time() - recording.started)
            return Ended("ended", await listener.finish_report(report, invocation))

        task = await self._spawn(target, live())

        async def let_go() -> None:
            target.finish(DETACHED)
            task.cancel()
            await asyncio.wait([task])

        target.let_go = let_go
        return target

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _assemble(
        self, witness: FailureRecorder, listener: DebuggerListener, hooks: RuntimeHooks
    ) -> tuple[ControlledProcess, RunMonitor]:
        probing = NativeProbes(hooks, self._open_target, listener)
        target = ControlledProcess(probing, listener)
        return target, RunMonitor(witness, hooks, EventRouter(probing, target))

    async def _spawn(
        self, target: ControlledProcess, life: Coroutine[Any, Any, Ended]
    ) -> asyncio.Task[None]:
        async def live() -> None:
            ended = Ended("was killed")
            try:
                ended = await life
            except InvivoError as error:
                ended = Ended.by(error.what)
            except Exception as defect:
                log.exception("controlling %s failed", target.info().address)
                ended = Ended.by(f"invivo failed with {type(defect).__name__}")
            finally:
                target.finish(ended)

        task = asyncio.create_task(live())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        # Once it has begun, its clean-up runs however early it is cancelled.
        try:
            await asyncio.sleep(0)
        except asyncio.CancelledError:
            task.cancel()
            raise
        return task


async def _guard(pid: int) -> SupervisorClient:
    """Being the tracer is the lock: the kernel allows one, names it, and frees it when it dies."""
    began = time.monotonic()
    while True:
        guardian = await SupervisorClient.start("guardian")
        try:
            await guardian.order("attach", pid=pid)
            return guardian
        except BaseException as error:
            await uninterrupted(guardian.close())
            if not isinstance(error, OSError):
                raise
        if not procfs.threads(pid):
            raise InvivoError(
                Code.NOT_FOUND, f"process {pid} has exited", "There is nothing to control"
            )
        tracer = tracer_of(pid)
        orphaned = tracer and tracer.server and not procfs.is_alive(tracer.server)
        if time.monotonic() - began > (_GUARDIAN_PATIENCE_S if orphaned else _READER_PATIENCE_S):
            raise refusal_to_trace(pid)


def refusal_to_trace(pid: int) -> InvivoError:
    if tracer := tracer_of(pid):
        what = f"process {pid} is controlled by {tracer}"
        return InvivoError(Code.BUSY, what, "Read it without `control`, or detach there first")
    what = f"the system does not let invivo's guardian trace process {pid}"
    next_step = "Use `launch`, or run `sudo sysctl kernel.yama.ptrace_scope=0`"
    return InvivoError(Code.PERMISSION_DENIED, what, next_step)


async def _repair(probing: NativeProbes, process: LiveProcess) -> None:
    """The guardian itself was killed. This saves a process that has not hit a breakpoint since."""
    with suppress(InvivoError, OSError):
        for binding in probing.bindings.values():
            binding.debuggee.process.remove_breakpoints(binding.ever_planted)
        # A new guardian clears the debug registers as it lets go.
        guardian = await _guard(process.pid)
        try:
            await guardian.order("release", pid=process.pid)
        finally:
            await guardian.close()
