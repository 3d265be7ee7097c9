"""The tests of a run as lines: how many failed, and each cause once."""

from collections.abc import Sequence
from typing import NamedTuple

from invivo.answers.failed_tests import failed_test_lines, failed_test_title, rerun_line
from invivo.answers.formatting import optional
from invivo.core.text import Page, clip, cost, count
from invivo.targets.api.model import Failure, TestOutcome
from invivo.targets.api.report import Report, TestRun

# This many causes are explained in full, and the next ones take a line each.
_EXPLAINED = 4
_LISTED = 12
# The lines of a message or a diff: for the first cause, and for each other one.
_LINES, _LINES_OF_ANOTHER = 24, 8
_NAMED_ALIKE = 3
_ROOM_FOR_THE_REST = 500
_OTHER_OUTCOMES = {
    TestOutcome.SKIPPED: "skipped",
    TestOutcome.EXPECTED_FAILURE: "expected to fail",
    TestOutcome.FLAKY: "passed on a retry",
}


class _Group(NamedTuple):
    """The failures of one cause. `number` is the first one's in its report."""

    number: int
    failures: list[Failure]
    total: int


def failed_summary(report: Report) -> str:
    tests = report.tests
    if tests is None:
        return count(number_failed(report), "test")
    failed = tests.number(TestOutcome.FAILED, TestOutcome.UNFINISHED)
    parts = [f"{failed:,} of {count(tests.total, 'test')}"] if failed else []
    if unloaded := tests.number(TestOutcome.NOT_LOADED):
        parts.append(f"{count(unloaded, 'error')} outside tests")
    if not failed:
        parts.append(f"{count(tests.number(TestOutcome.PASSED), 'test')} passed")
    return ", ".join(parts) + _other_outcomes(tests)


def passed_summary(tests: TestRun) -> str:
    failed = tests.number(TestOutcome.FAILED, TestOutcome.UNFINISHED)
    passed = tests.number(TestOutcome.PASSED)
    if failed:
        return f"{passed:,} of {count(tests.total, 'test')} passed" + _other_outcomes(tests)
    return (f"{count(passed, 'test')} passed" if passed else "no test ran") + _other_outcomes(tests)


def problem_lines(report: Report) -> list[str]:
    problems = report.tests.problems if report.tests else ()
    return [f"not all tests are known: {clip(each, 300)}" for each in problems[:3]]


def add_failed_tests(report: Report, page: Page, is_first_shown: bool) -> None:
    """Add each cause once. `is_first_shown` says that the first failure is on the page already."""
    groups = _groups(report, skip_first=is_first_shown)
    for position, group in enumerate(groups):
        first = group.failures[0]
        address = f"   report {report.id}.{group.number}" if report.id and group.number > 1 else ""
        lines = failed_test_lines(first, page, _LINES_OF_ANOTHER if position else _LINES)
        if position >= _EXPLAINED or (position and cost(*lines) > page.room - _ROOM_FOR_THE_REST):
            lines = [failed_test_title(first, page, with_error=True)]
        if position >= _EXPLAINED + _LISTED or (position and page.room < _ROOM_FOR_THE_REST):
            groups = groups[:position]
            break
        page.add(lines[0] + address, *lines[1:], *_alike(group))
        if group.number == 1:
            page.add(*rerun_line(first, page))
    shown = sum(each.total for each in groups)
    if is_first_shown and report.failures[0].test:
        shown += 1
    is_any_unnamed = any(each.total > _NAMED_ALIKE + 1 for each in groups)
    rest = number_failed(report) - shown
    if rest > 0:
        page.add(f"and {count(rest, 'more test')} with other causes")
    if report.id and (rest > 0 or is_any_unnamed):
        page.add(f'`events` with target={report.id} and kinds=["fault"] lists all that failed')


def _other_outcomes(tests: TestRun) -> str:
    numbers = ((tests.number(outcome), words) for outcome, words in _OTHER_OUTCOMES.items())
    return optional(" ({})", ", ".join(f"{n:,} {words}" for n, words in numbers if n))


def number_failed(report: Report) -> int:
    if report.tests is None:
        return sum(each.test is not None for each in report.failures)
    return report.tests.number(*(each for each in TestOutcome if each.is_failure))


def _groups(report: Report, skip_first: bool) -> list[_Group]:
    sizes: Sequence[int] = report.tests.causes if report.tests else ()
    by_cause: dict[int, _Group] = {}
    for number, failure in enumerate(report.failures, 1):
        if failure.test is None or (skip_first and number == 1):
            continue
        cause = failure.test.cause if sizes else number
        total = sizes[cause] if sizes else 1
        if skip_first and (first := report.failures[0].test) and sizes and first.cause == cause:
            total -= 1
        by_cause.setdefault(cause, _Group(number, [], total)).failures.append(failure)
    return list(by_cause.values())


def _alike(group: _Group) -> list[str]:
    if group.total < 2:
        return []
    names = [clip(x.test.id, 100) for x in group.failures[1 : _NAMED_ALIKE + 1] if x.test]
    if len(names) < group.total - 1:
        names.append("…")
    verb = "fails" if group.total == 2 else "fail"
    return [f"    {count(group.total - 1, 'more test')} {verb} there: {', '.join(names)}"]
