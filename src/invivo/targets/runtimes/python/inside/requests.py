"""What the server can ask of the agent."""

from __future__ import annotations

import os
import sys
from _queue import Empty, SimpleQueue
from contextlib import suppress
from types import FrameType
from typing import Any

from . import calling, frames, interpreter, limited_call, lvalues, threads, values
from .debugger import Debugger
from .objects import RefusedError, RequestError
from .threads import Thread
from .values import Limits

Data = dict[str, Any]

_MAX_LISTED = 10_000


class Requests:
    """One method for each request that `runtimes/base/agent.py` lists."""

    def __init__(self, debugger: Debugger) -> None:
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

    def stacks(self, thread: int | None, depth: int, limits: Data | None, may_pause: bool) -> Data:
        chosen = threads.known() if thread is None else [self._thread(thread)]
        return {"threads": [self._stack(each, depth, limits) for each in chosen]}

    def variables(self, thread: int | None, frame: int | None, limits: Data) -> Data:
        found, reading = self._frame(thread, frame)
        variables = frames.rendered_variables(found, Limits(**limits), _MAX_LISTED)
        return {**reading, "values": variables}

    def evaluate(
        self, trees: list[Data], thread: int | None, frame: int | None, limits: Data
    ) -> Data:
        found, reading = None, {"running": True}
        if (thread, frame) != (None, None):
            found, reading = self._frame(thread, frame)
            self._use_decimal_context_of(self._thread(thread))
        results, unknown = [], []
        for tree in trees:
            try:
                result = interpreter.evaluate(tree, found)
                results.append(values.render("", result, Limits(**limits)))
            except RefusedError as error:
                results.append(values.error_value(error))
                if error.is_unknown:
                    unknown.append(error.note)
        if len(unknown) == len(trees):
            hint = "Write module.name for a global of another module"
            if found is None:
                hint += "; a local needs `frame`"
            raise RequestError("not_found", "; ".join(dict.fromkeys(unknown)), hint)
        return {**reading, "values": results}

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

    def _use_decimal_context_of(self, thread: Thread) -> None:
        """Each thread has its own precision and rounding, and only that thread can read them."""
        decimal = sys.modules.get("_decimal")
        if decimal and self.stops.is_parked(thread) and thread.ident not in limited_call.busy:
            found: SimpleQueue[Any] = SimpleQueue()
            self.stops.run_in(thread, lambda: found.put(decimal.getcontext().copy()))
            with suppress(Empty):
                decimal.setcontext(found.get(timeout=1))

    def _thread(self, wanted: int | None) -> Thread:
        running = threads.known()
        if found := next((each for each in running if wanted in (None, each.native_id)), None):
            return found
        known = ", ".join(str(each.native_id) for each in running[:20])
        raise RequestError("not_found", f"there is no thread {wanted}", f"Its threads: {known}")

    def _frame(self, thread_id: int | None, index: int | None) -> tuple[FrameType, Data]:
        thread = self._thread(thread_id)
        stack = self.stops.stack_of(thread)
        index = self.stops.innermost(thread, stack) if index is None else index
        if index >= len(stack):
            what = f"thread {thread.native_id} has no frame {index} here"
            raise RequestError("not_found", what, "`inspect` with that thread lists its frames")
        return stack[index], {
            "running": self.stops.current is None,
            "thread": thread.native_id,
            "frame": frames.describe(stack[index], index),
        }

    def _stack(self, thread: Thread, depth: int, limits: Data | None) -> Data:
        stack = self.stops.stack_of(thread)
        places = [(each, None) for each in stack[:depth]]
        described = frames.describe_all(places, Limits(**limits) if limits else None)
        for data, frame in zip(described, stack, strict=False):
            if not data["library"]:
                data["identities"] = {name: id(x) for name, x in frames.variables_of(frame).items()}
        return {
            "id": thread.native_id,
            "name": values.clean(thread.name),
            "frames": described,
            "goes_deeper": len(stack) > depth,
            "parked": self.stops.is_parked(thread),
        }
