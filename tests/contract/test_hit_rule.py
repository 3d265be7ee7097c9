"""Each debugger follows the hit rule. tests/unit/test_hits.py has the same cases."""

import dataclasses

import pytest

from tests.hit_cases import FAILING, LINES, NOTHING, SHOWN, THROWS, VARIABLES

pytestmark = pytest.mark.needs("control")


def probes_of(cases, till):
    probes = [dataclasses.asdict(each.probe) for each in cases]
    for probe in probes:
        probe["where"] = probe["where"] and till.at(probe["where"])
    return [{name: x for name, x in each.items() if x not in ("", ())} for each in probes]


def recorded(hit, probe):
    names = tuple(each.name for each in hit.values)
    if not names:
        return NOTHING
    if names == probe.show:
        return SHOWN
    return VARIABLES if {"n", "total"} <= set(names) else names


@pytest.mark.parametrize(
    ("mode", "cases"), [("sum", LINES), ("throw", THROWS)], ids=["at", "throw"]
)
def test_the_hits_of_a_run(invivo, till, mode, cases):
    report = invivo.run(command=till.command(mode), probes=probes_of(cases, till)).result
    for case, log in zip(cases, report.probes, strict=True):
        fails = case.probe.when == FAILING
        # A run disables a probe whose `when` fails.
        numbers = case.numbers[:1] if fails else case.numbers
        # No probe of a run stops, so one on a line always records something.
        records = VARIABLES if case.probe.where and case.records == NOTHING else case.records
        found = [(x.number, recorded(x, case.probe), bool(x.problem)) for x in log.hits]
        assert found == [(each, records, fails) for each in numbers], case
        assert (log.probe.count, log.retired) == (case.count, fails), case


def test_the_hits_that_stop(invivo, till, stopped):
    found = {}
    stop = stopped("sum", *probes_of(LINES, till)).result.stop
    while stop:
        found.setdefault(stop.hit.probe, []).append(stop.hit.number)
        case = LINES[stop.hit.probe - 1]
        assert recorded(stop.hit, case.probe) == case.records, case
        stop = invivo.control(target="till", action="continue", timeout_s=30).result.stop
    assert found == {n: case.numbers for n, case in enumerate(LINES, 1) if case.stops}
