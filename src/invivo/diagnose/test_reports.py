"""Cuts and masks the test results of a run, so that they can be shown and stored."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from invivo.core.redaction import Redactor
from invivo.core.text import clip, equal_ends
from invivo.targets.api.model import TestResult
from invivo.targets.api.report import Report
from invivo.targets.common.baseline import StoredTest, digest_of

# This many tests keep long values and messages.
_FIRST = 5


class Room(NamedTuple):
    """Limits in characters: on the equal text around a difference, and on a whole value."""

    margin: int
    of_the_first: int
    of_the_others: int


# The margin lets a secret be recognised by what stands before it.
BEFORE_MASKING = Room(4000, 72_000, 10_000)
AFTER_MASKING = Room(300, 64_000, 2000)


def within(room: Room, report: Report) -> Report:
    """The report with long values cut, but not where they first differ."""
    failures = []
    for position, failure in enumerate(report.failures):
        if test := failure.test:
            width = room.of_the_first if position < _FIRST else room.of_the_others
            test = replace(test, message=clip(test.message, width))
            if test.expected is not None and test.actual is not None:
                expected, actual = around_difference(test.expected, test.actual, room.margin)
                test = replace(test, expected=clip(expected, width), actual=clip(actual, width))
            failure = replace(failure, test=test, message=clip(failure.message, width))
        failures.append(failure)
    return replace(report, failures=tuple(failures))


def around_difference(first: str, second: str, margin: int) -> tuple[str, str]:
    """Cut the common start and end off both texts, apart from a margin. `…` marks a cut."""
    head, tail = equal_ends(first, second)
    start, after = max(head - margin, 0), max(tail - margin, 0)

    def cut(text: str) -> str:
        return ("…" if start else "") + text[start : len(text) - after] + ("…" if after else "")

    return cut(first), cut(second)


def stored_tests(results: Sequence[TestResult], redactor: Redactor) -> tuple[StoredTest, ...]:
    # One scan of all ids is many times quicker than one of each.
    masked = redactor.source([each.id.replace("\n", " ") for each in results], None)
    stored = []
    for test, shown in zip(results, masked, strict=True):
        digest = "" if shown == test.id else digest_of(test.id)
        details = (test.file, redactor.text(test.error)) if test.outcome.is_failure else ()
        stored.append(StoredTest(shown, test.outcome, digest, *details))
    return tuple(stored)
