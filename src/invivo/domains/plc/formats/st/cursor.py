"""A parser's position among the tokens, and its syntax errors."""

from collections.abc import Callable, Container
from typing import TypeVar

from invivo.core.text import clip
from invivo.domains.plc.formats.st.lexer import T, Token, scan
from invivo.domains.plc.formats.st.nodes import Problem
from invivo.domains.plc.formats.st.pages import SECTIONS

Item = TypeVar("Item")

MAX_DEPTH = 100
UNIT_WORDS = frozenset(
    f"{end}{word}"
    for word in ("PROGRAM", "FUNCTION_BLOCK", "FUNCTION", "CONFIGURATION")
    for end in ("", "END_")
) | {"END_METHOD", "END_PROPERTY", "END_ACTION", "END_INTERFACE", "END_CLASS", "END_TYPE"}
CLOSERS = frozenset(
    {"ELSE", "ELSIF", "END_IF", "END_CASE", "END_FOR", "END_WHILE", "UNTIL", "END_REPEAT"}
    | {"__CATCH", "__FINALLY", "__ENDTRY", "END_VAR", "END_STRUCT", "END_UNION"}
    | {"END_GET", "END_SET", "END_TRANSITION"}
)
OPENERS = frozenset({"IF", "CASE", "FOR", "WHILE", "REPEAT", "__TRY"})
# Other keywords are names in some dialect, so they count only where no name can stand.
RESERVED = (
    {"THEN", "OF", "TO", "DO", "RETURN", "EXIT", "TRUE", "FALSE", "ARRAY", "STRUCT"}
    | {"NOT", "AND", "OR", "XOR", "MOD", "AND_THEN", "OR_ELSE"}
    | UNIT_WORDS
    | CLOSERS
    | OPENERS
    | SECTIONS
)


class ParseError(Exception):
    """A syntax error."""

    def __init__(self, offset: int, message: str) -> None:
        self.problem = Problem(offset, message)


class Cursor:
    """The base of the parser. It keeps comments and pragmas apart from the tokens, in `asides`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[Token] = []
        self.asides: list[Token] = []
        for token in scan(text):
            (self.asides if token.kind in (T.COMMENT, T.PRAGMA) else self.tokens).append(token)
        self.problems: list[Problem] = []
        self.at = self.depth = 0
        self.token = self.tokens[0]

    @property
    def stop(self) -> int:
        """The end offset of the last token that was taken."""
        return self.tokens[self.at - 1].stop if self.at else 0

    @property
    def is_done(self) -> bool:
        return self.token.kind is T.END

    def peek(self, ahead: int = 1) -> Token:
        return self.tokens[min(self.at + ahead, len(self.tokens) - 1)]

    def take(self) -> Token:
        token = self.token
        if token.kind is not T.END:
            self.at += 1
            self.token = self.tokens[self.at]
        return token

    def accept(self, *keys: str) -> Token | None:
        return self.take() if self.token.key in keys else None

    def expect(self, key: str) -> None:
        if not self.accept(key):
            raise self.expected(f"`{key}`")

    def name(self) -> Token:
        if not is_name(self.token):
            raise self.expected("a name")
        return self.take()

    def listed(self, item: Callable[[], Item]) -> list[Item]:
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def deepen(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ParseError(self.token.start, f"this is nested more than {MAX_DEPTH} deep")

    def skip_to(self, keys: Container[str]) -> None:
        while not self.is_done and self.token.key not in keys:
            self.take()

    def recover(self, error: ParseError, first: int, depth: int, resumes: Container[str]) -> None:
        """Records an error in the item that began at token `first`, and skips the rest of it."""
        self.problems.append(error.problem)
        self.depth = depth
        if self.at == first or not self.starts_line() or "`;`" not in error.problem.message:
            self.skip_to(resumes)

    def starts_line(self) -> bool:
        return any(each in self.text[self.stop : self.token.start] for each in "\r\n")

    def expected(self, what: str) -> ParseError:
        """An error for a missing token. At a line's end, it is reported in that line."""
        token = self.token
        if token.kind is T.BAD:
            opened = {"'": "string", '"': "string", "(": "comment", "/": "comment", "{": "pragma"}
            if noun := opened.get(token.text[0]):
                return ParseError(token.start, f"this {noun} is never closed")
            return ParseError(token.start, f"`{token.text}` (U+{ord(token.text):04X}) is no sign")
        found = "the end" if self.is_done else f"`{clip(token.text, 40)}`"
        is_late = self.at and (self.is_done or self.starts_line())
        return ParseError(self.stop if is_late else token.start, f"expected {what} before {found}")

    def misplaced(self) -> ParseError:
        if self.token.kind is T.BAD:
            return self.expected("")
        return ParseError(self.token.start, f"`{clip(self.token.text, 40)}` cannot stand here")


def is_name(token: Token) -> bool:
    return token.kind is T.WORD and token.key not in RESERVED
