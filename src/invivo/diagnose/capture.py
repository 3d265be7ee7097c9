"""Receives a program's own events over HTTP on loopback, with a token for each run."""

import asyncio
import hashlib
import json
import secrets
import socket
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.events import EventKind, EventLog
from invivo.core.policy import Secrecy
from invivo.core.rates import RateLimiter
from invivo.core.redaction import MASK, Redactor, redact_json

URL_VARIABLE, TOKEN_VARIABLE = "INVIVO_CAPTURE_URL", "INVIVO_CAPTURE_TOKEN"
LARGEST_EVENT = 1 << 20
DEEPEST_EVENT = 64
BURST, RATE = 5000, 1000

_MAX_TOKENS = 1024


@dataclass(frozen=True)
class CaptureEndpoint:
    """Where a target posts its events, and the cursor after which `events` has them."""

    target: str
    url: str
    token: str
    cursor: str


@dataclass
class CaptureToken:
    """One run's permission to post. `is_alive` polls a process whose exit invivo does not see."""

    secret: str
    target: str = ""
    is_over: bool = False
    is_alive: Callable[[], bool] = lambda: True
    rate_limiter: RateLimiter = field(default_factory=lambda: RateLimiter(BURST, RATE))
    is_dropping: bool = False


class Capture:
    """The HTTP endpoint for captured events. It starts to listen when `url` is first read."""

    def __init__(self, events: EventLog, redactor: Redactor, is_served: bool) -> None:
        self.is_served = is_served
        self._events = events
        self._redactor = redactor
        # Keyed by digest, so that the time of a lookup reveals nothing about a token.
        self._tokens: dict[bytes, CaptureToken] = {}
        self._socket: socket.socket | None = None
        self._serving: asyncio.Task[None] | None = None

    @property
    def url(self) -> str:
        if self._socket is None:
            from invivo.core.posts import serve_posts

            try:
                self._socket = socket.create_server(("127.0.0.1", 0))
            except OSError as error:
                what = f"invivo cannot listen on loopback: {error.strerror}"
                raise InvivoError(Code.UNSUPPORTED, what, "Use `follow_log`") from None
            serving = serve_posts(self._socket, LARGEST_EVENT, self._handle_post)
            self._serving = asyncio.create_task(serving)
        return f"http://127.0.0.1:{self._socket.getsockname()[1]}/events"

    def new_token(self) -> CaptureToken:
        token = CaptureToken(secrets.token_urlsafe(24))
        if len(self._tokens) >= _MAX_TOKENS:
            self._tokens = {key: x for key, x in self._tokens.items() if _is_valid(x) and x.target}
        self._tokens[_digest(token.secret)] = token
        return token

    def endpoint(self, target: str, is_alive: Callable[[], bool]) -> CaptureEndpoint:
        known = (each for each in self._tokens.values() if each.target == target)
        token = next(filter(_is_valid, known), None)
        if token is None:
            token = self.new_token()
            token.target, token.is_alive = target, is_alive
        return CaptureEndpoint(target, self.url, token.secret, self._events.cursor)

    def end(self, target: str) -> None:
        for token in self._tokens.values():
            if token.target == target:
                token.is_over = True

    async def close(self) -> None:
        if self._serving and self._socket:
            self._serving.cancel()
            await asyncio.gather(self._serving, return_exceptions=True)
            self._socket.close()

    def _handle_post(self, bearer: str, body: bytes) -> tuple[int, dict[str, Any]]:
        try:
            event = json.loads(body)
        except (ValueError, RecursionError):
            event = None
        if isinstance(event, dict) and not bearer:
            bearer = str(event.pop("token", ""))
        if (token := self._tokens.get(_digest(bearer))) is None or not token.target:
            return 401, {"error": "the token is wrong"}
        if not _is_valid(token):
            return 410, {"error": "the token's run is over"}
        was_dropping = token.is_dropping
        token.is_dropping = not token.rate_limiter.take(1 + len(body) // 1024)
        if token.is_dropping:
            if not was_dropping:
                self._events.add(token.target, EventKind.DROPPED, "captured events past the rate")
            return 429, {"error": f"the limit is {RATE} events or KiB a second"}
        try:
            if not isinstance(event, dict):
                raise ValueError("the body must be a JSON object in UTF-8")
            _check_depth(event, DEEPEST_EVENT)
        except ValueError as error:
            return 400, {"error": str(error)}
        self._redactor.expect((), {TOKEN_VARIABLE: token.secret})
        text = json.dumps(redact_json(event, self._redactor), ensure_ascii=False)
        text = text.encode(errors="backslashreplace").decode()
        text = MASK if self._redactor.secrecy is Secrecy.HIDE_TEXT else text
        return 200, {"event": self._events.add(token.target, EventKind.CAPTURE, "", text).number}


def _check_depth(item: object, room: int) -> None:
    if room < 0:
        raise ValueError(f"it is nested more than {DEEPEST_EVENT} deep")
    if isinstance(item, dict | list):
        for each in item.values() if isinstance(item, dict) else item:
            _check_depth(each, room - 1)


def _is_valid(token: CaptureToken) -> bool:
    return not token.is_over and token.is_alive()


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
