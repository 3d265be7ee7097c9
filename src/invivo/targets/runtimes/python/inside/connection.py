"""The agent's socket, which the program does not know of and may close with all its others."""

from __future__ import annotations

import _socket
import json
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .unpatched import thread

PATIENCE_S = 5

_CHUNK = 1 << 16
_NO_SIGNAL = getattr(_socket, "MSG_NOSIGNAL", 0)
# Above the numbers that a program counts on, and below the limit of `select`.
_HIGH_DESCRIPTOR = 200
# A test may put mocks in the place of these.
_fstat, _dumps = os.fstat, json.dumps


class Connection:
    """Lines of JSON to and from the server. `problem` says why there will be no agent."""

    def __init__(self, settings: dict[str, str], problem: str = "") -> None:
        family = _socket.AF_INET if "countersign" in settings else _socket.AF_UNIX
        # gevent and eventlet patch `socket`, but not the module beneath it.
        self._socket = _moved_up(_socket.socket(family))
        self._inode = self._current_inode()
        self._settings, self._is_closed = settings, False
        self._sending = thread.RLock()
        self._replaced: dict[str, _Sparing] = {}
        hello = {"event": "hello", "token": settings["token"], "pid": os.getpid()}
        try:
            self._socket.settimeout(PATIENCE_S)
            self._greet(settings, _dumps({**hello, "problem": problem}).encode() + b"\n")
            self._socket.settimeout(None)
        except OSError:
            self._socket.close()
            raise

    def send(self, message: dict[str, Any]) -> None:
        """A server that reads slowly holds the program up, so no hit is lost."""
        line = _dumps(message).encode() + b"\n"
        with self._sending, suppress(OSError):
            if self._is_still_ours():
                self._socket.sendall(line, _NO_SIGNAL)
            elif not self._is_closed:
                self._is_closed = True
                Connection(self._settings, "closed")._wait_until_heard()

    def messages(self) -> Iterator[dict[str, Any]]:
        rest = b""
        while self._is_still_ours() and (more := self._socket.recv(_CHUNK)):
            *lines, rest = (rest + more).split(b"\n")
            yield from map(json.loads, lines)

    def outlive_closing(self) -> None:
        """A daemon closes every descriptor after its fork. Have it pass over this one."""
        for name, kind in (("close", _SparingClose), ("closerange", _SparingRange)):
            self._replaced[name] = kind(getattr(os, name), self)
            setattr(os, name, self._replaced[name])

    def descriptor(self) -> int:
        return self._socket.fileno()

    def after_fork(self) -> None:
        self._sending = thread.RLock()
        self.close()

    def close(self) -> None:
        self._is_closed = True
        for name, ours in self._replaced.items():
            if getattr(os, name) is ours:
                setattr(os, name, ours.original)
        if self._is_still_ours():
            self._socket.close()
        else:
            self._socket.detach()

    def _wait_until_heard(self) -> None:
        """The server hangs up once it has read the problem. The program may be about to exit."""
        try:
            self._socket.settimeout(PATIENCE_S)
            self._socket.recv(1)
        finally:
            self.close()

    def _is_still_ours(self) -> bool:
        """Once it was closed, its number may be that of a file of the program's."""
        return self._current_inode() == self._inode

    def _current_inode(self) -> int | None:
        try:
            return 0 if sys.platform == "win32" else _fstat(self._socket.fileno()).st_ino
        except OSError:
            return None

    def _greet(self, settings: dict[str, str], hello: bytes) -> None:
        """Connect, and check the server: anyone can take the address of one that is gone."""
        connection = self._socket
        if "countersign" in settings:
            connection.connect(("127.0.0.1", int(settings["address"])))
            connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
            connection.sendall(hello)
            # A server that is busy with other processes may take longer.
            connection.settimeout(PATIENCE_S * 12)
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


class _Sparing:
    """Stands for a function of `os`. Like that, it does not become a method in a class."""

    def __init__(self, original: Any, connection: Connection) -> None:
        self.original, self._connection = original, connection


class _SparingClose(_Sparing):
    def __call__(self, fd: int) -> None:
        # To the program, it is not open.
        self.original(-1 if fd == self._connection.descriptor() else fd)


class _SparingRange(_Sparing):
    def __call__(self, low: int, high: int, /) -> None:
        if low <= (own := self._connection.descriptor()) < high:
            # An empty range at 0 would close everything, in some versions.
            if low < own:
                self.original(low, own)
            low = own + 1
        self.original(low, high)


def _moved_up(made: _socket.socket) -> _socket.socket:
    if sys.platform == "win32":
        return made
    try:
        import fcntl

        moved = fcntl.fcntl(made.fileno(), fcntl.F_DUPFD_CLOEXEC, _HIGH_DESCRIPTOR)
    except (ImportError, AttributeError, OSError):
        return made
    made.close()
    return _socket.socket(fileno=moved)
