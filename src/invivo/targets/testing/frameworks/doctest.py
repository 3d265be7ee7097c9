"""doctest, through its XML reporter.

All of doctest's reporters write to one stream. That stream is led through a FIFO, where the XML is
taken out, and the rest goes on to where the user wanted it.
"""

import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from xml.etree.ElementTree import Element

import psutil

from invivo.formats.doctest_output import Separator
from invivo.formats.xml.partial import parse_partial
from invivo.targets.api.model import TestOutcome, TestResult
from invivo.targets.api.platform import ExecOverride, Program
from invivo.targets.api.report import RunnerResults
from invivo.targets.testing.framework import MAX_RESULTS_BYTES, TestFramework
from invivo.targets.testing.native import xml_cases
from invivo.targets.testing.native.binaries import NO_BREAKS, Framework, examine
from invivo.targets.testing.native.runner import Files, Runner
from invivo.targets.testing.native.watching import Watch

_OPTION = re.compile(r"-+(?:dt-)?([\w?-]+)(?:=(.*))?", re.DOTALL)
_QUERIES = {
    *("help", "h", "?", "version", "v", "count", "c", "no-run", "nr"),
    *("list-test-cases", "ltc", "list-test-suites", "lts", "list-reporters", "lr"),
}
_OUT, _REPORTERS, _QUIET = ("out", "o"), ("reporters", "r"), ("quiet", "q")
_TRUE = (None, "1", "true", "on", "yes")
_CATCHING_UP_S = 0.2
_LAST_OUTPUT_S = 5


class _Start:
    """One doctest process, and the XML that it has written so far."""

    def __init__(self, runner: Runner, users_want_xml: bool) -> None:
        self.runner = runner
        self.watch = Watch(runner.program.pid)
        self.separator = Separator()
        self._users_want_xml = users_want_xml

    def sift(self, data: bytes) -> bytes:
        others = self.separator.feed(data)
        del self.separator.xml[MAX_RESULTS_BYTES:]
        return data if self._users_want_xml else others


@dataclass
class Doctest(TestFramework):
    """Finds the doctest binaries of a run."""

    _starts: list[_Start] = field(default_factory=list)
    _running: list[_Start] = field(default_factory=list)
    _files: Files = field(default_factory=Files)

    def wants(self, program: Program) -> bool:
        return examine(program).framework is Framework.DOCTEST

    @property
    def wants_every_exec(self) -> bool:
        return bool(self._starts)

    def at_exec(self, program: Program) -> ExecOverride | None:
        self._catch_up()
        framework, takes_flags = examine(program)
        if framework is not Framework.DOCTEST:
            return None
        arguments = program.command[1:]
        if not (takes_flags or any(each.startswith("--dt-") for each in arguments)):
            return None
        options = {x[1]: x[2] for x in map(_OPTION.fullmatch, arguments) if x}
        if any(options[each] in _TRUE for each in _QUERIES & options.keys()):
            return None
        reporters = ",".join(options.get(each) or "" for each in _REPORTERS).strip(",") or "console"
        users_want_xml = any(fnmatchcase("xml", each) for each in reporters.lower().split(","))
        fifo = self.collection.new_path("doctest")
        try:
            start = _Start(Runner(program, self._files), users_want_xml)
            start.watch.relay(fifo, start.sift, _destination(options, program))
        except OSError:
            return None
        self._starts.append(start)
        self._running.append(start)
        ours = [f"--dt-reporters={reporters},xml", f"--dt-out={fifo}", NO_BREAKS]
        theirs = [each for each in arguments if not _is_replaced(each)]
        return ExecOverride([*program.command[:1], *theirs, *ours], program.env)

    def settle(self) -> None:
        for start in self._running:
            start.watch.wait(_LAST_OUTPUT_S)
        self._running = []

    def results(self) -> Iterator[RunnerResults]:
        self.settle()
        for start in self._starts:
            # Without any XML, its `main` did not run the tests or did not pass the flags on.
            if start.separator.xml:
                root, is_whole = parse_partial(bytes(start.separator.xml))
                numbers = itertools.count(1)
                tests = [
                    _result(case, suite.get("name", ""), start.runner, numbers)
                    for suite in root.findall("TestSuite")
                    for case in suite.findall("TestCase")
                ]
                problem = xml_cases.problem_of(start.runner, tests, is_whole)
                yield RunnerResults("doctest", start.runner.program.pid, tests, problem)

    def _catch_up(self) -> None:
        """Wait for the output of binaries that have just ended: the next program may read it."""
        for start in self._running:
            if not psutil.pid_exists(start.runner.program.pid):
                start.watch.wait(_CATCHING_UP_S)
        self._running = [each for each in self._running if each.watch.is_reading]


def _destination(options: dict[str, str | None], program: Program) -> str | None:
    """Return the file that the user wants the output in, or None for the standard output."""
    if any(options[each] in _TRUE for each in _QUIET if each in options):
        return os.devnull
    file = next(filter(None, map(options.get, _OUT)), None)
    if file is None or file == "/dev/stdout":
        return None
    if file.startswith(("/dev/", "/proc/")) and file != os.devnull:
        raise OSError("that name means something else in another process")
    return os.path.join(program.cwd, file)


def _is_replaced(argument: str) -> bool:
    option = _OPTION.fullmatch(argument)
    return option is not None and option[1] in (*_OUT, *_REPORTERS, *_QUIET)


def _result(case: Element, suite: str, runner: Runner, numbers: Iterator[int]) -> TestResult:
    own_name = case.get("name", "")
    name = f"{suite}/{own_name}" if suite else own_name
    if case.get("skipped") == "true":
        file = runner.file(case.get("filename", ""))
        return TestResult(runner.id_of(name), TestOutcome.SKIPPED, file=file)

    def select() -> list[str]:
        flags = [f"--dt-test-case={_pattern(own_name)}"]
        return [*flags, f"--dt-test-suite={_pattern(suite)}"] if suite else flags

    return xml_cases.result_of(case, name, _verdict(case), runner, next(numbers), select)


def _verdict(case: Element) -> bool | None:
    overall = case.find("OverallResultsAsserts")
    if overall is None:
        return None
    if verdict := overall.get("test_case_success"):
        return verdict == "true"
    # Older versions give only the counts.
    has_failed = overall.get("failures") != "0" or case.find(".//Exception[@crash]") is not None
    if case.get("should_fail"):
        return has_failed
    is_expected = overall.get("expected_failures") == overall.get("failures")
    return not has_failed or is_expected or bool(case.get("may_fail"))


def _pattern(name: str) -> str:
    """Make a filter for a name. A star cannot be escaped, but `?` matches it and little else."""
    return re.sub(r"[*\\]", "?", name).replace(",", "\\,")
