"""Splits a line of code into tokens. Full-width and ASCII punctuation mean the same."""

import re
from enum import Enum, auto
from typing import NamedTuple

_WIDE = "（），＝＋－×÷＼％＜＞［］｛｝．。＃＆＊／"
_NARROW = str.maketrans(_WIDE, "(),=+-*/\\%<>[]{}..#&*/")
_SIGNS = {"≠": "<>", "!=": "<>", "≤": "<=", "≥": ">=", "≈": "?=", "==": "=", "&&": "且", "||": "或"}
_WORDS = {"且": "且", "或": "或", "AND": "且", "OR": "或", "MOD": "%", "真": "真", "假": "假"}
_STOPS = rf"\s\x00-/:-@\[-^`{{-\x7f{_WIDE}≠≤≥≈“”‘’＇\u2400-\u241f❞"
NAME = re.compile(rf"[^{_STOPS}0-9][^{_STOPS}]*")
_TOKEN = re.compile(
    rf"""\s*+(?:(?P<NAME>{NAME.pattern})
    | (?P<NUMBER>[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)
    | (?P<TEXT>“[^”]*”|"[^"]*")
    | (?P<DATE>\[[0-9]+年[0-9月日时分秒]*\])
    | (?P<COMMENT>['‘’＇].*)
    | (?P<SIGN><>|<=|>=|!=|==|\?=|&&|\|\||[-+*/\\%=<>()\[\]{{}},.\#&≠≤≥≈{_WIDE}])
    | (?P<END>\Z)
    | (?P<BAD>.))""",
    re.VERBOSE | re.DOTALL,
)
# The language has no escapes. No project's code page has these pictures, so they can stand in.
_SHOWN = {code: 0x2400 + code for code in range(32) if code != 9}
_STORED = {picture: code for code, picture in _SHOWN.items()} | {ord("❞"): ord("”")}


class T(Enum):
    """The kind of a token."""

    NAME = auto()
    NUMBER = auto()
    TEXT = auto()
    DATE = auto()
    COMMENT = auto()
    SIGN = auto()
    END = auto()
    BAD = auto()


class Token(NamedTuple):
    """A token. `sign` is the canonical form of an operator, a bracket or a truth value."""

    kind: T
    text: str
    start: int
    sign: str = ""


class TextError(ValueError):
    """Text that cannot be stored. Lines count from 1."""

    def __init__(self, problem: str, line: int = 0, next_step: str = "Correct that line") -> None:
        super().__init__(problem)
        self.line, self.next_step = line, next_step


def tokens_of(line: str) -> list[Token]:
    """The tokens of a line. The last is `END`."""
    found = []
    for match in _TOKEN.finditer(line):
        group = match.lastgroup or ""
        kind, text = T[group], match[group]
        sign = _WORDS.get(text.upper(), "") if kind is T.NAME else ""
        sign = _SIGNS.get(text) or text.translate(_NARROW) if kind is T.SIGN else sign
        found.append(Token(T.SIGN if sign else kind, text, match.start(group), sign))
        if kind is T.END:
            break
    return found


def is_name(text: str) -> bool:
    return bool(NAME.fullmatch(text)) and text.upper() not in _WORDS


def shown(text: str) -> str:
    return text if text.isprintable() else text.translate(_SHOWN)


def quoted(text: str) -> str:
    return f"“{shown(text).replace('”', '❞')}”"


def stored(text: str) -> str:
    return text.translate(_STORED)
