"""The budget of a trace's breakpoints, on a clock of the test's own."""

import random

import pytest

from invivo.answers.traces import Traced
from invivo.core.text import Page, render
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.api.tracing import Selector
from invivo.targets.native.trace_budget import OF_EXACT_NAMES, OF_MATCHES, BreakpointBudget

ALL = Selector("*", "*")
STOP_S = 0.0005


class Program:
    """It stops at each call of a function that has not been dropped."""

    def __init__(self):
        self.now = 1000.0
        self.log = TraceLog([ALL], lambda call: call, lambda count: None)
        self.budget = BreakpointBudget(self.log, lambda name: "it is short", lambda: self.now)
        self.stopped_s = 0

    def call(self, name, work_s, selector=ALL):
        self.now += work_s
        if not self.budget.has_dropped(name, selector):
            self.log.placed("*", name, "breakpoints")
            self.log.stats(name).entered += 1
            self.budget.begin_stop()
            self.now += STOP_S
            self.stopped_s += STOP_S
            self.budget.end_stop(name, selector)

    def dropped(self):
        return {each.function for each in self.log.summary().functions if each.is_partial}


def test_a_function_within_the_share_is_traced_for_ever():
    program = Program()
    for _call in range(20_000):
        program.call("steady", 0.02)
    assert not program.dropped()


def test_bursts_within_the_allowance_lose_nothing():
    program = Program()
    for _burst in range(5):
        program.now += 60
        for _call in range(1500):
            program.call("burst", 0)
    assert not program.dropped()


@pytest.mark.parametrize(
    ("pattern", "limit"),
    [("lib*!hot", OF_EXACT_NAMES), ("ho?", OF_MATCHES)],
    ids=["exact", "match"],
)
def test_an_exact_name_gets_more_time(pattern, limit):
    program = Program()
    while not program.budget.has_dropped("hot", Selector(pattern, pattern)):
        program.call("hot", 0, Selector(pattern, pattern))
    assert program.stopped_s == pytest.approx(limit.allowance_s / (1 - limit.share), rel=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_the_hot_functions_go_soon_and_the_rare_ones_stay(seed):
    generator, program = random.Random(seed), Program()
    hot = [f"hot{number}" for number in range(generator.randint(1, 40))]
    weights = [generator.uniform(0.2, 1) for _each in hot]
    while program.now < 1020:
        (name,) = generator.choices(hot, weights)
        program.call(name, 0.0001 / len(hot) if program.stopped_s < 1 else 0.0001)
        if generator.random() < 0.0005:
            program.call("rare", 0)
    assert program.dropped() <= set(hot)
    assert program.stopped_s < 3 * OF_MATCHES.allowance_s + 20 * OF_MATCHES.share


def test_the_heading_names_the_engines_of_all_processes():
    log = TraceLog([ALL], lambda call: call, lambda count: None)
    for pid, engine in ((1, "breakpoints"), (1, "frida"), (2, "breakpoints")):
        log.placed("*", "add", engine, pid)
    log.placed("*", "greet", "frida", 1)
    assert [each.engine for each in log.summary().functions] == ["frida and breakpoints", "frida"]
    render(Traced("7", log.summary(), "c"), page := Page(8000))
    assert "2 functions in 7 with frida and breakpoints\n" in str(page)
