"""Edits by anchor: over any number of documents, all or nothing."""

from collections.abc import Sequence
from itertools import compress, pairwise
from typing import NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip, count
from invivo.documents import anchors
from invivo.documents.document import Document
from invivo.documents.edit_context import EditContext, Revised
from invivo.documents.model import Edited, Excerpts
from invivo.documents.protocols import Address, Source
from invivo.documents.splicing import Hunk
from invivo.formats.text_files import body

_AROUND = 3
_UNKNOWN_SHOWN = 40
_FORMS = 'Write [FIRST, LAST, text], ["after", ANCHOR, text] or ["before", ANCHOR, text]'


class Edit(NamedTuple):
    """One edit: two anchors and the new text. `first` can also be `before` or `after`."""

    first: str
    last: str
    text: str


class Written(NamedTuple):
    """The outcome of a change. `sources` are the new texts, for their language services."""

    edited: Edited
    sources: Sequence[Source] = ()


class _Staleness:
    """Why edits of a document cannot be made, and the lines to look at again."""

    def __init__(self) -> None:
        self.reasons: list[str] = []
        self.lines: set[int] = set()


def edit(context: EditContext, batch: Sequence[tuple[str, Sequence[Edit]]]) -> Written:
    wanted: dict[Address, list[Edit]] = {}
    for path, edits in batch:
        wanted.setdefault(context.manager.locate(path), []).extend(edits)
    plans, stale = [], []
    for address, edits in wanted.items():
        document = context.open(address)
        staleness = _Staleness()
        plans.append((document, _hunks(context, document, edits, staleness)))
        if staleness.reasons:
            stale.append((document, staleness))
    if stale:
        raise _stale_error(context, stale)
    for document, hunks in plans:
        context.notes += _repetitions(context, document, hunks)
    return finish(context, "edited", [context.revise(*plan) for plan in plans])


def finish(context: EditContext, verb: str, revised: Sequence[Revised]) -> Written:
    """Commit the draft, and show what it changed."""
    names = [context.name(document.address) for document, _ in revised]
    summary = f"{verb} {names[0] if len(names) == 1 else count(len(names), 'file')}"
    change = context.commit(summary)
    sources = [each.source for each, _ in revised]
    if change is None:
        is_or_are = "is" if len(names) == 1 else "are"
        summary = f"unchanged: {', '.join(names[:3])} {is_or_are} like that"
        return Written(Edited(summary, None, ()), sources)
    revisions = tuple(context.revision(document, changes, verb) for document, changes in revised)
    return Written(Edited(summary, change, revisions), sources)


def anchor_number(given: str) -> int:
    """Parse an anchor, or a whole line as it was shown."""
    anchor = given.partition(anchors.SEPARATOR)[0].strip()
    if not anchors.PATTERN.fullmatch(anchor):
        what = f"`{clip(given, 40)}` is not an anchor"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "`read` shows each line as ANCHOR│text")
    return anchors.number_of(anchor)


def _hunks(
    context: EditContext, document: Document, edits: Sequence[Edit], staleness: _Staleness
) -> list[Hunk]:
    table, total = document.anchor_table, len(document.lines)
    name = context.name(document.address)
    places = {table.anchors[at]: at for at in compress(range(total), table.anchors)}
    hunks = []
    for first, last, text in edits:
        inserts = first in ("before", "after")
        if inserts and not text:
            what = "an insertion has no text"
            raise InvivoError(Code.BAD_ARGUMENTS, what, 'An empty line is "\\n"')
        if inserts and last in ("start", "end"):
            lines = range(0) if last == "start" else range(total, total)
        else:
            ends = [anchor_number(each) for each in ((last,) if inserts else (first, last))]
            if not all(each in places for each in ends):
                _note_gone(document, places, ends, staleness)
                continue
            lines = range(places[ends[0]], places[ends[-1]] + 1)
            if not lines:
                what = f"{clip(first, 8)} is below {clip(last, 8)} in {name}"
                raise InvivoError(Code.BAD_ARGUMENTS, what, _FORMS)
            if inserts:
                at = lines.stop if first == "after" else lines.start
                lines = range(at, at)
            if unseen := [at for at in lines[1:] if not document.shown_lines.knows(table, at)]:
                staleness.reasons.append(f"the range has changed at line {unseen[0] + 1}")
                near = (at + step for at in unseen for step in range(-_AROUND, _AROUND + 1))
                staleness.lines.update(near, lines if len(lines) < _UNKNOWN_SHOWN else ())
        hunks.append(context.resolver.hunk(lines, text, document.lines))
    hunks.sort(key=lambda hunk: hunk[:2])
    for above, below in pairwise(hunks):
        if below.start < above.stop:
            what = f"two edits overlap at line {below.start + 1} of {name}"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Make one edit of them")
    return hunks


def _note_gone(
    document: Document, places: dict[int, int], ends: Sequence[int], staleness: _Staleness
) -> None:
    deleted = document.anchor_table.deleted
    for anchor in dict.fromkeys(each for each in ends if each not in places):
        problem = "has changed or is gone" if anchor in deleted else "is not known"
        staleness.reasons.append(f"line {anchors.format_anchor(anchor)} {problem}")
    near = [at for each in ends if (at := places.get(each, deleted.get(each))) is not None]
    if not near:
        staleness.lines.update(range(_UNKNOWN_SHOWN))
        return
    staleness.lines.update(range(min(near) - _AROUND, max(near) + _AROUND + 1))


def _stale_error(context: EditContext, stale: Sequence[tuple[Document, _Staleness]]) -> InvivoError:
    excerpts, reasons = [], []
    for document, staleness in stale:
        indexes = sorted(at for at in staleness.lines if 0 <= at < len(document.lines))
        excerpts.append(context.excerpt(document, indexes))
        reasons.append(f"in {context.name(document.address)}, {', '.join(staleness.reasons[:3])}")
    what = f"{clip('; '.join(reasons), 400)}, so nothing was written"
    next_step = "Look at the lines as they are now, and send all the edits again"
    details = Excerpts(tuple(excerpts), tuple(dict.fromkeys(context.notes)))
    return InvivoError(Code.STALE, what, next_step, details)


def _repetitions(context: EditContext, document: Document, hunks: Sequence[Hunk]) -> list[str]:
    """Warn of an edit that repeats its neighbouring line, a common slip that may be meant."""
    notes = []
    lines, name = document.lines, context.name(document.address)
    touched = {at for hunk in hunks if hunk.stop > hunk.start for at in (hunk.start, hunk.stop - 1)}
    for start, stop, bodies, _ in (hunk for hunk in hunks if hunk.bodies):
        sides = ("first", "above", 0, start - 1), ("last", "below", -1, stop)
        for which, side, end, neighbour in sides:
            line = bodies[end]
            was_so = stop > start and body(lines[range(start, stop)[end]]) == line
            if was_so or not line.strip() or neighbour in touched:
                continue
            if 0 <= neighbour < len(lines) and body(lines[neighbour]) == line:
                notes.append(
                    f"warning: the {which} line of the edit at {name}:{start + 1} "
                    f"repeats the line {side} it, and was written as given"
                )
    return notes[:3]
