"""Finds the project files in a folder, and looks at how they start."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

_MAX_FOLDERS = 20_000
_NOT_SOURCES = {"node_modules", "__pycache__", "site-packages"}
_HEAD_BYTES = 1 << 16


def head_of(file: Path) -> bytes:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as source:
                return source.read(_HEAD_BYTES)
    return b""


def files_below(folder: Path, suffixes: Sequence[str]) -> Iterator[Path]:
    for parent, folders, names in islice(os.walk(folder), _MAX_FOLDERS):
        folders[:] = sorted(x for x in folders if x[0] != "." and x not in _NOT_SOURCES)
        yield from (Path(parent, x) for x in sorted(names) if x.lower().endswith(tuple(suffixes)))
