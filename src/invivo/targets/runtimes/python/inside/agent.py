"""The agent's connection to the server. When that ends, however it does, the program runs on."""

from __future__ import annotations

import _socket
import atexit
import contextlib
import json
import os
import re
import struct
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from . import engine, frames, hooks, threads
from .objects import RefusedError, RequestError
from .requests import Requests
from .unpatched import thread, threading

Data = dict[str, Any]

_PATIENCE_S = 5
_CHUNK = 1 << 16
_NO_SIGNAL = getattr(_socket, "MSG_NOSIGNAL", 0)
_MULTI_THREADED = re.compile(r"This process \(pid=\d+\) is multi-threaded")
_NO_FORK_WARNING = ("ignore", _MULTI_THREADED, DeprecationWarning, None, 0)
_current: Agent | None = None
_attaching = threading.Lock()


def start_with_program(settings: dict[str, str]) -> None:
    """Start the agent before the program, and wait until its probes are in place."""
    had_subprocess = "subprocess" in sys.modules
    try:
        agent = Agent(settings, follows_forks=True)
    except Exception as error:
        with contextlib.suppress(OSError):
            _connect(settings, f"{type(error).__name__}: {error}").close()
        return
    if not had_subprocess:
        # pydevd imports it, and it keeps the functions of `os` and `selectors` from before a patch.
        sys.modules.pop("subprocess", None)
    agent.released.wait()


def attach(settings: dict[str, str]) -> None:
    # The agent of an attach that was cancelled may still be loading debugpy.
    with _attaching:
        # The agent of a server that was killed may still be on its way out.
        is_taken = _current is not None and not _current.ended.wait(1)
        if is_taken or (engine.has_another_client() and "through_dap" not in settings):
            _connect(settings, "busy").close()
            return
        agent = Agent(settings, follows_forks=False)
    if not hooks.is_reporting():
        agent.reports = True
        hooks.report_to(lambda record: agent.send({"event": "failure", "failure": record}))
    if "through_dap" not in settings:
        engine.forget_this_thread()


class Agent:
    """Serves the server's requests, in a thread of its own."""

    def __init__(self, settings: dict[str, str], follows_forks: bool) -> None:
        global _current
        self.released, self.ended = threading.Event(), threading.Event()
        self.reports = False
        self._settings = settings
        self._follows_forks = follows_forks
        self._sending = threading.RLock()
        only_traces = "only_traces" in settings
        if not only_traces:
            engine.load(settings["debugpy"])
        self._socket = _connect(settings)
        self._requests = Requests(self.send, settings["debugpy"])
        _current = self
        if only_traces:
            # `threading` does not list this one, so no program waits for it.
            thread.start_new_thread(self._serve, ())
            return
        serving = engine.hidden_thread(self._serve)
        self._requests.stops.start_engine()
        serving.start()

    def send(self, message: Data) -> None:
        """Send a message. A server that reads slowly holds the program up, so no hit is lost."""
        with self._sending, contextlib.suppress(OSError):
            self._socket.sendall(json.dumps(message).encode() + b"\n", _NO_SIGNAL)

    def at_exit(self) -> None:
        if tracing := self._requests.tracing:
            tracing.send_stats()
        self.released.clear()
        self.send({"event": "exiting", "placements": self._requests.placements()})
        if "countersign" in self._settings and not self.ended.is_set():
            # An exit resets the connection, and what the server has not read is lost.
            self.released.wait(_PATIENCE_S)

    def in_a_fork(self) -> None:
        self._socket.close()
        self._sending = threading.RLock()
        self._requests.stops.forget_other_threads()
        self.released, self.ended = threading.Event(), threading.Event()
        self._end()
        if self._follows_forks and not _is_about_to_exec():
            start_with_program(self._settings)

    def _serve(self) -> None:
        try:
            with contextlib.suppress(OSError, ValueError):
                for line in _lines(self._socket):
                    message = json.loads(line)
                    self.send({"id": message.pop("id"), **self._dispatch(**message)})
        finally:
            self._end()

    def _dispatch(self, request: str, arguments: Data) -> Data:
        if request == "release":
            self.released.set()
            return {}
        try:
            return {"result": getattr(self._requests, request)(**arguments)}
        except RequestError as error:
            return {"error": error.data}
        except RefusedError as error:
            code = "not_found" if error.status == "unreadable" else "unsupported"
            return {"error": RequestError(code, error.note, "Check it with `evaluate`").data}
        except Exception as error:
            what = f"the agent in the program failed with {type(error).__name__}: {error}"
            return {"error": RequestError("engine_failed", what, "Call again, or `detach`").data}

    def _end(self) -> None:
        global _current
        try:
            if self.reports:
                hooks.report_to(None)
            self._requests.trace([])
            self._requests.stops.close()
        finally:
            _current = None
            self._socket.close()
            self.released.set()
            self.ended.set()


def _is_about_to_exec() -> bool:
    """gevent starts a subprocess with `os.fork`, and closes every descriptor in the child."""
    callers = frames.stack_from(sys._getframe())
    return any(each.f_globals.get("__name__") == "gevent.subprocess" for each in callers)


def _lines(connection: _socket.socket) -> Iterator[bytes]:
    rest = b""
    while more := connection.recv(_CHUNK):
        *lines, rest = (rest + more).split(b"\n")
        yield from lines


def _connect(settings: dict[str, str], problem: str = "") -> _socket.socket:
    """gevent and eventlet patch `socket`, but not the module beneath it."""
    hello = {"event": "hello", "token": settings["token"], "pid": os.getpid(), "problem": problem}
    connection = _socket.socket(_socket.AF_INET if "countersign" in settings else _socket.AF_UNIX)
    try:
        connection.settimeout(_PATIENCE_S)
        _greet(connection, settings, json.dumps(hello).encode() + b"\n")
        connection.settimeout(None)
    except OSError:
        connection.close()
        raise
    return connection


def _greet(connection: _socket.socket, settings: dict[str, str], hello: bytes) -> None:
    """Connect, and check the server: anyone can take the address of one that is gone."""
    if "countersign" in settings:
        connection.connect(("127.0.0.1", int(settings["address"])))
        connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        connection.sendall(hello)
        # A server that is busy with other processes may take longer.
        connection.settimeout(_PATIENCE_S * 12)
        expected, received = settings["countersign"].encode(), b""
        while len(received) < len(expected) and (
            more := connection.recv(len(expected) - len(received))
        ):
            received += more
        if received != expected:
            raise PermissionError("the server is not the one that sent for the agent")
    else:
        connection.connect("\0" + settings["address"])
        credentials = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
        if struct.unpack("3i", credentials)[1] not in (0, os.geteuid()):
            raise PermissionError("the server belongs to another user")
        connection.sendall(hello)


def _at_exit() -> None:
    if _current:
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
    # The thread that may hold it does not exist here.
    _attaching = threading.Lock()
    threads.after_fork()
    engine.after_fork()
    if _current:
        _current.in_a_fork()


atexit.register(_at_exit)
if sys.platform != "win32":
    os.register_at_fork(before=_before_a_fork, after_in_child=_in_a_fork)
