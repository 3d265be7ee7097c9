"""`go test`, test binaries and the race detector."""

import os
import re
import signal
import subprocess

import pytest

from invivo.answers.formatting import inline
from invivo.engines.gotest import relay
from invivo.targets.api.model import FailureKind, TestOutcome
from invivo.targets.api.report import Outcome
from tests.harness import PROGRAMS, line_of, require

SHOP = PROGRAMS / "suites/go"
RACES = SHOP / "races"
CART = "example.com/shop/cart"
MODULE = "module example.com/app\n\ngo 1.21\n"


@pytest.fixture(autouse=True)
def _go(runtimes, monkeypatch):
    require("go")
    monkeypatch.setenv("GOPROXY", "off")


@pytest.fixture
def run(invivo):
    def result(*command, cwd=SHOP, timeout_s=150, **options):
        words = [str(each) for each in command]
        return invivo.run(command=words, cwd=cwd, timeout_s=timeout_s, **options).result

    return result


@pytest.fixture
def app(put, tmp_path):
    """Writes a package with these tests, which may use the packages that they name."""

    def made(tests):
        names = {"testing", *re.findall(r"\b(os|time|flag|syscall)\.", tests)}
        imports = "".join(f'import "{each}"\n' for each in sorted(names))
        put("go.mod", MODULE)
        put("app_test.go", f"package app\n{imports}{tests}\n")
        return tmp_path

    return made


def failed(report):
    return {each.test.id: each for each in report.failures if each.test}


def place(frames):
    frame = next(each for each in frames if not each.library)
    return f"{os.path.basename(frame.file)}:{frame.line}"


def marked(file, marker):
    return line_of(f"suites/go/{file}", marker)


def without_times(text):
    return re.sub(r"\d+\.\d+s|\(cached\)|0x[0-9a-f]+\??|goroutine \d+", "", text)


CHECKS = """
func same(t *testing.T, got, want int) {
	t.Helper()
	if got != want {
		t.Fatalf("%d is not %d", got, want)
	}
}
func TestRows(t *testing.T) {
	for _, row := range []struct{ in, out int }{{1, 2}, {2, 5}, {3, 7}} {
		if row.in*2 != row.out {
			t.Error("wrong for", row.in)
		}
	}
}
func TestSides(t *testing.T) {
	for _, side := range []string{"left", "right"} {
		side := side
		t.Run(side+" side", func(t *testing.T) {
			t.Parallel()
			size := len(side)
			same(t, size, 3)
		})
	}
}
func TestTwice(t *testing.T) {
	stage := 1
	t.Error("something is odd")
	stage++
	t.Errorf("got %d, want 0", stage)
}
func TestSilent(t *testing.T) {
	quiet := true
	if quiet {
		t.Fail()
	}
}
func TestOwnT(t *testing.T) { new(testing.T).Fail() }
func TestThenPanics(t *testing.T) {
	var cells []int
	t.Error("first")
	cells[0]++
}
"""


def values_of(failure):
    frames = failure.threads[0].user_frames
    return {x.name: inline(x, 80) for each in frames[::-1] for x in each.variables or ()}


def test_a_failed_test_has_its_values(run, app):
    report = run("go", "test", cwd=app(CHECKS))
    found = {name.rpartition(".")[2]: values_of(x) for name, x in failed(report).items()}
    assert found.pop("TestRows")["row"].endswith("{in = 2, out = 5}")
    assert found == {
        "TestTwice": {"stage": "2"},
        "TestSilent": {"quiet": "true"},
        "TestSides/left_side": {"side": '"left"', "size": "4", "got": "4", "want": "3"},
        "TestSides/right_side": {"side": '"right"', "size": "5", "got": "5", "want": "3"},
        "TestThenPanics": {"cells": "nil"},
    }
    assert report.failures[0].kind is FailureKind.PANIC
    assert failed(report)["example.com/app.TestRows"].test.message.startswith("wrong for 2")


def test_failures_behind_a_pipe(run):
    report = run("sh", "-c", "go test ./cart ./broken ./good ./untested | tail -1")
    assert (report.outcome, report.exit_status) == (Outcome.FAILED, 0)
    assert [each.text for each in report.output_tail if each.stream == "stdout"] == ["FAIL"]
    assert report.tests.problems == ()
    assert report.tests.counts == {"passed": 6, "failed": 4, "skipped": 2, "not_loaded": 1}
    failures = failed(report)

    bulk = failures[f"{CART}.TestBulk"]
    assert (bulk.test.expected, bulk.test.actual) == ("900", "1000")
    assert bulk.test.message.startswith("Total(10, 100) = 1000, want 900\n")
    assert bulk.test.message.endswith("a second complaint\nof two lines")
    assert place(bulk.threads[0].frames) == marked("cart/cart_test.go", "CHECK")
    assert bulk.test.file == str(SHOP / "cart/cart_test.go")
    assert f"cart_test.go:{bulk.test.line}" == marked("cart/cart_test.go", "BULK")

    case = failures[f"{CART}.TestTable/a+b_(c)"].test
    assert (case.expected, case.actual) == ('"want, got"', '"other"')
    assert f"cart_test.go:{case.line}" == marked("cart/cart_test.go", "TABLE")
    alone = subprocess.run([*case.rerun, "-v"], cwd=case.rerun_cwd, capture_output=True, text=True)
    assert re.findall(r"RUN +(\S+)", alone.stdout) == ["TestTable", "TestTable/a+b_(c)"]

    example = failures[f"{CART}.ExampleTotal"].test
    assert (example.expected, example.actual) == ("5\ncents", "6\ncents")

    broken = failures["example.com/shop/broken"]
    assert broken.test.outcome is TestOutcome.NOT_LOADED
    assert "undefined: missing" in broken.test.message
    assert place(broken.threads[0].frames) == marked("broken/broken_test.go", "MISSING")


def test_a_panic_is_a_crash_with_values(run):
    report = run("go", "test", "./crash")
    assert report.outcome is Outcome.CRASHED
    panic, wrong = report.failures
    assert panic.test.id == "example.com/shop/crash.TestPick/beyond"
    assert panic.test.outcome is TestOutcome.UNFINISHED
    assert panic.message == "runtime error: index out of range [7] with length 2"
    assert {x.name: x.text for x in panic.threads[0].user_frames[0].variables}["at"] == "7"
    assert wrong.test.outcome is TestOutcome.FAILED
    assert report.tests.problems == ("go test did not finish: example.com/shop/crash ended early",)


def exhaustive(*values):
    return pytest.param(*values, marks=pytest.mark.exhaustive)


@pytest.mark.parametrize(
    "script",
    [
        "go test ./cart ./good ./untested",
        exhaustive("go test -v ./cart ./good ./untested"),
        exhaustive("go test ./broken ./crash ./teardown ./absent"),
        exhaustive("go test -v ./broken ./crash ./teardown"),
        exhaustive("cd cart; go test"),
        exhaustive("go test -C good -count 2"),
        exhaustive("GOFLAGS=-v go test -run Bulk ./cart ./good"),
        exhaustive("go test -run Nothing -cover ./cart ./untested"),
        exhaustive("go test -exec env -count=2 ./cart"),
        exhaustive("go test -json -run Bulk ./cart | grep -o '\"Action\":.*'| grep -v Elapsed"),
        exhaustive("go test -list . ./cart"),
        exhaustive("go test -count=many"),
    ],
)
def test_the_output_and_the_status_are_gos_own(run, tmp_path, script):
    def command(name):
        return "sh", "-c", f"({script}) >{tmp_path}/{name}.out 2>{tmp_path}/{name}.err"

    alone = subprocess.run(command("alone"), cwd=SHOP)
    # The flags that Delve needs would change the stack of a panic.
    assert run(*command("ours"), runtime="native").exit_status == alone.returncode
    for stream in ("out", "err"):
        ours, gos = ((tmp_path / f"{name}.{stream}").read_text() for name in ("ours", "alone"))
        assert without_times(ours) == without_times(gos)


def test_cached_results_name_their_tests(run):
    for _ in range(2):
        report = run("go", "test", "./good")
    assert "(cached)" in report.output_tail[-1].text
    assert (report.outcome, report.tests.counts) == (Outcome.EXITED, {"passed": 1})


def test_repeats_are_not_answered_from_the_cache(run, app):
    folder = app(
        "func TestSecondTime(t *testing.T) {\n"
        # The cache does not know of a file that is reached in this way.
        '  if syscall.Mkdir("tried", 0o700) != nil { t.Fail() }\n}'
    )
    report = run("go", "test", ".", cwd=folder, times=3)
    assert (report.outcome, report.number) == (Outcome.FAILED, 2)


@pytest.mark.exhaustive
@pytest.mark.parametrize("flags", [[], ["-test.v"], ["-test.v=test2json"]])
def test_a_test_binary(run, tmp_path, flags):
    binary = tmp_path / "checks"
    assert run("go", "test", "-c", "-o", binary, "./cart").tests is None
    alone = subprocess.run([binary, *flags], capture_output=True, text=True)
    report = run("sh", "-c", f'"$0" "$@" >{tmp_path}/out', binary, *flags)
    assert without_times((tmp_path / "out").read_text()) == without_times(alone.stdout)
    assert report.exit_status == alone.returncode
    assert report.tests.counts == {"passed": 5, "failed": 4, "skipped": 2}
    bulk = failed(report)[f"{CART}.TestBulk"].test
    assert bulk.file == str(SHOP / "cart/cart_test.go")
    assert run(*bulk.rerun, cwd=bulk.rerun_cwd).tests.counts == {"failed": 1}


@pytest.mark.exhaustive
def test_a_panic_in_a_stripped_test_binary(run, tmp_path):
    build = ["go", "test", "-c", "-ldflags=-w", "-o", tmp_path / "bare", "./crash"]
    subprocess.run(build, cwd=SHOP, check=True)
    report = run(tmp_path / "bare")
    assert (report.outcome, report.exit_status) == (Outcome.CRASHED, 2)
    panic, _wrong = report.failures
    assert panic.test.id == "example.com/shop/crash.TestPick/beyond"
    assert place(panic.threads[0].frames) == marked("crash/crash_test.go", "PICK")


@pytest.mark.exhaustive
def test_probes_work_under_the_relay(run):
    report = run("go", "test", "-run", "Bulk", "./cart", probes=[{"where": "cart.Total"}])
    assert [each.text for each in report.probes[0].hits[0].values] == ["10", "100"]
    assert report.tests.counts == {"failed": 1}


@pytest.mark.exhaustive
def test_a_failure_after_the_tests(run):
    report = run("go", "test", "./teardown")
    assert report.tests.counts == {"passed": 1, "not_loaded": 1}
    assert report.failures[0].test.message == "a connection was left open"


@pytest.mark.exhaustive
def test_a_test_main_that_hides_a_failure(run, app):
    folder = app("func TestMain(m *testing.M) { m.Run(); os.Exit(0) }\n"
                 "func TestWrong(t *testing.T) { t.Fail() }")  # fmt: skip
    report = run("go", "test", ".", cwd=folder)
    assert (report.outcome, report.exit_status) == (Outcome.FAILED, 0)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("body", "outcome", "message"),
    [
        ("os.Exit(3)", Outcome.FAILED, "its process ended while it ran"),
        ("syscall.Exit(0)", Outcome.FAILED, "its process ended while it ran"),
        ('go func() { panic("aside") }(); time.Sleep(time.Hour)', Outcome.CRASHED, "aside"),
        ("time.Sleep(time.Hour)", Outcome.CRASHED, "test timed out after 3s"),
    ],
)
def test_a_test_that_does_not_return(run, app, body, outcome, message):
    folder = app(
        "func TestFirst(t *testing.T) {}\nfunc TestPaused(t *testing.T) { t.Parallel() }\n"
        f'func TestOuter(t *testing.T) {{ t.Run("inner", func(t *testing.T) {{ {body} }}) }}'
    )
    report = run("go", "test", "-timeout=3s", ".", cwd=folder)
    assert report.outcome is outcome
    assert report.tests.counts == {"passed": 1, "unfinished": 1}
    (failure,) = report.failures
    assert failure.test.id == "example.com/app.TestOuter/inner"
    assert failure.test.message.startswith(message)
    assert place(failure.threads[0].frames).startswith("app_test.go")
    assert "did not finish" in report.tests.problems[0]


@pytest.mark.exhaustive
def test_a_panic_before_any_test(run, app):
    report = run("go", "test", cwd=app('func init() { panic("no") }\nfunc TestA(t *testing.T) {}'))
    assert (report.outcome, report.failures[0].message) == (Outcome.CRASHED, "no")
    assert report.tests.counts == {"not_loaded": 1}


@pytest.mark.exhaustive
def test_a_runner_that_is_killed_halfway(run, app):
    folder = app("func TestKill(t *testing.T) { syscall.Kill(os.Getppid(), syscall.SIGKILL) }")
    report = run("go", "test", ".", cwd=folder)
    assert report.signal == "SIGKILL"
    assert "did not finish" in report.tests.problems[0]


@pytest.mark.exhaustive
def test_a_hang_is_the_tests_and_not_the_relays(run, app, tmp_path):
    folder = app("func TestStuck(t *testing.T) { time.Sleep(time.Hour) }")
    subprocess.run(["go", "test", "-c"], cwd=folder, check=True)
    report = run("./app.test", cwd=folder, timeout_s=4)
    assert report.outcome is Outcome.HUNG
    assert report.failures[0].threads[0].user_frames[0].function.endswith("app.TestStuck")
    assert report.tests.counts == {"unfinished": 1}


@pytest.mark.exhaustive
def test_flags_of_the_tests_own_and_repeats(run, app):
    folder = app(
        'var limit = flag.Int("limit", 0, "")\nvar runs int\n'
        "func TestRuns(t *testing.T) { if runs++; runs == *limit { t.Fail() } }"
    )
    report = run("go", "test", "-count", "3", "app_test.go", "-limit", "2", cwd=folder)
    assert report.tests.counts == {"failed": 1}
    assert run(*report.failures[0].test.rerun, cwd=folder).tests.counts == {"failed": 1}


@pytest.mark.exhaustive
def test_testify(run):
    failures = failed(run("go", "test", cwd=SHOP / "testify"))
    equal = failures["example.com/checks.TestEqual"]
    assert (equal.test.expected, equal.test.actual) == (r'"one\ntwo"', r'"one\nthree"')
    assert equal.test.message.startswith("the lines: Not equal\n")
    assert place(equal.threads[0].frames) == marked("testify/checks_test.go", "EQUAL")
    error = failures["example.com/checks.TestNoError"].test
    assert (error.message, error.expected) == ("Received unexpected error:\ndisk full", None)
    method = failures["example.com/checks.TestShelf/TestCount"].test
    assert f"checks_test.go:{method.line}" == marked("testify/checks_test.go", "METHOD")


@pytest.mark.exhaustive
def test_gotestsum_keeps_its_report_and_tries_again(run, app):
    folder = app(
        'func TestOnce(t *testing.T) { if os.Mkdir("tried", 0o700) == nil { t.Fail() } }\n'
        "func TestSteady(t *testing.T) {}"
    )
    flags = "--junitfile=report.xml", "--rerun-fails", "--packages=."
    report = run(require("gotestsum"), *flags, cwd=folder)
    assert (report.exit_status, report.tests.counts) == (0, {"flaky": 1, "passed": 1})
    assert (folder / "report.xml").read_text().count("<testcase ") == 3


@pytest.mark.exhaustive
@pytest.mark.parametrize("pipe", ["", "| tail -1"])
def test_a_race_is_the_failure_of_its_test(run, pipe):
    report = run("sh", "-c", f"go test -race ./tally {pipe}", cwd=RACES)
    assert (report.outcome, len(report.failures)) == (Outcome.FAILED, 2)
    race = failed(report)["example.com/races/tally.TestTally/racy"]
    assert race.kind is FailureKind.SANITIZER
    assert place(race.threads[0].frames) == marked("races/tally/tally.go", "READ")
    assert place(race.related[0].frames) == marked("races/tally/tally.go", "WRITE")
    assert not any("goroutine" in each.text for each in report.output_tail)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "script", ["go run -race ./cmd", 'go build -race -ldflags=-w -o "$0" ./cmd && "$0"']
)
def test_a_race_long_before_the_end_of_a_program(run, tmp_path, script):
    report = run("sh", "-c", script, tmp_path / "racy", cwd=RACES)
    (race,) = report.failures
    assert (report.outcome, race.kind) == (Outcome.CRASHED, FailureKind.SANITIZER)
    assert race.message == "read by main goroutine"
    assert race.related[0].title.startswith("previous write by goroutine")
    assert race.related[0].frames[0].source.startswith("total = 7")


def relayed(tmp_path, script, **options):
    command = relay.command_for(
        require("sh"),
        ["sh", "-c", script],
        str(tmp_path / "journal"),
        relay.QUIET,
        package="app",
        lists_packages=False,
    )
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def test_the_relay_passes_a_signal_on(tmp_path):
    script = "trap 'echo bye; exit 5' TERM; echo ready; read line"
    with relayed(tmp_path, script, stdin=subprocess.PIPE) as child:
        assert child.stdout.readline() == "ready\n"
        child.terminate()
        assert (child.stdout.read(), child.wait()) == ("bye\n", 5)


def test_the_relay_breaks_the_pipe_when_its_reader_goes(tmp_path):
    with relayed(tmp_path, "exec yes") as child:
        child.stdout.close()
        assert child.wait() == -signal.SIGPIPE


def test_the_relay_does_not_wait_for_what_is_left_running(tmp_path):
    script = "exec 3<&0; (read line <&3; echo $line) & echo $LC_CTYPE."
    with relayed(tmp_path, script, stdin=subprocess.PIPE, env={}) as child:
        assert child.wait() == 0
        assert child.communicate("late\n")[0] == ".\nlate\n"


def test_a_command_runs_as_it_is_if_the_relay_cannot_start(run, monkeypatch):
    monkeypatch.setattr(relay, "command_for", lambda *given, **named: ["/no/such/python"])
    report = run("go", "test", "./untested", runtime="native")
    assert "[no test files]" in report.output_tail[0].text
    assert "did not finish" in report.tests.problems[0]
