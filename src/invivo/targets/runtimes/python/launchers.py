"""On Windows, the `python.exe` of a virtual environment only starts the interpreter as a child."""

import re
import sys
from contextlib import suppress

from invivo.targets.api.platform import ProcessServices, Program
from invivo.targets.runtimes.python.language import PYTHON

_INTERPRETER = re.compile(rb"python\d\d+t?(?:_d)?\.dll", re.IGNORECASE)
_LARGEST_LAUNCHER = 4 << 20


def is_launcher(program: Program) -> bool:
    """Tell a launcher from an interpreter, whose file names the DLL that it runs."""
    if sys.platform == "win32":
        with suppress(OSError), open(program.path, "rb") as file:
            return not _INTERPRETER.search(file.read(_LARGEST_LAUNCHER)) and not file.read(1)
    return False


def interpreter_of(program: Program, system: ProcessServices) -> Program:
    """The program itself, unless it is a launcher whose interpreter runs."""
    import psutil

    if PYTHON.is_interpreter(program.name) and is_launcher(program):
        with suppress(psutil.Error, OSError):
            for child in psutil.Process(program.pid).children():
                found = system.program(child.pid)
                if PYTHON.is_interpreter(found.name):
                    return interpreter_of(found, system)
    return program
