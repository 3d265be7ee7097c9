"""invivo's end of the conversation with a supervisor."""

import asyncio
from collections.abc import Callable
from typing import Any, Literal, Self

from invivo.core.tasks import uninterrupted
from invivo.engines.channel import Channel, Message
from invivo.engines.children import start_helper

_MODULE = "invivo.engines.win32.supervisor"
_CLOSING_S = 10


class RequestError(Exception):
    """`code` is that of Windows, or 0 if the process has gone."""

    def __init__(self, code: int, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class SupervisorClient(Channel):
    """Output is passed on at once, also while a process is held for some other event."""

    def __init__(self, process: asyncio.subprocess.Process, timeout_s: float) -> None:
        assert process.stdout is not None
        assert process.stdin is not None
        super().__init__(process.stdout, process.stdin, "the debugger's process", timeout_s)
        self._process = process
        self._early: list[tuple[str, bytes]] = []
        self._on_output: Callable[[str, bytes], None] = lambda *each: self._early.append(each)
        self.pid, self.is_in_a_job = process.pid, False

    @classmethod
    async def start(cls, role: Literal["parent", "guardian"], timeout_s: float) -> Self:
        process = await start_helper(_MODULE, role)
        supervised = cls(process, timeout_s)
        try:
            found = await supervised.order("identify")
            if role == "guardian":
                # Until then, it is still in the server's tree.
                while process.returncode is None:  # noqa: ASYNC110 - `wait` waits for the pipes
                    await asyncio.sleep(0.005)
        except BaseException:
            await uninterrupted(supervised.close())
            raise
        supervised.pid, supervised.is_in_a_job = found["pid"], found["in_a_job"]
        return supervised

    def relay_to(self, hear: Callable[[str, bytes], None]) -> None:
        self._on_output = hear
        while self._early:
            hear(*self._early.pop(0))

    async def order(self, order: str, /, **arguments: Any) -> Any:
        result = await self.ask(order, **arguments)
        if isinstance(result, dict) and "failed" in result:
            raise RequestError(result["failed"], result["reason"])
        return result

    async def close(self) -> None:
        """Returns once all that it started has ended, and the rest is let go."""
        self._writer.close()
        await asyncio.wait([self.reading], timeout=_CLOSING_S)
        self.reading.cancel()
        if self._process.returncode is None:
            await asyncio.wait([asyncio.ensure_future(self._process.wait())], timeout=_CLOSING_S)
        self._process._transport.close()  # type: ignore[attr-defined]
        await asyncio.sleep(0)

    def _heard(self, event: Message) -> None:
        if event["event"] == "output":
            self._on_output(event["stream"], event["data"].encode("latin-1"))
        else:
            super()._heard(event)
