"""Loads the agent for one call, where the memory of a process does not tell enough."""

import dataclasses
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.values import Limits
from invivo.engines.channel import Channel
from invivo.targets.api.model import Reading, Stacks, Thread
from invivo.targets.api.platform import ProcessServices, Program
from invivo.targets.api.protocols import Scope
from invivo.targets.runtimes.python import agent_stacks, attaching, sources
from invivo.targets.runtimes.python.expressions import tree_of

T = TypeVar("T", Stacks, Reading)

LOADED = "invivo's agent was loaded for this look"
_LOOP_FILES = {
    "asyncio tasks": re.compile(r"[/\\]asyncio[/\\](?:base_events|runners)\.py$"),
    "greenlets": re.compile(r"[/\\]gevent[/\\]"),
}
# A loop in machine code has no frames.
_LOOP_LIBRARIES = {"asyncio tasks": b"/uvloop/loop.", "greenlets": b"/gevent/lib"}


class NotLoadedError(Exception):
    """The agent did not get into the process, or did not answer. The message says why."""


def kinds_of_tasks(threads: Sequence[Thread], pid: int) -> list[str]:
    """Which tasks the process seems to have, for a note."""
    files = {frame.file for each in threads for frame in each.frames}
    mapped = b""
    with suppress(OSError):
        mapped = Path(f"/proc/{pid}/maps").read_bytes()
    return [
        kind
        for kind, pattern in _LOOP_FILES.items()
        if any(map(pattern.search, files)) or _LOOP_LIBRARIES[kind] in mapped
    ]


class AgentLook:
    """Each call loads the agent and sees it out. `native_ids` are the threads', by `pthread_t`."""

    def __init__(
        self,
        program: Program,
        system: ProcessServices,
        native_ids: Mapping[int, int],
        timeout_s: float,
    ) -> None:
        self._pid = program.pid
        self._system = system
        self._native_ids = native_ids
        self._timeout_s = timeout_s
        self._decoder = sources.decoder(program.started)

    async def stacks(self, scope: Scope, depth: int) -> Stacks:
        return await self._with_agent(
            lambda channel: agent_stacks.read_stacks(
                channel, self._decoder, self._system, self._pid, scope, depth
            )
        )

    async def variables(self, scope: Scope, limits: Limits) -> Reading:
        return await self._reading("variables", scope, limits)

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> Reading:
        trees = [tree_of(each.text) for each in expressions]
        reading = await self._reading("evaluate", scope, limits, trees=trees)
        pairs = zip(reading.values, expressions, strict=True)
        values = tuple(dataclasses.replace(value, name=each.text) for value, each in pairs)
        return dataclasses.replace(reading, values=values)

    async def _reading(self, request: str, scope: Scope, limits: Limits, **more: object) -> Reading:
        async def ask(channel: Channel) -> Reading:
            at = {"thread": scope.thread, "frame": scope.frame, "limits": vars(limits)}
            return self._decoder.reading(await channel.ask(request, **at, **more))

        return await self._with_agent(ask)

    async def _with_agent(self, ask: Callable[[Channel], Awaitable[T]]) -> T:
        try:
            channel = await attaching.for_a_look(
                self._pid, self._system, self._native_ids, self._timeout_s
            )
        except InvivoError as error:
            raise NotLoadedError(error.what) from None
        except OSError as error:
            raise NotLoadedError(f"process {self._pid} cannot be read: {error.strerror}") from None
        try:
            found: T = await ask(channel)
            await channel.close()
        except InvivoError as error:
            if error.code in (Code.ENGINE_FAILED, Code.OUTCOME_UNKNOWN):
                raise NotLoadedError(error.what) from None
            raise
        finally:
            channel.abandon()
        return dataclasses.replace(found, notes=(*found.notes, LOADED))
