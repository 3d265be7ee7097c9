"""Tracing from Python 3.12 on."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from .objects import RequestError
from .tracing import Tracing, describe

# The others are those of debuggers, coverage, profilers and optimisers.
_FREE_TOOLS = (4, 3)


class Monitoring:
    """Follows calls with `sys.monitoring`. Code that is not traced is asked about only once."""

    def __init__(self, tracing: Tracing) -> None:
        api = self._api = vars(sys)["monitoring"]
        self._tracing = tracing
        self._codes: dict[int, CodeType] = {}
        self._tool = next((each for each in _FREE_TOOLS if api.get_tool(each) is None), None)
        if self._tool is None:
            what = "the program uses every free tool id of sys.monitoring"
            raise RequestError("busy", what, "Use a probe with `show`")
        api.use_tool_id(self._tool, "invivo")
        events = api.events
        self._own_events = events.PY_RETURN | events.PY_YIELD | events.PY_RESUME
        self._handlers: dict[int, Callable[..., object]] = {
            events.PY_START: self._start,
            events.PY_RETURN: tracing.returned,
            events.PY_YIELD: lambda frame, value: tracing.suspend(frame),
            events.PY_RESUME: tracing.resume,
            events.PY_THROW: lambda frame, error: tracing.resume(frame),
            events.PY_UNWIND: self._unwind,
        }
        for event, handler in self._handlers.items():
            api.register_callback(self._tool, event, _guarded(handler))
        api.set_events(self._tool, events.PY_START | events.PY_THROW | events.PY_UNWIND)

    def restart(self) -> None:
        self._api.restart_events()

    def close(self) -> None:
        self._api.set_events(self._tool, 0)
        for code in list(self._codes.values()):
            self._api.set_local_events(self._tool, code, 0)
        for event in self._handlers:
            self._api.register_callback(self._tool, event, None)
        self._api.free_tool_id(self._tool)

    def _start(self, frame: FrameType) -> object:
        if (traced := self._tracing.traced(frame)) is None:
            return self._api.DISABLE
        if id(code := frame.f_code) not in self._codes:
            self._codes[id(code)] = code
            self._api.set_local_events(self._tool, code, self._own_events)
        self._tracing.begin(frame, traced)
        return None

    def _unwind(self, frame: FrameType, error: BaseException) -> None:
        if call := self._tracing.open.get(id(frame)):
            self._tracing.raised(frame, describe(error) if call.is_recorded else {})


def _guarded(handler: Callable[..., object]) -> Callable[..., object]:
    """Wrap a handler, since its errors would be raised in the program."""

    def callback(_code: CodeType, _offset: int, *details: Any) -> object:
        try:
            return handler(sys._getframe(1), *details)
        except Exception:
            return None

    return callback
