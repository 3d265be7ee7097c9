"""JUnit under Maven and Gradle."""

import os
import shutil
import subprocess

import pytest

from invivo.targets.api import model
from tests.harness import PROGRAMS, lacking, line_of, require
from tests.runtimes import ENGINES

SUITE = "suites/junit"
TESTS = "core/src/test/java/shop"
PRICES = "core/src/main/java/shop/Prices.java"
# These JVMs are over before optimised code could pay for its compilation.
BRIEFLY = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
SHARE = """package shop;
import org.junit.jupiter.api.*;
class ShareTest {
    @Test void passes() {}
    @Test void shares() {
        Assertions.assertEquals(0, Prices.each(90, 0));
    }
}
"""
LEAVING = """package shop;
class ShareTest {
    @org.junit.jupiter.api.Test void leaves() {
        Prices.each(90, 0);
    }
}
"""
exhaustive = pytest.mark.exhaustive


@pytest.fixture
def shop(runtimes, tmp_path):
    shutil.copytree(PROGRAMS / SUITE, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def small_shop(shop, put, tmp_path):
    """Its only tests are those of `SHARE`."""
    shutil.rmtree(tmp_path / TESTS)
    shutil.rmtree(tmp_path / "app/src")
    put(f"{TESTS}/ShareTest.java", SHARE)


@pytest.fixture
def mvn(monkeypatch):
    if not (ENGINES / "maven/junit-ready").exists():
        lacking("Maven's local repository")
    monkeypatch.setenv("MAVEN_OPTS", BRIEFLY)
    repository = f"-Dmaven.repo.local={ENGINES}/maven"
    return [require("mvn"), "-B", "-q", "--offline", repository, f"-DargLine={BRIEFLY}"]


@pytest.fixture(scope="session")
def gradle_home(tmp_path_factory):
    return tmp_path_factory.mktemp("gradle")


@pytest.fixture
def gradle(gradle_home, monkeypatch):
    program = shutil.which("gradle", path=ENGINES / "gradle/bin") or lacking("Gradle")
    monkeypatch.setenv("GRADLE_USER_HOME", str(gradle_home))
    yield [program, "--offline", f"-Plibraries={ENGINES}/maven"]
    subprocess.run([program, "--stop"], check=True, capture_output=True)


@pytest.fixture(params=["mvn", "gradle"])
def tool(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def run(invivo):
    return lambda *command, **options: invivo.run(command=list(command), timeout_s=300, **options)


def counts(answer):
    return {str(outcome): number for outcome, number in answer.result.tests.counts.items()}


def failures_of(answer):
    return {each.test.id: each for each in answer.result.failures}


def local(failure, name):
    variables = failure.threads[0].user_frames[0].variables
    return next(each.text for each in variables if each.name == name)


def with_each(put, body):
    put(PRICES, f"package shop;\nclass Prices {{ static int each(int a, int b) {{ {body} }} }}\n")


def check_the_shop(answer, tmp_path):
    assert answer.result.outcome == "failed"
    assert counts(answer) == {"passed": 6, "failed": 15, "skipped": 5, "not_loaded": 2}
    assert not answer.result.tests.problems
    # That is Gradle's daemon.
    assert set(answer.result.notes) <= {"1 process left behind had to be ended"}
    failures = failures_of(answer)
    tests = {name.replace("shop.", ""): each.test for name, each in failures.items()}
    for name, file, marker in [
        ("#empty", "PricesTest", "EMPTY"),
        ("#even[3]", "PricesTest", "EVEN"),
        ("#dynamic[2]", "PricesTest", "DYNAMIC"),
        ("#several", "PricesTest", "SEVERAL"),
        ("$Bulk#empty", "PricesTest", "NESTED"),
        ("#inherited", "Contract", "INHERITED"),
    ]:
        test = tests[f"core:PricesTest{name}"]
        assert test.file == str(tmp_path / TESTS / f"{file}.java")
        assert f"{file}.java:{test.line}" == line_of(f"{SUITE}/{TESTS}/{file}.java", marker)
    margin = "-" * 40
    for name, values in {
        "core:PricesTest$Bulk#empty": ("900", "1000"),
        "core:PricesTest#fluent": ('"two\nrows"', '"two\nlines"'),
        "core:PricesTest#several": (None, None),
        "app:LabelsTest#brief": ("a [red] hat", "a [blue] hat"),
        "app:LabelsTest#lengthy": (f"{margin}red{margin}", f"{margin}blue{margin}"),
        "app:LabelsTest#matched": ("5", "4"),
        "app:CheckoutIT#pays": ("3", "4"),
    }.items():
        assert (tests[name].expected, tests[name].actual) == values
    assert tests["core:PricesTest#several"].error == "MultipleFailuresError"
    assert tests["core:PricesTest#several"].message.count("but was") == 2
    assert "caused by ArithmeticException: / by zero" in tests["core:PricesTest#wrapped"].message
    assert tests["app:PrinterTest"].outcome is model.TestOutcome.NOT_LOADED
    assert tests["app:SizesTest#small[size 20]"].error == "AssertionError"
    for name, variable, value in [
        ("PricesTest#empty", "total", "90"),
        ("PricesTest#even[2]", "count", "3"),
        ("PricesTest#even[3]", "count", "5"),
        ("PricesTest#repeated[2]", "round", "2"),
        ("PricesTest#dynamic[2]", "size", "7"),
        ("PricesTest#inherited", "stock", "4"),
        ("PricesTest$Bulk#empty", "cents", "1000"),
        ("DatabaseTest", "table", "orders"),
    ]:
        assert local(failures[f"core:shop.{name}"], variable) == value


def test_maven_reports_every_kind_of_test(shop, mvn, run, put, tmp_path):
    stale = '<testsuite><testcase classname="shop.Gone" name="a"><error/></testcase></testsuite>'
    os.utime(put("core/target/surefire-reports/TEST-shop.Gone.xml", stale), (2**32, 2**32))
    script = '"$@" verify -Dmaven.test.failure.ignore | tail -1'
    check_the_shop(run("sh", "-c", script, "sh", *mvn), tmp_path)
    assert (tmp_path / "app/elsewhere/app/TEST-shop.LabelsTest.xml").exists()


@exhaustive
def test_gradle_reports_every_kind_of_test(shop, gradle, run, tmp_path):
    check_the_shop(run(*gradle, "test", "--continue"), tmp_path)
    assert (tmp_path / "app/build/test-results/test/TEST-shop.LabelsTest.xml").exists()


@exhaustive
def test_the_portable_port_has_results_and_values(small_shop, tool, run, monkeypatch):
    monkeypatch.setenv("INVIVO_PORT", "portable")
    answer = run(*tool, "test")
    assert counts(answer) == {"passed": 1, "failed": 1}
    (failure,) = answer.result.failures
    assert "90" in [each.text for each in failure.threads[0].user_frames[0].variables]


@exhaustive
def test_a_rerun_runs_one_test(shop, tool, run):
    is_maven = "-B" in tool
    goals = ["verify", "-Dmaven.test.failure.ignore"] if is_maven else ["test", "--continue"]
    failures = failures_of(run(*tool, *goals))
    for name in (
        "core:shop.PricesTest$Bulk#empty",
        "core:shop.PricesTest#inherited",
        "app:shop.SizesTest#small[size 20]",
        "app:shop.CheckoutIT#pays",
    ):
        test = failures[name].test
        again = run(*test.rerun, cwd=test.rerun_cwd)
        assert (list(failures_of(again)), counts(again)) == ([name], {"failed": 1})


@exhaustive
def test_only_a_true_fix_is_verified(small_shop, tool, run, invivo, put):
    report = run(*tool, "test").result.id
    put(
        f"{TESTS}/ShareTest.java", SHARE.replace("@Test void shares", "@Disabled @Test void shares")
    )
    assert invivo.verify(report=report).text.startswith("not_verified")
    put(f"{TESTS}/ShareTest.java", SHARE)
    with_each(put, "return b == 0 ? 0 : a / b;")
    assert invivo.verify(report=report).text.startswith("fixed")


@exhaustive
def test_a_compile_error_is_a_module_that_is_not_loaded(small_shop, tool, run, put):
    with_each(put, "return missing;")
    (failure,) = run(*tool, "test").result.failures
    assert (failure.test.id, failure.test.outcome) == ("core", "not_loaded")
    assert "cannot find symbol" in failure.test.message
    assert failure.threads[0].frames[0].line == 2


@exhaustive
@pytest.mark.parametrize("ending", ["System.exit(0)", "Runtime.getRuntime().halt(3)"])
def test_a_jvm_that_ends_in_a_test(small_shop, tool, run, invivo, put, ending):
    put(f"{TESTS}/ShareTest.java", LEAVING)
    with_each(put, f"{ending}; return 0;")
    answer = run(*tool, "test")
    assert counts(answer) == {"unfinished": 1}
    assert "did not finish" in answer.result.tests.problems[0]
    (failure,) = answer.result.failures
    assert failure.test.id.startswith("core:shop.ShareTest")
    if "exit" in ending:
        assert local(failure, "a") == "90"
    with_each(put, "return 0;")
    assert invivo.verify(report=answer.result.id).text.startswith("fixed")


@exhaustive
def test_a_build_that_is_killed_halfway(small_shop, mvn, run, put):
    # Without a fork, the test ends Maven itself.
    with_each(put, "Runtime.getRuntime().halt(0); return 0;")
    answer = run(*mvn, "test", "-DforkCount=0")
    assert answer.result.tests.problems == (
        "Maven did not finish: it ended in the middle of the build",
    )


@exhaustive
def test_maven_without_a_fork_and_through_its_wrapper(small_shop, mvn, run, put):
    put("mvnw", f'#!/bin/sh\nexec {mvn[0]} "$@"\n').chmod(0o755)
    answer = run("./mvnw", *mvn[1:], "test", "-DforkCount=0")
    (failure,) = answer.result.failures
    assert counts(answer) == {"passed": 1, "failed": 1}
    assert failure.threads[0].user_frames[0].source.startswith("return total / count;")
    assert failure.test.rerun[0] == "./mvnw"


@exhaustive
def test_a_test_that_passes_when_surefire_tries_again(small_shop, mvn, run, put):
    with_each(put, 'return System.setProperty("tried", "") == null ? 1 : 0;')
    answer = run(*mvn, "test", "-Dsurefire.rerunFailingTestsCount=1")
    assert counts(answer) == {"passed": 1, "flaky": 1}
    assert (answer.result.outcome, answer.result.failures) == ("exited", ())


@exhaustive
def test_maven_that_runs_no_tests_is_no_runner(small_shop, mvn, run):
    assert run(*mvn, "test").result.tests
    assert run(*mvn, "test", "-DskipTests").result.tests is None
    assert run(*mvn, "compile").result.tests is None


@exhaustive
def test_many_failures_leave_values_for_a_later_cause(small_shop, mvn, run, put):
    put(
        f"{TESTS}/ManyTest.java",
        """package shop;
        class ManyTest {
            @org.junit.jupiter.api.RepeatedTest(200)
            void fails() { org.junit.jupiter.api.Assertions.fail(); }
        }""",
    )
    answer = run(*mvn, "test", "-Dsurefire.runOrder=alphabetical")
    assert counts(answer) == {"passed": 1, "failed": 201}
    assert local(failures_of(answer)["core:shop.ShareTest#shares"], "total") == "90"


@exhaustive
def test_a_daemon_that_was_running_runs_cached_tests_again(small_shop, gradle, run, put, tmp_path):
    with_each(put, "return 0;")
    command = [*gradle, "test", "--build-cache", "--configuration-cache"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert counts(run(*command)) == {"passed": 2}
    shutil.rmtree(tmp_path / "core/build")
    assert counts(run(*command)) == {"passed": 2}
    with_each(put, "return 1;")
    (failure,) = run(*command).result.failures
    assert (failure.test.expected, failure.test.actual) == ("0", "1")
    assert failure.threads[0].user_frames[0].line == 6
