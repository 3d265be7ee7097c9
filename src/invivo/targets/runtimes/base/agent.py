"""A session whose values come from an agent of invivo's: in the process, or beside it.

Every agent answers the same requests, with the JSON form of the models:

    probes(probes), placements()                  where probes are, and their counts
    stacks(thread, depth, limits)                 threads with frames
    variables(thread, frame, limits)              a reading
    evaluate(trees, thread, frame, limits)        a reading
    locate(tree, thread, frame)                   a locator, which the next four take
    read, write(content), parse(tree), show(content)
    pause(), resume(action)                       a stop comes as an event
    describe(thread, limits)                      a halt
    trace(selectors, limits, burst, rate, most)   with none, it stops

Its events are `hit`, `halt`, `failure`, `note`, `placements`, `farewell` as the program ends, and
those of `calls`.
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
from invivo.core.expressions import Expression
from invivo.core.journal import Lvalue
from invivo.core.values import Limits, Value, value_from_data
from invivo.engines.channel import Channel, Message
from invivo.targets.api.control import (
    AT_A_STOP,
    IN_A_HIT,
    Action,
    BoundProbe,
    Hit,
    Probe,
    Reason,
    Stop,
)
from invivo.targets.api.model import Reading, Stacks, TargetInfo
from invivo.targets.api.protocols import Ended, Scope
from invivo.targets.api.runtime import Language, RuntimeFailure
from invivo.targets.api.tracing import BURST, IN_A_CALL, MAX_FUNCTIONS, RATE
from invivo.targets.runtimes.base.calls import AgentCalls
from invivo.targets.runtimes.base.decoding import IN_A_REPORT, Decoder
from invivo.targets.runtimes.base.session import Session, StopRecord


class AgentSession(Session):
    def __init__(
        self, language: Language, info: TargetInfo, pid: int, channel: Channel, decoder: Decoder
    ) -> None:
        super().__init__(language, info, pid)
        self._channel = channel
        self._decoder = decoder
        self._calls: AgentCalls | None = None
        self._is_over = False

    @abstractmethod
    def _tree(self, text: str) -> Any:
        """An expression as the agent takes it."""

    async def stacks(self, scope: Scope, depth: int) -> Stacks:
        found = await self._ask_for_stacks(scope, depth)
        return self._stacks_from(found)

    async def variables(self, scope: Scope, limits: Limits) -> Reading:
        found = await self._channel.ask("variables", **self._at(scope), limits=vars(limits))
        return self._decoder.reading(found)

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> Reading:
        trees = [self._tree(each.text) for each in expressions]
        found = await self._channel.ask(
            "evaluate", trees=trees, **self._at(scope), limits=vars(limits)
        )
        reading = self._decoder.reading(found)
        values = _named(reading.values, [each.text for each in expressions])
        return dataclasses.replace(reading, values=values)

    async def trace(self) -> None:
        trace_log = self.party.trace_log if self.party else None
        selectors = self.party.traced_by(self.language) if self.party else ()
        if trace_log and selectors and self._calls is None:
            self._calls = AgentCalls(trace_log, self.pid, self._decoder)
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
            # What the agent sent before its reply.
            while self._channel.has_events and not self.ended:  # noqa: ASYNC110
                await asyncio.sleep(0)
        except InvivoError:
            if self._channel.is_open:
                raise
        finally:
            if not selectors:
                self._end_calls(is_abrupt=False)

    @asynccontextmanager
    async def cell(self, expression: Expression, scope: Scope) -> AsyncIterator[Lvalue]:
        tree = self._tree(expression.text)
        self._require_stop()
        locator = await self._channel.ask("locate", tree=tree, **self._at(scope))
        async with self._cell(expression.text, locator, scope) as cell:
            yield cell

    @asynccontextmanager
    async def cell_again(self, label: str, locator: dict[str, Any]) -> AsyncIterator[Lvalue]:
        if locator.get("runtime") != self.language.runtime:
            what = f"{label} was changed in another program than the one that is stopped"
            raise InvivoError(Code.STALE, what, "Undo it at a stop in that one")
        async with self._cell(label, locator, Scope()) as cell:
            yield cell

    # For subclasses

    def _incidents(self, record: Message) -> list[RuntimeFailure]:
        return [self._decoder.incident(record, self.pid or None, time.time())]

    async def _ask_for_stacks(self, scope: Scope, depth: int) -> Message:
        limits = vars(IN_A_REPORT) if scope.with_values else None
        found: Message = await self._channel.ask(
            "stacks", thread=scope.thread, depth=depth, limits=limits, may_pause=scope.may_pause
        )
        return found

    def _stacks_from(self, found: Message) -> Stacks:
        threads = list(map(self._decoder.thread, found["threads"]))
        threads.sort(key=lambda each: each.id != self._focus(Scope()).thread)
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
                **{name: each.get(number) for name, each in places.items()},
            }

        return await self._channel.ask(
            "probes",
            probes=[data(*each) for each in probes.items()],
            may_stop=bool(self.party and self.party.controls),
            limits=vars(IN_A_HIT),
            stop_limits=vars(AT_A_STOP),
        )

    async def _resume(self, action: Action, thread: int) -> None:
        await self._channel.ask("resume", action=action)

    async def _pause(self) -> None:
        await self._channel.ask("pause")

    async def _placements(self) -> list[BoundProbe]:
        return self._placed(await self._channel.ask("placements"))

    async def _hear(self) -> Ended:
        while event := await self._channel.next_event():
            match event["event"]:
                case "hit":
                    self._log(self._hit(event["hit"]))
                case "halt":
                    async with self.turn:
                        self._stand(self._halt_from(event["halt"]))
                case "failure":
                    for incident in self._incidents(event["failure"]):
                        self._witness(incident)
                case "placements" | "farewell":
                    self._remember(self._placed(event["placements"]))
                    self._is_over = event["event"] == "farewell"
                case "note" if self.party:
                    self.party.note(event["text"])
                case _ if self._calls:
                    self._calls.hear(event)
        self._end_calls(is_abrupt=not self._is_over)
        return Ended("has ended") if self._is_over else Ended.by(self._channel.lost().what)

    async def _close(self) -> None:
        if self._calls and not self._is_over:
            self._calls.trace_log.note(
                f"process {self.pid} was not heard to its end, so its counts may be short"
            )
        self._end_calls(is_abrupt=False)
        await super()._close()

    def _halt_from(self, data: Message) -> StopRecord:
        hit = self._hit(data["hit"]) if data.get("hit") else None
        stop = Stop(
            0,
            Reason.PROBE if hit else Reason(data.get("reason", Reason.PAUSE)),
            self.pid,
            self._decoder.thread(data["thread"]),
            hit,
            returned=value_from_data(data["returned"]) if data.get("returned") else None,
            notes=tuple(data.get("notes", ())),
        )
        return StopRecord(stop, data.get("call"))

    # Inside

    def _end_calls(self, is_abrupt: bool) -> None:
        calls, self._calls = self._calls, None
        if calls:
            calls.end(is_abrupt)

    def _hit(self, data: Message) -> Hit:
        hit = self._decoder.hit(data)
        probe = self._planted.get(hit.probe, Probe())
        values = _named(hit.values, probe.show) if probe.show else hit.values
        change = _named([each for each in (hit.before, hit.after) if each], [probe.changes] * 2)
        before, after = change or (None, None)
        return dataclasses.replace(hit, values=values, before=before, after=after)

    def _placed(self, placements: Sequence[Message]) -> list[BoundProbe]:
        return [
            BoundProbe(
                each["id"],
                self._planted[each["id"]],
                tuple(map(self._decoder.frame, each["places"])),
                each.get("watching", ""),
                each.get("pending", ""),
                each["count"],
            )
            for each in placements
            if each["id"] in self._planted
        ]

    def _at(self, scope: Scope) -> Message:
        return {"thread": self._focus(scope).thread, "frame": scope.frame}

    @asynccontextmanager
    async def _cell(self, label: str, locator: Message, scope: Scope) -> AsyncIterator[Lvalue]:
        async with self.turn:
            thread = self._require_stop().thread.id
            locator = locator | {"runtime": self.language.runtime}
            yield _AgentCell(self, self._info.address, label, locator, self._at(scope))
            with suppress(InvivoError):
                fresh = await self._channel.ask("describe", thread=thread, limits=vars(AT_A_STOP))
                self._restate(self._halt_from(fresh))


@dataclass(frozen=True)
class _AgentCell:
    """The content is the agent's own token for a value."""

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
    return tuple(
        dataclasses.replace(value, name=name) for value, name in zip(values, names, strict=False)
    )
