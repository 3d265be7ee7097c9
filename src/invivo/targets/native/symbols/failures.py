"""Chooses which values of a failed thread to store, and explains a bad address."""

from invivo.core.values import Limits
from invivo.targets.api.model import Frame, Thread

STORED_VALUES = Limits(depth=2, items=16, text=400, nested_items=8, nodes=300)
# An address below this is a null pointer plus an offset.
NULL_PAGES = 0x10000

_INNER_FRAMES, _OUTER_FRAMES = 10, 3
_PROTECTIONS = {"": "not mapped", "r--": "read-only", "r-x": "code", "rw-": "not code"}


def frames_to_store(thread: Thread) -> list[Frame]:
    """The innermost frames say what happened, and the outermost how it came to that."""
    frames = thread.user_frames
    return frames[:_INNER_FRAMES] + frames[_INNER_FRAMES:][-_OUTER_FRAMES:]


def why_protected(permissions: str) -> str:
    """Why memory with such permissions refused an access. They are empty where there is none."""
    return _PROTECTIONS.get(permissions[:3], "protected")


def why_null(address: int, member: str) -> str:
    """Explain an address near 0. `member` is the field at that offset, if it is known."""
    if member:
        return f"null + offset of {member}"
    return f"null + {address}" if address else "null pointer"
