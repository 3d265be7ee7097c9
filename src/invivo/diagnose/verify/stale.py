"""Finds the build products that a run uses although they are older than their source."""

import asyncio
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from invivo.core.errors import InvivoError
from invivo.core.text import printable
from invivo.diagnose.verify import project_files
from invivo.diagnose.verify.changes import Changes
from invivo.diagnose.verify.project_files import C_SUFFIXES, JVM_SUFFIXES, TYPESCRIPT_SUFFIXES
from invivo.targets.api.report import Report
from invivo.targets.common.processes import is_installed

MAX_BINARIES = 64
_NATIVE_SUFFIXES = (*C_SUFFIXES, ".rs", ".go")
_LIBRARY = re.compile(r"\.(?:so(?:\.\d+)*|dll|pyd)$")
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)

SourcesOf = Callable[[Path], Awaitable[list[Path]]]


class Stale(NamedTuple):
    """A product that is older than its sources. Unless `is_certain`, the sources are a guess."""

    product: Path
    sources: list[Path]
    is_certain: bool = True


async def find_stale(
    report: Report, test_files: Iterable[str], changes: Changes, sources_of: SourcesOf
) -> tuple[list[Stale], list[str]]:
    """The stale products that the run of `report` used, and notes on the unchecked binaries."""
    project = _Project(changes)
    found, notes = [], []
    for binary in project.binaries(report)[:MAX_BINARIES]:
        if not project.has_native_changes and binary not in map(Path, report.binaries[:8]):
            continue
        try:
            sources = await sources_of(binary)
        except InvivoError as error:
            notes.append(f"the sources of {printable(binary.name)} were not checked: {error.what}")
            continue
        has_run = str(binary) in report.binaries
        found += await asyncio.to_thread(project.native, binary, sources, has_run)
    others = project.classes(report), project.scripts(report, test_files), project.bytecode()
    found += await asyncio.to_thread(lambda: [each for kind in others for each in kind])
    return found, notes


def is_built_by_the_run(stale: Stale, report: Report) -> bool:
    """Whether the command rebuilds the product by itself, with options that only it has."""
    suffix = stale.sources[0].suffix
    if suffix == ".rs":
        return any(Path(each).stem == "cargo" for each in report.binaries)
    if suffix in JVM_SUFFIXES and report.tests:
        return not {"Maven", "Gradle"}.isdisjoint(report.tests.frameworks)
    return suffix == ".py"


class _Project:
    def __init__(self, changes: Changes) -> None:
        self._touched = [Path(each) for each in changes.touched]
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for each in changes.everything:
            self._by_name[os.path.basename(each)].append(each)
        self._includes: dict[Path, list[Path]] = {}
        self.has_native_changes = bool(self._changed(_NATIVE_SUFFIXES))

    def binaries(self, report: Report) -> list[Path]:
        """The binaries that ran, and the project's libraries, since a report omits some."""
        own = (each for each in report.binaries if not is_installed(each))
        used = [Path(each) for each in own if not project_files.is_installed_code(each)]
        libraries = [self._newest(name) for name in self._by_name if _LIBRARY.search(name)]
        names = {each.name for each in used}
        others = [each for each in libraries if each and each.name not in names]
        return [each for each in dict.fromkeys([*used, *others]) if each.exists()]

    def native(self, binary: Path, sources: Sequence[Path], has_run: bool) -> list[Stale]:
        if not sources:
            is_the_projects = str(binary) in self._by_name[binary.name]
            newer = _newer(self._changed(_NATIVE_SUFFIXES), binary)
            return [Stale(binary, newer, False)] if newer and has_run and is_the_projects else []
        inputs = {*sources, *self._included_by(sources), *self._unlisted(binary, sources)}
        if newer := _newer(sorted(inputs), binary):
            return [Stale(binary, newer)]
        # A new link can still take an old object, if the build does not know of its header.
        found = []
        for source in sources if self._changed(C_SUFFIXES) else ():
            objects = [self._newest(f"{name}.o") for name in (source.stem, source.name)]
            compiled = max(filter(None, objects), key=_time_of, default=None)
            if compiled and _time_of(source) <= _time_of(compiled):
                headers = self._included_by([source]).intersection(self._touched)
                if newer := _newer(sorted(headers), compiled):
                    found.append(Stale(compiled, newer))
        return found

    def classes(self, report: Report) -> Iterator[Stale]:
        paths = [Path(each) for each in report.search_paths]
        for source in self._changed(JVM_SUFFIXES):
            if any(each.endswith(source.name) for each in report.command):
                # `java Main.java` compiles it in memory.
                continue
            names = f"{source.stem}.class", f"{source.stem}Kt.class"
            files = [Path(x) for name in names for x in self._by_name[name]]
            used = [x for x in files if any(map(x.is_relative_to, paths))]
            used += [x for x in paths if str(x) in self._by_name[x.name] and _holds(x, names)]
            yield from _stale_product(source, used)

    def scripts(self, report: Report, test_files: Iterable[str]) -> Iterator[Stale]:
        """JavaScript that was compiled from TypeScript, if the run started in its folder."""
        cwd = Path(report.cwd)
        started = {os.path.normpath(cwd / each) for each in {*report.command[1:], *test_files}}
        folders = {
            _top_folder(Path(x), cwd)
            for x in started
            if not x.endswith(TYPESCRIPT_SUFFIXES) and os.path.exists(x)
        }
        for source in self._changed(TYPESCRIPT_SUFFIXES):
            names = (source.stem + each for each in (".js", ".mjs", ".cjs"))
            files = (Path(x) for name in names for x in self._by_name[name])
            used = [each for each in files if _top_folder(each, cwd) in folders]
            yield from _stale_product(source, used)

    def bytecode(self) -> Iterator[Stale]:
        """Stale `.pyc` files: Python misses an edit that keeps the size and the mtime's second."""
        for source in self._changed((".py",)):
            for cached in (source.parent / "__pycache__").glob(f"{source.stem}.*.pyc"):
                with suppress(OSError), cached.open("rb") as file:
                    status = source.stat()
                    stamp = int(status.st_mtime), status.st_size
                    is_taken = file.read(16)[8:] == b"".join(x.to_bytes(4, "little") for x in stamp)
                    if is_taken and status.st_ctime_ns > _time_of(cached):
                        yield Stale(cached, [source])

    def _changed(self, suffixes: tuple[str, ...]) -> list[Path]:
        return [each for each in self._touched if each.suffix in suffixes]

    def _newest(self, name: str) -> Path | None:
        return max(map(Path, self._by_name.get(name, ())), key=_time_of, default=None)

    def _included_by(self, sources: Iterable[Path]) -> set[Path]:
        """The headers that these include. Debug information omits one that has only macros."""
        if not self._changed(C_SUFFIXES):
            return set()
        found: set[Path] = set()
        waiting = [x for x in sources if x.suffix in C_SUFFIXES]
        while waiting:
            new = set(self._headers_of(waiting.pop())) - found
            found |= new
            waiting += new
        return found

    def _headers_of(self, source: Path) -> list[Path]:
        if source not in self._includes:
            headers = self._includes[source] = []
            with suppress(OSError):
                text = b"" if str(source).startswith("/usr/") else source.read_bytes()
                for name in map(os.fsdecode, _INCLUDE.findall(text)):
                    beside = Path(os.path.normpath(source.parent / name))
                    namesakes = map(Path, self._by_name.get(beside.name, ()))
                    elsewhere = [each for each in namesakes if each.as_posix().endswith(f"/{name}")]
                    headers += [beside] if beside.is_file() else elsewhere
        return self._includes[source]

    def _unlisted(self, binary: Path, sources: Sequence[Path]) -> list[Path]:
        """Changed Rust or Go inputs. Debug information omits a file that has only constants."""
        folders = {(each.parent, each.suffix) for each in sources}
        changed = self._changed((".rs", ".go"))
        with suppress(OSError):
            # Cargo lists the inputs of a binary beside it, by paths that may be relative.
            listed = os.fsdecode(binary.with_suffix(".d").read_bytes()).replace("\\ ", "\0").split()
            endings = tuple("/" + each.replace("\0", " ").lstrip("/") for each in listed)
            return [each for each in changed if each.as_posix().endswith(endings)]
        beside = (each for each in changed if (each.parent, each.suffix) in folders)
        return [each for each in beside if not each.name.endswith("_test.go")]


def _time_of(file: Path) -> int:
    try:
        return file.stat().st_mtime_ns
    except OSError:
        return 0


def _newer(sources: Iterable[Path], product: Path) -> list[Path]:
    built = _time_of(product)
    return [each for each in sources if _time_of(each) > built]


def _stale_product(source: Path, products: Iterable[Path]) -> Iterator[Stale]:
    """Yield the newest of the products, if even that is older than the source."""
    newest = max(products, key=_time_of, default=None)
    if newest and _newer([source], newest):
        yield Stale(newest, [source])


def _holds(archive: Path, names: tuple[str, ...]) -> bool:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(archive) as file:
        return any(os.path.basename(each) in names for each in file.namelist())
    return False


def _top_folder(path: Path, cwd: Path) -> str:
    """The first folder below `cwd` on the way to a file or folder."""
    folder = path if path.is_dir() else path.parent
    return "".join(folder.relative_to(cwd).parts[:1]) if folder.is_relative_to(cwd) else str(folder)
