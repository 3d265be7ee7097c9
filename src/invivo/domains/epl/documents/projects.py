"""Opens project files, with the names from the user's support libraries."""

import threading
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.shared_services import SharedServices
from invivo.documents.draft import missing
from invivo.documents.protocols import Files
from invivo.domains.epl.engine.library_index import LibraryIndex, Match
from invivo.domains.epl.formats.project.catalog import Catalog
from invivo.domains.epl.formats.project.container import ProtectedError
from invivo.domains.epl.formats.project.model import Project
from invivo.domains.epl.formats.project.names import Names
from invivo.domains.epl.formats.project.pages import ProjectVersion
from invivo.domains.epl.formats.project.reading import read_project
from invivo.domains.epl.formats.project.writing import write_project
from invivo.formats.binary import DamagedError

_MAX_KEPT = 4


class ProjectCache:
    """A shared service: the last few projects by their bytes, with their printed pages."""

    def __init__(self, shared: SharedServices) -> None:
        self._library_index = shared.get(LibraryIndex)
        self._kept: list[tuple[bytes, ProjectVersion]] = []
        self._lock = threading.Lock()

    async def close(self) -> None:
        self._kept.clear()

    def open(self, files: Files, file: Path) -> ProjectVersion:
        if (data := files.read(file)) is None:
            raise missing(str(file))
        known = next((version for content, version in self._kept if content == data), None)
        project = known.project if known else _read(file, data)
        found = tuple(x.copy and x.copy.library for x in self.libraries(file, project))
        if known and known.names.catalog.found == found:
            return known
        return self._keep(data, ProjectVersion(project, Names(project, Catalog(found))))

    def save(self, files: Files, file: Path, version: ProjectVersion) -> None:
        data = write_project(version.project)
        back = _read(file, data)
        meant = version.project._replace(sections=())
        if back._replace(sections=(), kept=meant.kept) != meant:
            what = f"{file} would not read back as it was meant, so nothing was written"
            raise InvivoError(Code.INTERNAL, what, "Please report this")
        files.put(file, data)
        self._keep(data, ProjectVersion(back, version.names, version.printed))

    def libraries(self, file: Path, project: Project) -> list[Match]:
        return [self._library_index.match(*each[:4], file.parent) for each in project.libraries]

    def _keep(self, data: bytes, version: ProjectVersion) -> ProjectVersion:
        with self._lock:
            self._kept = [(data, version), *self._kept[: _MAX_KEPT - 1]]
        return version


def parse_version(file: Path, data: bytes) -> ProjectVersion:
    """Parses a project without its libraries, whose items then have no names."""
    project = _read(file, data)
    return ProjectVersion(project, Names(project, Catalog([None] * len(project.libraries))))


def _read(file: Path, data: bytes) -> Project:
    try:
        return read_project(data)
    except ProtectedError as error:
        next_step = "Save a copy without the password in the IDE"
        raise InvivoError(Code.UNSUPPORTED, f"{file} is {error}", next_step) from None
    except DamagedError as error:
        next_step = "Save it again in the IDE, or use its .bak"
        raise InvivoError(Code.BAD_FILE, f"{file} is {error}", next_step) from None
