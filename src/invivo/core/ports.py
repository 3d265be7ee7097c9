"""Which port serves this machine. A port is the code for one operating system."""

import os
import platform
import sys

from invivo.core.errors import Code, InvivoError

VARIABLE = "INVIVO_PORT"


def current_port() -> str:
    """`linux`, `windows`, or `portable` where neither fits or `INVIVO_PORT` asks for it."""
    if sys.platform == "win32":
        possible = ["windows"]
    elif (sys.platform, platform.machine()) == ("linux", "x86_64"):
        possible = ["linux", "portable"]
    else:
        possible = ["portable"]
    chosen = os.environ.get(VARIABLE) or possible[0]
    if chosen not in possible:
        what = f"{VARIABLE} is {chosen!r}, which is not a port for this system"
        raise InvivoError(Code.BAD_ARGUMENTS, what, f"Unset it, or use {' or '.join(possible)}")
    return chosen


def is_portable() -> bool:
    """Whether invivo has no debugger of its own here, and may use nothing that only Linux has."""
    return current_port() == "portable"
