"""False deadlocks in native programs that only contend for their locks."""

from benchmarks.bench import BUILD, invivo, row
from tests.harness import ROOT, Child, compile_program

LOOKS = 336
_C, _RUST = "contended.c", "contended.rs"
_BUILDS = {
    "C++ with glibc": [(_C, "g++", ()), (_C, "g++", ("-O2",))],
    "C with musl": [(_C, "musl-gcc", ()), (_C, "musl-gcc", ("-O2", "-static"))],
    "Rust": [
        (_RUST, None, (x, "--edition=2021")) for x in ("-Copt-level=0", "-O", "-Cpanic=abort")
    ],
}


async def false_deadlocks(looks=LOOKS):
    """The looks are shared among the builds, and every fourth one stops nothing."""
    BUILD.mkdir(parents=True, exist_ok=True)
    for title, builds in _BUILDS.items():
        texts = []
        for at, (name, compiler, flags) in enumerate(builds):
            source = ROOT / "benchmarks/hangs" / name
            program = compile_program(source, BUILD / "contended", *flags, compiler=compiler)
            with Child(program) as child:
                async with invivo() as ours:
                    for look in range(at, looks, len(builds)):
                        pause = look // len(builds) % 4 > 0
                        texts.append(await ours.call("inspect", target=str(child.pid), pause=pause))
        # Without edges, no cycle could be found.
        assert sum("held by" in each for each in texts) > looks / 4
        false = sum(each.startswith("deadlock") for each in texts)
        row(f"False deadlocks in {looks:,} looks, {title}", false, goal=0, unit="")
