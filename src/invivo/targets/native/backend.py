"""The base of a port's backend. It loads on any system, and imports the port on first use."""

import os
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from invivo.core.errors import InvivoError
from invivo.targets.api.model import Engine
from invivo.targets.api.output import Output
from invivo.targets.api.platform import Debugger, DebuggerListener, ProcessServices, RuntimeHooks
from invivo.targets.api.protocols import Launch, Target
from invivo.targets.api.report import Dump, Invocation, Report
from invivo.targets.common.services import Services

if TYPE_CHECKING:
    from invivo.targets.native.platform import NativePlatform


class PortBackend(ABC):
    """A `Backend` that is also a `Platform`, and passes each call on to its port."""

    runtimes: tuple[str, ...] = ("native",)

    def __init__(self, services: Services) -> None:
        self.services = services

    @abstractmethod
    def is_here(self) -> bool: ...

    @abstractmethod
    def load_port(self) -> "NativePlatform":
        """Import the port, which only a system that `is_here` can do."""

    def locate(self, text: str) -> str | None:
        if pid := self.locate_pid(text):
            return pid
        path = os.path.join(self.services.workspace, os.path.expanduser(text))
        return os.path.abspath(path) if self.is_here() and os.path.isfile(path) else None

    def locate_pid(self, text: str) -> str | None:
        is_a_pid = text.isascii() and text.isdecimal() and len(text) < 20
        return str(int(text)) if is_a_pid and self.is_here() else None

    def process_services(self) -> ProcessServices:
        return self._port.process_services

    async def open(self, address: str) -> Target:
        return await self._port.open(address)

    async def run(
        self, invocation: Invocation, output: Output, dump: Dump | None, hooks: RuntimeHooks
    ) -> Report:
        return await self._port.run(invocation, output, dump, hooks)

    async def run_untraced(self, invocation: Invocation, output: Output) -> Report:
        return await self._port.run(invocation, output, None, None)

    async def launch(
        self, launch: Launch, listener: DebuggerListener, hooks: RuntimeHooks
    ) -> Debugger:
        return await self._port.launch(launch, listener, hooks)

    async def control(
        self, target: Target, listener: DebuggerListener, hooks: RuntimeHooks
    ) -> Debugger:
        return await self._port.control(target, listener, hooks)

    async def sources(self, binary: Path) -> list[Path]:
        return await self._port.sources(binary)

    async def engines(self) -> list[Engine]:
        try:
            return list(await self._port.engines()) if self.is_here() else []
        except InvivoError as error:
            return [Engine("native debugging", "C, C++ and Rust", remedy=error.what, optional=True)]

    async def close(self) -> None:
        if "_port" in vars(self):
            await self._port.close()

    @cached_property
    def _port(self) -> "NativePlatform":
        return self.load_port()
