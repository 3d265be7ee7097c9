"""`evaluate` with `calls` in a JVM."""

import pytest

from invivo.targets.runtimes.base import agent
from tests.harness import line_of
from tests.hosted.java_programs import java_command, jdks
from tests.runtimes import JDKS

RESULTS = {
    "item.total(3) + item.total(small)": "1000",
    "item.currency()": '"EUR"',
    '"an " + item': '"an item #1"',
    "item.toString().length()": "7",
    "plain.own() + plain.pick(1) + plain.more()": '"plainfancy longmore"',
    "((Fancy) plain).own() + ((Fancy) plain).pick(1)": '"fancyfancy int"',
    "count()": "void",
    "false ? fail() : 1.5": "1.5",
    "true ? 1 : Math.max(1.5, 2)": "1.0",
    "kind(small) + kind(1L) + kind(1f) + kind('c')": '"intlongdoubleint"',
    'kind(numbers.get(0)) + kind("x") + kind(text)': '"IntegerCharSequenceObject"',
    "kind(true) + kind(1, 2, small)": '"Objectrest [2, 1]"',
    "kind(null)": "<unreadable: it could be kind(Integer) or kind(CharSequence) or kind(Object); "
    "add a cast>",
    'String.format("%d-%s", 7, "x")': '"7-x"',
    '"a,b".split(",")[1].toUpperCase()': '"B"',
    "List.of(1, 2).contains(2) && numbers.equals(List.of(5, 6, 7))": "true",
    "numbers.remove(0)": "5",
    "Unused.plus(2)": "42",
    "java.time.Duration.ofSeconds(90)": "PT1M30S",
    "often(item)": "250000000",
    "fail()": "<unreadable: it threw IllegalStateException: out of stock>",
    'item.total("x")': "<unreadable: no `total` takes (String); there is total(int)>",
    "item.weight()": "<unreadable: Callee.Item has no method `weight`>",
    "ran": "3",
}
END = "ran {} false {} 500"


def at(marker):
    return {"where": line_of("java/Callee.java", marker)}


@pytest.fixture
def stopped(invivo, tmp_path):
    def launch(version, *arguments):
        command = [*java_command("Callee", tmp_path, version), *arguments]
        probes = [at("STOP"), at("TOTAL") | {"show": ["count"]}]
        invivo.launch(command=command, name="java", probes=probes, timeout_s=60)
        return lambda *expressions: invivo.values("java", *expressions, calls=True)

    return launch


@pytest.mark.parametrize("version", jdks("11"))
def test_calls_and_their_time_limit(invivo, stopped, monkeypatch, version):
    monkeypatch.setattr(agent, "CALL_SECONDS", 8)
    call = stopped(version)
    assert {each: call(each)[0] for each in RESULTS} == RESULTS
    monkeypatch.setattr(agent, "CALL_SECONDS", 0.3)
    for each in call("spin()", "Thread.sleep(100000)"):
        assert "it did not return in 0.3 s, and was ended" in each
    assert invivo.values("java", "small") == ["1"]
    assert at("NEXT")["where"] in invivo.control(target="java", action="over").text
    assert [x.count for x in invivo.breakpoints(target="java").result.probes] == [1, 0]
    answer = invivo.control(target="java", action="continue")
    assert END.format(3, [6, 7]) in answer.text
    assert answer.text.startswith("exited: status 0")


MONITOR = 'it waits for the monitor of a Object, which the stopped thread "main" holds'
LOCK = "it did not return in 1 s, and is in ReentrantLock.lock"


@pytest.mark.parametrize(
    ("version", "arguments", "expression", "reason"),
    [
        ("17", [], "guarded()", MONITOR),
        *(
            pytest.param(*each, marks=pytest.mark.exhaustive)
            for each in [
                *((x, [], "guarded()", MONITOR) for x in ("11", "25")),
                *((x, [], "locked()", LOCK) for x in JDKS),
                ("25", ["virtual"], "locked()", LOCK),
            ]
        ),
    ],
)
def test_a_call_that_is_blocked(
    invivo, stopped, monkeypatch, version, arguments, expression, reason
):
    call = stopped(version, *arguments)
    assert call("item.total(1)") == ["250"]
    monkeypatch.setattr(agent, "CALL_SECONDS", 1)
    (said,) = call(expression)
    assert reason in said
    assert "cannot be interrupted" in said
    assert invivo.values("java", "numbers") == ["ArrayList(3) [5, 6, 7]"]
    assert "still blocked" in call("item.total(1)")[0]
    invivo.set_value(target="java", expression="release", value="true")
    assert at("NEXT")["where"] in invivo.control(target="java", action="over").text
    answer = invivo.control(target="java", action="continue")
    assert ("runs to its end" if version == "11" else "is ended") in said
    assert END.format(1000 if version == "11" else 0, [5, 6, 7]) in answer.text
    assert answer.text.startswith("exited: status 0")


@pytest.mark.exhaustive
def test_a_pause_is_no_place_for_a_call(invivo, start, tills):
    child = start(*tills("jvm").prepared, "serve")
    invivo.attach(target=child.pid, control=True)
    invivo.control(target=child.pid, action="pause")
    (said,) = invivo.values(child.pid, "Math.abs(-1)", calls=True)
    assert "only in a thread that has stopped at a probe or after a step" in said
    invivo.control(target=child.pid, action="continue", timeout_s=0.1)
    assert child.tell("x") == "250"
