"""GoogleTest, through two variables, which a program that only embeds it ignores.

Its stream of events survives a crash and covers every repetition. Its report, which is written at
the end, adds where each test is declared and which ones were skipped.
"""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from invivo.formats import gtest
from invivo.formats.gtest import Case, Events, Part
from invivo.targets.api.model import TestOutcome, TestResult
from invivo.targets.api.platform import ExecOverride, Program
from invivo.targets.api.report import RunnerResults
from invivo.targets.testing.framework import TestFramework, option_values
from invivo.targets.testing.native.binaries import Framework, examine, named_sources
from invivo.targets.testing.native.runner import Files, ReportFile, Runner, expected_and_actual
from invivo.targets.testing.native.watching import Watch

_OUTPUT, _STREAM = "GTEST_OUTPUT", "GTEST_STREAM_RESULT_TO"
# A death test executes its binary again with the last of these.
_RUNS_NO_TESTS = re.compile(r"--help|-h|--gtest_list_tests|--gtest_internal_run_death_test=.*")
_DECLARATION = re.compile(r"\b(?:\w+_)?TEST(?:_[FP])?\s*\(\s*(\w+)\s*,\s*(\w+)\s*\)")
# The values of a check are known only from its message.
_EQUALITY = re.compile(
    r"Expected equality of these values:\n  (.*)(?:\n    Which is: (.*))?"
    r"\n  (.*)(?:\n    Which is: (.*))?"
)
_MATCHER = re.compile(
    r"Value of: .*\nExpected: is equal to (.*)\n  Actual: (.*?)(?: \(of type .*)?$", re.M
)
_LAST_EVENTS_S = 5


@dataclass
class _Start:
    """One GoogleTest process, and the two sources of its results."""

    runner: Runner
    report: ReportFile | None = None
    watch: Watch | None = None
    stream: bytearray = field(default_factory=bytearray)


@dataclass
class GoogleTest(TestFramework):
    """Finds the GoogleTest binaries of a run."""

    _starts: list[_Start] = field(default_factory=list)
    _files: Files = field(default_factory=Files)
    # The variables that were set for a binary, which its children inherit.
    _ours: set[tuple[str, str]] = field(default_factory=set)
    _declarations: dict[str, dict[tuple[str, str], int]] = field(default_factory=dict)
    _of_binaries: dict[str, dict[tuple[str, str], tuple[str, int]]] = field(default_factory=dict)

    def wants(self, program: Program) -> bool:
        return examine(program).framework is Framework.GOOGLETEST

    @property
    def wants_every_exec(self) -> bool:
        return bool(self._ours)

    def at_exec(self, program: Program) -> ExecOverride | None:
        inherited = [x for x in (_OUTPUT, _STREAM) if (x, program.env.get(x)) in self._ours]
        is_runner = examine(program).framework is Framework.GOOGLETEST
        if not (is_runner or inherited):
            return None
        env = {name: value for name, value in program.env.items() if name not in inherited}
        if is_runner and not any(map(_RUNS_NO_TESTS.fullmatch, program.command[1:])):
            ours = self._prepare(dataclasses.replace(program, env=env))
            self._ours.update(ours.items())
            env |= ours
        return ExecOverride(program.command, env)

    def _prepare(self, program: Program) -> dict[str, str]:
        start, variables = _Start(Runner(program, self._files)), {}
        self._starts.append(start)
        if wanted := _users_output(program):
            start.report = _users_report(wanted, program)
        else:
            start.report = ReportFile(self.collection.new_path("gtest.json"))
            variables[_OUTPUT] = f"json:{start.report.path}"
        if not program.env.get(_STREAM):
            with suppress(OSError):
                watch = Watch(program.pid)
                variables[_STREAM] = f"127.0.0.1:{watch.listen(start.stream)}"
                start.watch = watch
        return variables

    def results(self) -> Iterator[RunnerResults]:
        # Of the binaries that wrote to one file, only the last has its report there.
        last_writers = {each.report.path: each for each in self._starts if each.report}
        for start in self._starts:
            if start.watch:
                start.watch.wait(_LAST_EVENTS_S)
            events = gtest.parse_events(bytes(start.stream))
            data = b""
            if start.report and last_writers[start.report.path] is start:
                data = start.report.read()
            if events.started or (data and not start.stream):
                yield self._results(start.runner, events, gtest.parse_report(data))

    def _results(self, runner: Runner, events: Events, report: list[Case] | None) -> RunnerResults:
        tests = [self._result(each, runner) for each in _merged(events, report or [], runner)]
        for suite, parts in events.outside.items():
            # A suite's are kept only if it failed. The program's may be those of a skip.
            is_failure = bool(suite) or not all(_is_harmless(each, runner) for each in parts)
            if is_failure and not events.passed:
                tests.append(_failure_outside(suite, parts, runner))
        problem = ""
        if not events.started and report is None:
            problem = f"did not finish: the report of {runner.name} is cut off or damaged"
        elif events.started and events.passed is None:
            problem = f"did not finish: {runner.name} ended early, and later tests did not run"
        elif events.passed is False and not any(each.outcome.is_failure for each in tests):
            problem = f"says that {runner.name} failed, and names no test"
        return RunnerResults("GoogleTest", runner.program.pid, tests, problem)

    def _result(self, case: Case, runner: Runner) -> TestResult:
        name = f"{case.suite}.{case.name}"
        if case.passed or case.skipped:
            outcome = TestOutcome.PASSED if case.passed else TestOutcome.SKIPPED
            return TestResult(runner.id_of(name), outcome, file=runner.file(case.file))
        parts = [each for each in case.parts if not _is_success(each)]
        first = parts[0].message if parts else ""
        expected, actual = _sides(first)
        file, line = self._declared_at(case, runner)
        has_ended = case.passed is not None
        enabling = ["--gtest_also_run_disabled_tests"] if "DISABLED_" in name else []
        return TestResult(
            runner.id_of(name),
            TestOutcome.FAILED if has_ended else TestOutcome.UNFINISHED,
            # Whatever ends the process is the running test's, even in a fixture or another thread.
            name="{}_{}_Test::TestBody".format(*_as_declared(case)) if has_ended else "",
            pid=runner.program.pid,
            file=file,
            line=line,
            error="exception" if re.match(r"(?:Unknown )?C\+\+ exception", first) else "",
            message=_message(parts),
            expected=expected,
            actual=actual,
            frames=runner.frames((each.file, each.line) for each in parts),
            rerun=runner.rerun(f"--gtest_filter={name}", *enabling),
            rerun_cwd=runner.program.cwd,
            started_as=(runner.program.pid, case.number),
        )

    def _declared_at(self, case: Case, runner: Runner) -> tuple[str, int | None]:
        """Locate a test. A crash leaves no report, and a report may give an instantiation."""
        reported = runner.file(case.file)
        for file in filter(None, (reported, *(runner.file(each.file) for each in case.parts))):
            if line := self._declarations_in(file).get(_as_declared(case)):
                return file, line
        if reported:
            return reported, case.line
        return self._declarations_of(runner).get(_as_declared(case), ("", None))

    def _declarations_of(self, runner: Runner) -> dict[tuple[str, str], tuple[str, int]]:
        path = runner.program.path
        if path not in self._of_binaries:
            files = filter(None, map(runner.file, named_sources(runner.program)))
            self._of_binaries[path] = {
                test: (file, line)
                for file in files
                for test, line in self._declarations_in(file).items()
                if line
            }
        return self._of_binaries[path]

    def _declarations_in(self, file: str) -> dict[tuple[str, str], int]:
        if file not in self._declarations:
            text = "\n".join(self._files.sources.text(file).lines)
            found: dict[tuple[str, str], int] = {}
            line, counted = 1, 0
            for match in _DECLARATION.finditer(text):
                line, counted = line + text.count("\n", counted, match.start()), match.start()
                # One that is there twice is in a comment or under #if, and the report knows which.
                found[match[1], match[2]] = 0 if (match[1], match[2]) in found else line
            self._declarations[file] = found
        return self._declarations[file]


def _users_output(program: Program) -> str:
    if flags := option_values(program.command[1:], "--gtest_output"):
        return flags[-1]
    for_bazel = program.env.get("XML_OUTPUT_FILE")
    return program.env.get(_OUTPUT) or (f"xml:{for_bazel}" if for_bazel else "")


def _users_report(wanted: str, program: Program) -> ReportFile | None:
    kind, _, name = wanted.partition(":")
    if not name.endswith("/"):
        return ReportFile(Path(program.cwd, name or f"test_detail.{kind}"))
    # In a folder it takes the program's name, with a number if that is taken.
    path = Path(program.cwd, name, f"{Path(program.command[0]).name}.{kind}")
    return None if path.exists() else ReportFile(path)


def _merged(events: Events, report: Sequence[Case], runner: Runner) -> list[Case]:
    """Merge stream and report, one case for each test. Of repetitions, the first failure counts."""
    reported = {(each.suite, each.name): each for each in report if each.name}
    last_runs = {(each.suite, each.name): each for each in events.cases}
    merged: dict[tuple[str, str], Case] = {}
    for case in events.cases:
        key = case.suite, case.name
        if known := reported.get(key):
            case.file, case.line = known.file, known.line
        if case.passed is False and case.skipped is None:
            if known and last_runs[key] is case:
                case.skipped = known.skipped
            else:
                case.skipped = all(_is_harmless(each, runner) for each in case.parts)
        earlier = merged.get(key)
        if earlier is None or earlier.passed or earlier.skipped or case.passed is None:
            merged[key] = case
    # The stream does not name disabled tests.
    rest = (x for key, x in reported.items() if key not in merged)
    return [*merged.values(), *(x for x in rest if x.skipped or not events.started)]


def _is_success(part: Part) -> bool:
    return part.message.partition("\n")[0] == "Succeeded"


def _is_harmless(part: Part, runner: Runner) -> bool:
    """Whether a part is a skip or a success. The stream does not say; a failure has a message."""
    if not part.message.strip() or _is_success(part):
        return True
    source = runner.files.sources.text(runner.file(part.file)).line(part.line or 0)
    return "SKIP" in source and not re.search(r"\b(?:EXPECT|ASSERT)_|FAIL", source)


def _failure_outside(suite: str, parts: list[Part], runner: Runner) -> TestResult:
    return TestResult(
        runner.id_of(suite) if suite else runner.name,
        TestOutcome.NOT_LOADED,
        message=_message(parts),
        frames=runner.frames((each.file, each.line) for each in parts),
        rerun=runner.rerun(f"--gtest_filter={suite}.*") if suite else runner.rerun(),
        rerun_cwd=runner.program.cwd,
    )


def _message(parts: Sequence[Part]) -> str:
    texts = (each.message.partition("\nStack trace:\n")[0].strip() for each in parts)
    return "\n".join(dict.fromkeys(filter(None, texts)))


def _as_declared(case: Case) -> tuple[str, str]:
    """Parse `Instance/Suite.Test/parameter`, `Suite/type.Test` or `Instance/Suite/type.Test`."""
    name, has_parameter, _ = case.name.partition("/")
    pieces = case.suite.split("/")
    return (pieces[-1] if has_parameter or len(pieces) == 1 else pieces[-2]), name


def _sides(message: str) -> tuple[str, str] | tuple[None, None]:
    if match := _EQUALITY.match(message):
        left, left_value, right, right_value = match.groups()
        return expected_and_actual((left, right), (left_value or left, right_value or right))
    if match := _MATCHER.match(message):
        return match[1], match[2]
    return None, None
