"""A thread at an inlined copy that the optimiser has left no instruction of."""

import dataclasses
from collections.abc import Sequence

from invivo.core.expressions import Expression
from invivo.core.values import Limits, Status, Value
from invivo.targets.api.model import Frame, Thread
from invivo.targets.native.port import StoppedThread


class Frameless:
    """A `StoppedThread` whose innermost frame is that copy.

    Nothing is evaluated in it, since a name would stand for a variable of its caller.
    """

    def __init__(self, thread: StoppedThread, place: Frame) -> None:
        self.notes, self.name = thread.notes, thread.name
        self._thread = thread
        self._frame = dataclasses.replace(place, index=0, optimised=True)

    async def frame(self, index: int) -> Frame:
        return await self._thread.frame(index - 1) if index else self._frame

    async def user_frame(self) -> tuple[Frame, object]:
        return self._frame, None

    async def unwind(self, depth: int) -> Thread:
        thread = await self._thread.unwind(depth)
        outer = (dataclasses.replace(each, index=each.index + 1) for each in thread.frames)
        return dataclasses.replace(thread, frames=(self._frame, *outer))

    async def with_variables(
        self, thread: Thread, frames: Sequence[Frame], limits: Limits
    ) -> Thread:
        return thread

    async def evaluate(
        self, expressions: Sequence[Expression], frame: int, limits: Limits
    ) -> tuple[Value, ...]:
        return tuple(Value(each.text, status=Status.OPTIMIZED_OUT) for each in expressions)

    async def call_in_progress(self, frame: int) -> None:
        return None
