"""Control of one Python process, through the agent in it."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.targets.api.control import Probe
from invivo.targets.api.model import Stacks
from invivo.targets.api.platform import ProcessServices
from invivo.targets.api.protocols import Scope
from invivo.targets.api.runtime import RunContext, RuntimeFailure
from invivo.targets.common.source import SourceTree
from invivo.targets.runtimes.base.agent import AgentSession
from invivo.targets.runtimes.base.decoding import Data
from invivo.targets.runtimes.python import sources
from invivo.targets.runtimes.python.agent_listener import AgentConnection
from invivo.targets.runtimes.python.agent_stacks import read_stacks
from invivo.targets.runtimes.python.expressions import tree_of
from invivo.targets.runtimes.python.failures import decode_failures
from invivo.targets.runtimes.python.language import PYTHON


class PythonSession(AgentSession):
    """A session with the agent in a Python process. The callbacks serve a `dap://` address."""

    def __init__(
        self,
        connection: AgentConnection,
        system: ProcessServices,
        address: str = "",
        on_configured: Callable[[], Awaitable[None]] | None = None,
        on_close: Callable[[], Awaitable[None]] | None = None,
        note: str = "",
    ) -> None:
        program = system.program(connection.pid)
        address = address or str(connection.pid)
        info = dataclasses.replace(program.info(PYTHON.runtime), address=address)
        info = dataclasses.replace(info, note=note or info.note)
        decoder = sources.decoder(program.started)
        super().__init__(PYTHON, info, connection.channel, decoder, connection.pid)
        self._system = system
        self._tree_of_sources = SourceTree(program.cwd)
        self._on_configured = on_configured
        self._on_close = on_close

    async def configuration_done(self) -> None:
        await self._insert(self._inserted)
        if self._on_configured:
            await self._on_configured()
            return
        try:
            await self._channel.ask("release")
        except InvivoError:
            # A short-lived fork can exit before its agent has replied.
            if self._channel.is_open:
                raise

    async def stacks(self, scope: Scope, depth: int) -> Stacks:
        stacks = await read_stacks(
            self._channel, self._decoder, self._system, self.pid, scope, depth
        )
        threads = sorted(stacks.threads, key=lambda each: each.id != self._thread_of(Scope()))
        return dataclasses.replace(stacks, threads=tuple(threads))

    def _tree(self, text: str, may_call: bool = False) -> Any:
        return tree_of(text, may_call)

    def _failures_of(self, record: Data) -> list[RuntimeFailure]:
        return decode_failures([record], self._decoder)[0]

    async def _insert(self, probes: Mapping[int, Probe]) -> None:
        lines, functions = {}, {}
        for number, probe in probes.items():
            if probe.file_and_line:
                name, line = probe.file_and_line
                files = await asyncio.to_thread(self._tree_of_sources.find, name)
                lines[number] = {"name": name, "files": files, "line": line}
            else:
                functions[number] = probe.where
        await self._send_probes(probes, line=lines, function=functions)

    async def _disconnect(self) -> None:
        await self._channel.close()
        if self._on_close:
            await self._on_close()


async def add_session(run: RunContext, connection: AgentConnection) -> None:
    if connection.problem:
        await connection.channel.close()
        if connection.problem == "closed":
            what = "it has closed the agent's socket, so its later hits and calls are lost"
            raise InvivoError(Code.ENGINE_FAILED, what, "`attach` to it once it has done so")
        what = f"the agent did not start in it ({connection.problem})"
        raise InvivoError(Code.ENGINE_FAILED, what, "It must be able to read invivo's files")
    await run.add_debugger(PythonSession(connection, run.system))


async def add_fork(run: RunContext, connection: AgentConnection) -> None:
    """Under control it needs a debugger even without probes, since one can be added later."""
    if (run.may_stop or run.wants_debugger(PYTHON, None)) and run.has_room():
        await add_session(run, connection)
    else:
        await connection.channel.close()
