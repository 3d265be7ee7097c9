"""Reaches the JVMs of a run on a platform that sees no exec but the root's.

They inherit a debug agent that connects to one port. Each connection is passed on to the helper
of that JVM, or is closed, which lets the JVM run without a debugger.
"""

import asyncio
import dataclasses
import re
from collections.abc import Callable
from contextlib import closing, suppress

import psutil

from invivo.targets.api.platform import Program
from invivo.targets.api.runtime import RunContext
from invivo.targets.common.processes import liveness
from invivo.targets.runtimes.jvm.language import JVM
from invivo.targets.runtimes.jvm.options import agent_option

VARIABLE = "JAVA_TOOL_OPTIONS"

_STARTS_A_JVM = re.compile(r"(?:^|[\s/;&|(])(?:java|mvnw?|gradlew?)(?:\s|$)")
_HAS_AN_AGENT = re.compile(r"jdwp|surefire\.debug|failsafe\.debug|--debug-jvm")
_HANDSHAKE = b"JDWP-Handshake"
_PACKET_HEADER_BYTES = 11


def is_worthwhile(root: Program, is_wanted: bool) -> bool:
    """The variable has a price: each JVM prints it, and one with a second agent does not start."""
    command = " ".join(root.command)
    options = (value for name, value in root.env.items() if name.endswith(("_OPTS", "_OPTIONS")))
    if JVM.is_interpreter(root.name) or any(map(_HAS_AN_AGENT.search, (command, *options))):
        return False
    return is_wanted or bool(_STARTS_A_JVM.search(command))


class AgentRelay:
    """The port to which the inherited agents connect. `option` tells a JVM to."""

    def __init__(self, run: RunContext) -> None:
        self.option = ""
        self._run = run
        self._is_closed = False
        self._listening: asyncio.Task[None] | None = None

    async def start(self, root: Program) -> None:
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.option = agent_option(server.sockets[0].getsockname()[1])
        self._listening = asyncio.create_task(self._listen(server, liveness(str(root.pid))))

    def close(self) -> None:
        """After a `detach` the port stays open, since a JVM that cannot connect does not start."""
        self._is_closed = True
        if self._listening and not self._run.may_stop:
            self._listening.cancel()

    async def _listen(self, server: asyncio.Server, is_root_alive: Callable[[], bool]) -> None:
        with closing(server):
            while not self._is_closed or is_root_alive():  # noqa: ASYNC110 - it is not our child
                await asyncio.sleep(1)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError, EOFError):
                if port := await self._helper_port(writer.get_extra_info("peername")[1]):
                    from_helper, to_helper = await asyncio.open_connection("127.0.0.1", port)
                    await asyncio.gather(_copy(reader, to_helper), _copy(from_helper, writer))
                else:
                    # A JVM ends if the connection does before its first event.
                    writer.write(_HANDSHAKE)
                    await reader.readexactly(len(_HANDSHAKE) + _PACKET_HEADER_BYTES)
        finally:
            writer.close()

    async def _helper_port(self, their_port: int) -> int | None:
        pid = await asyncio.to_thread(_jvm_at, their_port)
        if pid is None or self._is_closed:
            return None
        program = self._run.system.program(pid)
        if self.option not in (options := program.env.get(VARIABLE, "")):
            return None
        env = {**program.env, VARIABLE: options.replace(self.option, "")}
        override = await self._run.announce(dataclasses.replace(program, env=env))
        return int(override.command[1].rpartition(":")[2]) if override else None


def _jvm_at(port: int) -> int | None:
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            connections = process.net_connections() if JVM.is_interpreter(process.name()) else ()
            if any(each.laddr and each.laddr.port == port for each in connections):
                return int(pid)
    return None


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
                await writer.drain()
    finally:
        writer.close()
