"""The protocol of invivo's agents, which run in the process or beside it.

Every agent answers the same requests, with the JSON form of the models:

    probes(probes), placements()                  where probes are, and their counts
    stacks(thread, depth, limits)                 threads with frames
    variables(thread, frame, limits)              a reading
    evaluate(trees, thread, frame, limits)        a reading
    call(tree, thread, frame, limits, seconds)    a reading, for which the program's code may run
    locate(tree, thread, frame)                   a locator, which the next four take
    read, write(content), parse(tree), show(content)
    pause(), resume(action)                       a stop comes as an event
    describe(thread, limits)                      the stop again, with fresh values
    trace(selectors, limits, burst, rate, most)   with none, it stops

`events.py` has what an agent sends unasked.
"""

import asyncio
import dataclasses
import json
import time
from abc import abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression, uses_result
from invivo.core.journal import Lvalue
from invivo.core.values import Limits, Value, value_from_data
from invivo.engines.channel import Channel, Message
from invivo.targets.api.control import (
    AT_A_STOP,
    CALL_SECONDS,
    IN_A_HIT,
    Action,
    BoundProbe,
    Hit,
    Probe,
)
from invivo.targets.api.model import Reading, Stacks, TargetInfo
from invivo.targets.api.protocols import Ended, Scope
from invivo.targets.api.runtime import Language, RuntimeFailure
from invivo.targets.api.tracing import BURST, IN_A_CALL, MAX_FUNCTIONS, RATE
from invivo.targets.runtimes.base import events
from invivo.targets.runtimes.base.calls import AgentCalls
from invivo.targets.runtimes.base.decoding import IN_A_REPORT, Data, Decoder
from invivo.targets.runtimes.base.session import Session


class AgentSession(Session):
    """A session whose stops and values come from an agent of invivo's."""

    def __init__(
        self, language: Language, info: TargetInfo, channel: Channel, decoder: Decoder, pid: int = 0
    ) -> None:
        super().__init__(language, info, pid)
        self._channel = channel
        self._decoder = decoder
        self._calls: AgentCalls | None = None
        self._is_exiting = False
        # The probes before and after the last change. A hit can come ahead of the agent's reply.
        self._sent: dict[int, Probe] = {}
        self._events = events.EventDecoder(decoder, self.pid, self._failures_of)
        self._listen(self._handle_events())

    @abstractmethod
    def _tree(self, text: str, may_call: bool = False) -> Any:
        """An expression as the agent takes it."""

    async def stacks(self, scope: Scope, depth: int) -> Stacks:
        return self._stacks_from(await self._ask_for_stacks(scope, depth))

    async def variables(self, scope: Scope, limits: Limits) -> Reading:
        found = await self._channel.ask("variables", **self._at(scope), limits=vars(limits))
        return self._decoder.reading(found)

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> Reading:
        trees = [self._tree(each.text) for each in expressions]
        arguments = {"trees": trees, "limits": vars(limits), **self._at(scope)}
        reading = self._decoder.reading(await self._channel.ask("evaluate", **arguments))
        values = _named(reading.values, [each.text for each in expressions])
        return dataclasses.replace(reading, values=values)

    async def call(self, expression: Expression, scope: Scope, limits: Limits) -> Reading:
        tree = self._tree(expression.text, may_call=True)
        async with self._lock:
            thread = self._require_stop().thread.id
            arguments = {"tree": tree, "limits": vars(limits), **self._at(scope)}
            found = await self._channel.ask("call", seconds=CALL_SECONDS, **arguments)
            await self._reread_stop(thread)
        reading = self._decoder.reading(found)
        return dataclasses.replace(reading, values=_named(reading.values, [expression.text]))

    async def trace(self) -> None:
        if self._run is None:
            return
        selectors = self._run.traced_by(self.language)
        if self._run.trace_log and selectors and self._calls is None:
            self._calls = AgentCalls(self._run.trace_log, self.pid)
        if (calls := self._calls) is None:
            return
        calls.selectors += [each for each in selectors if each not in calls.selectors]
        wanted = [
            {
                "id": calls.selectors.index(x),
                "pattern": x.pattern,
                "family": x.family,
                "arguments": x.arguments,
            }
            for x in selectors
        ]
        try:
            bounds = {"burst": BURST, "rate": RATE, "most": MAX_FUNCTIONS}
            await self._channel.ask("trace", selectors=wanted, limits=vars(IN_A_CALL), **bounds)
            # Handle what the agent sent before its reply.
            while self._channel.has_events and not self.ended:  # noqa: ASYNC110
                await asyncio.sleep(0)
        except InvivoError:
            if self._channel.is_open:
                raise
        finally:
            if not selectors:
                self._end_calls(is_abrupt=False)

    @asynccontextmanager
    async def lvalue(self, expression: Expression, scope: Scope) -> AsyncIterator[Lvalue]:
        tree = self._tree(expression.text)
        self._require_stop()
        locator = await self._channel.ask("locate", tree=tree, **self._at(scope))
        async with self._lvalue(expression.text, locator, scope) as lvalue:
            yield lvalue

    @asynccontextmanager
    async def reopen_lvalue(self, label: str, locator: dict[str, Any]) -> AsyncIterator[Lvalue]:
        if locator.get("runtime") != self.language.runtime:
            what = f"{label} was changed in another program than the one that is stopped"
            raise InvivoError(Code.STALE, what, "Undo it at a stop in that one")
        async with self._lvalue(label, locator, Scope()) as lvalue:
            yield lvalue

    # For subclasses

    def _failures_of(self, record: Data) -> list[RuntimeFailure]:
        return [self._decoder.failure(record, self.pid or None, time.time())]

    async def _ask_for_stacks(self, scope: Scope, depth: int) -> Message:
        limits = vars(IN_A_REPORT) if scope.with_values else None
        found: Message = await self._channel.ask(
            "stacks", thread=scope.thread, depth=depth, limits=limits, may_pause=scope.may_pause
        )
        return found

    def _stacks_from(self, found: Message) -> Stacks:
        threads = list(map(self._decoder.thread, found["threads"]))
        threads.sort(key=lambda each: each.id != self._thread_of(Scope()))
        notes = tuple(found.get("notes", ()))
        return Stacks(tuple(threads), stopped_ms=found.get("stopped_ms"), notes=notes)

    async def _send_probes(self, probes: Mapping[int, Probe], **places: Mapping[int, Any]) -> Any:
        def data(number: int, probe: Probe) -> Message:
            return {
                "id": number,
                "throws": probe.throws,
                "changes": self._tree(probe.changes) if probe.changes else None,
                "when": self._tree(probe.when) if probe.when else None,
                "show": [self._tree(each) for each in probe.show],
                "hits": probe.hits,
                "stop": probe.stop,
                "callers": probe.callers,
                # Which expressions use `$return`. If any does, the hit is at the return.
                "when_at_return": uses_result(probe.when),
                "show_at_return": list(map(uses_result, probe.show)),
                **{name: each.get(number) for name, each in places.items()},
            }

        self._sent = self._inserted | dict(probes)
        return await self._channel.ask(
            "probes",
            probes=[data(*each) for each in probes.items()],
            may_stop=self._may_stop,
            limits=vars(IN_A_HIT),
            stop_limits=vars(AT_A_STOP),
        )

    async def _resume(self, action: Action, thread: int) -> None:
        await self._channel.ask("resume", action=action)

    async def _pause(self) -> None:
        await self._channel.ask("pause")

    async def _placements(self) -> list[BoundProbe]:
        return self._events.bound(await self._channel.ask("placements"), self._inserted)

    async def _close(self) -> None:
        if self._calls and not self._is_exiting:
            note = f"process {self.pid} was not heard to its end, so its counts may be short"
            self._calls.trace_log.note(note)
        self._end_calls(is_abrupt=False)
        await super()._close()

    # Private

    async def _handle_events(self) -> Ended:
        while message := await self._channel.next_event():
            await self._handle_event(self._events.decode(message, self._inserted))
        self._end_calls(is_abrupt=not self._is_exiting)
        return Ended("has ended") if self._is_exiting else Ended.by(self._channel.lost().what)

    async def _handle_event(self, event: events.AgentEvent) -> None:
        match event:
            case Hit():
                self._log(self._with_names(event))
            case events.Stopped(stop, call):
                async with self._lock:
                    if stop.hit:
                        stop = dataclasses.replace(stop, hit=self._with_names(stop.hit))
                    self._show_stop(stop, call)
            case events.Failed(failures):
                for failure in failures:
                    self._add_failure(failure)
            case events.ProbesPlaced(placements, is_exiting):
                self._remember(placements)
                self._is_exiting = is_exiting
            case events.Noted(text, is_for_trace):
                if is_for_trace and self._calls:
                    self._calls.trace_log.note(text)
                elif not is_for_trace and self._run:
                    self._run.add_note(text)
            case _ if self._calls:
                self._calls.handle_event(event)

    def _end_calls(self, is_abrupt: bool) -> None:
        calls, self._calls = self._calls, None
        if calls:
            calls.end(is_abrupt)

    def _with_names(self, hit: Hit) -> Hit:
        """Name a hit's values after the probe's expressions, of which the agent has only trees."""
        probe = self._sent.get(hit.probe, Probe())
        if probe.show:
            hit = dataclasses.replace(hit, values=_named(hit.values, probe.show))
        if hit.before and hit.after:
            before, after = _named([hit.before, hit.after], [probe.changes] * 2)
            hit = dataclasses.replace(hit, before=before, after=after)
        return hit

    def _at(self, scope: Scope) -> Message:
        return {"thread": self._thread_of(scope), "frame": scope.frame}

    @asynccontextmanager
    async def _lvalue(self, label: str, locator: Message, scope: Scope) -> AsyncIterator[Lvalue]:
        async with self._lock:
            thread = self._require_stop().thread.id
            locator = locator | {"runtime": self.language.runtime}
            yield _AgentLvalue(self, self._info.address, label, locator, self._at(scope))
            await self._reread_stop(thread)

    async def _reread_stop(self, thread: int) -> None:
        """The stop's variables may have changed."""
        with suppress(InvivoError):
            fresh = await self._channel.ask("describe", thread=thread, limits=vars(AT_A_STOP))
            self._stops.update_thread(self._events.stopped(fresh).stop.thread)


@dataclass(frozen=True)
class _AgentLvalue:
    """A variable that the agent changes. Its content is the agent's own token for a value."""

    session: AgentSession
    target: str
    label: str
    locator: dict[str, Any]
    scope: Message
    writes_once = False

    async def read(self) -> bytes:
        return json.dumps(await self._ask("read")).encode()

    async def write(self, content: bytes) -> None:
        await self._ask("write", content=json.loads(content))

    async def parse(self, text: str) -> bytes:
        tree = self.session._tree(text)
        return json.dumps(await self._ask("parse", tree=tree, **self.scope)).encode()

    async def show(self, content: bytes) -> Value:
        found = await self._ask("show", content=json.loads(content), limits=vars(IN_A_HIT))
        return dataclasses.replace(value_from_data(found), name=self.label)

    async def _ask(self, request: str, **arguments: Any) -> Any:
        return await self.session._channel.ask(request, locator=self.locator, **arguments)


def _named(values: Sequence[Value], names: Sequence[str]) -> tuple[Value, ...]:
    pairs = zip(values, names, strict=False)
    return tuple(dataclasses.replace(value, name=name) for value, name in pairs)
