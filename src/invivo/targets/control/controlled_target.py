"""The target that `launch`, `attach` with `control` and `trace` make."""

import asyncio
import dataclasses
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple, TypeVar, cast

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.journal import Lvalue
from invivo.core.tasks import uninterrupted
from invivo.core.values import Limits
from invivo.targets.api import protocols
from invivo.targets.api.control import Action, BoundProbe, Hit, Probe, Stop
from invivo.targets.api.model import Reading, Stacks, TargetInfo
from invivo.targets.api.output import Output
from invivo.targets.api.platform import Debugger, Platform
from invivo.targets.api.protocols import Ended, Scope, Target, TargetListener, Threaded, Writable
from invivo.targets.api.report import Invocation, Line, Report
from invivo.targets.api.runtime import Runtime, RuntimeDebugger
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.api.tracing import Selector, TraceSummary
from invivo.targets.common.forwarding import Forwarding
from invivo.targets.common.serving import (
    cannot_trace,
    not_stopped,
    nothing_traced,
    require,
    serves,
)
from invivo.targets.control.probe_table import ProbeTable
from invivo.targets.control.process import evaluate_either
from invivo.targets.control.runtime_group import RuntimeGroup
from invivo.targets.control.stops import StopRecord, StopState

T = TypeVar("T")


class _Origin(NamedTuple):
    """The debugger that a stop belongs to, and that debugger's own revision of it."""

    debugger: Debugger
    revision: int


class ControlledTarget(Forwarding):
    """A program under control, with one debugger for each runtime in it.

    It shows one stop at a time, and the other debuggers stay stopped until theirs is shown. It
    ends when the root process exits. One of `launch`, `attach` and `follow` starts it.
    """

    def __init__(
        self,
        platform: Platform,
        runtimes: Sequence[Runtime],
        folder: str,
        listener: TargetListener,
        probes: ProbeTable,
        trace: Sequence[Selector] = (),
    ) -> None:
        self._platform = platform
        self._listener = listener
        trace_log = self._new_trace_log(trace) if trace else None
        self.group = RuntimeGroup(
            runtimes, platform.process_services(), folder, probes, trace_log, listener=self
        )
        self.note = ""
        self._root: Debugger | None = None
        self._native: Debugger | None = None
        self._following: asyncio.Task[None] | None = None
        self._stops: StopState[_Origin] = StopState(self._announce_stop)
        self._runtime = ""
        self._changed = asyncio.Event()
        self._ended: Ended | None = None

    async def launch(self, launch: protocols.Launch) -> None:
        """Start the program under the platform's debugger."""
        self._root = self._native = await self._platform.launch(launch, self, self.group)
        self.on_change()

    async def attach(self, process: Target) -> None:
        """Put the platform's debugger on a running process."""
        self._root = self._native = await self._platform.control(process, self, self.group)
        self.on_change()

    async def follow(
        self,
        debugger: RuntimeDebugger,
        invocation: Invocation,
        output: Output,
        auto_stop_s: float | None = None,
    ) -> None:
        """Control the program through this debugger alone, without the platform's."""

        async def until_its_end() -> None:
            try:
                async with asyncio.timeout(auto_stop_s):
                    report = await self.group.run_alone(debugger, invocation, output, None)
            except TimeoutError:
                await debugger.kill()
                self._finish(Ended(f"was ended by auto_stop_s after {auto_stop_s:g} s"))
            except InvivoError:
                self._finish(debugger.ended or Ended("has ended"))
            else:
                self._finish(Ended("ended", await self.finish_report(report, invocation)))

        await self.group.add_debugger(debugger)
        self._root = debugger
        self._following = asyncio.create_task(until_its_end())
        self.on_change()

    # For tools

    def info(self) -> TargetInfo:
        assert self._root is not None
        state = "exited"
        if not self._ended:
            state = "stopped" if self._stops.current else "running"
            self._runtime = self._current.info().runtime
        info = self._root.info()
        return dataclasses.replace(
            info, state=state, runtime=self._runtime or info.runtime, note=self.note or info.note
        )

    def refresh(self) -> None:
        """Raise if the root's debugger failed. A program that has ended can still be asked how."""
        if self._native and not self._ended and (lost := self.group.lost):
            what = f"process {lost.pid} {lost.ended.how if lost.ended else ''}"
            raise InvivoError(Code.ENGINE_FAILED, what, "It runs on; `attach` again, or `detach`")

    async def view(self, runtime: str | None) -> Target:
        await self.group.wait_for_debuggers()
        if runtime is None or runtime == self._current.info().runtime or self._ended:
            return self
        for debugger in self._debuggers:
            if debugger.info().runtime == runtime:
                return debugger
        what = f"no process of {self.info().address} is debugged as {runtime}"
        raise InvivoError(Code.UNSUPPORTED, what, "Leave `runtime` out")

    async def close(self) -> None:
        trace_log = self.group.trace_log
        if trace_log and trace_log.is_active and not self._ended:
            with suppress(InvivoError):
                await uninterrupted(self._apply_trace(trace_log, ()))
        self._finish(protocols.DETACHED)
        if self._following:
            self._following.cancel()
        try:
            await self.group.close()
        finally:
            if self._native:
                await self._native.close()
            if trace_log:
                trace_log.close()

    async def kill(self) -> None:
        assert self._root is not None
        await self._root.kill()
        if self._following:
            await asyncio.wait([self._following])

    def check_revision(self, revision: int) -> None:
        stop = self._stops.stop
        if stop is None or revision != stop.revision:
            now = f"is at revision {stop.revision}" if stop else f"is {self.info().state}"
            what = f"the call is for revision {revision}, and the program {now}"
            raise InvivoError(Code.STALE, what, "`control` with action=wait shows where it is")

    async def change_probes(self, add: Sequence[Probe], remove: Sequence[int]) -> list[BoundProbe]:
        if add or remove:
            self._require_alive()
            primary = self.group.primary
            numbered = self.group.table.number(add, remove, primary.language if primary else None)
            await uninterrupted(self._change_probes(numbered, remove))
        return await self.group.bound_probes(await self._native.probes() if self._native else ())

    async def trace(self, selectors: Sequence[Selector]) -> TraceSummary:
        trace_log = self.group.trace_log
        if selectors:
            self._require_alive()
            primary = self.group.primary
            if primary and not self._native and not primary.language.can_trace:
                raise cannot_trace(primary.language.title)
            await self.group.wait_for_debuggers()
            before = trace_log.selectors if trace_log else ()
            if trace_log is None or not trace_log.is_active:
                trace_log = self._new_trace_log(selectors)
                self.group.begin_trace(trace_log)
            await uninterrupted(self._change_trace(trace_log, selectors, before))
        elif trace_log is None:
            raise nothing_traced(self.info().address)
        elif trace_log.is_active:
            await uninterrupted(self._apply_trace(trace_log, ()))
        return trace_log.summary()

    async def begin(self, action: Action) -> None:
        if action is Action.WAIT or (self._ended and action in (Action.CONTINUE, Action.PAUSE)):
            return
        self._require_alive()
        try:
            await self._current.begin(action)
        finally:
            self.on_change()

    async def outcome(self, seconds: float) -> Stop | Ended | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (self._stops.current or self._ended):
                    self._changed.clear()
                    await self._changed.wait()
        # The debugger's own copy of the stop has the values after a write.
        if self._stops.current and (stop := self._current.stop):
            return dataclasses.replace(stop, revision=self._stops.revision)
        return self._ended

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> Reading:
        self._require_alive()
        current = self._current
        below = None if current is self._native or current.stop else self._native
        upper = require(current, protocols.Evaluator)
        return await evaluate_either(upper, below, expressions, scope, limits)

    async def call(self, expression: Expression, scope: Scope, limits: Limits) -> Reading:
        self._require_alive()
        current = self._current
        if not serves(current, protocols.Calling):
            what = f"invivo cannot call the code of this {current.info().runtime} program"
            raise InvivoError(Code.UNSUPPORTED, what, "Leave `calls` out, and read its fields")
        if not self._stops.current:
            raise not_stopped()
        return await require(current, protocols.Calling).call(expression, scope, limits)

    @asynccontextmanager
    async def lvalue(self, expression: Expression, scope: Scope) -> AsyncIterator[Lvalue]:
        async with self._inner(Writable) as inner, inner.lvalue(expression, scope) as lvalue:
            yield _AddressedLvalue(lvalue, self.info().address)

    @asynccontextmanager
    async def reopen_lvalue(self, label: str, locator: dict[str, Any]) -> AsyncIterator[Lvalue]:
        async with self._inner(Writable) as inner, inner.reopen_lvalue(label, locator) as lvalue:
            yield _AddressedLvalue(lvalue, self.info().address)

    async def stacks(self, scope: Scope, depth: int) -> Stacks:
        async with self._inner(Threaded) as inner:
            stacks = await inner.stacks(scope, depth)
            pid = next((x.pid for x in self.group.living if x is cast(object, inner)), None)
            return dataclasses.replace(stacks, pid=pid or stacks.pid)

    # For debuggers, as their `DebuggerListener`

    def on_change(self) -> None:
        if self._root is None or self._ended:
            return
        if self._native and self._native.ended:
            self._finish(self._native.ended)
            return
        debuggers = self._debuggers
        if latest := self._stops.latest:
            debugger, revision = latest.detail
            if self._stops.current and debugger.stop and debugger.stop.revision == revision:
                return
            debuggers.insert(0, debugger)
        self._stops.resume()
        for debugger in debuggers:
            if stop := debugger.stop:
                # With no `call`, the stop keeps the `earlier` values that its debugger found.
                self._stops.add(StopRecord(stop, None, _Origin(debugger, stop.revision)))
                return

    def on_hit(self, hit: Hit) -> None:
        self._listener.on_hit(self._address, hit)

    def on_output(self, line: Line) -> None:
        if self._root:
            self._listener.on_output(self._address, line)

    async def finish_report(self, report: Report, invocation: Invocation) -> Report:
        return await self._listener.finish_report(self._address, report, invocation)

    # Private

    @property
    def _address(self) -> str:
        if self._root:
            return self._root.info().address
        # A probe can be hit before the root's debugger has been returned.
        root = self.group.root
        return str(root.pid) if root else self.group.debuggers[0].info().address

    @property
    def _debuggers(self) -> list[Debugger]:
        return [*self.group.living, self._native] if self._native else [*self.group.living]

    @property
    def _current(self) -> Debugger:
        """The debugger that stopped last, or else the primary one."""
        assert self._root is not None
        latest = self._stops.latest
        if latest and not latest.detail.debugger.ended:
            return latest.detail.debugger
        return self.group.primary or self._root

    @asynccontextmanager
    async def _inner(self, protocol: type[T]) -> AsyncIterator[T]:
        self._require_alive()
        debugger = self._current
        if self._native and not isinstance(debugger, protocol):
            debugger = self._native
        yield require(debugger, protocol)

    def _announce_stop(self) -> None:
        if stop := self._stops.stop:
            self._listener.on_stop(self._address, stop)
            self._changed.set()

    async def _change_probes(self, add: dict[int, Probe], remove: Sequence[int]) -> None:
        table = self.group.table
        removed = {number: table.probes[number] for number in remove}
        await self.group.change_probes(add, remove)
        native_add = table.for_machine_code(add)
        native_remove = list(table.for_machine_code(removed))
        try:
            if self._native and (native_add or native_remove):
                await self._native.change_probes(native_add, native_remove)
        except InvivoError:
            await self.group.change_probes(removed, list(add))
            raise

    def _new_trace_log(self, selectors: Sequence[Selector]) -> TraceLog:
        return TraceLog(
            selectors,
            lambda call: self._listener.on_call(self._address, call),
            lambda count: self._listener.on_dropped_calls(self._address, count),
        )

    async def _change_trace(
        self, trace_log: TraceLog, selectors: Sequence[Selector], before: Sequence[Selector]
    ) -> None:
        try:
            await self._apply_trace(trace_log, selectors)
        except InvivoError:
            with suppress(InvivoError):
                await self._apply_trace(trace_log, before)
            raise

    async def _apply_trace(self, trace_log: TraceLog, selectors: Sequence[Selector]) -> None:
        trace_log.replace(selectors)
        try:
            await self.group.trace()
            if self._native:
                await self._native.trace()
        finally:
            if not selectors:
                trace_log.close()

    def _require_alive(self) -> None:
        if self._ended:
            raise self._ended.error(self.info().address)

    def _finish(self, ended: Ended) -> None:
        if self._ended is None and self._root:
            self._ended = ended
            self._stops.clear()
            if ended.report is None and ended is not protocols.DETACHED:
                self._listener.on_end(self._address, ended.how)
            self._changed.set()


class _AddressedLvalue:
    """A debugger's lvalue, journalled under the address of the whole target."""

    def __init__(self, lvalue: Lvalue, target: str) -> None:
        self.target = target
        self.label = lvalue.label
        self.locator = lvalue.locator
        self.writes_once = lvalue.writes_once
        self.read = lvalue.read
        self.write = lvalue.write
        self.parse = lvalue.parse
        self.show = lvalue.show
