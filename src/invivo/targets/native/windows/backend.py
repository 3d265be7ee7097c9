"""Opens minidumps and PDBs on any system. On Windows it is also the platform."""

import asyncio
import os
import platform
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from invivo.core.errors import Code, InvivoError
from invivo.targets.api import protocols
from invivo.targets.common.services import Services
from invivo.targets.native.backend import PortBackend

if TYPE_CHECKING:
    from invivo.targets.native.platform import NativePlatform

_READING = protocols.Threaded, protocols.Evaluator, protocols.Symbols, protocols.Memory


class WindowsBackend(PortBackend):
    """The Windows port: the Win32 debug API, with invivo's own reader of PDBs."""

    support: Sequence[protocols.Support] = (
        protocols.Support(
            "Windows process, x64 or x86",
            (*_READING, protocols.Controlled, protocols.Writable, protocols.Traceable),
            tested="run under Wine 8, not on Windows; not run against Unreal Engine",
            lacks="an SRW lock and mingw's `std::mutex` have no known owner; "
            "waits are not followed through pipes",
        ),
        protocols.Support(
            "Minidump", _READING, tested="invivo's own from Wine, and a few that Windows wrote"
        ),
        protocols.Support("PDB file", (protocols.Symbols,), tested="those of MSVC and of lld"),
    )

    def is_here(self) -> bool:
        return sys.platform == "win32"

    def load_port(self) -> "NativePlatform":
        if "AMD64" not in platform.python_compiler():
            what = "processes can be debugged from a Python for x64, and this is another"
            raise InvivoError(Code.UNSUPPORTED, what, "Install that one; it debugs x86 too")
        from invivo.targets.native.windows.live.platform import WindowsPlatform

        return WindowsPlatform(self.services)

    def locate(self, text: str) -> str | None:
        if text.isascii() and text.isdecimal():
            return self.locate_pid(text)
        path = os.path.abspath(os.path.join(self.services.workspace, os.path.expanduser(text)))
        if not os.path.isfile(path):
            return None
        with suppress(OSError), open(path, "rb") as file:
            if file.read(4) == b"MDMP":
                return path
        return path if self.is_here() or path.lower().endswith(".pdb") else None

    async def open(self, address: str) -> protocols.Target:
        from invivo.targets.native.windows.stored import open_file

        if address.isdecimal():
            return await super().open(address)
        return await asyncio.to_thread(open_file, Path(address), self.services)


def create(services: Services) -> protocols.Backend:
    return WindowsBackend(services)
