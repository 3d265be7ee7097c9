"""Keeps what the tests compile in build/cache, for all workers and for later runs."""

import functools
import hashlib
import shlex
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

from tests.harness import ROOT

CACHE = ROOT / "build/cache"


def cached(name, inputs, make):
    """The folder that `make(folder)` has filled, which it does once for these inputs.

    An input that is a `Path` counts with its content. Nothing may change the folder later.
    """
    # A program holds the paths where it was built, so a checkout that has moved builds again.
    digest = hashlib.sha256(bytes(CACHE))
    for each in inputs:
        digest.update(repr(each).encode())
        if isinstance(each, Path):
            digest.update(each.read_bytes())
    folder = CACHE / f"{name} {digest.hexdigest()[:16]}"
    ready = Path(f"{folder}.ready")
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (ready.exists() and folder.exists()):
            ready.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            ready.touch()
    return folder


@functools.cache
def compiler_version(compiler):
    argument = "version" if Path(compiler).name == "go" else "--version"
    return subprocess.check_output([compiler, argument], text=True)


def inputs_of(command, source):
    """All that decides what a compiler makes: its version, its arguments and the files it reads."""
    command = [str(each) for each in command]
    files = [source]
    if source.suffix in (".c", ".cpp"):
        at = command.index("-o")
        rule = subprocess.check_output([*command[:at], *command[at + 2 :], "-M"], text=True)
        files = [Path(each) for each in shlex.split(rule.replace("\\\n", " "))[1:]]
    # The linker reads these into the PDB.
    files += [Path(each.partition("/natvis:")[2]) for each in command if "/natvis:" in each]
    return [compiler_version(command[0]), command, *files]


def copy_of(folder, destination):
    """The copies are newer than any source, which invivo would otherwise report as changed."""
    return shutil.copytree(folder, destination, copy_function=shutil.copy, dirs_exist_ok=True)


def build_program(name, source, program, command_for):
    """Puts at `program` what `command_for(output)` builds, with the files that come beside it."""

    def make(folder):
        subprocess.run(command_for(folder / program.name), check=True)

    copy_of(cached(name, inputs_of(command_for(program.name), source), make), program.parent)
    return program
