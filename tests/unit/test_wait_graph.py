"""The wait graph and the answers that are made from it, on threads that are written by hand."""

import itertools
import random
from dataclasses import replace

import pytest

from invivo.answers.overview import Overview
from invivo.core.text import Page, render
from invivo.diagnose import hangs
from invivo.diagnose.fingerprint import fingerprints
from invivo.targets.api.model import (
    MAX_THREADS,
    Failure,
    FailureKind,
    Frame,
    Stacks,
    TargetInfo,
    Thread,
    Wait,
    WaitKind,
)
from invivo.targets.api.report import Outcome, Report
from invivo.targets.common.wait_graph import Shape, WaitGraph, worth_values

LOCK, JOIN, EVENT = WaitKind.LOCK, WaitKind.THREAD, WaitKind.EVENT
SLEEP = Wait(WaitKind.OTHER, "sleep", has_timeout=True)
IDLE = Wait(WaitKind.IDLE, "")


def on(kind, *owners, what="it", **more):
    return Wait(kind, what, **more).with_owners(owners)


def thread(number, wait=None, function=None, **more):
    frames = (Frame(0, function or f"f{number}", "/app/a.py", 1 if function else number),)
    return Thread(number, frames=frames, wait=wait, **{"is_main": number == 1} | more)


def ids(threads):
    return [each.id for each in threads]


def deadlocks(*threads):
    return [ids(ring) for ring in WaitGraph(threads).deadlocks()]


def answer(*threads):
    stacks = Stacks(threads, hangs.deadlock_in(threads))
    page = Page(8192, "/app")
    render(Overview(TargetInfo("7", "process", "python", "running"), stacks), page)
    return str(page)


def test_a_cycle_leaves_out_those_that_only_wait_for_it():
    assert deadlocks(thread(1, on(JOIN, 3)), thread(2, on(LOCK, 3)), thread(3, on(LOCK, 2))) == [
        [2, 3]
    ]


@pytest.mark.parametrize("way_out", [{"has_timeout": True}, {"is_open": True}])
def test_a_cycle_with_a_way_out_is_no_deadlock(way_out):
    threads = thread(1, on(LOCK, 2)), thread(2, on(EVENT, 1, **way_out))
    assert deadlocks(*threads) == []
    assert "deadlock" not in answer(*threads)


def test_crossed_locks_with_a_timeout_still_lead_the_answer():
    threads = thread(1, SLEEP), thread(2, on(LOCK, 3)), thread(3, on(LOCK, 2, has_timeout=True))
    assert answer(*threads).startswith("2 threads seem to wait for each other\n")


def test_workers_that_wait_for_any_worker_are_stuck_only_if_all_are():
    waiting = [thread(x, on(EVENT, 2, 3, 4, any_one=True)) for x in (2, 3)]
    assert deadlocks(*waiting, thread(4, SLEEP)) == []
    assert deadlocks(*waiting, thread(4, on(EVENT, 2, 3, 4, any_one=True))) == [[2, 3, 4]]


def test_a_writer_behind_readers_is_stuck_if_one_of_them_is():
    assert deadlocks(thread(1, on(LOCK, 2, 1)), thread(2)) == [[1]]


def test_a_process_can_go_on_while_any_of_its_threads_can():
    def writer(pid, peer):
        return thread(1, Wait(WaitKind.WRITE, "write", processes=(peer,)), pid=pid)

    assert deadlocks(writer(10, 20), writer(20, 10)) == [[1, 1]]
    assert deadlocks(writer(10, 20), writer(20, 10), thread(2, pid=20)) == []
    assert answer(writer(10, 20), writer(20, 10)).startswith("deadlock: 2 processes wait")


def stuck_by_definition(threads):
    free = set()
    for _round in threads:
        for each in threads:
            wait = each.wait
            has_a_way_out = not wait or not wait.owners or wait.has_timeout or wait.is_open
            if has_a_way_out or (any if wait.any_one else all)(x in free for x in wait.owners):
                free.add(each.id)
    return {each.id for each in threads} - free


@pytest.mark.parametrize("seed", range(4))
def test_random_graphs_against_the_definition(seed):
    chance = random.Random(seed)
    for _graph in range(250):
        numbers = range(1, chance.randint(2, 9))
        threads = []
        for number in numbers:
            owners = chance.sample(numbers, min(chance.choice([0, 1, 1, 2, 3]), len(numbers)))
            flags = {x: chance.random() < 0.2 for x in ("any_one", "is_open", "has_timeout")}
            wait = on(chance.choice([LOCK, JOIN, EVENT]), *owners, **flags)
            threads.append(thread(number, chance.choice([wait] * 6 + [None, IDLE])))
        stuck, graph = stuck_by_definition(threads), WaitGraph(threads)
        members = list(itertools.chain(*map(ids, graph.deadlocks())))
        assert len(members) == len(set(members))
        assert set(members) <= stuck
        assert bool(members) == bool(stuck)
        assert answer(*threads).startswith("deadlock") == bool(stuck)
        # A stored report explains itself as the run did.
        stored = hangs.explained(Failure(FailureKind.HANG, "", "blocked", threads=tuple(threads)))
        again = hangs.explanation_of(stored)
        assert again.causes[0] is stored.threads[0]
        assert (again.shape is Shape.DEADLOCK) == bool(stuck)


def test_the_end_of_the_main_threads_chain_comes_first():
    bystander = thread(2, Wait(EVENT, "news"))
    threads = thread(1, on(JOIN, 3)), bystander, thread(3, on(LOCK, 4)), thread(4, SLEEP)
    found = WaitGraph(threads).explain()
    assert (found.shape, ids(found.causes), ids(found.waiters)) == (Shape.CHAIN, [4], [3, 1])
    assert worth_values(threads) == {1, 3, 4}
    assert answer(*threads).splitlines()[:3] == [
        "the main thread waits for thread 4",
        "  thread 4 blocked in sleep",
        "    #0 a.py:4 in f4",
    ]


def test_in_a_server_the_holder_of_a_lock_comes_before_the_sleeping_main_thread():
    requests = [thread(x, on(LOCK, 3, what="cache"), "handle") for x in range(10, 20)]
    workers = [thread(x, IDLE, "work") for x in range(30, 70)]
    holder = thread(3, Wait(EVENT, "the reply"))
    lines = answer(thread(1, on(JOIN, 2)), thread(2, SLEEP), holder, *requests, *workers)
    assert lines.startswith("10 threads wait for thread 3\n  thread 3 waits for the reply\n")
    assert "10 threads (10, 11, 12, 13, …) wait for cache, held by thread 3   a.py:1" in lines
    assert "\n40 threads idle in a.py:1 in work (30, 31, 32, 33, …)\n" in lines


def test_each_lock_has_the_name_that_its_holder_knows():
    def transfer(number, owner, **more):
        return thread(number, on(LOCK, owner, what="to", **more), "transfer")

    named = answer(transfer(1, 2, held_as="from"), transfer(2, 1, held_as="from"))
    assert named.count("holds from, waits for to") == 2
    unnamed = answer(transfer(1, 2, inferred="the source"), transfer(2, 1))
    assert "holds" not in unnamed
    assert "thread 1 waits for to, held by thread 2" in unnamed
    assert "note: the owner of to is inferred from the source" in unnamed


def test_a_dead_task_leads_and_the_chain_follows():
    dead = thread(5, kind="task", died_of="KeyError", message="'id'")
    lines = answer(thread(1, on(JOIN, 2)), thread(2, Wait(EVENT, "rows")), dead).splitlines()
    assert lines[0] == "task 5 died of KeyError, which nobody retrieved"
    assert lines[1] == "  task 5 died of KeyError: 'id'"
    assert lines[3].startswith("  thread 2 waits for rows")


def test_of_very_many_tasks_the_chain_is_kept_and_the_rest_counted():
    total = 3 * MAX_THREADS
    crowd = [thread(x, SLEEP, "nap", kind="task") for x in range(10, total)]
    ring = [thread(total, on(LOCK, total + 1)), thread(total + 1, on(LOCK, total))]
    threads = thread(1, on(JOIN, *ids(crowd), *ids(ring))), *crowd, *ring
    hang = hangs.explained(Failure(FailureKind.HANG, "", "blocked", threads=threads))
    assert len(hang.threads) <= MAX_THREADS
    assert sum(1 + each.unlisted for each in hang.threads) == len(threads)
    assert ids(hangs.explanation_of(hang).causes) == ids(ring)
    assert "which has ended" not in answer(*hang.threads)


def test_a_long_chain_takes_no_recursion():
    chain = [thread(x, on(JOIN, x + 1), "step") for x in range(1, 20_000)]
    assert ids(WaitGraph([*chain, thread(20_000, SLEEP)]).explain().causes) == [20_000]


def test_a_hang_is_the_same_failure_whichever_thread_was_stored_first():
    def report(*threads):
        hang = Failure(FailureKind.HANG, "blocked", "blocked", threads=threads)
        return Report(Outcome.HUNG, ("app",), "/app", "native", 1, 0, 1, failures=(hang,))

    main, worker = thread(1, on(JOIN, 2)), thread(2, Wait(EVENT, "work"))
    # The first reports had no `is_main`, and began with the main thread.
    old = report(replace(main, is_main=False), worker)
    assert fingerprints(old) == fingerprints(report(worker, main))
