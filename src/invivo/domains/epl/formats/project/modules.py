"""Compares what a project has imported from a module with what that module's file makes public."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from invivo.domains.epl.formats.project import model as m
from invivo.domains.epl.formats.project.catalog import Position, is_library_type
from invivo.domains.epl.formats.project.declarations import KEYWORDS
from invivo.domains.epl.formats.project.lexer import is_name
from invivo.domains.epl.formats.project.model import Kind, kind_of
from invivo.domains.epl.formats.project.names import Names, name_of
from invivo.domains.epl.formats.project.pages import ProjectVersion

_TRAITS = m.BY_REFERENCE | m.OPTIONAL | m.ARRAY
_UNKNOWN = "?"


class Comparison(NamedTuple):
    """How one imported declaration compares with the module's file."""

    status: str
    name: str
    detail: str = ""


def compare(
    project: ProjectVersion, imported: Iterable[m.Item], module: ProjectVersion
) -> Iterator[Comparison]:
    theirs: dict[str, list[m.Item]] = {}
    for each in filter(_is_listed, imported):
        theirs.setdefault(_title(project.names, each).upper(), []).append(each)
    for item in filter(_is_listed, module.names.items.values()):
        title = _title(module.names, item)
        found = theirs.pop(title.upper(), []) if _is_public(module.names, item) else None
        if found is None:
            yield Comparison("not_public", title)
        elif len(found) != 1:
            status = "ambiguous_live_declaration" if found else "missing_public_declaration"
            yield Comparison(status, title)
        else:
            yield _compared(title, _shape(project, found[0]), _shape(module, item))
    # A module's private types come along where its public items need them.
    stale = (x for items in theirs.values() for x in items if is_name(x.name))
    for each in (x for x in stale if not isinstance(x, m.Struct | m.Assembly)):
        if kind_of(project.names.owner_of(each.id)) != Kind.CLASS or each.name[0] != "_":
            yield Comparison("not_in_module", _title(project.names, each))


def _compared(title: str, ours: list[str], theirs: list[str]) -> Comparison:
    differing = [pair for pair in zip(ours, theirs, strict=False) if pair[0] != pair[1]]
    detail = f"imported ({' '.join(ours)}), but the file has ({' '.join(theirs)})"
    if len(ours) != len(theirs) or any(_UNKNOWN not in pair for pair in differing):
        return Comparison("signature_mismatch", title, detail)
    if differing:
        return Comparison("metadata_incomplete", title, detail)
    return Comparison("matched", title)


def _is_listed(item: m.Item) -> bool:
    """Whether an import can list the item. It lists an assembly's methods, but not the assembly."""
    return kind_of(item.id) not in (Kind.ASSEMBLY, Kind.WINDOW_ASSEMBLY, Kind.FORM)


def _title(names: Names, item: m.Item) -> str:
    owner = names.owner_of(item.id)
    prefix = f"{names.title(owner)}." if kind_of(owner) == Kind.CLASS else ""
    return f"{KEYWORDS.get(kind_of(item.id), '')} {prefix}{name_of(item)}"


def _is_public(names: Names, item: m.Item) -> bool:
    match item:
        case m.Method():
            owner = names.items.get(item.owner)
            is_hidden = owner and kind_of(owner.id) == Kind.CLASS and not _is_public(names, owner)
            return bool(item.flags & m.METHOD_PUBLIC) and not is_hidden
        case m.Assembly():
            return bool(names.flags_of(item) & m.TYPE_PUBLIC)
        case m.Variable():
            return bool(item.flags & m.GLOBAL_PUBLIC)
        case m.Struct():
            return bool(item.flags & m.TYPE_PUBLIC)
    return bool(getattr(item, "flags", 0) & m.ITEM_PUBLIC)


def _shape(version: ProjectVersion, item: m.Item) -> list[str]:
    """What a caller depends on, word by word."""
    parts = () if isinstance(item, m.Assembly) else m.parts_of(item)
    if isinstance(item, m.Method):
        parts = item.parameters
    words = [_type(version, getattr(item, "returns", 0) or getattr(item, "type", 0))]
    for each in (x for x in parts if isinstance(x, m.Variable)):
        traits = f"/{each.flags & _TRAITS}" if each.flags & _TRAITS else ""
        traits += "".join(f"[{x}]" for x in each.bounds)
        words += [each.name or _UNKNOWN, _type(version, each.type), traits or "-"]
    return words


def _type(version: ProjectVersion, code: int) -> str:
    """A type's name that holds across projects, which order their libraries differently."""
    if is_library_type(code):
        _, position, number, _ = Position.of_type(code)
        files = [each.file for each in version.project.libraries[position : position + 1]]
        return f"{files[0]}:{number}" if files else _UNKNOWN
    item = version.names.items.get(code)
    return m.BASIC_TYPES.get(code) or ((item and item.name) or _UNKNOWN if code else "-")
