"""Finds the main windows of running IDEs. It sends no message, so a hung IDE cannot block it."""

import ctypes
import os
import re
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import NamedTuple

from invivo.engines.win32 import api
from invivo.engines.win32.process import Process

WINDOW_CLASS = "ENewFrame"
_MAX_WINDOWS, _LIMITED_QUERY = 10_000, 0x1000
_START = re.compile(r"(?<![A-Za-z])[A-Za-z]:[\\/]|\\\\")
_END = re.compile(r"(?i)\.ec?(?=$|[\s*\[\]()])")


class Frame(NamedTuple):
    """An IDE's main window. `project` is "" if its title has none; `started` may be unknown."""

    window: int
    pid: int
    started: float | None
    project: str


def frames() -> list[Frame]:
    if sys.platform != "win32":
        return []
    found = []
    for window in windows(0, WINDOW_CLASS):
        pid, started = owner(window), None
        with suppress(OSError), closing(Process(pid, _LIMITED_QUERY)) as process:
            started = process.started
        found.append(Frame(window, pid, started, project_in(caption(window))))
    return sorted(found, key=lambda each: each.pid)


def project_in(title: str) -> str:
    """The project's path in a title. A folder's name can end in `.e`, so an existing file wins."""
    if not (start := _START.search(title)):
        return ""
    paths = [title[start.start() : x.end()] for x in _END.finditer(title, start.end())]
    # Even to look at a share would log in to its server.
    there = (x for x in reversed(paths) if not x.startswith("\\") and os.path.isfile(x))
    return next(there, paths[0] if paths else "")


def windows(parent: int, kind: str | None = None) -> Iterator[int]:
    """The child windows of `parent` (0 for the desktop) that have the class `kind`."""
    window, name = 0, ctypes.c_wchar_p(kind)
    for _ in range(_MAX_WINDOWS):
        if not (window := api.raw("user32!FindWindowExW", parent, window, name, 0)):
            return
        yield window


def owner(window: int) -> int:
    api.number("user32!GetWindowThreadProcessId", window, pid := api.buffer(4))
    return int.from_bytes(pid.raw, "little")


def caption(window: int) -> str:
    length = api.number("user32!InternalGetWindowText", window, text := api.buffer(8192), 4096)
    return text.raw[: 2 * length].decode("utf-16-le", "replace")
