"""Starts a program in a job that ends with this process, and relays its streams."""

import struct
import subprocess
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from io import BufferedReader
from typing import IO, cast

from invivo.engines.win32 import api
from invivo.engines.win32.debuggee import Message
from invivo.engines.win32.process import EVERYTHING, Process

_DEBUG_PROCESS, _SUSPENDED = 1, 4
_KILL_ON_CLOSE, _MAY_BREAK_AWAY, _NO_CRASH_DIALOG = 0x2000, 0x800, 0x400
_MEMBERS, _LIMITS = 3, 9
_NO_ERROR_DIALOGS = 0x8003
_MAX_MEMBERS = 4096
_DYING_MS = 5000


class Job:
    """A program and all that it starts."""

    def __init__(self, request: Message, emit: Callable[[Message], None]) -> None:
        self._emit = emit
        self._job = api.handle("CreateJobObjectW", 0, 0)
        limits = struct.pack("<16xI124x", _KILL_ON_CLOSE | _MAY_BREAK_AWAY | _NO_CRASH_DIALOG)
        api.checked("SetInformationJobObject", self._job, _LIMITS, limits, len(limits))
        api.number("SetErrorMode", _NO_ERROR_DIALOGS)
        pipe = subprocess.PIPE
        self.root = root = subprocess.Popen(
            request["command"],
            executable=request["executable"],
            cwd=request["cwd"],
            env=request["env"],
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            creationflags=_SUSPENDED | _DEBUG_PROCESS if request["traced"] else _SUSPENDED,
        )
        with closing(Process(root.pid, EVERYTHING)) as process:
            api.number("AssignProcessToJobObject", self._job, process.handle)
            api.number("ntdll!NtResumeProcess", process.handle)
        self._relays = [
            _begin(self._relay, "stdout", root.stdout),
            _begin(self._relay, "stderr", root.stderr),
        ]
        if request["stdin"] is not None:
            _begin(_feed, request["stdin"], root.stdin)

    @property
    def is_silent(self) -> bool:
        return not any(each.is_alive() for each in self._relays)

    def members(self) -> list[int]:
        listed = api.buffer(8 + 8 * _MAX_MEMBERS)
        api.number("QueryInformationJobObject", self._job, _MEMBERS, listed, len(listed), 0)
        (count,) = struct.unpack_from("<4xI", listed)
        return list(struct.unpack_from(f"<8x{count}Q", listed))

    def kill(self) -> list[Process]:
        """They are gone once a debugger has let them go."""
        dying = []
        for pid in self.members():
            with suppress(OSError):
                dying.append(Process(pid))
        api.number("TerminateJobObject", self._job, 1)
        with suppress(OSError):
            self.root.kill()
        return dying

    def await_end(self, dying: list[Process]) -> None:
        for each in dying:
            api.number("WaitForSingleObject", each.handle, _DYING_MS)
        for relay in self._relays:
            relay.join(1)

    def _relay(self, name: str, stream: IO[bytes]) -> None:
        with suppress(OSError):
            while data := cast(BufferedReader, stream).read1(1 << 16):
                self._emit({"event": "output", "stream": name, "data": data.decode("latin-1")})


def _feed(text: str, stream: IO[bytes]) -> None:
    with suppress(OSError), stream:
        stream.write(text.encode())


def _begin(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
