"""A failure as lines: the cause first, then where."""

from collections.abc import Collection, Iterator

from invivo.answers import frames, loops, waits
from invivo.answers.formatting import command_line, optional
from invivo.core.text import Page, clip, count
from invivo.core.values import Value
from invivo.diagnose import hangs
from invivo.diagnose.folding import Recursion, fold
from invivo.targets.api.model import Failure, FailureKind, RelatedStack, Thread

_FRAMES = 8
_FRAMES_WITH_VALUES = 4
_RELATED_FRAMES = 2
_SANITIZER_FRAMES = 16


def cause(failure: Failure) -> str:
    prefix = "deadlock: " if failure.kind is FailureKind.DEADLOCK else ""
    return prefix + failure.summary + optional(": {}", clip(failure.message, 300))


def in_brief(failure: Failure, page: Page) -> str:
    own = failure.threads[0].user_frames if failure.threads else []
    return clip(cause(failure), 200) + (f"   {frames.place(own[0], page)}" if own else "")


def threads_shown(failure: Failure) -> list[Thread]:
    if is_a_hang(failure):
        return waits.shown_threads(hangs.explanation_of(failure))
    return list(failure.threads[:1])


def is_a_hang(failure: Failure) -> bool:
    """Whether it is a hang or a deadlock, and has threads to explain that."""
    return failure.kind in (FailureKind.HANG, FailureKind.DEADLOCK) and bool(failure.threads)


def failure_caveats(failure: Failure) -> Iterator[str]:
    shown = threads_shown(failure)
    yield from waits.inferred_notes(shown if is_a_hang(failure) else ())
    for thread in shown:
        own = thread.user_frames[:_FRAMES]
        yield from frames.caveats(own, values_shown=any(each.variables for each in own))


def details(failure: Failure, page: Page) -> list[str]:
    # Where a hang begins in an ancestor, the child's threads name their process.
    is_of_a_child = failure.command and not failure.root_pid
    lines = [f"  in the child process {command_line(failure.command)}"] if is_of_a_child else []
    if failure.test:
        lines.append(f"  in the test {clip(failure.test.id, 200)}")
    shown: set[Value] = set()
    if is_a_hang(failure):
        return lines + _hang_lines(failure, page) + related_lines(failure, page, shown)
    origins = [each for each in failure.related if each.comes_first]
    for stack in origins:
        lines += _stack_lines(stack, page, shown, _FRAMES, _FRAMES_WITH_VALUES)
    for thread in failure.threads[:1]:
        title = f"{hangs.title(thread)} of {len(failure.threads)}"
        if origins:
            lines.append("  ended the program" + (f" in {title}:" if failure.threads[1:] else ":"))
        elif len(failure.threads) > 1:
            lines.append(f"  {title}")
        if origins:
            lines += [f"  {x}" for x in frames.user_stack(thread, page, _FRAMES // 2, 1, shown)]
        else:
            lines += frames.user_stack(thread, page, _FRAMES, _FRAMES_WITH_VALUES, shown)
    return lines + related_lines(failure, page, shown)


def related_lines(failure: Failure, page: Page, shown: set[Value]) -> list[str]:
    above = {each.variables for thread in failure.threads[:1] for each in thread.frames}
    lines = []
    for stack in (each for each in failure.related if not each.comes_first):
        if failure.kind is FailureKind.SANITIZER:
            # The call that is to blame can be anywhere in it.
            most = _SANITIZER_FRAMES
        else:
            is_machine_code = any(each.address for each in stack.frames)
            most = _FRAMES if is_machine_code else _RELATED_FRAMES
        lines += _stack_lines(stack, page, shown, most, _RELATED_FRAMES, above)
    return lines


def _stack_lines(
    stack: RelatedStack,
    page: Page,
    shown: set[Value],
    most: int,
    with_values: int,
    above: Collection[object] = (),
) -> list[str]:
    own = [each for each in stack.frames if not each.library] or stack.frames[:_RELATED_FRAMES]
    items = fold(own)
    lines = [f"  {stack.title}: {clip(stack.message, 200)}".rstrip()]
    for position, item in enumerate(items[:most]):
        if isinstance(item, Recursion):
            lines.append(f"    {frames.recursion_line(item)}")
            continue
        # Only a frame with variables is worth naming to `inspect`.
        line = frames.frame_line(item, page)
        is_numbered = item.variables or stack.comes_first
        lines.append(f"    {line if is_numbered else line.partition(' ')[2]}")
        has_values = position < with_values and item.variables not in above
        if has_values and (values := frames.values_line(item, shown)):
            lines.append(f"        {values}")
    if len(items) > most > _RELATED_FRAMES:
        lines.append(f"    (and {count(len(items) - most, 'more frame')})")
    return lines


def _hang_lines(failure: Failure, page: Page) -> list[str]:
    found, graph = hangs.explanation_of(failure), hangs.graph_of(failure)
    if len(failure.threads) == 1 and not _has_a_noun(failure):
        stack = frames.user_stack(failure.threads[0], page, _FRAMES, _FRAMES_WITH_VALUES)
        return [*loops.loop_lines(failure.threads, page), *stack]
    return waits.explanation_lines(found, graph, page)


def _has_a_noun(failure: Failure) -> bool:
    """Whether its first thread's wait says more than the summary's `blocked in …`."""
    wait = failure.threads[0].wait
    return wait is not None and (bool(wait.processes) or not wait.is_a_call)
