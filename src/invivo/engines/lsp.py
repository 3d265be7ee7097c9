"""A client of the Language Server Protocol."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip, decode
from invivo.engines.channel import Exchange, Message
from invivo.engines.children import close_helper, kill_with_children, start_piped
from invivo.formats.framing import BadFrameError, Unframer, frame

Handler = Callable[[str, Any], object]

# The server's state moved on under the request, and it asks to be asked again.
_ASK_AGAIN = (-32800, -32801, -32802)
_MAX_TRIES, _PAUSE_S = 50, 0.1
_CLOSING_S = 2


class RefusedError(InvivoError):
    """The server answered with an error."""


class LspClient(Exchange):
    """One language server. `handle` gets its notifications and requests, and gives the reply."""

    def __init__(
        self, process: asyncio.subprocess.Process, name: str, timeout_s: float, handle: Handler
    ) -> None:
        super().__init__(name, timeout_s)
        self._process = process
        self._handle = handle
        self._reading = asyncio.create_task(self._read())

    @classmethod
    async def start(
        cls, name: str, command: Sequence[str], cwd: Path, timeout_s: float, handle: Handler
    ) -> Self:
        """A server ends with its input, so none outlives an invivo that was killed."""
        process = await start_piped(name, command, "Check its `command`", cwd=cwd)
        return cls(process, name, timeout_s, handle)

    async def request(self, method: str, params: Message | None = None) -> Any:
        for _ in range(_MAX_TRIES):
            number = self._new_request()
            self._send({"id": number, "method": method, "params": params or {}})
            try:
                reply = await self._reply_to(number, method)
            except asyncio.CancelledError:
                self.notify("$/cancelRequest", {"id": number})
                raise
            error = reply.get("error") or {}
            if not error:
                return reply.get("result")
            if error.get("code") not in _ASK_AGAIN:
                break
            await asyncio.sleep(_PAUSE_S)
        what = f"{self.name} says: {clip(str(error.get('message')), 300)}"
        raise RefusedError(Code.ENGINE_FAILED, what, "Correct that, and call again")

    async def catch_up(self) -> None:
        """Handle all that the server has sent. It must answer any request, if only to refuse."""
        with suppress(RefusedError):
            await self.request("$/invivo/catchUp")

    def notify(self, method: str, params: Message) -> None:
        self._send({"method": method, "params": params})

    async def close(self) -> None:
        """Kill the server and its children. It holds nothing of the user's."""
        if not self._reading.done() or self._process.returncode is None:
            kill_with_children(self._process)
        await close_helper(self._process, self._reading, _CLOSING_S)

    def _send(self, message: Message) -> None:
        assert self._process.stdin is not None
        if self.is_open and not self._process.stdin.is_closing():
            self._process.stdin.write(frame({"jsonrpc": "2.0", **message}))

    async def _read(self) -> None:
        assert self._process.stdout is not None
        errors, unframer = asyncio.create_task(self._read_stderr()), Unframer()
        try:
            while data := await self._process.stdout.read(1 << 16):
                for message in unframer.feed(data):
                    self._dispatch(message)
            await asyncio.wait([errors], timeout=0.2)
        except (BadFrameError, LookupError, TypeError, AttributeError):
            self.last_error = "it does not speak the language server protocol"
        finally:
            self._ended()
        # Its pipes are read to their end, or it could not be waited for.
        while await self._process.stdout.read(1 << 16):
            pass
        await errors

    async def _read_stderr(self) -> None:
        assert self._process.stderr is not None
        while data := await self._process.stderr.read(1 << 16):
            if self.is_open and (text := decode(data).strip()):
                self.last_error = clip(text.rpartition("\n")[2], 200)

    def _dispatch(self, message: Message) -> None:
        if "method" not in message:
            self._replied(message["id"], message)
            return
        answer = self._handle(message["method"], message.get("params"))
        if "id" in message:
            self._send({"id": message["id"], "result": answer})
