"""The client of the helper process that holds Frida's session."""

import asyncio
import importlib.util
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.engines.channel import Channel
from invivo.engines.children import close_helper, start_helper
from invivo.engines.frida import shared
from invivo.engines.frida.shared import TraceBuffer

INSTALL = "Run `pip install 'invivo[trace]'`"
# A folder with another release of the `frida` package, such as the 16.7 that Wine needs.
FOLDER_VARIABLE = "INVIVO_FRIDA"
HOOKED_BY_FRIDA = ("abort", "exit", "_exit", "signal", "sigaction")

_MODULE = "invivo.engines.frida.host"
_PATIENCE_S = 15


def find() -> Path:
    """Return the folder that contains the `frida` package."""
    if chosen := os.environ.get(FOLDER_VARIABLE):
        if not os.path.isdir(os.path.join(chosen, "frida")):
            what = f"{FOLDER_VARIABLE} names a folder without the package `frida`"
            raise InvivoError(Code.ENGINE_MISSING, what, "Correct it, or unset it")
        return Path(chosen).absolute()
    spec = importlib.util.find_spec("frida")
    if spec is None or spec.origin is None:
        raise InvivoError(Code.ENGINE_MISSING, "Frida is missing", INSTALL)
    return Path(spec.origin).parent.parent


class Frida:
    """One Frida session, held by a helper process."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout is not None
        assert process.stdin is not None
        self._process = process
        self._channel = Channel(process.stdout, process.stdin, "Frida", _PATIENCE_S)
        self._pid = process.pid

    @classmethod
    async def start(cls, role: Literal["parent", "guardian"]) -> Self:
        frida = cls(await start_helper(_MODULE, role, packages=[find()]))
        try:
            frida._pid = await frida._channel.ask("hello")
        except BaseException:
            await uninterrupted(frida.close())
            raise
        return frida

    @property
    def is_alive(self) -> bool:
        return self._channel.is_open

    async def attach(self, pid: int, originals: Mapping[str, tuple[int, bytes]]) -> TraceBuffer:
        """Inject Frida, and map its buffer. Nothing else may trace the process meanwhile.

        `originals` has the address and the first bytes of each function in `HOOKED_BY_FRIDA`.
        """
        code = {name: (hex(address), list(first)) for name, (address, first) in originals.items()}
        try:
            descriptor = await self._channel.ask(
                "attach", pid=pid, size=shared.SIZE, originals=code
            )
        except InvivoError as error:
            if error.code is Code.OUTCOME_UNKNOWN:
                # Or it would keep tracing the process.
                with suppress(ProcessLookupError):
                    os.kill(self._pid, signal.SIGKILL)
            raise
        try:
            return TraceBuffer(f"/proc/{pid}/fd/{descriptor}")
        except (OSError, ValueError):
            raise InvivoError(Code.ENGINE_FAILED, "its memory cannot be shared", "") from None
        finally:
            await self._channel.ask("call", name="close", arguments=[descriptor])

    async def own_threads(self, threads: Sequence[int]) -> list[int]:
        return list(await self._channel.ask("call", name="own_threads", arguments=[threads]))

    async def place(self, wanted: Mapping[int, tuple[int, int, int]]) -> dict[int, int | str]:
        """Have exactly these hooks. Each has its function's size, room and number in the buffer.

        Return how many bytes each hook displaces, or why it could not be installed.
        """
        hooks = [(hex(address), *rest) for address, rest in wanted.items()]
        answers = await self._channel.ask("call", name="place", arguments=[hooks])
        return {address: answers[hex(address)] for address in wanted}

    async def close(self) -> None:
        """End the session, and wait until Frida has detached from the target."""
        await close_helper(self._process, self._channel.reading, _PATIENCE_S)
