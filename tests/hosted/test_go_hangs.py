"""Goroutines as nodes of the wait graph."""

import functools
import re

import psutil
import pytest

from invivo.targets.api.model import FailureKind, WaitKind
from invivo.targets.common.wait_graph import Shape, WaitGraph
from invivo.targets.runtimes.go.goroutines import layout, look
from invivo.targets.runtimes.go.goroutines.waits import Waits
from tests.harness import line_of, until
from tests.hosted.go_programs import PLAIN, built

pytestmark = pytest.mark.usefixtures("runtimes")

FILES = "locks.go", "events.go", "crowd.go", "main.go", "signals/signals.go"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Without cgo, since Go does not notice that all goroutines are asleep with it."""

    @functools.cache
    def build(*flags):
        return built("go_hangs", tmp_path_factory.mktemp("go"), *flags, CGO_ENABLED="0")

    return build


def place(marker):
    for file in FILES:
        try:
            return line_of(f"go_hangs/{file}", marker)
        except ValueError:
            continue
    raise LookupError(marker)


def at(threads, marker):
    """The goroutines whose innermost line of their own has this comment."""
    wanted = f"/{place(marker)}"
    return [x for x in threads for y in x.user_frames[:1] if f"{y.file}:{y.line}".endswith(wanted)]


def in_deadlocks(threads):
    rings = WaitGraph(threads).deadlocks()
    return {each.user_frames[0].source.rpartition("// ")[2] for ring in rings for each in ring}


@pytest.mark.parametrize(
    "flags",
    [
        (),
        pytest.param((PLAIN,), marks=pytest.mark.exhaustive),
        pytest.param(("-buildmode=pie",), marks=pytest.mark.exhaustive),
    ],
)
def test_each_kind_of_wait(invivo, start, program, flags):
    child = start(program(*flags), "scenes")
    stacks = invivo.inspect(target=child.pid).result.stacks
    threads = [each for each in stacks.threads if each.kind == "goroutine"]

    def one(marker):
        (found,) = at(threads, marker)
        return found

    def edge(marker):
        wait = one(marker).wait
        return wait.what, *wait.owners

    assert [each.id for each in threads if each.is_main] == [1]
    assert in_deadlocks(threads) == {
        *("TRANSFER", "UPGRADE", "SIZE", "CLEAR", "AGAIN", "SETTLE", "FREEZE", "ONCE"),
        *("CLERK", "AUDIT"),
    }
    first, second = at(threads, "TRANSFER")
    assert (first.wait.owner, second.wait.owner) == (second.id, first.id)
    assert (first.wait.what, first.wait.held_as) == ("to.mu", "from.mu")
    assert first.wait.inferred == "the source"
    assert edge("ONCE") == ("setUp", one("ONCE").id)
    assert edge("CLERK") == ("ledger", one("AUDIT").id)
    assert edge("AUDIT") == ("WaitGroup clerks (counter 1)", one("CLERK").id)

    # These only look as if they held it, or as if nobody else could unlock it.
    nappers = {each.id for each in at(threads, "NAP")}
    assert {*one("WALK").wait.owners, *one("PUSH").wait.owners} == nappers
    assert one("SIGNAL").wait.is_open
    assert edge("TAKE") == ("s.guard",)
    assert edge("BROKEN") == ("broken.latch",)
    assert f"s.guard may never have been unlocked: {place('LEAK')} leaves it locked" in stacks.notes
    assert "broken.latch has no known holder: it was overwritten while locked" in stacks.notes

    assert edge("POST") == ("room in m.outbox", one("DELIVER").id)
    assert edge("OFFER") == ("a value from m.quit, or a receiver on m.outbox", one("DELIVER").id)
    assert edge("POP") == ("a signal on q.ready", one("PUSH").id)
    assert edge("NIL") == ("the nil channel never",)
    assert all(one(each).wait.is_open for each in ("POST", "OFFER", "POP"))
    timed = [
        x for x in ("HURRY", "EXPIRE", "LINGER", "DELIVER", "OFFER") if one(x).wait.has_timeout
    ]
    assert timed == ["HURRY", "EXPIRE", "DELIVER"]

    assert (one("PIPE").wait.kind, len(one("PIPE").wait.descriptors)) == (WaitKind.READ, 1)
    (cat,) = psutil.Process(child.pid).children()
    assert (one("CHILD").wait.kind, one("CHILD").wait.processes) == (WaitKind.CHILD, (cat.pid,))
    assert one("WORK").wait.kind is WaitKind.IDLE
    assert {each.wait.kind for each in threads if not each.has_user_code} == {WaitKind.IDLE}


def test_one_chain_among_thousands(invivo, start, program):
    """Delve lists only the first 1,024, and the holder is the last of its kind."""
    child = start(program(), "crowd", "3000")
    answer = invivo.inspect(target=child.pid)
    threads = answer.result.stacks.threads
    found = WaitGraph(threads).explain()
    (holder,) = found.causes
    assert found.shape is Shape.CHAIN
    assert holder in at(threads, "SERVE")
    assert found.waiters == [*at(threads, "FINISH"), *at(threads, "CROWD_MAIN")]
    assert sum(1 + each.unlisted for each in at(threads, "SERVE")) == 3000
    assert len(answer.text) < 2048
    frame = holder.user_frames[0]
    assert [each.name for each in frame.variables][:1] == ["s"]
    # The frames that were read from memory have the numbers that Delve gives them.
    chosen = {"thread": holder.id, "frame": frame.index}
    assert invivo.values(child.pid, "s.mu", **chosen) == ["sync.Mutex(locked, 1 waiting)"]


def test_a_stripped_program(invivo, start, program):
    child = start(program("-ldflags=-s -w"), "scenes")
    stacks = invivo.inspect(target=child.pid).result.stacks
    threads = [each for each in stacks.threads if each.kind == "goroutine"]
    assert in_deadlocks(threads) >= {"UPGRADE", "AGAIN", "FREEZE", "ONCE", "CLERK", "AUDIT"}
    assert not in_deadlocks(threads) & {"WALK", "PUSH", "SIGNAL"}
    assert [each.wait.what for each in at(threads, "POST")] == ["room in m.outbox"]
    assert at(threads, "HURRY")[0].wait.has_timeout
    assert at(threads, "CHILD")[0].wait.kind is WaitKind.CHILD
    assert any(each.startswith("it has no debug information") for each in stacks.notes)
    assert "-ldflags" in invivo.refusal("inspect", target=child.pid, thread=1, frame=0)


def test_partial_answers(invivo, start, program, monkeypatch):
    child = start(program(), "crowd", "3")
    with monkeypatch.context() as patched:
        patched.setattr(layout, "OLDEST", 99)
        stacks = invivo.inspect(target=child.pid).result.stacks
    assert [each.wait.what for each in at(stacks.threads, "FINISH")] == ["a mutex"]
    assert any(re.search("no name or owner.*the runtime of go1", x) for x in stacks.notes)

    def after_its_end(*parts):
        child.kill()
        until(lambda: not parts[0].memory.read(parts[0].memory.layout.goroutines, 8))
        return Waits(*parts)

    monkeypatch.setattr(look, "Waits", after_its_end)
    stacks = invivo.inspect(target=child.pid).result.stacks
    assert len(at(stacks.threads, "SERVE")) == 3
    assert "it ended while it was read, so waits can lack their owners" in stacks.notes


def test_all_goroutines_are_asleep(invivo, program):
    answer = invivo.run(command=[program(), "asleep"])
    (failure,) = answer.result.failures
    assert failure.kind is FailureKind.DEADLOCK
    assert failure.message == "all goroutines are asleep - deadlock!"
    assert in_deadlocks(failure.threads) == {"RESULT", "GATHER"}
    assert "waits for a receiver on results" in answer.text


@pytest.mark.exhaustive
def test_under_control(invivo, start, program):
    child = start(program(), "scenes")
    invivo.attach(target=child.pid, name="t", control=True)
    assert "TRANSFER" in in_deadlocks(invivo.inspect(target="t").result.stacks.threads)
    invivo.control(target="t", action="pause")
    (waiter, _other) = at(invivo.inspect(target="t").result.stacks.threads, "TRANSFER")
    assert invivo.inspect(target="t", thread=waiter.id).result.thread.wait == waiter.wait
    invivo.detach(target="t")


@pytest.mark.exhaustive
def test_without_the_source_no_holder_is_certain(invivo, start, program):
    child = start(program("-trimpath"), "scenes")
    stacks = invivo.inspect(target=child.pid).result.stacks
    (again,) = (x for x in stacks.threads if x.user_frames[0].function.endswith(".Balance"))
    assert (again.wait.owner, again.wait.is_open) == (again.id, True)
    assert any("is not certain without hangs/locks.go" in each for each in stacks.notes)


@pytest.mark.exhaustive
def test_a_test_that_times_out(invivo, put, tmp_path):
    put("go.mod", "module app\ngo 1.21\n")
    put(
        "app_test.go",
        'package app\nimport ("sync"; "testing")\nvar mu sync.Mutex\n'
        "func TestTwice(t *testing.T) {\n\tmu.Lock()\n\tmu.Lock()\n}\n",
    )
    answer = invivo.run(command=["go", "test", "-timeout=1s", "."], timeout_s=150)
    (failure,) = answer.result.failures
    assert (failure.kind, failure.test.id) == (FailureKind.DEADLOCK, "app.TestTwice")
    assert "waits for mu, held by itself" in answer.text
