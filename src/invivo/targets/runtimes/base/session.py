"""The base of each runtime's debugger: its stops, its probes and its end."""

import asyncio
import dataclasses
import logging
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import suppress
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.targets.api.control import Action, BoundProbe, Hit, Probe, Stop
from invivo.targets.api.model import TargetInfo
from invivo.targets.api.protocols import DETACHED, Ended, Scope
from invivo.targets.api.runtime import Language, RunContext, RuntimeFailure
from invivo.targets.common.serving import not_stopped
from invivo.targets.control.stops import StopRecord, StopState

log = logging.getLogger(__name__)


class Session(ABC):
    """A `RuntimeDebugger` over a connection to an engine. Commands and stops hold `_lock`."""

    def __init__(self, language: Language, info: TargetInfo, pid: int = 0) -> None:
        self.language = language
        self.pid = int(info.address) if info.address.isdecimal() else pid
        self.exit_status: int | None = None
        self.ended: Ended | None = None
        self._run: RunContext | None = None
        self._lock = asyncio.Lock()
        self._info = info
        self._inserted: dict[int, Probe] = {}
        self._bound: dict[int, BoundProbe] = {}
        self._stops: StopState[None] = StopState(self._on_change)
        self._has_ended = asyncio.Event()
        self._listening: list[asyncio.Task[None]] = []

    @abstractmethod
    async def _insert(self, probes: Mapping[int, Probe]) -> None:
        """Give the engine exactly these probes. Raise for one that can never bind."""

    @abstractmethod
    async def _placements(self) -> list[BoundProbe]: ...

    @abstractmethod
    async def _resume(self, action: Action, thread: int) -> None: ...

    @abstractmethod
    async def _pause(self) -> None:
        """Ask for a stop, which comes as an event."""

    @abstractmethod
    async def _disconnect(self) -> None: ...

    @abstractmethod
    async def configuration_done(self) -> None: ...

    @property
    def stop(self) -> Stop | None:
        return self._stops.stop

    def info(self) -> TargetInfo:
        state = "stopped" if self.stop else "running"
        kind = f"controlled {self._info.kind}" if self._run else self._info.kind
        return dataclasses.replace(self._info, state="exited" if self.ended else state, kind=kind)

    def refresh(self) -> None:
        if self.ended and self._run is None:
            raise self.ended.error(self._info.address)

    def join(self, run: RunContext) -> None:
        self._run = run

    async def wait_until_ended(self) -> None:
        await self._has_ended.wait()

    async def kill(self) -> None:
        what = f"invivo did not start {self._info.address}, so it will not end it"
        raise InvivoError(Code.PERMISSION_DENIED, what, "`detach` without `kill`")

    async def close(self) -> None:
        self._finish(DETACHED)
        await uninterrupted(self._close())

    async def change_probes(self, add: Mapping[int, Probe], remove: Sequence[int]) -> None:
        await self._change_inserted(add, remove)
        self._bound = {n: x for n, x in self._bound.items() if n not in remove}

    async def disable_probe(self, number: int) -> None:
        await self.probes()
        await self._change_inserted({}, [number])

    async def probes(self) -> list[BoundProbe]:
        if self._inserted and not self.ended:
            with suppress(InvivoError):
                self._remember(await self._placements())
        return list(self._bound.values())

    async def trace(self) -> None:  # noqa: B027 - only some runtimes can
        """Do nothing: without `Language.can_trace`, no selector is this runtime's."""

    async def begin(self, action: Action) -> None:
        # Half a command would leave the program stopped with nobody knowing.
        await uninterrupted(self._begin(action))

    # For subclasses

    @property
    def _may_stop(self) -> bool:
        return self._run is not None and self._run.may_stop

    def _listen(self, handling: Coroutine[Any, Any, Ended | None]) -> None:
        """Run a loop that handles events. The session ends with what it returns or raises."""

        async def listen() -> None:
            try:
                ended = await handling
            except InvivoError as error:
                ended = Ended.by(error.what)
            except Exception as defect:
                log.exception("listening to %s failed", self._info.address)
                ended = Ended.by(f"invivo failed with {type(defect).__name__}")
            if ended and not self.ended:
                self._finish(ended)
                await self._disconnect()

        self._listening.append(asyncio.create_task(listen()))

    def _show_stop(self, stop: Stop, call: object) -> None:
        if stop.hit:
            self._count(stop.hit)
        # An engine queues its own stops, so a new one means that it has left the last.
        self._stops.resume()
        self._stops.add(StopRecord(stop, call, None))

    def _log(self, hit: Hit) -> None:
        self._count(hit)
        if self._run:
            self._run.on_hit(hit)

    def _add_failure(self, failure: RuntimeFailure) -> None:
        if self._run:
            self._run.add_failure(self.language, failure)

    def _remember(self, placements: Sequence[BoundProbe]) -> None:
        """A reply can be handled after hits that the engine sent later."""
        for each in placements:
            if each.count >= self._bound.get(each.id, each).count:
                self._bound[each.id] = each

    def _thread_of(self, scope: Scope) -> int | None:
        """The thread that a scope names, by default the one that stopped."""
        return self.stop.thread.id if scope.thread is None and self.stop else scope.thread

    def _require_stop(self) -> Stop:
        if self.stop is None:
            raise not_stopped()
        return self.stop

    def _finish(self, ended: Ended) -> None:
        if self.ended is None:
            self.ended = ended
            self._stops.clear()
            self._has_ended.set()
            self._on_change()

    # Private

    def _on_change(self) -> None:
        if self._run:
            self._run.on_change()

    def _count(self, hit: Hit) -> None:
        """Keep the count and the place now, since the program may end before it is asked."""
        if (bound := self._bound.get(hit.probe)) is None:
            return
        places = bound.places
        if not places and hit.frame and bound.probe.where:
            places = (dataclasses.replace(hit.frame, index=0, variables=None),)
        count = max(bound.count, hit.number)
        self._bound[hit.probe] = dataclasses.replace(bound, places=places, pending="", count=count)

    async def _change_inserted(self, add: Mapping[int, Probe], remove: Sequence[int]) -> None:
        async with self._lock:
            wanted = {n: x for n, x in self._inserted.items() if n not in remove} | dict(add)
            if wanted == self._inserted:
                return
            try:
                await self._insert(wanted)
            except InvivoError as error:
                if error.code is not Code.OUTCOME_UNKNOWN:
                    with suppress(InvivoError):
                        await self._insert(self._inserted)
                raise
            self._inserted = wanted
            self._remember(await self._placements())

    async def _begin(self, action: Action) -> None:
        async with self._lock:
            if action is Action.PAUSE:
                if self.stop is None:
                    await self._pause()
            elif action is not Action.CONTINUE or self.stop:
                thread = self._require_stop().thread.id
                self._stops.resume()
                try:
                    await self._resume(action, thread)
                except InvivoError as error:
                    if error.code is not Code.OUTCOME_UNKNOWN and not self.ended:
                        self._stops.cancel_resume()
                    raise

    async def _close(self) -> None:
        for task in self._listening:
            task.cancel()
        await asyncio.gather(*self._listening, return_exceptions=True)
        await self._disconnect()
