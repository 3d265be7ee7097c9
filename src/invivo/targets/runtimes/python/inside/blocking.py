"""A thread that is blocked, as the rules for its wait see it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any, NamedTuple

from . import frames
from .call_sites import Site
from .thread_uses import Holder, Uses, is_standard

FROM_THE_CODE = "the code"
# Of an open wait. One that a closed wait left out could be the one that ends it.
MAX_OWNERS = 64

_VARIABLE = re.compile(r"(?<![.\w])\w+")


class Found(NamedTuple):
    """The fields of a `Wait`, and the object that it is for."""

    data: dict[str, Any]
    subject: object


class Blocked(NamedTuple):
    """A thread and its innermost frames, as far as those are the standard library's."""

    uses: Uses
    thread: int
    standard: list[FrameType]
    has_timeout: bool

    def wait(
        self, kind: str, what: str, subject: object, owners: Iterable[int] = (), **fields: Any
    ) -> Found:
        data = {"kind": kind, "what": what, "owners": list(owners), **fields}
        return Found({**data, "has_timeout": self.has_timeout}, subject)

    def name(self, item: object, otherwise: str) -> str:
        return self.uses.name_of(item, self.thread) or otherwise

    def lock_name(self, lock: object, site: Site) -> str:
        """The user's name for it comes before that of a standard class that wraps it."""
        name = self.name(lock, "") if self.standard else ""
        frame = self.uses.stacks[self.thread][0]
        return name or self.uses.name_in(frame, site.receiver if site.method else site.callee)

    def supplied_by(self, what: str, item: object, noun: str, *methods: str) -> Found:
        """A wait that ends when any thread calls one of these methods of the object."""
        what, owners = what.format(self.name(item, noun)), self.uses.users(item, *methods)
        return self.wait("event", what, item, owners, is_open=True, inferred=FROM_THE_CODE)

    def held_as(self, name: str, holders: list[Holder]) -> str:
        """The holder's name for a lock, if the waiter's has one of its own variables in it."""
        stack = self.uses.stacks[self.thread]
        frame = next((each for each in stack if not is_standard(each.f_code)), stack[0])
        own = self.uses.namespace(frame).own if frames.is_function(frame) else {}
        if not holders or own.keys().isdisjoint(_VARIABLE.findall(name)):
            return ""
        theirs = self.uses.name_in(holders[0].frame, holders[0].held.lock)
        return "" if theirs == name else theirs

    def is_paired(self, holder: Holder) -> bool:
        """Whether the holder would release the lock itself.

        A function that takes a lock twice waits for another thread to release it, as a signal.
        """
        takes_again = holder.frame is self.uses.stacks[self.thread][0]
        return holder.held.is_with or (holder.held.is_released and not takes_again)


# It is given the frame of the function that it is listed for. None leaves the wait to the next.
Rule = Callable[[Blocked, FrameType], Found | None]
