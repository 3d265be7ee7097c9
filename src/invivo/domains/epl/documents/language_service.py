"""The language service for a project's pages: definitions, references, renames and checks."""

import asyncio
from collections.abc import Sequence

from invivo.core.errors import Code, InvivoError
from invivo.documents.draft import Draft
from invivo.documents.model import Check, CheckState, Symbol
from invivo.documents.path_policy import PathPolicy
from invivo.documents.protocols import Address, Files, NamePosition, Place, Places, Source
from invivo.documents.splicing import Span, line_starts
from invivo.domains.epl.documents import checking
from invivo.domains.epl.documents.page_edits import edit_errors
from invivo.domains.epl.documents.projects import ProjectCache
from invivo.domains.epl.formats.fne.signatures import signature_of
from invivo.domains.epl.formats.project import analysis, names
from invivo.domains.epl.formats.project.pages import Row, text_of
from invivo.domains.epl.formats.project.renaming import Renaming, rename
from invivo.targets.api.model import Engine


class OpenPage:
    """A page of a project, checked to be the same as the text that the caller has."""

    def __init__(self, projects: ProjectCache, files: Files, source: Source) -> None:
        self._source = source
        self.version = projects.open(files, source.address.file)
        self.rows = self.version.rows(source.address.page) or []
        if text_of(self.rows) != source.text:
            raise InvivoError(Code.STALE, f"{source.address} changed meanwhile", "Call again")

    def symbol_at(self, position: NamePosition) -> names.Symbol | None:
        text = self._source.text
        row = text.count("\n", 0, position.offset)
        column = position.offset - text.rfind("\n", 0, position.offset) - 1
        uses = analysis.findings(self.version.names, self.rows[row]).uses
        return next((each.symbol for each in uses if each.token.start == column), None)

    def declaration(self, number: int) -> tuple[str, int, Row] | None:
        """The page, row number and row that declare an item. A local is in this page."""
        page = self.version.page_of(number) or self._source.address.page
        rows = enumerate(self.version.rows(page) or ())
        return next(((page, at, x) for at, x in rows if x.item and x.item.id == number), None)

    def renamed(self, position: NamePosition, to: str) -> Renaming:
        if not isinstance(number := self.symbol_at(position), int):
            what = f"`{position.name}` belongs to a support library"
            raise InvivoError(Code.UNSUPPORTED, what, "Rename one of the project's own items")
        with edit_errors(self._source.address, self.version):
            return rename(self.version, number, to)

    def address(self, page: str) -> Address:
        return self._source.address._replace(page=page)


class EplLanguageService:
    """The `LanguageService` for `.e` and `.ec` files."""

    def __init__(self, projects: ProjectCache, path_policy: PathPolicy) -> None:
        self._projects, self._path_policy = projects, path_policy

    async def check(self, sources: Sequence[Source]) -> list[Check]:
        return await asyncio.to_thread(lambda: list(map(self._check, sources)))

    async def definition(self, source: Source, position: NamePosition) -> Places:
        opened = await self._open(source)
        found = isinstance(symbol := opened.symbol_at(position), int) and opened.declaration(symbol)
        return Places([Place(opened.address(found[0]), found[1] + 1)] if found else [])

    async def references(self, source: Source, position: NamePosition) -> Places:
        opened = await self._open(source)
        if (symbol := opened.symbol_at(position)) is None:
            return Places([])
        spellings = position.name, names.by_id(symbol) if isinstance(symbol, int) else str(symbol)
        mentions = analysis.mentions(opened.version, symbol, *spellings)
        found = await asyncio.to_thread(list, mentions)
        return Places([Place(opened.address(page), row + 1) for page, row, _ in found])

    async def hover(self, source: Source, position: NamePosition) -> str:
        opened = await self._open(source)
        if (symbol := opened.symbol_at(position)) is None:
            return ""
        if isinstance(symbol, int):
            found = opened.declaration(symbol)
            rows = (opened.version.rows(found[0]) or [])[found[1] :] if found else []
            parameters = getattr(rows[0].item, "parameters", ()) if rows else ()
            return text_of(rows[: 1 + len(parameters)])
        catalog = opened.version.names.catalog
        use = opened.version.project.libraries[symbol.library]
        library = catalog.found[symbol.library]
        command = catalog.command(symbol.library, symbol.number)
        if library and command and symbol.kind == "Cmd":
            return f"{signature_of(library, command, catalog.libraries[0])}\n{command.help}"
        return f"{symbol} of the support library {use.file}"

    async def symbols(self, source: Source) -> list[Symbol]:
        opened = await self._open(source)
        ends = {x.method.id: at for at, x in enumerate(opened.rows, 1) if x.method}
        found = []
        for at, row in enumerate(opened.rows, 1):
            if item := row.item:
                keyword, end = row.text.split()[0][1:], ends.get(item.id, at)
                depth = 0 if item.id in opened.version.names.items else 1
                found.append(Symbol(names.name_of(item), keyword, at, end, depth))
        return found

    async def formatting(self, source: Source) -> list[Span]:
        """A page always comes back in the IDE's layout."""
        raise InvivoError(Code.UNSUPPORTED, "a page of 易语言 has only one layout", "Use `edit`")

    async def renaming(
        self, source: Source, position: NamePosition, to: str
    ) -> dict[Source, list[Span]]:
        opened = await self._open(source)
        pages: dict[str, list[analysis.Mention]] = {}
        for each in (await asyncio.to_thread(opened.renamed, position, to)).mentions:
            pages.setdefault(each.page, []).append(each)
        found = {}
        for page, some in pages.items():
            rows = opened.version.rows(page) or []
            found[Source(opened.address(page), text_of(rows))] = _spans(rows, 0, some, to)
        whole = source.address.page.rpartition(".")[0]
        part = opened.version.part(source.address.page)
        if part and whole in pages:
            # The caller's own page is a part of one of those.
            inside = [each for each in pages[whole] if each.row in part]
            found[source] = _spans(opened.rows, part.start, inside, to)
        return found

    async def engines(self) -> list[Engine]:
        return []

    async def close(self) -> None:
        pass

    async def _open(self, source: Source) -> OpenPage:
        return await asyncio.to_thread(OpenPage, self._projects, Draft(self._path_policy), source)

    def _check(self, source: Source) -> Check:
        try:
            opened = OpenPage(self._projects, Draft(self._path_policy), source)
        except (InvivoError, OSError) as error:
            name = str(source.address)
            return Check(name, checking.CHECKER, CheckState.UNCHECKED, (), str(error))
        return checking.check(opened.version, source.address)


def _spans(rows: list[Row], first: int, mentions: list[analysis.Mention], to: str) -> list[Span]:
    """The edits that rename `mentions` in `rows`, which begin at row `first` of their page."""
    starts = line_starts([f"{each.text}\n" for each in rows])
    found = sorted((starts[row - first] + x.start, len(x.text)) for _, row, x in mentions)
    return [Span(start, start + length, to) for start, length in found]
