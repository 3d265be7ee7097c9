"""A failure as it was captured, before the program's output is joined to it."""

import dataclasses
from dataclasses import dataclass

from invivo.core.values import Value
from invivo.targets.api.model import Failure, FailureKind, Frame
from invivo.targets.api.report import Dump
from invivo.targets.api.run_result import RankedFailure, Severity
from invivo.targets.native.events import Faulted


@dataclass(eq=False)
class CapturedFailure:
    """One failure of a run. `tid` is 0 if no suspended process was read for it.

    `is_provoked` is for a copy of its parent, which may be a test of a crash. `command` is set
    for a child of the root process.
    """

    failure: Failure
    severity: Severity
    pid: int = 0
    tid: int = 0
    fault: Faulted | None = None
    is_provoked: bool = False
    command: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    binaries: tuple[str, ...] = ()
    dump: Dump | None = None

    @property
    def is_fatal(self) -> bool:
        return self.severity is Severity.FATAL

    def ranked(self) -> RankedFailure:
        failure = dataclasses.replace(self.failure, command=self.command)
        if self.severity is Severity.FATAL:
            return RankedFailure(failure, self.severity, self.is_provoked)
        if self.severity is Severity.REPORTED:
            return RankedFailure(failure, self.severity, failure.kind is FailureKind.PANIC)
        summary = f"{failure.summary}, first chance: the program handled it"
        return RankedFailure(dataclasses.replace(failure, summary=summary), self.severity, True)

    def mark_as_test(self, name: str) -> None:
        """Its thread runs a Rust test. Whether a panic there is a failure, the runner will say."""
        failure = self.failure
        if failure.threads:
            first, *others = failure.threads
            frames = tuple(_without_generated_code(each, name) for each in first.frames)
            threads = dataclasses.replace(first, name=name, frames=frames), *others
            failure = dataclasses.replace(failure, threads=threads)
        if failure.kind is FailureKind.PANIC and not self.is_fatal:
            failure = dataclasses.replace(failure, kind=FailureKind.TEST)
        self.failure = failure


def _without_generated_code(frame: Frame, test: str) -> Frame:
    """`#[test]` wraps a function in a closure, and `assert_eq!` has variables of its own."""
    is_a_closure = frame.function.endswith(f"{test}::{{closure#0}}")
    if is_a_closure and f"fn {test.rpartition(':')[2]}(" in frame.source:
        return dataclasses.replace(frame, library=True, variables=None)
    if frame.variables and {"left_val", "right_val"} <= {each.name for each in frame.variables}:
        own = tuple(x for x in frame.variables if not _is_of_assert_eq(x))
        return dataclasses.replace(frame, variables=own)
    return frame


def _is_of_assert_eq(variable: Value) -> bool:
    return variable.name in ("left_val", "right_val") or variable.type.endswith("::AssertKind")
