"""Splits Structured Text into tokens. What is no token becomes one of kind `BAD`."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple


class T(Enum):
    """The kind of a token."""

    WORD = auto()
    NUMBER = auto()
    TYPED = auto()
    STRING = auto()
    ADDRESS = auto()
    SIGN = auto()
    COMMENT = auto()
    PRAGMA = auto()
    BAD = auto()
    END = auto()


class Token(NamedTuple):
    """A token. `key` is its text in upper case, since the language ignores case."""

    kind: T
    text: str
    key: str
    start: int

    @property
    def stop(self) -> int:
        return self.start + len(self.text)


_WORD = r"[^\W\d]\w*+|`[^`\r\n]++`"
_STRING = r"""'(?:[^'$\r\n]|\$.)*+'|"(?:[^"$\r\n]|\$.)*+\""""
_NUMBER = r"\d[\d_]*+(?:\#\w++|(?:\.\d[\d_]*+)?(?:E[-+]?\d++)?)"
_TOKEN = re.compile(
    rf"""[\s\ufeff\x1a]*+(?:
      (?P<COMMENT>//[^\r\n]*+|\(\*|/\*)
    | (?P<TYPED>L?(?:TIME|T)\#[-+]?(?:[\d_]++(?:\.\d++)?(?:MS|US|NS|[DHMS])_?)++(?!\w)
        | L?(?:DATE|D)\#\d++-\d++-\d++
        | L?(?:TIME_OF_DAY|TOD)\#\d++:\d++(?::\d++(?:\.\d++)?)?
        | L?(?:DATE_AND_TIME|DT)\#\d++-\d++-\d++-\d++:\d++(?::\d++(?:\.\d++)?)?
        | (?:BOOL|BIT)\#(?:TRUE|FALSE)
        | [A-Z_]\w*+\#(?:[-+]?{_NUMBER}|{_STRING}))
    | (?P<WORD>{_WORD})
    | (?P<NUMBER>{_NUMBER})
    | (?P<SIGN>:=|=>|<=|>=|<>|\*\*|\.\.|\?=|[-+*/=<>()\[\],;:.^&\#])
    | (?P<STRING>{_STRING})
    | (?P<PRAGMA>\{{\{{(?:[^}}{{]|\}}(?!\}})|\{{(?!\{{))*+\}}\}}
        | \{{(?:[^{{}}']|'[^'\r\n]*+'|')*+\}})
    | (?P<ADDRESS>%[A-Z]{{1,3}}(?:\*|\d++(?:\.\d++)*+))
    | (?P<BAD>['"][^\r\n]*+|.)
    | (?P<END>\Z))""",
    re.IGNORECASE | re.VERBOSE,
)
_NESTING = {"(*": re.compile(r"\(\*|\*\)"), "/*": re.compile(r"\*/")}
_KINDS = dict(T.__members__)

NAME = re.compile(_WORD)


def scan(text: str) -> Iterator[Token]:
    """The tokens of a text, with comments and pragmas. The last is `END`."""
    at, kind = 0, T.BAD
    while kind is not T.END and (match := _TOKEN.match(text, at)):
        group = match.lastgroup or ""
        kind, (start, at) = _KINDS[group], match.span(group)
        if kind is T.COMMENT and match[group] in _NESTING:
            end = _comment_end(text, match[group], at)
            kind, at = (kind, end) if end else (T.BAD, len(text))
        found = text[start:at]
        yield Token(kind, found, found.upper(), start)


def code_of(text: str) -> list[Token]:
    return [each for each in scan(text) if each.kind not in (T.COMMENT, T.PRAGMA, T.END)]


def _comment_end(text: str, opening: str, at: int) -> int | None:
    depth = 1
    for match in _NESTING[opening].finditer(text, at):
        depth += 1 if match[0] == opening else -1
        if not depth:
            return match.end()
    return None
