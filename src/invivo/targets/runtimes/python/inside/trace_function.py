"""Gives threads a trace function beside the program's own, for Python 3.10 and 3.11.

`sys.settrace` serves only its own thread, and has room for one function. So the agent's is written
into each thread's state, and passes every event on to the one that it found there.
"""

from __future__ import annotations

import ctypes
import itertools
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from ctypes import c_int, c_size_t, c_void_p, py_object
from types import FrameType
from typing import Any

# It gets the frame, the event, its argument, and whether the program has a trace function too.
Handler = Callable[[FrameType, str, Any, bool], None]

_EVENTS = {"call": 0, "exception": 1, "line": 2, "return": 3, "opcode": 7}
_C_TRACE_FUNCTION = ctypes.PYFUNCTYPE(c_int, py_object, py_object, c_int, py_object)
_IS_310 = sys.version_info < (3, 11)
_TRACING = 1 if _IS_310 else 255


def _api(name: str, result: Any, *arguments: Any) -> Any:
    """With `PYFUNCTYPE`, a call keeps the GIL."""
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_own_state = _api("PyThreadState_Get", c_void_p)
_interpreter = _api("PyInterpreterState_Get", c_void_p)
_first_state = _api("PyInterpreterState_ThreadHead", c_void_p, c_void_p)
_next_state = _api("PyThreadState_Next", c_void_p, c_void_p)
incref, decref = _api("Py_IncRef", None, py_object), _api("Py_DecRef", None, py_object)


class _State(ctypes.Structure):
    """The start of `PyThreadState`. `cframe[0]` is its `use_tracing`."""

    _fields_ = (
        ("links", c_void_p * (4 if _IS_310 else 3)),
        ("counters", c_int * (4 if _IS_310 else 7)),
        ("cframe", ctypes.POINTER(c_int if _IS_310 else ctypes.c_uint8)),
        ("c_profilefunc", c_size_t),
        ("c_tracefunc", c_size_t),
        ("c_profileobj", c_size_t),
        ("c_traceobj", c_size_t),
    )


class _Tracer:
    """The trace function of one thread. `function` and `theirs` were in its state before."""

    def __init__(self, owner: TraceFunctions, function: int, theirs: Any) -> None:
        self.function, self.theirs = function, theirs
        self._owner = owner
        self._forward = _C_TRACE_FUNCTION(function) if function else None

    def __call__(self, frame: FrameType, event: str, value: Any) -> None:
        owner = self._owner
        if self._forward is None:
            owner.handle(frame, event, value, False)
        elif frame.f_globals is not globals():
            owner.handle(frame, event, value, True)
            if event != "opcode" or not owner.wants_opcodes(frame):
                try:
                    self._forward(self.theirs, frame, _EVENTS[event], value)
                except ctypes.ArgumentError:
                    # That is how ctypes says that it had no room to pass the arguments.
                    raise RecursionError("maximum recursion depth exceeded") from None
                finally:
                    # It may have removed itself, and this one with it.
                    owner.cover_this_thread()


class TraceFunctions:
    """Sets and removes the agent's trace function. The thread that makes this never gets one.

    `call_hidden` runs a function where no trace function sees it.
    """

    def __init__(
        self,
        handle: Handler,
        wants_opcodes: Callable[[FrameType], bool],
        call_hidden: Callable[[Callable[[], None]], None],
    ) -> None:
        self.handle, self.wants_opcodes = handle, wants_opcodes
        self.is_on = False
        self._call_hidden = call_hidden
        self._own = _own_state()
        self._replaced: dict[str, tuple[Any, Any]] = {}
        # The C side of `setprofile` calls its object for every event, and leaves `f_trace` alone.
        sys.setprofile(_ignore)
        state = _State.from_address(self._own)
        self._trampoline, is_known = state.c_profilefunc, state.c_profileobj == id(_ignore)
        sys.setprofile(None)
        if not is_known:
            raise NotImplementedError("this interpreter's thread state has an unknown layout")

    def turn_on(self) -> None:
        if not self.is_on:
            self.is_on = True
            self._replace_functions_of_sys()
        for address in [*_states()]:
            self._cover(address)

    def turn_off(self) -> None:
        if self.is_on:
            self.is_on = False
            for address in [*_states()]:
                _uncover(address)
            for name, (original, ours) in self._replaced.items():
                if getattr(sys, name) is ours:
                    setattr(sys, name, original)

    def cover_this_thread(self) -> None:
        if self.is_on and type(_gettrace()) is not _Tracer:
            self._cover(_own_state())

    def before_replacement(self) -> bool:
        """C code is about to replace this thread's function. Returns whether it will be back."""

        def once(_frame: FrameType, _event: str, _value: object) -> None:
            sys.setprofile(None)
            self.cover_this_thread()

        profiler = sys.getprofile()
        if profiler is None:
            sys.setprofile(once)
        return profiler is None or getattr(profiler, "__code__", None) is once.__code__

    def _cover(self, address: int) -> None:
        state = _State.from_address(address)
        if address == self._own or (found := _read(address, state)) is None:
            return
        function, theirs = found
        if type(theirs) is not _Tracer:
            tracer = _Tracer(self, function, theirs)
        elif function != self._trampoline:
            # The program has saved the agent's function, and set it again.
            tracer = _Tracer(self, theirs.function, theirs.theirs)
        else:
            return
        _write(address, state, theirs, self._trampoline, tracer)

    def _replace_functions_of_sys(self) -> None:
        settrace, gettrace = sys.settrace, sys.gettrace

        def set_theirs(function: Any) -> None:
            settrace(function)
            self._call_hidden(self._cover_after_settrace)

        def get_theirs() -> Any:
            found: Any = gettrace()
            return found.theirs if found.__class__ is _Tracer else found

        self._replaced = {"settrace": (settrace, set_theirs), "gettrace": (gettrace, get_theirs)}
        vars(sys).update(settrace=set_theirs, gettrace=get_theirs)

    def _cover_after_settrace(self) -> None:
        if self.is_on:
            self._cover(_own_state())


_gettrace = sys.gettrace


def _ignore(_frame: FrameType, _event: str, _value: object) -> None:
    return None


def _states() -> Iterator[int]:
    """The address of each thread's state. Unpacking this runs only C, and so keeps the GIL."""
    seen: list[int] = []
    walk = itertools.chain(map(_first_state, [_interpreter()]), map(_next_state, seen))
    return itertools.chain(filter(None, map(seen.append, itertools.takewhile(bool, walk))), seen)


# A thread's state is freed as it ends. The GIL changes hands only at a call or a jump, so there
# is none between the check that a state exists and its use.


def _read(address: int, state: _State) -> tuple[int, Any] | None:
    """The thread's trace function and its object, or None if the thread has ended."""
    slot, states = py_object.from_address(address + _State.c_traceobj.offset), _states()
    if address in [*states]:
        function = state.c_tracefunc
        try:
            return function, slot.value
        except ValueError:
            return function, None
    return None


def _write(address: int, state: _State, old: Any, function: int, new: Any) -> None:
    """Replace the thread's trace function, unless its object is no longer `old`."""
    before, after = (0 if each is None else id(each) for each in (old, new))
    flag, states = _TRACING if function or state.c_profilefunc else 0, _states()
    unused = new
    incref(new)
    # A thread that is being made has no `cframe` yet.
    with suppress(ValueError):
        if address in [*states] and state.c_traceobj == before:
            state.cframe[0], state.c_tracefunc, state.c_traceobj = flag, function, after
            unused = old
    if unused is not None:
        decref(unused)


def _uncover(address: int) -> None:
    state = _State.from_address(address)
    if (found := _read(address, state)) and type(tracer := found[1]) is _Tracer:
        _write(address, state, tracer, tracer.function, tracer.theirs)
