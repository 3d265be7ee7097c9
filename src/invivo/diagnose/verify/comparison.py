"""Compares the tests of a replay with those of its report, one by one."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from invivo.targets.api.model import Failure, FailureKind, TestOutcome, TestResult
from invivo.targets.api.report import Report
from invivo.targets.common.baseline import Baseline, Declaration, StoredTest, digest_of
from invivo.targets.testing.joining import happened_in


class Mended(NamedTuple):
    """A test that failed and now passes. A report without a baseline has only its `failure`."""

    before: StoredTest
    now: TestResult
    declaration: Declaration | None = None
    failure: Failure | None = None


@dataclass
class Comparison:
    """Tests by outcome. `unproved` and `lost` hold sentences; `alike` counts unchanged errors."""

    mended: list[Mended] = field(default_factory=list)
    still_failing: list[str] = field(default_factory=list)
    newly_failing: list[str] = field(default_factory=list)
    unproved: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    alike: int = 0

    @property
    def had_failures(self) -> bool:
        return bool(self.mended or self.still_failing or self.unproved)

    def add_failed(self, pair: Mended) -> None:
        before, now = pair.before, pair.now
        if now.outcome is TestOutcome.PASSED:
            self.mended.append(pair)
        elif not now.outcome.is_failure:
            self.unproved.append(f"{before.id} {now.outcome.verb}")
        elif pair.failure or (before.outcome, before.error) == (now.outcome, now.error):
            self.still_failing.append(before.id)
            self.alike += 1
        else:
            how = f"now with {now.error}" if now.error else f"now it {now.outcome.verb}"
            self.still_failing.append(f"{before.id} ({how})")


def compare_tests(
    original: Report, baseline: Baseline, results: Sequence[TestResult], is_whole: bool
) -> Comparison:
    """Match tests by id. Unless `is_whole`, the replay may have stopped before a missing test."""
    absence = "is gone" if is_whole else "did not run"
    if not baseline.tests:
        return _by_named_failures(original, results, absence)
    new = {each.id: each for each in results}
    true_ids = {digest_of(x): x for x in new} if any(x.digest for x in baseline.tests) else {}
    found, missing = Comparison(), []
    for position, before in enumerate(baseline.tests):
        now = new.pop(true_ids.get(before.digest, before.id), None)
        if now is None and before.outcome is TestOutcome.NOT_LOADED:
            now = _first_test_in(before, results)
        elif now is None and before.outcome is TestOutcome.UNFINISHED:
            now = _worst_test_in(before, results)
        if before.outcome.is_failure:
            if now:
                found.add_failed(Mended(before, now, baseline.declarations.get(position)))
            else:
                found.unproved.append(f"{before.id} {absence}")
        elif now and now.outcome.is_failure:
            found.newly_failing.append(now.id)
        elif before.outcome is TestOutcome.PASSED:
            if now is None:
                missing.append(before.id)
            elif now.outcome not in (TestOutcome.PASSED, TestOutcome.FLAKY):
                found.lost.append(f"{before.id} {now.outcome.verb}")
    found.newly_failing += [_first_failure(x) for x in new.values() if x.outcome.is_failure]
    found.lost += [f"{each} {absence}" for each in _not_renamed(missing, list(new.values()))]
    return found


def _first_failure(test: TestResult) -> str:
    """Name a failed test that is new, or that the runner did not reach in the original run."""
    return test.id if test.outcome is TestOutcome.NOT_LOADED else f"{test.id} (not run before)"


def _first_test_in(unloaded: StoredTest, results: Sequence[TestResult]) -> TestResult | None:
    """A test whose result shows that a file, class or package now loads."""
    ran = [x for x in results if x.outcome in (TestOutcome.PASSED, TestOutcome.FAILED)]
    is_a_setting = unloaded.id.endswith("conftest.py") or not unloaded.id
    # cargo runs no test until every package compiles, and a package need not have tests.
    is_a_setting |= unloaded.file.endswith("Cargo.toml")
    for test in ran:
        if is_a_setting or _is_within(test.id, unloaded.id) or unloaded.file == test.file != "":
            # Its own failure counts as a new one.
            return replace(test, outcome=TestOutcome.PASSED)
    return None


def _is_within(test_id: str, outer_id: str) -> bool:
    """The tests of `cart` do not include those of `carts` or of `cart totals`."""
    if not test_id.startswith(outer_id):
        return False
    return not re.match(r"\w ?\w", test_id[len(outer_id) - 1 :])


def _worst_test_in(unfinished: StoredTest, results: Sequence[TestResult]) -> TestResult | None:
    """The worst result in a class, since Surefire names only the class in which a JVM ended."""
    inside = [x for x in results if x.id.startswith((f"{unfinished.id}#", f"{unfinished.id}$"))]
    return min(inside, key=lambda each: each.outcome is TestOutcome.PASSED, default=None)


def _not_renamed(missing: Sequence[str], new: Sequence[TestResult]) -> list[str]:
    """The missing tests, less those whose ids only have new parameters, such as a time."""
    spare = Counter(x.id.partition("[")[0] for x in new if x.outcome is TestOutcome.PASSED)
    gone = []
    for test in missing:
        function, bracket, _parameters = test.partition("[")
        spare[function] -= 1
        if not bracket or spare[function] < 0:
            gone.append(test)
    return gone


def _by_named_failures(original: Report, results: Sequence[TestResult], absence: str) -> Comparison:
    """Compare with a report that has no test results, but may have failures inside tests."""
    found, known = Comparison(), set()
    for failure in map(_with_its_test, original.failures):
        cases = [each for each in results if happened_in(failure, each)]
        known |= {each.id for each in cases}
        if cases:
            # The failure does not say which case of a function it was in, so each must pass.
            failed = [each for each in cases if each.outcome.is_failure]
            worst = min(failed or cases, key=lambda each: each.outcome is TestOutcome.PASSED)
            before = StoredTest(worst.id, TestOutcome.FAILED)
            found.add_failed(Mended(before, worst, failure=failure))
        elif failure.test:
            found.unproved.append(f"{failure.test.id} {absence}")
        elif failure.kind is FailureKind.PANIC and results:
            found.unproved.append(f"the test with the {failure.summary} {absence}")
    if found.had_failures:
        found.newly_failing = [x.id for x in results if x.outcome.is_failure and x.id not in known]
    return found


def _with_its_test(failure: Failure) -> Failure:
    """Drop the pid, which a replay changes, and name the test: format 1 has it in the summary."""
    test = failure.test
    if test is None and failure.kind is FailureKind.TEST:
        test = TestResult(failure.summary.rpartition(" failed with ")[0])
    return replace(failure, test=test, pid=None)
