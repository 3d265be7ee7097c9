"""What makes two failures the same one: the cause and the functions, never lines or addresses."""

import os
from collections import Counter
from collections.abc import Hashable

from invivo.diagnose.deadlock import cycles
from invivo.targets.model import Failure, FailureKind, Frame, Thread
from invivo.targets.report import Report

_FRAMES = 2
_FRAMES_OF_A_RECURSION = 64


def fingerprints(report: Report) -> list[Hashable]:
    """The first is the main failure's. There are none if the run passed."""
    if report.failures:
        return [_fingerprint(each) for each in report.failures]
    if report.exit_status == 0:
        return []
    child = report.failed_child
    name = os.path.basename(child.command[0]) if child and child.command else ""
    return [(report.outcome, report.exit_status, report.signal, name)]


def _fingerprint(failure: Failure) -> Hashable:
    place: Hashable = ()
    if failure.kind is FailureKind.DEADLOCK:
        place = frozenset(_functions(each)[:1] for ring in cycles(failure.threads) for each in ring)
    elif failure.kind is FailureKind.STACK_OVERFLOW and failure.threads:
        # Which function of the cycle touches the guard page is chance.
        counts = Counter(_functions(failure.threads[0])[:_FRAMES_OF_A_RECURSION])
        place = frozenset(name for name, times in counts.items() if times > 2)
    elif failure.threads and failure.identity != "busy":
        # So is where a busy loop is caught.
        place = _functions(failure.threads[0])[:_FRAMES]
    return failure.kind, failure.identity, place


def _functions(thread: Thread) -> tuple[str, ...]:
    return tuple(map(_name, thread.user_frames))


def _name(frame: Frame) -> str:
    # A stripped binary has only offsets, which any edit moves.
    return frame.function if frame.is_named else frame.module
