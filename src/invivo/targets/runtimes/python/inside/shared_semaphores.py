"""Which processes share a semaphore of `multiprocessing`, and so could release it."""

from __future__ import annotations

import os
from contextlib import suppress

# A test may put mocks in their places.
_open, _listdir, _readlink = open, os.listdir, os.readlink


def sharers(address: int) -> list[int]:
    """Those that map the same file and run this interpreter. Only Linux tells."""
    found = []
    with suppress(OSError):
        program = _readlink("/proc/self/exe")
        file = _files_of("self").get(address)
        for pid in filter(str.isdigit, _listdir("/proc") if file else ()):
            with suppress(OSError):
                if _readlink(f"/proc/{pid}/exe") == program and file in _files_of(pid).values():
                    found.append(int(pid))
    return found


def _files_of(pid: str) -> dict[int, tuple[bytes, bytes]]:
    """The device and inode of each semaphore, by its address."""
    with _open(f"/proc/{pid}/maps", "rb") as maps:
        rows = [line.split() for line in maps if b" /dev/shm/" in line]
    return {int(row[0].partition(b"-")[0], 16): (row[3], row[4]) for row in rows}
