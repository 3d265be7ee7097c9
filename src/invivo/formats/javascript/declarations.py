"""Finds the calls of `describe`, `it` and `test` in JavaScript or TypeScript source.

The runners report no line for a test, or that of the compiled text. This reads only as much of the
language as it takes to pair brackets.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

_STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|`(?:[^`\\]|\\.)*+`"""
_TOKEN = re.compile(
    rf"//[^\n]*|/\*.*?(?:\*/|\Z)|{_STRING}"
    # A slash begins a regular expression where no value comes before it.
    r"|(?<=[(,=:!&|?\[])\s*+/(?![/*])(?:[^/\\\n\[]|\\.|\[(?:[^\]\\\n]|\\.){0,200}+\]){1,500}+/"
    r"|(?<![\w$.])(?P<callee>(?:[xf]?(?:describe|it|test)|suite|t\.test)(?:\s*+\.\s*+\w+)*+)"
    # Type arguments, and the table of `each` as a template.
    r"(?:<[^()]{0,500}?>)?(?P<table>`[^`]*+`)?\s*+\("
    r"|(?P<open>\()|(?P<close>\)(?P<again>\s*+\()?)",
    re.S,
)
_TITLE = re.compile(rf"\s*+({_STRING})\s*+[,)]", re.S)
# After these, the first call takes a table or a condition, and the second takes the title.
_CURRIED = frozenset(("each", "for", "skipIf", "runIf"))
_PLACEHOLDER = re.compile(r"\$\{[^}]*\}|%[sdifjoOpc#$%]|\$[\w#][\w.]*")
_ESCAPES = {"n": "\n", "t": "\t"}
# The most titles with placeholders that are tried for each test in a file.
_MAX_TEMPLATES = 1000


@dataclass(eq=False)
class Declaration:
    """One call of `describe`, `it` or `test`. `title` is None if it is computed."""

    line: int
    last_line: int
    modifiers: tuple[str, ...]
    parent: "Declaration | None"
    title: str | None = None
    is_template: bool = False

    @cached_property
    def _pieces(self) -> list[str]:
        return _PLACEHOLDER.split(self.title or "")

    def may_be_titled(self, title: str) -> bool:
        if self.title is None or self.title == title:
            return True
        if not self.is_template:
            return False
        first, *middle, last = self._pieces
        at = len(first)
        for piece in middle:
            if (at := title.find(piece, at)) < 0:
                return False
            at += len(piece)
        return title.startswith(first) and title[at:].endswith(last)

    def may_be_within(self, suites: Sequence[str]) -> bool:
        """Whether it fits these suites. Some may be unseen: a helper can declare their tests."""
        titles = reversed(suites)
        return all(any(map(each.may_be_titled, titles)) for each in self._ancestors())

    @cached_property
    def depth(self) -> int:
        return sum(1 for _each in self._ancestors())

    def _ancestors(self) -> "Iterator[Declaration]":
        each = self
        while each.parent:
            each = each.parent
            yield each


class Declarations:
    """The tests and suites of one file."""

    def __init__(self, source: str) -> None:
        self._all = list(_scan(source))
        self._lines = [each.line for each in self._all]
        self._templates = [each for each in self._all if each.is_template][:_MAX_TEMPLATES]
        self._by_title: dict[str | None, list[Declaration]] = {}
        self._by_titles: dict[tuple[str, ...], list[Declaration]] = {}
        for each in self._all:
            self._by_title.setdefault(each.title, []).append(each)

    def find(
        self, titles: Sequence[str], position: int, lines: Sequence[int]
    ) -> Declaration | None:
        """The declaration of a test that failed with a stack through these lines of the file."""
        for line in reversed(lines):
            around = self._around(line)
            if around and around.depth == len(titles) - 1 and around.may_be_titled(titles[-1]):
                return around
        return self.named(titles, position)

    def named(self, titles: Sequence[str], position: int) -> Declaration | None:
        """Find a test by its titles. `position` counts the earlier tests with the same ones."""
        key = tuple(titles)
        if key not in self._by_titles:
            self._by_titles[key] = self._candidates(key)
        found = self._by_titles[key]
        return found[min(position, len(found) - 1)] if found else None

    def _candidates(self, titles: tuple[str, ...]) -> list[Declaration]:
        *suites, title = titles
        for group in (self._by_title.get(title, []), self._templates):
            found = [x for x in group if x.may_be_titled(title) and x.may_be_within(suites)]
            if found := [x for x in found if x.depth == len(suites)] or found:
                return found
        # A computed title could be any, so it counts only if there is no other.
        computed = self._by_title.get(None, [])[:_MAX_TEMPLATES]
        found = [x for x in computed if x.depth == len(suites) and x.may_be_within(suites)]
        return found if len(found) == 1 else []

    def _around(self, line: int) -> Declaration | None:
        at = bisect_right(self._lines, line)
        each = self._all[at - 1] if at else None
        while each and each.last_line < line:
            each = each.parent
        return each


def _scan(source: str) -> Iterator[Declaration]:
    # For each open bracket, the declaration that it belongs to.
    brackets: list[Declaration | None] = []
    enclosing = None
    line, counted = 1, 0
    for token in _TOKEN.finditer(source):
        if token["open"]:
            brackets.append(None)
        elif token.lastgroup:
            line += source.count("\n", counted, token.start())
            counted = token.start()
        if token["callee"]:
            modifiers = tuple(re.findall(r"\w+", token["callee"])[1:])
            enclosing = Declaration(line, line, modifiers, enclosing)
            if token["table"] or _CURRIED.isdisjoint(modifiers):
                _read_title(enclosing, source, token.end())
            brackets.append(enclosing)
            yield enclosing
        elif token["close"]:
            closed = brackets.pop() if brackets else None
            if token["again"]:
                brackets.append(closed)
            if closed and token["again"]:
                _read_title(closed, source, token.end())
            elif closed:
                closed.last_line, enclosing = line, closed.parent


def _read_title(declaration: Declaration, source: str, at: int) -> None:
    if literal := _TITLE.match(source, at):
        text = re.sub(r"\\(.)", lambda x: _ESCAPES.get(x[1], x[1]), literal[1][1:-1])
        is_table = not {"each", "for"}.isdisjoint(declaration.modifiers)
        is_filled = is_table or (literal[1].startswith("`") and "${" in text)
        declaration.title = text
        declaration.is_template = is_filled and bool(_PLACEHOLDER.search(text))
