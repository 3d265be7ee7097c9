"""What each thread of a JVM waits for, by its dumps and through a debugger."""

import glob
import os
import subprocess

import pytest

from invivo.targets.api.model import WaitKind
from invivo.targets.common.wait_graph import WaitGraph
from tests.harness import until
from tests.hosted.java_programs import java_command
from tests.runtimes import JDWP, jdk

# Each thread's wait: its kind, what it is for, and the names of its owners.
WAITS = {
    "north": ("lock", "north", {"south"}),
    "patient": ("lock", "north", {"south"}),
    "upgrader": ("lock", "writing", {"upgrader"}),
    "writer": ("lock", "index.writeLock()", {"scanner-1", "scanner-2", "scanner-3"}),
    "latecomer": ("lock", "index.readLock()", {"writer"}),
    "stamper": ("lock", "stamps.readLock()", {"stamper"}),
    "host": ("thread", "guest to end", {"guest"}),
    "guest": ("lock", "door", {"host"}),
    "listener": ("lock", "bell", {"ringer"}),
    "ringer": ("lock", "porch", {"listener"}),
    "units": ("lock", "the initialisation of Stuck.Rates", {"rates"}),
    "starter": ("event", "loaded to reach zero", {"loader"}),
    "consumer": ("event", "an item in jobs", {"loader"}),
    "loader": ("other", "sleep", set()),
    "scanner-1": ("event", "never to reach zero", set()),
    "narrow-1": ("event", "the result of part (still queued)", {"narrow-1", "narrow-2"}),
    "spare-1": ("idle", "", set()),
}
DEADLOCKS = [
    *(["east", "west"], ["guest", "host"], ["listener", "ringer"], ["narrow-1", "narrow-2"]),
    *(["north", "south"], ["rates", "units"], ["single-1"], ["stamper"], ["upgrader"]),
]
# More than the threads that cannot leave their carriers.
CARRIERS = "-Djdk.virtualThreadScheduler.parallelism=16"
MORE = pytest.mark.exhaustive


class Look:
    """One `inspect`, with the threads of the JVM by their names."""

    def __init__(self, invivo, pid):
        stacks = invivo.inspect(target=pid).result.stacks
        own = [each for each in stacks.threads if each.pid in (pid, None)]
        self.all, self.notes = own, stacks.notes
        self.threads = {each.name: each for each in own}
        self._names = {each.id: each.name for each in own}

    def wait(self, name):
        wait = name in self.threads and self.threads[name].wait
        return wait and (wait.kind, wait.what, {self._names[each] for each in wait.owners})

    def deadlocks(self):
        return sorted(sorted(x.name for x in ring) for ring in WaitGraph(self.all).deadlocks())

    def is_settled(self):
        """A thread that has been woken still shows its last wait until it runs."""
        passing = ("a carrier thread", "the other parties")
        have_arrived = all(x.wait and not x.wait.what.startswith(passing) for x in self.all)
        return have_arrived and "DestroyJavaVM" in self.threads


def settled(invivo, pid):
    return until(lambda: (look := Look(invivo, pid)).is_settled() and look, seconds=60)


@pytest.fixture
def stuck(tmp_path, start):
    def started(version, *arguments, flags=(), wrapper=()):
        _java, *rest = java_command("Stuck", tmp_path, "11")
        java = jdk(version) / "bin/java"
        return start(*wrapper, java, CARRIERS, *flags, *rest, *arguments).settled()

    return started


@pytest.mark.parametrize(
    ("version", "kind", "is_controlled"),
    [
        ("11", "platform", False),
        ("25", "virtual", False),
        ("25", "virtual", True),
        pytest.param("11", "platform", True, marks=MORE),
        pytest.param("17", "platform", False, marks=MORE),
        pytest.param("17", "platform", True, marks=MORE),
        pytest.param("25", "platform", False, marks=MORE),
        pytest.param("25", "platform", True, marks=MORE),
    ],
)
def test_every_kind_of_wait(invivo, stuck, version, kind, is_controlled):
    child = stuck(version, kind, flags=[JDWP] if is_controlled else [])
    if is_controlled:
        invivo.attach(target=child.pid, control=True)
    before = set(glob.glob("/tmp/invivo-" + "?" * 16))
    look = settled(invivo, child.pid)
    threads = look.threads
    assert {name: look.wait(name) for name in WAITS} == WAITS
    # A dump does not tell which virtual thread is joined, so that is only likely.
    is_sure = is_controlled or kind == "platform"
    assert look.deadlocks() == [x for x in DEADLOCKS if is_sure or "host" not in x]
    assert threads["patient"].wait.has_timeout
    assert threads["consumer"].wait.is_open
    assert threads["upgrader"].wait.held_as == "reading"
    assert bool(threads["upgrader"].wait.inferred) != is_controlled
    east = threads["east"].wait
    assert (east.what, east.held_as) == (("right", "") if is_controlled else ("to", "from"))
    assert threads["east"].frames[0].source.endswith("// CROSS")
    assert threads["parent"].wait.kind is WaitKind.CHILD
    assert threads["reader"].wait.kind is WaitKind.READ
    assert threads["reader"].wait.descriptors
    (cat,) = threads["parent"].wait.processes
    assert threads["reader"].wait.processes == (cat,)
    assert "slow-1" in look.wait("closer")[2]
    assert "slow-1" in look.wait("reporter")[2]
    assert not is_sure or look.wait("reporter")[2] == {"slow-1"}
    assert threads["finder"].wait.what.endswith("when it ended)") == is_controlled
    assert [each.name for each in look.all if each.is_main] == ["DestroyJavaVM"]
    assert ("east" in look.wait("DestroyJavaVM")[2]) == (kind == "platform")
    if kind == "virtual":
        crowd = [each for each in look.all if not each.name]
        assert {each.kind for each in crowd} == {"virtual thread"}
        assert len(crowd) < sum(1 + each.unlisted for each in crowd) == 40
        carriers = (x for x in look.all if x.name.startswith("ForkJoinPool"))
        assert {each.wait.kind for each in carriers} == {WaitKind.IDLE}
        unlisted = int(child.first_line)
        assert unlisted not in [each.id for each in crowd]
        assert "seats.acquire()" in invivo.inspect(target=child.pid, thread=unlisted).text
    assert look.wait("sleeper")[::2] == ("lock" if is_controlled else "event", {"waker"})
    if is_controlled:
        assert "amount" in [each.name for each in threads["west"].frames[0].variables]
        reading = invivo.evaluate(
            target=child.pid, thread=threads["west"].id, expressions=["amount * 2"]
        )
        assert reading.result.values[0].text == "14"
    until(lambda: set(glob.glob("/tmp/invivo-" + "?" * 16)) <= before)


@MORE
@pytest.mark.parametrize("is_controlled", [False, True])
def test_a_superclass_that_needs_its_subclass(invivo, stuck, is_controlled):
    child = stuck("25", "platform", "subclass", flags=[JDWP] if is_controlled else [])
    if is_controlled:
        invivo.attach(target=child.pid, control=True)
    look = settled(invivo, child.pid)
    assert look.wait("subclass") == ("lock", "the initialisation of Stuck.Shape", {"superclass"})
    assert "subclass" in look.wait("superclass")[2]
    assert look.threads["superclass"].wait.inferred
    assert any("superclass" in ring for ring in look.deadlocks())


@MORE
@pytest.mark.parametrize(
    "flag", ["-XX:-UseCompressedOops", "-XX:+UseCompactObjectHeaders", "-Xmx64m", "-XX:+UseZGC"]
)
def test_joins_and_futures_in_other_heaps(invivo, stuck, flag):
    look = settled(invivo, stuck("25", "platform", flags=[flag]).pid)
    assert look.wait("host")[2] == {"guest"}
    assert "slow-1" in look.wait("reporter")[2]
    # Its references have colours, so there a future's thread is only likely.
    assert look.threads["reporter"].wait.is_open == (flag == "-XX:+UseZGC")


@MORE
def test_virtual_threads_in_a_container(invivo, stuck):
    unshare = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make namespaces")
    # The new /tmp covers the folder of the classes.
    script = 'cd "$4" && mount -t tmpfs none /tmp && cp * /tmp && cd /tmp && exec "$1" "$2" $5 $6'
    child = stuck("25", "virtual", wrapper=[*unshare, "sh", "-c", script, "sh"])
    with open(f"/proc/{child.pid}/task/{child.pid}/children") as children:
        pid = int(children.read())
    look = settled(invivo, pid)
    assert look.wait("east")[2] == {"west"}
    assert look.threads["reader"].wait.kind is WaitKind.READ
    assert not [x for x in os.listdir(f"/proc/{pid}/root/tmp") if x.startswith("invivo")]
