"""The trace of one process."""

import time
from collections.abc import Sequence
from itertools import islice

from invivo import plugins
from invivo.core.calls import CallStats
from invivo.core.errors import Code, InvivoError
from invivo.engines.win32.hooks import MAX_FUNCTIONS as MAX_HOOKS
from invivo.engines.win32.hooks import Hook, Record, Ring
from invivo.formats.binary import Read
from invivo.formats.windows.minidump import ThreadState
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.api.tracing import MAX_FUNCTIONS, Selector
from invivo.targets.native.events import Thrown
from invivo.targets.native.symbols.pdb.image import Pages
from invivo.targets.native.symbols.pdb.typed.viewing import Viewing
from invivo.targets.native.trace_budget import BreakpointBudget, is_exact_name
from invivo.targets.native.windows.live import locations
from invivo.targets.native.windows.live.traced_process import TracedProcess
from invivo.targets.native.windows.live.tracing import clicks, functions, plans
from invivo.targets.native.windows.live.tracing.calls import Calls, OpenCall
from invivo.targets.native.windows.live.tracing.functions import Traced


class Tracer:
    """Traces the calls of one process, at breakpoints or through Frida's hooks."""

    def __init__(self, traced: TracedProcess, trace_log: TraceLog) -> None:
        self.traced, self.trace_log = traced, trace_log
        self.calls = Calls(traced, trace_log)
        self.functions: dict[int, Traced] = {}
        self.why_not_frida = "Frida has not come in since its module was loaded"
        self._budget = BreakpointBudget(trace_log, self._why_no_hook)
        # The functions whose calls return to each address that has a breakpoint.
        self._returns: dict[int, dict[Traced, None]] = {}
        self._key: object = None
        self._rings: list[tuple[Ring, list[Traced]]] = []
        self._lost: dict[tuple[Ring, int], int] = {}
        # None where Frida has found that it cannot.
        self._jumps: dict[tuple[object, int], bytes | None] = {}

    def bind(self, selectors: Sequence[Selector]) -> None:
        """Find the selected functions, and want a breakpoint at each. It blocks."""
        modules, size = self.traced.reader.modules, self.traced.image.pointer_size
        loaded = [x for x in modules.all if x.is_users or not x.name.startswith("frida")]
        if self._key == (key := (list(selectors), loaded)):
            return
        # The last selector of a function counts, and an exact name has a larger budget.
        ordered = sorted(selectors, key=lambda x: (bool(x.signature), is_exact_name(x)))
        found = [x for each in ordered for x in functions.matching(modules, each, size)]
        if size == 4:
            read = self.traced.image.read
            for resolver in plugins.load(plugins.TRACE_RESOLVERS):
                found += [x for each in selectors for x in resolver.matching(modules, each, read)]
        if len(found) > MAX_FUNCTIONS:
            what = f"more than {MAX_FUNCTIONS} functions match"
            raise InvivoError(Code.TOO_LARGE, what, "Narrow it; `symbols` shows what matches")
        self._key = key
        every = [*clicks.companions(modules, size), *found]
        self.functions = {each.address: each for each in every}
        self.calls.place_of.cache_clear()
        self._choose_breakpoints()
        self.traced.set_jumps({x: y for x, y in self.traced.jumps.items() if x in self.functions})

    def report_engines(self) -> None:
        for each in self.functions.values():
            if each.selector.pattern:
                unhooked = "" if self._is_dropped(each) else "breakpoints"
                engine = "frida" if each.address in self.traced.jumps else unhooked
                self.trace_log.placed(each.selector.label, each.name, engine, self.traced.pid)

    def wanted_hooks(self) -> dict[Traced, Hook]:
        """Plan new hooks. With GCC's x86 exceptions none: its tables would lack the wrappers."""
        size = self.traced.image.pointer_size
        if size == 4 and locations.gcc_throws(self.traced):
            return {}
        wanted = {}
        for each in self.functions.values():
            # The recorder itself calls the system.
            may_hook = each.module.is_users or not each.selector.pattern
            is_new = may_hook and _key(each) not in self._jumps
            if is_new and (hook := plans.hook_for(each, size, self.traced.image.read)):
                wanted[each] = hook
        return dict(islice(wanted.items(), MAX_HOOKS))

    def installed(
        self, ring: Ring, hooked: Sequence[Traced], jumps: Sequence[bytes | None]
    ) -> None:
        self._rings.append((ring, list(hooked)))
        self._jumps |= dict(zip(map(_key, hooked), jumps, strict=True))

    def settle(self) -> None:
        """Choose the suspended process's jumps. None may cover a probe or a stopped thread."""
        traced = self.traced
        known = {x: self._jumps.get(_key(each)) for x, each in self.functions.items()}
        ready = {start: jump for start, jump in known.items() if jump}
        probes, stopped_at = traced.breakpoints.get("probes", set()), set[int]()
        if ready.keys() - traced.jumps.keys():
            states = map(traced.image.state_of, traced.image.thread_ids())
            stopped_at = {traced.arch.pc(each.registers) for each in states if each.registers}

        def is_clear(start: int, size: int) -> bool:
            covered = range(start, start + size)
            is_safe = start in traced.jumps or stopped_at.isdisjoint(covered)
            return is_safe and probes.isdisjoint(covered)

        traced.set_jumps({x: jump for x, jump in ready.items() if is_clear(x, len(jump))})
        self.report_engines()

    def on_stop(self, state: ThreadState, thrown: Thrown | None) -> None:
        address = self.traced.arch.pc(state.registers)
        paying = self.functions.get(address)
        if paying is None and (called := self._returns.get(address)):
            innermost = self.calls.innermost(state.id)
            paying = innermost if innermost in called else next(iter(called))
        self._budget.begin_stop()
        self._record(state, thrown)
        is_charged = paying and paying.selector.pattern and not thrown
        if paying and is_charged and self._budget.end_stop(paying.name, paying.selector):
            self.calls.forget(self._is_dropped)
            self._choose_breakpoints()
            self.report_engines()

    def drain(self, is_last: bool = False) -> None:
        for ring, hooked in self._rings:
            for record in ring.take(is_last):
                if record.number < len(hooked):
                    self._replay(hooked[record.number], record)
            for number, function in enumerate(hooked):
                lost, told = ring.lost(number), self._lost.get((ring, number), 0)
                if lost > told and function.selector.pattern:
                    self._lost[ring, number] = lost
                    self.trace_log.dropped(lost - told)
                    stats = CallStats(lost, unfollowed=lost)
                    self.trace_log.counted(function.name, (ring, number), stats)

    def close(self) -> None:
        self.drain(is_last=True)
        self.calls.end()
        while self._rings:
            self._rings.pop()[0].close()
        self.traced.set_jumps({})
        for key in ("trace", "returns", "entry"):
            self.traced.breakpoints.pop(key, None)

    def _record(self, state: ThreadState, thrown: Thrown | None) -> None:
        self.drain()
        traced, registers, now = self.traced, state.registers, time.perf_counter_ns()
        address, top = traced.arch.pc(registers), traced.arch.sp(registers)
        if thrown:
            name = next(iter(thrown.types), "an exception")
            self.calls.thrown(state.id, now, name, thrown.message)
            return
        read = Pages(traced.image.read).read
        is_a_return = address in traced.breakpoints.get("returns", ())
        if is_a_return and (call := self.calls.returning_to(state.id, address, top)):
            self.calls.leave(
                state.id, call.slot, now, lambda x: x.result(self._viewing(x, read), registers)
            )
        function = self.functions.get(address)
        if function and address not in traced.jumps and not self._is_dropped(function):
            caller = int.from_bytes(read(top, traced.image.pointer_size), "little")
            arguments = function.arguments(self._viewing(function, read), registers, top)
            if self.calls.enter(state.id, OpenCall(function, top, caller, now), lambda: arguments):
                # It stays inserted, since a place that has called once will likely call again.
                traced.breakpoints.setdefault("returns", set()).add(caller)
                self._returns.setdefault(caller, {})[function] = None

    def _choose_breakpoints(self) -> None:
        breakpoints = self.traced.breakpoints
        breakpoints["trace"] = {x for x, y in self.functions.items() if not self._is_dropped(y)}
        for address, called in self._returns.items():
            self._returns[address] = {x: None for x in called if not self._is_dropped(x)}
        breakpoints["returns"] = {x for x in breakpoints.get("returns", ()) if self._returns[x]}

    def _is_dropped(self, function: Traced) -> bool:
        has_a_hook = function.address in self.traced.jumps
        return not has_a_hook and self._budget.has_dropped(function.name, function.selector)

    def _why_no_hook(self, name: str) -> str:
        function = next((each for each in self.functions.values() if each.name == name), None)
        if function is None:
            return "it is no longer selected"
        if not function.module.is_users:
            return "it is one of the system's functions"
        if _key(function) in self._jumps:
            return "it has a branch or a probe in its first bytes"
        if not plans.hook_for(function, self.traced.image.pointer_size, self.traced.image.read):
            return "its size or its parameters are not all known"
        if self.traced.image.pointer_size == 4 and locations.gcc_throws(self.traced):
            return "the program is for x86 and uses GCC's exceptions"
        return self.why_not_frida

    def _replay(self, function: Traced, record: Record) -> None:
        def viewing() -> Viewing:
            return self._viewing(function, plans.reading(record.pieces))

        tid, slot, registers = record.thread, record.slot, record.registers
        if record.is_a_return:
            self.calls.leave(tid, slot, record.time, lambda x: x.result(viewing(), registers))
        else:
            current = self.functions.get(function.address, function)
            call = OpenCall(current, slot, record.caller, record.time)
            self.calls.enter(tid, call, lambda: function.arguments(viewing(), registers, slot))

    def _viewing(self, function: Traced, read: Read) -> Viewing:
        return self.traced.reader.viewing(function.module, read)


def _key(function: Traced) -> tuple[object, int]:
    """Its address with its module, since another library can be loaded there."""
    return function.module, function.address
