"""Control of a program through a debug adapter."""

import asyncio
import dataclasses
import time
from collections import deque
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.journal import Lvalue
from invivo.core.values import Limits
from invivo.engines.dap.client import DapClient, RefusedError
from invivo.targets.api.control import Action, BoundProbe, Hit, Probe, Reason
from invivo.targets.api.model import Failure, Frame, Reading, Stacks, TargetInfo, Thread
from invivo.targets.api.output import Output
from invivo.targets.api.protocols import Ended, Scope
from invivo.targets.api.runtime import Priority, RuntimeFailure
from invivo.targets.runtimes.base.decoding import Decoder
from invivo.targets.runtimes.base.session import Session, StopRecord
from invivo.targets.runtimes.dap.breakpoints import BreakpointSites
from invivo.targets.runtimes.dap.cells import AdapterCell
from invivo.targets.runtimes.dap.dialect import Dialect, Message
from invivo.targets.runtimes.dap.reader import Reader, require_known
from invivo.targets.runtimes.dap.thread_selector import DEPTH, ThreadSelector, call_of

_MAX_PAUSES = 8
_PAUSING_S = 0.5
_BETWEEN_PAUSES_S = 0.01
_MAX_HIDDEN_STEPS = 200
_REQUESTS = {
    Action.CONTINUE: "continue",
    Action.OVER: "next",
    Action.INTO: "stepIn",
    Action.OUT: "stepOut",
}


class _Step(NamedTuple):
    action: Action
    thread: int
    origin: Frame
    detours: int = 0


class DapSession(Session):
    """The program is held whenever the adapter says so, and stands only where the user wants.

    With an `output`, the adapter launched the program.
    """

    def __init__(
        self,
        client: DapClient,
        dialect: Dialect,
        info: TargetInfo,
        folder: str,
        built: float = float("inf"),
        output: Output | None = None,
        is_held: bool = False,
    ) -> None:
        super().__init__(
            dialect.language, info, int(info.address) if info.address.isdecimal() else 0
        )
        self._client = client
        self._dialect = dialect
        self._output = output
        self._reader = Reader(client, dialect, Decoder(lambda frame: (frame, built)))
        self._survey = ThreadSelector(self._reader)
        self._planting = BreakpointSites(client, dialect, self._reader, folder)
        self._held = asyncio.Event()
        self._news: asyncio.Queue[Message] = asyncio.Queue()
        self._waiting: deque[Hit] = deque()
        self._breakpoint_pcs: set[object] = set()
        self._step: _Step | None = None
        self._wants_pause = False
        self._failure: Failure | None = None
        self._listen(self._hear())
        if is_held:
            # For one reading, after which it is closed.
            self._held.set()
        else:
            self._listen(self._consider_stops())

    async def release(self) -> None:
        await self._planting.plant(self._planted)
        await self._client.configured()

    async def kill(self) -> None:
        if self._output is None:
            await super().kill()
        self._finish(Ended("was killed"))
        await self.close()

    async def stacks(self, scope: Scope, depth: int) -> Stacks:
        stopped_ms = 0.0
        for attempt in range(1, _MAX_PAUSES + 1):
            async with self._holding(scope) as held_ms:
                stacks = await self._survey.stacks(scope, depth, self._standing_thread)
                if (held := held_ms()) is None:
                    return stacks
                stopped_ms += held
            if not any(self._dialect.is_cut_by_a_signal(each.frames) for each in stacks.threads):
                break
            await asyncio.sleep(attempt * _BETWEEN_PAUSES_S)
        return dataclasses.replace(stacks, stopped_ms=stopped_ms)

    async def variables(self, scope: Scope, limits: Limits) -> Reading:
        async with self._holding(scope) as held_ms:
            thread, frame = await self._survey.enter(scope, self._standing_thread)
            frame = await self._reader.filled(thread.id, frame, limits)
            place = dataclasses.replace(frame, variables=None)
            return Reading(frame.variables or (), False, thread.id, place, held_ms())

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> Reading:
        texts = [self._dialect.spell(each.text) and each.text for each in expressions]
        async with self._holding(scope) as held_ms:
            thread, frame = await self._survey.enter(scope, self._standing_thread)
            values = await self._reader.evaluate(texts, thread.id, frame, limits)
            require_known(values)
            return Reading(values, False, thread.id, frame, held_ms())

    @asynccontextmanager
    async def cell(self, expression: Expression, scope: Scope) -> AsyncIterator[Lvalue]:
        async with self.turn:
            self._require_stop()
            thread, frame = await self._survey.enter(scope, self._standing_thread)
            locator = {"pid": self.pid, "thread": thread.id, "call": call_of(thread, frame)}
            yield self._cell(thread, frame, expression.text, locator)
            self._restate(await self._describe(self._require_stop().thread.id, Reason.PAUSE))

    @asynccontextmanager
    async def cell_again(self, label: str, locator: dict[str, Any]) -> AsyncIterator[Lvalue]:
        async with self.turn:
            self._require_stop()
            thread = await self._reader.thread({"id": locator.get("thread", 0)}, DEPTH)
            frame = next(
                (x for x in thread.frames if call_of(thread, x) == locator.get("call")), None
            )
            if frame is None or locator.get("pid") != self.pid:
                what = f"{label} was changed in a call that has returned"
                raise InvivoError(Code.STALE, what, "`set_value` can put a global back")
            yield self._cell(thread, frame, label, locator)
            self._restate(await self._describe(self._require_stop().thread.id, Reason.PAUSE))

    async def _plant(self, probes: Mapping[int, Probe]) -> None:
        await self._planting.plant(probes)

    async def _placements(self) -> list[BoundProbe]:
        return self._planting.placements()

    async def _resume(self, action: Action, thread: int) -> None:
        if self._waiting:
            hit = self._waiting.popleft()
            self._stand(await self._describe(hit.thread, Reason.PROBE, hit))
            return
        if self._step and action is not Action.CONTINUE:
            what = f"{self._client.name} is in the middle of a step of thread {self._step.thread}"
            raise InvivoError(Code.BUSY, what, "`continue` finishes it, and a `pause` cancels it")
        if self._step:
            await self._go(action, thread)
            return
        assert self._previous is not None
        frames = self._previous.stop.thread.user_frames
        self._step = (
            _Step(action, thread, frames[0]) if frames and action is not Action.CONTINUE else None
        )
        in_a_library = self._step and frames[0].index > 0
        await self._go(Action.OUT if in_a_library else action, thread)

    async def _pause(self) -> None:
        self._wants_pause = True
        if not self._held.is_set():
            await self._request_pause()
        # If the program ends meanwhile, that is the outcome.
        with suppress(InvivoError):
            for _ in range(_MAX_PAUSES):
                if await self._is_held_soon():
                    return
                await self._request_pause()

    async def _disconnect(self) -> None:
        await self._client.leave()

    # The adapter's news

    async def _hear(self) -> Ended:
        while (event := await self._client.next_event()) and event.get("event") != "terminated":
            body = event["body"]
            match event.get("event"):
                case "stopped":
                    self._held.set()
                    self._news.put_nowait({"reason": "", **body})
                case "output" if self._output and body.get("category") in ("stdout", "stderr"):
                    self._output.feed(
                        body["category"], str(body.get("output", "")).encode(errors="replace")
                    )
                case "process":
                    self.pid = self.pid or body.get("systemProcessId") or 0
                case "breakpoint":
                    self._planting.update(body.get("breakpoint") or {})
                case "exited":
                    self.exit_status = body.get("exitCode")
        self._remember(self._planting.placements())
        # With a `throws` probe, the adapter also stops at what the program goes on to catch.
        if self._failure and not (self._planting.catches and self.exit_status == 0):
            weight = Priority.SURVIVED if self.exit_status == 0 else Priority.FATAL
            self._witness(RuntimeFailure(self._failure, weight, time.time()))
        if event is None and self.exit_status is None:
            raise self._client.lost()
        return Ended("has ended")

    async def _consider_stops(self) -> None:
        while stopped := await self._news.get():
            async with self.turn:
                # A refusal here means that the program is gone, which `_hear` is about to learn.
                with suppress(RefusedError):
                    if self._halt is None and self._held.is_set():
                        await self._consider(stopped)

    async def _consider(self, stopped: Message) -> None:
        number = stopped.get("threadId") or (await self._survey.choose(None))["id"]
        is_exception = self._dialect.is_an_exception(stopped)
        if stopped["reason"] == "exception" and not is_exception:
            stopped = stopped | {"reason": "breakpoint"}
        thread = await self._reader.thread({"id": number}, DEPTH)
        thrown = await self._exception(stopped, number) if is_exception else None
        hits = await self._planting.hits(stopped, thread, thrown)
        if thrown and not hits:
            threads = await self._survey.of_a_failure(number)
            failure = self._dialect.failure(*thrown)
            self._failure = dataclasses.replace(failure, pid=self.pid or None, threads=threads)
        if "breakpoint" in stopped["reason"]:
            hits += await self._simultaneous_hits(number)
        for hit in hits:
            stops = (
                self.party
                and self.party.controls
                and (hit.problem or self._planted[hit.probe].stop)
            )
            (self._waiting.append if stops else self._log)(hit)
        step, self._step = self._step, None
        is_elsewhere = step and number != step.thread and "breakpoint" in stopped["reason"]
        if is_elsewhere and self._dialect.resumes_steps:
            step, self._step = None, step
        if self._waiting:
            hit = self._waiting.popleft()
            self._arrive(await self._describe(hit.thread, Reason.PROBE, hit))
        elif self._wants_pause:
            latest = self._previous.stop.thread.id if self._previous else number
            shown = await self._survey.most_telling(latest)
            self._arrive(await self._describe(shown, Reason.PAUSE))
        elif step and not thrown:
            await self._step_on(step, thread, stopped["reason"])
        else:
            await self._go(Action.CONTINUE, number)

    async def _simultaneous_hits(self, announced: int) -> list[Hit]:
        if self._dialect.may_have_hit_too({}) is None:
            return []
        self._breakpoint_pcs.add(self._reader.pc(announced))
        hits = []
        for each in await self._reader.threads():
            if each["id"] != announced and self._dialect.may_have_hit_too(each):
                thread = await self._reader.thread(each, DEPTH)
                if self._reader.pc(thread.id) in self._breakpoint_pcs:
                    hits += await self._planting.hits({"reason": "breakpoint"}, thread, None)
        return hits

    async def _step_on(self, step: _Step, thread: Thread, reason: str) -> None:
        """Steps pass through library code."""
        if thread.id != step.thread or (reason != "step" and "breakpoint" not in reason):
            halt = await self._describe(step.thread, Reason.PAUSE)
            notes = ("the step was cut short, as the adapter stopped for something else",)
            self._arrive(halt._replace(stop=dataclasses.replace(halt.stop, notes=notes)))
            return
        own = next((each for each in thread.frames if not each.library), None)
        if own is None and not step.origin.library:
            await self._go(Action.CONTINUE, thread.id)
            return
        is_back = (
            own
            and step.detours
            and (own.function, own.line) == (step.origin.function, step.origin.line)
        )
        if own and (own.index or is_back) and step.detours < _MAX_HIDDEN_STEPS:
            self._step = step._replace(detours=step.detours + 1)
            await self._go(Action.OUT if own.index else step.action, thread.id)
        else:
            self._arrive(await self._survey.halt_at(thread, Reason.STEP, self.pid))

    async def _exception(self, stopped: Message, thread: int) -> tuple[str, str]:
        details: Message = {}
        if self._client.capabilities.get("supportsExceptionInfoRequest"):
            with suppress(RefusedError):
                details = await self._client.request("exceptionInfo", threadId=thread)
        return self._dialect.failure_of(stopped, details)

    # Inside

    @property
    def _standing_thread(self) -> int | None:
        return self._halt.stop.thread.id if self._halt else None

    def _arrive(self, halt: StopRecord) -> None:
        self._wants_pause = False
        self._stand(halt)

    async def _go(self, action: Action, thread: int) -> None:
        self._held.clear()
        self._reader.forget()
        try:
            await self._client.request(_REQUESTS[action], threadId=thread)
        except RefusedError:
            self._held.set()
            raise

    async def _request_pause(self) -> None:
        threads = await self._reader.threads()
        await self._client.request("pause", threadId=threads[0]["id"] if threads else 0)

    async def _is_held_soon(self) -> bool:
        """An adapter drops a pause that comes just before it has resumed the program."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._held.wait(), _PAUSING_S)
        return self._held.is_set()

    @asynccontextmanager
    async def _holding(self, scope: Scope) -> AsyncIterator[Any]:
        """Adapters read only a program that is still. The news of this pause makes it go on."""
        async with self.turn:
            if self._halt is None and not scope.may_pause:
                what = f"{self._client.name} reads a program only while it is stopped"
                raise InvivoError(Code.NOT_STOPPED, what, "Allow the pause")
            began = time.monotonic()
            if not self._held.is_set():
                await self._client.configured()
            while not self._held.is_set():
                if time.monotonic() - began > self._client.timeout_s:
                    what = f"{self._client.name} did not stop the program"
                    raise InvivoError(Code.OUTCOME_UNKNOWN, what, "Call again, or `detach`")
                await self._request_pause()
                await self._is_held_soon()
            yield lambda: None if self._halt else (time.monotonic() - began) * 1000

    async def _describe(self, number: int, reason: Reason, hit: Hit | None = None) -> StopRecord:
        return await self._survey.halt(number, reason, self.pid, hit)

    def _cell(self, thread: Thread, frame: Frame, label: str, locator: dict[str, Any]) -> Lvalue:
        parts = self._client, self._dialect, self._reader
        return AdapterCell(*parts, thread.id, frame, self._info.address, label, locator)
