"""Opens minidumps and PDBs on any system. On Windows it is also the host of processes."""

import asyncio
import os
import platform
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from invivo.core.errors import Code, InvivoError
from invivo.targets.api.model import Engine
from invivo.targets.api.output import Output
from invivo.targets.api.platform import Debugger, DebuggerListener, ProcessServices, RuntimeHooks
from invivo.targets.api.protocols import (
    Backend,
    Controlled,
    Evaluator,
    Launch,
    Memory,
    Support,
    Symbols,
    Target,
    Threaded,
    Traceable,
    Writable,
)
from invivo.targets.api.report import Dump, Invocation, Report
from invivo.targets.common.services import Services

if TYPE_CHECKING:
    from invivo.targets.native.symbols.pdb.files import SymbolFiles
    from invivo.targets.native.windows.live.machine import WindowsPlatform

_READING = Threaded, Evaluator, Symbols, Memory


class WindowsBackend:
    runtimes: tuple[str, ...] = ("native",)
    support: Sequence[Support] = (
        Support(
            "Windows process, x64 or x86",
            (*_READING, Controlled, Writable, Traceable),
            tested="run under Wine 8, not on Windows; not run against Unreal Engine",
            lacks="only critical sections name their owner",
        ),
        Support(
            "Minidump", _READING, tested="invivo's own from Wine, and a few that Windows wrote"
        ),
        Support("PDB file", (Symbols,), tested="those of MSVC and of lld"),
    )

    def __init__(self, services: Services) -> None:
        self._services = services

    def is_here(self) -> bool:
        return sys.platform == "win32"

    def process_services(self) -> ProcessServices:
        return self._machine.system

    def locate(self, text: str) -> str | None:
        if text.isascii() and text.isdecimal():
            return str(int(text)) if self.is_here() and len(text) < 20 else None
        path = os.path.abspath(os.path.join(self._services.workspace, os.path.expanduser(text)))
        if not os.path.isfile(path):
            return None
        with suppress(OSError), open(path, "rb") as file:
            if file.read(4) == b"MDMP":
                return path
        return path if self.is_here() or path.lower().endswith(".pdb") else None

    async def open(self, address: str) -> Target:
        from invivo.targets.native.windows.stored import open_file

        if address.isdecimal():
            return self._machine.open(int(address))
        return await asyncio.to_thread(open_file, Path(address), self.files, self._services)

    async def run(
        self, invocation: Invocation, output: Output, dump: Dump | None, hooks: RuntimeHooks
    ) -> Report:
        return await self._machine.run(invocation, output, dump, hooks)

    async def run_untraced(self, invocation: Invocation, output: Output) -> Report:
        return await self._machine.run(invocation, output, None, None)

    async def launch(
        self, launch: Launch, listener: DebuggerListener, hooks: RuntimeHooks
    ) -> Debugger:
        return await self._machine.launch(launch, listener, hooks)

    async def control(
        self, target: Target, listener: DebuggerListener, hooks: RuntimeHooks
    ) -> Debugger:
        return await self._machine.control(target, listener, hooks)

    async def sources(self, binary: Path) -> list[Path]:
        return await asyncio.to_thread(self._machine.sources, binary)

    async def engines(self) -> list[Engine]:
        if not self.is_here():
            return []
        from invivo.targets.common.frida import frida_engine

        return [frida_engine()]

    async def close(self) -> None:
        if "_machine" in vars(self):
            await self._machine.close()

    @cached_property
    def files(self) -> "SymbolFiles":
        from invivo.targets.native.symbols.pdb.files import SymbolFiles

        return SymbolFiles(self._services.cache, self._services.config)

    @cached_property
    def _machine(self) -> "WindowsPlatform":
        if "AMD64" not in platform.python_compiler():
            what = "processes can be debugged from a Python for x64, and this is another"
            raise InvivoError(Code.UNSUPPORTED, what, "Install that one; it debugs x86 too")
        from invivo.targets.native.windows.live.machine import WindowsPlatform

        return WindowsPlatform(self._services, self.files)


def create(services: Services) -> Backend:
    return WindowsBackend(services)
