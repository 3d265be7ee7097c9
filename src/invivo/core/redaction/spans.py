"""Stretches of a text, and how they are replaced by the mask."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial

from invivo.core.text import replace_ranges

# The start and the exclusive end, in characters.
Span = tuple[int, int]
Lazy = Callable[[], re.Pattern[str]]

MASK = "<redacted>"


def lazy(pattern: str) -> Lazy:
    """A pattern that is compiled on its first use, since most commands need few of them."""
    return cache(partial(re.compile, pattern))


# The masks in a document carry an identity.
ANY_MASK = lazy(r"<redacted(?::\w{1,16})?>")


def tidy(text: str, spans: Iterable[Span]) -> list[Span]:
    """Merge the spans, and leave out the masks that the text has already."""
    joined = merged(spans)
    if not joined or "<redacted" not in text:
        return joined
    return _without(joined, [each.span() for each in ANY_MASK().finditer(text)])


def merged(spans: Iterable[Span]) -> list[Span]:
    """Make the spans sorted, disjoint and not empty."""
    joined: list[Span] = []
    for start, stop in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(stop, joined[-1][1])
        elif start < stop:
            joined.append((start, stop))
    return joined


def masked(text: str, spans: Iterable[Span]) -> str:
    """Replace each span with the mask. The spans are sorted and disjoint."""
    return replace_ranges(text, spans, MASK)


def masked_lines(text: str, spans: Iterable[Span]) -> list[str]:
    """The lines of a text that has only LF. Each line of a longer secret gets a mask of its own."""
    parts = []
    for start, stop in spans:
        for line in text[start:stop].split("\n"):
            if line.strip():
                parts.append((start + len(line) - len(line.lstrip()), start + len(line)))
            start += len(line) + 1
    return masked(text, parts).split("\n")


def split(spans: Iterable[Span], starts: Sequence[int], lengths: Sequence[int]) -> list[list[Span]]:
    """The spans of a text as those of its pieces, which have these starts and lengths."""
    pieces: list[list[Span]] = [[] for _ in lengths]
    for start, stop in spans:
        first = max(bisect_right(starts, start) - 1, 0)
        for at in range(first, min(bisect_left(starts, stop), len(lengths))):
            inside = max(start - starts[at], 0), min(stop - starts[at], lengths[at])
            if inside[0] < inside[1]:
                pieces[at].append(inside)
    return pieces


def _without(spans: list[Span], holes: list[Span]) -> list[Span]:
    kept, at = [], 0
    for start, stop in spans:
        while at < len(holes) and holes[at][0] < stop:
            if start < holes[at][0]:
                kept.append((start, holes[at][0]))
            start = max(start, holes[at][1])
            if holes[at][1] > stop:
                break
            at += 1
        if start < stop:
            kept.append((start, stop))
    return kept
