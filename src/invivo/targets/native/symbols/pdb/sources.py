"""The source files that a PDB names, checked against the digests that it has of them."""

import hashlib
import os
import re
from contextlib import suppress
from typing import NamedTuple

from invivo.core.text import printable
from invivo.formats.pdb.lines import SourceFile
from invivo.targets.common.source import SourceTree
from invivo.targets.common.source_text import LARGEST_FILE, SourceText, source_text
from invivo.targets.native.symbols.pdb.image import Image, file_name

_MAX_NAMESAKES = 20
_LIBRARY = re.compile(
    r"/microsoft visual studio[^/]*/|/windows kits/|/vctools/|minkernel/|/vcstartup/"
    r"|/include/c\+\+/|^/usr/|/mingw[\w-]*/|^/rustc/|/\.cargo/(?:registry|git)/|^<"
)


class Source(NamedTuple):
    """A source file. Its text has no lines if it is missing or `stale`."""

    path: str
    text: SourceText
    stale: bool = False


def is_library_file(path: str) -> bool:
    return bool(_LIBRARY.search(path.lower().replace("\\", "/")))


class Sources:
    """Finds source files. It remembers what it read, so make one for each call."""

    def __init__(self, image: Image, workspace: str) -> None:
        self._image, self._tree = image, SourceTree(workspace)
        self._known: dict[SourceFile, Source] = {}

    def get(self, file: SourceFile) -> Source:
        if file not in self._known:
            self._known[file] = self._find(file)
        return self._known[file]

    def _find(self, file: SourceFile) -> Source:
        if (data := _content(path := self._image.local_path(file.path))) is not None:
            is_same = not file.algorithm or _is_what_was_compiled(data, file)
            text = source_text(path, data) if is_same else SourceText()
            return Source(printable(path), text, stale=not is_same)
        # A dump from another machine has other paths. The digest says which file is meant.
        namesakes = self._tree.named(file_name(file.path)) if file.algorithm else []
        for path in namesakes[:_MAX_NAMESAKES]:
            if (data := _content(path)) is not None and _is_what_was_compiled(data, file):
                return Source(printable(path), source_text(path, data))
        return Source(printable(file.path), SourceText())


def _content(path: str) -> bytes | None:
    with suppress(OSError, ValueError):
        if os.path.isfile(path) and os.path.getsize(path) <= LARGEST_FILE:
            with open(path, "rb") as stream:
                return stream.read()
    return None


def _is_what_was_compiled(data: bytes, file: SourceFile) -> bool:
    """Compare digests with both kinds of line ends, which Git changes between systems."""
    bare = data.replace(b"\r\n", b"\n")
    forms = data, bare, bare.replace(b"\n", b"\r\n")
    digests = (hashlib.new(file.algorithm, x, usedforsecurity=False).digest() for x in forms)
    return file.digest in digests
