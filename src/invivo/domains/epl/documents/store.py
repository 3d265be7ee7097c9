"""`.e` and `.ec` files as pages. The format's code is imported with the first of them."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from invivo.core.errors import Code, InvivoError
from invivo.documents.draft import Draft, missing
from invivo.documents.folders import files_below, head_of
from invivo.documents.model import BuildStatus, Format, Verdict
from invivo.documents.protocols import Address, Files, NamePosition, Services, Source, Store, Text
from invivo.documents.splicing import bodies_of

if TYPE_CHECKING:
    from invivo.domains.epl.documents.language_service import EplLanguageService
    from invivo.domains.epl.documents.projects import ProjectCache
    from invivo.domains.epl.formats.project.pages import ProjectVersion


class EplStore(Store):
    """The `Store` for projects and modules of 易语言."""

    suffixes: Sequence[str] = ".e", ".ec"
    names_ignore_case = True

    def __init__(self, services: Services) -> None:
        self._services = services

    @cached_property
    def language_service(self) -> "EplLanguageService":
        from invivo.domains.epl.documents.language_service import EplLanguageService

        return EplLanguageService(self._projects, self._services.path_policy)

    def holds(self, file: Path) -> bool:
        """Goes by the first bytes, since Eiffel and embedded SQL use these suffixes too."""
        head = head_of(file)
        return head.startswith((b"CNWTEPRG", b"WTLE")) or b"\0" in head

    def pages(self, files: Files, file: Path) -> list[str]:
        return self._projects.open(files, file).pages

    def read(self, files: Files, address: Address) -> Text | None:
        from invivo.domains.epl.formats.project.pages import text_of

        if (rows := self._projects.open(files, address.file).rows(address.page)) is None:
            return None
        return Text(text_of(rows), unsearched="damaged code" if any(x.damage for x in rows) else "")

    def write(self, files: Files, address: Address, content: str) -> Address:
        from invivo.domains.epl.documents import page_edits

        with page_edits.edit_errors(address, old := self._projects.open(files, address.file)):
            new, page = page_edits.write(old, address.page, bodies_of(content))
        self._save(files, address.file, new)
        return address._replace(page=page)

    def move(self, files: Files, address: Address, to: Address) -> None:
        from invivo.domains.epl.documents import page_edits

        if to.file != address.file:
            what = "a page moves only within its project"
            raise InvivoError(Code.UNSUPPORTED, what, "`write` the new one, and `remove` this")
        self._change(files, address, lambda old: page_edits.move(old, address.page, to.page))

    def remove(self, files: Files, address: Address) -> None:
        from invivo.domains.epl.documents import page_edits

        self._change(files, address, lambda old: page_edits.remove(old, address.page))

    def rename(
        self, files: Files, source: Source, position: NamePosition, to: str
    ) -> Mapping[Address, Address]:
        from invivo.domains.epl.documents.language_service import OpenPage

        opened = OpenPage(self._projects, files, source)
        old, new = opened.version, opened.renamed(position, to).version
        self._save(files, source.address.file, new)
        pages = dict(zip(old.own_pages, new.own_pages, strict=True))
        whole, dot, name = source.address.page.rpartition(".")
        if dot:
            same = f"{pages[whole]}.{name}"
            pages[source.address.page] = same if new.part(same) else f"{pages[whole]}.{to}"
        return {opened.address(x): opened.address(y) for x, y in pages.items()}

    async def build(self, path: Path) -> Verdict | None:
        if not (file := await asyncio.to_thread(self._project_at, path)):
            return None
        from invivo.domains.epl.documents import checking, compilers

        def checked() -> "tuple[Verdict, ProjectVersion]":
            version = self._projects.open(Draft(self._services.path_policy), file)
            libraries = self._projects.libraries(file, version.project)
            return checking.verdict(version, file, libraries), version

        own, version = await asyncio.to_thread(checked)
        real = await compilers.build(self._services.shared, file, version.project.target)
        if real and real.status is BuildStatus.FAILED:
            # The compiler's messages have no line of a page, and these have.
            diagnostics = (*real.diagnostics, *own.diagnostics)
            return Verdict(real.status, real.about, diagnostics, real.notes)
        return real or own

    def support(self) -> Sequence[Format]:
        tested = "real projects and modules; libraries, compilers and IDE as stand-ins under Wine"
        lacks = (
            "No file of invivo's has been opened in the real IDE. That IDE is needed for unsaved "
            "state, its debugger's variables and call stack, and the properties of controls"
        )
        return (Format("易语言 `.e`, `.ec`", tested, lacks),)

    @property
    def _projects(self) -> "ProjectCache":
        from invivo.domains.epl.documents.projects import ProjectCache

        return self._services.shared.get(ProjectCache)

    def _project_at(self, path: Path) -> Path | None:
        if not path.is_dir():
            return path if path.suffix.lower() in self.suffixes and self.holds(path) else None
        found = list(filter(self.holds, files_below(path, [".e"])))
        if found[1:]:
            names = ", ".join(map(self._services.path_policy.name, found[:10]))
            what = "there is more than one project"
            raise InvivoError(Code.BAD_ARGUMENTS, what, f"Give `path`: {names}")
        return self._services.path_policy.real(str(found[0])) if found else None

    def _change(
        self, files: Files, address: Address, change: "Callable[[ProjectVersion], ProjectVersion]"
    ) -> None:
        from invivo.domains.epl.documents.page_edits import edit_errors

        if (old := self._projects.open(files, address.file)).rows(address.page) is None:
            raise missing(str(address))
        with edit_errors(address, old):
            self._save(files, address.file, change(old))

    def check_change(self, file: Path) -> None:
        from invivo.domains.epl.documents.ides import refuse_if_open

        refuse_if_open(file)

    def _save(self, files: Files, file: Path, version: "ProjectVersion") -> None:
        self.check_change(file)
        self._projects.save(files, file, version)


def create(services: Services) -> EplStore:
    return EplStore(services)
