"""Control of a program through a debug adapter."""

import asyncio
import dataclasses
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.journal import Lvalue
from invivo.core.values import Limits, Status
from invivo.engines.channel import Message
from invivo.engines.dap.client import DapClient, RefusedError
from invivo.targets.api.control import AT_A_STOP, Action, BoundProbe, Hit, Probe, Reason, Stop
from invivo.targets.api.model import Failure, Frame, Reading, Stacks, TargetInfo, Thread
from invivo.targets.api.output import Output
from invivo.targets.api.protocols import Ended, Scope
from invivo.targets.api.runtime import Priority, RuntimeFailure
from invivo.targets.control.hits import is_last_row, stops
from invivo.targets.runtimes.base.decoding import Decoder
from invivo.targets.runtimes.base.session import Session
from invivo.targets.runtimes.dap import events
from invivo.targets.runtimes.dap.breakpoints import BreakpointSites
from invivo.targets.runtimes.dap.dialect import Dialect
from invivo.targets.runtimes.dap.lvalues import AdapterLvalue
from invivo.targets.runtimes.dap.reader import Reader, require_known
from invivo.targets.runtimes.dap.steps import Step
from invivo.targets.runtimes.dap.thread_selector import DEPTH, ThreadSelector, call_of

_MAX_PAUSES = 8
_PAUSING_S = 0.5
_BETWEEN_PAUSES_S = 0.01
_REQUESTS = {
    Action.CONTINUE: "continue",
    Action.OVER: "next",
    Action.INTO: "stepIn",
    Action.OUT: "stepOut",
}


class DapSession(Session):
    """A session with a debug adapter. With an `output`, the adapter launched the program.

    The adapter also suspends the program for logged hits, for steps through libraries and for
    readings. Those are not stops that the user sees.
    """

    _reader_type: Callable[..., Reader] = Reader
    _selector_type: Callable[..., ThreadSelector] = ThreadSelector
    _sites_type: Callable[..., BreakpointSites] = BreakpointSites

    def __init__(
        self,
        client: DapClient,
        dialect: Dialect,
        info: TargetInfo,
        folder: str,
        built: float = float("inf"),
        output: Output | None = None,
        is_suspended: bool = False,
    ) -> None:
        super().__init__(dialect.language, info)
        self._client = client
        self._dialect = dialect
        self._output = output
        self._reader = self._reader_type(client, dialect, Decoder(lambda frame: (frame, built)))
        self._threads = self._selector_type(self._reader)
        self._sites = self._sites_type(client, dialect, self._reader, folder)
        self._suspended = asyncio.Event()
        self._stop_events: asyncio.Queue[events.Stopped] = asyncio.Queue()
        self._queued_hits: deque[Hit] = deque()
        self._last_hit_at = -math.inf
        self._step: Step | None = None
        self._wants_pause = False
        self._failure: Failure | None = None
        self._listen(self._handle_events())
        if is_suspended:
            # For one reading, after which it is closed.
            self._suspended.set()
        else:
            self._listen(self._handle_stops())

    async def configuration_done(self) -> None:
        await self._sites.insert(self._inserted)
        await self._client.configured()

    async def kill(self) -> None:
        if self._output is None:
            await super().kill()
        self._finish(Ended("was killed"))
        await self.close()

    async def stacks(self, scope: Scope, depth: int) -> Stacks:
        stopped_ms = 0.0
        for attempt in range(1, _MAX_PAUSES + 1):
            async with self._suspend(scope) as suspended_ms:
                stacks = await self._threads.stacks(scope, depth, self._thread_of(Scope()))
                if (elapsed := suspended_ms()) is None:
                    return stacks
                stopped_ms += elapsed
            if not any(self._dialect.is_cut_by_a_signal(each.frames) for each in stacks.threads):
                break
            await asyncio.sleep(attempt * _BETWEEN_PAUSES_S)
        return dataclasses.replace(stacks, stopped_ms=stopped_ms)

    async def variables(self, scope: Scope, limits: Limits) -> Reading:
        async with self._suspend(scope) as suspended_ms:
            thread, frame = await self._threads.enter(scope, self._thread_of(Scope()))
            frame = await self._reader.filled(thread.id, frame, limits)
            place = dataclasses.replace(frame, variables=None)
            return Reading(frame.variables or (), False, thread.id, place, suspended_ms())

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> Reading:
        texts = [each.text for each in expressions]
        for text in texts:
            # This refuses what could run code, before the program is suspended.
            self._dialect.format(text)
        async with self._suspend(scope) as suspended_ms:
            thread, frame = await self._threads.enter(scope, self._thread_of(Scope()))
            values = await self._reader.evaluate(texts, thread.id, frame, limits)
            require_known(values)
            notes = (f"{x.name}: {x.note}" for x in values if x.note and x.status is Status.OK)
            return Reading(values, False, thread.id, frame, suspended_ms(), tuple(notes))

    @asynccontextmanager
    async def lvalue(self, expression: Expression, scope: Scope) -> AsyncIterator[Lvalue]:
        async with self._lock:
            self._require_stop()
            thread, frame = await self._threads.enter(scope, self._thread_of(Scope()))
            locator = {"pid": self.pid, "thread": thread.id, "call": call_of(thread, frame)}
            yield self._lvalue(thread, frame, expression.text, locator)
            await self._refresh_stop()

    @asynccontextmanager
    async def reopen_lvalue(self, label: str, locator: dict[str, Any]) -> AsyncIterator[Lvalue]:
        async with self._lock:
            self._require_stop()
            thread = await self._reader.thread({"id": locator.get("thread", 0)}, DEPTH)
            call = locator.get("call")
            frame = next((x for x in thread.frames if call_of(thread, x) == call), None)
            if frame is None or locator.get("pid") != self.pid:
                what = f"{label} was changed in a call that has returned"
                raise InvivoError(Code.STALE, what, "`set_value` can put a global back")
            yield self._lvalue(thread, frame, label, locator)
            await self._refresh_stop()

    async def _insert(self, probes: Mapping[int, Probe]) -> None:
        # lldb takes a hit for a SIGTRAP if the breakpoint is removed just then. A program that
        # hits often is about to stop by itself, and a pause could disturb one that does not.
        is_hitting = time.monotonic() - self._last_hit_at < _PAUSING_S
        if is_hitting and self._inserted.keys() - probes.keys():
            await self._is_suspended_soon()
        await self._sites.insert(probes)

    async def _placements(self) -> list[BoundProbe]:
        return self._sites.placements()

    async def _resume(self, action: Action, thread: int) -> None:
        if self._queued_hits:
            await self._show_next_hit()
            return
        if self._step and action is not Action.CONTINUE:
            what = f"{self._client.name} is in the middle of a step of thread {self._step.thread}"
            raise InvivoError(Code.BUSY, what, "`continue` finishes it, and a `pause` cancels it")
        assert self._stops.previous is not None
        stack = self._stops.previous.stop.thread
        frames = stack.user_frames
        if frames and action is not Action.CONTINUE:
            self._step = Step(action, stack)
            # In a library, the way to the next line of the user's is out.
            if frames[0].index > 0:
                action = Action.OUT
        await self._request_resume(action, thread)

    async def _pause(self) -> None:
        self._wants_pause = True
        if not self._suspended.is_set():
            await self._request_pause()
        # If the program ends meanwhile, that is the outcome.
        with suppress(InvivoError):
            for _ in range(_MAX_PAUSES):
                if await self._is_suspended_soon():
                    return
                await self._request_pause()

    async def _disconnect(self) -> None:
        await self._client.close()

    # The adapter's events

    async def _handle_events(self) -> Ended:
        while message := await self._client.next_event():
            match event := events.decode(message):
                case events.Stopped():
                    self._suspended.set()
                    self._stop_events.put_nowait(event)
                case events.Printed(stream, text) if self._output:
                    self._output.feed(stream, text.encode(errors="replace"))
                case events.Started(pid):
                    self.pid = self.pid or pid
                case events.BreakpointChanged(fields):
                    self._sites.update(fields)
                case events.Exited(status):
                    self.exit_status = status
                case events.Terminated():
                    break
        self._remember(self._sites.placements())
        # With a `throws` probe, the adapter also stops at what the program goes on to catch.
        if self._failure and not (self._sites.catches and self.exit_status == 0):
            priority = Priority.SURVIVED if self.exit_status == 0 else Priority.FATAL
            self._add_failure(RuntimeFailure(self._failure, priority, time.time()))
        if message is None and self.exit_status is None:
            raise self._client.lost()
        return Ended("has ended")

    async def _handle_stops(self) -> None:
        while stopped := await self._stop_events.get():
            async with self._lock:
                # A refusal means that the program is gone, which the next event will say.
                with suppress(RefusedError):
                    if self.stop is None and self._suspended.is_set():
                        await self._handle_stop(stopped)

    async def _handle_stop(self, stopped: events.Stopped) -> None:
        """Show the stop, or log its hits and let the program or its step go on."""
        number = stopped.thread or (await self._threads.choose(None))["id"]
        is_exception = self._dialect.is_an_exception(stopped)
        if stopped.reason == "exception" and not is_exception:
            stopped = dataclasses.replace(stopped, reason="breakpoint")
        thread = await self._reader.thread({"id": number}, DEPTH)
        thrown = await self._exception(stopped, number) if is_exception else None
        hits = await self._hits_at(stopped, thread, thrown)
        if thrown and not any(each.thrown for each in hits):
            self._failure = await self._failure_in(number, *thrown)
        if stopped.is_at_breakpoint:
            self._last_hit_at = time.monotonic()
        await self._queue_or_log(hits)
        step, self._step = self._step, None
        is_elsewhere = step and number != step.thread and stopped.is_at_breakpoint
        if is_elsewhere and self._dialect.resumes_steps:
            step, self._step = None, step
        if self._queued_hits:
            await self._show_next_hit()
        elif self._wants_pause:
            previous = self._stops.previous
            first = previous.stop.thread.id if previous else number
            shown = await self._threads.most_relevant(first)
            await self._stop_in(await self._threads.named(shown), Reason.PAUSE)
        elif step and not thrown:
            await self._step_on(step, thread, stopped)
        else:
            await self._request_resume(Action.CONTINUE, number)

    async def _queue_or_log(self, hits: Sequence[Hit]) -> None:
        disabled = set()
        for hit in hits:
            probe = self._inserted[hit.probe]
            if self._may_stop and stops(probe, hit.problem):
                self._queued_hits.append(hit)
                continue
            self._log(hit)
            if not self._may_stop and is_last_row(probe, hit.number, hit.problem):
                disabled.add(hit.probe)
        # The run would disable them a moment later. But Delve can lose or repeat a hit when its
        # breakpoints change while the program runs.
        if disabled:
            self._remember(self._sites.placements())
            self._inserted = {n: x for n, x in self._inserted.items() if n not in disabled}
            await self._sites.insert(self._inserted)

    async def _hits_at(
        self, stopped: events.Stopped, thread: Thread, thrown: tuple[str, str] | None
    ) -> list[Hit]:
        return await self._sites.hits_of(stopped, thread, thrown)

    async def _failure_in(self, thread: int, name: str, message: str) -> Failure:
        threads = await self._threads.of_a_failure(thread)
        failure = self._dialect.failure(name, message)
        return dataclasses.replace(failure, pid=self.pid or None, threads=threads)

    async def _step_on(self, step: Step, thread: Thread, stopped: events.Stopped) -> None:
        """End a step in the user's code, or carry it on through a library's."""
        if thread.id != step.thread or not (stopped.reason == "step" or stopped.is_at_breakpoint):
            notes = ("the step was cut short, as the adapter stopped for something else",)
            await self._stop_in(await self._threads.named(step.thread), Reason.PAUSE, notes=notes)
            return
        own = next((each for each in thread.frames if not each.library), None)
        if own is None and not step.origin.library:
            await self._request_resume(Action.CONTINUE, thread.id)
            return
        step = step._replace(was_cut=step.was_cut or stopped.is_at_breakpoint)
        if own and (action := step.next_action(thread, own)):
            self._step = step._replace(detours=step.detours + 1)
            await self._request_resume(action, thread.id)
        else:
            await self._stop_in(thread, Reason.STEP)

    async def _exception(self, stopped: events.Stopped, thread: int) -> tuple[str, str]:
        details: Message = {}
        if self._client.capabilities.get("supportsExceptionInfoRequest"):
            with suppress(RefusedError):
                details = await self._client.request("exceptionInfo", threadId=thread)
        return self._dialect.failure_of(stopped, details)

    # Private

    async def _show_next_hit(self) -> None:
        hit = self._queued_hits.popleft()
        await self._stop_in(await self._threads.named(hit.thread), Reason.PROBE, hit)

    async def _stop_in(
        self, thread: Thread, reason: Reason, hit: Hit | None = None, notes: tuple[str, ...] = ()
    ) -> None:
        thread = await self._reader.with_variables(thread, 1, AT_A_STOP)
        call = (thread.id, *call_of(thread, thread.user_frames[0])) if thread.frames else None
        self._wants_pause = False
        stop = Stop(0, reason, self.pid, thread, hit, notes=notes)
        self._show_stop(await self._completed(stop), call)

    async def _completed(self, stop: Stop) -> Stop:
        """A stop with what only some adapters can add."""
        return stop

    async def _refresh_stop(self) -> None:
        thread = await self._threads.named(self._require_stop().thread.id)
        self._stops.update_thread(await self._reader.with_variables(thread, 1, AT_A_STOP))

    async def _request_resume(self, action: Action, thread: int, **more: str) -> None:
        self._suspended.clear()
        self._reader.forget()
        try:
            await self._client.request(_REQUESTS[action], threadId=thread, **more)
        except RefusedError:
            self._suspended.set()
            raise

    async def _request_pause(self) -> None:
        threads = await self._reader.threads()
        await self._client.request("pause", threadId=threads[0]["id"] if threads else 0)

    async def _is_suspended_soon(self) -> bool:
        """An adapter drops a pause that comes just before it has resumed the program."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._suspended.wait(), _PAUSING_S)
        return self._suspended.is_set()

    @asynccontextmanager
    async def _suspend(self, scope: Scope) -> AsyncIterator[Callable[[], float | None]]:
        """Suspend the program, since adapters read no other. The pause's event resumes it."""
        async with self._lock:
            if self.stop is None and not scope.may_pause:
                what = f"{self._client.name} reads a program only while it is stopped"
                raise InvivoError(Code.NOT_STOPPED, what, "Allow the pause")
            began = time.monotonic()
            if not self._suspended.is_set():
                await self._client.configured()
            while not self._suspended.is_set():
                if time.monotonic() - began > self._client.timeout_s:
                    what = f"{self._client.name} did not stop the program"
                    raise InvivoError(Code.OUTCOME_UNKNOWN, what, "Call again, or `detach`")
                await self._request_pause()
                await self._is_suspended_soon()
            yield lambda: None if self.stop else (time.monotonic() - began) * 1000

    def _lvalue(self, thread: Thread, frame: Frame, label: str, locator: dict[str, Any]) -> Lvalue:
        adapter = self._client, self._dialect, self._reader
        return AdapterLvalue(*adapter, thread.id, frame, self._info.address, label, locator)
