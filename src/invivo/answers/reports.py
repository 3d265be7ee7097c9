"""The answer of `run`."""

import heapq

from invivo.answers import traces, waits
from invivo.answers.events import event_gist
from invivo.answers.failures import (
    cause,
    details,
    failure_caveats,
    in_brief,
    is_a_hang,
    threads_shown,
)
from invivo.answers.formatting import command_line, last_lines, optional, output_line
from invivo.answers.probes import table
from invivo.answers.tests import add_failed_tests, failed_summary, passed_summary, problem_lines
from invivo.core.text import Page, clip, cost, count, render, size
from invivo.diagnose.hangs import graph_of
from invivo.targets.api.model import Failure, FailureKind, Thread, WaitKind
from invivo.targets.api.report import Outcome, Report
from invivo.targets.api.tracing import TraceSummary

_OTHER_FAILURES = 5
_PROBE_ROWS = 30
_TRACED_ROWS, _CALLS, _VALUE_WIDTH = 10, 30, 80
# Output says little once a crash is explained, and is all there is when nothing is.
_TAIL_OF_A_FAILURE = 400
_TAIL_OF_PASSED_TESTS = 1000
_TAIL_OTHERWISE = 3000
_STUCK = WaitKind.LOCK, WaitKind.EVENT, WaitKind.WRITE, WaitKind.FILE_LOCK
_ADVICE = {
    "input": 'pass `stdin`; "" gives end of input',
    "blocked": "if it is a server, start it with `launch`",
    "busy": "if it only needs longer, raise `timeout_s`; a server is for `launch`",
}


def headline(report: Report) -> str:
    first = next(iter(report.failures), None)
    if report.outcome is Outcome.HUNG:
        text = f"hung: {cause(first) if first else 'no end'} (ended after {report.seconds:g} s)"
    elif report.outcome is Outcome.FAILED:
        text = f"failed: {failed_summary(report)}"
    elif report.outcome is Outcome.CRASHED and first:
        text = f"crashed: {cause(first)}"
    else:
        text = f"exited: status {report.exit_status} after {report.seconds:.2f} s"
        if report.tests:
            text += f", {passed_summary(report.tests)}"
    if report.times == 1:
        return text
    if report.has_passed:
        return f"{text}; all {report.times:,} runs passed"
    return f"{text}   in run {report.number:,} of {report.times:,}"


@render.register
def add_report(report: Report, page: Page, prefix: str = "") -> None:
    first = next(iter(report.failures), None)
    advice = _ADVICE.get(first.identity) if first and first.kind is FailureKind.HANG else None
    if first and not all(map(_may_serve, first.threads[:1])):
        advice = None
    if first and any(each.loop and each.loop.is_stuck for each in first.threads[:1]):
        advice = None
    caveats = failure_caveats(first) if first else ()
    page.add_notes([*caveats, *report.notes, *([advice] if advice else [])])
    page.add_notes(traces.trace_notes(report.trace) if report.trace else ())
    stored = optional("   report {} with dump" if report.has_dump else "   report {}", report.id)
    page.add(f"{prefix}{headline(report)}{stored}")
    # The reader knows a failure that repeats, and asked for what the probes saw.
    if report.repeats:
        _add_observations(report, page)
        page.add(f"the failure, as in {report.repeats}:")
    _add_failures(report, page)
    if child := report.failed_child:
        page.add(f"  the child process {command_line(child.command)} {child.ending}")
    if not report.repeats:
        _add_observations(report, page)
    if _tests_say_it_all(report):
        return
    is_explained = first or report.probes or report.trace
    room = _TAIL_OF_PASSED_TESTS if report.tests and report.has_passed else _TAIL_OTHERWISE
    room = min(_TAIL_OF_A_FAILURE if is_explained else room, page.room - 100)
    shown = last_lines(report.output_tail, room)
    if shown:
        cut = report.output_cut or len(shown) < len(report.output_tail)
        rest = f" (the end of {size(report.output_bytes)}; more with `events`)" if cut else ""
        page.add(f"output{rest}:", *map(output_line, shown))


def _may_serve(thread: Thread) -> bool:
    """Whether it waits as a server does for requests."""
    wait = thread.wait
    return not (thread.died_of or (wait and (wait.kind in _STUCK or wait.processes)))


def _add_observations(report: Report, page: Page) -> None:
    for log in report.probes:
        page.add(*table(log, page, max(_PROBE_ROWS // len(report.probes), 6)))
    if report.last_events:
        page.add("last events:")
        page.add(*(f"  {clip(event_gist(x, _VALUE_WIDTH), 400)}" for x in report.last_events))
    if report.trace:
        _add_trace(report, report.trace, page)


def _add_failures(report: Report, page: Page) -> None:
    tests, is_about_tests = report.tests, report.outcome is Outcome.FAILED
    problems = problem_lines(report)
    if is_about_tests or not report.failures:
        page.add(*problems)
    elif tests and report.has_passed:
        page.add(f"but on the way: {in_brief(report.failures[0], page)}")
    else:
        if report.outcome is Outcome.EXITED:
            page.add(f"but on the way: {cause(report.failures[0])}")
        page.add(*details(report.failures[0], page))
        if is_a_hang(hang := report.failures[0]):
            shown = set(map(id, threads_shown(hang)))
            rest = [each for each in hang.threads if id(each) not in shown]
            page.add(*waits.rest_in_brief(rest, graph_of(hang), page, report.id or ""))
        if tests and report.outcome is not Outcome.EXITED:
            page.add("; ".join([passed_summary(tests), *problems]))
    if report.failures:
        add_failed_tests(report, page, is_first_shown=not is_about_tests)
    others = [(number, x) for number, x in enumerate(report.failures[1:], 2) if x.test is None]
    for number, other in others[:_OTHER_FAILURES]:
        page.add(_other_failure(other, report.id and f"{report.id}.{number}", page))
    if len(others) > _OTHER_FAILURES:
        page.add(f"and {count(len(others) - _OTHER_FAILURES, 'more failure')}")
    is_hidden = is_about_tests and report.exit_status == 0
    if is_hidden or (report.outcome is Outcome.CRASHED and report.exit_status is not None):
        page.add(f"the command {report.ending}")


def _tests_say_it_all(report: Report) -> bool:
    """Whether the output would only repeat the test failures that are shown already."""
    if report.outcome is not Outcome.FAILED or report.tests is None or report.tests.problems:
        return False
    return all(x.test and (x.test.message or x.test.error or x.message) for x in report.failures)


def _add_trace(report: Report, trace: TraceSummary, page: Page) -> None:
    page.add(f"trace: {traces.totals(trace)}", *traces.table(trace, _TRACED_ROWS))
    shown = {each.call.id for each in report.last_events if each.call}
    if not report.last_events and trace.calls:
        first = heapq.nsmallest(_CALLS, trace.calls, key=lambda each: each.started)
        width = _VALUE_WIDTH * (4 if len(first) < 8 else 1)
        # The notable calls and the output need their room too.
        room = page.room - (800 if len(first) == len(trace.calls) else 1800)
        while cost(*(lines := traces.tree(first, width))) > room and len(first) > 1:
            first.pop()
        page.add("calls:", *lines)
        shown = {each.id for each in first}
    for title, calls in traces.notable([x for x in trace.calls if x.id not in shown], trace):
        page.add(f"{title}:", *(f"  {clip(traces.call_line(x, _VALUE_WIDTH), 250)}" for x in calls))
        shown.update(each.id for each in calls)
    if (rest := len(trace.calls) - len(shown)) > 0:
        page.add(f"  … {rest:,} more in `events` with target={report.id or report.pid}")
    if (unkept := trace.recorded - len(trace.calls)) > 0:
        kept = "its first, last, slowest and failing calls"
        page.add(f"  ({count(unkept, 'call')} did not fit in the report, which keeps {kept})")


def _other_failure(failure: Failure, address: str | None, page: Page) -> str:
    has_values = any(x.variables for thread in failure.threads[:1] for x in thread.frames)
    line = f"also: {in_brief(failure, page)}"
    return f"{line}   report {address}" if address and has_values else line
