"""Runs the program's code in a stopped thread, and interrupts it at a time limit.

In the main thread a signal does that, and also ends a wait. Python gives no other thread signals.
Those get an asynchronous exception, which is raised only once the thread is back in Python code.
"""

from __future__ import annotations

import contextlib
import ctypes
import re
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from . import calling, engine, failures, frames, objects, threads, values
from .objects import RefusedError
from .unpatched import thread, threading, time

# `signal` would wrap each number in an enum, and gevent patches it.
_signal: Any = __import__("_signal")
# Few programs use this one, and its timer also fires while C code keeps the interpreter's lock.
_SIGNAL = getattr(_signal, "SIGVTALRM", None)
_GRACE_S = 2
# Time for the `finally` blocks of the interrupted code, before it is interrupted again.
_REPEAT_S = 0.5
_POLL_S = 0.05
_TAKES_A_LOCK = re.compile(r"^\s*with\b|\.(?:acquire|__enter__)\(\)")

# The threads whose call has not returned.
busy: set[int] = set()


class TimeLimit(BaseException):
    """Raised in the called code. Like KeyboardInterrupt, `except Exception` does not catch it."""


class LimitedCall:
    """One call. The stopped thread does `run`, while the agent's thread does `wait`."""

    def __init__(
        self, function: Callable[[], Any], ident: int, seconds: float, limits: values.Limits
    ) -> None:
        self._function, self._ident, self._seconds, self._limits = function, ident, seconds, limits
        self._value: dict[str, Any] = {}
        self._sending = threading.Lock()
        self._has_started = self._is_over = self._takes_signals = self._is_late = False
        self._done = threading.Event()
        self._next_interruption = time.monotonic() + seconds
        busy.add(ident)

    def run(self) -> None:
        try:
            with self._signal_handler():
                result = self._outcome()
            self._value = self._rendered(*result)
        finally:
            busy.discard(self._ident)
            self._done.set()

    def wait(self) -> dict[str, Any]:
        if not self._done.wait(self._seconds):
            self._interrupt_until(time.monotonic() + _GRACE_S)
        if self._done.is_set():
            return self._value
        place = _place(sys._current_frames().get(self._ident))
        thread.start_new_thread(self._keep_interrupting, ())
        if self._takes_signals:
            why = "it catches the interruption, or is in C code that ignores signals"
        else:
            why = "in this thread Python interrupts no wait, no C code, and no bare `except`"
        note = (
            f"it still runs after {self._seconds:g} s{place}: {why}. The program is at the same "
            "stop, and `continue` works; this thread goes on once the call has ended"
        )
        return values.error_value(RefusedError(note))

    # In the stopped thread

    def _outcome(self) -> tuple[Any, BaseException | None]:
        try:
            try:
                self._has_started = True
                return self._function(), None
            finally:
                self._is_over = True
                self._withdraw()
        except BaseException as error:
            self._withdraw()
            return None, error

    def _withdraw(self) -> None:
        """No interruption must be left for the program's own code."""
        try:
            with self._sending:
                _raise_in(self._ident, None)
        except TimeLimit:
            self._withdraw()

    @contextlib.contextmanager
    def _signal_handler(self) -> Any:
        # A handler that C code has set shows as None, and could not be put back.
        old = _signal.getsignal(_SIGNAL) if _SIGNAL and threads.is_main() else None
        if old is not None and _SIGNAL in _signal.pthread_sigmask(_signal.SIG_BLOCK, ()):
            old = None
        try:
            if old is not None:
                _signal.signal(_SIGNAL, self._on_signal)
        except ValueError:
            old = None
        if old is None:
            yield
            return
        timer = _signal.setitimer(_signal.ITIMER_VIRTUAL, self._seconds, _POLL_S)
        self._takes_signals = True
        try:
            yield
        finally:
            _signal.setitimer(_signal.ITIMER_VIRTUAL, 0)
            # This discards one that is on its way, which by default would end the process.
            _signal.signal(_SIGNAL, _signal.SIG_IGN)
            _signal.signal(_SIGNAL, old)
            _signal.setitimer(_signal.ITIMER_VIRTUAL, *timer)

    def _on_signal(self, _number: int, _frame: object) -> None:
        if self._claim_an_interruption():
            raise TimeLimit

    def _claim_an_interruption(self) -> bool:
        now = time.monotonic()
        if not self._has_started or self._is_over or now < self._next_interruption:
            return False
        self._next_interruption, self._is_late = now + _REPEAT_S, True
        return True

    def _rendered(self, result: Any, error: BaseException | None) -> dict[str, Any]:
        if error is None and not self._is_late:
            return values.render("", result, self._limits)
        places = failures.places(error) if error else []
        frame, line = next((x for x in places if frames.is_users(x[0])), (None, None))
        if self._is_late:
            note = f"it ran for over {self._seconds:g} s, and was interrupted{_place(frame, line)}"
            return values.error_value(RefusedError(f"{note}; what it did until then stays done"))
        assert error is not None
        message = failures.message_of(error, 200)
        note = f"it raised {objects.type_name(error)}{_place(frame, line)}: {message}"
        return values.error_value(RefusedError(note.removesuffix(": ")))

    # In the agent's threads

    def _keep_interrupting(self) -> None:
        threads.hidden.add(ident := thread.get_ident())
        try:
            with engine.muting():
                self._interrupt_until(float("inf"))
        finally:
            threads.hidden.discard(ident)

    def _interrupt_until(self, deadline: float) -> None:
        while not self._done.is_set() and time.monotonic() < deadline:
            self._interrupt()
            self._done.wait(_POLL_S)

    def _interrupt(self) -> None:
        # The exception would come just after it got the lock, which then nothing releases.
        if not self._takes_signals and _waits_for_a_lock(sys._current_frames().get(self._ident)):
            return
        with self._sending:
            if self._takes_signals and not self._is_over:
                _signal.pthread_kill(self._ident, _SIGNAL)
            elif self._claim_an_interruption():
                _raise_in(self._ident, TimeLimit)


def _raise_in(ident: int, kind: type | None) -> None:
    """With None, it withdraws an exception that has not been raised yet."""
    given = kind and ctypes.py_object(kind)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(ident), given)


def _waits_for_a_lock(frame: FrameType | None) -> bool:
    # `Condition.wait` acquires a lock that is only its own.
    if frame is None or frame.f_code.co_name == "wait":
        return False
    try:
        with open(frame.f_code.co_filename, errors="replace", encoding="utf-8") as file:
            return bool(_TAKES_A_LOCK.search(file.readlines()[frame.f_lineno - 1]))
    except (OSError, IndexError, TypeError):
        return False


def _place(frame: FrameType | None, line: int | None = None) -> str:
    """The innermost of the user's frames that the expression has called."""
    while frame is not None and frame.f_code.co_filename != calling.FILE:
        if frames.is_users(frame):
            file = re.split(r"[/\\]", frame.f_code.co_filename)[-1]
            return f" in {frames.function_name(frame)} ({file}:{line or frame.f_lineno})"
        frame = frame.f_back
    return ""
