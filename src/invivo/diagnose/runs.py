"""Runs a program through its backend, then diagnoses, redacts, stores and logs what came of it."""

import asyncio
import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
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
from invivo.diagnose.excerpts import excerpts_of
from invivo.diagnose.fingerprint import fingerprints
from invivo.diagnose.hangs import explained
from invivo.diagnose.logs import NO_TARGET, Logs
from invivo.diagnose.masked_output import OutputMasker, without_secrets
from invivo.diagnose.replay_environment import secret_variables
from invivo.diagnose.verify.snapshots import baseline_of
from invivo.targets.api.control import Probe
from invivo.targets.api.model import FailureKind, TestResult
from invivo.targets.api.output import Output
from invivo.targets.api.report import Dump, Invocation, Line, Report, log_call, log_ending, log_line
from invivo.targets.api.trace_log import TraceLog
from invivo.targets.api.tracing import Selector
from invivo.targets.common.archive import Archive, Stored
from invivo.targets.manager import Targets

_LAST_EVENTS = 8
_RECENT_REPORTS = 10
_LAST_KINDS = [EventKind(x) for x in ("call", "dropped", "log", "capture", "probe", "change")]


class Prepared(NamedTuple):
    """A run that is ready to start. Only `complete` has the variables for capturing events."""

    complete: Invocation
    output: Output
    for_replay: Invocation
    # Returns the target's address, once it has started.
    address: Callable[[], str] = str


class Finished(NamedTuple):
    """A run that has ended, with a redacted report. `tests` has all its tests, unredacted."""

    report: Report
    output: Output
    invocation: Invocation
    tests: Sequence[TestResult] = ()


@dataclass(frozen=True)
class Runs:
    """Takes a run through its stages: `prepare`, `execute`, `diagnose` and `finish`."""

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
        times: int,
    ) -> Report:
        """Run up to `times` times. Return the report of the first failure, or of the last run."""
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
                invocation = replace(invocation, is_a_repeat=True)
            report = replace(finished.report, number=number, times=times)
            if report.failures and (probes or trace):
                report = replace(report, repeats=await asyncio.to_thread(self._earlier, report))
            return await self.finish(finished._replace(report=report), folder)
        except BaseException:
            discard(folder)
            raise

    async def finish(self, finished: Finished, dump: Dump | None, target: str = "") -> Report:
        """Add the last events to the report, store it, and log the end of the run."""
        report = finished.report
        target = target or str(report.pid)
        if report.failures:
            report = replace(report, last_events=self._last_events(target, report))
        elif dump:
            report = _with_note(report, "no dump: nothing failed")
        kept = dump if report.has_dump else None
        report = await self.store(finished._replace(report=report), kept)
        if not report.has_dump:
            discard(dump)
        log_ending(self.events, target, report)
        return report

    def prepare(
        self,
        invocation: Invocation,
        expect: str | None = None,
        on_data: Callable[[str, bytes], None] | None = None,
    ) -> Prepared:
        if not os.path.isdir(invocation.cwd):
            what = f"{printable(invocation.cwd)} is not a folder"
            raise InvivoError(Code.NOT_FOUND, what, "Give an existing `cwd`")
        variables = dict(invocation.env)
        token = self.capture.new_token() if self.capture.is_served else None
        if token:
            variables |= {URL_VARIABLE: self.capture.url, TOKEN_VARIABLE: token.secret}
        complete = replace(invocation, env=variables)
        self.redactor.expect(complete.command, complete.env)
        target, masker = "", OutputMasker(self.redactor)

        def on_start(address: str) -> None:
            nonlocal target
            target = address
            if token:
                token.target = address
            self.events.add(target, EventKind.START, printable(invocation.command[0]))

        def on_lines(lines: list[Line]) -> None:
            for line in masker.mask(lines):
                log_line(self.events, target, line)

        output = Output(on_start, on_lines, expect, on_data)
        return Prepared(complete, output, invocation, lambda: target)

    def on_call(self, target: str, call: Call) -> Call:
        call = redact(call, self.redactor)
        log_call(self.events, target, call)
        return call

    def on_dropped_calls(self, target: str, calls: int) -> None:
        self.events.add(target, EventKind.DROPPED, f"{count(calls, 'call')} past the limits")

    def diagnose(self, prepared: Prepared, report: Report) -> Finished:
        """Explain a hang, and redact the report and the output."""
        output = prepared.output
        tests: Sequence[TestResult] = ()
        if report.tests:
            tests = report.tests.results
            report = replace(report, tests=replace(report.tests, results=()))
        report = test_reports.within(test_reports.BEFORE_MASKING, _with_hang_explained(report))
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
        on_raw_output: Callable[[str, bytes], None] | None = None,
    ) -> Finished:
        """Run once. With `on_raw_output` there is no debugger, and it gets all the output."""
        prepared = self.prepare(invocation, expect, on_raw_output)
        complete, output, _for_replay, address = prepared
        trace_log = None
        if trace:
            trace_log = TraceLog(
                trace,
                lambda call: self.on_call(address(), call),
                lambda calls: self.on_dropped_calls(address(), calls),
            )
        runner = self.targets.launcher(invocation.runtime)
        if on_raw_output:
            work = runner.run_untraced(complete, output)
        else:
            work = runner.run(complete, output, dump, probes, trace_log)
        try:
            return self.diagnose(prepared, await reporting(self.progress, doing, work))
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
            return _with_note(replace(report, has_dump=False), f"not stored: {error}")
        return replace(report, id=report_id)

    def _earlier(self, report: Report) -> str:
        """The id of a recent report of the same folder that has the same failures."""
        own = set(fingerprints(report))
        with suppress(InvivoError):
            for earlier in (each.report() for each in self.archive.recent(_RECENT_REPORTS)):
                if earlier.cwd == report.cwd and own.issubset(fingerprints(earlier)):
                    return earlier.repeats or earlier.id or ""
        return ""

    def _last_events(self, target: str, report: Report) -> tuple[Event, ...]:
        """The run's last events, including the lines of logs that belong to no target."""
        self.logs.catch_up(target)
        found: list[Event] = []
        for source in (target, NO_TARGET):
            found += self.events.last(source, _LAST_KINDS, _LAST_EVENTS)
        during = (each for each in found if each.time >= report.started)
        last = sorted(during, key=lambda each: each.number)[-_LAST_EVENTS:]
        # The failure may have shown more to be secret than was known when these were logged.
        masked = redact(last, self.redactor)
        return tuple(replace(x, text=clip(x.text, MAX_SHOWN)) for x in masked)


def discard(dump: Dump | None) -> None:
    if dump:
        shutil.rmtree(dump.folder, ignore_errors=True)


def _with_hang_explained(report: Report) -> Report:
    if report.failures and (hang := report.failures[0]).kind is FailureKind.HANG:
        return replace(report, failures=(explained(hang), *report.failures[1:]))
    return report


def _with_note(report: Report, note: str) -> Report:
    return replace(report, notes=(*report.notes, note))
