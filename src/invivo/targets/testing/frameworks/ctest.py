"""CTest, through its JUnit report and its list of tests in JSON.

A test of CTest's is a program. If that program reported tests of its own, they stand for it.
"""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element

import psutil

from invivo.core.text import printable
from invivo.formats.xml.partial import parse_partial
from invivo.targets.api.model import TestOutcome, TestResult
from invivo.targets.api.platform import ExecOverride, Program
from invivo.targets.api.report import RunnerResults
from invivo.targets.testing.framework import Collection, TestFramework, option_values, outermost
from invivo.targets.testing.native.binaries import Framework, examine, has_text
from invivo.targets.testing.native.ctest_listing import Definition, list_tests
from invivo.targets.testing.native.runner import ReportFile

_REPORT_FLAG = "--output-junit"
_RUNS_NO_TESTS = {
    *("-N", "--show-only", "--print-labels", "--list-presets", "--version", "-version", "/V"),
    *("-h", "-H", "-help", "-usage", "/?"),
    # These run scripts, builds or dashboard steps, which decide by themselves what is tested.
    *("-S", "--script", "-SP", "--script-new-process", "--build-and-test", "--launch"),
    *("-D", "--dashboard", "-M", "--test-model", "--instrument", "--collect-instrumentation"),
}
_MAX_MESSAGE_LINES = 20
_MAX_MESSAGE_CHARACTERS = 4000
# A script's command starts with its interpreter, and perhaps an argument for that.
_MAX_INTERPRETER_WORDS = 2


@dataclass
class _Attempt:
    """A process that CTest started, with its command as CTest gave it."""

    program: Program
    command: tuple[str, ...]
    pids: list[int]  # Its own, and its descendants'.


@dataclass
class _Start:
    """One CTest process."""

    program: Program
    folder: str
    report: ReportFile
    attempts: dict[int, _Attempt] = field(default_factory=dict)


@dataclass
class CTest(TestFramework):
    """Finds the CTest processes of a run. It comes after the frameworks whose results it reads."""

    _starts: dict[int, _Start] = field(default_factory=dict)

    def wants(self, program: Program) -> bool:
        return program.name == "ctest"

    @property
    def wants_every_exec(self) -> bool:
        return bool(self._starts)

    def at_exec(self, program: Program) -> ExecOverride | None:
        if self._starts:
            self._note_descendant(program)
        if os.path.basename(program.path) != "ctest" or not self._can_report(program):
            return None
        arguments = program.command[1:]
        folder = os.path.join(program.cwd, *option_values(arguments, "--test-dir")[-1:])
        folder = os.path.normpath(folder)
        if files := option_values(arguments, _REPORT_FLAG):
            report = ReportFile(Path(folder, files[-1]))
            self._starts[program.pid] = _Start(program, folder, report)
            return None
        path = self.collection.new_path("ctest.xml")
        self._starts[program.pid] = _Start(program, folder, ReportFile(path))
        command = [*program.command[:1], _REPORT_FLAG, str(path), *arguments]
        return ExecOverride(command, program.env)

    def results(self) -> Iterator[RunnerResults]:
        below = defaultdict(list)
        for runner in self.collection.reported:
            below[runner.pid].append(runner)
        # One that a test started comes first, as its results stand for that test.
        for start in reversed(self._starts.values()):
            if start.attempts or start.report.is_written:
                results = _Reading(start, below, self.collection).results()
                for pid in results.replaces:
                    del below[pid]
                below[results.pid].append(results)
                yield results

    def _can_report(self, program: Program) -> bool:
        arguments = program.command[1:]
        if any(x.partition("=")[0] in _RUNS_NO_TESTS or x.startswith("--help") for x in arguments):
            return False
        if any(each.lower() != "test" for each in option_values(arguments, "-T", "--test-action")):
            return False
        if option_values(arguments, "--preset") and _has_preset_report(program):
            return False
        # Only the processes that it starts show a repeat, or a preset's build folder.
        needs_them = option_values(arguments, "--repeat", "--preset")
        if needs_them and not self.collection.sees_every_exec:
            return False
        # The flag came with version 3.21.
        return self.collection.can_change_arguments and has_text(program, _REPORT_FLAG.encode())

    def _note_descendant(self, program: Program) -> None:
        chain = (program.pid, *program.lineage)
        for child, parent in zip(chain, program.lineage, strict=False):
            if (start := self._starts.get(parent)) is None:
                continue
            if child in start.attempts:
                start.attempts[child].pids.append(program.pid)
            elif child == program.pid:
                with suppress(psutil.Error):
                    if not start.attempts and option_values(start.program.command, "--preset"):
                        _follow_preset(start)
                    # Other frameworks have changed `program.command`, but not yet the process.
                    command = tuple(psutil.Process(child).cmdline())
                    start.attempts[child] = _Attempt(program, command, [child])


class _Reading:
    """Puts the report of one CTest process together with what its tests reported."""

    def __init__(
        self, start: _Start, below: dict[int, list[RunnerResults]], collection: Collection
    ) -> None:
        self._start, self._below, self._collection = start, below, collection
        configuration = option_values(start.program.command, "-C", "--build-config")[-1:]
        self._configuration = ["-C", *configuration] if configuration else []
        modes = option_values(start.program.command, "--repeat")
        self._retries = any(each.startswith(("until-pass", "after-timeout")) for each in modes)
        self._tests: list[TestResult] = []
        self._problems: list[str] = []
        self._replaced: set[int] = set()

    def results(self) -> RunnerResults:
        start = self._start
        root, is_whole = parse_partial(start.report.read())
        definitions = list_tests(start.program, start.folder, self._configuration)
        attempts = _attempts_by_test(definitions, list(start.attempts.values()), root)
        for case in root.findall("testcase") if is_whole else ():
            name = case.get("name", "")
            self._add(case, definitions.get(name, Definition(name)), attempts.get(name, []))
        if not is_whole:
            self._problems.append("did not finish: its report is missing, cut off or damaged")
        return RunnerResults(
            "CTest",
            start.program.pid,
            self._tests,
            "; ".join(self._problems[:3]),
            # Unless its tests' processes were seen, their own results cannot stand for them.
            starts_runners=self._collection.sees_every_exec,
            replaces=frozenset(self._replaced),
        )

    def _add(self, case: Element, definition: Definition, attempts: list[_Attempt]) -> None:
        outcome = _outcome(case, definition)
        runners = self._runners(attempts[-1]) if attempts else []
        inner = [test for each in runners for test in each.tests]
        has_failures = any(each.outcome.is_failure for each in inner)
        earlier = [runner for each in attempts[:-1] for runner in self._runners(each)]
        self._replaced.update(each.pid for each in earlier)
        is_retried = len(attempts) > 1 and self._retries
        if not inner:
            if outcome is TestOutcome.PASSED and is_retried:
                outcome = TestOutcome.FLAKY
            self._tests.append(self._plain(case, definition, outcome, attempts))
        elif outcome.is_failure:
            if not has_failures and not any(each.problem for each in runners):
                why = _message(case, definition).splitlines()[-1]
                self._problems.append(f"failed {definition.name}, though its tests passed: {why}")
        elif has_failures or (is_retried and earlier):
            # CTest has the last word: the failures were meant, or went away when tried again.
            failed_before = {x.id for each in earlier for x in each.tests if x.outcome.is_failure}
            self._replaced.update(each.pid for each in runners)
            self._tests += (_excused(each, failed_before) for each in inner)

    def _runners(self, attempt: _Attempt) -> list[RunnerResults]:
        found = [x for pid in dict.fromkeys(attempt.pids) for x in self._below.get(pid, ())]
        return outermost(found, self._collection)

    def _plain(
        self, case: Element, definition: Definition, outcome: TestOutcome, attempts: list[_Attempt]
    ) -> TestResult:
        name = definition.name
        if not outcome.is_failure:
            return TestResult(name, outcome)
        pids = attempts[-1].pids if attempts else []
        crashed = next((each for each in pids if each in self._collection.crashed), None)
        if outcome is TestOutcome.NOT_LOADED:
            # What `gtest_discover_tests` and its like add for a binary that is missing.
            name = name.partition("_NOT_BUILT")[0]
        elif crashed or _has_timed_out(case, definition):
            outcome = TestOutcome.UNFINISHED
        if attempts and not crashed and _would_have_reported(attempts[-1].program):
            name, outcome = printable(attempts[-1].program.name), TestOutcome.NOT_LOADED
        pattern = "".join(f"\\{x}" if x in "^$.[]()|*+?\\" else x for x in definition.name)
        return TestResult(
            name,
            outcome,
            pid=crashed,
            file=definition.file,
            line=definition.line,
            message=_message(case, definition),
            rerun=("ctest", *self._configuration, "--output-on-failure", "-R", f"^{pattern}$"),
            rerun_cwd=printable(self._start.folder),
        )


def _outcome(case: Element, definition: Definition) -> TestOutcome:
    status, reason = case.get("status"), _reason(case)
    if status == "run":
        return TestOutcome.EXPECTED_FAILURE if definition.will_fail else TestOutcome.PASSED
    # The report calls every test that did not run skipped, though CTest fails for most of them.
    if status == "disabled" or reason.startswith("SKIP_"):
        return TestOutcome.SKIPPED
    is_missing = reason == "Unable to find executable"
    return TestOutcome.NOT_LOADED if is_missing else TestOutcome.FAILED


def _reason(case: Element) -> str:
    return next((x.get("message", "") for x in case if x.tag in ("failure", "skipped")), "")


def _has_timed_out(case: Element, definition: Definition) -> bool:
    """Whether a test timed out. Older versions give no reason, so its time is checked too."""
    with suppress(ValueError):
        if definition.timeout_s and float(case.get("time", "")) >= definition.timeout_s:
            return True
    return _reason(case) == "Timeout"


def _message(case: Element, definition: Definition) -> str:
    """The end of its output, and CTest's reason if that says more than "failed"."""
    output = (case.findtext("system-out") or "")[-_MAX_MESSAGE_CHARACTERS:]
    lines = output.strip().splitlines()[-_MAX_MESSAGE_LINES:]
    reason = _reason(case)
    if _has_timed_out(case, definition):
        lines.append("CTest ended it at its time limit")
    elif reason not in ("", "Failed") and case.get("status") == "fail":
        lines.append(reason)
    elif definition.will_fail and case.get("status") == "fail":
        lines.append("it is marked WILL_FAIL")
    return "\n".join(lines) or reason or "it printed nothing"


def _excused(test: TestResult, failed_before: set[str]) -> TestResult:
    if test.outcome.is_failure:
        return TestResult(test.id, TestOutcome.EXPECTED_FAILURE, file=test.file)
    if test.outcome is TestOutcome.PASSED and test.id in failed_before:
        return dataclasses.replace(test, outcome=TestOutcome.FLAKY)
    return test


def _would_have_reported(program: Program) -> bool:
    """Whether this binary would have reported its own tests, had it started properly."""
    framework, takes_flags = examine(program)
    return framework is Framework.GOOGLETEST or takes_flags


def _attempts_by_test(
    definitions: dict[str, Definition], attempts: Sequence[_Attempt], report: Element
) -> dict[str, list[_Attempt]]:
    """Match processes to tests by their commands, as CTest does not tell a process its test."""
    ran = {x.get("name") for x in report.findall("testcase") if x.get("status") != "disabled"}
    by_command = defaultdict(list)
    for definition in definitions.values():
        if definition.name in ran:
            by_command[definition.command].append(definition)
    found: dict[str, list[_Attempt]] = defaultdict(list)
    for attempt in attempts:
        commands = (attempt.command[skipped:] for skipped in range(_MAX_INTERPRETER_WORDS + 1))
        alike = next((by_command[each] for each in commands if each and each in by_command), [])
        if len(alike) > 1:
            alike = [each for each in alike if each.fits(attempt.program)] or alike
        if alike:
            owner = min(alike, key=lambda each: (len(found[each.name]), -len(each.environment)))
            found[owner.name].append(attempt)
    return found


def _has_preset_report(program: Program) -> bool:
    """Whether a preset may name a report, which one on the command line would replace."""
    for name in ("CMakePresets.json", "CMakeUserPresets.json"):
        with suppress(OSError):
            if b"outputJUnitFile" in Path(program.cwd, name).read_bytes():
                return True
    return False


def _follow_preset(start: _Start) -> None:
    """Find the build folder that a preset names: CTest has its log open there while tests run."""
    for file in psutil.Process(start.program.pid).open_files():
        folder, found, _ = file.path.rpartition("/Testing/Temporary/LastTest")
        if found:
            start.folder = folder
            if names := option_values(start.program.command, _REPORT_FLAG):
                start.report = ReportFile(Path(folder, names[-1]))
