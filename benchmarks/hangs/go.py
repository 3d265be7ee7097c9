"""Whether contention among goroutines is ever called a deadlock, and what a crowd of them costs."""

import os
import re
from functools import partial

from benchmarks.bench import BUILD, invivo, milliseconds, row
from tests.harness import ROOT, Child
from tests.hosted.go_programs import built


def _program():
    os.environ["PATH"] += f"{os.pathsep}{ROOT / 'build/engines/bin'}"
    BUILD.mkdir(parents=True, exist_ok=True)
    return built("go_hangs", BUILD, CGO_ENABLED="0")


async def false_deadlocks(looks=1000):
    """Under control, so that Delve loads the program once and not for each look."""
    with Child(_program(), "contended") as child:
        async with invivo() as ours:
            await ours.call("attach", target=str(child.pid), name="t", control=True)
            texts = [await ours.call("inspect", target="t") for _ in range(looks)]
            await ours.call("detach", target="t")
        assert child.poll() is None
    # Without edges, no cycle could be found.
    assert sum("held by" in each or "holds" in each for each in texts) > looks / 4
    found = sum(each.startswith("deadlock") for each in texts)
    row(f"False deadlocks in {looks:,} looks at goroutines", found, goal=0, unit="")


async def many_goroutines():
    program = _program()
    with Child(program, "crowd", "10000") as many, Child(program, "crowd", "1000") as few:
        async with invivo() as ours:

            async def look(child):
                text = await ours.call("inspect", target=str(child.pid))
                assert re.search(r"waits for s\.mu, held by goroutine \d", text), text

            times = await milliseconds(partial(look, many), partial(look, few), rounds=3)
    row("One stuck chain among 10,000 goroutines", *times, "1,000", goal=12)
