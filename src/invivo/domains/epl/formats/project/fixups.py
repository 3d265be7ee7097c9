"""Updates what depends on an edit: event bindings, library requirements and the editor's state."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from invivo.domains.epl.formats.project import model as m
from invivo.domains.epl.formats.project import tree as t
from invivo.domains.epl.formats.project.catalog import Position, is_library_type
from invivo.domains.epl.formats.project.code import read_code
from invivo.domains.epl.formats.project.container import Key
from invivo.domains.epl.formats.project.fields import Reader, blob, u32s
from invivo.domains.epl.formats.project.lexer import TextError
from invivo.domains.epl.formats.project.names import Names, name_of
from invivo.domains.epl.formats.project.scopes import Scope
from invivo.formats.binary import DamagedError

_NO_TABS = b"\xff" * 4


def binding_of(names: Names, method: m.Method, line: int = 0) -> m.Binding | None:
    """The event that a method handles. The IDE knows a handler by its name, `_element_event`."""
    if not (form := Scope(names, method).form):
        return None
    doubt = None
    for at, element in enumerate(form.elements):
        prefix = f"_{name_of(element if at else form)}_"
        if method.name.upper().startswith(prefix.upper()):
            events, rest = names.catalog.events(element.type), method.name[len(prefix) :]
            if found := [number for number, name in events.items() if name.upper() == rest.upper()]:
                return m.Binding(form.id, element.id, found[0], method.id)
            if Position.of_type(element.type).library in names.catalog.missing:
                known = ", ".join(events.values())
                doubt = f"`{rest}` is none of the events that are known: {known}"
    if doubt:
        next_step = "Put the control's .fne in epl.library_dirs, or use another name"
        raise TextError(doubt, line, next_step)
    return None


def with_needs(project: m.Project, changed: Iterable[m.Item]) -> m.Project:
    needs = dict(zip(("Cmd", "Type", "Const"), map(list, project.needs), strict=True))
    positions = (x for each in changed for x in _positions(each, project.encoding))
    for kind, library, number, _ in positions:
        if 0 <= library < len(needs[kind]):
            needs[kind][library] = max(needs[kind][library], number + 1)
    return project._replace(needs=m.Needs(*map(tuple, needs.values())))


def with_editor_state(
    project: m.Project, changed: Collection[int], gone: Collection[int]
) -> m.Project:
    """Drops the editor's stale state: open tabs hold offsets into code, and folders hold ids."""
    sections = []
    for section in project.sections:
        data = section.data
        if section.key == Key.TABS and any(u32s(each) in data for each in (*changed, *gone)):
            data = _NO_TABS
        elif section.key == Key.FOLDERS and gone:
            with suppress(DamagedError):
                data = b"".join(_folders(Reader(data), gone))
        sections.append(section._replace(data=data))
    return project._replace(sections=tuple(sections))


def _folders(reader: Reader, gone: Collection[int]) -> Iterator[bytes]:
    yield reader.take(4)
    while not reader.is_done:
        yield reader.take(12) + blob(reader.blob())
        yield blob(u32s(*(each for each in reader.ids() if each not in gone)))


def _positions(item: m.Item, encoding: str) -> Iterator[Position]:
    codes = [getattr(x, name, 0) for x in (item, *m.parts_of(item)) for name in ("type", "returns")]
    yield from (Position.of_type(each) for each in codes if is_library_type(each))
    with suppress(DamagedError):
        block = read_code(item.body.code, encoding) if isinstance(item, m.Method) else ()
        for node in (each for head in t.heads(block) for each in t.walk(head)):
            match node:
                case t.Call(library, number):
                    yield Position("Cmd", library, number)
                case t.LibraryConstant(library, number):
                    yield Position("Const", library, number)
                case t.EnumValue(library, number, _):
                    yield Position("Type", library, number)
