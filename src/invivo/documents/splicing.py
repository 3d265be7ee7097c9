"""Replaces ranges of lines, and keeps the line ends and the final newline as they were."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from invivo.documents.alignment import Block, align, gaps, keep
from invivo.formats.text_files import body, line_end, line_ends, split_lines


class Secret(NamedTuple):
    """Characters of a line that the caller has seen only as a mask."""

    line: int
    start: int
    stop: int


class Hunk(NamedTuple):
    """A replacement of the lines from `start` up to `stop`. The new lines have no ends yet, and the
    lines of `secrets` count from the first of them."""

    start: int
    stop: int
    bodies: Sequence[str]
    secrets: Sequence[Secret] = ()


class Span(NamedTuple):
    """A replacement of the characters from `start` up to `stop`."""

    start: int
    stop: int
    text: str


# The new lines, and those that were kept.
Spliced = tuple[list[str], list[Block]]


def bodies_of(text: str) -> list[str]:
    return list(map(body, split_lines(text)))


def line_starts(lines: Sequence[str]) -> list[int]:
    """The offset of each line, and of the end of the text."""
    return [0, *accumulate(map(len, lines))]


def with_spans(text: str, spans: Iterable[Span], start: int = 0, stop: int | None = None) -> str:
    """`text[start:stop]` with the spans applied. They are in order, and do not overlap."""
    pieces = []
    for span in spans:
        pieces += [text[start : span.start], span.text]
        start = span.stop
    return "".join(pieces) + text[start:stop]


def hunks_of(lines: Sequence[str], spans: Sequence[Span]) -> list[Hunk]:
    """Turn spans into hunks of whole lines. The spans are in order, and do not overlap."""
    text, starts = "".join(lines), line_starts(lines)
    groups: list[tuple[int, int, list[Span]]] = []
    for span in spans:
        first = min(bisect_right(starts, span.start), max(len(lines), 1)) - 1
        stop = min(bisect_right(starts, span.stop), len(lines))
        members: list[Span] = []
        if groups and first < max(groups[-1][1], 1):
            first, _, members = groups.pop()
        members.append(span)
        groups.append((first, stop, members))
    hunks = []
    for first, stop, members in groups:
        changed = with_spans(text, members, starts[first], starts[stop])
        hunks.append(Hunk(first, stop, bodies_of(changed)))
    return hunks


def new_starts(hunks: Sequence[Hunk]) -> list[int]:
    """The line at which each hunk starts once all are applied."""
    shifts = accumulate((len(x.bodies) - (x.stop - x.start) for x in hunks), initial=0)
    return [hunk.start + shift for hunk, shift in zip(hunks, shifts, strict=False)]


def splice(lines: Sequence[str], hunks: Sequence[Hunk]) -> Spliced:
    """Apply hunks that are in order, and do not overlap."""
    found = line_ends("".join(lines))
    usual = found.most_common(1)[0][0] if found else "\n"
    moved = _ends_by_body(lines, hunks) if len(found) > 1 else {}
    is_unterminated = bool(lines) and not line_end(lines[-1])
    old = [*lines[:-1], lines[-1] + usual] if is_unterminated else lines
    new: list[str] = []
    blocks: list[Block] = []
    at = 0
    for start, stop, bodies, _ in (*hunks, Hunk(len(old), len(old), ())):
        keep(blocks, Block(at, len(new), start - at))
        new += old[at:start]
        replaced = old[start:stop]
        kept = align(list(map(body, replaced)), bodies)
        ends = [usual] * len(bodies)
        for block in kept:
            keep(blocks, Block(start + block.old, len(new) + block.new, block.length))
            same = replaced[block.old : block.old + block.length]
            ends[block.new : block.new + block.length] = map(line_end, same)
        for went, came in gaps(kept, len(replaced), len(bodies)) if old else ():
            # A line ends like the one that it replaces, or else like the one above it.
            for step, index in enumerate(came):
                like = old[max(start + min(went.start + step, went.stop - 1), 0)]
                ends[index] = moved.get(bodies[index]) or line_end(like)
        new += map(str.__add__, bodies, ends)
        at = stop
    if is_unterminated and new and body(new[-1]):
        new[-1] = body(new[-1])
    return _kept_apart(new) if "\r" in found else new, blocks


def _ends_by_body(lines: Sequence[str], hunks: Sequence[Hunk]) -> dict[str, str]:
    """The ends of the replaced lines. In a file with mixed ends, a moved line keeps its own."""
    return {body(x): line_end(x) for hunk in hunks for x in lines[hunk.start : hunk.stop]}


def _kept_apart(lines: list[str]) -> list[str]:
    """Keep a CR and the LF of an empty line below it from becoming one line end."""
    pairs = zip(["", *lines], lines, strict=False)
    return ["\r\n" if line == "\n" and above.endswith("\r") else line for above, line in pairs]
