"""Servers take turns at a process, where its runtime's tools would disturb each other."""

import asyncio
import errno
import os
import socket
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from invivo.core.errors import Code, InvivoError

_LONGEST_WAIT_S = 30
_POLL_S = 0.02


@asynccontextmanager
async def attach_lock(pid: int | str) -> AsyncIterator[None]:
    """The lock is the name of a socket, which needs no folder and ends with its holder."""
    if sys.platform != "linux":
        yield
        return
    deadline = time.monotonic() + _LONGEST_WAIT_S
    with socket.socket(socket.AF_UNIX) as lock:
        while not _takes(lock, f"\0invivo-turn-{os.geteuid()}-{pid}"):
            if time.monotonic() > deadline:
                what = f"other servers have been reading process {pid} for {_LONGEST_WAIT_S} s"
                raise InvivoError(Code.BUSY, what, "Call again")
            await asyncio.sleep(_POLL_S)
        yield


def _takes(lock: socket.socket, name: str) -> bool:
    try:
        lock.bind(name)
    except OSError as error:
        # Where there can be no such lock, reading is still worth more than a turn.
        return error.errno != errno.EADDRINUSE
    return True
