"""Whether contention in a JVM is ever called a deadlock, and what many virtual threads cost."""

import functools
import subprocess
from contextlib import ExitStack

from benchmarks.bench import BUILD, invivo, milliseconds, row
from tests.harness import ROOT, Child
from tests.runtimes import JDWP, jdk

WAYS = (("from dumps", False), ("with a debugger", True))


def started(name, *arguments, is_controlled):
    home, classes = jdk("25"), BUILD / "java-hangs"
    source = ROOT / f"benchmarks/hangs/{name}.java"
    subprocess.run([home / "bin/javac", "-g", "-d", classes, source], check=True)
    agent = [JDWP] if is_controlled else []
    return Child(home / "bin/java", *agent, "-cp", classes, name, *arguments, cwd=source.parent)


async def false_deadlocks(looks=500):
    for how, is_controlled in WAYS:
        with started("Contended", is_controlled=is_controlled) as child:
            async with invivo() as ours:
                target = str(child.pid)
                await ours.call("attach", target=target, control=is_controlled)
                texts = [await ours.call("inspect", target=target) for _ in range(looks)]
            assert child.poll() is None
        # Without edges, no cycle could be found.
        assert sum("held by" in each for each in texts) > looks / 2
        found = sum(each.startswith("deadlock") for each in texts)
        row(f"False deadlocks in {looks:,} looks at a JVM, {how}", found, goal=0, unit="")


async def many_virtual_threads():
    for how, is_controlled in WAYS:
        with ExitStack() as running:
            children = [
                running.enter_context(started("Crowd", size, is_controlled=is_controlled))
                for size in ("10000", "1000")
            ]
            async with invivo() as ours:

                async def look(target):
                    text = await ours.call("inspect", target=target)
                    assert text.startswith("deadlock: 2 virtual threads"), text
                    assert len(text.encode()) <= 2048, text

                for each in children:
                    await ours.call("attach", target=str(each.pid), control=is_controlled)
                looks = (functools.partial(look, str(each.pid)) for each in children)
                times = await milliseconds(*looks, rounds=3)
        row(f"A deadlock among 10,000 virtual threads, {how}", *times, "1,000", 12)
