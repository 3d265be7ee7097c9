"""Which traced calls a report keeps, and what their totals count."""

import sys

import pytest

from invivo.core.calls import Call, Ending
from invivo.targets.api import kept_calls
from invivo.targets.api.kept_calls import KeptCalls, Notability
from tests.harness import PROGRAMS, gist

TRACED = ["serve", "descend"]


@pytest.fixture(params=["native", "python"])
def crowd(request, build):
    if request.param == "native":
        return [build("crowd.cpp")]
    return [sys.executable, PROGRAMS / "python/crowd.py"]


def test_a_later_server_reads_every_call(session, crowd):
    answer = session().run(command=[*crowd, "900"], trace=TRACED)
    assert f"more in `events` with target={answer.result.id}" in answer.text
    later, calls, cursor = session(), [], None
    asked = {"target": answer.result.id, "kinds": ["call"]}
    while (page := later.events(**asked, cursor=cursor).result).events:
        calls += [each.call for each in page.events]
        cursor = page.cursor
    served = [each.arguments[0].text for each in calls if each.function == "serve"]
    assert served == list(map(str, range(900)))
    (row,) = (each for each in answer.result.trace.functions if each.function == "descend")
    assert row.total == pytest.approx(row.longest)


def test_a_flood_keeps_the_slow_call_and_the_one_that_threw(invivo, crowd):
    answer = invivo.run(command=[*crowd, "150000"], trace=TRACED, timeout_s=120)
    trace = answer.result.trace
    kept = {each.arguments[0].text: each for each in trace.calls if each.function == "serve"}
    assert kept["100000"].seconds >= 0.15
    threw = kept["100001"]
    assert threw.message == "refused"
    assert threw.arguments[1].text == ("0" if threw.is_read_at_end else "150000")
    assert ("as it left them" in gist(threw)) == threw.is_read_at_end
    (row,) = (each for each in trace.functions if each.function == "serve")
    assert row.calls == 150_000
    assert row.calls - row.dropped == trace.recorded - 21
    assert "calls that threw:\n  serve(request=100001" in answer.text
    assert "serve(request=100000" in answer.text.partition("slowest calls:")[2]


def call(number, seconds=0.001, outcome=Ending.RETURNED):
    return Call(number, None, "f", 1, 1, number, seconds, outcome)


def test_past_the_limit_the_first_last_slowest_and_failing_calls_stay():
    kept = KeptCalls()
    for number in range(30_000):
        outcome = Ending.EXCEPTION if 12_000 <= number < 13_000 else Ending.RETURNED
        kept.add(call(number, 9 if number == 15_000 else 1 / (number + 1), outcome))
    middle = [*range(12_000, 12_100), *range(12_980, 13_000), 15_000]
    assert [x.id for x in kept.in_order()] == [*range(5000), *middle, *range(25_000, 30_000)]


def test_few_calls_pass_the_rate_limit():
    notability = Notability()
    passed = sum(notability.is_notable(Ending.RETURNED, 1000) for _ in range(1000))
    assert passed == kept_calls.SLOWEST
    assert notability.is_notable(Ending.RETURNED, 1001)
    assert notability.is_notable(Ending.EXCEPTION, 1)


def test_the_table_of_probes_comes_before_a_failure_that_is_known(invivo, build):
    run = {"command": [build("bank.cpp")], "probes": [{"where": "charge", "show": ["amount"]}]}
    first, again = invivo.run(**run), invivo.run(**run)
    assert first.text.index("#0 ") < first.text.index("probe 1 ")
    assert again.text.splitlines()[1].startswith("probe 1 ")
    assert f"the failure, as in {first.result.id}:\n  #0 " in again.text


def test_events_of_an_unknown_target_are_refused(invivo, start):
    child = start("sh", "-c", "echo ready; read line")
    for target in (str(child.pid), "4194303", "nonesuch", "r99"):
        assert invivo.refusal("events", target=target).startswith("not_found")
