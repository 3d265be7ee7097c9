"""The Windows port's `ProcessControl`: a supervisor's processes, through the Win32 debug API."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager, suppress

from invivo.core.errors import Code, InvivoError
from invivo.core.text import printable
from invivo.engines.win32 import api
from invivo.engines.win32.client import RequestError, SupervisorClient
from invivo.formats.windows.exceptions import CPP_EXCEPTION
from invivo.formats.windows.minidump import LoadedModule, Raised
from invivo.targets.api.output import Output
from invivo.targets.api.platform import ExecOverride, Program, RuntimeHooks
from invivo.targets.api.protocols import Target, Threaded
from invivo.targets.api.report import Invocation
from invivo.targets.api.run_result import Severity
from invivo.targets.common.processes import liveness, tracer_of
from invivo.targets.native import events
from invivo.targets.native.port import RunnerSummary
from invivo.targets.native.symbols.pdb.reader import Reader
from invivo.targets.native.symbols.pdb.target import in_a_thread
from invivo.targets.native.windows import faults
from invivo.targets.native.windows.live import hangs, hiding, messages, wine
from invivo.targets.native.windows.live.debuggee import WindowsDebuggee
from invivo.targets.native.windows.live.environment import Environments
from invivo.targets.native.windows.live.failed_process import PdbFailedProcess
from invivo.targets.native.windows.live.programs import start_request
from invivo.targets.native.windows.live.traced_process import TracedProcess
from invivo.targets.native.windows.live.tracing.tracing import Tracing
from invivo.targets.native.windows.live.unwritten import UnwrittenOutput
from invivo.targets.native.windows.target import WindowsTarget

# The guardian of a server that was killed needs a moment to let go.
_PATIENCE_S = 3
_IN_A_JOB = (
    "this client keeps invivo's guardian in its job object: if that is ended while a probe is "
    "set or the program is stopped, the program can crash or stay frozen. `detach` first"
)


class WindowsRunner:
    """Every process of the run is open, since Windows reports each library that one loads."""

    is_ready = True
    _supervisor: SupervisorClient

    def __init__(
        self, hooks: RuntimeHooks | None, new_reader: Callable[[int], Reader], timeout_s: float
    ) -> None:
        self.lock = asyncio.Lock()
        self.debuggees: dict[int, WindowsDebuggee] = {}
        self._new_reader = new_reader
        self._timeout_s = timeout_s
        self._tracing = Tracing(hooks, self.lock)
        self._environments = Environments()
        self._root = 0
        self._output: Output | None = None
        self._unwritten: UnwrittenOutput | None = None
        self._lineages: dict[int, tuple[int, ...]] = {}
        self._stops_at_faults = True
        self._is_under_control = True
        self._notes: list[str] = []

    @property
    def paused_s(self) -> float:
        return self._tracing.parked_s

    async def start(self, invocation: Invocation, output: Output, wanted: Collection[type]) -> int:
        request, self._output = start_request(invocation), output
        self._is_under_control = events.Trapped in wanted
        self._supervisor = await SupervisorClient.start("parent", self._timeout_s)
        try:
            self._root = await self._supervisor.start_program(request, traced=bool(wanted))
        except RequestError as error:
            is_denied = error.number in (api.ACCESS_DENIED, api.NEEDS_ELEVATION)
            code = Code.PERMISSION_DENIED if is_denied else Code.BAD_FILE
            what = f"`{printable(invocation.command[0])}` did not start: {error.what}"
            next_step = "It must be a program or a batch file that you may run"
            raise InvivoError(code, what, next_step) from None
        output.started(str(self._root))
        self._unwritten = UnwrittenOutput(output)
        self._supervisor.relay_to(self._unwritten.feed)
        return self._root

    async def attach(self, target: Target, on_output: Callable[[str, bytes], None]) -> str:
        pid = self._root = int(target.info().address)
        self._supervisor = await SupervisorClient.start("guardian", self._timeout_s)
        self._supervisor.relay_to(on_output)
        if isinstance(target, WindowsTarget):
            await in_a_thread(lambda: wine.mend(pid, target.reader.unwinder().modules))
        try:
            if not (modules := await self._attach(pid)):
                raise RequestError(0, "it has no modules")
            await (await self._add(pid, modules)).resume()
        except RequestError:
            what = f"process {pid} has exited"
            raise InvivoError(Code.NOT_FOUND, what, "There is nothing to control") from None
        await target.close()
        return _IN_A_JOB if self._supervisor.is_in_a_job else ""

    async def next_event(self) -> events.ProcessEvent:
        if (message := await self._supervisor.next_event()) is None:
            raise self._supervisor.lost()
        event = messages.decode(message)
        if isinstance(event, events.Exited) and event.pid in self.debuggees:
            return self.debuggees[event.pid].faults.exited(event)
        return event

    async def explain(self, event: events.Suspended) -> AsyncGenerator[events.Cause, None]:
        match event:
            case messages.AtLoad(is_first=True):
                debuggee = await self._add(event.pid, [event.module])
                yield events.Executed(debuggee.traced.image.program)
                yield events.ModulesChanged(event.pid)
            case messages.AtLoad():
                self._loaded(self.open(event.pid), [event.module])
                yield events.ModulesChanged(event.pid)
            case messages.AtUnload():
                self.open(event.pid).traced.unloaded(event.start)
                yield events.ModulesChanged(event.pid)
            case _:
                if cause := self._explain_stop(self.open(event.pid), event):
                    if isinstance(cause, events.Faulted) and cause.severity is Severity.FATAL:
                        await self._recover_output_of(self.open(event.pid))
                    yield cause

    async def set_up(
        self, program: Program, override: ExecOverride | None, has_probes: bool
    ) -> Program:
        debuggee = self.open(program.pid)
        self._environments.amend(debuggee.traced, override)
        await debuggee.follow_trace()
        self._tracing.born(debuggee.traced)
        return program

    def is_following(self, pid: int) -> bool:
        return True

    def is_alive(self, pid: int) -> bool:
        return pid in self.debuggees and self.debuggees[pid].traced.image.process.is_alive

    def open(self, pid: int) -> WindowsDebuggee:
        if pid not in self.debuggees:
            raise RequestError(0, f"process {pid} has ended")
        return self.debuggees[pid]

    async def resume(self, pid: int) -> None:
        # It can be killed while it is suspended, and its exit is then on the way.
        with suppress(RequestError):
            if debuggee := self.debuggees.get(pid):
                await debuggee.resume()
            else:
                await self._supervisor.resume(pid, None, [])

    async def forget(self, pid: int) -> None:
        if debuggee := self.debuggees.pop(pid, None):
            self._tracing.forget(debuggee.traced)
            self._environments.forget(debuggee.traced)
            debuggee.traced.image.close()

    async def living(self) -> list[int]:
        return await self._supervisor.members()

    async def find_hangs(self) -> list[events.Hang]:
        processes, found = [each.traced for each in self.debuggees.values()], []
        loads = await asyncio.gather(*(asyncio.to_thread(each.image.load) for each in processes))
        for traced, (_usage, load) in zip(processes, loads, strict=True):
            with suppress(RequestError):
                await traced.suspend()
                traced.enter(traced.image.state_of(next(iter(traced.image.thread_ids()), 0)))
                found += await in_a_thread(hangs.classify_threads, traced, load)
        return found

    async def read_fault(self, fault: events.Faulted) -> PdbFailedProcess:
        assert isinstance(fault.key, Raised)
        traced = self.open(fault.pid).traced
        first_throw = await traced.first_throw(fault.tid)
        return await in_a_thread(PdbFailedProcess, traced, fault.key, first_throw)

    @asynccontextmanager
    async def running(self, hang: events.Hang) -> AsyncIterator[None]:
        traced = self.open(hang.pid).traced
        with suppress(RequestError):
            await traced.resume()
        try:
            yield
        finally:
            with suppress(RequestError):
                await traced.suspend()

    async def read_running(self, hang: events.Hang) -> Threaded:
        return self.open(hang.pid).traced.target

    async def read_hang(self, hang: events.Hang) -> PdbFailedProcess:
        traced = self.open(hang.pid).traced
        traced.enter(traced.image.state_of(hang.tid))
        return await in_a_thread(PdbFailedProcess, traced, None)

    async def recover_output(self) -> None:
        for debuggee in self.debuggees.values():
            with suppress(RequestError):
                await debuggee.traced.suspend()
                await self._recover_output_of(debuggee)

    async def test_in(self, pid: int, tid: int) -> str:
        return ""

    def ignore_handled_faults(self) -> None:
        self._stops_at_faults = False
        for debuggee in self.debuggees.values():
            debuggee.traced.stops_at_faults = False

    async def update_traces(self, is_running: bool) -> None:
        for debuggee in list(self.debuggees.values()):
            await debuggee.follow_trace()
            with suppress(RequestError):
                async with debuggee.briefly_suspended():
                    self._tracing.settle(debuggee.traced)

    async def speed_up_traces(self) -> None:
        processes = (each.traced for each in self.debuggees.values())
        await self._tracing.speed_up([each for each in processes if each.image.running])

    async def detach(self) -> None:
        with suppress(InvivoError):
            await self._supervisor.release_all()
        for pid in list(self.debuggees):
            await self.forget(pid)

    async def repair(self) -> None:
        """This saves a process that has hit no breakpoint since."""
        for debuggee in self.debuggees.values():
            debuggee.traced.repair()

    async def end(self) -> None:
        await self._tracing.close()
        if "_supervisor" in vars(self):
            await self._supervisor.close()

    async def close(self) -> None:
        for pid in list(self.debuggees):
            await self.forget(pid)
        if self._unwritten:
            self._unwritten.close()
        if self._output:
            self._output.close()

    def summary(self) -> RunnerSummary:
        return RunnerSummary([*self._notes, *(self._unwritten.notes if self._unwritten else ())])

    async def _recover_output_of(self, debuggee: WindowsDebuggee) -> None:
        if self._unwritten:
            with suppress(InvivoError):
                await in_a_thread(self._unwritten.recover, debuggee.traced)

    async def _attach(self, pid: int) -> list[LoadedModule]:
        """Being the debugger is the lock: Windows allows one, and frees it when that ends."""
        deadline = time.monotonic() + _PATIENCE_S
        while tracer := tracer_of(pid):
            is_orphaned = tracer.server and not liveness(str(tracer.server))()
            if not is_orphaned or time.monotonic() > deadline:
                what = f"process {pid} is controlled by {tracer}"
                next_step = "Read it without `control`, or detach there first"
                raise InvivoError(Code.BUSY, what, next_step)
            await asyncio.sleep(0.05)
        try:
            return list(map(messages.loaded_module, await self._supervisor.attach(pid)))
        except RequestError as error:
            code = Code.BUSY if tracer_of(pid) else Code.PERMISSION_DENIED
            what = f"Windows does not let invivo debug process {pid}: {error.what}"
            next_step = "Use `launch`, or run invivo as an administrator"
            raise InvivoError(code, what, next_step) from None

    async def _add(self, pid: int, modules: Sequence[LoadedModule]) -> WindowsDebuggee:
        traced = TracedProcess(await in_a_thread(self._new_reader, pid), self._supervisor)
        traced.stops_at_faults = self._stops_at_faults
        traced.stops_at_traps = self._is_under_control
        image, parent = traced.image, traced.image.process.parent
        lineage = () if pid == self._root else (parent, *self._lineages.get(parent, ()))
        self._lineages[pid] = lineage
        image.identify(modules[0].path, lineage)
        debuggee = self.debuggees[pid] = WindowsDebuggee(traced, self._tracing)
        self._loaded(debuggee, modules)
        return debuggee

    def _loaded(self, debuggee: WindowsDebuggee, modules: Sequence[LoadedModule]) -> None:
        debuggee.traced.loaded(modules)
        if self._unwritten and debuggee.pid == self._root:
            self._unwritten.started(debuggee.traced)
        for each in modules:
            debuggee.faults.catch_aborts_in(each)
            if not self._is_under_control:
                hiding.hide_in(debuggee.traced, each)

    def _explain_stop(
        self, debuggee: WindowsDebuggee, event: events.Suspended
    ) -> events.Cause | None:
        """At a breakpoint, the end of a step, a write or an exception."""
        traced, thrown = debuggee.traced, None
        state = traced.image.state_of(event.tid)
        if isinstance(event, messages.AtException):
            state = state._replace(registers=event.registers)
        if not state.registers:
            raise RequestError(0, f"thread {event.tid} has ended")
        traced.enter(state)
        debuggee.stopped(state)
        self._tracing.catch_up(traced)
        address = traced.arch.pc(state.registers)
        if isinstance(event, messages.AtTrap):
            return events.Trapped(event.pid, event.tid, address)
        if isinstance(event, messages.AtException):
            if event.is_fatal or event.raised.code != CPP_EXCEPTION:
                return debuggee.faults.faulted(event.raised, state, event.is_fatal)
            thrown = events.Thrown(*faults.thrown_by_msvc(traced.unwinder().program, event.raised))
        elif self._environments.is_at_entry(traced, address):
            try:
                self._environments.divert(traced, state)
            except OSError as error:
                note = f"something may have been missed in process {event.pid}: {error}"
                self._notes.append(note)
            return None
        elif abort := debuggee.faults.abort_at(state):
            return debuggee.faults.faulted(abort, state, is_fatal=True)
        elif address in traced.breakpoints.get("throws", ()):
            arguments = (traced.argument(state.registers, each) for each in range(2))
            thrown = events.Thrown(*faults.thrown_by_gcc(traced.unwinder().program, *arguments))
        hiding.answer(traced, state)
        self._tracing.on_stop(traced, state, thrown)
        # Wine does not always say that a watchpoint fired, so the contents are compared.
        sp, unwound = traced.arch.sp(state.registers), debuggee.left_calls.at(state, thrown)
        if thrown is None and debuggee.passes.is_a_repeat(state):
            # No probe is at this address, but a step or a watch may still have to see the stop.
            address = 0
        return events.Stopped(event.pid, event.tid, address, thrown is None, thrown, sp, unwound)
