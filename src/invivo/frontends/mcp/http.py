"""Streamable HTTP, on loopback only, behind a token and checks of Host and Origin."""

import hmac
import signal
import socket
import sys
from typing import Any

import uvicorn
from mcp.server import Server
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from invivo.core.errors import Code, InvivoError
from invivo.frontends.tokens import published_token, token_file

_LARGEST_REQUEST = 32 << 20


def refusal(headers: Headers, port: int, token: str) -> tuple[int, str] | None:
    """A page in a browser can reach loopback too, under its own name or from another port."""
    hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}
    if headers.get("host", "").lower() not in hosts:
        return 421, "Foreign Host."
    if "origin" in headers and headers["origin"].lower() not in {
        f"http://{each}" for each in hosts
    }:
        return 403, "Foreign Origin."
    if not hmac.compare_digest(
        headers.get("authorization", "").encode(), f"Bearer {token}".encode()
    ):
        return 401, "Send this server's token as `Authorization: Bearer TOKEN`."
    return None


def guarded(app: ASGIApp, port: int, token: str) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refused := refusal(Headers(scope=scope), port, token)):
            challenge = {"WWW-Authenticate": "Bearer"} if refused[0] == 401 else None
            await PlainTextResponse(refused[1], refused[0], challenge)(scope, receive, send)
        else:
            await app(scope, receive, send)

    return guard


async def serve_http(server: Server[Any], port: int) -> None:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        what = f"cannot listen on port {port}: {error.strerror}"
        raise InvivoError(
            Code.BUSY, what, "Choose another with --port; 0 picks a free one"
        ) from None
    # Accepted connections inherit this. Without it, each answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port = listener.getsockname()[1]
    # uvicorn raises the signal again once it has shut down, and the token must still be removed.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))
    with listener, published_token(port) as token:
        app = guarded(
            server.streamable_http_app(max_request_body_size=_LARGEST_REQUEST), port, token
        )
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=1)
        print(f"listening on http://127.0.0.1:{port}/mcp", file=sys.stderr)
        print(f"the token is in {token_file(port)}", file=sys.stderr, flush=True)
        await uvicorn.Server(config).serve([listener])
