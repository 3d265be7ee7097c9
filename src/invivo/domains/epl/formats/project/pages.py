"""A project as pages of text, in the form that the IDE copies them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple, TypeVar

from invivo.domains.epl.formats.project import model as m
from invivo.domains.epl.formats.project.bodies import Line, lines_of
from invivo.domains.epl.formats.project.code import read_code
from invivo.domains.epl.formats.project.declarations import format_declaration
from invivo.domains.epl.formats.project.names import Names, by_id, name_of
from invivo.domains.epl.formats.project.printing import visible
from invivo.domains.epl.formats.project.scopes import Scope
from invivo.formats.binary import DamagedError

# The pages that are one of a project's tables, and its field that they show.
TABLES = {
    "表/全局变量": "globals",
    "表/常量": "constants",
    "表/数据类型": "structs",
    "表/DLL命令": "dlls",
}
LIBRARIES, FORMS, MODULES = "表/支持库", "窗口/", "模块/"
_INDENT, _HIDDEN = "    ", "__HIDDEN_TEMP_MOD__"
Named = TypeVar("Named", bound=m.Item)


class Row(NamedTuple):
    """A line of a page. It declares `item`, or is `code`; `method` is the one that it is in."""

    text: str
    item: m.Item | None = None
    method: m.Method | None = None
    code: Line | None = None
    damage: str = ""


_HEAD, _GAP = Row(".版本 2"), Row("")


class ProjectVersion:
    """One state of a project. `printed` can be shared with another that has the same names."""

    def __init__(
        self, project: m.Project, names: Names, printed: dict[m.Method, list[Row]] | None = None
    ) -> None:
        self.project, self.names, self.printed = project, names, printed or {}
        self._rows: dict[str, list[Row]] = {}

    @cached_property
    def methods(self) -> dict[int, m.Method]:
        return {each.id: each for each in self.project.methods}

    @cached_property
    def assemblies(self) -> dict[str, m.Assembly]:
        """The project's own assemblies, by the name of their page."""
        return _named(x for x in self.project.assemblies if not self.names.is_imported(x.id))

    @cached_property
    def imports(self) -> dict[str, list[m.Item]]:
        """The imported items, by their module's page. Methods follow their assembly."""
        found: dict[str, list[m.Item]] = {MODULES + each.name: [] for each in self.project.modules}
        for item in self.names.items.values():
            # The IDE gathers the free methods of all modules in an assembly of its own.
            if self.names.is_imported(item.id) and item.name != _HIDDEN:
                serial, modules = item.id & m.SERIAL, self.project.modules
                owners = (x.name for x in modules if any(serial in run for run in x.serials))
                found.setdefault(MODULES + next(owners, "其他"), []).append(item)
        return {visible(name): items for name, items in found.items()}

    @property
    def own_pages(self) -> list[str]:
        """The pages that can be edited."""
        return [*self.assemblies, *TABLES]

    @property
    def pages(self) -> list[str]:
        return [*self.own_pages, *self._forms, LIBRARIES, *self.imports]

    def table(self, page: str) -> list[m.Item]:
        items: Iterable[m.Item] = getattr(self.project, TABLES[page])
        return [each for each in items if not self.names.is_imported(each.id)]

    def methods_of(self, assembly: m.Assembly) -> list[m.Method]:
        return [self.methods[each] for each in assembly.methods if each in self.methods]

    def rows(self, page: str) -> list[Row] | None:
        """The rows of a page. `PAGE.Name` is the part of a page that declares `Name`."""
        if page not in self._rows and (found := self._page(page)) is not None:
            self._rows[page] = found
        if page in self._rows:
            return self._rows[page]
        part = self.part(page)
        return self._rows[page.rpartition(".")[0]][part.start : part.stop] if part else None

    def part(self, page: str) -> range | None:
        whole, _, name = page.rpartition(".")
        rows = self.rows(whole) if whole in self.assemblies or whole in TABLES else None
        tops = [at for at, x in enumerate(rows or ()) if x.item and x.item.id in self.names.items]
        for start, stop in zip(tops, [*tops[1:], len(rows or ()) + 1], strict=False):
            item = rows[start].item if rows else None
            if item and not isinstance(item, m.Assembly) and name_of(item) == name:
                is_set_apart = stop > len(rows or ()) or (rows and rows[stop - 1] is _GAP)
                return range(start, stop - 1 if is_set_apart else stop)
        return None

    def page_of(self, number: int) -> str:
        """The page that declares an item, which must not be a local."""
        while number not in self.names.items and (owner := self.names.owner_of(number)):
            number = owner
        if self.names.is_imported(number):
            item = self.names.items[number]
            return next((page for page, items in self.imports.items() if item in items), "")
        number = self.names.owner_of(number) or number
        owners = {x.id: name for name, x in self.assemblies.items()}
        owners |= {x.id: name for name, x in self._forms.items()}
        tables = (x for x in TABLES if any(each.id == number for each in self.table(x)))
        return owners.get(number) or next(tables, "")

    def method_rows(self, method: m.Method) -> list[Row]:
        if method not in self.printed:
            rows = [*self._declared(method), _GAP]
            try:
                block = read_code(method.body.code, self.project.encoding)
                lines = lines_of(block, Scope(self.names, method))
                rows += (Row(str(each), None, method, each) for each in lines)
            except DamagedError as error:
                rows.append(Row(f"' (This code is {error}.)", None, method, None, str(error)))
            self.printed[method] = rows
        return self.printed[method]

    @cached_property
    def _forms(self) -> dict[str, m.Form]:
        return {FORMS + name: each for name, each in _named(self.project.forms).items()}

    def _page(self, page: str) -> list[Row] | None:
        if assembly := self.assemblies.get(page):
            methods = self.methods_of(assembly)
            return _joined([self._declared(assembly), *map(self.method_rows, methods)])
        if page in TABLES:
            return self._listed(self.table(page))
        if page == LIBRARIES:
            return _joined([self._libraries()])
        if form := self._forms.get(page):
            return _joined([self._form(form)])
        if page.startswith(MODULES) and page in self.imports:
            order = {x.id: at for at, x in enumerate(self.project.assemblies)}
            items = self.imports[page].copy()
            items.sort(key=lambda x: order.get(getattr(x, "owner", x.id), -1))
            return self._listed(items)
        return None

    def _listed(self, items: Iterable[m.Item]) -> list[Row]:
        blocks: list[list[Row]] = []
        for each in items:
            is_a_line = isinstance(each, m.Variable | m.Constant)
            if is_a_line and blocks and type(blocks[-1][0].item) is type(each):
                blocks[-1] += self._declared(each)
            else:
                blocks.append([*self._declared(each)])
        return _joined(blocks)

    def _declared(self, item: m.Item) -> Iterator[Row]:
        method = item if isinstance(item, m.Method) else None
        indent = _INDENT if isinstance(item, m.Struct | m.Dll) else ""
        yield Row(format_declaration(self.names, item), item, method)
        for at, part in enumerate(m.parts_of(item)):
            is_parameter = bool(method and at < len(method.parameters))
            yield Row(indent + format_declaration(self.names, part, is_parameter), part, method)

    def _libraries(self) -> Iterator[Row]:
        for at, each in enumerate(self.project.libraries):
            source = "built in" if not at else f"not known, as _Lib{at}…"
            names = "names are " + ("from its file" if self.names.catalog.found[at] else source)
            slots = each.file, each.title, f"{each.major}.{each.minor}", each.guid, names
            yield Row(visible(f".支持库 {', '.join(slots)}"))

    def _form(self, form: m.Form) -> Iterator[Row]:
        names, handlers = self.names, {each.id: [*each.handlers] for each in form.elements}
        for binding in (each for each in self.project.bindings if each.form == form.id):
            handlers.setdefault(binding.element, []).append((binding.event, binding.method))
        for at, each in enumerate(form.elements):
            box = f'"{",".join(map(str, each.box))}"'
            is_hidden = not each.is_visible
            states = {"隐藏": is_hidden, "禁止": each.is_disabled, "选中": each.is_checked}
            state = " ".join(word for word, is_set in states.items() if is_set)
            item = each if at else form
            if not at:
                head = ".窗口"
                slots = [names.title(form.assembly) if form.assembly else "", box, state]
            elif each.type == m.MENU_TYPE:
                head = _INDENT * min(each.depth, 20) + ".菜单"
                slots = [f'"{each.caption}"', state]
            else:
                head = ".控件"
                parent = names.title(each.parent) if each.parent else ""
                slots = [names.type_name(each.type), box, state, parent]
            line = f"{head} {', '.join([name_of(item), *slots, item.comment])}"
            yield Row(visible(line.rstrip(", ")), item)
            for event, method in handlers[each.id]:
                title = names.catalog.events(each.type).get(event) or f"_Event{event}"
                yield Row(f"{_INDENT}.事件 {title}, {names.title(method)}")


def text_of(rows: Iterable[Row]) -> str:
    return "".join([f"{each.text}\n" for each in rows])


def _joined(blocks: Iterable[Iterable[Row]]) -> list[Row]:
    rows = [_HEAD]
    for block in blocks:
        rows += _GAP, *block
    return rows


def _named(items: Iterable[Named]) -> dict[str, Named]:
    listed = list(items)
    counts = Counter(map(name_of, listed))
    return {name_of(x) if counts[name_of(x)] == 1 else by_id(x.id): x for x in listed}
