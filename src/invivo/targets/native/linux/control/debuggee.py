"""One process under ptrace, as the shared debugger uses it."""

import hashlib
from collections.abc import Collection, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression, nodes
from invivo.core.slots import Slot
from invivo.core.values import Limits, Value
from invivo.engines.ptrace.client import StepRequest
from invivo.engines.ptrace.hit_filter import Rule
from invivo.formats.linux import mapping_at
from invivo.formats.x86_64 import Registers
from invivo.targets.api.control import Action, Hit, Probe
from invivo.targets.api.model import DebugInfo, Frame, Reading
from invivo.targets.api.protocols import Scope
from invivo.targets.common.processes import is_installed
from invivo.targets.native.arch import X86_64
from invivo.targets.native.events import Stopped, Thrown
from invivo.targets.native.linux.control.breakpoints import InsertedBreakpoints
from invivo.targets.native.linux.control.calls import CallingEvaluation
from invivo.targets.native.linux.control.messages import AtStop
from invivo.targets.native.linux.control.stepping import NowhereToStopError, Step
from invivo.targets.native.linux.control.stopped_thread import GdbThread
from invivo.targets.native.linux.control.traced_process import TracedProcess
from invivo.targets.native.linux.control.unwinding import Unwinding
from invivo.targets.native.linux.tracing.tracing import Tracing
from invivo.targets.native.lvalues import not_in_memory
from invivo.targets.native.port import Breakpoints, CodeLocations, FrameId, HitRule
from invivo.targets.native.probe_state import names_in
from invivo.targets.native.symbols.gdb import evaluation
from invivo.targets.native.symbols.gdb.conditions import compile_condition
from invivo.targets.native.symbols.gdb.places import PlaceFinder

PANIC = "panic"


class LinuxDebuggee:
    """A `Debuggee`. The supervisor inserts breakpoints and steps; gdb only says where."""

    arch = X86_64

    def __init__(self, traced: TracedProcess, tracing: Tracing) -> None:
        self.pid = traced.pid
        self.target = traced.target
        self.read, self.write = traced.process.read, traced.process.write
        self.inserted = InsertedBreakpoints(traced)
        # Whether its libraries are awaited before anything is bound.
        self.is_starting = False
        self._traced = traced
        self._reader = traced.reader
        self._tracing = tracing
        self._places = PlaceFinder(traced.reader, traced.target.index)
        self._throws: set[int] = set()
        self._unwinding = Unwinding(traced)
        self._last_stop: AtStop | None = None
        self._selected: GdbThread | None = None
        self._step: Step | None = None
        # The stretch of a step, or its end, that the supervisor has yet to be told of.
        self._unsent: list[StepRequest | None] = []
        # By address and text, for the modules that were loaded then.
        self._conditions: dict[tuple[int, str], object | None] = {}
        self._compiled_for: Sequence[object] = ()

    @property
    def identity(self) -> str:
        process = self._traced.process
        return f"{self.pid}-{process.started}-{hashlib.sha256(process.auxv()).hexdigest()[:16]}"

    @property
    def is_stepping(self) -> bool:
        return self._step is not None

    @property
    def inserts_while_running(self) -> bool:
        """A breakpoint is one byte, but a trace's hook may have to make way for it."""
        return self.inserted.tracer is None

    async def explain(self, event: AtStop) -> Stopped:
        self._last_stop, registers = event, event.registers
        self._traced.process.at_hit = event.memory
        await self._tracing.on_stop(self.inserted, event.tid, registers)
        pc, thrown = self.arch.pc(registers), None
        if pc in self._throws:
            await self.select(event.tid)
            found = await self._reader.ask(
                "thrown", type_info=registers["rsi"], thrown_object=registers["rdi"]
            )
            thrown = Thrown(found["types"], found["message"])
        unwound = None
        if pc in self._unwinding.breakpoints:
            await self.select(event.tid)
            unwound = await self._unwinding.at(registers)
        sp = self.arch.sp(registers)
        return Stopped(self.pid, event.tid, pc, event.has_written, thrown, sp, unwound)

    async def resume(self) -> None:
        self._last_stop = None
        self.forget_values()
        self._traced.process.mark_running()
        if self._unsent:
            await self._traced.supervisor.resume_with(self.pid, self._unsent.pop())
        else:
            await self._traced.supervisor.resume(self.pid)

    async def suspend(self) -> bool:
        # gdb loads first, so that the process does not wait for it.
        await self._reader.refresh()
        return await self._traced.supervisor.suspend(self.pid, everyone=True)

    async def stop_other_threads(self) -> None:
        process, stop = self._traced.process, self._last_stop
        if not (stop and stop.is_whole):
            await self._traced.supervisor.suspend(self.pid, everyone=True)
        # They have not run since a step arrived.
        if process.at_hit or not (stop and stop.arrived):
            process.at_hit = ()
            self.forget_values()

    def briefly_suspended(self) -> AbstractAsyncContextManager[None]:
        return self._traced.briefly_suspended()

    async def thread_ids(self) -> list[int]:
        return sorted(await self._traced.registers(), key=lambda tid: tid != self.pid)

    async def select(self, tid: int, after_write: bool = False) -> GdbThread:
        registers = await self._registers(tid)
        if after_write:
            registers = self.arch.at_last_write(registers)
        # Entering it again starts a new gdb, if the last one has died.
        known = self._selected if self._reader.is_ready else None
        if known and (known.state.id, known.state.registers) == (tid, registers):
            return known
        self.forget_values()
        self._selected = GdbThread(self._traced, *await self._traced.enter(tid, registers))
        return self._selected

    def forget_values(self) -> None:
        if self._selected:
            self._selected.close()
        self._selected = None

    async def update_modules(self, with_symbols: bool) -> Sequence[object]:
        if with_symbols:
            await self._reader.refresh()
        self.inserted.update_modules()
        return list(self._reader.modules.loaded)

    async def resolve(self, probe: Probe) -> CodeLocations:
        if probe.file_and_line:
            found = await self._places.of_line(*probe.file_and_line, names_in(probe))
        else:
            found = await self._places.of_function(probe.where, probe.is_at_return)
        places = [self._traced.place(x) for x in found.places if self._is_meant(x["address"])]
        advice = ""
        if not places and not found.is_file_known:
            advice = await self._places.advice(None if probe.file_and_line else probe.where)
        return CodeLocations(places, found.is_file_known, advice, found.entries or {})

    async def unknown_names(
        self, places: Sequence[Frame], names: Sequence[str]
    ) -> Sequence[Collection[str]]:
        at = [(each.address, each.index) for each in places]
        unknown: list[list[str]] = await self._reader.ask("unknown_names", places=at, names=names)
        return unknown

    def what_is_caught(self, throws: str) -> str:
        modules = self._reader.modules
        has_rust = any(each.binary and each.binary.is_rust for each in modules.loaded)
        has_cpp = throws != PANIC and self._unwinding.throwers()
        return "exceptions and panics" if has_rust or has_cpp else ""

    async def set_breakpoints(self, wanted: Breakpoints) -> Collection[int]:
        # A panic has a trap of its own.
        catches_cpp = any(each != PANIC for each in wanted.catches)
        self._throws = self._unwinding.throwers() if catches_cpp else set()
        rules = {
            address: [await self._compile(address, rule) for rule in each]
            for address, each in wanted.code.items()
        }
        self._unwinding.follow(wanted.follows_unwinding)
        for address in {*self._throws, *self._unwinding.breakpoints}:
            rules.setdefault(address, []).append(Rule())
        self.inserted.of_probes, self.inserted.stops_at_writes = rules, wanted.stops_at_writes
        self.inserted.follows_modules = wanted.follows_modules
        was_starting, self.is_starting = self.is_starting, False
        await self._tracing.rebind(self.inserted, was_starting)
        await self.inserted.insert()
        return self.inserted.blocked()

    async def set_watchpoints(self, spans: Sequence[tuple[int, int]]) -> bool:
        before, self.inserted.watches = self.inserted.watches, spans
        if list(before) == list(spans) or await self.inserted.insert():
            return True
        self.inserted.watches = before
        return False

    def watch_caveat(self) -> str:
        return ""

    async def begin_step(self, action: Action, tid: int, hit: Hit | None) -> None:
        position = await (await self.select(tid)).position()
        step = Step(action, tid, self.inserted, position)
        self._unsent = [await step.next_stretch(position)]
        self._step = step

    async def is_step_over(self, event: Stopped) -> bool:
        if not (self._step and self._last_stop and self._last_stop.arrived):
            return False
        thread = await self.select(event.tid)
        # Most stretches of such a step are its last.
        if self._last_stop.is_whole and self._step.action is Action.OVER:
            thread.read_ahead()
        position = await thread.position()
        try:
            stretch = await self._step.next_stretch(position)
        except NowhereToStopError:
            self._step = None
            return False
        self._unsent = [stretch]
        return stretch is None

    async def returned_value(self, tid: int) -> Value | None:
        step, registers = self._step, await self._registers(tid)
        if step is None or step.leaving is None or self.arch.pc(registers) != step.return_address:
            return None
        if (found := await self._reader.ask("returned_by", address=step.leaving)) is None:
            return None
        slot = Slot(**found)
        register = registers["xmm0" if slot.encoding == "float" else "rax"]
        return slot.show(f"{step.function}()", register.to_bytes(16, "little")[: slot.size])

    def end_step(self) -> None:
        self._step, self._unsent = None, [None]

    async def locate(
        self, expression: Expression, scope: Scope
    ) -> tuple[Slot, tuple[int, FrameId] | None]:
        await self._reader.refresh()
        frame, position = None, None
        if not self._traced.process.running:
            _snapshot, unwinder, tid, chosen = await self.target.enter(scope)
            frame, position = chosen.index, await self._traced.position(unwinder, tid, far=True)
        tree = nodes.to_data(expression.tree)

        async def ask(**names: Any) -> list[dict[str, Any]]:
            return [await self._reader.ask("locate", tree=tree, frame=frame, **names)]

        (found,) = await evaluation.with_names(self.target.index, [expression], ask)
        if "status" in found:
            raise not_in_memory(expression.text, found["status"] == "unreadable", found.get("note"))
        slot = Slot(**found)
        call = position.owner_of(slot.address) if position else None
        return slot, (tid, call) if call else None

    async def call(self, expression: Expression, scope: Scope, limits: Limits) -> Reading:
        return await CallingEvaluation(self._traced).evaluate(expression, scope, limits)

    async def is_live(self, tid: int, call: FrameId) -> bool:
        await self._reader.refresh(modules=False)
        return await self._traced.is_live(tid, call)

    def permissions(self, address: int) -> str:
        mapping = mapping_at(self._traced.process.mappings(), address)
        return mapping.permissions if mapping else "---"

    async def _compile(self, address: int, rule: HitRule) -> Rule:
        if rule.when is None:
            return Rule(rule.probe, None, rule.stops, rule.skips)
        if rule.frame:
            return Rule(rule.probe)
        if self._compiled_for != self._reader.modules.loaded:
            self._conditions, self._compiled_for = {}, list(self._reader.modules.loaded)
        if (key := (address, rule.when.text)) not in self._conditions:
            index = self.target.index
            self._conditions[key] = await compile_condition(self._reader, index, rule.when, address)
        compiled = self._conditions[key]
        if compiled is None:
            return Rule(rule.probe)
        return Rule(rule.probe, compiled, rule.stops, rule.skips)

    async def _registers(self, tid: int) -> Registers:
        if self._last_stop and self._last_stop.tid == tid:
            return self._last_stop.registers
        if (registers := (await self._traced.registers()).get(tid)) is None:
            what = f"thread {tid} has ended"
            raise InvivoError(Code.NOT_FOUND, what, "`inspect` lists the others")
        return registers

    def _is_meant(self, address: int) -> bool:
        """The `main` of a wrapper such as cargo is not the one that the user means."""
        module = self._reader.modules.at(address)
        if module is None or not module.is_program:
            return module is not None
        return module.debug_info is DebugInfo.FULL or not is_installed(module.path)
