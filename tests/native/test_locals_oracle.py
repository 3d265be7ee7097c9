"""At many stops of an optimised real program, each variable is what gdb itself shows for it.

Each stop is saved as a core file, so that a plain gdb can look at the very same state.
"""

import random
import re
import subprocess
from pathlib import Path

import pytest

from invivo.engines.gdb.install import find_gdb
from invivo.targets.api.report import Dump
from invivo.targets.native.linux.dump import write_dump
from invivo.targets.native.linux.target import NativeTarget
from tests.cache import build_program
from tests.harness import compile_command, compile_program, lacking
from tests.native.gdb_text import Comparison

ZLIB = Path("/usr/share/doc/zlib1g-dev/examples")
GTEST = Path("/usr/src/googletest/googletest")
# The source to build, that with the stops, the flags and the arguments.
PROGRAMS = {
    "enough": (ZLIB / "enough.c", ZLIB / "enough.c", [], ["30", "4", "9"]),
    "gtest": (
        GTEST / "src/gtest-all.cc",
        GTEST / "src/gtest.cc",
        [
            f"-I{GTEST}",
            f"-I{GTEST}/include",
            *(f"{GTEST}/{x}.cc" for x in ("src/gtest_main", "samples/sample3_unittest")),
        ],
        ["--gtest_output=xml:results.xml", "--gtest_filter=Queue*:-None", "--gtest_shuffle"],
    ),
}
FRAMES = 3
SETTINGS = ("entry-values no", "repeats unlimited", "static-members off", "symbol off", "object on")


def lines_with_code(source):
    lines = enumerate(source.read_text().splitlines(), 1)
    return [number for number, text in lines if re.match(r" +[^ /*].*[;{]$", text)]


def gdbs_variables(program, cores):
    """For each frame of each core, the text of each variable. An inner one hides an outer one."""
    commands = [f"set print {each}" for each in SETTINGS]
    for core, frames in cores:
        commands.append(f"core-file {core}")
        for index in frames:
            commands += [f"select-frame {index}", r"echo @frame\n", "info locals", "info args"]
        commands.append(r"echo @end\n")
    arguments = [x for each in commands for x in ("-ex", each)]
    output = subprocess.run(
        [find_gdb(), "-nx", "-batch", program, *arguments], capture_output=True, check=False
    ).stdout
    blocks = output.decode(errors="replace").split("@frame\n")[1:]
    found = (re.findall(r"^(\w+) = (.*)", x.partition("@end\n")[0], re.MULTILINE) for x in blocks)
    return [dict(reversed(each)) for each in found]


def slow(*arguments):
    return pytest.param(*arguments, marks=[pytest.mark.exhaustive, pytest.mark.timeout(900)])


@pytest.mark.parametrize(
    ("name", "compiler", "count"),
    [
        ("enough", "gcc", 8),
        *(slow("enough", each, 200) for each in ("gcc", "clang")),
        *(slow("gtest", each, 256) for each in ("g++", "clang++")),
    ],
)
def test_against_gdb(invivo, native, monkeypatch, tmp_path, name, compiler, count):
    source, stopping, flags, arguments = PROGRAMS[name]
    if not source.exists():
        lacking(source)
    program = build_program(
        name,
        source,
        tmp_path / name,
        lambda x: compile_command(source, x, "-O2", *flags, compiler=compiler),
    )
    targets, variables = [], NativeTarget.variables
    monkeypatch.setattr(NativeTarget, "variables", lambda *x: targets.append(x[0]) or variables(*x))
    candidates = lines_with_code(stopping)
    lines = random.Random(1).sample(candidates, min(count, len(candidates)))
    cores, readings = [], []
    while lines:
        probes = [{"where": f"{stopping.name}:{each}"} for each in lines[:64]]
        stop = invivo.launch(
            command=[program, *arguments], name="app", probes=probes, timeout_s=60
        ).result.stop
        del lines[:64]
        while stop and stop.hit:
            frames = [each.index for each in stop.thread.frames[:FRAMES] if each.module == name]
            readings += [invivo.inspect(target="app", frame=x).result.reading for x in frames]
            dump, reader = Dump(tmp_path / f"stop{len(cores)}"), targets[-1].reader
            write_dump(reader.image, reader.modules, dump, 1 << 30)
            cores.append((dump.image, frames))
            invivo.breakpoints(target="app", remove=[stop.hit.probe])
            stop = invivo.control(target="app", action="continue", timeout_s=60).result.stop

    comparison = Comparison()
    for reading, theirs in zip(readings, gdbs_variables(program, cores), strict=True):
        place = f"{reading.frame.function}:{reading.frame.line}"
        ours = {each.name: each for each in reading.values}
        assert sorted(ours) == sorted(x for x in theirs if not x.startswith("__")), place
        for each in ours.values():
            comparison.add(f"{place} {each.name}", each, theirs[each.name])
    print(f"{len(cores)} stops, {len(readings)} frames: {dict(comparison.counts)}")
    assert not comparison.wrong, "\n".join(comparison.wrong[:40])
    assert comparison.counts["equal"] > 2 * len(cores) > count / 10


def test_a_pointer_of_which_only_the_target_is_kept_is_not_null(invivo, native, put):
    source = """volatile int seen;
static inline void show(int *number) {
    seen = 1;
    seen = *number;
}
int main(int argc, char **argv) { int twice = 2 * argc; show(&twice); }"""
    path = put("inlined.c", source)
    program = compile_program(path, path.with_suffix(""), "-O2")
    invivo.launch(command=[program], name="app", probes=[{"where": "inlined.c:3"}])
    lost = "<optimized_out: only what it points to was kept>"
    assert invivo.values("app", "number", "number == nullptr", "!number") == [
        "(no address) → 2",
        lost,
        lost,
    ]
