"""Runs a program through its backend, then diagnoses, redacts, stores and logs what came of it."""

import asyncio
import dataclasses
import os
import shutil
import time
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from invivo.core.errors import Code, InvivoError
from invivo.core.events import EventKind, EventLog
from invivo.core.policy import Secrecy
from invivo.core.progress import Progress
from invivo.core.redaction import looks_secret, redact, secrets_in
from invivo.core.text import printable
from invivo.diagnose.deadlock import as_deadlock
from invivo.targets.archive import Archive
from invivo.targets.manager import Targets
from invivo.targets.model import FailureKind
from invivo.targets.output import Output
from invivo.targets.report import Dump, Invocation, Line, Report, log_ending, log_line

T = TypeVar("T")

_PROGRESS_EVERY_S = 1


class Finished(NamedTuple):
    report: Report
    output: Output
    invocation: Invocation


@dataclass(frozen=True)
class Runs:
    targets: Targets
    archive: Archive
    events: EventLog
    secrecy: Secrecy
    progress: Progress

    async def run(self, invocation: Invocation, dump: bool) -> Report:
        folder = self.archive.new_dump() if dump else None
        report = None
        try:
            finished = await self.execute(invocation, "running", dump=folder)
            if folder and not finished.report.failures:
                finished = finished._replace(
                    report=_noting(finished.report, "no dump: nothing failed")
                )
            report = await self.store(finished, folder if finished.report.has_dump else None)
        finally:
            if folder and not (report and report.has_dump):
                shutil.rmtree(folder.folder, ignore_errors=True)
        log_ending(self.events, str(report.pid), report)
        return report

    async def execute(
        self,
        invocation: Invocation,
        doing: str,
        *,
        dump: Dump | None = None,
        expect: str | None = None,
        plainly: bool = False,
    ) -> Finished:
        if not os.path.isdir(invocation.cwd):
            what = f"{printable(invocation.cwd)} is not a folder"
            raise InvivoError(Code.NOT_FOUND, what, "Give an existing `cwd`")
        runner = self.targets.runner(invocation.runtime)
        complete = dataclasses.replace(invocation, env=_inherited(secret=True) | invocation.env)
        known = secrets_in(complete.env)
        target = ""

        def on_start(pid: int) -> None:
            nonlocal target
            target = str(pid)
            self.events.add(target, EventKind.START, printable(invocation.command[0]))

        def on_line(line: Line) -> None:
            log_line(self.events, target, redact(line, self.secrecy, known))

        output = Output(on_start, on_line, expect)
        work = (
            runner.run_plainly(complete, output) if plainly else runner.run(complete, output, dump)
        )
        report = _with_deadlock(await self._reporting(doing, work))
        report, output.lines = redact((report, output.lines), self.secrecy, known)
        return Finished(report, output, invocation)

    async def store(
        self, finished: Finished, dump: Dump | None = None, replayed: bool = False
    ) -> Report:
        report, output, invocation = finished
        try:
            report_id = await asyncio.to_thread(
                self.archive.save, report, output.lines, invocation, dump, replayed
            )
        except InvivoError as error:
            # The explanation is still worth having.
            return _noting(dataclasses.replace(report, has_dump=False), f"not stored: {error}")
        return dataclasses.replace(report, id=report_id)

    async def _reporting(self, doing: str, work: Awaitable[T]) -> T:
        async def tick() -> None:
            started = time.monotonic()
            while True:
                await self.progress(f"{doing}: {time.monotonic() - started:.0f} s")
                await asyncio.sleep(_PROGRESS_EVERY_S)

        ticking = asyncio.create_task(tick())
        try:
            return await work
        finally:
            ticking.cancel()


def environment(changes: dict[str, str]) -> dict[str, str]:
    """What a replay is given too. Inherited secrets are not kept: each run inherits its own."""
    return _inherited(secret=False) | changes


def _inherited(secret: bool) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if looks_secret(name) == secret}


def _with_deadlock(report: Report) -> Report:
    if report.failures and (hang := report.failures[0]).kind is FailureKind.HANG:
        failure = as_deadlock(hang.threads, hang) or hang
        return dataclasses.replace(report, failures=(failure, *report.failures[1:]))
    return report


def _noting(report: Report, note: str) -> Report:
    return dataclasses.replace(report, notes=(*report.notes, note))
