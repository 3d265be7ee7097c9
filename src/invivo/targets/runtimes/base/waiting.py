"""Waits for the agent of a program that may end before it connects."""

import asyncio
from typing import Any

from invivo.targets.api.platform import ProcessServices, Program
from invivo.targets.api.runtime import Language

_POLL_S = 0.05


async def while_it_runs(
    connection: asyncio.Future[Any], program: Program, system: ProcessServices, language: Language
) -> bool:
    """Whether the agent connected. `python --version` never does, nor a JVM with a bad option."""
    try:
        while not (await asyncio.wait([connection], timeout=_POLL_S))[0]:
            now = system.program(program.pid)
            # On macOS, an interpreter's file often only executes the real one.
            if now.path != program.path and not language.is_interpreter(now.name):
                return False
        return True
    finally:
        connection.cancel()
