"""Diagnostics, and the answer of `build`."""

import re
from collections.abc import Sequence

from invivo.answers.formatting import command_line, last_lines, optional, output_line
from invivo.core.text import Page, clip, cost, count, render
from invivo.diagnose.builds import Build
from invivo.documents.anchors import SEPARATOR
from invivo.documents.model import BuildStatus, Excerpt, SourceLine
from invivo.formats.diagnostics import Diagnostic, Severity
from invivo.targets.api.report import Report

_MAX_ERRORS, _MAX_WARNINGS = 20, 8
_TAIL_BYTES = 3000
_SOUNDS_WRONG = re.compile(r"\berror\b|\*\*\*", re.IGNORECASE)


@render.register
def _(result: Build, page: Page) -> None:
    page.add_notes(result.notes)
    run = result.run
    found = optional("; {}", severity_counts(result.diagnostics))
    if run is None:
        page.add(f"{result.status}: {result.problem or result.about}{found}")
        page.add(f"program: {page.within(result.product)}" if result.product else "")
        add_diagnostics(page, result.diagnostics, result.excerpts)
        return
    ending = f"in {run.seconds:.1f} s" if result.status is BuildStatus.PASSED else run.ending
    page.add(f"{result.status}: {command_line(run.command)} {ending}{found}")
    if result.status is BuildStatus.PASSED:
        add_diagnostics(page, result.diagnostics, result.excerpts)
    else:
        add_causes(page, run, result.diagnostics, result.excerpts)


def add_causes(
    page: Page, run: Report, diagnostics: Sequence[Diagnostic], excerpts: Sequence[Excerpt]
) -> None:
    """Add the errors of a failed build, and the end of its output if none of them has a line."""
    errors = [each for each in diagnostics if each.severity is Severity.ERROR]
    add_diagnostics(page, diagnostics if errors else (), excerpts)
    if any(each.line for each in errors):
        return
    lines = run.output_tail
    shown = last_lines(lines, min(_TAIL_BYTES, page.room - 300) // (3 if errors else 1))
    # The output often ends with advice that has pushed the cause out of sight.
    first = next((x for x in lines if _SOUNDS_WRONG.search(x.text)), None)
    if first and first not in shown and not errors:
        page.add("the first line that speaks of an error:", output_line(first))
    page.add("output:" if shown else "it printed nothing", *map(output_line, shown))


def severity_counts(diagnostics: Sequence[Diagnostic]) -> str:
    numbers = {x: sum(each.severity is x for each in diagnostics) for x in Severity}
    return ", ".join(count(number, severity) for severity, number in numbers.items() if number)


def add_diagnostics(
    page: Page, diagnostics: Sequence[Diagnostic], excerpts: Sequence[Excerpt]
) -> None:
    """Add errors, then warnings. A line is quoted under the first diagnostic that points to it."""
    quotes = {(x.path, line.number): line for x in excerpts for line in x.lines}
    errors = [each for each in diagnostics if each.severity is Severity.ERROR]
    warnings = [each for each in diagnostics if each.severity is not Severity.ERROR]
    shown = 0
    for each in (*errors[:_MAX_ERRORS], *warnings[:_MAX_WARNINGS]):
        place = ":".join(map(str, filter(None, [page.within(each.file), each.line, each.column])))
        text = clip(each.message, 400) + optional(" [{}]", each.code)
        line = f"  {optional('{}: ', place)}{each.severity}: {text}"
        quote = quotes.pop((each.file, each.line or 0), None)
        if shown and cost(line, quote.text if quote else "") > page.room - 100:
            break
        page.add(line)
        if quote:
            add_line(page, quote)
        shown += 1
    if shown < len(diagnostics):
        page.add(f"… {len(diagnostics) - shown} more, once these are fixed")


def add_line(page: Page, line: SourceLine) -> None:
    page.add(f"{line.anchor}{SEPARATOR}{line.text}", is_source=True)
