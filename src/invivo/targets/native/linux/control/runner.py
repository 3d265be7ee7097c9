"""The Linux port's `ProcessControl`: a supervisor's processes, through ptrace."""

import asyncio
import dataclasses
from collections.abc import AsyncGenerator, Callable, Collection
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from functools import partial

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.engines.prestarted import Prestarted
from invivo.engines.ptrace.client import SupervisorClient
from invivo.engines.ptrace.process_tree import descendants
from invivo.formats.linux import SignalInfo
from invivo.formats.x86_64 import Registers
from invivo.targets.api.output import Output
from invivo.targets.api.platform import ExecOverride, Program, RuntimeHooks
from invivo.targets.api.protocols import Target
from invivo.targets.api.report import Invocation
from invivo.targets.api.run_result import Severity
from invivo.targets.common.processes import is_installed
from invivo.targets.native import events
from invivo.targets.native.linux import faults, procfs
from invivo.targets.native.linux.control import messages
from invivo.targets.native.linux.control.debuggee import PANIC, LinuxDebuggee
from invivo.targets.native.linux.control.guardian import attach_guardian
from invivo.targets.native.linux.control.own_traps import is_for_a_debugger
from invivo.targets.native.linux.control.setup import ProgramSetup
from invivo.targets.native.linux.control.traced_process import TracedProcess
from invivo.targets.native.linux.failed_process import FailureReader, GdbFailedProcess
from invivo.targets.native.linux.hangs import Pipes, find_hangs
from invivo.targets.native.linux.preloading import (
    PreloadLibrary,
    end_processes_of,
    gains_privileges,
)
from invivo.targets.native.linux.target import NativeTarget
from invivo.targets.native.linux.tracing.tracing import Tracing
from invivo.targets.native.linux.traps import Trap
from invivo.targets.native.linux.unsupported_arch import UnsupportedArchProcess
from invivo.targets.native.linux.unwritten import UnwrittenOutput
from invivo.targets.native.port import RunnerSummary
from invivo.targets.native.streams import Streams, did_not_start
from invivo.targets.native.symbols.gdb.binaries import INHERITED_OPEN_FILES
from invivo.targets.native.symbols.gdb.image import Image
from invivo.targets.native.symbols.gdb.reader import Reader

# Each has a gdb of its own.
MAX_DEBUGGEES = 16
# A process that forks before its trace is updated leaves a child with the old one, so processes
# are listed again. A daemon forks twice.
_GENERATIONS = 3


class LinuxRunner:
    """It is ready for events once `start` or `attach` has returned."""

    paused_s = 0.0
    _supervisor: SupervisorClient
    _setup: ProgramSetup
    _tracing: Tracing

    def __init__(
        self,
        hooks: RuntimeHooks | None,
        open_process: Callable[[int], NativeTarget],
        new_reader: Callable[[Image], Reader],
        prestart_gdb: Callable[[], None],
        supervisors: Prestarted[SupervisorClient],
        library: PreloadLibrary,
        waiting_guardians: dict[int, SupervisorClient],
        timed_out: dict[int, SupervisorClient],
    ) -> None:
        self.lock = asyncio.Lock()
        self.debuggees: dict[int, LinuxDebuggee] = {}
        self._hooks = hooks
        self._open_process = open_process
        self._prestart_gdb = prestart_gdb
        self._supervisors = supervisors
        self._library = library
        self._has_untraced = False
        self._waiting_guardians = waiting_guardians
        self._timed_out = timed_out
        self._hung: set[int] = set()
        self._failures = FailureReader(new_reader)
        self._root = 0
        self._streams: Streams | None = None
        self._unwritten: UnwrittenOutput | None = None
        self._has_breakpoints = self._stops_at_traps = True
        self._in_test_runners: set[int] = set()
        # The registers and the signal of the fault that is being explained.
        self._fault: tuple[dict[int, Registers], SignalInfo | None] = {}, None

    @property
    def is_ready(self) -> bool:
        root = self.debuggees.get(self._root)
        return not (root and root.is_starting)

    async def start(self, invocation: Invocation, output: Output, wanted: Collection[type]) -> int:
        if wanted:
            self._prestart_gdb()
        self._has_breakpoints = events.Stopped in wanted
        self._stops_at_traps = events.Trapped in wanted
        is_traced = self._has_breakpoints or (bool(wanted) and not gains_privileges(invocation))
        library = await self._library.path() if is_traced and not self._has_breakpoints else None
        self._has_untraced = library is not None
        streams = self._streams = Streams(invocation.stdin, output)
        self._unwritten = UnwrittenOutput(streams)
        self._supervisor = await self._supervisors.take()
        try:
            root = await self._supervisor.start_program(
                invocation.command,
                invocation.cwd,
                invocation.env,
                traced=is_traced,
                library=library,
                streams=streams.theirs,
                open_files=INHERITED_OPEN_FILES,
            )
        except OSError as error:
            raise InvivoError(
                Code.PERMISSION_DENIED,
                f"the program cannot be started under ptrace: {error.strerror}",
                "In Docker, add --cap-add SYS_PTRACE; kernel.yama.ptrace_scope must be below 2",
            ) from None
        streams.handed_over()
        self._begin(root, is_ours=True)
        if number := await self._supervisor.exec_error():
            raise did_not_start(invocation, number)
        output.started(str(root))
        return root

    async def attach(self, target: Target, on_output: Callable[[str, bytes], None]) -> str:
        """gdb loads first, and the process is not stopped, so a slow attach costs it nothing."""
        if isinstance(target, UnsupportedArchProcess):
            raise target.error
        assert isinstance(target, NativeTarget)
        if not (self._hooks and self._hooks.has_runtimes):
            await target.reader.refresh()
        pid = target.reader.image.pid
        self._supervisor = await attach_guardian(pid, self._waiting_guardians.pop(pid, None))
        self._begin(pid, is_ours=False)
        await self._setup.catch_up(pid)
        self._adopt(target)
        return ""

    async def next_event(self) -> events.ProcessEvent:
        if (message := await self._supervisor.next_event()) is None:
            raise self._supervisor.lost()
        event = messages.decode(message)
        if isinstance(event, messages.Born):
            self._setup.forked(event.pid, event.parent)
            return events.Forked(event.pid, self._setup.ancestors(event.pid))
        if isinstance(event, messages.AskedForTracer):
            return events.Forked(event.pid, event.ancestors, self._setup.asked(event))
        if isinstance(event, events.Exited):
            return self._setup.exited(event)
        return event

    async def explain(self, event: events.Suspended) -> AsyncGenerator[events.Cause, None]:
        pid = event.pid
        match event:
            case messages.AtExec():
                await self.forget(pid)
                yield events.Executed(self._setup.identify(pid))
                if pid in self.debuggees and not self.debuggees[pid].is_starting:
                    # It is linked statically, so all of its code is there.
                    yield events.ModulesChanged(pid)
            case messages.AtStop():
                # A fork has its parent's breakpoints, and is opened at the first that it hits.
                is_new, debuggee = pid not in self.debuggees, self.open(pid)
                at_loader = debuggee.arch.pc(event.registers) == debuggee.inserted.loader
                if is_new or (at_loader and not debuggee.inserted.is_loading):
                    yield events.ModulesChanged(pid)
                yield await debuggee.explain(event)
            case messages.AtFault(trap=SignalInfo() as sent) if await self._goes_on(event, sent):
                yield events.Trapped(pid, event.tid, 0)
            case messages.AtFault():
                await self._supervisor.suspend(pid, everyone=True)
                fault = await self._faulted(event, Severity.FATAL, event.signal, event.registers)
                if fault:
                    yield fault
                if not event.is_exiting and procfs.outer_ids([pid]) == {1: pid}:
                    # No fault kills the first process of a pid namespace while it is traced.
                    await self._setup.release(pid)
            case messages.AtTrap():
                trap = self._setup.trap_at(pid, event.address)
                if trap is Trap.ENTRY:
                    await self._setup.at_entry(pid, self._has_breakpoints)
                elif trap is Trap.PTRACE:
                    await self._setup.at_ptrace(pid, event.tid)
                elif trap is Trap.LEAK_CHECK:
                    self._failures.unloaded.note_at_exit(pid)
                    await self._setup.release(pid)
                elif trap and (fault := await self._faulted(event, Severity.REPORTED)):
                    number = self._fault[0][event.tid]["rdi"] if trap is Trap.CHECK else 0
                    yield dataclasses.replace(fault, test_number=number)
                if trap is Trap.PANIC:
                    yield events.Stopped(pid, event.tid, 0, thrown=events.Thrown([PANIC]))
                await self._setup.after_trap(pid)

    async def set_up(
        self, program: Program, override: ExecOverride | None, has_probes: bool
    ) -> Program:
        assert self._hooks is not None
        pid = program.pid
        program = await self._setup.at_exec(program, override, self._hooks.take_tap(pid))
        # Each process costs a gdb, so a system's program that is only a child gets no probes.
        is_probed = has_probes and (pid == self._root or not is_installed(program.path))
        if self.is_following(pid) and (is_probed or self._tracing.selectors(pid)):
            debuggee = self.open(pid)
            debuggee.inserted.update_modules()
            if loader := debuggee.inserted.loader:
                # gdb reads the program once its libraries are there, before any of it runs.
                debuggee.is_starting = True
                await self._supervisor.configure(pid, breakpoints=[loader])
        return program

    def is_following(self, pid: int) -> bool:
        return pid not in self._setup.released

    def is_alive(self, pid: int) -> bool:
        return procfs.is_alive(pid)

    def open(self, pid: int) -> LinuxDebuggee:
        if pid in self.debuggees:
            return self.debuggees[pid]
        if len(self.debuggees) >= MAX_DEBUGGEES:
            what = f"probes work in {MAX_DEBUGGEES} processes at a time"
            raise InvivoError(Code.TOO_LARGE, what, "Run fewer at once")
        return self._adopt(self._open_process(pid))

    async def resume(self, pid: int) -> None:
        if debuggee := self.debuggees.get(pid):
            await debuggee.resume()
        else:
            await self._supervisor.resume(pid)

    async def forget(self, pid: int) -> None:
        if debuggee := self.debuggees.pop(pid, None):
            await uninterrupted(self._tracing.close(debuggee.inserted))

    async def living(self) -> list[int]:
        return descendants(self._supervisor.pid)

    async def find_hangs(self) -> list[events.Hang]:
        assert self._streams is not None
        hidden = self._setup.runners.waiting_threads()
        for debuggee in self.debuggees.values():
            hidden.update(debuggee.inserted.traced.process.hidden_threads)
        stdin, *outputs = (f"pipe:[{each}]" for each in self._streams.inodes)
        living = await self.living()
        self._hung.update(living)
        self._timed_out.update(dict.fromkeys(living, self._supervisor))
        return await find_hangs(living, Pipes(stdin, tuple(outputs)), hidden)

    async def read_fault(self, fault: events.Faulted) -> GdbFailedProcess:
        others = partial(self._suspend, fault.pid) if fault.severity is Severity.REPORTED else None
        return await self._failures.read(fault.pid, *self._fault, others)

    def running(self, hang: events.Hang) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    async def read_running(self, hang: events.Hang) -> NativeTarget:
        await self._supervisor.seize(hang.pid)
        # `read_hang` goes on with the same gdb.
        process, reader = await self._failures.open(hang.pid, hang.tid)
        process.mark_running()
        traced = TracedProcess(NativeTarget(reader), self._supervisor)
        # A program that is only slow could end while gdb loads, and leave no stack.
        async with traced.briefly_suspended():
            await reader.refresh()
        return traced.target

    async def read_hang(self, hang: events.Hang) -> GdbFailedProcess | None:
        threads: dict[int, Registers] = {}
        with suppress(OSError):
            await self._supervisor.seize(hang.pid)
            threads = await self._suspend(hang.pid, everyone=True)
        first = {hang.tid: threads[hang.tid]} if hang.tid in threads else {}
        return await self._failures.read(hang.pid, first | threads, None) if threads else None

    async def recover_output(self) -> None:
        async def suspend(pid: int) -> Collection[Registers]:
            await self._supervisor.seize(pid)
            return (await self._suspend(pid, everyone=True)).values()

        if self._unwritten:
            await self._unwritten.recover_all(await self.living(), suspend)

    async def test_in(self, pid: int, tid: int) -> str:
        return await self._setup.runners.test_in(pid, tid)

    def ignore_handled_faults(self) -> None:
        """The supervisor reports none."""

    async def update_traces(self, is_running: bool) -> None:
        if any(each.is_stepping for each in self.debuggees.values()):
            is_running = False
        updated: set[int] = set()
        try:
            for _generation in range(_GENERATIONS):
                for pid in (self._root, *self.debuggees, *await self.living()):
                    if pid not in updated:
                        updated.add(pid)
                        await self._update_trace(pid, is_running)
        finally:
            await self._tracing.update_buffers()

    async def speed_up_traces(self) -> None:
        """Frida comes in with `update_traces`."""

    async def detach(self) -> None:
        await self._supervisor.release_all()
        await self._close_debuggees()

    async def repair(self) -> None:
        """This saves a process that has not hit a breakpoint since."""
        with suppress(InvivoError, OSError):
            for debuggee in self.debuggees.values():
                inserted = debuggee.inserted
                inserted.traced.process.remove_breakpoints(inserted.ever_inserted)
            # A new guardian clears the debug registers as it lets go.
            guardian = await attach_guardian(self._root)
            try:
                await guardian.release(self._root)
            finally:
                await guardian.close()

    async def end(self) -> None:
        if "_supervisor" in vars(self):
            await self._supervisor.close()
            if self._has_untraced and self._supervisor.was_killed:
                end_processes_of(self._supervisor.pid)

    async def close(self) -> None:
        for pid in self._hung:
            self._timed_out.pop(pid, None)
        try:
            await self._close_debuggees()
            await self._failures.close()
        finally:
            if self._streams:
                self._streams.close()

    def summary(self) -> RunnerSummary:
        runners = self._setup.runners
        in_test_runners = self._in_test_runners if runners.are_listened_to else None
        notes = [*runners.notes(), *(self._unwritten.notes if self._unwritten else ())]
        name_frames = self._failures.unloaded.name_frames
        return RunnerSummary(notes, self._setup.has_sanitizer, in_test_runners, "", name_frames)

    def _begin(self, root: int, is_ours: bool) -> None:
        self._root = root
        self._setup = ProgramSetup(
            self._supervisor,
            root,
            self._hooks if self._has_untraced else None,
            self._library if is_ours else None,
        )
        self._tracing = Tracing(self._hooks, self.lock, root, is_ours)

    def _adopt(self, target: NativeTarget) -> LinuxDebuggee:
        debuggee = LinuxDebuggee(TracedProcess(target, self._supervisor), self._tracing)
        self.debuggees[debuggee.pid] = debuggee
        return debuggee

    async def _update_trace(self, pid: int, is_running: bool) -> None:
        known = self.debuggees.get(pid)
        if known.is_starting if known else not self._tracing.selectors(pid):
            return
        if known is None and len(self.debuggees) >= MAX_DEBUGGEES:
            self._tracing.note(f"only {MAX_DEBUGGEES} processes at a time are traced")
            return
        try:
            await self._tracing.change(self.open(pid).inserted, is_running)
        except InvivoError:
            if procfs.is_alive(pid):
                raise

    async def _suspend(self, pid: int, everyone: bool = False) -> dict[int, Registers]:
        await self._supervisor.suspend(pid, everyone)
        return await self._supervisor.registers(pid)

    async def _goes_on(self, event: events.Suspended, trap: SignalInfo) -> bool:
        """Take back a SIGTRAP that is to be a stop, or that the program would not have alone."""
        if self._setup.was_untraced(event.pid):
            return False
        if not (self._stops_at_traps or is_for_a_debugger(event.pid, trap)):
            return False
        await self._supervisor.suppress_signal(event.pid, event.tid)
        if self._stops_at_traps:
            debuggee = self.open(event.pid)
            await debuggee.stop_other_threads()
            await debuggee.update_modules(with_symbols=True)
        return True

    async def _faulted(
        self,
        event: events.Suspended,
        severity: Severity,
        signal: SignalInfo | None = None,
        before_handler: Registers | None = None,
    ) -> events.Faulted | None:
        """None if the process has been killed meanwhile."""
        pid, tid, ancestors = event.pid, event.tid, self._setup.ancestors(event.pid)
        threads = await self._supervisor.registers(pid)
        own = threads.pop(tid, None)
        if (registers := before_handler or own) is None:
            return None
        if own:
            # A handler's context lacks the thread pointer, which no handler changes.
            registers = {"fs_base": own["fs_base"]} | registers
        self._fault = {tid: registers, **threads}, signal
        if severity is Severity.FATAL and self._unwritten:
            self._unwritten.recover(pid, tid, threads.values())
        if any(map(self._setup.runners.is_listened_to, (pid, *ancestors))):
            self._in_test_runners.add(pid)
        bare = faults.bare_failure(pid, signal)
        return events.Faulted(pid, tid, ancestors, severity, bare)

    async def _close_debuggees(self) -> None:
        if self._root:
            inserted = [each.inserted for each in self.debuggees.values()]
            self.debuggees.clear()
            await self._tracing.close_all(inserted)
