"""A client of the Debug Adapter Protocol."""

import asyncio
import os
from collections.abc import Sequence
from typing import Any, Self

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.core.text import clip
from invivo.engines.channel import Exchange, Message
from invivo.engines.children import close_helper, start_helper
from invivo.engines.portable.processes import PSUTIL_FOLDER
from invivo.formats.framing import Unframer, frame

_CLOSING_S = 5
_CLIENT = {
    "clientID": "invivo",
    "adapterID": "invivo",
    "pathFormat": "path",
    "linesStartAt1": True,
    "columnsStartAt1": True,
    "supportsVariableType": True,
    "supportsVariablePaging": True,
}


class RefusedError(InvivoError):
    """A request that the adapter refused, with its `reason`."""

    def __init__(self, adapter: str, command: str, reason: str) -> None:
        what = f"{adapter} refused `{command}`: {clip(reason, 300)}"
        super().__init__(Code.ENGINE_FAILED, what, "Correct that, and call again")
        self.reason = reason


class DapClient(Exchange):
    """A connection to one debug adapter, through a guardian process."""

    def __init__(self, process: asyncio.subprocess.Process, name: str, timeout_s: float) -> None:
        super().__init__(name, timeout_s)
        self.capabilities: Message = {}
        self._process = process
        self._initialized = asyncio.Event()
        self._beginning: asyncio.Task[Message] | None = None
        self._is_configured = False
        self._reading = asyncio.create_task(self._read())

    @classmethod
    async def start(
        cls,
        name: str,
        command: Sequence[str],
        cwd: str,
        timeout_s: float,
        *,
        outlives: bool,
        traced: int = 0,
    ) -> Self:
        """Start an adapter. One that attaches to another's program `outlives` the server.

        `traced` is the pid that it will attach to, if that is known.
        """
        start = {"command": command, "cwd": cwd, "env": dict(os.environ), "traced": traced}
        role = "guardian" if outlives else "parent"
        return await cls._open(name, role, {"start": start}, timeout_s)

    @classmethod
    async def connect(cls, name: str, host: str, port: int, timeout_s: float) -> Self:
        return await cls._open(name, "guardian", {"connect": [host, port]}, timeout_s)

    @classmethod
    async def connect_to_file(cls, name: str, path: str, timeout_s: float) -> Self:
        return await cls._open(name, "guardian", {"connect": path}, timeout_s)

    async def request(self, command: str, /, **arguments: Any) -> Message:
        number = self._new_request()
        self._send({"seq": number, "type": "request", "command": command, "arguments": arguments})
        reply = await self._reply_to(number, command)
        body: Message = reply.get("body") or {}
        if not reply.get("success"):
            reason = (body.get("error") or {}).get("format") or reply.get("message") or "no reason"
            raise RefusedError(self.name, command, str(reason))
        return body

    async def begin(self, command: str, arguments: Message) -> None:
        """Launch or attach, and wait until breakpoints can be set. The reply may come later."""
        beginning = self._beginning = asyncio.create_task(self.request(command, **arguments))
        beginning.add_done_callback(lambda task: task.cancelled() or task.exception())
        ready = asyncio.create_task(self._initialized.wait())
        try:
            await asyncio.wait([beginning, ready], return_when=asyncio.FIRST_COMPLETED)
            if beginning.done():
                beginning.result()
                first = asyncio.FIRST_COMPLETED
                await asyncio.wait(
                    [ready, self._reading], timeout=self.timeout_s, return_when=first
                )
        finally:
            ready.cancel()
        if self._initialized.is_set():
            return
        if not self.is_open:
            raise self.lost()
        what = f"{self.name} was not ready for breakpoints in {self.timeout_s:g} s"
        raise InvivoError(Code.BUSY, what, "Raise limits.engine_timeout_s")

    async def configured(self) -> None:
        if self._is_configured:
            return
        self._is_configured = True
        if self.capabilities.get("supportsConfigurationDoneRequest"):
            await self.request("configurationDone")
        if self._beginning:
            await asyncio.shield(self._beginning)

    async def close(self) -> None:
        """Close the connection. The guardian detaches, as it would if invivo were killed."""
        await close_helper(self._process, self._reading, _CLOSING_S)

    @classmethod
    async def _open(cls, name: str, role: str, setup: Message, timeout_s: float) -> Self:
        helper = await start_helper("invivo.engines.dap.guardian", role, packages=[PSUTIL_FOLDER])
        client = cls(helper, name, timeout_s)
        try:
            client._send(setup)
            client.capabilities |= await client.request("initialize", **_CLIENT)
        except BaseException:
            await uninterrupted(client.close())
            raise
        return client

    def _send(self, message: Message) -> None:
        assert self._process.stdin is not None
        if not self._process.stdin.is_closing():
            self._process.stdin.write(frame(message))

    async def _read(self) -> None:
        assert self._process.stdout is not None
        unframer = Unframer()
        try:
            while data := await self._process.stdout.read(1 << 16):
                for message in unframer.feed(data):
                    self._dispatch(message)
        finally:
            self._ended()

    def _dispatch(self, message: Message) -> None:
        body = message.get("body") or {}
        match message.get("type"), message.get("event"):
            case "response", _:
                self._replied(message.get("request_seq", 0), message)
            case "request", _:
                echo = {"request_seq": message.get("seq"), "command": message.get("command")}
                self._send({"seq": 0, "type": "response", "success": False, **echo})
            case _, "initialized":
                self._initialized.set()
            case _, "capabilities":
                self.capabilities |= body.get("capabilities", {})
            case _, "invivo/gone":
                self.last_error = body["words"]
            case _:
                self._events.put_nowait({**message, "body": body})
