"""How a folder is built, going by the files in it."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from invivo.core.text import decode
from invivo.documents.draft import missing
from invivo.documents.path_policy import PathPolicy

_CONFIGURE = ("cmake", "-S", ".", "-B", "build", "-DCMAKE_BUILD_TYPE=Debug")
# For clangd.
_EXPORT = "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
_HOME = re.compile(r"CMAKE_HOME_DIRECTORY:INTERNAL=([^\r\n]*)")
_COMMANDS = {
    "GNUmakefile": ("make",),
    "Makefile": ("make",),
    "makefile": ("make",),
    "Cargo.toml": ("cargo", "build", "--all-targets"),
    "go.mod": ("go", "build", "./..."),
    "pom.xml": ("mvn", "--batch-mode", "--quiet", "-DskipTests", "package"),
}
_PRODUCTS = {"pom.xml": "target"}
KNOWN = "CMakeLists.txt, Makefile, Cargo.toml, go.mod or pom.xml"


class Project(NamedTuple):
    """A folder and its build commands. `products` is the folder of what it builds, where that does
    not name its own sources."""

    folder: Path
    commands: Sequence[Sequence[str]]
    products: str = ""

    def makes(self, command: Sequence[str]) -> bool:
        words = (each.replace(os.sep, "/") for each in command)
        return bool(self.products) and any(f"{self.products}/" in each for each in words)


def choose(
    path_policy: PathPolicy,
    command: Sequence[str] | None,
    path: str | None,
    configured: Sequence[str],
) -> Project | None:
    """Choose the build. The configured one is the root's, so a project further down wins."""
    start = path_policy.real(path or ".")
    if not start.exists():
        raise missing(path_policy.name(start))
    if command:
        return Project(start if start.is_dir() else start.parent, [command])
    found = detect(start, path_policy.root)
    if configured and (found is None or found.folder == path_policy.root):
        return Project(path_policy.root, [configured])
    return found


def detect(start: Path, root: Path) -> Project | None:
    """The nearest project at or above `start`."""
    for folder in (start, *start.parents):
        if folder.is_relative_to(root) and folder.is_dir() and (found := _project_in(folder, root)):
            return found
    return None


def _project_in(folder: Path, root: Path) -> Project | None:
    has_cmake = (folder / "CMakeLists.txt").is_file()
    if has_cmake and (configured := _configured(folder)):
        return Project(folder, [("cmake", "--build", configured)])
    for name, command in _COMMANDS.items():
        if (folder / name).is_file():
            return Project(folder, [command], _PRODUCTS.get(name, ""))
    is_a_part = folder != root and (folder.parent / "CMakeLists.txt").is_file()
    if has_cmake and not is_a_part:
        return Project(folder, [(*_CONFIGURE, _EXPORT), ("cmake", "--build", "build")])
    return None


def _configured(folder: Path) -> str | None:
    """The build folder that was generated last. One whose configuration failed has no stamp."""
    found = []
    for pattern in ("CMakeCache.txt", "*/CMakeCache.txt", "build/*/CMakeCache.txt"):
        for cache in folder.glob(pattern):
            with suppress(OSError):
                homes = _HOME.findall(decode(cache.read_bytes()))
                if folder in map(Path, homes):
                    stamp = cache.with_name("cmake_install.cmake").stat().st_mtime
                    found.append((stamp, str(cache.parent.relative_to(folder))))
    return max(found)[1] if found else None
