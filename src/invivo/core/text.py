"""The one renderer: results become bounded text that no target can forge a line in."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, singledispatch
from os.path import commonprefix
from typing import TypeVar

from invivo.core.paths import below

T = TypeVar("T")

# Control characters, line separators, bidirectional overrides and lone surrogates.
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NAMED = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_CLOSING_ROOM = 200


def escape(text: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        code = ord(match[0])
        return _NAMED.get(match[0]) or (f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}")

    return UNSAFE.sub(escaped, text)


def escape_source(text: str) -> str:
    """Escape a source line. Tabs stay, since whoever edits it must write them again."""
    return text if text.isprintable() else "\t".join(map(escape, text.split("\t")))


def decode(data: bytes) -> str:
    """A target's bytes as text. What is not UTF-8 stays visible as escapes."""
    return data.decode(errors="backslashreplace")


def printable(name: str) -> str:
    """A path or argument from the system, without the surrogates that JSON cannot carry."""
    try:
        return decode(name.encode(errors="surrogateescape"))
    except UnicodeEncodeError:
        # A name on Windows can hold any half of a pair.
        return name.encode(errors="backslashreplace").decode()


def octets(data: bytes) -> str:
    """Format bytes as the text of a value."""
    return "".join(chr(x) if 32 <= x < 127 and x not in b'\\"' else f"\\x{x:02x}" for x in data)


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: max(width - 1, 0)] + "…"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def first_of(items: Sequence[str], most: int) -> str:
    """List the first `most` items, and count the rest."""
    shown = "; ".join(items[:most])
    return f"{shown}; and {len(items) - most} more" if len(items) > most else shown


def equal_ends(first: str, second: str) -> tuple[int, int]:
    """How many characters the two have in common at the start, and then at the end."""
    start = len(commonprefix([first, second]))  # noqa: RUF071 - these are no paths
    return start, len(commonprefix([first[start:][::-1], second[start:][::-1]]))  # noqa: RUF071


def replace_ranges(text: str, ranges: Iterable[tuple[int, int]], new: str) -> str:
    """Replace each range with `new`. The ranges are in order, and do not overlap."""
    kept, done = [], 0
    for start, stop in ranges:
        kept.append(text[done:start])
        done = stop
    return new.join([*kept, text[done:]])


def more(left: int, offset: int) -> str:
    return f"… {left:,} more: offset={offset}"


def size(number: int) -> str:
    for unit, scale in (("GB", 1 << 30), ("MB", 1 << 20), ("KB", 1 << 10)):
        if number >= scale:
            return f"{number / scale:.1f} {unit}"
    return f"{number} B"


def cost(*lines: str) -> int:
    """The bytes that these lines take on a page."""
    sizes = (len(x) if x.isascii() and x.isprintable() else len(escape(x).encode()) for x in lines)
    return sum(sizes) + len(lines)


class Page:
    """Lines within a byte budget. Every line is escaped, so only invivo can start one."""

    def __init__(self, budget: int, workspace: str = "") -> None:
        self._workspace = workspace
        self._shown_in_full: dict[str, str] = {}
        self._lines: list[str] = []
        self._notes: list[str] = []
        self._cut = self._closed = False
        self.room = budget - _CLOSING_ROOM

    def within(self, file: str) -> str:
        """A path as tools take it: relative inside the workspace, and absolute outside it."""
        for workspace in self._workspace, self._real_workspace:
            if (rest := below(file, workspace)) is not None:
                return rest or "."
        return file

    @cached_property
    def _real_workspace(self) -> str:
        return self._workspace and printable(os.path.realpath(self._workspace))

    def path(self, file: str) -> str:
        """Shorten a path: relative in the workspace; else in full once, and then by its name."""
        file = os.path.normpath(file)
        if rest := below(file, self._workspace):
            return rest
        name = os.path.basename(file)
        seen = self._shown_in_full.get(name) == file
        self._shown_in_full.setdefault(name, file)
        return name if seen else file

    def add(self, *lines: str, is_source: bool = False) -> None:
        for line in lines:
            if self._cut or self._closed:
                return
            safe = (escape_source if is_source else escape)(line).encode()
            self._cut = len(safe) >= self.room
            self._lines.append(safe[: max(self.room, 0)].decode(errors="ignore"))
            self.room -= len(safe) + 1

    def add_notes(self, notes: Iterable[str]) -> None:
        """Add notes for the end of the page. Adding them first reserves their room."""
        for note in dict.fromkeys(notes):
            line = escape(f"note: {clip(note, 400)}")
            if cost(line) < self.room // 2:
                self._notes.append(line)
                self.room -= cost(line)

    def add_each(
        self, items: Sequence[T], lines_of: Callable[[T], Iterable[str]], rest: Callable[[int], str]
    ) -> bool:
        """Add whole items while they fit. If one does not, add `rest(shown)` and return False."""
        for shown, item in enumerate(items):
            lines = list(lines_of(item))
            if self._closed:
                return False
            if shown and cost(*lines) >= self.room:
                self._lines.append(escape(clip(rest(shown), _CLOSING_ROOM // 2)))
                self._cut = False
                self._closed = True
                return False
            self.add(*lines)
        return True

    def add_slice(
        self, items: Sequence[T], lines_of: Callable[[T], Iterable[str]], offset: int, left: int
    ) -> None:
        """Add items that start at `offset`, of `left` remaining, and say how to get the rest."""

        def rest(shown: int) -> str:
            return more(left - shown, offset + shown)

        if self.add_each(items, lines_of, rest) and len(items) < left:
            self.add(rest(len(items)))

    def __str__(self) -> str:
        cut = ["… cut at the size limit; ask for less at a time"] if self._cut else []
        return "\n".join(filter(None, self._lines + cut + self._notes))


@singledispatch
def render(result: object, page: Page) -> None:
    """Write a result onto a page. The `answers` package registers each type."""
    raise TypeError(f"no text form for {type(result).__name__}")


def to_text(result: object, budget: int, workspace: str = "") -> str:
    """Render a result. One with `answer_bytes` may take that many bytes."""
    page = Page(max(budget, getattr(result, "answer_bytes", 0)), workspace)
    render(result, page)
    return str(page)
