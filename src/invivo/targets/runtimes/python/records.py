"""The file to which the hooks of a run write its failures.

They are not redacted yet, so nobody can open it by a name, and it does not outlast the server.
"""

import os
import sys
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

    def create() -> BinaryIO:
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

    def create() -> BinaryIO:
        return os.fdopen(os.memfd_create("invivo"), "rb")

    def share(file: BinaryIO, pid: int) -> str:
        """Name the file for that process: its inode, and the path of our descriptor."""
        return f"{os.fstat(file.fileno()).st_ino}:/proc/{os.getpid()}/fd/{file.fileno()}"
