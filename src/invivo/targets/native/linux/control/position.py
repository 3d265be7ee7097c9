"""Where a stopped thread is, and which call each of its frames is."""

from dataclasses import dataclass
from typing import NamedTuple

from invivo.formats.x86_64 import RED_ZONE
from invivo.targets.api.model import Frame
from invivo.targets.native.port import FrameId


class StackFrame(NamedTuple):
    """An inlined frame is not `physical`: it shares the stack frame of the next one that is."""

    frame: Frame
    sp: int
    physical: bool


@dataclass(frozen=True)
class Position:
    """The frames of a stopped thread. `span` is the code of the line that it is in."""

    span: list[int]
    levels: list[StackFrame]

    @property
    def pc(self) -> int:
        return self.levels[0].frame.address or 0

    @property
    def user(self) -> int | None:
        """The level of the innermost frame of the user's own code."""
        own = (
            n for n, each in enumerate(self.levels) if each.frame.file and not each.frame.library
        )
        return next(own, None)

    @property
    def user_frame(self) -> Frame:
        return self.levels[self.user or 0].frame

    def physical(self, level: int) -> int:
        later = (n for n in range(level, len(self.levels)) if self.levels[n].physical)
        return next(later, len(self.levels) - 1)

    def caller(self, level: int) -> StackFrame | None:
        """The frame that the stack frame of `level` returns to."""
        return next(iter(self.levels[self.physical(level) + 1 :]), None)

    def call(self, level: int) -> FrameId | None:
        caller = self.caller(level)
        return caller and FrameId(caller.sp, self.levels[self.physical(level)].frame.function)

    def calls(self) -> list[FrameId]:
        found = (self.call(n) for n, each in enumerate(self.levels) if each.physical)
        return [each for each in found if each]

    def owner_of(self, address: int) -> FrameId | None:
        """The call whose stack frame holds this address."""
        above_the_top = address < self.levels[0].sp - RED_ZONE
        return None if above_the_top else next((c for c in self.calls() if c.base > address), None)
