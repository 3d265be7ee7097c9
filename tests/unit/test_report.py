"""The outcome of a run, which one rule decides for every system and runtime."""

import pytest

from invivo.targets.api.model import Failure, FailureKind
from invivo.targets.api.report import Child, Invocation
from invivo.targets.api.run_result import OutputTail, RankedFailure, RunResult, Severity
from invivo.targets.control.report import build_report

FAILURE = Failure(FailureKind.SIGNAL, "SIGSEGV", "SIGSEGV")


def report(*failures, **facts):
    ranked = [RankedFailure(FAILURE, *each) for each in failures]
    invocation = Invocation(("till",), "/", {})
    return build_report(
        RunResult(invocation, "native", 7, 0, 1, OutputTail(), failures=ranked, **facts)
    )


@pytest.mark.parametrize(
    ("severity", "may_be_deliberate", "if_it_succeeds", "if_it_fails"),
    [
        (Severity.FATAL, False, "crashed", "crashed"),
        (Severity.FATAL, True, "exited", "crashed"),
        (Severity.REPORTED, False, "exited", "crashed"),
        (Severity.REPORTED, True, "exited", "crashed"),
        (Severity.SURVIVED, False, "exited", "exited"),
        (Severity.SURVIVED, True, "exited", "exited"),
    ],
)
def test_the_outcome_of_one_failure(severity, may_be_deliberate, if_it_succeeds, if_it_fails):
    failure = severity, may_be_deliberate
    succeeded = report(failure, exit_status=0)
    assert (succeeded.outcome, succeeded.tolerated) == (if_it_succeeds, may_be_deliberate)
    for failed in (report(failure, exit_status=1), report(failure, signal="SIGKILL")):
        assert (failed.outcome, failed.tolerated) == (if_it_fails, False)
    hung = report(failure, timed_out=True)
    assert (hung.outcome, hung.tolerated) == ("hung", False)


@pytest.mark.parametrize("ending", [{"exit_status": 0}, {"exit_status": 3}, {"signal": "SIGTERM"}])
def test_without_a_failure_there_is_no_crash(ending):
    found = report(**ending)
    assert (found.outcome, found.tolerated) == ("exited", False)


def test_one_failure_that_cannot_be_deliberate_is_not_tolerated():
    found = report((Severity.FATAL, True), (Severity.SURVIVED, False), exit_status=0)
    assert (found.outcome, found.tolerated, found.has_passed) == ("exited", False, False)


def test_a_failed_child_is_named_only_if_no_failure_says_more():
    child = Child(("cc",), "exited with status 1")
    assert report(exit_status=2, failed_child=child).failed_child == child
    assert report((Severity.FATAL,), exit_status=2, failed_child=child).failed_child is None


def test_notes_and_binaries_are_listed_once():
    found = report(notes=["a", "b", "a"], binaries=["x", "", "x"])
    assert (found.notes, found.binaries) == (("a", "b"), ("x",))
