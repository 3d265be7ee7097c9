"""`evaluate` with `calls`."""

import pytest

from tests.harness import line_of, status_of, until
from tests.survival import RawServer, kill

UNDISTURBED = "errno 2 kept 2.5 unwinding 0 free 1"

RESULTS = {
    "shop::price(4)": "8",
    "price(3.0)": "1.5",
    'price("seven")': "5",
    "twice(1.25)": "2.5",
    "pointer(price(2)) + 1": "9",
    "plus(1)": "11",
    "many(1, 2, 3, 4, 5, 6, 7, 0.5, -1)": "-274",
    "sum(2, 0.5, 1.5f)": "2.0",
    "moved(moved(point, 1), 1)": "{x = 3, y = 2.5}",
    "widened(wide, 10).c": "13",
    "leap(false)": "5",
    "quarter(1)": "0.25",
    'shout("hey")': '"hey!"',
    'measure("four")': "4",
    "shape->area()": "9.0",
    "shape->sides()": "0",
    "square.sides()": "4",
    "square.size() + sizes.size()": "80",
    "area_of(&square)": "9.0",
    "Square::unit()": "1",
    "strlen(owned->name())": "6",
    "(double)fabs(-2.0) + (double)floor(1.5)": "3.0",
    "add_to(total, -3)": "void",
    "total": "7",
}
REFUSALS = {
    "odd(one)": "cannot be passed by value",
    'copied("text")': "cannot be passed by value",
    "bump(1)": "takes (), not (int)",
    "price(3L)": "ambiguous",
    "leap(true)": "about to leave by longjmp",
    "missing()": "no code for `missing`",
}


@pytest.fixture
def call(invivo):
    return lambda *expressions: invivo.values("app", *expressions, calls=True)


@pytest.fixture
def stopped(invivo, build):
    def at_the_stop(*probes, compiler=None):
        stop = {"where": line_of("callees.cpp", "STOP")}
        program = build("callees.cpp", "-std=c++20", compiler=compiler)
        invivo.launch(command=[program], name="app", probes=[stop, *probes])

    return at_the_stop


@pytest.mark.parametrize("compiler", [None, pytest.param("clang++", marks=pytest.mark.exhaustive)])
def test_calls_give_results_and_leave_the_thread_as_it_was(invivo, stopped, call, compiler):
    stopped({"where": "bump"}, {"changes": "count"}, {"throws": "int"}, compiler=compiler)
    assert dict(zip(RESULTS, call(*RESULTS), strict=True)) == RESULTS
    for value, reason in zip(call(*REFUSALS), REFUSALS.values(), strict=True):
        assert reason in value

    once = "bump() + bump() * 10", "stock > 0 && take() > 0", "stock ? bump() : sizeof(bump())"
    assert call(*once, "sizes.at(bump() - 1)", "counter()") == ["21", "true", "4", "3", "3"]

    spoiled, thrown, crashed = call("spoil()", "fail(3)", "crash(nullptr)")
    assert spoiled == "0"
    assert "`fail` threw std::out_of_range: no shelf 3" in thrown
    assert f"`crash` crashed with SIGSEGV at {line_of('callees.cpp', 'CRASH')}" in crashed
    ended = invivo.control(target="app", action="continue").text
    assert ended.startswith("exited: status 0")
    assert f"{UNDISTURBED} count 3" in ended


def test_a_call_that_does_not_end_is_given_up(invivo, stopped, call, monkeypatch):
    monkeypatch.setattr("invivo.targets.native.linux.control.calls.CALL_SECONDS", 0.2)
    stopped()
    for value in call("spin()", "nap(60000)"):
        assert "ran past the limit of 0.2 s at callees.cpp" in value
    assert UNDISTURBED in invivo.control(target="app", action="continue").text


def test_a_sleep_goes_on_after_a_call_that_sleeps_too(invivo, build, call):
    invivo.launch(command=[build("callees.cpp", "-std=c++20", compiler=None), "sleep"], name="app")
    invivo.events(target="app", contains="asleep", wait_s=20)
    invivo.control(target="app", action="pause")
    assert call("spoil()") == ["0"]
    assert invivo.control(target="app", action="continue", timeout_s=0.2).text.startswith("running")


def test_an_attached_process_runs_on_if_invivo_is_killed_during_a_call(build, start):
    child = start(build("callees.cpp", "-std=c++20", compiler=None), "read")
    with RawServer() as server:
        server.call("attach", target=str(child.pid), control=True)
        server.call("control", target=str(child.pid), action="pause")
        arguments = {"target": str(child.pid), "expressions": ["nap(300)"], "calls": True}
        server.send("tools/call", name="evaluate", arguments=arguments)
        assert child.stdout.readline() == "napping\n"
        kill(server, "tree")
    until(lambda: status_of(child.pid, "TracerPid") == "0")
    assert child.tell("") == "awake 0"


def test_rust_functions_methods_and_a_panic(invivo, build, call):
    probes = [{"where": line_of("paths.rs", "END")}]
    invivo.launch(command=[build("paths.rs", "--edition=2021")], name="app", probes=probes)
    calls = "per_mile(3)", "disc.both_sides()", 'greeting("me")', "halved(8)", "halved(0)"
    *values, panicked = call(*calls)
    assert values == ["21", "6.0", '"hello me"', "Some(4)"]
    assert "`halved` panicked" in panicked
    assert "panicking false" in invivo.control(target="app", action="continue").text
