"""The portable port's platform, and its target for a pid."""

import dataclasses
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TypeVar

from invivo.core.config import Config
from invivo.core.errors import Code, InvivoError
from invivo.targets.api.model import Engine, TargetInfo
from invivo.targets.api.platform import Program, RuntimeHooks
from invivo.targets.api.protocols import Target
from invivo.targets.common.forwarding import Forwarding
from invivo.targets.common.processes import liveness
from invivo.targets.native.debugger import no_native_debugger
from invivo.targets.native.platform import NativePlatform, require_another_process
from invivo.targets.native.portable.runner import PortableRunner
from invivo.targets.native.portable.system import PortableProcessServices

T = TypeVar("T")

_MAX_PID = (1 << 31) - 1


class PortablePlatform(NativePlatform):
    """Processes of any POSIX system."""

    def __init__(self, config: Config) -> None:
        self._system = PortableProcessServices()
        self._timeout_s = config.limits.engine_timeout_s
        super().__init__(config, self._system)

    def new_runner(self, hooks: RuntimeHooks | None) -> PortableRunner:
        return PortableRunner(hooks, self._system, self._timeout_s)

    async def open(self, address: str) -> Target:
        if not address.isdecimal():
            what = "invivo cannot read core files on this system"
            raise InvivoError(Code.UNSUPPORTED, what, "Open it in lldb or gdb")
        pid = int(address)
        require_another_process(pid)
        if not (0 < pid <= _MAX_PID and liveness(address)()):
            what = f"there is no process {pid}"
            raise InvivoError(Code.NOT_FOUND, what, "`processes` lists the running ones")
        return OpaqueProcess(self._system.program(pid))

    async def sources(self, binary: Path) -> list[Path]:
        return []

    async def engines(self) -> list[Engine]:
        error = no_native_debugger()
        remedy = f"{error.what}. {error.next_step}"
        return [Engine("native debugging", "C, C++ and Rust", remedy=remedy, optional=True)]


class OpaqueProcess(Forwarding):
    """A process whose machine code cannot be read. A runtime on top of it may be."""

    def __init__(self, program: Program) -> None:
        self._info = program.info("native")
        self._is_alive = liveness(self._info.address)

    def info(self) -> TargetInfo:
        return dataclasses.replace(self._info, state="running" if self._is_alive() else "exited")

    def refresh(self) -> None:
        if not self._is_alive():
            what = f"process {self._info.address} has exited"
            raise InvivoError(Code.NOT_FOUND, what, "`processes` lists the running ones")

    async def close(self) -> None:
        """It holds nothing open."""

    def _inner(self, protocol: type[T]) -> AbstractAsyncContextManager[T]:
        raise no_native_debugger()
