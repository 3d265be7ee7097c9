"""Calls, one a line or as a tree, and the answer of `trace`."""

import heapq
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from invivo.answers.formatting import inline, joined, optional
from invivo.core.calls import Call, Ending
from invivo.core.text import Page, clip, count, render
from invivo.core.values import Kind, Status, Value
from invivo.targets.api.tracing import ENGINES_JOINT, TracedFunction, TraceSummary

_ROWS, _IDLE_NAMES = 25, 12
_DEEPEST_INDENT = 10
_NOTABLE = 2
# A call is slow if it takes this many times its function's p90, and at least this long.
_SLOW_FACTOR, _SLOW_S = 10, 0.005


@dataclass(frozen=True)
class Exported:
    """The file that a trace was exported to, and the number of calls in it."""

    path: str
    calls: int


@dataclass(frozen=True)
class Traced:
    """The result of `trace`. Later calls are the `events` after `cursor`."""

    target: str
    trace: TraceSummary
    cursor: str
    exported: Exported | None = None


@render.register
def _(result: Traced, page: Page) -> None:
    trace = result.trace
    page.add_notes(trace_notes(trace))
    if trace.is_active:
        active = [each for each in trace.functions if each.engine]
        names = (x for each in active for x in each.engine.split(ENGINES_JOINT))
        engines = ENGINES_JOINT.join(dict.fromkeys(names))
        head = f"tracing: {count(len(active), 'function')} in {result.target}"
        page.add(head + optional(" with {}", engines))
        page.add(f"calls come to `events`: cursor={result.cursor}")
    else:
        page.add(f"trace ended: {totals(trace)} in {trace.seconds:.3g} s")
    if exported := result.exported:
        page.add(f"exported {count(exported.calls, 'call')} to {page.path(exported.path)}")
    page.add(*table(trace))


def trace_notes(trace: TraceSummary) -> list[str]:
    names = clip(", ".join(trace.pending), 200)
    if not names:
        return list(trace.notes)
    waiting = "nothing that is loaded matches {} yet" if trace.is_active else "nothing matched {}"
    hint = "; in a library, write `module.function`, or `libname!function` for machine code"
    return [waiting.format(names) + hint, *trace.notes]


def totals(trace: TraceSummary) -> str:
    text = count(sum(each.calls for each in trace.functions), "call")
    dropped = sum(each.dropped for each in trace.functions)
    return text + optional(" ({:,} counted but dropped past the limits)", dropped)


def table(trace: TraceSummary, most: int = _ROWS) -> list[str]:
    called = [each for each in trace.functions if each.calls]
    idle = [each.function for each in trace.functions if not each.calls]
    lines = [_row(each, trace.is_active) for each in called[:most]]
    if len(called) > most:
        lines.append(f"  … and {count(len(called) - most, 'more function')}")
    if idle:
        more = f" and {len(idle) - _IDLE_NAMES} more" if len(idle) > _IDLE_NAMES else ""
        head = "not called yet" if trace.is_active else "not called"
        lines.append(f"  {head}: {clip(', '.join(idle[:_IDLE_NAMES]), 600)}{more}")
    return lines


def notable(calls: Sequence[Call], trace: TraceSummary) -> Iterator[tuple[str, list[Call]]]:
    """The first of these calls that threw, and those that took far longer than is usual."""
    if threw := [each for each in calls if each.outcome is Ending.EXCEPTION]:
        yield "calls that threw", threw[:_NOTABLE]
    usual = {each.function: each.p90 or 0 for each in trace.functions}
    slow = (
        each
        for each in calls
        if each.outcome is Ending.RETURNED
        and (each.seconds or 0) > max(_SLOW_FACTOR * usual.get(each.function, 0), _SLOW_S)
    )
    if slowest := heapq.nlargest(_NOTABLE, slow, key=lambda each: each.seconds or 0):
        yield "slowest calls", slowest


def call_line(call: Call, width: int) -> str:
    """A call on one line, with about `width` characters for each value."""
    arguments = ", ".join(_argument(each, width) for each in call.arguments)
    line = f"{clip(call.function, 200)}({arguments})"
    if call.outcome is Ending.EXCEPTION:
        line += f" threw {call.exception}"
        if call.message:
            line += f": {inline(Value(kind=Kind.TEXT, text=call.message), width)}"
    elif call.outcome is Ending.INCOMPLETE:
        line += " incomplete"
    elif call.result:
        line += f" → {inline(call.result, width)}"
    line += optional(" ({})", call.meaning)
    if call.is_read_at_end and call.arguments:
        line += " (arguments as it left them)"
    took = "" if call.seconds is None else duration(call.seconds)
    yields = count(call.yields, "yield") if call.yields else ""
    return joined("   ", line, took, yields, optional("from {}", caller_of(call)))


def caller_of(call: Call) -> str:
    caller = call.caller
    if caller is None:
        return ""
    if caller.file:
        return f"{os.path.basename(caller.file)}:{caller.line}"
    return clip(caller.function, 80)


def tree(calls: Sequence[Call], width: int) -> list[str]:
    """The calls of each thread in the order of their starts, indented under their parents."""
    threads: dict[tuple[int, int], list[Call]] = {}
    for call in sorted(calls, key=lambda each: each.started):
        threads.setdefault((call.pid, call.thread), []).append(call)
    parents = {each.id: each.parent for each in calls}

    def depth(call: Call) -> int:
        above, level = call.parent, 0
        while above in parents and level < _DEEPEST_INDENT:
            above, level = parents[above], level + 1
        return level

    lines = []
    for (_pid, thread), own in threads.items():
        if len(threads) > 1:
            lines.append(f"  thread {thread}")
        lines += [f"  {'  ' * depth(each)}{call_line(each, width)}" for each in own]
    return lines


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= scale:
            amount = seconds / scale
            return f"{amount:.{1 if amount < 10 else 0}f} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def _argument(value: Value, width: int) -> str:
    if value.name == "..." and value.status is Status.UNSUPPORTED:
        return "…"
    return f"{value.name}={inline(value, width)}" if value.name else inline(value, width)


def _row(function: TracedFunction, is_active: bool) -> str:
    counts = [
        count(function.calls, "call"),
        count(function.exceptions, "exception") if function.exceptions else "",
        optional("{:,} under way" if is_active else "{:,} incomplete", function.incomplete),
        optional("{:,} dropped", function.dropped),
    ]
    parts = [f"  {clip(function.function, 120)}: {joined(', ', *counts)}"]
    times = {"p50": function.p50, "p90": function.p90, "p99": function.p99, "max": function.longest}
    if known := [f"{name} {duration(x)}" for name, x in times.items() if x is not None]:
        if function.calls - function.incomplete > 1:
            parts += known
        parts.append(f"total {duration(function.total)}")
    if function.is_partial:
        parts.append("(partial: later calls cost too much to trace)")
    elif not function.engine:
        parts.append("(no longer traced)")
    return "   ".join(parts)
