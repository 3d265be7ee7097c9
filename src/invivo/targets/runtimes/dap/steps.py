"""A step of the user's, which can take several of the adapter's."""

from typing import NamedTuple

from invivo.targets.api.control import Action
from invivo.targets.api.model import Frame, Thread

_MAX_DETOURS = 200


class Step(NamedTuple):
    """A step from the innermost frame of the user's in `start`."""

    action: Action
    start: Thread
    detours: int = 0
    # A breakpoint that does not stop the program has ended the adapter's step.
    was_cut: bool = False

    @property
    def thread(self) -> int:
        return self.start.id

    @property
    def origin(self) -> Frame:
        return self.start.user_frames[0]

    def next_action(self, thread: Thread, own: Frame) -> Action | None:
        """What carries it on now that the user's innermost frame is `own`. None if it is over."""
        if self.detours >= _MAX_DETOURS:
            return None
        if own.index or self._has_yet_to_return(_height(thread, own)):
            return Action.OUT
        is_back = (own.function, own.line) == (self.origin.function, self.origin.line)
        return self.action if is_back and self.detours else None

    def _has_yet_to_return(self, height: int | None) -> bool:
        before = _height(self.start, self.origin)
        if not self.was_cut or self.action is Action.INTO or height is None or before is None:
            return False
        return height > before or (height == before and self.action is Action.OUT)


def _height(thread: Thread, frame: Frame) -> int | None:
    """How far a frame is from the bottom of its stack, if that is known."""
    return None if thread.goes_deeper else len(thread.frames) - frame.index
