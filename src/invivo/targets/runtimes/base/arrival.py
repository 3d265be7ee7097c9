"""Waiting for the agent of a program that may end before it calls."""

import asyncio
from typing import Any

from invivo.targets.api.platform import ProcessServices, Program

_LOOKING_S = 0.05


async def while_it_runs(
    call: asyncio.Future[Any], program: Program, system: ProcessServices
) -> bool:
    """Whether the call came. `python --version` never calls, nor does a JVM with a bad option."""
    try:
        while not (await asyncio.wait([call], timeout=_LOOKING_S))[0]:
            if system.program(program.pid).path != program.path:
                return False
        return True
    finally:
        call.cancel()
