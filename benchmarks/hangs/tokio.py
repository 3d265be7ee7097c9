"""tokio: no false deadlocks, and a time that is linear in the number of tasks."""

from benchmarks.bench import invivo, milliseconds, row
from tests.harness import Child
from tests.native.tokio_builds import build_tokio


async def false_deadlocks(looks=1000):
    with Child(build_tokio(), "contended") as child:
        async with invivo() as ours:
            answers = [await ours.call("inspect", target=str(child.pid)) for _look in range(looks)]
    # Without edges, no cycle could be found.
    assert sum("held by" in each or "holds" in each for each in answers) > looks / 4
    false = sum(each.startswith("deadlock") for each in answers)
    row(f"False deadlocks in {looks:,} looks at contended tokio tasks", false, goal=0, unit="")


async def many_tasks():
    program = build_tokio()
    with Child(program, "crowd", "10000") as many, Child(program, "crowd", "1000") as few:
        async with invivo() as ours:

            async def look(child):
                text = await ours.call("inspect", target=str(child.settled().pid))
                assert text.startswith("deadlock: a task waits for itself")

            times = await milliseconds(lambda: look(many), lambda: look(few), rounds=3)
    row("One stuck task among 10,000 of tokio", *times, "among 1,000", 12)
