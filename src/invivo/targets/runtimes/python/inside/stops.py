"""Stops, pauses and steps, in the process that is debugged."""

from __future__ import annotations

import opcode
import sys
from collections import deque
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from . import engine, frames, greenlets, values
from .engine import Engine
from .objects import RequestError
from .probes import Probes
from .unpatched import threading

Data = dict[str, Any]

_DEPTH = 32
# How long a pause gives the thread that it shows to come to its next line.
_PAUSING_S = 0.05


class ThreadStop(NamedTuple):
    """Why one thread has stopped."""

    thread: threading.Thread
    reason: str
    hit: Data | None = None
    returned: tuple[str, Any] | None = None
    # The thread is in library code on purpose, so steps go on there.
    in_any_code: bool = False


class _Step(NamedTuple):
    thread: threading.Thread
    start: FrameType | None
    in_any_code: bool
    greenlet: Any


class Stops:
    """Announces one stop at a time and queues the others. At a stop, all threads are suspended."""

    def __init__(self, probes: Probes, announce: Callable[[Data], None], debugpy: str) -> None:
        self.current: ThreadStop | None = None
        self.limits: values.Limits | None = None
        self._probes = probes
        self._announce = announce
        self._changed = threading.Condition()
        self._parked: dict[int | None, FrameType] = {}
        self._parked_greenlets: dict[int | None, Any] = {}
        self._hits: dict[int, Data] = {}
        self._queue: deque[ThreadStop] = deque()
        self._step: _Step | None = None
        self._latest: threading.Thread | None = None
        self._calls: deque[FrameType] = deque(maxlen=2)
        self._is_closed = False
        self._debugpy = debugpy
        self._engine: Engine | None = None

    @property
    def has_an_engine(self) -> bool:
        return self._engine is not None

    @property
    def engine(self) -> Engine:
        """The engine, which starts on first use, so that a program that is only traced has none."""
        if self._engine is None:
            engine.load(self._debugpy)
            engine.hide_this_thread()
            self.start_engine()
        assert self._engine is not None
        return self._engine

    def start_engine(self) -> None:
        self._engine = Engine(self._on_suspend, self._decide, self._on_raise)
        self._engine.start()

    def close_engine(self) -> None:
        """For a program that never stops. The engine starts again if it is needed."""
        running, self._engine = self._engine, None
        if running:
            running.close()

    def stack_of(self, thread: threading.Thread) -> list[FrameType]:
        top = self._parked.get(thread.ident) or sys._current_frames().get(thread.ident or 0)
        return frames.stack_from(top)

    def is_parked(self, thread: threading.Thread) -> bool:
        return thread.ident in self._parked

    def innermost(self, thread: threading.Thread, stack: list[FrameType]) -> int:
        """The frame that is meant when none is named."""
        if self.current and self.current.thread is thread and self.current.in_any_code:
            return 0
        return next((at for at, each in enumerate(stack) if frames.is_users(each)), 0)

    def pause(self) -> None:
        suspend_all = self.engine.suspend_all
        with self._changed:
            if self.current:
                return
            threads = engine.known_threads()
            busy = [x for x in threads if any(map(frames.is_users, self.stack_of(x)))]
            thread = self._latest if self._latest in threads else (busy or threads)[0]
            assert thread is not None
            self.current = ThreadStop(thread, "pause")
            self._step = None
            suspend_all(None)
            self._changed.wait_for(lambda: self.is_parked(thread), _PAUSING_S)
            self._show(self.current)

    def resume(self, action: str) -> None:
        with self._changed:
            current, self.current = self.current, None
            if self._queue:
                self._show(self._queue.popleft())
                return
            if current is None:
                return
            stepping = current.thread if action != "continue" else None
            self.engine.prepare_for(stepping is not None)
            for thread in engine.all_threads():
                if thread is not stepping:
                    self.engine.resume(thread)
            if stepping:
                self._begin_step(current, action)
            self._changed.notify_all()

    def describe(self, limits: values.Limits | None) -> Data:
        if (stop := self.current) is None:
            raise RequestError("not_stopped", "the program is running", "Pause it")
        thread, stack = stop.thread, self.stack_of(stop.thread)
        at = self.innermost(thread, stack)
        shown = stack[: at + 1 if stop.reason == "step" else at + _DEPTH]
        described = frames.describe_all([(each, None) for each in shown], None)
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
            self.current = None
            self._calls.clear()
            if self._engine:
                self._engine.close()
            self._changed.notify_all()

    def forget_other_threads(self) -> None:
        """Make a new lock in the child of a fork, where the holder of the old may not exist."""
        self._changed = threading.Condition()

    def _begin_step(self, current: ThreadStop, action: str) -> None:
        thread, stack = current.thread, self.stack_of(current.thread)
        greenlet = self._parked_greenlets.get(thread.ident)
        self._step = _Step(thread, stack[0] if stack else None, current.in_any_code, greenlet)
        if not self.is_parked(thread):
            # It is still to stop at its next line, and that will be the step.
            return
        in_a_library = self.innermost(thread, stack) > 0
        self.engine.resume(thread, "into" if in_a_library else action, current.in_any_code)

    def _decide(self, tag: Any, frame: FrameType) -> bool:
        probes = self._probes
        return self._keep(probes.at_call(frame) if tag is True else probes.at_line(tag, frame))

    def _on_raise(self, frame: FrameType, raised: Any) -> bool:
        _kind, error, traceback = raised
        step = self._step
        is_stepping = step and step.thread.ident == threading.get_ident()
        if step and is_stepping and _has_unwound(step.start, frame, traceback):
            self.engine.step_to_any_line(step.thread)
        is_here = traceback.tb_frame is frame
        return is_here and self._keep(self._probes.at_raise(frame, error, traceback.tb_next))

    def _keep(self, hit: Data | None) -> bool:
        if hit:
            self._hits[threading.get_ident()] = hit
        return hit is not None

    def _on_suspend(
        self,
        thread: threading.Thread,
        frame: FrameType,
        event: str,
        value: Any,
        proceed: Callable[[], None],
    ) -> None:
        with self._changed:
            if self._steps_in_another_greenlet(thread) and thread.ident not in self._hits:
                self.engine.keep_stepping(thread)
                return
            self._parked[thread.ident] = frame
            self._parked_greenlets[thread.ident] = greenlets.current()
            try:
                stop = None if self._is_closed else self._explain(thread, frame, event, value)
                if stop and self.current:
                    self._queue.append(stop)
                elif stop:
                    self._show(stop)
                self._changed.notify_all()
                self._changed.wait_for(lambda: self.current is None)
            finally:
                del self._parked[thread.ident], self._parked_greenlets[thread.ident]
                if self.engine.is_suspended(thread):
                    self._resume_thread(thread)
            proceed()

    def _steps_in_another_greenlet(self, thread: threading.Thread) -> bool:
        """A step stays in its greenlet, unless that has ended."""
        step = self._step
        if self._is_closed or step is None or step.thread is not thread or step.greenlet is None:
            return False
        return step.greenlet is not greenlets.current() and not greenlets.has_ended(step.greenlet)

    def _resume_thread(self, thread: threading.Thread) -> None:
        step = self._step
        is_stepping = step is not None and step.thread is thread and not self._is_closed
        self.engine.resume(thread, "into" if is_stepping else "")

    def _explain(
        self, thread: threading.Thread, frame: FrameType, event: str, value: Any
    ) -> ThreadStop | None:
        if hit := self._hits.pop(threading.get_ident(), None):
            return ThreadStop(thread, "probe", hit, in_any_code=not frames.is_users(frame))
        step = self._step
        if step is None or step.thread is not thread:
            # A program with its own debugpy can also stop itself.
            if self.engine.was_asked_to_suspend(thread) or self.current or step:
                return None
            return ThreadStop(thread, "pause")
        in_any_code = step.in_any_code and not frames.is_users(frame)
        if not frames.is_users(frame) and not in_any_code:
            return None
        start = step.start
        returned = None
        if event == "return" and start and start is not frame and _has_returned(start):
            returned = f"{frames.function_name(start)}()", value
        return ThreadStop(thread, "step", None, returned, in_any_code)

    def _show(self, stop: ThreadStop) -> None:
        self.current = stop
        self._step = None
        self._latest = stop.thread
        self.engine.suspend_all(stop.thread)
        self._announce(self.describe(self.limits))


def _has_unwound(start: FrameType | None, frame: FrameType, traceback: Any) -> bool:
    while traceback is not None and traceback.tb_frame is not start:
        traceback = traceback.tb_next
    return traceback is not None and frame is not start


def _has_returned(frame: FrameType) -> bool:
    """Whether the frame was left by `return`, and not by an exception or a `yield`."""
    return opcode.opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN_")
