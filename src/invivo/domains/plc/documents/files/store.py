"""PLCopen XML and TwinCAT projects as pages, and the check of these and of loose files."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.documents.draft import Draft, missing
from invivo.documents.folders import files_below
from invivo.documents.model import Format, Verdict
from invivo.documents.protocols import Address, Files, Services
from invivo.domains.plc.documents.files import loose
from invivo.domains.plc.documents.files.project_store import OpenProject, ProjectStore
from invivo.domains.plc.formats.st.pages import Page
from invivo.domains.plc.formats.st.project_file import ProjectFile
from invivo.formats.encodings import EncodingChoice
from invivo.formats.xml.tree import XmlError

_NAMESPACE = b"www.plcopen.org/xml/tc6"


class PlcStore(ProjectStore):
    """The `Store` for PLCopen XML, TwinCAT projects and loose files of Structured Text."""

    suffixes: Sequence[str] = ".xml", ".plcproj"
    text_suffixes = loose.SUFFIXES

    def holds(self, file: Path) -> bool:
        suffix = file.suffix.lower()
        if suffix in loose.SUFFIXES:
            return loose.is_structured_text(file)
        return suffix == ".plcproj" or _NAMESPACE in loose.words_of(file)

    def open(self, files: Files, file: Path) -> ProjectFile:
        from invivo.domains.plc.formats.plcopen.project_file import PlcOpenFile
        from invivo.domains.plc.formats.twincat import TwinCatFile

        if (data := files.read(file)) is None:
            raise missing(str(file))
        reader = PlcOpenFile if file.suffix.lower() == ".xml" else TwinCatFile
        try:
            return reader(files, file, data)
        except XmlError as error:
            next_step = "Export or save it again from its IDE"
            raise InvivoError(Code.BAD_FILE, f"{file} {error}", next_step) from None

    def members(self, files: Files, file: Path) -> Sequence[Path]:
        return self.open(files, file).members

    def open_project(self, files: Files, address: Address) -> OpenProject:
        if address.page or address.file.name.lower().endswith((*self.suffixes,)):
            return super().open_project(files, address)
        root = self.services.path_policy.root
        around = partial(loose.surroundings, files, root)
        encoding = EncodingChoice(fallback=self.services.config.encoding)
        return OpenProject(loose.project_in(files, root, encoding), root, around, is_loose=True)

    async def build(self, path: Path) -> Verdict | None:
        return await asyncio.to_thread(self._check, path)

    def support(self) -> Sequence[Format]:
        lacks = "graphical bodies are kept, and not read. No edited file has been opened in"
        return (
            Format("PLCopen XML", "real CODESYS and Beremiz exports", f"{lacks} an IDE"),
            Format("TwinCAT `.plcproj`", "real projects", f"{lacks} TwinCAT"),
            Format("Structured Text `.st`, `.exp`", "real libraries"),
        )

    def _check(self, path: Path) -> Verdict | None:
        suffixes = (*self.suffixes, *loose.SUFFIXES)
        candidates = files_below(path, suffixes) if path.is_dir() else [path]
        found = [x for x in candidates if x.name.lower().endswith(suffixes) and self.holds(x)]
        if not found:
            return None
        from invivo.domains.plc.documents.files.checking import verdict

        files = Draft(self.services.path_policy)
        texts = {x for x in found if x.suffix.lower() in loose.SUFFIXES}
        projects = [self.open_project(files, Address(each)) for each in found if each not in texts]
        parts: list[tuple[OpenProject, Sequence[Page]]] = [(x, x.project.pages) for x in projects]
        if texts:
            every = self.open_project(files, Address(min(texts)))
            parts.append((every, [x for x in every.project.pages if every.home / x.name in texts]))
        return verdict(parts)


def create(services: Services) -> PlcStore:
    return PlcStore(services)
