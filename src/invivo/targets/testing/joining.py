"""Joins the results of a run's tests with the failures that the debuggers saw."""

import dataclasses
import re
from collections.abc import Callable, Hashable, Sequence
from itertools import islice, zip_longest

from invivo.core.ports import is_portable
from invivo.targets.api.model import Failure, FailureKind, Frame, TestOutcome, TestResult, Thread
from invivo.targets.api.report import Outcome, Report, TestRun
from invivo.targets.common.source import Sources
from invivo.targets.testing.native.checks import FailedChecks, at_failed_check

# Those past this are known by their ids and messages only.
MAX_EXPLAINED = 100


def with_tests(
    report: Report,
    tests: TestRun | None,
    is_a_tests_child: Callable[[int], bool],
    checks: FailedChecks | None = None,
) -> Report:
    """The report with a failure for each test that failed, and with the outcome that follows.

    `checks` has C++ tests as they were at their first failed check.
    """
    checks = checks or {}
    joined = _with_results(report, tests, is_a_tests_child, checks)
    if checks and report.has_dump and not report.failures:
        first = joined.failures[0].test if joined.failures else None
        is_dumped = first is not None and first.started_as == next(iter(checks))
        return dataclasses.replace(joined, has_dump=is_dumped)
    return joined


def _with_results(
    report: Report,
    tests: TestRun | None,
    is_a_tests_child: Callable[[int], bool],
    checks: FailedChecks,
) -> Report:
    if tests is None:
        return _without_results(report)
    failed = [each for each in tests.results if each.outcome.is_failure]
    seen, others = _assign(report.failures, failed)
    if failed and not tests.problems:
        others = [each for each in others if not _is_a_passed_death_test(each, failed)]
    sources = Sources()
    groups = _by_cause(failed, seen)
    of_tests = [_failure(each, seen.get(each.id), sources) for each in _choose(groups)]
    of_tests = [at_failed_check(each, checks) for each in of_tests]
    fatal = [
        each
        for each in of_tests
        if each.test and each.test.outcome is TestOutcome.UNFINISHED and each.test.id in seen
    ]
    outcome, failures = report.outcome, [*of_tests, *others]
    # A test may crash a program on purpose. If the test passes, that is no failure of the run.
    are_provoked = not tests.problems and all(
        each.pid and is_a_tests_child(each.pid) and each.kind is not FailureKind.SANITIZER
        for each in others
    )
    is_outside_tests = others and not are_provoked and (tests.problems or not failed)
    if outcome is Outcome.HUNG:
        hang = {each.kind for each in report.failures[:1]}
        failures.sort(key=lambda each: each.kind not in hang)
    elif fatal:
        outcome, failures = Outcome.CRASHED, [*fatal, *(x for x in failures if x not in fatal)]
    elif outcome is Outcome.CRASHED and is_outside_tests:
        failures = [*others, *of_tests]
    elif failed:
        outcome = Outcome.FAILED
    elif are_provoked or not others:
        outcome = Outcome.EXITED
    is_tolerated = report.tolerated or (are_provoked and report.exit_status == 0)
    return dataclasses.replace(
        report,
        outcome=outcome,
        failures=tuple(failures),
        tolerated=is_tolerated and bool(failures) and not failed,
        failed_child=None if failed else report.failed_child,
        tests=dataclasses.replace(tests, causes=tuple(map(len, groups))),
    )


def with_printed(report: Report, printed: Sequence[Failure]) -> Report:
    """Add the crashes in the tests' output. A known one keeps its stacks, which may have values."""
    failures = list(report.failures)
    for reported in printed:
        at = next((at for at, each in enumerate(failures) if _is_same(each, reported)), None)
        if at is None:
            failures.append(reported)
        else:
            seen = failures[at]
            failures[at] = dataclasses.replace(reported, command=seen.command, threads=seen.threads)
    return dataclasses.replace(report, failures=tuple(failures))


def _is_same(seen: Failure, reported: Failure) -> bool:
    if seen.pid is not None:
        return seen.pid == reported.pid
    # It was read from the output too.
    has_same_stacks = seen.threads == reported.threads and seen.related == reported.related
    return seen.kind == reported.kind and has_same_stacks


def happened_in(failure: Failure, test: TestResult) -> bool:
    """Whether a failure that a debugger saw is this test's."""
    if failure.test and failure.test.id in (test.id, test.name):
        return True
    if failure.kind is FailureKind.HANG and test.name:
        # The test's own thread or task can be anywhere in the chain.
        own = (x for x in failure.threads if None in (x.pid, test.pid) or x.pid == test.pid)
        if any(frame.function == test.name for each in own for frame in each.frames):
            return True
    if test.pid is not None and failure.pid is not None and test.pid != failure.pid:
        return False
    if not test.name:
        return test.pid is not None and test.pid == failure.pid
    stacks = [*(x.frames for x in failure.threads[:1]), *(x.frames for x in failure.related)]
    functions = (frame.function for frames in stacks for frame in frames)
    return test.name in (x.name for x in failure.threads[:1]) or test.name in functions


def _without_results(report: Report) -> Report:
    """Make a test failure `FAILED`: a runtime can see one under a runner that is not read."""
    if report.outcome is Outcome.CRASHED and report.failures[0].kind is FailureKind.TEST:
        return dataclasses.replace(report, outcome=Outcome.FAILED)
    return report


def _assign(
    failures: Sequence[Failure], failed: Sequence[TestResult]
) -> tuple[dict[str, Failure], list[Failure]]:
    """The failure of each test that has one, by its id, and the failures that are no test's."""
    seen: dict[str, Failure] = {}
    others = []
    for failure in sorted(failures, key=lambda each: _is_elsewhere(each, failed)):
        # A test that the debugger names comes before one that is merely in the stack.
        name = failure.test.id if failure.test else None
        named = [x for x in failed if name in (x.id, x.name)]
        owners = [x for x in named or failed if x.id not in seen and happened_in(failure, x)]
        # Tests in different packages can have one name.
        place = _place_of(failure.threads[0].frames) if failure.threads else None
        owners = [x for x in owners if place and _place_of(x.frames) == place] or owners
        # The cases of one test function differ by their messages.
        alike = (x for x in owners if failure.message and failure.message in x.message)
        if owner := next(alike, owners[0] if owners else None):
            seen[owner.id] = failure
        elif failure.kind is not FailureKind.TEST:
            # Otherwise it was tried again, or belongs to a runner that a test started.
            others.append(failure)
    return seen, others


def _is_a_passed_death_test(failure: Failure, failed: Sequence[TestResult]) -> bool:
    """With all results known, a process that died in one of GoogleTest's tests was not a runner."""
    functions = (x.function for thread in failure.threads[:1] for x in thread.frames)
    body = next((each for each in functions if re.search(r"_Test(?:<.*>)?::TestBody$", each)), None)
    if body is None or failure.kind in (FailureKind.SANITIZER, FailureKind.HANG):
        return False
    return not any(each.name and each.name.partition("::")[0] in body for each in failed)


def _is_elsewhere(failure: Failure, failed: Sequence[TestResult]) -> bool:
    """Whether it is one of a test's failed checks, but not the one that its result is about."""
    if failure.kind is not FailureKind.TEST or not (failure.test and failure.threads):
        return False
    places = {(each.file, each.line) for each in failure.threads[0].frames}
    return any(x.id == failure.test.id and _place_of(x.frames) not in places for x in failed)


def _by_cause(failed: Sequence[TestResult], seen: dict[str, Failure]) -> list[list[TestResult]]:
    """Group the failed tests by cause. Those that a debugger saw have values, and go first."""
    groups: dict[Hashable, list[TestResult]] = {}
    for test in failed:
        threads = seen[test.id].threads if test.id in seen else ()
        frames = test.frames or (threads[0].frames if threads else ())
        cause = test.outcome, test.error, _place_of(frames) or test.message or test.id
        groups.setdefault(cause, []).append(test)
    return [sorted(group, key=lambda each: each.id not in seen) for group in groups.values()]


def _place_of(frames: Sequence[Frame]) -> tuple[str, int | None] | None:
    return next(((x.file, x.line) for x in frames if x.file and not x.library), None)


def _choose(groups: Sequence[Sequence[TestResult]]) -> list[TestResult]:
    """Choose the tests to explain: one of each cause before a second of any."""
    heads = [group[:MAX_EXPLAINED] for group in groups[:MAX_EXPLAINED]]
    in_turn = ((x, cause) for row in zip_longest(*heads) for cause, x in enumerate(row) if x)
    return [dataclasses.replace(x, cause=cause) for x, cause in islice(in_turn, MAX_EXPLAINED)]


def _failure(test: TestResult, seen: Failure | None, sources: Sources) -> Failure:
    brief = dataclasses.replace(test, frames=())
    if test.expected is None and seen and seen.test and seen.test.expected is not None:
        # The report had them only in short.
        brief = dataclasses.replace(brief, expected=seen.test.expected, actual=seen.test.actual)
    # The portable port has no stack for a crash, but the signal is still worth telling.
    if seen and seen.kind is not FailureKind.TEST and (seen.threads or is_portable()):
        return dataclasses.replace(seen, test=brief)
    summary = test.outcome.sentence(test.id, test.error)
    message = test.message.strip().partition("\n")[0]
    if seen and any(thread.frames for thread in seen.threads):
        threads = (_at_reported_place(seen.threads[0], test, sources), *seen.threads[1:])
        return dataclasses.replace(seen, summary=summary, test=brief, threads=threads)
    frames = [each if each.library else sources.with_line(each) for each in test.frames]
    threads = (Thread(0, frames=tuple(frames)),) if frames else ()
    return Failure(FailureKind.TEST, summary, test.error, message, threads=threads, test=brief)


def _at_reported_place(thread: Thread, test: TestResult, sources: Sources) -> Thread:
    """Move a frame from inside a Rust macro to the line that uses it, which the panic names."""
    own = [each for each in thread.frames if not each.library]
    reported = test.frames[0] if len(test.frames) == 1 else None
    if not (own and reported) or reported.function or reported.library:
        return thread
    if any((each.file, each.line) == (reported.file, reported.line) for each in own):
        return thread
    moved = sources.with_line(dataclasses.replace(own[0], file=reported.file, line=reported.line))
    frames = tuple(moved if each is own[0] else each for each in thread.frames)
    return dataclasses.replace(thread, frames=frames)
