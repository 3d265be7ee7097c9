"""Large test suites under `run`. Their tests do nothing, so that all of invivo's cost shows."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.bench import ROOT, invivo, milliseconds, row

ENGINES = ROOT / "build/engines"
TESTS, FAILING = 20_000, 7
TESTS_IN_A_FILE = 200
# The goal is 1.1 times a suite's own time, and this much more.
ALLOWANCE_MS = 1000


def each_test(template, numbers=range(TESTS)):
    return "\n".join(template.replace("NUMBER", str(each)) for each in numbers)


def write_files(folder, name, head, test):
    for first in range(0, TESTS, TESTS_IN_A_FILE):
        tests = each_test(test, range(first, first + TESTS_IN_A_FILE))
        (folder / name.format(first)).write_text(head + tests)


def python_suite(folder, runner):
    head = "import unittest\n\n\nclass Sums(unittest.TestCase):\n"
    test = f"    def test_NUMBER(self):\n        self.assertNotEqual(NUMBER, {FAILING})\n"
    write_files(folder, "test_{}.py", head, test)
    return [sys.executable, "-m", runner]


def go_suite(folder, _runner):
    test = f"func TestNUMBER(t *testing.T) {{ if NUMBER == {FAILING} {{ t.Fail() }} }}"
    (folder / "go.mod").write_text("module sums\n\ngo 1.21\n")
    write_files(folder, "sums{}_test.go", 'package sums\nimport "testing"\n', test)
    return ["go", "test"]


def rust_suite(folder, _runner):
    manifest = '[package]\nname = "sums"\nedition = "2021"\n[lib]\npath = "lib.rs"\n'
    (folder / "Cargo.toml").write_text(manifest)
    test = f"#[test] fn test_NUMBER() {{ assert!(NUMBER != {FAILING}); }}"
    (folder / "lib.rs").write_text(each_test(test))
    return ["cargo", "test", "--offline"]


def cpp_suite(folder, _runner):
    (folder / "sums.cpp").write_text(
        "#include <gtest/gtest.h>\nstruct Sums : testing::TestWithParam<int> {};\n"
        f"TEST_P(Sums, Differ) {{ EXPECT_NE(GetParam(), {FAILING}); }}\n"
        f"INSTANTIATE_TEST_SUITE_P(All, Sums, testing::Range(0, {TESTS}));\n"
    )
    command = ["g++", "-g", "sums.cpp", "-lgtest_main", "-lgtest", "-o", "sums"]
    subprocess.run(command, cwd=folder, check=True)
    return ["./sums"]


def java_suite(folder, _runner):
    shutil.copy(ROOT / "tests/programs/maven/pom.xml", folder)
    (tests := folder / "src/test/java").mkdir(parents=True)
    (tests / "SumsTest.java").write_text(
        "import org.junit.jupiter.api.*;\nclass SumsTest {\n"
        f"@RepeatedTest({TESTS}) void differ(RepetitionInfo info) {{\n"
        f"Assertions.assertNotEquals({FAILING}, info.getCurrentRepetition()); }} }}\n"
    )
    return ["mvn", "-q", "--offline", f"-Dmaven.repo.local={ENGINES}/maven", "test"]


def javascript_suite(folder, runner):
    head = 'const { test } = require("node:test");\n' if runner == "node:test" else ""
    test = f'test("NUMBER", () => {{ if (NUMBER === {FAILING}) throw new Error(); }});'
    (folder / "package.json").write_text("{}")
    (folder / "node_modules").symlink_to(ENGINES / "javascript-new/node_modules")
    write_files(folder, "sums{}.test.js", head, test)
    return {
        "jest": ["node_modules/.bin/jest"],
        "vitest": ["node_modules/.bin/vitest", "run", "--globals"],
        "node:test": ["node", "--test"],
    }[runner]


SUITES = {
    "pytest": python_suite,
    "unittest": python_suite,
    "go test": go_suite,
    "cargo test": rust_suite,
    "GoogleTest": cpp_suite,
    "Maven": java_suite,
    "jest": javascript_suite,
    "vitest": javascript_suite,
    "node:test": javascript_suite,
}


async def measure(ours, folder, runner):
    command = SUITES[runner](folder, runner)

    def run_alone():
        subprocess.run(command, cwd=folder, capture_output=True)

    async def run():
        text = await ours.call("run", command=command, cwd=str(folder), timeout_s=600)
        assert text.startswith("failed: 1 of 20,000 tests"), text

    # These compile the tests.
    run_alone()
    await run()
    alone, under_us = await milliseconds(run_alone, run, rounds=3)
    goal = round(1.1 + ALLOWANCE_MS / alone, 2)
    row(f"20,000 empty tests under `run`: {runner}", under_us, alone, "alone", goal)


async def large_suites():
    async with invivo() as ours:
        for runner in SUITES:
            with tempfile.TemporaryDirectory() as folder:
                await measure(ours, Path(folder), runner)


BENCHMARKS = [large_suites]
