"""Makes what is stored beside a report for `verify`."""

from collections.abc import Sequence
from pathlib import Path

from invivo.core.redaction import Redactor
from invivo.diagnose.test_reports import stored_tests
from invivo.diagnose.verify.snapshots import take_snapshot
from invivo.targets.api.model import TestResult
from invivo.targets.api.report import Report
from invivo.targets.common.baseline import Baseline, Declaration


def baseline_of(
    report: Report, tests: Sequence[TestResult], workspace: Path, redactor: Redactor
) -> Baseline:
    """Record a run's tests and files. This reads files, so call it in a worker thread."""
    declarations = _declarations(tests, report.cwd)
    return Baseline(stored_tests(tests, redactor), declarations, take_snapshot(report, workspace))


def _declarations(tests: Sequence[TestResult], folder: str) -> dict[int, Declaration]:
    failed = {position: each for position, each in enumerate(tests) if each.outcome.is_failure}
    if not failed:
        return {}
    # Its lexers are slow to import.
    from invivo.diagnose.verify.declarations import TestSources

    sources = TestSources(folder)
    found = {position: sources.declaration(each) for position, each in failed.items()}
    return {position: each for position, each in found.items() if each}
