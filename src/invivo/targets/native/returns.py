"""The calls that probes with `$return` wait for, each at a breakpoint on its return address."""

import dataclasses
from collections.abc import Callable, Collection
from dataclasses import dataclass

from invivo.core.errors import InvivoError
from invivo.core.expressions import RESULT, Expression, parse, uses_result
from invivo.core.values import Status, Value
from invivo.targets.api.control import IN_A_HIT, Hit
from invivo.targets.control.hits import Condition
from invivo.targets.native.events import Stopped
from invivo.targets.native.port import CallInProgress, Debuggee, StoppedThread
from invivo.targets.native.probe_state import ProbeState, condition_of

MAX_OPEN_CALLS = 1000
INLINED = "inlined here, so it has no result (-O0 or -fno-inline keeps it)"


@dataclass(eq=False)
class _OpenCall:
    """`hit` has what was read as it began. One that a fork `is_inherited` by may never return."""

    state: ProbeState
    hit: Hit
    call: CallInProgress
    is_inherited: bool = False


class OpenCalls:
    """The calls in one process that have begun and not ended, the oldest first."""

    def __init__(self) -> None:
        self._calls: list[_OpenCall] = []

    @property
    def return_addresses(self) -> set[int]:
        return {each.call.return_address for each in self._calls}

    def keep_only(self, probes: Collection[ProbeState]) -> None:
        self._calls = [each for each in self._calls if each.state in probes]

    def in_fork(self, pid: int) -> "OpenCalls":
        """A fork returns from the calls of the thread that made it, and that may be any."""
        inherited = OpenCalls()
        inherited._calls = [
            _OpenCall(each.state, dataclasses.replace(each.hit, thread=pid), each.call, True)
            for each in self._calls
        ]
        return inherited

    async def begin(
        self, state: ProbeState, thread: StoppedThread, hit: Hit, frame: int
    ) -> list[Hit]:
        """A thread has entered the probe's function. Returns the hits that need no waiting."""
        if not uses_result(state.probe.when):
            condition = await state.evaluate_condition(thread, frame)
            if condition.problem:
                return _decided(state, await state.with_values(thread, hit, frame), condition)
            if not condition.holds:
                return []
        hit = await state.with_values(thread, hit, frame)
        try:
            call = await thread.call_in_progress(frame)
        except InvivoError as error:
            return _without_result(state, hit, Status.UNSUPPORTED, error.what)
        if call is None:
            return _without_result(state, hit, Status.OPTIMIZED_OUT, INLINED)
        if len(self._calls) >= MAX_OPEN_CALLS:
            note = f"{MAX_OPEN_CALLS} calls have yet to return, which is the limit"
            return _without_result(state, hit, Status.UNSUPPORTED, note)

        def is_replaced(other: _OpenCall) -> bool:
            # Only a tail call shares its place on the stack with a call that is still open. One of
            # the same function cannot be told from a new call after a jump that was not seen.
            returns_alike = other.call.return_address == call.return_address
            is_tail_call = returns_alike and other.hit.thread == hit.thread
            return other.call.base == call.base and (other.state is state or not is_tail_call)

        abandoned = self._abandon(is_replaced, "it was left by a jump, and not seen to return")
        self._calls.append(_OpenCall(state, hit, call))
        return abandoned

    async def ended_by(self, event: Stopped, debuggee: Debuggee) -> list[Hit]:
        """The hits of the calls that the thread has just returned from, or has unwound."""
        if unwound := event.unwound:
            return self._abandon(
                lambda x: x.hit.thread == event.tid and x.call.base in unwound.stack, unwound.reason
            )

        def has_returned(each: _OpenCall) -> bool:
            is_there = (each.hit.thread, each.call.return_address) == (event.tid, event.pc)
            return is_there and 0 <= event.sp - each.call.base <= each.call.popped

        found = []
        for each in self._take(has_returned):
            found += await _at_return(each, await debuggee.select(event.tid))
        return found

    def end_all(self) -> list[Hit]:
        """The process has ended, or has executed another program."""
        return self._abandon(lambda _call: True, "the program ended before the call returned")

    def _abandon(self, is_over: Callable[[_OpenCall], bool], note: str) -> list[Hit]:
        found = []
        for each in self._take(is_over):
            # A `when` that needs the result fails.
            if not (each.is_inherited or uses_result(each.state.probe.when)):
                found += _without_result(each.state, each.hit, Status.UNREADABLE, note)
        return found

    def _take(self, is_over: Callable[[_OpenCall], bool]) -> list[_OpenCall]:
        """The innermost comes first."""
        if taken := [each for each in reversed(self._calls) if is_over(each)]:
            self._calls = [each for each in self._calls if not is_over(each)]
        return taken


async def _at_return(ended: _OpenCall, thread: StoppedThread) -> list[Hit]:
    state, condition = ended.state, Condition()
    if uses_result(state.probe.when):
        condition = condition_of(*await ended.call.evaluate(thread, [state.condition], IN_A_HIT))
    found = _decided(state, ended.hit, condition)
    if not (found and (later := _with_result(state))):
        return found
    return [_completed(state, found[0], list(await ended.call.evaluate(thread, later, IN_A_HIT)))]


def _without_result(state: ProbeState, hit: Hit, status: Status, note: str) -> list[Hit]:
    values = [Value(each.text, status=status, note=note) for each in _with_result(state)]
    condition = Condition(problem=note if uses_result(state.probe.when) else "")
    return _decided(state, _completed(state, hit, values), condition)


def _decided(state: ProbeState, hit: Hit, condition: Condition) -> list[Hit]:
    return [state.numbered(hit, condition)] if state.acts(condition) else []


def _with_result(state: ProbeState) -> list[Expression]:
    """A probe without `show` records the result too."""
    if not state.shown:
        return [parse(RESULT)]
    return [each for each in state.shown if uses_result(each.text)]


def _completed(state: ProbeState, hit: Hit, at_return: list[Value]) -> Hit:
    """Put the values of the return among those of the entry, in the order of `show`."""
    if not state.shown:
        return dataclasses.replace(hit, values=(*hit.values, *at_return))
    early, late = iter(hit.values), iter(at_return)
    values = tuple(next(late if uses_result(each.text) else early) for each in state.shown)
    return dataclasses.replace(hit, values=values)
