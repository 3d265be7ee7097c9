"""Refuses to rename what the compiler finds by name, or what a line stored as text may name."""

from collections.abc import Iterator

from invivo.core.text import first_of
from invivo.domains.epl.formats.project import analysis, fixups
from invivo.domains.epl.formats.project import model as m
from invivo.domains.epl.formats.project.lexer import NAME, T, TextError, tokens_of
from invivo.domains.epl.formats.project.model import Kind, kind_of
from invivo.domains.epl.formats.project.names import Names, by_id, name_of
from invivo.domains.epl.formats.project.pages import ProjectVersion, Row

MAX_PLACES_NAMED = 20
OF_EVERY_CLASS = "_初始化", "_销毁"
_ENTRY_POINTS = "_启动子程序", "_临时子程序"


def require_free(version: ProjectVersion, method: m.Method, to: str) -> None:
    """Raises if the method is found by its name, or would be by the new one."""
    prescribed = OF_EVERY_CLASS if kind_of(method.owner) == Kind.CLASS else _ENTRY_POINTS
    if method.name in prescribed and to != method.name:
        problem = f"`{method.name}` is prescribed by the compiler, which calls it by that name"
        raise TextError(problem, 0, "Keep it, and call a new method from it")
    if to in prescribed and to != method.name:
        problem = f"the compiler would call `{to}` by itself"
        raise TextError(problem, 0, "Choose another name, or `write` that method")
    if to.upper() != method.name.upper():
        if _is_a_handler(version, method):
            problem = f"an event finds its handler `{method.name}` by its name"
            raise TextError(problem, 0, "Keep it, and call a new method from it")
        _refuse_an_override(version.names, method, to)


def require_all_bound(version: ProjectVersion, owner: m.Item, item: m.Item) -> None:
    """Raises if a line that is stored as text may name the item, and cannot be compiled."""
    if places := list(dict.fromkeys(_unbound(version, owner, item))):
        listed = first_of(places, MAX_PLACES_NAMED)
        problem = f"invivo cannot follow `{name_of(item)}` to {listed}"
        raise TextError(problem, 0, "Repair that first; `build` shows the errors")


def _is_a_handler(version: ProjectVersion, method: m.Method) -> bool:
    project = version.project
    stored = (x for form in project.forms for each in form.elements for _, x in each.handlers)
    if method.id in stored or any(each.method == method.id for each in project.bindings):
        return True
    return fixups.binding_of(version.names, method) is not None


def _refuse_an_override(names: Names, method: m.Method, to: str) -> None:
    """Raises if the rename would break or create an override, which goes by name alone."""
    if kind_of(method.owner) != Kind.CLASS:
        return
    for family in ({x.id for x in names.lineage(each)} for each in names.items):
        for other in family - {method.owner} if method.owner in family else ():
            for name in (x for x in (method.name, to) if names.tiers(by_id(other), x)):
                problem = f"{names.title(other)} has a `{name}` too, and one overrides the other"
                raise TextError(problem, 0, "Add the new method to both, and remove the old")


def _unbound(version: ProjectVersion, owner: m.Item, item: m.Item) -> Iterator[str]:
    name = name_of(item)
    stored = name.encode(version.project.encoding, "replace").lower()
    for page in version.own_pages:
        for number, row in enumerate(version.rows(page) or (), 1):
            if not row.method or (isinstance(owner, m.Method) and owner not in (item, row.method)):
                continue
            # Damaged code follows by id too, except for its lines that are stored as text.
            if row.damage and stored in row.method.body.code.lower():
                yield f"{page}:{number} (damaged code)"
            elif _may_name(version.names, row, owner, item):
                yield f"{page}:{number} (a line that does not compile)"


def _may_name(names: Names, row: Row, owner: m.Item, item: m.Item) -> bool:
    assert row.method
    key = name_of(item).upper()
    if not (row.code and row.code.call and row.code.call.text and key in row.text.upper()):
        return False
    bound = {x.token.start for x in analysis.findings(names, row).uses if x.symbol is not None}
    is_hidden = any(x.name.upper() == key and x is not item for x in m.parts_of(row.method))
    is_variable = isinstance(item, m.Variable)
    is_in_reach = not (is_variable and isinstance(owner, m.Assembly | m.Struct | m.Dll)) or any(
        each.id == owner.id for each in names.lineage(row.method.owner)
    )
    has_members = isinstance(owner, m.Struct) or kind_of(owner.id) == Kind.WINDOW_ASSEMBLY
    can_follow_a_dot = isinstance(item, m.Method) or (is_variable and has_members)
    for start in (x for x, word in _words(row.text) if word.upper() == key and x not in bound):
        if row.text[:start].rstrip().endswith((".", "．", "。")):
            if can_follow_a_dot:
                return True
        elif is_in_reach and not (is_variable and is_hidden):
            return True
    return False


def _words(line: str) -> list[tuple[int, str]]:
    try:
        return [(each.start, each.text) for each in tokens_of(line) if each.kind is T.NAME]
    except TextError:
        return [(each.start(), each[0]) for each in NAME.finditer(line)]
