"""Writes, removes and moves pages. Each edit returns a new version, or raises a `TextError`."""

from collections.abc import Iterator
from contextlib import contextmanager

from invivo.core.errors import Code, InvivoError
from invivo.documents.protocols import Address
from invivo.domains.epl.formats.project import editing, renaming
from invivo.domains.epl.formats.project import model as m
from invivo.domains.epl.formats.project.declarations import ASSEMBLY, outline
from invivo.domains.epl.formats.project.lexer import TextError
from invivo.domains.epl.formats.project.names import name_of
from invivo.domains.epl.formats.project.pages import TABLES, ProjectVersion


@contextmanager
def edit_errors(address: Address, version: ProjectVersion) -> Iterator[None]:
    """Refuses to edit a compiled module, and turns a `TextError` into an `InvivoError`."""
    if version.project.is_compiled:
        what = f"{address.file} is a compiled module"
        raise InvivoError(Code.UNSUPPORTED, what, "Change its source, and compile that")
    try:
        yield
    except TextError as error:
        place = f"{address}:{error.line}: " if error.line else ""
        what = f"{place}{error}, so nothing was written"
        raise InvivoError(Code.BAD_ARGUMENTS, what, error.next_step) from None


def write(version: ProjectVersion, page: str, lines: list[str]) -> tuple[ProjectVersion, str]:
    """Returns the new version and the page's name, which a new header can change."""
    whole, dot, name = page.rpartition(".")
    declared = outline(lines)
    if page in version.own_pages:
        at, assembly = version.own_pages.index(page), version.assemblies.get(page)
        if assembly and declared and declared[0].keyword == ASSEMBLY:
            version = _with_name(version, assembly, declared[0].name)
        new = editing.write_page(version, version.own_pages[at], lines)
        return new, new.own_pages[at]
    if "/" in page and whole not in TABLES:
        raise TextError(f"{page} can only be changed in the IDE", 0, "Edit an assembly or a table")
    if dot and whole not in version.own_pages:
        raise TextError(f"there is no page {whole}", 0, "`read` on the file lists its pages")
    if not declared or (declared[0].name != name and not version.part(page)):
        raise TextError(f"a new page must declare `{name}` first", 1, "Name it as its page is")
    if not dot:
        return editing.write_page(version, page, lines), page
    return _spliced(version, page, lines), f"{whole}.{declared[0].name}"


def remove(version: ProjectVersion, page: str) -> ProjectVersion:
    item = _item(version, page)
    if isinstance(item, m.Assembly):
        return editing.remove_assembly(version, item)
    return _spliced(version, page, [])


def move(version: ProjectVersion, page: str, to: str) -> ProjectVersion:
    item = _item(version, page)
    whole, _, name = to.rpartition(".")
    if whole != page.rpartition(".")[0]:
        if not (isinstance(item, m.Method) and whole in version.assemblies):
            next_step = "A method can move to another assembly"
            raise TextError(f"{page} cannot become {to}", 0, next_step)
        version = renaming.move_method(version, item, version.assemblies[whole])
    return version if name == name_of(item) else renaming.rename(version, item.id, name).version


def _with_name(version: ProjectVersion, assembly: m.Assembly, name: str) -> ProjectVersion:
    """Renames an assembly if lines stored as text name it. Compiled code refers to it by id."""
    if name == name_of(assembly):
        return version
    renamed = renaming.rename(version, assembly.id, name).version
    return version if renamed.project.methods == version.project.methods else renamed


def _item(version: ProjectVersion, page: str) -> m.Item:
    rows = version.rows(page) if version.part(page) else None
    if not (item := rows[0].item if rows else version.assemblies.get(page)):
        next_step = "Name an item in it as PAGE.Name"
        raise TextError(f"{page} is a fixed part of the project", 0, next_step)
    return item


def _spliced(version: ProjectVersion, page: str, lines: list[str]) -> ProjectVersion:
    whole, found = page.rpartition(".")[0], version.part(page)
    old = [each.text for each in version.rows(whole) or ()]
    start, stop = (found.start, found.stop) if found else (len(old) + 1, len(old))
    above = [*old, ""][:start]
    if not lines and not old[start - 1]:
        above.pop()
    try:
        return editing.write_page(version, whole, [*above, *lines, *old[stop:]])
    except TextError as error:
        raise TextError(str(error), max(error.line - start, 0), error.next_step) from None
