"""Serves the page and its data, on a port and with a token of its own."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import uvicorn
from pydantic import ValidationError, validate_call
from pydantic_core import to_jsonable_python
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from invivo.core.dispatcher import Dispatcher
from invivo.core.errors import Code, InvivoError
from invivo.core.events import split_cursor
from invivo.core.loopback import guarded, listen
from invivo.core.progress import no_progress
from invivo.core.text import escape
from invivo.core.validation import describe
from invivo.frontends.monitor.activity import PAGE, PERSON, Activity
from invivo.frontends.monitor.feed import Feed
from invivo.frontends.monitor.panels import Panels
from invivo.tools.context import Context

# The monitor's token allows only these, so nothing can be started or written with it.
ACTIONS = "control", "detach", "watch"
_LARGEST_REQUEST = 64 << 10
_MAX_CONNECTIONS = 64
_STATIC = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class Monitor:
    """The monitor's HTTP server. It listens at once, so that the session can know its URL."""

    def __init__(self) -> None:
        self._listener = listen(0)
        self._token = secrets.token_urlsafe(24)
        self._port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}/#{self._token}"

    @asynccontextmanager
    async def serving(self, dispatcher: Dispatcher[Context]) -> AsyncIterator[None]:
        site = _Site(dispatcher)
        app = guarded(site.app, self._port, self._token, lambda path: not path.startswith("/api/"))
        # Standard output may be the MCP transport, so nothing is logged.
        quiet: dict[str, Any] = {"log_config": None, "log_level": "error", "access_log": False}
        limits: dict[str, Any] = {
            "limit_concurrency": _MAX_CONNECTIONS,
            "timeout_graceful_shutdown": 1,
        }
        server = _Embedded(uvicorn.Config(app, ws="none", lifespan="off", **quiet, **limits))
        running = asyncio.create_task(server.serve([self._listener]))
        try:
            yield
        finally:
            server.should_exit = site.feed.is_closing = True
            site.activity.changed.set()
            await running
            self._listener.close()


class _Embedded(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave the signals to the MCP server."""
        yield


class _Site:
    def __init__(self, dispatcher: Dispatcher[Context]) -> None:
        self._dispatcher = dispatcher
        self.activity = dispatcher.listener = Activity(dispatcher.redactor)
        dispatcher.context(no_progress).watches.on_sample = self.activity.sampled
        self.feed = Feed(dispatcher, self.activity)
        self._panels = panels = Panels(dispatcher, self.activity)
        answers: list[Callable[..., Awaitable[object]]] = [self.act, self.events, panels.event]
        answers += [panels.report, panels.change, panels.threads, panels.frame, panels.value]
        self._answers = {each.__name__: validate_call(each) for each in answers}
        self.app = Starlette(
            routes=[
                Route("/api/feed", self._feed),
                Route("/api/{name}", self._answer, methods=["POST"]),
                Route("/{name:path}", self._file),
            ]
        )

    async def act(self, tool: str, arguments: dict[str, Any], is_repeat: bool = False) -> str:
        if tool not in ACTIONS or arguments.get("kill"):
            what = "the monitor can only step, continue, pause, watch and detach"
            raise InvivoError(Code.PERMISSION_DENIED, what, "Use the command line")
        by = PAGE if is_repeat and tool == "watch" else PERSON
        answer = await self._dispatcher.call(tool, arguments, by=by)
        if answer.error:
            raise answer.error
        return answer.text

    async def events(self, numbers: list[int]) -> object:
        return to_jsonable_python(self._panels.events(numbers))

    async def _file(self, request: Request) -> Response:
        name = request.path_params["name"] or "index.html"
        found = next((each for each in _STATIC.iterdir() if each.name == name), None)
        if found is None:
            return Response("There is no such page.", 404, _HEADERS, "text/plain")
        return Response(found.read_bytes(), 200, _HEADERS, _TYPES[found.suffix])

    async def _feed(self, request: Request) -> Response:
        try:
            if cursor := request.query_params.get("cursor"):
                split_cursor(cursor)
        except InvivoError as error:
            return _json({"error": str(error)}, 400)
        lines = (json.dumps(each) + "\n" async for each in self.feed.messages(cursor))
        return StreamingResponse(lines, 200, _HEADERS, "application/x-ndjson")

    async def _answer(self, request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > _LARGEST_REQUEST:
                return _json({"error": "too_large: a request can have 64 KB."}, 413)
        try:
            work = self._answers[request.path_params["name"]](**json.loads(body))
        except (LookupError, TypeError, ValueError, RecursionError):
            return _json({"error": "bad_arguments: that is no request of this page."}, 400)
        try:
            return _json({"result": await work})
        except ValidationError as error:
            return _json({"error": f"bad_arguments: {describe(error)}."}, 400)
        except InvivoError as error:
            return _json({"error": escape(str(error))})


def _json(content: object, status: int = 200) -> Response:
    return Response(json.dumps(content), status, _HEADERS, "application/json")
