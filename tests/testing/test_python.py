"""pytest and unittest under `run`."""

import re
import subprocess
import sys
import tempfile

import pytest

from invivo.targets.testing import collector

pytestmark = pytest.mark.usefixtures("native")

PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
UNITTEST = [sys.executable, "-m", "unittest"]


@pytest.fixture(autouse=True)
def _no_plugins(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def outcomes(report):
    return {str(outcome): number for outcome, number in report.tests.counts.items()}


def failed(report):
    return {each.test.id: each.test for each in report.failures if each.test}


EVERY_OUTCOME = """\
import pytest

def total(count):
    return count * 100

@pytest.fixture
def database():
    raise OSError("no database")

def test_passes(): pass

def test_bulk():
    count = 10
    assert 900 == total(count), f"{count} get a discount"

def test_needs(database): pass

@pytest.mark.skip
def test_skipped(): pass

@pytest.mark.xfail
def test_known(): assert False

@pytest.mark.xfail(strict=True)
def test_no_longer_fails(): pass
"""


@pytest.mark.parametrize("more", [[], ["-p", "xdist", "-n2"]], ids=["plain", "xdist"])
def test_every_outcome_of_pytest(invivo, put, tmp_path, more):
    put("test_cart.py", EVERY_OUTCOME)
    answer = invivo.run(command=[*PYTEST, *more], timeout_s=90)
    assert answer.text.startswith(
        "failed: 3 of 6 tests (1 skipped, 1 expected to fail)   report r1"
    )
    assert "test_cart.py:14 test_bulk   assert 900 == total(count)" in answer.text
    assert "expected 900, got 1000\n    | 10 get a discount\n    count = 10" in answer.text
    assert "OSError: in setup: no database" in answer.text
    assert "XPASS" in answer.text
    bulk = failed(answer.result)["test_cart.py::test_bulk"]
    assert (bulk.file, bulk.line) == (str(tmp_path / "test_cart.py"), 12)
    alone = subprocess.run(bulk.rerun, cwd=bulk.rerun_cwd, capture_output=True, text=True)
    assert re.search(r"^1 failed in", alone.stdout, re.MULTILINE)


def test_the_output_and_the_users_report_stay_as_they_are(invivo, put, tmp_path):
    put("test_cart.py", EVERY_OUTCOME)
    script = f"{' '.join(PYTEST)} --junitxml=$0.xml > $0.txt"
    subprocess.run(["sh", "-c", script, "alone"], cwd=tmp_path)
    assert invivo.run(command=["sh", "-c", script, "under"]).result.outcome == "failed"

    def steady(name):
        text = (tmp_path / name).read_text().replace("alone", "under")
        return re.sub(r'time(stamp)?="[^"]*"|in [\d.]+s', "", text)

    assert steady("under.txt") == steady("alone.txt")
    assert steady("under.xml") == steady("alone.xml")


def test_every_outcome_of_unittest(invivo, put):
    put("test_gone.py", "import nonesuch\n")
    put(
        "test_cart.py",
        """\
import unittest

class Cart(unittest.TestCase):
    def test_passes(self): pass

    def test_sizes(self):
        for size in (1, 2, 3):
            with self.subTest(size=size):
                self.assertEqual(size * 2, 2)

    @unittest.skip("later")
    def test_skipped(self): pass

    @unittest.expectedFailure
    def test_known(self): self.fail()

class Stock(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        raise OSError("no database")

    def test_needs(self): pass
""",
    )
    answer = invivo.run(command=UNITTEST)
    assert answer.text.startswith("failed: 1 of 4 tests, 2 errors outside tests")
    tests = failed(answer.result)
    assert set(tests) == {"test_cart.Cart.test_sizes", "test_cart.Stock", "test_gone"}
    sizes = tests["test_cart.Cart.test_sizes"]
    assert (sizes.expected, sizes.actual, sizes.message) == ("2", "4", "(size=2)\n(size=3)")
    assert "self =" not in answer.text
    assert "No module named 'nonesuch'" in answer.text
    alone = subprocess.run(sizes.rerun, cwd=sizes.rerun_cwd, capture_output=True, text=True)
    assert "test_sizes" in alone.stderr
    assert "Stock" not in alone.stderr


def test_differences_are_shown_where_they_are(invivo, put):
    put(
        "test_values.py",
        """\
def test_text():
    lines = [f"line {x}" for x in range(5000)]
    expected = "\\n".join(lines)
    lines[4000] += " "
    assert expected == "\\n".join(lines)

def test_long_line():
    assert "a" * 50_000 + "left" + "z" * 50_000 == "a" * 50_000 + "right" + "z" * 50_000

def test_members():
    stock = {f"item {x}": {"count": x} for x in range(100)}
    assert stock | {"item 57": {"count": 0}} == stock

def test_not_a_plain_comparison():
    assert 1 == 2 or 3 == 4
""",
    )
    text = invivo.run(command=PYTEST).text
    assert "    |   line 3999\n    | - line 4000\n    | + line 4000 ⏎\n" in text
    assert re.search(r"expected …a+rightz+…\n    got      …a+leftz+…", text)
    assert "| -  'item 57': {'count': 57},\n    | +  'item 57': {'count': 0}," in text
    assert "AssertionError: assert (1 == 2 or 3 == 4)" in text
    assert len(text) < 3500


def test_one_cause_is_told_once_and_hides_no_other(invivo, put):
    put(
        "test_many.py",
        """\
import unittest

def share(cents, people):
    return cents // people

class Many(unittest.TestCase):
    def test_zz_last(self):
        tip = 17
        self.assertEqual(tip, 20)

for number in range(300):
    setattr(Many, f"test_{number:03}", lambda self: share(90, 0))
""",
    )
    answer = invivo.run(command=UNITTEST)
    assert answer.text.startswith("failed: 301 of 301 tests")
    assert answer.text.count("ZeroDivisionError") == 1
    assert "299 more tests fail there" in answer.text
    assert "report r1.2\n    expected 20, got 17\n    tip = 17" in answer.text
    assert invivo.inspect(target="r1.2").text.startswith("failed: test_many.py:9")
    assert '`events` with target=r1 and kinds=["fault"]' in answer.text
    assert "test_299" in invivo.events(target="r1", kinds=["fault"], contains="test_299").text


def test_many_causes_stay_within_the_bound(invivo, put):
    tests = "".join(f"    def test_{x}(self): self.fail('{'x' * 300}')\n" for x in range(200))
    put("test_many.py", f"import unittest\nclass Many(unittest.TestCase):\n{tests}")
    text = invivo.run(command=UNITTEST).text
    shown = len(re.findall(r"^test_many.py:\d+", text, re.MULTILINE))
    assert f"and {200 - shown} more tests with other causes" in text
    assert "size limit" not in text


@pytest.mark.parametrize(
    ("command", "body", "start"),
    [
        (PYTEST, "os._exit(0)", "failed: 1 of 2 tests"),
        (UNITTEST, "os._exit(0)", "failed: 1 of 2 tests"),
        (PYTEST, "os.kill(os.getpid(), 9)", "crashed: killed by SIGKILL"),
        (PYTEST, "ctypes.string_at(0)", "crashed: SIGSEGV"),
    ],
)
def test_a_runner_that_ends_halfway(invivo, put, command, body, start):
    put(
        "test_half.py",
        "import ctypes, os, unittest\nclass Half(unittest.TestCase):\n"
        f"    def test_a(self): pass\n    def test_b(self): {body}\n    def test_c(self): pass\n",
    )
    answer = invivo.run(command=command)
    assert answer.text.startswith(start)
    assert outcomes(answer.result) == {"passed": 1, "unfinished": 1}
    assert "test_b" in answer.text
    assert "did not finish" in answer.text


def test_a_test_that_hangs_is_named(invivo, put):
    put(
        "test_wait.py",
        "import threading, unittest\nclass W(unittest.TestCase):\n"
        "    def test_waits(self): threading.Event().wait()\n",
    )
    text = invivo.run(command=UNITTEST, timeout_s=3).text
    assert text.startswith("hung: ")
    assert "in the test test_wait.W.test_waits" in text


def test_a_conftest_that_cannot_be_imported(invivo, put):
    put("conftest.py", "import shop\n")
    put("shop.py", "\nprices = (1,\n")
    text = invivo.run(command=["sh", "-c", f"{' '.join(PYTEST)} 2>&1 | tail -1"]).text
    assert text.startswith("failed: 1 error outside tests")
    assert "conftest.py could not be loaded\n    SyntaxError" in text
    assert "shop.py:2" in text


def test_what_a_test_makes_fail_on_purpose_is_no_failure(invivo, put):
    put("inner/check.py", "def test_meant_to_fail(): assert False\n")
    put(
        "test_outer.py",
        """\
import subprocess, sys, pytest
from unittest import mock

def test_a_child_runner():
    assert subprocess.run([sys.executable, "-m", "pytest", "inner/check.py"]).returncode == 1

def test_a_runner_in_this_process():
    assert pytest.main(["inner/check.py"]) == 1

def test_a_child_that_crashes():
    assert subprocess.run(["sh", "-c", "kill -SEGV $$"]).returncode
""",
    )
    answer = invivo.run(command=PYTEST, timeout_s=90)
    assert re.match(r"exited: status 0 after \S+ s, 3 tests passed", answer.text)
    assert answer.result.has_passed


def test_listing_tests_runs_none(invivo, put):
    put("test_cart.py", EVERY_OUTCOME)
    assert invivo.run(command=[*PYTEST, "--collect-only"]).result.tests is None


def test_secrets_in_tests_are_neither_shown_nor_stored(invivo, put, home):
    secret = "ghp_" + "a1B2c3D4e5" * 4
    put(
        "test_login.py",
        """\
import os, pytest

@pytest.mark.parametrize("given", [os.environ["API_TOKEN"]])
def test_passes(given): pass

@pytest.mark.parametrize("given", [os.environ["API_TOKEN"]])
def test_header(given):
    assert f"a\\nBearer {given}" == "a\\nnone"
""",
    )
    answer = invivo.run(command=[*PYTEST, "--tb=no", "-rN"], env={"API_TOKEN": secret})
    verdict = invivo.verify()
    assert "| + Bearer <redacted>" in answer.text
    assert verdict.text.startswith("same_failure")
    assert verdict.result.tests.lost.total == 0
    for text in (
        repr(answer.result),
        repr(verdict.result),
        (home / "state.sqlite").read_text("latin-1"),
    ):
        assert secret[4:24] not in text


def test_masked_lines_of_a_diff_are_not_called_equal(invivo, put):
    check = (
        r"text = 'password=Zx9qLm27vbKp\nport=1'; assert text == 'password=Qq1other5ecret\nport=2'"
    )
    put("test_settings.py", f"def test_settings():\n    {check}")
    assert "| + port=1\n    (what is masked may differ too)" in invivo.run(command=PYTEST).text


def test_results_that_a_killed_server_left_are_deleted(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        (tmp_path / f"invivo-tests-{ended.pid}-left").mkdir()
    paths = [collector.TestCollector().new_path("results") for _ in range(2)]
    assert set(tmp_path.iterdir()) == {each.parent for each in paths}


def test_the_command_line_fails_with_the_tests(cli, put):
    put("test_cart.py", EVERY_OUTCOME)
    done = cli("run", "--", "sh", "-c", f"{' '.join(PYTEST)} | tail -1")
    assert (done.returncode, done.stdout[:7]) == (1, "failed:")
