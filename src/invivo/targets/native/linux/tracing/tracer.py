"""The trace of one process: which engine has each function, and the records on their way out."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress

from invivo.core.errors import InvivoError
from invivo.core.tasks import uninterrupted
from invivo.engines.frida.shared import How, Record, Role
from invivo.formats.x86_64 import Registers
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.api.trace_notes import WITH_BREAKPOINTS
from invivo.targets.api.tracing import Selector
from invivo.targets.native.arch import X86_64
from invivo.targets.native.linux import procfs
from invivo.targets.native.linux.control.traced_process import JUMP_SIZE, TracedProcess
from invivo.targets.native.linux.tracing import hooks
from invivo.targets.native.linux.tracing.decoding import Decoder
from invivo.targets.native.linux.tracing.functions import Finder, Function
from invivo.targets.native.linux.tracing.hooks import Hooks, UnhookableError
from invivo.targets.native.linux.tracing.trapping import ENDINGS, BreakpointTracer, Finished
from invivo.targets.native.trace_budget import BreakpointBudget

_POLL_S = 0.02
_AT_A_TIME = 400
# When calls are dropped, these many of the newest are still kept: they may be the last.
_NEWEST = 20
_FRIDA_LOST = "Frida ended by itself, so calls were missed until the next `trace`"


class CallTracer:
    """Traces the calls of one process. Each method needs `lock`, which its polling takes too."""

    def __init__(
        self,
        traced: TracedProcess,
        trace_log: TraceLog,
        lock: asyncio.Lock,
        inherits: Callable[[], bool],
        finder: Finder,
    ) -> None:
        """`inherits` tells whether the process is a fork, whose hooks its parent's tracer reads."""
        self._inherits = inherits
        self.trace_log = trace_log
        self.functions: dict[int, Function] = {}
        self.hooks: Hooks | None = None
        # While a program starts, Frida is injected at its entry point.
        self.entry: int | None = None
        self._traced = traced
        self._lock = lock
        self._finder = finder
        self._decoder = Decoder(traced, trace_log)
        self._trapping = BreakpointTracer(
            traced.pid, traced.process.read, trace_log, self._innermost
        )
        self._trapped: dict[int, Function] = {}
        self._hooked: Collection[int] = ()
        self._budget = BreakpointBudget(trace_log, self._why_no_hook_by_name)
        self._why_not_frida = ""
        self._polling: asyncio.Task[None] | None = None
        self._unfollowed = 0
        self._is_behind = False

    @property
    def breakpoints(self) -> list[int]:
        """The addresses to stop at. Exceptions matter only while a call of theirs is open."""
        needs_unwinding = self._trapping.has_open_calls
        entries = (
            address
            for address, each in self.functions.items()
            if (address in self._trapped if each.selector else needs_unwinding)
        )
        return [*entries, *self._trapping.returns, *filter(None, [self.entry])]

    @property
    def may_inject_frida(self) -> bool:
        """False once breakpoints trace: none is inserted while Frida is injected."""
        return self.hooks is None and not self._trapped

    @property
    def is_broken(self) -> bool:
        return self.hooks is not None and not self.hooks.is_alive

    async def resolve(self, selectors: Sequence[Selector]) -> None:
        """Find the selected functions. The process can be running."""
        self.functions = await self._finder.find(selectors)
        self._decoder.forget_places()
        for note in self._finder.notes:
            self.trace_log.note(note)

    def wait_for_entry(self, address: int | None) -> None:
        self.entry = address

    def go_without_frida(self, reason: str, is_final: bool = False) -> None:
        if is_final or not self._why_not_frida:
            self._why_not_frida = reason

    async def inject_frida(self, is_ours: bool, is_suspended: bool) -> None:
        try:
            if reason := hooks.obstacle(self._traced):
                raise UnhookableError(reason)
            self.hooks = await hooks.inject(self._traced, is_ours, is_suspended)
        except UnhookableError as reason:
            self._why_not_frida = str(reason)
        else:
            self._polling = asyncio.create_task(self._poll(self.hooks))

    async def is_obstructed(self) -> bool:
        """Whether a thread of the suspended process is stopped where a hook is to go."""
        wanted = self.functions.keys() - self.hooks.placed.keys() if self.hooks else set()
        stopped_at = await self._traced.program_counters()
        return any(pc - back in wanted for pc in stopped_at for back in range(1, JUMP_SIZE))

    async def place(self, breakpoints: Collection[int], is_unloading: bool = False) -> None:
        """Place the hooks in the suspended process. The caller then inserts `breakpoints`."""
        self._hooked = ()
        if self.hooks and self.hooks.is_alive:
            self._hooked = await self._hook(self.hooks, breakpoints, is_unloading)
        elif self.hooks is None and self._inherits():
            self._hooked = set(filter(self._traced.has_a_hook_at, self.functions))
        self._choose_trapped()
        if not is_unloading:
            self._trapping.keep_returns_of(set(self._trapped.values()))
            self._report_engines()

    def after_hook(self, address: int) -> int | None:
        """Where a hooked function comes back to its own code."""
        displaced = self.hooks.placed.get(address) if self.hooks else None
        return displaced and address + displaced

    async def on_stop(self, tid: int, registers: Registers) -> None:
        pc = X86_64.pc(registers)
        function = self.functions.get(pc)
        is_entry = function is not None and (pc in self._trapped or not function.selector)
        if not is_entry and pc not in self._trapping.returns:
            return
        self._budget.begin_stop()
        paying = self._trapped.get(pc) or self._trapping.reason_for(tid, pc)
        # The hooks' records come first, while the calls that they ran in are still open.
        await self.drain()
        if pc in self._trapping.returns:
            await self._record_trapped(self._trapping.at_return(tid, registers))
        if function and is_entry:
            await self._record_trapped(self._trapping.at_entry(function, tid, registers))
        if paying and paying.selector and self._budget.end_stop(paying.name, paying.selector):
            self._trapping.forget(self._is_dropped)
            self._choose_trapped()
            self._report_engines()

    async def drain(self, is_all: bool = False) -> None:
        """Move the hooks' records to the trace log. Past the rate limit, drop the oldest."""
        if self.hooks is None:
            return
        buffer, limiter = self.hooks.buffer, self.trace_log.rate_limiter
        if not buffer.waiting:
            buffer.set_flooded(False)
        while waiting := buffer.waiting:
            room = min(limiter.left, _AT_A_TIME)
            # The first calls of a flood are worth having, and then its newest.
            is_flood = room < min(waiting, _AT_A_TIME) or (self._is_behind and buffer.is_crowded)
            buffer.set_flooded(is_flood)
            notable = []
            if is_flood:
                room = max(room, _NEWEST)
                notable = buffer.skip(skipped := max(waiting - room, 0))
                self.trace_log.dropped(skipped - len(notable))
            taken = list(self.hooks.named([*notable, *buffer.take(room)]))
            limiter.take(min(len(taken), limiter.left))
            self.trace_log.dropped(taken.count(None))
            self._is_behind = bool(buffer.waiting)
            for function, record in filter(None, taken):
                above = self._trapping.enclosing(record.thread, record.slot)
                if above and above[1].slot < (record.parent_slot or 1 << 64):
                    record = record._replace(parent=above[1].id)
                await self._record(function, record)
            if is_flood or not (is_all and taken):
                return
            await asyncio.sleep(0)

    async def settle(self, is_over: bool = False) -> None:
        """Update the trace log. If it `is_over`, no open call of the process will end."""
        await self.drain(is_all=True)

        def has_ended(tid: int) -> bool:
            return is_over or not procfs.is_alive(tid)

        await self._record_trapped(self._trapping.end(has_ended), is_limited=False)
        if self.hooks is None:
            return
        buffer = self.hooks.buffer
        for tid in buffer.threads():
            # A fork shares the memory, and goes on after its parent.
            goes_on = not is_over or (buffer.is_active and buffer.is_mapped_in(tid))
            if not (goes_on and procfs.is_alive(tid)):
                calls = list(filter(None, self.hooks.named(buffer.open_calls(tid))))
                buffer.end_calls(tid)
                for function, record in calls:
                    await self._record(function, record)
        unfollowed = 0
        for function, stats in self.hooks.stats():
            self.trace_log.counted(function.name, function, stats)
            unfollowed += stats.unfollowed
        self.trace_log.dropped(unfollowed - self._unfollowed)
        self._unfollowed = unfollowed

    async def stop(self) -> None:
        """Record no more. The hooks are still there, and do nothing."""
        if self._polling:
            self._polling.cancel()
        if self.is_broken and procfs.is_alive(self._traced.pid):
            self.trace_log.note(_FRIDA_LOST)
        if self.hooks:
            self.hooks.buffer.deactivate()
        await self.settle(is_over=True)
        self.functions, self._trapped, self.entry = {}, {}, None
        self._trapping.returns.clear()

    async def _hook(
        self, placed: Hooks, breakpoints: Collection[int], is_unloading: bool
    ) -> Collection[int]:
        """Hook each function whose jump would cover no breakpoint and no stopped thread."""
        stopped_at = await self._traced.program_counters()

        def is_clear(function: Function) -> bool:
            inside = set(range(function.address + 1, function.address + JUMP_SIZE))
            is_new = function.address not in placed.placed
            if function.role is Role.LEAPS or (is_unloading and hooks.is_removable(function)):
                return False
            return inside.isdisjoint(avoided) and not (is_new and inside & stopped_at)

        avoided = {*breakpoints, *self._trapping.returns}
        try:
            await placed.place(filter(is_clear, self.functions.values()))
        except InvivoError as error:
            placed.abandon()
            self._why_not_frida = f"Frida failed: {error.what}"
            return ()
        blind = (
            x for x in placed.refused if x.role is not Role.TRACED and x.address in self.functions
        )
        if first := next(blind, None):
            reason = f"{first.name} has no hook: {placed.refused[first]}"
            note = f"a call that ends in an exception may show as incomplete ({reason})"
            self.trace_log.note(note)
        return placed.placed

    def _choose_trapped(self) -> None:
        unhooked = (x for x in self.functions.values() if x.address not in self._hooked)
        self._trapped = {x.address: x for x in unhooked if x.selector and not self._is_dropped(x)}

    def _is_dropped(self, function: Function) -> bool:
        selector = function.selector
        return selector is not None and self._budget.has_dropped(function.name, selector)

    def _report_engines(self) -> None:
        engines = dict.fromkeys(self._hooked, "frida") | dict.fromkeys(self._trapped, "breakpoints")
        for label, each in self._finder.labels:
            if each.address in self.functions:
                engine = engines.get(each.address, "")
                self.trace_log.placed(label, each.name, engine, self._traced.pid)
        if self.hooks and self.hooks.is_alive:
            for each in self._trapped.values():
                self.trace_log.has_no_hook(each.name, self._why_no_hook(each))
        elif self._trapped and self.entry is None:
            self.trace_log.note(f"{WITH_BREAKPOINTS}, because {self._why_no_hook(None)}")

    def _why_no_hook(self, function: Function | None) -> str:
        if self.entry is not None:
            return "the program had not reached its entry point"
        if not (function and self.hooks and self.hooks.is_alive):
            return self._why_not_frida or "Frida has ended"
        return self.hooks.refused.get(function, "a probe or a thread is in its first bytes")

    def _why_no_hook_by_name(self, name: str) -> str:
        return self._why_no_hook(next((x for x in self._trapped.values() if x.name == name), None))

    def _has_only_fridas_threads(self) -> bool:
        if procfs.is_alive(self._traced.pid):
            return False
        living = set(filter(procfs.is_alive, procfs.threads(self._traced.pid)))
        return bool(living) and living.issubset(self._traced.process.hidden_threads)

    def _innermost(self, tid: int) -> Finished | None:
        return self.hooks.innermost(tid) if self.hooks else None

    async def _record(self, function: Function, record: Record) -> None:
        self.trace_log.record(await self._decoder.call(function, record))

    async def _record_trapped(self, finished: Iterable[Finished], is_limited: bool = True) -> None:
        for function, record in list(finished):
            ending = ENDINGS[How(record.how)], record.ended_ns - record.started_ns
            is_allowed = not is_limited or self.trace_log.rate_limiter.take()
            if is_allowed or self.trace_log.is_notable(function.name, *ending):
                await self._record(function, record)
            else:
                self.trace_log.dropped(1)

    async def _poll(self, placed: Hooks) -> None:
        settled = time.monotonic()
        while True:
            can_catch_up = self._is_behind and self.trace_log.rate_limiter.left > _AT_A_TIME
            await asyncio.sleep(0.001 if can_catch_up else _POLL_S)
            # Threads that ended inside a call must give their room back.
            is_due = time.monotonic() - settled > 1
            if not placed.is_alive and procfs.is_alive(self._traced.pid) and is_due:
                self.trace_log.note(_FRIDA_LOST)
            if is_due or placed.buffer.waiting:
                async with self._lock:
                    with suppress(InvivoError):
                        await uninterrupted(self.settle() if is_due else self.drain())
            if is_due and self._has_only_fridas_threads():
                # The C library ends a process with its last thread.
                await uninterrupted(placed.close())
                return
            if is_due:
                settled = time.monotonic()
