"""invivo's end of the conversation with a supervisor."""

import asyncio
import json
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, Self

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.engines.children import part_with, start_helper
from invivo.engines.ptrace.kernel import status_fields

Message = dict[str, Any]

_MODULE = "invivo.engines.ptrace.supervisor"
_CLOSING_S = 10
_DYING_S = 2


class SupervisorClient:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process
        self._events: asyncio.Queue[Message] = asyncio.Queue()
        self._replies: deque[asyncio.Future[Message]] = deque()
        self._reading = asyncio.create_task(self._read())
        # A guardian is a fork of the process that was started.
        self.pid = process.pid

    @classmethod
    async def start(
        cls, role: Literal["parent", "guardian"], descriptors: Sequence[int] = ()
    ) -> Self:
        supervised = cls(await start_helper(_MODULE, role, descriptors))
        if role == "guardian":
            try:
                supervised.pid = await supervised.order("pid")
            except BaseException:
                await uninterrupted(supervised.close())
                raise
        return supervised

    async def order(self, order: str, **arguments: Any) -> Any:
        assert self._process.stdin is not None
        if self._reading.done() or self._process.stdin.is_closing():
            raise _lost()
        future = asyncio.get_running_loop().create_future()
        self._replies.append(future)
        self._process.stdin.write(json.dumps({"order": order, **arguments}).encode() + b"\n")
        reply = await future
        if "errno" in reply:
            raise OSError(reply["errno"], reply["reason"])
        if "reply" not in reply:
            raise _lost()
        return reply["reply"]

    async def next_event(self) -> Message:
        event = await self._events.get()
        if not event:
            self._events.put_nowait(event)
            raise _lost()
        return event

    async def close(self) -> None:
        """Returns once all that the supervisor started has ended, and the rest is let go."""
        # A guardian stays for as long as one of its threads is stuck in the kernel.
        await part_with(self._process, self._reading, _CLOSING_S)
        # Its pipes close a moment before the kernel lets go of what it traced.
        with suppress(TimeoutError):
            async with asyncio.timeout(_DYING_S):
                while status_fields(self.pid).get("State", "X")[0] not in "ZX":  # noqa: ASYNC110
                    await asyncio.sleep(0.001)

    async def _read(self) -> None:
        assert self._process.stdout is not None
        try:
            while (line := await self._process.stdout.readline()).endswith(b"\n"):
                message = json.loads(line)
                if "event" in message:
                    self._events.put_nowait(message)
                elif not (future := self._replies.popleft()).done():
                    future.set_result(message)
        finally:
            self._events.put_nowait({})
            for future in self._replies:
                if not future.done():
                    future.set_result({})


def _lost() -> InvivoError:
    return InvivoError(
        Code.ENGINE_FAILED,
        "the helper process that traced the program was killed",
        "Start or attach again",
    )
