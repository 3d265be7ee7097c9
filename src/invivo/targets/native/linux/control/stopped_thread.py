"""One thread of a suspended process, as gdb reads it."""

import asyncio
import dataclasses
from collections.abc import Sequence

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.values import Limits, Status, Value
from invivo.targets.api.control import AT_A_STOP
from invivo.targets.api.model import Frame, Thread
from invivo.targets.native.linux.control.position import Position
from invivo.targets.native.linux.control.results import BegunCall
from invivo.targets.native.linux.control.traced_process import TracedProcess
from invivo.targets.native.linux.waits import unwind_thread
from invivo.targets.native.symbols.gdb import evaluation
from invivo.targets.native.symbols.gdb.image import ThreadState
from invivo.targets.native.symbols.gdb.stacks import Unwinder


class GdbThread:
    """A `StoppedThread` that gdb reads."""

    def __init__(self, traced: TracedProcess, unwinder: Unwinder, state: ThreadState) -> None:
        self.state = state
        self.name = state.name
        self.traced = traced
        self._unwinder = unwinder
        self._position: Position | None = None
        self._ahead: asyncio.Task[Thread] | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        return self._unwinder.notes

    async def position(self) -> Position:
        if self._position is None:
            self._position = await self.traced.position(self._unwinder, self.state.id)
        return self._position

    async def frame(self, index: int) -> Frame:
        return await self._unwinder.frame(self.state.id, index)

    async def user_frame(self) -> tuple[Frame, object]:
        position = await self.position()
        frame = position.user_frame
        return frame, (position.call(position.user or 0), frame.function)

    async def unwind(self, depth: int) -> Thread:
        return await unwind_thread(self._unwinder, self.state, depth)

    def read_ahead(self) -> None:
        """Have gdb load the innermost frame's variables while the server finds out where it is."""
        frame = Frame(0, file="?", address=self.state.registers["rip"])
        thread = Thread(self.state.id, frames=(frame,))
        self._ahead = asyncio.create_task(self._unwinder.with_variables(thread, [frame], AT_A_STOP))
        self._ahead.add_done_callback(lambda task: task.cancelled() or task.exception())

    def close(self) -> None:
        if self._ahead:
            self._ahead.cancel()

    async def with_variables(
        self, thread: Thread, frames: Sequence[Frame], limits: Limits
    ) -> Thread:
        ahead, self._ahead = self._ahead, None
        if ahead:
            variables = (await ahead).frames[0].variables
            first = thread.frames[0]
            if first.file and not first.index and (list(frames), limits) == ([first], AT_A_STOP):
                first = dataclasses.replace(first, variables=variables)
                return dataclasses.replace(thread, frames=(first, *thread.frames[1:]))
        return await self._unwinder.with_variables(thread, frames, limits)

    async def evaluate(
        self, expressions: Sequence[Expression], frame: int, limits: Limits
    ) -> tuple[Value, ...]:
        reader, index = self.traced.reader, self.traced.target.index
        self._unwinder.look_at(self.state.id)
        try:
            return await evaluation.evaluate(reader, index, expressions, frame, limits)
        except InvivoError as error:
            if error.code is not Code.NOT_FOUND:
                raise
            note = error.what
            return tuple(Value(x.text, status=Status.UNREADABLE, note=note) for x in expressions)

    async def call_in_progress(self, frame: int) -> BegunCall | None:
        self._unwinder.look_at(self.state.id)
        found = await self.traced.reader.ask("call_in_progress", frame=frame)
        return found and BegunCall(self.traced, self.state.registers, frame, found)
