"""A thread's samples side by side: the calls that stay in all of them, and their variables."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from invivo.core.expressions import Expression
from invivo.core.values import Value
from invivo.targets.api.model import Frame, Thread
from invivo.targets.common.lookup import look_up
from invivo.targets.common.loops.outline import Node
from invivo.targets.common.loops.series import Series

# The values of expressions that were evaluated between the samples, by function and expression.
Evaluated = dict[tuple[str, str], list[Value]]


class Call:
    """A call that was on the stack in every sample. `stacks` have the outermost frame first."""

    def __init__(self, stacks: Sequence[Sequence[Frame]], level: int, evaluated: Evaluated) -> None:
        self.level = level
        self.frames = [each[level] for each in stacks]
        # An optimiser gives some instructions no line, or that of a header which was inlined.
        self.frame = min(self.frames, key=lambda each: (each.library, not each.line))
        self.lines = [x.line for x in self.frames if x.line and x.file == self.frame.file]
        self.inner = [each[level + 1 :] for each in stacks]
        self._stacks = stacks
        self._evaluated = evaluated
        self._series: dict[str, Series] = {}

    @property
    def moves(self) -> bool:
        """Whether it was seen to run, and not only to wait for one callee."""
        callees = {_identity(each[0]) if each else None for each in self.inner}
        return len({(x.file, x.line) for x in self.frames}) > 1 or len(callees) > 1

    @cached_property
    def is_recursive(self) -> bool:
        own = _identity(self.frame)
        return self.frame.is_named and any(
            sum(_identity(x) == own for x in stack) > 1 for stack in self._stacks
        )

    @property
    def calls_user_code(self) -> bool:
        return any(not frame.library for each in self.inner for frame in each)

    @cached_property
    def variables(self) -> list[str]:
        return [*dict.fromkeys(x.name for each in self.frames for x in each.variables or ())]

    def has_read(self, read: Node) -> bool:
        """Whether most samples have it, so that it need not be evaluated."""
        if read.is_length:
            return bool(self._in_frames(read.head[0].text).lengths("").values)
        return 2 * self._in_frames(read.text).found > len(self.frames)

    def series(self, read: Node | str) -> Series:
        text = read if isinstance(read, str) else read.text
        if text not in self._series:
            sources = [self._in_frames(text)]
            if isinstance(read, Node) and read.is_length:
                sources.append(self.series(read.head[0]).lengths(text))
            sources.append(Series(text, self._evaluated.get((self.frame.function, text), ())))
            self._series[text] = max(sources, key=lambda x: (len(x.values), x.found))
        return self._series[text]

    def _in_frames(self, text: str) -> Series:
        # A method of C++ or Java names its object's fields without `this`.
        root = re.split(r"\W", text)[0]
        path = Expression(text if root in self.variables or not root else f"this.{text}")
        found = (look_up(path, each.variables or ()) for each in self.frames)
        return Series(text, list(filter(None, found)))


def calls_that_stay(samples: Sequence[Thread], evaluated: Evaluated) -> list[Call]:
    """From the outermost inwards, up to the first that moves: below it, the calls are others."""
    stacks = _aligned(samples)
    calls = []
    for level in range(min(map(len, stacks), default=0)):
        calls.append(Call(stacks, level, evaluated))
        if calls[-1].moves:
            break
    return calls


def _aligned(samples: Sequence[Thread]) -> list[Sequence[Frame]]:
    """The stacks, each from the same outermost frame. One that was unwound wrongly is left out."""
    stacks: list[Sequence[Frame]] = [each.frames[::-1] for each in samples if each.frames]
    if not stacks:
        return []
    if any(each.goes_deeper for each in samples):
        # Each is cut somewhere else, so they begin at the last call of a function that all have.
        shared = set.intersection(*({*map(_identity, each)} for each in stacks))
        root = next((x for x in map(_identity, stacks[0]) if x in shared), None)
        starts = [[at for at, x in enumerate(each) if _identity(x) == root] for each in stacks]
        return [each[at[-1] :] for each, at in zip(stacks, starts, strict=True) if at]
    root = Counter(_identity(each[0]) for each in stacks).most_common(1)[0][0]
    return [each for each in stacks if _identity(each[0]) == root]


def _identity(frame: Frame) -> tuple[str, str]:
    return frame.function if frame.is_named else "", frame.module if frame.address else frame.file
