"""The HTTP server behind `serve_posts`, on Starlette and uvicorn."""

import asyncio
import json
import logging
from contextlib import suppress
from typing import Any

import uvicorn
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

from invivo.core.loopback import is_own_host
from invivo.core.posts import Handler

MAX_CONNECTIONS = 128
# For the head of a request, and for each piece of its body.
READ_TIMEOUT_S = 30
# A client that is still sending would get a reset in place of the reason for a rejection.
_DRAIN_S = 2

log = logging.getLogger(__name__)
# uvicorn warns of each bad request, which a target could fill standard error with.
log.setLevel(logging.ERROR)


class PostServer:
    """An ASGI application that passes each post to `handle`, and the connections to it."""

    def __init__(self, port: int, max_bytes: int, handle: Handler) -> None:
        self._port, self._max_bytes, self._handle = port, max_bytes, handle
        self._state = ServerState()
        self._config = uvicorn.Config(
            self, ws="none", log_config=None, proxy_headers=False, timeout_keep_alive=READ_TIMEOUT_S
        )

    def new_connection(self) -> asyncio.Protocol:
        return _Connection(self._config, self._state, {})

    async def close(self) -> None:
        for connection in list(self._state.connections):
            connection.transport.abort()
        await asyncio.gather(*self._state.tasks, return_exceptions=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            body = await self._read(request)
        except HTTPException as error:
            await _reject(error, receive, send)
        except ClientDisconnect:
            pass
        else:
            scheme, _, token = request.headers.get("authorization", "").partition(" ")
            bearer = token.strip() if scheme.lower() == "bearer" else ""
            await _response(*self._handle(bearer, body))(scope, receive, send)

    async def _read(self, request: Request) -> bytes:
        if not is_own_host(request.headers, self._port) or "origin" in request.headers:
            raise HTTPException(403, "only a program on this machine may post here")
        if request.method != "POST":
            raise HTTPException(405, "POST a JSON object")
        self._check_size(int(request.headers.get("content-length", 0)))
        body = bytearray()
        async for piece in request.stream():
            body += piece
            self._check_size(len(body))
        return bytes(body)

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise HTTPException(413, f"the limit is {self._max_bytes} bytes; write more to a log")


class _Connection(H11Protocol):
    """Adds what uvicorn lacks: a cap on connections, read timeouts, and a 400 in JSON."""

    _timer: asyncio.TimerHandle | None = None
    _is_rejected = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.logger, self.access_log = log, False
        super().connection_made(transport)
        self._abort_after(READ_TIMEOUT_S)
        if len(self.connections) > MAX_CONNECTIONS:
            transport.close()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._timer:
            self._timer.cancel()

    def data_received(self, data: bytes) -> None:
        if not self._is_rejected:
            super().data_received(data)
        if self.cycle and not self.cycle.response_complete and not self._is_rejected:
            self._abort_after(READ_TIMEOUT_S)

    def send_400_response(self, msg: str) -> None:
        body = bytes(_response(400, {"error": "it is not HTTP"}).body)
        head = b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-type: application/json"
        self.transport.write(b"%b\r\ncontent-length: %d\r\n\r\n%b" % (head, len(body), body))
        self._is_rejected = True
        self._abort_after(_DRAIN_S)

    def _abort_after(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(seconds, self.transport.abort)


def _response(status: int, fields: dict[str, Any]) -> Response:
    body = json.dumps({"ok": status == 200, **fields})
    return Response(body, status, media_type="application/json")


async def _reject(error: HTTPException, receive: Receive, send: Send) -> None:
    """Send the reason, discard the rest of the request, and close the connection."""
    response = _response(error.status_code, {"error": error.detail})
    headers = [*response.raw_headers, (b"connection", b"close")]
    await send({"type": "http.response.start", "status": error.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.body, "more_body": True})
    with suppress(TimeoutError):
        async with asyncio.timeout(_DRAIN_S):
            while (await receive()).get("more_body"):
                pass
    await send({"type": "http.response.body"})
