"""Care of the subprocesses that engines run in."""

import asyncio
from contextlib import suppress


async def wait_until_gone(process: asyncio.subprocess.Process, reading: asyncio.Task[None]) -> None:
    """Its pipes must be closed too. If the event loop ends first, Python prints a traceback."""
    assert process.stdin is not None
    process.stdin.close()
    await asyncio.wait([reading])
    await process.wait()
    with suppress(OSError):
        await process.stdin.wait_closed()
    await asyncio.sleep(0)
