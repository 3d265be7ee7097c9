"""Adds to a report the crashes and sanitizer reports that a runner found in its tests' output."""

import dataclasses
from collections.abc import Sequence

from invivo.targets.api.model import Failure
from invivo.targets.api.report import Report


def with_printed(report: Report, printed: Sequence[Failure]) -> Report:
    """Add the printed failures. One that the report has keeps its stacks, which may have values."""
    failures = list(report.failures)
    for reported in printed:
        at = next((at for at, each in enumerate(failures) if _is_same(each, reported)), None)
        if at is None:
            failures.append(reported)
        else:
            seen = failures[at]
            failures[at] = dataclasses.replace(reported, command=seen.command, threads=seen.threads)
    return dataclasses.replace(report, failures=tuple(failures))


def _is_same(seen: Failure, reported: Failure) -> bool:
    if seen.pid is not None:
        return seen.pid == reported.pid
    # It was read from the output too.
    return (seen.kind, seen.threads, seen.related) == (
        reported.kind,
        reported.threads,
        reported.related,
    )
