"""One start of a test binary: what its tests are called, and where their files are."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from invivo.core.text import printable
from invivo.targets.api.model import Frame
from invivo.targets.api.platform import Program
from invivo.targets.common.source import Sources, SourceTree
from invivo.targets.testing.framework import read_results

_LITERAL = re.compile(r"""-?\d[\w.']*|"(?:[^"\\]|\\.)*"s?v?|'.+'|true|false|nullptr""")
_NAMED_AS_EXPECTED = re.compile(r"k?(?:expect|want)\w*(?:\.\w+(?:\(\))?)*", re.IGNORECASE)


class Files:
    """Finds the files that `__FILE__` names, relative to a folder that only the compiler knew."""

    def __init__(self) -> None:
        self.sources = Sources()
        self._found: dict[tuple[str, str], str] = {}
        self._trees: dict[str, SourceTree] = {}

    def find(self, name: str, program: Program) -> str:
        """Return an absolute path, or ""."""
        if (name, program.path) not in self._found:
            self._found[name, program.path] = printable(self._search(name, program))
        return self._found[name, program.path]

    def _search(self, name: str, program: Program) -> str:
        if not name or os.path.isabs(name):
            return name and os.path.normpath(name)
        for folder in (Path(program.cwd), *Path(program.path).parents):
            if os.path.isfile(path := os.path.join(folder, name)):
                return os.path.normpath(path)
        tree = self._trees.setdefault(program.cwd, SourceTree(program.cwd))
        found = tree.find(re.sub(r"^(?:\.\.?/)+", "", name))
        return found[0] if len(found) == 1 else ""


@dataclass
class Runner:
    """One process of a test binary. `program` is as the user started it."""

    program: Program
    files: Files

    @cached_property
    def name(self) -> str:
        return printable(self.program.name)

    def id_of(self, test: str) -> str:
        """Make a test's id. Several binaries of a project may have a test of one name."""
        return f"{self.name}::{test}"

    def file(self, name: str) -> str:
        return self.files.find(name, self.program)

    def frames(self, places: Iterable[tuple[str, int | None]]) -> tuple[Frame, ...]:
        """Make a frame for the first failed check whose place is known."""
        found = ((self.file(name), line) for name, line in places if line)
        return next(((Frame(0, file=file, line=line),) for file, line in found if file), ())

    def rerun(self, *arguments: str) -> tuple[str, ...]:
        return printable(self.program.path), *arguments


class ReportFile:
    """A report, perhaps the user's own. What was there before the runner started is not read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._before = self._version()

    @property
    def is_written(self) -> bool:
        return self._version() != self._before and self.path.is_file()

    def read(self) -> bytes:
        return read_results(self.path) if self.is_written else b""

    def _version(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns


def expected_and_actual(
    sources: Sequence[str], values: Sequence[str]
) -> tuple[str, str] | tuple[None, None]:
    """Tell the expected side of an equality from the actual one.

    These frameworks leave the order to the user. So a side is the expected one only if it alone is
    a literal or has a name like `expected`.
    """
    for pattern in (_NAMED_AS_EXPECTED, _LITERAL):
        left, right = (bool(pattern.fullmatch(each.strip())) for each in sources)
        if left != right:
            return (values[0], values[1]) if left else (values[1], values[0])
    return None, None
