"""The trace of one process."""

import time
from collections.abc import Sequence
from functools import partial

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
from invivo.targets.native.windows.live import locations
from invivo.targets.native.windows.live.traced_process import TracedProcess
from invivo.targets.native.windows.live.tracing import clicks, functions, plans
from invivo.targets.native.windows.live.tracing.calls import Calls, Open
from invivo.targets.native.windows.live.tracing.functions import Traced


class Tracer:
    def __init__(self, traced: TracedProcess, trace_log: TraceLog) -> None:
        self.traced, self.trace_log, self.calls = traced, trace_log, Calls(traced, trace_log)
        self.functions: dict[int, Traced] = {}
        self._key: object = None
        self._rings: list[tuple[Ring, list[Traced]]] = []
        self._lost: dict[tuple[Ring, int], int] = {}
        # None where Frida has found that it cannot.
        self._jumps: dict[tuple[object, int], bytes | None] = {}

    def bind(self, selectors: Sequence[Selector]) -> None:
        """It blocks."""
        modules, size = self.traced.reader.modules, self.traced.image.pointer_size
        if self._key == (
            key := (
                list(selectors),
                [x for x in modules.all if x.is_users or not x.name.startswith("frida")],
            )
        ):
            return
        found = [x for each in selectors for x in functions.matching(modules, each, size)]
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
        self.traced.breakpoints["trace"] = set(self.functions)
        self.traced.jumps = {x: y for x, y in self.traced.jumps.items() if x in self.functions}

    def tell(self) -> None:
        for each in self.functions.values():
            if each.selector.pattern:
                engine = "frida" if each.address in self.traced.jumps else "breakpoints"
                self.trace_log.placed(each.selector.label, each.name, engine)

    def wanted_hooks(self) -> dict[Traced, Hook]:
        """GCC's x86 exceptions go by tables in which a wrapper would be missing."""
        size = self.traced.image.pointer_size
        if size == 4 and locations.gcc_throws(self.traced):
            return {}
        # The recorder itself calls the system.
        new = (
            x
            for x in self.functions.values()
            if _key(x) not in self._jumps and (x.module.is_users or not x.selector.pattern)
        )
        return dict(
            [(x, hook) for x in new if (hook := plans.hook_for(x, size, self.traced.image.read))][
                :MAX_HOOKS
            ]
        )

    def installed(
        self, ring: Ring, hooked: Sequence[Traced], jumps: Sequence[bytes | None]
    ) -> None:
        self._rings.append((ring, list(hooked)))
        self._jumps |= dict(zip(map(_key, hooked), jumps, strict=True))

    def settle(self) -> None:
        """While the process is held. A jump must cover no probe, and no thread's place."""
        image, traced = self.traced.image, self.traced
        ready = {
            x: jump for x, each in self.functions.items() if (jump := self._jumps.get(_key(each)))
        }
        standing = (
            {image.state_of(tid).registers.get("rip") for tid in image.thread_ids()}
            if ready.keys() - traced.jumps.keys()
            else set()
        )
        traced.jumps = {
            start: jump
            for start, jump in ready.items()
            if not any(
                x in traced.breakpoints.get("probes", ())
                or (x in standing and start not in traced.jumps)
                for x in range(start, start + len(jump))
            )
        }
        self.tell()

    def on_stop(self, state: ThreadState, thrown: Thrown | None) -> None:
        self.drain()
        traced, registers, now = self.traced, state.registers, time.perf_counter_ns()
        address, top, read = registers["rip"], registers["rsp"], Pages(traced.image.read).read
        if thrown:
            self.calls.thrown(state.id, now, next(iter(thrown[0]), "an exception"), thrown[1])
            return
        if address in traced.breakpoints.get("returns", ()) and (
            call := self.calls.returning_to(state.id, address, top)
        ):
            self.calls.leave(
                state.id, call.slot, now, lambda x: x.result(self._viewing(x, read), registers)
            )
        if (function := self.functions.get(address)) and address not in traced.jumps:
            caller = int.from_bytes(read(top, traced.image.pointer_size), "little")
            arguments = partial(function.arguments, self._viewing(function, read), registers, top)
            if self.calls.enter(state.id, Open(function, top, caller, now), arguments):
                # It stays planted, since a place that has called once will likely call again.
                traced.breakpoints.setdefault("returns", set()).add(caller)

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
                    self.trace_log.counted(
                        function.name, (ring, number), CallStats(lost, unfollowed=lost)
                    )

    def close(self) -> None:
        self.drain(is_last=True)
        self.calls.end()
        while self._rings:
            self._rings.pop()[0].close()
        self.traced.jumps = {}
        for key in ("trace", "returns", "entry"):
            self.traced.breakpoints.pop(key, None)

    def _replay(self, function: Traced, record: Record) -> None:
        def viewing() -> Viewing:
            return self._viewing(function, plans.reading(record.pieces))

        if record.is_a_return:
            self.calls.leave(
                record.thread,
                record.slot,
                record.time,
                lambda x: x.result(viewing(), record.registers),
            )
        else:
            call = Open(
                self.functions.get(function.address, function),
                record.slot,
                record.caller,
                record.time,
            )
            self.calls.enter(
                record.thread,
                call,
                lambda: function.arguments(viewing(), record.registers, record.slot),
            )

    def _viewing(self, function: Traced, read: Read) -> Viewing:
        return self.traced.reader.viewing(function.module, read)


def _key(function: Traced) -> tuple[object, int]:
    """Another library can come to the same address."""
    return function.module, function.address
