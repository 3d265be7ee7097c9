"""The JVM's own benchmarks."""

import functools
import subprocess

from benchmarks.bench import BUILD, invivo, milliseconds, row
from tests.harness import ROOT


async def jvm_maps():
    classes = BUILD / "java-maps"
    javac = ["javac", "-g", "-d", classes, ROOT / "benchmarks/Maps.java"]
    subprocess.run(javac, check=True)  # noqa: ASYNC221
    sizes = {"big": 1_000_000, "small": 1000}
    async with invivo() as ours:
        for name, size in sizes.items():
            command = ["java", "-cp", str(classes), "Maps", str(size)]
            probes = [{"where": "Maps.stop"}]
            await ours.call("launch", command=command, name=name, probes=probes, timeout_s=120)

        async def look_up(field, target):
            expressions = [f'{field}["key777"]']
            assert "= 777" in await ours.call("evaluate", target=target, expressions=expressions)

        kinds = {"hash": "HashMap", "concurrent": "ConcurrentHashMap", "tree": "TreeMap"}
        for field, kind in kinds.items():
            works = (functools.partial(look_up, field, each) for each in sizes)
            times = await milliseconds(*works, rounds=100)
            row(f"A key in a Java {kind} of a million entries", *times, "a thousand", 2)
        for name in sizes:
            await ours.call("detach", target=name, kill=True)


BENCHMARKS = [jvm_maps]
