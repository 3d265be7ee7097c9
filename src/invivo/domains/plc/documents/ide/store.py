"""A `.project` as pages. The IDE reads and saves the file, and invivo never does."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from invivo.core.errors import Code, InvivoError
from invivo.documents.draft import missing
from invivo.documents.folders import files_below
from invivo.documents.model import Format, Verdict
from invivo.documents.protocols import ExternalEditRecord, Files, Services
from invivo.domains.plc.documents.files.project_store import ProjectStore
from invivo.domains.plc.formats.st.project_file import ProjectFile

if TYPE_CHECKING:
    from invivo.domains.plc.engine.bridge import Bridge


class CodesysStore(ProjectStore):
    """The `Store` for the `.project` files of InoProShop and CODESYS."""

    suffixes: Sequence[str] = (".project",)

    def holds(self, file: Path) -> bool:
        """Not for a file named just `.project`, where Eclipse keeps its settings."""
        return file.suffix.lower() == ".project" and not file.is_dir()

    def open(self, files: Files, file: Path) -> ProjectFile:
        from invivo.domains.plc.documents.ide.project_file import IdeProjectFile

        if not file.exists():
            raise missing(str(file))
        if file not in files.external_edits:
            files.external_edits[file] = IdeProjectFile(self._bridge, file)
        return cast(IdeProjectFile, files.external_edits[file])

    def revert(self, record: ExternalEditRecord) -> None:
        if not Path(f"{record.backup}.json").exists():
            what = "the backup of that change has made room for later ones"
            raise InvivoError(Code.NOT_FOUND, what, "Use `edit` instead")
        path = str(record.file)
        self._bridge.command(f"undo in {path}", "restore", path=path, backup=record.backup)

    async def build(self, path: Path) -> Verdict | None:
        return await asyncio.to_thread(self._compile, path)

    def support(self) -> Sequence[Format]:
        tested = "strict stand-ins for SP11 and SP21 under CPython 2.7. No real IDE has been run"
        lacks = "graphical bodies are kept, and not read; what they may use cannot be renamed"
        return (Format("InoProShop and CODESYS `.project`", tested, lacks),)

    @property
    def _bridge(self) -> "Bridge":
        from invivo.domains.plc.engine.bridge import Bridge

        return self.services.shared.get(Bridge)

    def _compile(self, path: Path) -> Verdict | None:
        is_searched = path.is_dir() and self.services.policy.codesys.path
        candidates = files_below(path, self.suffixes) if is_searched else [path]
        found = list(filter(self.holds, candidates))
        if not found:
            return None
        names = list(map(self.services.path_policy.name, found))
        if found[1:]:
            what = "there is more than one project"
            raise InvivoError(Code.BAD_ARGUMENTS, what, f"Give `path`: {', '.join(names[:10])}")
        from invivo.domains.plc.documents.ide.build_messages import verdict

        file = self.services.path_policy.real(str(found[0]))
        return verdict(file, self._bridge.command(f"build {names[0]}", "build", path=str(file)))


def create(services: Services) -> CodesysStore:
    return CodesysStore(services)
