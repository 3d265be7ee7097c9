"""The language service of plain files, on the Language Server Protocol."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from invivo.core.errors import Code, InvivoError
from invivo.core.text import printable
from invivo.documents.languages import watching, wire
from invivo.documents.languages.server import Server
from invivo.documents.languages.table import Table
from invivo.documents.model import Check, CheckState, Symbol
from invivo.documents.protocols import Address, NamePosition, Places, Services, Source
from invivo.documents.splicing import Span
from invivo.documents.steps import node_at
from invivo.engines.channel import Message
from invivo.engines.lsp import RefusedError
from invivo.engines.ripgrep import Query, Ripgrep
from invivo.formats.encodings import BinaryError, EncodingChoice, decode_exactly
from invivo.targets.api.model import Engine

T = TypeVar("T")
Work = Callable[[Server], Awaitable[T]]

MAX_OPENED = 200
_MAX_SERVERS = 8
_MALFORMED = LookupError, TypeError, ValueError, AttributeError


class LanguageServers:
    """Passes each question to the language servers that can answer it."""

    def __init__(self, services: Services) -> None:
        self._encoding = EncodingChoice(fallback=services.config.encoding)
        self._policy = services.policy
        self._limits = services.config.limits
        self._root = Path(os.path.realpath(services.policy.workspace))
        self._table = Table(services)
        self._servers: dict[tuple[str, Path], Server] = {}

    async def check(self, sources: Sequence[Source]) -> list[Check]:
        checks: list[Check] = []
        work: dict[Server, list[Source]] = {}
        for source in sources:
            try:
                for server in await self._serving(source):
                    work.setdefault(server, []).append(source)
            except InvivoError as error:
                advice = f". {error.next_step}" if error.code is Code.ENGINE_MISSING else ""
                checks.append(_unchecked(source, "", error.what + advice))
        found = await asyncio.gather(*(self._check(*each) for each in work.items()))
        return [*checks, *(each for some in found for each in some)]

    async def definition(self, source: Source, position: NamePosition) -> Places:
        return await self._places("definition", source, position)

    async def references(self, source: Source, position: NamePosition) -> Places:
        context = {"includeDeclaration": True}
        return await self._places("references", source, position, context=context)

    async def hover(self, source: Source, position: NamePosition) -> str:
        async def work(server: Server) -> str:
            await server.present([source])
            return wire.hover(await _about(server, "hover", source, position))

        return await self._with("hoverProvider", source, work)

    async def symbols(self, source: Source) -> list[Symbol]:
        async def work(server: Server) -> list[Symbol]:
            await server.present([source])
            return list(wire.symbols(await server.ask("documentSymbol", source)))

        return await self._with("documentSymbolProvider", source, work)

    async def formatting(self, source: Source) -> list[Span]:
        async def work(server: Server) -> list[Span]:
            options = {"tabSize": 4, "insertSpaces": "\n\t" not in source.text}
            try:
                await server.present([source])
                edits = await server.ask("formatting", source, options=options)
                return wire.spans(source.text, edits)
            finally:
                server.forget(source)

        seconds = self._limits.check_timeout_s
        return await self._with("documentFormattingProvider", source, work, seconds)

    async def renaming(
        self, source: Source, position: NamePosition, to: str
    ) -> dict[Source, list[Span]]:
        async def work(server: Server) -> dict[Source, list[Span]]:
            known, gaps = await self._present_users(server, source, position)
            if gaps:
                what = f"nothing was renamed, because {gaps[0]}"
                raise InvivoError(Code.UNSUPPORTED, what, "Use `rewrite`")
            at = wire.Positions(source.text).position(position.offset)
            while True:
                edit = await server.ask("rename", source, position=at, newName=to)
                edits = wire.edits_by_file(edit)
                if edits.keys() <= known.keys():
                    changed = [file for file in edits if edits[file]]
                    return {known[x]: wire.spans(known[x].text, edits[x]) for x in changed}
                # Its columns count in what it read itself, which may not be our decoding.
                known |= {file: self._source(file) for file in edits.keys() - known.keys()}
                await server.present(list(known.values()))

        return await self._with("renameProvider", source, work)

    async def engines(self) -> list[Engine]:
        return await self._table.engines()

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._servers.values()))

    async def _check(self, server: Server, sources: list[Source]) -> list[Check]:
        found: dict[Source, list[Message]] = {}

        async def work(server: Server) -> list[Check]:
            await server.present(sources)
            await server.diagnose(sources, found)
            return [self._judge(server, each, found[each]) for each in sources]

        seconds = self._limits.check_timeout_s
        try:
            return await _with_retry(server, work, seconds)
        except InvivoError as error:
            if error.code not in (Code.BUSY, Code.OUTCOME_UNKNOWN):
                return [_unchecked(each, server.name, error.what) for each in sources]
        remark = f"{server.name} did not finish in {seconds:g} s; `code` diagnostics asks again"
        partial = {each: wire.diagnostics(each, found.get(each, ())) for each in sources}
        return [
            Check(str(each.address), server.name, CheckState.UNFINISHED, diagnostics, remark)
            for each, diagnostics in partial.items()
        ]

    def _judge(self, server: Server, source: Source, items: list[Message]) -> Check:
        reasons = [x["message"] for x in items if x.get("code") in server.row.unchecked_codes]
        for reason in (*reasons, server.state.trouble):
            if reason:
                remark = f"{server.name} says: {reason.splitlines()[0]}"
                return _unchecked(source, server.name, remark)
        diagnostics, remark = wire.diagnostics(source, items), ""
        if diagnostics and server.row.flags_from and not self._above(source, server.row.flags_from):
            remark = f"without a {server.row.flags_from[0]}, {server.name} guesses the flags"
        elif not server.sees_all_files:
            remark = f"changes past the first {watching.MAX_ENTRIES:,} files go unnoticed"
        return Check(str(source.address), server.name, CheckState.COMPLETE, diagnostics, remark)

    async def _places(
        self, method: str, source: Source, position: NamePosition, **params: Any
    ) -> Places:
        async def work(server: Server) -> Places:
            _, gaps = await self._present_users(server, source, position)
            found = await _about(server, method, source, position, **params)
            return Places(wire.places(found), gaps)

        return await self._with(f"{method}Provider", source, work)

    async def _present_users(
        self, server: Server, source: Source, position: NamePosition
    ) -> tuple[dict[Path, Source], tuple[str, ...]]:
        """Present a source, and every file with the name if the server knows only open ones."""
        known, gaps = {source.address.file: source}, []
        if server.row.needs_open_files:
            ripgrep = Ripgrep(self._root, self._limits.engine_timeout_s)
            query = Query(position.name, is_word=True)
            found = await ripgrep.count(query, self._root, list(server.row.suffixes))
            names = sorted(found.counts)
            if len(names) > MAX_OPENED:
                gaps.append(f"{len(names):,} files have the name, and {MAX_OPENED} can be examined")
            for file in map(Path, () if gaps else names):
                known.setdefault(file, await asyncio.to_thread(self._source, file))
        await server.present(list(known.values()))
        if server.row.needs_open_files:
            await server.wait_for_analysis(list(known.values()))
        return known, tuple(gaps)

    async def _with(self, provider: str, source: Source, work: Work[T], seconds: float = 0) -> T:
        servers = await self._serving(source)
        seconds = seconds or self._limits.engine_timeout_s
        for server in servers:
            await _with_retry(server, Server.start, seconds)
            if server.offers(provider):
                return await _with_retry(server, work, seconds)
        what = f"{' and '.join(each.name for each in servers)} cannot do that"
        others = set(self._table.candidates(source.address.file)) - {x.name for x in servers}
        for name in sorted(others):
            if not self._table.rows[name].instead_of:
                raise InvivoError(Code.UNSUPPORTED, what, self._table.remedy(name))
        raise InvivoError(Code.UNSUPPORTED, what, "Add a server in invivo.toml")

    async def _serving(self, source: Source) -> list[Server]:
        file = source.address.file
        kind = f"{printable(file.suffix)} files" if file.suffix else printable(file.name)
        if not (candidates := self._table.candidates(file)):
            what = f"no language server is known for {kind}"
            raise InvivoError(Code.UNSUPPORTED, what, "Add one in invivo.toml, or use `search`")
        if not (names := await self._table.serving(file)):
            what = f"no language server for {kind} is installed"
            raise InvivoError(Code.ENGINE_MISSING, what, self._table.remedy(candidates[0]))
        return [await self._server(name, source) for name in names]

    async def _server(self, name: str, source: Source) -> Server:
        row = self._table.rows[name]
        installed = await self._table.installed(name)
        assert installed is not None
        roots = self._above(source, row.root) if row.root else [self._root]
        if not roots:
            what = f"{name} needs a {row.root[0]} in the file's folder or above it"
            raise InvivoError(Code.UNSUPPORTED, what, "Create one, or use `search`")
        key = name, roots[-1]
        server = self._servers.pop(key, None)
        if server is None:
            server = Server(name, row, installed.program, key[1], self._limits.engine_timeout_s)
        self._servers[key] = server
        for unused in list(self._servers.values())[:-_MAX_SERVERS]:
            if unused.is_running:
                async with unused.lock:
                    await unused.close()
        return server

    def _above(self, source: Source, names: Iterable[str]) -> list[Path]:
        """The workspace's folders above a file that hold one of these, the nearest first."""
        folders = (x for x in source.address.file.parents if x.is_relative_to(self._root))
        return [x for x in folders if any((x / name).exists() for name in names)]

    def _source(self, file: Path) -> Source:
        with suppress(OSError, BinaryError):
            if node := node_at(self._policy.inside(str(file))):
                return Source(Address(file), decode_exactly(node.data, self._encoding)[0])
        what = f"{printable(str(file))} has the name, and cannot be read as text"
        raise InvivoError(Code.BAD_FILE, what, "Use `search` and `rewrite`")


async def _with_retry(server: Server, work: Work[T], seconds: float) -> T:
    """Run `work` under the server's lock, and once more if the server dies: it changes nothing."""
    try:
        async with asyncio.timeout(seconds), server.lock:
            try:
                return await work(server)
            except InvivoError:
                if server.is_running:
                    raise
            return await work(server)
    except TimeoutError:
        what = f"{server.name} did not answer in {seconds:g} s"
        raise InvivoError(Code.BUSY, what, "It may still be loading: call again") from None
    except _MALFORMED as error:
        what = f"{server.name} gave an answer that cannot be used: {error}"
        raise InvivoError(Code.ENGINE_FAILED, what, "Use `search` and `edit`") from None


async def _about(
    server: Server, method: str, source: Source, position: NamePosition, **params: Any
) -> Any:
    """Ask about a position. Where there is no name, some servers answer with an error."""
    with suppress(RefusedError):
        at = wire.Positions(source.text).position(position.offset)
        return await server.ask(method, source, position=at, **params)
    return None


def _unchecked(source: Source, checker: str, reason: str) -> Check:
    return Check(str(source.address), checker, CheckState.UNCHECKED, remark=reason)
