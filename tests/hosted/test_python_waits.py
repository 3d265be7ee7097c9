"""What Python's threads wait for, in one process and across its workers."""

import ast
import os
import signal
import sysconfig
from pathlib import Path
from types import CodeType

import pytest

from invivo.targets.api.model import WaitKind
from invivo.targets.common.wait_graph import Shape, WaitGraph, is_idle
from invivo.targets.runtimes.python.inside.call_sites import text_of
from invivo.targets.runtimes.python.inside.held_locks import Flow
from tests.harness import PROGRAMS, line_of, until
from tests.runtimes import FREE_THREADED, PYTHONS, matrix, python

# By the thread's name: what it waits for, the owners, and which of its flags are set.
WAITS = {
    "pays": ("accounts[to].lock", ["refunds"], "inferred"),
    "refunds": ("accounts[to].lock", ["pays"], "inferred"),
    "relocks": ("bare", ["relocks"], "inferred"),
    "wants": ("recorded", ["owns"], ""),
    "wants_for_a_while": ("recorded", ["owns"], "has_timeout"),
    "counts": ("stock.lock", ["transacts"], "inferred"),
    "by_property": ("stock.hidden", [], ""),
    "awaits_signal": ("done", ["signals"], "is_open inferred"),
    "lends": ("lent", ["borrows"], "inferred"),
    "walks": ("second_node.lock", ["stands"], "inferred"),
    "fills": ("room in jobs", ["drains"], "is_open inferred"),
    "joins_queue": ("the unfinished tasks of jobs", ["drains"], "is_open inferred"),
    "collects": ("an item in results", ["drains"], "is_open inferred"),
    "collects_too": ("an item in results", ["drains"], "is_open inferred"),
    "collects_simply": ("an item in simple", ["drains"], "is_open inferred"),
    "awaits_event": ("ready to be set", ["announces"], "is_open inferred"),
    "awaits_change": ("a notify of changed", ["announces"], "is_open has_timeout inferred"),
    "awaits_gate": ("the other parties of gate", ["announces"], "is_open inferred"),
    "takes_three": ("permits", ["takes_three"], "inferred"),
    "joins": ("a thread to end", ["owns"], ""),
    "submits": ("the result of nested()", ["full_0"], ""),
    "full_0": ("the result of part, which is still queued", ["full_0"], ""),
    "maps": ("the result of <lambda>()", ["roomy_0"], ""),
    "gathers": ("1 unfinished future", ["roomy_1"], ""),
    "applies": ("a result of plain_pool", ["Thread-1 (worker)"], ""),
    "Task-1": ("the result of reply", ["Task-1"], ""),
    "imports": ("a thread to end", ["imports_too"], ""),
    "imports_too": ("the import of plugin", ["imports"], ""),
    "logs_too": ("log.handlers[0].lock", ["logs"], ""),
}
DEADLOCKS = [
    ["Task-1"],
    ["full_0"],
    ["imports", "imports_too"],
    ["pays", "refunds"],
    ["relocks"],
    ["takes_three"],
]
PLAIN = """
import threading
class Account:
    def __init__(self):
        self.lock = threading.Lock()
def move(source, to):
    with source.lock:
        both.wait()
        with to.lock:
            pass
ann, bob, both = Account(), Account(), threading.Barrier(2)
threading.Thread(target=move, args=(bob, ann)).start()
print("ready", flush=True)
move(ann, bob)
"""


def threads_of(invivo, child):
    return invivo.inspect(target=child.pid).result.stacks.threads


def waits_by_name(threads):
    names = {each.id: each.name for each in threads}
    return {
        each.name: (
            each.wait.what,
            [names[owner] for owner in each.wait.owners],
            " ".join(x for x in ("is_open", "has_timeout", "inferred") if getattr(each.wait, x)),
        )
        for each in threads
        if each.wait and each.name in WAITS
    }


def deadlocks_in(threads):
    rings = WaitGraph(threads).deadlocks()
    return sorted(sorted(x.name for x in ring) for ring in rings)


def settled(look, is_settled):
    """The program says that it is ready before all its threads have got to their waits."""
    for _attempt in range(20):
        if is_settled(found := look()):
            break
    return found


@pytest.mark.parametrize(
    "version", [*matrix(PYTHONS), pytest.param(FREE_THREADED, marks=pytest.mark.exhaustive)]
)
def test_each_kind_of_wait_has_its_owners(invivo, start, version):
    child = start(python(version), PROGRAMS / "python/waiting.py").settled()
    threads = settled(lambda: threads_of(invivo, child), lambda x: waits_by_name(x) == WAITS)
    assert waits_by_name(threads) == WAITS
    assert deadlocks_in(threads) == DEADLOCKS
    named = {each.name: each for each in threads}
    assert named["pays"].wait.held_as == "accounts[source].lock"
    assert named["owns"].wait.has_timeout
    assert [each.name for each in threads if each.is_main] == ["MainThread"]
    idle = sorted(each.name.rpartition(" ")[2] for each in threads if is_idle(each))
    assert idle == ["(_handle_results)", "(_handle_tasks)", "(_handle_workers)", "spare_0"]
    # It would have printed first if a method of its own had run. It also checks the garbage.
    assert child.tell("") == "quiet"


def test_without_the_agent_no_owner_is_wrong(session, start):
    child = start(python(PYTHONS[-1]), PROGRAMS / "python/waiting.py").settled()
    reader = session(read_only=True)
    known = {"lends": ["borrows"], "joins": ["owns"], "imports": ["imports_too"]}

    def owners():
        return {x: y[1] for x, y in waits_by_name(threads_of(reader, child)).items() if y[1]}

    assert settled(owners, lambda found: found == known) == known
    text = reader.inspect(target=child.pid).text
    assert not text.startswith("deadlock")
    assert "the objects that threads wait for are not shown" in text


def test_a_plain_deadlock_needs_no_agent(invivo, start, put):
    child = start(python(PYTHONS[0]), put("plain.py", PLAIN)).settled()
    until(lambda: invivo.inspect(target=child.pid).text.startswith("deadlock: 2 threads"))
    text = invivo.inspect(target=child.pid).text
    assert text.count("holds source.lock, waits for to.lock") == 2
    assert "inferred from the source" in text
    assert "agent" not in text


@pytest.mark.parametrize("version", matrix(PYTHONS))
def test_an_exit_waits_for_the_threads_that_are_no_daemons(invivo, start, version):
    script = (
        "import queue, threading\nlines = queue.Queue()\n"
        "for name in 'abc': threading.Thread(None, lines.get, name, daemon=name == 'b').start()\n"
        "print('ready', flush=True)"
    )
    child = start(python(version), "-c", script).settled()
    named = {each.name: each for each in threads_of(invivo, child)}
    assert sorted(named["MainThread"].wait.owners) == sorted(named[each].id for each in "ac")
    assert [name for name, each in named.items() if is_idle(each)] == ["b"]


@pytest.mark.parametrize(
    ("handler", "answer"), [("gate.release()", "whose handler releases gate"), ("0", "deadlock")]
)
def test_a_lone_thread_waits_for_itself_or_for_a_signal(invivo, start, handler, answer):
    script = (
        "import signal, threading\ngate = threading.Lock()\ngate.acquire()\n"
        f"signal.signal(signal.SIGUSR1, lambda *_: {handler})\n"
        "print('ready', flush=True)\ngate.acquire()"
    )
    text = invivo.inspect(target=start(python(PYTHONS[0]), "-c", script).settled().pid).text
    assert answer in text
    assert text.startswith("deadlock") == (answer == "deadlock")


@pytest.fixture
def workers(start, cleanup):
    def started(scene, method, version):
        command = python(version), PROGRAMS / "python/workers.py", scene, method
        child = start(*command, start_new_session=True)
        cleanup.callback(os.killpg, child.pid, signal.SIGKILL)
        return child.settled()

    return started


def variations(*quick, others=()):
    scenes = dict.fromkeys([*(each[0] for each in quick), *others])
    methods, versions = ("fork", "spawn", "forkserver"), (PYTHONS[0], PYTHONS[-1])
    every = ((x, y, z) for x in scenes for y in methods for z in versions)
    return [x if x in quick else pytest.param(*x, marks=pytest.mark.exhaustive) for x in every]


@pytest.mark.parametrize(
    ("scene", "method", "version"),
    variations(
        ("executor", "fork", PYTHONS[0]),
        ("pool", "forkserver", PYTHONS[-1]),
        ("lock", "spawn", PYTHONS[-1]),
        others=("shutdown", "command"),
    ),
)
def test_a_chain_ends_in_the_stuck_worker(invivo, workers, scene, method, version):
    child = workers(scene, method, version)
    stuck = [int(child.first_line)]
    found = settled(
        lambda: WaitGraph(threads_of(invivo, child), child.pid).explain(),
        lambda found: [each.pid for each in found.causes] == stuck,
    )
    assert (found.shape, [each.pid for each in found.causes]) == (Shape.CHAIN, stuck)
    own = found.causes[0].user_frames
    marker = "HOLD" if scene == "lock" else "STUCK"
    assert f"workers.py:{own[0].line}" == line_of("python/workers.py", marker)
    # The frames in which its parent started it are not among them.
    assert len(own) == (3 if scene == "command" else 1)


@pytest.mark.parametrize(
    ("scene", "method", "version"), variations(("undrained", "fork", PYTHONS[-1]))
)
def test_a_join_before_the_queue_is_drained(invivo, workers, scene, method, version):
    child = workers(scene, method, version)
    threads = settled(lambda: threads_of(invivo, child), deadlocks_in)
    (ring,) = WaitGraph(threads).deadlocks()
    assert sorted(each.name for each in ring) == ["MainThread", "MainThread", "QueueFeederThread"]
    assert any(each.wait.kind is WaitKind.WRITE for each in ring)


@pytest.mark.parametrize(
    ("scene", "method", "version"), variations(("crossed", "fork", PYTHONS[0]))
)
def test_two_processes_take_shared_locks_in_turn(invivo, workers, scene, method, version):
    child = workers(scene, method, version)
    (ring,) = WaitGraph(settled(lambda: threads_of(invivo, child), deadlocks_in)).deadlocks()
    assert [each.wait.what for each in ring] == ["to", "to"]
    assert len({each.pid for each in ring}) == 2


def test_a_lock_that_was_held_across_a_fork(invivo, workers):
    child = workers("inherited", "fork", PYTHONS[0])
    text = settled(lambda: invivo.inspect(target=child.pid).text, lambda x: "deadlock" in x)
    assert text.startswith("deadlock")
    assert "waits for cache_lock (held since before the fork)" in text
    assert line_of("python/workers.py", "INHERITED") in text


def held_at_the_call_of_here(body):
    namespace = {}
    exec("def function(a, b, x):\n  " + body.replace("\n", "\n  "), namespace)
    flow = Flow(namespace["function"].__code__)
    calls = (index for index, each in flow.sites.items() if each.callee == ("name", "here"))
    (found,) = {"".join(sorted(text_of(x.lock) for x in flow.held_at(each))) for each in calls}
    return found


@pytest.mark.parametrize(
    ("body", "held"),
    [
        ("with a, b:\n  here()", "ab"),
        ("with a:\n  with b: pass\n  here()", "a"),
        ("with a:\n  try: x()\n  except E: here()", "a"),
        ("try:\n  with a: return x()\nfinally: here()", ""),
        ("with a:\n  a.release()\n  here()", ""),
        ("with a:\n  while x:\n    here()\n    a = b", ""),
        ("a.acquire()\ntry: here()\nfinally: a.release()", "a"),
        ("if x: a.acquire()\nhere()", ""),
        ("a.acquire(timeout=1)\nhere()", ""),
        ("if a.acquire(False): here()", "a"),
        ("if a.acquire(False): x()\nelse: here()", ""),
        ("got = a.acquire(timeout=1)\nif not got: return\nhere()", "a"),
        ("a.acquire()\nwhile not b.acquire(False):\n  a.release()\n  here()\n  a.acquire()", ""),
        ("a.acquire()\nwhile not b.acquire(False):\n  a.release()\n  a.acquire()\nhere()", "ab"),
    ],
)
def test_a_lock_is_held_only_if_every_path_takes_it(body, held):
    assert held_at_the_call_of_here(body) == held


def test_the_sites_are_the_calls_of_the_source():
    source = Path(sysconfig.get_path("stdlib"), "queue.py").read_text()
    written = {ast.unparse(x.func) for x in ast.walk(ast.parse(source)) if isinstance(x, ast.Call)}
    found, codes = set(), [compile(source, "queue.py", "exec")]
    for code in codes:
        codes += filter(lambda each: isinstance(each, CodeType), code.co_consts)
        found |= {text_of(x.callee) for x in Flow(code).sites.values() if not x.is_with}
    assert found - {"…"} == written
