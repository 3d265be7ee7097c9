"""Which lines of a text are still the same lines in its next version."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

# Lines, or a checksum of each.
Lines = Sequence[Hashable]


class Block(NamedTuple):
    """Lines that were kept: where they were, where they are, and how many."""

    old: int
    new: int
    length: int


def align(old: Lines, new: Lines) -> list[Block]:
    """Match the lines of two versions. Unlike a diff, it leaves an ambiguous line unmatched.

    Lines that occur once in each version are certain. The rest count only in an unbroken run from a
    certain line or an end of the text.
    """
    blocks: list[Block] = []
    old_at = new_at = 0
    for old_end, new_end in (*_landmarks(old, new), (len(old), len(new))):
        if old_end > old_at and new_end > new_at:
            head, tail = _certain_ends(old[old_at:old_end], new[new_at:new_end])
            keep(blocks, Block(old_at, new_at, head))
            keep(blocks, Block(old_end - tail, new_end - tail, tail))
        if old_end < len(old):
            keep(blocks, Block(old_end, new_end, 1))
        old_at, new_at = old_end + 1, new_end + 1
    return blocks


def keep(blocks: list[Block], block: Block) -> None:
    if not block.length:
        return
    last = blocks[-1] if blocks else None
    if last and (last.old + last.length, last.new + last.length) == block[:2]:
        blocks[-1] = Block(last.old, last.new, last.length + block.length)
    else:
        blocks.append(block)


def gaps(blocks: Sequence[Block], before: int, after: int) -> Iterator[tuple[range, range]]:
    """The lines that went and those that came in their place, given both numbers of lines."""
    old_at = new_at = 0
    for old, new, length in (*blocks, Block(before, after, 0)):
        if (old, new) != (old_at, new_at):
            yield range(old_at, old), range(new_at, new)
        old_at, new_at = old + length, new + length


def _landmarks(old: Lines, new: Lines) -> list[tuple[int, int]]:
    """The longest series of unique lines that is in the same order in both."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: at for at, line in enumerate(new) if in_new[line] == 1 == in_old[line]}
    pairs = [(at, places[line]) for at, line in enumerate(old) if line in places]
    ends: list[int] = []
    lengths = []
    for _, place in pairs:
        lengths.append(length := bisect_left(ends, place))
        ends[length : length + 1] = [place]
    series: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(series) - 1:
            series.append(pair)
    return series[::-1]


def _certain_ends(old: Lines, new: Lines) -> tuple[int, int]:
    if old == new:
        return len(old), 0
    shorter = min(len(old), len(new))
    head, tail = _common_start(old, new), _common_start(old[::-1], new[::-1])
    # What fits both ends could belong to either.
    head, tail = min(head, shorter - tail), min(tail, shorter - head)
    return _before_a_run(old, new, head), _before_a_run(old[::-1], new[::-1], tail)


def _common_start(old: Lines, new: Lines) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(old), len(new)))


def _before_a_run(old: Lines, new: Lines, same: int) -> int:
    """Shorten `same` to before a run of equal lines that grew or shrank at an unknown end."""
    first_changed = {*old[same : same + 1], *new[same : same + 1]}
    while same and old[same - 1] in first_changed:
        same -= 1
    return same
