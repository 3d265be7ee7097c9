"""The answers of `inspect` for a whole target and for one thread."""

from collections.abc import Sequence
from dataclasses import dataclass

from invivo.answers import frames
from invivo.answers.failed_tests import failed_test_lines, has_only_failed, rerun_line
from invivo.answers.failures import cause, details, failure_caveats, threads_shown
from invivo.answers.formatting import command_line, joined
from invivo.core.text import Page, count, render, size
from invivo.diagnose.folding import Recursion, fold, group
from invivo.targets.api.model import FailureKind, Frame, Stacks, TargetInfo, Thread

_FRAMES_IN_A_GROUP = 6
_IDS_IN_A_GROUP = 4
_LINES_OF_A_TEST = 80


@dataclass(frozen=True)
class Overview:
    """The stacks of all threads of a target. `offset` counts groups of threads."""

    target: TargetInfo
    stacks: Stacks
    offset: int = 0


@dataclass(frozen=True)
class ThreadStack:
    """A page of one thread's stack. `thread` has the frames from depth `offset` on."""

    thread: Thread
    offset: int = 0
    next_offset: int | None = None
    stopped_ms: float | None = None
    notes: tuple[str, ...] = ()


@render.register
def _(result: Overview, page: Page) -> None:
    stacks, failure = result.stacks, result.stacks.failure
    explained = {each.id for each in threads_shown(failure)} if failure else set()
    groups = group([each for each in stacks.threads if each.id not in explained])[result.offset :]
    shown_frames = (each for threads in groups for each in threads[0].user_frames)
    notes = [*(failure_caveats(failure) if failure else ()), *frames.caveats(shown_frames, False)]
    page.add_notes([*notes, *stacks.notes])
    stopped = _stopped(stacks.stopped_ms)
    if failure and failure.test and has_only_failed(failure) and not result.offset:
        title, *lines = failed_test_lines(failure, page, _LINES_OF_A_TEST)
        page.add(f"failed: {title}", *lines, *rerun_line(failure, page))
    elif failure and not result.offset:
        prefixes = {FailureKind.DEADLOCK: "", FailureKind.HANG: "hung: "}
        page.add(prefixes.get(failure.kind, "crashed: ") + cause(failure) + stopped)
        page.add(*details(failure, page))
        stopped = ""
    page.add(_summary(result) + stopped)
    page.add_each(
        groups,
        lambda threads: _group_lines(threads, stacks.threads, page),
        lambda n: f"… {count(len(groups) - n, 'more group')}: offset={result.offset + n}",
    )


@render.register
def _(result: ThreadStack, page: Page) -> None:
    thread = result.thread
    page.add_notes([*frames.caveats(thread.frames, values_shown=False), *result.notes])
    title = joined(" ", "thread", frames.thread_title(thread), frames.activity(thread))
    page.add(title + _stopped(result.stopped_ms))
    items = fold(thread.frames, thread.goes_deeper)

    def line(item: Frame | Recursion) -> list[str]:
        if isinstance(item, Frame):
            return [f"  {frames.frame_line(item, page)}"]
        return [f"  {frames.recursion_line(item)}"]

    def rest(shown: int) -> str:
        item = items[shown]
        return f"… more frames: offset={item.index if isinstance(item, Frame) else item.last + 1}"

    if page.add_each(items, line, rest):
        if result.next_offset is not None:
            page.add(f"… more frames: offset={result.next_offset}")
        elif thread.partial:
            page.add(f"  (partial stack: {thread.partial})")


def _stopped(milliseconds: float | None) -> str:
    return "" if milliseconds is None else f"   (stopped {milliseconds:.1f} ms)"


def _summary(result: Overview) -> str:
    target, stacks = result.target, result.stacks
    facts = [count(len(stacks.threads), "thread")] if stacks.threads else []
    if stacks.usage:
        if target.state != "running":
            facts.append(target.state)
        facts.append(f"cpu {stacks.usage.cpu_percent:.0f}%")
        facts.append(f"memory {size(stacks.usage.resident_bytes)}")
    kind = target.kind.partition(" with")[0]
    name = f"{kind} {target.address} {command_line(target.command, 80)}"
    return joined(": ", name, ", ".join(facts))


def _group_lines(threads: Sequence[Thread], everyone: Sequence[Thread], page: Page) -> list[str]:
    first = threads[0]
    if len(threads) == 1:
        title = f"thread {frames.thread_title(first)}"
    else:
        ids = [str(each.id) for each in threads[:_IDS_IN_A_GROUP]]
        more = ", …" if len(threads) > len(ids) else ""
        title = f"{len(threads)} threads ({', '.join(ids)}{more})"
    cpu = sum(each.cpu_percent or 0 for each in threads)
    doing = joined(", ", frames.activity(first, everyone), f"cpu {cpu:.0f}%" if cpu >= 1 else "")
    head = f"{title} {doing}".rstrip()
    stack = frames.user_stack(first, page, _FRAMES_IN_A_GROUP, with_values=0)
    if stack and frames.called_into(first):
        head += f" {stack.pop(0).strip()}"
    return [head, *stack]
