"""Questions about a name, and renaming it, with any language service."""

import re
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TypeVar

from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip, count
from invivo.documents.changing import rename, replace_spans, with_summary
from invivo.documents.edit_context import EditContext
from invivo.documents.editing import Written, anchor_number
from invivo.documents.manager import with_notes
from invivo.documents.model import Hits, Hover, Outline
from invivo.documents.protocols import Address, NamePosition, Places, Source
from invivo.documents.searching import HIT_WIDTH, open_scope
from invivo.documents.splicing import line_starts
from invivo.engines.ripgrep import Query

T = TypeVar("T")
Ask = Callable[[Source, NamePosition], Awaitable[T]]

_MAX_TRIES = 200
_MAX_ELSEWHERE = 20


class Subject:
    """A name in a document. Its first mention may be in a comment, so each is tried."""

    def __init__(
        self, context: EditContext, path: str, name: str | None, line: int | str | None
    ) -> None:
        document = context.open(context.manager.locate(path))
        self._manager = context.manager
        self._path = context.name(document.address)
        self.source = document.source
        self._starts = line_starts(document.lines)
        store = context.manager.language_store(document.address)
        self._service, self._ignores_case = store.language_service, store.names_ignore_case
        if isinstance(line, str) and not (line.isascii() and line.isdigit()):
            if (anchor := anchor_number(line)) not in document.anchor_table.anchors:
                raise InvivoError(Code.STALE, f"line {clip(line, 5)} is gone", "`read` it again")
            line = document.anchor_table.anchors.index(anchor) + 1
        self._line = None if line is None else int(line)
        if self._line is not None and not 1 <= self._line <= len(document.lines):
            what = f"{self._path} has {count(len(document.lines), 'line')}"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Give a `line` from 1 up to that")
        self._name = name or ""

    async def hover(self) -> Hover:
        position, text = await self._first(self._service.hover, bool)
        return Hover(position.name, str(self.source.address), self._line_of(position), text)

    async def outline(self) -> Outline:
        symbols = await self._service.symbols(self.source)
        below = (each for each in symbols if each.line >= (self._line or 0))
        return Outline(str(self.source.address), tuple(below))

    async def format(self) -> Written:
        spans = {self.source: await self._service.formatting(self.source)}
        return await self._manager.change(partial(replace_spans, verb="formatted", spans=spans))

    async def definition(self) -> Hits:
        return await self._hits("definition", self._service.definition)

    async def references(self) -> Hits:
        return await self._hits("reference", self._service.references)

    async def rename(self, to: str) -> Written:
        position, _ = await self._first(self._service.references, lambda places: places.found)
        root = self._manager.path_policy.root
        definitions = (await self._service.definition(self.source, position)).found
        if definitions and not any(x.address.file.is_relative_to(root) for x in definitions):
            what = f"`{position.name}` is defined outside the workspace, so nothing was renamed"
            raise InvivoError(Code.OUTSIDE_WORKSPACE, what, "To use another name, use `rewrite`")
        spans = await self._service.renaming(self.source, position, to)
        if not spans:
            what = f"`{position.name}` cannot be renamed at {self._path}:{self._line_of(position)}"
            raise InvivoError(Code.UNSUPPORTED, what, "Use `rewrite` or `edit`")
        renamed = spans.get(self.source, [])
        ends = [each.stop for each in renamed]
        for other in () if self._line else await self._positions():
            after = bisect_right(ends, other.offset)
            if after < len(renamed) and renamed[after].start < other.offset + len(other.name):
                continue
            if (await self._service.references(self.source, other)).found:
                lines = f"{self._line_of(position)} and {self._line_of(other)}"
                what = f"`{position.name}` names different things in lines {lines} of {self._path}"
                raise InvivoError(Code.BAD_ARGUMENTS, what, "Give `line`")
        verb = f"renamed {clip(position.name, 60)} to {clip(to, 60)} in"
        work = partial(rename, verb=verb, spans=spans, source=self.source, position=position, to=to)
        written = await self._manager.change(work)
        places = count(sum(map(len, spans.values())), "place")
        written = with_summary(written, f"{written.edited.summary}, {places}")
        left = await self._left(position.name, to)
        return written._replace(edited=with_notes(written.edited, *left))

    async def _left(self, name: str, to: str) -> list[str]:
        """Note where the old name remains. A language service misses strings and disabled code."""
        if self._ignores_case and name.upper() == to.upper():
            return []
        with suppress(InvivoError):
            everywhere = await open_scope(self._manager, ".")
            query = Query(name, is_word=True, ignores_case=self._ignores_case)
            found = await self._manager.ripgrep.count(query, everywhere.start.file)
            if lines := sum(found.counts[each] for each in everywhere.plain(found)):
                where = count(lines, "line")
                return [f"`{name}` is still in {where}, as text or another symbol: `search` for it"]
        return []

    async def _hits(self, what: str, ask: Ask[Places]) -> Hits:
        position, places = await self._first(ask, lambda places: places.found)
        about = f"of `{position.name}` at {self._path}:{self._line_of(position)}"
        hits = await self._manager.answer(partial(_shown, what=what, about=about, places=places))
        return with_notes(hits, *places.notes)

    async def _first(self, ask: Ask[T], is_answer: Callable[[T], object]) -> tuple[NamePosition, T]:
        positions = await self._positions()
        for position in positions:
            if is_answer(answer := await ask(self.source, position)):
                return position, answer
        what = f"nothing is known about `{positions[0].name}` in {self._where}"
        raise InvivoError(Code.NOT_FOUND, what, "Look at `code` diagnostics, or use `search`")

    async def _positions(self) -> list[NamePosition]:
        if not self._name and self._line:
            symbols = await self._service.symbols(self.source)
            self._name = next((x.name for x in symbols if x.line == self._line), "")
        if not self._name:
            raise InvivoError(Code.BAD_ARGUMENTS, "`name` is missing", "Give the name to look up")
        start, stop = (0, len(self.source.text))
        if self._line:
            start, stop = self._starts[self._line - 1 : self._line + 1]
        # Of `shop.Order`, the last part is meant.
        name = re.split(r"::|\.|->", self._name)[-1] or self._name
        flags = re.IGNORECASE if self._ignores_case else re.NOFLAG
        word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", flags)
        found = islice(word.finditer(self.source.text, start, stop), _MAX_TRIES)
        positions = [NamePosition(each.start(), each[0]) for each in found]
        if not positions:
            what = f"`{clip(name, 80)}` is not in {self._where}"
            raise InvivoError(Code.NOT_FOUND, what, "`search` finds where it is")
        return positions

    @property
    def _where(self) -> str:
        return f"{self._path}:{self._line}" if self._line else self._path

    def _line_of(self, position: NamePosition) -> int:
        return bisect_right(self._starts, position.offset)


def _shown(context: EditContext, what: str, about: str, places: Places) -> Hits:
    lines: dict[Address, set[int]] = {}
    for address, line in places.found:
        lines.setdefault(address, set()).add(line - 1)
    excerpts, elsewhere = [], []
    for address, indexes in sorted(lines.items()):
        try:
            document = context.open(address) if context.room else None
        except (InvivoError, OSError):
            # Outside the workspace, only the place is shown.
            elsewhere += [f"{address}:{at + 1}" for at in sorted(indexes)]
            continue
        if document:
            inside: Sequence[int] = sorted(at for at in indexes if at < len(document.lines))
            excerpts.append(context.excerpt(document, inside, HIT_WIDTH))
    if not context.room:
        context.notes.append("not all are shown: `search` pages through the rest")
    hits = tuple(excerpts), tuple(elsewhere[:_MAX_ELSEWHERE])
    total = len(places.found)
    return Hits(what, total, len(lines), *hits, is_complete=not places.notes, about=about)
