"""Opens pids and core files, and runs programs. It loads anywhere, to say where it cannot."""

import os
import platform
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from invivo.core.errors import Code, InvivoError
from invivo.targets.api.model import Engine
from invivo.targets.api.output import Output
from invivo.targets.api.platform import Debugger, DebuggerListener, ProcessServices, RuntimeHooks
from invivo.targets.api.protocols import (
    Backend,
    Console,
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
    from invivo.targets.native.linux.machine import LinuxPlatform

_READING = (Threaded, Evaluator, Symbols, Memory, Console)


class LinuxBackend:
    runtimes: tuple[str, ...] = ("native",)
    support: Sequence[Support] = (
        Support(
            "C, C++ or Rust process",
            (*_READING, Controlled, Writable, Traceable),
            tested="Linux x86-64, with Frida 16.7 and 17; "
            "Yama's `ptrace_scope=1` only by checking who traces whom",
            lacks="libc++ containers show their raw fields",
        ),
        Support("ELF core file", _READING, tested="Linux x86-64"),
    )

    def __init__(self, services: Services) -> None:
        self._services = services

    def process_services(self) -> ProcessServices:
        return self._machine.system

    def is_here(self) -> bool:
        return sys.platform != "win32"

    def locate(self, text: str) -> str | None:
        if sys.platform == "win32":
            return None
        if text.isascii() and text.isdecimal() and len(text) < 20:
            return str(int(text))
        path = os.path.join(self._services.workspace, os.path.expanduser(text))
        return os.path.abspath(path) if os.path.isfile(path) else None

    async def open(self, address: str) -> Target:
        return self._machine.open_any(int(address) if address.isdecimal() else Path(address))

    async def run(
        self, invocation: Invocation, output: Output, dump: Dump | None, hooks: RuntimeHooks
    ) -> Report:
        return await self._machine.run(invocation, output, dump, hooks)

    async def launch(
        self, launch: Launch, listener: DebuggerListener, hooks: RuntimeHooks
    ) -> Debugger:
        return await self._machine.launch(launch, listener, hooks)

    async def control(
        self, target: Target, listener: DebuggerListener, hooks: RuntimeHooks
    ) -> Debugger:
        return await self._machine.control(target, listener, hooks)

    async def run_untraced(self, invocation: Invocation, output: Output) -> Report:
        return await self._machine.run_untraced(invocation, output)

    async def sources(self, binary: Path) -> list[Path]:
        return await self._machine.sources(binary)

    async def engines(self) -> list[Engine]:
        if sys.platform == "win32":
            return []
        try:
            return await self._machine.engines()
        except InvivoError as error:
            return [Engine("native debugging", "C, C++ and Rust", remedy=error.what, optional=True)]

    async def close(self) -> None:
        if "_machine" in vars(self):
            await self._machine.close()

    @cached_property
    def _machine(self) -> "LinuxPlatform":
        here = sys.platform, platform.machine()
        if here != ("linux", "x86_64"):
            raise InvivoError(
                Code.UNSUPPORTED,
                f"native debugging needs Linux or Windows on x86-64, and this is {' '.join(here)}",
                "Run `invivo serve` on such a machine, through ssh or docker exec",
            )
        from invivo.targets.native.linux.machine import LinuxPlatform

        return LinuxPlatform(self._services.config, self._services.source_maps)


def create(services: Services) -> Backend:
    return LinuxBackend(services)
