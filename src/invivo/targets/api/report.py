"""The input and the result of a run: `Invocation` and `Report`."""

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
    """How to start a program. It holds all that a replay needs."""

    command: tuple[str, ...]
    cwd: str
    env: dict[str, str]
    stdin: str | None = None  # With None, the input stays open and empty.
    timeout_s: float = 30
    runtime: str | None = None
    with_runtimes: bool = False  # Without them, a replay is debugged only as machine code.
    # It has just been run, so a test runner's cached results will not do.
    is_a_repeat: bool = False


class Outcome(StrEnum):
    """How a run ended. `FAILED` means that tests failed; `EXITED` can have any exit status."""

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
    """A child process that failed, and how it ended."""

    command: tuple[str, ...] = field(metadata=COMMAND_LINE)
    ending: str


@dataclass(frozen=True)
class RunnerResults:
    """What one process of a test framework reported."""

    framework: str
    pid: int
    tests: Sequence[TestResult]
    problem: str = ""  # Why tests may be missing. It follows the framework's name in a sentence.
    starts_runners: bool = False  # As CTest does: its tests are programs with tests of their own.
    printed_failures: Sequence[Failure] = ()  # Crashes and sanitizer reports in tests' output.
    replaces: frozenset[int] = frozenset()  # The pids whose results it corrects, and so hides.


@dataclass(frozen=True)
class TestRun:
    """The tests of a run, from all of its frameworks.

    Tests that fail with one type of error in one place share a cause. `results` is emptied before a
    report is shown: the report's failures have the failed tests, and the archive keeps every
    outcome.
    """

    frameworks: tuple[str, ...]
    counts: dict[TestOutcome, int]
    problems: tuple[str, ...] = field(default=(), metadata=TARGET_TEXT)  # Why counts may be short.
    results: tuple[TestResult, ...] = ()
    causes: tuple[int, ...] = ()  # The number of tests for each cause.

    def number(self, *outcomes: TestOutcome) -> int:
        return sum(self.counts.get(each, 0) for each in outcomes)

    @property
    def total(self) -> int:
        return sum(self.counts.values()) - self.number(TestOutcome.NOT_LOADED)


@dataclass(frozen=True)
class Report:
    """The result of a run: how it ended, what failed, and the last of its output.

    The first of `failures` explains the outcome, if any does. A program that exited can have
    failures too: ones that it survived.
    """

    outcome: Outcome
    command: tuple[str, ...] = field(metadata=COMMAND_LINE)
    cwd: str
    runtime: str
    pid: int
    started: float  # Seconds since the epoch.
    seconds: float
    exit_status: int | None = None
    signal: str | None = None
    failures: tuple[Failure, ...] = ()
    tolerated: bool = False  # The failures may be deliberate, as in tests of crashes and panics.
    failed_child: Child | None = None
    probes: tuple[ProbeLog, ...] = ()
    output_tail: tuple[Line, ...] = ()
    output_bytes: int = 0
    output_cut: bool = False
    # The programs and libraries that ran, those of the failure first.
    binaries: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    has_dump: bool = False
    id: str | None = None  # Such as `r7`, once it is stored.
    trace: TraceSummary | None = None
    last_events: tuple[Event, ...] = ()  # What came just before a failure, apart from output.
    tests: TestRun | None = None
    search_paths: tuple[str, ...] = ()  # Python's `sys.path`, and the JVM's class path.
    number: int = 1  # Which of the `times` runs this is. Those before it passed.
    times: int = 1
    repeats: str = ""  # With probes or a trace: the earlier report that has the same failures.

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
    """The folder of a dump. `image` opens as a target, and a backend may add other files."""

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
