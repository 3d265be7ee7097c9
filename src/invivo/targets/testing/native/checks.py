"""Gives a failed C++ test the stack and the locals that it had at its first failed check."""

import dataclasses
from collections.abc import Mapping

from invivo.targets.api.model import Failure, FailureKind, Frame, RelatedStack, TestOutcome

# By `TestResult.started_as`.
FailedChecks = Mapping[tuple[int, int], Failure]

# A frame has the first line of a macro, and a framework may give its last.
_LINES_OF_A_CHECK = 10


def at_failed_check(failure: Failure, checks: FailedChecks) -> Failure:
    """`failure` has what the framework reported."""
    test = failure.test
    if test is None or test.outcome is not TestOutcome.FAILED or not test.started_as:
        return failure
    pid, number = test.started_as
    if (check := checks.get((pid, number))) is None or failure.kind is not FailureKind.TEST:
        return failure
    related = check.related
    if test.error and related:
        # The framework is handling it, to report it.
        first = dataclasses.replace(related[0], title="thrown", message="")
        related = (first, *related[1:]) if first.frames else related[1:]
    if not (frames := check.threads[0].frames):
        return dataclasses.replace(failure, related=related)
    reported = failure.threads[0].frames[:1] if failure.threads else ()
    if reported and not test.error and not _is_the_check(frames[0], reported[0]):
        # A mock reports the place of its expectation.
        related = (RelatedStack("the check", reported), *related)
    return dataclasses.replace(failure, pid=pid, threads=check.threads, related=related)


def _is_the_check(frame: Frame, reported: Frame) -> bool:
    distance = (reported.line or 0) - (frame.line or 0)
    return frame.file == reported.file and 0 <= distance <= _LINES_OF_A_CHECK
