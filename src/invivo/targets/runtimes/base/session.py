"""What every session with a runtime's debugger does: stand, go on, keep probes, and end."""

import asyncio
import dataclasses
import logging
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.targets.api.control import Action, BoundProbe, Hit, Probe, Stop
from invivo.targets.api.model import TargetInfo
from invivo.targets.api.protocols import DETACHED, Ended, Scope
from invivo.targets.api.runtime import Language, RunContext, RuntimeFailure
from invivo.targets.common.serving import not_stopped

log = logging.getLogger(__name__)


class StopRecord(NamedTuple):
    """`call` is the same for two stops in the same call of a function."""

    stop: Stop
    call: object


class Session(ABC):
    """Commands and the engine's news take turns under `turn`. Until it joins, it only reads."""

    def __init__(self, language: Language, info: TargetInfo, pid: int = 0) -> None:
        self.language = language
        self.pid = pid
        self.exit_status: int | None = None
        self.party: RunContext | None = None
        self.ended: Ended | None = None
        self.turn = asyncio.Lock()
        self._info = info
        self._planted: dict[int, Probe] = {}
        self._bound: dict[int, BoundProbe] = {}
        self._halt: StopRecord | None = None
        self._previous: StopRecord | None = None
        self._stops = 0
        self._over = asyncio.Event()
        self._listening: list[asyncio.Task[None]] = []

    @abstractmethod
    async def _plant(self, probes: Mapping[int, Probe]) -> None:
        """Have exactly these. Refuse one that can never bind."""

    @abstractmethod
    async def _placements(self) -> list[BoundProbe]: ...

    @abstractmethod
    async def _resume(self, action: Action, thread: int) -> None: ...

    @abstractmethod
    async def _pause(self) -> None:
        """The stop comes as news."""

    @abstractmethod
    async def _disconnect(self) -> None: ...

    @property
    def stop(self) -> Stop | None:
        return self._halt.stop if self._halt else None

    def info(self) -> TargetInfo:
        state = "exited" if self.ended else "stopped" if self._halt else "running"
        kind = self._info.kind if self.party is None else f"controlled {self._info.kind}"
        return dataclasses.replace(self._info, state=state, kind=kind)

    def refresh(self) -> None:
        if self.ended and self.party is None:
            raise self.ended.error(self._info.address)

    async def release(self) -> None:  # noqa: B027 - most programs do not wait
        """Its probes are in place."""

    async def over(self) -> None:
        await self._over.wait()

    async def kill(self) -> None:
        what = f"invivo did not start {self._info.address}, so it will not end it"
        raise InvivoError(Code.PERMISSION_DENIED, what, "`detach` without `kill`")

    async def close(self) -> None:
        self._finish(DETACHED)
        await uninterrupted(self._close())

    async def change_probes(self, add: Mapping[int, Probe], remove: Sequence[int]) -> None:
        await self._replant(add, remove)
        self._bound = {n: x for n, x in self._bound.items() if n not in remove}

    async def retire(self, number: int) -> None:
        """Take a probe out, and remember where it was."""
        await self.probes()
        await self._replant({}, [number])

    async def probes(self) -> list[BoundProbe]:
        if self._planted and not self.ended:
            with suppress(InvivoError):
                self._remember(await self._placements())
        return list(self._bound.values())

    async def trace(self) -> None:  # noqa: B027 - only some runtimes can
        """Without `Language.can_trace`, no selector is its own."""

    async def begin(self, action: Action) -> None:
        # Half a command would leave the program standing with nobody knowing.
        await uninterrupted(self._begin(action))

    # For subclasses

    def _listen(self, hearing: Coroutine[Any, Any, Ended | None]) -> None:
        """The session ends with what this returns."""

        async def listen() -> None:
            try:
                ended = await hearing
            except InvivoError as error:
                ended = Ended.by(error.what)
            except Exception as defect:
                log.exception("listening to %s failed", self._info.address)
                ended = Ended.by(f"invivo failed with {type(defect).__name__}")
            if ended and not self.ended:
                self._finish(ended)
                await self._disconnect()

        self._listening.append(asyncio.create_task(listen()))

    def _stand(self, halt: StopRecord) -> None:
        before, self._stops = self._previous, self._stops + 1
        earlier = None
        if before and before.call == halt.call and before.stop.thread.frames:
            earlier = before.stop.thread.user_frames[0].variables
        stop = dataclasses.replace(halt.stop, revision=self._stops, earlier=earlier)
        self._halt = StopRecord(stop, halt.call)
        if stop.hit:
            self._count(stop.hit)
        if self.party:
            self.party.changed()

    def _restate(self, halt: StopRecord) -> None:
        """After a write. Otherwise the next step would take it for the program's own change."""
        if self._halt:
            stop = dataclasses.replace(self._halt.stop, thread=halt.stop.thread, earlier=None)
            self._halt = StopRecord(stop, halt.call)

    def _log(self, hit: Hit) -> None:
        self._count(hit)
        if self.party:
            self.party.logged(hit)

    def _witness(self, incident: RuntimeFailure) -> None:
        if self.party:
            self.party.witnessed(self.language, incident)

    def _remember(self, placements: Sequence[BoundProbe]) -> None:
        self._bound |= {each.id: each for each in placements}

    def _focus(self, scope: Scope) -> Scope:
        """At a stop, the thread that stopped is the one that is meant."""
        if scope.thread is None and self._halt:
            return dataclasses.replace(scope, thread=self._halt.stop.thread.id)
        return scope

    def _require_stop(self) -> Stop:
        if self._halt is None:
            raise not_stopped()
        return self._halt.stop

    def _finish(self, ended: Ended) -> None:
        if self.ended is None:
            self.ended, self._halt = ended, None
            self._over.set()
            if self.party:
                self.party.changed()

    # Inside

    def _count(self, hit: Hit) -> None:
        """The program may end before its probes are asked about again."""
        if (bound := self._bound.get(hit.probe)) is None:
            return
        places = bound.places
        if not places and hit.frame and bound.probe.where:
            places = (dataclasses.replace(hit.frame, index=0, variables=None),)
        count = max(bound.count, hit.number)
        self._bound[hit.probe] = dataclasses.replace(bound, places=places, pending="", count=count)

    async def _replant(self, add: Mapping[int, Probe], remove: Sequence[int]) -> None:
        async with self.turn:
            wanted = {n: x for n, x in self._planted.items() if n not in remove} | dict(add)
            if wanted == self._planted:
                return
            try:
                await self._plant(wanted)
            except InvivoError as error:
                if error.code is not Code.OUTCOME_UNKNOWN:
                    with suppress(InvivoError):
                        await self._plant(self._planted)
                raise
            self._planted = wanted
            self._remember(await self._placements())

    async def _begin(self, action: Action) -> None:
        async with self.turn:
            if action is Action.PAUSE:
                if self._halt is None:
                    await self._pause()
            elif action is not Action.CONTINUE or self._halt:
                thread = self._require_stop().thread.id
                self._previous, self._halt = self._halt, None
                try:
                    await self._resume(action, thread)
                except InvivoError as error:
                    if error.code is not Code.OUTCOME_UNKNOWN and not self.ended:
                        self._halt = self._previous
                    raise

    async def _close(self) -> None:
        for task in self._listening:
            task.cancel()
        await asyncio.gather(*self._listening, return_exceptions=True)
        await self._disconnect()
