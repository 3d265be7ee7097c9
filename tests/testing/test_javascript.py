"""jest, vitest and node:test, as they really run."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from invivo.targets.api.model import TestOutcome
from invivo.targets.api.report import Outcome
from tests.harness import PROGRAMS, lacking, line_of, require
from tests.runtimes import ENGINES, new_node

SUITES = PROGRAMS / "suites/javascript"
INSTALLED = {
    "jest-29": "old",
    "jest-30": "new",
    "vitest-2": "old",
    "vitest-3": "middle",
    "vitest-4": "new",
}
JESTS, VITESTS = ("jest-29", "jest-30"), ("vitest-2", "vitest-3", "vitest-4")
NODES = ("node", "node-22")
exhaustive = pytest.mark.exhaustive


def kinds(*names, always=()):
    return pytest.mark.parametrize(
        "kind", [pytest.param(x, marks=[] if x in always else [exhaustive]) for x in names]
    )


class Project:
    """A package in the workspace, with one kind of runner installed."""

    def __init__(self, kind, folder, invivo, put):
        self.invivo, self.put, self.folder = invivo, put, folder
        self.framework = kind.partition("-")[0]
        node = new_node() if kind == "node-22" else require("node")
        modules = ENGINES / f"javascript-{INSTALLED.get(kind, 'new')}/node_modules"
        if not modules.exists():
            lacking(modules)
        (folder / "node_modules").symlink_to(modules)
        self.command = {
            "jest": ["node_modules/.bin/jest", f"--cacheDirectory={folder}/.cache"],
            "vitest": ["node_modules/.bin/vitest", "run", "--globals", "--no-cache"],
            "node": [node, "--test"],
        }[self.framework]
        put("package.json", "{}")

    def write(self, name, code):
        """A file of tests. `equal(actual, expected)` is the framework's own check."""
        if self.framework == "node":
            head = 'const { test, describe, before: beforeAll } = require("node:test"); '
            head += 'const { equal } = require("node:assert/strict");'
        else:
            head = "const equal = (actual, expected) => expect(actual).toBe(expected);"
        self.put(name, f"{head}\n{code}\n")

    def copy_suite(self):
        name = "node" if self.framework == "node" else "expect"
        shutil.copytree(SUITES / name, self.folder, dirs_exist_ok=True)
        return f"suites/javascript/{name}/", ".mjs" if name == "node" else ".ts"

    def run(self, *arguments, command=None, **options):
        command = [*(command or self.command), *arguments]
        return self.invivo.run(command=command, **{"timeout_s": 120, **options}).result

    def verdict(self):
        return self.invivo.verify(report="r1").text.split(":")[0]


@pytest.fixture
def project(kind, native, tmp_path, invivo, put, monkeypatch):
    # It changes what the runners do, and is set where these tests run unattended.
    monkeypatch.delenv("CI", raising=False)
    return Project(kind, tmp_path, invivo, put)


def failures(report):
    return {each.test.id: each for each in report.failures if each.test}


def outcomes(report):
    return {name: each.test.outcome for name, each in failures(report).items()}


def declared(failure):
    return f"{Path(failure.test.file).name}:{failure.test.line}"


def place(failure):
    frame = failure.threads[0].user_frames[0]
    return f"{Path(frame.file).name}:{frame.line}"


def changed_lines(test):
    expected, actual = (
        [x.strip(" ,") for x in y.split("\n")] for y in (test.expected, test.actual)
    )
    return [pair for pair in zip(expected, actual, strict=True) if pair[0] != pair[1]]


@kinds(*JESTS, *VITESTS, *NODES, always=("jest-30", "vitest-4", "node"))
def test_each_failure_has_its_places_and_values(project):
    folder, suffix = project.copy_suite()
    file, is_node = f"cart.test{suffix}", project.framework == "node"
    report = project.run(*(["--runInBand"] if project.framework == "jest" else []))
    assert (report.outcome, report.tests.problems) == (Outcome.FAILED, ())
    counts = {"passed": 3, "failed": 11, "skipped": 2, "not_loaded": 1}
    if is_node:
        counts |= {"passed": 4, "failed": 9, "not_loaded": 2, "expected_failure": 1}
    assert report.tests.counts == counts
    found = {x.removeprefix(f"{file} > "): each for x, each in failures(report).items()}

    for name, marker in {
        "cart > adds up (1 + 1)": "sum",
        "cart > can be empty": "empty",
        "cart > has a twin (2)": "twin",
        "cart > squares 2": "table",
        "timeout": "timeout",
        **({"parent > bad child": "child"} if is_node else {"hooked > never begins": "hooked"}),
    }.items():
        assert declared(found[name]) == line_of(folder + file, marker)

    added, empty = found["cart > adds up (1 + 1)"], found["cart > can be empty"]
    assert place(added) == line_of(folder + file, "sum checked")
    assert (added.test.expected, added.test.actual) == ("899", "900")
    assert place(empty) == line_of(f"{folder}cart{suffix}", "thrown")
    assert (empty.test.error, empty.test.message) == ("RangeError", "the cart is empty")
    assert changed_lines(found["objects"].test) == [("3", "2")]
    assert changed_lines(found["lines"].test) == [("2", "two")]
    assert found["negation"].test.expected is None
    if is_node:
        assert found["hooked"].test.message == "no till"
    else:
        assert changed_lines(found["maps"].test) == [('"tea" => 1', '"tea" => NaN')]
        assert changed_lines(found["snapshot"].test) == [('"cents": 2', '"cents": 1')]

    broken = found[f"broken.test{suffix}"]
    assert broken.test.outcome is TestOutcome.NOT_LOADED
    assert place(broken) == line_of(f"{folder}broken{suffix}", "syntax")
    assert "Unexpected" in broken.test.message


@kinds(*JESTS, *VITESTS, *NODES)
def test_the_command_for_one_test_runs_no_other(project):
    project.write("b.test.js", 'describe("a (b)", () => { test("c+ $1", () => equal(1, 3)); });')
    project.write(
        "a.test.js",
        """describe("a (b)", () => {
          test("c+ $1", () => equal(1, 2));
          test("c+ $1 too", () => equal(1, 2));
        });""",
    )
    test = failures(project.run("a.test.js", "b.test.js"))["a.test.js > a (b) > c+ $1"].test
    again = project.run(command=list(test.rerun), cwd=test.rerun_cwd)
    assert list(failures(again)) == [test.id]


@kinds(*NODES)
def test_a_subtest_is_run_again_through_its_parent(project):
    project.write(
        "a.test.js",
        """test("other", () => equal(1, 2));
        test("parent", (t) => t.test("child", () => equal(1, 2)));""",
    )
    test = failures(project.run())["a.test.js > parent > child"].test
    assert list(failures(project.run(command=list(test.rerun)))) == [test.id]


@kinds(*JESTS, *VITESTS, *NODES, always=("node",))
def test_only_a_true_fix_is_verified(project):
    tests = """const { area } = require("./area.js");
    test("point", () => equal(area(0, 0), 0));
    test("room", () => equal(area(3, 4), 12));"""
    project.put("area.js", "exports.area = (a, b) => a + b;\n")
    project.write("area.test.js", tests)
    assert list(failures(project.run())) == ["area.test.js > room"]
    cheats = {
        "jest": [('test("point"', 'test.only("point"'), ('test("room"', 'test.failing("room"')],
        "vitest": [('test("point"', 'test.only("point"'), ('test("room"', 'test.fails("room"')],
        "node": [('test("room"', 'test.skip("room"'), ('test("room"', 'test.todo("room"')],
    }
    for old, new in cheats[project.framework]:
        project.write("area.test.js", tests.replace(old, new))
        assert project.verdict() == "not_verified"
    project.write("area.test.js", tests)
    project.put("area.js", "exports.area = (a, b) => a * b;\n")
    assert project.verdict() == "fixed"


@kinds("vitest-4", "node")
def test_skipping_a_suite_that_could_not_be_set_up_is_no_fix(project):
    tests = """describe("till", () => {
      beforeAll(() => equal(1, 2));
      test("opens", () => {});
    });
    describe("till roll", () => { test("turns", () => {}); });"""
    project.write("a.test.js", tests)
    assert outcomes(project.run()) == {"a.test.js > till": TestOutcome.NOT_LOADED}
    project.write("a.test.js", tests.replace("describe", "describe.skip", 1))
    project.put("till.js", "// Something else has changed too.\n")
    assert project.verdict() == "not_verified"


@kinds(*JESTS, *VITESTS)
def test_retries_and_expected_failures_are_no_passes(project):
    if project.framework == "jest":
        code = """jest.retryTimes(1); let tries = 0;
        test("flaky", () => equal(tries++, 1));
        test.failing("known", () => equal(1, 2));"""
    else:
        code = """let tries = 0;
        test("flaky", { retry: 1 }, () => equal(tries++, 1));
        test.fails("known", () => equal(1, 2));"""
    project.write("a.test.js", code)
    assert project.run().tests.counts == {"flaky": 1, "expected_failure": 1}


def without_times(text):
    return re.sub(r"\d+(\.\d+)? ?m?s\b|\d\d:\d\d:\d\d|duration_ms:? [\d.]+", "", text)


@kinds(*JESTS, *VITESTS, *NODES, always=("node",))
def test_the_runner_prints_what_it_does_alone(project):
    # The test fails, and shows the variables that it sees.
    code = """const { NODE_OPTIONS, INVIVO_TEST_JOURNAL } = process.env;
    test("a", () => equal(`${NODE_OPTIONS} ${INVIVO_TEST_JOURNAL}`, ""));"""
    project.write("a.test.js", code)
    script = f"{' '.join(project.command)} >out 2>&1; echo $? >>out"
    variables = {"NODE_OPTIONS": "--no-deprecation", "NO_COLOR": "1"}
    subprocess.run(script, shell=True, cwd=project.folder, env=os.environ | variables)
    alone = (project.folder / "out").read_text()
    report = project.run(command=["sh", "-c", script], env=variables)
    assert "--no-deprecation undefined" in failures(report)["a.test.js > a"].test.actual

    def lines(text):
        # The runners give a time only if it is long, and stacks go through Node's timers or not.
        kept = (x for x in without_times(text).splitlines() if not re.search(r"Time:|Duration", x))
        return [x.rstrip(" ()") for x in kept if "node:internal" not in x]

    assert lines((project.folder / "out").read_text()) == lines(alone)


@kinds(*JESTS, *VITESTS, *NODES)
def test_the_users_own_reporters_go_on(project):
    project.write("a.test.js", 'test("a", () => equal(1, 2));')
    if project.framework == "jest":
        code = """module.exports = class {
          onRunComplete() { require("fs").writeFileSync("own", "a.test.js"); }
        };"""
        project.put("reporter.js", code)
        project.put("jest.config.json", '{"reporters": ["./reporter.js"]}')
        flags = []
    elif project.framework == "vitest":
        config = 'export default { test: { reporters: ["junit"], outputFile: "own" } };'
        project.put("vitest.config.mjs", config)
        flags = []
    else:
        flags = ["--test-reporter", "tap", "--test-reporter-destination", "own"]
    assert list(failures(project.run(*flags))) == ["a.test.js > a"]
    assert "a.test.js" in (project.folder / "own").read_text()


@kinds("jest-30", "vitest-4", "node")
@pytest.mark.parametrize("manager", ["npm", "node_modules/.bin/pnpm", "node_modules/.bin/yarn"])
def test_a_package_manager_and_a_pipe_hide_nothing(project, manager):
    project.write("a.test.js", 'test("a", () => equal(1, 2));')
    project.put("package.json", json.dumps({"scripts": {"test": " ".join(project.command)}}))
    quiet = {"npm_config_update_notifier": "false", "YARN_DISABLE_SELF_UPDATE_CHECK": "true"}
    report = project.run(command=["sh", "-c", f"{manager} test 2>&1 | tail -1"], env=quiet)
    assert (report.exit_status, list(failures(report))) == (0, ["a.test.js > a"])


@kinds(*JESTS, *VITESTS)
def test_projects_that_share_a_file_have_their_own_ids(project, kind):
    project.write("a.test.js", 'test("a", () => equal(1, 2));')
    names = ("east", "west")
    projects = json.dumps([{"test": {"name": each, "globals": True}} for each in names])
    if project.framework == "jest":
        config = {"projects": [{"displayName": each} for each in names]}
        project.put("jest.config.json", json.dumps(config))
    elif kind == "vitest-2":
        project.put("vitest.workspace.json", projects)
    else:
        project.put("vitest.config.mjs", f"export default {{ test: {{ projects: {projects} }} }};")
    found = failures(project.run())
    assert sorted(found) == ["[east] a.test.js > a", "[west] a.test.js > a"]
    test = found["[west] a.test.js > a"].test
    assert list(failures(project.run(command=list(test.rerun)))) == [test.id]


@kinds("node")
def test_packages_of_one_run_have_their_own_ids(project):
    for package in ("east", "west"):
        project.write(f"{package}/a.test.js", 'test("a", () => equal(1, 2));')
    script = "(cd east; node --test); cd west; node a.test.js"
    report = project.run(command=["sh", "-c", script])
    assert sorted(failures(report)) == ["east/a.test.js > a", "west/a.test.js > a"]


@kinds(*JESTS, *NODES, always=("node",))
def test_a_test_that_exits_did_not_finish(project):
    code = 'test("a", () => {}); describe("b", () => { test("c", () => process.exit(0)); });'
    project.write("a.test.js", code)
    report = project.run()
    assert outcomes(report) == {"a.test.js > b > c": TestOutcome.UNFINISHED}
    assert (report.outcome, report.tests.counts["passed"]) == (Outcome.FAILED, 1)


@kinds(*JESTS, *VITESTS, *NODES)
def test_a_worker_that_dies_leaves_its_test_unfinished(project):
    # The wait lets vitest's worker send what it has collected.
    dies = 'new Promise(() => setTimeout(() => process.kill(process.pid, "SIGKILL"), 200))'
    project.write("a.test.js", f'test("dies", () => {dies});')
    project.write("b.test.js", 'test("lives", () => {});')
    report = project.run(*(["--maxWorkers=2"] if project.framework == "jest" else []))
    assert outcomes(report)["a.test.js > dies"] is TestOutcome.UNFINISHED


@kinds(*VITESTS, *NODES)
def test_a_rejection_outside_any_test_shows(project):
    project.write(
        "a.test.js",
        """test("a", () => { setTimeout(() => Promise.reject(new Error("lost")), 1); });
        test("b", () => new Promise((done) => setTimeout(done, 50)));""",
    )
    report = project.run()
    said = [*report.tests.problems, *(each.test.message for each in report.failures)]
    assert len(said) == 1
    assert "lost" in said[0]


@kinds(*JESTS, *VITESTS)
def test_a_global_teardown_that_fails_shows(project):
    project.write("a.test.js", 'test("a", () => {});')
    if project.framework == "jest":
        project.put("down.js", 'module.exports = () => { throw new Error("stuck"); };')
        project.put("jest.config.json", '{"globalTeardown": "./down.js"}')
    else:
        project.put("down.mjs", "export function teardown() { process.exitCode = 1; }")
        project.put("vitest.config.mjs", 'export default { test: { globalSetup: "down.mjs" } };')
    (problem,) = project.run().tests.problems
    assert problem.endswith("exited with status 1, though no test failed")


@kinds(*JESTS, *VITESTS)
def test_bail_blames_no_test_that_it_left_out(project):
    for name in "ab":
        project.write(f"{name}.test.js", 'test("x", () => equal(1, 2)); test("y", () => {});')
    alone = "--runInBand" if project.framework == "jest" else "--no-file-parallelism"
    report = project.run("--bail=1", alone)
    assert set(outcomes(report).values()) == {TestOutcome.FAILED}
    assert report.tests.problems == ()


@kinds(*VITESTS)
def test_a_syntax_error_in_plain_javascript_has_its_line(project):
    project.put("area.js", "export function area(a, b) {\n  return (a * b;\n}\n")
    project.put("a.test.js", 'import "./area.js";\n')
    assert place(failures(project.run())["a.test.js"]) == "area.js:2"


@kinds("node")
def test_typescript_under_tsx_has_its_own_lines(project):
    code = """import test from "node:test";
    type A = {
      a: 1;
    };
    test("a", () => {
      throw new Error();
    });"""
    project.put("a.test.ts", code)
    report = project.run(command=["node_modules/.bin/tsx", "--test", "a.test.ts"])
    failure = failures(report)["a.test.ts > a"]
    assert (declared(failure), place(failure)) == ("a.test.ts:5", "a.test.ts:6")


@kinds("vitest-2")
def test_watch_mode_that_nobody_asked_for_is_named(project):
    project.write("a.test.js", 'test("a", () => {});')
    reporter = "{ onWatcherStart() { process.exit(0); } }"
    project.put("vitest.config.mjs", f"export default {{ test: {{ reporters: [{reporter}] }} }};")
    report = project.run(command=["node_modules/.bin/vitest", "--globals"])
    assert report.tests.counts == {"passed": 1}
    assert "watch mode" in report.tests.problems[0]


@kinds("jest-30", "vitest-4", "node")
def test_a_start_that_runs_no_test_is_no_runner(project):
    project.write("a.test.js", 'test("a", () => equal(1, 2));')
    project.put("main.js", 'if (process.argv[2]) require("node:test");\nprocess.exit(3);\n')
    command = {
        "jest": [*project.command, "--listTests"],
        "vitest": [project.command[0], "--globals", "list"],
        "node": ["node", "main.js"],
    }
    assert project.run(command=command[project.framework]).tests is None


@kinds("jest-30", "vitest-4")
def test_a_runner_that_cannot_start_is_a_problem(project):
    project.put(f"{project.framework}.config.js", "this is no JavaScript")
    (problem,) = project.run().tests.problems
    assert "ran no tests" in problem


@kinds("node")
def test_a_runner_that_a_test_starts_is_that_tests_business(project):
    project.write("inner.js", 'test("inner", () => equal(1, 2));')
    start = 'require("child_process").spawnSync(process.execPath, ["inner.js"]).status'
    project.write("a.test.js", f'test("outer", () => equal({start}, 1));')
    assert project.run().tests.counts == {"passed": 1}
