"""Tells whether two failures are the same: by cause and functions, never by line or address."""

import os
import re
from collections import Counter
from collections.abc import Hashable, Sequence

from invivo.diagnose.hangs import explained, graph_of
from invivo.targets.api.model import Failure, FailureKind, LoopKind, Thread
from invivo.targets.api.report import Line, Report

_FRAMES = 2
_FRAMES_OF_A_RECURSION = 64
_ERROR_WORDS = re.compile(
    r"(?i)error|fail|fatal|exception|panic|cannot|can't|could not|unable|invalid|denied|refused"
    r"|missing|no such|not found|not ok|expected"
)
# Wrappers say this whatever went wrong.
_OF_A_WRAPPER = re.compile(
    r"g?make(?:\[\d+\])?: |npm (?:error|ERR!)|exit status |ninja: |Node\.js v"
)
# Times, counts, addresses, ids and temporary files differ from run to run.
_VARIES = re.compile(r"/tmp/\S+|\b[0-9a-f-]{8,}\b|(?<![\w.])[\w.]*\d[\w.]*")


def fingerprints(report: Report) -> list[Hashable]:
    """One fingerprint for each failure, the main one first. Empty if the run passed."""
    if report.failures:
        return [_fingerprint(each) for each in report.failures]
    if report.exit_status == 0:
        return []
    child = report.failed_child
    name = os.path.basename(child.command[0]) if child and child.command else ""
    return [(report.outcome, report.exit_status, report.signal, name)]


def is_the_same_error(before: Sequence[Line], after: Sequence[Line]) -> bool:
    """Compare two runs by their output, when all else that is known is a non-zero status."""
    old, new = _error_lines(before), _error_lines(after)
    return new <= old and bool(new) == bool(old)


def _error_lines(output: Sequence[Line]) -> set[str]:
    """The lines that look like errors, or else the last line that the program printed."""
    lines = [x for x in output if x.stream != "gap" and x.text.strip()]
    lines = [x for x in lines if not _OF_A_WRAPPER.match(x.text)]
    last = [each for each in lines if each.stream == "stderr"][-1:]
    found = [each for each in lines if _ERROR_WORDS.search(each.text)]
    if not any(each.stream == "stderr" for each in found):
        found += last
    return {" ".join(_VARIES.sub("N", each.text).split()) for each in found or lines[-1:]}


class _BusyPlace:
    """Where a busy thread loops. Samples are chance, so two places differ only on good evidence.

    That takes a loop in each, one of them without progress, and neither inside the other's calls.
    """

    def __init__(self, thread: Thread | None) -> None:
        loop = thread.loop if thread else None
        self._loop = loop if loop and loop.kind is LoopKind.STATEMENT else None
        self._functions = {each.function for each in thread.frames} if thread else set()

    def __hash__(self) -> int:
        return 0

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _BusyPlace):
            return NotImplemented
        ours, theirs = self._loop, other._loop
        if not (ours and theirs and (ours.is_stuck or theirs.is_stuck)):
            return True
        own, others = ours.frame.function, theirs.frame.function
        return own == others or own in other._functions or others in self._functions


def _fingerprint(failure: Failure) -> Hashable:
    place: Hashable = ()
    if failure.kind is FailureKind.DEADLOCK:
        rings = graph_of(failure).deadlocks()
        place = frozenset(_functions(each)[:1] for ring in rings for each in ring)
    elif failure.kind is FailureKind.STACK_OVERFLOW and failure.threads:
        # Which function of the cycle touches the guard page is chance.
        counts = Counter(_functions(failure.threads[0])[:_FRAMES_OF_A_RECURSION])
        place = frozenset(name for name, times in counts.items() if times > 2)
    elif failure.identity == "busy":
        place = _BusyPlace(next(iter(failure.threads), None))
    elif failure.threads:
        # A report can be from before its cause was put first.
        first = explained(failure) if failure.kind is FailureKind.HANG else failure
        place = _functions(first.threads[0])[:_FRAMES]
    return failure.kind, failure.identity, place


def _functions(thread: Thread) -> tuple[str, ...]:
    # A stripped binary has only offsets, which any edit moves.
    return tuple(each.function if each.is_named else each.module for each in thread.user_frames)
