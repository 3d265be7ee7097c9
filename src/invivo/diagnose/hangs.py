"""Turns what the wait graph finds into a failure: its kind, its summary, and the cause first."""

from collections.abc import Sequence
from dataclasses import replace

from invivo.core.text import clip, count
from invivo.targets.api.model import MAX_THREADS, Failure, FailureKind, Thread, WaitKind
from invivo.targets.common.wait_graph import Explanation, Shape, WaitGraph, grouped

# With these, the system saw no thread that is more to blame than the others.
_WITHOUT_A_SUSPECT = ("blocked", "no end")
_LISTED_OF_A_GROUP = 64


def explained(hang: Failure) -> Failure:
    """A run's hang with its cause first. It may turn out to be a deadlock."""
    if not hang.threads:
        return hang
    graph = graph_of(hang)
    suspect = None if hang.identity in _WITHOUT_A_SUSPECT else hang.threads[0]
    found = graph.explain(suspect)
    if found.shape is Shape.ALONE:
        # The graph knows better than the system only of a lock whose owner is not known.
        first = found.causes[0] if _is_on_a_lock(found.causes[0]) else hang.threads[0]
        hang = replace(hang, threads=(first, *(x for x in hang.threads if x is not first)))
        wait = first.wait
        if wait and wait.what and hang.identity == "blocked" and wait.kind is not WaitKind.IDLE:
            doing = "blocked in" if wait.is_a_call else "blocked, waiting for"
            hang = replace(hang, summary=f"{doing} {wait.what}")
        return replace(hang, threads=within_limit(hang.threads, hang.threads[:1]))
    members = set(map(id, found.members))
    threads = [*found.members, *(each for each in hang.threads if id(each) not in members)]
    hang = replace(hang, threads=within_limit(threads, found.members))
    if found.shape is Shape.DEADLOCK:
        return replace(hang, kind=FailureKind.DEADLOCK, summary=summary(found, graph), identity="")
    return hang if suspect else replace(hang, summary=summary(found, graph))


def deadlock_in(threads: Sequence[Thread]) -> Failure | None:
    """The deadlock of a target that is being looked at, if it has one."""
    if not threads or not WaitGraph(threads).deadlocks():
        return None
    hang = Failure(FailureKind.HANG, "", "blocked", pid=threads[0].pid, threads=tuple(threads))
    return explained(hang)


def graph_of(failure: Failure) -> WaitGraph:
    return WaitGraph(failure.threads, failure.root_pid or failure.pid)


def explanation_of(failure: Failure) -> Explanation:
    """What `explained` found. A stored report keeps only the threads, with the cause first."""
    graph = graph_of(failure)
    found, first = graph.explain(), failure.threads[0]
    is_first = found.causes[0] is first and found.shape is not Shape.ALONE
    return found if is_first else graph.explain(first)


def summary(found: Explanation, graph: WaitGraph) -> str:
    causes, first = found.causes, found.causes[0]
    if found.shape is Shape.DEAD_TASK:
        subject = title(first) if len(causes) == 1 else f"{counted(causes)}, as {title(first)},"
        return f"{subject} died of {first.died_of}, which nobody retrieved"
    if found.shape is Shape.ALONE:
        return "busy in a loop that makes no progress"
    if found.shape is Shape.CHAIN:
        awaited = title(first) if len(causes) == 1 else counted(causes)
        if len(causes) == 1 and first.pid != graph.main.pid:
            awaited = f"process {first.pid}"
        if any(each is graph.main for each in found.waiters):
            return f"the main {graph.main.kind} waits for {awaited}"
        verb = "waits" if len(found.waiters) == 1 and not found.waiters[0].unlisted else "wait"
        return f"{counted(found.waiters)} {verb} for {awaited}"
    is_sure = found.shape is Shape.DEADLOCK
    ring, *others = graph.deadlocks() if is_sure else graph.likely_cycles()
    more = f", and {count(len(others), 'more cycle')}" if others else ""
    return _of_a_cycle(ring, is_sure) + more


def _of_a_cycle(ring: Sequence[Thread], is_sure: bool) -> str:
    if len(ring) == 1:
        awaited = "a lock that it holds itself" if _is_on_a_lock(ring[0]) else "itself"
        return f"a {ring[0].kind} {'waits' if is_sure else 'seems to wait'} for {awaited}"
    is_of_processes = len({each.pid for each in ring}) == len(ring)
    members = count(len(ring), "process", "processes") if is_of_processes else counted(ring)
    return f"{members} {'wait' if is_sure else 'seem to wait'} for each other"


def _is_on_a_lock(thread: Thread) -> bool:
    return thread.wait is not None and thread.wait.kind is WaitKind.LOCK


def title(thread: Thread) -> str:
    name = f' "{clip(thread.name, 80)}"' if thread.name else ""
    return f"{thread.kind} {thread.id}{name}"


def counted(threads: Sequence[Thread]) -> str:
    """As in `3 tasks`, or `2 threads and 1 task`."""
    totals: dict[str, int] = {}
    for each in threads:
        totals[each.kind] = totals.get(each.kind, 0) + 1 + each.unlisted
    return " and ".join(count(total, kind) for kind, total in totals.items())


def within_limit(threads: Sequence[Thread], wanted: Sequence[Thread]) -> tuple[Thread, ...]:
    """At most `MAX_THREADS`. Of those that are alike, the later ones are only counted."""
    if len(threads) <= MAX_THREADS:
        return tuple(threads)
    groups = grouped(threads)
    # A chain must stay whole, but many that wait for one owner need not all be listed.
    owners = {(x.pid, y) for x in threads if x.wait for y in x.wait.owners[:_LISTED_OF_A_GROUP]}
    ranked = [
        *wanted[:1],
        *(group[0] for group in groups),
        *(each for each in wanted if (each.pid, each.id) in owners),
        *(each for group in groups for each in group[:_LISTED_OF_A_GROUP]),
    ]
    kept = set([*dict.fromkeys((each.pid, each.id) for each in ranked)][:MAX_THREADS])
    dropped = {(each.pid, each.id) for each in threads} - kept
    unlisted = {
        id(group[0]): sum(1 + x.unlisted for x in group if (x.pid, x.id) in dropped)
        for group in groups
    }
    return tuple(
        _without(replace(each, unlisted=each.unlisted + unlisted.get(id(each), 0)), dropped)
        for each in threads
        if (each.pid, each.id) in kept
    )


def _without(thread: Thread, dropped: set[tuple[int | None, int]]) -> Thread:
    """An owner that is not listed would pass for one that has ended."""
    if thread.wait is None:
        return thread
    owners = [each for each in thread.wait.owners if (thread.pid, each) not in dropped]
    is_open = thread.wait.is_open or (thread.wait.any_one and len(owners) < len(thread.wait.owners))
    return replace(thread, wait=replace(thread.wait.with_owners(owners), is_open=is_open))
