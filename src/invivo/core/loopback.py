"""Guards for HTTP servers on loopback: a token, and checks of Host and Origin."""

import hmac
import socket
from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from invivo.core.errors import Code, InvivoError


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        what = f"cannot listen on port {port}: {error.strerror}"
        next_step = "Choose another with --port; 0 picks a free one"
        raise InvivoError(Code.BUSY, what, next_step) from None
    # Accepted connections inherit this. Without it, each answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_own_host(headers: Headers, port: int) -> bool:
    """A web page can reach loopback under its own name, by DNS rebinding."""
    return headers.get("host", "").lower() in (f"127.0.0.1:{port}", f"localhost:{port}")


def _rejection(headers: Headers, port: int, token: str | None) -> Response | None:
    if not is_own_host(headers, port):
        return PlainTextResponse("Foreign Host.", 421)
    own_origins = f"http://127.0.0.1:{port}", f"http://localhost:{port}"
    if "origin" in headers and headers["origin"].lower() not in own_origins:
        return PlainTextResponse("Foreign Origin.", 403)
    given = headers.get("authorization", "").encode()
    if token is not None and not hmac.compare_digest(given, f"Bearer {token}".encode()):
        advice = "Send this server's token as `Authorization: Bearer TOKEN`."
        return PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})
    return None


def guarded(
    app: ASGIApp, port: int, token: str, is_public: Callable[[str], bool] = lambda path: False
) -> ASGIApp:
    """Wrap `app` in the checks. A public path needs no token."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        rejection = None
        if scope["type"] == "http":
            wanted = None if is_public(scope["path"]) else token
            rejection = _rejection(Headers(scope=scope), port, wanted)
        await (rejection or app)(scope, receive, send)

    return guard
