"""Works out what a command will execute, since no debugger sees the exec itself."""

import errno
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress

from invivo.formats.sections import sections_of
from invivo.targets.api.platform import Program
from invivo.targets.api.report import Invocation

_MAX_INTERPRETERS = 4
_LONGEST_SHEBANG = 256
_SHEBANG = re.compile(rb"#![ \t]*([^ \t\n]+)[ \t]*([^\n]*?)[ \t]*\n")


def find_file(name: str, invocation: Invocation) -> str:
    """Search as `execvp` does. Raises `OSError` with the errno that it would give."""
    folders = [""] if "/" in name else os.get_exec_path(invocation.env)
    paths = [os.path.join(invocation.cwd, each, name) for each in folders]
    for path in paths:
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return path
    raise OSError(errno.EACCES if any(map(os.path.exists, paths)) else errno.ENOENT, name)


def follow_interpreters(invocation: Invocation) -> tuple[str, Sequence[str]]:
    """The file that will run, and its arguments, after any `#!` lines and their `env`."""
    command = list(invocation.command)
    file = find_file(command[0], invocation)
    for _ in range(_MAX_INTERPRETERS):
        if not (line := _SHEBANG.match(_first_bytes(file))):
            break
        words = [os.fsdecode(each) for each in line.groups() if each]
        if words[0].endswith("/env") and re.fullmatch(r"\w[\w.-]*", "".join(words[1:])):
            # If `env` will not find it, that is for `env` to say.
            with suppress(OSError):
                find_file(words[1], invocation)
                del words[0]
        command = [*words, command[0] if "/" in command[0] else file, *command[1:]]
        file = find_file(command[0], invocation)
    return file, command


def expected_program(
    pid: int, file: str, command: Sequence[str], invocation: Invocation
) -> Program:
    path, cwd = os.path.realpath(file), os.path.realpath(invocation.cwd)
    sections = frozenset(sections_of(path))
    return Program(pid, path, tuple(command), cwd, invocation.env, time.time(), sections)


def _first_bytes(path: str) -> bytes:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(_LONGEST_SHEBANG)
    return b""
