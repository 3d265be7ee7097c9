"""A Python failure has the values at the raise, or marks the frames that ran a handler since."""

import subprocess
import sys

import pytest

from invivo.answers.formatting import inline
from invivo.targets.runtimes.python.agent_listener import INSIDE
from tests.harness import PROGRAMS
from tests.runtimes import PYTHONS, matrix, python

WITH_SNAPSHOTS = [each for each in PYTHONS if each not in ("3.10", "3.11")]


@pytest.fixture
def failure_of(invivo, project):
    project("python")
    return lambda version, mode: invivo.run(
        command=[python(version), "cleanup.py", mode]
    ).result.failures[0]


def shown(frames):
    """The variables of each of the user's functions, as text."""
    read = (each for each in frames if each.variables and not each.library)
    return {
        each.function.rpartition(".")[2]: {x.name: inline(x, 80) for x in each.variables}
        for each in read
    }


def marked(frames):
    return [each.function for each in frames if each.ran_handler and not each.library]


@pytest.mark.parametrize("version", matrix(WITH_SNAPSHOTS))
def test_no_handler_changes_what_is_shown(failure_of, version):
    frames = failure_of(version, "nested").threads[0].frames
    found = shown(frames)
    assert {each["people"] for each in found.values()} == {"[4111, 0]"}
    assert found["in_finally"]["step"] == '"before"'
    assert found["in_with"]["account"] == 'Account {state = "open"}'
    assert found["in_except"]["tries"] == "1"
    assert not marked(frames)


@pytest.mark.parametrize("version", ["3.14", pytest.param("3.12", marks=pytest.mark.exhaustive)])
def test_threads_causes_tasks_and_a_failure_after_a_flood(failure_of, version):
    for mode, function in [("thread", "in_finally"), ("task", "wait"), ("flood", "in_finally")]:
        assert shown(failure_of(version, mode).threads[0].frames)[function]["people"] == "[4111, 0]"
    failure = failure_of(version, "cause")
    assert shown(failure.threads[0].frames)["cause"]["people"] == "[7]"
    assert shown(failure.related[0].frames)["cause"]["people"] == "[4111, 0]"


@pytest.mark.parametrize("version", ["3.10", "3.11"])
def test_without_snapshots_the_frames_that_ran_a_handler_are_marked(failure_of, version):
    frames = failure_of(version, "nested").threads[0].frames
    assert marked(frames) == ["in_finally", "in_with", "in_except"]
    failure = failure_of(version, "cause")
    assert not marked(failure.threads[0].frames)
    assert marked(failure.related[0].frames) == ["cause"]


@pytest.mark.parametrize("version", matrix(WITH_SNAPSHOTS))
def test_the_program_behaves_as_alone(invivo, project, tmp_path, version):
    project("python")
    command = [python(version), "cleanup.py", "as_alone"]
    alone = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert [x.text for x in invivo.run(command=command).result.output_tail] == alone.splitlines()


@pytest.mark.parametrize(
    ("version", "runner"), [("3.10", "unittest"), ("3.14", "unittest"), (None, "pytest")]
)
def test_a_failed_test_has_the_values_before_its_cleanup(invivo, project, version, runner):
    project("python")
    interpreter = python(version) if version else sys.executable
    text = invivo.run(command=[interpreter, "-m", runner, "cleanup_suite.py"]).text
    assert "expected [5], got [4111]" in text
    assert "items = [4111]" in text
    if runner == "pytest":
        assert "expected [6], got [8222]" in text
    is_marked = "test_cleaned_up ran a handler" in text
    assert is_marked != ("rows = [8222]" in text)
    assert is_marked == (version == "3.10" or (version is None and sys.version_info < (3, 12)))


@pytest.mark.parametrize("version", PYTHONS)
def test_a_handler_is_reported_exactly_when_one_ran(version):
    command = [python(version), PROGRAMS / "python/handler_oracle.py", INSIDE]
    assert subprocess.check_output(command, text=True) == "432 failures\n"
