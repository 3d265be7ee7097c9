"""A thread, task or greenlet as one look finds it."""

from __future__ import annotations

from types import FrameType
from typing import Any

from . import frames, objects

Data = dict[str, Any]

# The flags of a coroutine and an asynchronous generator.
_IS_ASYNC = 0x80 | 0x200


class Stack:
    """Its `frames` have the innermost first. `wait` has the fields of the server's `Wait`."""

    def __init__(
        self, number: int, name: str, stack: list[FrameType], ident: int = 0, kind: str = "thread"
    ) -> None:
        self.id, self.name, self.frames, self.kind = number, name, stack, kind
        # `threading.get_ident()` of the thread that it is, or that it runs in. 0 if not known.
        self.ident = ident
        # The frames can move on while the agent works.
        self.lines: list[int | None] = [each.f_lineno for each in stack]
        self.wait: Data | None = None
        # More fields of the server's `Thread`.
        self.details: Data = {}

    @property
    def has_user_code(self) -> bool:
        return any(map(frames.is_users, self.frames))


def locals_of(frame: FrameType) -> dict[str, Any]:
    """A frame's variables. Of a suspended coroutine, no copy stays to keep them alive.

    That copy cannot be emptied in a frame that runs: Python may write it back after a trace event.
    """
    is_suspended = frame.f_code.co_flags & _IS_ASYNC and frame.f_back is None
    return frames.variables_of(frame, objects.copy_of_locals(frame) if is_suspended else None)
