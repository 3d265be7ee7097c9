"""Python and the JVM."""

import json
import shutil
import subprocess
import sys

from benchmarks.bench import BUILD, THINKING_S, invivo, milliseconds, peer, quietly, row
from tests.harness import PROGRAMS, ROOT

WORK = ROOT / "benchmarks/work.py"


async def exception():
    folder = BUILD / "till"
    shutil.copytree(PROGRAMS / "till", folder, dirs_exist_ok=True)
    subprocess.run(["javac", "-g", "Till.java"], cwd=folder, check=True)  # noqa: ASYNC221
    async with invivo() as ours:
        for title, command in {
            "Python": [sys.executable, "till.py"],
            "Java": ["java", "Till"],
        }.items():
            text = await ours.call("run", command=[*command, "crash"], cwd=str(folder))
            assert "amount = 30" in text
            row(f"{title} exception explained in one call", len(text.encode()), goal=1500, unit="B")


async def python_run():
    def command(rounds, *before):
        return [sys.executable, *before, str(WORK), str(rounds)]

    debugpy = "-Xfrozen_modules=off", "-m", "debugpy", "--listen", "127.0.0.1:0"
    async with invivo() as ours:

        async def run(rounds):
            assert (await ours.call("run", command=command(rounds))).startswith("exited: status 0")

        alone, under_us, under_debugpy = await milliseconds(
            lambda: quietly(*command(0)),
            lambda: run(0),
            lambda: quietly(*command(0, *debugpy)),
            rounds=11,
            pause_s=THINKING_S,
        )
        long_alone, long_under_us = await milliseconds(
            lambda: quietly(*command(1_000_000)),
            lambda: run(1_000_000),
            rounds=7,
            pause_s=THINKING_S,
        )
    row(
        "What `run` adds to Python's start", under_us - alone, under_debugpy - alone, "debugpy", 0.2
    )
    row(
        "Python under `run`, after its start",
        long_under_us - under_us,
        long_alone - alone,
        "alone",
        1.1,
    )


async def python_step():
    line = next(n for n, x in enumerate(WORK.read_text().splitlines(), 1) if x.endswith("# TIMED"))
    async with invivo() as ours, peer("python", executablePath=sys.executable) as (_theirs, call):
        probes = [{"where": f"{WORK}:{line}"}]
        await ours.call(
            "launch", command=[sys.executable, str(WORK), "9999"], name="app", probes=probes
        )
        await ours.call("breakpoints", target="app", remove=[1])
        await call("set_breakpoint", file=str(WORK), line=line)
        await call("start_debugging", scriptPath=str(WORK), args=["9999"])
        await call("clear_breakpoints")

        async def our_step():
            assert (await ours.call("control", target="app", action="over")).startswith("stepped")

        async def their_step():
            assert json.loads(await call("step_over"))["state"] == "paused"

        async def our_value():
            assert "rounds = 9999" in await ours.call(
                "evaluate", target="app", expressions=["rounds"]
            )

        async def their_value():
            assert "9999" in await call("evaluate_expression", expression="rounds")

        steps = await milliseconds(our_step, their_step, rounds=100)
        values = await milliseconds(our_value, their_value, rounds=100)
    row("Python step, with the locals that changed", *steps, "mcp-debugger, without them", 0.1)
    row("Python evaluate", *values, "mcp-debugger", 0.1)


BENCHMARKS = [exception, python_run, python_step]
