"""What is known of a run when it ends. `control/report.py` makes the `Report` from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, Self

from invivo.targets.api.control import ProbeLog
from invivo.targets.api.model import Failure
from invivo.targets.api.report import TAIL_LINES, Child, Invocation, Line


class Severity(Enum):
    """What a failure did to its process."""

    # It ended the process.
    FATAL = auto()
    # The process went on, but may have failed because of it: a sanitizer's report, or a panic.
    REPORTED = auto()
    # The program dealt with it, so it explains no exit status.
    SURVIVED = auto()


@dataclass(frozen=True)
class RankedFailure:
    """A failure, with what decides whether it makes the run a crash.

    `may_be_deliberate` is for one that a healthy program provokes, as tests of crashes do.
    """

    failure: Failure
    severity: Severity
    may_be_deliberate: bool = False


class OutputTail(NamedTuple):
    """The last lines of a run's output, and the size of all of it."""

    lines: Sequence[Line] = ()
    total_bytes: int = 0
    is_cut: bool = False

    @classmethod
    def of(cls, lines: Sequence[Line], total_bytes: int) -> Self:
        return cls(lines[-TAIL_LINES:], total_bytes, len(lines) > TAIL_LINES)


@dataclass(frozen=True)
class RunResult:
    """The facts of one run. `failures` has the one that explains the most first."""

    invocation: Invocation
    runtime: str
    pid: int
    started: float
    seconds: float
    output: OutputTail
    timed_out: bool = False
    exit_status: int | None = None
    signal: str | None = None
    failures: Sequence[RankedFailure] = ()
    failed_child: Child | None = None
    probes: Sequence[ProbeLog] = ()
    binaries: Sequence[str] = ()
    notes: Sequence[str] = ()
    has_dump: bool = False
    # Each C++ test's first failed check, by `TestResult.started_as`. Without other failures, the
    # dump is that of the first.
    failed_checks: Mapping[tuple[int, int], Failure] = field(default_factory=dict)
