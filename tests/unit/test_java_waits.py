"""What is inferred from a JVM's dumps and from Java source, and what must not be."""

import asyncio
import json
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from invivo.core.errors import Code, InvivoError
from invivo.formats import thread_dump
from invivo.targets.api.model import Frame, Stacks, Thread, Wait, WaitKind
from invivo.targets.common.wait_graph import WaitGraph
from invivo.targets.runtimes.jvm import waits
from invivo.targets.runtimes.jvm.blocking import VIRTUAL, JavaThread, blocked_in
from invivo.targets.runtimes.jvm.java_code import JavaCode

WRITING = (
    "jdk.internal.misc.Unsafe.park",
    "java.util.concurrent.locks.ReentrantReadWriteLock$WriteLock.lock",
)


def held(body, function="A.f"):
    """The locks that are held at `HERE`."""
    lines = f"class A {{\nsynchronized void f() {{\n{body}\n}}\n}}".splitlines()
    line = next(at for at, each in enumerate(lines, 1) if "HERE" in each)
    return [each.text for each in JavaCode("A.java", lines).held(Frame(0, function, line=line))]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a.lock();\ntry {\nHERE();\n} finally { a.unlock(); }", ["a"]),
        ("a.lock();\nb.readLock().lock();\nfor (;;) {\nHERE();\n}", ["a", "b.readLock()"]),
        ("synchronized (x.y) {\nHERE();\n}", ["x.y"]),
        ("a.lock();\na.unlock();\nHERE();", []),
        ("a.lock();\nif (x) { a.unlock(); }\nHERE();", []),
        ("if (x) a.lock();\nHERE();", []),
        ("if (x) {\na.lock();\n}\nHERE();", []),
        ("if (a.tryLock()) {}\nHERE();", []),
        ("synchronized (x) {}\nHERE();", []),
        ('// ; a.lock();\nf("; a.lock();");\nHERE();', []),
        ("switch (x) {\ncase 1: f(); a.lock(); break;\ncase 2:\nHERE();\n}", []),
        ("}\nvoid g() {\na.lock();\nHERE();", []),
    ],
)
def test_the_locks_that_are_held_at_a_line(body, expected):
    assert held(body) == expected


@pytest.mark.parametrize(
    ("body", "function"),
    [
        ("a.lock();\nrun(() -> HERE());", "A.lambda$f$0"),
        ("a.lock();\nrun(() ->\nHERE());", "A.lambda$f$0"),
        ("a.lock();\nrun(() -> {\nHERE();\n});", "A.lambda$f$0"),
        ("run(() -> {\na.lock();\nrun(() -> HERE());\n});", "A.lambda$f$1"),
        ("a.lock();\nrun(new Runnable() { public void run() { HERE(); } });", "A$1.run"),
    ],
)
def test_a_lambda_does_not_hold_the_locks_around_it(body, function):
    assert held(body, function) == []


def test_only_a_static_field_with_no_namesake_is_one_object():
    code = JavaCode(
        "A.java",
        [
            "class A { static final Lock one = f(), two = f(), shadowed = f(); final Lock own;",
            "static void g(@Named(1) Lock given) { Lock local = null, shadowed = null; } }",
        ],
    )
    names = ("one", "two", "shadowed", "own", "given", "local", "Locks.MAIN", "x.one")
    assert [code.global_name(x) for x in names if code.global_name(x)] == [
        "A.one",
        "A.two",
        "Locks.MAIN",
    ]


@pytest.mark.parametrize(
    ("call", "before", "is_a_deadlock"),
    [
        ("fill();", "", True),
        ("this.fill();", "", True),
        ("other.fill();", "", False),
        ("fill();", "table.readLock().unlock();", False),
    ],
)
def test_an_upgrade_needs_the_same_object(tmp_path, call, before, is_a_deadlock):
    text = f"""\
        class A {{
            final ReadWriteLock table = new ReentrantReadWriteLock();
            void find() {{
                table.readLock().lock();
                try {{
                    {call}
                }} finally {{ table.readLock().unlock(); }}
            }}
            void fill() {{
                {before}
                table.writeLock().lock();
            }}
        }}"""
    (file := tmp_path / "A.java").write_text(text)
    lines = textwrap.dedent(text).splitlines()
    frames = (
        Frame(0, "Unsafe.park", library=True),
        Frame(1, "ReentrantReadWriteLock.WriteLock.lock", library=True),
        Frame(2, "A.fill", str(file), 11, source=lines[10].strip()),
        Frame(3, "A.find", str(file), 6, source=lines[5].strip()),
    )
    calls = (*WRITING, "A.fill", "A.find")
    thread = JavaThread(Thread(1, frames=frames), calls, blocked_in(calls, "WAITING", ""))
    threads = waits.with_waits([thread], is_complete=True)
    assert threads[0].wait.what == "table.writeLock()"
    assert bool(WaitGraph(threads).deadlocks()) == is_a_deadlock


def ring(line):
    def member(number, owner):
        wait = Wait(WaitKind.LOCK, "x", owner)
        return Thread(number, frames=(Frame(0, "f", line=line),), wait=wait, kind=VIRTUAL)

    return Stacks((member(1, 2), member(2, 1)))


@pytest.mark.parametrize("second", ["same", "moved", "ended"])
def test_a_cycle_in_a_dump_of_virtual_threads_must_be_seen_twice(second):
    looks = [ring(1)] if second == "ended" else [ring(1 if second == "same" else 2), ring(1)]

    async def look():
        if not looks:
            raise InvivoError(Code.UNSUPPORTED, "it has ended", "")
        return looks.pop()

    stacks = asyncio.run(waits.confirmed(look, is_one_moment=False))
    assert len(stacks.threads) == 2
    assert bool(WaitGraph(stacks.threads).deadlocks()) == (second == "same")
    assert bool(stacks.notes) == (second == "ended")


def dump_of(threads):
    return json.dumps({"threadDump": {"threadContainers": [{"container": "", "threads": threads}]}})


def test_a_notified_thread_does_not_hold_the_monitor_that_it_wants_back():
    def thread(number, top, locks):
        owned = [{"depth": 0, "locks": locks}]
        return {"tid": number, "name": "", "stack": [f"{top}(A.java:1)"], "monitorsOwned": owned}

    threads = [thread(1, "java.lang.Object.wait0", ["A@1", "A@2"]), thread(2, "A.f", ["A@2"])]
    notified, _other = thread_dump.parse_json(dump_of(threads).encode())
    assert (notified.awaited, list(notified.held)) == (("A@2", "A"), ["A@1"])


VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=3),
    lambda x: (
        st.lists(x, max_size=2)
        | st.dictionaries(st.sampled_from(["object", "owner", "locks", "depth"]), x)
    ),
    max_leaves=4,
)
KEYS = st.sampled_from(["tid", "stack", "state", "blockedOn", "parkBlocker", "monitorsOwned"])


@given(st.dictionaries(KEYS, VALUES, max_size=2))
def test_a_dump_of_another_form_is_read_or_refused(changes):
    try:
        (thread,) = thread_dump.parse_json(
            dump_of([{"tid": "1", "name": "", "stack": [], **changes}]).encode()
        )
    except ValueError:
        return
    assert isinstance(thread.id, int)
    assert isinstance(thread.state, str)
