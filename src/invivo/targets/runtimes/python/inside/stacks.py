"""A thread, task or greenlet as one look finds it."""

from __future__ import annotations

import sys
from itertools import pairwise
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
    return frames.variables_of(frame, own_locals(frame))


def own_locals(frame: FrameType) -> dict[str, Any] | None:
    """Those of a suspended coroutine, in which no copy stays to keep them alive. Otherwise None.

    That copy cannot be emptied in a frame that runs: Python may write it back after a trace event.
    """
    is_suspended = frame.f_code.co_flags & _IS_ASYNC and frame.f_back is None
    return objects.copy_of_locals(frame) if is_suspended else None


def drop_copies(top: FrameType | None) -> None:
    """Before 3.13, each frame keeps a copy of the variables that were read. Empty those of a stack.

    A stack in a trace or profile function is left alone, since Python writes that copy back.
    """
    if sys.version_info >= (3, 13):
        return
    stack = []
    while top is not None:
        stack.append(top)
        top = top.f_back
    functions = list(filter(frames.is_function, stack))
    if not any(x.f_trace for x in stack) and not any(_is_a_hook(*x) for x in pairwise(stack)):
        for each in functions:
            objects.copy_of_locals(each)


def _is_a_hook(callee: FrameType, caller: FrameType) -> bool:
    own = list(callee.f_locals.values()) if frames.is_function(callee) else []
    given = (x for each in own for x in (each if type(each) is tuple else (each,)))
    return any(each is caller for each in given)
