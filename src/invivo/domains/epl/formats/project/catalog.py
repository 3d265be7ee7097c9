"""The names of what a project's support libraries declare. A project stores only positions."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from invivo.domains.epl.formats.fne import model as fne
from invivo.domains.epl.formats.project import core
from invivo.domains.epl.formats.project.model import MENU_TYPE, WINDOW_TYPE

_NUMBERED = re.compile(r"_Lib(\d{1,3})(Cmd|Const|Type)(\d{1,4})(?:Mem(\d{1,4}))?", re.IGNORECASE)


class Position(NamedTuple):
    """Identifies a library's item. `kind` is Cmd, Const or Type. All numbers count from 0."""

    kind: str
    library: int
    number: int
    member: int | None = None

    def __str__(self) -> str:
        member = "" if self.member is None else f"Mem{self.member}"
        return f"_Lib{self.library}{self.kind}{self.number}{member}"

    @property
    def type_code(self) -> int:
        return self.library + 1 << 16 | self.number + 1

    @classmethod
    def of_type(cls, code: int, member: int | None = None) -> "Position":
        return cls("Type", (code >> 16) - 1, (code & 0xFFFF) - 1, member)


def is_library_type(code: int) -> bool:
    return 0x10000 < code < 1 << 24


class Catalog:
    """Names the items of a project's libraries. `found` has None for a library with no file."""

    def __init__(self, found: Sequence[fne.Library | None]) -> None:
        self.found = tuple(found)
        self.missing = {at for at, each in enumerate(found) if not each}
        self.libraries = tuple(x or (None if at else core.built_in()) for at, x in enumerate(found))

    def numbered(self, name: str) -> Position | None:
        if not (match := _NUMBERED.fullmatch(name)) or int(match[1]) >= len(self.libraries):
            return None
        member = int(match[4]) if match[4] else None
        return Position(match[2].capitalize(), int(match[1]), int(match[3]), member)

    def named(self, kind: str, name: str) -> list[Position]:
        found = self.numbered(name)
        if found and found.kind == kind and found.member is None:
            return [found]
        return self._by_name.get((kind, name.upper()), [])

    def name_of(self, position: Position) -> str:
        """The item's name, or "" if it is not known."""
        library = self._library(position.library)
        if position.member is not None:
            part = self.part(position.type_code, position.member)
            return part.name if part else ""
        items = _listed(library, position.kind) if library else ()
        return items[position.number].name if 0 <= position.number < len(items) else ""

    def command(self, library: int, number: int) -> fne.Command | None:
        found = self._library(library)
        return found.commands[number] if found and number < len(found.commands) else None

    def type(self, code: int) -> fne.DataType | None:
        _, library, number, _ = Position.of_type(code)
        found = self._library(library) if is_library_type(code) else None
        return found.types[number] if found and 0 <= number < len(found.types) else None

    def parts(self, code: int) -> Sequence[fne.Property | fne.LibraryField]:
        found = self.type(code)
        return found.properties or found.members if found else ()

    def part(self, code: int, number: int) -> fne.Property | fne.LibraryField | None:
        parts = self.parts(code)
        return parts[number] if 0 <= number < len(parts) else None

    def methods(self, code: int, name: str, is_control: bool = False) -> list[Position]:
        """The methods of a type with this name. A control also has those of a window."""
        found, library = self.type(code), (code >> 16) - 1
        positions = (Position("Cmd", library, each) for each in (found.methods if found else ()))
        own = [each for each in positions if self.name_of(each).upper() == name.upper()]
        inherits = code != WINDOW_TYPE and (is_control or (found and found.is_control))
        return own or (self.methods(WINDOW_TYPE, name) if inherits else [])

    def events(self, code: int) -> dict[int, str]:
        found = self.type(code)
        own = {each.number: each.name for each in found.events} if found else {}
        return own if code == MENU_TYPE else core.COMMON_EVENTS | own

    def project_type(self, library: int, code: int) -> int:
        """Converts a type code in a library's own tables to the project's."""
        if not self._library(library):
            return 0
        return code | (library + 1) << 16 if 0 < code <= 0xFFFF else code

    def _library(self, position: int) -> fne.Library | None:
        return self.libraries[position] if 0 <= position < len(self.libraries) else None

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], list[Position]]:
        found = defaultdict(list)
        for at, library in enumerate(self.libraries):
            for kind in ("Cmd", "Const", "Type"):
                for each in _listed(library, kind) if library else ():
                    if not (isinstance(each, fne.Command) and (each.is_member or each.is_unusable)):
                        found[kind, each.name.upper()].append(Position(kind, at, each.number))
        return dict(found)


def _listed(library: fne.Library, kind: str) -> Sequence[fne.Entry]:
    if kind == "Cmd":
        return library.commands
    return library.constants if kind == "Const" else library.types
