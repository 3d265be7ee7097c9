"""`cargo test`, and test binaries that are run directly."""

import re
import shutil
import subprocess

import pytest

from invivo.targets.api.model import FailureKind
from invivo.targets.native.linux import procfs, tapped_runners
from tests.harness import PROGRAMS, compile_program, line_of, posix_only, require

pytestmark = posix_only
SOURCE = "suites/libtest.rs"


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    monkeypatch.setenv("RUST_BACKTRACE", "0")
    for name in ("CARGO_TARGET_DIR", "RUSTC_BOOTSTRAP", "RUST_TEST_NOCAPTURE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def binary(build):
    return build(SOURCE, "--test")


@pytest.fixture
def workspace(native, tmp_path):
    require("cargo")
    return shutil.copytree(PROGRAMS / "suites/cargo", tmp_path, dirs_exist_ok=True)


def failed(report):
    return {each.test.id: each.test for each in report.failures}


def locals_of(failure):
    return [x.name for frame in failure.threads[0].frames for x in frame.variables or ()]


def run_alone(test):
    """The names of the tests that its command runs."""
    ran = subprocess.run(test.rerun, cwd=test.rerun_cwd, capture_output=True, text=True)
    return re.findall(r"^test (.*) \.\.\. ", ran.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    "rest",
    [
        "| tail -1",
        "-q --nocapture > /dev/null 2>&1",
        pytest.param("--color always --show-output", marks=pytest.mark.exhaustive),
        pytest.param("--test-threads 1 --nocapture", marks=pytest.mark.exhaustive),
        pytest.param("--format terse --logfile log", marks=pytest.mark.exhaustive),
    ],
)
def test_a_failure_is_whole_wherever_the_output_goes(invivo, binary, rest):
    report = invivo.run(command=["sh", "-c", f"'{binary}' parcels {rest}"]).result
    assert (report.outcome, report.tests.problems) == ("failed", ())
    assert report.tests.counts == {"passed": 2, "failed": 1, "skipped": 1}
    (failure,) = report.failures
    test = failure.test
    assert test.id == "libtest parcels::pay_for_handling"
    assert (test.file, f"libtest.rs:{test.line}") == (
        str(PROGRAMS / SOURCE),
        line_of(SOURCE, "declared"),
    )
    assert test.message.endswith("failed: 1\n2\n3\n\n5\n6\n7")
    assert (test.expected, test.actual) == ("25", "21")
    assert f"libtest.rs:{failure.threads[0].user_frames[0].line}" == line_of(SOURCE, "checked")
    assert locals_of(failure) == ["grams"]
    assert run_alone(test) == ["parcels::pay_for_handling"]


def test_each_way_to_fail_has_its_message_and_the_output_is_unchanged(invivo, binary, tmp_path):
    script = f"'{binary}' others --test-threads 1 > \"$0\" 2>&1"
    alone = subprocess.run(["sh", "-c", script, "alone"], cwd=tmp_path)
    report = invivo.run(command=["sh", "-c", script, "watched"]).result
    texts = [(tmp_path / each).read_text() for each in ("alone", "watched")]
    assert len({re.sub(r"\(\d+\)|finished in .*", "", each) for each in texts}) == 1
    assert report.exit_status == alone.returncode
    tests = {name.rpartition("::")[2]: test for name, test in failed(report).items()}
    assert (tests["literal_first"].expected, tests["literal_first"].actual) == ("[1, 3]", "[1, 2]")
    assert tests["returns_an_error"].message == 'Error: "no stamp"'
    assert tests["stays_calm"].message == "test did not panic as expected"
    assert re.search(r"too light.*\n.*heavy", tests["wrong_words"].message)
    assert tests["worker"].message.endswith(": lost it")


@pytest.mark.parametrize(
    ("ending", "outcome", "said"),
    [
        ("overflow", "crashed", "was killed by SIGABRT"),
        ("exit", "failed", "exited with status 0"),
        pytest.param("abort", "crashed", "was killed by SIGABRT", marks=pytest.mark.exhaustive),
        pytest.param("hang", "hung", "was still running", marks=pytest.mark.exhaustive),
    ],
)
def test_a_test_that_ends_its_process_is_unfinished(invivo, binary, ending, outcome, said):
    command = [binary, "ending", "--test-threads=1"]
    timeout_s = 3 if ending == "hang" else 60
    report = invivo.run(command=command, env={"ENDING": ending}, timeout_s=timeout_s).result
    assert (report.outcome, report.tests.counts) == (outcome, {"passed": 1, "unfinished": 1})
    assert report.tests.problems == (f"cargo test did not finish: libtest {said}",)
    assert list(failed(report)) == ["libtest ending::b_ends_the_process"]


def test_panics_that_a_passing_test_meant_are_no_failures(invivo, binary):
    report = invivo.run(command=[binary, "alone", "too_much", "sea", "--include-ignored"]).result
    assert (report.outcome, report.failures, report.tests.counts) == ("exited", (), {"passed": 3})


def test_a_start_that_runs_no_tests_and_nextest_are_no_runners(invivo, binary):
    script = f"'{binary}' --list; '{binary}' --help; NEXTEST=1 '{binary}' --exact ending::a_passes"
    report = invivo.run(command=["sh", "-c", script]).result
    assert (report.exit_status, report.tests) == (0, None)


def test_a_failure_in_a_macro_is_at_the_line_that_uses_it(invivo, binary):
    text = invivo.run(command=[binary, "macros"]).text
    assert f"{line_of(SOURCE, 'expanded')} libtest macros::near   assert_near!(metres, 1);" in text
    assert "metres = 7" in text


def test_a_wrong_flag_is_a_problem(invivo, binary):
    (problem,) = invivo.run(command=[binary, "--colour"]).result.tests.problems
    assert "did not finish" in problem
    assert "colour" in problem


def test_a_confined_binary_is_not_started_again(invivo, binary, monkeypatch):
    monkeypatch.setattr(procfs, "is_unconfined", lambda pid: False)
    report = invivo.run(command=[binary, "-q", "ending"]).result
    assert report.tests.problems == ("cargo test named 0 of 3 tests in libtest",)


@pytest.mark.exhaustive
@pytest.mark.parametrize("size", [300, tapped_runners.ALWAYS_FOLLOWED + 1])
def test_many_meant_panics_do_not_hide_a_failure(invivo, native, put, tmp_path, size):
    meant = "".join(f"#[test] #[should_panic] fn a{n}() {{ panic!() }}\n" for n in range(size))
    source = put("many.rs", meant + "#[test] fn z() {\n let n = 7;\n assert_eq!(n, 8);\n}\n")
    report = invivo.run(command=[compile_program(source, tmp_path / "many", "--test")]).result
    assert (report.tests.counts, report.tests.problems) == ({"passed": size, "failed": 1}, ())
    (failure,) = report.failures
    assert (failure.test.expected, failure.test.actual) == ("8", "7")
    if size <= tapped_runners.ALWAYS_FOLLOWED:
        assert "n" in locals_of(failure)


def test_cargo_names_targets_and_tells_of_one_with_its_own_harness(invivo, workspace):
    command = ["cargo", "test", "--offline", "--no-fail-fast", "--test", "counter", "--test", "own"]
    report = invivo.run(command=command, env={"OWN_FAILS": "1"}, timeout_s=150).result
    assert report.tests.counts == {"passed": 1, "failed": 1}
    assert report.tests.problems == (
        "cargo test has no results for post-office::own, which exited with status 3",
    )
    (failure,) = report.failures
    assert (failure.kind, failure.test.id) == (FailureKind.TEST, "post-office::counter light")
    assert (failure.test.file, failure.test.line) == (str(workspace / "post/tests/counter.rs"), 2)
    assert run_alone(failure.test) == ["light"]


def test_verify_leaves_the_build_to_cargo_test(invivo, native, put):
    put("Cargo.toml", '[package]\nname = "fares"\nversion = "0.1.0"\nedition = "2021"\n')
    put("benches/nightly.rs", "this is only for another compiler")
    code = "fn fare() -> u32 { 1 }\n#[test]\nfn one_zone() { assert_eq!(fare(), 150); }\n"
    put("src/lib.rs", code)
    invivo.run(command=[require("cargo"), "test", "--offline", "--lib"], timeout_s=120)
    put("src/lib.rs", code.replace("{ 1 }", "{ 150 }"))
    assert invivo.verify().text.startswith("fixed")


def test_a_package_that_does_not_compile_is_not_loaded(invivo, workspace):
    source = workspace / "post/src/lib.rs"
    source.write_text(source.read_text().replace("grams * 3", "grams * rate"))
    command = ["sh", "-c", "cargo test --offline -p post-office 2>&1 | tail -1"]
    report = invivo.run(command=command, timeout_s=150).result
    (failure,) = report.failures
    assert (failure.test.id, failure.test.outcome) == ("post-office", "not_loaded")
    assert "cannot find value `rate`" in failure.test.message
    (frame,) = failure.threads[0].frames
    assert (frame.file, frame.line) == (str(source), 13)


@pytest.mark.exhaustive
@pytest.mark.parametrize("flags", [(), ("-q",)])
def test_a_workspace_with_doctests_of_both_kinds(invivo, workspace, flags):
    command = ["cargo", "test", "--offline", "--no-fail-fast", *flags]
    report = invivo.run(command=command, timeout_s=300).result
    assert (report.tests.counts, report.tests.problems) == ({"passed": 7, "failed": 3}, ())
    tests = failed(report)
    for package, folder in (("post-office", "post"), ("stamps", "stamps")):
        test = tests[f"{package}::doc {folder}/src/lib.rs - price #2"]
        assert (test.file, test.line) == (str(workspace / folder / "src/lib.rs"), 5)
        assert test.message.endswith("left: 6\n right: 5")
        assert run_alone(test) == [f"{folder}/src/lib.rs - price (line 5)"]
