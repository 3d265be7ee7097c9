"""The hit rule. tests/contract/test_hit_rule.py holds each debugger to the same cases."""

import pytest

from invivo.targets.api.control import Probe
from invivo.targets.control import hits
from tests.hit_cases import LINES, THROWS, VARIABLES


def condition(when, variables):
    try:
        return hits.Condition(holds=eval(when or "True", variables))
    except NameError as error:
        return hits.Condition(problem=str(error))


@pytest.mark.parametrize("case", [*LINES, *THROWS])
def test_the_rule(case):
    probe = case.probe
    count, numbers = 0, []
    for variables in [{"amount": 7}] if probe.throws else [{"n": n} for n in range(1, 6)]:
        found = condition(probe.when, variables)
        count, acts = hits.decide(probe, count, found)
        if acts:
            numbers.append(count)
            assert hits.stops(probe, found.problem) == case.stops
            assert hits.shows_variables(probe) == (case.records == VARIABLES)
    assert (numbers, count) == (case.numbers, case.count)


def test_a_watch_records_no_variables():
    assert not hits.shows_variables(Probe("main", changes="total", stop=False))


def test_a_run_disables_a_probe_that_is_hot_or_broken():
    probe = Probe("add", hits=3)
    assert not hits.is_last_row(probe, hits.MAX_ROWS + 1, "")
    assert hits.is_last_row(probe, hits.MAX_ROWS + 2, "")
    assert hits.is_last_row(probe, 0, "no such name")
