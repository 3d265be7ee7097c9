"""What a plain `run` costs programs that a tracer would slow."""

import shlex
import subprocess

from benchmarks.bench import BUILD, build, invivo, milliseconds, row

LOOP = "i=0; while [ $i -lt 4000 ]; do /bin/true; i=$((i + 1)); done"


async def compare(ours, title, command, goal, rounds=7):
    async def run():
        text = await ours.call("run", command=command, timeout_s=600)
        assert text.startswith("exited: status 0"), text

    def alone():
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)

    row(title, *await milliseconds(run, alone, rounds=rounds), "alone", goal)


async def churn():
    program = build("benchmarks/churn.c", "-O2")
    async with invivo() as ours:
        await compare(ours, "Under `run`: handling signals", [program, "signals"], 1.1)
        await compare(ours, "Under `run`: starting threads", [program, "threads"], 1.1)
        await compare(ours, "Under `run`: starting tiny programs", ["sh", "-c", LOOP], 1.25)


async def throws():
    program = build("benchmarks/throws.cpp", "-O2")
    async with invivo() as ours:
        for where in ("main", "thread", "deep"):
            title = f"Under `run`: throwing and catching, {where}"
            await compare(ours, title, [program, where], 1.25)


async def make():
    folder = shlex.quote(str(BUILD / "googletest"))
    script = f"rm -rf {folder} && cmake -S /usr/src/googletest -B {folder} && make -j2 -C {folder}"
    async with invivo() as ours:
        await compare(ours, "Under `run`: `make -j2`", ["sh", "-c", script], 1.1, rounds=3)


BENCHMARKS = [churn, throws, make]
