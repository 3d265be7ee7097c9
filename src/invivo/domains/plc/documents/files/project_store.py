"""The base of the PLC stores: how pages of Structured Text are written, moved and renamed."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip, count
from invivo.documents.draft import missing
from invivo.documents.folders import files_below
from invivo.documents.protocols import Address, Files, NamePosition, Services, Source, Store, Text
from invivo.domains.plc.formats.st.links import Surroundings
from invivo.domains.plc.formats.st.pages import DIVIDER, Kind, Page, Project, header, join, split
from invivo.domains.plc.formats.st.project_file import (
    ProjectFile,
    Workspace,
    bad_text,
    last_name,
    owner_of,
)
from invivo.formats.xml.tree import XmlError

if TYPE_CHECKING:
    from invivo.domains.plc.documents.files.language_service import StLanguageService
    from invivo.domains.plc.formats.st.renaming import Renaming

_POUS = {Kind.PROGRAM, Kind.FUNCTION_BLOCK, Kind.FUNCTION}
_BLOCKS = Kind.PROGRAM, Kind.FUNCTION_BLOCK
_OWNERS = {
    Kind.METHOD: (*_BLOCKS, Kind.INTERFACE),
    Kind.PROPERTY: (*_BLOCKS, Kind.INTERFACE, Kind.GLOBALS),
    Kind.ACTION: _BLOCKS,
    Kind.TRANSITION: _BLOCKS,
    Kind.ACCESSOR: (Kind.PROPERTY,),
}
_STARTS = "PROGRAM, FUNCTION_BLOCK, FUNCTION, INTERFACE, METHOD, PROPERTY, ACTION, TYPE, VAR_GLOBAL"
_NOT_IN_FOLDERS = set('\\:*?"<>|#')


class OpenProject(NamedTuple):
    """A project with its location.

    `home` is its file, or the folder that loose files are named from. `around` finds the mentions
    of some names outside the pages.
    """

    project: Project
    home: Path
    around: Callable[[Sequence[str]], Surroundings]
    is_loose: bool = False

    def address(self, name: str) -> Address:
        return Address(self.home / name) if self.is_loose else Address(self.home, name)

    def name(self, address: Address) -> str:
        return address.page or address.file.relative_to(self.home).as_posix()


class ProjectStore(Store):
    """The store of any format whose pages are Structured Text."""

    names_ignore_case = True

    def __init__(self, services: Services) -> None:
        self.services = services
        # A search reads every page through the same `Files`.
        self._read: WeakKeyDictionary[Files, dict[Path, dict[str, Page]]] = WeakKeyDictionary()

    @abstractmethod
    def open(self, files: Files, file: Path) -> ProjectFile: ...

    @cached_property
    def language_service(self) -> "StLanguageService":
        from invivo.domains.plc.documents.files.language_service import StLanguageService

        return StLanguageService(self.open_project, self.services.path_policy)

    def open_project(self, files: Files, address: Address) -> OpenProject:
        project_file = self.open(files, address.file)
        root = self.services.path_policy.root
        workspace = Workspace(root, partial(files_below, root))
        around = partial(project_file.surroundings, workspace=workspace)
        return OpenProject(project_file.project, address.file, around)

    def pages(self, files: Files, file: Path) -> list[str]:
        return list(self._pages(files, file))

    def read(self, files: Files, address: Address) -> Text | None:
        page = self._pages(files, address.file).get(address.page)
        return Text(page.text, unsearched=page.unread) if page else None

    def write(self, files: Files, address: Address, content: str) -> Address | None:
        name = address.page
        kind, declared = header(content)
        if not (page := self._pages(files, address.file).get(name)):
            self._create(files, address, content)
            return None
        has_code = (split(content).implementation or "").strip()
        if page.unread and has_code:
            what = f"{address} has {page.unread}, which is no text, so nothing was written"
            raise InvivoError(Code.UNSUPPORTED, what, "Change only its declaration")
        was, had = header(page.text)
        if kind and was and kind is not was and not {kind, was} <= _POUS:
            raise bad_text(1, f"a {was.noun} cannot become a {kind.noun}", "`write` a new page")
        if has_code and DIVIDER not in page.text and not page.unread:
            raise bad_text(1, f"{name} has only a declaration", "Leave the code out")
        if not (declared and had) or declared.text in (had.text, last_name(name)):
            self._rewrite(files, address, {name: content})
            return None
        to = address._replace(page=name.removesuffix(last_name(name)) + declared.text)
        self._check_place(files, to, page.kind or Kind.PROGRAM, name)
        # The text is stored under the old name first, so that one rename takes in all the uses.
        parts = split(content, DIVIDER in page.text)
        page = page._replace(text=join(parts.declaration, parts.implementation))
        opened = self.open_project(files, address)
        text = self.language_service.with_old_name(opened, page, had.text)
        self._rewrite(files, address, {name: text})
        self.move(files, address, to)
        return to

    def move(self, files: Files, address: Address, to: Address) -> None:
        page = self._existing(files, address)
        if to.file != address.file:
            what = "a page moves only within its project"
            raise InvivoError(Code.UNSUPPORTED, what, "`write` the new one, and `remove` this")
        self._check_place(files, to, page.kind or Kind.PROGRAM, address.page)
        old, new = address.page, to.page
        application = self.open(files, address.file).application_of(new)
        if (owner_of(old), page.application) == (owner_of(new), application):
            self._rename_page(files, address, new)
            return
        arrived = to._replace(page=new.removesuffix(last_name(new)) + last_name(old))
        if arrived == to:
            self._reparent(files, address, to)
        elif arrived.page.upper() in map(str.upper, self._pages(files, address.file)):
            renamed = address._replace(page=old.removesuffix(last_name(old)) + last_name(new))
            self._rename_page(files, address, renamed.page)
            self._reparent(files, renamed, to)
        else:
            self._reparent(files, address, arrived)
            self._rename_page(files, arrived, new)

    def remove(self, files: Files, address: Address) -> None:
        self._existing(files, address)
        with self._changing(files, address) as project_file:
            project_file.remove(address.page)

    def rename(
        self, files: Files, source: Source, position: NamePosition, to: str
    ) -> Mapping[Address, Address] | None:
        if not source.address.page:
            return None
        opened = self.open_project(files, source.address)
        renaming = self.language_service.renamed(opened, source, position, to)
        self._apply(files, source.address, renaming, to)
        return {opened.address(x): opened.address(renaming.moved(x)) for x in renaming.texts}

    def _rename_page(self, files: Files, address: Address, new: str) -> None:
        """Renames a page or moves it to another folder, under the same owner and application."""
        if last_name(new) == last_name(address.page):
            self._move(files, address, new)
            return
        opened = self.open_project(files, address)
        renaming = self.language_service.page_renamed(opened, address.page, last_name(new))
        moves = renaming.moves | {address.page: new}
        if others := [each for each in renaming.texts if each != address.page]:
            files.notes.append(f"also renamed in {count(len(others), 'page')}: {', '.join(others)}")
        self._apply(files, address, renaming._replace(moves=moves), last_name(new))

    def _reparent(self, files: Files, address: Address, to: Address) -> None:
        """Moves a page to another owner or application, under the same name."""
        before = self.open_project(files, address)
        around = before.around([last_name(address.page)])
        self._move(files, address, to.page)
        after = self.open_project(files, to)
        self.language_service.prove_move(before, after, address.page, to.page, around)

    def _apply(self, files: Files, address: Address, renaming: "Renaming", to: str) -> None:
        with self._changing(files, address) as project_file:
            project_file.relink(renaming.edits, to)
        files.notes += renaming.notes
        self._rewrite(files, address, renaming.texts)
        for name, new_name in renaming.moves.items():
            self._move(files, address._replace(page=name), new_name)

    def _rewrite(self, files: Files, address: Address, texts: Mapping[str, str]) -> None:
        with self._changing(files, address) as project_file:
            project_file.rewrite(texts)

    def _move(self, files: Files, address: Address, to: str) -> None:
        with self._changing(files, address) as project_file:
            project_file.move(address.page, to)

    def _create(self, files: Files, address: Address, content: str) -> None:
        own_name = last_name(address.page)
        kind, declared = header(content)
        owner = self._pages(files, address.file).get(owner_of(address.page))
        if owner and owner.kind is Kind.PROPERTY:
            kind = Kind.ACCESSOR
        elif kind is None:
            raise bad_text(1, "a page starts with its declaration", f"Start with one of {_STARTS}")
        elif kind is not Kind.GLOBALS and (declared is None or declared.text != own_name):
            raise bad_text(1, f"the {kind.noun} is not named {own_name}", "Name it as its page is")
        self._check_place(files, address, kind)
        with self._changing(files, address) as project_file:
            project_file.create(address.page, kind, content)

    def _check_place(self, files: Files, address: Address, kind: Kind, leaving: str = "") -> None:
        from invivo.domains.plc.formats.st.renaming import require_name

        name, pages = address.page, self._pages(files, address.file)
        require_name(last_name(name))
        for folder in name.split("/")[:-1]:
            if not folder.strip(". ") or _NOT_IN_FOLDERS & set(folder) or not folder.isprintable():
                what = f"`{clip(folder, 60)}` cannot name a folder"
                raise InvivoError(Code.BAD_ARGUMENTS, what, "Write FILE#Folder/Name")
        if owner_of(name) and owner_of(name) not in pages:
            raise missing(str(address._replace(page=owner_of(name))))
        owner = pages[owner_of(name)].kind if owner_of(name) else None
        if owner not in _OWNERS.get(kind, (None,)):
            what = f"a {kind.noun} cannot be " + (f"in a {owner.noun}" if owner else "on its own")
            raise InvivoError(Code.BAD_ARGUMENTS, what, "A member is written FILE#Owner.Name")
        if kind is Kind.ACCESSOR and (leaving or last_name(name) not in ("Get", "Set")):
            what = "a property has only the pages Get and Set"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "`write` or `remove` one of them")
        place = self.open(files, address.file).application_of(name), _path_key(name)
        for each in pages.values():
            is_leaving = each.name == leaving != name
            if (each.application, _path_key(each.name)) == place and not is_leaving:
                what = f"{address._replace(page=each.name)} exists"
                raise InvivoError(Code.BAD_ARGUMENTS, what, "Use that page, or another name")

    def _existing(self, files: Files, address: Address) -> Page:
        if page := self._pages(files, address.file).get(address.page):
            return page
        raise missing(str(address))

    def _pages(self, files: Files, file: Path) -> dict[str, Page]:
        known = self._read.setdefault(files, {})
        if file not in known:
            known[file] = {each.name: each for each in self.open(files, file).project.pages}
        return known[file]

    @contextmanager
    def _changing(self, files: Files, address: Address) -> Iterator[ProjectFile]:
        self._read.pop(files, None)
        try:
            yield self.open(files, address.file)
        except XmlError as error:
            what = f"{address.file} {error}, so nothing was written"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "In a string, write it with `$`") from None


def _path_key(name: str) -> str:
    return name.rpartition("/")[2].upper()
