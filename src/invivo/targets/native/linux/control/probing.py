"""The probes of a family of processes: where they are bound, and what happens when one is hit."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.engines.ptrace.client import Message, SupervisorClient
from invivo.engines.ptrace.process_tree import descendants
from invivo.targets.api.control import BoundProbe, Hit, Probe, ProbeLog
from invivo.targets.api.platform import DebuggerListener, RuntimeHooks
from invivo.targets.common.processes import is_installed
from invivo.targets.control.probe_state import ProbeState, refuse_hopeless
from invivo.targets.native.linux import procfs
from invivo.targets.native.linux.control import hits
from invivo.targets.native.linux.control.binding import BreakpointSites
from invivo.targets.native.linux.control.debuggee import Debuggee
from invivo.targets.native.linux.target import NativeTarget
from invivo.targets.native.linux.tracing.family import Tracing
from invivo.targets.native.symbols.gdb.stacks import Unwinder

MAX_PROCESSES = 16
_MAX_NOTES = 3

Found = tuple[BreakpointSites, Unwinder, list[Hit]]


class NativeProbes:
    """Without a `stage`, hits are kept for a report."""

    def __init__(
        self,
        hooks: RuntimeHooks,
        open_target: Callable[[int], NativeTarget],
        listener: DebuggerListener | None = None,
    ) -> None:
        self._hooks = hooks
        self._open_target = open_target
        self._listener = listener
        self._supervised: SupervisorClient | None = None
        self.root = 0
        # No process is resumed without it.
        self.lock = asyncio.Lock()
        self._tracing = Tracing(hooks, self.lock)
        self.active = [ProbeState(*each) for each in hooks.native_probes.items()]
        self.bindings: dict[int, BreakpointSites] = {}
        self.notes: list[str] = []
        # The processes whose libraries are awaited before their probes are bound.
        self.starting: set[int] = set()

    def begin(self, supervised: SupervisorClient, root: int, is_ours: bool) -> None:
        self._supervised, self.root = supervised, root
        self._tracing.root, self._tracing.is_ours = root, is_ours

    def binding(self, pid: int, target: NativeTarget | None = None) -> BreakpointSites:
        assert self._supervised is not None
        if pid not in self.bindings:
            if len(self.bindings) >= MAX_PROCESSES:
                what = f"probes work in {MAX_PROCESSES} processes at a time"
                raise InvivoError(Code.TOO_LARGE, what, "Run fewer at once")
            debuggee = Debuggee(target or self._open_target(pid), self._supervised)
            self.bindings[pid] = BreakpointSites(debuggee, str(self.root))
        return self.bindings[pid]

    def bound(self) -> list[BoundProbe]:
        return [each.bound for each in self.active]

    def logs(self) -> tuple[ProbeLog, ...]:
        kept = [] if self._listener else self.active
        return tuple(each.log for each in kept)

    def missed(self, pid: int, error: InvivoError) -> None:
        # A process that is killed while it is held is no failure of ours.
        if not procfs.is_alive(pid):
            return
        self._tracing.note(f"calls may have been missed in process {pid}: {error}")
        if self.active and len(self.notes) < _MAX_NOTES:
            self.notes.append(f"a probe may have been missed in process {pid}: {error}")

    def is_stopping(self, hit: Hit) -> bool:
        return bool(hit.problem) or any(x.probe.stop for x in self.active if x.id == hit.probe)

    async def change(
        self, current: BreakpointSites, add: Mapping[int, Probe], remove: Sequence[int]
    ) -> None:
        """All or nothing. The processes are held only while the breakpoints are planted."""
        before, added = self.active, [ProbeState(*each) for each in add.items()]
        self.active = [each for each in before if each.id not in remove] + added
        # A watch was located in a frame that may be gone, so it cannot be made again.
        watches = dict(current.watches)
        try:
            if self._concerns(current):
                await current.resolve(self._live_in(current.debuggee.pid))
                refuse_hopeless(added)
                async with current.debuggee.briefly_held():
                    await self._bind(current, strict=added)
        except InvivoError:
            self.active, current.watches = before, watches
            raise
        finally:
            for binding in list(self.bindings.values()):
                if (binding is not current or self.active is before) and self._concerns(binding):
                    with suppress(InvivoError):
                        async with binding.debuggee.briefly_held():
                            await self._bind(binding)

    async def trace(self, is_running: bool) -> None:
        """Follow the ledger in each process that is not a program of the system's."""
        assert self._supervised is not None
        for pid in dict.fromkeys([self.root, *self.bindings, *descendants(self._supervised.pid)]):
            if pid in self.starting or not (pid in self.bindings or self._tracing.selectors(pid)):
                continue
            if pid not in self.bindings and len(self.bindings) >= MAX_PROCESSES:
                self._tracing.note(f"only {MAX_PROCESSES} processes at a time are traced")
                continue
            try:
                binding = self.binding(pid)
                is_bare = not (binding.of_probes or binding.watches)
                await self._tracing.change(binding, is_running, is_running and is_bare)
            except InvivoError:
                if procfs.is_alive(pid):
                    raise

    async def on_exec(self, pid: int) -> None:
        is_fair_game = pid == self.root or not is_installed(procfs.executable(pid))
        if not (is_fair_game and self._live_in(pid)) and not self._tracing.selectors(pid):
            return
        binding = self.binding(pid)
        binding.catch_up()
        if binding.loader:
            # gdb reads the program once its libraries are there, and still before any of it runs.
            self.starting.add(pid)
            await binding.debuggee.configure(breakpoints=[binding.loader])
        else:
            await self._bind(binding)

    async def on_stop(self, event: Message) -> Found | None:
        pid, tid, registers = event["pid"], event["tid"], event["registers"]
        is_new = pid not in self.bindings
        binding = self.binding(pid)
        if is_new or (registers["rip"] == binding.loader and not binding.is_loading):
            await self._bind(binding)
        await self._tracing.on_stop(binding, tid, registers)
        if not (binding.at(registers["rip"]) or event["arrived"] or event["watched"]):
            return None
        unwinder = await binding.debuggee.enter(tid, registers)
        found: list[Hit | None] = []
        for active in binding.at(registers["rip"]):
            if not active.probe.changes:
                found.append(await hits.at_breakpoint(binding, active, unwinder, tid, registers))
            elif active not in binding.watches:
                await self._begin_watch(binding, active)
        if event["watched"]:
            # The processor stops after the write, which can be on the next line already.
            unwinder = await binding.debuggee.enter(tid, {**registers, "rip": registers["rip"] - 1})
            found += [
                await hits.at_write(binding, each, unwinder, tid) for each in list(binding.watches)
            ]
        return binding, unwinder, await self._keep(binding, found)

    async def on_panic(self, pid: int, tid: int) -> Found | None:
        if not any(each.probe.throws for each in self.live):
            return None
        binding = self.binding(pid)
        unwinder = await binding.debuggee.enter(tid, (await binding.debuggee.registers())[tid])
        found = [await hits.at_panic(binding, each, unwinder, tid) for each in self.live]
        return binding, unwinder, await self._keep(binding, found)

    async def forget(self, pid: int) -> None:
        self.starting.discard(pid)
        if binding := self.bindings.pop(pid, None):
            await uninterrupted(self._part_with(binding, is_last=False))

    async def close(self) -> None:
        bindings, self.bindings = [*self.bindings.values(), *self._tracing.survivors()], {}
        for binding in bindings:
            await self._part_with(binding, is_last=True)

    @property
    def hidden_threads(self) -> set[int]:
        return {x for each in self.bindings.values() for x in each.debuggee.process.hidden_threads}

    @property
    def live(self) -> list[ProbeState]:
        return [each for each in self.active if not each.retired]

    async def _part_with(self, binding: BreakpointSites, is_last: bool) -> None:
        if not await self._tracing.part_with(binding, is_last):
            await binding.debuggee.target.close()

    def _concerns(self, binding: BreakpointSites) -> bool:
        """If all probes are a runtime's, gdb is not loaded and the process not held."""
        return bool(
            self._live_in(binding.debuggee.pid)
            or binding.ever_planted
            or binding.watches
            or not self._hooks.has_runtime_in(binding.debuggee.pid)
        )

    def _live_in(self, pid: int) -> list[ProbeState]:
        return [each for each in self.live if self._hooks.is_native(pid, each.probe)]

    async def _bind(self, binding: BreakpointSites, strict: Sequence[ProbeState] = ()) -> None:
        is_starting = binding.debuggee.pid in self.starting
        self.starting.discard(binding.debuggee.pid)
        live = self._live_in(binding.debuggee.pid)
        await binding.resolve(live)
        await self._tracing.rebind(binding, is_starting)
        await binding.plant()
        for active in live:
            unbound = (
                active.probe.changes and not active.probe.where and active not in binding.watches
            )
            if unbound and active in strict:
                await binding.watch(active)
            elif unbound and not active.expired:
                await self._begin_watch(binding, active)

    async def _begin_watch(self, binding: BreakpointSites, active: ProbeState) -> None:
        try:
            await binding.watch(active)
        except InvivoError as error:
            active.pending = error.what

    async def _keep(self, binding: BreakpointSites, found: Sequence[Hit | None]) -> list[Hit]:
        real = [each for each in found if each]
        for hit in real:
            active = next(each for each in self.active if each.id == hit.probe)
            if self._listener:
                if not self.is_stopping(hit):
                    self._listener.on_hit(hit)
                continue
            active.keep(hit)
            if active.retired:
                await self._bind(binding)
        return real
