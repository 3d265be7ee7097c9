"""Progress reports of a long call."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")
_EVERY_S = 1

Progress = Callable[[str], Awaitable[None]]


async def no_progress(message: str) -> None:
    """For callers that do not show progress."""


async def reporting(progress: Progress, doing: str, work: Awaitable[T]) -> T:
    async def tick() -> None:
        started = time.monotonic()
        while True:
            await progress(f"{doing}: {time.monotonic() - started:.0f} s")
            await asyncio.sleep(_EVERY_S)

    ticking = asyncio.create_task(tick())
    try:
        return await work
    finally:
        ticking.cancel()
