"""Reads a process through a debug adapter, without control."""

import dataclasses
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.values import Limits
from invivo.targets.api.model import Reading, Stacks, TargetInfo
from invivo.targets.api.protocols import Sampler, Scope
from invivo.targets.common.attach_lock import attach_lock
from invivo.targets.runtimes.dap.session import DapSession

T = TypeVar("T", Stacks, Reading)


class TemporaryAttach:
    """A process to which an adapter is attached for the length of each call.

    `attach` is told whether the process is to stay stopped until the session is closed.
    """

    def __init__(self, info: TargetInfo, attach: Callable[[bool], Awaitable[DapSession]]) -> None:
        self._info = info
        self._attach = attach

    def info(self) -> TargetInfo:
        return self._info

    def refresh(self) -> None:
        """Each call attaches anew."""

    async def close(self) -> None:
        """It holds nothing open."""

    async def stacks(self, scope: Scope, depth: int) -> Stacks:
        return await self._read(scope, lambda session: session.stacks(scope, depth))

    async def variables(self, scope: Scope, limits: Limits) -> Reading:
        return await self._read(scope, lambda session: session.variables(scope, limits))

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> Reading:
        return await self._read(scope, lambda session: session.evaluate(expressions, scope, limits))

    @asynccontextmanager
    async def sampling(self, scope: Scope) -> AsyncIterator[Sampler]:
        """A pause is much shorter than the stop of an attach."""
        self._require_pause(scope)
        async with attach_lock(self._info.address):
            began = time.monotonic()
            session = await self._attach(False)
            try:
                await session.configuration_done()
                yield Sampler(session, (time.monotonic() - began) * 1000)
            finally:
                await session.close()

    async def _read(self, scope: Scope, read: Callable[[DapSession], Awaitable[T]]) -> T:
        self._require_pause(scope)
        async with attach_lock(self._info.address):
            began = time.monotonic()
            session = await self._attach(True)
            try:
                found = await read(session)
            finally:
                await session.close()
        return dataclasses.replace(found, stopped_ms=(time.monotonic() - began) * 1000)

    def _require_pause(self, scope: Scope) -> None:
        if not scope.may_pause:
            what = f"a {self._info.runtime} process is read only while it is stopped"
            raise InvivoError(Code.NOT_STOPPED, what, "Allow the pause, or use runtime=native")
