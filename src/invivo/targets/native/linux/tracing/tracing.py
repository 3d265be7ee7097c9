"""The trace of a run's processes: which of them get a tracer, and when Frida is injected."""

import asyncio
from collections.abc import Sequence
from functools import partial
from weakref import WeakSet

from invivo.core.errors import Code, InvivoError
from invivo.engines.ptrace.process_tree import descendants
from invivo.formats import linux
from invivo.formats.x86_64 import Registers
from invivo.targets.api.platform import RuntimeHooks
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.api.tracing import Selector
from invivo.targets.common.processes import is_installed
from invivo.targets.native.arch import X86_64
from invivo.targets.native.linux import procfs
from invivo.targets.native.linux.control.breakpoints import InsertedBreakpoints
from invivo.targets.native.linux.tracing import hooks
from invivo.targets.native.linux.tracing.functions import Finder
from invivo.targets.native.linux.tracing.tracer import CallTracer

_ATTEMPTS = 20
_TOO_LATE = "Frida comes in only as a program starts, or while one runs without probes"


class Tracing:
    """The tracers of one run, used under `lock`. Only a run that `is_ours` ends with invivo."""

    def __init__(
        self, runtime_hooks: RuntimeHooks | None, lock: asyncio.Lock, root: int, is_ours: bool
    ) -> None:
        self._runtime_hooks = runtime_hooks
        self._lock = lock
        self._root = root
        self._is_ours = is_ours
        # Processes that have ended, whose forks still write to their memory.
        self._survived: list[InsertedBreakpoints] = []
        self._tracers: WeakSet[CallTracer] = WeakSet()

    def selectors(self, pid: int) -> Sequence[Selector]:
        """What to trace in a process. In an installed program, only what is named precisely."""
        wanted = self._runtime_hooks.traced_in(pid) if self._runtime_hooks else ()
        if wanted and pid != self._root and is_installed(procfs.executable(pid)):
            return [each for each in wanted if each.signature or "!" in each.pattern]
        return wanted

    async def rebind(self, inserted: InsertedBreakpoints, is_starting: bool) -> None:
        """Update the trace of a suspended process, whose libraries or probes may have changed."""
        tracer = self._tracer(inserted)
        if tracer is None:
            return
        if is_starting:
            auxv = linux.parse_auxv(inserted.traced.reader.modules.auxv)
            tracer.wait_for_entry(auxv[linux.AT_ENTRY])
        try:
            await tracer.resolve(self.selectors(inserted.traced.pid))
        except InvivoError as error:
            if error.code is not Code.TOO_LARGE:
                raise
            tracer.trace_log.note(f"{error.what}, so they are not traced")
        tracer.go_without_frida(hooks.obstacle(inserted.traced) or _TOO_LATE)
        await tracer.place(inserted.of_probes)

    async def on_stop(self, inserted: InsertedBreakpoints, tid: int, registers: Registers) -> None:
        if (tracer := inserted.tracer) is None:
            return
        before, pid = set(tracer.breakpoints), inserted.traced.pid
        await tracer.on_stop(tid, registers)
        if X86_64.pc(registers) == tracer.entry:
            tracer.wait_for_entry(None)
            if len(procfs.threads(pid)) > 1:
                tracer.go_without_frida("a library started threads before the program began", True)
            elif tracer.functions or self._may_load_more(pid):
                await tracer.inject_frida(self._is_ours, is_suspended=True)
            await tracer.place(inserted.of_probes)
        elif X86_64.pc(registers) == inserted.loader and inserted.is_unloading:
            await tracer.drain(is_all=True)
            await tracer.place(inserted.of_probes, is_unloading=True)
        if set(tracer.breakpoints) != before:
            await inserted.insert()

    async def change(self, inserted: InsertedBreakpoints, is_running: bool) -> None:
        """Trace what is selected now. The process is suspended only while its code is changed."""
        traced, selectors = inserted.traced, self.selectors(inserted.traced.pid)
        if inserted.tracer and (inserted.tracer.is_broken or not selectors):
            await self._stop(inserted, inserted.tracer)
        if is_running:
            await self._unload(inserted)
        if selectors and (tracer := self._tracer(inserted)):
            inserted.update_modules()
            await tracer.resolve(selectors)
            tracer.go_without_frida(hooks.obstacle(traced) or _TOO_LATE)
            is_worth_it = tracer.functions or self._may_load_more(traced.pid)
            may_lend = is_running and not (inserted.of_probes or inserted.watches)
            if may_lend and is_worth_it and tracer.may_inject_frida:
                await tracer.inject_frida(self._is_ours, is_suspended=False)
            for left in reversed(range(_ATTEMPTS if is_running else 1)):
                async with traced.briefly_suspended():
                    if left and await tracer.is_obstructed():
                        continue
                    await tracer.place(inserted.of_probes)
                    await inserted.insert()
                    break
            await tracer.settle()

    async def update_buffers(self) -> None:
        """After `change`: make every buffer record what is selected in any process.

        Forks write to their parent's buffer, and the parent may have ended at any point.
        """
        tracers = list(self._tracers)
        selected = [
            function
            for tracer in tracers
            for function in tracer.functions.values()
            if function.selector in tracer.trace_log.selectors
        ]
        for tracer in tracers:
            if tracer.hooks and tracer.hooks.buffer.is_active:
                tracer.hooks.record_only(selected)
                await (tracer.settle() if tracer.trace_log.selectors else tracer.stop())

    async def close(self, inserted: InsertedBreakpoints) -> None:
        """Close a process that is gone. Its hooks are still read while a fork writes to them."""
        tracer, traced = inserted.tracer, inserted.traced
        if tracer and tracer.hooks:
            others = (each for each in descendants(traced.supervisor.pid) if each != traced.pid)
            if any(map(tracer.hooks.buffer.is_mapped_in, others)):
                await tracer.settle(is_over=True)
                self._survived.append(inserted)
                return
        await _close(inserted)

    async def close_all(self, living: Sequence[InsertedBreakpoints]) -> None:
        survived, self._survived = self._survived, []
        for inserted in (*living, *survived):
            await _close(inserted)

    def note(self, text: str) -> None:
        if self._trace_log:
            self._trace_log.note(text)

    def _is_the_subject(self, pid: int) -> bool:
        """A command can be a wrapper, but a process that was attached to is what is meant."""
        has_runtime = self._runtime_hooks and self._runtime_hooks.has_runtime_in(pid)
        return pid == self._root and not self._is_ours and not has_runtime

    def _may_load_more(self, pid: int) -> bool:
        if pid != self._root or (self._runtime_hooks and self._runtime_hooks.has_runtime_in(pid)):
            return False
        return not is_installed(procfs.executable(pid))

    @property
    def _trace_log(self) -> TraceLog | None:
        return self._runtime_hooks.trace_log if self._runtime_hooks else None

    def _tracer(self, inserted: InsertedBreakpoints) -> CallTracer | None:
        trace_log = self._trace_log
        if inserted.tracer is None and trace_log and self.selectors(inserted.traced.pid):
            inherits = partial(self._has_active_hooks, inserted.traced.pid)
            finder = Finder(inserted.traced.target, self._is_the_subject(inserted.traced.pid))
            inserted.tracer = CallTracer(inserted.traced, trace_log, self._lock, inherits, finder)
            self._tracers.add(inserted.tracer)
        return inserted.tracer

    def _has_active_hooks(self, pid: int) -> bool:
        buffers = (each.hooks.buffer for each in self._tracers if each.hooks)
        return any(each.is_active and each.is_mapped_in(pid) for each in buffers)

    async def _stop(self, inserted: InsertedBreakpoints, tracer: CallTracer) -> None:
        async with inserted.traced.briefly_suspended():
            await tracer.stop()
            await tracer.place(())
            inserted.tracer = None
            await inserted.insert()
        # A thread may be stopped in Frida's code, so that stays until the program runs.
        if tracer.hooks:
            inserted.idle_hooks.append(tracer.hooks)

    async def _unload(self, inserted: InsertedBreakpoints) -> None:
        while inserted.idle_hooks:
            await inserted.idle_hooks.pop().close()
            inserted.traced.process.hide_threads(())


async def _close(inserted: InsertedBreakpoints) -> None:
    if tracer := inserted.tracer:
        await tracer.stop()
        if tracer.hooks:
            await tracer.hooks.close()
    for each in inserted.idle_hooks:
        await each.close()
    await inserted.traced.target.close()
