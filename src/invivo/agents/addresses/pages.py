"""Pages and hits in texts that have no anchors. A line goes by its number instead."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from invivo.core.redaction import Redactor
from invivo.core.text import cost
from invivo.documents.display import window, without_surrogates
from invivo.documents.edit_context import width_of
from invivo.documents.model import DocumentPage, Excerpt, Hits, SourceLine
from invivo.documents.reading import check_offset
from invivo.documents.searching import HIT_WIDTH
from invivo.engines.ripgrep import Query, Ripgrep
from invivo.formats.text_files import body, split_lines

_NUMBER_BYTES = 12


@dataclass
class Pager:
    """Pages and searches texts. `room` is what is left of the answer."""

    room: int
    redactor: Redactor

    def page(self, address: str, text: str, first: int, limit: int, column: int) -> DocumentPage:
        lines = self._lines(text)
        check_offset(address, first, len(lines), "line")
        indexes = range(first - 1, len(lines))[:limit]
        shown = self._show(lines, indexes, width_of(self.room, limit), column - 1)
        after = first + len(shown)
        return DocumentPage(address, shown, len(lines), (), after if after <= len(lines) else None)

    async def hits(
        self, texts: Mapping[str, str], query: Query, ripgrep: Ripgrep, offset: int
    ) -> Hits:
        lines = {address: self._lines(text) for address, text in texts.items()}
        places = [(address, at) for address, some in lines.items() for at in range(len(some))]
        joined = "".join(f"{line}\n" for some in lines.values() for line in some)
        found = [places[at] for at in await ripgrep.lines(query, joined)]
        excerpts = []
        for address, at in found[offset:]:
            self.room -= cost(address) + _NUMBER_BYTES
            if not (shown := self._show(lines[address], [at], HIT_WIDTH)):
                break
            excerpts.append(Excerpt(address, shown))
        after, files = offset + len(excerpts), len({address for address, _ in found})
        next_offset = after if after < len(found) else None
        return Hits("line", len(found), files, tuple(excerpts), next_offset=next_offset)

    def _show(
        self, lines: list[str], indexes: Iterable[int], width: int, start: int = 0
    ) -> tuple[SourceLine, ...]:
        shown = []
        for at in indexes:
            text = window(lines[at], start, width)
            self.room -= cost(text) + _NUMBER_BYTES
            if self.room < 0:
                break
            shown.append(SourceLine(at + 1, str(at + 1), text))
        return tuple(shown)

    def _lines(self, text: str) -> list[str]:
        """The lines, masked before any search. In prose, only literals count as secrets."""
        lines = [body(each) for each in split_lines(without_surrogates(text))]
        return self.redactor.source(lines, None)
