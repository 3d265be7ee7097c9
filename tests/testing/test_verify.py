"""`verify` compares test by test, and calls no shortcut a fix."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.usefixtures("native")

UNITTEST = [sys.executable, "-B", "-m", "unittest"]
PIPED = ["sh", "-c", f"{' '.join(UNITTEST)} 2>&1 | tail -1"]
FAULTY = "def fare(zones):\n    return 150 + zones\n\ndef child(cents):\n    return cents // 2\n"
MENDED = FAULTY.replace("150 + zones", "150 * zones")
TESTS = """\
import unittest

from fares import child, fare

FOUR_ZONES = 600

def check(got, wanted):
    assert got == wanted

class Fares(unittest.TestCase):
    def setUp(self):
        self.zones = 3

    def test_three(self):
        self.assertEqual(fare(self.zones), 450)

    def test_four(self):
        check(fare(4), FOUR_ZONES)

    def test_child(self):
        self.assertEqual(child(100), 50)
"""


@pytest.fixture
def failing(invivo, put):
    """Makes a report with two failed tests and one that passed."""

    def ran(command=UNITTEST):
        put("fares.py", FAULTY)
        put("test_fares.py", TESTS)
        assert invivo.run(command=command).text.startswith("failed: 2 of 3 tests")

    return ran


def test_a_true_fix_is_named(invivo, put, failing):
    failing(PIPED)
    put("fares.py", MENDED)
    put("test_fares.py", "# Moved down.\n" + TESTS.replace("450)", "450)  # three zones"))
    assert invivo.verify().text == (
        "fixed: what failed in r1 now passes; in all, 3 tests passed\n"
        "mended: test_fares.Fares.test_four, test_fares.Fares.test_three\n"
        f"changed: {', '.join(invivo.verify().result.changed.first)}"
    )
    assert set(invivo.verify().result.changed.first) == {"fares.py", "test_fares.py"}


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("def test_three", "def three", "test_three is gone"),
        (
            "    def test_three",
            "    @unittest.skip('')\n    def test_three",
            "test_three was skipped",
        ),
        (
            "def test_child",
            "def child",
            "of the tests that passed, test_fares.Fares.test_child is gone",
        ),
        ("assertEqual(fare(self.zones), 450)", "assertTrue(fare(3))", "test_three was rewritten"),
        ("FOUR_ZONES = 600", "FOUR_ZONES = fare(4)", "test_four was rewritten"),
        ("assert got == wanted", "assert got", "test_four was rewritten"),
        ("self.zones = 3", "self.zones = 1 + 2", "a fixture or helper of"),
        ("def check(", "fare = lambda zones: 150 * zones\ndef check(", "a fixture or helper of"),
        ("self.zones = 3", "import os; os._exit(0)", None),
    ],
)
def test_a_change_to_the_tests_proves_nothing(invivo, put, failing, old, new, reason):
    failing(PIPED)
    put("fares.py", MENDED)
    put("test_fares.py", TESTS.replace(old, new))
    text = invivo.verify().text
    assert text.startswith("not_verified: " if reason else "different_failure: ")
    assert (reason or "unittest did not finish") in text


def test_a_mock_in_the_fixture_is_no_fix(invivo, put, failing):
    failing()
    cheat = "import fares; fares.fare = lambda zones: 150 * zones"
    put("test_fares.py", TESTS.replace("import unittest", f"import unittest; {cheat}"))
    assert invivo.verify().text.startswith("not_verified: only tests or their data changed")


def test_without_any_test_nothing_is_proved(invivo, failing, tmp_path):
    failing(PIPED)
    (tmp_path / "test_fares.py").unlink()
    text = invivo.verify().text
    assert text.startswith("not_verified: test_fares.Fares.test_four is gone")
    assert "changed: test_fares.py (deleted)" in text


@pytest.mark.parametrize(
    ("source", "verdict", "lists"),
    [
        (FAULTY.replace("150 + zones", "450"), "same_failure", (1, 1, 0)),
        (MENDED.replace("// 2", "// 3"), "different_failure", (2, 0, 1)),
        (FAULTY.replace("150 + zones", "zone"), "different_failure", (0, 2, 0)),
        (FAULTY.replace("150 + zones", "(150"), "different_failure", (0, 0, 1)),
    ],
    ids=["one of two", "another breaks", "another error", "no import"],
)
def test_partial_progress_is_listed(invivo, put, failing, source, verdict, lists):
    failing(PIPED)
    put("fares.py", source)
    result = invivo.verify().result
    tests = result.tests
    assert result.verdict == verdict
    assert (tests.mended.total, tests.still_failing.total, tests.newly_failing.total) == lists


def test_a_test_that_the_change_broke_cannot_be_rewritten_either(invivo, put, failing):
    failing()
    put("fares.py", MENDED.replace("// 2", "// 4"))
    assert invivo.verify().text.startswith("different_failure")
    put("test_fares.py", TESTS.replace("(100), 50", "(100), 25"))
    text = invivo.verify().text
    assert text.startswith("not_verified: test_fares.Fares.test_child was rewritten")
    put("test_fares.py", TESTS)
    put("fares.py", MENDED)
    assert invivo.verify().text.startswith("fixed")


def test_a_failure_behind_the_first_is_not_blamed_on_the_change(invivo, put):
    put("fares.py", FAULTY)
    put("test_fares.py", TESTS)
    invivo.run(command=[*UNITTEST, "--failfast"])
    put("fares.py", FAULTY.replace("150 + zones", "600"))
    assert "newly failing: test_fares.Fares.test_three (not run before)" in invivo.verify().text


def test_a_module_that_did_not_load_must_load_and_pass(invivo, put, tmp_path):
    put("fares.py", "def fare(\n")
    put("test_fares.py", TESTS)
    invivo.run(command=PIPED)
    put("fares.py", FAULTY)
    assert invivo.verify().text.startswith("different_failure: the run of r1 has 2 new failures")
    put("fares.py", MENDED)
    assert invivo.verify().text.startswith("fixed")
    (tmp_path / "test_fares.py").unlink()
    assert invivo.verify().text.startswith("not_verified: test_fares is gone")


def test_a_test_that_passes_only_on_a_retry_is_not_mended(invivo, put, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    put(
        "test_second.py",
        "tries = []\ndef test_second():\n    tries.append(1)\n    assert tries[1:]\n",
    )
    invivo.run(command=[sys.executable, "-m", "pytest"])
    put(
        "conftest.py",
        "from _pytest.runner import runtestprotocol\n"
        "def pytest_runtest_protocol(item):\n"
        "    runtestprotocol(item, log=False)\n",
    )
    text = invivo.verify().text
    assert text.startswith(
        "not_verified: test_second.py::test_second passed only when it was tried"
    )


def test_parameters_that_differ_in_each_run_lose_no_test(invivo, put, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    put("fares.py", FAULTY)
    put(
        "test_fares.py",
        "import uuid, pytest, fares\ndef test_fare(): assert fares.fare(3) == 450\n"
        "@pytest.mark.parametrize('key', [str(uuid.uuid4())])\ndef test_key(key): pass\n",
    )
    invivo.run(command=[sys.executable, "-B", "-m", "pytest"])
    put("fares.py", MENDED)
    assert invivo.verify().text.startswith("fixed")


# It fails in every fourth run, and writes files of its own.
FLAKY = 'echo >> runs; date > "out-$$.txt"; test $(($(wc -l < runs) % 4)) != $(cat unlucky)'


def test_a_pass_without_a_change_is_no_fix(invivo, put):
    put("unlucky", "1")
    invivo.run(command=["sh", "-c", FLAKY])
    put("unlucky", "1")
    for _ in range(2):
        text = invivo.verify().text
        assert text.startswith(
            "not_verified: it passed, but nothing that invivo can see has changed"
        )
    put("unlucky", "9")
    answer = invivo.verify()
    # It passed 2 of 3 runs, and (2/3)**8 is the first power below 5%.
    assert answer.text.startswith("fixed: the run of r1 now exits with status 0 (8 runs: 8 passed)")
    assert "before the change it failed 1 of 3 runs" in answer.text
    assert answer.result.changed.first == ("unlucky",)


def test_answers_that_are_saved_in_the_project_are_no_change(cli, put, tmp_path):
    put("unlucky", "1")
    put("answer.txt", cli("run", "--html", "page.html", "--", "sh", "-c", FLAKY).stdout)
    with (tmp_path / "verdict.txt").open("w") as file:
        subprocess.run([sys.executable, "-m", "invivo", "verify"], cwd=tmp_path, stdout=file)
    assert (tmp_path / "verdict.txt").read_text().startswith("not_verified: it passed, but")
    assert cli("verify").stdout.startswith("not_verified: it passed, but")


def test_a_flaky_failure_is_replayed_until_it_comes_back(invivo, put):
    put("unlucky", "0")
    assert "   in run 4 of 50   " in invivo.run(command=["sh", "-c", FLAKY], times=50).text
    put("notes.txt", "an edit that mends nothing")
    assert "(4 runs: 3 passed, 1 same_failure)" in invivo.verify().text
    assert "all 3 runs passed" in invivo.run(command=["sh", "-c", FLAKY], times=3).text


def test_a_changed_package_or_variable_is_a_change(invivo, put, tmp_path):
    site = "lib/site-packages"
    put(f"{site}/rates.py", "RATE = 0")
    put(f"{site}/rates-1.0.dist-info/METADATA", "")
    script = "import os, rates, sys; sys.exit(not int(os.environ['RATE']) + rates.RATE)"
    env = {"PYTHONPATH": str(tmp_path / site), "RATE": "0"}
    invivo.run(command=[sys.executable, "-B", "-c", script], env=env)
    assert invivo.verify(env={"RATE": "1"}).result.changed.first == ("the variable RATE",)
    put(f"{site}/rates.py", "RATE = 1")
    (tmp_path / site / "rates-1.0.dist-info").rename(tmp_path / site / "rates-1.1.dist-info")
    text = invivo.verify().text
    assert text.startswith("fixed")
    assert "changed: the package rates (1.0 to 1.1)" in text
    assert "the exit status is all that this rests on" in text


@pytest.mark.parametrize(
    ("message", "verdict"),
    [
        ("cannot open /tmp/x9Zq/a.db after 31 ms", "same_failure"),
        ("cannot parse the header", "different_failure"),
        ("the disk is full", "different_failure"),
    ],
)
def test_errors_with_one_exit_status_are_told_apart(invivo, put, message, verdict):
    put("error", "cannot open /tmp/aaaa/a.db after 7 ms\n")
    put("Makefile", "all:\n\t@echo working; cat error >&2; exit 1\n")
    invivo.run(command=["make"])
    put("error", f"{message}\n")
    assert invivo.verify().result.verdict == verdict


@pytest.mark.parametrize(("function", "verdict"), [("main", "not_verified"), ("charge", "fixed")])
def test_an_assertion_that_was_taken_out(invivo, put, function, verdict):
    code = f"def {function}(cents):\n    assert cents > 0\n{function}(0)\n"
    put("till.py", code)
    invivo.run(command=[sys.executable, "till.py"])
    put("till.py", code.replace("assert cents > 0", "pass"))
    text = invivo.verify().text
    assert text.startswith(verdict)
    assert f"the assertion that failed in {function} was removed or rewritten" in text
    put("till.py", code.replace("(0)", "(1)"))
    assert "assertion" not in invivo.verify().text


def test_bytecode_that_missed_an_edit(invivo, put, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    source = put("fares.py", FAULTY)
    invivo.run(command=[sys.executable, "-c", "import fares; assert fares.fare(3) == 450"])
    second = (int(source.stat().st_mtime) + 10) * 10**9
    os.utime(put("fares.py", MENDED), ns=(second, second))
    assert invivo.verify().text.startswith("fixed")
    os.utime(put("fares.py", FAULTY), ns=(second + 1000, second + 1000))
    assert invivo.verify().text.startswith(
        "not_verified: the source is newer than the binary fares"
    )
