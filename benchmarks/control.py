"""Controlling native programs."""

import asyncio
import json
import re
import statistics
import subprocess
import time

from benchmarks.bench import GDB, build, invivo, milliseconds, peer, row
from stress.forked import ForkedServer
from tests.harness import PROGRAMS, Child, line_of, status_of, until
from tests.survival import KILLS, STATES, code_of, kill, survives

HITS = 2000
SURVIVAL_RUNS = 20


async def step():
    program, where = build("tests/programs/steps.cpp"), line_of("steps.cpp", "TIMED")
    sizes = []
    async with invivo() as ours, peer() as (_theirs, call):
        command = [program, "long"]
        await ours.call("launch", command=command, name="app", probes=[{"where": where}])
        await ours.call("breakpoints", target="app", remove=[1])
        source = str(PROGRAMS / "steps.cpp")
        await call("set_breakpoint", file=source, line=int(where.partition(":")[2]))
        await call("start_debugging", scriptPath=program, args=["long"])
        await call("clear_breakpoints")

        async def our_step():
            text = await ours.call("control", target="app", action="over")
            assert text.startswith("stepped")
            sizes.append(len(text.encode()))

        async def their_step():
            assert json.loads(await call("step_over"))["state"] == "paused"

        times = await milliseconds(our_step, their_step, rounds=200)
    row("Step, with the locals that changed", *times, "mcp-debugger, without them", 0.4)
    row("Size of that answer, at most", max(sizes), goal=400, unit="B")


async def false_condition():
    program, requests = build("benchmarks/calls.c"), f"t {HITS}\n" * 5
    under_gdb = [*GDB, "-ex", "break traced if b < 0", "-ex", "run", program]
    ours_us, theirs_us = [], []

    def microseconds(text):
        return [float(each) / 1000 for each in re.findall(r"^[ |]*(\d+\.\d+)$", text, re.MULTILINE)]

    async with invivo() as ours:
        for _round in range(3):
            probes = [{"where": "traced", "when": "b < 0"}]
            text = await ours.call("run", command=[program], stdin=requests, probes=probes)
            ours_us += microseconds(text)
            theirs = await asyncio.to_thread(
                subprocess.run, under_gdb, input=requests, capture_output=True, text=True
            )
            theirs_us += microseconds(theirs.stdout)
    times = map(statistics.median, (ours_us, theirs_us))
    row("A probe whose condition is false", *times, "gdb's conditional breakpoint", 0.5, "µs")


async def detach():
    ours_ms, theirs_ms = [], []
    for _round in range(3):
        with Child(build("tests/programs/shop.c")) as shop:
            async with invivo() as ours:
                await ours.call("attach", target=str(shop.pid), control=True)
                await ours.call("control", target=str(shop.pid), action="pause")
                ours_ms.append(await _once(ours.call("detach", target=str(shop.pid))))
            async with peer() as (_theirs, call):
                await call("attach_to_process", processId=shop.pid, stopOnEntry=True)
                theirs_ms.append(await _once(call("detach_from_process")))
    row("Detach", *map(statistics.median, (ours_ms, theirs_ms)), "mcp-debugger", 0.05)


async def _once(work):
    started = time.perf_counter()
    await work
    return (time.perf_counter() - started) * 1000


def _under_invivo(shop, state, how):
    code = code_of(shop.pid)
    with ForkedServer() as server:
        server.take_control(shop.pid, state)
        guardian = int(status_of(shop.pid, "TracerPid"))
        return survives(shop, code, [guardian, *kill(server, how)])


def _under_gdb(shop, state, how):
    code = code_of(shop.pid)
    where = {"paused": "sell", "running": "never_called", "hitting": "sell if sales < 0"}[state]
    command = ["gdb", "-nx", "-q", "-p", str(shop.pid), "-ex", f"break {where}", "-ex", "continue"]
    with Child(*command, start_new_session=True, stderr=subprocess.DEVNULL) as gdb:
        until(lambda: gdb.stdout.readline().startswith("Continuing"))
        time.sleep(0.2)
        return survives(shop, code, [gdb.pid, *kill(gdb, how)])


async def survival():
    program = build("tests/programs/shop.c")
    for state in STATES:
        counts = []
        for trial in (_under_invivo, _under_gdb):
            survivors = 0
            for how in KILLS * SURVIVAL_RUNS:
                with Child(program) as shop:
                    survivors += trial(shop, state, how)
            counts.append(f"{survivors} of {len(KILLS) * SURVIVAL_RUNS}")
        title = f"Targets unharmed by SIGKILL while {state}"
        print(f"| {title} | {counts[0]} | gdb: {counts[1]} | | all |", flush=True)


BENCHMARKS = [step, false_condition, detach, survival]
