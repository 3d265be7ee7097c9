"""Anchors: names for lines that were shown, which never come to mean another line.

An anchor is a number that is handed out once, and no hash: equal lines have different anchors,
and a line keeps its own wherever it moves.
"""

import re
import string
import time
from array import array
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field

from invivo.documents.alignment import Block, gaps

NO_ANCHOR = "-----"
SEPARATOR = "│"
# With a letter first and a digit in the middle, an anchor is never a word or a line number.
_ANY = string.ascii_letters + string.digits
_ALPHABETS = string.ascii_letters, _ANY, string.digits, _ANY, _ANY
PATTERN = re.compile("[A-Za-z][A-Za-z0-9][0-9][A-Za-z0-9]{2}")
SUPPLY = 52 * 10 * 62**3
# Neighbours look unlike each other, so that a slip of one character is not the next line.
_SCRAMBLE = 76_593_047
_UNSCRAMBLE = pow(_SCRAMBLE, -1, SUPPLY)
_MAX_DELETED = 2000
_MAX_AUTHORED = 1000


def format_anchor(number: int) -> str:
    rest, letters = number * _SCRAMBLE % SUPPLY, []
    for alphabet in _ALPHABETS:
        rest, digit = divmod(rest, len(alphabet))
        letters.append(alphabet[digit])
    return "".join(letters)


def number_of(anchor: str) -> int:
    total = 0
    for letter, alphabet in zip(anchor[::-1], _ALPHABETS[::-1], strict=True):
        total = total * len(alphabet) + alphabet.index(letter)
    return total * _UNSCRAMBLE % SUPPLY


@dataclass
class AnchorTable:
    """The anchors of one document, as all servers know them. Revisions are times in nanoseconds.

    For each line, `anchors` has its number or 0, `changed` the revision in which it appeared or
    lines beside it went, and `unseen` whether that was another program's doing and has not been
    shown yet. `deleted` says where lines that had an anchor used to be.
    """

    anchors: "array[int]"
    changed: "array[int]"
    unseen: bytearray
    revision: int
    deleted: dict[int, int] = field(default_factory=dict)

    @classmethod
    def blank(cls, lines: int) -> "AnchorTable":
        zeros = array("I", [0]) * lines, array("Q", [0]) * lines, bytearray(lines)
        return cls(*zeros, time.time_ns())

    def carried_over(self, blocks: Sequence[Block], lines: int, is_foreign: bool) -> "AnchorTable":
        """The table of the next version, which has that many lines and keeps those blocks."""
        after = AnchorTable.blank(lines)
        after.revision = max(after.revision, self.revision + 1)
        for old, new, length in blocks:
            after.anchors[new : new + length] = self.anchors[old : old + length]
            after.changed[new : new + length] = self.changed[old : old + length]
            after.unseen[new : new + length] = self.unseen[old : old + length]
        deleted = {anchor: _moved(at, blocks) for anchor, at in self.deleted.items()}
        for went, came in gaps(blocks, len(self.anchors), lines):
            deleted |= {self.anchors[at]: came.start for at in went if self.anchors[at]}
            touched = came or line_beside(came.start, lines)
            place = slice(touched.start, touched.stop)
            after.changed[place] = array("Q", [after.revision]) * len(touched)
            if is_foreign:
                after.unseen[place] = b"\1" * len(touched)
        after.deleted = dict(list(deleted.items())[-_MAX_DELETED:])
        return after


@dataclass
class ShownLines:
    """What one caller knows of a document: all up to the revision `since`, the lines that it was
    `shown` later, and the revisions that it `authored`. What others have read does not count."""

    since: int
    shown: dict[int, int] = field(default_factory=dict)
    authored: set[int] = field(default_factory=set)

    def unknown_lines(self, table: AnchorTable) -> list[int]:
        if table.revision <= self.since and not any(table.unseen):
            return []
        return [at for at in range(len(table.anchors)) if not self.knows(table, at)]

    def author(self, before: AnchorTable, after: AnchorTable) -> None:
        if before.revision <= self.since:
            self.since = after.revision
        else:
            self.authored.add(after.revision)
        if len(self.authored) > _MAX_AUTHORED:
            self.authored.intersection_update(after.changed)

    def knows(self, table: AnchorTable, at: int) -> bool:
        changed = table.changed[at]
        known_until = max(self.since, self.shown.get(table.anchors[at], 0))
        return not table.unseen[at] and (changed <= known_until or changed in self.authored)


def line_beside(at: int, lines: int) -> range:
    """The line that a deletion marks as changed: the one below it, or else the last."""
    return range(at, at + 1) if at < lines else range(max(lines - 1, 0), lines)


def _moved(at: int, blocks: Sequence[Block]) -> int:
    index = bisect_right(blocks, at, key=lambda block: block.old)
    old, new, length = blocks[index - 1] if index else Block(0, 0, 0)
    return new + min(at - old, length)
