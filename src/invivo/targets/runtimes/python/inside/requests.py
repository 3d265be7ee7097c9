"""What the server can ask of the agent."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from . import engine, frames, interpreter, lvalues, values
from .monitoring import Monitoring
from .objects import RefusedError, RequestError
from .probes import Probes
from .profiling import Profiling
from .stops import Stops
from .tracing import Tracing
from .unpatched import threading
from .values import Limits

Data = dict[str, Any]

_MAX_LISTED = 10_000


class Requests:
    """One method for each request that `runtimes/base/agent.py` lists."""

    def __init__(self, send: Callable[[Data], None], debugpy: str) -> None:
        self._send = send
        self._probes = Probes(lambda hit: send({"event": "hit", "hit": hit}))
        self.stops = Stops(
            self._probes, lambda stop: send({"event": "stop", "stop": stop}), debugpy
        )
        self.tracing: Tracing | None = None
        self._listener: Monitoring | Profiling | None = None

    def probes(self, probes: list[Data], may_stop: bool, limits: Data, stop_limits: Data) -> None:
        self.stops.limits = Limits(**stop_limits)
        self._probes.replace(probes, may_stop, limits)
        if not (probes or may_stop or self.tracing):
            # Before 3.12, the engine slows every call, with or without a probe.
            self.stops.close_engine()
        elif probes or self.stops.has_an_engine:
            wanted = self._probes
            self.stops.engine.insert(wanted.lines(), wanted.functions(), wanted.catches)

    def trace(self, selectors: list[Data], **settings: Any) -> None:
        if selectors:
            tracing = self.tracing or Tracing(self._send, settings)
            tracing.choose(selectors)
            kind = Monitoring if sys.version_info >= (3, 12) else Profiling
            self._listener = self._listener or kind(tracing)
            self.tracing = tracing
            self._listener.restart()
        elif self._listener:
            self._listener.close()
        if self.tracing:
            self.tracing.send_stats()
        if not selectors:
            self._listener = self.tracing = None

    def placements(self) -> list[Data]:
        return [each.placement() for each in self._probes.all.values()]

    def pause(self) -> None:
        self.stops.pause()

    def pause_if_waiting(self) -> None:
        """Pause a program that waits for its client, so it runs nothing before it has probes."""
        stacks = map(self.stops.stack_of, engine.known_threads())
        server = os.path.join("", "debugpy", "server", "")
        if any(server in x.f_code.co_filename for each in stacks for x in each):
            self.stops.pause()

    def resume(self, action: str) -> None:
        self.stops.resume(action)

    def describe(self, thread: int, limits: Data) -> Data:
        return self.stops.describe(Limits(**limits))

    def stacks(self, thread: int | None, depth: int, limits: Data | None, may_pause: bool) -> Data:
        chosen = engine.known_threads() if thread is None else [self._thread(thread)]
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

    def _thread(self, wanted: int | None) -> threading.Thread:
        threads = engine.known_threads()
        if found := next((each for each in threads if wanted in (None, each.native_id)), None):
            return found
        known = ", ".join(str(each.native_id) for each in threads[:20])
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

    def _stack(self, thread: threading.Thread, depth: int, limits: Data | None) -> Data:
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
