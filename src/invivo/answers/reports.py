"""The answers of `run` and `verify`."""

from invivo.answers import traces
from invivo.answers.diagnostics import add_causes
from invivo.answers.events import event_gist
from invivo.answers.failures import cause, details, failure_caveats, in_brief
from invivo.answers.output import last_lines, output_line
from invivo.answers.probes import table
from invivo.answers.spelling import command_line
from invivo.answers.traces import totals, trace_notes
from invivo.core.text import Page, clip, cost, count, render, size
from invivo.diagnose.verify import Verdict, Verification
from invivo.targets.model import Failure, FailureKind, WaitKind
from invivo.targets.report import Outcome, Report
from invivo.targets.tracing import TraceSummary

_OTHER_FAILURES = 5
_TESTS_EXPLAINED = 3
_FRAMES_OF_ANOTHER_TEST = 2
_PROBE_ROWS = 30
_TRACED_ROWS, _CALLS, _VALUE_WIDTH = 10, 30, 80
# Output says little once a crash is explained, and is all there is when nothing is.
_TAIL_OF_A_FAILURE = 400
_TAIL_OTHERWISE = 3000
_ADVICE = {
    "input": 'pass `stdin`; "" gives end of input',
    "blocked": "if it is a server, start it with `launch`",
    "busy": "if it only needs longer, raise `timeout_s`; a server is for `launch`",
}


def headline(report: Report) -> str:
    first = next(iter(report.failures), None)
    if report.outcome is Outcome.HUNG:
        return f"hung: {cause(first) if first else 'no end'} (ended after {report.seconds:g} s)"
    if report.outcome is not Outcome.EXITED and first:
        return f"{report.outcome}: {cause(first)}"
    return f"exited: status {report.exit_status} after {report.seconds:.2f} s"


@render.register
def _(result: Report, page: Page) -> None:
    _add_report(result, page, "")


@render.register
def _(result: Verification, page: Page) -> None:
    page.add_notes(result.notes)
    run = result.run
    if run is None:
        page.add(f"{result.verdict}: {result.problem}")
    elif result.verdict is Verdict.BUILD_FAILED:
        page.add(f"build_failed: {command_line(run.command)} {run.ending}")
        add_causes(page, run, result.diagnostics, result.excerpts)
    else:
        page.add(f"{result.verdict}: {_judgement(result)}")
        if result.verdict is not Verdict.FIXED:
            _add_report(run, page, "now ")


def _judgement(result: Verification) -> str:
    original = result.original
    text = {
        Verdict.FIXED: f"the run of {original} now exits with status 0",
        Verdict.SAME_FAILURE: f"the run of {original} still fails in the same way",
        Verdict.DIFFERENT_FAILURE: f"the run of {original} now fails in another way",
    }[result.verdict]
    if result.expected_seen is not None:
        text += f"; the expected text {'appears' if result.expected_seen else 'is missing'}"
    if (total := sum(result.counts.values())) > 1:
        words = {Verdict.FIXED: "passed"}
        counts = (f"{number} {words.get(each, each)}" for each, number in result.counts.items())
        text += f" ({count(total, 'run')}: {', '.join(counts)})"
    return text


def _add_report(report: Report, page: Page, prefix: str) -> None:
    first = next(iter(report.failures), None)
    advice = _ADVICE.get(first.identity) if first and first.kind is FailureKind.HANG else None
    if first and any(x.wait and x.wait.kind is WaitKind.LOCK for x in first.threads[:1]):
        advice = None
    page.add_notes(
        [*(failure_caveats(first) if first else ()), *report.notes, *filter(None, [advice])]
    )
    page.add_notes(trace_notes(report.trace) if report.trace else ())
    stored = f"   report {report.id}" + " with dump" * report.has_dump if report.id else ""
    page.add(f"{prefix}{headline(report)}{stored}")
    if first:
        if report.outcome is Outcome.EXITED:
            page.add(f"but on the way: {cause(first)}")
        page.add(*details(first, page))
        others = report.failures[1:]
        explained = {_origin(first)}
        for number, other in enumerate(others[:_OTHER_FAILURES], 2):
            # A test stands by itself, so it is explained too, unless it fails where one above does.
            is_new = other.kind is FailureKind.TEST and _origin(other) not in explained
            in_full = is_new and len(explained) < _TESTS_EXPLAINED
            explained |= {_origin(other)} if in_full else set()
            page.add(*_other_failure(other, report.id and f"{report.id}.{number}", in_full, page))
        if len(others) > _OTHER_FAILURES:
            page.add(f"and {count(len(others) - _OTHER_FAILURES, 'more failure')}")
        if report.outcome is Outcome.CRASHED and report.exit_status is not None:
            page.add(f"the command {report.ending}")
    if child := report.failed_child:
        page.add(f"  the child process {command_line(child.command)} {child.ending}")
    for log in report.probes:
        page.add(*table(log, page, max(_PROBE_ROWS // len(report.probes), 6)))
    if report.last_events:
        page.add("last events:")
        page.add(*(f"  {clip(event_gist(x, _VALUE_WIDTH), 400)}" for x in report.last_events))
    if report.trace:
        _add_trace(report, report.trace, page)
    is_explained = first or report.probes or report.trace
    room = min(_TAIL_OF_A_FAILURE if is_explained else _TAIL_OTHERWISE, page.room - 100)
    shown = last_lines(report.output_tail, room)
    if shown:
        cut = report.output_cut or len(shown) < len(report.output_tail)
        rest = f" (the end of {size(report.output_bytes)}; more with `events`)" if cut else ""
        page.add(f"output{rest}:", *map(output_line, shown))


def _add_trace(report: Report, trace: TraceSummary, page: Page) -> None:
    page.add(f"trace: {totals(trace)}", *traces.table(trace, _TRACED_ROWS))
    shown = sum(each.call is not None for each in report.last_events)
    if not report.last_events and trace.calls:
        first = sorted(trace.calls, key=lambda each: each.started)[:_CALLS]
        width = _VALUE_WIDTH * (4 if len(first) < 8 else 1)
        # The output needs its room too.
        while cost(*(lines := traces.tree(first, width))) > page.room - 800 and len(first) > 1:
            first.pop()
        page.add("calls:", *lines)
        shown = len(first)
    if shown < trace.recorded:
        page.add(f"  … {trace.recorded - shown:,} more in `events` with target={report.pid}")


def _origin(failure: Failure) -> object:
    return tuple((x.file, x.line) for thread in failure.threads[:1] for x in thread.user_frames[:1])


def _other_failure(
    failure: Failure, address: str | None, is_explained: bool, page: Page
) -> list[str]:
    head = f"also: {clip(cause(failure), 300) if is_explained else in_brief(failure, page)}"
    has_values = any(x.variables for thread in failure.threads[:1] for x in thread.frames)
    head += f"   report {address}" * bool(address and has_values)
    return [head, *(details(failure, page, _FRAMES_OF_ANOTHER_TEST) if is_explained else ())]
