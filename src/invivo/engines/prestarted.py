"""Starts an engine ahead of need, since its start can take as long as its work."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Generic, Protocol, TypeVar

from invivo.core.errors import InvivoError


class _Engine(Protocol):
    @property
    def alive(self) -> bool: ...

    async def close(self) -> None: ...


E = TypeVar("E", bound=_Engine)
_Start = Callable[[], Coroutine[Any, Any, E]]


class Prestarted(Generic[E]):
    """Keeps at most one engine ready for `take`. `ahead` starts one that has time to prepare."""

    def __init__(self, start: _Start[E], ahead: _Start[E] | None = None) -> None:
        # Whether the next one starts as soon as one is taken.
        self.refills = False
        self._start = start
        self._start_ahead = ahead or start
        self._starting: asyncio.Task[E] | None = None
        self._timer: asyncio.TimerHandle | None = None

    def prepare(self, after_s: float = 0) -> None:
        if self._timer:
            self._timer.cancel()
        if after_s:
            self._timer = asyncio.get_running_loop().call_later(after_s, self.prepare)
        elif self._starting is None:
            self._starting = asyncio.create_task(self._start_ahead())

    async def take(self) -> E:
        engine = await self._take()
        if self.refills:
            self.prepare()
        return engine

    async def _take(self) -> E:
        starting, self._starting = self._starting, None
        # What stopped an earlier start may have been put right since.
        with suppress(InvivoError):
            if starting:
                if (engine := await starting).alive:
                    return engine
                await engine.close()
        return await self._start()

    async def close(self) -> None:
        self.refills = False
        if self._timer:
            self._timer.cancel()
        starting, self._starting = self._starting, None
        if starting:
            starting.cancel()
            (engine,) = await asyncio.gather(starting, return_exceptions=True)
            if not isinstance(engine, BaseException):
                await engine.close()
