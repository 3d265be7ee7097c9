"""What Python's threads wait for: the agent's word or the source's, checked against the system's.

Stacks that are read while they run can show a cycle that never was. So a thread keeps its edges
only if it slept from before the look until after it.
"""

import dataclasses
from collections.abc import Awaitable, Callable, Sequence

from invivo.targets.api.model import Stacks, Thread, Wait, WaitKind
from invivo.targets.api.platform import Activity, ProcessServices
from invivo.targets.common.wait_graph import WaitGraph
from invivo.targets.runtimes.python import source_waits, standard_frames
from invivo.targets.runtimes.python.process_facts import is_a_fork, outer_pids
from invivo.targets.runtimes.python.source_waits import Identities

__all__ = ["Identities", "needs_agent", "with_waits"]

_ALONE = "there being no other thread"
_IN_A_FORK = " in this fork, which inherits the locks that its parent held"


async def with_waits(
    read: Callable[[], Awaitable[tuple[Stacks, Identities | None]]],
    system: ProcessServices,
    pid: int,
) -> Stacks:
    """`read` gives no identities if its threads come from the agent, with their waits."""
    before = await system.activity(pid)
    stacks, identities = await read()
    tasks = [each for each in stacks.threads if each.kind != "thread"]
    threads = [standard_frames.without_inherited(x) for x in stacks.threads if x.kind == "thread"]
    if identities is None:
        threads = _with_outer_pids(threads, pid)
    else:
        threads = source_waits.with_waits(threads, before.on_a_lock, identities)
    has_edges = any(x.wait and x.wait.kind is not WaitKind.IDLE for x in threads)
    after = await system.activity(pid) if has_edges else before
    still = {x for x in _asleep(before) & _asleep(after) if before.marks[x] == after.marks[x]}
    task_ids = {each.id for each in tasks}
    threads = [_checked(each, before, each.id in still, task_ids) for each in threads]
    threads = standard_frames.with_idle_ones(threads, before)
    # The one thread that is not listed is the agent's. Others are in machine code, and could act.
    is_whole = identities is None and len({*after.marks, *after.cpu_percent}) <= len(threads) + 1
    if is_whole and all(x.id in still & after.on_a_lock and _is_stuck(x) for x in threads):
        threads = [_closed(each, len(threads), pid) for each in threads]
    return dataclasses.replace(stacks, threads=(*threads, *tasks), usage=before.usage)


def needs_agent(threads: Sequence[Thread]) -> bool:
    """Whether one of these threads, as py-spy read them, waits for an object that it cannot see."""
    unexplained = (x for x in threads if _is_unexplained(x, is_alone=len(threads) == 1))
    return any(unexplained) and not WaitGraph(threads).deadlocks()


def _is_unexplained(thread: Thread, is_alone: bool) -> bool:
    wait = thread.wait
    if wait is None or wait.kind is WaitKind.IDLE or wait.processes:
        return False
    if standard_frames.waits_for_a_worker(thread):
        return True
    if wait.has_timeout or (wait.owners and not wait.is_open):
        return False
    if wait.what == source_waits.CONDITION:
        return not is_alone and (thread.has_user_code or thread.is_main)
    if wait.what == "futex":
        # As in `SimpleQueue.get`, or where the source cannot be read.
        return any(not each.library for each in thread.frames[:1])
    return wait.kind in (WaitKind.LOCK, WaitKind.THREAD)


def _asleep(activity: Activity) -> set[int]:
    return {*activity.waits, *activity.on_a_lock} & activity.marks.keys()


def _checked(thread: Thread, activity: Activity, is_still: bool, tasks: set[int]) -> Thread:
    wait, seen = thread.wait, activity.waits.get(thread.id)
    # An event loop wakes for its other tasks while it waits for its main one.
    is_a_loops = wait and (
        wait.kind is WaitKind.IDLE or (wait.kind is WaitKind.THREAD and wait.owner in tasks)
    )
    if wait and seen and not is_a_loops:
        wait = dataclasses.replace(wait, has_timeout=wait.has_timeout or seen.has_timeout)
    if not (wait and (is_still or is_a_loops or (seen and wait.has_timeout))):
        wait = seen and standard_frames.for_a_polled_child(thread, seen)
    return dataclasses.replace(thread, wait=wait, cpu_percent=activity.cpu_percent.get(thread.id))


def _is_stuck(thread: Thread) -> bool:
    """A handler of a signal may set an event or fill a queue, so those waits do not count."""
    wait = thread.wait
    if wait is None or wait.has_timeout or wait.processes:
        return False
    return wait.kind in (WaitKind.LOCK, WaitKind.THREAD)


def _closed(thread: Thread, count: int, pid: int) -> Thread:
    """Any thread may release a lock, but none is left to."""
    wait = thread.wait
    assert wait is not None
    if wait.is_open and wait.owners:
        wait = dataclasses.replace(wait, is_open=False, any_one=True)
    elif wait.is_open and count == 1:
        inferred = _ALONE + _IN_A_FORK if is_a_fork(pid) else _ALONE
        wait = dataclasses.replace(wait, is_open=False, owner=thread.id, inferred=inferred)
    return dataclasses.replace(thread, wait=wait)


def _with_outer_pids(threads: list[Thread], pid: int) -> list[Thread]:
    pids = outer_pids(pid) if any(x.wait and x.wait.processes for x in threads) else None
    if pids is None:
        return threads

    def translated(wait: Wait) -> Wait:
        processes = tuple(pids[each] for each in wait.processes if each in pids)
        is_open = wait.is_open or len(processes) < len(wait.processes)
        return dataclasses.replace(wait, processes=processes, is_open=is_open)

    return [dataclasses.replace(x, wait=x.wait and translated(x.wait)) for x in threads]
