"""The Streamable HTTP transport."""

import hashlib
import secrets
import signal
import sys
from typing import Any

import uvicorn
from mcp.server import Server
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from invivo.core.callers import Caller
from invivo.core.loopback import guarded, listen
from invivo.frontends.signals import ENDING
from invivo.frontends.tokens import published_token, token_file

_LARGEST_REQUEST = 32 << 20
_COOKIE = "invivo-caller"


def caller_of(request: HTTPConnection, own: Caller) -> Caller:
    """Identify the client by its session or, as MCP has had none since 2026-07-28, a cookie."""
    if identity := request.headers.get("mcp-session-id") or request.cookies.get(_COOKIE):
        # A session's id is a credential, and a caller's name is stored.
        return Caller(f"{own.name} {hashlib.sha256(identity.encode()).hexdigest()[:16]}")
    return own._replace(is_shared=True)


def _with_a_cookie(app: ASGIApp) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                cookie = f"{_COOKIE}={secrets.token_hex(16)}; Path=/; HttpOnly; SameSite=Strict"
                MutableHeaders(scope=message).append("set-cookie", cookie)
            await send(message)

        needs_one = scope["type"] == "http" and _COOKIE not in HTTPConnection(scope).cookies
        await app(scope, receive, send_with_cookie if needs_one else send)

    return serve


async def serve_http(server: Server[Any], port: int) -> None:
    listener = listen(port)
    port = listener.getsockname()[1]
    # uvicorn raises the signal again once it has shut down, and the token must still be removed.
    for each in ENDING:
        signal.signal(each, lambda number, frame: sys.exit(0))
    with listener, published_token(port) as token:
        mcp = server.streamable_http_app(max_request_body_size=_LARGEST_REQUEST)
        app = guarded(_with_a_cookie(mcp), port, token)
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=1)
        print(f"listening on http://127.0.0.1:{port}/mcp", file=sys.stderr)
        print(f"the token is in {token_file(port)}", file=sys.stderr, flush=True)
        await uvicorn.Server(config).serve([listener])
