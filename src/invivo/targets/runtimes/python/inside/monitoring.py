"""The engine from Python 3.12 on."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

from . import frames, greenlets
from .engine import Interest, Listener, guarded
from .objects import RequestError

# The ids without a purpose come first, and then that of debuggers.
_TOOLS = (4, 3, 0)
_FRAME_OF_THE_EVENT = 2


class Monitoring:
    """Gets events from `sys.monitoring`. Code of no interest is asked about only once."""

    def __init__(self, listener: Listener) -> None:
        api = self._api = vars(sys)["monitoring"]
        self._listener = listener
        self._watched: dict[int, tuple[CodeType, dict[str, Any], Interest]] = {}
        self._tool = next((each for each in _TOOLS if api.get_tool(each) is None), None)
        if self._tool is None:
            what = "the program uses every free tool id of sys.monitoring"
            raise RequestError("busy", what, "Run it without one of those tools")
        api.use_tool_id(self._tool, "invivo")
        events = self._events = api.events
        self._handlers: dict[int, Callable[..., object]] = {
            events.PY_START: self._start,
            events.PY_RESUME: self._resume,
            events.PY_THROW: self._throw,
            events.PY_YIELD: self._yield,
            events.PY_RETURN: self._return,
            events.PY_UNWIND: self._unwind,
            events.RAISE: self._raise,
            events.LINE: self._line,
            events.JUMP: self._jump,
            events.INSTRUCTION: self._instruction,
        }
        for event, handler in self._handlers.items():
            api.register_callback(self._tool, event, guarded(handler, listener))

    def refresh(self) -> None:
        for code, module, _interest in list(self._watched.values()):
            self._watch(code, module)
        if not self._listener.is_idle:
            for frame in greenlets.running_frames():
                self._watch(frame.f_code, frame.f_globals)
        self.update()

    def update(self) -> None:
        events, listener, wanted = self._events, self._listener, 0
        if not listener.is_idle:
            wanted |= events.PY_START | events.PY_RESUME | events.PY_THROW | events.PY_UNWIND
        if listener.catches:
            wanted |= events.RAISE
        if listener.follows_lines:
            wanted |= events.LINE | events.JUMP | events.PY_RETURN | events.PY_UNWIND
        self._api.set_events(self._tool, wanted)
        self._api.restart_events()

    def call_hidden(self, work: Callable[[], None]) -> None:
        guarded(work, self._listener)()

    def after_fork(self) -> None:
        """Nothing to do: it has no lock."""

    def close(self) -> None:
        self._api.set_events(self._tool, 0)
        for code, _module, _interest in list(self._watched.values()):
            self._api.set_local_events(self._tool, code, 0)
        for event in self._handlers:
            self._api.register_callback(self._tool, event, None)
        self._api.free_tool_id(self._tool)

    def _watch(self, code: CodeType, module: dict[str, Any]) -> Interest:
        interest, known = self._listener.interest(code, module), self._watched.get(id(code))
        if interest != (known[2] if known else Interest()):
            events, wanted = self._events, 0
            if interest.calls:
                wanted |= events.PY_RETURN | events.PY_YIELD
            if interest.points:
                wanted |= events.INSTRUCTION | events.LINE
            self._api.set_local_events(self._tool, code, wanted)
            # Only now, or another thread could take the code for done and run past its points.
            self._watched[id(code)] = code, module, interest
        return interest

    def _interest(self, code: CodeType) -> Interest:
        known = self._watched.get(id(code))
        return known[2] if known else Interest()

    def _start(self, code: CodeType, _offset: int) -> object:
        frame = sys._getframe(_FRAME_OF_THE_EVENT)
        if not self._watch(code, frame.f_globals).calls:
            return self._api.DISABLE
        self._listener.on_start(frame, code)
        return None

    def _resume(self, code: CodeType, _offset: int) -> object:
        """A generator may be older than the interest in its code."""
        self._watch(code, sys._getframe(_FRAME_OF_THE_EVENT).f_globals)
        return self._api.DISABLE

    def _throw(self, code: CodeType, _offset: int, _error: BaseException) -> None:
        self._watch(code, sys._getframe(_FRAME_OF_THE_EVENT).f_globals)

    def _yield(self, _code: CodeType, _offset: int, _value: object) -> None:
        self._listener.on_yield(sys._getframe(_FRAME_OF_THE_EVENT))

    def _return(self, code: CodeType, _offset: int, value: object) -> object:
        frame, listener = sys._getframe(_FRAME_OF_THE_EVENT), self._listener
        if follows_calls := self._interest(code).calls:
            listener.on_return(frame, value)
        if listener.follows_lines:
            listener.on_leave(frame, (value,))
        return None if follows_calls or listener.wants_lines(frame) else self._api.DISABLE

    def _unwind(self, code: CodeType, _offset: int, error: BaseException) -> None:
        if id(code) in self._watched:
            self._listener.on_unwind(sys._getframe(_FRAME_OF_THE_EVENT), error)
        if self._listener.follows_lines:
            self._listener.on_leave(sys._getframe(_FRAME_OF_THE_EVENT), None)

    def _raise(self, _code: CodeType, _offset: int, error: BaseException) -> None:
        frame = sys._getframe(_FRAME_OF_THE_EVENT)
        traceback = frames.traceback_of(error)
        # The end of a generator is announced as a StopIteration that was never raised.
        if traceback is not None and traceback.tb_frame is frame:
            self._listener.on_raise(frame, error, traceback.tb_next)

    def _line(self, code: CodeType, _line: int) -> object:
        frame = sys._getframe(_FRAME_OF_THE_EVENT)
        self._listener.on_line(frame, code, frame.f_lasti)
        is_wanted = frame.f_lasti in self._interest(code).points
        return None if is_wanted or self._listener.wants_lines(frame) else self._api.DISABLE

    def _jump(self, code: CodeType, offset: int, target: int) -> object:
        """A loop on one line makes no line events, and must hold at a stop all the same."""
        frame = sys._getframe(_FRAME_OF_THE_EVENT)
        if target > offset or not self._listener.wants_lines(frame):
            return self._api.DISABLE
        if self._listener.is_stopped:
            self._listener.on_line(frame, code, -1)
        return None

    def _instruction(self, code: CodeType, offset: int) -> object:
        frame = sys._getframe(_FRAME_OF_THE_EVENT)
        if offset not in self._listener.interest(code, frame.f_globals).points:
            return self._api.DISABLE
        self._listener.on_point(frame, code, offset)
        return None
