"""Catch2, through its XML reporter.

Version 3 runs it beside the user's reporters. Version 2 has one reporter at a time, so its results
are known only if the user asks for XML in a file.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element

from invivo.formats.xml.partial import parse_partial
from invivo.targets.api.model import TestOutcome, TestResult
from invivo.targets.api.platform import ExecOverride, Program
from invivo.targets.api.report import RunnerResults
from invivo.targets.testing.framework import TestFramework, option_values
from invivo.targets.testing.native import xml_cases
from invivo.targets.testing.native.binaries import Framework, examine
from invivo.targets.testing.native.runner import Files, ReportFile, Runner

_RUNS_NO_TESTS = re.compile(r"--list-.*|--help|--libidentify|-[h?lt]")
_SPECIAL = re.compile(r'[\\,\[\]*"~]|^-|^exclude:')


@dataclass
class Catch2(TestFramework):
    """Finds the Catch2 binaries of a run."""

    _runners: list[tuple[Runner, ReportFile]] = field(default_factory=list)
    _files: Files = field(default_factory=Files)

    def wants(self, program: Program) -> bool:
        return examine(program).framework in (Framework.CATCH2, Framework.CATCH2_V2)

    def at_exec(self, program: Program) -> ExecOverride | None:
        framework, takes_flags = examine(program)
        if framework not in (Framework.CATCH2, Framework.CATCH2_V2):
            return None
        arguments = program.command[1:]
        if any(map(_RUNS_NO_TESTS.fullmatch, arguments)):
            return None
        runner = Runner(program, self._files)
        reporters = option_values(arguments, "-r", "--reporter")
        reporters += filter(re.compile("(?:-r|--reporter):").match, arguments)
        if framework is Framework.CATCH2_V2:
            if reporters == ["xml"] and (files := option_values(arguments, "-o", "--out")):
                self._runners.append((runner, ReportFile(Path(program.cwd, files[-1]))))
            return None
        if not (takes_flags or option_values(arguments, "--reporter")):
            return None
        report = self.collection.new_path("catch2.xml")
        self._runners.append((runner, ReportFile(report)))
        ours = ["--reporter", f"xml::out={report}"]
        if not reporters:
            ours += ["--reporter", "console"]
        # `--break` does nothing without a debugger, and would take invivo for one.
        theirs = [each for each in arguments if each not in ("-b", "--break")]
        return ExecOverride([*program.command[:1], *ours, *theirs], program.env)

    def results(self) -> Iterator[RunnerResults]:
        for runner, report in self._runners:
            # It makes the file only when it has accepted its arguments and is about to run tests.
            if not report.is_written:
                continue
            root, is_whole = parse_partial(report.read())
            tests = [_result(x, runner, n) for n, x in enumerate(root.iter("TestCase"), 1)]
            problem = xml_cases.problem_of(runner, tests, is_whole)
            yield RunnerResults("Catch2", runner.program.pid, tests, problem)


def _result(case: Element, runner: Runner, number: int) -> TestResult:
    name, overall = case.get("name", ""), case.find("OverallResult")
    passed = None if overall is None else overall.get("success") == "true"
    if passed and next(case.iter("Skip"), None) is not None:
        file = runner.file(case.get("filename", ""))
        return TestResult(runner.id_of(name), TestOutcome.SKIPPED, file=file)
    return xml_cases.result_of(
        case, name, passed, runner, number, lambda: [_SPECIAL.sub(r"\\\g<0>", name)]
    )
