"""String literals, as most languages and formats write them."""

from typing import NamedTuple

from invivo.core.redaction.spans import Span, lazy

# How far the end of a literal of several lines is looked for.
MAX_LITERAL = 32 << 10

_OPENING = lazy(
    r'(?:u8|[uUL])?R"(?P<tag>\w{0,16})\(|b?r(?P<hashes>#{1,8})"|(?:u8|[bBrRuUfFLN@$]{1,2})?'
    r"""(?:(?P<long>\"\"\"|'''|`|“|‘|&quot;|&apos;)|(?P<escapes>\\{0,15})(?P<quote>["']))"""
)
# In C#, a backslash escapes nothing after an @.
_VERBATIM = lazy(r'(?:[^"]|""){0,4096}+"')
_CLOSERS = {"“": "”", "‘": "’"}
_QUOTE_OR_LINE_END = lazy(r"""(?<!\\)(\\*+)(["']|\r\n?|\n)""")
_BEFORE_A_LINE_END = lazy(r"[ \t]*(?:[\r\n#]|\Z)")
# An apostrophe after a letter opens nothing, unless that letter is a prefix as in b'x'.
_LITERAL_OR_LINE_END = lazy(
    r"""[\r\n"`“'](?:(?<!')|(?<![\w&<]')|(?<=\b[bBrRuUfF]')|(?<=\b[bBrRfF][bBrRfF]'))"""
)
_BODIES = {
    '"': lazy(r'(?:[^"\\\r\n]++|\\[^\r\n])*+'),
    "'": lazy(r"(?:[^'\\\r\n]++|\\[^\r\n])*+"),
    "`": lazy(r"[^`\r\n]*+"),
    "“": lazy(r"[^“”\r\n]*+"),
}


class Literal(NamedTuple):
    """A string literal. Its content is from `start` to `stop`, and `end` is after its quote."""

    start: int
    stop: int
    end: int

    @property
    def span(self) -> Span:
        return self.start, self.stop


def literal_at(text: str, at: int, may_cross_lines: bool = False) -> Literal | None:
    """The literal at `at`. An unclosed one ends with its line, or with a text that was cut."""
    if not (opening := _OPENING().match(text, at)):
        return None
    start = opening.end()
    if opening[0] in ('@"', '$@"', '@$"') and (verbatim := _VERBATIM().match(text, start)):
        return Literal(start, verbatim.end() - 1, verbatim.end())
    if quote := opening["quote"]:
        return _quoted(text, start, quote, len(opening["escapes"]), may_cross_lines)
    if long := opening["long"]:
        closer = _CLOSERS.get(long, long)
    else:
        closer = f'"{opening["hashes"]}' if opening["hashes"] else f'){opening["tag"]}"'
    stop = text.find(closer, start, start + MAX_LITERAL)
    while stop > 0 and text[stop - 1] == "\\" != text[stop - 2] and long in ('"""', "'''", "`"):
        stop = text.find(closer, stop + 1, start + MAX_LITERAL)
    if stop >= 0:
        return Literal(start, stop, stop + len(closer))
    is_cut = len(text) - start < MAX_LITERAL and len(closer) == 3
    stop = len(text) if is_cut else line_end(text, start)
    return Literal(start, stop, stop)


def line_end(text: str, at: int) -> int:
    """The end of the line, or of its first `MAX_LITERAL` characters from `at`."""
    end = min(at + MAX_LITERAL, len(text))
    for each in "\n\r":
        if (found := text.find(each, at, end)) >= 0:
            end = found
    return end


def _quoted(text: str, start: int, quote: str, escapes: int, may_cross_lines: bool) -> Literal:
    """In JSON inside JSON a quote has 1 backslash before it, one level down 3, and so on."""
    position, first_line_end = start, None
    limit = len(text)
    while found := _QUOTE_OR_LINE_END().search(text, position, limit):
        backslashes, position = len(found[1]), found.end()
        if found[2] == quote:
            if backslashes < escapes:
                return Literal(start, found.start(), found.start())
            if backslashes % (2 * escapes + 2) != escapes:
                continue
            # YAML, SQL and Structured Text double a quote, or the last writes $'.
            if not escapes and text.startswith(quote, position):
                position += 1
            elif first_line_end is None or _BEFORE_A_LINE_END().match(text, position):
                if text[position - 2 : position] != "$'" or not _is_letter(text, position):
                    return Literal(start, position - 1 - escapes, position)
            else:
                break
        elif found[2] not in "\"'" and backslashes % 2 == 0 and first_line_end is None:
            first_line_end, limit = found.start(2), position + MAX_LITERAL
            if not may_cross_lines:
                break
    stop = len(text) if first_line_end is None else first_line_end
    return Literal(start, stop, stop)


def _is_letter(text: str, at: int) -> bool:
    return text[at : at + 1].isalnum()


class Quotes:
    """Finds the literal that an offset is in. Offsets must be asked for from left to right."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._last: Span = 0, 0

    def around(self, at: int) -> Span | None:
        text = self._text
        if at >= self._position:
            ends = text.rfind("\n", self._position, at), text.rfind("\r", self._position, at)
            self._position = max(self._position, *ends)
        while opening := _LITERAL_OR_LINE_END().search(text, self._position, at):
            self._position = opening.end()
            if (body := _BODIES.get(opening[0])) and (found := body().match(text, opening.end())):
                self._last = found.span()
                self._position = found.end() + 1
        self._position = max(self._position, at)
        return self._last if self._last[0] <= at < self._last[1] else None
