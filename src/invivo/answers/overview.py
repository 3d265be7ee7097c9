"""The answers of `inspect` for a whole target and for one thread."""

from collections.abc import Sequence
from dataclasses import dataclass

from invivo.answers import frames, loops, waits
from invivo.answers.failed_tests import failed_test_lines, has_only_failed, rerun_line
from invivo.answers.failures import cause, details, failure_caveats, is_a_hang, threads_shown
from invivo.answers.formatting import command_line, joined
from invivo.core.text import Page, count, render, size
from invivo.diagnose import hangs
from invivo.diagnose.folding import Recursion, fold
from invivo.targets.api.model import FailureKind, Frame, Stacks, TargetInfo, Thread
from invivo.targets.common.wait_graph import (
    MAX_EXPLAINED,
    Explanation,
    Shape,
    WaitGraph,
    grouped,
    is_idle,
)

_FRAMES_IN_A_GROUP = 6
_FEWEST_IN_A_POOL = 3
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
    graph = graph_for(result)
    found = chain_of(result, graph)
    explained = threads_shown(failure) if failure else waits.shown_threads(found) if found else []
    ids = {(each.pid, each.id) for each in explained}
    rest = [each for each in stacks.threads if (each.pid, each.id) not in ids]
    # Where all is idle, as in a quiet server, the stacks are all that there is to show.
    idle = list(filter(is_idle, rest)) if explained or not all(map(is_idle, rest)) else []
    groups = grouped(x for x in rest if not (idle and is_idle(x)))
    if result.target.state != "stopped":
        groups.sort(key=lambda each: not each[0].has_user_code)
    groups = groups[result.offset :]
    # Beside the explanation of a hang, the others are of little interest.
    is_explained = bool(found or (failure and is_a_hang(failure))) and not result.offset
    listed = groups[:MAX_EXPLAINED] if is_explained else groups
    shown = [*(explained if found else ()), *(each[0] for each in listed)]
    notes = [*(failure_caveats(failure) if failure else waits.inferred_notes(explained))]
    for each in shown:
        notes += frames.caveats(each.user_frames, any(x.variables for x in each.user_frames))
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
    elif found and not result.offset:
        page.add(hangs.summary(found, graph) + stopped)
        page.add(*waits.explanation_lines(found, graph, page))
        stopped = ""
    page.add(_summary(result, graph) + stopped, *waits.idle_lines(idle, page))
    has_user_code = any(each.has_user_code for each in stacks.threads)

    def group_lines(group: Sequence[Thread]) -> list[str]:
        first = group[0]
        is_a_pool = len(group) + first.unlisted >= _FEWEST_IN_A_POOL and first.has_user_code
        is_aside = has_user_code and (bool(explained) or not first.has_user_code)
        if first.wait and (is_a_pool or is_aside) and not any(each.loop for each in group):
            return [waits.group_line(group, graph, page, is_aside=is_explained)]
        return _group_lines(group, graph, page)

    def more(shown: int) -> str:
        return f"… {count(len(groups) - shown, 'more group')}: offset={result.offset + shown}"

    if page.add_each(listed, group_lines, more) and len(listed) < len(groups):
        page.add(more(len(listed)))


def graph_for(result: Overview) -> WaitGraph:
    stacks = result.stacks
    if stacks.failure and is_a_hang(stacks.failure):
        return hangs.graph_of(stacks.failure)
    return WaitGraph(stacks.threads)


def chain_of(result: Overview, graph: WaitGraph) -> Explanation | None:
    """What leads the answer if nothing has failed. At a stop, the stopped thread does."""
    if result.stacks.failure or not graph.threads or result.target.state == "stopped":
        return None
    found = graph.explain()
    if found.shape is not Shape.ALONE:
        return found
    stuck = next((each for each in graph.threads if each.loop and each.loop.is_stuck), None)
    return graph.explain(stuck) if stuck else None


@render.register
def _(result: ThreadStack, page: Page) -> None:
    thread = result.thread
    page.add_notes([*frames.caveats(thread.frames, values_shown=False), *result.notes])
    title = joined(" ", hangs.title(thread), waits.activity(thread))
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


def _summary(result: Overview, graph: WaitGraph) -> str:
    target, stacks = result.target, result.stacks
    own = [each for each in stacks.threads if each.pid == graph.main.pid]
    facts = [hangs.counted(own)] if own else []
    if stacks.usage:
        if target.state != "running":
            facts.append(target.state)
        facts.append(f"cpu {stacks.usage.cpu_percent:.0f}%")
        facts.append(f"memory {size(stacks.usage.resident_bytes)}")
    kind = target.kind.partition(" with")[0]
    name = f"{kind} {target.address} {command_line(target.command, 80)}"
    return joined(": ", name, ", ".join(facts))


def _group_lines(group: Sequence[Thread], graph: WaitGraph, page: Page) -> list[str]:
    first = group[0]
    doing = joined(", ", waits.activity_of(group, graph), waits.cpu_of(group))
    head = f"{waits.group_title(group, graph)} {doing}".rstrip()
    stack = frames.user_stack(first, page, _FRAMES_IN_A_GROUP, with_values=int(len(group) == 1))
    if stack and frames.called_into(first):
        head += f" {stack.pop(0).strip()}"
    return [head, *loops.loop_lines(group, page), *stack]
