"""The user's support libraries: where they are, and what each declares."""

import hashlib
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from invivo.core.shared_services import SharedServices
from invivo.core.text import printable
from invivo.domains.epl.formats.fne import static
from invivo.domains.epl.formats.fne.model import Library
from invivo.domains.epl.formats.fne.snapshots import Snapshot
from invivo.domains.epl.formats.fne.tables import TooLargeError
from invivo.formats.binary import DamagedError

MAX_FILE_BYTES = 256 << 20
# The text of each completes "the file is ...".
UNREADABLE = DamagedError, static.DynamicError, TooLargeError


class Copy(NamedTuple):
    """A parsed library file. If it `was_loaded`, its tables are from after its start-up."""

    file: Path
    library: Library
    was_loaded: bool


class Match(NamedTuple):
    """The library that a project asks for, or the `problem` that there is no `copy`."""

    copy: Copy | None
    problem: str = ""


class LibraryIndex:
    """A shared service that finds and parses libraries.

    It runs no code, but uses the snapshot from an earlier load of an identical file.
    """

    def __init__(self, shared: SharedServices) -> None:
        self._configured = configured(shared, shared.config.epl.library_dirs)
        self._workspace, self.cache = shared.policy.workspace, shared.state_folder / "cache"
        self._copy = lru_cache(128)(self._read)

    async def close(self) -> None:
        self._copy.cache_clear()

    def folders(self, near: Path | None = None) -> list[Path]:
        own = [x for each in (near, self._workspace) if each for x in (each, each / "lib")]
        return list(dict.fromkeys([*self._configured, *own, *installed()]))

    def files(self, name: str, near: Path | None = None) -> Iterator[Path]:
        return named(self.folders(near), f"{name}.fne")

    def match(self, name: str, guid: str, major: int, minor: int, near: Path | None) -> Match:
        problems = []
        for file in self.files(name, near):
            shown = printable(file.name)
            try:
                library = (copy := self.read(file)).library
            except OSError as error:
                problems.append(f"{shown} cannot be read: {error.strerror}")
            except UNREADABLE as error:
                problems.append(f"{shown} is {error}")
            else:
                if not (problem := _mismatch(library, guid, major, minor)):
                    return Match(copy)
                problems.append(f"{shown} {problem}")
        return Match(None, next(iter(problems), f"{name}.fne is not in epl.library_dirs"))

    def read(self, file: Path) -> Copy:
        """Raises an `OSError` or one of `UNREADABLE`."""
        status = file.stat()
        if not file.is_file():
            raise DamagedError("not a regular file")
        if status.st_size > MAX_FILE_BYTES:
            raise TooLargeError(f"larger than {MAX_FILE_BYTES >> 20} MB")
        stamp = status.st_mtime_ns, status.st_ctime_ns, status.st_size
        loads = self.cache / "fne"
        return self._copy(file, (stamp, loads.exists() and loads.stat().st_mtime_ns))

    def snapshot_of(self, data: bytes) -> Path:
        return self.cache / "fne" / hashlib.sha256(data).hexdigest()

    def _read(self, file: Path, _stamp: object) -> Copy:
        data = file.read_bytes()
        with suppress(OSError, *UNREADABLE):
            return Copy(file, Snapshot(self.snapshot_of(data).read_bytes()).library(), True)
        return Copy(file, static.parse(data), False)


def configured(shared: SharedServices, folders: Sequence[Path]) -> list[Path]:
    return [shared.policy.workspace / each.expanduser() for each in folders]


def installed() -> list[Path]:
    """The IDE's `lib` folder, if the registry has one."""
    if sys.platform == "win32":
        import winreg

        key = r"Software\FlySky\E\Install"
        with suppress(OSError), winreg.OpenKey(winreg.HKEY_CURRENT_USER, key) as opened:
            return [Path(str(winreg.QueryValueEx(opened, "Path")[0]))]
    return []


def named(folders: Sequence[Path], name: str) -> Iterator[Path]:
    """The files of this name in any case, as on Windows. A name with a folder matches none."""
    for folder in folders:
        with suppress(OSError):
            yield from [folder / x for x in sorted(os.listdir(folder)) if x.lower() == name.lower()]


def _mismatch(library: Library, guid: str, major: int, minor: int) -> str:
    if library.guid != guid.lower():
        return "is another library: its GUID differs"
    if (library.major, library.minor) != (major, minor):
        return f"has version {library.major}.{library.minor}, not {major}.{minor}"
    if library.is_unfinished:
        return "fills its tables when it starts: call `epl_library` once with load=true"
    return "" if library.has_names else "is a build without names"
