"""Following waits into other processes, with a scripted system."""

import asyncio
from types import SimpleNamespace

from invivo.core.errors import Code, InvivoError
from invivo.targets.api.model import Frame, Stacks, Thread, Usage, Wait, WaitKind
from invivo.targets.api.platform import Activity
from invivo.targets.common.wait_chains import MAX_PROCESSES, WaitChains
from invivo.targets.common.wait_graph import WaitGraph


def waiting_for(pid, *others):
    wait = Wait(WaitKind.CHILD, "wait4", processes=others) if others else None
    return Thread(pid, frames=(Frame(0, "main", "a.c", pid),), wait=wait)


def followed(*threads, running=()):
    """Each thread is a process of its own, and those that are not given cannot be read."""
    known = {each.id: each for each in threads}

    async def activity(pid):
        return Activity(Usage(0, 0), {}, {pid: known[pid].wait}, is_still=pid not in running)

    async def read(pid):
        if pid not in known:
            raise InvivoError(Code.PERMISSION_DENIED, "it belongs to another user", "Be root")
        return Stacks((known[pid],))

    async def follow():
        program = SimpleNamespace(command=["a"])
        system = SimpleNamespace(activity=activity, program=lambda pid: program)
        chains = WaitChains(system, read)
        await chains.add(threads[0].id, threads[:1])
        await chains.follow(threads[0].id)
        return WaitGraph(chains.threads), [*chains.notes]

    return asyncio.run(follow())


def test_a_cycle_of_processes_counts_only_if_none_of_them_runs():
    pair = waiting_for(1, 2), waiting_for(2, 1)
    assert len(followed(*pair)[0].deadlocks()) == 1
    assert followed(*pair, running={2})[0].deadlocks() == []


def test_a_process_that_cannot_be_read_ends_the_chain_and_says_why():
    graph, _notes = followed(waiting_for(1, 2), waiting_for(2, 3))
    (cause,) = graph.explain().causes
    assert (cause.pid, cause.partial) == (3, "it was not read: it belongs to another user")


def test_a_chain_past_the_limit_says_where_to_go_on():
    graph, notes = followed(*(waiting_for(pid, pid + 1) for pid in range(1, 100)))
    assert len(graph.threads) == MAX_PROCESSES
    assert notes == [f"it waits for 1 more process, not read here: `inspect` {MAX_PROCESSES + 1}"]
