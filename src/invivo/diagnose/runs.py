"""Runs a program through its backend, then diagnoses, redacts, stores and logs what came of it."""

import asyncio
import dataclasses
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from invivo.core.calls import Call
from invivo.core.errors import Code, InvivoError
from invivo.core.events import MAX_SHOWN, Event, EventKind, EventLog
from invivo.core.progress import Progress, reporting
from invivo.core.redaction import Redactor, redact
from invivo.core.text import clip, count, printable
from invivo.diagnose import test_reports
from invivo.diagnose.capture import TOKEN_VARIABLE, URL_VARIABLE, Capture
from invivo.diagnose.deadlock import as_deadlock
from invivo.diagnose.excerpts import excerpts_of
from invivo.diagnose.logs import NO_TARGET, Logs
from invivo.diagnose.masked_output import OutputMasker, without_secrets
from invivo.diagnose.replay_environment import secret_variables
from invivo.diagnose.verify.baselines import baseline_of
from invivo.targets.api.control import Probe
from invivo.targets.api.model import FailureKind, TestResult
from invivo.targets.api.output import Output
from invivo.targets.api.report import Dump, Invocation, Line, Report, log_call, log_ending, log_line
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.api.tracing import Selector
from invivo.targets.common.archive import Archive, Stored
from invivo.targets.manager import Targets

_LAST_EVENTS = 8
_TELLING = [EventKind(x) for x in ("call", "dropped", "log", "capture", "probe", "change")]


class Prepared(NamedTuple):
    """Only the `complete` invocation has the variables for capturing events."""

    complete: Invocation
    output: Output
    for_replay: Invocation
    # The target's, once it has started.
    address: Callable[[], str] = str


class Finished(NamedTuple):
    """`tests` has every test of the run, and is not redacted."""

    report: Report
    output: Output
    invocation: Invocation
    tests: Sequence[TestResult] = ()


@dataclass(frozen=True)
class Runs:
    targets: Targets
    archive: Archive
    events: EventLog
    logs: Logs
    capture: Capture
    redactor: Redactor
    progress: Progress
    workspace: Path

    async def run(
        self,
        invocation: Invocation,
        dump: bool,
        probes: Sequence[Probe],
        trace: Sequence[Selector],
        times: int = 1,
    ) -> Report:
        """With `times`, the report is of the first run that fails, or else of the last."""
        folder = self.archive.new_dump() if dump else None
        try:
            for number in range(1, times + 1):
                doing = f"run {number} of {times}" if times > 1 else "running"
                finished = await self.execute(
                    invocation, doing, dump=folder, probes=probes, trace=trace
                )
                if number == times or not finished.report.has_passed:
                    break
                log_ending(self.events, str(finished.report.pid), finished.report)
                invocation = dataclasses.replace(invocation, is_a_repeat=True)
            report = dataclasses.replace(finished.report, number=number, times=times)
            return await self.conclude(finished._replace(report=report), folder)
        except BaseException:
            discard(folder)
            raise

    async def conclude(self, finished: Finished, dump: Dump | None, target: str = "") -> Report:
        if dump and not finished.report.failures:
            finished = finished._replace(report=_noting(finished.report, "no dump: nothing failed"))
        target = target or str(finished.report.pid)
        if finished.report.failures:
            last = self._last_events(target, finished.report)
            finished = finished._replace(
                report=dataclasses.replace(finished.report, last_events=last)
            )
        report = await self.store(finished, dump if finished.report.has_dump else None)
        if not report.has_dump:
            discard(dump)
        log_ending(self.events, target, report)
        return report

    def prepare(self, invocation: Invocation, expect: str | None = None) -> Prepared:
        if not os.path.isdir(invocation.cwd):
            what = f"{printable(invocation.cwd)} is not a folder"
            raise InvivoError(Code.NOT_FOUND, what, "Give an existing `cwd`")
        variables = dict(invocation.env)
        if ticket := self.capture.new_ticket() if self.capture.is_served else None:
            variables |= {URL_VARIABLE: self.capture.url, TOKEN_VARIABLE: ticket.token}
        complete = dataclasses.replace(invocation, env=variables)
        self.redactor.expect(complete.command, complete.env)
        target, masker = "", OutputMasker(self.redactor)

        def on_start(address: str) -> None:
            nonlocal target
            target = address
            if ticket:
                ticket.target = address
            self.events.add(target, EventKind.START, printable(invocation.command[0]))

        def on_lines(lines: list[Line]) -> None:
            for line in masker.mask(lines):
                log_line(self.events, target, line)

        return Prepared(complete, Output(on_start, on_lines, expect), invocation, lambda: target)

    def called(self, target: str, call: Call) -> Call:
        call = redact(call, self.redactor)
        log_call(self.events, target, call)
        return call

    def dropped(self, target: str, calls: int) -> None:
        self.events.add(target, EventKind.DROPPED, f"{count(calls, 'call')} past the limits")

    def finish(self, prepared: Prepared, report: Report) -> Finished:
        output, tests = prepared.output, report.tests.results if report.tests else ()
        if report.tests:
            report = dataclasses.replace(
                report, tests=dataclasses.replace(report.tests, results=())
            )
        report = test_reports.within(test_reports.BEFORE_MASKING, _with_deadlock(report))
        report, output.lines = without_secrets(report, output.lines, self.redactor)
        report = test_reports.within(test_reports.AFTER_MASKING, report)
        return Finished(report, output, prepared.for_replay, tests)

    async def execute(
        self,
        invocation: Invocation,
        doing: str,
        *,
        dump: Dump | None = None,
        probes: Sequence[Probe] = (),
        trace: Sequence[Selector] = (),
        expect: str | None = None,
        plainly: Callable[[str, bytes], None] | None = None,
    ) -> Finished:
        """With `plainly` there is no debugger, and it is given all the output as it comes."""
        complete, output, _for_replay, address = prepared = self.prepare(invocation, expect)
        trace_log = None
        if trace:
            trace_log = TraceLog(
                trace,
                lambda call: self.called(address(), call),
                lambda calls: self.dropped(address(), calls),
            )
        runner = self.targets.starter(invocation.runtime)
        if plainly:
            output.overhear = plainly
            work = runner.run_untraced(complete, output)
        else:
            work = runner.run(complete, output, dump, probes, trace_log)
        try:
            return self.finish(prepared, await reporting(self.progress, doing, work))
        finally:
            self.capture.end(address())

    async def store(
        self, finished: Finished, dump: Dump | None = None, replayed: bool = False
    ) -> Report:
        report, output, invocation, tests = finished
        secrets = secret_variables(invocation.env, self.redactor)

        def save() -> str:
            excerpts = excerpts_of(report, self.redactor)
            baseline = baseline_of(report, tests, self.workspace, self.redactor)
            stored = Stored(report, excerpts, output.lines, invocation, secrets, baseline)
            return self.archive.save(stored, dump, replayed)

        try:
            report_id = await asyncio.to_thread(save)
        except InvivoError as error:
            # The explanation is still worth having.
            return _noting(dataclasses.replace(report, has_dump=False), f"not stored: {error}")
        return dataclasses.replace(report, id=report_id)

    def _last_events(self, target: str, report: Report) -> tuple[Event, ...]:
        """The lines of a log that has no target may be this run's too."""
        self.logs.catch_up(target)
        found = [
            x
            for each in (target, NO_TARGET)
            for x in self.events.last(each, _TELLING, _LAST_EVENTS)
        ]
        during = (each for each in found if each.time >= report.started)
        last = sorted(during, key=lambda each: each.number)[-_LAST_EVENTS:]
        # The failure may have shown more to be secret than was known when these were logged.
        masked = redact(last, self.redactor)
        return tuple(dataclasses.replace(x, text=clip(x.text, MAX_SHOWN)) for x in masked)


def discard(dump: Dump | None) -> None:
    if dump:
        shutil.rmtree(dump.folder, ignore_errors=True)


def _with_deadlock(report: Report) -> Report:
    if report.failures and (hang := report.failures[0]).kind is FailureKind.HANG:
        failure = as_deadlock(hang.threads, hang) or hang
        return dataclasses.replace(report, failures=(failure, *report.failures[1:]))
    return report


def _noting(report: Report, note: str) -> Report:
    return dataclasses.replace(report, notes=(*report.notes, note))
