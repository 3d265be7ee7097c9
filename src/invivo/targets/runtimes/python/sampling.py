"""Keeps the agent in a busy process for its samples, since memory shows no global and no field."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress

from invivo.core.errors import InvivoError
from invivo.engines.channel import Channel
from invivo.targets.api.model import TargetInfo, Thread
from invivo.targets.api.platform import ProcessServices, Program
from invivo.targets.api.protocols import Sampler, Threaded
from invivo.targets.common.loops.outline import has_a_call
from invivo.targets.runtimes.python import attaching
from invivo.targets.runtimes.python.agent_look import LOADED, AgentLook, T

_LOOKS = 8
# A thread that runs Python code passes the GIL on within milliseconds.
_PATIENCE_S = 2


async def may_keep_the_gil(holder: Callable[[], Awaitable[Thread | None]]) -> bool:
    """Whether the thread with the GIL stays at one call, as of a regular expression."""
    places = set()
    for _ in range(_LOOKS):
        thread = await holder()
        if not (thread and thread.frames and has_a_call(thread.frames[0].source or "call()")):
            return False
        places.add((thread.id, thread.frames))
        if len(places) > 1:
            return False
    return True


@asynccontextmanager
async def with_agent(
    fallback: Threaded, program: Program, system: ProcessServices, native_ids: Mapping[int, int]
) -> AsyncIterator[Sampler]:
    channel = None
    with suppress(InvivoError, OSError):
        channel = await attaching.for_a_look(program.pid, system, native_ids, _PATIENCE_S)
    if channel is None:
        yield Sampler(fallback)
        return
    try:
        yield Sampler(_KeptAgent(program, system, channel), notes=(LOADED,))
        await channel.close()
    finally:
        channel.abandon()


class _KeptAgent(AgentLook):
    def __init__(self, program: Program, system: ProcessServices, channel: Channel) -> None:
        super().__init__(program, system, {}, _PATIENCE_S)
        self._info = program.info("python")
        self._channel = channel

    def info(self) -> TargetInfo:
        return self._info

    def refresh(self) -> None:
        """It lasts for one call."""

    async def close(self) -> None:
        """`with_agent` closes the channel."""

    async def _with_agent(self, ask: Callable[[Channel], Awaitable[T]]) -> T:
        return await ask(self._channel)
