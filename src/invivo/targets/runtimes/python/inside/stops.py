"""Stops, pauses and steps, in the process that is debugged."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from . import frames, greenlets, threads, values
from .objects import RequestError
from .threads import Thread
from .unpatched import thread as system
from .unpatched import threading

Data = dict[str, Any]

_DEPTH = 32
# How long a pause gives the thread that it shows to come to its next line.
_PAUSING_S = 0.05


class ThreadStop(NamedTuple):
    """Why one thread has stopped."""

    thread: Thread
    reason: str
    hit: Data | None = None
    returned: tuple[str, Any] | None = None
    # The thread is in library code on purpose, so steps go on there.
    in_any_code: bool = False


class _Step(NamedTuple):
    thread: Thread
    action: str
    # The frame in which it began, and on which line. There is none once that has ended.
    start: FrameType | None
    line: int | None
    in_any_code: bool
    greenlet: Any


class Stops:
    """Announces one stop at a time and queues the others. At a stop, every thread holds.

    It calls `on_change` when `follows_lines` or `wants_lines` may have changed.
    """

    def __init__(self, announce: Callable[[Data], None], on_change: Callable[[], None]) -> None:
        self.current: ThreadStop | None = None
        self.limits: values.Limits | None = None
        self._announce, self._on_change = announce, on_change
        self._changed = threading.Condition()
        self._parked: dict[int, FrameType] = {}
        self._parked_greenlets: dict[int, Any] = {}
        self._work: dict[int, Callable[[], None]] = {}
        self._queue: deque[ThreadStop] = deque()
        self._step: _Step | None = None
        self._latest: Thread | None = None
        self._calls: deque[FrameType] = deque(maxlen=2)
        self._is_closed = False

    # For the agent's thread

    def stack_of(self, thread: Thread) -> list[FrameType]:
        top = self._parked.get(thread.ident) or sys._current_frames().get(thread.ident)
        return frames.stack_from(top)

    def is_parked(self, thread: Thread) -> bool:
        return thread.ident in self._parked

    def innermost(self, thread: Thread, stack: list[FrameType]) -> int:
        """The frame that is meant when none is named."""
        if self.current and self.current.thread is thread and self.current.in_any_code:
            return 0
        return next((at for at, each in enumerate(stack) if frames.is_users(each)), 0)

    def current_frame(self) -> FrameType | None:
        stack = self.stack_of(stop.thread) if (stop := self.current) else []
        return stack[self.innermost(stop.thread, stack)] if stop and stack else None

    def run_in(self, thread: Thread, work: Callable[[], None]) -> None:
        """Have a parked thread do this. It fires no probe meanwhile, and the others stay held."""
        with self._changed:
            self._work[thread.ident] = work
            self._changed.notify_all()

    def pause(self) -> None:
        with self._changed:
            if self.current:
                return
            known = threads.known()
            busy = [x for x in known if any(map(frames.is_users, self.stack_of(x)))]
            thread = self._latest if self._latest in known else (busy or known)[0]
            assert thread is not None
            self.current, self._step = ThreadStop(thread, "pause"), None
            self._on_change()
            self._changed.wait_for(lambda: self.is_parked(thread), _PAUSING_S)
            self._show(self.current)

    def resume(self, action: str) -> None:
        with self._changed:
            if self._queue:
                self._show(self._queue.popleft())
                return
            if (current := self.current) is None:
                return
            if action != "continue" and self._is_past_its_line(current):
                self._show(ThreadStop(current.thread, "step", in_any_code=current.in_any_code))
                return
            self._step = None if action == "continue" else self._new_step(current, action)
            self.current = None
            self._on_change()
            self._changed.notify_all()

    def describe(self, limits: values.Limits | None) -> Data:
        if (stop := self.current) is None:
            raise RequestError("not_stopped", "the program is running", "Pause it")
        thread, stack = stop.thread, self.stack_of(stop.thread)
        at = self.innermost(thread, stack)
        shown = stack[: at + 1 if stop.reason == "step" else at + _DEPTH]
        described = frames.describe_all([(each, None) for each in shown], None)
        if described and stop.hit:
            described[at]["line"] = stop.hit["frame"]["line"]
        if described and limits:
            variables = frames.rendered_variables(stack[at], limits, frames.MAX_VARIABLES)
            described[at] |= {"variables": variables, "library": False}
            # Held, so that no later call can have the same `id`.
            self._calls.append(stack[at])
        returned = stop.returned and limits and values.render(*stop.returned, limits)
        inside = "the thread is inside a call, and holds when that returns"
        return {
            "reason": stop.reason,
            "hit": stop.hit,
            "returned": returned,
            "call": id(stack[at]) if stack else None,
            "notes": [] if self.is_parked(thread) else [inside],
            "thread": {
                "id": thread.native_id,
                "name": values.clean(thread.name),
                "frames": described,
                "goes_deeper": stop.reason != "step" and len(stack) > len(shown),
            },
        }

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self.current = self._step = None
            self._queue.clear()
            self._calls.clear()
            self._changed.notify_all()

    def forget_other_threads(self) -> None:
        """Make a new lock in the child of a fork, where the holder of the old may not exist."""
        self._changed = threading.Condition()

    # For the program's threads

    @property
    def follows_lines(self) -> bool:
        return self.current is not None or self._step is not None

    def wants_lines(self, frame: FrameType) -> bool:
        if (step := self._step) is None:
            return self.current is not None
        if step.start is not None and frame.f_code is step.start.f_code:
            return True
        return step.action == "into" and (step.in_any_code or frames.is_users(frame))

    def at_hit(self, frame: FrameType, hit: Data) -> None:
        in_any_code = hit["frame"]["library"]
        self.hold(frame, ThreadStop(threads.current(), "probe", hit, in_any_code=in_any_code))

    def holds_at_line(self, frame: FrameType) -> bool:
        if self.current is not None:
            return not (_is_in_the_agent(frame) or threads.current().is_a_debuggers)
        if (step := self._own_step()) is None:
            return False
        if frame is step.start:
            return step.action != "out" and frame.f_lineno != step.line
        if step.action != "into":
            return False
        return frames.is_users(frame) or (step.in_any_code and not _is_in_the_agent(frame))

    def at_line(self, frame: FrameType) -> None:
        """For a thread that `holds_at_line`."""
        step, stop = self._own_step(), None
        if step is not None:
            stop = ThreadStop(step.thread, "step", in_any_code=not frames.is_users(frame))
        self.hold(frame, stop)

    def at_leave(self, frame: FrameType, result: tuple[object] | None) -> None:
        if (step := self._step) is None or frame is not step.start:
            return
        callers = frames.stack_from(frame.f_back)
        if result and callers and (step.in_any_code or frames.is_users(callers[0])):
            returned = f"{frames.function_name(frame)}()", result[0]
            in_any_code = not frames.is_users(callers[0])
            self.hold(
                callers[0], ThreadStop(threads.current(), "step", None, returned, in_any_code)
            )
            return
        with self._changed:
            if self._step is step:
                # The next line is that of a handler, or of whatever a library calls next.
                self._step = step._replace(action="into", start=None, thread=threads.current())
                self._on_change()

    def hold(self, frame: FrameType, stop: ThreadStop | None) -> None:
        """Block this thread for as long as the program is stopped."""
        ident = system.get_ident()
        with self._changed:
            if self._is_closed or sys.is_finalizing():
                return
            self._parked[ident], self._parked_greenlets[ident] = frame, greenlets.current()
            if stop and not self.current:
                self._show(stop)
            elif stop and stop.reason != "step":
                self._queue.append(stop)
            self._changed.notify_all()
        try:
            while work := self._wait(ident):
                work()
        finally:
            self._parked.pop(ident, None)
            self._parked_greenlets.pop(ident, None)

    # Private

    def _wait(self, ident: int) -> Callable[[], None] | None:
        with self._changed:
            self._changed.wait_for(lambda: self.current is None or ident in self._work)
            if ident not in self._work:
                del self._parked[ident]
            return self._work.pop(ident, None)

    def _own_step(self) -> _Step | None:
        """A step stays in its thread, and in its greenlet unless that has ended."""
        step = self._step
        if step is None or step.thread.ident != system.get_ident():
            return None
        is_elsewhere = step.greenlet is not None and step.greenlet is not greenlets.current()
        return None if is_elsewhere and not greenlets.has_ended(step.greenlet) else step

    def _is_past_its_line(self, stop: ThreadStop) -> bool:
        """A watch stops after the write, which can be the last instruction of its line."""
        frame, hit = self.current_frame(), stop.hit or {}
        return frame is not None and "after" in hit and frame.f_lineno != hit["frame"]["line"]

    def _new_step(self, current: ThreadStop, action: str) -> _Step:
        thread, start = current.thread, self.current_frame()
        greenlet = self._parked_greenlets.get(thread.ident)
        if start is None or not (current.in_any_code or frames.is_users(start)):
            return _Step(thread, "into", None, None, False, greenlet)
        # Before the first line of a function, even the line of its `def` is a new one.
        line = start.f_lineno if start.f_lineno != start.f_code.co_firstlineno else None
        if current.reason == "step" or start.f_code.co_name == "<module>":
            line = start.f_lineno
        return _Step(thread, action, start, line, current.in_any_code, greenlet)

    def _show(self, stop: ThreadStop) -> None:
        self.current, self._step, self._latest = stop, None, stop.thread
        self._on_change()
        self._announce(self.describe(self.limits))


def _is_in_the_agent(frame: FrameType) -> bool:
    """Whether it is the debugger's frame, or that of a library which the debugger has called."""
    stack = frames.stack_from(frame)
    return not stack or stack[0] is not frame
