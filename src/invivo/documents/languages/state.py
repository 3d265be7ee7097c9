"""What a language server has announced: diagnostics, and whether it is still at work."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from invivo.core.config import ServerTable
from invivo.documents.languages.wire import file_of
from invivo.engines.channel import Message


class Publication(NamedTuple):
    """The diagnostics that a server has published for a version of a file."""

    version: int | None
    items: list[Message]


class ServerState:
    """What a language server has announced so far."""

    def __init__(self, row: ServerTable) -> None:
        self._row = row
        self.published: dict[Path, Publication] = {}
        self.gives_versions = False
        self.slow_checks_begun = 0
        self.trouble = ""
        self.is_loaded = not row.reports_status
        self._at_work: set[object] = set()
        self._changed = asyncio.Event()

    @property
    def is_idle(self) -> bool:
        return not self._at_work and self.is_loaded

    def handle_event(self, method: str, params: Any) -> object:
        self._changed.set()
        match method:
            case "textDocument/publishDiagnostics":
                publication = Publication(params.get("version"), params["diagnostics"])
                self.published[file_of(params["uri"])] = publication
                self.gives_versions |= publication.version is not None
            case "$/progress":
                self._progress(params["token"], params["value"])
            case "experimental/serverStatus":
                self.is_loaded = bool(params["quiescent"])
                self.trouble = (params.get("message") or "") if params["health"] == "error" else ""
            case "workspace/configuration":
                return [self._setting(each.get("section")) for each in params["items"]]
        return None

    async def quiet(self, seconds: float) -> None:
        while await self.next_event(seconds):
            pass

    async def next_event(self, seconds: float) -> bool:
        self._changed.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()
        return self._changed.is_set()

    def _progress(self, token: object, value: Message) -> None:
        if value.get("kind") == "end":
            self._at_work.discard(token)
        elif value.get("kind") == "begin":
            self._at_work.add(token)
            if self._row.slow_check in f"{token} {value.get('title')}":
                self.slow_checks_begun += 1

    def _setting(self, section: str | None) -> object:
        found: Any = self._row.settings
        for key in section.split(".") if section else ():
            found = found.get(key) if isinstance(found, dict) else None
        return found
