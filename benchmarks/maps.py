"""Looking a key up in a large map of a native program."""

import functools
import itertools

from benchmarks.bench import BUILD, invivo, milliseconds, row
from tests.harness import ROOT, Child, compile_program

SIZES = (1_000_000, 1000)
LIBRARIES = {
    "libstdc++": ("maps.cpp", ["-O1"], {}),
    "libc++": ("maps.cpp", ["-O1", "-stdlib=libc++"], {"compiler": "clang++"}),
    "Rust": ("maps.rs", ["-Copt-level=1", "-Awarnings"], {}),
}
MAPS = {"ordered": "{}", "hashed": "{}", "ordered_names": '"{}"', "hashed_names": '"{}"'}


async def native_maps():
    for library, (source, flags, options) in LIBRARIES.items():
        program = compile_program(ROOT / "benchmarks" / source, BUILD / "maps", *flags, **options)
        with Child(program, str(SIZES[0])) as large, Child(program, str(SIZES[1])) as small:
            async with invivo() as ours:
                turns = itertools.count()

                async def look_up(child, size, name, ours=ours, turns=turns, library=library):
                    key = next(turns) * 7919 % size
                    owner = "MAPS." if library == "Rust" else ""
                    expression = f"{owner}{name}[{MAPS[name].format(key)}]"
                    target = str(child.pid)
                    text = await ours.call("evaluate", target=target, expressions=[expression])
                    assert f" = {key}   " in text, text

                times = [
                    await milliseconds(
                        functools.partial(look_up, large, SIZES[0], name),
                        functools.partial(look_up, small, SIZES[1], name),
                        rounds=51,
                    )
                    for name in MAPS
                ]
        worst = max(times, key=lambda each: each[0] / each[1])
        title = f"A key in a million entries, the worst of four maps of {library}"
        row(title, *worst, "in a thousand", 2.0)


BENCHMARKS = [native_maps]
