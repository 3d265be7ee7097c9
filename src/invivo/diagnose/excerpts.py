"""The source around a report's frames, masked while the secrets of the run are still known."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice

from invivo.core.redaction import MASK, Redactor
from invivo.core.text import clip
from invivo.targets.api.model import Frame
from invivo.targets.api.report import Report
from invivo.targets.common.archive import Excerpts
from invivo.targets.common.source import Sources

MAX_EXCERPTS = 200  # For one report.
MAX_WIDTH = 400
LINES_AROUND = 3
# A secret of several lines can start this far above an excerpt.
_CONTEXT_LINES = 60


def excerpts_of(report: Report, redactor: Redactor) -> Excerpts:
    excerpts: Excerpts = {}
    sources = Sources()
    places = {(x.file, x.line): x for x in _frames(report) if x.source}
    for frame in islice(places.values(), MAX_EXCERPTS):
        if lines := lines_around(frame, LINES_AROUND, redactor, sources):
            excerpts.setdefault(frame.file, {}).update(lines)
    return excerpts


def masked_again(excerpts: Excerpts, redactor: Redactor) -> Excerpts:
    """Mask stored excerpts again, since the server that stored them may have hidden less."""
    masked = {}
    for file, lines in excerpts.items():
        texts = redactor.source(list(lines.values()), os.path.basename(file))
        masked[file] = dict(zip(lines, texts, strict=True))
    return masked


def has_its_line(frame: Frame, lines: Iterable[str]) -> bool:
    """Whether one of the lines is the frame's `source`, which may be masked or cut."""
    start = "".join(frame.source.partition(MASK)[0].split()).removesuffix("…")
    return any("".join(each.split()).startswith(start) for each in lines)


def lines_around(frame: Frame, around: int, redactor: Redactor, sources: Sources) -> dict[int, str]:
    """The masked lines around a frame, by number. Empty if the frame's own line has changed."""
    if not frame.source or not frame.line or frame.stale:
        return {}
    first = max(frame.line - around - _CONTEXT_LINES, 1)
    lines = sources.text(frame.file).lines[first - 1 : frame.line + around + _CONTEXT_LINES]
    own = lines[frame.line - first : frame.line - first + 1]
    if not has_its_line(frame, own):
        return {}
    numbered = enumerate(redactor.source(lines, os.path.basename(frame.file)), first)
    return {n: clip(text, MAX_WIDTH) for n, text in numbered if abs(n - frame.line) <= around}


def _frames(report: Report) -> Iterator[Frame]:
    for failure in report.failures:
        stacks = [each.frames for each in failure.threads]
        stacks[1:1] = [each.frames for each in failure.related]
        yield from (frame for stack in stacks for frame in stack)
