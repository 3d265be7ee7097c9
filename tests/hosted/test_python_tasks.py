"""asyncio's tasks and gevent's greenlets, with what each waits for."""

import importlib.util
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import AsyncMock

import psutil
import pytest

from invivo.targets.api.model import WaitKind
from invivo.targets.common.wait_graph import WaitGraph, is_idle
from invivo.targets.native.linux.preloading import PreloadLibrary
from invivo.targets.runtimes.python.inside.instances import instances
from tests.harness import PROGRAMS, line_of, until
from tests.runtimes import FREE_THREADED, PYTHONS, matrix, python

TASKS, GREENLETS = PROGRAMS / "python/tasks.py", PROGRAMS / "python/greenlets.py"
# By name: what it waits for (nothing if that is the end of its owners), the owners and its flags.
OF_TASKS = {
    "MainThread": ("", ["main"], ""),
    "sell": ("ledger", ["refund"], ""),
    "refund": ("stock", ["sell"], ""),
    "pay": ("sink.lock", ["repay"], ""),
    "twice": ("first", ["twice"], ""),
    "anyio one": ("second", ["anyio two"], ""),
    "hold": ("sleep", [], "has_timeout"),
    "after hold": ("lock", ["hold"], ""),
    "after hold_by_hand": ("lock", ["hold_by_hand"], "inferred"),
    "after hold_in_a_stack": ("lock", ["hold_in_a_stack"], ""),
    "no slot": ("lock", ["slot 1", "slot 2"], "any_one"),
    "notified": ("a notify of condition", [], "is_open"),
    "after notifier": ("lock", ["notifier"], ""),
    "limit": ("", ["limited"], "has_timeout"),
    "limited": ("second", ["unlimited"], "has_timeout"),
    "unlimited": ("second", ["limited"], ""),
    "anyio deadline": ("second", ["no deadline"], "has_timeout"),
    "await": ("", ["one"], ""),
    "gather": ("", ["one", "two"], ""),
    "shield": ("", ["two"], ""),
    "first": ("", ["one", "two"], "any_one"),
    "anyio group": ("", ["anyio member"], ""),
    "executor": ("the result of wait()", ["pool_0"], "any_one"),
    "anyio thread": ("the result of wait()", ["AnyIO worker thread"], ""),
    "consumer": ("an item in source", ["producer"], "is_open inferred"),
    "producer": ("permit to be set", [], "is_open"),
    "caller": ("the result of a future", ["elsewhere"], "any_one"),
}
DEADLOCKS = [["anyio one", "anyio two"], ["pay", "repay"], ["refund", "sell"], ["twice"]]
OF_GREENLETS = {
    "MainThread": ("", ["main"], ""),
    "main": ("", ["refund", "sell"], "any_one"),
    "sell": ("ledger", ["refund"], "inferred"),
    "refund": ("stock", ["sell"], ""),
    "limited": ("two", ["unlimited"], "has_timeout inferred"),
    "consumer": ("an item in jobs", ["producer"], "is_open inferred"),
    "producer": ("permit to be set", [], "is_open"),
    "filler": ("room in full", [], "is_open"),
    "notified": ("a notify of condition", [], "is_open"),
    "joiner": ("", ["consumer"], ""),
    "crowd": ("room in pool", ["member"], "any_one"),
    "retriever": ("sleep", [], "has_timeout"),
}
KEEPS_THE_GIL = """
import asyncio, ctypes
async def main():
    print("ready", flush=True)
    ctypes.PyDLL(None).sleep(600)
asyncio.run(main())
"""
SHOP = """
import asyncio
lock = asyncio.Lock()
async def app(scope, receive, send):
    async with lock:
        print("ready", flush=True)
        async with lock:
            pass
"""
COUNTS = """
import asyncio, gc, sys
async def main():
    print("ready", flush=True)
    while await asyncio.to_thread(sys.stdin.readline):
        gc.collect()
        print(len(gc.get_objects()), sys.getswitchinterval(), flush=True)
asyncio.run(main())
"""
LETS_GO = """
import asyncio, sys, threading, weakref
class Part: pass
def work():
    gone = weakref.ref(part := Part())
    print("ready", flush=True)
    input()
    part = None
    print(gone() is None, flush=True)
async def main():
    gone = weakref.ref(part := Part())
    await asyncio.to_thread(work)
    part = None
    print(gone() is None, flush=True)
asyncio.run(main())
"""


def threads_of(invivo, target):
    return invivo.inspect(target=target).result.stacks.threads


def by_name(threads):
    return {each.name: each for each in threads}


def waits_of(threads, wanted):
    names = {each.id: each.name for each in threads}
    flags = ("any_one", "is_open", "has_timeout", "inferred")
    return {
        each.name: (
            "" if each.wait.kind is WaitKind.THREAD else each.wait.what,
            sorted(names[x] for x in each.wait.owners),
            " ".join(x for x in flags if getattr(each.wait, x)),
        )
        for each in threads
        if each.name in wanted and each.wait
    }


def deadlocks_of(threads):
    return sorted(sorted(x.name for x in ring) for ring in WaitGraph(threads).deadlocks())


def places_of(thread):
    return [f"{os.path.basename(each.file)}:{each.line}" for each in thread.user_frames]


def at(marker):
    return line_of("python/tasks.py", marker)


@pytest.fixture
def with_anyio(tmp_path):
    """An environment in which any version of Python finds it."""
    folder = tmp_path / "site-packages"
    folder.mkdir()
    for name in ("anyio", "typing_extensions", "idna"):
        origin = importlib.util.find_spec(name).origin.removesuffix(f"{os.sep}__init__.py")
        (folder / os.path.basename(origin)).symlink_to(origin)
    return {**os.environ, "PYTHONPATH": str(folder)}


@pytest.mark.parametrize(
    "version", [*matrix(PYTHONS), pytest.param(FREE_THREADED, marks=pytest.mark.exhaustive)]
)
def test_each_task_has_its_awaits_and_its_wait(invivo, start, with_anyio, version):
    child = start(python(version), TASKS, "everything", env=with_anyio).settled()
    process = psutil.Process(child.pid)
    before = process.num_threads(), process.num_fds()
    answer = invivo.inspect(target=child.pid)
    threads = answer.result.stacks.threads
    named = by_name(threads)
    # Before 3.11, anyio needs one more package.
    wanted = {x: y for x, y in OF_TASKS.items() if version != "3.10" or "anyio" not in x}
    wanted |= {} if version == "3.10" else {"group": ("", ["member"], "")}
    assert waits_of(threads, wanted) == wanted
    assert deadlocks_of(threads) == [x for x in DEADLOCKS if x[0] in wanted]
    assert "agent was loaded" in answer.text
    assert is_idle(named["loop"])
    descriptor, pid = map(int, child.first_line.split()[1:])
    assert [(named[x].wait.kind, named[x].wait.descriptors) for x in ("read", "drain")] == [
        (WaitKind.READ, (descriptor,)),
        (WaitKind.WRITE, (descriptor,)),
    ]
    assert named["child"].wait.processes == (pid,)
    assert places_of(named["consumer"]) == [at("ROWS"), at("CONSUME")]
    assert [each.name for each in threads if each.died_of] == ["dead"]
    assert (named["dead"].died_of, places_of(named["dead"])) == ("ValueError", [at("PARSE")])

    consumer = {"thread": named["consumer"].id, "frame": named["consumer"].user_frames[1].index}
    assert invivo.values(child.pid, "batch[1] + 1", "ledger", **consumer) == [
        "6",
        "<Lock locked, 1 waiting>",
    ]
    # It was not marked as retrieved, and it has kept its id.
    assert "offset = 77" in invivo.inspect(target=child.pid, thread=named["dead"].id, frame=0).text
    until(lambda: (process.num_threads(), process.num_fds()) == before)


def test_a_launched_program_has_the_same_waits(invivo):
    invivo.launch(command=[sys.executable, TASKS, "everything"], name="tasks")
    until(lambda: waits_of(threads_of(invivo, "tasks"), OF_TASKS) == OF_TASKS)
    consumer = by_name(threads_of(invivo, "tasks"))["consumer"]
    assert invivo.values("tasks", "source._maxsize", thread=consumer.id) == ["0"]


@pytest.mark.parametrize("is_traced", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_the_report_of_a_run_has_the_tasks_with_their_variables(invivo, monkeypatch, is_traced):
    if is_traced:
        # As on a machine without a compiler.
        monkeypatch.setattr(PreloadLibrary, "path", AsyncMock(return_value=None))
    report = invivo.run(command=[sys.executable, TASKS, "crowd", "100"], timeout_s=3).result
    threads = report.failures[0].threads
    assert deadlocks_of(threads) == [["refund", "sell"]]
    sell = by_name(threads)["sell"]
    assert invivo.values(report.id, "second", thread=sell.id) == ["<Lock locked, 1 waiting>"]


@pytest.mark.exhaustive
def test_a_stop_in_a_task_lists_the_others_and_another_server_says_what_it_lacks(session):
    invivo, probes = session(), [{"where": at("PARSE"), "when": "text == 'x'"}]
    command = [sys.executable, TASKS, "everything"]
    stop = invivo.launch(command=command, name="tasks", probes=probes, timeout_s=60).result.stop
    named = by_name(threads_of(invivo, "tasks"))
    assert places_of(named["retrieved"]) == [at("PARSE")]
    assert "is controlled by invivo" in session().inspect(target=stop.thread.id).text
    assert invivo.values("tasks", "text", thread=named["dead"].id) == ['"1,5"']
    assert invivo.values("tasks", "text") == ['"x"']


@pytest.mark.exhaustive
def test_looks_do_not_add_up(invivo, start):
    child = start(sys.executable, "-c", COUNTS).settled()
    counts = []
    for _ in range(8):
        assert "Task-1" in by_name(threads_of(invivo, child.pid))
        count, interval = child.tell("").split()
        counts.append(int(count))
        assert interval == "0.005"
    assert max(counts[-3:]) - min(counts[1:]) < 50


def test_a_task_that_blocks_its_loop_has_its_threads_wait(invivo, start):
    threads = threads_of(invivo, start(sys.executable, TASKS, "blocked").settled().pid)
    assert waits_of(threads, ("MainThread", "now", "slow")) == {
        "MainThread": ("", ["now"], ""),
        "now": ("printer", ["slow"], "inferred"),
        "slow": ("its turn to run", ["now"], ""),
    }
    assert places_of(by_name(threads)["now"]) == [at("BLOCKED")]


@pytest.mark.exhaustive
def test_an_eager_task_runs_inside_the_one_that_made_it(invivo, start):
    threads = threads_of(invivo, start(python("3.14"), TASKS, "eager").settled().pid)
    named = by_name(threads)
    (child,) = (each for each in threads if each.kind == "task" and each.wait.is_a_call)
    assert named["MainThread"].wait.owners == (child.id,)
    callers = [x for x in threads if x.kind == "task" and x.wait.owners == (child.id,)]
    assert sorted(x.user_frames[-1].function for x in callers) == ["eager", "eager.parent"]


def test_tasks_that_are_alike_are_only_counted(invivo, start):
    child = start(sys.executable, TASKS, "crowd", "2000").settled()
    threads = threads_of(invivo, child.pid)
    assert len(threads) < 20
    assert sum(1 + each.unlisted for each in threads if each.kind == "task") == 2003
    assert deadlocks_of(threads) == [["refund", "sell"]]
    assert {x for each in threads for x in each.wait.owners} <= {each.id for each in threads}


def test_without_the_agent_a_note_says_what_is_missing(session, start):
    child = start(sys.executable, TASKS, "crowd", "2").settled()
    for answer in (
        session(read_only=True).inspect(target=child.pid),
        session().inspect(target=child.pid, pause=False),
    ):
        assert [each.kind for each in answer.result.stacks.threads] == ["thread"]
        assert "asyncio tasks are not shown" in answer.text


def test_a_look_keeps_no_variable_alive(invivo, start):
    child = start(sys.executable, "-c", LETS_GO).settled()
    threads = by_name(threads_of(invivo, child.pid))
    assert threads["Task-1"].wait.what == "the result of work()"
    assert all(threads[each].user_frames[0].variables for each in ("Task-1", "asyncio_0"))
    assert child.communicate("\n")[0] == "True\nTrue\n"


@pytest.mark.exhaustive
def test_the_workers_of_a_server_are_looked_into(invivo, start, tmp_path, free_port):
    (tmp_path / "shop.py").write_text(SHOP)
    command = ["-m", "uvicorn", "shop:app", "--workers", "2", "--port", str(free_port)]
    child = start(sys.executable, *command, cwd=tmp_path, start_new_session=True)
    try:
        child.stdout.readline()
        threads = threads_of(invivo, child.pid)
    finally:
        os.killpg(child.pid, signal.SIGKILL)
    rings = WaitGraph(threads).deadlocks()
    assert sorted(x.pid for ring in rings for x in ring) == sorted(threads[0].wait.processes)
    assert len(rings) == 2


def test_a_thread_can_build_a_tuple_while_the_heap_is_searched():
    """Python refuses to resize a tuple to which the list of all objects refers."""
    done = threading.Event()

    def build():
        while not done.is_set():
            assert len(tuple(time.sleep(0) for _ in range(3))) == 3

    with ThreadPoolExecutor(1) as pool:
        building = pool.submit(build)
        try:
            assert all(pool in instances(ThreadPoolExecutor) for _ in range(10))
        finally:
            done.set()
        building.result()


def test_no_thread_is_left_in_a_process_that_keeps_the_gil(invivo, start):
    child = start(sys.executable, "-c", KEEPS_THE_GIL).settled()
    assert "keeps the GIL" in invivo.inspect(target=child.pid).text
    assert psutil.Process(child.pid).num_threads() == 1


def test_each_greenlet_has_its_stack_and_its_wait(invivo, start):
    child = start(sys.executable, GREENLETS).settled()
    threads = threads_of(invivo, child.pid)
    named = by_name(threads)
    assert waits_of(threads, OF_GREENLETS) == OF_GREENLETS
    assert deadlocks_of(threads) == [["refund", "sell"]]
    assert named["read"].wait.descriptors == (int(child.first_line.split()[1]),)
    assert [(x.name, x.died_of) for x in threads if x.died_of] == [("dead", "ValueError")]
    assert invivo.values(child.pid, "batch", thread=named["consumer"].id) == ["[4, 5]"]
