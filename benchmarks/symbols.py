"""A PDB of 18 MB that MSVC wrote, and the maps of a Windows program."""

import itertools
import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.bench import INVIVO, milliseconds, quietly, row, server
from invivo.core.policy import Policy
from invivo.tools.session import open_session
from tests.harness import PROGRAMS
from tests.runtimes import ENGINES
from tests.windows.inside import windows
from tests.windows.toolchain import compile_for_windows
from tests.windows.wine import WineChild

PDB = ENGINES / "windows-python/python312.pdb"
_HEAP = """
import sys, pathlib, tracemalloc
from invivo.formats.pdb.database import Pdb
tracemalloc.start()
pdb = Pdb(pathlib.Path(sys.argv[1]))
assert pdb.types.named("_typeobject").body.fields
print(tracemalloc.get_traced_memory()[1])
"""


async def pdb():
    """Each opening is of a file with a new name, so it is checked and copied anew."""
    numbers = itertools.count()
    with tempfile.TemporaryDirectory() as folder:
        for number in range(21):
            shutil.copy(PDB, Path(folder, f"{number}.pdb"))
        async with (
            server(*INVIVO, "serve") as running,
            open_session(Policy(Path(folder))) as direct,
        ):

            def ask(path=PDB, **question):
                return running.call("symbols", target=os.fspath(path), **question)

            def peer():
                quietly("llvm-pdbutil-19", "dump", "-types", PDB)

            works = {
                "Open an 18 MB PDB, and one layout": (
                    lambda: ask(Path(folder, f"{next(numbers)}.pdb"), type="_typeobject"),
                    0.5,
                ),
            }
            for title, question in (
                ("layout", {"type": "_typeobject"}),
                ("wildcard search", {"pattern": "*List_*"}),
            ):
                works[f"A warm {title} in it"] = partial(ask, **question), 0.02
                arguments = {"target": os.fspath(PDB), **question}
                works[f"That {title}, without MCP"] = (
                    partial(direct.call, "symbols", arguments),
                    0.02,
                )
            for title, (work, goal) in works.items():
                times = await milliseconds(work, peer, rounds=20)
                row(title, *times, "`llvm-pdbutil dump -types`", goal)
    peak = int(quietly(sys.executable, "-c", _HEAP, PDB))
    row("Python's heap while it opens that PDB", peak / 2**20, unit="MB")


async def windows_maps():
    """In Microsoft's layout, in a Wine process that is read from Linux."""
    with tempfile.TemporaryDirectory() as name, windows(folder := Path(name)) as wine:
        flags = "-O1", "-DMIMIC", "-DCOUNT=1000000"
        program = compile_for_windows(
            PROGRAMS / "lookups.cpp", folder / "x.exe", *flags, abi="msvc"
        )
        with WineChild(wine, program) as child:
            async with server(*INVIVO, "serve") as running:

                def ask(expression):
                    return running.call(
                        "evaluate", target=str(child.target), expressions=[expression]
                    )

                for title, own in (("`std::map`", "tree"), ("`std::unordered_map`", "table")):
                    big, small = f"all->{own}[1500000]", f"all->small_{own}[1500]"
                    times = await milliseconds(partial(ask, big), partial(ask, small), rounds=30)
                    row(f"A key in a Windows {title} of a million", *times, "a thousand", 2)


BENCHMARKS = [pdb, windows_maps]
