"""Finds the PDB or the binary of exactly one build."""

import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from weakref import WeakValueDictionary

from invivo.core.config import Config
from invivo.core.text import printable
from invivo.formats.binary import DamagedError, File
from invivo.formats.pdb.database import Pdb
from invivo.formats.pdb.streams import Container, Identity
from invivo.formats.windows.minidump import LoadedModule
from invivo.formats.windows.pe import PdbLink, Pe
from invivo.targets.native.symbols.pdb.image import file_name
from invivo.targets.native.symbols.pdb.symbol_server import SymbolServers

_SAFE_NAME = re.compile(r'[^\x00-\x1f<>:"|?*]{1,200}\.\w{1,8}')
_MAX_KEPT_OPEN = 64


class NoPdbError(Exception):
    """Its text says why."""


class SymbolFiles:
    """A linker cannot write a PDB that is open, so all but a symbol store's are read as copies."""

    def __init__(self, cache: Path, config: Config) -> None:
        self._cache, self._folders = cache / "symbols", [str(x) for x in config.debug_dirs]
        self._most_bytes = config.limits.symbols_mb << 20
        self._servers = SymbolServers(config.limits.engine_timeout_s, self._most_bytes)
        self._open: WeakValueDictionary[tuple[object, ...], Pdb] = WeakValueDictionary()
        self._recent: dict[Pdb, None] = {}
        self._lock = threading.Lock()

    def pdb(self, link: PdbLink, paths: Sequence[str], folders: Sequence[str]) -> Pdb:
        name, reasons = file_name(link.path), list[str]()
        if not _SAFE_NAME.fullmatch(name):
            raise NoPdbError("its PDB has no valid name")
        kept = self._cache / name / str(link.identity) / name

        def attempts() -> Iterator[tuple[Path, Callable[[Path], Pdb]]]:
            yield from ((x, self._opened) for x in self._in_stores(kept))
            yield from ((x, self.copy_of) for x in self._loose(name, paths, folders))
            yield from [(kept, self._opened)] * kept.is_file()
            if self._download(kept, reasons):
                yield kept, self._opened

        for path, use in attempts():
            try:
                if (
                    identity_of(path) == link.identity
                    and (found := use(path)).identity == link.identity
                ):
                    return found
                reasons.append(f"{printable(str(path))} is from another build")
            except DamagedError as error:
                reasons.append(f"{printable(str(path))} is {error}")
            except OSError as error:
                reasons.append(f"{printable(str(path))} cannot be used: {error.strerror}")
            if path == kept:
                with suppress(OSError):
                    kept.unlink()
        raise NoPdbError(next(iter(reasons), f"{printable(name)} was not found"))

    def binary(
        self, module: LoadedModule, paths: Sequence[str], folders: Sequence[str]
    ) -> Pe | None:
        """For the code and the unwind information that a dump has left out."""
        if not _SAFE_NAME.fullmatch(name := file_name(module.path)):
            return None
        kept = self._cache / name / f"{module.timestamp:08X}{module.size:x}" / name

        def candidates() -> Iterator[Path]:
            yield from (*[kept] * kept.is_file(), *self._in_stores(kept))
            yield from self._loose(name, paths, folders)
            yield from [kept] * self._download(kept, [])

        for path in candidates():
            with suppress(DamagedError, OSError), closing(File(path)) as file:
                pe = Pe(file.read, is_file=True)
                is_same = (pe.timestamp, pe.size) == (module.timestamp, module.size)
                if is_same and (not module.pdb or (pe.pdb and pe.pdb[0] == module.pdb[0])):
                    return Pe(File(self._copy(path, kept)).read, is_file=True)
        return None

    def copy_of(self, path: Path) -> Pdb:
        identity = identity_of(path)
        found = self._opened(self._copy(path, self._cache / path.name / str(identity) / path.name))
        if found.identity != identity:
            raise DamagedError("being written")
        return found

    def _opened(self, path: Path) -> Pdb:
        with self._lock:
            key = path, *_version(path)
            found = self._open[key] = self._open.get(key) or Pdb(path)
            others = [each for each in self._recent if each is not found]
            self._recent = dict.fromkeys([*others[1 - _MAX_KEPT_OPEN :], found])
            return found

    def _in_stores(self, kept: Path) -> list[Path]:
        found = (each / kept.relative_to(self._cache) for each in map(Path, self._folders))
        return [each for each in found if os.path.isfile(each)]

    def _loose(self, name: str, paths: Sequence[str], folders: Sequence[str]) -> Iterator[Path]:
        beside = (
            os.path.join(x, y)
            for x in (*folders, *self._folders)
            for y in (name, name.lower())
            if x
        )
        return (Path(each) for each in dict.fromkeys((*paths, *beside)) if os.path.isfile(each))

    def _copy(self, source: Path, kept: Path) -> Path:
        before = _version(source)
        if not kept.is_file() or _version(kept) != before:
            if before[0] > self._most_bytes:
                raise DamagedError("larger than limits.symbols_mb")

            def write(spare: Path) -> None:
                shutil.copyfile(source, spare)
                if _version(source) != before:
                    raise DamagedError("being written")
                os.utime(spare, ns=(before[1], before[1]))

            self._put(kept, write)
        with suppress(OSError):
            os.utime(kept.parent)
        return kept

    def _download(self, kept: Path, reasons: list[str]) -> bool:
        key = kept.relative_to(self._cache).as_posix()
        try:
            if self._servers.may_have(key):
                self._put(kept, lambda spare: self._servers.fetch(key, spare))
                return True
        except OSError as error:
            reasons.append(f"{printable(kept.name)} was not downloaded: {error}")
        return False

    def _put(self, kept: Path, write: Callable[[Path], None]) -> None:
        for folder in (self._cache.parent.parent, self._cache):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._cache) as scratch:
            write(spare := Path(scratch, "part"))
            self._make_room(spare.stat().st_size)
            kept.parent.mkdir(parents=True, exist_ok=True)
            try:
                spare.replace(kept)
            except PermissionError:
                # Another server has the same build's copy open.
                if not kept.is_file():
                    raise

    def _make_room(self, wanted: int) -> None:
        """Those that were used longest ago go first."""
        files = []
        for each in self._cache.glob("*/*/*"):
            with suppress(OSError):
                files.append((each.parent.stat().st_mtime, each.stat().st_size, each))
        excess = wanted + sum(size for _, size, _ in files) - self._most_bytes
        for _time, size, path in sorted(files):
            if excess > 0:
                shutil.rmtree(path.parent, ignore_errors=True)
                excess -= size


def identity_of(path: Path) -> Identity:
    """Each version of a file is opened once, since even a moment could get in a linker's way."""
    return _identity(path, _version(path))


@lru_cache(maxsize=4096)
def _identity(path: Path, version: tuple[int, int]) -> Identity:
    with closing(File(path)) as file:
        return Container(file).identity


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    # File systems keep times with different precision.
    return status.st_size, status.st_mtime_ns // 1000 * 1000
