"""The lines of source files that frames point to, and the files that probes name."""

import itertools
import os
import stat
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache

from invivo.targets.api.model import Frame
from invivo.targets.common.source_text import LARGEST_FILE, SourceText, source_text

MAX_SEARCHED = 200_000

_NOT_SOURCE = ("node_modules", "__pycache__", "site-packages")
_MARKS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_remembered = lru_cache(maxsize=2)(source_text)


class Sources:
    """Reads source files, under each of `roots` in turn. It caches, so make one for each call."""

    def __init__(self, roots: Sequence[str] = ("",)) -> None:
        self._roots = roots
        self._found: dict[str, tuple[str, float] | None] = {}
        self._texts: dict[str, SourceText] = {}

    def changed_since(self, file: str, built: float) -> bool:
        found = self._find(file)
        return found is not None and found[1] > built

    def with_line(self, frame: Frame) -> Frame:
        return self.text(frame.file).quoted_in(frame)

    def text(self, file: str) -> SourceText:
        """Read a file. The result has no lines if it cannot be read."""
        if file not in self._texts:
            self._texts[file] = SourceText()
            if found := self._find(file):
                with suppress(OSError), open(found[0], "rb") as stream:
                    self._texts[file] = _decoded(found[0], stream.read())
        return self._texts[file]

    def _find(self, file: str) -> tuple[str, float] | None:
        if file not in self._found:
            self._found[file] = None
            for path in (root + file for root in self._roots if os.path.isabs(file)):
                with suppress(OSError, ValueError):
                    status = os.stat(path)
                    if stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_FILE:
                        self._found[file] = path, status.st_mtime
                        break
        return self._found[file]


def _decoded(path: str, data: bytes) -> SourceText:
    """Each step reads its file again. What is not ASCII depends on a setting too."""
    return _remembered(path, data) if data.isascii() else source_text(path, data)


class SourceTree:
    """Finds a project's files by the end of their path. It scans the folders only once."""

    def __init__(self, *folders: str) -> None:
        self._folders = list(dict.fromkeys(folders))

    def find(self, name: str) -> list[str]:
        exact = (os.path.abspath(os.path.join(each, name)) for each in self._folders)
        if found := [each for each in exact if os.path.isfile(each)]:
            return found[:1]
        ending, namesakes = os.path.normcase(f"/{name}"), self.named(os.path.basename(name))
        return [each for each in namesakes if os.path.normcase(each).endswith(ending)]

    def named(self, name: str) -> list[str]:
        return self._by_name.get(os.path.normcase(name), [])

    def with_suffix(self, suffix: str) -> list[str]:
        return [x for name, paths in self._by_name.items() if name.endswith(suffix) for x in paths]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        waiting, room = deque(x for x in self._folders if x != os.path.dirname(x)), MAX_SEARCHED
        while waiting and room > 0:
            with suppress(OSError), os.scandir(waiting.popleft()) as listing:
                entries = sorted(itertools.islice(listing, room), key=lambda each: each.name)
                room -= len(entries)
                if any(each.name in _MARKS_OF_AN_ENVIRONMENT for each in entries):
                    continue
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        paths = found.setdefault(os.path.normcase(entry.name), [])
                        if entry.path not in paths[-8:]:
                            paths.append(entry.path)
                    elif not entry.name.startswith(".") and entry.name not in _NOT_SOURCE:
                        waiting.append(entry.path)
        return found
