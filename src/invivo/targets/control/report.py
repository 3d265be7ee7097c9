"""Builds the report of a run, and decides its outcome, for every system and runtime."""

from invivo.core.text import printable
from invivo.targets.api.report import Outcome, Report
from invivo.targets.api.run_result import RunResult, Severity


def build_report(result: RunResult) -> Report:
    outcome, failures = outcome_of(result), result.failures
    has_succeeded = outcome is Outcome.EXITED and not (result.exit_status or result.signal)
    return Report(
        outcome=outcome,
        command=tuple(map(printable, result.invocation.command)),
        cwd=printable(result.invocation.cwd),
        runtime=result.runtime,
        pid=result.pid,
        started=result.started,
        seconds=round(result.seconds, 3),
        exit_status=result.exit_status,
        signal=result.signal,
        failures=tuple(each.failure for each in failures),
        tolerated=has_succeeded and bool(failures) and all(x.may_be_deliberate for x in failures),
        failed_child=None if failures else result.failed_child,
        probes=tuple(result.probes),
        output_tail=tuple(result.output.lines),
        output_bytes=result.output.total_bytes,
        output_cut=result.output.is_cut,
        binaries=tuple(dict.fromkeys(printable(each) for each in result.binaries if each)),
        notes=tuple(dict.fromkeys(result.notes)),
        has_dump=result.has_dump,
    )


def outcome_of(result: RunResult) -> Outcome:
    """A run crashed if a process died against its will, or if a failure explains its bad exit."""
    if result.timed_out:
        return Outcome.HUNG
    has_failed = bool(result.exit_status or result.signal)
    for each in result.failures:
        if each.severity is Severity.FATAL and not each.may_be_deliberate:
            return Outcome.CRASHED
        if has_failed and each.severity is not Severity.SURVIVED:
            return Outcome.CRASHED
    return Outcome.EXITED
