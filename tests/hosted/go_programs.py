"""Builds the Go programs of `tests/programs`."""

import os
import subprocess

from tests.harness import PROGRAMS, require

PLAIN = "-gcflags=-N -l"


def built(name, folder, *flags, **env):
    sources = PROGRAMS / name
    package = "." if (sources / "go.mod").exists() else "main.go"
    command = [require("go"), "build", "-buildvcs=false", *flags, "-o", folder / name, package]
    subprocess.run(command, cwd=sources, env=os.environ | env, check=True)
    return folder / name
