"""The lines of source files that frames point to."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress

from invivo.core.text import clip

_LARGEST_FILE = 32 << 20
_WIDEST_LINE = 200


class Sources:
    """Looks under each of `roots` in turn. It remembers what it read, so make one for each call."""

    def __init__(self, roots: Sequence[str] = ("",)) -> None:
        self._roots = roots
        self._found: dict[str, tuple[str, float] | None] = {}
        self._lines: dict[str, list[bytes]] = {}

    def changed_since(self, file: str, built: float) -> bool:
        found = self._find(file)
        return found is not None and found[1] > built

    def line(self, file: str, number: int) -> str:
        if file not in self._lines:
            self._lines[file] = []
            if found := self._find(file):
                with suppress(OSError), open(found[0], "rb") as stream:
                    self._lines[file] = stream.read().splitlines()
        lines = self._lines[file]
        return clip(_decode(lines[number - 1]), _WIDEST_LINE) if 0 < number <= len(lines) else ""

    def _find(self, file: str) -> tuple[str, float] | None:
        if file not in self._found:
            self._found[file] = None
            for path in (root + file for root in self._roots if os.path.isabs(file)):
                with suppress(OSError, ValueError):
                    status = os.stat(path)
                    if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_FILE:
                        self._found[file] = path, status.st_mtime
                        break
        return self._found[file]


def _decode(line: bytes) -> str:
    for encoding in ("utf-8-sig", "gb18030"):
        with suppress(UnicodeDecodeError):
            return " ".join(line.decode(encoding).split("\t")).strip()
    return line.decode(errors="backslashreplace").strip()
