"""Questions about a name, and renaming it, for any analyst."""

import re
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip, count
from invivo.documents.changing import rename, replace_spans, with_summary
from invivo.documents.edit_context import EditContext
from invivo.documents.editing import Written, anchor_number
from invivo.documents.manager import with_notes
from invivo.documents.model import Hits, Hover, Outline
from invivo.documents.protocols import Address, NamePosition, Places, Source
from invivo.documents.searching import HIT_WIDTH, survey
from invivo.documents.splicing import line_starts
from invivo.engines.ripgrep import Query

T = TypeVar("T")

_MAX_TRIES = 200
_MAX_ELSEWHERE = 20


class Subject:
    """A name in a document. Its first mention may be in a comment, so each is tried."""

    def __init__(
        self, turn: EditContext, path: str, name: str | None, line: int | str | None
    ) -> None:
        document = turn.open(turn.manager.locate(path))
        self._manager, self._path = turn.manager, turn.name(document.address)
        self.source, self._starts = document.source, line_starts(document.lines)
        self._analyst = turn.manager.language_service_of(document.address)
        if isinstance(line, str) and not (line.isascii() and line.isdigit()):
            if (anchor := anchor_number(line)) not in document.marks.anchors:
                raise InvivoError(Code.STALE, f"line {clip(line, 5)} is gone", "`read` it again")
            line = document.marks.anchors.index(anchor) + 1
        self._line = None if line is None else int(line)
        if self._line is not None and not 1 <= self._line <= len(document.lines):
            what = f"{self._path} has {count(len(document.lines), 'line')}"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Give a `line` from 1 up to that")
        self._name = name or ""

    async def hover(self) -> Hover:
        spot, text = await self._first(self._analyst.hover, bool)
        return Hover(spot.name, str(self.source.address), self._line_of(spot), text)

    async def outline(self) -> Outline:
        symbols = await self._analyst.symbols(self.source)
        below = (each for each in symbols if each.line >= (self._line or 0))
        return Outline(str(self.source.address), tuple(below))

    async def format(self) -> Written:
        spans = {self.source: await self._analyst.formatting(self.source)}
        return await self._manager.change(partial(replace_spans, verb="formatted", spans=spans))

    async def definition(self) -> Hits:
        return await self._hits("definition", self._analyst.definition)

    async def references(self) -> Hits:
        return await self._hits("reference", self._analyst.references)

    async def rename(self, to: str) -> Written:
        spot, _ = await self._first(self._analyst.references, lambda places: places.found)
        root = self._manager.path_policy.root
        homes = [x.address.file for x in (await self._analyst.definition(self.source, spot)).found]
        if homes and not any(each.is_relative_to(root) for each in homes):
            what = f"`{spot.name}` is defined outside the workspace, so nothing was renamed"
            raise InvivoError(Code.OUTSIDE_WORKSPACE, what, "To use another name, use `rewrite`")
        spans = await self._analyst.renaming(self.source, spot, to)
        if not spans:
            what = f"`{spot.name}` cannot be renamed at {self._path}:{self._line_of(spot)}"
            raise InvivoError(Code.UNSUPPORTED, what, "Use `rewrite` or `edit`")
        renamed = spans.get(self.source, [])
        ends = [each.stop for each in renamed]
        for other in () if self._line else await self._spots():
            after = bisect_right(ends, other.offset)
            if after < len(renamed) and renamed[after].start < other.offset + len(other.name):
                continue
            if (await self._analyst.references(self.source, other)).found:
                lines = f"{self._line_of(spot)} and {self._line_of(other)}"
                what = f"`{spot.name}` names different things in lines {lines} of {self._path}"
                raise InvivoError(Code.BAD_ARGUMENTS, what, "Give `line`")
        verb = f"renamed {clip(spot.name, 60)} to {clip(to, 60)} in"
        written = await self._manager.change(
            partial(rename, verb=verb, spans=spans, source=self.source, spot=spot, to=to)
        )
        places = count(sum(map(len, spans.values())), "place")
        written = with_summary(written, f"{written.edited.summary}, {places}")
        left = await self._left(spot.name, to)
        return written._replace(edited=with_notes(written.edited, *left))

    async def _left(self, name: str, to: str) -> list[str]:
        """An analyst does not see into strings, or into code that a macro has turned off."""
        ignores_case = self._manager.language_store(self.source.address).names_ignore_case
        if ignores_case and name.upper() == to.upper():
            return []
        with suppress(InvivoError):
            everywhere = await survey(self._manager, ".")
            found = await everywhere.manager.ripgrep.count(
                Query(name, is_word=True, ignores_case=ignores_case), everywhere.start.file
            )
            if lines := sum(found.counts[each] for each in everywhere.plain(found)):
                where = count(lines, "line")
                return [f"`{name}` is still in {where}, as text or another symbol: `search` for it"]
        return []

    async def _hits(
        self, what: str, ask: Callable[[Source, NamePosition], Awaitable[Places]]
    ) -> Hits:
        spot, places = await self._first(ask, lambda places: places.found)
        about = f"of `{spot.name}` at {self._path}:{self._line_of(spot)}"
        hits = await self._manager.answer(partial(_shown, what=what, about=about, places=places))
        return with_notes(hits, *places.notes)

    async def _first(
        self, ask: Callable[[Source, NamePosition], Awaitable[T]], is_answer: Callable[[T], object]
    ) -> tuple[NamePosition, T]:
        spots = await self._spots()
        for spot in spots:
            if is_answer(answer := await ask(self.source, spot)):
                return spot, answer
        what = f"nothing is known about `{spots[0].name}` in {self._where}"
        raise InvivoError(Code.NOT_FOUND, what, "Look at `code` diagnostics, or use `search`")

    async def _spots(self) -> list[NamePosition]:
        if not self._name and self._line:
            symbols = await self._analyst.symbols(self.source)
            self._name = next((x.name for x in symbols if x.line == self._line), "")
        if not self._name:
            raise InvivoError(Code.BAD_ARGUMENTS, "`name` is missing", "Give the name to look up")
        start, stop = (0, len(self.source.text))
        if self._line:
            start, stop = self._starts[self._line - 1 : self._line + 1]
        # Of `shop.Order`, the last part is meant.
        name = re.split(r"::|\.|->", self._name)[-1] or self._name
        flags = re.IGNORECASE * self._manager.language_store(self.source.address).names_ignore_case
        word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", flags)
        spots = [
            NamePosition(x.start(), x[0]) for x in word.finditer(self.source.text, start, stop)
        ]
        if not spots:
            what = f"`{clip(name, 80)}` is not in {self._where}"
            raise InvivoError(Code.NOT_FOUND, what, "`search` finds where it is")
        return spots[:_MAX_TRIES]

    @property
    def _where(self) -> str:
        return self._path + f":{self._line}" * bool(self._line)

    def _line_of(self, spot: NamePosition) -> int:
        return bisect_right(self._starts, spot.offset)


def _shown(turn: EditContext, what: str, about: str, places: Places) -> Hits:
    lines: dict[Address, set[int]] = {}
    for address, line in places.found:
        lines.setdefault(address, set()).add(line - 1)
    excerpts, elsewhere = [], []
    for address, indexes in sorted(lines.items()):
        try:
            document = turn.open(address) if turn.room else None
        except (InvivoError, OSError):
            # Outside the workspace, only the place is told.
            elsewhere += [f"{address}:{at + 1}" for at in sorted(indexes)]
            continue
        if document:
            inside: Sequence[int] = sorted(at for at in indexes if at < len(document.lines))
            excerpts.append(turn.excerpt(document, inside, HIT_WIDTH))
    turn.notes += ["not all are shown: `search` pages through the rest"] * (not turn.room)
    told = tuple(excerpts), tuple(elsewhere[:_MAX_ELSEWHERE])
    total, is_complete = len(places.found), not places.notes
    return Hits(what, total, len(lines), *told, is_complete=is_complete, about=about)
