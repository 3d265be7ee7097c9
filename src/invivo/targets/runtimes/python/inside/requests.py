"""What the server can ask of the agent."""

from __future__ import annotations

import os
import sys
from _queue import Empty, SimpleQueue
from contextlib import suppress
from types import FrameType
from typing import Any

from . import calling, interpreter, limited_call, lvalues, threads, values
from .debugger import Debugger
from .objects import RefusedError, RequestError
from .reading import Reading
from .stacks import Stack
from .threads import Thread
from .values import Limits

Data = dict[str, Any]


class Requests(Reading):
    """One method for each request that `runtimes/base/agent.py` lists."""

    def __init__(self, debugger: Debugger) -> None:
        super().__init__()
        self._debugger = debugger
        self.stops = debugger.stops

    def probes(self, probes: list[Data], may_stop: bool, limits: Data, stop_limits: Data) -> None:
        self.stops.limits = Limits(**stop_limits)
        self._debugger.change_probes(probes, may_stop, Limits(**limits))

    def trace(self, selectors: list[Data], **settings: Any) -> None:
        self._debugger.change_trace(selectors, settings)

    def placements(self) -> list[Data]:
        return self._debugger.probes.placements()

    def pause(self) -> None:
        self.stops.pause()

    def pause_if_waiting(self) -> None:
        """Pause a program that waits for its client, so it runs nothing before it has probes."""
        stacks = map(self.stops.stack_of, threads.known())
        server = os.path.join("", "debugpy", "server", "")
        if any(server in x.f_code.co_filename for each in stacks for x in each):
            self.stops.pause()

    def resume(self, action: str) -> None:
        self.stops.resume(action)

    def describe(self, thread: int, limits: Data) -> Data:
        return self.stops.describe(Limits(**limits))

    def call(
        self, tree: Data, thread: int | None, frame: int | None, limits: Data, seconds: float
    ) -> Data:
        chosen, (found, reading) = self._thread(thread), self._frame(thread, frame)
        if chosen.ident in limited_call.busy:
            what = f"thread {chosen.native_id} is still in an earlier call"
            raise RequestError("busy", what, "`continue`, or leave `calls` out")
        if not self.stops.is_parked(chosen):
            what = (
                f"thread {chosen.native_id} is inside a call such as a wait, so it can run no code"
            )
            raise RequestError("not_stopped", what, "Step until that returns, or leave `calls` out")
        try:
            function = calling.compiled(tree["text"], found)
        except RefusedError as error:
            return {**reading, "values": [values.error_value(error)]}
        call = limited_call.LimitedCall(function, chosen.ident, seconds, Limits(**limits))
        innermost = self.stops.stack_of(chosen)[0]

        def work() -> None:
            call.run()
            # Before 3.13, a trace function's frame gets back what `f_locals` had when last read.
            # The call may have assigned one of those variables through `nonlocal`.
            innermost.f_locals  # noqa: B018

        self.stops.run_in(chosen, work)
        return {**reading, "values": [call.wait()]}

    def locate(self, tree: Data, thread: int, frame: int | None) -> Data:
        return {"cell": lvalues.locate(tree, self._frame(thread, frame)[0])}

    def read(self, locator: Data) -> str:
        return lvalues.read(locator["cell"])

    def write(self, locator: Data, content: str) -> None:
        try:
            lvalues.write(locator["cell"], content)
        except (TypeError, ValueError, AttributeError, OverflowError) as error:
            raise RequestError("bad_arguments", str(error), "Nothing was changed") from None

    def parse(self, locator: Data, tree: Data, thread: int, frame: int | None) -> str:
        try:
            return lvalues.token_of(interpreter.evaluate(tree, self._frame(thread, frame)[0]))
        except RefusedError as error:
            what = f"the value cannot be evaluated: {error.note}"
            raise RequestError("bad_arguments", what, "Give a literal; text needs quotes") from None

    def show(self, locator: Data, content: str, limits: Data) -> Data:
        return values.render("", lvalues.object_of(content), Limits(**limits))

    @property
    def _is_running(self) -> bool:
        return self.stops.current is None

    def _is_parked(self, thread: Thread) -> bool:
        return self.stops.is_parked(thread)

    def _frames_of(self, thread: Thread) -> list[FrameType]:
        return self.stops.stack_of(thread)

    def _default_frame(self, stack: Stack) -> int:
        if stack.kind != "thread":
            return super()._default_frame(stack)
        return self.stops.innermost(self._thread(stack.id), stack.frames)

    def _prepare_to_evaluate(self, stack: Stack) -> None:
        """Each thread has its own decimal precision and rounding, and only it can read them."""
        if stack.kind != "thread":
            return
        thread = self._thread(stack.id)
        decimal = sys.modules.get("_decimal")
        if decimal and self.stops.is_parked(thread) and thread.ident not in limited_call.busy:
            found: SimpleQueue[Any] = SimpleQueue()
            self.stops.run_in(thread, lambda: found.put(decimal.getcontext().copy()))
            with suppress(Empty):
                decimal.setcontext(found.get(timeout=1))
