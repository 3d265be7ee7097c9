"""A controlled target: the host's debugger and the runtimes' sessions, with one stop at a time."""

import asyncio
import dataclasses
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.journal import Lvalue
from invivo.core.tasks import uninterrupted
from invivo.core.values import Limits
from invivo.targets.api.control import Action, BoundProbe, Hit, Probe, Stop
from invivo.targets.api.model import Reading, TargetInfo
from invivo.targets.api.platform import Debugger, ProcessServices
from invivo.targets.api.protocols import (
    DETACHED,
    Ended,
    Evaluator,
    Scope,
    Target,
    TargetListener,
    Writable,
)
from invivo.targets.api.report import Invocation, Line, Report
from invivo.targets.api.runtime import Runtime, RuntimeDebugger
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.api.tracing import Selector, TraceSummary
from invivo.targets.common.forwarding import Forwarding
from invivo.targets.common.serving import cannot_trace, nothing_traced, require
from invivo.targets.control.process import evaluate_either
from invivo.targets.control.runtime_group import RuntimeGroup

T = TypeVar("T")


class ControlledTarget(Forwarding):
    """It ends with its `lead`. A member that stops while another stands waits its turn."""

    def __init__(
        self,
        guests: Sequence[Runtime],
        system: ProcessServices,
        folder: str,
        listener: TargetListener,
    ) -> None:
        self.company = RuntimeGroup(guests, system, folder, self)
        self.note = ""
        self._listener = listener
        self._lead: Debugger | None = None
        self._host: Debugger | None = None
        self._life: asyncio.Task[None] | None = None
        self._latest: Debugger | None = None
        self._shown: Stop | None = None
        self._revision = 0
        self._runtime = ""
        self._news = asyncio.Event()
        self._ended: Ended | None = None

    def hosted_by(self, host: Debugger) -> None:
        self._lead = self._host = host
        self.on_change()

    def led_by(self, session: RuntimeDebugger, life: Coroutine[Any, Any, Ended]) -> None:
        """Without a host. `life` returns when the session is over."""

        async def live() -> None:
            self._finish(await life)

        self._lead, self._life = session, asyncio.create_task(live())
        self.on_change()

    # The target

    def info(self) -> TargetInfo:
        assert self._lead is not None
        state = "exited" if self._ended else "stopped" if self._shown else "running"
        info = self._lead.info()
        if not self._ended:
            self._runtime = self._current.info().runtime
        runtime, note = self._runtime or info.runtime, self.note or info.note
        return dataclasses.replace(info, state=state, runtime=runtime, note=note)

    def refresh(self) -> None:
        """How it ended can still be asked afterwards."""
        if self._host and not self._ended and (lost := self.company.lost):
            what = f"process {lost.pid} {lost.ended.how if lost.ended else ''}"
            raise InvivoError(Code.ENGINE_FAILED, what, "It runs on; `attach` again, or `detach`")

    async def layer(self, runtime: str | None) -> Target:
        await self.company.settled()
        if runtime is None or runtime == self._current.info().runtime or self._ended:
            return self
        if found := next((each for each in self._members if each.info().runtime == runtime), None):
            return found
        what = f"no process of {self.info().address} is debugged as {runtime}"
        raise InvivoError(Code.UNSUPPORTED, what, "Leave `runtime` out")

    async def close(self) -> None:
        if (trace_log := self.company.trace_log) and trace_log.is_active and not self._ended:
            with suppress(InvivoError):
                await uninterrupted(self._follow(trace_log, ()))
        self._finish(DETACHED)
        if self._life:
            self._life.cancel()
        try:
            await self.company.close()
        finally:
            if self._host:
                await self._host.close()
            if self.company.trace_log:
                self.company.trace_log.close()

    async def kill(self) -> None:
        assert self._lead is not None
        await self._lead.kill()
        if self._life:
            await asyncio.wait([self._life])

    def check_revision(self, revision: int) -> None:
        if self._shown is None or revision != self._revision:
            now = f"is at revision {self._revision}" if self._shown else f"is {self.info().state}"
            what = f"the call is for revision {revision}, and the program {now}"
            raise InvivoError(Code.STALE, what, "`control` with action=wait shows where it is")

    async def change_probes(self, add: Sequence[Probe], remove: Sequence[int]) -> list[BoundProbe]:
        if add or remove:
            self._require_life()
            principal = self.company.principal
            numbered = self.company.book.numbered(
                add, remove, principal.language if principal else None
            )
            await uninterrupted(self._change(numbered, remove))
        return await self.company.bound(await self._host.probes() if self._host else ())

    def prepare_trace(self, selectors: Sequence[Selector]) -> TraceLog:
        """Members that join later begin with it."""
        listener = self._listener
        self.company.trace_log = TraceLog(
            selectors,
            lambda call: listener.on_call(self._address, call),
            lambda count: listener.on_dropped_calls(self._address, count),
        )
        return self.company.trace_log

    async def trace(self, selectors: Sequence[Selector]) -> TraceSummary:
        trace_log = self.company.trace_log
        if selectors:
            self._require_life()
            principal = self.company.principal
            if principal and not self._host and not principal.language.can_trace:
                raise cannot_trace(principal.language.title)
            await self.company.settled()
            before = trace_log.selectors if trace_log else ()
            trace_log = (
                trace_log if trace_log and trace_log.is_active else self.prepare_trace(selectors)
            )
            await uninterrupted(self._retrace(trace_log, selectors, before))
        elif trace_log is None:
            raise nothing_traced(self.info().address)
        elif trace_log.is_active:
            await uninterrupted(self._follow(trace_log, ()))
        return trace_log.summary()

    async def begin(self, action: Action) -> None:
        if action is Action.WAIT or (self._ended and action in (Action.CONTINUE, Action.PAUSE)):
            return
        self._require_life()
        try:
            await self._current.begin(action)
        finally:
            self.on_change()

    async def outcome(self, seconds: float) -> Stop | Ended | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (self._shown or self._ended):
                    self._news.clear()
                    await self._news.wait()
        stop = self._current.stop if self._shown else None
        return self._ended or (stop and dataclasses.replace(stop, revision=self._revision))

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> Reading:
        self._require_life()
        current = self._current
        below = None if current is self._host or current.stop else self._host
        return await evaluate_either(require(current, Evaluator), below, expressions, scope, limits)

    @asynccontextmanager
    async def cell(self, expression: Expression, scope: Scope) -> AsyncIterator[Lvalue]:
        async with self._inner(Writable) as inner, inner.cell(expression, scope) as cell:
            yield _Addressed(cell, self.info().address)

    @asynccontextmanager
    async def cell_again(self, label: str, locator: dict[str, Any]) -> AsyncIterator[Lvalue]:
        async with self._inner(Writable) as inner, inner.cell_again(label, locator) as cell:
            yield _Addressed(cell, self.info().address)

    # The stage

    def on_change(self) -> None:
        if self._lead is None or self._ended:
            return
        if self._host and self._host.ended:
            self._finish(self._host.ended)
            return
        latest = self._latest.stop if self._latest else None
        if self._shown and latest and latest.revision == self._shown.revision:
            return
        self._shown = None
        for member in filter(None, (self._latest, *self._members)):
            if member.stop:
                self._latest, self._shown = member, member.stop
                self._revision += 1
                numbered = dataclasses.replace(member.stop, revision=self._revision)
                self._listener.on_stop(self._lead.info().address, numbered)
                self._news.set()
                return

    def on_hit(self, hit: Hit) -> None:
        self._listener.on_hit(self._address, hit)

    def on_output(self, line: Line) -> None:
        if self._lead:
            self._listener.on_output(self._address, line)

    async def finish_report(self, report: Report, invocation: Invocation) -> Report:
        return await self._listener.finish_report(self._address, report, invocation)

    # Inside

    @property
    def _address(self) -> str:
        if self._lead:
            return self._lead.info().address
        # A probe can be hit before the lead is known.
        root = self.company.root
        return str(root.pid) if root else self.company.sessions[0].info().address

    @property
    def _members(self) -> list[Debugger]:
        return [*self.company.living, *filter(None, [self._host])]

    @property
    def _current(self) -> Debugger:
        """The one that stopped last, else the session that the launched command stands for."""
        assert self._lead is not None
        if self._latest and not self._latest.ended:
            return self._latest
        return self.company.principal or self._lead

    @asynccontextmanager
    async def _inner(self, protocol: type[T]) -> AsyncIterator[T]:
        self._require_life()
        current = self._current
        yield require(current if isinstance(current, protocol) else self._host or current, protocol)

    async def _change(self, add: dict[int, Probe], remove: Sequence[int]) -> None:
        company = self.company
        before = {number: company.book.probes[number] for number in remove}
        await company.change_probes(add, remove)
        native, gone = (
            company.book.for_machine_code(add),
            list(company.book.for_machine_code(before)),
        )
        try:
            if self._host and (native or gone):
                await self._host.change_probes(native, gone)
        except InvivoError:
            await company.change_probes(before, list(add))
            raise

    async def _retrace(
        self, trace_log: TraceLog, selectors: Sequence[Selector], before: Sequence[Selector]
    ) -> None:
        try:
            await self._follow(trace_log, selectors)
        except InvivoError:
            with suppress(InvivoError):
                await self._follow(trace_log, before)
            raise

    async def _follow(self, trace_log: TraceLog, selectors: Sequence[Selector]) -> None:
        trace_log.replace(selectors)
        try:
            await self.company.trace()
            if self._host:
                await self._host.trace()
        finally:
            if not selectors:
                trace_log.close()

    def _require_life(self) -> None:
        if self._ended:
            raise self._ended.error(self.info().address)

    def _finish(self, ended: Ended) -> None:
        if self._ended is None and self._lead:
            self._ended, self._shown = ended, None
            if ended.report is None and ended is not DETACHED:
                self._listener.on_end(self._lead.info().address, ended.how)
            self._news.set()


class _Addressed:
    """A member's cell, recorded under the address by which the whole is found again."""

    def __init__(self, cell: Lvalue, target: str) -> None:
        self.target, self.label, self.locator = target, cell.label, cell.locator
        self.writes_once = cell.writes_once
        self.read, self.write, self.parse, self.show = cell.read, cell.write, cell.parse, cell.show
