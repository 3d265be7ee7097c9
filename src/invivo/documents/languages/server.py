"""One running language server, and how it is made to answer for exactly a given text."""

import asyncio
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from invivo.core.config import ServerTable
from invivo.documents.display import without_surrogates
from invivo.documents.languages import watching
from invivo.documents.languages.news import ServerState
from invivo.documents.protocols import Source
from invivo.engines.channel import Message
from invivo.engines.lsp import LspClient

_MAX_OPEN = 16
# Nothing marks the last of several publications that belong together.
_SETTLING_S, _SETTLING_WITHOUT_VERSIONS_S = 0.15, 0.4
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
    """It starts on first use, and again if it has died. Callers hold `lock`."""

    def __init__(
        self, name: str, row: ServerTable, program: str, root: Path, timeout_s: float
    ) -> None:
        self.name, self.row, self.root = name, row, root
        self.lock = asyncio.Lock()
        self.capabilities: Message = {}
        self.news = ServerState(row)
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
        """A caller that gives up leaves it starting, for the next."""
        # Without versions, the late answer to an old text could pass for that to a new one.
        is_behind = self._awaited and not self.news.gives_versions
        if self._starting and self._starting.done() and (is_behind or not self.is_running):
            await self.close()
        if self._starting is None:
            self._starting = asyncio.create_task(self._start())
            self._starting.add_done_callback(lambda task: task.cancelled() or task.exception())
        await asyncio.shield(self._starting)

    async def present(self, sources: Sequence[Source]) -> None:
        """The server then has these texts, and all else as it is on disk."""
        await self.start()
        await self._until(lambda: self.news.is_loaded)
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
            self._notify("textDocument/didClose", file)
        if changed:
            changes = [{"uri": file.as_uri(), "type": kind} for file, kind in changed.items()]
            self._speaking.notify("workspace/didChangeWatchedFiles", {"changes": changes})
        if closing and not self._pulls:
            # The empty list that follows a close must not pass for a result.
            await self._speaking.catch_up()
        for file, text in texts.items():
            self._send_text(file, text)
        if self.row.reports_status and changed:
            await self._speaking.catch_up()
            await self._until(lambda: self.news.is_loaded)

    def forget(self, source: Source) -> None:
        """For a text that may never reach the disk."""
        if self._open.pop(source.address.file, None) and self.is_running:
            self._notify("textDocument/didClose", source.address.file)
        self._awaited.discard(source.address.file)

    async def ask(self, method: str, source: Source, **params: Any) -> Any:
        named = {"textDocument": {"uri": source.address.file.as_uri()}, **params}
        return await self._speaking.request(f"textDocument/{method}", named)

    async def diagnose(self, sources: Sequence[Source], found: dict[Source, list[Message]]) -> None:
        """`found` fills with what is certain, which stays if the wait is given up."""
        for source in sources:
            if self._pulls:
                found[source] = list((await self.ask("diagnostic", source) or {}).get("items", ()))
        if self.row.slow_check:
            await self._slow_check(sources)
        elif self._pulls:
            return
        else:
            await self.digest(sources)
        for source in sources:
            publication = self.news.published.get(source.address.file)
            found[source] = found.get(source, []) + (publication.items if publication else [])

    async def digest(self, sources: Sequence[Source]) -> None:
        """Wait until a server that publishes has been through these texts."""
        if self._pulls:
            return
        files = {each.address.file for each in sources}
        await self._until(lambda: all(map(self._is_published, files)))
        if not self.news.gives_versions:
            await self.news.quiet(_SETTLING_WITHOUT_VERSIONS_S)
            await self._until(lambda: self.news.is_idle)
        self._awaited -= files

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
            await asyncio.wait([self._starting])
        client, self._client, self._starting = self._client, None, None
        if client:
            await client.close()

    @property
    def _speaking(self) -> LspClient:
        assert self._client is not None
        return self._client

    @property
    def _pulls(self) -> bool:
        return self.offers("diagnosticProvider")

    async def _start(self) -> None:
        self.news, self._open, self._awaited = ServerState(self.row), {}, set()
        self._stamps, _ = await asyncio.to_thread(watching.stamps, self.root, self.row.suffixes)
        client = self._client = await LspClient.start(
            self.name, self._command, self.root, self._timeout_s, self.news.hear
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
        """Its results for an old text are published with the new version, so versions prove
        nothing. Only a check that began after the save counts."""
        await self._speaking.catch_up()
        begun = self.news.slow_checks_begun
        for source in sources:
            self._notify("textDocument/didSave", source.address.file)
        await self._until(lambda: self.news.slow_checks_begun > begun)
        while True:
            await self._until(lambda: self.news.is_idle)
            await self._speaking.catch_up()
            await self.news.quiet(_SETTLING_S)
            if self.news.is_idle:
                return

    async def _until(self, holds: Any) -> None:
        def check() -> None:
            if not self._speaking.is_open:
                raise self._speaking.lost()

        await self.news.until(holds, check)

    def _is_published(self, file: Path) -> bool:
        publication = self.news.published.get(file)
        version = self._open[file].version if self.news.gives_versions else None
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
            self.news.published.pop(file, None)
            self._awaited |= set() if self._pulls else {file}
        if file in self._open:
            named = {"uri": file.as_uri(), "version": version}
            change = {"textDocument": named, "contentChanges": [{"text": text}]}
            self._speaking.notify("textDocument/didChange", change)
        else:
            language = self.row.suffixes.get(file.suffix.lower(), "")
            self._notify(
                "textDocument/didOpen", file, languageId=language, version=version, text=text
            )
        self._open[file] = _Open(version, text)

    def _notify(self, method: str, file: Path, **more: object) -> None:
        self._speaking.notify(method, {"textDocument": {"uri": file.as_uri(), **more}})
