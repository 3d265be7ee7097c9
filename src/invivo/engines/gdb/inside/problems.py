"""The errors of a request, and of a single value."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

Json = dict[str, Any]

UNKNOWN_REGISTER = "it needs a register, and the thread was not stopped"

_WALK_LIMIT_S = 2


class RefusedError(Exception):
    """The whole request fails. The arguments are an error code, what happened and a next step."""


class BadValueError(Exception):
    """One value cannot be read, and gets this status instead of `ok`."""

    def __init__(self, note: str, status: str = "unreadable") -> None:
        super().__init__(note)
        self.note = note
        self.status = status


class UnknownNameError(BadValueError):
    """A name is not in the debug information."""

    def __init__(self, name: str, note: str) -> None:
        super().__init__(note)
        self.name = name


class _TooSlow(BaseException):
    """Not an Exception, so that it passes through the handlers of a pretty-printer."""


def describe(error: Exception) -> Json:
    """The status and note of a value whose reading raised `error`."""
    if isinstance(error, BadValueError):
        return {"status": error.status, "note": error.note}
    message = str(error).strip().partition("\n")[0].rstrip(".")
    if "optimized out" in message:
        return {"status": "optimized_out"}
    if "not available" in message:
        return {"status": "unreadable", "note": UNKNOWN_REGISTER}
    if "thread-local" in message or "TLS" in message:
        return {"status": "unsupported", "note": "thread-local: pass `thread`"}
    message = message.replace("Cannot access memory at address", "no memory at")
    return {"status": "unreadable", "note": message[:1].lower() + message[1:200]}


@contextmanager
def time_limit() -> Iterator[None]:
    """Bound a walk over a linked structure, which never ends if the structure is corrupt."""

    def expire(number: int, frame: object) -> None:
        raise _TooSlow

    signal.signal(signal.SIGALRM, expire)
    signal.siginterrupt(signal.SIGALRM, False)
    signal.setitimer(signal.ITIMER_REAL, _WALK_LIMIT_S, 0.1)
    try:
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except _TooSlow:
        raise BadValueError(f"gave up after {_WALK_LIMIT_S} s: corrupt, or too long") from None
