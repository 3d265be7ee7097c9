"""A lock on a process, so that the debugging tools of two servers never attach at once."""

import asyncio
import os
import stat
import sys
import tempfile
import time
import zlib
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from invivo.core.errors import Code, InvivoError

MAX_WAIT_S = 30
# A lock file cannot be deleted safely while others wait for it, so processes share a fixed set.
MAX_FILES = 1024
_POLL_S = 0.02


@asynccontextmanager
async def attach_lock(pid: int | str) -> AsyncIterator[None]:
    """Exclude this user's other servers and calls. The lock ends with its holder."""
    deadline = time.monotonic() + MAX_WAIT_S
    name = f"{zlib.crc32(ascii(str(pid)).encode()) % MAX_FILES}.lock"
    with ExitStack() as held:
        while not _try_lock(name, held):
            if time.monotonic() > deadline:
                what = f"other servers have been reading process {pid} for {MAX_WAIT_S} s"
                raise InvivoError(Code.BUSY, what, "Call again")
            await asyncio.sleep(_POLL_S)
        yield


def lock_folder() -> Path:
    """The same folder for all of a user's servers, whatever their state folder or `TMPDIR`."""
    if sys.platform == "win32":
        return Path(tempfile.gettempdir(), "invivo-locks")
    return Path(f"/tmp/invivo-locks-{os.geteuid()}")


def _try_lock(name: str, held: ExitStack) -> bool:
    """Return False if another holds the lock."""
    import filelock

    try:
        folder = lock_folder()
        folder.mkdir(0o700, exist_ok=True)
        if _is_private(folder):
            held.enter_context(filelock.FileLock(folder / name, mode=0o600).acquire(timeout=0))
    except filelock.Timeout:
        return False
    except (OSError, NotImplementedError):
        # Where no lock can be made, reading without one is better than not reading.
        pass
    return True


def _is_private(folder: Path) -> bool:
    """In a shared temporary folder, another user can make a folder or link of that name first."""
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode):
        return False
    return sys.platform == "win32" or (status.st_uid == os.geteuid() and not status.st_mode & 0o077)
