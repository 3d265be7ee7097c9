"""A report, on the monitor and as a file that needs nothing else."""

import base64
import hashlib
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from invivo.answers import probes, traces
from invivo.answers.differences import DIFF_HEADING
from invivo.answers.events import event_gist
from invivo.answers.failed_tests import error_lines, has_only_failed, rerun_line
from invivo.answers.failures import cause, failure_caveats, threads_shown
from invivo.answers.formatting import command_line, optional
from invivo.answers.frames import recursion_line
from invivo.answers.reports import headline
from invivo.answers.tests import number_failed, problem_lines
from invivo.answers.waits import activity_of, group_title
from invivo.core.policy import Policy
from invivo.core.text import Page, count, size
from invivo.diagnose.excerpts import LINES_AROUND
from invivo.diagnose.folding import Recursion, fold
from invivo.diagnose.hangs import graph_of
from invivo.frontends.monitor import components
from invivo.frontends.monitor.markup import Content, Tag, tag, to_html
from invivo.targets.api.model import Failure, Frame, TestResult
from invivo.targets.api.report import Line, Outcome, Report
from invivo.targets.common.archive import Excerpts
from invivo.targets.common.wait_graph import grouped

_OPEN_FRAMES, _MAX_FRAMES = 3, 200
_MAX_FAILURES, _MAX_ROWS = 50, 500
_MARKED = {"| - ": "div.removed", "| + ": "div.added"}
_MAX_CALLS = 1000
_STYLES = "theme.css", "parts.css"


def tone(report: Report) -> str:
    if report.outcome is Outcome.EXITED:
        return "warn" if report.exit_status or report.failures else "good"
    return "bad"


def article(report: Report, output: Sequence[Line], excerpts: Excerpts, policy: Policy) -> Tag:
    outcome, _, summary = headline(report).partition(": ")
    facts = {
        "Command": command_line(report.command, 2000),
        "Started": time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(report.started)),
        "Took": traces.duration(report.seconds),
        "Process": f"{report.pid}, {report.runtime}",
        "Report": report.id or "not stored",
    }
    page = Page(0, str(policy.workspace))
    failures = report.failures[:_MAX_FAILURES]
    others = sum(each.test is None for each in report.failures)
    left_out = number_failed(report) + others - len(failures)
    has_a_cause = report.outcome in (Outcome.CRASHED, Outcome.HUNG)
    hits = (x for log in report.probes for x in probes.table(log, page, _MAX_ROWS))
    return tag(
        "article.report",
        tag("h1", tag(f"span.badge.{tone(report)}", outcome), " ", summary),
        components.facts(facts),
        components.notes([*report.notes, *problem_lines(report)]),
        [_failure(x, not at and has_a_cause, excerpts, policy) for at, x in enumerate(failures)],
        components.notes([f"and {count(left_out, 'more failure')}"] if left_out else []),
        _listing("Probes", hits),
        _listing("Last events", map(event_gist, report.last_events)),
        _listing("Trace", traces.table(report.trace, _MAX_ROWS) if report.trace else ()),
        _listing("Calls", _call_lines(report)),
        _output(report, output),
    )


def standalone(report: Report, output: Sequence[Line], excerpts: Excerpts, policy: Policy) -> str:
    """The report as one HTML file, with no script and a policy that lets it load nothing."""
    folder = Path(__file__).with_name("static")
    style = "".join((folder / name).read_text("utf-8") for name in _STYLES)
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    main = tag("main", article(report, output, excerpts, policy))
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="generator" content="invivo">'
        '<meta http-equiv="Content-Security-Policy" '
        f"content=\"default-src 'none'; style-src 'sha256-{digest}'\">"
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{to_html(tag('title', headline(report)))}<style>{style}</style></head>"
        f"{to_html(tag('body.standalone', main))}</html>\n"
    )


def _failure(failure: Failure, is_headline: bool, excerpts: Excerpts, policy: Policy) -> Tag:
    stacks: list[Content] = []
    graph = graph_of(failure)
    for group in grouped(threads_shown(failure)):
        thread = group[0]
        title = components.capitalised(f"{group_title(group, graph)} {activity_of(group, graph)}")
        if not has_only_failed(failure):
            stacks.append(tag("h3", title))
        stacks.append(components.loop(group, policy))
        stacks.append(_stack(thread.frames, excerpts, policy, thread.goes_deeper))
        if thread.partial:
            stacks += components.notes([f"partial stack: {thread.partial}"])
    for related in failure.related:
        title = related.title + optional(": {}", related.message)
        stacks += [tag("h3", title), _stack(related.frames, excerpts, policy)]
    if failure.test:
        return _test(failure, failure.test, stacks, policy)
    is_long = "\n" in failure.message or len(failure.message) > 200
    return tag(
        "section",
        None if is_headline else tag("h2", cause(failure)),
        tag("pre.text", failure.message) if is_long else None,
        components.notes(failure_caveats(failure)),
        stacks,
    )


def _test(failure: Failure, test: TestResult, stacks: list[Content], policy: Policy) -> Tag:
    lines = error_lines(test, failure, _MAX_ROWS)
    has_a_diff = lines[:1] == [DIFF_HEADING]
    rows = [
        tag(_MARKED.get(each[:4], "div") if has_a_diff else "div", each.removeprefix("| "))
        for each in lines
    ]
    rerun = rerun_line(failure, Page(0, str(policy.workspace)))
    return tag(
        "section",
        tag("h2", f"{test.id} {test.outcome.verb}"),
        tag("pre.text", rows) if rows else None,
        components.notes(failure_caveats(failure)),
        stacks,
        [tag("p.quiet", each.strip()) for each in rerun],
    )


def _stack(
    frames: Sequence[Frame], excerpts: Excerpts, policy: Policy, is_cut: bool = False
) -> Tag:
    has_own = any(not each.library for each in frames)
    first = [each for each in frames if not each.library][:_OPEN_FRAMES]

    def rows() -> Iterator[Tag]:
        items = fold(frames, is_cut)[:_MAX_FRAMES]
        for is_library, run in groupby(items, lambda x: isinstance(x, Frame) and x.library):
            made = [_frame(each, each in first, excerpts, policy) for each in run]
            if is_library and has_own:
                summary = tag("summary", count(len(made), "library frame"))
                yield tag("details.library", summary, made)
            else:
                yield from made

    return tag("div.stack", rows())


def _frame(frame: Frame | Recursion, is_open: bool, excerpts: Excerpts, policy: Policy) -> Tag:
    if isinstance(frame, Recursion):
        return tag("p.quiet", recursion_line(frame))
    title = components.frame_title(frame, policy)
    if not frame.source and not frame.variables:
        return tag("div.frame", title)
    return tag(
        "details.frame",
        tag("summary", title),
        components.source(frame, _around(frame, excerpts)),
        components.values(frame.variables) if frame.variables else None,
        open=is_open,
    )


def _around(frame: Frame, excerpts: Excerpts) -> dict[int, str]:
    """The stored lines around a frame: only the run knew which literals in the file are secret."""
    line, stored = frame.line or 0, excerpts.get(frame.file, {})
    numbers = range(line - LINES_AROUND, line + LINES_AROUND + 1) if line in stored else ()
    return {each: stored[each] for each in numbers if each in stored}


def _call_lines(report: Report) -> list[str]:
    calls = report.trace.calls if report.trace else ()
    if len(calls) <= _MAX_CALLS:
        return traces.tree(calls, 120)
    first, last = calls[: _MAX_CALLS // 2], calls[-_MAX_CALLS // 2 :]
    between = f"  … {len(calls) - _MAX_CALLS:,} more in `events` with target={report.id}"
    return [*traces.tree(first, 120), between, *traces.tree(last, 120)]


def _listing(title: str, lines: Iterable[str]) -> Tag | None:
    rows = [tag("div", line.replace("\n", "\\n")) for line in lines]
    return tag("section", tag("h2", title), tag("pre.listing", rows, tabindex=0)) if rows else None


def _output(report: Report, output: Sequence[Line]) -> Tag:
    rows = [tag(f"div.{each.stream}", each.text or " ") for each in output]
    if not rows:
        return tag("section", tag("h2", "Output"), tag("p.quiet", "It printed nothing"))
    title = tag("h2", f"Output ({size(report.output_bytes)})")
    return tag("section", title, tag("pre.listing", rows, tabindex=0))
