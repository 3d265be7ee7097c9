"""Tracing before Python 3.12."""

from __future__ import annotations

import contextlib
import itertools
import opcode
import sys
import threading
from types import FrameType
from typing import Any

from .objects import RequestError, is_a
from .tracing import OpenCall, Tracing, describe

_RETURN, _YIELD = opcode.opmap["RETURN_VALUE"], opcode.opmap["YIELD_VALUE"]
_RESUME, _YIELD_FROM = opcode.opmap.get("RESUME"), opcode.opmap.get("YIELD_FROM")
_RERAISE, _RAISE = opcode.opmap["RERAISE"], opcode.opmap["RAISE_VARARGS"]
# These raise the exception that is being handled. In 3.11, `RERAISE 1` only tidies up after one.
_RAISING_AGAIN = {(_RAISE, 0), (_RERAISE, 0), (_RERAISE, 2 if _RESUME else 1)}
_SUSPENDS = 0x20 | 0x80 | 0x200
# pydevd puts one in its place that complains.
_settrace = sys.settrace
_THREAD_STATE_WORDS = 32


class Profiling:
    """Follows calls with a profile function, since the debugger has the trace function."""

    def __init__(self, tracing: Tracing) -> None:
        if threading.getprofile() is not None:
            raise RequestError("busy", "the program has a profiler", "Use a probe with `show`")
        self._tracing: Tracing | None = tracing
        _profile_all_threads(self._handle_event)
        threading.setprofile(self._handle_event)

    def restart(self) -> None:
        """Nothing to do: the profile function sees every call."""

    def close(self) -> None:
        """Stop tracing. Each thread removes the functions at its next call."""
        self._tracing = None
        threading.setprofile(None)

    def _handle_event(self, frame: FrameType, event: str, value: object) -> None:
        tracing = self._tracing
        try:
            if tracing is None:
                sys.setprofile(None)
                if sys.gettrace() is _ignore:
                    _settrace(None)
            elif event == "call":
                # Nearly every call ends here.
                known = tracing.codes.get(id(frame.f_code))
                if not known or known[1] or (tracing.open and id(frame) in tracing.open):
                    _on_call(tracing, frame)
            elif tracing.open and event == "return" and (call := tracing.open.get(id(frame))):
                _on_return(tracing, call, frame, value)
        except Exception:
            # It would be raised in the program.
            return


def _on_call(tracing: Tracing, frame: FrameType) -> None:
    traced = tracing.traced(frame)
    if traced and _is_new(frame):
        tracing.begin(frame, traced)
    elif id(frame) in tracing.open:
        tracing.resume(frame)
    if (call := tracing.open.get(id(frame))) is None:
        return
    call.raised_at = None
    # Only a trace function is shown an exception.
    if sys.gettrace() is None:
        _settrace(_ignore)
    if not isinstance(frame.f_trace, _Listener):
        frame.f_trace = _Listener(call, frame.f_trace)


def _on_return(tracing: Tracing, call: OpenCall, frame: FrameType, value: object) -> None:
    code, at = frame.f_code.co_code, frame.f_lasti
    yields = code[at] == _YIELD or (at + 2 < len(code) and code[at + 2] == _YIELD_FROM)
    if code[at] == _RETURN:
        tracing.returned(frame, value)
    elif yields and (value is not None or at != call.raised_at):
        tracing.suspend(frame)
    else:
        tracing.raised(frame, call.raised)


def _is_new(frame: FrameType) -> bool:
    code, at = frame.f_code.co_code, frame.f_lasti
    return at < 0 if _RESUME is None else (code[at], code[at + 1]) == (_RESUME, 0)


def _ignore(frame: FrameType, event: str, value: object) -> None:
    return None


class _Listener:
    """A frame's trace function. It passes everything on to the debugger's, if there is one."""

    def __init__(self, call: OpenCall, inner: Any) -> None:
        self._call, self._inner = call, inner

    def __call__(self, frame: FrameType, event: str, value: Any) -> Any:
        with contextlib.suppress(Exception):
            self._handle_event(frame, event, value)
        if self._inner is not None and event != "opcode":
            self._inner = self._inner(frame, event, value) or self._inner
        return self

    def _handle_event(self, frame: FrameType, event: str, value: Any) -> None:
        call, at = self._call, frame.f_lasti
        if event == "exception":
            # The end of what is awaited shows as a StopIteration.
            if not (frame.f_code.co_flags & _SUSPENDS and is_a(value[1], StopIteration)):
                call.raised = describe(value[1]) if call.is_recorded else {}
                call.raised_at = at
                # An exception that is raised again makes no event, so its instruction must.
                frame.f_trace_opcodes = call.is_recorded
        elif frame.f_trace_opcodes:
            handled = sys.exc_info()[1]
            if handled is None and event == "line":
                frame.f_trace_opcodes = False
            elif handled is not None and tuple(frame.f_code.co_code[at : at + 2]) in _RAISING_AGAIN:
                call.raised = describe(handled)


def _profile_all_threads(function: Any) -> None:
    """Set every thread's profile function, through the C API and the C side of `setprofile`."""
    import ctypes

    def bound(name: str, count: int) -> Any:
        prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, *[ctypes.c_void_p] * count)
        return prototype((name, ctypes.pythonapi))

    own = bound("PyThreadState_Get", 0)()
    words = (ctypes.c_size_t * _THREAD_STATE_WORDS).from_address(own)
    sys.setprofile(_ignore)
    at = list(words).index(id(_ignore))
    trampoline = words[at - 2]
    sys.setprofile(None)
    set_profile, following = bound("_PyEval_SetProfile", 3), bound("PyThreadState_Next", 1)
    first = bound("PyInterpreterState_ThreadHead", 1)
    interpreter = bound("PyInterpreterState_Get", 0)()
    # A thread's state is freed as it ends. Built-ins that call only C never give up the GIL.
    states: list[int] = []
    walk = itertools.chain(map(first, [interpreter]), map(following, states))
    listing = map(states.append, itertools.takewhile(bool, walk))
    others = filter(own.__ne__, states)
    setting = map(set_profile, others, itertools.repeat(trampoline), itertools.repeat(id(function)))
    list(itertools.chain(listing, setting))
