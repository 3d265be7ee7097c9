"""Joins the engine to the probes, the trace and the stops."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import CodeType, FrameType, TracebackType
from typing import Any, NamedTuple

from . import frames, tracing
from .engine import Engine, Interest
from .names import Traced
from .probes import Plan, Probes
from .stops import Stops
from .unpatched import thread
from .values import Limits
from .watches import Action

Data = dict[str, Any]

_MAX_CODES = 200_000


class _Wanted(NamedTuple):
    # It is held, so that no other code can have its id.
    code: CodeType
    interest: Interest
    plan: Plan
    traced: Traced | None


class Debugger:
    """The `Listener` of the engine, which starts on first use."""

    def __init__(self, send: Callable[[Data], None]) -> None:
        self.send = send
        self.probes = Probes(self)
        self.stops = Stops(lambda stop: send({"event": "stop", "stop": stop}), self._update)
        self.tracing: tracing.Tracing | None = None
        # While the program has yet to start, all changes are applied together.
        self.is_held = False
        self._engine: Engine | None = None
        self._is_closed = False
        self._wanted: dict[int, _Wanted] = {}
        self._notes: set[str] = set()
        # For each thread that stopped at a line event: the frame and offset of that instruction.
        self._stopped_at: dict[int, tuple[int, int]] = {}

    def change_probes(self, probes: list[Data], may_stop: bool, limits: Limits) -> None:
        if self.probes.replace(probes, may_stop, limits, self.stops.current_frame()):
            self.refresh()

    def change_trace(self, selectors: list[Data], settings: Data) -> None:
        traces = self.tracing or tracing.Tracing(self.send, settings)
        if selectors:
            traces.choose(selectors)
        self.tracing = traces if selectors else None
        self.refresh()
        traces.send_stats()

    def refresh(self) -> None:
        """Apply a change of the probes or the trace."""
        self._wanted = {}
        if not self.is_held and (self._engine or not self.is_idle):
            self.started_engine().refresh()

    def started_engine(self) -> Engine:
        """The first call must be from the agent's own thread."""
        if self._engine is None:
            self._engine = _Engine(self)
        return self._engine

    def after_fork(self) -> None:
        self.stops.forget_other_threads()
        if self._engine:
            self._engine.after_fork()

    def close(self) -> None:
        self._is_closed = True
        self.stops.close()
        self.probes.close()
        self.tracing, self._wanted = None, {}
        if self._engine:
            self._engine.close()

    def note(self, text: str) -> None:
        if text not in self._notes:
            self.send({"event": "note", "text": text})
            self._notes.add(text)

    def in_the_program(self, frame: FrameType | None, action: Action) -> None:
        """Do for the program's call into the agent what is done at a point."""

        def work() -> None:
            if frame is not None:
                action(frame)
                self._stop_if_hit(frame)

        self.started_engine().call_hidden(work)

    # As the engine's `Listener`

    @property
    def is_idle(self) -> bool:
        return not (self.probes.all or self.tracing)

    @property
    def catches(self) -> bool:
        return bool(self.probes.throwing)

    @property
    def follows_lines(self) -> bool:
        return self.stops.follows_lines

    @property
    def is_stopped(self) -> bool:
        return self.stops.current is not None

    def interest(self, code: CodeType, module: dict[str, Any]) -> Interest:
        return self._look_up(code, module).interest

    def wants_lines(self, frame: FrameType) -> bool:
        return self.stops.wants_lines(frame)

    def on_start(self, frame: FrameType, code: CodeType) -> None:
        wanted = self._look_up(code, frame.f_globals)
        if wanted.plan.on_calls:
            self.probes.at_call(wanted.plan.on_calls, frame)
            self._stop_if_hit(frame)
        if wanted.traced and (traces := self.tracing):
            traces.begin(frame, wanted.traced)

    def on_point(self, frame: FrameType, code: CodeType, offset: int) -> None:
        stopped_at = self._stopped_at.pop(thread.get_ident(), None) if self._stopped_at else None
        if stopped_at != (hash(frame), offset):
            self._act(frame, code, offset)
            self._stop_if_hit(frame)

    def on_yield(self, frame: FrameType) -> None:
        if traces := self.tracing:
            traces.suspend(frame)

    def on_return(self, frame: FrameType, value: object) -> None:
        if traces := self.tracing:
            traces.returned(frame, value)
        self.probes.at_end(frame, value, None)
        self._stop_if_hit(frame)

    def on_unwind(self, frame: FrameType, error: BaseException) -> None:
        if traces := self.tracing:
            traces.raised(frame, error)
        self.probes.at_end(frame, None, error)
        self._stop_if_hit(frame)

    def on_raise(self, frame: FrameType, error: BaseException, below: TracebackType | None) -> None:
        self.probes.at_raise(frame, error, below)
        self._stop_if_hit(frame)

    def on_line(self, frame: FrameType, code: CodeType, offset: int) -> None:
        if self._stopped_at:
            self._stopped_at.pop(thread.get_ident(), None)
        if not (self.stops.follows_lines and self.stops.holds_at_line(frame)):
            return
        # One place is one stop: a probe there does not stop again after the step that reached it.
        if is_a_step := self.stops.current is None:
            self._act(frame, code, offset)
        if not self._stop_if_hit(frame):
            self.stops.at_line(frame)
        if is_a_step and offset in self.interest(code, frame.f_globals).points:
            self._stopped_at[thread.get_ident()] = hash(frame), offset

    def on_leave(self, frame: FrameType, result: tuple[object] | None) -> None:
        self.stops.at_leave(frame, result)

    # Private

    def _update(self) -> None:
        if not self._is_closed:
            self.started_engine().update()

    def _look_up(self, code: CodeType, module: dict[str, Any]) -> _Wanted:
        table = self._wanted
        if known := table.get(id(code)):
            return known
        if len(table) >= _MAX_CODES:
            table.clear()
        plan, traced = Plan([], {}, False), None
        if not frames.is_ours(code.co_filename):
            plan = self.probes.plan(code, module)
            traced = traces.traced(code, module) if (traces := self.tracing) else None
        points = frozenset(plan.at_points)
        interest = Interest(bool(plan.on_calls or traced), points, plan.is_urgent or not points)
        table[id(code)] = found = _Wanted(code, interest, plan, traced)
        return found

    def _act(self, frame: FrameType, code: CodeType, offset: int) -> None:
        for action in self._look_up(code, frame.f_globals).plan.at_points.get(offset, ()):
            action(frame)

    def _stop_if_hit(self, frame: FrameType) -> bool:
        if hit := self.probes.take_stop():
            self.stops.at_hit(frame, hit)
        return hit is not None


# They are imported now: once the program runs, a file of the user's could shadow what they import.
_Engine: Callable[[Debugger], Engine]
if sys.version_info >= (3, 12):
    from .monitoring import Monitoring as _Engine
else:
    from .instrumenting import Instrumenting as _Engine
