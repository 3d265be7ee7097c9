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
from invivo.targets.common.services import Services
from invivo.targets.native.symbols.pdb.image import file_name
from invivo.targets.native.symbols.pdb.symbol_server import SymbolServers

_SAFE_NAME = re.compile(r'[^\x00-\x1f<>:"|?*]{1,200}\.\w{1,8}')
_MAX_OPEN = 64


class NoPdbError(Exception):
    """No matching PDB can be used. The message says why."""


class SymbolFiles:
    """Finds, caches and opens PDBs and binaries.

    A linker cannot write a PDB that is open, so all but a symbol store's are read as copies.
    """

    def __init__(self, cache: Path, config: Config) -> None:
        self._cache = cache / "symbols"
        self._folders = [str(each) for each in config.debug_dirs]
        self._max_bytes = config.limits.symbols_mb << 20
        self._servers = SymbolServers(config.limits.engine_timeout_s, self._max_bytes)
        self._open: WeakValueDictionary[tuple[object, ...], Pdb] = WeakValueDictionary()
        self._recent: dict[Pdb, None] = {}
        self._lock = threading.Lock()

    def pdb(self, link: PdbLink, paths: Sequence[str], folders: Sequence[str]) -> Pdb:
        name, reasons = file_name(link.path), list[str]()
        if not _SAFE_NAME.fullmatch(name):
            raise NoPdbError("its PDB has no valid name")
        cached = self._cache / name / str(link.identity) / name

        def attempts() -> Iterator[tuple[Path, Callable[[Path], Pdb]]]:
            yield from ((x, self._opened) for x in self._in_stores(cached))
            yield from ((x, self.copy_of) for x in self._loose(name, paths, folders))
            if cached.is_file():
                yield cached, self._opened
            if self._download(cached, reasons):
                yield cached, self._opened

        for path, use in attempts():
            try:
                is_this_build = identity_of(path) == link.identity
                if is_this_build and (found := use(path)).identity == link.identity:
                    return found
                reasons.append(f"{printable(str(path))} is from another build")
            except DamagedError as error:
                reasons.append(f"{printable(str(path))} is {error}")
            except OSError as error:
                reasons.append(f"{printable(str(path))} cannot be used: {error.strerror}")
            if path == cached:
                with suppress(OSError):
                    cached.unlink()
        raise NoPdbError(next(iter(reasons), f"{printable(name)} was not found"))

    def binary(
        self, module: LoadedModule, paths: Sequence[str], folders: Sequence[str]
    ) -> Pe | None:
        """Find a module's file, for the code and the unwind information that a dump left out."""
        if not _SAFE_NAME.fullmatch(name := file_name(module.path)):
            return None
        cached = self._cache / name / f"{module.timestamp:08X}{module.size:x}" / name

        def candidates() -> Iterator[Path]:
            if cached.is_file():
                yield cached
            yield from self._in_stores(cached)
            yield from self._loose(name, paths, folders)
            if self._download(cached, []):
                yield cached

        for path in candidates():
            with suppress(DamagedError, OSError), closing(File(path)) as file:
                pe = Pe(file.read, is_file=True)
                is_same = (pe.timestamp, pe.size) == (module.timestamp, module.size)
                if is_same and (not module.pdb or (pe.pdb and pe.pdb[0] == module.pdb[0])):
                    return Pe(File(self._copy(path, cached)).read, is_file=True)
        return None

    def copy_of(self, path: Path) -> Pdb:
        identity = identity_of(path)
        found = self._opened(self._copy(path, self._cache / path.name / str(identity) / path.name))
        if found.identity != identity:
            raise DamagedError("being written")
        return found

    async def close(self) -> None:
        self._recent = {}

    def _opened(self, path: Path) -> Pdb:
        with self._lock:
            key = path, *_version(path)
            found = self._open[key] = self._open.get(key) or Pdb(path)
            others = [each for each in self._recent if each is not found]
            self._recent = dict.fromkeys([*others[1 - _MAX_OPEN :], found])
            return found

    def _in_stores(self, cached: Path) -> list[Path]:
        found = (each / cached.relative_to(self._cache) for each in map(Path, self._folders))
        return [each for each in found if os.path.isfile(each)]

    def _loose(self, name: str, paths: Sequence[str], folders: Sequence[str]) -> Iterator[Path]:
        homes = filter(None, (*folders, *self._folders))
        beside = (os.path.join(home, each) for home in homes for each in (name, name.lower()))
        return (Path(each) for each in dict.fromkeys((*paths, *beside)) if os.path.isfile(each))

    def _copy(self, source: Path, cached: Path) -> Path:
        before = _version(source)
        if not cached.is_file() or _version(cached) != before:
            if before[0] > self._max_bytes:
                raise DamagedError("larger than limits.symbols_mb")

            def write(partial: Path) -> None:
                shutil.copyfile(source, partial)
                if _version(source) != before:
                    raise DamagedError("being written")
                os.utime(partial, ns=(before[1], before[1]))

            self._put(cached, write)
        with suppress(OSError):
            os.utime(cached.parent)
        return cached

    def _download(self, cached: Path, reasons: list[str]) -> bool:
        key = cached.relative_to(self._cache).as_posix()
        try:
            if self._servers.may_have(key):
                self._put(cached, lambda partial: self._servers.fetch(key, partial))
                return True
        except OSError as error:
            reasons.append(f"{printable(cached.name)} was not downloaded: {error}")
        return False

    def _put(self, cached: Path, write: Callable[[Path], None]) -> None:
        for folder in (self._cache.parent.parent, self._cache):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._cache) as scratch:
            write(partial := Path(scratch, "part"))
            self._make_room(partial.stat().st_size)
            cached.parent.mkdir(parents=True, exist_ok=True)
            try:
                partial.replace(cached)
            except PermissionError:
                # Another server has the same build's copy open.
                if not cached.is_file():
                    raise

    def _make_room(self, wanted: int) -> None:
        """Delete the least recently used files until `wanted` more bytes fit."""
        files = []
        for each in self._cache.glob("*/*/*"):
            with suppress(OSError):
                files.append((each.parent.stat().st_mtime, each.stat().st_size, each))
        excess = wanted + sum(size for _, size, _ in files) - self._max_bytes
        for _time, size, path in sorted(files):
            if excess > 0:
                shutil.rmtree(path.parent, ignore_errors=True)
                excess -= size


def symbol_files(services: Services) -> SymbolFiles:
    """The one `SymbolFiles` that all targets of a server share."""
    return services.shared.get_from(_new_symbol_files, services)


def _new_symbol_files(services: Services) -> SymbolFiles:
    return SymbolFiles(services.cache, services.config)


def identity_of(path: Path) -> Identity:
    """Read a PDB's identity once for each version, since opening it can get in a linker's way."""
    return _identity(path, _version(path))


@lru_cache(maxsize=4096)
def _identity(path: Path, version: tuple[int, int]) -> Identity:
    with closing(File(path)) as file:
        return Container(file).identity


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    # File systems keep times with different precision.
    return status.st_size, status.st_mtime_ns // 1000 * 1000
