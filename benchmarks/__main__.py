"""Prints the table of docs/explanation/performance.md. Arguments choose benchmarks by name."""

import asyncio
import compileall
import importlib
import os
import sys
import tempfile

from benchmarks.bench import BUILD, RATIOS
from benchmarks.published import comparison, published_ratios
from tests.harness import ROOT

SUBJECTS = [
    "reading",
    "maps",
    "overhead",
    "control",
    "runtimes",
    "go",
    "jvm",
    "python_values",
    "suites",
    "tracing",
    "source",
    "monitor",
    "symbols",
    "plc",
    "epl",
    "game",
    "agents",
    "hangs",
]


async def main():
    print("| | invivo | Peer | Ratio | Goal |\n|---|---|---|---|---|")
    modules = (importlib.import_module(f"benchmarks.{x}") for x in SUBJECTS)
    for benchmark in (x for each in modules for x in each.BENCHMARKS):
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            await benchmark()
    # Not on standard output, which holds the table alone.
    lines = comparison(RATIOS, published_ratios())
    print("\nThe ratios against the published ones:", *lines, sep="\n", file=sys.stderr)


if __name__ == "__main__":
    # As installing does, and as the peers have had done.
    compileall.compile_dir(ROOT / "src", quiet=1)
    BUILD.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ["INVIVO_HOME"] = home
        asyncio.run(main())
