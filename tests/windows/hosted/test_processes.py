"""What the contract's one program cannot show: SEH, MSVC's ABI, libraries and Frida's hooks."""

import re
import shutil
import subprocess
import sys

import psutil
import pytest

from invivo.targets.common.processes import tracer_of
from tests.harness import gist, is_debugged, line_of, until
from tests.survival import RawServer, code_of, kill
from tests.ui.test_operating import operating
from tests.windows.hosted.test_ui import LIBRARIES

TRADE = ["order_of", "weigh", "sell", "apply"]
ORDER = '{id = 7, item = "tea", price = 1.5}'
TRADED = [
    f'order_of(id=7, item="茶") → {ORDER}',
    f'weigh(a=1, b=2.5, c="three", d=4.25, e=5000000000, order=0x… → {ORDER}) → 5000000009.25',
    f"sell(order={ORDER}) → true",
    "Scale::apply(this=0x… → {factor = 3}, number=5) → 15",
]
RECEIPT = "5000000009.25 1 42 15"


def at(marker):
    return line_of("windows.cpp", marker)


@pytest.fixture(params=[64, 32])
def built(request, build):
    return lambda *flags: build(
        "windows.cpp", "-fexceptions", *flags, abi="msvc", bits=request.param
    )


@pytest.fixture
def program(built):
    return built()


@pytest.mark.parametrize(
    ("mode", "cause", "marker", "value"),
    [
        ("divide", "integer division by zero", "DIVIDE", "parts = 0"),
        ("descend", "stack overflow", "DESCEND", "this frame repeats"),
        ("null_call", "access violation executing 0x0 (call through", "NULL_CALL", "status = 0"),
        ("abort", "abort", "ABORT", "(inside abort)"),
        ("uncaught", "uncaught Overdrawn: too much", "THROW", "amount = 5"),
    ],
)
def test_crashes(invivo, program, mode, cause, marker, value):
    text = invivo.run(command=[program, mode]).text
    assert text.startswith(f"crashed: {cause}")
    assert at(marker) in text
    assert value in text


def test_a_first_chance_is_no_crash_and_debug_output_is_kept(invivo, program):
    text = invivo.run(command=[program, "survive", "attempt", "talk"]).text
    assert text.startswith("exited: status 0")
    assert "access violation writing 0x0 (null pointer), first chance" in text
    assert at("POKE") in text
    assert "Overdrawn" not in text
    assert all(each in text for each in ("debug | narrow", "debug | wide", "| refused 7"))


@pytest.mark.parametrize(("status", "outcome"), [(0, "exited"), (1, "crashed")])
def test_a_copy_of_the_program_may_crash_on_purpose(invivo, build, status, outcome):
    report = invivo.run(command=[build("death_test.c"), str(status)]).result
    assert (report.outcome, report.tolerated) == (outcome, status == 0)
    frame = report.failures[0].threads[0].user_frames[0]
    assert f"death_test.c:{frame.line}" == line_of("death_test.c", "CRASH")


def test_optimised_code_has_its_inlined_frames(invivo, built):
    answer = invivo.run(command=[built("-O2"), "inlined"])
    inner, outer = answer.result.failures[0].threads[0].frames[:2]
    assert [f"windows.cpp:{x.line}" for x in (inner, outer)] == [at("INLINED"), at("TOTAL")]
    assert {x.name: x.text for x in outer.variables}["extra"] == "4"
    assert "optimised code" in answer.text


def test_a_library_that_comes_and_goes_or_is_missing(invivo, built, tmp_path):
    library = built("-DLIBRARY", "-shared", "-Wl,/entry:attach")
    shutil.copy(library, tmp_path / "library.dll")
    probes = [{"where": at("TRIPLED"), "show": ["number"]}]
    report = invivo.run(command=[built(), "borrow"], probes=probes, trace=["tripled"]).result
    assert [hit.values[0].text for hit in report.probes[0].hits] == ["1", "2"]
    assert list(map(gist, report.trace.calls)) == ["tripled(number=1) → 3", "tripled(number=2) → 6"]
    needy = tmp_path / "needy.exe"
    needy.write_bytes(built().read_bytes().replace(b"msvcrt.dll", b"absent.dll"))
    text = invivo.run(command=[needy]).text
    assert text.startswith("crashed: a DLL was not found (imported and not loaded: absent.dll")


def test_a_throw_stops_and_a_step_ends_in_its_handler(invivo, program):
    text = invivo.launch(
        command=[program, "attempt"], name="x", probes=[{"throws": "std::exception"}]
    ).text
    assert "Overdrawn: too much" in text
    assert at("THROW") in text
    assert " in attempt" in invivo.control(target="x", action="over").text
    assert invivo.control(target="x", action="continue").text.startswith("exited: status 0")


@pytest.mark.parametrize("engine", ["frida", "breakpoints"])
def test_each_calling_convention(invivo, program, engine, monkeypatch, tmp_path):
    if engine == "breakpoints":
        monkeypatch.setenv("INVIVO_FRIDA", str(tmp_path))
    answer = invivo.run(command=[program, "attempt", "trade"], trace=[*TRADE, "attempt", "refuse"])
    refuse, attempt, *others = answer.result.trace.calls
    assert list(map(gist, others)) == TRADED
    assert (refuse.exception, refuse.message, refuse.parent) == (
        "Overdrawn",
        "too much",
        attempt.id,
    )
    assert gist(attempt) == "attempt(amount=7) → 7"
    assert {each.engine for each in answer.result.trace.functions} == {engine}
    assert RECEIPT in answer.text


def test_a_flood_is_counted_and_a_crash_keeps_its_stack(invivo, program):
    (row,) = invivo.run(
        command=[program, "flood"], trace=["divide"], timeout_s=120
    ).result.trace.functions
    assert (row.calls, row.engine) == (200_000, "frida")
    report = invivo.run(command=[program, "divide"], trace=["divide"]).result
    assert [x.function for x in report.failures[0].threads[0].user_frames] == ["divide", "start"]
    assert report.trace.calls[0].outcome == "incomplete"


def failure_of(invivo, report):
    failure = report.failures[0]
    frames = failure.threads[0].frames
    values = [(x.name, x.text) for each in frames if not each.library for x in each.variables or ()]
    stored = invivo.inspect(target=report.id, thread=failure.threads[0].id).text
    places = [(x.function, x.line) for x in frames], re.findall(r"windows.cpp:\d+ in \w+", stored)
    return report.exit_status, report.signal, failure.summary, places, values


@pytest.mark.parametrize(
    ("mode", "function", "flags"),
    [("abort", "asked", ()), ("uncaught", "refuse", ()), ("sum", "sum_of", ("-O2",))],
)
def test_a_traced_crash_is_the_same(invivo, built, mode, function, flags):
    command = [built(*flags), mode]
    alone, traced = (invivo.run(command=command, trace=x).result for x in ([], [function]))
    assert [each.engine for each in traced.trace.functions] == ["frida"]
    assert failure_of(invivo, traced) == failure_of(invivo, alone)


def test_an_overflow_inside_a_hook(invivo, program):
    report = invivo.run(command=[program, "descend"], trace=["descend"], timeout_s=20).result
    assert report.failures[0].summary == "stack overflow"
    assert {each.function for each in report.failures[0].threads[0].frames[:9]} == {"descend"}


def test_a_traced_program_ends_with_its_last_thread(invivo, program):
    report = invivo.run(command=[program, "trade", "retire"], trace=["sell"], timeout_s=20).result
    assert (report.exit_status, report.trace.functions[0].engine) == (5, "frida")


def test_a_hot_function_without_a_hook_is_dropped(invivo, program, monkeypatch, tmp_path):
    monkeypatch.setenv("INVIVO_FRIDA", str(tmp_path))
    answer = invivo.run(command=[program, "flood", "trade"], trace=["div*", "se?l"], timeout_s=120)
    rows = {each.function: each for each in answer.result.trace.functions}
    assert (rows["divide"].is_partial, rows["divide"].incomplete) == (True, 0)
    assert (rows["sell"].is_partial, rows["sell"].calls) == (False, 1)
    assert f"stopped tracing divide after {rows['divide'].calls:,} calls" in answer.text
    assert answer.result.exit_status == 0


def test_a_run_shows_no_debugger_and_keeps_the_programs_traps(invivo, program):
    text = invivo.run(command=[program, "warn", "shrug"]).text
    assert text.startswith("exited: status 0")
    assert all(each in text for each in ("warned 0", "shrugged"))
    for mode in ("trap", "break"):
        text = invivo.run(command=[program, mode]).text
        assert text.startswith("crashed: breakpoint")
        assert " in start" in text


def test_a_trap_under_control_is_a_stop(invivo, start, program):
    first = invivo.launch(command=[program, "warn", "shrug"], name="x").text
    if "own trap" not in first:
        first = invivo.control(target="x", action="wait").text
    second = invivo.control(target="x", action="continue").text
    for text, marker in ((first, "TRAP"), (second, "BREAK")):
        assert text.startswith("stopped: the program's own trap")
        assert f"{at(marker)} in warn" in text
    report = invivo.control(target="x", action="continue").result.report
    assert [each.text for each in report.output_tail] == ["warned 2", "shrugged"]

    child = start(program, "serve")
    invivo.attach(target=child.pid, name="y", control=True)
    print("w", file=child.stdin, flush=True)
    assert at("TRAP") in invivo.control(target="y", action="wait").text
    invivo.detach(target="y")
    assert child.stdout.readline().strip() == "warned 1"


def test_an_export_takes_a_signature(invivo, program):
    signatures = {"msvcrt!strstr": "char *strstr(const char *line, const char *word)"}
    report = invivo.run(command=[program], trace=["msvcrt!strstr"], signatures=signatures).result
    assert gist(report.trace.calls[0]).endswith('word=" divide") → nullptr')


def test_hooks_leave_with_a_killed_server(start, program):
    child = start(program, "serve")
    code = code_of(child.pid)
    with RawServer() as doomed:
        assert "frida" in doomed.call("trace", target=str(child.pid), functions=TRADE)
        assert child.tell("") == RECEIPT
        doomed.call("attach", target=str(child.pid), control=True)
        doomed.call(
            "breakpoints", target=str(child.pid), add=[{"changes": "sold"}, {"where": "trade"}]
        )
        assert code_of(child.pid) != code
        kill(doomed, "tree")
    until(lambda: not is_debugged(child.pid))
    assert (child.tell(""), code_of(child.pid)) == (RECEIPT, code)


def test_readers_beside_a_controller(invivo, session, start, program):
    child, other = start(program, "serve"), session()
    invivo.attach(target=child.pid, name="x", control=True)
    invivo.breakpoints(target="x", add=[{"where": at("SELL")}])
    print("d", file=child.stdin, flush=True)
    assert at("SELL") in invivo.control(target="x", action="wait").text
    assert "heard" in invivo.events(target="x", kinds=["output"]).text
    assert other.values(child.pid, "sold") == ["0"]
    assert at("SELL") in other.inspect(target=child.pid).text
    assert "controlled by invivo (pid " in other.refusal("attach", target=child.pid, control=True)
    assert f"{child.pid}" in other.processes(name="windows.exe").text
    assert "sell() = true" in invivo.control(target="x", action="out").text
    invivo.control(target="x", action="into")
    invivo.detach(target="x")
    assert child.stdout.readline().strip() == RECEIPT == child.tell("")


def test_control_comes_and_goes_among_threads_that_throw(invivo, start, build):
    child = start(build("throwers.cpp"))
    target, caught = {"target": child.pid}, line_of("throwers.cpp", "CAUGHT")
    for probe in ({"throws": "*"}, {"where": caught}) * 2:
        invivo.attach(control=True, **target)
        invivo.breakpoints(add=[probe], **target)
        assert invivo.control(action="wait", **target).text.startswith("stopped: probe")
        invivo.control(action="over", **target)
        invivo.detach(**target)
        assert child.tell("") == "working"


def test_a_killed_guardian_is_made_up_for(invivo, start, build):
    child = start(build("windows.cpp", "-fexceptions", abi="msvc", bits=64), "serve")
    invivo.attach(target=child.pid, name="x", control=True)
    invivo.breakpoints(target="x", add=[{"where": "trade"}])
    psutil.Process(tracer_of(child.pid).pid).kill()
    assert "out of control" in invivo.control(target="x", action="wait").text
    assert child.tell("") == RECEIPT


def test_a_clients_job_object_is_named(serve, start, build):
    """The SDK's client puts its server into a job that nothing may leave."""
    child = start(build("windows.cpp", "-fexceptions", abi="msvc", bits=64), "serve")
    assert "job object" in serve().attach(target=str(child.pid), control=True).text


def test_a_python_that_msvc_built(invivo, start):
    child = start(sys.executable, "-uc", "print('ready'); input()", stderr=subprocess.STDOUT)
    assert invivo.values(child.pid, "PyList_Type.tp_name", runtime="native") == ['"list"']
    assert "in PyObject_Vectorcall" in invivo.inspect(target=child.pid, runtime="native").text


def test_a_click_is_the_parent_of_what_it_does(invivo, start, build):
    child = start(build("win32_form.c", *LIBRARIES))
    invivo.attach(target=child.pid, name="form")
    invivo.trace(target="form", functions=["price"])
    operating(invivo).act("Order")
    price, output, click = invivo.calls("form", 3)
    assert gist(click).startswith('button clicked(name="Order", id='), gist(click)
    assert gist(output) == 'debug output(text="priced")'
    assert (price.parent, output.parent) == (click.id, click.id)
