"""Runs a build, and says whether it passed and what its first cause was."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from invivo.core.redaction import redact
from invivo.core.text import printable
from invivo.diagnose.runs import Runs
from invivo.documents.model import BuildStatus, Excerpt, Verdict
from invivo.formats.diagnostics import Diagnostic, Severity
from invivo.formats.encodings import decode_file
from invivo.targets.api.report import Invocation, Outcome, Report, log_ending

_COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]|\x1b\]8;[^\x07\x1b]*(?:\x07|\x1b\\)")
# Past this, output is only a flood, and reading it would hold up other calls.
_MAX_LINES = 2_000_000


@dataclass(frozen=True)
class Build:
    """The result of `build`, with errors before warnings.

    `run` is the last command's report, and `problem` says why there is none. `about` replaces it
    where a project's store did the build.
    """

    status: BuildStatus
    run: Report | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    excerpts: tuple[Excerpt, ...] = ()
    problem: str = ""
    notes: tuple[str, ...] = ()
    about: str = ""
    product: str = ""

    @classmethod
    def of(cls, verdict: Verdict) -> "Build":
        found = tuple(sorted(verdict.diagnostics, key=lambda x: x.severity is not Severity.ERROR))
        return cls(
            verdict.status,
            diagnostics=found,
            notes=verdict.notes,
            about=verdict.about,
            product=verdict.product,
        )


class _OutputParser:
    """Finds diagnostics in all of a build's output, of which a report keeps only the two ends."""

    def __init__(self, folder: str) -> None:
        # Its patterns are slow to compile.
        from invivo.formats import build_output

        self._folder = folder
        self._reader = build_output.BuildReader(self._resolve)
        self._longest, self._most = build_output.LONGEST_LINE, build_output.MAX_KEPT
        self._unfinished: dict[str, bytes] = {}
        self._lines = 0

    def feed(self, stream: str, data: bytes) -> None:
        if self._lines > _MAX_LINES:
            return
        *lines, rest = (self._unfinished.get(stream, b"") + data).split(b"\n")
        self._unfinished[stream] = rest[: self._longest]
        self._lines += len(lines)
        for line in lines:
            self._reader.feed(decode_file(_COLOUR.sub(b"", line)))

    def finish(self) -> tuple[list[Diagnostic], list[str]]:
        for stream in list(self._unfinished):
            self.feed(stream, b"\n")
        found = self._reader.finish()
        full = (x for x in Severity if sum(each.severity is x for each in found) >= self._most)
        notes = [f"only the first {self._most} {severity}s are counted" for severity in full]
        if self._lines > _MAX_LINES:
            notes.append(f"only the first {_MAX_LINES:,} lines of output were read")
        return found, notes

    def _resolve(self, name: str, entered: list[str]) -> str:
        """Find a file that the output names. If it is nowhere, keep the name as printed."""
        folders = [os.path.join(self._folder, each) for each in (*reversed(entered[-8:]), "")]
        paths = (os.path.normpath(os.path.join(folder, name)) for folder in folders)
        return printable(next(filter(os.path.isfile, paths), name))


async def build(runs: Runs, steps: Sequence[Invocation]) -> Build:
    """Run the steps in order, until one fails."""
    parser = _OutputParser(steps[0].cwd)
    for step in steps:
        report = (await runs.execute(step, "building", on_raw_output=parser.feed)).report
        log_ending(runs.events, str(report.pid), report)
        if not succeeded(report):
            break
    found, notes = parser.finish()
    found.sort(key=lambda each: each.severity is not Severity.ERROR)
    status = BuildStatus.PASSED if succeeded(report) else BuildStatus.FAILED
    if report.outcome is Outcome.HUNG:
        status = BuildStatus.UNKNOWN
        notes.append("for a longer build, raise limits.build_timeout_s")
    elif succeeded(report) and any(x.severity is Severity.ERROR and x.line for x in found):
        status = BuildStatus.UNKNOWN
        notes.append("the command reports success, but printed errors")
    diagnostics = redact(tuple(found), runs.redactor)
    return Build(status, report, diagnostics, notes=tuple(notes))


def succeeded(report: Report) -> bool:
    return report.outcome is Outcome.EXITED and report.exit_status == 0
