"""A process as a `Program`, and a command as Windows is given it."""

import os
import re
import subprocess
from contextlib import suppress

from invivo.core.errors import Code, InvivoError
from invivo.core.text import printable
from invivo.engines.children import find_program
from invivo.engines.win32.command_lines import words
from invivo.engines.win32.process import Process
from invivo.formats.binary import DamagedError
from invivo.formats.windows import process_block
from invivo.targets.api.platform import Program
from invivo.targets.api.report import Invocation

_LONGEST_COMMAND = 32_766
_FOR_CMD = re.compile(r'["%^&|<>!\r\n]')


def program_of(process: Process) -> Program:
    with suppress(DamagedError, OSError):
        found = process_block.parameters(process.read, process.pointer_size, process.block)
        command, folder = words(found.command_line), os.path.normpath(found.folder)
        facts = found.program, command, folder, found.environment, process.started
        return Program(process.pid, *facts)
    return Program(process.pid, "", (), "", {}, 0)


def start_request(invocation: Invocation) -> dict[str, object]:
    name, *arguments = invocation.command
    variables = {key.upper(): value for key, value in invocation.env.items()}
    has_folder = bool(os.path.dirname(name))
    folders = [invocation.cwd] if has_folder else variables.get("PATH", "").split(";")
    if (path := find_program(name, folders)) is None:
        next_step = f"Check the name; it runs in {printable(invocation.cwd)}"
        if not has_folder and find_program(name, [invocation.cwd]):
            next_step = f"Write .\\{printable(name)}"
        raise InvivoError(Code.NOT_FOUND, f"`{printable(name)}` was not found", next_step)
    path, is_batch = os.path.abspath(path), path.lower().endswith((".bat", ".cmd"))
    if is_batch and any(map(_FOR_CMD.search, (path, *arguments))):
        what = "a batch file's arguments pass through cmd, which would act on one of these"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Pass it in `env`")
    command = subprocess.list2cmdline([path if is_batch or has_folder else name, *arguments])
    if len(command) > _LONGEST_COMMAND:
        what = f"Windows takes a command of at most {_LONGEST_COMMAND:,} characters"
        raise InvivoError(Code.TOO_LARGE, what, "Shorten it")
    return {
        "command": command,
        "executable": None if is_batch else path,
        "cwd": invocation.cwd,
        # Under a debugger, Windows would give it another heap, and other bugs.
        "env": {"_NO_DEBUG_HEAP": "1", **variables},
        "stdin": invocation.stdin,
    }
