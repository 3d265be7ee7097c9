"""The test binaries of tests/programs/suites/cpp, each built once."""

import functools
import shutil
import subprocess

from tests.cache import cached, compiler_version
from tests.harness import PROGRAMS, lacking, line_of, require
from tests.runtimes import ENGINES

SUITES = PROGRAMS / "suites/cpp"
_CPP, _CATCH2_V2 = ENGINES / "cpp", ENGINES / "catch2-2"


def _compiled(name, sources, *flags, prefix=None):
    require("g++")
    if prefix and not prefix.exists():
        lacking(prefix.name)
    headers = ["-isystem", f"{prefix}/include"] if prefix else []
    packages = sorted(each.name for each in prefix.glob("conda-meta/*")) if prefix else []
    command = ["g++", "-g", *headers, *sources, *flags]

    def make(folder):
        subprocess.run([*command, "-o", folder / name], check=True)

    return cached(name, [compiler_version("g++"), packages, *command], make) / name


@functools.cache
def suite(name):
    """`google`, `checks`, `catch`, `catch_v2`, `doctest` or `embedding`."""
    if name in ("google", "checks"):
        return _compiled(name, [SUITES / f"{name}.cpp"], "-lgtest_main", "-lgtest", "-pthread")
    if name == "catch":
        flags = f"-L{_CPP}/lib", f"-Wl,-rpath,{_CPP}/lib", "-lCatch2Main", "-lCatch2"
        return _compiled(name, [SUITES / "catch.cpp"], *flags, prefix=_CPP)
    if name == "catch_v2":
        return _compiled(name, [SUITES / "catch.cpp"], prefix=_CATCH2_V2)
    objects = [
        _compiled(f"{each}.o", [SUITES / f"{each}.cpp"], "-c", prefix=_CPP)
        for each in ("doctest", "doctest_main")
    ]
    if name == "doctest":
        return _compiled(name, objects, prefix=_CPP)
    # The first `main` counts.
    return _compiled(name, [SUITES / "embedding.cpp", *objects], "-Wl,-z,muldefs", prefix=_CPP)


def stripped(name, path):
    shutil.copy(suite(name), path)
    subprocess.run(["strip", path], check=True)
    return path


def line(name, marker):
    return int(line_of(f"suites/cpp/{name}.cpp", marker).rpartition(":")[2])


def failed(report):
    """The failed tests by their ids, without the name of the binary."""
    tests = (each.test for each in report.failures if each.test)
    return {each.id.partition("::")[2] or each.id: each for each in tests}


def locals_of(failure):
    """The text of each variable in the user's frames."""
    return {x.name: x.text for frame in failure.threads[0].frames for x in frame.variables or ()}
