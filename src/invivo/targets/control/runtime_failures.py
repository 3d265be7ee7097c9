"""Joins what the runtimes saw of a run with the report of its host."""

import dataclasses
from dataclasses import dataclass, field

from invivo.core.text import count, printable
from invivo.targets.api.model import (
    Failure,
    FailureKind,
    Frame,
    RelatedStack,
    Stacks,
    Thread,
    WaitKind,
)
from invivo.targets.api.platform import Program
from invivo.targets.api.report import Outcome
from invivo.targets.api.run_result import RankedFailure, RunResult, Severity
from invivo.targets.api.runtime import Language, Priority, RuntimeFailure
from invivo.targets.control.report import outcome_of

MAX_INCIDENTS = 32


@dataclass
class RuntimeFailures:
    incidents: list[tuple[Language, RuntimeFailure]] = field(default_factory=list)
    notes: dict[str, None] = field(default_factory=dict)
    _programs: dict[int, tuple[Language, Program]] = field(default_factory=dict)
    _stacks: dict[int, tuple[Language, Stacks]] = field(default_factory=dict)
    _left_out: int = 0

    def saw(self, language: Language, program: Program) -> None:
        self._programs[program.pid] = language, program

    def observed(self, language: Language, pid: int, stacks: Stacks) -> None:
        self._stacks[pid] = language, stacks

    def add(self, language: Language, incident: RuntimeFailure) -> None:
        self.incidents.append((language, incident))
        self.incidents.sort(key=lambda each: _rank(each[1]))
        if len(self.incidents) > MAX_INCIDENTS and (repeat := self._last_repeat()):
            del self.incidents[repeat]
        # The results of a test run count the tests that failed.
        dropped = self.incidents[MAX_INCIDENTS:]
        self._left_out += sum(each.weight is not Priority.TEST for _, each in dropped)
        del self.incidents[MAX_INCIDENTS:]

    def retell(self, language: Language, told: Failure) -> bool:
        place = _place_of(told)
        for at, (own, incident) in enumerate(self.incidents):
            if own is language and place in (None, _place_of(incident.failure)):
                failure = dataclasses.replace(
                    told, pid=incident.failure.pid, threads=incident.failure.threads
                )
                self.incidents[at] = own, dataclasses.replace(incident, failure=failure)
                return True
        return False

    def added_to(self, result: RunResult) -> RunResult:
        """The runtimes' failures come first, unless the machine code crashed or hung."""
        native = [
            dataclasses.replace(each, failure=self._with_stacks(each.failure))
            for each in result.failures
        ]
        ours = [self._ranked(*each, result.pid) for each in self.incidents]
        if ours and outcome_of(result) is Outcome.EXITED:
            failures = [*ours, *native]
        else:
            failures = [*native, *ours]
        notes = [*result.notes, *self.notes]
        if self._left_out:
            notes.append(f"{count(self._left_out, 'more failure')} went unrecorded")
        runtime = self._runtime(result, [each.failure for each in failures])
        return dataclasses.replace(result, runtime=runtime, failures=failures, notes=notes)

    def _ranked(self, language: Language, incident: RuntimeFailure, root: int) -> RankedFailure:
        severity = Severity.SURVIVED if incident.weight is Priority.SURVIVED else Severity.FATAL
        is_provoked = self._may_be_provoked(language, incident)
        return RankedFailure(self._placed(incident.failure, root), severity, is_provoked)

    def _last_repeat(self) -> int | None:
        """The position of the last test that failed where, and as, an earlier one did."""
        causes, last = set(), None
        for at, (_, incident) in enumerate(self.incidents):
            failure = incident.failure
            if failure.test and (place := _place_of(failure)):
                cause = failure.test.error, place
                if cause in causes:
                    last = at
                causes.add(cause)
        return last

    def _runtime(self, result: RunResult, failures: list[Failure]) -> str:
        native = [each.failure for each in result.failures]
        if failures and failures[0] not in native and not self._stacks and self.incidents:
            return self.incidents[0][0].runtime
        pid = failures[0].pid if failures else result.pid
        known = self._stacks.get(pid or 0) or self._programs.get(pid or 0)
        return known[0].runtime if known else result.runtime

    def _may_be_provoked(self, language: Language, incident: RuntimeFailure) -> bool:
        """A test suite makes its own children fail on purpose, and may try a test again."""
        if incident.weight is Priority.TEST or not self._programs:
            return incident.weight is Priority.TEST
        if (known := self._programs.get(incident.failure.pid or 0)) is None:
            return incident.failure.pid is not None
        return any(self._programs.get(pid, (None,))[0] is language for pid in known[1].lineage)

    def _placed(self, failure: Failure, root: int) -> Failure:
        """A test says where it is by its name."""
        if failure.pid in (None, root) or failure.kind is FailureKind.TEST:
            return failure
        known = self._programs.get(failure.pid or 0)
        command = tuple(map(printable, known[1].command)) if known else (str(failure.pid),)
        return dataclasses.replace(failure, command=command)

    def _with_stacks(self, failure: Failure) -> Failure:
        if (known := self._stacks.get(failure.pid or 0)) is None or not known[1].threads:
            return failure
        language, stacks = known
        native = _below(language, failure.threads[0]) if failure.threads else None
        same = next((each for each in stacks.threads if native and each.id == native.id), None)
        is_hang = failure.kind is FailureKind.HANG
        if native and (not is_hang or any(not each.library for each in native.frames)):
            called = (
                (RelatedStack(f"called from {language.title}", _after(native, same)),)
                if same
                else ()
            )
            return dataclasses.replace(
                failure, threads=(native, *failure.threads[1:]), related=(*failure.related, *called)
            )
        first = _most_telling(stacks.threads, same if failure.identity != "blocked" else None)
        summary = failure.summary
        if failure.identity == "blocked":
            other = first.wait and first.wait.kind is WaitKind.OTHER
            summary = f"blocked in {first.wait.what}" if first.wait and other else "blocked"
        others = (each for each in stacks.threads if each is not first)
        return dataclasses.replace(failure, summary=summary, threads=(first, *others))


def _place_of(failure: Failure) -> tuple[str, int | None] | None:
    frames = failure.threads[0].user_frames if failure.threads else []
    return (frames[0].file, frames[0].line) if frames else None


def _rank(incident: RuntimeFailure) -> tuple[int, float]:
    """Of processes that died, the last is the likeliest to have ended the run."""
    return incident.weight, -incident.time if incident.weight is Priority.FATAL else incident.time


def _below(language: Language, thread: Thread) -> Thread:
    """A native stack, in which the runtime is a library."""
    is_own = language.is_own_module or (lambda module: True)
    frames = (
        dataclasses.replace(each, library=True, variables=None) if is_own(each.module) else each
        for each in thread.frames
    )
    return dataclasses.replace(thread, frames=tuple(frames))


def _after(native: Thread, upper: Thread) -> tuple[Frame, ...]:
    """The numbers go on, so that `inspect` can name these frames too."""
    start = native.frames[-1].index + 1 if native.frames else 0
    return tuple(dataclasses.replace(each, index=start + each.index) for each in upper.frames)


def _most_telling(threads: tuple[Thread, ...], suspect: Thread | None) -> Thread:
    def interest(thread: Thread) -> tuple[bool, ...]:
        on_a_lock = thread.wait is not None and thread.wait.kind is WaitKind.LOCK
        joins = thread.wait is not None and thread.wait.kind is WaitKind.THREAD
        is_users = any(not each.library for each in thread.frames)
        return thread is suspect, is_users, thread.wait is None, on_a_lock, not joins

    return max(threads, key=interest)
