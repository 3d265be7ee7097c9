"""Probes in Go's closures, generics and goroutines, and its results and crashes."""

import pytest

from invivo.answers.formatting import inline
from tests.harness import PROGRAMS, line_of, require
from tests.hosted.go_programs import PLAIN, built

pytestmark = pytest.mark.usefixtures("runtimes")
PANICKED = "<unreadable: it ended in a panic>"
EXITED = "<unreadable: it ended in runtime.Goexit>"
SMALL = 'main.Box {Name = "b", Size = 4}'
BOX = 'main.Box {Name = "p", Size = 3}'


def at(marker):
    return line_of("go_probes/main.go", marker)


def probe(where, *show, **more):
    return {"where": where, "show": list(show), **more}


def rows(log):
    return [" ".join(inline(each, 100) for each in hit.values) or hit.problem for hit in log.hits]


# Each probe, with its rows in plain code and, if they differ, in optimised code.
CASES = [
    (probe("Weigh", "$return"), ["8", "5"]),
    (probe("first", "items", "$return"), ["[6] 6", '["s"] "s"']),
    (probe("Push", "item"), ["7", '"t"']),
    (probe("twice", "$return"), ["6", "42"], ["<optimized_out: the call was inlined>"] * 2),
    (probe(at("TWICE"), "1"), ["1", "1"]),
    (probe("halve", "$return", "$return.0 * 2 == n"), ["(4, nil) true", '(0, error("EOF")) false']),
    (probe("halve", "n", when="$return[1] == io.EOF"), ["3"]),
    (
        probe("pack", "$return.box", "$return[1].Name", "$return.weights", "$return.ratio"),
        [f'{BOX} "spare" [1.5] 0.1'],
    ),
    (probe("descend", "$return + *seen", when="depth > 3", callers=2), ["10", "11"]),
    (probe("risk", "n", "$return"), ["0 0", f"1 {PANICKED}", f"2 {EXITED}"]),
    (probe("guard", "n", when="$return < 0"), ["1"]),
    (probe(at("SORT"), "j", when="i == 2"), ["1"]),
    (probe(at("SORT"), "sizes"), ["[3, 1, 2]"], ["<optimized_out>"]),
    (probe(at("RANGE"), "1"), ["1"]),
    (
        probe("Box.Weigh", when="$return > 0", stop=False),
        [f"{SMALL} 8"],
        ["main.Box {Name = <optimized_out>, Size = 4} 8"],
    ),
    (probe("left", "$return", when="n == 9"), ["10", "10"]),
    (probe("right", "n", hits=20), ["9"]),
]


@pytest.mark.parametrize("flags", [[PLAIN], []], ids=["plain", "optimised"])
def test_probes_fire_once_for_each_pass(invivo, tmp_path, flags):
    probes = [*(each[0] for each in CASES), {"throws": "panic"}]
    command = [built("go_probes", tmp_path, *flags), "all"]
    report = invivo.run(command=command, probes=probes, cwd=PROGRAMS / "go_probes").result
    assert report.exit_status == 0
    assert list(map(rows, report.probes[:-1])) == [x[1] if flags else x[-1] for x in CASES]
    assert [each.message for each in report.probes[-1].hits] == ["one"]
    callers = [[each.function for each in hit.callers] for hit in report.probes[8].hits]
    assert callers == [["main.descend", "main.main"], ["main.main"]]
    assert any("probes do not fire in go_probes" in each for each in report.notes)


def test_steps_pass_probes_that_only_log_and_show_results(invivo, tmp_path):
    probes = [{"where": "descend", "when": "depth == 4"}, probe("risk", "$return")]
    probes.append({"where": at("GUARDS")})
    invivo.launch(command=[built("go_probes", tmp_path, PLAIN), "all"], name="t", probes=probes)
    assert "main.descend() = 4" in invivo.control(target="t", action="out").text
    invivo.control(target="t", action="continue")
    assert "in main.main   guard(1)" in invivo.control(target="t", action="over").text


def test_a_frame_whose_deferred_call_has_run_is_marked(invivo, tmp_path):
    report = invivo.run(command=[built("go_probes", tmp_path, PLAIN), "again"]).result
    frames = report.failures[0].threads[0].user_frames
    assert [each.function for each in frames if each.ran_handler] == ["main.settle"]
    assert "main.risk" in [each.function for each in frames]


MORE = [
    ("fault", "-O0", "SIGSEGV reading 0x4 (null + offset of shelf::load)", "FAULT", "extra = 25"),
    ("abort", "-O0", "SIGABRT", "ABORT", "room = -15"),
    ("assert", "-O2", "assertion failed: room > 0", "ASSERT", "boxes = "),
]


@pytest.mark.parametrize(
    ("how", "level", "cause", "marker", "value"),
    [
        ("assert", "-O0", "assertion failed: room > 0", "ASSERT", "room = -15"),
        *(pytest.param(*each, marks=pytest.mark.exhaustive) for each in MORE),
    ],
)
def test_a_crash_in_c(invivo, tmp_path, how, level, cause, marker, value):
    require("gcc")
    flags = {"CGO_ENABLED": "1", "CGO_CFLAGS": f"-g {level}"}
    text = invivo.run(command=[built("go_with_c", tmp_path, PLAIN, **flags), how]).text
    assert text.startswith(f"crashed: {cause}")
    assert line_of("go_with_c/shelves.c", marker) in text
    assert value in text
    assert f"{line_of('go_with_c/main.go', 'DELIVER')} in main.deliver" in text
    assert 'aisle = "north"' in text
    assert "rflags" not in text


def test_a_crash_in_a_thread_of_cs_own(invivo, tmp_path):
    require("gcc")
    program = built("go_with_c", tmp_path, PLAIN, CGO_ENABLED="1", CGO_CFLAGS="-g -O0")
    line = line_of("go_with_c/shelves.c", "THREAD")
    text = invivo.run(command=[program, "thread"], probes=[{"where": line}]).text
    assert text.startswith("crashed: assertion failed: counted < 0")
    assert f"{line} in count" in text
    assert "counted = 25" in text
    assert "C needs runtime=native" in text
