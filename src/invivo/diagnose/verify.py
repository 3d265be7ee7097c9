"""Whether a change fixed a failure: build, replay, compare."""

import dataclasses
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.text import printable
from invivo.diagnose import builds
from invivo.diagnose.fingerprint import fingerprints
from invivo.diagnose.runs import Finished, Runs
from invivo.documents.model import Excerpt
from invivo.documents.projects import Project, detect
from invivo.formats.diagnostics import Diagnostic
from invivo.targets.archive import Record
from invivo.targets.processes import is_installed
from invivo.targets.report import Invocation, Report, log_ending

_MOST_BINARIES = 8
_MOST_WARNINGS = 2


class Verdict(StrEnum):
    FIXED = "fixed"
    SAME_FAILURE = "same_failure"
    DIFFERENT_FAILURE = "different_failure"
    BUILD_FAILED = "build_failed"


@dataclass(frozen=True)
class Verification:
    """`run` is the one that the verdict rests on, which may be the build.

    `problem` says why nothing could run. `expected_seen` is None without `expect`.
    """

    verdict: Verdict
    original: str
    run: Report | None = None
    counts: dict[Verdict, int] = dataclasses.field(default_factory=dict)
    problem: str = ""
    expected_seen: bool | None = None
    notes: tuple[str, ...] = ()
    # Of a build that failed.
    diagnostics: tuple[Diagnostic, ...] = ()
    excerpts: tuple[Excerpt, ...] = ()


async def needed_build(runs: Runs, record: Record, root: Path) -> Project | None:
    """The detected build, if the run uses what it makes. A Makefile may be for anything else."""
    invocation = record.invocation()
    binaries = record.report().binaries
    newer, _ = await _newer_sources(runs, invocation, binaries)
    for start in (*(x for sources in newer.values() for x in sources[:1]), Path(invocation.cwd)):
        project = detect(Path(os.path.realpath(start)), root)
        if project and (newer or project.makes(invocation.command)):
            return project
    return None


async def verify(
    runs: Runs,
    record: Record,
    invocation: Invocation,
    build: Sequence[Invocation],
    expect: str | None,
    times: int,
) -> Verification:
    """`invocation` is the record's, with the secrets that were not stored."""
    original = record.report()
    if not fingerprints(original) and expect is None:
        what = f"{record.id} exited with status 0, so there is no failure to compare"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Give `expect`, the text that must appear")
    if build and (failed := await _build(runs, record.id, build)):
        return failed
    counts: Counter[Verdict] = Counter()
    examples: dict[Verdict, Finished] = {}
    for number in range(1, times + 1):
        try:
            replay = await runs.execute(invocation, f"replay {number} of {times}", expect=expect)
        except InvivoError as error:
            if error.code not in (Code.NOT_FOUND, Code.BAD_FILE, Code.PERMISSION_DENIED):
                raise
            return Verification(Verdict.DIFFERENT_FAILURE, record.id, problem=error.what)
        log_ending(runs.events, str(replay.report.pid), replay.report)
        verdict = compare(original, replay.report, replay.output.saw_expected)
        counts[verdict] += 1
        examples.setdefault(verdict, replay)
    worst_first = (Verdict.SAME_FAILURE, Verdict.DIFFERENT_FAILURE, Verdict.FIXED)
    verdict = next(each for each in worst_first if each in counts)
    replay = examples[verdict]
    report = replay.report
    if verdict is not Verdict.FIXED:
        report = await runs.store(replay, replayed=True)
    notes = await _stale_binaries(runs, invocation, [*original.binaries, *report.binaries])
    if expect and not fingerprints(original) and any(expect in x.text for x in record.output()):
        notes.append(
            f"the output of {record.id} had the expected text too, so this shows no change"
        )
    seen = replay.output.saw_expected
    return Verification(verdict, record.id, report, dict(counts), "", seen, tuple(notes))


def compare(original: Report, replay: Report, expected_seen: bool | None) -> Verdict:
    before, after = fingerprints(original), fingerprints(replay)
    if original.tolerated and expected_seen is not None:
        # The question is about the output, not about a failure that the program shrugged off.
        before = []
    if before and before[0] in after:
        return Verdict.SAME_FAILURE
    if after and not replay.tolerated:
        return Verdict.DIFFERENT_FAILURE
    if expected_seen is False:
        return Verdict.DIFFERENT_FAILURE if before else Verdict.SAME_FAILURE
    return Verdict.FIXED


async def _build(runs: Runs, original: str, steps: Sequence[Invocation]) -> Verification | None:
    try:
        build = await builds.build(runs, steps)
    except InvivoError as error:
        if error.code is Code.UNSUPPORTED:
            raise
        return Verification(Verdict.BUILD_FAILED, original, problem=error.what)
    if build.run and builds.succeeded(build.run):
        return None
    return Verification(
        Verdict.BUILD_FAILED, original, build.run, notes=build.notes, diagnostics=build.diagnostics
    )


async def _stale_binaries(runs: Runs, invocation: Invocation, binaries: Sequence[str]) -> list[str]:
    newer, notes = await _newer_sources(runs, invocation, binaries)
    for binary, sources in newer.items():
        names = ", ".join(printable(each.name) for each in sources[:4]) + ", …" * (len(sources) > 4)
        notes.append(f"the source is newer than the binary {binary.name} ({names}): pass `build`")
    return notes[-_MOST_WARNINGS:]


async def _newer_sources(
    runs: Runs, invocation: Invocation, binaries: Sequence[str]
) -> tuple[dict[Path, list[Path]], list[str]]:
    """Of each binary that is older than some, and notes on those that could not be checked."""
    own = [Path(each) for each in dict.fromkeys(binaries) if not is_installed(each)]
    found, notes = {}, []
    for binary in own[:_MOST_BINARIES]:
        try:
            sources = await runs.targets.starter(invocation.runtime).sources(binary)
        except InvivoError as error:
            notes.append(f"the sources of {binary.name} were not checked: {error.what}")
            continue
        with suppress(OSError):
            built = binary.stat().st_mtime
            if newer := [each for each in sources if each.stat().st_mtime > built]:
                found[binary] = newer
    return found, notes
