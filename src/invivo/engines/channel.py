"""Requests, replies and events as JSON lines, to code of ours that runs in another process."""

import asyncio
import itertools
import json
from contextlib import suppress
from typing import Any

from invivo.core.errors import Code, InvivoError

Message = dict[str, Any]

LONGEST_MESSAGE = 1 << 26


class Exchange:
    """Matches replies to requests by number, so a late reply is never taken for another's."""

    def __init__(self, name: str, timeout_s: float) -> None:
        self.name = name
        self.timeout_s = timeout_s
        self._numbers = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Message | None]] = {}
        self._events: asyncio.Queue[Message | None] = asyncio.Queue()
        self.is_open = True
        self.last_error = ""

    async def next_event(self) -> Message | None:
        """None once the other end is gone."""
        if (event := await self._events.get()) is None:
            self._events.put_nowait(None)
        return event

    @property
    def has_events(self) -> bool:
        return not self._events.empty()

    def lost(self) -> InvivoError:
        what = f"{self.name} has gone away"
        if self.last_error:
            what += f": {self.last_error}"
        return InvivoError(Code.ENGINE_FAILED, what, "Start or attach again")

    def _new_request(self) -> int:
        if not self.is_open:
            raise self.lost()
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        return number

    async def _reply_to(self, number: int, request: str) -> Message:
        try:
            async with asyncio.timeout(self.timeout_s):
                reply = await self._waiting[number]
        except TimeoutError:
            what = f"{self.name} did not answer `{request}` in {self.timeout_s:g} s"
            next_step = "It may still do it. Look again, `detach`, or raise limits.engine_timeout_s"
            raise InvivoError(Code.OUTCOME_UNKNOWN, what, next_step) from None
        finally:
            del self._waiting[number]
        if reply is None:
            raise self.lost()
        return reply

    def _replied(self, number: int, reply: Message | None) -> None:
        if (future := self._waiting.get(number)) and not future.done():
            future.set_result(reply)

    def _ended(self) -> None:
        self.is_open = False
        self._events.put_nowait(None)
        for number in self._waiting:
            self._replied(number, None)


class Channel(Exchange):
    """An exchange over a pair of streams, with one JSON message in each line."""

    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        name: str,
        timeout_s: float,
    ) -> None:
        super().__init__(name, timeout_s)
        self._writer = writer
        self.reading = asyncio.create_task(self._read(reader))

    async def ask(self, request: str, /, **arguments: Any) -> Any:
        number = self._new_request()
        message = {"id": number, "request": request, "arguments": arguments}
        self._writer.write(json.dumps(message).encode() + b"\n")
        reply = await self._reply_to(number, request)
        if error := reply.get("error"):
            raise InvivoError(Code(error["code"]), error["what"], error["next_step"])
        return reply.get("result")

    async def close(self) -> None:
        """The other end cleans up when its input ends, and then closes its own."""
        with suppress(OSError, RuntimeError):
            self._writer.write_eof()
        await asyncio.wait([self.reading], timeout=min(self.timeout_s, 5))
        self.reading.cancel()
        self._writer.close()

    def abandon(self) -> None:
        """Closes it without waiting for the other end to clean up."""
        self._writer.close()

    def _handle_event(self, event: Message) -> None:
        self._events.put_nowait(event)

    async def _read(self, reader: asyncio.StreamReader) -> None:
        try:
            with suppress(OSError, ValueError):
                while (line := await reader.readline()).endswith(b"\n"):
                    message = json.loads(line)
                    if "event" in message:
                        self._handle_event(message)
                    else:
                        self._replied(message["id"], message)
        finally:
            self._ended()
