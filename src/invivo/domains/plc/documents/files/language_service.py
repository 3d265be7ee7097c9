"""The language service for Structured Text, on invivo's own parser."""

import asyncio
from collections.abc import Callable, Iterator, Sequence

from invivo.core.errors import Code, InvivoError
from invivo.documents.draft import Draft
from invivo.documents.model import Check, CheckState, Symbol
from invivo.documents.path_policy import PathPolicy
from invivo.documents.protocols import Address, Files, NamePosition, Place, Places, Source
from invivo.documents.splicing import Span
from invivo.domains.plc.documents.files import checking
from invivo.domains.plc.documents.files.loose import page_of
from invivo.domains.plc.documents.files.project_store import OpenProject
from invivo.domains.plc.formats.st import scopes
from invivo.domains.plc.formats.st.analysis import Analysis, analyse
from invivo.domains.plc.formats.st.lexer import T, scan
from invivo.domains.plc.formats.st.links import Surroundings, replaced
from invivo.domains.plc.formats.st.mentions import Mentions
from invivo.domains.plc.formats.st.nodes import Unit
from invivo.domains.plc.formats.st.pages import Page, named
from invivo.domains.plc.formats.st.renaming import Renaming, prove_move, rename
from invivo.domains.plc.formats.st.scopes import STANDARD, line_of
from invivo.formats.text_files import split_lines
from invivo.targets.api.model import Engine

_MAX_HOVER_LINES = 40
_MAX_DOUBTS = 10


class _View:
    """A project, with some of its pages replaced by the caller's text."""

    def __init__(self, opened: OpenProject, sources: Sequence[Source]) -> None:
        pages = {each.name: each for each in opened.project.pages}
        for address, text in sources:
            name = opened.name(address)
            pages[name] = (pages.get(name) or page_of(name, text))._replace(text=text)
        self.opened = opened
        self.analysis: Analysis = analyse(opened.project._replace(pages=tuple(pages.values())))

    def page(self, source: Source) -> Page:
        return self.analysis.pages[self.opened.name(source.address)]

    def symbols_at(self, source: Source, position: NamePosition) -> tuple[scopes.Symbol, ...]:
        use = self.analysis.use_at(self.page(source), position.offset)
        return use.symbols if use else ()

    def place(self, page: Page, offset: int) -> Place:
        return Place(self.opened.address(page.name), line_of(page.text, offset))


class StLanguageService:
    """The `LanguageService` of every PLC format."""

    def __init__(
        self, open_project: Callable[[Files, Address], OpenProject], path_policy: PathPolicy
    ) -> None:
        self._open_project, self._path_policy = open_project, path_policy

    async def check(self, sources: Sequence[Source]) -> list[Check]:
        projects: dict[object, list[Source]] = {}
        for each in sources:
            projects.setdefault(each.address.page and each.address.file, []).append(each)
        return [x for some in projects.values() for x in await asyncio.to_thread(self._check, some)]

    async def definition(self, source: Source, position: NamePosition) -> Places:
        view = await self._view(source)
        symbols = (x for x in view.symbols_at(source, position) if x.page is not STANDARD)
        return Places([view.place(each.page, each.offset) for each in symbols])

    async def references(self, source: Source, position: NamePosition) -> Places:
        return await asyncio.to_thread(_references, await self._view(source), source, position)

    async def hover(self, source: Source, position: NamePosition) -> str:
        found = (await self._view(source)).symbols_at(source, position)
        return f"{found[0].noun} {found[0].title}\n{_declaration(found[0])}" if found else ""

    async def symbols(self, source: Source) -> list[Symbol]:
        view = await self._view(source)
        units = view.analysis.scopes.units[view.page(source).name]
        tops = (x for x in units if not x.parent or x.parent.page is not x.page)
        return [each for top in tops for each in _outline(top, 0)]

    async def formatting(self, source: Source) -> list[Span]:
        raise InvivoError(Code.UNSUPPORTED, "Structured Text has no formatter", "Use `edit`")

    async def renaming(
        self, source: Source, position: NamePosition, to: str
    ) -> dict[Source, list[Span]]:
        opened = (await self._view(source)).opened
        renaming = await asyncio.to_thread(self.renamed, opened, source, position, to)
        return {
            Source(opened.address(page.name), page.text): [Span(x.start, x.stop, to) for x in some]
            for page, some in renaming.tokens.items()
        }

    def renamed(
        self, opened: OpenProject, source: Source, position: NamePosition, to: str
    ) -> Renaming:
        view = _View(opened, [source])
        if not (found := view.symbols_at(source, position)):
            raise InvivoError(Code.STALE, f"`{position.name}` is declared no more", "Call again")
        return rename(view.analysis, found[0], to, opened.around([found[0].name, to]))

    def page_renamed(self, opened: OpenProject, page: str, to: str) -> Renaming:
        analysis = analyse(opened.project)
        symbol = analysis.scopes.units[page][0]
        return rename(analysis, symbol, to, opened.around([symbol.name, to]))

    def prove_move(
        self, before: OpenProject, after: OpenProject, page: str, to: str, around: Surroundings
    ) -> None:
        prove_move(analyse(before.project), analyse(after.project), page, to, around)

    def with_old_name(self, opened: OpenProject, page: Page, name: str) -> str:
        """Puts the old `name` back into a page that has a new one in its header and its code."""
        analysis = _View(opened, [Source(opened.address(page.name), page.text)]).analysis
        symbol = analysis.scopes.units[page.name][0]
        uses = (x for x in analysis.findings(page).uses if x.symbols == (symbol,))
        return named(replaced(page.text, [each.token for each in uses], name), name)

    async def engines(self) -> list[Engine]:
        return []

    async def close(self) -> None:
        pass

    async def _view(self, source: Source) -> _View:
        return await asyncio.to_thread(self._open_view, [source])

    def _open_view(self, sources: Sequence[Source]) -> _View:
        return _View(self._open_project(Draft(self._path_policy), sources[0].address), sources)

    def _check(self, sources: Sequence[Source]) -> list[Check]:
        try:
            view = self._open_view(sources)
        except (InvivoError, OSError) as error:
            state = CheckState.UNCHECKED
            return [Check(str(x.address), checking.CHECKER, state, (), str(error)) for x in sources]
        return [checking.check(view.analysis, view.opened, view.page(each)) for each in sources]


def _references(view: _View, source: Source, position: NamePosition) -> Places:
    if not (found := view.symbols_at(source, position)):
        return Places([])
    analysis, symbol = view.analysis, found[0]
    mentions = Mentions(analysis, symbol)
    notes = [f"it may also be in {each.place}" for each in mentions.obstacles][:_MAX_DOUBTS]
    calls = (x for x in analysis.project.calls if symbol in analysis.called_by(x))
    notes += [f"the task {each.task} also calls it" for each in calls]
    notes += [f"not searched: {each}" for each in analysis.project.gaps]
    uses = ((page, token) for page, tokens in mentions.tokens.items() for token in tokens)
    return Places([view.place(page, token.start) for page, token in uses], tuple(notes))


def _declaration(symbol: scopes.Symbol) -> str:
    """A symbol's declaration for a hover: with the comment after it, and without any code."""
    text, node = symbol.page.text, symbol.node
    stop = node.stop
    if isinstance(node, Unit):
        parts = (node.name, node.type, *node.extends, *node.implements, *node.blocks)
        stop = max((each.stop for each in parts if each), default=stop)
    rest = text[stop : stop + 1000].partition("\n")[0].lstrip(" \t;")
    remark = next(scan(rest))
    lines = split_lines(text[node.start : stop])
    shown = "".join(lines[:_MAX_HOVER_LINES])
    if len(lines) > _MAX_HOVER_LINES:
        shown += "…"
    shown = shown.strip() if symbol.kind else f"{shown.strip()};"
    return f"{shown} {remark.text}" if remark.kind is T.COMMENT else shown


def _outline(symbol: scopes.Symbol, depth: int) -> Iterator[Symbol]:
    text = symbol.page.text
    lines = line_of(text, symbol.offset), line_of(text, max(symbol.node.stop - 1, symbol.offset))
    yield Symbol(symbol.name, symbol.noun, *lines, depth)
    for each in symbol.members.values():
        if each.page is symbol.page and each.parent is symbol:
            yield from _outline(each, depth + 1)
