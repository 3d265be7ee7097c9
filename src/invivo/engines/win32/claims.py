"""Windows allows one debugger and does not name it. invivo's name themselves here."""

import os
import struct
from contextlib import closing, suppress

from invivo.engines.win32 import api
from invivo.engines.win32.process import Process

_NAME = "Local\\invivo-controller-{}"
_NO_FILE, _READ_WRITE, _WRITING, _READING = (1 << 64) - 1, 4, 2, 4


def claim(pid: int, server: int) -> None:
    """It lasts for as long as this process does."""
    with suppress(OSError):
        name = _NAME.format(pid)
        section = api.handle("CreateFileMappingW", _NO_FILE, 0, _READ_WRITE, 0, 8, name)
        view = api.handle("MapViewOfFile", section, _WRITING, 0, 0, 8)
        api.raw("RtlMoveMemory", view, struct.pack("<II", os.getpid(), server), 8)


def controller_of(pid: int) -> tuple[int, str, int | None] | None:
    """The debugger's pid if that is known, its name, and the server that it works for."""
    try:
        with closing(Process(pid)) as process:
            if not process.is_debugged:
                return None
    except OSError:
        return None
    with suppress(OSError):
        section = api.handle("OpenFileMappingW", _READING, False, _NAME.format(pid))
        view, content = api.raw("MapViewOfFile", section, _READING, 0, 0, 8), api.buffer(8)
        api.close(section)
        if view:
            api.raw("RtlMoveMemory", content, view, 8)
            api.raw("UnmapViewOfFile", view)
            debugger, server = struct.unpack("<II", content)
            return debugger, "invivo", server
    return 0, "another debugger", None
