"""A unit whose `.dwo` file is gone keeps its functions and lines, and the others their values."""

import subprocess

import pytest

from tests.harness import require

SOURCES = {
    "walk.c": "int walk(int *step) {\n    return *step;\n}\n",
    "main.c": "int walk(int *);\nint main(int argc, char **argv) {\n    return walk(0) + argc;\n}",
}
STRIP = "objcopy --only-keep-debug app app.debug; objcopy -S --add-gnu-debuglink=app.debug app"


def slow(*arguments):
    return pytest.param(*arguments, marks=pytest.mark.exhaustive)


@pytest.mark.parametrize(
    ("compiler", "damage", "state"),
    [
        ("gcc -gz", "rm walk.dwo", "missing"),
        slow("clang", "cp main.dwo walk.dwo", "of another build"),
        slow("gcc -gdwarf-4", "echo cut > walk.dwo", "of another build"),
        slow("gcc -fdebug-prefix-map=$PWD=.", "rm walk.dwo", "missing"),
        slow("gcc", f"{STRIP}; rm walk.dwo", "missing"),
        slow("gcc -gdwarf-4", "dwp -o app.dwp main.dwo; rm walk.dwo", "missing"),
    ],
)
def test_a_lost_unit(invivo, native, put, tmp_path, compiler, damage, state):
    require(compiler.split()[0])
    for name, text in SOURCES.items():
        put(name, text)
    script = f"{compiler} -g -gsplit-dwarf -c *.c; {compiler} *.o -o app; {damage}"
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    text = invivo.run(command=["./app"]).text
    assert "#0 walk.c:2 in walk" in text
    assert "#1 main.c:3 in main" in text
    assert "argc = 1" in text
    assert f"walk.dwo is {state}: its code has lines but no variables" in text
    assert "main.dwo" not in text
