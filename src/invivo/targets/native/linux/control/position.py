"""Where a stopped thread is, and which call each of its frames is."""

from dataclasses import dataclass
from typing import NamedTuple

from invivo.formats.x86_64 import RED_ZONE
from invivo.targets.api.model import Frame
from invivo.targets.native.port import FrameId


class StackFrame(NamedTuple):
    """A frame and its stack pointer. An inlined one shares that of the next `physical` one."""

    described: Frame
    sp: int
    physical: bool


@dataclass(frozen=True)
class Position:
    """The frames of a stopped thread. `span` is the code of the line that it is in."""

    span: list[int]
    frames: list[StackFrame]
    # A trace's own code runs before the thread is there.
    is_in_a_hook: bool = False

    @property
    def top(self) -> Frame:
        return self.frames[0].described

    @property
    def pc(self) -> int:
        return self.top.address or 0

    @property
    def sp(self) -> int:
        return self.frames[0].sp

    @property
    def user(self) -> int | None:
        """The index of the innermost frame of the user's own code."""
        described = (each.described for each in self.frames)
        return next((n for n, each in enumerate(described) if each.file and not each.library), None)

    @property
    def user_frame(self) -> Frame:
        return self.frames[self.user or 0].described

    def physical(self, index: int) -> int:
        later = (n for n in range(index, len(self.frames)) if self.frames[n].physical)
        return next(later, len(self.frames) - 1)

    def caller(self, index: int) -> StackFrame | None:
        """The frame that the stack frame at `index` returns to."""
        return next(iter(self.frames[self.physical(index) + 1 :]), None)

    def call(self, index: int) -> FrameId | None:
        caller = self.caller(index)
        return caller and FrameId(caller.sp, self.frames[self.physical(index)].described.function)

    def calls(self) -> list[FrameId]:
        found = (self.call(n) for n, each in enumerate(self.frames) if each.physical)
        return [each for each in found if each]

    def owner_of(self, address: int) -> FrameId | None:
        """The call whose stack frame holds this address."""
        above_the_top = address < self.sp - RED_ZONE
        return None if above_the_top else next((c for c in self.calls() if c.base > address), None)
