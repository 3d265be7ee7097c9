"""A hang as lines: the threads that cause it, those that wait for them, and the rest in brief."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from invivo.answers import frames, loops
from invivo.answers.formatting import command_line, joined, optional
from invivo.core.text import Page, clip, count
from invivo.core.values import Value
from invivo.diagnose.hangs import counted, title
from invivo.targets.api.model import Frame, Thread, Wait, WaitKind
from invivo.targets.common.wait_graph import (
    MAX_EXPLAINED,
    Explanation,
    Shape,
    WaitGraph,
    grouped,
    is_idle,
)

# The room for a place and its callers, and for those of a thread that explains nothing.
_PLACES, _ASIDE = 200, 80
_IN_A_CYCLE = 12
_OWNERS = 3
_CALLERS = 3
_IDS = 4
# The fields of these say nothing that the waits do not.
_OPAQUE = re.compile(
    r"(?:const )?(?:pthread_\w+_t|[\w:]*JoinHandle|std::(?:__1::)?"
    r"(?:\w*mutex|lock_guard|\w+_lock|j?thread|condition_variable\w*))\b(?!::)"
)


def shown_groups(found: Explanation) -> tuple[list[list[Thread]], list[list[Thread]]]:
    """The causes and the waiters that an answer has room for, with those alike together."""
    if found.shape in (Shape.DEADLOCK, Shape.CYCLE) and len(found.causes) <= _IN_A_CYCLE:
        return [[each] for each in found.causes], []
    return grouped(found.causes)[:MAX_EXPLAINED], grouped(found.waiters)[:MAX_EXPLAINED]


def shown_threads(found: Explanation) -> list[Thread]:
    return [each for groups in shown_groups(found) for group in groups for each in group]


def explanation_lines(found: Explanation, graph: WaitGraph, page: Page) -> list[str]:
    causes, waiters = shown_groups(found)
    holds = _held_locks(found)
    most, with_values = {1: (8, 3), 2: (4, 2)}.get(len(causes), (3, 1))
    lines = []
    named: set[int | None] = set()
    for group in causes:
        first = _without_locks(group[0])
        doing = activity_of(group, graph, names_owners=not holds.get(_awaited(first)))
        held = optional("holds {},", holds.get((first.pid, first.id)) if len(group) == 1 else "")
        stack = frames.user_stack(first, page, most, with_values)
        name = group_title(group, graph, with_command=first.pid not in named)
        named.add(first.pid)
        head = joined(" ", name, held, doing, _inside(first))
        # The head has taken the place of the stack's own `(inside …)`.
        stack = [*loops.loop_lines(group, page), *stack[bool(frames.called_into(first)) :]]
        lines += [f"  {head}", *(f"  {each}" for each in stack)]
    for group in waiters:
        lines.append(f"  {group_line(group, graph, page)}")
        lines += [f"  {each}" for each in loops.loop_lines(group, page)]
        own = _without_locks(group[0]).user_frames[: group[0].has_user_code]
        values = (frames.values_line(each, only_named=True) for each in own)
        lines += [f"        {each}" for each in values if each]
    return lines


def inferred_notes(threads: Sequence[Thread]) -> Iterator[str]:
    by_source: dict[tuple[str, bool], dict[str, None]] = {}
    for wait in (x.wait for x in threads if x.wait and x.wait.inferred and x.wait.owners):
        is_a_lock = wait.kind is WaitKind.LOCK
        # Any other open wait says "probably" in its own line.
        if is_a_lock or not wait.is_open:
            by_source.setdefault((wait.inferred, is_a_lock), {})[wait.what] = None
    for (source, is_a_lock), names in by_source.items():
        subject = "the owners of {} are" if len(names) > 1 else "the owner of {} is"
        subject = subject if is_a_lock else "who ends the wait for {} is"
        yield f"{subject.format(clip(' and '.join(names), 100))} inferred from {source}"


def rest_in_brief(
    threads: Sequence[Thread], graph: WaitGraph, page: Page, address: str
) -> list[str]:
    """One line for each of the first few groups that are in the user's code, and the idle ones."""
    groups = grouped(x for x in threads if x.has_user_code and not is_idle(x))
    lines = [group_line(each, graph, page, is_aside=True) for each in groups[:MAX_EXPLAINED]]
    if more := [each for group in groups[MAX_EXPLAINED:] for each in group]:
        lines.append(f"(and {counted(more)}{optional(': `inspect` {}', address)})")
    return lines + idle_lines(list(filter(is_idle, threads)), page)


def idle_lines(threads: Sequence[Thread], page: Page) -> list[str]:
    """All idle threads as one line, with the place if they share one."""
    if not threads:
        return []
    places = {frames.place(x.user_frames[0], page) for x in threads if x.has_user_code}
    is_shared = len(places) == 1 and all(each.has_user_code for each in threads)
    where = f" in {places.pop()}" if is_shared else ""
    return [f"{counted(threads)} idle{where} ({_ids(threads)})"]


def group_line(
    group: Sequence[Thread], graph: WaitGraph, page: Page, is_aside: bool = False
) -> str:
    """Threads that are alike, with their place and its callers."""
    first = group[0]
    own = first.user_frames
    if not first.has_user_code:
        own = own[-1:] if first.wait else own[:1]
    places = [frames.place(each, page) for each in own[:_CALLERS]]
    while len(places) > 1 and len(" < ".join(places)) > (_ASIDE if is_aside else _PLACES):
        places.pop()
    path = " < ".join([*places, "…"] if len(own) > len(places) else places)
    doing = activity_of(group, graph)
    doing = joined(", ", doing, cpu_of(group))
    head = joined(" ", group_title(group, graph), doing, _inside(first))
    return joined("   ", head, path or first.partial)


def group_title(group: Sequence[Thread], graph: WaitGraph, with_command: bool = False) -> str:
    first = group[0]
    name = title(first)
    if len(group) > 1 or first.unlisted:
        name = f"{counted(group)} ({_ids(group)})"
    pids = {each.pid for each in group}
    if pids == {graph.main.pid}:
        return name
    if len(pids) > 1:
        return f"{name} of {count(len(pids), 'process', 'processes')}"
    is_the_process = len(group) == 1 and first.id == first.pid
    process = f"process {first.pid}"
    if first.command and (with_command or is_the_process):
        program, *arguments = first.command
        process += f" ({command_line([os.path.basename(program), *arguments], 50)})"
    return process if is_the_process else f"{name} of {process}"


def cpu_of(group: Sequence[Thread]) -> str:
    cpu = sum(each.cpu_percent or 0 for each in group)
    return f"cpu {cpu:.0f}%" if cpu >= 1 else ""


def activity_of(group: Sequence[Thread], graph: WaitGraph, names_owners: bool = True) -> str:
    """What threads that are alike are doing."""
    first = group[0]
    if first.wait and len(group) > 1:
        waits = [each.wait for each in group if each.wait]
        owners = dict.fromkeys(owner for each in waits for owner in each.owners)
        processes = tuple(dict.fromkeys(pid for each in waits for pid in each.processes))
        wait = replace(first.wait.with_owners(owners), processes=processes)
        # With no id of its own, a group calls none of its owners "itself".
        first = replace(first, id=-1, wait=wait)
    text = activity(first, graph, names_owners and len({each.pid for each in group}) == 1)
    return re.sub("^waits ", "wait ", text) if len(group) + first.unlisted > 1 else text


def activity(thread: Thread, graph: WaitGraph | None = None, names_owners: bool = True) -> str:
    """What the thread is doing. An owner that is not in the graph has ended."""
    wait = thread.wait
    if thread.died_of:
        return f"died of {thread.died_of}" + optional(": {}", clip(thread.message, 200))
    if wait is None:
        return "running" if thread.cpu_percent is not None else ""
    if wait.kind is WaitKind.IDLE:
        return "idle" + optional(" in {}", wait.what)
    owners = _owners(thread, wait, graph) if names_owners else ""
    limit = ", with a timeout" if wait.has_timeout and not wait.is_a_call else ""
    if wait.is_a_call:
        return f"blocked in {wait.what}" + optional(", waits for {}", owners)
    if wait.kind is WaitKind.THREAD:
        several = wait.what if len(wait.owners) != 1 else f"another {thread.kind}"
        # Without a line of the user's, only `what` says why, as at the program's exit.
        says_why = owners and not thread.has_user_code and not wait.what.startswith("thread")
        why = optional(" ({})", says_why and wait.what)
        return f"waits for {owners or several}{why}{limit}"
    relation = "held by" if wait.kind is WaitKind.LOCK else "from"
    likely = "probably " if wait.is_open else ""
    return f"waits for {wait.what}" + optional(f", {likely}{relation} {{}}", owners) + limit


def _inside(thread: Thread) -> str:
    """The library function that it is in, unless its wait says as much."""
    called, wait = frames.called_into(thread), thread.wait
    is_said = wait is not None and (not wait.is_a_call or wait.what.startswith(called))
    return "" if is_said else optional("(inside {})", called)


def _owners(thread: Thread, wait: Wait, graph: WaitGraph | None) -> str:
    def name(owner: int) -> str:
        if owner == thread.id:
            return "itself"
        if graph is None:
            return str(owner)
        found = graph.find(thread.pid, owner)
        return f"{found.kind} {owner}" if found else f"thread {owner}, which has ended"

    takes_one = wait.any_one or (wait.is_open and wait.kind is not WaitKind.THREAD)
    listed = [graph.find(thread.pid, each) for each in wait.owners] if graph else []
    known = [each for each in listed if each]
    if len(known) == len(wait.owners) > _OWNERS and not wait.processes:
        return ("one of " if takes_one else "") + counted(known)
    names = [name(each) for each in wait.owners[:_OWNERS]]
    for each in wait.processes[: _OWNERS - len(names)]:
        names.append("its own process" if each == thread.pid else f"process {each}")
    if rest := len(wait.owners) + len(wait.processes) - len(names):
        names.append(f"{rest:,} more")
    return joined(" or " if takes_one else " and ", ", ".join(names[:-1]), *names[-1:])


def _held_locks(found: Explanation) -> dict[tuple[int | None, int | None], str]:
    """In a cycle, the lock that each member holds, by the name that it has there."""
    members = {(each.pid, each.id): each for each in found.causes}
    held: dict[tuple[int | None, int | None], str] = {}
    for each in found.causes if found.shape in (Shape.DEADLOCK, Shape.CYCLE) else ():
        wait = each.wait
        if not (wait and wait.kind is WaitKind.LOCK and wait.owner and not wait.other_owners):
            continue
        owner = members.get((each.pid, wait.owner))
        # Two threads that run the same function both wait for `to`, which neither holds.
        is_ambiguous = owner and owner.wait and owner.wait.what == wait.what and not wait.held_as
        if owner and owner is not each and not is_ambiguous:
            held[each.pid, wait.owner] = wait.held_as or wait.what
    return held


def _awaited(thread: Thread) -> tuple[int | None, int | None]:
    is_on_a_lock = thread.wait is not None and thread.wait.kind is WaitKind.LOCK
    return thread.pid, thread.wait.owner if thread.wait and is_on_a_lock else None


def _without_locks(thread: Thread) -> Thread:
    """Leave out the insides of locks, and of the future or queue that the wait describes."""
    is_described = thread.wait is not None and thread.wait.kind is WaitKind.EVENT
    awaited = thread.wait.what.replace(",", " ").split() if thread.wait and is_described else ()

    def says_nothing(value: Value) -> bool:
        return bool(_OPAQUE.match(value.type) or (value.name in awaited and value.children))

    def kept(frame: Frame) -> Frame:
        values = tuple(each for each in frame.variables or () if not says_nothing(each))
        return replace(frame, variables=values) if frame.variables else frame

    return replace(thread, frames=tuple(map(kept, thread.frames)))


def _ids(threads: Sequence[Thread]) -> str:
    ids = [str(each.id) for each in threads[:_IDS]]
    is_cut = len(threads) > _IDS or any(each.unlisted for each in threads)
    return ", ".join([*ids, "…"] if is_cut else ids)
