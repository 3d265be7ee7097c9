"""Takes a snapshot as an exception reaches the user's code, from Python 3.12 on.

Nobody knows yet whether the program will catch it, so the time for snapshots is rationed.
"""

from __future__ import annotations

import atexit
import sys
import time

from . import frames, snapshots, values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType, TracebackType
    from typing import Any

# The id that is set aside for optimisers. Coverage tools, profilers and tracers take the others.
_TOOL = 5
# Past this many exceptions, even a callback that does nothing would slow the program.
_BURST, _RATE = 5000, 20_000
_BETWEEN_CHECKS = 250
_MAX_SITES = 10_000
# A tuple, since freezegun replaces the clocks that it finds among a module's globals.
_CLOCKS = time.monotonic, time.thread_time


class _Allowance:
    """A token bucket: it starts with `most`, and gains `rate` each second."""

    def __init__(self, most: float, rate: float) -> None:
        self._most = self._left = most
        self._rate = rate
        self._updated = _CLOCKS[0]()

    def has_some(self) -> bool:
        now = _CLOCKS[0]()
        self._left = min(self._left + (now - self._updated) * self._rate, self._most)
        self._updated = now
        return self._left > 0

    def spend(self, amount: float) -> None:
        self._left -= amount


class _Listener:
    def __init__(self, api: Any) -> None:
        self._api = api
        self._exceptions = _Allowance(_BURST, _RATE)
        self._unchecked = 0
        self._is_listening = True
        self._is_library: dict[str, bool] = {}
        self._sites: set[tuple[int, ...]] = set()
        # In seconds. What a program raises routinely must not use up the time for a failure.
        self._for_repeats = _Allowance(0.01, 0.01)
        self._for_new_sites = _Allowance(0.1, 0.03)
        self._for_assertions = _Allowance(0.1, 0.03)
        api.use_tool_id(_TOOL, "invivo")
        api.register_callback(_TOOL, api.events.RAISE, self._on_raise)
        api.register_callback(_TOOL, api.events.PY_START, self._on_first_call)
        api.set_events(_TOOL, api.events.RAISE)

    def close(self) -> None:
        self._api.set_events(_TOOL, 0)
        for event in (self._api.events.RAISE, self._api.events.PY_START):
            self._api.register_callback(_TOOL, event, None)
        self._api.free_tool_id(_TOOL)
        snapshots.forget_all()

    def listen_again(self) -> None:
        if not self._is_listening:
            self._is_listening = True
            self._api.set_events(_TOOL, self._api.events.RAISE | self._api.events.PY_START)

    def _stop_listening(self) -> None:
        self._is_listening = False
        self._api.set_events(_TOOL, self._api.events.PY_START)
        # Unseen, another exception could take the address of one that has a snapshot.
        snapshots.forget_all()

    def _on_first_call(self, code: CodeType, _offset: int) -> object:
        """A function that is new since a flood began suggests that the program has moved on."""
        try:
            if not self._is_listening and not self._is_in_a_library(code):
                self.listen_again()
        except RecursionError:
            return None
        return self._api.DISABLE

    def _on_raise(self, code: CodeType, offset: int, error: BaseException) -> None:
        """Called in each frame that the exception reaches. What this raises takes its place."""
        try:
            self._unchecked += 1
            if self._unchecked >= _BETWEEN_CHECKS and self._is_flooded():
                self._stop_listening()
            elif not self._is_in_a_library(code):
                self._arrive(sys._getframe(1), offset, error)
        except Exception as problem:
            # No call of Python code here, since the stack may be full.
            if type(problem) is not RecursionError and values.is_from_a_signal(problem):
                raise

    def _is_flooded(self) -> bool:
        count, self._unchecked = self._unchecked, 0
        if not self._exceptions.has_some():
            return True
        self._exceptions.spend(count)
        return False

    def _is_in_a_library(self, code: CodeType) -> bool:
        file = code.co_filename
        if (known := self._is_library.get(file)) is None:
            if len(self._is_library) >= _MAX_SITES:
                self._is_library.clear()
            known = self._is_library[file] = frames.is_library(file) or frames.is_ours(file)
        return known

    def _arrive(self, frame: FrameType, offset: int, error: BaseException) -> None:
        entry = frames.traceback_of(error)
        if entry is None or entry.tb_frame is not frame:
            # A loop has ended by a StopIteration, which is not raised any further.
            return
        innermost = entry
        while innermost.tb_next is not None:
            innermost = innermost.tb_next
            if frames.is_users(innermost.tb_frame):
                self._pass_on(entry, offset, error)
                return
        snapshots.forget(error)
        allowance = self._allowance_for(frame, offset, error)
        if allowance.has_some() and frames.is_users(frame):
            started = _CLOCKS[1]()
            entries = [entry] if innermost is entry else [entry, innermost]
            snapshots.begin(error).add(entries, frame.f_back)
            allowance.spend(_CLOCKS[1]() - started)

    def _pass_on(self, entry: TracebackType, offset: int, error: BaseException) -> None:
        """It can reach frames that were not its callers, such as those that await its task."""
        snapshot = snapshots.of(error)
        if snapshot and not snapshot.is_full and not snapshot.is_of(entry):
            snapshots.forget(error)
            return
        if snapshot is None or snapshot.arrive(entry) or snapshot.is_full:
            return
        allowance = self._allowance_for(entry.tb_frame, offset, error)
        if allowance.has_some():
            started = _CLOCKS[1]()
            snapshot.add([entry], entry.tb_frame.f_back)
            allowance.spend(_CLOCKS[1]() - started)

    def _allowance_for(self, frame: FrameType, offset: int, error: BaseException) -> _Allowance:
        # A helper that raises routinely for one caller may be about to fail for another.
        site = id(frame.f_code), offset, id(type(error)), id((frame.f_back or frame).f_code)
        if site in self._sites:
            return self._for_repeats
        if len(self._sites) >= _MAX_SITES:
            self._sites.clear()
        self._sites.add(site)
        return self._for_assertions if type(error) is AssertionError else self._for_new_sites


_listener: _Listener | None = None


def listen(is_wanted: bool) -> None:
    """Start or stop. It does nothing before Python 3.12, or if another tool has the id."""
    global _listener
    api = getattr(sys, "monitoring", None)
    if is_wanted and api and api.get_tool(_TOOL) is None:
        _listener = _Listener(api)
    elif _listener and not is_wanted:
        closing, _listener = _listener, None
        closing.close()


def at_a_new_test() -> None:
    if _listener:
        _listener.listen_again()


# Finalizers raise exceptions too, after this module's globals are gone.
atexit.register(listen, False)
