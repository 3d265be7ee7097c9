"""On Windows, the `python.exe` of a virtual environment only starts the interpreter as a child."""

import re
import sys
from contextlib import suppress

from invivo.targets.api.platform import ProcessServices, Program
from invivo.targets.common.processes import runtime_by_name

_INTERPRETER = re.compile(rb"python\d\d+t?(?:_d)?\.dll", re.IGNORECASE)
_LARGEST_LAUNCHER = 4 << 20


def is_launcher(program: Program) -> bool:
    """An interpreter's program names the library that is all the rest of it."""
    if sys.platform == "win32":
        with suppress(OSError), open(program.path, "rb") as file:
            return not _INTERPRETER.search(file.read(_LARGEST_LAUNCHER)) and not file.read(1)
    return False


def interpreter_of(program: Program, system: ProcessServices) -> Program:
    """The program itself, unless it is a launcher whose interpreter runs."""
    import psutil

    if _is_python(program) and is_launcher(program):
        with suppress(psutil.Error, OSError):
            for child in psutil.Process(program.pid).children():
                if _is_python(found := system.program(child.pid)):
                    return interpreter_of(found, system)
    return program


def _is_python(program: Program) -> bool:
    return runtime_by_name(program.name) == "python"
