"""The results of pytest and unittest, from the rows that `inside/testing` writes."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache

from invivo.core.text import printable
from invivo.formats import tracebacks
from invivo.targets.api.model import Frame, TestOutcome, TestResult
from invivo.targets.api.report import RunnerResults
from invivo.targets.runtimes.python.sources import is_library

_FIELDS_OF_A_FRAME = 5
# Of the subtests of one test.
_MAX_MESSAGES = 20
_OUTCOMES = {each.value: each for each in TestOutcome}


@dataclass
class _Runner:
    """One run of a framework. `ended` has the outcome, file and line of each test."""

    framework: str
    pid: int
    problem: str = "did not finish"
    started: dict[str, int] = field(default_factory=dict)
    ended: dict[str, list[str]] = field(default_factory=dict)
    failures: dict[str, list[list[str]]] = field(default_factory=dict)
    details: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    def add(self, pid: int, kind: str, test: str, fields: list[str]) -> None:
        if kind == "start":
            # Under xdist the worker, which says it first, is the process that runs the test.
            if pid != self.pid or test not in self.started:
                self.started[test] = pid
        elif kind == "result":
            # A suite can hold a test twice.
            if self.ended.get(test, [""])[0] != "failed":
                self.ended[test] = fields
        elif kind == "failure":
            self.failures.setdefault(test, []).append(fields)
        elif kind != "compared" or len(self.failures.get(test, ())) == 1:
            self.details.setdefault((kind, test), fields)

    def results(self) -> RunnerResults:
        unfinished = {x: ["unfinished", "", ""] for x in self.started if x not in self.ended}
        tests = [self._result(test, *row) for test, row in (self.ended | unfinished).items()]
        return RunnerResults(self.framework, self.pid, tests, self.problem)

    def _result(self, test: str, reported: str, file: str, line: str) -> TestResult:
        outcome, failures = _OUTCOMES[reported], self.failures.get(test, ())
        if failures and outcome is TestOutcome.PASSED:
            outcome = TestOutcome.FLAKY
        file, number = _normal(file), int(line) if line else None
        if not outcome.is_failure:
            return TestResult(test, outcome, file=file, line=number)
        error, _, *frames = failures[0] if failures else ("", "")
        messages = [each[1] for each in failures[:_MAX_MESSAGES]]
        compared = self.details.get(("compared", test))
        folder, *command = self.details.get(("rerun", test), [""])
        result = TestResult(
            test,
            outcome,
            pid=self.started.get(test) if outcome is TestOutcome.UNFINISHED else None,
            file=file,
            line=number,
            error=error,
            message="\n".join(dict.fromkeys(messages or self.details.get(("said", test), []))),
            expected=compared[0] if compared else None,
            actual=compared[1] if compared else None,
            frames=_frames(frames),
            rerun=tuple(command),
            rerun_cwd=folder,
        )
        return _with_printed_error(result) if outcome is TestOutcome.NOT_LOADED else result


def _with_printed_error(result: TestResult) -> TestResult:
    """Of a module that it cannot import, unittest keeps only the traceback's text."""
    printed = tracebacks.python(result.message.splitlines())
    if not printed or not printed[-1].type:
        return result
    last = printed[-1]
    frames = (
        Frame(index, each.function, each.file, each.line, library=is_library(each.file))
        for index, each in enumerate(last.frames)
    )
    return replace(result, error=last.type, message=last.message, frames=tuple(frames))


def runner_results(
    rows: Iterable[bytes], parents: dict[int, tuple[int, ...]]
) -> list[RunnerResults]:
    """Group the rows by runner. `parents` has each interpreter's ancestors, for workers."""
    runners: list[_Runner] = []
    by_pid: dict[int, _Runner] = {}
    for row in rows:
        number, kind, first, *rest = _fields(row[1:])
        pid = int(number)
        if kind == "begin":
            runners.append(_Runner(first, pid))
            by_pid[pid] = runners[-1]
        elif kind == "end" and pid in by_pid:
            by_pid[pid].problem = first
        elif runner := by_pid.get(pid) or _runner_of(pid, by_pid, parents):
            runner.add(pid, kind, first, rest)
    return [each.results() for each in runners]


def _runner_of(
    worker: int, by_pid: dict[int, _Runner], parents: dict[int, tuple[int, ...]]
) -> _Runner | None:
    """Find a worker's runner. A fork's ancestors are not known, so it gets the latest."""
    candidates = parents.get(worker, reversed(by_pid))
    return next((by_pid[each] for each in candidates if each in by_pid), None)


def _fields(row: bytes) -> list[str]:
    if b"\\" not in row:
        return row.decode("ascii").split("\t")
    return [printable(each.decode("unicode_escape")) for each in row.split(b"\t")]


@lru_cache(maxsize=64)
def _normal(file: str) -> str:
    return file and os.path.normpath(file)


def _frames(fields: list[str]) -> tuple[Frame, ...]:
    groups = zip(*[iter(fields)] * _FIELDS_OF_A_FRAME, strict=True)
    return tuple(
        Frame(int(index or 0), function, file, int(line) if line else None, library=bool(library))
        for index, function, file, line, library in groups
    )
