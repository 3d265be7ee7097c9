"""Where a document's secrets are, and whether a change would uncover one."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, takewhile

from invivo.core.errors import Code, InvivoError
from invivo.core.policy import Secrecy
from invivo.core.redaction import Redactor, merged
from invivo.documents.alignment import Block
from invivo.documents.display import Range
from invivo.documents.splicing import Hunk, Secret, line_starts, new_starts
from invivo.formats.text_files import body

# A secret can span lines, so this many characters around a line are read with it.
MAX_SECRET_LENGTH = 64 << 10
# What makes a line a secret, such as the head of a block, ends within so many lines of it.
_NEAR = 4
_PART_LINES = 1024
_KEEP_MASKED = 'Keep it under a name that marks a secret, as in `password = "…"`, or drop it'


class Secrets:
    """The secrets of one text. Only the parts that are asked about are read."""

    def __init__(self, lines: Sequence[str], file_name: str, redactor: Redactor) -> None:
        self._lines = lines
        self._file_name = file_name
        self._redactor = redactor
        self._are_shown = redactor.secrecy is Secrecy.SHOW_SECRETS
        self._parts: dict[int, dict[int, list[Range]]] = {}

    def after(self, lines: Sequence[str]) -> "Secrets":
        """The secrets of another version of the same document."""
        return Secrets(lines, self._file_name, self._redactor)

    def to_mask(self, at: int) -> Sequence[Range]:
        """The line's secrets, and copies of any credential that the server has seen.

        A copy is masked wherever it stands, so no change can uncover it.
        """
        if self._are_shown:
            return ()
        own = self.in_line(at)
        return merged([*own, *self._redactor.known.credentials_in(body(self._lines[at]))])

    def in_line(self, at: int) -> Sequence[Range]:
        """The secrets that a name or a shape marks, and that any server would mask."""
        if self._are_shown:
            return ()
        part = at // _PART_LINES
        if part not in self._parts:
            self._parts[part] = self._find(part)
        return self._parts[part].get(at, ())

    def refuse_uncovering(
        self, after: "Secrets", kept: Sequence[Block], hunks: Sequence[Hunk], name: str
    ) -> None:
        """Raise if a change would reveal what the caller has seen only as a mask."""
        if self._are_shown:
            return
        placed = (
            secret._replace(line=start + secret.line)
            for hunk, start in zip(hunks, new_starts(hunks), strict=True)
            for secret in hunk.secrets
        )
        for secret in chain(placed, self._near_changes(kept, len(after._lines))):
            found = after.in_line(secret.line)
            index = bisect_right(found, secret.start, key=lambda each: each[0])
            if not index or found[index - 1][1] < secret.stop:
                where = f"line {secret.line + 1} of {name}"
                what = f"a secret would no longer be masked in {where}, so nothing was written"
                raise InvivoError(Code.BAD_ARGUMENTS, what, _KEEP_MASKED)

    def carried_into(self, hunk: Hunk, others: Iterable[str] = ()) -> Hunk:
        """Marks the secrets in a hunk that invivo has made of these lines' true text."""
        hidden, visible = set(), []
        for at in range(hunk.start, hunk.stop):
            line, done = self._lines[at], 0
            for start, stop in self.in_line(at):
                hidden.add(line[start:stop])
                visible.append(line[done:start])
                done = stop
            visible.append(line[done:])
        shown = "\n".join(visible)
        values = {each for each in hidden if each not in shown} | set(others)
        found = (
            Secret(at, *each.span())
            for value in values
            for at, line in enumerate(hunk.bodies)
            for each in re.finditer(re.escape(value), line)
        )
        return hunk._replace(secrets=sorted(found))

    def _near_changes(self, kept: Sequence[Block], lines_after: int) -> Iterator[Secret]:
        """The secrets at the edges of the kept lines, at their new line numbers."""
        for old, new, length in kept:
            is_last = (old + length, new + length) == (len(self._lines), lines_after)
            first = range(min(_NEAR, length)) if old or new else ()
            last = () if is_last else range(max(length - _NEAR, 0), length)
            for step in (*first, *last):
                yield from (Secret(new + step, *each) for each in self.in_line(old + step))

    def _find(self, part: int) -> dict[int, list[Range]]:
        first, last = part * _PART_LINES, min((part + 1) * _PART_LINES, len(self._lines))
        first = max(first - self._context(range(first - 1, -1, -1)), 0)
        last += self._context(range(last, len(self._lines)))
        starts = line_starts(lines := self._lines[first:last])
        found: dict[int, list[Range]] = {}
        for start, stop in self._redactor.in_document("".join(lines), self._file_name):
            for at in range(bisect_right(starts, start) - 1, bisect_left(starts, stop)):
                begin = max(start - starts[at], 0)
                inside = body(lines[at][begin : stop - starts[at]])
                # The indentation of a secret's later lines is the file's layout.
                indent = 0 if start >= starts[at] else len(inside) - len(inside.lstrip(" \t"))
                if indent < len(inside):
                    found.setdefault(first + at, []).append((begin + indent, begin + len(inside)))
        return found

    def _context(self, indexes: range) -> int:
        """How many of these lines can share a secret with the one before them, or one more."""
        sizes = accumulate(map(len, map(self._lines.__getitem__, indexes)))
        return len(list(takewhile(MAX_SECRET_LENGTH.__gt__, sizes))) + 1
