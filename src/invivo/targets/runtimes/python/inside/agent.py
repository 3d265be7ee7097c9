"""The agent's connection to the server. When that ends, however it does, the program runs on."""

from __future__ import annotations

import _thread
import atexit
import contextlib
import json
import os
import socket
import struct
import sys
import threading
from typing import Any

from . import engine, hooks
from .objects import RefusedError, RequestError
from .requests import Requests

Data = dict[str, Any]

_PATIENCE_S = 5
_NO_SIGNAL = getattr(socket, "MSG_NOSIGNAL", 0)
_current: Agent | None = None
_attaching = threading.Lock()


def start_with_program(settings: dict[str, str]) -> None:
    """Start the agent before the program, and wait until its probes are in place."""
    try:
        agent = Agent(settings, follows_forks=True)
    except Exception as error:
        with contextlib.suppress(OSError), _connect(settings, f"{type(error).__name__}: {error}"):
            return
        return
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
            _thread.start_new_thread(self._serve, ())
            return
        thread = threading.Thread(target=self._serve, name="invivo", daemon=True)
        engine.hide(thread)
        self._requests.stops.start_engine()
        thread.start()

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
        os.close(self._socket.detach())
        self._sending = threading.RLock()
        self._requests.stops.forget_other_threads()
        self.released, self.ended = threading.Event(), threading.Event()
        self._end()
        if self._follows_forks:
            start_with_program(self._settings)

    def _serve(self) -> None:
        try:
            with contextlib.suppress(OSError, ValueError), self._socket.makefile("rb") as lines:
                for line in lines:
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


def _connect(settings: dict[str, str], problem: str = "") -> socket.socket:
    hello = {"event": "hello", "token": settings["token"], "pid": os.getpid(), "problem": problem}
    connection = socket.socket(socket.AF_INET if "countersign" in settings else socket.AF_UNIX)
    try:
        connection.settimeout(_PATIENCE_S)
        _greet(connection, settings, json.dumps(hello).encode() + b"\n")
        connection.settimeout(None)
    except OSError:
        connection.close()
        raise
    return connection


def _greet(connection: socket.socket, settings: dict[str, str], hello: bytes) -> None:
    """Connect, and check the server: anyone can take the address of one that is gone."""
    if "countersign" in settings:
        connection.connect(("127.0.0.1", int(settings["address"])))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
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
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        if struct.unpack("3i", credentials)[1] not in (0, os.geteuid()):
            raise PermissionError("the server belongs to another user")
        connection.sendall(hello)


def _at_exit() -> None:
    if _current:
        _current.at_exit()


def _in_a_fork() -> None:
    global _attaching
    # The thread that may hold it does not exist here.
    _attaching = threading.Lock()
    if _current:
        _current.in_a_fork()


atexit.register(_at_exit)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_in_a_fork)
