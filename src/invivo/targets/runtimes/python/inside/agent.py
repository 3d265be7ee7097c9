"""The agent serves the server. When their connection ends, however it does, the program runs on."""

from __future__ import annotations

import atexit
import contextlib
import os
import re
import sys
import warnings
from collections.abc import Callable
from types import FrameType
from typing import Any

from . import engine, frames, hooks, own_debugpy, threads
from .connection import PATIENCE_S, Connection
from .debugger import Debugger
from .reading import reply_of
from .requests import Requests
from .stops import ThreadStop
from .unpatched import thread, threading

Data = dict[str, Any]

_MULTI_THREADED = re.compile(r"This process \(pid=\d+\) is multi-threaded")
_NO_FORK_WARNING = ("ignore", _MULTI_THREADED, DeprecationWarning, None, 0)
_current: Agent | None = None
_attaching = threading.Lock()


def start_with_program(settings: dict[str, str], parent: Agent | None = None) -> None:
    """Start the agent before the program or in a fork, and wait until its probes are in place."""
    threads.set_main()
    with engine.muting():
        try:
            agent = Agent(settings, is_held=True, parent=parent)
        except Exception as error:
            with contextlib.suppress(OSError):
                Connection(settings, f"{type(error).__name__}: {error}").close()
            return
        agent.released.wait()


def attach(settings: dict[str, str]) -> None:
    with _attaching, engine.muting():
        # The agent of a server that was killed may still be on its way out.
        is_taken = _current is not None and not _current.ended.wait(1)
        if is_taken or (own_debugpy.has_a_client() and "through_dap" not in settings):
            Connection(settings, "busy").close()
            return
        agent = Agent(settings, is_held=False)
        if not hooks.is_reporting():
            agent.reports = True
            hooks.report_to(lambda record: agent.send({"event": "failure", "failure": record}))


class Agent:
    """Serves the server's requests, in a thread of its own."""

    def __init__(
        self, settings: dict[str, str], is_held: bool, parent: Agent | None = None
    ) -> None:
        global _current
        self.released, self.ended = threading.Event(), threading.Event()
        self.reports = False
        self.watched: dict[int, tuple[Any, str, str]] = {}
        self._settings = settings
        self._follows_forks = is_held or "follows_forks" in settings
        self._connection = Connection(settings)
        self._debugger = Debugger(self.send)
        self._debugger.is_held = is_held
        if parent:
            self._debugger.probes.inherited = parent.watched
            self._connection.outlive_closing()
        self._requests = Requests(self._debugger)
        self._give_stops_back: Callable[[], None] | None = None
        _current = self
        # `threading` does not list this one, so no program waits for it.
        thread.start_new_thread(self._serve, ())

    def send(self, message: Data) -> None:
        with engine.muting():
            self._connection.send(message)

    def at_exit(self) -> None:
        debugger = self._debugger
        if debugger.tracing:
            debugger.tracing.send_stats()
        debugger.probes.note_what_was_missed()
        self.released.clear()
        self.send({"event": "exiting", "placements": debugger.probes.placements()})
        if "countersign" in self._settings and not self.ended.is_set():
            # An exit resets the connection, and what the server has not read is lost.
            self.released.wait(PATIENCE_S)

    def in_a_fork(self) -> None:
        self._connection.after_fork()
        self._debugger.after_fork()
        self.released, self.ended = threading.Event(), threading.Event()
        self.watched = self._debugger.probes.watched()
        self._end()
        if self._follows_forks and not _is_about_to_exec():
            start_with_program(self._settings, parent=self)

    def _hold(self, frame: FrameType) -> None:
        with engine.muting():
            self._debugger.stops.hold(frame, ThreadStop(threads.current(), "pause"))

    def _serve(self) -> None:
        ident = thread.get_ident()
        threads.hidden.add(ident)
        engine.muted.add(ident)
        try:
            if "through_dap" in self._settings:
                self._debugger.started_engine()
                self._give_stops_back = own_debugpy.take_its_stops(self._hold)
            with contextlib.suppress(OSError, ValueError):
                for message in self._connection.messages():
                    self.send({"id": message.pop("id"), **self._dispatch(**message)})
        finally:
            self._end()
            engine.muted.discard(ident)
            threads.hidden.discard(ident)

    def _dispatch(self, request: str, arguments: Data) -> Data:
        if request == "release":
            return reply_of(self._release)
        return self._requests.answer(request, arguments)

    def _release(self) -> None:
        debugger = self._debugger
        try:
            if debugger.is_held:
                debugger.is_held = False
                debugger.probes.inherited.clear()
                debugger.refresh()
        finally:
            self.released.set()

    def _end(self) -> None:
        global _current
        try:
            if self.reports:
                hooks.report_to(None)
            if self._give_stops_back:
                self._give_stops_back()
            self._debugger.close()
        finally:
            _current = None
            self._connection.close()
            self.released.set()
            self.ended.set()


def _is_about_to_exec() -> bool:
    """`subprocess` forks in Python for a `preexec_fn`, and gevent's always does."""
    names = (each.f_globals.get("__name__") for each in frames.stack_from(sys._getframe()))
    return any(each in ("subprocess", "gevent.subprocess") for each in names)


def _at_exit() -> None:
    if _current:
        with engine.muting():
            _current.at_exit()


def _before_a_fork() -> None:
    """From 3.12 on, Python warns of a fork among threads. The agent's must not be the reason."""
    filters: Any = warnings.filters
    if _NO_FORK_WARNING in filters:
        filters.remove(_NO_FORK_WARNING)
    if sys.version_info >= (3, 12) and _current and len(sys._current_frames()) == 2:
        filters.insert(0, _NO_FORK_WARNING)


def _in_a_fork() -> None:
    global _attaching
    # The threads that may hold it, or were muted, do not exist here.
    _attaching = threading.Lock()
    engine.muted.intersection_update({thread.get_ident()})
    with engine.muting():
        threads.set_main()
        if _current:
            _current.in_a_fork()


atexit.register(_at_exit)
if sys.platform != "win32":
    os.register_at_fork(before=_before_a_fork, after_in_child=_in_a_fork)
