"""A program fails, and handles its faults, in the same way with a trace's hooks as without."""

import re
import subprocess

import pytest

from tests.harness import until
from tests.native.tracing import engines_of, is_unhooked

releases = pytest.mark.parametrize("engine", ["frida", "frida-16"], indirect=True)
levels = pytest.mark.parametrize("level", ["-O0", "-O2"])
WORK = ["work_*"]


def frames_of(thread):
    def shown(value):
        return value.name, value.status, re.sub(r"0x[0-9a-f]{6,}", "0x…", value.text)

    # A library's own frames can differ: with Frida's threads, it takes other paths.
    own = [(x.function, x.line, *map(shown, x.variables or ())) for x in thread.user_frames]
    return own, [x.function for x in thread.frames[thread.user_frames[0].index :]]


def account(invivo, report):
    """What does not change from run to run: of the report, and of its dump."""
    failure = report.failures[0]
    stored = invivo.inspect(target=report.id, thread=failure.threads[0].id).text
    places = re.findall(r"(?:faults|calls)\.\w+:\d+ in \S+", stored)
    assert len(places) == len(failure.threads[0].user_frames)
    ending = report.outcome, report.exit_status, report.signal, failure.kind, failure.summary
    return ending, frames_of(failure.threads[0]), places


def traced(invivo, command, functions=WORK, **options):
    report = invivo.run(command=command, trace=functions, **options).result
    assert engines_of(report.trace) == {"frida"}
    assert any(each.calls for each in report.trace.functions)
    return report


def own_functions(thread):
    return [each.function for each in thread.user_frames]


@levels
@pytest.mark.parametrize("mode", ["assert", "abort", "segv", "handles-once", "blocked"])
def test_the_same_frames_and_values(invivo, build, level, mode):
    command = [build("traced_faults.c", level), mode]
    options = {"timeout_s": 2} if mode == "blocked" else {}
    alone = invivo.run(command=command, **options).result
    assert "main" in own_functions(alone.failures[0].threads[0])
    assert account(invivo, traced(invivo, command, **options)) == account(invivo, alone)


@pytest.mark.parametrize("engine", ["frida-16"], indirect=True)
def test_a_failed_assertion_with_a_frida_that_hooks_abort(invivo, build, engine):
    command = [build("traced_faults.c", "-O0"), "assert"]
    alone = account(invivo, invivo.run(command=command).result)
    assert account(invivo, traced(invivo, command)) == alone


@pytest.mark.parametrize(
    ("source", "argument", "function"),
    [("faults.cpp", "throw", "lookup"), ("calls.rs", "stale", "weigh")],
)
def test_an_uncaught_exception_and_a_panic(invivo, build, source, argument, function):
    command = [build(source), argument]
    alone = account(invivo, invivo.run(command=command).result)
    assert account(invivo, traced(invivo, command, [function])) == alone


@levels
def test_an_overflow_inside_the_hook(invivo, build, level):
    report = traced(invivo, [build("traced_faults.c", level), "overflow"])
    (failure,) = report.failures
    assert (failure.kind, report.signal) == ("stack_overflow", "SIGSEGV")
    assert {each.function for each in failure.threads[0].frames[:20]} == {"work_descend"}
    assert "in work_descend" in invivo.inspect(target=report.id).text


@levels
@pytest.mark.usefixtures("unsampled")
def test_a_thread_that_is_busy_inside_the_hooks(invivo, build, level):
    invivo.launch(command=[build("traced_faults.c", level), "busy"], name="c", trace=WORK)
    until(lambda: invivo.values("c", "turns") != ["0"])
    expected = ["work_turn", "work_spin", "main"], ["work_spin", "main"]
    for _round in range(15):
        thread = invivo.control(target="c", action="pause").result.stop.thread
        assert [each.function for each in thread.frames] in expected
        assert {x.name: x.text for x in thread.frames[0].variables}.keys() == {"by"}
        assert invivo.control(target="c", action="over").result.stop
        assert " in main" in invivo.inspect(target="c").text
        assert invivo.control(target="c", action="continue", timeout_s=0.01).result.stop is None
        assert " in main" in invivo.inspect(target="c").text


def test_a_hang_inside_the_hooks(invivo, build):
    report = traced(invivo, [build("traced_faults.c", "-O2"), "busy"], timeout_s=2)
    assert own_functions(report.failures[0].threads[0])[-2:] == ["work_spin", "main"]
    assert " in main" in invivo.inspect(target=report.id).text


def test_a_handler_that_has_interrupted_a_hook(invivo, build):
    report = traced(invivo, [build("traced_faults.c", "-O2"), "watchdog"])
    functions = own_functions(report.failures[0].threads[0])
    assert functions[:2] + functions[-2:] == ["work_give_up", "give_up", "work_spin", "main"]
    assert " in main" in invivo.inspect(target=report.id).text


@releases
@pytest.mark.parametrize("mode", ["handles-once", "handles-overflow", "recovers", "last-thread"])
def test_its_handlers_and_its_ending_are_as_they_are_alone(invivo, build, engine, mode):
    command = [build("traced_faults.c", "-O2"), mode]
    alone = subprocess.run(command, capture_output=True, text=True, timeout=30)
    report = traced(invivo, command)
    assert [each.text for each in report.output_tail] == alone.stdout.splitlines()
    assert (report.signal or report.exit_status) == {-11: "SIGSEGV"}.get(
        alone.returncode, alone.returncode
    )


@releases
def test_a_handler_that_was_set_during_a_trace_outlives_it(invivo, build, start, engine):
    child = start(build("traced_faults.c", "-O2"), "serves")
    assert "with frida" in invivo.trace(target=child.pid, functions=WORK).text
    assert [child.tell("handle"), child.tell("raise")] == ["handling", "11 blocks 1 1"]
    invivo.trace(target=child.pid, functions=[])
    until(lambda: is_unhooked(child.pid))
    assert child.tell("raise") == "11 blocks 1 1"
