"""A process under control, whether it was launched or attached to."""

import dataclasses
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.journal import Lvalue
from invivo.core.tasks import uninterrupted
from invivo.engines.win32.client import RequestError
from invivo.formats.windows.minidump import ThreadState
from invivo.targets.api.control import Action, BoundProbe, Hit, Probe, Reason, Stop
from invivo.targets.api.model import TargetInfo
from invivo.targets.api.platform import DebuggerListener
from invivo.targets.api.protocols import Ended, Scope
from invivo.targets.common.forwarding import Forwarding
from invivo.targets.common.serving import not_stopped, require
from invivo.targets.native.symbols.pdb.target import in_a_thread
from invivo.targets.native.windows.live import cells
from invivo.targets.native.windows.live.family import ProcessTree
from invivo.targets.native.windows.live.member import Debuggee
from invivo.targets.native.windows.live.stepping import Step, StepPlan
from invivo.targets.native.windows.live.stops import StopRecord, describe_stop, with_fresh_values

T = TypeVar("T")


class Ownership(NamedTuple):
    """Only what invivo has started can it `end`."""

    let_go: Callable[[], Awaitable[None]]
    end: Callable[[], Awaitable[None]] | None


class ControlledProcess(Forwarding):
    """Calls and the supervisor's events take turns under the family's lock."""

    def __init__(
        self, family: ProcessTree, listener: DebuggerListener, keeper: Ownership, info: TargetInfo
    ) -> None:
        self._family, self._listener, self._keeper, self._info = family, listener, keeper, info
        self._stops: deque[StopRecord] = deque()
        self._previous: StopRecord | None = None
        self._step: Step | None = None
        self._wants_pause, self._revision = False, 0
        self.ended: Ended | None = None
        family.controller = self

    # The debugger

    @property
    def stop(self) -> Stop | None:
        return self._stops[0].stop if self._stops else None

    def info(self) -> TargetInfo:
        state = "exited" if self.ended else "stopped" if self._stops else "running"
        return dataclasses.replace(self._info, address=str(self._family.root), state=state)

    def refresh(self) -> None:
        """How it ended can still be asked afterwards."""

    async def close(self) -> None:
        if not self.ended:
            await self._keeper.let_go()

    async def kill(self) -> None:
        if self._keeper.end is None:
            what = f"invivo did not start process {self._family.root}, so it will not end it"
            raise InvivoError(Code.PERMISSION_DENIED, what, "`detach` without `kill`")
        await self._keeper.end()

    async def change_probes(self, add: Mapping[int, Probe], remove: Sequence[int]) -> None:
        async def change() -> None:
            async with self._turn() as current:
                members = list(self._family.members.values())
                await in_a_thread(
                    partial(self._family.probing.change, current, members, add, remove)
                )
                await self._replant()

        await uninterrupted(change())

    async def probes(self) -> list[BoundProbe]:
        return [each.bound for each in self._family.probing.active]

    async def trace(self) -> None:
        async def change() -> None:
            async with self._turn():
                await self._replant()
            await self._family.tracing.speed_up(
                [x for x in self._family.members.values() if x.image.running]
            )

        if not self.ended:
            await uninterrupted(change())

    async def begin(self, action: Action) -> None:
        if not (self.ended and action in (Action.CONTINUE, Action.PAUSE)):
            await uninterrupted(self._begin(action))

    @asynccontextmanager
    async def cell(self, expression: Expression, scope: Scope) -> AsyncIterator[Lvalue]:
        async with self._stopped() as member:
            yield await in_a_thread(
                partial(cells.locate, member, self.info().address, expression, scope)
            )

    @asynccontextmanager
    async def cell_again(self, label: str, locator: dict[str, Any]) -> AsyncIterator[Lvalue]:
        async with self._stopped() as member:
            yield await in_a_thread(
                partial(cells.reopen, member, self.info().address, label, locator)
            )

    def finish(self, ended: Ended) -> None:
        self.ended = self.ended or ended
        self._stops.clear()
        self._listener.on_change()

    # The family's events. The lock is held.

    def is_stepping(self, member: Debuggee) -> bool:
        return self._step is not None and self._step.member is member

    async def consider(
        self, member: Debuggee, state: ThreadState | None, found: list[Hit], is_a_throw: bool
    ) -> None:
        probing, step = self._family.probing, self._step if self.is_stepping(member) else None
        for hit in (each for each in found if not probing.is_stopping(each)):
            self._listener.on_hit(hit)
        onward: StepPlan | None = step.onward if step else StepPlan()
        if state and (stopping := next(filter(probing.is_stopping, found), None)):
            await self._stand(member, state, Reason.PROBE, hit=stopping)
            return
        if self._wants_pause and member is self._current():
            await self._pause(member)
            return
        if step and state and state.id == step.tid:
            if is_a_throw:
                onward = StepPlan()
                await in_a_thread(partial(step.thrown, state))
            elif (onward := await in_a_thread(partial(step.next, state))) is None:
                await self._stand(member, state, Reason.STEP, step=step)
                return
        if step and onward:
            step.onward = onward
        await self._go(member, onward.walk if onward else None)

    def forget(self, member: Debuggee) -> None:
        self._step = None if self.is_stepping(member) else self._step
        self._previous = (
            None if self._previous and self._previous.member is member else self._previous
        )
        if any(each.member is member for each in self._stops):
            self._stops = deque(each for each in self._stops if each.member is not member)
            self._listener.on_change()

    # Inside

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[Debuggee]:
        async with self._family.lock:
            try:
                yield self._current()
            except RequestError as error:
                raise InvivoError(
                    Code.NOT_FOUND, str(error), "`control` with action=wait says how"
                ) from None

    @asynccontextmanager
    async def _inner(self, protocol: type[T]) -> AsyncIterator[T]:
        async with self._turn() as member:
            member.target.refresh()
            yield require(member.target, protocol)

    @asynccontextmanager
    async def _stopped(self) -> AsyncIterator[Debuggee]:
        async with self._turn() as member:
            if not self._stops:
                raise not_stopped()
            yield member
            # A change of ours is not the program's.
            for watch in member.watches.values():
                with suppress(InvivoError):
                    watch.content = watch.cell.content
            self._stops[0] = await in_a_thread(partial(with_fresh_values, self._stops[0]))

    def _current(self) -> Debuggee:
        latest, family = self._stops[0] if self._stops else self._previous, self._family
        member = latest.member if latest else family.members.get(family.root)
        if self.ended or member is None:
            raise (self.ended or Ended("has ended")).error(str(family.root))
        return member

    async def _replant(self) -> None:
        for member in list(self._family.members.values()):
            await self._family.rebind(member)
            with suppress(RequestError):
                async with member.briefly_held():
                    self._family.tracing.settle(member)

    async def _begin(self, action: Action) -> None:
        async with self._turn() as member:
            if action is Action.PAUSE:
                self._wants_pause = not self._stops
                if self._wants_pause and await member.hold():
                    await self._pause(member)
                return
            if action is not Action.CONTINUE:
                if not self._stops:
                    raise not_stopped()
                self._step = await in_a_thread(partial(self._first_step, action, self._stops[0]))
            if self._stops:
                self._previous = self._stops.popleft()
                await self._go(member, self._step.onward.walk if self._step else None)

    def _first_step(self, action: Action, standing: StopRecord) -> Step:
        step, hit = Step(action, standing.member, standing.state), standing.stop.hit
        if hit and hit.thrown:
            step.thrown(standing.state)
        return step

    async def _pause(self, member: Debuggee) -> None:
        tids = member.image.thread_ids()
        last = self._previous.state.id if self._previous else 0
        state = member.enter(last if last in tids else next(iter(tids), 0))
        await self._stand(member, state, Reason.PAUSE)

    async def _go(self, member: Debuggee, walk: list[int] | None) -> None:
        step = self._step if self.is_stepping(member) else None
        member.breakpoints["step"] = step.goals if step else set()
        self._family.watch_for_throws(member)
        await member.resume(walk)

    async def _stand(
        self,
        member: Debuggee,
        state: ThreadState,
        reason: Reason,
        hit: Hit | None = None,
        step: Step | None = None,
    ) -> None:
        self._wants_pause, self._step = False, None
        self._family.tracing.catch_up(member)
        found = await in_a_thread(
            partial(describe_stop, member, state, reason, self._previous, hit, step)
        )
        self._revision += 1
        self._stops.append(
            dataclasses.replace(
                found, stop=dataclasses.replace(found.stop, revision=self._revision)
            )
        )
        self._listener.on_change()
