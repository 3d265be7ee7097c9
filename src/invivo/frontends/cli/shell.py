"""What differs between the shells that start the command line."""

import os
import select
import stat
import sys
import time

_PATIENCE_S = 0.1
_PASS_TO_SHELL = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1], shell=True))"


def shell_command(line: str) -> list[str]:
    if sys.platform == "win32":
        if '"' in line:
            # In an argument a quote gets a backslash, which Python understands and cmd does not.
            return [sys.executable, "-I", "-S", "-c", _PASS_TO_SHELL, line]
        return [os.environ.get("COMSPEC", "cmd.exe"), "/d", "/s", "/c", line]
    return ["sh", "-c", line]


def exit_status(status: int) -> int:
    """The status as a signed number, the only way that Python passes on Windows' 32 bits."""
    return status - (1 << 32) if status >= 1 << 31 else status


def has_input() -> bool:
    """Whether input is redirected. A pipe that stays silent is taken to be another program's."""
    if sys.stdin is None or sys.stdin.isatty():
        return False
    if stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode):
        return True
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        pipe, deadline = msvcrt.get_osfhandle(sys.stdin.fileno()), time.monotonic() + _PATIENCE_S
        try:
            while not (waiting := _winapi.PeekNamedPipe(pipe)[0]) and time.monotonic() < deadline:
                time.sleep(_PATIENCE_S / 10)
        except OSError as error:
            return isinstance(error, BrokenPipeError)
        return bool(waiting)
    return bool(select.select([sys.stdin], [], [], _PATIENCE_S)[0])
