"""Large test suites under `run`."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.bench import invivo, milliseconds, row

FILES, TESTS_IN_A_FILE = 100, 200
# The goal is 1.1 times a suite's own time, and this much more.
ALLOWANCE_MS = 1000


def write_suite(folder):
    """The tests do nothing, so that all of invivo's cost shows. One of them fails."""
    for number in range(FILES):
        wrong = {3: 4} if number == 7 else {}
        tests = (
            f"    def test_{x}(self):\n        self.assertEqual({x}, {wrong.get(x, x)})\n"
            for x in range(TESTS_IN_A_FILE)
        )
        head = "import unittest\n\n\nclass Sums(unittest.TestCase):\n"
        Path(folder, f"test_{number}.py").write_text(head + "\n".join(tests))


async def measure(ours, folder, runner):
    command = [sys.executable, "-m", runner]

    async def run():
        text = await ours.call("run", command=command, cwd=folder, timeout_s=600)
        assert text.startswith("failed: 1 of 20,000 tests"), text

    alone, under_us = await milliseconds(
        lambda: subprocess.run(command, cwd=folder, capture_output=True), run, rounds=3
    )
    goal = round(1.1 + ALLOWANCE_MS / alone, 2)
    row(f"20,000 empty tests of {runner} under `run`", under_us, alone, "alone", goal)


async def large_suites():
    with tempfile.TemporaryDirectory() as folder:
        write_suite(folder)
        async with invivo() as ours:
            for runner in ("pytest", "unittest"):
                await measure(ours, folder, runner)


BENCHMARKS = [large_suites]
