"""Traces and the event log."""

import asyncio
import os
import re
import statistics
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.bench import BUILD, GDB, build, invivo, milliseconds, row
from tests.harness import ROOT, Child, require, until
from tests.runtimes import python

SCRIPT = ROOT / "benchmarks/calls.py"
CALLS = 5000
REQUESTS = 50_000


async def call():
    program, ours, theirs = build("benchmarks/calls.c", "-O2"), [], []
    (BUILD / "continue.gdb").write_text("break traced\ncommands\nsilent\ncontinue\nend\nrun\n")
    async with invivo() as server:
        for _round in range(7):
            with Child(program) as child:
                assert "with frida" in await server.call(
                    "trace", target=str(child.pid), functions=["traced"]
                )
                ours.append(float(child.tell(f"t {CALLS}")))
                summary = await server.call("trace", target=str(child.pid), functions=[])
                assert f"traced: {CALLS:,} calls   " in summary
            command = [*GDB, "-x", BUILD / "continue.gdb", program]
            ran = await asyncio.to_thread(
                subprocess.run, command, input=f"t {CALLS}\n", capture_output=True, text=True
            )
            theirs.append(float(re.search(r"^\d+\.\d+$", ran.stdout, re.MULTILINE)[0]))
    ours, theirs = (statistics.median(each) / 1000 for each in (ours, theirs))
    row("A traced native call, recorded", ours, theirs, "gdb breakpoint that continues", 0.02, "µs")


async def untraced():
    programs = {
        "Native": ([build("benchmarks/calls.c", "-O2")], 1_000_000),
        "Python 3.12": ([python("3.12"), SCRIPT], 100_000),
        "Python 3.14": ([python("3.14"), SCRIPT], 100_000),
        "Python 3.10": ([python("3.10"), SCRIPT], 100_000),
        "Python 3.11": ([python("3.11"), SCRIPT], 100_000),
    }
    async with invivo() as server:
        for title, (command, rounds) in programs.items():
            with Child(*command) as traced, Child(*command) as alone:
                await server.call("trace", target=str(traced.pid), functions=["traced"])
                traced.tell("t 10")
                for child in (traced, alone):
                    os.sched_setaffinity(child.pid, {min(os.sched_getaffinity(0))})
                times = [
                    [float(x.tell(f"o {rounds}")) for x in (traced, alone)] for _ in range(101)
                ]
                assert "10 calls" in await server.call(
                    "trace", target=str(traced.pid), functions=[]
                )
            ours, theirs = map(statistics.median, zip(*times, strict=True))
            goal = 1.5 if title in ("Python 3.10", "Python 3.11") else 1.05
            row(
                f"{title} code that is not traced, during a trace",
                ours,
                theirs,
                "alone",
                goal,
                "ns",
            )


@contextmanager
def redis_server():
    """Its pid and its socket. The checker is the same program, in a package without a service."""
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "socket")
        command = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""]
        program = require("redis-check-rdb")
        with subprocess.Popen(command, 0, program, stdout=subprocess.DEVNULL, cwd=folder) as child:
            try:
                until(socket.exists)
                yield str(child.pid), socket
            finally:
                child.kill()


def microseconds_for_a_request(socket):
    command = ["redis-benchmark", "-s", socket, "-n", str(REQUESTS), "-t", "set,get", "--csv"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return statistics.mean(1e6 / float(each.split(",")[1].strip('"')) for each in lines[1:])


async def redis():
    async with invivo() as server:
        for patterns in (["*Command"], ["dict*", "sds*"]):
            with redis_server() as (pid, traced), redis_server() as (_pid, alone):
                await server.call("trace", target=pid, functions=patterns)
                times = [
                    [
                        await asyncio.to_thread(microseconds_for_a_request, x)
                        for x in (traced, alone)
                    ]
                    for _round in range(5)
                ]
                summary = await server.call("trace", target=pid, functions=[])
            calls = int(re.search(r"ended: ([\d,]+) calls", summary)[1].replace(",", ""))
            assert calls > 10 * REQUESTS, summary
            ours, theirs = map(statistics.median, zip(*times, strict=True))
            title = f"A request to Redis, with `{'` and `'.join(patterns)}` traced"
            row(title, ours, theirs, "alone", 2, "µs")


async def events():
    async def filled(server, count):
        path = BUILD / f"{count}.log"
        path.write_text("".join(f"line {n}\n" for n in range(count - 1)) + "end\n")
        text = await server.call("follow_log", path=str(path), from_start=True)
        epoch = re.search(r"cursor=(\w+):", text)[1]
        while "| end" not in await server.call("events", cursor=f"{epoch}:{count - 1}"):  # noqa: ASYNC110
            await asyncio.sleep(0.5)
        await server.call("follow_log", path=str(path), stop=True)
        await server.call("note", text="the only one", events=[count])
        return f"{epoch}:{count // 2}"

    flags = "--toolsets", "all"
    async with invivo(*flags) as large, invivo(*flags) as small:
        middles = await filled(large, 99_999), await filled(small, 9_999)
        in_the_middle = await milliseconds(
            lambda: large.call("events", cursor=middles[0]),
            lambda: small.call("events", cursor=middles[1]),
            rounds=101,
        )
        filtered = await milliseconds(
            lambda: large.call("events", kinds=["note"]),
            lambda: small.call("events", kinds=["note"]),
            rounds=101,
        )
    row("A page of `events` at 100,000 events", *in_the_middle, "at 10,000", 1.5)
    row("The same, filtered for one event at the end", *filtered, "at 10,000", 1.5)


BENCHMARKS = (call, untraced, redis, events)
