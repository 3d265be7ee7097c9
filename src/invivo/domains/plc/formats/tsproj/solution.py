"""Finds a PLC project's variables in the `.tsproj`, `.tspproj` and `.xti` files of its solution."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePosixPath

from invivo.core.errors import InvivoError
from invivo.domains.plc.formats.st.links import Form, Link, as_path
from invivo.domains.plc.formats.st.project_file import Disk, Workspace
from invivo.domains.plc.formats.st.slots import XmlFile
from invivo.formats.xml.tree import Element, XmlError, decoded, parse

_SOLUTIONS = ".tsproj", ".tspproj"
_PARTS = ".xti"
_SCOPES = ".tcscopex", ".tcscope"
SUFFIXES = (*_SOLUTIONS, _PARTS, *_SCOPES)
_ROOT = re.compile(r"TI[A-Z]{2}")
_NAMES_A_PROJECT = re.compile("PrjFilePath")
_parse = lru_cache(maxsize=32)(parse)


class Reader:
    """Parses the XML files that have some text. `unread` says what is wrong with the others."""

    def __init__(self, disk: Disk, workspace: Workspace) -> None:
        self._disk, self._workspace = disk, workspace
        self.unread: dict[Path, str] = {}

    def with_text(self, path: Path, wanted: re.Pattern[str]) -> XmlFile | None:
        try:
            if (data := self._disk.read(path)) is None:
                raise XmlError("is missing")
            if wanted.search(decoded(data)[0]):
                return XmlFile(path, self._workspace.name(path), _parse(data))
        except XmlError as error:
            self.unread[path] = str(error)
        except (InvivoError, OSError):
            self.unread[path] = "cannot be read"
        return None


class Solutions:
    """The solutions of a workspace. `files` are all in it that have one of `SUFFIXES`."""

    def __init__(self, disk: Disk, workspace: Workspace, files: Sequence[Path]) -> None:
        self._disk, self._workspace, self._files = disk, workspace, files
        self._tops = [each for each in files if each.suffix.lower() in _SOLUTIONS]
        self._folders = {each.parent for each in self._tops}
        self._parts = [each for each in files if each.suffix.lower() == _PARTS]
        reader = Reader(disk, workspace)
        found = (reader.with_text(x, _NAMES_A_PROJECT) for x in (*self._tops, *self._parts))
        elements = ((x, each) for x in filter(None, found) for each in x.document.root.walk())
        self._entries = [(file, each) for file, each in elements if each.get("PrjFilePath")]

    def names_of(self, project: Path) -> set[str]:
        """The names that a project's solutions give it, in upper case."""
        found = {_name_of(*each) for each in self._entries if _is_entry_of(project, *each)}
        return found or {project.stem.upper()}

    def are_together(self, project: Path, other: Path) -> bool:
        homes = [
            {self._folder_of(x.path) for x, entry in self._entries if _is_entry_of(each, x, entry)}
            for each in (project, other)
        ]
        return not all(homes) or not homes[0].isdisjoint(homes[1])

    def links(self, project: Path, word: re.Pattern[str]) -> Iterator[Link]:
        entries = [each for each in self._entries if _is_entry_of(project, *each)]
        reader = Reader(self._disk, self._workspace)
        for home, entry in entries:
            names = {_name_of(home, entry), *(x.text.upper() for x in entry.all("Instance/Name"))}
            folder = self._folder_of(home.path)
            for file in filter(None, (reader.with_text(x, word) for x in self._files_with(home))):
                yield from _mappings(file, names, file.path == home.path)
                yield from _types(file, entry, [x for _, x in self._entries if x is not entry])
            yield from _variables(home, entry)
            yield from self._recordings(reader, word, folder, entry.get("AmsPort"))
        for path in () if entries else self._files_above(project):
            if above := reader.with_text(path, word):
                yield from _mappings(above, {project.stem.upper()}, False)
        for path, why in reader.unread.items():
            yield Link(f"it {why}", self._workspace.name(path), 0, "", Form.UNREAD_IO)
        for name in () if entries else self._outside(project):
            yield Link("it is outside the workspace", name, 0, "", Form.UNREAD_IO)

    def _files_with(self, home: XmlFile) -> list[Path]:
        """The files of the solution that has this one."""
        folder = self._folder_of(home.path)
        tops = [each for each in self._tops if each.parent == folder]
        parts = [each for each in self._parts if self._folder_of(each) == folder]
        return [*([home.path] if home.path in tops else tops), *parts]

    def _files_above(self, project: Path) -> list[Path]:
        """The solution files around a project, which may have its name without giving its path."""
        name = project.stem.upper()
        taken = {self._folder_of(x.path) for x, y in self._entries if _name_of(x, y) == name}
        homes = ((each, self._folder_of(each)) for each in (*self._tops, *self._parts))
        return [x for x, folder in homes if folder in project.parents and folder not in taken]

    def _folder_of(self, file: Path) -> Path:
        return next((x for x in file.parents if x in self._folders), self._workspace.root)

    def _outside(self, project: Path) -> list[str]:
        """The solutions in the folder above the workspace. Only their names are looked at."""
        if project.parent == self._workspace.root:
            with suppress(OSError):
                names = sorted(os.listdir(project.parent.parent))
                return [f"../{each}" for each in names if each.lower().endswith(_SOLUTIONS)]
        return []

    def _recordings(
        self, reader: Reader, word: re.Pattern[str], folder: Path, port: str
    ) -> Iterator[Link]:
        """The channels of measurement projects, which lie beside a solution and go by port."""
        scopes = (each for each in self._files if each.suffix.lower() in _SCOPES)
        near = (each for each in scopes if folder.parent in each.parents)
        is_alone = sum(folder.parent in each.parents for each in self._folders) <= 1
        for file in filter(None, (reader.with_text(each, word) for each in near)):
            for each in (x for x in file.document.root.walk() if x.tag == "SymbolName"):
                target = each.parent.first("TargetPort") if each.parent else None
                if not target or not port or target.text.strip() == port:
                    form = Form.PATH if is_alone or folder in file.path.parents else Form.FIXED
                    yield file.link("scope channel", each, "", each.text, form)


def as_windows_finds(folder: Path, relative: PurePosixPath) -> Path:
    """Resolves a path in any case, as Windows did when the project was saved."""
    for part in relative.parts:
        names = os.listdir(folder) if folder.is_dir() and not (folder / part).exists() else ()
        folder /= next((each for each in names if each.lower() == part.lower()), part)
    return Path(os.path.normpath(folder))


def _is_entry_of(project: Path, file: XmlFile, entry: Element) -> bool:
    """Whether an entry names `project`, from its own file or, in an `.xti`, from the solution."""
    relative = PurePosixPath(entry.get("PrjFilePath").replace("\\", "/"))
    if relative.name.lower() != project.name.lower():
        return False
    found = (as_windows_finds(each, relative) for each in file.path.parents)
    first = next((each for each in found if each.exists()), None)
    if first:
        return first.samefile(project)
    # It is a path of another machine.
    return file.path.parent in project.parents


def _name_of(file: XmlFile, entry: Element) -> str:
    name = entry.get("Name")
    return (file.path.stem if name in ("", "__FILENAME__") else name).upper()


def _mappings(file: XmlFile, names: set[str], is_home: bool) -> Iterator[Link]:
    """The project's own ends of I/O links. A terminal's end can have a variable's name too."""
    for link in (each for each in file.document.root.walk() if each.tag == "Link"):
        owners: dict[str, Element] = {}
        above = link.parent
        while above:
            owners.setdefault(above.tag, above)
            above = above.parent
        for side in "AB":
            owner, value = owners.get(f"Owner{side}"), link.get(f"Var{side}")
            is_own_file = is_home and side == "A" and file.path.suffix.lower() == _PARTS
            if owner and value and _is_ours(owner, names, is_own_file):
                yield file.link("I/O link", link, f"Var{side}", as_path(value))


def _is_ours(owner: Element, names: set[str], is_own_file: bool) -> bool:
    parts = "^".join(filter(None, (owner.get("Prefix"), owner.get("Name")))).upper().split("^")
    if _ROOT.fullmatch(parts[0]):
        return parts[0] == "TIPC" and parts[1:2] != [] and parts[1] in names
    return is_own_file or parts[0] in names or parts[0].removesuffix(" INSTANCE") in names


def _variables(file: XmlFile, entry: Element) -> Iterator[Link]:
    def below(variable: Element, base: str) -> Iterator[Link]:
        for name in variable.all("Name"):
            is_whole = not base or name.text.upper().startswith(base.upper())
            link = file.link("instance symbol", name, "", name.text)
            yield link if is_whole else link._replace(base=base)
            path = name.text if is_whole else f"{base}.{name.text}".replace(".[", "[")
            yield from (x for each in variable.all("SubVar") for x in below(each, path))
        for each in filter(_is_own_type, variable.all("Type")):
            yield file.link("instance symbol", each, "", each.text)

    for each in entry.walk():
        above = each.parent.tag if each.parent else ""
        if each.tag == "Var":
            yield from below(each, "")
        elif each.tag != "Comment" and above not in ("Var", "SubVar") and not each.children:
            # Such as the symbols that the solution gives a first value.
            yield file.link("instance symbol", each, "", each.text, Form.PROSE)


def _types(file: XmlFile, entry: Element, others: Sequence[Element]) -> Iterator[Link]:
    """The links in the solution's copies of the types of inputs and outputs.

    One that another project uses too is left, and TwinCAT adds the new one at the next build.
    """
    copies = {x.text: x for x in file.document.root.all("DataTypes/DataType/Name")}
    own = _used_types(entry, copies) - {x for each in others for x in _used_types(each, copies)}
    for name in (copies[each] for each in sorted(own)):
        assert name.parent
        for each in (name, *_parts_of(name.parent)):
            yield file.link("copy of a type", each, "", each.text)
        for each in (*name.parent.all("SubItem/Name"), *name.parent.all("EnumInfo/Text")):
            yield file.link("copy of a type", each, "", each.text)._replace(base=name.text)


def _used_types(entry: Element, copies: dict[str, Element]) -> set[str]:
    found: set[str] = set()
    waiting = list(filter(_is_own_type, entry.all("Instance/Vars/Var/Type")))
    while waiting:
        name = copies.get(waiting.pop().text)
        if name and name.parent and name.text not in found and _is_own_type(name):
            found.add(name.text)
            waiting += _parts_of(name.parent)
    return found


def _parts_of(copy: Element) -> list[Element]:
    paths = "SubItem/Type", "BaseType", "ExtendsType"
    return [each for path in paths for each in copy.all(path) if _is_own_type(each)]


def _is_own_type(name: Element) -> bool:
    return not name.get("Namespace")
