"""The source maps of this server. A line is given only while the module and its file match."""

import bisect
import hashlib
import os
import stat
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.core.text import printable

if TYPE_CHECKING:
    from invivo.formats.source_maps import Entry

MAX_MAPS = 64
_REGENERATE = "Write the map again from the same build"


@dataclass(frozen=True)
class LoadedMap:
    """A summary of a loaded map. `stale` files give no lines until they are as they were."""

    module: str
    entries: int
    files: int
    stale: tuple[str, ...]


class Mapped(NamedTuple):
    """A range of offsets in a module, and its source. A file that has changed has no `line`."""

    function: str
    file: str
    line: int | None
    start: int
    end: int


class _Table(NamedTuple):
    folder: Path
    size: int
    digest: str
    entries: "list[Entry]"


class SourceMaps:
    """The loaded source maps, by module."""

    def __init__(self) -> None:
        self._tables: dict[Path, _Table] = {}
        self._digests: dict[str, tuple[object, str]] = {}

    def load(self, path: Path) -> LoadedMap:
        from invivo.formats import source_maps

        try:
            if not path.is_file() or path.stat().st_size > source_maps.LARGEST_FILE:
                code = Code.TOO_LARGE if path.is_file() else Code.NOT_FOUND
                what = f"{printable(str(path))} is not a file of at most 32 MiB"
                raise InvivoError(code, what, "Give the map's path")
            found = source_maps.parse_source_map(path.read_bytes())
        except (OSError, source_maps.BadSourceMapError) as error:
            what = f"{printable(path.name)} is no source map: {error}"
            next_step = "docs/how-to/tracing.md has the format"
            raise InvivoError(Code.BAD_FILE, what, next_step) from None
        module = (path.parent / found.module).resolve()
        if (digest := self._digest(str(module))) != found.module_sha256.lower():
            what = f"{printable(str(module))} " + ("is another build" if digest else "is missing")
            raise InvivoError(Code.STALE if digest else Code.NOT_FOUND, what, _REGENERATE)
        if len(self._tables) >= MAX_MAPS and module not in self._tables:
            raise InvivoError(Code.TOO_LARGE, f"{MAX_MAPS} modules have a map", "Restart invivo")
        table = _Table(path.parent, module.stat().st_size, digest, found.entries)
        files = {(each.file, each.source_sha256): each for each in found.entries}
        stale = [x for each in files.values() if (x := self._mapped(table, each)).line is None]
        if len(stale) == len(files):
            what = f"{stale[0].file} is missing or has changed, and so have any other sources"
            raise InvivoError(Code.STALE, what, _REGENERATE)
        self._tables[module] = table
        names = tuple(each.file for each in stale)
        return LoadedMap(printable(str(module)), len(found.entries), len(files), names)

    def at(self, size: int, digest: Callable[[], str], offset: int) -> Mapped | None:
        """Look up an offset in the module whose file has this size and digest."""
        if table := self._table(size, digest):
            position = bisect.bisect(table.entries, offset, key=lambda each: each.start) - 1
            if position >= 0 and offset < table.entries[position].end:
                return self._mapped(table, table.entries[position])
        return None

    def of_line(self, size: int, digest: Callable[[], str], file: str, line: int) -> list[Mapped]:
        table = self._table(size, digest)
        found = (self._mapped(table, x) for x in table.entries if x.line == line) if table else ()
        return [each for each in found if each.line and f"/{each.file}".endswith(f"/{file}")]

    def _table(self, size: int, digest: Callable[[], str]) -> _Table | None:
        same_size = (each for each in self._tables.values() if each.size == size)
        return next((each for each in same_size if each.digest == digest()), None)

    def _mapped(self, table: _Table, entry: "Entry") -> Mapped:
        file = os.path.normpath(table.folder / entry.file)
        line = entry.line if self._digest(file) == entry.source_sha256.lower() else None
        return Mapped(entry.function, printable(file), line, entry.start, entry.end)

    def _digest(self, path: str) -> str:
        try:
            status = os.stat(path)
            key = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            if stat.S_ISREG(status.st_mode) and self._digests.get(path, (None,))[0] != key:
                with open(path, "rb") as file:
                    self._digests[path] = key, hashlib.file_digest(file, "sha256").hexdigest()
        except (OSError, ValueError):
            return ""
        return self._digests[path][1] if stat.S_ISREG(status.st_mode) else ""
