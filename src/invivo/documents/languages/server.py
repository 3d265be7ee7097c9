"""One running language server, and how it is made to answer for exactly a given text."""

import asyncio
import itertools
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from invivo.core.config import ServerTable
from invivo.documents.display import without_surrogates
from invivo.documents.languages import watching
from invivo.documents.languages.state import ServerState
from invivo.documents.protocols import Source
from invivo.engines.channel import Message
from invivo.engines.lsp import LspClient

_MAX_OPEN = 16
_LOOK_AGAIN_S = 0.25
# Nothing marks the last of several publications that belong together.
_SETTLING_S = 0.4
# A cancelled check ends as a finished one does. rust-analyzer begins the next about 0.1 s later,
# and a busy machine needs several times that.
_RESTART_S = 0.75
_CAPABILITIES = {
    "general": {"positionEncodings": ["utf-16"]},
    "window": {"workDoneProgress": True},
    "experimental": {"serverStatusNotification": True},
    "workspace": {
        "configuration": True,
        "didChangeWatchedFiles": {"dynamicRegistration": True},
        "workspaceEdit": {"documentChanges": True},
    },
    "textDocument": {
        "synchronization": {"didSave": True},
        "publishDiagnostics": {"versionSupport": True, "relatedInformation": True},
        "diagnostic": {},
        "hover": {"contentFormat": ["plaintext", "markdown"]},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
    },
}


class _Open(NamedTuple):
    version: int
    text: str


class Server:
    """A language server that starts on first use, and again if it dies. Callers hold `lock`."""

    def __init__(
        self, name: str, row: ServerTable, program: str, root: Path, timeout_s: float
    ) -> None:
        self.name = name
        self.row = row
        self.root = root
        self.lock = asyncio.Lock()
        self.capabilities: Message = {}
        self.state = ServerState(row)
        self.sees_all_files = True
        self._command = [program, *row.command[1:]]
        self._timeout_s = timeout_s
        self._client: LspClient | None = None
        self._starting: asyncio.Task[None] | None = None
        self._open: dict[Path, _Open] = {}
        self._stamps: watching.Stamps = {}
        self._versions = itertools.count(1)
        self._awaited: set[Path] = set()

    @property
    def is_running(self) -> bool:
        return self._client is not None and self._client.is_open

    def offers(self, provider: str) -> bool:
        return self.capabilities.get(provider) not in (None, False)

    async def start(self) -> None:
        """Start the server. If the caller gives up, it goes on starting for the next."""
        # Without versions, the late answer to an old text could pass for that to a new one.
        is_behind = self._awaited and not self.state.gives_versions
        if self._starting and self._starting.done() and (is_behind or not self.is_running):
            await self.close()
        if self._starting is None:
            self._starting = asyncio.create_task(self._start())
            self._starting.add_done_callback(lambda task: task.cancelled() or task.exception())
        await asyncio.shield(self._starting)

    async def present(self, sources: Sequence[Source]) -> None:
        """Give the server these texts, and all other files as they are on disk."""
        await self.start()
        await self._until(lambda: self.state.is_loaded)
        texts = {each.address.file: without_surrogates(each.text) for each in sources}
        now, self.sees_all_files = await asyncio.to_thread(
            watching.stamps, self.root, self.row.suffixes
        )
        changed, self._stamps = watching.differences(self._stamps, now), now
        differing = {file for file, text in texts.items() if self._differs(file, text)}
        # A server may go on using what it compiled of other files, until this one is opened anew.
        others_changed = len(differing | changed.keys()) > 1 or changed.keys() - texts.keys()
        is_crowded = len(self._open.keys() | texts.keys()) > max(_MAX_OPEN, len(texts))
        closing = [
            file
            for file in self._open
            if (others_changed or self._has_new_preamble(file, texts))
            or (file not in texts and (differing or changed or is_crowded))
        ]
        for file in closing:
            del self._open[file]
            self._notify("didClose", file)
        if changed:
            changes = [{"uri": file.as_uri(), "type": kind} for file, kind in changed.items()]
            self._connection.notify("workspace/didChangeWatchedFiles", {"changes": changes})
        if closing and not self._pulls:
            # The empty list that follows a close must not pass for a result.
            await self._connection.catch_up()
        for file, text in texts.items():
            self._send_text(file, text)
        if self.row.reports_status and changed:
            await self._connection.catch_up()
            await self._until(lambda: self.state.is_loaded)

    def forget(self, source: Source) -> None:
        """Close a text that may never reach the disk."""
        if self._open.pop(source.address.file, None) and self.is_running:
            self._notify("didClose", source.address.file)
        self._awaited.discard(source.address.file)

    async def ask(self, method: str, source: Source, **params: Any) -> Any:
        named = {"textDocument": {"uri": source.address.file.as_uri()}, **params}
        return await self._connection.request(f"textDocument/{method}", named)

    async def diagnose(self, sources: Sequence[Source], found: dict[Source, list[Message]]) -> None:
        """Fill `found` with the diagnostics that are certain. They stay if the wait is given up."""
        if self._pulls:
            for source in sources:
                found[source] = list((await self.ask("diagnostic", source) or {}).get("items", ()))
        if self.row.slow_check:
            await self._slow_check(sources)
        elif self._pulls:
            return
        else:
            await self.wait_for_analysis(sources)
        for source in sources:
            publication = self.state.published.get(source.address.file)
            found[source] = found.get(source, []) + (publication.items if publication else [])

    async def wait_for_analysis(self, sources: Sequence[Source]) -> None:
        """Wait until a server that publishes has been through these texts."""
        if self._pulls:
            return
        files = {each.address.file for each in sources}
        await self._until(lambda: all(map(self._is_published, files)))
        if not self.state.gives_versions:
            await self.state.quiet(_SETTLING_S)
            await self._until(lambda: self.state.is_idle)
        self._awaited -= files

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
            await asyncio.wait([self._starting])
        self._starting = None
        client, self._client = self._client, None
        if client:
            await client.close()

    @property
    def _connection(self) -> LspClient:
        assert self._client is not None
        return self._client

    @property
    def _pulls(self) -> bool:
        return self.offers("diagnosticProvider")

    async def _start(self) -> None:
        self.state = ServerState(self.row)
        self._open.clear()
        self._awaited.clear()
        self._stamps, _ = await asyncio.to_thread(watching.stamps, self.root, self.row.suffixes)
        client = self._client = await LspClient.start(
            self.name, self._command, self.root, self._timeout_s, self.state.handle_event
        )
        greeting = {
            "processId": os.getpid(),
            "clientInfo": {"name": "invivo"},
            "rootUri": self.root.as_uri(),
            "workspaceFolders": [{"uri": self.root.as_uri(), "name": self.root.name}],
            "capabilities": _CAPABILITIES,
            "initializationOptions": self.row.options,
        }
        try:
            self.capabilities = (await client.request("initialize", greeting))["capabilities"]
        except Exception:
            await client.close()
            raise
        client.notify("initialized", {})

    async def _slow_check(self, sources: Sequence[Source]) -> None:
        """Wait for a check that begins after the save. Versions prove nothing, since results for an
        old text are published with the new version."""
        await self._connection.catch_up()
        begun = self.state.slow_checks_begun
        for source in sources:
            self._notify("didSave", source.address.file)
        await self._until(lambda: self.state.slow_checks_begun > begun)
        while True:
            await self._until(lambda: self.state.is_idle)
            await self.state.quiet(_RESTART_S)
            await self._connection.catch_up()
            if self.state.is_idle:
                return

    async def _until(self, holds: Callable[[], object]) -> None:
        while not holds():
            if not self._connection.is_open:
                raise self._connection.lost()
            await self.state.next_event(_LOOK_AGAIN_S)

    def _is_published(self, file: Path) -> bool:
        publication = self.state.published.get(file)
        version = self._open[file].version if self.state.gives_versions else None
        return publication is not None and publication.version == version

    def _differs(self, file: Path, text: str) -> bool:
        return file in self._open and self._open[file].text != text

    def _has_new_preamble(self, file: Path, texts: dict[Path, str]) -> bool:
        if not self.row.preamble or file not in texts:
            return False
        lines = re.compile(f"(?:{self.row.preamble}).*", re.MULTILINE).findall
        return lines(self._open[file].text) != lines(texts[file])

    def _send_text(self, file: Path, text: str) -> None:
        if file in self._open and not self._differs(file, text):
            return
        version = next(self._versions)
        if not self.row.slow_check:
            self.state.published.pop(file, None)
            if not self._pulls:
                self._awaited.add(file)
        if file in self._open:
            named = {"uri": file.as_uri(), "version": version}
            change = {"textDocument": named, "contentChanges": [{"text": text}]}
            self._connection.notify("textDocument/didChange", change)
        else:
            language = self.row.suffixes.get(file.suffix.lower(), "")
            self._notify("didOpen", file, languageId=language, version=version, text=text)
        self._open[file] = _Open(version, text)

    def _notify(self, method: str, file: Path, **more: object) -> None:
        document = {"uri": file.as_uri(), **more}
        self._connection.notify(f"textDocument/{method}", {"textDocument": document})
