"""The files of the project that a run belongs to, and what kind each is."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from invivo.targets.api.report import Report

C_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".ipp")
JVM_SUFFIXES = (".java", ".kt", ".scala", ".groovy")
TYPESCRIPT_SUFFIXES = (".ts", ".tsx", ".mts", ".cts")
_OTHER_SUFFIXES = (".js", ".jsx", ".mjs", ".cjs", ".go", ".rs", ".py", ".sh")
SOURCE_SUFFIXES = (*C_SUFFIXES, *JVM_SUFFIXES, *TYPESCRIPT_SUFFIXES, *_OTHER_SUFFIXES)

_INSTALLED = {"node_modules", "site-packages", "dist-packages"}
_NOT_THE_PROJECTS = {*_INSTALLED, "__pycache__", "htmlcov"}
# A folder that holds one of these is an environment, or invivo's own state.
_FOREIGN_MARKS = {"pyvenv.cfg", "conda-meta", "state.sqlite"}
_BUILD_MARKS = {"CMakeCache.txt", "CACHEDIR.TAG", "meson-info"}
# By the file of a build tool, the folder beside it into which that tool writes.
_BUILD_FOLDERS = {"pom.xml": "target", "build.gradle": "build", "build.gradle.kts": "build"}
_HIDDEN_SETTINGS = re.compile(r"\.env\b.*|\..+\.(?:[cm]?js|json|toml|ya?ml)")
_SCRATCH = (".log", ".tmp", ".swp", ".bak", ".orig", "~")
_TEST_FILE = re.compile(
    r"(?:^|/)(?:tests?|__tests__|testdata|__snapshots__|specs?)/"
    r"|(?:^|/)(?:test_[^/]*|conftest\.py|tests?\.\w+|[^/]*(?:[._](?:unit)?tests?|[._]spec|Tests?)\.\w+"
    r"|[^/]*\.(?:snap|golden|ambr))$"
)


def roots_of(report: Report, workspace: Path) -> list[str]:
    """The folders in which a fix is looked for, the likeliest first."""
    cwd = Path(report.cwd)
    too_wide = {Path.home(), *Path.home().parents}
    above = [each for each in (cwd, *cwd.parents) if each not in too_wide]
    repository = next((each for each in above if (each / ".git").exists()), cwd)
    roots = [cwd, repository]
    if workspace in above:
        roots.append(workspace)
    roots += [Path(each) for each in report.search_paths if _is_a_source_folder(each)]
    return list(dict.fromkeys(map(str, roots)))


def walk(roots: Iterable[str], most: int, with_built: bool = False) -> Iterator[tuple[str, bool]]:
    """Yield each file, and whether it is in a build folder. Breadth first, up to `most` entries."""
    seen: set[str] = set()
    for root in roots:
        waiting = deque([(root, False)])
        while waiting and most > 0:
            folder, is_built = waiting.popleft()
            if folder in seen:
                continue
            seen.add(folder)
            entries = []
            with suppress(OSError), os.scandir(folder) as listing:
                entries = list(islice(listing, most))
            most -= len(entries)
            names = {each.name for each in entries}
            if folder != root and not names.isdisjoint(_FOREIGN_MARKS):
                continue
            # A build can also be made in the folder of the sources.
            if not names.isdisjoint(_BUILD_MARKS) and "CMakeLists.txt" not in names:
                is_built = True
            if is_built and not with_built:
                continue
            built = {_BUILD_FOLDERS[each] for each in names.intersection(_BUILD_FOLDERS)}
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    if _can_matter(entry.name):
                        yield entry.path, is_built
                elif not entry.name.startswith(".") and entry.name not in _NOT_THE_PROJECTS:
                    waiting.append((entry.path, is_built or entry.name in built))


def is_source(file: str) -> bool:
    return file.endswith(SOURCE_SUFFIXES)


def is_test_file(file: str, folder: str) -> bool:
    """Whether the path below `folder` has a usual name for tests or their data."""
    with suppress(ValueError):
        file = os.path.relpath(file, folder)
    return bool(_TEST_FILE.search(file.replace(os.sep, "/")))


def is_installed_code(path: str) -> bool:
    return not _INSTALLED.isdisjoint(Path(path).parts)


def _is_a_source_folder(path: str) -> bool:
    """Whether a search path holds the project's sources, as an editable install does."""
    is_the_library = re.search(r"[/\\](?:lib(?:64)?[/\\]python[\d.]+t?|Lib|DLLs)\b", path)
    is_compiled = os.path.basename(path).endswith("classes")
    return os.path.isdir(path) and not (is_the_library or is_compiled or is_installed_code(path))


def _can_matter(name: str) -> bool:
    if name.startswith("."):
        return bool(_HIDDEN_SETTINGS.fullmatch(name))
    return not name.endswith(_SCRATCH)
