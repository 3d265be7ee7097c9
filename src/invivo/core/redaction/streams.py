"""Masks lines that come a few at a time, where one secret can be in several."""

from collections.abc import Sequence
from itertools import accumulate

from invivo.core.redaction.redactor import Redactor
from invivo.core.redaction.spans import Span, masked, split

# Characters that are kept of the earlier lines, while a secret may continue.
MAX_CONTEXT = 8192
# Characters that are kept otherwise, since they may name the value in the next line.
_NEAR = 200


class LineMasker:
    """Masks the lines of one stream. A line of `width` characters was cut, and the next goes on."""

    def __init__(self, redactor: Redactor, width: int) -> None:
        self._redactor = redactor
        self._width = width
        self._context = ""
        self._is_rest = False

    def mask(self, lines: Sequence[str], is_cut: bool = False) -> list[str]:
        """Mask the next lines. `is_cut` says that what followed the last one is left out."""
        ended = [line if len(line) >= self._width else line + "\n" for line in lines]
        offset = len(self._context)
        whole = self._context + "".join(ended)
        text = whole.removesuffix("\n")
        is_cut = is_cut or text == whole
        spans = self._redactor.spans(text, is_cut=is_cut, is_rest=self._is_rest)
        self._is_rest = False
        self._context = whole[self._start_of_context(text, spans, is_cut) :]
        if not spans:
            return list(lines)
        starts = list(accumulate(map(len, ended), initial=offset))
        pieces = split(spans, starts, [len(each) for each in lines])
        return [masked(line, each) for line, each in zip(lines, pieces, strict=True)]

    def skip(self) -> None:
        """Note that some of the stream is left out here."""
        self._context, self._is_rest = "", True

    def _start_of_context(self, text: str, spans: list[Span], is_cut: bool) -> int:
        earliest = max(len(text) - MAX_CONTEXT, 0)
        if (key := text.rfind("-----BEGIN ", earliest)) > text.rfind("-----END ", earliest):
            return key
        is_open = bool(spans) and spans[-1][1] >= len(text) - 1
        start = spans[-1][0] if is_open else len(text)
        if is_open and start < earliest:
            return len(text) + 1 if not is_cut else earliest
        # The name of a value that goes on over lines stands in the line before its first.
        for _line in range(2 if is_open else 1):
            start = text.rfind("\n", 0, max(start, 0))
        near = (spans[-1][0] if is_open else len(text)) - _NEAR
        return max(start + 1, near)
