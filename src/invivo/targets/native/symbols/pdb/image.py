"""A process, a minidump or a lone PDB, as the PDB reader reads it."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from invivo.formats.binary import Read
from invivo.formats.windows.handles import KernelObject
from invivo.formats.windows.minidump import LoadedModule, Raised, ThreadState
from invivo.targets.api.model import Usage
from invivo.targets.native import image

_PAGE, _MAX_PAGES = 4096, 4096


@dataclass(frozen=True)
class Snapshot(image.Snapshot[ThreadState]):
    """A snapshot with copies of the `stacks`. The first thread has `raised` an exception.

    `object_of` tells what a handle stands for.
    """

    stacks: Sequence[tuple[int, bytes]] = ()
    raised: Raised | None = None
    main_thread: int | None = None
    object_of: Callable[[int], KernelObject | None] = lambda handle: None


class Image(image.Image, Protocol):
    """An image of PE modules. Its methods may block, and are called in a worker thread."""

    pointer_size: int
    pid: int | None
    # Otherwise, what it lacks of a module may be in that module's file.
    is_a_process: bool
    # Where its programs and their PDBs may also be.
    folders: Sequence[str]
    # The libraries that it is known to have unloaded, the oldest first.
    unloaded: Sequence[LoadedModule]

    def modules(self) -> Sequence[LoadedModule]:
        """Its modules, the program first. The list is the same object only if none has changed."""

    def protection(self, address: int) -> str | None:
        """Permissions such as `rw-`: empty if nothing is mapped there, None if not known."""

    def local_path(self, path: str) -> str:
        """Where one of its paths is on this machine. Empty if it is nowhere."""

    def load(self) -> tuple[Usage | None, dict[int, float]]:
        """Measure what the process uses, and each thread's share of a core."""

    def snapshot(self, thread: int | None, may_pause: bool) -> Snapshot: ...


class Pages:
    """A cache of memory pages, so that what is read of one object is from one moment."""

    def __init__(self, read: Read, copies: Sequence[tuple[int, bytes]] = ()) -> None:
        self._read = read
        self._copied = {
            start + at: data[at : at + _PAGE]
            for start, data in copies
            for at in range(0, len(data), _PAGE)
        }
        self._pages: dict[int, bytes] = {}

    def forget(self) -> None:
        """The memory has changed."""
        self._copied, self._pages = {}, {}

    def read(self, address: int, size: int) -> bytes:
        parts = []
        while size > 0 and 0 <= address < 1 << 64:
            start = address - address % _PAGE
            if (page := self._copied.get(start) or self._pages.get(start)) is None:
                if len(self._pages) >= _MAX_PAGES:
                    self._pages.clear()
                page = self._pages[start] = self._read(start, _PAGE)
            # A dump may have only a part of a page.
            if not (part := page[address - start :][:size] or self._read(address, size)):
                break
            parts.append(part)
            address, size = address + len(part), size - len(part)
        return b"".join(parts)


def file_name(path: str) -> str:
    return re.split(r"[\\/]", path)[-1]


def local_path(path: str, wine_prefix: str = "") -> str:
    """Map a path that a file names to this machine. Refuse a network path: it would get a login."""
    if re.match(r"[\\/]{2}|\\\?\?", path) or "\0" in path:
        return ""
    if os.name == "nt":
        return os.path.abspath(path) if re.match(r"(?:\w:)?[\\/]", path) else ""
    drive, rest = (path[:2].lower(), path[2:]) if path[1:2] == ":" else ("z:", path)
    rest = rest.replace("\\", "/")
    if not rest.startswith("/") or (drive != "z:" and not wine_prefix):
        return ""
    return os.path.normpath(rest if drive == "z:" else f"{wine_prefix}/dosdevices/{drive}{rest}")
