"""Chooses the thread and the frame that a call means."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from invivo.core.errors import Code, InvivoError
from invivo.targets.api.model import Frame, Thread


class _HasId(Protocol):
    @property
    def id(self) -> int: ...


T = TypeVar("T", bound=_HasId)


def choose_thread(threads: Sequence[T], wanted: int | None) -> T:
    """Find a thread. The default is the first: the one that failed, or else the main thread."""
    for thread in threads:
        if wanted in (None, thread.id):
            return thread
    known = ", ".join(str(each.id) for each in threads[:20]) or "none"
    if len(threads) > 20:
        known += ", …"
    raise InvivoError(Code.NOT_FOUND, f"there is no thread {wanted}", f"Its threads: {known}")


def choose_frame(thread: Thread, wanted: int | None) -> Frame:
    """Find a frame. The default is the innermost one of the user's own code."""
    for frame in thread.user_frames if wanted is None else thread.frames:
        if wanted in (None, frame.index):
            return frame
    what = f"thread {thread.id} has no frame {wanted or 0} here"
    if thread.partial:
        what += f": {thread.partial}"
    raise InvivoError(Code.NOT_FOUND, what, f"`inspect` with thread={thread.id} lists its frames")
