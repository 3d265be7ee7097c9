"""Waits for the agent of a program that may end before it connects."""

import asyncio
from typing import Any

from invivo.targets.api.platform import ProcessServices, Program

_POLL_S = 0.05


async def while_it_runs(
    connection: asyncio.Future[Any], program: Program, system: ProcessServices
) -> bool:
    """Whether the agent connected. `python --version` never does, nor a JVM with a bad option."""
    try:
        while not (await asyncio.wait([connection], timeout=_POLL_S))[0]:
            if system.program(program.pid).path != program.path:
                return False
        return True
    finally:
        connection.cancel()
