"""A run: what to start, and what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from invivo.core.calls import Call
from invivo.core.events import Event, EventKind, EventLog
from invivo.core.redaction import COMMAND_LINE, TARGET_TEXT
from invivo.targets.api.control import ProbeLog
from invivo.targets.api.model import Failure, FailureKind, TestOutcome, TestResult
from invivo.targets.api.tracing import TraceSummary

TAIL_LINES = 200


@dataclass(frozen=True)
class Invocation:
    """All that a replay needs. Without `stdin`, the input stays open and empty.

    A replay is watched as the run was: without `with_runtimes`, only as machine code.
    `is_a_repeat` says that it has just been run, so that a runner's cached results will not do.
    """

    command: tuple[str, ...]
    cwd: str
    env: dict[str, str]
    stdin: str | None = None
    timeout_s: float = 30
    runtime: str | None = None
    with_runtimes: bool = False
    is_a_repeat: bool = False


class Outcome(StrEnum):
    EXITED = "exited"
    FAILED = "failed"
    CRASHED = "crashed"
    HUNG = "hung"


@dataclass(frozen=True)
class Line:
    """A line of output. The stream `gap` is invivo's own, and says how much was left out."""

    time: float
    stream: str
    text: str = field(metadata=TARGET_TEXT)


@dataclass(frozen=True)
class Child:
    command: tuple[str, ...] = field(metadata=COMMAND_LINE)
    ending: str


@dataclass(frozen=True)
class RunnerResults:
    """What one process of a test framework reported.

    `problem` follows the framework's name in a sentence, and says why tests may be missing.
    `starts_runners` is for one like CTest, whose tests are programs with tests of their own.
    `printed_failures` are the crashes and sanitizer reports in the tests' output.
    `replaces` has the processes whose results it corrects, and which are left out for that reason.
    """

    framework: str
    pid: int
    tests: Sequence[TestResult]
    problem: str = ""
    starts_runners: bool = False
    printed_failures: Sequence[Failure] = ()
    replaces: frozenset[int] = frozenset()


@dataclass(frozen=True)
class TestRun:
    """The tests of a run. With `problems`, some may be missing from the `counts`.

    `results` is emptied before a report is shown: its failures have the tests that failed, and the
    archive keeps the outcome of each. Tests that fail with one kind of error in one place have one
    cause, and `causes` has the number of tests for each.
    """

    frameworks: tuple[str, ...]
    counts: dict[TestOutcome, int]
    problems: tuple[str, ...] = field(default=(), metadata=TARGET_TEXT)
    results: tuple[TestResult, ...] = ()
    causes: tuple[int, ...] = ()

    def number(self, *outcomes: TestOutcome) -> int:
        return sum(self.counts.get(each, 0) for each in outcomes)

    @property
    def total(self) -> int:
        return sum(self.counts.values()) - self.number(TestOutcome.NOT_LOADED)


@dataclass(frozen=True)
class Report:
    """The first of `failures` explains the outcome, if any does.

    A program that `exited` can have failures too: ones that it survived. `tolerated` says that
    it may have provoked them on purpose, as tests of crashes and panics do. `binaries` are the
    programs and libraries that ran, those of the failure first.
    """

    outcome: Outcome
    command: tuple[str, ...] = field(metadata=COMMAND_LINE)
    cwd: str
    runtime: str
    pid: int
    started: float
    seconds: float
    exit_status: int | None = None
    signal: str | None = None
    failures: tuple[Failure, ...] = ()
    tolerated: bool = False
    failed_child: Child | None = None
    probes: tuple[ProbeLog, ...] = ()
    output_tail: tuple[Line, ...] = ()
    output_bytes: int = 0
    output_cut: bool = False
    binaries: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    has_dump: bool = False
    id: str | None = None
    trace: TraceSummary | None = None
    # What was seen just before a failure, apart from output.
    last_events: tuple[Event, ...] = ()
    tests: TestRun | None = None
    # Where its runtimes looked for code: Python's `sys.path`, and the JVM's class path.
    search_paths: tuple[str, ...] = ()
    # With `times`, it is the run of this `number`, and those before it passed.
    number: int = 1
    times: int = 1

    @property
    def has_passed(self) -> bool:
        if self.outcome is not Outcome.EXITED or self.exit_status != 0:
            return False
        if self.tests and self.tests.problems:
            return False
        return self.tolerated or not self.failures

    @property
    def ending(self) -> str:
        if self.outcome is Outcome.HUNG:
            return "was ended at its timeout"
        return ending_of(self.exit_status, self.signal)


@dataclass(frozen=True)
class Dump:
    """Where a backend keeps a dump: `image` opens as a target, with whatever it saved beside."""

    folder: Path

    @property
    def image(self) -> Path:
        return self.folder / "image"


def ending_of(exit_status: int | None, signal: str | None) -> str:
    if signal:
        return f"was killed by {signal}"
    if exit_status is None:
        return "has ended"
    # Windows' error codes are known in hexadecimal.
    return f"exited with status {hex(exit_status) if exit_status >> 31 else exit_status}"


def log_line(log: EventLog, target: str, line: Line) -> None:
    if line.stream == "gap":
        log.add(target, EventKind.OUTPUT, line.text, at=line.time)
    else:
        log.add(target, EventKind.OUTPUT, line.stream, line.text, line.time)


def log_call(log: EventLog, target: str, call: Call) -> None:
    log.add(target, EventKind.CALL, at=call.started + (call.seconds or 0), call=call)


def log_ending(log: EventLog, target: str, report: Report) -> None:
    ended = report.started + report.seconds
    for failure in report.failures:
        summary = failure.summary
        if failure.test and failure.kind is not FailureKind.TEST:
            summary = f"{failure.test.id}: {summary}"
        log.add(target, EventKind.FAULT, summary, failure.message, ended)
    stored = f"; report {report.id}" if report.id else ""
    log.add(target, EventKind.EXIT, report.ending + stored, at=ended)
