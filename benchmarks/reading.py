"""Explaining and reading native programs."""

import statistics
import subprocess
import sys
import time

from benchmarks.bench import (
    GDB,
    INVIVO,
    THINKING_S,
    build,
    invivo,
    milliseconds,
    peer,
    quietly,
    row,
    server,
)
from tests.harness import ROOT, Child


async def crash():
    bank = build("examples/bank.cpp")

    def gdb():
        return quietly(*GDB, "-ex", "run", "-ex", "bt full", bank)

    async with invivo() as ours:
        text = await ours.call("run", command=[bank])
        assert "account = nullptr" in text

        def run():
            return ours.call("run", command=[bank])

        times = await milliseconds(run, gdb, rounds=11, pause_s=THINKING_S)
        (hurried,) = await milliseconds(run, rounds=11)
    row("Crash explained in one call", *times, "`gdb -batch`", 1.0)
    row("The same, with no pause between calls", hurried, times[1], "`gdb -batch`", 1.0)
    row("Size of that answer", len(text.encode()), goal=1500, unit="B")


async def deadlock():
    with Child(build("examples/deadlock.c")) as child:
        async with invivo() as ours:
            text = await ours.call("inspect", target=str(child.settled().pid))
    assert text.startswith("deadlock")
    row("Size of the answer that names a deadlock", len(text.encode()), goal=1024, unit="B")


async def stall():
    ours_ms, gdb_ms = [], []
    with Child(build("benchmarks/ticker.c")) as child:
        async with invivo() as ours:
            for _round in range(11):
                await ours.call("inspect", target=str(child.pid))
                ours_ms.append(int(child.tell("")) / 1000)
                quietly(*GDB, "-p", str(child.pid), "-ex", "thread apply all bt")
                gdb_ms.append(int(child.tell("")) / 1000)
    medians = map(statistics.median, (ours_ms, gdb_ms))
    row("Target's stall in `inspect`, 20 threads", *medians, "gdb attach", 0.05)


async def evaluate_and_memory():
    zoo = build("tests/programs/zoo.cpp")
    with Child(zoo) as running, Child(zoo) as stopped:
        async with invivo() as ours, peer() as (theirs, call):
            await call("attach_to_process", processId=stopped.pid, stopOnEntry=True)
            times = await milliseconds(
                lambda: ours.call("evaluate", target=str(running.pid), expressions=["duck.weight"]),
                lambda: call("evaluate_expression", expression="duck.weight"),
                rounds=200,
            )
            sizes = ours.megabytes(), theirs.megabytes()
    row("Evaluate, target running", *times, "mcp-debugger, target stopped", 0.75)
    row("Memory with one target", *sizes, "mcp-debugger", 0.6, unit="MB")


async def search():
    with Child(sys.executable, "-c", "input('ready\\n')") as python:
        target = {"target": str(python.pid), "runtime": "native"}
        async with invivo() as ours:
            assert "PyList_Append" in await ours.call("symbols", pattern="*List_App*", **target)
            (ours_ms,) = await milliseconds(
                lambda: ours.call("symbols", pattern="*List_*", **target), rounds=50
            )
        command = ["gdb", "-nx", "-q", "--interpreter=mi3", "-p", str(python.pid)]
        with Child(*command, stderr=subprocess.DEVNULL) as gdb:

            def ask():
                line = gdb.tell("7-symbol-info-functions --include-nondebug --name List_")
                while not line.startswith("7^done"):
                    line = gdb.stdout.readline()

            (gdb_ms,) = await milliseconds(ask, rounds=11)
    row("Warm wildcard search in CPython", ours_ms, gdb_ms, "gdb", 0.05)


async def start():
    bare = (sys.executable, str(ROOT / "benchmarks/bare_server.py"))
    times = [[], []]
    for _round in range(11):
        for command, taken in zip(([*INVIVO, "serve"], bare), times, strict=True):
            started = time.perf_counter()
            async with server(*command):
                taken.append((time.perf_counter() - started) * 1000)
    row("Start to `tools/list`", *map(statistics.median, times), "bare SDK server", 1.15)


async def command_line():
    with Child(build("examples/deadlock.c")) as child:
        commands = {
            "run": ["run", build("examples/bank.cpp")],
            "inspect": ["inspect", str(child.pid)],
            "evaluate": ["evaluate", str(child.pid), "ledger"],
            "--help": ["--help"],
        }
        for name, arguments in commands.items():
            (taken,) = await milliseconds(
                lambda given=arguments: quietly(*INVIVO, *given), rounds=7
            )
            row(f"Command line, from a cold start: `invivo {name}`", taken)


BENCHMARKS = [crash, deadlock, stall, evaluate_and_memory, search, start, command_line]
