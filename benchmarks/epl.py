"""Opening and editing 易语言 projects, with twenty methods in each assembly."""

import itertools
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.bench import milliseconds, row
from benchmarks.source import source_server
from invivo.domains.epl.formats.project import model as m
from invivo.domains.epl.formats.project.writing import write_project
from tests.epl.projects import filled
from tests.source.anchors import anchor_of


def project_with(methods):
    """Copies of one method, which uses no item of its assembly."""
    code = ".局部变量 i\n" + ".如果真 (i ＜ 9)\ni ＝ i ＋ 取文本长度 (“文本”)\n.如果真结束\n" * 5
    project = filled({"集": f".程序集 集\n.子程序 法\n{code}"}).project
    first, ids = project.methods[0], range(0x04020000, 0x04020000 + methods)
    owners = {0x09100000 + at: ids[at : at + 20] for at in range(0, methods, 20)}
    return project._replace(
        last_serial=0x200000,
        assemblies=tuple(
            m.Assembly(x, f"集{x & 0xFFFFF}", methods=(*y,)) for x, y in owners.items()
        ),
        methods=tuple(
            first._replace(id=x, name=f"法{x}", owner=y) for y in owners for x in owners[y]
        ),
    )


async def epl_projects():
    numbers = itertools.count()
    with tempfile.TemporaryDirectory() as folder:
        projects = {size: project_with(size) for size in (10_000, 1000)}
        async with source_server(folder) as running:

            async def opened(size):
                """Each time it is a file that the server has not seen."""
                fresh = projects[size]._replace(last_serial=0x200000 + next(numbers))
                Path(folder, f"{size}.e").write_bytes(write_project(fresh))
                started = time.perf_counter()
                text = await running.call("read", path=f"{size}.e#集0")
                return (time.perf_counter() - started) * 1000, text

            times = {size: [(await opened(size))[0] for _round in range(9)] for size in projects}
            large, small = map(statistics.median, times.values())
            row("Open an EPL project of 10,000 methods", large, small, "of 1,000", goal=12)
            anchor = anchor_of((await opened(10_000))[1], ".子程序 法67239937")

            async def edit():
                edits = [["before", anchor, f"i ＝ {next(numbers)}"]]
                await running.call("edit", path="10000.e#集0", edits=edits)

            row(
                "A one-line `edit` in it",
                *await milliseconds(edit, rounds=9),
                large,
                "open",
                goal=2,
            )


BENCHMARKS = [epl_projects]
