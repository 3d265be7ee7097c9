"""Builds the Java programs of the JVM's tests."""

import shutil
import subprocess

import pytest

from invivo.answers.formatting import inline
from tests.cache import cached, copy_of, inputs_of
from tests.harness import PROGRAMS
from tests.runtimes import JDKS, jdk


def java_command(name, folder, version="17", flags=("-g",)):
    """Puts a program of tests/programs/java and its classes into `folder`."""
    source = PROGRAMS / f"java/{name}.java"
    shutil.copy(source, folder)
    javac = [jdk(version) / "bin/javac", "-encoding", "UTF-8", *flags, source]
    classes = cached(
        name, inputs_of(javac, source), lambda x: subprocess.check_call([*javac, "-d", x])
    )
    copy_of(classes, folder / "out")
    return [str(jdk(version) / "bin/java"), "-cp", str(folder / "out"), name]


def rows_of(log):
    """The values of each hit of a probe, with spaces between them."""
    return [" ".join(inline(each, 200) for each in hit.values) for hit in log.hits]


def jdks(usual):
    """Parameters for every JDK, of which `make test` runs one."""
    return [pytest.param(x, marks=[] if x == usual else [pytest.mark.exhaustive]) for x in JDKS]
