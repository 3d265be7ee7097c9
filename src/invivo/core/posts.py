"""A loopback listener for small JSON posts. No web page can reach it, by any name."""

import asyncio
import json
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

Reply = tuple[int, dict[str, Any]]
# Given the bearer token and the body.
Handler = Callable[[str, bytes], Reply]

_MAX_CONNECTIONS = 128
_PATIENCE_S = 30
_DRAINING_S = 2


async def serve_posts(listening: socket.socket, largest: int, handle: Handler) -> None:
    port = listening.getsockname()[1]
    hosts = {f"{name}:{port}".encode() for name in ("127.0.0.1", "localhost")}
    conversations: set[asyncio.Task[None]] = set()

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError, TimeoutError):
                await _Conversation(reader, writer, hosts, largest).run(handle)
        finally:
            writer.close()

    def greet(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(conversations) >= _MAX_CONNECTIONS:
            writer.close()
            return
        conversations.add(task := asyncio.create_task(converse(reader, writer)))
        task.add_done_callback(conversations.discard)

    server = await asyncio.start_server(greet, sock=listening)
    try:
        await asyncio.Future()
    finally:
        server.close()
        for task in conversations:
            task.cancel()
        await asyncio.gather(*conversations, return_exceptions=True)


class _RefusedError(Exception):
    pass


class _Conversation:
    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        hosts: set[bytes],
        largest: int,
    ) -> None:
        # Most runs never post, so they do not pay for this import.
        import h11

        self._h11 = h11
        self._reader, self._writer = reader, writer
        self._hosts, self._largest = hosts, largest
        self._http = h11.Connection(h11.SERVER)

    async def run(self, handle: Handler) -> None:
        h11 = self._h11
        try:
            while isinstance(request := await self._next(), h11.Request):
                headers = dict(request.headers)
                self._check(request.method, headers)
                scheme, _, token = (
                    headers.get(b"authorization", b"").decode("latin-1").partition(" ")
                )
                bearer = token.strip() if scheme.lower() == "bearer" else ""
                await self._reply(*handle(bearer, await self._body()))
                if self._http.our_state is not h11.DONE:
                    return
                self._http.start_next_cycle()
        except _RefusedError as refusal:
            await self._refuse(*refusal.args)
        except h11.RemoteProtocolError:
            await self._refuse(400, "it is not HTTP")

    def _check(self, method: bytes, headers: dict[bytes, bytes]) -> None:
        if headers.get(b"host") not in self._hosts or b"origin" in headers:
            raise _RefusedError(403, "only a program on this machine may post here")
        if method != b"POST":
            raise _RefusedError(405, "POST a JSON object")
        self._require_room(int(headers.get(b"content-length", 0)))

    def _require_room(self, size: int) -> None:
        if size > self._largest:
            raise _RefusedError(413, f"the limit is {self._largest} bytes; write more to a log")

    async def _body(self) -> bytes:
        if self._http.they_are_waiting_for_100_continue:
            self._send(self._h11.InformationalResponse(status_code=100, headers=[]))
        body = bytearray()
        while isinstance(part := await self._next(), self._h11.Data):
            body += part.data
            self._require_room(len(body))
        return bytes(body)

    async def _next(self) -> object:
        async with asyncio.timeout(_PATIENCE_S):
            while (event := self._http.next_event()) is self._h11.NEED_DATA:
                self._http.receive_data(await self._reader.read(1 << 16))
        return event

    def _send(self, *events: Any) -> None:
        self._writer.write(b"".join(self._http.send(each) or b"" for each in events))

    async def _reply(self, status: int, content: dict[str, Any], *more: tuple[str, str]) -> None:
        h11, body = self._h11, json.dumps({"ok": status == 200, **content}).encode()
        headers = [("content-type", "application/json"), ("content-length", str(len(body))), *more]
        self._send(
            h11.Response(status_code=status, headers=headers), h11.Data(body), h11.EndOfMessage()
        )
        await self._writer.drain()

    async def _refuse(self, status: int, reason: str) -> None:
        with suppress(self._h11.LocalProtocolError):
            await self._reply(status, {"error": reason}, ("connection", "close"))
        # A client that is still sending would get a reset in place of the reason.
        self._writer.write_eof()
        async with asyncio.timeout(_DRAINING_S):
            while await self._reader.read(1 << 16):
                pass
