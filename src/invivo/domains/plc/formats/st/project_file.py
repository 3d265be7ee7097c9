"""The protocol that every format of PLC projects implements."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from invivo.core.errors import Code, InvivoError
from invivo.domains.plc.formats.st.links import LinkEdit, Surroundings
from invivo.domains.plc.formats.st.pages import Kind, Project


class Disk(Protocol):
    """The file access that a format needs. `read` returns None for a missing file."""

    def read(self, path: Path) -> bytes | None: ...

    def put(self, path: Path, data: bytes) -> None: ...

    def remove(self, path: Path) -> None: ...


class Workspace(NamedTuple):
    """The folder that invivo works in. `find` lists the files below it that have these suffixes."""

    root: Path
    find: Callable[[Sequence[str]], Iterable[Path]]

    def name(self, file: Path) -> str:
        return Path(os.path.relpath(file, self.root)).as_posix()


class ProjectFile(Protocol):
    """An opened project, which takes one change. The caller has checked names and kinds."""

    @property
    def project(self) -> Project: ...

    @property
    def members(self) -> Sequence[Path]:
        """The other files that hold its pages."""

    def application_of(self, name: str) -> str:
        """The application of a page, which may not exist yet."""

    def surroundings(self, words: Sequence[str], workspace: Workspace) -> Surroundings:
        """Everything outside the pages that may name a symbol with one of these names."""

    def relink(self, edits: Sequence[LinkEdit], to: str) -> None:
        """Renames in links, which `surroundings` must have given since the last change."""

    def rewrite(self, texts: Mapping[str, str]) -> None:
        """Replaces the text of pages. Only `move` renames an object, whatever a header says."""

    def create(self, name: str, kind: Kind, text: str) -> None: ...

    def remove(self, name: str) -> None:
        """Removes a page with its members."""

    def move(self, name: str, to: str) -> None:
        """Moves a page with its members. Its header gets the new name, and its uses do not."""


def owner_of(name: str) -> str:
    """The page that this one is a member of, if any."""
    folder, slash, path = name.rpartition("/")
    return folder + slash + path.rpartition(".")[0] if "." in path else ""


def last_name(name: str) -> str:
    return name.rpartition("/")[2].rpartition(".")[2]


def bad_text(line: int, problem: str, next_step: str = "Correct that line") -> InvivoError:
    what = f"line {line}: {problem}, so nothing was written"
    return InvivoError(Code.BAD_ARGUMENTS, what, next_step)
