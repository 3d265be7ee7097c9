"""CTest under `run`, with plain programs and with binaries that have tests of their own."""

import subprocess

import pytest

from tests.harness import require
from tests.testing.cpp_suites import failed, locals_of, suite

pytestmark = pytest.mark.usefixtures("native")

PLAIN = """\
add_test(NAME passes COMMAND true)
add_test(NAME "fails+" COMMAND sh -c "seq 100; exit 3")
add_test(NAME refuses COMMAND false)
add_test(NAME off COMMAND false)
add_test(NAME skips COMMAND sh -c "exit 7")
add_test(NAME slow COMMAND sleep 60)
add_test(NAME missing COMMAND ./missing)
set_tests_properties(refuses PROPERTIES WILL_FAIL ON)
set_tests_properties(off PROPERTIES DISABLED ON)
set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 7)
set_tests_properties(slow PROPERTIES TIMEOUT 0.1)
"""


@pytest.fixture
def project(put, tmp_path):
    """Configures a project with these commands, which start in line 2, into the folder `build`."""

    def configured(commands):
        head = "cmake_minimum_required(VERSION 3.21)\n"
        tail = "project(shop NONE)\nenable_testing()\n"
        put("CMakeLists.txt", head + commands + tail)
        command = [require("cmake"), "-B", "build"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    return configured


def google(name, pattern):
    return f'add_test(NAME {name} COMMAND "{suite("google")}" --gtest_filter={pattern})\n'


def test_each_plain_test_is_a_result(invivo, project, tmp_path):
    project(PLAIN)
    report = invivo.run(command=["make", "-C", "build", "test"]).result
    others = {"failed": 1, "unfinished": 1, "not_loaded": 1, "expected_failure": 1}
    assert report.tests.counts == {"passed": 1, "skipped": 2, **others}
    assert (report.outcome, report.tests.problems) == ("failed", ())
    tests = failed(report)
    assert "time limit" in tests["slow"].message
    test = tests["fails+"]
    assert (test.file, test.line) == (str(tmp_path / "CMakeLists.txt"), 3)
    assert test.message.split() == [str(each) for each in range(81, 101)]
    assert "Testing: fails+" in (tmp_path / "build/Testing/Temporary/LastTest.log").read_text()
    alone = invivo.run(command=list(test.rerun), cwd=test.rerun_cwd).result
    assert alone.tests.counts == {"failed": 1}


def test_a_binarys_own_tests_stand_for_it(invivo, project, tmp_path):
    project(
        google("one", "Sums.Fail")
        + google("two", "Sums.Pass")
        + google("meant", "Sums.Throw")
        + "set_tests_properties(meant PROPERTIES WILL_FAIL ON)\n"
        + f'add_test(NAME wrapped COMMAND sh -c "\\"$0\\" passes" "{suite("catch")}")\n'
        + f'add_test(NAME direct COMMAND "{suite("doctest")}" -tc=*a*s*s*e*s -tce=should*)\n'
        + "add_test(NAME plain COMMAND true)\n"
    )
    command = ["ctest", "--test-dir", "build", "-j4", "--output-junit", "own.xml"]
    report = invivo.run(command=command).result
    assert report.tests.counts == {"passed": 4, "failed": 1, "expected_failure": 1, "skipped": 9}
    assert list(failed(report)) == ["Sums.Fail"]
    assert locals_of(report.failures[0]) == {"parcels": "19"}
    assert 'name="plain"' in (tmp_path / "build/own.xml").read_text()


def test_a_test_that_passes_when_repeated_is_flaky(invivo, project, put):
    inner = f'"{suite("google")}" --gtest_filter=Harm.Flake:Sums.Pass'
    put("inner.sh", f"#!/bin/sh\nmkdir tried && export DO=flake\n{inner}\n").chmod(0o700)
    project(
        "add_test(NAME inner COMMAND ${CMAKE_SOURCE_DIR}/inner.sh)\n"
        'add_test(NAME plain COMMAND sh -c "! mkdir again")\n'
    )
    report = invivo.run(command=["ctest", "--repeat", "until-pass:3"], cwd="build").result
    assert (report.exit_status, report.tests.counts) == (0, {"flaky": 2, "passed": 1})


def test_a_failure_that_only_ctest_sees_is_a_problem(invivo, project):
    failing = "set_tests_properties(one PROPERTIES FAIL_REGULAR_EXPRESSION OK)\n"
    project(google("one", "Sums.Pass") + failing)
    report = invivo.run(command=["ctest"], cwd="build").result
    assert "failed one, though its tests passed" in report.tests.problems[0]


def test_a_plain_tests_crash_is_joined_to_it(invivo, project):
    project('add_test(NAME dies COMMAND sh -c "kill -SEGV $$")\n')
    report = invivo.run(command=["ctest"], cwd="build").result
    crash = report.failures[0]
    assert (report.outcome, crash.identity, crash.test.id) == ("crashed", "SIGSEGV", "dies")


def test_a_ctest_that_is_killed_did_not_finish(invivo, project):
    project(google("one", "Sums.Pass") + 'add_test(NAME two COMMAND sh -c "kill -KILL $PPID")\n')
    tests = invivo.run(command=["sh", "-c", "ctest; true"], cwd="build").result.tests
    assert tests.counts == {"passed": 1}
    assert tests.problems[0].startswith("CTest did not finish")


def test_a_preset_names_the_build_folder(invivo, project, put):
    project(google("one", "Sums.Pass"))
    put(
        "CMakePresets.json",
        '{"version": 3, "configurePresets": [{"name": "dev", "binaryDir": "build"}],'
        ' "testPresets": [{"name": "dev", "configurePreset": "dev"}]}',
    )
    assert invivo.run(command=["ctest", "--preset", "dev"]).result.tests.counts == {"passed": 1}


def test_a_listing_is_no_runner(invivo, project):
    project(PLAIN)
    assert invivo.run(command=["ctest", "-N"], cwd="build").result.tests is None
