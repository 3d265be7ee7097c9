"""One process of the pad, from the server's side."""

import asyncio
import json
import secrets
import sys
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from invivo.agents.pad.output import Output
from invivo.agents.toolbox import Reply
from invivo.core.errors import Code, InvivoError
from invivo.engines.channel import LONGEST_MESSAGE, Message
from invivo.engines.children import close_helper, kill_with_children, start_piped

Serve = Callable[[str, Mapping[str, object]], Awaitable[Reply]]

MAX_CALLS_AT_ONCE = 64
MAX_CALLS_WAITING = 100_000
_BOOT = "from invivo.agents.pad.inside import main; main()"
_START_S = 30


class PadProcess:
    """Sends cells to one process, and answers their calls of tools."""

    def __init__(self, process: asyncio.subprocess.Process, serve: Serve) -> None:
        assert process.stdin is not None
        assert process.stdout is not None
        assert process.stderr is not None
        self._process = process
        self._writer = process.stdin
        self._serve = serve
        self._mark = f"\0{secrets.token_hex(8)}"
        self.output = Output(process.stderr, self._mark.encode())
        self.calls = 0
        self._calls: dict[int, asyncio.Task[None]] = {}
        self._slots = asyncio.Semaphore(MAX_CALLS_AT_ONCE)
        self._ending: asyncio.Future[Message | None] = asyncio.Future()
        self._pong: asyncio.Future[None] = asyncio.Future()
        self._reading = asyncio.create_task(self._read(process.stdout))

    @classmethod
    async def start(cls, folder: Path, serve: Serve, greeting: Message) -> "PadProcess":
        process = await start_piped(
            "the pad",
            [sys.executable, "-P", "-u", "-c", _BOOT],
            "Check that the workspace exists",
            env=None,
            cwd=folder,
            limit=LONGEST_MESSAGE,
        )
        pad = cls(process, serve)
        try:
            pad._send(mark=pad._mark, **greeting)
            if not await pad.ending(_START_S):
                last_line = (await pad.output.take(0.1)).strip().rpartition("\n")[2]
                what = f"the pad did not start: {last_line or 'it said nothing'}"
                raise InvivoError(Code.ENGINE_FAILED, what, "Call again")
        except BaseException:
            await pad.close()
            raise
        return pad

    @property
    def is_alive(self) -> bool:
        return not self._reading.done()

    async def has_died(self, seconds: float) -> bool:
        """Ask the process, since `is_alive` turns false only some time after its death.

        One that gives no answer in time is taken to be busy.
        """
        self._pong = asyncio.Future()
        self._send(ping=True)
        first = [self._pong, self._reading]
        await asyncio.wait(first, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        return not self.is_alive

    def begin(self, number: int, code: str) -> None:
        self._ending = asyncio.Future()
        self.calls = 0
        self._send(cell=number, code=code)

    def interrupt(self) -> None:
        self._send(interrupt=True)

    async def ending(self, seconds: float) -> Message | None:
        """How the cell ended. None if it runs on, or if the process is gone."""
        first: list[asyncio.Future[Any]] = [self._ending, self._reading]
        await asyncio.wait(first, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        return self._ending.result() if self._ending.done() else None

    async def close(self) -> int | None:
        """End the process and all that it has started, and return its exit status."""
        if not self.is_alive:
            # It is on its way out, and its own status says why.
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(self.output.reading), 0.5)
        kill_with_children(self._process)
        for each in self._calls.values():
            each.cancel()
        await close_helper(self._process, self.output.reading, 1)
        self._reading.cancel()
        await asyncio.wait([self._reading, *self._calls.values()])
        return self._process.returncode

    def _send(self, **message: object) -> None:
        if not self._writer.is_closing():
            self._writer.write(json.dumps(message).encode() + b"\n")

    async def _read(self, stream: asyncio.StreamReader) -> None:
        # A cell can write anything to any descriptor. Then the pad counts as broken.
        with suppress(OSError, ValueError, KeyError, TypeError):
            while len(self._calls) <= MAX_CALLS_WAITING:
                self._handle_message(json.loads(await stream.readline()))

    def _handle_message(self, message: Message) -> None:
        if "call" in message:
            self.calls += 1
            number = message["id"]
            answering = self._answer(number, message["call"], message["arguments"])
            task = self._calls[number] = asyncio.create_task(answering)
            task.add_done_callback(lambda _: self._calls.pop(number, None))
        elif "cancel" in message:
            if cancelled := self._calls.get(message["cancel"]):
                cancelled.cancel()
        elif "pong" in message:
            if not self._pong.done():
                self._pong.set_result(None)
        elif not self._ending.done():
            self._ending.set_result(message)

    async def _answer(self, number: int, tool: str, arguments: Mapping[str, object]) -> None:
        async with self._slots:
            self._send(id=number, reply=await self._serve(tool, arguments))
            with suppress(OSError):
                await self._writer.drain()
