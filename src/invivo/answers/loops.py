"""A busy thread's loop as lines: where it is, and which of its variables change."""

from collections.abc import Sequence

from invivo.answers import frames
from invivo.answers.formatting import inline, joined, optional
from invivo.core.text import Page, clip, count
from invivo.core.values import Status
from invivo.targets.api.model import Frame, Loop, LoopKind, Thread, Varying

_WIDTH = 200
_VALUE_WIDTH = 50


def loop_lines(group: Sequence[Thread], page: Page) -> list[str]:
    """The loop of threads that are alike, of which at most one was sampled."""
    if (loop := next((each.loop for each in group if each.loop), None)) is None:
        return []
    details = [_unchanged(loop), _changing(loop), _unknown(loop)]
    if loop.kind is LoopKind.STATEMENT and loop.call:
        details.insert(0, f"it does not return, or is made again by {_quoted(loop.frame, page)}")
    elif loop.kind is LoopKind.STATEMENT and not loop.unchanged:
        details.append(f"all {loop.samples} samples were in it")
    if loop.within:
        details.append(f"it may be started again and again by {_quoted(loop.within, page)}")
    return [f"  {_title(loop, page)}", *(f"      {each}" for each in details if each)]


def _title(loop: Loop, page: Page) -> str:
    samples = f"all {count(loop.samples, 'sample')} over {loop.seconds:.1f} s"
    name = frames.function_name(loop.frame) if loop.frame.is_named else loop.frame.module
    if loop.call:
        return f"{samples} were in a call from {frames.place(loop.call, page)}"
    if loop.kind is LoopKind.STATEMENT:
        verb = "loops without progress" if loop.is_stuck else "loops"
        return f"{verb} at {_quoted(loop.frame, page)}"
    if loop.kind is LoopKind.RECURSION:
        return f"recurses in {name}, in {samples}"
    if loop.kind is LoopKind.MOVING:
        where = frames.place(loop.frame, page)
        return f"no loop of its own was in {samples}; they share only {where}"
    return f"stays in {name or 'one function'} or what it calls, in {samples}"


def _unchanged(loop: Loop) -> str:
    parts: list[str] = []
    for value in loop.unchanged:
        part = f"{value.name} = {clip(inline(value, _VALUE_WIDTH), 2 * _VALUE_WIDTH)}"
        if parts and sum(map(len, parts)) + len(part) > _WIDTH:
            parts.append(f"(+{len(loop.unchanged) - len(parts)} more)")
            break
        parts.append(part)
    return optional(f"unchanged in {loop.compared} samples: {{}}", "   ".join(parts))


def _changing(loop: Loop) -> str:
    def change(each: Varying) -> str:
        name = each.value.name
        if each.first and each.value.status is Status.OK:
            return f"{name} ({each.first.text} → {each.value.text})"
        return f"{name} (comes back to earlier values)" if each.repeats else name

    names = clip(", ".join(map(change, loop.changing)), _WIDTH)
    return optional(f"changing in {loop.seconds:.1f} s: {{}}", names)


def _unknown(loop: Loop) -> str:
    dropped = [each.name for each in loop.unknown if each.status is Status.OPTIMIZED_OUT]
    unread = [each.name for each in loop.unknown if each.name not in dropped]
    return joined(
        "   ",
        optional("optimised out: {}", ", ".join(dropped)),
        optional("not compared: {}", ", ".join(unread)),
    )


def _quoted(frame: Frame, page: Page) -> str:
    return joined("   ", frames.place(frame, page), clip(frame.source, 120))
