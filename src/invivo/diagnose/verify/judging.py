"""The verdict on one replay by itself, and how many must pass if the failure is flaky."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from invivo.core.text import first_of
from invivo.diagnose.fingerprint import fingerprints, is_the_same_error
from invivo.diagnose.runs import Finished
from invivo.diagnose.verify.comparison import Comparison, compare_tests
from invivo.diagnose.verify.model import Doubt, Verdict
from invivo.targets.api.model import TestOutcome
from invivo.targets.api.report import Line, Outcome, Report
from invivo.targets.common.baseline import Baseline, Replays

IF_THE_TEST_WAS_WRONG = "If the test itself was wrong, `run` makes a new report without it"
NAMED_IN_A_DOUBT = 3
# The chance that a fault which is still there passes for fixed.
_RISK = 0.05
MAX_REPLAYS = 1000


class Original(NamedTuple):
    """What was stored of the run that is verified."""

    report: Report
    baseline: Baseline
    output: Sequence[Line]


class Judgement(NamedTuple):
    """The verdict on one replay. `tests` is None if there were none to compare."""

    verdict: Verdict
    tests: Comparison | None = None
    doubts: Sequence[Doubt] = ()


class Flakiness(NamedTuple):
    """How often the faulty program failed and passed."""

    failed: int
    passed: int

    @property
    def runs(self) -> int:
        return self.failed + self.passed

    @property
    def replays_needed(self) -> int:
        needed = math.ceil(math.log(_RISK) / math.log(self.passed / self.runs))
        return min(needed, MAX_REPLAYS)


def judge(original: Original, replay: Finished) -> Judgement:
    report = replay.report
    tests = None
    if report.tests or original.report.tests or original.report.exit_status == 0:
        has_failed = any(each.outcome.is_failure for each in replay.tests)
        is_whole = report.tests is not None and not report.tests.problems and not has_failed
        tests = compare_tests(original.report, original.baseline, replay.tests, is_whole)
        if not (original.report.tests or tests.had_failures):
            tests = None
    if verdict := _failure(original, replay, tests):
        return Judgement(verdict, tests)
    doubts = _doubts(report, tests)
    return Judgement(Verdict.NOT_VERIFIED if doubts else Verdict.FIXED, tests, doubts)


def flakiness_of(report: Report, history: Iterable[Replays]) -> Flakiness | None:
    """None unless the program is known to have passed while it had the fault."""
    faulty = [each for each in history if not each.had_changes or (each.failed and each.passed)]
    passed = report.number - 1 + sum(each.passed for each in faulty)
    if report.has_passed or not passed:
        return None
    return Flakiness(1 + sum(each.failed for each in faulty), passed)


def _failure(original: Original, replay: Finished, tests: Comparison | None) -> Verdict | None:
    """The verdict if something failed, or else None."""
    report, expected_seen = replay.report, replay.output.saw_expected
    before, after = fingerprints(original.report), fingerprints(report)
    if original.report.tolerated and expected_seen is not None:
        # The question is about the output, not about a failure that the program tolerated.
        before = []
    is_the_same = bool(before) and before[0] in after
    if tests and tests.newly_failing:
        return Verdict.DIFFERENT_FAILURE
    if tests and tests.still_failing:
        # A crash or a hang in a test can still be another one.
        has_ended_early = report.outcome in (Outcome.CRASHED, Outcome.HUNG)
        is_the_same = is_the_same or (tests.alike > 0 and not has_ended_early)
        return Verdict.SAME_FAILURE if is_the_same else Verdict.DIFFERENT_FAILURE
    if is_the_same and (report.failures or is_the_same_error(original.output, replay.output.lines)):
        return Verdict.SAME_FAILURE
    if report.failures and not report.tolerated:
        return Verdict.DIFFERENT_FAILURE
    # A runner that finds no test to run may fail for that alone.
    ran = report.tests and report.tests.number(TestOutcome.PASSED, TestOutcome.FLAKY)
    has_no_tests = report.tests and not report.tests.problems and not ran
    if report.exit_status != 0 and not (has_no_tests and tests and tests.unproved):
        return Verdict.DIFFERENT_FAILURE
    if expected_seen is False:
        return Verdict.DIFFERENT_FAILURE if before else Verdict.SAME_FAILURE
    return None


def _doubts(report: Report, tests: Comparison | None) -> list[Doubt]:
    doubts = []
    if report.tests and report.tests.problems:
        problems = first_of(report.tests.problems, NAMED_IN_A_DOUBT)
        doubts.append(Doubt(problems, "Have the tests run to their end, and verify again"))
    if tests and (tests.unproved or tests.lost) and report.tests is None:
        next_step = "The output below may say why. Mend that, and verify again"
        return [Doubt("no test ran", next_step)]
    if tests and tests.unproved:
        next_step = f"A test that failed must run and pass. {IF_THE_TEST_WAS_WRONG}"
        doubts.append(Doubt(first_of(tests.unproved, NAMED_IN_A_DOUBT), next_step))
    if tests and tests.lost:
        problem = f"of the tests that passed, {first_of(tests.lost, NAMED_IN_A_DOUBT)}"
        doubts.append(Doubt(problem, f"Each must still run and pass. {IF_THE_TEST_WAS_WRONG}"))
    return doubts
