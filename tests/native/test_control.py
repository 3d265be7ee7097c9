"""Launching, probes and steps."""

import re
import shutil
from pathlib import Path

import psutil
import pytest

from tests.harness import PROGRAMS, compile_program, is_running, line_of, status_of, until


def at(marker):
    return line_of("steps.cpp", marker)


@pytest.fixture
def launch(invivo, build):
    def launched(mode, *probes, program=None, **arguments):
        command = [program or build("steps.cpp"), *mode.split()]
        probes = [{"where": each} if isinstance(each, str) else each for each in probes]
        return invivo.launch(command=command, name="app", probes=probes, **arguments).text

    return launched


@pytest.fixture
def go(invivo):
    return lambda action, **arguments: invivo.control(target="app", action=action, **arguments).text


def test_a_launch_stops_at_its_probe_and_runs_to_a_report(invivo, launch, go):
    text = launch("plain", "twice")
    assert text.startswith("stopped: probe 1, hit 1")
    assert f"{at('TWICE')} in twice" in text
    assert at("LOOP") in text
    assert "number = 1" in go("continue")
    assert invivo.values("app", "sum", "seen", frame=1) == ["0", "vector(3) [1, 2, 0]"]
    assert invivo.breakpoints(target="app", remove=[1]).text == "0 probes"
    ended = go("continue")
    assert ended.startswith("exited: status 0")
    assert "| sum 20" in ended
    assert go("wait").startswith("exited: status 0")
    assert "Report r1" in invivo.refusal("evaluate", target="app", expressions=["sum"])
    assert launch("plain", "main").startswith("stopped")


@pytest.mark.parametrize("compiler", [None, "clang++"])
def test_steps_give_the_new_line_and_what_changed(launch, go, build, compiler):
    launch(
        "plain",
        {"where": at("LOOP"), "when": "i == 2"},
        program=build("steps.cpp", compiler=compiler),
    )
    inside = go("into")
    assert f"{at('TWICE')} in twice" in inside
    assert "number = 2" in inside
    assert "changed: result = 4" in go("over")
    back = go("out")
    assert at("LOOP") in back
    assert "returned: twice() = 4" in back
    step = go("over")
    assert step.startswith("stepped: ")
    assert at("PUSH") in step
    assert "changed: sum = 6 (was 2)" in step
    assert len(step.encode()) <= 400
    # Library code is stepped over even by `into`.
    assert "seen = vector(5) [1, 2, 0, 2, 6]" in go("into")


def test_stepping_over_a_recursive_call_stays_in_its_own_frame(invivo, launch, go):
    launch("factorial", {"where": at("RECURSE"), "when": "n == 4"})
    assert "below = 6" in go("over")
    assert invivo.values("app", "n") == ["4"]
    assert "returned: factorial() = 24" in go("out")


def test_a_breakpoint_ends_a_step_and_a_logging_one_does_not(invivo, launch, go):
    launch("plain", at("LOOP"), {"where": "twice", "show": ["number * 10"]})
    text = go("over")
    assert at("PUSH") in text
    assert "number * 10 = 0" in text
    go("continue")
    invivo.breakpoints(target="app", add=[{"where": "twice"}])
    assert go("over").startswith("stopped: probe 3")
    assert "number * 10 = 10" in invivo.events(target="app", kinds=["probe"]).text


def test_a_step_over_a_call_that_throws_lands_in_the_handler(launch, go):
    launch("throw", at("PAY"))
    assert at("CAUGHT") in go("over")


def test_stepping_off_the_end_of_main_ends_the_program(launch, go):
    launch("plain", at("END"))
    assert any(go("over").startswith("exited: status 0") for _step in range(6))


def test_a_step_into_the_users_own_library(invivo, go, native, tmp_path):
    compile_program(
        PROGRAMS / "plugin.c", tmp_path / "libplugin.so", "-DVERSION=1", "-shared", "-fPIC"
    )
    (tmp_path / "main.c").write_text(
        "int plugin_touch(void);\nint main(void) {\n  return plugin_touch();\n}"
    )
    compile_program(tmp_path / "main.c", tmp_path / "main", tmp_path / "libplugin.so")
    invivo.launch(command=["./main"], name="app", probes=[{"where": "main"}])
    assert "in plugin_touch" in go("into")


def test_a_result_has_its_own_functions_type_not_an_inlined_ones(invivo, go, native, tmp_path):
    (tmp_path / "include/c++").mkdir(parents=True)
    (tmp_path / "include/c++/lib.h").write_text(
        "static inline __attribute__((always_inline)) int one(void) {\n  return 1;\n}\n"
    )
    (tmp_path / "main.c").write_text(
        '#include "include/c++/lib.h"\n'
        "double half(void) {\n  int whole = one();\n  return whole / 2.0;\n}\n"
        "int main(void) {\n  return half() > 1;\n}\n"
    )
    compile_program(tmp_path / "main.c", tmp_path / "main")
    invivo.launch(command=["./main"], name="app", probes=[{"where": "lib.h:2"}])
    assert "returned: half() = 0.5" in go("out")


def test_a_timeout_stops_nothing_and_pause_does(invivo, launch, go):
    launch("sleep", at("SLEEP"))
    assert go("over", timeout_s=0.5).startswith("running")
    assert "running" in invivo.status().text
    assert invivo.refusal("control", target="app", action="over").startswith("not_stopped")
    paused = go("pause")
    assert paused.startswith("stopped: pause")
    assert "(inside sleep)" in paused
    assert at("SLEEP") in paused
    assert go("continue", timeout_s=0.2).startswith("running")


def test_a_wait_blocks_nothing_and_can_be_cancelled(invivo, launch, go):
    launch("sleep")
    cancelled = invivo.begin("control", target="app", action="wait", timeout_s=600)
    waiting = invivo.begin("control", target="app", action="wait", timeout_s=600)
    assert invivo.values("app", "order.count") == ["2"]
    until(lambda: at("SLEEP") in invivo.inspect(target="app").text)
    cancelled.cancel()
    assert not waiting.done()
    go("pause")
    assert waiting.result().text.startswith("stopped: pause")


def test_a_call_for_an_older_stop_is_stale(invivo, launch, go):
    assert "revision 1" in launch("plain", at("LOOP"))
    assert "revision 2" in go("over", revision=1)
    for tool, arguments in {
        "control": {"action": "over"},
        "evaluate": {"expressions": ["i"]},
        "set_value": {"expression": "i", "value": "3"},
    }.items():
        assert invivo.refusal(tool, target="app", revision=1, **arguments).startswith("stale")
    assert "revision 2" in go("wait")


def test_hit_counts_and_conditions(launch, go):
    assert "number = 3" in launch("plain", {"where": "twice", "when": "number % 2 == 1", "hits": 2})
    assert go("continue").startswith("exited")


@pytest.mark.parametrize(
    ("when", "why"), [("nmber > 1", "no symbol `nmber`"), ("*(int*)8", "no memory")]
)
def test_a_condition_that_cannot_be_evaluated_stops_and_says_why(launch, go, when, why):
    launch("plain", {"where": "twice", "when": when, "stop": False})
    text = go("wait")
    assert text.startswith("stopped: the `when` of probe 1 cannot be evaluated")
    assert why in text


@pytest.mark.parametrize(
    "probe",
    [
        {"where": "twice", "when": "number = 3"},
        {"where": "twice", "show": ["exit(1)"]},
        {"changes": "total++"},
        {"where": "twice\nshell true"},
        {"when": "1"},
        {"where": "twice", "every": 2},
    ],
)
def test_bad_probes_start_nothing(invivo, build, probe):
    refusal = invivo.refusal("launch", command=[build("steps.cpp"), "plain"], probes=[probe])
    assert refusal.startswith("bad_arguments")
    assert invivo.events().result.events == ()


@pytest.mark.parametrize(
    "where", ['twice if $_shell("touch escaped")', "*(order.count = 9)", "twice thread 1"]
)
def test_a_place_is_only_ever_a_name(invivo, launch, tmp_path, monkeypatch, where):
    monkeypatch.chdir(tmp_path)
    assert (
        "count 2 "
        in launch("plain", {"where": where, "show": ["1"]})
        + invivo.control(target="app", action="wait").text
    )
    assert not (tmp_path / "escaped").exists()


def test_each_probe_is_listed_as_it_is_bound(invivo, launch):
    launch("plain", "main")
    add = [{"where": at("BLANK")}, {"where": "no_such_function"}, {"where": "other.c:3"}]
    text = invivo.breakpoints(target="app", add=add).text
    assert re.search(rf"2 \S*{at('VECTOR')} in main.* \(line \d+ has no code\)", text)
    assert "3 no_such_function: pending: no loaded module has a function" in text
    assert "4 other.c:3: pending" in text
    assert "has no code" in invivo.refusal(
        "breakpoints", target="app", add=[{"where": "twice"}, {"where": "steps.cpp:9999"}]
    )
    assert invivo.refusal("breakpoints", target="app", remove=[77]).startswith("not_found")
    assert invivo.breakpoints(target="app").text == text


def test_a_stop_before_a_container_is_constructed(invivo, launch):
    assert "seen" not in launch("plain", at("SUM"))
    assert invivo.values("app", "seen")[0].startswith("<unreadable: not yet initialised")


def test_a_library_that_comes_goes_and_comes_again(launch, go, tmp_path):
    library = compile_program(
        PROGRAMS / "plugin.c", tmp_path / "libplugin.so", "-DVERSION=1", "-shared", "-fPIC"
    )
    # It is the library's constructor, so nothing of the library runs earlier.
    assert "hit 1" in launch(f"open {library}", "plugin_touch")
    assert "hit 2" in go("continue")
    assert go("continue").startswith("exited: status 0")


@pytest.mark.parametrize(("kind", "thrown"), [("*", "int"), ("std::exception", "Broke: no money")])
def test_exceptions_stop_where_they_are_thrown(launch, kind, thrown):
    text = launch("throw", {"throws": kind})
    assert text.startswith(f"stopped: probe 1, hit 1: {thrown} ")
    assert " in pay " in text


def test_rust(invivo, launch, go, build):
    text = launch("", {"where": "stock.rs:19"}, {"throws": "panic"}, program=build("stock.rs"))
    assert 'item = "bolt"' in text
    assert "stock.rs:11 in stock::pick" in go("into")
    assert "returned: stock::pick() = 20" in go("out")
    invivo.breakpoints(target="app", remove=[1])
    assert "hit 1: panic" in go("continue")
    assert invivo.values("app", "order.shelf") == ["3"]
    assert go("continue").startswith("crashed: panic: index out of bounds")


def test_a_watch_on_a_local_ends_with_its_function(invivo, launch, go):
    text = launch("tally", {"where": at("LOCAL"), "changes": "local"})
    assert "local = 5 (was 0)" in text
    assert at("LOCAL") in text
    assert go("continue").startswith("exited: status 0")
    assert "tally has returned" in invivo.breakpoints(target="app").text


def test_a_refused_change_keeps_the_watch_that_it_would_have_removed(invivo, launch, go):
    launch("plain", {"where": at("LOOP"), "when": "i == 1"})
    invivo.breakpoints(target="app", add=[{"changes": "sum"}])
    # `sum` means nothing in there, so the watch could not simply be made again.
    assert " in twice" in go("into")
    invivo.refusal("breakpoints", target="app", remove=[2], add=[{"where": "steps.cpp:9999"}])
    assert "sum = 2 (was 0)" in go("continue")


def test_the_processors_limit_on_watches(invivo, launch):
    launch("plain", "main")
    refusal = invivo.refusal(
        "breakpoints", target="app", add=[{"changes": "order"}, {"changes": "mode"}]
    )
    assert refusal.startswith("too_large")
    assert invivo.breakpoints(target="app").text.startswith("1 probe")


def test_signals_neither_double_a_hit_nor_derail_a_step(invivo, launch, go):
    launch("timer", at("TIMED"), {"where": "twice", "show": ["number"]})
    invivo.breakpoints(target="app", remove=[1])
    assert all(" in main " in go("over") for _step in range(10))
    assert go("continue", timeout_s=60).startswith("exited: status 0")
    assert "205 hits" in invivo.breakpoints(target="app").text


def test_a_crash_under_control_stores_the_report_of_run(invivo, launch, go, build):
    ran = invivo.run(command=[build("steps.cpp"), "crash"]).text
    launch("crash", at("LOOP"))
    invivo.breakpoints(target="app", remove=[1])
    assert go("continue").splitlines()[:2] == ran.replace("r1", "r2").splitlines()[:2]
    assert invivo.verify(report="r2").text.startswith("same_failure")


def test_a_stop_in_a_child_of_a_wrapper(invivo, go, build):
    command = ["sh", "-c", f"{build('steps.cpp')} plain; echo after"]
    invivo.launch(command=command, name="app", probes=[{"where": at("END")}])
    assert invivo.values("app", "sum") == ["20"]
    assert "| after" in go("continue")


def test_a_source_that_changed_is_flagged_at_a_stop(launch, native, tmp_path):
    source = shutil.copy(PROGRAMS / "steps.cpp", tmp_path / "steps.cpp")
    program = compile_program(source, tmp_path / "steps")
    source.write_text("\n" + source.read_text())
    assert "source and binary differ" in launch("plain", at("LOOP"), program=program)


def test_how_a_launched_program_ends(invivo, launch, go, cleanup):
    def pid_of(text):
        return int(re.search(r"launched as target (\d+)", text)[1])

    pid = pid_of(launch("sleep", auto_stop_s=1.5))
    assert "auto_stop_s" in go("wait", timeout_s=30)
    assert not is_running(pid)
    pid = pid_of(launch("sleep", "main"))
    assert "exited" in invivo.detach(target="app", kill=True).text
    assert not is_running(pid)
    pid = pid_of(launch("sleep", at("LOOP")))
    invivo.detach(target="app")
    until(lambda: at("SLEEP") in invivo.inspect(target=pid).text)
    cleanup.close()
    assert not is_running(pid)


def test_a_program_that_cannot_be_launched(invivo, native):
    assert invivo.refusal("launch", command=["no-such-program"]).startswith("not_found")
    assert "open targets: none" in invivo.status().text


def test_output_keeps_coming_after_a_flood(invivo, native):
    script = "seq 300000; while sleep 0.1; do echo alive; done"
    invivo.launch(command=["sh", "-c", script], name="app")
    until(lambda: "| alive" in invivo.control(target="app", action="wait", timeout_s=0.3).text)


def test_whoever_traces_or_opens_a_launched_program_is_its_ancestor(invivo, launch, go):
    """Yama's ptrace_scope=1 allows nothing else."""
    launch("plain", "twice")
    go("over")
    invivo.set_value(target="app", expression="result", value="1")
    pid = int(invivo.status().result.targets[0].address)
    ancestors = {each.pid for each in psutil.Process(pid).parents()}
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    readers = {each.pid for each in family if f"/proc/{pid}/mem" in links_of(each.pid)}
    assert readers
    assert readers | {int(status_of(pid, "TracerPid"))} <= ancestors


def links_of(pid):
    return [str(each.resolve()) for each in Path(f"/proc/{pid}/fd").iterdir()]


def test_probes_in_a_run_give_a_table(invivo, build):
    probes = [{"where": at("PUSH"), "when": "i > 2", "show": ["i", "sum"]}, {"where": "twice"}]
    text = invivo.run(command=[build("steps.cpp"), "fork"], probes=probes).text
    assert "2 hits\n  hit  i   sum\n  1    3   12\n  2    4   20\n" in text
    assert re.search(r"  6 +\d+ +100\n", text)


def test_watches_and_exceptions_in_a_run(invivo, build):
    probes = [{"throws": "Broke"}, {"changes": "total"}, {"where": "nowhere"}]
    assert (
        "Broke: no money" in invivo.run(command=[build("steps.cpp"), "throw"], probes=probes).text
    )
    text = invivo.run(command=[build("steps.cpp"), "tally"], probes=probes).text
    assert re.search(r"0 → 5 .*steps.cpp:\d+ in tally", text)
    assert "probe 3 nowhere: pending" in text


def test_a_hot_probe_is_taken_out_and_its_table_is_short(invivo, build):
    text = invivo.run(
        command=[build("steps.cpp"), "many"], probes=[{"where": "twice"}], timeout_s=120
    ).text
    assert text.startswith("exited: status 0")
    assert "1,000 hits, then taken out" in text
    assert len(text) < 1500


def test_probes_from_the_command_line(cli, build):
    ran = cli(
        "run",
        "--probe",
        "twice",
        "--show",
        "number + 1",
        "--show",
        "pin_password",
        build("steps.cpp"),
        "plain",
    )
    assert "  5    5            <redacted>" in ran.stdout
