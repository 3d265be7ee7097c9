"""The greenlets of a program that has any. Several take turns in one thread."""

from __future__ import annotations

import gc
import sys
from types import FrameType
from typing import Any


def current() -> Any:
    """The greenlet that runs, or None in a program without greenlets."""
    getcurrent = getattr(sys.modules.get("greenlet"), "getcurrent", None)
    return getcurrent() if getcurrent else None


def has_ended(greenlet: Any) -> bool:
    # gevent's subclass has a `dead` of its own, which runs its code.
    return bool(sys.modules["greenlet"].greenlet.dead.__get__(greenlet))


def waiting_frames() -> list[FrameType]:
    """The innermost frame of each greenlet that has switched away. It is on no thread's stack."""
    if (kind := getattr(sys.modules.get("greenlet"), "greenlet", None)) is None:
        return []
    greenlets = [each for each in gc.get_objects() if issubclass(type(each), kind)]
    return list(filter(None, map(kind.gr_frame.__get__, greenlets)))
