"""Renames and moves an item. Code refers to it by id, so most of that code stays as it is."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from invivo.domains.epl.formats.project import analysis, fixed_names, fixups
from invivo.domains.epl.formats.project import model as m
from invivo.domains.epl.formats.project.analysis import Mention
from invivo.domains.epl.formats.project.editing import check_encoding, refuse_a_clash, write_page
from invivo.domains.epl.formats.project.lexer import TextError
from invivo.domains.epl.formats.project.model import Kind, kind_of
from invivo.domains.epl.formats.project.names import Names, by_id, name_of
from invivo.domains.epl.formats.project.pages import ProjectVersion
from invivo.domains.epl.formats.project.records import require_name

_FIELDS = "assemblies", "methods", "globals", "structs", "dlls", "constants"
_PARTS = "variables", "parameters", "locals", "members"


class Renaming(NamedTuple):
    """The version after a rename, and the places that named the item before it."""

    version: ProjectVersion
    mentions: Sequence[Mention]


def rename(version: ProjectVersion, number: int, to: str) -> Renaming:
    """Renames an item, and checks that every page reads as before but for that name."""
    require_name(to)
    check_encoding([to], version.project.encoding)
    owner, item = _find(version, number)
    names = version.names
    if names.is_imported(owner.id) or isinstance(owner, m.Form):
        raise TextError(f"`{name_of(item)}` belongs to a module or a window", 0, "Use the IDE")
    siblings = () if owner is item else m.parts_of(owner)
    if any(each.id != number and each.name.upper() == to.upper() for each in siblings):
        raise TextError(f"{name_of(owner)} already has a `{to}`", 0, "Choose another name")
    if isinstance(item, m.Method):
        fixed_names.require_free(version, item, to)
    fixed_names.require_all_bound(version, owner, item)
    found = list(analysis.mentions(version, number, name_of(item), by_id(number)))
    wanted = _expected(version, found, to)
    project = _renamed(version.project, number, to)
    new = ProjectVersion(project, Names(project, names.catalog))
    refuse_a_clash(new.names, number)
    new = _rebound(new, number)
    # Lines that are stored by name do not follow by themselves.
    by_name = {page for page, *_ in found if _has_loose_lines(version, page, name_of(item))}
    for at, (page, lines) in enumerate(zip(version.own_pages, wanted, strict=True)):
        if page in by_name and _lines(new, new.own_pages[at]) != lines:
            new = write_page(new, new.own_pages[at], lines)
    for page, lines in zip(new.own_pages, wanted, strict=True):
        _require_the_same(_lines(new, page), lines, page, f"with the name `{to}`")
    return Renaming(new, found)


def move_method(version: ProjectVersion, method: m.Method, to: m.Assembly) -> ProjectVersion:
    project = version.project
    is_bound = any(each.method == method.id for each in project.bindings)
    if is_bound or Kind.CLASS in (kind_of(method.owner), kind_of(to.id)):
        raise TextError("a handler and a class's method cannot move", 0, "`write` a new one")
    moved = method._replace(owner=to.id)
    lists = {x.id: [each for each in x.methods if each != method.id] for x in project.assemblies}
    lists[to.id].append(method.id)
    project = project._replace(
        methods=tuple(moved if each.id == method.id else each for each in project.methods),
        assemblies=tuple(x._replace(methods=tuple(lists[x.id])) for x in project.assemblies),
    )
    project = fixups.with_editor_state(project, [method.id], ())
    new = ProjectVersion(project, Names(project, version.names.catalog))
    texts = ([row.text for row in x.method_rows(y)] for x, y in ((new, moved), (version, method)))
    _require_the_same(next(texts), next(texts), name_of(method), f"in {name_of(to)}")
    return new


def _find(version: ProjectVersion, number: int) -> tuple[m.Item, m.Item]:
    """The top-level item that is or holds item `number`, and that item."""
    for owner in m.top_items(version.project):
        for each in (x for x in (owner, *m.parts_of(owner)) if x.id == number):
            return owner, each
    raise TextError("that is not declared in the project", 0, "Rename one of its own items")


def _expected(version: ProjectVersion, found: Sequence[Mention], to: str) -> list[list[str]]:
    pages = {page: _lines(version, page) for page in version.own_pages}
    for page, row, token in sorted(found, key=lambda each: -each.token.start):
        line = pages[page][row]
        pages[page][row] = line[: token.start] + to + line[token.start + len(token.text) :]
    return list(pages.values())


def _renamed(project: m.Project, number: int, to: str) -> m.Project:
    def renamed(item: Any) -> Any:
        if item.id == number and isinstance(item, m.Dll):
            # Without an entry, the command's own name is looked up in the DLL.
            return item._replace(name=to, entry=item.entry or item.name)
        if item.id == number:
            return item._replace(name=to)
        fields = (x for x in _PARTS if any(each.id == number for each in getattr(item, x, ())))
        return item._replace(**{x: tuple(map(renamed, getattr(item, x))) for x in fields})

    changes: dict[str, Any] = {x: tuple(map(renamed, getattr(project, x))) for x in _FIELDS}
    return project._replace(**changes)


def _rebound(version: ProjectVersion, number: int) -> ProjectVersion:
    method, project = version.names.items.get(number), version.project
    if not isinstance(method, m.Method):
        return version
    others = [each for each in project.bindings if each.method != number]
    if len(others) < len(project.bindings) or not (new := fixups.binding_of(version.names, method)):
        return version
    return ProjectVersion(project._replace(bindings=(*others, new)), version.names)


def _has_loose_lines(version: ProjectVersion, page: str, name: str) -> bool:
    is_stale = name.upper() in map(str.upper, version.names.deleted.values())
    rows = version.rows(page) or ()
    return is_stale or any(x.code and x.code.call and x.code.call.text for x in rows)


def _lines(version: ProjectVersion, page: str) -> list[str]:
    return [each.text for each in version.rows(page) or ()]


def _require_the_same(found: Sequence[str], wanted: Sequence[str], page: str, how: str) -> None:
    """Raises if a name now prints as a number.

    The lines may differ otherwise: a disabled one follows a rename, and a recompiled one can gain
    commas.
    """
    for at, (one, other) in enumerate(zip(found, wanted, strict=True), 1):
        if one.count("_Id") + one.count("_Lib") > other.count("_Id") + other.count("_Lib"):
            problem = f"{how}, line {at} of {page} would mean something else"
            raise TextError(problem, 0, "Choose another")
