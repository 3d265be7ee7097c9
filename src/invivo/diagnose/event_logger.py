"""Turns what a controlled target does between calls into events and a report."""

import os
from dataclasses import dataclass

from invivo.core.calls import Call
from invivo.core.events import EventKind
from invivo.core.redaction import redact
from invivo.diagnose.runs import Prepared, Runs, discard
from invivo.targets.api.control import Hit, Stop
from invivo.targets.api.model import Frame
from invivo.targets.api.output import Output
from invivo.targets.api.report import Dump, Invocation, Line, Report, log_line


@dataclass(frozen=True)
class TargetEventLogger:
    """Logs a controlled target's stops, hits and output. An attached one has no `prepared` run."""

    runs: Runs
    prepared: Prepared | None = None
    dump: Dump | None = None

    def on_stop(self, target: str, stop: Stop) -> None:
        frame = next(iter(stop.thread.user_frames), None)
        cause = f"probe {stop.hit.probe}" if stop.hit else stop.reason
        summary = f"{cause}{_at(frame)}, revision {stop.revision}"
        self.runs.events.add(target, EventKind.STOP, summary)

    def on_hit(self, target: str, hit: Hit) -> None:
        hit = redact(hit, self.runs.redactor)
        summary = f"{hit.probe} hit {hit.number}{_at(hit.frame)}"
        if hit.thrown:
            summary += f" {hit.thrown}"
        summary += "".join(f" <{_at(each).removeprefix(' at')}" for each in hit.callers)
        values = (hit.after, *hit.values) if hit.after else hit.values
        self.runs.events.add(target, EventKind.PROBE, summary, hit.message, values=values)

    def on_output(self, target: str, line: Line) -> None:
        log_line(self.runs.events, target, redact(line, self.runs.redactor))

    def on_call(self, target: str, call: Call) -> Call:
        return self.runs.on_call(target, call)

    def on_dropped_calls(self, target: str, calls: int) -> None:
        self.runs.on_dropped_calls(target, calls)

    def on_end(self, target: str, how: str) -> None:
        self.runs.capture.end(target)
        discard(self.dump)
        self.runs.events.add(target, EventKind.EXIT, how)

    async def finish_report(self, target: str, report: Report, invocation: Invocation) -> Report:
        self.runs.capture.end(target)
        self.runs.redactor.expect(invocation.command, invocation.env)
        prepared = self.prepared or Prepared(invocation, Output(), invocation)
        return await self.runs.finish(self.runs.diagnose(prepared, report), self.dump, target)


def _at(frame: Frame | None) -> str:
    if frame is None:
        return ""
    if frame.file:
        return f" at {os.path.basename(frame.file)}:{frame.line}"
    return f" in {frame.function}"
