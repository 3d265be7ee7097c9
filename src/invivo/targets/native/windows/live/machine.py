"""The host's work on Windows."""

import asyncio
import logging
import os
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.core.text import clip, decode, printable
from invivo.engines.win32 import api
from invivo.engines.win32.client import RequestError, SupervisorClient
from invivo.engines.win32.process import EVERYTHING, READING
from invivo.targets.api.model import TargetInfo
from invivo.targets.api.output import LONGEST_LINE, Output
from invivo.targets.api.platform import DebuggerListener, RuntimeHooks
from invivo.targets.api.protocols import DETACHED, Ended, Launch, Target
from invivo.targets.api.report import Dump, Invocation, Line, Report
from invivo.targets.common.processes import liveness, tracer_of
from invivo.targets.common.services import Services
from invivo.targets.native.symbols.pdb.files import SymbolFiles
from invivo.targets.native.symbols.pdb.reader import Reader
from invivo.targets.native.symbols.pdb.target import WindowsTarget, in_a_thread
from invivo.targets.native.windows.live import wine
from invivo.targets.native.windows.live.binaries import sources_of
from invivo.targets.native.windows.live.controlled import ControlledProcess, Ownership
from invivo.targets.native.windows.live.family import ProcessTree
from invivo.targets.native.windows.live.process import LiveProcess, open_process
from invivo.targets.native.windows.live.programs import starting_order
from invivo.targets.native.windows.live.system import WindowsProcessServices
from invivo.targets.native.windows.live.witness import FailureRecorder

_FOREVER_S = 1e6
# The guardian of a server that was killed needs a moment to let go.
_PATIENCE_S = 3
_IN_A_JOB = (
    "this client keeps invivo's guardian in its job object: if that is ended while a probe is "
    "set or the program is stopped, the program can crash or stay frozen. `detach` first"
)

log = logging.getLogger(__name__)


class WindowsPlatform:
    def __init__(self, services: Services, files: SymbolFiles) -> None:
        self._services, self._files = services, files
        self._timeout_s = services.config.limits.engine_timeout_s
        self._loop = asyncio.get_running_loop()
        self.system = WindowsProcessServices(self._read)
        self._tasks: set[asyncio.Task[None]] = set()
        self._glimpser: SupervisorClient | None = None
        self._glimpsing = asyncio.Lock()

    def open(self, pid: int) -> WindowsTarget:
        if pid == os.getpid():
            what = f"process {pid} is this invivo itself"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Read it from another invivo")
        return WindowsTarget(self._read(pid, READING))

    async def run(
        self,
        invocation: Invocation,
        output: Output,
        dump: Dump | None,
        hooks: RuntimeHooks | None,
    ) -> Report:
        order = starting_order(invocation)
        family = await self._family("parent", dump, hooks)
        return await _to_the_end(
            family, order | {"traced": bool(hooks)}, invocation, output, invocation.timeout_s
        )

    async def launch(
        self, launch: Launch, listener: DebuggerListener, hooks: RuntimeHooks
    ) -> ControlledProcess:
        invocation, refusals = launch.invocation, list[InvivoError]()
        order = starting_order(invocation) | {"traced": True}
        family = await self._family("parent", launch.dump, hooks)

        async def live() -> Ended:
            try:
                async with asyncio.timeout(launch.auto_stop_s):
                    report = await _to_the_end(family, order, invocation, launch.output, _FOREVER_S)
            except TimeoutError:
                return Ended(f"was ended by auto_stop_s after {launch.auto_stop_s:g} s")
            except InvivoError as error:
                refusals.append(error)
                raise
            return Ended("ended", await listener.finish_report(report, invocation))

        async def let_go() -> None:
            # It stays in the supervisor's job, so it still ends with invivo.
            async with family.lock:
                target.finish(DETACHED)
                await family.let_go()

        info = TargetInfo(
            "", "launched process", "native", "", tuple(map(printable, invocation.command))
        )
        target = ControlledProcess(family, listener, Ownership(let_go, lambda: _cancel(task)), info)
        task, began = self._spawn(target, live()), asyncio.ensure_future(family.began.wait())
        try:
            await asyncio.wait([began, task], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            task.cancel()
            raise
        finally:
            began.cancel()
        if not family.began.is_set():
            raise next(
                iter(refusals),
                InvivoError(Code.BUSY, "it did not start in time", "Raise auto_stop_s"),
            )
        return target

    async def control(
        self, opened: Target, listener: DebuggerListener, hooks: RuntimeHooks
    ) -> ControlledProcess:
        program = self.system.program(pid := int(opened.info().address))
        invocation = Invocation(
            program.command, program.cwd, dict(program.env), with_runtimes=hooks.has_runtimes
        )
        family = await self._family("guardian", None, hooks)
        family.begin(pid)
        family.is_ours, began = False, time.time()
        family.supervised.relay_to(partial(_log_output, listener))
        try:
            if isinstance(opened, WindowsTarget):
                await in_a_thread(lambda: wine.mend(pid, opened.reader.unwinder().modules))
            member = await family.admit(pid, await _attach(family.supervised, pid))
            await member.resume()
        except BaseException as error:
            await uninterrupted(family.close())
            if isinstance(error, RequestError | IndexError):
                raise InvivoError(
                    Code.NOT_FOUND, f"process {pid} has exited", "There is nothing to control"
                ) from None
            raise

        async def live() -> Ended:
            try:
                await family.follow(_FOREVER_S * 1000)
            except InvivoError:
                _repair(family)
                raise
            finally:
                await uninterrupted(family.close())
            report = await family.report(invocation, Output(), time.time() - began)
            return Ended("ended", await listener.finish_report(report, invocation))

        async def let_go() -> None:
            target.finish(DETACHED)
            await _cancel(task)

        note = _IN_A_JOB * family.supervised.is_in_a_job
        info = TargetInfo("", "controlled process", "native", "", opened.info().command, note=note)
        target = ControlledProcess(family, listener, Ownership(let_go, None), info)
        task = self._spawn(target, live())
        await opened.close()
        await asyncio.sleep(0)
        return target

    def sources(self, binary: Path) -> list[Path]:
        return sources_of(binary, self._files)

    async def close(self) -> None:
        await asyncio.gather(*map(_cancel, list(self._tasks)))
        if self._glimpser:
            await self._glimpser.close()

    def _read(self, pid: int, rights: int) -> Reader:
        image = LiveProcess(open_process(pid, rights), self._glimpse)
        return Reader(image, self._files, self._services)

    async def _family(
        self, role: Any, dump: Dump | None, hooks: RuntimeHooks | None
    ) -> ProcessTree:
        witness = FailureRecorder(dump, self._services.config.limits.state_mb << 20)
        supervised = await SupervisorClient.start(role, self._timeout_s)
        return ProcessTree(supervised, partial(self._read, rights=EVERYTHING), witness, hooks)

    def _glimpse(self, pid: int, tids: Sequence[int]) -> dict[str, Any]:
        async def ask() -> dict[str, Any]:
            async with self._glimpsing:
                if self._glimpser is None or not self._glimpser.is_open:
                    self._glimpser = await SupervisorClient.start("guardian", self._timeout_s)
            with suppress(RequestError):
                return dict(await self._glimpser.order("glimpse", pid=pid, tids=tids))
            return {"threads": [], "seconds": 0}

        return asyncio.run_coroutine_threadsafe(ask(), self._loop).result()

    def _spawn(
        self, target: ControlledProcess, life: Coroutine[Any, Any, Ended]
    ) -> asyncio.Task[None]:
        def on_end(task: asyncio.Task[Any]) -> None:
            self._tasks.discard(task)
            if task.cancelled():
                target.finish(Ended("was killed"))
            elif isinstance(error := task.exception(), InvivoError):
                target.finish(Ended.by(error.what))
            elif error:
                log.error("controlling %s failed", target.info().address, exc_info=error)
                target.finish(Ended.by(f"invivo failed with {type(error).__name__}"))
            else:
                target.finish(task.result())

        task: asyncio.Task[Any] = asyncio.create_task(life)
        self._tasks.add(task)
        task.add_done_callback(on_end)
        return task


async def _to_the_end(
    family: ProcessTree,
    order: dict[str, object],
    invocation: Invocation,
    output: Output,
    timeout_s: float,
) -> Report:
    try:
        try:
            family.begin(await family.supervised.order("start", **order))
        except RequestError as error:
            code = (
                Code.PERMISSION_DENIED
                if error.code in (api.ACCESS_DENIED, api.NEEDS_ELEVATION)
                else Code.BAD_FILE
            )
            what = f"`{printable(invocation.command[0])}` did not start: {error}"
            raise InvivoError(
                code, what, "It must be a program or a batch file that you may run"
            ) from None
        output.started(str(family.root))
        family.supervised.relay_to(output.feed)
        seconds = await family.follow(timeout_s)
    finally:
        await uninterrupted(family.close())
    return await family.report(invocation, output, seconds)


async def _attach(guardian: SupervisorClient, pid: int) -> list[list[object]]:
    """Being the debugger is the lock: Windows allows one, and frees it when that ends."""
    deadline = time.monotonic() + _PATIENCE_S
    while tracer := tracer_of(pid):
        is_orphaned = tracer.server and not liveness(str(tracer.server))()
        if not is_orphaned or time.monotonic() > deadline:
            what = f"process {pid} is controlled by {tracer}"
            raise InvivoError(Code.BUSY, what, "Read it without `control`, or detach there first")
        await asyncio.sleep(0.05)
    try:
        return list(await guardian.order("attach", pid=pid))
    except RequestError as error:
        code = Code.BUSY if tracer_of(pid) else Code.PERMISSION_DENIED
        what = f"Windows does not let invivo debug process {pid}: {error}"
        raise InvivoError(code, what, "Use `launch`, or run invivo as an administrator") from None


def _log_output(listener: DebuggerListener, stream: str, data: bytes) -> None:
    """Only what it sends to a debugger can be heard of a process that invivo did not start."""
    listener.on_output(Line(time.time(), stream, clip(decode(data).rstrip(), LONGEST_LINE)))


async def _cancel(task: asyncio.Task[Any]) -> None:
    task.cancel()
    await asyncio.wait([task])
    await asyncio.sleep(0)


def _repair(family: ProcessTree) -> None:
    """The guardian itself was killed. This saves a process that has hit no breakpoint since."""
    for member in family.members.values():
        member.repair()
