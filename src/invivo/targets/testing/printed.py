"""Adds to a report the crashes and sanitizer reports that a runner found in its tests' output."""

import dataclasses
from collections.abc import Sequence

from invivo.targets.api.model import Failure
from invivo.targets.api.report import Report


def with_printed(report: Report, printed: Sequence[Failure]) -> Report:
    """A failure that the report has already keeps its stacks, since they may have values."""
    failures = list(report.failures)
    for told in printed:
        at = next((at for at, each in enumerate(failures) if _is_same(each, told)), None)
        if at is None:
            failures.append(told)
        else:
            seen = failures[at]
            failures[at] = dataclasses.replace(told, command=seen.command, threads=seen.threads)
    return dataclasses.replace(report, failures=tuple(failures))


def _is_same(seen: Failure, told: Failure) -> bool:
    if seen.pid is not None:
        return seen.pid == told.pid
    # It was read from the output too.
    return (seen.kind, seen.threads, seen.related) == (told.kind, told.threads, told.related)
