"""Probes that use `$return`, and the result of a step out."""

import dataclasses
from collections.abc import Mapping

from invivo.core.expressions import RESULT, uses_result
from invivo.core.values import Kind, Status, Value
from invivo.engines.dap.client import DapClient
from invivo.targets.api.control import AT_A_STOP, Hit, Probe
from invivo.targets.api.model import Frame, Thread
from invivo.targets.control import hits
from invivo.targets.runtimes.dap.breakpoints import Inserted, condition_of
from invivo.targets.runtimes.dap.dialect import Dialect
from invivo.targets.runtimes.dap.events import Stopped
from invivo.targets.runtimes.go.expressions import syntax
from invivo.targets.runtimes.go.expressions.arithmetic import EvaluationError
from invivo.targets.runtimes.go.expressions.operands import Group, Operand
from invivo.targets.runtimes.go.probes.open_calls import MAX_OPEN_CALLS, OpenCall, OpenCalls
from invivo.targets.runtimes.go.probes.returns import Passed, Returns
from invivo.targets.runtimes.go.probes.sites import DelveSites
from invivo.targets.runtimes.go.reader import DelveReader

_RECOVER, _EXIT = "runtime.gorecover", "runtime.Goexit"
_RESULT = syntax.Name(RESULT)


class ReturningSites(DelveSites):
    """Holds back the hit of a probe that uses `$return` until the call has ended."""

    def __init__(
        self, client: DapClient, dialect: Dialect, reader: DelveReader, folder: str
    ) -> None:
        super().__init__(client, dialect, reader, folder)
        self.open_calls = OpenCalls(client)
        # The result of the call that a step has just left.
        self.returned: Value | None = None
        self._returns = Returns(client, reader)
        # The ids of the breakpoints at each address at which Delve has announced a stop.
        self._announced: dict[str, tuple[int, ...]] = {}

    async def insert(self, probes: Mapping[int, Probe]) -> None:
        await super().insert(probes)
        self._announced.clear()
        self.open_calls.drop(lambda each: each.probe is not None and each.probe not in probes)
        await self.open_calls.insert()
        # These are the other ways out of a call, besides the end of the program.
        is_needed = any(each.is_at_return for each in probes.values())
        ends = {_RECOVER: "runtime.curg._panic != nil", _EXIT: ""}
        await self.set_own(ends if is_needed else dict.fromkeys(ends, "false"))

    async def mute_all_but(self, own: str | None) -> None:
        await super().mute_all_but(own)
        await self.open_calls.insert(is_muted=own is not None)

    def remember(self, stopped: Stopped, thread: Thread) -> None:
        pc = self._reader.pc(thread.id)
        if stopped.breakpoint_ids and not self.open_calls.is_a_return(pc):
            self._announced[pc] = stopped.breakpoint_ids

    async def unannounced_stop(self, thread: Thread) -> Stopped | None:
        """The stop that Delve would have announced for a thread, if that is at a breakpoint."""
        pc = self._reader.pc(thread.id)
        if pc in self._announced or self.open_calls.is_a_return(pc):
            return Stopped("breakpoint", thread.id, self._announced.get(pc, ()))
        if thread.frames and self._is_on_the_line_of_a_site(thread.frames[0]):
            return Stopped("breakpoint", thread.id) if await self.open_calls.is_taken(pc) else None
        return None

    async def before_a_step_out(self, thread: Thread, frame: Frame) -> None:
        returns, pc = self._returns, self._reader.pc(thread.id, frame.index)
        if returns.is_inlined(thread, frame):
            return
        addresses = tuple(await returns.addresses(frame.function, pc))
        opened = OpenCall(None, await returns.call_of(thread.id, frame), frame, addresses)
        if frame.index == 0 and pc in addresses:
            await self._keep_result(opened, thread.id, frame)
        else:
            self.open_calls.add(opened)
            await self.open_calls.insert()

    async def after_a_step(self) -> Value | None:
        self.open_calls.drop(lambda each: each.probe is None)
        await self.open_calls.insert()
        returned, self.returned = self.returned, None
        return returned

    async def hits_of(
        self, stopped: Stopped, thread: Thread, thrown: tuple[str, str] | None
    ) -> list[Hit]:
        if not thread.frames:
            return []
        pc, found = self._reader.pc(thread.id), []
        # Without an id, a `RET` on the line of a probe would be taken for that probe's breakpoint.
        if stopped.breakpoint_ids or not self.open_calls.is_a_return(pc):
            found = await super().hits_of(stopped, thread, thrown)
        if thrown:
            found += await self._end_all(thread, f"it ended in a {thrown[0]}")
        elif self.open_calls.is_a_return(pc) and stopped.reason != "pause":
            found += await self._at_a_return(thread)
        elif stopped.is_at_breakpoint and thread.frames[0].function == _EXIT:
            found += await self._end_all(thread, f"it ended in {_EXIT}")
        elif stopped.is_at_breakpoint and thread.frames[0].function == _RECOVER:
            found += await self._at_a_recovery(thread)
        await self.open_calls.insert()
        return [dataclasses.replace(x, values=tuple(map(_compact, x.values))) for x in found]

    async def _on_reached(
        self, inserted: Inserted, thread: Thread, thrown: tuple[str, str] | None
    ) -> Hit | None:
        probe = inserted.probe
        if not probe.is_on_a_function:
            return await super()._on_reached(inserted, thread, thrown)
        frame = self._frame_of(inserted, thread)
        hit = Hit(inserted.number, 0, thread.id, frame)
        await self._leave_when_to_delve(probe, thread.id, frame)
        if not probe.is_at_return:
            return await self._decided(inserted, hit, thread)
        if probe.when and not uses_result(probe.when):
            (value,) = await self._reader.evaluate([probe.when], thread.id, frame, self._limits)
            if (condition := condition_of(value)).problem:
                return await self._decided(inserted, hit, thread)
            if not condition.holds:
                return None
        opened = await self._open(inserted, thread, frame)
        if self._returns.is_inlined(thread, frame):
            missing = Value(status=Status.OPTIMIZED_OUT, note="the call was inlined")
            return await self._hit_of(opened, thread, frame, missing)
        if len(self.open_calls) >= MAX_OPEN_CALLS:
            note = f"more than {MAX_OPEN_CALLS:,} calls were under way"
            return await self._hit_of(opened, thread, frame, _unreadable(note))
        self.open_calls.add(opened)
        return None

    def _frame_of(self, inserted: Inserted, thread: Thread) -> Frame:
        """The first instruction of a function may belong to a call that was inlined into it."""
        name = inserted.probe.where.rpartition(".")[2]
        inlined = thread.frames[: self._returns.own_frame(thread).index + 1]
        named = (x for x in inlined if x.function.partition("[")[0].endswith(f".{name}"))
        return next(named, thread.frames[0])

    async def _open(self, inserted: Inserted, thread: Thread, frame: Frame) -> OpenCall:
        probe, reader, returns = inserted.probe, self._reader, self._returns
        early = [each for each in probe.show if not uses_result(each)]
        values = await reader.evaluate(early, thread.id, frame, self._limits)
        late = [syntax.parse(each) for each in (probe.when, *probe.show) if uses_result(each)]
        passed = Passed()
        if any(isinstance(x, syntax.Name) and x != _RESULT for y in late for x in syntax.walk(y)):
            names = await returns.parameters(thread.id, frame)
            passed = await Passed.read(reader.scope(thread.id, frame), names, late)
        addresses: list[str] = []
        if not returns.is_inlined(thread, frame):
            addresses = await returns.addresses(frame.function, reader.pc(thread.id))
        call, shown = await returns.call_of(thread.id, frame), dict(zip(early, values, strict=True))
        return OpenCall(inserted.number, call, frame, tuple(addresses), shown, passed)

    async def _at_a_return(self, thread: Thread) -> list[Hit]:
        frame, found = self._returns.own_frame(thread), []
        ended = self.open_calls.take(await self._returns.call_of(thread.id, frame))
        for each in (x for x in ended if x.frame.function == frame.function):
            if each.probe is None:
                await self._keep_result(each, thread.id, frame)
                continue
            probe = self._inserted[each.probe].probe
            is_an_operand = any(uses_result(x) and x != RESULT for x in (probe.when, *probe.show))
            result = await self._returns.result(thread.id, frame, each.frame, is_an_operand)
            found.append(await self._hit_of(each, thread, frame, result))
        return list(filter(None, found))

    async def _keep_result(self, opened: OpenCall, thread: int, frame: Frame) -> None:
        result = await self._returns.result(thread, frame, opened.frame, with_paths=False)
        if not isinstance(result, Group) or result.members:
            name = f"{frame.function}()"
            self.returned = await self._reader.value_of(result, name, thread, frame, AT_A_STOP)

    async def _at_a_recovery(self, thread: Thread) -> list[Hit]:
        """The calls below the one that deferred the `recover` will never return."""
        scope = self._reader.scope(thread.id, thread.frames[0])
        try:
            top = await scope.integer("runtime.curg.stack.hi")
            deferring = await scope.integer("uintptr((*uint8)(runtime.curg._panic.sp))")
        except EvaluationError:
            return []
        return await self._end_all(thread, "it ended in a panic", deferring - top)

    async def _end_all(self, thread: Thread, how: str, offset: int = 0) -> list[Hit]:
        ended = self.open_calls.drop(
            lambda each: each.call.goroutine == thread.id and each.call.offset <= offset
        )
        found, outer = [], iter(thread.frames)
        for each in ended:
            # The frames are still on the stack, in the same order.
            frame = next((x for x in outer if x.function == each.frame.function), None)
            if each.probe is not None:
                frame = frame or dataclasses.replace(each.frame, index=0)
                found.append(await self._hit_of(each, thread, frame, _unreadable(how), True))
        return list(filter(None, found))

    async def _hit_of(
        self, opened: OpenCall, thread: Thread, frame: Frame, result: Operand, failed: bool = False
    ) -> Hit | None:
        assert opened.probe is not None
        inserted, reader, limits = self._inserted[opened.probe], self._reader, self._limits
        probe, condition = inserted.probe, hits.Condition()
        known = await opened.passed.known(reader.scope(thread.id, frame)) | {_RESULT: result}
        if uses_result(probe.when):
            (value,) = await reader.evaluate([probe.when], thread.id, frame, limits, known)
            condition = hits.Condition(holds=False) if failed else condition_of(value)
        inserted.count, acts = hits.decide(probe, inserted.count, condition)
        if not acts:
            return None
        late = [each for each in probe.show if uses_result(each)]
        found = await reader.evaluate(late, thread.id, frame, limits, known)
        shown = opened.shown | dict(zip(late, found, strict=True))
        values = tuple(shown[each] for each in probe.show)
        if hits.shows_variables(probe):
            values = (await reader.filled(thread.id, frame, limits)).variables or ()
            values += await reader.evaluate([RESULT], thread.id, frame, limits, known)
        callers = await self._callers(thread, frame, probe.callers)
        hit = Hit(opened.probe, inserted.count, thread.id, frame, values, callers=callers)
        return dataclasses.replace(hit, problem=condition.problem)


def _compact(value: Value) -> Value:
    """A cell of a table has no room to repeat the type of each struct in a slice."""
    if value.kind is not Kind.SEQUENCE:
        return value
    children = (
        dataclasses.replace(x, text="") if x.kind is Kind.RECORD and "(" not in x.type else x
        for x in value.children
    )
    return dataclasses.replace(value, children=tuple(children))


def _unreadable(note: str) -> Value:
    return Value(status=Status.UNREADABLE, note=note)
