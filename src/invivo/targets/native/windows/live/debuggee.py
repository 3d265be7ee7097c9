"""One process under the Win32 debugger, as the shared debugger uses it."""

import asyncio
import itertools
from collections.abc import Collection, Sequence
from contextlib import AbstractAsyncContextManager, suppress

from invivo.core.expressions import Expression
from invivo.core.slots import Slot
from invivo.core.values import Limits, Status, Value
from invivo.formats.binary import DamagedError
from invivo.formats.cpp_types import TypeKind
from invivo.formats.windows.minidump import ThreadState
from invivo.targets.api.control import Action, Hit, Probe
from invivo.targets.api.model import Frame, Reading, Thread
from invivo.targets.api.protocols import Scope
from invivo.targets.native.events import Stopped
from invivo.targets.native.image import not_writable
from invivo.targets.native.lvalues import MAX_SIZE, not_in_memory
from invivo.targets.native.port import Breakpoints, CallInProgress, CodeLocations, FrameId
from invivo.targets.native.symbols.pdb.reader import evaluated
from invivo.targets.native.symbols.pdb.stacks import StackFrame
from invivo.targets.native.symbols.pdb.target import in_a_thread
from invivo.targets.native.symbols.pdb.typed.objects import BadValueError
from invivo.targets.native.symbols.pdb.typed.specifiers import slot_of
from invivo.targets.native.windows.live import locations, wine
from invivo.targets.native.windows.live.calling import Calls
from invivo.targets.native.windows.live.exceptions import FaultDecoder
from invivo.targets.native.windows.live.left_calls import LeftCalls
from invivo.targets.native.windows.live.passes import Passes
from invivo.targets.native.windows.live.position import FAR, call_of, near_frames, user_frame
from invivo.targets.native.windows.live.returns import call_in
from invivo.targets.native.windows.live.stepping import Step, StepPlan
from invivo.targets.native.windows.live.traced_process import TracedProcess
from invivo.targets.native.windows.live.tracing.tracing import Tracing
from invivo.targets.native.windows.waits import unwind_thread


class PdbThread:
    """A `StoppedThread` that is read with the PDBs of its process."""

    def __init__(self, traced: TracedProcess, state: ThreadState) -> None:
        self.state = state
        self.name = state.name
        self.unwinder = traced.unwinder()
        self._frames: dict[int, StackFrame] = {}

    @property
    def notes(self) -> tuple[str, ...]:
        return self.unwinder.notes

    async def frame(self, index: int) -> Frame:
        def describe() -> Frame:
            found = self._frame(index)
            return self.unwinder.describe(found) if found else Frame(index)

        return await in_a_thread(describe)

    async def user_frame(self) -> tuple[Frame, object]:
        def describe() -> tuple[Frame, object]:
            if (own := user_frame(self.unwinder, self.state)) is None:
                return Frame(0), None
            self._frames[own.number] = own
            return self.unwinder.describe(own), call_of(own)

        return await in_a_thread(describe)

    async def unwind(self, depth: int) -> Thread:
        thread, frames = await in_a_thread(unwind_thread, self.unwinder, self.state, depth)
        self._frames |= {each.number: each for each in frames}
        return thread

    async def with_variables(
        self, thread: Thread, frames: Sequence[Frame], limits: Limits
    ) -> Thread:
        def load() -> Thread:
            found = [each for frame in frames if (each := self._frame(frame.index))]
            return self.unwinder.with_variables(thread, found, frames, limits)

        return await in_a_thread(load)

    async def evaluate(
        self, expressions: Sequence[Expression], frame: int, limits: Limits
    ) -> tuple[Value, ...]:
        return await in_a_thread(
            lambda: evaluated(self.unwinder, self._frame(frame), expressions, limits)[0]
        )

    async def call_in_progress(self, frame: int) -> CallInProgress | None:
        def begin() -> CallInProgress | None:
            found = self._frame(frame)
            return call_in(self.unwinder, found) if found and not found.is_inlined else None

        return await in_a_thread(begin)

    def _frame(self, index: int) -> StackFrame | None:
        if index not in self._frames:
            outward = itertools.islice(self.unwinder.frames(self.state), index + 1)
            self._frames |= {each.number: each for each in outward}
        return self._frames.get(index)


class WindowsDebuggee:
    """A `Debuggee`. What it is to have is sent to the supervisor as it is resumed."""

    inserts_while_running = False

    def __init__(self, traced: TracedProcess, tracing: Tracing) -> None:
        self.traced = traced
        self.pid = traced.pid
        self.target = traced.target
        self.read = traced.image.read
        self.arch = traced.arch
        self.identity = f"{traced.pid}-{traced.image.process.started}"
        self.faults = FaultDecoder(traced)
        self.left_calls = LeftCalls(traced)
        self.passes = Passes(traced)
        self._calls = Calls(traced)
        self._tracing = tracing
        self._catches = False
        self._last_stop: ThreadState | None = None
        self._selected: PdbThread | None = None
        self._step: Step | None = None

    def stopped(self, state: ThreadState) -> None:
        """At an exception, `state` has registers that the thread itself no longer has."""
        self._last_stop = state

    def update_throws(self) -> None:
        """Exceptions matter to `throws` and `$return`, to a trace and to a step. It can block."""
        traced = self.traced
        traced.stops_at_throws = self._catches or self._tracing.is_on(traced) or bool(self._step)
        traced.breakpoints["throws"] = set()
        if traced.stops_at_throws:
            traced.breakpoints["throws"] = locations.gcc_throws(traced)

    async def resume(self) -> None:
        step = self._step
        self._last_stop = self._selected = None
        self.traced.breakpoints["step"] = step.goals if step else set()
        self.traced.walk = step.plan.walk if step else None
        # A PDB that cannot be read must not keep the process suspended.
        with suppress(DamagedError, OSError):
            self.update_throws()
        await self.traced.resume()

    async def suspend(self) -> bool:
        was_running = await self.traced.suspend()
        self._tracing.catch_up(self.traced)
        return was_running

    async def stop_other_threads(self) -> None:
        """Each event suspends them all."""

    def briefly_suspended(self) -> AbstractAsyncContextManager[None]:
        return self.traced.briefly_suspended()

    async def thread_ids(self) -> list[int]:
        return self.traced.image.thread_ids()

    async def select(self, tid: int, after_write: bool = False) -> PdbThread:
        state = self._state_of(tid)
        if after_write:
            state = state._replace(registers=self.arch.at_last_write(state.registers))
        if self._selected is None or self._selected.state != state:
            self.traced.enter(state)
            self._selected = PdbThread(self.traced, state)
        return self._selected

    def forget_values(self) -> None:
        self._selected = None

    async def update_modules(self, with_symbols: bool) -> Sequence[object]:
        return list(self.traced.reader.modules.all)

    async def resolve(self, probe: Probe) -> CodeLocations:
        return await in_a_thread(locations.resolve, self.traced, probe, self.passes)

    async def unknown_names(
        self, places: Sequence[Frame], names: Sequence[str]
    ) -> Sequence[Collection[str]]:
        return await in_a_thread(locations.unknown_names, self.traced, places, names)

    def what_is_caught(self, throws: str) -> str:
        return "C++ exceptions"

    async def set_breakpoints(self, wanted: Breakpoints) -> Collection[int]:
        self.traced.breakpoints["probes"] = set(wanted.code)
        self.passes.follow(wanted.code)
        self._catches = bool(wanted.catches) or wanted.follows_unwinding
        if wanted.follows_unwinding or self.left_calls.is_followed:
            await in_a_thread(self.left_calls.follow, wanted.follows_unwinding)
        await self.follow_trace()
        self._tracing.settle(self.traced)
        return ()

    async def follow_trace(self) -> None:
        """Find what is to be traced now. The process can be running."""
        await self._tracing.follow(self.traced)
        if self._catches or self.traced.stops_at_throws or self._tracing.is_on(self.traced):
            await in_a_thread(self.update_throws)

    async def set_watchpoints(self, spans: Sequence[tuple[int, int]]) -> bool:
        self.traced.watches = spans
        return True

    def watch_caveat(self) -> str:
        has_threads = len(self.traced.image.thread_ids()) > 1
        return wine.WATCH_HAZARD if has_threads and wine.is_wine(self.traced.reader.modules) else ""

    async def begin_step(self, action: Action, tid: int, hit: Hit | None) -> None:
        state = self._state_of(tid)
        step = await in_a_thread(Step, action, self.traced, state)
        if hit and hit.thrown:
            await in_a_thread(step.thrown, state)
        self._step = step

    async def is_step_over(self, event: Stopped) -> bool:
        if (step := self._step) is None or event.tid != step.tid:
            return False
        state = self._state_of(event.tid)
        if event.thrown:
            await in_a_thread(step.thrown, state)
            step.plan = StepPlan()
        elif plan := await in_a_thread(step.next, state):
            step.plan = plan
        else:
            return True
        return False

    async def returned_value(self, tid: int) -> Value | None:
        if self._step is None or self._step.action is not Action.OUT:
            return None
        return await in_a_thread(self._step.returned, self._state_of(tid))

    def end_step(self) -> None:
        self._step = None

    async def locate(
        self, expression: Expression, scope: Scope
    ) -> tuple[Slot, tuple[int, FrameId] | None]:
        return await in_a_thread(self._locate, expression, scope)

    async def call(self, expression: Expression, scope: Scope, limits: Limits) -> Reading:
        loop = asyncio.get_running_loop()
        return await in_a_thread(self._calls.evaluate, loop, expression, scope, limits)

    async def is_live(self, tid: int, call: FrameId) -> bool:
        frames = near_frames(self.traced.unwinder(), self.traced.image.state_of(tid))
        calls = await in_a_thread(lambda: list(map(call_of, frames)))
        return call in calls or (len(calls) == FAR and calls[-1].base < call.base)

    def write(self, address: int, data: bytes) -> None:
        try:
            self.traced.image.process.write(address, data)
        except OSError as error:
            raise not_writable(address, error) from None

    def permissions(self, address: int) -> str:
        return self.traced.image.protection(address) or "---"

    def _state_of(self, tid: int) -> ThreadState:
        if self._last_stop and self._last_stop.id == tid:
            return self._last_stop
        return self.traced.image.state_of(tid)

    def _locate(
        self, expression: Expression, scope: Scope
    ) -> tuple[Slot, tuple[int, FrameId] | None]:
        unwinder, tid, frame, _described = self.traced.reader.enter_if_meant(scope)
        try:
            item = unwinder.interpreter(frame).value(expression.tree)
            if item.address is None or item.type.kind is TypeKind.FUNCTION:
                raise BadValueError("it is in a register, or is no variable", Status.UNSUPPORTED)
        except BadValueError as error:
            is_unreadable = error.status is Status.UNREADABLE
            raise not_in_memory(expression.text, is_unreadable, error.note) from None
        if not (tid and frame):
            return slot_of(item), None
        state = next(each for each in unwinder.snapshot.threads if each.id == tid)
        if item.address < self.arch.sp(state.registers):
            return slot_of(item), None
        # Its arguments are in its caller's frame, and are its own all the same.
        variables = frame.activation.variables if frame.activation else ()
        is_named = any(each.name == expression.text and not each.fixed for each in variables)
        if is_named and item.address < call_of(frame).base + MAX_SIZE:
            return slot_of(item), (tid, call_of(frame))
        around = (x for x in near_frames(unwinder, state) if item.address < (x.physical.base or 0))
        owner = next(around, None)
        return slot_of(item), (tid, call_of(owner)) if owner else None
