"""The file to which the hooks of a run write its failures.

They are not redacted yet, so nobody can open it by a name, and it does not outlast the server.
The portable port has no way to share such a file, and gives a private `folder` for it.
"""

import os
import sys
from pathlib import Path
from typing import BinaryIO

if sys.platform == "win32":
    import msvcrt
    import secrets
    import tempfile
    from contextlib import closing

    from invivo.engines.win32 import api
    from invivo.engines.win32.process import EVERYTHING, Process

    _READ_AND_WRITE, _UNSHARED, _NEW = 0xC0000000, 0, 1
    _TEMPORARY, _DELETE_ON_CLOSE = 0x100, 0x4000000
    # Without the right to write elsewhere, each write goes to the end.
    _APPEND_ONLY = 0x100004

    def create(folder: Path | None) -> BinaryIO:
        path = os.path.join(tempfile.gettempdir(), f"invivo-{secrets.token_hex(8)}")
        flags = _TEMPORARY | _DELETE_ON_CLOSE
        handle = api.handle("CreateFileW", path, _READ_AND_WRITE, _UNSHARED, 0, _NEW, flags, 0)
        return os.fdopen(msvcrt.open_osfhandle(handle, os.O_NOINHERIT), "rb")

    def share(file: BinaryIO, pid: int) -> str:
        """Give that process a handle of its own, and return its number."""
        own = api.raw("GetCurrentProcess"), msvcrt.get_osfhandle(file.fileno())
        with closing(Process(pid, EVERYTHING)) as process:
            theirs = api.buffer(8)
            api.checked("DuplicateHandle", *own, process.handle, theirs, _APPEND_ONLY, False, 0)
        return str(int.from_bytes(theirs.raw, "little"))

else:

    def create(folder: Path | None) -> BinaryIO:
        if folder:
            return (folder / "records").open("w+b")
        return os.fdopen(os.memfd_create("invivo"), "rb")

    def share(file: BinaryIO, pid: int) -> str:
        """Name the file for that process: its inode, and its path or that of our descriptor."""
        path = file.name if isinstance(file.name, str) else f"/proc/{os.getpid()}/fd/{file.name}"
        return f"{os.fstat(file.fileno()).st_ino}:{path}"
