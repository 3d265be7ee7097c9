"""The machine code of a program under control, whether it was launched or attached to."""

import asyncio
import dataclasses
import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.journal import Lvalue
from invivo.core.tasks import uninterrupted
from invivo.core.values import Limits
from invivo.targets.api.control import Action, BoundProbe, Probe, Stop
from invivo.targets.api.model import Reading, Stacks, TargetInfo
from invivo.targets.api.output import Output
from invivo.targets.api.platform import DebuggerListener, RuntimeHooks
from invivo.targets.api.protocols import DETACHED, Ended, Launch, Scope, Threaded
from invivo.targets.api.report import Invocation
from invivo.targets.common.forwarding import Forwarding
from invivo.targets.common.serving import require
from invivo.targets.native.controller import Controller
from invivo.targets.native.lvalues import MemoryLvalue
from invivo.targets.native.monitor import RunMonitor
from invivo.targets.native.port import Debuggee, ProcessControl, ProcessRunner
from invivo.targets.native.probes import NativeProbes
from invivo.targets.native.process_tree import ProcessTree

T = TypeVar("T")

log = logging.getLogger(__name__)


class NativeDebugger(Forwarding):
    """The `Debugger` of a runner's processes. Calls and events hold the runner's lock in turn.

    It follows them in `task`, from its construction until they end or it detaches. `launch` is
    None for a process that was attached to. With a runner that cannot read machine code, it has
    no probes and never stops: it only tells how the program ends.
    """

    def __init__(
        self,
        runner: ProcessRunner,
        tree: ProcessTree,
        hooks: RuntimeHooks,
        listener: DebuggerListener,
        *,
        info: TargetInfo,
        invocation: Invocation,
        launch: Launch | None,
        max_dump_bytes: int,
    ) -> None:
        self.ended: Ended | None = None
        self._runner = runner
        self._tree = tree
        self._listener = listener
        self._info = info
        self._launch = launch
        self._probes: NativeProbes | None = None
        self._controller: Controller | None = None
        if isinstance(runner, ProcessControl):
            self._probes = NativeProbes(runner, tree.root, hooks, listener)
            self._controller = Controller(runner, tree, listener.on_change)
        self._monitor = RunMonitor(
            runner,
            hooks,
            self._probes,
            self._controller,
            tree=tree,
            dump=launch.dump if launch else None,
            max_dump_bytes=max_dump_bytes,
            is_ours=launch is not None,
        )
        self.task = asyncio.create_task(self._live(invocation))

    @property
    def stop(self) -> Stop | None:
        return self._controller.stops.stop if self._controller else None

    def info(self) -> TargetInfo:
        if self.ended:
            return dataclasses.replace(self._info, state="exited")
        info = dataclasses.replace(self._info, state="stopped" if self.stop else "running")
        if (main := self._tree.main) == self._tree.root:
            return info
        note = f"its first process has exited with status 0; the program goes on in process {main}"
        return dataclasses.replace(info, note=note)

    def refresh(self) -> None:
        """How it ended can still be asked afterwards."""

    async def wait_until_started(self) -> None:
        """Returns once a launched program's probes are in place, and raises if it ends first."""
        started = asyncio.ensure_future(self._monitor.started.wait())
        try:
            await asyncio.wait([started, self.task], return_when=asyncio.FIRST_COMPLETED)
        finally:
            started.cancel()
        if self._monitor.started.is_set():
            return
        if self.ended and self.ended.is_a_loss:
            raise self.ended.error(self._info.address)
        raise InvivoError(Code.BUSY, "it did not start in time", "Raise auto_stop_s")

    async def close(self) -> None:
        if self.ended:
            return
        if self._launch:
            # It stays a child of the supervisor, so it still ends with invivo.
            await uninterrupted(self._detach())
        else:
            self._finish(DETACHED)
            await self._cancel()

    async def kill(self) -> None:
        if self._launch is None:
            what = f"invivo did not start process {self._tree.root}, so it will not end it"
            raise InvivoError(Code.PERMISSION_DENIED, what, "`detach` without `kill`")
        await self._cancel()

    async def change_probes(self, add: Mapping[int, Probe], remove: Sequence[int]) -> None:
        if self._probes:
            async with self._locked() as (_, controller):
                await uninterrupted(self._probes.change(controller.current_pid, add, remove))

    async def probes(self) -> list[BoundProbe]:
        return self._probes.bound() if self._probes else []

    async def trace(self) -> None:
        if self._controller and not self.ended:
            await uninterrupted(self._trace())

    async def begin(self, action: Action) -> None:
        # Half a command would leave the process suspended with nobody knowing.
        await uninterrupted(self._begin(action))

    async def call(self, expression: Expression, scope: Scope, limits: Limits) -> Reading:
        # The thread must have its registers back before anything else reads or resumes it.
        return await uninterrupted(self._call(expression, scope, limits))

    @asynccontextmanager
    async def lvalue(self, expression: Expression, scope: Scope) -> AsyncIterator[Lvalue]:
        async with self._for_writing() as debuggee:
            yield await MemoryLvalue.locate(debuggee, self._info.address, expression, scope)

    @asynccontextmanager
    async def reopen_lvalue(self, label: str, locator: dict[str, Any]) -> AsyncIterator[Lvalue]:
        async with self._for_writing() as debuggee:
            yield await MemoryLvalue.reopen(debuggee, self._info.address, label, locator)

    async def stacks(self, scope: Scope, depth: int) -> Stacks:
        async with self._inner(Threaded) as inner:
            stacks = await inner.stacks(scope, depth)
            return dataclasses.replace(stacks, pid=int(inner.info().address))

    @asynccontextmanager
    async def _inner(self, protocol: type[T]) -> AsyncIterator[T]:
        async with self._locked() as (control, controller):
            target = control.open(controller.current_pid).target
            target.refresh()
            yield require(target, protocol)

    @asynccontextmanager
    async def _for_writing(self) -> AsyncIterator[Debuggee]:
        async with self._locked() as (_, controller):
            assert self._probes is not None
            debuggee = controller.require_stop().detail
            yield debuggee
            self._probes.sites(debuggee.pid).watches.accept_writes()
            await controller.after_write()

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[tuple[ProcessControl, Controller]]:
        async with self._runner.lock:
            if self.ended:
                raise self.ended.error(self._info.address)
            if self._controller is None:
                raise no_native_debugger()
            yield self._controller.control, self._controller

    async def _begin(self, action: Action) -> None:
        try:
            async with self._locked() as (_, controller):
                await controller.begin(action)
        except InvivoError:
            # The caller goes on to wait, and then learns how it ended.
            if not (self.ended and action in (Action.CONTINUE, Action.PAUSE)):
                raise

    async def _call(self, expression: Expression, scope: Scope, limits: Limits) -> Reading:
        async with self._for_writing() as debuggee:
            return await debuggee.call(expression, scope, limits)

    async def _detach(self) -> None:
        await self._monitor.detach()
        self._finish(DETACHED)

    async def _trace(self) -> None:
        try:
            async with self._locked() as (control, _):
                await control.update_traces(is_running=self.stop is None)
        except InvivoError:
            if not self.ended:
                raise
        else:
            await control.speed_up_traces()

    async def _live(self, invocation: Invocation) -> None:
        ended = Ended("was killed")
        try:
            ended = await self._follow(invocation)
        except InvivoError as error:
            ended = Ended.by(error.what)
        except Exception as defect:
            log.exception("controlling %s failed", self._info.address)
            ended = Ended.by(f"invivo failed with {type(defect).__name__}")
        finally:
            self._finish(ended)

    async def _follow(self, invocation: Invocation) -> Ended:
        auto_stop_s = self._launch.auto_stop_s if self._launch else None
        try:
            async with asyncio.timeout(auto_stop_s):
                seconds = await self._monitor.follow()
        except TimeoutError:
            return Ended(f"was ended by auto_stop_s after {auto_stop_s:g} s")
        except InvivoError:
            if self._launch is None:
                await uninterrupted(self._runner.repair())
            raise
        finally:
            await self._monitor.close()
        if self._tree.exit is None:
            return Ended("is no longer traced")
        output = self._launch.output if self._launch else Output()
        report = await self._monitor.report(invocation, output, seconds)
        return Ended("ended", await self._listener.finish_report(report, invocation))

    async def _cancel(self) -> None:
        self.task.cancel()
        await asyncio.wait([self.task])

    def _finish(self, ended: Ended) -> None:
        self.ended = self.ended or ended
        if self._controller:
            self._controller.stops.clear()
        self._listener.on_change()


def no_native_debugger() -> InvivoError:
    what = "invivo cannot debug machine code on this system"
    next_step = "Name a debug adapter such as lldb-dap in invivo.toml, and give it as `runtime`"
    return InvivoError(Code.UNSUPPORTED, what, next_step)
