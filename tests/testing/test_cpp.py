"""GoogleTest, Catch2 and doctest under `run`."""

import json
import subprocess
from xml.etree import ElementTree

import pytest

from tests.testing.cpp_suites import SUITES, failed, line, locals_of, stripped, suite

pytestmark = pytest.mark.usefixtures("native")
exhaustive = pytest.mark.exhaustive
without_locals = pytest.mark.usefixtures("without_locals")

MARKS = "fails, [with] *marks*"
COUNTS = {
    "google": {"passed": 7, "failed": 4, "skipped": 2},
    "catch": {"passed": 3, "failed": 4, "skipped": 1, "expected_failure": 2},
    "doctest": {"passed": 3, "failed": 4, "skipped": 1, "expected_failure": 2},
}
FAILING = {"google": "Sums.Fail", "catch": MARKS, "doctest": MARKS}
ENDING = {"google": "Harm.End", "catch": "ends", "doctest": "ends"}
each_framework = pytest.mark.parametrize("name", COUNTS)


@each_framework
def test_a_failed_test_has_its_places_values_and_command(invivo, name):
    report = invivo.run(command=[suite(name)]).result
    assert (report.outcome, report.tests.counts, report.tests.problems) == (
        "failed",
        COUNTS[name],
        (),
    )
    test = failed(report)[FAILING[name]]
    assert test.id == f"{name}::{FAILING[name]}"
    assert (test.file, test.line) == (str(SUITES / f"{name}.cpp"), line(name, "declared"))
    assert (test.expected, test.actual) == ("4", "5")
    assert ("50% & more" if name == "google" else "too large (in large)") in test.message
    (failure,) = (each for each in report.failures if each.test == test)
    assert failure.threads[0].frames[0].line == line(name, "checked")
    assert locals_of(failure) == {"parcels": "19"}
    (thrown,) = (each for each in report.failures if each.test.error)
    assert [x.text for frame in thrown.related[0].frames for x in frame.variables or ()] == ["23"]
    assert ["no sum" in x.message for x in failed(report).values() if x.error] == [True]

    alone = invivo.run(command=list(test.rerun), cwd=test.rerun_cwd).result
    assert list(failed(alone)) == [FAILING[name]]
    assert alone.tests.counts.keys() <= {"failed", "skipped"}


@each_framework
def test_a_crash_is_the_running_tests_and_keeps_its_values(invivo, name):
    report = invivo.run(command=[suite(name)], env={"DO": "crash"}).result
    crash = report.failures[0]
    assert (report.outcome, crash.identity) == ("crashed", "SIGSEGV")
    assert (crash.test.id, crash.test.outcome) == (f"{name}::{ENDING[name]}", "unfinished")
    assert crash.test.file == str(SUITES / f"{name}.cpp")
    frame = crash.threads[0].user_frames[0]
    assert frame.line == line(name, "crashed")
    assert "4127" in [each.text for each in frame.variables]
    assert "did not finish" in report.tests.problems[0]


@each_framework
@without_locals
def test_an_exit_with_status_0_in_a_test_is_no_success(invivo, name):
    report = invivo.run(command=[suite(name)], env={"DO": "exit"}).result
    assert (report.outcome, report.exit_status) == ("failed", 0)
    assert failed(report)[ENDING[name]].outcome == "unfinished"
    assert "did not finish" in report.tests.problems[0]


@exhaustive
@each_framework
def test_a_hang_is_the_running_tests(invivo, name):
    report = invivo.run(command=[suite(name)], env={"DO": "hang"}, timeout_s=2).result
    assert (report.outcome, report.failures[0].test.id) == ("hung", f"{name}::{ENDING[name]}")


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("google", "--gtest_print_time=0"),
        ("catch", "--rng-seed 1 --break"),
        ("catch", "--rng-seed 1 -r compact"),
        ("doctest", ""),
        ("doctest", "--force-colors --success"),
        ("doctest", "-r=xml"),
        ("doctest", "--quiet"),
    ],
)
@without_locals
def test_the_output_is_as_it_is_alone(invivo, tmp_path, name, flags):
    script = f'{{ "$0" {flags}; }} > file; cp file "$1"; "$0" {flags} | cat >> "$1"'
    subprocess.run(["sh", "-c", script, suite(name), "alone"], cwd=tmp_path, check=True)
    report = invivo.run(command=["sh", "-c", script, suite(name), "traced"]).result
    assert (tmp_path / "traced").read_text() == (tmp_path / "alone").read_text()
    assert report.tests.counts == {outcome: 2 * n for outcome, n in COUNTS[name].items()}


@without_locals
def test_doctests_summary_is_in_the_reports_output(invivo):
    report = invivo.run(command=[suite("doctest")]).result
    assert report.output_tail[-1].text == "[doctest] Status: FAILURE!"


@pytest.mark.parametrize(
    ("name", "flags", "env", "root"),
    [
        ("google", ["--gtest_output=xml:own.xml"], {}, "testsuites"),
        ("google", [], {"GTEST_OUTPUT": "xml:own.xml"}, "testsuites"),
        ("catch", ["-r", "junit", "-o", "own.xml"], {}, "testsuites"),
        ("catch", ["--reporter=xml::out=own.xml"], {}, "Catch2TestRun"),
        ("doctest", ["--reporters=junit", "--out=own.xml"], {}, "testsuites"),
    ],
)
@without_locals
def test_the_users_own_report_is_written(invivo, tmp_path, name, flags, env, root):
    report = invivo.run(command=[suite(name), *flags], env=env).result
    assert report.tests.counts == COUNTS[name]
    assert ElementTree.parse(tmp_path / "own.xml").getroot().tag == root


@without_locals
def test_an_old_report_is_not_read(invivo, put):
    case = {"name": "Old", "classname": "Stale", "status": "NOTRUN", "result": "SUPPRESSED"}
    put("own.json", json.dumps({"testsuites": [{"testsuite": [case]}]}))
    command = [suite("google"), "--gtest_output=json:own.json"]
    report = invivo.run(command=command, env={"DO": "exit"}).result
    assert report.tests.counts == {"passed": 4, "failed": 3, "skipped": 1, "unfinished": 1}


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("google", "--gtest_list_tests"),
        ("google", "--help"),
        ("catch", "--list-tests"),
        ("catch", "--no-such-flag"),
        ("doctest", "-ltc"),
    ],
)
def test_a_start_that_runs_no_tests_is_no_runner(invivo, name, flag):
    report = invivo.run(command=[suite(name), flag]).result
    assert (report.outcome, report.tests) == ("exited", None)


def test_a_program_that_embeds_doctest_gets_no_flags_and_no_trap(invivo, tmp_path):
    for program in (suite("embedding"), stripped("embedding", tmp_path / "shop")):
        report = invivo.run(command=[program]).result
        assert (report.exit_status, report.output_tail[0].text) == (0, "working")
        report = invivo.run(command=[program, "check"]).result
        assert (report.outcome, report.exit_status, report.tests) == ("exited", 1, None)
        assert report.output_tail[-1].text == "[doctest] Status: FAILURE!"


def test_doctests_trap_is_passed_over_when_probes_make_a_run_traced(invivo):
    report = invivo.run(command=[suite("embedding"), "check"], probes=[{"where": "main"}]).result
    assert (report.outcome, report.exit_status) == ("exited", 1)
    assert any("saw a debugger" in each for each in report.notes)


@each_framework
@without_locals
def test_a_stripped_binary_is_recognised(invivo, tmp_path, name):
    report = invivo.run(command=[stripped(name, tmp_path / "tests")]).result
    assert report.tests.counts == COUNTS[name]


@without_locals
def test_typed_and_parameterised_tests_have_their_declarations(invivo):
    tests = failed(invivo.run(command=[suite("google")]).result)
    assert tests["Wide/0.Is"].line == line("google", "typed")
    assert tests["Small/Odd.Is/1"].line == line("google", "parameterised")


@without_locals
def test_a_failure_in_an_early_repetition_counts(invivo):
    command = [suite("google"), "--gtest_filter=Harm.*", "--gtest_repeat=3"]
    report = invivo.run(command=command, env={"DO": "flake"}).result
    assert report.tests.counts == {"passed": 2, "failed": 1}
    assert list(failed(report)) == ["Harm.Flake"]


@pytest.mark.parametrize(
    ("harm", "culprit", "words"), [("setup", "Shop", "no shop"), ("teardown", "google", "no world")]
)
@without_locals
def test_a_failure_outside_any_test_shows(invivo, harm, culprit, words):
    command = [suite("google"), "--gtest_filter=Shop.*"]
    test = failed(invivo.run(command=command, env={"DO": harm}).result)[culprit]
    assert (test.outcome, test.message.splitlines()[-1]) == ("not_loaded", words)


@pytest.mark.parametrize("style", ["threadsafe", pytest.param("fast", marks=exhaustive)])
def test_a_death_test_is_counted_once_and_not_blamed(invivo, style):
    command = [suite("google"), "--gtest_filter=Harm.Die", f"--gtest_death_test_style={style}"]
    report = invivo.run(command=command, env={"DO": "die"}).result
    assert (report.outcome, report.exit_status) == ("exited", 0)
    assert (report.tests.counts, report.tests.problems) == ({"passed": 1}, ())


@exhaustive
def test_death_tests_do_not_crowd_out_a_crash(invivo):
    command = [suite("google"), "--gtest_filter=Harm.*"]
    report = invivo.run(command=command, env={"DO": "massacre"}).result
    assert (report.outcome, report.failures[0].identity) == ("crashed", "SIGSEGV")


@exhaustive
def test_catch2_v2_is_read_only_where_the_user_asks_for_xml(invivo):
    assert invivo.run(command=[suite("catch_v2")]).result.tests is None
    report = invivo.run(command=[suite("catch_v2"), "-r", "xml", "-o", "own.xml"]).result
    assert report.tests.counts == {"passed": 4, "failed": 4, "expected_failure": 2}
    assert locals_of(report.failures[0]) == {"parcels": "19"}
