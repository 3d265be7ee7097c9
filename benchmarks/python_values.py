"""Python's values: what snapshots at a raise cost a program, and a key in a large table."""

import statistics
import subprocess

from benchmarks.bench import invivo, milliseconds, row
from tests.harness import ROOT
from tests.runtimes import python

RAISING, TABLES = ROOT / "benchmarks/raising.py", ROOT / "benchmarks/tables.py"
WORKLOADS = {
    "flood": "does nothing but catch exceptions",
    "steady": "catches 10,000 exceptions a second",
    "large": "catches exceptions among huge locals",
}
LOOKUPS = [
    *("{}.by_text['key 7']", "{}.by_number[7]", "{}.by_pair[7, 'a']", "{}.by_enum[Kind.LAST]"),
    *("{}.ordered[7]", "{}.defaults.get(-1)", "{}.counts[-1]", "7 in {}.members"),
    *("-1 in {}.by_number.keys()", "(7, Kind.LAST) in {}.by_pair", "len({}.by_text)"),
]


async def python_raises():
    """The program times itself, in CPU time, so that its start does not count."""
    async with invivo() as ours:
        for workload, title in WORKLOADS.items():
            command = [python("3.14"), str(RAISING), workload]
            alone, under_us = [], []
            for _round in range(7):
                alone.append(float(subprocess.check_output(command)))  # noqa: ASYNC221
                under_us.append(float((await ours.call("run", command=command)).split()[-1]))
            times = map(statistics.median, (under_us, alone))
            row(f"Python 3.14 under `run` that {title}", *times, "alone", 1.1)


async def python_keys():
    line = len(TABLES.read_text().splitlines())
    async with invivo() as ours:
        command, probes = [python("3.14"), str(TABLES)], [{"where": f"{TABLES}:{line}"}]
        await ours.call("launch", command=command, name="app", probes=probes, timeout_s=120)

        async def look_up(lookup, size):
            text = await ours.call("evaluate", target="app", expressions=[lookup.format(size)] * 20)
            assert "<un" not in text, text

        times = [
            await milliseconds(
                lambda x=each: look_up(x, "million"),
                lambda x=each: look_up(x, "thousand"),
                rounds=21,
            )
            for each in LOOKUPS
        ]
    million, thousand = max(times, key=lambda each: each[0] / each[1])
    row(
        "20 keys in a Python table of a million, the worst kind", million, thousand, "a thousand", 2
    )


BENCHMARKS = [python_raises, python_keys]
