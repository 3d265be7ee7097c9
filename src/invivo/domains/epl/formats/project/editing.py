"""Applies an edited page to a project. What the text does not change keeps its bytes."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from invivo.domains.epl.formats.project import analysis, fixed_names, fixups
from invivo.domains.epl.formats.project import model as m
from invivo.domains.epl.formats.project.bodies import compile_body, lines_of
from invivo.domains.epl.formats.project.code import read_code, write_code
from invivo.domains.epl.formats.project.declarations import ASSEMBLY, METHOD, Declared, outline
from invivo.domains.epl.formats.project.fields import encode
from invivo.domains.epl.formats.project.lexer import NAME, TextError, stored
from invivo.domains.epl.formats.project.model import Kind, kind_of
from invivo.domains.epl.formats.project.names import Names, by_id, id_in, name_of
from invivo.domains.epl.formats.project.pages import TABLES, ProjectVersion
from invivo.domains.epl.formats.project.records import Records
from invivo.domains.epl.formats.project.scopes import Scope
from invivo.formats.binary import DamagedError

_KEYWORDS = {
    "globals": ("全局变量",),
    "constants": ("常量", "图片", "声音"),
    "structs": ("数据类型",),
    "dlls": ("DLL命令",),
}
_OF_A_WINDOW = "窗口程序集_"


class _Gone(NamedTuple):
    """An item that the edit removed. A local was visible only in its `method`."""

    name: str
    method: int = 0


def write_page(version: ProjectVersion, page: str, lines: Sequence[str]) -> ProjectVersion:
    """Replaces a page, or adds it as an assembly or a class. Raises `TextError`."""
    check_encoding(lines, version.project.encoding)
    change, wanted = _Change(version), outline(lines)
    if page in TABLES:
        change.table(page, wanted)
    else:
        change.assembly(version.assemblies.get(page), wanted)
    return change.result()


def remove_assembly(version: ProjectVersion, assembly: m.Assembly) -> ProjectVersion:
    project = version.project
    forms = (x._replace(assembly=0) if x.assembly == assembly.id else x for x in project.forms)
    rest = project._replace(
        assemblies=tuple(each for each in project.assemblies if each.id != assembly.id),
        methods=tuple(each for each in project.methods if each.id not in assembly.methods),
        visibility=tuple(each for each in project.visibility if each[0] != assembly.id),
        forms=tuple(forms),
    )
    return _Change(version, rest).result()


def check_encoding(lines: Sequence[str], encoding: str) -> None:
    text = stored("\n".join(lines))
    try:
        encode(text, encoding)
    except UnicodeEncodeError as error:
        problem = f"the project's code page, {encoding}, has no U+{ord(text[error.start]):04X}"
        raise TextError(problem, "\n".join(lines).count("\n", 0, error.start) + 1) from None
    for number, line in enumerate(lines, 1):
        if "\0" in line or "\u2400" in line:
            raise TextError("no text of a project can have a NUL", number)


class _Change:
    def __init__(self, version: ProjectVersion, project: m.Project | None = None) -> None:
        self._old, self._project = version, project or version.project
        self._records = Records(version.names, version.project.last_serial)
        self._bodies: dict[int, Declared] = {}
        self._retitled: list[tuple[m.Method, str]] = []

    def table(self, page: str, wanted: Sequence[Declared]) -> None:
        field, records = TABLES[page], self._records
        for each in (x for x in wanted if x.keyword not in _KEYWORDS[field]):
            raise each.error(f"this page takes only `.{_KEYWORDS[field][0]}`")
        own: Any = self._old.table(page)
        if field == "globals":
            made: Sequence[m.Item] = records.variables(wanted, own, Kind.GLOBAL)
        elif field == "structs":
            made = records.structs(wanted, own)
        else:
            make = records.dll if field == "dlls" else records.constant
            made = [make(*each) for each in zip(wanted, records.paired(wanted, own), strict=True)]
        self._replace(field, own, made)

    def assembly(self, old: m.Assembly | None, wanted: Sequence[Declared]) -> None:
        if not wanted or wanted[0].keyword != ASSEMBLY:
            line = wanted[0].line if wanted else 1
            raise TextError(f"the page starts with `.{ASSEMBLY} name`", line)
        head, *bodies = wanted
        records = self._records
        for each in (x for x in bodies if x.keyword != METHOD):
            next_step = f"`write` it as a page of its own, or in one of {', '.join(TABLES)}"
            raise each.error(f"`.{each.keyword}` has no place in this page", next_step)
        start = old or self._new_assembly(head)
        if not old and kind_of(start.id) == Kind.CLASS:
            present = {each.name for each in bodies}
            lacking = (x for x in fixed_names.OF_EVERY_CLASS if x not in present)
            bodies = [*(Declared(METHOD, f".{METHOD} {x}", head.line) for x in lacking), *bodies]
        records.types[head.name.upper()] = start.id if kind_of(start.id) == Kind.CLASS else 0
        earlier = self._old.methods_of(start)
        pairs = list(zip(bodies, records.paired(bodies, earlier), strict=True))
        kept = {was.id for _, was in pairs if was}
        for (declared, was), replaced in zip(pairs, earlier, strict=False):
            # A new name in the place of an old one is a rename.
            if not was and replaced.id not in kept:
                self._retitled.append((replaced, declared.name))
        methods = [self._method(declared, was, start.id) for declared, was in pairs]
        made = records.assembly(head, start)._replace(methods=tuple(each.id for each in methods))
        if made.name != start.name:
            records.made[made.id] = head
        self._replace("assemblies", [start], [made])
        self._replace("methods", earlier, methods, keeps_order=True)
        if (flags := records.visibility(head, start)) != self._old.names.flags_of(start):
            visibility = dict(self._project.visibility) | {made.id: flags}
            self._project = self._project._replace(visibility=tuple(visibility.items()))

    def result(self) -> ProjectVersion:
        old = self._old
        project = self._project._replace(last_serial=self._records.last_serial)
        is_redeclared = project != old.project
        names = Names(project, old.names.catalog) if is_redeclared else old.names
        draft = ProjectVersion(project, names, None if is_redeclared else old.printed)
        methods = (self._compiled(draft, x) if x.id in self._bodies else x for x in project.methods)
        project = project._replace(methods=tuple(methods))
        before = {each.id: each for each in m.top_items(old.project)}
        changed = [each for each in m.top_items(project) if each != before.get(each.id)]
        gone = _gone(before, changed, names)
        project = fixups.with_needs(self._rebound(project, names, gone), changed)
        project = fixups.with_editor_state(project, [each.id for each in changed], gone.keys())
        new = ProjectVersion(project, names, draft.printed)
        for number, declared in self._records.made.items():
            refuse_a_clash(names, number, declared.line)
        _refuse_if_used(new, gone)
        for method, name in self._retitled:
            fixed_names.require_free(old, method, name)
        return new

    def _new_assembly(self, head: Declared) -> m.Assembly:
        forms = self._project.forms
        for form in (each for each in forms if each.assembly not in self._old.names.items):
            if head.name == _OF_A_WINDOW + form.name.lstrip("_"):
                number = self._records.new_id(Kind.WINDOW_ASSEMBLY, head)
                self._replace("forms", [form], [form._replace(assembly=number)])
                return m.Assembly(number, "", form=form.id)
        if head.slots[1]:
            return m.Assembly(self._records.new_id(Kind.CLASS, head), "", m.ROOT_CLASS)
        return m.Assembly(self._records.new_id(Kind.ASSEMBLY, head), "")

    def _method(self, declared: Declared, old: m.Method | None, owner: int) -> m.Method:
        rows = self._old.method_rows(old) if old else []
        headers = [each.text for each in (declared, *declared.children)]
        is_the_same = old and [each.text for each in rows[: len(headers) + 1]] == [*headers, ""]
        method = old if old and is_the_same else self._records.method(declared, old, owner)
        self._bodies[method.id] = declared
        return method

    def _compiled(self, draft: ProjectVersion, method: m.Method) -> m.Method:
        declared, encoding = self._bodies[method.id], draft.project.encoding
        rows = draft.method_rows(method)[len(declared.children) + 2 :]
        made = {each.name.upper() for each in self._records.made.values()}
        loose = (x.text.upper() for x in rows if x.code and x.code.call and x.code.call.text)
        can_be_bound = any(made.intersection(NAME.findall(each)) for each in loose)
        if [x.text for x in rows] == declared.body and not can_be_bound:
            return method
        if rows and rows[0].damage:
            raise declared.error("this method's code is damaged", "Leave it as it is, or remove it")
        earlier = [each.code for each in rows if each.code]
        block = compile_body(declared.body, declared.body_line, Scope(draft.names, method), earlier)
        body = write_code(block, encoding)
        with suppress(DamagedError):
            if read_code(body.code, encoding) == block:
                is_the_same = lines_of(block, Scope(draft.names, method)) == earlier
                return method if is_the_same else method._replace(body=body)
        raise declared.error("this method does not read back as it was written", "Nest it less")

    def _rebound(self, project: m.Project, names: Names, gone: dict[int, _Gone]) -> m.Project:
        bindings = [each for each in project.bindings if each.method not in gone]
        for number, declared in self._records.made.items():
            method = names.items.get(number)
            new = isinstance(method, m.Method) and fixups.binding_of(names, method, declared.line)
            if new:
                bindings = [*(each for each in bindings if each[:3] != new[:3]), new]
        return project._replace(bindings=tuple(bindings))

    def _replace(
        self, field: str, old: Sequence[m.Item], new: Sequence[m.Item], keeps_order: bool = False
    ) -> None:
        """Puts the `new` items in the places of the `old` in a table, and any more at its end."""
        places, items = {each.id for each in old}, getattr(self._project, field)
        if keeps_order:
            waiting = {each.id: each for each in new}
            kept = [waiting.pop(x.id, None) if x.id in places else x for x in items]
            rest = iter(waiting.values())
        else:
            rest = iter(new)
            kept = [next(rest, None) if x.id in places else x for x in items]
        changes: dict[str, Any] = {field: (*filter(None, kept), *rest)}
        self._project = self._project._replace(**changes)


def refuse_a_clash(names: Names, number: int, line: int = 0) -> None:
    if item := names.items.get(number):
        rivals = [x for tier in names.tiers(names.space_of(item), name_of(item)) for x in tier]
        if rivals[1:]:
            problem = f"the project or a module of it already has a `{name_of(item)}`"
            raise TextError(problem, line, "Choose another name")


def _refuse_if_used(version: ProjectVersion, gone: dict[int, _Gone]) -> None:
    """Raises if code uses a removed item, which then prints as its id or is an unresolved name."""
    by_spelling: dict[str, list[_Gone]] = {}
    for number, each in gone.items():
        for spelling in (each.name, by_id(number)):
            by_spelling.setdefault(spelling.upper(), []).append(each)
    for page in version.own_pages if gone else ():
        for at, row in enumerate(version.rows(page) or ()):
            for word in NAME.finditer(row.text):
                method = row.method.id if row.method else 0
                found = [x for x in by_spelling.get(word[0].upper(), ()) if x.method in (0, method)]
                problems = analysis.findings(version.names, row).problems if found else ()
                if found and (id_in(word[0]) or any(x.column == word.start() for x in problems)):
                    problem = f"`{found[0].name}` is still used in line {at + 1} of {page}"
                    raise TextError(problem, 0, "Remove its uses too, or `rename` it instead")


def _gone(before: dict[int, m.Item], changed: Sequence[m.Item], names: Names) -> dict[int, _Gone]:
    gone = {x: _Gone(name_of(each)) for x, each in before.items() if x not in names.items}
    for item in (each for each in changed if each.id in before):
        kept = {each.id for each in m.parts_of(item)}
        method = item.id if isinstance(item, m.Method) else 0
        lost = (each for each in m.parts_of(before[item.id]) if each.id not in kept)
        gone |= {each.id: _Gone(name_of(each), method) for each in lost}
    return gone
