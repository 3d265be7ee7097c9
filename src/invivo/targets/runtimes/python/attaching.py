"""Gets the agent into a process that is running already."""

import asyncio
from collections.abc import Awaitable, Callable

from invivo.core.errors import Code, InvivoError
from invivo.engines.dap.client import DapClient
from invivo.targets.api.platform import ProcessServices
from invivo.targets.api.runtime import RunContext
from invivo.targets.runtimes.python.agent_listener import (
    INSIDE,
    SITE,
    AgentConnection,
    AgentListener,
    purpose,
)
from invivo.targets.runtimes.python.session import PythonSession

_C_INTERFACE = {
    "is_ready": "Py_IsInitialized",
    "start_thread": "PyThread_start_new_thread",
    "enter": "PyGILState_Ensure",
    "run": "PyRun_SimpleStringFlags",
    "leave": "PyGILState_Release",
}
# Both parts are literals, and nothing of it stays in the namespace that it runs in.
_RUN_WITH_ORDERS = "(lambda scope: (exec({!a}, scope), scope['begin']({!a})) and None)({{}})"


async def by_pid(pid: int, run: RunContext, timeout_s: float) -> PythonSession:
    system, orders = run.system, {"pid": str(pid), **purpose(run)}

    async def deliver(script: str) -> None:
        await system.run_script(pid, script, _C_INTERFACE)

    silence = "Its interpreter is held by native code, or it has another network namespace"
    return PythonSession(await _call(deliver, orders, timeout_s, silence), system)


async def through_dap(
    client: DapClient, address: str, system: ProcessServices, timeout_s: float
) -> PythonSession:
    """The program's own debugpy runs the script. The connection then only keeps others out."""
    await client.begin("attach", {"justMyCode": False, "subProcess": False})

    async def deliver(script: str) -> None:
        await client.request("evaluate", expression=script, context="watch")

    silence = "If it is on another machine or in a container, run `invivo serve` there"
    call = await _call(deliver, {"pid": "0", "through_dap": "1"}, timeout_s, silence)

    async def release() -> None:
        await call.channel.ask("hold_if_waiting")
        await client.configured()

    return PythonSession(call, system, address, release, client.leave)


async def _call(
    deliver: Callable[[str], Awaitable[None]],
    orders: dict[str, str],
    timeout_s: float,
    silence: str,
) -> AgentConnection:
    called: asyncio.Future[AgentConnection] = asyncio.get_running_loop().create_future()

    def answer(call: AgentConnection) -> None:
        if called.done():
            call.channel.abandon()
        else:
            called.set_result(call)

    source = (SITE / "bootstrap.py").read_text(encoding="utf-8")
    try:
        async with AgentListener(answer, timeout_s) as board:
            orders = board.orders | orders | {"folder": str(INSIDE)}
            await deliver(_RUN_WITH_ORDERS.format(source, orders))
            await asyncio.wait([called], timeout=timeout_s)
        if not called.done():
            what = f"the agent did not call back in {timeout_s:g} s"
            raise InvivoError(Code.BUSY, what, silence)
    except BaseException:
        # An agent that stays connected would keep every later debugger out.
        if not called.cancel():
            called.result().channel.abandon()
        raise
    call = called.result()
    if not call.problem:
        return call
    await call.channel.close()
    if call.problem == "busy":
        what = f"process {call.pid} has a debugger already"
        raise InvivoError(Code.BUSY, what, "Read it without `control`, or detach there first")
    what = f"the agent did not start in process {call.pid} ({call.problem})"
    next_step = "It needs Python 3.10 or later, and must be able to read invivo's files"
    raise InvivoError(Code.ENGINE_FAILED, what, next_step)
