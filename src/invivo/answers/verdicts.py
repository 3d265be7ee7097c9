"""The answer of `verify`."""

from invivo.answers.diagnostics import add_causes
from invivo.answers.formatting import command_line, optional
from invivo.answers.reports import add_report
from invivo.answers.tests import passed_summary
from invivo.core.text import Page, clip, count, render
from invivo.diagnose.verify.model import Names, TestComparison, Verdict, Verification
from invivo.targets.api.report import Report

_NAMES_WIDTH = 300


@render.register
def _(result: Verification, page: Page) -> None:
    page.add_notes(result.notes)
    run = result.run
    if run is None:
        page.add(f"{result.verdict}: {result.problem}")
        return
    if result.verdict is Verdict.BUILD_FAILED:
        page.add(f"build_failed: {command_line(run.command)} {run.ending}")
        add_causes(page, run, result.diagnostics, result.excerpts)
        return
    page.add(f"{result.verdict}: {_judgement(result, run)}{_particulars(result)}")
    for position, doubt in enumerate(result.doubts):
        if position:
            page.add(f"also: {clip(doubt.problem, 600)}")
        page.add(f"  {doubt.next_step}")
    if result.tests and result.verdict is not Verdict.NOT_VERIFIED:
        page.add(*_lists(result.tests))
    if result.changed.total:
        page.add(f"changed: {_listed(result.changed)}")
    has_failed = result.verdict in (Verdict.SAME_FAILURE, Verdict.DIFFERENT_FAILURE)
    if has_failed and not result.changed.total:
        page.add(f"nothing that invivo can see has changed since {result.original}")
    if has_failed or not run.has_passed or (result.tests and run.tests is None):
        add_report(run, page, "now ")


def _judgement(result: Verification, run: Report) -> str:
    subject, tests = f"the run of {result.original}", result.tests
    if result.doubts:
        return clip(result.doubts[0].problem, 600)
    if result.verdict is Verdict.FIXED:
        if not run.tests:
            return f"{subject} now exits with status 0"
        passed = passed_summary(run.tests)
        if tests and tests.mended.total:
            return f"what failed in {result.original} now passes; in all, {passed}"
        return f"{subject} now exits with status 0, and {passed}"
    if result.verdict is Verdict.SAME_FAILURE:
        if tests and tests.mended.total:
            return f"{subject} still fails, but in fewer tests"
        return f"{subject} still fails in the same way"
    if tests and (number := tests.newly_failing.total):
        return f"{subject} has {count(number, 'new failure')}"
    return f"{subject} now fails in another way"


def _particulars(result: Verification) -> str:
    text = ""
    if result.expected_seen is not None:
        text += f"; the expected text {'appears' if result.expected_seen else 'is missing'}"
    if (total := sum(result.counts.values())) > 1:
        words = {Verdict.FIXED: "passed"}
        counts = (f"{number} {words.get(each, each)}" for each, number in result.counts.items())
        text += f" ({count(total, 'run')}: {', '.join(counts)})"
    return text


def _lists(tests: TestComparison) -> list[str]:
    lists = {
        "mended": tests.mended,
        "still failing": tests.still_failing,
        "newly failing": tests.newly_failing,
        "not proved": tests.unproved,
        "passed before": tests.lost,
    }
    return [f"{title}: {_listed(names)}" for title, names in lists.items() if names.total]


def _listed(names: Names) -> str:
    shown: list[str] = []
    for name in names.first:
        if shown and sum(map(len, shown)) + len(name) > _NAMES_WIDTH:
            break
        shown.append(clip(name, _NAMES_WIDTH))
    return ", ".join(shown) + optional(", and {:,} more", names.total - len(shown))
