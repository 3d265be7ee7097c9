"""Prepares each program as it starts: its arguments, the traps for its failures, and its tap."""

import dataclasses
import os
from contextlib import closing, suppress
from dataclasses import dataclass, field

from invivo.core.errors import InvivoError
from invivo.engines.ptrace.client import SupervisorClient
from invivo.engines.ptrace.signals import FAULTS
from invivo.targets.api.model import Failure, FailureKind
from invivo.targets.api.platform import ExecOverride, Listening, Program, RuntimeHooks, Tap
from invivo.targets.native.events import Exited
from invivo.targets.native.linux import procfs, traps
from invivo.targets.native.linux.control.messages import AskedForTracer
from invivo.targets.native.linux.preloading import (
    PreloadLibrary,
    has_library_variables,
    preload_for_records,
    preloaded_first,
    would_load_library,
)
from invivo.targets.native.linux.process import LiveProcess
from invivo.targets.native.linux.system import program_of
from invivo.targets.native.linux.tapped_runners import TappedRunners
from invivo.targets.native.linux.traps import BinaryFeatures, TapPoints, Trap
from invivo.targets.native.symbols.gdb.binaries import open_each
from invivo.targets.native.symbols.gdb.modules import Modules

_TRACEME, _ATTACHING = 0, (16, 0x4206)


@dataclass(frozen=True)
class _Process:
    """A fork has the features and traps of its parent. One that `has_asked` was not traced."""

    ancestors: tuple[int, ...] = ()
    features: BinaryFeatures = field(default_factory=BinaryFeatures)
    traps: dict[int, Trap] = field(default_factory=dict)
    has_asked: bool = False
    is_handed_over: bool = False


class ProgramSetup:
    """What the port knows of each process's program. `released` are those that it has let go.

    With `untraced_for`, it lets each program go that can load the library, and asks those hooks
    which execs it may miss. With the `library`, a program that stays traced gets that for records.
    """

    def __init__(
        self,
        supervisor: SupervisorClient,
        root: int,
        untraced_for: RuntimeHooks | None = None,
        library: PreloadLibrary | None = None,
    ) -> None:
        self._library = library
        self._untraced_for = untraced_for
        self.runners = TappedRunners(supervisor)
        self.released: set[int] = set()
        self.has_sanitizer = False
        self._supervisor = supervisor
        self._root = root
        self._processes: dict[int, _Process] = {root: _Process()}

    def ancestors(self, pid: int) -> tuple[int, ...]:
        return self._get(pid).ancestors

    def trap_at(self, pid: int, address: int) -> Trap | None:
        return self._get(pid).traps.get(address)

    def forked(self, pid: int, parent: int) -> None:
        self.released.discard(pid)
        if pid != self._root and not self._get(pid).has_asked:
            known = self._get(parent)
            ancestors = parent, *known.ancestors
            self._processes[pid] = dataclasses.replace(known, ancestors=ancestors, has_asked=False)

    def asked(self, request: AskedForTracer) -> list[Program]:
        """Returns what it and its parent run, unless it is about to execute something else."""
        pid, ancestors = request.pid, request.ancestors
        self.released.discard(pid)
        self._processes[pid] = _Process(ancestors, traps=request.traps, has_asked=True)
        asked_about = () if request.is_exec else (pid, *ancestors[:1])
        return [each for each in map(program_of, asked_about) if each.path]

    async def after_trap(self, pid: int) -> None:
        """A process that was traced only for this trap is let go again."""
        if self.was_untraced(pid):
            # LeakSanitizer will have to trace each thread.
            await self.release(pid, everyone=self.has_sanitizer)

    def was_untraced(self, pid: int) -> bool:
        return self._get(pid).has_asked

    def exited(self, event: Exited) -> Exited:
        """Adds the failure of a crash that the library may have had no way to report."""
        known = self._processes.pop(event.pid, _Process())
        self.released.discard(event.pid)
        self.runners.ended(event.pid, event.code)
        if not (event.parent and event.signal and -event.code in FAULTS) or known.is_handed_over:
            return event
        summary = f"killed by {event.signal}"
        failure = Failure(FailureKind.SIGNAL, summary, event.signal, pid=event.pid)
        return dataclasses.replace(event, failure=failure)

    def identify(self, pid: int) -> Program:
        """Look at the program that a process has just executed."""
        features = BinaryFeatures()
        for _path, binary in open_each([f"/proc/{pid}/exe"]):
            with closing(binary):
                features = traps.features_of(binary, procfs.read(pid, "environ"))
        self._processes[pid] = _Process(self.ancestors(pid), features)
        self.has_sanitizer |= features.sanitized
        program = program_of(pid, self.ancestors(pid))
        return dataclasses.replace(program, has_libtest=features.has_libtest)

    async def at_exec(
        self, program: Program, override: ExecOverride | None, tap: Tap | None
    ) -> Program:
        """Returns the program that the process has afterwards."""
        pid = program.pid
        if override:
            program = await self._apply(program, override)
        if override and override.hand_over:
            self._processes[pid] = dataclasses.replace(self._get(pid), is_handed_over=True)
            self.released.add(pid)
            await (self.release(pid) if override.runs_on else self._supervisor.hand_over(pid))
            return program
        self.runners.taps.pop(pid, None)
        if tap is None and await self._let_go(program, override):
            return program
        if tap:
            self.runners.taps[pid] = tap
            if tap.listening is Listening.NOBODY:
                await self.runners.install(pid, None, {}, may_sleep=False)
        features = self._get(pid).features
        if self._library:
            env = override.env if override else program.env
            await preload_for_records(self._supervisor, self._library, program, features, env)
        has_traps = any(
            (features.sanitized, features.panics, features.calls_ptrace, features.hooks.reporter)
        )
        if (has_traps or self.runners.wants_to_listen(pid)) and (auxv := procfs.read(pid, "auxv")):
            await self._arm(pid, traps.at_exec(auxv))
        return program

    async def at_entry(self, pid: int, has_breakpoints: bool) -> None:
        """Its libraries are loaded, so the functions to stop at can be found."""
        wanted, points = self._find_traps(pid)
        await self._arm(pid, wanted)
        if points and wanted is not None:
            # A thread that is not traced would die of a probe's breakpoint.
            may_sleep = not (has_breakpoints or self._get(pid).features.sanitized)
            await self.runners.install(pid, points, wanted, may_sleep)

    async def catch_up(self, pid: int) -> None:
        """For a process that was running already. Only one that needs traps is stopped."""
        self.identify(pid)
        features = self._get(pid).features
        if features.sanitized or features.panics:
            wanted, _points = self._find_traps(pid)
            await self._set_traps(pid, wanted)

    async def at_ptrace(self, pid: int, tid: int) -> None:
        """Let go of the process that a call of `ptrace` is about to attach to."""
        if not (registers := (await self._supervisor.registers(pid)).get(tid)):
            return
        request, other = registers["rdi"] & 0xFFFFFFFF, registers["rsi"] & 0xFFFFFFFF
        wanted = pid if request == _TRACEME else other if request in _ATTACHING else 0
        # The root would lose its probes for a tracer that cannot be meant: its parent is ours.
        if wanted in self._processes and wanted != self._root:
            await self.release(wanted)

    async def release(self, pid: int, everyone: bool = True) -> None:
        self.released.add(pid)
        await self._supervisor.release(pid, everyone)

    def _get(self, pid: int) -> _Process:
        """An orphan counts as a child of the root."""
        return self._processes.get(pid) or _Process((self._root,))

    async def _apply(self, program: Program, override: ExecOverride) -> Program:
        pid, environment = program.pid, [f"{x}={value}" for x, value in override.env.items()]
        with suppress(OSError):
            if override.replaces:
                await self._supervisor.replace(pid, override.command, environment)
                return self.identify(pid)
            await self._supervisor.amend(pid, override.command, environment, os.getpid())
        return program

    async def _let_go(self, program: Program, override: ExecOverride | None) -> bool:
        """Returns whether it runs on with the library, and no tracer."""
        pid, hooks = program.pid, self._untraced_for
        features, env = self._get(pid).features, override.env if override else program.env
        if hooks is None or features.needs_tracer or not would_load_library(pid, env):
            return False
        has_library = not override and has_library_variables(procfs.words(pid, "environ"))
        with suppress(OSError):
            await self._supervisor.preload(
                pid,
                first=preloaded_first(features, env),
                has_library=has_library,
                panics=features.panics,
                is_sanitized=features.sanitized,
                hooks=features.hooks,
                announces_file=override is not None or hooks.wants_exec_of(program),
                announces_all=hooks.wants_every_exec,
            )
            self.released.add(pid)
        return pid in self.released

    def _find_traps(self, pid: int) -> tuple[dict[int, Trap] | None, TapPoints | None]:
        features = self._get(pid).features
        above = filter(None, map(self.runners.taps.get, self.ancestors(pid)))
        if not all(each.stops_at_panics_of_children for each in above):
            features = dataclasses.replace(features, panics=False)
        with (
            suppress(InvivoError),
            closing(LiveProcess(pid)) as process,
            closing(Modules(process, ())) as modules,
        ):
            modules.update()
            wanted = traps.at_entry(modules, features)
            listens = self.runners.wants_to_listen(pid)
            return wanted, traps.tap_points(modules, wanted or {}) if listens else None
        return None, None

    async def _arm(self, pid: int, wanted: dict[int, Trap] | None) -> None:
        """A process whose leak check could not be seen coming is let go now."""
        if not await self._set_traps(pid, wanted) and self._get(pid).features.checks_leaks:
            await self.release(pid)

    async def _set_traps(self, pid: int, wanted: dict[int, Trap] | None) -> bool:
        known = self._processes[pid] = dataclasses.replace(self._get(pid), traps=wanted or {})
        return wanted is not None and await self._supervisor.configure(
            pid, traps=list(wanted), watch_exit=known.features.sanitized
        )
