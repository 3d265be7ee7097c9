"""The loops of busy Python programs and tasks."""

import sys

import pytest

from tests.harness import PROGRAMS, line_of, until

PROGRAM = "python/loops.py"


def sampled(invivo, start, mode, **options):
    child = start(sys.executable, PROGRAMS / PROGRAM, mode)

    def look():
        answer = invivo.inspect(target=child.pid, **options)
        return next(((answer, x) for x in answer.result.stacks.threads if x.loop), None)

    return until(look, 60)


def test_a_task_that_keeps_its_event_loop_busy(invivo, start):
    answer, task = sampled(invivo, start, "blocking")
    assert (task.kind, task.name) == ("task", "work")
    assert f"loops.py:{task.loop.frame.line}" == line_of(PROGRAM, "SCAN")
    assert "samples: self.pos = 6   len(self.text) = 10" in answer.text
    assert task.loop.is_stuck


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("mode", "marker", "text"),
    [
        ("joined", "SCAN", "loops without progress"),
        ("module", "MODULE", "samples: low = 5   high = 6"),
        ("matching", "MATCH", "samples: pos = 8   len(text) = 15"),
        ("yielding", "YIELD", "samples: left = 3"),
        ("deadline", "DEADLINE", "  loops at "),
        ("cycle", "CYCLE", " in cycle   while node is not None"),
    ],
)
def test_the_loop_and_its_variables(invivo, start, mode, marker, text):
    answer, thread = sampled(invivo, start, mode)
    assert f"loops.py:{thread.loop.frame.line}" == line_of(PROGRAM, marker), answer.text
    assert text in answer.text


@pytest.mark.exhaustive
def test_no_agent_waits_behind_a_call_that_keeps_the_gil(invivo, start):
    answer, thread = sampled(invivo, start, "regex")
    assert f"loops.py:{thread.loop.call.line}" == line_of(PROGRAM, "REGEX")
    assert not thread.loop.is_stuck
    assert "agent" not in answer.text


@pytest.mark.exhaustive
def test_without_a_pause_only_locals_are_compared(invivo, start):
    answer, thread = sampled(invivo, start, "fields", pause=False)
    assert "self.pos" in [each.name for each in thread.loop.unknown]
    assert "agent was loaded" not in answer.text
    assert answer.result.stacks.stopped_ms is None
