"""Splits the body of a C or C++ function into statements, without a preprocessor or types."""

import bisect
import re
from collections.abc import Sequence
from typing import NamedTuple

MAX_LINES = 3000
_MAX_DEPTH = 40

_NO_CODE = re.compile(
    r"""//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"|(?<!\d)'(?:\\.|[^'\\\n])+'|^[ \t]*#(?:.*\\\n)*.*""",
    re.MULTILINE,
)
_BRACKET = re.compile(r"[][(){};,]")
_SPACE = re.compile(r"\s*")
_LABEL = re.compile(r"(?:case\b(?:::|[^:;])*|\w+\s*):(?!:)")
_HEAD = re.compile(r"(?:else|do|try)\b|(?:if(?:\s+constexpr)?|for|while|switch|catch)\s*\(")
_MACRO = re.compile(r"\w+\s*\(")
_LAMBDA_BODY = re.compile(r"\{[^{}]*;[^{}]*\}")


class Statement(NamedTuple):
    """A statement on the lines `first` to `last`. If it has a `body`, `text` is only its head."""

    text: str
    first: int
    text_last: int
    last: int
    body: "list[Statement] | None" = None

    @property
    def is_label(self) -> bool:
        return self.text.endswith(":")


def function_body(lines: Sequence[str], start: int, line: int) -> list[Statement]:
    """The statements of the first block from line `start` on that has not ended before `line`."""
    if not 0 < start <= line < start + MAX_LINES:
        return []
    parser = _Parser(without_comments("\n".join(lines[start - 1 : start + MAX_LINES])), start)
    at = 0
    while (at := parser.text.find("{", at)) >= 0:
        body, at = parser.block(at + 1, 0)
        if parser.line_of(at - 1) >= line:
            return body
    return []


def ends_before(lines: Sequence[str], first: int, line: int) -> bool:
    """Whether the statement that starts on line `first` ends before `line`."""
    text = without_comments("\n".join(lines[first - 1 : line - 1]))
    return _end_of(text, 0, ";") < len(text)


def without_comments(text: str) -> str:
    """Blank out comments, literals and directives, and keep the lines."""
    return _NO_CODE.sub(lambda found: " " + "\n" * found[0].count("\n"), text)


def arguments_at(text: str, start: int) -> list[str]:
    """The arguments that follow an opening bracket, which ends at `start`."""
    arguments = []
    while start < len(text):
        end = _end_of(text, start, ",")
        arguments.append("".join(text[start:end].split()))
        start = end + 1 if text[end : end + 1] == "," else len(text)
    return list(filter(None, arguments))


def _end_of(text: str, start: int, separator: str = "") -> int:
    """Where the enclosing bracket closes, or the separator comes."""
    depth = 0
    for found in _BRACKET.finditer(text, start):
        if found[0] in "([{":
            depth += 1
        elif found[0] in ")]}":
            depth -= 1
        if depth < 0 or (not depth and found[0] == separator):
            return found.start()
    return len(text)


class _Parser:
    def __init__(self, text: str, first_line: int) -> None:
        self.text = text
        self._first_line = first_line
        self._line_ends = [each.start() for each in re.finditer("\n", text)]

    def line_of(self, at: int) -> int:
        return self._first_line + bisect.bisect_left(self._line_ends, at)

    def block(self, at: int, depth: int) -> tuple[list[Statement], int]:
        """The statements up to the closing brace, and the offset after it."""
        statements = []
        while (at := self._skip_space(at)) < len(self.text) and self.text[at] != "}":
            statement, at = self._statement(at, depth)
            statements.append(statement)
        return statements, at + 1

    def _statement(self, start: int, depth: int) -> tuple[Statement, int]:
        body = None
        if label := _LABEL.match(self.text, start):
            text_end = end = label.end()
        elif depth < _MAX_DEPTH and (head_end := self._end_of_head(start)) is not None:
            text_end, at = head_end, self._skip_space(head_end)
            if self.text.startswith("{", at):
                body, end = self.block(at + 1, depth + 1)
            else:
                only, end = self._statement(at, depth + 1)
                body = [only]
        else:
            text_end = _end_of(self.text, start, ";")
            end = text_end if self.text.startswith("}", text_end) else text_end + 1
        # What a lambda does is not done here.
        text, count = self.text[start:text_end], 1
        while count:
            text, count = _LAMBDA_BODY.subn(";", text)
        first, text_last, last = map(self.line_of, (start, max(text_end - 1, start), end - 1))
        return Statement(text.strip(), first, text_last, last, body), end

    def _end_of_head(self, start: int) -> int | None:
        """None for a statement that has no body."""
        if self.text.startswith("{", start):
            return start
        if head := _HEAD.match(self.text, start):
            return _end_of(self.text, head.end()) + 1 if head[0].endswith("(") else head.end()
        if macro := _MACRO.match(self.text, start):
            end = _end_of(self.text, macro.end()) + 1
            return end if self.text.startswith("{", self._skip_space(end)) else None
        return None

    def _skip_space(self, at: int) -> int:
        found = _SPACE.match(self.text, at)
        return max(found.end(), at) if found else at
