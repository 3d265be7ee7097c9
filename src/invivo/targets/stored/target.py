"""A report as a target: what was stored, and for the rest its dump, if it has one."""

import dataclasses
import heapq
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

from invivo.core.calls import Call
from invivo.core.errors import Code, InvivoError
from invivo.core.events import EventKind, EventLog
from invivo.core.expressions import Expression, parse
from invivo.core.text import count
from invivo.core.values import Limits
from invivo.targets.api.model import FailureKind, Frame, Reading, Stacks, TargetInfo
from invivo.targets.api.protocols import Scope, Target
from invivo.targets.api.report import Line, log_call, log_ending, log_line
from invivo.targets.api.tracing import Selector, TraceSummary
from invivo.targets.common.archive import Record
from invivo.targets.common.forwarding import Forwarding
from invivo.targets.common.lookup import answers, look_up
from invivo.targets.common.selection import choose_frame, choose_thread
from invivo.targets.common.serving import require

T = TypeVar("T")

_HANGS = FailureKind.HANG, FailureKind.DEADLOCK
_WITH_DUMP = "`run` it again with dump=true to keep all of its memory"
_WITH_A_PROBE = "`run` it again with a `throws` probe that has `show`, or `launch` it with one"


class StoredReport:
    """A report as a target. It answers from the stacks and variables that were stored."""

    def __init__(self, record: Record, number: int | None = None) -> None:
        self._record = record
        self._report = record.report()
        self._address = f"{record.id}.{number}" if number else record.id
        self._failure = next(iter(self._report.failures[(number or 1) - 1 :]), None)
        if number and self._failure is None:
            what = f"{record.id} has {count(len(self._report.failures), 'failure')}"
            raise InvivoError(Code.NOT_FOUND, what, f"Use {record.id}")
        is_native = self._report.runtime == "native"
        self._for_more = _WITH_DUMP if is_native else _WITH_A_PROBE

    def info(self) -> TargetInfo:
        report = self._report
        kind = "report with a dump" if report.has_dump else "report without a dump"
        return TargetInfo(self._address, kind, report.runtime, report.outcome, report.command)

    def refresh(self) -> None:
        """A report never changes."""

    async def close(self) -> None:
        """It holds nothing open."""

    def history(self) -> EventLog:
        log = EventLog(epoch=self._record.id)
        report = self._report
        log.add(self._record.id, EventKind.START, f"pid {report.pid}", at=report.started)
        trace = report.trace
        calls = [(x.started + (x.seconds or 0), x) for x in (trace.calls if trace else ())]
        lines: list[tuple[float, Line | Call]] = [(x.time, x) for x in self._record.output()]
        for _time, each in heapq.merge(lines, calls, key=lambda each: each[0]):
            if isinstance(each, Call):
                log_call(log, self._record.id, each)
            elif isinstance(each, Line):
                log_line(log, self._record.id, each)
        if trace and (unkept := sum(x.calls for x in trace.functions) - len(trace.calls)):
            summary = f"{count(unkept, 'call')}: the first, last, slowest and failing ones are kept"
            log.add(self._record.id, EventKind.DROPPED, summary, at=calls[-1][0] if calls else 0)
        self._log_other_failed_tests(log)
        log_ending(log, self._record.id, report)
        return log

    def _log_other_failed_tests(self, log: EventLog) -> None:
        """Log the failed tests that are past the number that a report explains."""
        report = self._report
        explained = {each.test.id for each in report.failures if each.test}
        ended = report.started + report.seconds
        for test in self._record.baseline().tests if report.tests else ():
            if test.outcome.is_failure and test.id not in explained:
                summary = test.outcome.sentence(test.id, test.error)
                log.add(self._record.id, EventKind.FAULT, summary, at=ended)

    async def trace(self, selectors: Sequence[Selector]) -> TraceSummary:
        if selectors or self._report.trace is None:
            what = f"{self._record.id} is over" if selectors else f"{self._record.id} has no trace"
            raise InvivoError(Code.UNSUPPORTED, what, "`run` the program again with `trace`")
        return self._report.trace

    async def stacks(self, scope: Scope, depth: int) -> Stacks:
        threads = self._failure.threads if self._failure else ()
        if scope.thread is not None:
            thread = choose_thread(threads, scope.thread)
            if thread.goes_deeper:
                partial = "no more was stored"
                thread = dataclasses.replace(thread, goes_deeper=False, partial=partial)
            return Stacks((thread,), notes=self._report.notes)
        no_stacks = [] if threads else [f"it {self._report.ending}; `events` has its output"]
        return Stacks(threads, self._failure, notes=(*no_stacks, *self._report.notes))

    async def variables(self, scope: Scope, limits: Limits) -> Reading:
        thread, frame = self._frame(scope)
        if frame.variables is None:
            what = f"the variables of frame {frame.index} were not stored"
            raise InvivoError(Code.UNSUPPORTED, what, self._for_more)
        return Reading(frame.variables, thread=thread, frame=frame)

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> Reading:
        thread, frame = self._frame(scope)
        if self._report.runtime == "native":
            expressions = [parse(each.text) for each in expressions]
        found = [look_up(each, frame.variables or ()) for each in expressions]
        if not any(found):
            what = f"the report holds only variables, and frame {frame.index} has no such value"
            raise InvivoError(Code.UNSUPPORTED, what, self._for_more)
        values = answers(expressions, found, limits, "not stored")
        partial = any(each.next_offset is not None for each in values) or not all(found)
        notes = (f"only part was stored; {self._for_more}",) if partial else ()
        return Reading(values, thread=thread, frame=frame, notes=notes)

    def _frame(self, scope: Scope) -> tuple[int, Frame]:
        if self._failure is None or not self._failure.threads:
            what = f"{self._record.id} has no stack: the program {self._report.ending}"
            raise InvivoError(Code.UNSUPPORTED, what, "`events` has its output")
        thread = choose_thread(self._failure.threads, scope.thread)
        if thread is self._failure.threads[0] and scope.frame is not None:
            related = (x for stack in self._failure.related for x in stack.frames if x.variables)
            thread = dataclasses.replace(thread, frames=(*thread.frames, *related))
        return thread.id, choose_frame(thread, scope.frame)


class DumpedReport(Forwarding, StoredReport):
    """A report with a dump, which answers what was not stored."""

    def __init__(self, record: Record, open_file: Callable[[Path], Awaitable[Target]]) -> None:
        StoredReport.__init__(self, record)
        self._open_file = open_file
        self._dump: Target | None = None

    async def close(self) -> None:
        if self._dump:
            await self._dump.close()

    async def stacks(self, scope: Scope, depth: int) -> Stacks:
        is_stored = scope.thread is None or self._is_outside_the_dump(scope)
        source = StoredReport if is_stored else Forwarding
        return await source.stacks(self, scope, depth)

    async def variables(self, scope: Scope, limits: Limits) -> Reading:
        source, scope = self._source_of(scope)
        return await source.variables(self, scope, limits)

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> Reading:
        source, scope = self._source_of(scope)
        return await source.evaluate(self, expressions, scope, limits)

    def _source_of(self, scope: Scope) -> tuple[type[StoredReport | Forwarding], Scope]:
        if self._is_of_the_past(scope) or self._is_outside_the_dump(scope):
            return StoredReport, scope
        if scope.thread is None and self._failure and self._failure.kind in _HANGS:
            # The dump's first thread need not be the cause.
            cause = next((each.id for each in self._failure.threads), None)
            scope = dataclasses.replace(scope, thread=cause)
        return Forwarding, scope

    def _is_outside_the_dump(self, scope: Scope) -> bool:
        """A hang can have threads of other processes."""
        threads = self._failure.threads if self._failure else ()
        pid = next((each.pid for each in threads if scope.thread in (None, each.id)), None)
        return self._failure is not None and pid not in (None, self._failure.pid)

    def _is_of_the_past(self, scope: Scope) -> bool:
        """The frames of an exception's first throw were gone before the dump."""
        related = self._failure.related if self._failure else ()
        frames = (each for stack in related for each in stack.frames if each.variables)
        is_first = self._failure and scope.thread in (
            None,
            *(x.id for x in self._failure.threads[:1]),
        )
        return bool(is_first) and any(each.index == scope.frame for each in frames)

    @asynccontextmanager
    async def _inner(self, protocol: type[T]) -> AsyncIterator[T]:
        # Opened late, so that the stored part reads without any engine.
        dump = self._record.dump
        if self._dump is None:
            if dump is None or not dump.image.exists():
                what = f"the dump of {self._record.id} has been deleted"
                raise InvivoError(Code.NOT_FOUND, what, _WITH_DUMP)
            self._dump = await self._open_file(dump.image)
        yield require(self._dump, protocol)
