"""The interpreters, JDKs and adapters that tests run against."""

import glob
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

from invivo.targets.common.jdk import version_of
from tests.harness import ROOT, lacking

ENGINES = ROOT / "build/engines"
PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14")
FREE_THREADED = "3.14t"
JDKS = ("11", "17", "25")
JDWP = "-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,address=127.0.0.1:0,quiet=y"


def matrix(versions, prefix="", without=None):
    """Parameters for these versions. `make test` runs only the oldest and the newest."""
    middle = versions[1:-1]
    return [
        pytest.param(prefix + each, marks=[pytest.mark.middle_version] if each in middle else [])
        for each in versions
        if each != without
    ]


@cache
def find_python(version):
    build = f"freethreading-{version[:-1]}" if version.endswith("t") else version
    places = (f"{ENGINES}/python-{build}", os.path.expanduser(f"~/.pyenv/versions/{version}.*"))
    found = [x for each in places for x in glob.glob(f"{each}/bin/python{version}")]
    for each in filter(None, [*found, shutil.which(f"python{version}")]):
        # A shim of pyenv's is there even if the version is not.
        if subprocess.run([each, "-V"], capture_output=True).returncode == 0:
            return each
    return None


@cache
def find_jdk(version):
    homes = [*ENGINES.glob("jdk-*/lib/jvm"), *Path("/usr/lib/jvm").glob("*")]
    fitting = (x for x in homes if version_of(x).split(".")[0] == version)
    return next((x for x in fitting if (x / "bin/javac").exists()), None)


def python(version):
    return find_python(version) or lacking(f"Python {version}")


def jdk(version):
    return find_jdk(version) or lacking(f"JDK {version}")


def new_node():
    """22 or later, which the MCP tools need."""
    for each in filter(
        None, [shutil.which("node", path=ENGINES / "node/bin"), shutil.which("node")]
    ):
        if int(subprocess.check_output([each, "--version"])[1:].split(b".")[0]) >= 22:
            return each
    return lacking("Node.js 22")


if __name__ == "__main__":
    # For the installation: what is not here yet, as conda-forge names it.
    print(*(f"python={each}" for each in ("2.7", *PYTHONS) if find_python(each) is None))
    if find_python(FREE_THREADED) is None:
        print(f"python-freethreading={FREE_THREADED[:-1]}")
    print(*(f"openjdk={each}" for each in JDKS if find_jdk(each) is None))
