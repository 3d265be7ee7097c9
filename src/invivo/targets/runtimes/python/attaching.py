"""Gets the agent into a process that is running already."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, suppress

import psutil

from invivo.core.errors import Code, InvivoError
from invivo.engines.channel import Channel
from invivo.engines.dap.client import DapClient
from invivo.targets.api.platform import ProcessServices
from invivo.targets.api.runtime import RunContext
from invivo.targets.runtimes.python import agent_listener
from invivo.targets.runtimes.python.agent_listener import AgentConnection, AgentListener
from invivo.targets.runtimes.python.session import PythonSession, add_fork

_C_INTERFACE = {
    "is_ready": "Py_IsInitialized",
    "start_thread": "PyThread_start_new_thread",
    "enter": "PyGILState_Ensure",
    "run": "PyRun_SimpleStringFlags",
    "leave": "PyGILState_Release",
}
_WORKERS_LISTED = 8
# A look has py-spy's answer to fall back on, so it does not wait long for the interpreter.
_LOOK_PATIENCE_S = 2
# Once the agent has had the GIL. The first time, Python compiles its modules.
_LOADING_S = 20
# Both parts are literals, and nothing of it stays in the namespace that it runs in.
_RUN_WITH_SETTINGS = "(lambda scope: (exec({!a}, scope), scope['begin']({!a})) and None)({{}})"


async def by_pid(pid: int, run: RunContext, timeout_s: float) -> PythonSession:
    """The processes that it forks from then on get sessions of their own."""
    system, settings = run.system, {"pid": str(pid), "follows_forks": "1"}

    async def deliver(script: str) -> None:
        await system.run_script(pid, script, _C_INTERFACE)

    if_silent = "Its interpreter is held by native code, or it has another network namespace"
    note = await asyncio.to_thread(_about_workers, pid)
    async with AsyncExitStack() as listening:
        connection = await _connect(deliver, settings, timeout_s, if_silent, listening, run)
        return PythonSession(connection, system, on_close=listening.pop_all().aclose, note=note)


async def for_a_look(
    pid: int, system: ProcessServices, native_ids: Mapping[int, int], timeout_s: float
) -> Channel:
    """Start an agent that only reads, and ends when the channel is closed."""
    settings = {"pid": str(pid), "module": "look", "native_ids": json.dumps([*native_ids.items()])}

    async def deliver(script: str) -> None:
        await system.run_script(pid, script, _C_INTERFACE)

    async with AsyncExitStack() as listening:
        patience_s = min(timeout_s, _LOOK_PATIENCE_S)
        connection = await _connect(deliver, settings, patience_s, "", listening, None)
    connection.channel.timeout_s = timeout_s
    return connection.channel


async def through_dap(
    client: DapClient, address: str, system: ProcessServices, timeout_s: float
) -> PythonSession:
    """Have the program's own debugpy start the agent. Its connection then keeps others out."""
    await client.begin("attach", {"justMyCode": False, "subProcess": False})

    async def deliver(script: str) -> None:
        await client.request("evaluate", expression=script, context="watch")

    if_silent = "If it is on another machine or in a container, run `invivo serve` there"
    settings = {"pid": "0", "through_dap": "1"}
    async with AsyncExitStack() as listening:
        connection = await _connect(deliver, settings, timeout_s, if_silent, listening, None)

    async def on_configured() -> None:
        await connection.channel.ask("pause_if_waiting")
        await client.configured()

    return PythonSession(connection, system, address, on_configured, client.close)


def _about_workers(pid: int) -> str:
    workers = []
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for each in parent.children(recursive=True):
            with suppress(psutil.Error):
                workers += [str(each.pid)] if each.exe() == parent.exe() else []
    listed = ", ".join(workers[:_WORKERS_LISTED]) + (", …" if workers[_WORKERS_LISTED:] else "")
    return listed and f"probes do not reach the workers that it has already; attach to {listed}"


async def _connect(
    deliver: Callable[[str], Awaitable[None]],
    settings: dict[str, str],
    timeout_s: float,
    if_silent: str,
    listening: AsyncExitStack,
    takes_forks: RunContext | None,
) -> AgentConnection:
    connected: asyncio.Future[AgentConnection] = asyncio.get_running_loop().create_future()
    is_loading = asyncio.Event()

    def on_connection(connection: AgentConnection) -> None:
        if connection.problem == "loading":
            is_loading.set()
            connection.channel.abandon()
        elif not connected.done():
            connected.set_result(connection)
        elif takes_forks and not connected.cancelled():
            takes_forks.connect_later(connection.pid, add_fork(takes_forks, connection))
        else:
            connection.channel.abandon()

    source = (agent_listener.SITE / "bootstrap.py").read_text(encoding="utf-8")
    try:
        listener = await listening.enter_async_context(AgentListener(on_connection, timeout_s))
        defaults = {"folder": str(agent_listener.INSIDE), "module": "agent"}
        settings = listener.settings | defaults | settings
        await deliver(_RUN_WITH_SETTINGS.format(source, settings))
        await asyncio.wait([connected], timeout=timeout_s)
        if is_loading.is_set():
            await asyncio.wait([connected], timeout=_LOADING_S)
            timeout_s += _LOADING_S
        if not connected.done():
            what = f"the agent did not call back in {timeout_s:g} s"
            raise InvivoError(Code.BUSY, what, if_silent)
    except BaseException:
        # An agent that stays connected would keep every later debugger out.
        if not connected.cancel():
            connected.result().channel.abandon()
        raise
    connection = connected.result()
    if not connection.problem:
        return connection
    await connection.channel.close()
    if connection.problem == "busy":
        what = f"process {connection.pid} has a debugger already"
        raise InvivoError(Code.BUSY, what, "Read it without `control`, or detach there first")
    what = f"the agent did not start in process {connection.pid} ({connection.problem})"
    next_step = "It needs Python 3.10 or later, and must be able to read invivo's files"
    raise InvivoError(Code.ENGINE_FAILED, what, next_step)
