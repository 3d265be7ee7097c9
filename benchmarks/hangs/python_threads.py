"""Whether contention among Python's threads is ever called a deadlock."""

import os
import signal
import sys

from benchmarks.bench import invivo, row
from tests.harness import ROOT, Child


async def false_deadlocks(looks=500, interpreter=sys.executable):
    program = ROOT / "benchmarks/hangs/contended_threads.py"
    for how, flags in (("with the agent", ()), ("from memory", ("--read-only",))):
        with Child(interpreter, program, start_new_session=True) as child:
            try:
                async with invivo(*flags) as ours:
                    texts = [
                        await ours.call("inspect", target=str(child.pid)) for _ in range(looks)
                    ]
                assert child.poll() is None
            finally:
                os.killpg(child.pid, signal.SIGKILL)
        # Without edges, no cycle could be found.
        assert sum("held by" in each or "holds" in each for each in texts) > looks / 4
        found = sum(each.startswith("deadlock") for each in texts)
        title = f"False deadlocks in {looks:,} looks at Python's threads, {how}"
        row(title, found, goal=0, unit="")
