"""Makes stacks short by folding recursion."""

from collections.abc import Sequence
from typing import NamedTuple

from invivo.targets.api.model import Frame

_LONGEST_CYCLE = 16
_FEWEST_REPEATS = 3
_FEWEST_FOLDED = 6


class Recursion(NamedTuple):
    """Frames `first` to `last`, which repeat the `period` frames shown before this marker."""

    period: int
    first: int
    last: int
    # The frames beyond `last` were not read.
    may_go_on: bool = False


def fold(frames: Sequence[Frame], is_cut: bool = False) -> list[Frame | Recursion]:
    places = [_place(each) for each in frames]
    folded: list[Frame | Recursion] = []
    at = 0
    while at < len(frames):
        period, end = _longest_repeat(places, at)
        folded += frames[at : at + period]
        if end > at + period:
            ends = frames[at].index, frames[end - 1].index
            folded.append(Recursion(period, *ends, is_cut and end == len(frames)))
        at = end
    return folded


def _longest_repeat(places: Sequence[object], start: int) -> tuple[int, int]:
    """The period and the end of the repetition at `start`, or of that one frame."""
    best = 1, start + 1
    for period in range(1, _LONGEST_CYCLE + 1):
        end = start + period
        while end < len(places) and places[end] == places[end - period]:
            end += 1
        if end - start >= max(period * _FEWEST_REPEATS, _FEWEST_FOLDED) and end > best[1]:
            best = period, end
    return best


def _place(frame: Frame) -> object:
    return frame.function or frame.address, frame.file, frame.line
