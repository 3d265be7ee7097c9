"""Finds the code of a line or a function in the PDBs of a process."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from invivo.formats.pdb.database import Pdb
from invivo.formats.pdb.lines import Line
from invivo.formats.symbol_names import without_template_arguments
from invivo.targets.api.control import Probe
from invivo.targets.api.model import Frame
from invivo.targets.common.processes import is_installed
from invivo.targets.common.wildcards import Names, split_scope
from invivo.targets.native.port import CodeLocations
from invivo.targets.native.symbols.pdb import search
from invivo.targets.native.symbols.pdb.image import file_name
from invivo.targets.native.symbols.pdb.modules import Module
from invivo.targets.native.symbols.pdb.typed import records
from invivo.targets.native.windows.live.passes import Passes, ScatteredLine
from invivo.targets.native.windows.live.position import Code
from invivo.targets.native.windows.live.traced_process import TracedProcess

# An address, and the index of the frame that is meant among the calls that are inlined there.
Site = tuple[int, int]


class _Found(NamedTuple):
    """A `where` in one module. `is_file_known` says that it names one of the module's files."""

    sites: list[Site]
    is_file_known: bool = False
    scattered: Sequence[ScatteredLine] = ()


_known: WeakKeyDictionary[Module, dict[str, _Found]] = WeakKeyDictionary()
_throws: WeakKeyDictionary[Module, int | None] = WeakKeyDictionary()


def resolve(traced: TracedProcess, probe: Probe, passes: Passes) -> CodeLocations:
    """Find where a probe is. It blocks."""
    modules, place = traced.reader.modules, probe.file_and_line
    scope, name = ("", probe.where) if place else split_scope(probe.where)
    if scope:
        chosen = modules.named(scope)
    else:
        own = (each for each in modules.all if each.is_users)
        chosen = [each for each in own if each.link or not is_installed(each.loaded.path)]
    for module in chosen:
        if name not in (known := _known.setdefault(module, {})):
            known[name] = _of_line(module, *place) if place else _Found(_of_function(module, name))
    found, unwinder = [_known[each][name] for each in chosen], traced.unwinder()
    places = [unwinder.place(*site) for each in found for site in each.sites]
    passes.add([line for each in found for line in each.scattered])
    return CodeLocations(places, any(each.is_file_known for each in found))


def unknown_names(
    traced: TracedProcess, places: Sequence[Frame], names: Sequence[str]
) -> list[list[str]]:
    """For each place, the names that are no variable, member of `this` or global. It blocks."""
    unwinder, found = traced.unwinder(), []
    for place in places:
        frame = unwinder.frame_at(place.address or 0, place.index)
        known, module = set[str](), frame.physical.module
        for variable in frame.activation.variables if frame.activation else ():
            known.add(variable.name)
            if variable.name == "this" and module and module.pdb:
                owner = module.pdb.types.get(variable.type).target
                known.update(name for name, _path in records.members(owner))
        interpreter = unwinder.interpreter(frame)
        unknown = (each for each in names if each not in known)
        find = interpreter.program.find_global
        found.append([x for x in unknown if not any(map(find, interpreter.qualified(x)))])
    return found


def gcc_throws(traced: TracedProcess) -> set[int]:
    """Where GCC's exceptions are thrown. A debugger sees none on x86, and no type on x64."""
    modules = traced.reader.modules
    libraries = [x for x in modules.all if x.name.startswith(("libstdc++", "libc++"))]
    owners = modules.searched() + libraries
    for module in owners:
        if module not in _throws:
            _throws[module] = module.address_of("__cxa_throw")
    return {address for each in owners if (address := _throws[each])}


def _of_function(module: Module, name: str) -> list[Site]:
    name = re.sub(r"(?<!operator)\(.*", "", name) or name
    sites = []
    for _name, address, _record in search.functions(module, name):
        code = Code.at(module, address)
        sites.append(
            (code.body(), len(code.activations(code.body())) - 1) if code else (address, 0)
        )
    return [*sites, *_inlined_copies(module, name)]


def _inlined_copies(module: Module, name: str) -> Iterator[Site]:
    if (pdb := module.pdb) is None:
        return
    # An id has a function's name without its scope and its template's arguments.
    part = max(re.split(r"[*?]", without_template_arguments(name).rpartition("::")[2]), key=len)
    listed = list(pdb.function_ids(part))
    ids = {listed[each][0] for each in Names([x for _id, x in listed]).matching(name)}
    for unit in pdb.units_that_may_inline(ids):
        for inlinee, rows in unit.inlined_calls():
            if inlinee in ids and rows:
                address = module.start + min(at for at, _line in rows)
                there = code.activations(address) if (code := Code.at(module, address)) else []
                yield from [(address, n) for n, x in enumerate(there) if x.inlinee == inlinee][-1:]


def _of_line(module: Module, file: str, number: int) -> _Found:
    """The line's first code in each function, or all of it if that is optimised.

    A line without any code means the next.
    """
    rows = list(_rows_of(module.pdb, module, file)) if module.pdb else []
    nearest = min((line.number for _, line in rows if line.number >= number), default=None)
    copies: dict[tuple[int, object], dict[int, int]] = {}
    for offset, line in sorted(each for each in rows if each[1].number == nearest):
        if code := Code.at(module, address := module.start + offset):
            address = max(address, code.body()) if address == code.start else address
            lines = [each.line for each in code.activations(address)]
            index = lines.index(line) if line in lines else 0
            # The same line may be inlined several times into one function.
            pieces = copies.setdefault((code.start, tuple(lines[index + 1 :])), {})
            if not pieces or (code.is_optimised and line in lines):
                pieces[address] = index
    sites = [each for pieces in copies.values() for each in pieces.items()]
    scattered = [ScatteredLine(x[0], frozenset(y)) for x, y in copies.items() if len(y) > 1]
    return _Found(sites, bool(rows), scattered)


def _rows_of(pdb: Pdb, module: Module, file: str) -> Iterator[tuple[int, Line]]:
    wanted, name = _comparable(file), file_name(file).lower()
    namesakes = [each for each in pdb.sources if file_name(each).lower() == name]
    for path in namesakes:
        forms = path, module.local_path(path)
        if any(f"/{_comparable(each)}".endswith(f"/{wanted}") for each in forms):
            for unit in map(pdb.unit, pdb.sources[path]):
                inlined = (row for _id, rows in unit.inlined_calls() for row in rows)
                yield from (x for x in (*unit.lines.rows(), *inlined) if x[1].file.path == path)


def _comparable(path: str) -> str:
    return path.lower().replace("\\", "/").removeprefix("./")
