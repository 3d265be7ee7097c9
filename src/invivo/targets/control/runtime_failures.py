"""The failures and stacks that the runtimes saw in a run."""

import dataclasses
from collections.abc import Sequence

from invivo.core.text import count, printable
from invivo.targets.api import model
from invivo.targets.api.model import Failure, FailureKind, Frame, Stacks, Thread, WaitKind
from invivo.targets.api.platform import Program
from invivo.targets.api.report import Outcome
from invivo.targets.api.run_result import RankedFailure, RunResult, Severity
from invivo.targets.api.runtime import Language, Priority, RuntimeFailure
from invivo.targets.control.report import outcome_of

MAX_FAILURES = 32


class RuntimeFailures:
    """Ranks the runtimes' failures, and merges them with those that the platform saw."""

    def __init__(self) -> None:
        self._seen: list[tuple[Language, RuntimeFailure]] = []
        self._programs: dict[int, tuple[Language, Program]] = {}
        self._stacks: dict[int, tuple[Language, Stacks]] = {}
        self._left_out = 0

    @property
    def is_empty(self) -> bool:
        return not self._seen

    def add_program(self, language: Language, program: Program) -> None:
        self._programs[program.pid] = language, program

    def add_stacks(self, language: Language, pid: int, stacks: Stacks) -> None:
        self._stacks[pid] = language, stacks

    def stacks(self, pid: int) -> Stacks | None:
        return self._stacks[pid][1] if pid in self._stacks else None

    def add(self, language: Language, seen: RuntimeFailure) -> None:
        self._seen.append((language, seen))
        self._seen.sort(key=lambda each: _rank(each[1]))
        if len(self._seen) <= MAX_FAILURES:
            return
        _language, dropped = self._seen.pop(self._last_repeat() or -1)
        # The results of a test run count the tests that failed.
        if dropped.priority is not Priority.TEST:
            self._left_out += 1

    def messages(self, language: Language) -> set[str]:
        failures = [each.failure for own, each in self._seen if own is language]
        messages = [each.message for each in failures]
        messages += [related.message for each in failures for related in each.related]
        return {each.partition("\n")[0] for each in messages}

    def reword(self, language: Language, printed: Failure) -> bool:
        place = _place_of(printed)
        for at, (own, seen) in enumerate(self._seen):
            if own is language and place in (None, _place_of(seen.failure)):
                known = seen.failure
                failure = dataclasses.replace(printed, pid=known.pid, threads=known.threads)
                self._seen[at] = own, dataclasses.replace(seen, failure=failure)
                return True
        return False

    def added_to(self, result: RunResult, notes: Sequence[str]) -> RunResult:
        """Put the runtimes' failures first, unless the machine code crashed or hung."""
        native = [
            # A hang has them already, since its waits were followed.
            each
            if each.failure.kind is FailureKind.HANG
            else dataclasses.replace(each, failure=self.with_stacks(each.failure, ())[0])
            for each in result.failures
            if not self._explains(each.failure, result.pid)
        ]
        ours = [self._ranked(*each, result.pid) for each in self._seen]
        failures = [*ours, *native] if outcome_of(result) is Outcome.EXITED else [*native, *ours]
        notes = [*result.notes, *notes]
        if self._left_out:
            notes.append(f"{count(self._left_out, 'more failure')} went unrecorded")
        runtime = self._runtime(result, [each.failure for each in failures])
        return dataclasses.replace(result, runtime=runtime, failures=failures, notes=notes)

    def _explains(self, native: Failure, root: int) -> bool:
        """Of a process that a runtime's debugger traces, the platform sees only the last signal."""
        is_bare = native.kind is FailureKind.SIGNAL and not native.threads
        traced = (x for own, x in self._seen if own.is_sole_tracer and x.priority is Priority.FATAL)
        return is_bare and any(each.failure.pid == (native.pid or root) for each in traced)

    def _ranked(self, language: Language, seen: RuntimeFailure, root: int) -> RankedFailure:
        severity = Severity.SURVIVED if seen.priority is Priority.SURVIVED else Severity.FATAL
        may_be_deliberate = self._may_be_deliberate(language, seen)
        return RankedFailure(self._with_command(seen.failure, root), severity, may_be_deliberate)

    def _last_repeat(self) -> int | None:
        """The position of the last test that failed where, and as, an earlier one did."""
        causes = set()
        last = None
        for at, (_language, seen) in enumerate(self._seen):
            failure = seen.failure
            if failure.test and (place := _place_of(failure)):
                cause = failure.test.error, place
                if cause in causes:
                    last = at
                causes.add(cause)
        return last

    def _runtime(self, result: RunResult, failures: list[Failure]) -> str:
        native = [each.failure for each in result.failures]
        if failures and failures[0] not in native and not self._stacks and self._seen:
            return self._seen[0][0].runtime
        pid = failures[0].pid if failures else result.pid
        known = self._stacks.get(pid or 0) or self._programs.get(pid or 0)
        return known[0].runtime if known else result.runtime

    def _may_be_deliberate(self, language: Language, seen: RuntimeFailure) -> bool:
        """A test suite makes its own children fail on purpose, and may try a test again."""
        if seen.priority is Priority.TEST:
            return True
        if not self._programs:
            return False
        if (known := self._programs.get(seen.failure.pid or 0)) is None:
            return seen.failure.pid is not None
        ancestors = (self._programs[pid] for pid in known[1].lineage if pid in self._programs)
        return any(own is language for own, _program in ancestors)

    def _with_command(self, failure: Failure, root: int) -> Failure:
        """Name the child process that failed. A test's own name says enough."""
        if failure.pid in (None, root) or failure.kind is FailureKind.TEST:
            return failure
        known = self._programs.get(failure.pid or 0)
        command = tuple(map(printable, known[1].command)) if known else (str(failure.pid),)
        return dataclasses.replace(failure, command=command)

    def with_stacks(self, failure: Failure, notes: Sequence[str]) -> tuple[Failure, Sequence[str]]:
        """Add the runtime's stacks to a native failure. For a hang, they may replace its own."""
        if (known := self._stacks.get(failure.pid or 0)) is None or not known[1].threads:
            return failure, notes
        language, stacks = known
        native = _runtime_as_library(language, failure.threads[0]) if failure.threads else None
        same = next((each for each in stacks.threads if native and each.id == native.id), None)
        if native and (failure.kind is not FailureKind.HANG or native.has_user_code):
            related = failure.related
            if same:
                title = f"called from {language.title}"
                related += (model.RelatedStack(title, _after(native, same)),)
            threads = (native, *failure.threads[1:])
            return dataclasses.replace(failure, threads=threads, related=related), notes
        is_blocked = failure.identity == "blocked"
        first = _most_relevant(stacks.threads, None if is_blocked else same)
        summary = "blocked" if is_blocked else failure.summary
        others = (each for each in stacks.threads if each is not first)
        return dataclasses.replace(failure, summary=summary, threads=(first, *others)), stacks.notes


def _place_of(failure: Failure) -> tuple[str, int | None] | None:
    frames = failure.threads[0].user_frames if failure.threads else []
    return (frames[0].file, frames[0].line) if frames else None


def _rank(seen: RuntimeFailure) -> tuple[int, float]:
    """Of processes that died, the last is the likeliest to have ended the run."""
    return seen.priority, -seen.time if seen.priority is Priority.FATAL else seen.time


def _runtime_as_library(language: Language, thread: Thread) -> Thread:
    """Mark the runtime's own frames in a native stack as a library's."""
    is_own = language.is_own_module or (lambda module: True)
    frames = (
        dataclasses.replace(each, library=True, variables=None) if is_own(each.module) else each
        for each in thread.frames
    )
    return dataclasses.replace(thread, frames=tuple(frames))


def _after(native: Thread, upper: Thread) -> tuple[Frame, ...]:
    """Number the runtime's frames after the native ones, so that `inspect` can name them too."""
    start = native.frames[-1].index + 1 if native.frames else 0
    return tuple(dataclasses.replace(each, index=start + each.index) for each in upper.frames)


def _most_relevant(threads: tuple[Thread, ...], suspect: Thread | None) -> Thread:
    def relevance(thread: Thread) -> tuple[bool, ...]:
        wait = thread.wait.kind if thread.wait else None
        on_a_lock, joins = wait is WaitKind.LOCK, wait is WaitKind.THREAD
        is_stuck = wait is not WaitKind.IDLE and not (thread.wait and thread.wait.has_timeout)
        return thread is suspect, thread.has_user_code, wait is None, on_a_lock, not joins, is_stuck

    return max(threads, key=relevance)
