"""The changes to a project's pages. Each gives a new edition, or raises a `TextError`."""

from invivo.domains.epl.formats.project import editing, renaming
from invivo.domains.epl.formats.project import model as m
from invivo.domains.epl.formats.project.declarations import ASSEMBLY, outline
from invivo.domains.epl.formats.project.lexer import TextError
from invivo.domains.epl.formats.project.names import Item, name_of
from invivo.domains.epl.formats.project.pages import TABLES, ProjectVersion


def write(edition: ProjectVersion, page: str, lines: list[str]) -> tuple[ProjectVersion, str]:
    """With the page's name afterwards, which its header can change."""
    whole, dot, name = page.rpartition(".")
    declared = outline(lines)
    if page in edition.own_pages:
        at, assembly = edition.own_pages.index(page), edition.assemblies.get(page)
        if assembly and declared and declared[0].keyword == ASSEMBLY:
            edition = _with_name(edition, assembly, declared[0].name)
        new = editing.write_page(edition, edition.own_pages[at], lines)
        return new, new.own_pages[at]
    if "/" in page and whole not in TABLES:
        raise TextError(f"{page} can only be changed in the IDE", 0, "Edit an assembly or a table")
    if dot and whole not in edition.own_pages:
        raise TextError(f"there is no page {whole}", 0, "`read` on the file lists its pages")
    if not declared or (declared[0].name != name and not edition.part(page)):
        raise TextError(f"a new page must declare `{name}` first", 1, "Name it as its page is")
    if not dot:
        return editing.write_page(edition, page, lines), page
    return _spliced(edition, page, lines), f"{whole}.{declared[0].name}"


def remove(edition: ProjectVersion, page: str) -> ProjectVersion:
    item = _item(edition, page)
    return (
        editing.remove_assembly(edition, item)
        if isinstance(item, m.Assembly)
        else _spliced(edition, page, [])
    )


def move(edition: ProjectVersion, page: str, to: str) -> ProjectVersion:
    item, (whole, _, name) = _item(edition, page), to.rpartition(".")
    if whole != page.rpartition(".")[0]:
        if not (isinstance(item, m.Method) and whole in edition.assemblies):
            raise TextError(
                f"{page} cannot become {to}", 0, "A method can move to another assembly"
            )
        edition = renaming.move_method(edition, item, edition.assemblies[whole])
    return edition if name == name_of(item) else renaming.rename(edition, item.id, name).edition


def _with_name(edition: ProjectVersion, assembly: m.Assembly, name: str) -> ProjectVersion:
    """Compiled code follows a new name by itself, and lines that are stored as text do not."""
    if name == name_of(assembly):
        return edition
    renamed = renaming.rename(edition, assembly.id, name).edition
    return edition if renamed.project.methods == edition.project.methods else renamed


def _item(edition: ProjectVersion, page: str) -> Item:
    rows = edition.rows(page) if edition.part(page) else None
    if not (item := rows[0].item if rows else edition.assemblies.get(page)):
        raise TextError(
            f"{page} is a fixed part of the project", 0, "Name an item in it as PAGE.Name"
        )
    return item


def _spliced(edition: ProjectVersion, page: str, lines: list[str]) -> ProjectVersion:
    whole, found = page.rpartition(".")[0], edition.part(page)
    old = [each.text for each in edition.rows(whole) or ()]
    start, stop = (found.start, found.stop) if found else (len(old) + 1, len(old))
    above = [*old, ""][: start - (not lines and not old[start - 1])]
    try:
        return editing.write_page(edition, whole, [*above, *lines, *old[stop:]])
    except TextError as error:
        raise TextError(str(error), max(error.line - start, 0), error.next_step) from None
