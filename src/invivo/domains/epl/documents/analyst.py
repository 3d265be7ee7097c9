"""Answers questions about the names in a project's pages."""

import asyncio
from collections.abc import Sequence

from invivo.core.errors import Code, InvivoError
from invivo.documents.draft import Draft
from invivo.documents.model import Check, CheckState, Symbol
from invivo.documents.path_policy import PathPolicy
from invivo.documents.protocols import Address, Files, NamePosition, Place, Places, Source
from invivo.documents.splicing import Span, line_starts
from invivo.domains.epl.documents import checking
from invivo.domains.epl.documents.editions import Editions
from invivo.domains.epl.documents.refusals import refusing
from invivo.domains.epl.formats.fne.spelling import signature_of
from invivo.domains.epl.formats.project import analysis, names
from invivo.domains.epl.formats.project.pages import ProjectVersion, Row, text_of
from invivo.domains.epl.formats.project.renaming import Renaming, rename
from invivo.targets.api.model import Engine


class Subject:
    """A page as it is stored, which must be as the caller has seen it."""

    def __init__(self, editions: Editions, files: Files, source: Source) -> None:
        self.edition: ProjectVersion = editions.open(files, source.address.file)
        self.rows, self._source = self.edition.rows(source.address.page) or [], source
        if text_of(self.rows) != source.text:
            raise InvivoError(Code.STALE, f"{source.address} changed meanwhile", "Call again")

    def symbol_at(self, spot: NamePosition) -> names.Symbol | None:
        text = self._source.text
        row, column = (
            text.count("\n", 0, spot.offset),
            spot.offset - text.rfind("\n", 0, spot.offset) - 1,
        )
        uses = analysis.findings(self.edition.names, self.rows[row]).uses
        return next((each.symbol for each in uses if each.token.start == column), None)

    def declaration(self, number: int) -> tuple[str, int, Row] | None:
        """A local is in the page that uses it."""
        page = self.edition.page_of(number) or self._source.address.page
        rows = enumerate(self.edition.rows(page) or ())
        return next(((page, at, x) for at, x in rows if x.item and x.item.id == number), None)

    def renamed(self, spot: NamePosition, to: str) -> Renaming:
        if not isinstance(number := self.symbol_at(spot), int):
            what = f"`{spot.name}` belongs to a support library"
            raise InvivoError(Code.UNSUPPORTED, what, "Rename one of the project's own items")
        with refusing(self._source.address, self.edition):
            return rename(self.edition, number, to)

    def address(self, page: str) -> Address:
        return self._source.address._replace(page=page)


class EplLanguageService:
    def __init__(self, editions: Editions, bounds: PathPolicy) -> None:
        self._editions, self._bounds = editions, bounds

    async def check(self, sources: Sequence[Source]) -> list[Check]:
        return await asyncio.to_thread(lambda: list(map(self._check, sources)))

    async def definition(self, source: Source, spot: NamePosition) -> Places:
        subject = await self._subject(source)
        found = isinstance(symbol := subject.symbol_at(spot), int) and subject.declaration(symbol)
        return Places([Place(subject.address(found[0]), found[1] + 1)] if found else [])

    async def references(self, source: Source, spot: NamePosition) -> Places:
        subject = await self._subject(source)
        if (symbol := subject.symbol_at(spot)) is None:
            return Places([])
        spellings = spot.name, names.by_id(symbol) if isinstance(symbol, int) else str(symbol)
        found = await asyncio.to_thread(
            list, analysis.mentions(subject.edition, symbol, *spellings)
        )
        return Places([Place(subject.address(page), row + 1) for page, row, _ in found])

    async def hover(self, source: Source, spot: NamePosition) -> str:
        subject = await self._subject(source)
        if (symbol := subject.symbol_at(spot)) is None:
            return ""
        if isinstance(symbol, int):
            found = subject.declaration(symbol)
            rows = (subject.edition.rows(found[0]) or [])[found[1] :] if found else []
            parameters = getattr(rows[0].item, "parameters", ()) if rows else ()
            return text_of(rows[: 1 + len(parameters)])
        catalog, use = (
            subject.edition.names.catalog,
            subject.edition.project.libraries[symbol.library],
        )
        library, command = (
            catalog.found[symbol.library],
            catalog.command(symbol.library, symbol.number),
        )
        if library and command and symbol.kind == "Cmd":
            return f"{signature_of(library, command, catalog.libraries[0])}\n{command.help}"
        return f"{symbol} of the support library {use.file}"

    async def symbols(self, source: Source) -> list[Symbol]:
        subject = await self._subject(source)
        declared = [(at, x) for at, x in enumerate(subject.rows, 1) if x.item]
        ends = {x.method.id: at for at, x in enumerate(subject.rows, 1) if x.method}
        return [
            Symbol(
                names.name_of(x.item),
                x.text.split()[0][1:],
                at,
                ends.get(x.item.id, at),
                int(x.item.id not in subject.edition.names.items),
            )
            for at, x in declared
            if x.item
        ]

    async def formatting(self, source: Source) -> list[Span]:
        """A page always comes back in the IDE's layout."""
        raise InvivoError(Code.UNSUPPORTED, "a page of 易语言 has only one layout", "Use `edit`")

    async def renaming(
        self, source: Source, spot: NamePosition, to: str
    ) -> dict[Source, list[Span]]:
        subject = await self._subject(source)
        pages: dict[str, list[analysis.Mention]] = {}
        for each in (await asyncio.to_thread(subject.renamed, spot, to)).mentions:
            pages.setdefault(each.page, []).append(each)
        found = {}
        for page, some in pages.items():
            rows = subject.edition.rows(page) or []
            starts = line_starts([f"{each.text}\n" for each in rows])
            ends = sorted((starts[row] + x.start, len(x.text)) for _, row, x in some)
            found[Source(subject.address(page), text_of(rows))] = [
                Span(x, x + n, to) for x, n in ends
            ]
        whole, part = (
            source.address.page.rpartition(".")[0],
            subject.edition.part(source.address.page),
        )
        if part and whole in pages:
            # The caller's own page is a part of one of those.
            starts = line_starts([f"{each.text}\n" for each in subject.rows])
            inside = (
                (starts[row - part.start] + x.start, len(x.text))
                for _, row, x in pages[whole]
                if row in part
            )
            found[source] = [Span(x, x + n, to) for x, n in sorted(inside)]
        return found

    async def engines(self) -> list[Engine]:
        return []

    async def close(self) -> None:
        pass

    async def _subject(self, source: Source) -> Subject:
        return await asyncio.to_thread(Subject, self._editions, Draft(self._bounds), source)

    def _check(self, source: Source) -> Check:
        try:
            subject = Subject(self._editions, Draft(self._bounds), source)
        except (InvivoError, OSError) as error:
            return Check(
                str(source.address), checking.CHECKER, CheckState.UNCHECKED, (), str(error)
            )
        return checking.check(subject.edition, source.address)
