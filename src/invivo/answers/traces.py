"""Calls, one a line or as a tree, and the answer of `trace`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from invivo.answers.formatting import inline
from invivo.core.calls import Call, Ending
from invivo.core.text import Page, clip, count, render
from invivo.core.values import Kind, Status, Value
from invivo.targets.api.tracing import TracedFunction, TraceSummary

_ROWS, _IDLE_NAMES = 25, 12
_DEEPEST_INDENT = 10


@dataclass(frozen=True)
class Exported:
    path: str
    calls: int


@dataclass(frozen=True)
class Traced:
    """The calls since this answer are the `events` after `cursor`."""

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
        engines = " and ".join(dict.fromkeys(each.engine for each in active))
        head = f"tracing: {count(len(active), 'function')} in {result.target}"
        page.add(
            head + f" with {engines}" * bool(engines),
            f"calls come to `events`: cursor={result.cursor}",
        )
    else:
        page.add(f"trace ended: {totals(trace)} in {trace.seconds:.3g} s")
    if exported := result.exported:
        page.add(f"exported {count(exported.calls, 'call')} to {page.path(exported.path)}")
    page.add(*table(trace))


def trace_notes(trace: TraceSummary) -> list[str]:
    names = clip(", ".join(trace.pending), 200)
    waiting = (
        f"nothing that is loaded matches {names} yet"
        if trace.is_active
        else f"nothing matched {names}"
    )
    hint = "; in a library, write `module.function`, or `libname!function` for machine code"
    return [*[waiting + hint] * bool(names), *trace.notes]


def totals(trace: TraceSummary) -> str:
    text = count(sum(each.calls for each in trace.functions), "call")
    dropped = sum(each.dropped for each in trace.functions)
    return text + f" ({dropped:,} counted but dropped past the limits)" * bool(dropped)


def table(trace: TraceSummary, most: int = _ROWS) -> list[str]:
    called = [each for each in trace.functions if each.calls]
    idle = [each.function for each in trace.functions if not each.calls]
    lines = [_row(each, trace.is_active) for each in called[:most]]
    lines += [f"  … and {count(len(called) - most, 'more function')}"] * (len(called) > most)
    if idle:
        more = f" and {len(idle) - _IDLE_NAMES} more" * (len(idle) > _IDLE_NAMES)
        head = "not called yet" if trace.is_active else "not called"
        lines.append(f"  {head}: {clip(', '.join(idle[:_IDLE_NAMES]), 600)}{more}")
    return lines


def call_line(call: Call, width: int) -> str:
    """Each value gets about `width` characters."""
    arguments = ", ".join(_argument(each, width) for each in call.arguments)
    line = f"{clip(call.function, 200)}({arguments})"
    if call.outcome is Ending.EXCEPTION:
        line += (
            f" threw {call.exception}"
            + f": {inline(Value(kind=Kind.TEXT, text=call.message), width)}" * bool(call.message)
        )
    elif call.outcome is Ending.INCOMPLETE:
        line += " incomplete"
    elif call.result:
        line += f" → {inline(call.result, width)}"
    parts = [
        line + f" ({call.meaning})" * bool(call.meaning),
        "" if call.seconds is None else duration(call.seconds),
        count(call.yields, "yield") * bool(call.yields),
        f"from {caller_of(call)}" * bool(caller_of(call)),
    ]
    return "   ".join(filter(None, parts))


def caller_of(call: Call) -> str:
    caller = call.caller
    if caller is None:
        return ""
    return (
        f"{os.path.basename(caller.file)}:{caller.line}"
        if caller.file
        else clip(caller.function, 80)
    )


def tree(calls: Sequence[Call], width: int) -> list[str]:
    """In the order of their starts, each thread by itself."""
    threads: dict[tuple[int, int], list[Call]] = {}
    for call in sorted(calls, key=lambda each: each.started):
        threads.setdefault((call.pid, call.thread), []).append(call)
    parents, lines = {each.id: each.parent for each in calls}, []

    def depth(call: Call) -> int:
        above, level = call.parent, 0
        while above in parents and level < _DEEPEST_INDENT:
            above, level = parents[above], level + 1
        return level

    for (_pid, thread), own in threads.items():
        lines += [f"  thread {thread}"] * (len(threads) > 1)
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
        count(function.exceptions, "exception") * bool(function.exceptions),
        f"{function.incomplete:,} {'under way' if is_active else 'incomplete'}"
        * bool(function.incomplete),
        f"{function.dropped:,} dropped" * bool(function.dropped),
    ]
    times = {"p50": function.p50, "p90": function.p90, "p99": function.p99, "max": function.longest}
    spelt = [f"{name} {duration(each)}" for name, each in times.items() if each is not None]
    if spelt:
        spelt = [
            *spelt * (function.calls - function.incomplete > 1),
            f"total {duration(function.total)}",
        ]
    line = f"  {clip(function.function, 120)}: {', '.join(filter(None, counts))}"
    return "   ".join([line, *spelt, *["(no longer traced)"] * (not function.engine)])
