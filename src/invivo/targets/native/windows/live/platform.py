"""The Windows port's platform: it opens processes, and stops their threads for a moment."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from invivo.engines.win32.client import RequestError, SupervisorClient
from invivo.engines.win32.process import EVERYTHING, READING
from invivo.targets.api.model import Engine
from invivo.targets.api.platform import RuntimeHooks
from invivo.targets.common.frida import frida_engine
from invivo.targets.common.services import Services
from invivo.targets.native.platform import NativePlatform, require_another_process
from invivo.targets.native.symbols.pdb.files import symbol_files
from invivo.targets.native.symbols.pdb.reader import Reader
from invivo.targets.native.windows.live.binaries import sources_of
from invivo.targets.native.windows.live.process import LiveProcess, open_process
from invivo.targets.native.windows.live.runner import WindowsRunner
from invivo.targets.native.windows.live.system import WindowsProcessServices
from invivo.targets.native.windows.target import WindowsTarget
from invivo.targets.native.windows.unwinding import StackWalk


class WindowsPlatform(NativePlatform):
    """Processes of x64 and x86, from a Python for x64."""

    def __init__(self, services: Services) -> None:
        super().__init__(services.config, WindowsProcessServices(self._read))
        self._services = services
        self._timeout_s = services.config.limits.engine_timeout_s
        self._loop = asyncio.get_running_loop()
        # It makes the brief stops of processes that are only being read.
        self._guardian: SupervisorClient | None = None
        self._starting_guardian = asyncio.Lock()

    def new_runner(self, hooks: RuntimeHooks | None) -> WindowsRunner:
        return WindowsRunner(hooks, partial(self._read, rights=EVERYTHING), self._timeout_s)

    async def open(self, address: str) -> WindowsTarget:
        require_another_process(int(address))
        return WindowsTarget(self._read(int(address), READING))

    async def sources(self, binary: Path) -> list[Path]:
        return await asyncio.to_thread(sources_of, binary, symbol_files(self._services))

    async def engines(self) -> list[Engine]:
        return [frida_engine()]

    async def close(self) -> None:
        await super().close()
        if self._guardian:
            await self._guardian.close()

    def _read(self, pid: int, rights: int) -> Reader:
        image = LiveProcess(open_process(pid, rights), self._stop_briefly)
        return Reader(image, self._services, StackWalk)

    def _stop_briefly(self, pid: int, tids: Sequence[int]) -> dict[str, Any]:
        """A worker thread calls this."""

        async def ask() -> dict[str, Any]:
            async with self._starting_guardian:
                if self._guardian is None or not self._guardian.is_open:
                    self._guardian = await SupervisorClient.start("guardian", self._timeout_s)
            with suppress(RequestError):
                return await self._guardian.stop_briefly(pid, tids)
            return {"threads": [], "seconds": 0}

        return asyncio.run_coroutine_threadsafe(ask(), self._loop).result()
