"""Whether contention among Python's tasks is ever called a deadlock, and what many tasks cost."""

import sys
import time

from benchmarks.bench import invivo, row
from tests.harness import PROGRAMS, ROOT, Child


async def false_deadlocks(looks=500, interpreter=sys.executable):
    for library in ("asyncio", "gevent"):
        with Child(interpreter, ROOT / "benchmarks/hangs/contended_tasks.py", library) as child:
            async with invivo() as ours:
                texts = [await ours.call("inspect", target=str(child.pid)) for _ in range(looks)]
            assert child.poll() is None
        # Without edges, no cycle could be found.
        assert sum("held by" in each or "holds" in each for each in texts) > looks / 4
        assert not any("reading them failed" in each for each in texts)
        found = sum(each.startswith("deadlock") for each in texts)
        row(f"False deadlocks in {looks:,} looks at {library}", found, goal=0, unit="")


async def many_tasks(interpreter=sys.executable):
    spent = {}
    async with invivo() as ours:
        for count in (1000, 10_000):
            with Child(interpreter, PROGRAMS / "python/tasks.py", "crowd", str(count)) as child:
                times = []
                for _ in range(3):
                    began = time.perf_counter()
                    text = await ours.call("inspect", target=str(child.pid))
                    times.append((time.perf_counter() - began) * 1000)
                    assert text.startswith("deadlock: 2 tasks"), text
                    assert len(text.encode()) <= 2048, text
            spent[count] = min(times)
    row("A deadlock among 10,000 asyncio tasks", spent[10_000], spent[1000], "1,000", goal=12)
