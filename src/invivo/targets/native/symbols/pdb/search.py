"""Symbols by a pattern and by address, and the layouts of types."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from invivo.formats.cpp_types import Field, Type
from invivo.formats.pdb.database import Pdb
from invivo.formats.pdb.globals import Global, Role
from invivo.formats.pdb.units import Function
from invivo.formats.windows.decoration import undecorated
from invivo.targets.api.model import Layout, LayoutField, Matches, Symbol
from invivo.targets.common.wildcards import Names, has_wildcards, split_scope
from invivo.targets.native.symbols.errors import check_type_fragment, unknown_module
from invivo.targets.native.symbols.pdb.modules import MAX_SEARCHED, Module, Modules
from invivo.targets.native.symbols.pdb.typed.objects import Object

_DEFINED = Role.FUNCTION, Role.VARIABLE, Role.THREAD_LOCAL
_PUBLIC = Role.PUBLIC_CODE, Role.PUBLIC_DATA
_MAX_PATTERNS = 16


class _Searches(NamedTuple):
    hits: dict[str, list[Global]]
    described: dict[tuple[int, Global], Symbol]


_remembered: WeakKeyDictionary[Pdb, _Searches] = WeakKeyDictionary()


def search(modules: Modules, pattern: str, offset: int, limit: int) -> Matches:
    """Find functions and variables. A plain word that names nothing is a substring."""
    scope, pattern = split_scope(pattern)
    chosen = chosen_modules(modules, scope)
    hits = [(each, x) for each in chosen for x in matching(each, pattern)]
    if not hits and not has_wildcards(pattern):
        hits = [(each, x) for each in chosen for x in matching(each, f"*{pattern}*")]
    symbols = tuple(_described(*each) for each in hits[offset : offset + limit])
    return Matches(symbols, len(hits), offset, _notes(modules, chosen, scope))


def search_types(modules: Modules, pattern: str, offset: int, limit: int) -> Matches:
    scope, pattern = split_scope(pattern)
    chosen, part = chosen_modules(modules, scope), _literal(pattern)
    check_type_fragment(part)
    owners = {
        x: each.name for each in chosen[::-1] if each.pdb for x in each.pdb.types.names_with(part)
    }
    names = sorted(owners)
    hits = [names[position] for position in Names(names).matching(pattern)]
    page = tuple(Symbol(x, "type", module=owners[x]) for x in hits[offset : offset + limit])
    return Matches(page, len(hits), offset, _notes(modules, chosen, scope))


def chosen_modules(modules: Modules, scope: str) -> list[Module]:
    if chosen := modules.searched(scope):
        return chosen
    raise unknown_module(scope)


def matching(module: Module, pattern: str) -> list[Global]:
    """The symbols of one module that match. A public name counts only if it has no record."""
    if (pdb := module.pdb) is None:
        return list(_exported(module, pattern))
    known = _remembered.setdefault(pdb, _Searches({}, {})).hits
    if (hits := known.get(pattern)) is None:
        found = [
            x for x in pdb.globals.containing(_literal(pattern)) if x.role in _DEFINED + _PUBLIC
        ]
        defined = {each.name for each in found if each.role in _DEFINED}
        named = (
            x if x.role in _DEFINED else x._replace(name=undecorated(x.name, pdb.pointer_size))
            for x in found
        )
        found = [
            x for x in named if x.role in _DEFINED or (x.name not in defined and _is_plain(x.name))
        ]
        hits = [found[position] for position in Names([x.name for x in found]).matching(pattern)]
        hits = sorted(
            set(hits), key=lambda each: (each.role in _PUBLIC, each.name, each.value or 0)
        )
        if len(known) >= _MAX_PATTERNS:
            _remembered[pdb] = _Searches(known := {}, {})
        known[pattern] = hits
    return hits


def functions(module: Module, pattern: str) -> list[tuple[str, int, Function | None]]:
    """The name, address and record of each function that matches."""
    found: dict[int, tuple[str, int, Function | None]] = {}
    for each in matching(module, pattern):
        record = module.pdb.function(each) if module.pdb and each.role is Role.FUNCTION else None
        if offset := record.start if record else each.role is Role.PUBLIC_CODE and each.value:
            found.setdefault(offset, (each.name, module.start + offset, record))
    return list(found.values())


def variable_at(modules: Modules, address: int) -> tuple[str, Object] | None:
    return variable_in(module, address) if (module := modules.at(address)) else None


def variable_in(module: Module, address: int) -> tuple[str, Object] | None:
    if (pdb := module.pdb) is None:
        return None
    variables, offset = pdb.globals.variables, address - module.start
    if index := bisect_right(variables, offset, key=lambda each: each[0]):
        start, found = variables[index - 1]
        if offset < start + max((kind := pdb.types.get(found.type)).size, 1):
            return found.name, Object(kind, module.start + start)
    return None


def layout_of(kind: Type) -> Layout:
    fields = tuple(_layout_field(each) for each in kind.body.fields if not each.is_indirect)
    return Layout(kind.name, kind.keyword, kind.size, fields, kind.body.constants)


def _layout_field(field: Field) -> LayoutField:
    skipped, bit_offset = divmod(field.bit_offset, 8)
    offset = None if field.virtual else field.offset + skipped
    kind = field.type
    return LayoutField(
        field.name, kind.name, kind.size, offset, bit_offset, field.bit_size, field.is_base
    )


def _exported(module: Module, pattern: str) -> Iterator[Global]:
    if (pe := module.pe) is None:
        return
    names = [undecorated(name, 8) for _, name in pe.exports]
    for position in Names(names).matching(pattern):
        section = pe.section_at(offset := pe.exports[position][0])
        role = Role.PUBLIC_CODE if section and section.is_code else Role.PUBLIC_DATA
        yield Global(role, names[position], 0, offset)


def _described(module: Module, found: Global) -> Symbol:
    known = _remembered.setdefault(module.pdb, _Searches({}, {})).described if module.pdb else {}
    if (symbol := known.get((module.start, found))) is None:
        symbol = known[module.start, found] = _describe(module, found)
    return symbol


def _describe(module: Module, found: Global) -> Symbol:
    pdb = module.pdb
    if pdb and found.role is Role.FUNCTION and (function := pdb.function(found)):
        line = unit.lines.at(function.start) if (unit := pdb.unit_at(function.start)) else None
        kind = pdb.types.name_of(function.type) if function.type else ""
        file, number = (module.local_path(line.file.path), line.number) if line else ("", None)
        return Symbol(
            found.name, "function", module.start + function.start, module.name, kind, file, number
        )
    is_placed = found.value is not None and found.role not in (Role.THREAD_LOCAL, Role.FUNCTION)
    address = module.start + (found.value or 0) if is_placed else None
    role = "function" if found.role in (Role.PUBLIC_CODE, Role.FUNCTION) else "variable"
    kind = pdb.types.name_of(found.type) if pdb and found.type else ""
    return Symbol(found.name, role, address, module.name, kind)


def _notes(modules: Modules, chosen: list[Module], scope: str) -> tuple[str, ...]:
    notes = [each.shortcoming for each in chosen if each.is_users and each.shortcoming][:3]
    if not scope and sum(each.is_users for each in modules.all) > MAX_SEARCHED:
        notes.insert(0, f"only the first {MAX_SEARCHED} modules were searched; write module!name")
    return tuple(notes)


def _literal(pattern: str) -> str:
    """The longest plain part of a pattern. It has no `::`, since linkers reorder the scopes."""
    return max(re.split(r"[*?]|::", pattern), key=len)


def _is_plain(name: str) -> bool:
    return not name.startswith(("?", "_Z", "__imp_", ".", "$", "\x7f"))
