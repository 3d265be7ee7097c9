"""The greenlets of a program that has any. Several take turns in one thread."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from .instances import instances


def current() -> Any:
    """The greenlet that runs, or None in a program without greenlets."""
    getcurrent = getattr(sys.modules.get("greenlet"), "getcurrent", None)
    return getcurrent() if getcurrent else None


def has_ended(greenlet: Any) -> bool:
    # gevent's subclass has a `dead` of its own, which runs its code.
    return bool(sys.modules["greenlet"].greenlet.dead.__get__(greenlet))


def running_frames() -> Iterator[FrameType]:
    """Every frame of every thread, and of each greenlet that has switched away."""
    tops: list[FrameType | None] = list(sys._current_frames().values())
    if (kind := getattr(sys.modules.get("greenlet"), "greenlet", None)) is not None:
        tops += (kind.gr_frame.__get__(x) for x in instances(kind))
    for frame in tops:
        while frame is not None:
            yield frame
            frame = frame.f_back
