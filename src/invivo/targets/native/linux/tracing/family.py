"""The trace of a family of processes: which of them get a tracer, and when Frida comes in."""

import asyncio
from collections.abc import Sequence
from functools import partial
from weakref import WeakSet

from invivo.core.errors import Code, InvivoError
from invivo.engines.ptrace.process_tree import descendants
from invivo.formats import linux
from invivo.formats.x86_64 import Registers
from invivo.targets.api.platform import RuntimeHooks
from invivo.targets.api.tracing import Selector
from invivo.targets.common.processes import is_installed
from invivo.targets.native.linux import procfs
from invivo.targets.native.linux.control.binding import BreakpointSites
from invivo.targets.native.linux.tracing import hooks
from invivo.targets.native.linux.tracing.tracer import CallTracer

_ATTEMPTS = 20
_TOO_LATE = "Frida comes in only as a program starts, or while one runs without probes"


class Tracing:
    """It is called under `lock`. Only a family that `is_ours` ends with invivo."""

    def __init__(self, runtime_hooks: RuntimeHooks, lock: asyncio.Lock) -> None:
        self._runtime_hooks = runtime_hooks
        self._lock = lock
        self.root = 0
        self.is_ours = False
        # Processes that have ended, whose forks still write to their memory.
        self._survived: list[BreakpointSites] = []
        self._tracers: WeakSet[CallTracer] = WeakSet()

    def selectors(self, pid: int) -> Sequence[Selector]:
        """A program of the system's is looked at only for what was named with care."""
        wanted = self._runtime_hooks.traced_in(pid)
        if wanted and pid != self.root and is_installed(procfs.executable(pid)):
            return [each for each in wanted if each.signature or "!" in each.pattern]
        return wanted

    async def rebind(self, binding: BreakpointSites, is_starting: bool) -> None:
        """The process is held, and its libraries or probes may have changed."""
        tracer = self._tracer(binding)
        if tracer is None:
            return
        if is_starting:
            tracer.entry = linux.parse_auxv(binding.debuggee.reader.modules.auxv)[linux.AT_ENTRY]
        try:
            await tracer.resolve(self.selectors(binding.debuggee.pid))
        except InvivoError as error:
            if error.code is not Code.TOO_LARGE:
                raise
            tracer.trace_log.note(f"{error.what}, so they are not traced")
        tracer.go_without_frida(hooks.obstacle(binding.debuggee) or _TOO_LATE)
        await tracer.place(binding.of_probes)

    async def on_stop(self, binding: BreakpointSites, tid: int, registers: Registers) -> None:
        if (tracer := binding.tracer) is None:
            return
        before, pid = set(tracer.planted), binding.debuggee.pid
        await tracer.on_stop(tid, registers)
        if registers["rip"] == tracer.entry:
            tracer.entry = None
            if len(procfs.threads(pid)) > 1:
                tracer.go_without_frida("a library started threads before the program began", True)
            elif tracer.functions or self._may_load_more(pid):
                await tracer.take_frida(self.is_ours, is_held=True)
            await tracer.place(binding.of_probes)
        elif registers["rip"] == binding.loader and binding.is_unloading:
            await tracer.drain(is_all=True)
            await tracer.place(binding.of_probes, is_unloading=True)
        if set(tracer.planted) != before:
            await binding.plant()

    async def change(self, binding: BreakpointSites, is_running: bool, may_lend: bool) -> None:
        """Follow the ledger. The process is held only while its code is changed."""
        debuggee, selectors = binding.debuggee, self.selectors(binding.debuggee.pid)
        if binding.tracer and (binding.tracer.is_broken or not selectors):
            await self._stop(binding, binding.tracer)
        if is_running:
            await self._unload(binding)
        if selectors and (tracer := self._tracer(binding)):
            binding.catch_up()
            await tracer.resolve(selectors)
            tracer.go_without_frida(hooks.obstacle(debuggee) or _TOO_LATE)
            is_worth_it = tracer.functions or self._may_load_more(debuggee.pid)
            if may_lend and is_worth_it and tracer.may_take_frida:
                await tracer.take_frida(self.is_ours, is_held=False)
            for left in reversed(range(_ATTEMPTS if is_running else 1)):
                async with debuggee.briefly_held():
                    if left and await tracer.is_obstructed():
                        continue
                    await tracer.place(binding.of_probes)
                    await binding.plant()
                    break
            await tracer.settle()
        for each in self._survived:
            await self._follow_the_ledger(each)

    async def part_with(self, binding: BreakpointSites, is_last: bool) -> bool:
        """The process is gone or let go. Returns whether its binding is still needed."""
        tracer, pid = binding.tracer, binding.debuggee.pid
        if tracer and tracer.hooks and not is_last:
            family = descendants(binding.debuggee.supervised.pid)
            if any(tracer.hooks.shared.is_mapped_in(each) for each in family if each != pid):
                await tracer.settle(is_over=True)
                self._survived.append(binding)
                return True
        if tracer:
            await tracer.stop()
        for each in filter(None, (tracer.hooks if tracer else None, *binding.idle_hooks)):
            await each.close()
        return False

    def note(self, text: str) -> None:
        if self._runtime_hooks.trace_log:
            self._runtime_hooks.trace_log.note(text)

    def survivors(self) -> list[BreakpointSites]:
        survived, self._survived = self._survived, []
        return survived

    def _may_load_more(self, pid: int) -> bool:
        is_own = not self._runtime_hooks.has_runtime_in(pid) and not is_installed(
            procfs.executable(pid)
        )
        return pid == self.root and is_own

    def _tracer(self, binding: BreakpointSites) -> CallTracer | None:
        trace_log = self._runtime_hooks.trace_log
        if binding.tracer is None and trace_log and self.selectors(binding.debuggee.pid):
            inherits = partial(self._has_active_hooks, binding.debuggee.pid)
            binding.tracer = CallTracer(binding.debuggee, trace_log, self._lock, inherits)
            self._tracers.add(binding.tracer)
        return binding.tracer

    def _has_active_hooks(self, pid: int) -> bool:
        memories = (each.hooks.shared for each in self._tracers if each.hooks)
        return any(each.is_active and each.is_mapped_in(pid) for each in memories)

    async def _stop(self, binding: BreakpointSites, tracer: CallTracer) -> None:
        async with binding.debuggee.briefly_held():
            await tracer.stop()
            await tracer.place(())
            binding.tracer = None
            await binding.plant()
        # A thread may stand in Frida's code, so that stays until the program runs.
        binding.idle_hooks += filter(None, [tracer.hooks])

    async def _unload(self, binding: BreakpointSites) -> None:
        while binding.idle_hooks:
            await binding.idle_hooks.pop().close()
            binding.debuggee.process.hidden_threads = ()

    async def _follow_the_ledger(self, survived: BreakpointSites) -> None:
        if (tracer := survived.tracer) is None or tracer.hooks is None:
            return
        wanted = tracer.trace_log.selectors
        tracer.hooks.heed_only({x for x in tracer.functions.values() if x.selector in wanted})
        await (tracer.settle() if wanted else tracer.stop())
