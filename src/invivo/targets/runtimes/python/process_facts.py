"""What Linux says about a process that the agent in it cannot."""

import os
import re
from contextlib import suppress
from pathlib import Path

import psutil

_PIDS = re.compile(rb"^NSpid:.*?(\d+)$", re.MULTILINE)
_PF_FORKNOEXEC = 0x40


def is_a_fork(pid: int) -> bool:
    with suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return bool(int(fields[6]) & _PF_FORKNOEXEC)
    return False


def outer_pids(pid: int) -> dict[int, int] | None:
    """Our pids by those that a process in a container sees. None if they are the same."""
    try:
        theirs = os.readlink(f"/proc/{pid}/ns/pid")
        if theirs == os.readlink("/proc/self/ns/pid"):
            return None
    except OSError:
        return None
    found: dict[int, int] = {}
    for each in psutil.pids():
        with suppress(OSError):
            if os.readlink(f"/proc/{each}/ns/pid") == theirs:
                inner = _PIDS.search(Path(f"/proc/{each}/status").read_bytes())
                found |= {int(inner[1]): each} if inner else {}
    return found
