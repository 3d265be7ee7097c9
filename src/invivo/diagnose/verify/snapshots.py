"""Records a run's tests and digests of its project's files, so that `verify` can see a change."""

import hashlib
import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path

from invivo.core.redaction import Redactor
from invivo.core.text import printable
from invivo.diagnose.test_reports import stored_tests
from invivo.diagnose.verify.project_files import roots_of, walk
from invivo.targets.api.model import TestResult
from invivo.targets.api.report import Report
from invivo.targets.common.baseline import Baseline, Declaration, Snapshot
from invivo.targets.common.processes import is_installed

# Files past these limits are judged by their times.
MAX_ENTRIES = 5000
MAX_BYTES = 64 << 20
MAX_FILE_BYTES = 1 << 20
# File times come from a clock that is up to a tick behind.
CLOCK_TICK_S = 0.02


def baseline_of(
    report: Report, tests: Sequence[TestResult], workspace: Path, redactor: Redactor
) -> Baseline:
    """Record a run's tests and files. This reads files, so call it in a worker thread."""
    declarations = _declarations(tests, report.cwd)
    return Baseline(stored_tests(tests, redactor), declarations, _snapshot(report, workspace))


def _declarations(tests: Sequence[TestResult], folder: str) -> dict[int, Declaration]:
    failed = {position: each for position, each in enumerate(tests) if each.outcome.is_failure}
    if not failed:
        return {}
    # Its lexers are slow to import.
    from invivo.diagnose.verify.declarations import TestSources

    sources = TestSources(folder)
    found = {position: sources.declaration(each) for position, each in failed.items()}
    return {position: each for position, each in found.items() if each}


def _snapshot(report: Report, workspace: Path) -> Snapshot:
    if report.has_passed:
        # Few such runs are ever verified, and times serve for those.
        return Snapshot(time.time())
    own = [each for each in files_used(report) if not is_installed(each)]
    others = (path for path, _is_built in walk(roots_of(report, workspace), MAX_ENTRIES))
    files: dict[str, dict[str, str]] = {}
    outputs, room = [], MAX_BYTES
    for position, path in enumerate(dict.fromkeys(chain(own, others))):
        if (status := status_of(path)) is None or path != printable(path):
            continue
        if status.st_mtime > report.started:
            outputs.append(path)
        if status.st_size <= (room if position < len(own) else min(room, MAX_FILE_BYTES)):
            room -= status.st_size
            folder, name = os.path.split(path)
            files.setdefault(folder, {})[name] = digest_of_file(path, status)
    packages: dict[str, str] = {}
    for name, version, _folder in installed_distributions(report):
        # Of two packages with one name, Python takes the first.
        packages.setdefault(name, version)
    return Snapshot(time.time(), files, tuple(outputs), packages)


def files_used(report: Report) -> list[str]:
    """The files that the report names, inside the project or not."""
    stacks = [x.frames for each in report.failures for x in each.threads[:1]]
    stacks += [x.frames for each in report.failures for x in each.related]
    sources = [frame.file for frames in stacks for frame in frames]
    tests = [each.test.file for each in report.failures if each.test]
    arguments = [os.path.normpath(os.path.join(report.cwd, each)) for each in report.command[:64]]
    named = dict.fromkeys([*sources, *tests, *arguments, *report.binaries])
    return [each for each in named if os.path.isabs(each) and status_of(each)]


def status_of(path: str) -> os.stat_result | None:
    """The `stat` of a regular file, or None for anything else."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def changed_at(status: os.stat_result) -> float:
    """When a file last changed. One that is moved or unpacked into place keeps its `st_mtime`."""
    return max(status.st_mtime, status.st_ctime)


def digest_of_file(path: str, status: os.stat_result) -> str:
    # A file can change again within the tick of its last change.
    if time.time() - changed_at(status) < 2:
        return _digest.__wrapped__(path)
    return _digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def installed_distributions(report: Report) -> Iterator[tuple[str, str, str]]:
    """The name, version and metadata folder of each Python package on the run's search path."""
    for folder in report.search_paths:
        with suppress(OSError):
            for entry in sorted(os.listdir(folder)):
                if entry.endswith(".dist-info"):
                    name, _, version = printable(entry).removesuffix(".dist-info").partition("-")
                    yield name, version, os.path.join(folder, entry)


@lru_cache(maxsize=4 * MAX_ENTRIES)
def _digest(path: str, *_version: int) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:12]
    except OSError:
        return ""
