"""Finds the code of a line or a function in the PDBs of a process."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

from invivo.formats.pdb.database import Pdb
from invivo.formats.pdb.lines import Line
from invivo.targets.api.control import Probe
from invivo.targets.common.processes import is_installed
from invivo.targets.common.wildcards import split_scope
from invivo.targets.native.port import CodeLocations
from invivo.targets.native.symbols.pdb import search
from invivo.targets.native.symbols.pdb.image import file_name
from invivo.targets.native.symbols.pdb.modules import Module
from invivo.targets.native.windows.live.position import Code
from invivo.targets.native.windows.live.traced_process import TracedProcess

# The addresses of a `where` in a module, and whether it names one of its files.
_known: WeakKeyDictionary[Module, dict[str, tuple[list[int], bool]]] = WeakKeyDictionary()
_throws: WeakKeyDictionary[Module, int | None] = WeakKeyDictionary()


def resolve(traced: TracedProcess, probe: Probe) -> CodeLocations:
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
            known[name] = _of_line(module, *place) if place else (_of_function(module, name), False)
    found, unwinder = [_known[each][name] for each in chosen], traced.unwinder()
    places = [unwinder.place(each) for addresses, _ in found for each in addresses]
    return CodeLocations(places, any(is_known for _, is_known in found))


def gcc_throws(traced: TracedProcess) -> set[int]:
    """Where GCC's exceptions are thrown. A debugger sees none on x86, and no type on x64."""
    modules = traced.reader.modules
    libraries = [x for x in modules.all if x.name.startswith(("libstdc++", "libc++"))]
    owners = modules.searched() + libraries
    for module in owners:
        if module not in _throws:
            _throws[module] = module.address_of("__cxa_throw")
    return {address for each in owners if (address := _throws[each])}


def _of_function(module: Module, name: str) -> list[int]:
    found = search.functions(module, name.partition("(")[0] or name)
    return [code.body() if (code := Code.at(module, at)) else at for _, at, _ in found]


def _of_line(module: Module, file: str, number: int) -> tuple[list[int], bool]:
    """The line's first code in each function that has it. A line without any means the next."""
    rows = list(_rows_of(module.pdb, module, file)) if module.pdb else []
    nearest = min((line.number for _, line in rows if line.number >= number), default=None)
    firsts: dict[object, int] = {}
    for offset in sorted(at for at, line in rows if line.number == nearest):
        if code := Code.at(module, address := module.start + offset):
            # The same line may be inlined several times into one function.
            callers = tuple(x.line for x in code.unit.activations(code.function, offset)[1:])
            first = max(address, code.body()) if address == code.start else address
            firsts.setdefault((code.start, callers), first)
    return list(firsts.values()), bool(rows)


def _rows_of(pdb: Pdb, module: Module, file: str) -> Iterator[tuple[int, Line]]:
    wanted, name = _comparable(file), file_name(file).lower()
    namesakes = [each for each in pdb.sources if file_name(each).lower() == name]
    for path in namesakes:
        forms = path, module.local_path(path)
        if any(f"/{_comparable(each)}".endswith(f"/{wanted}") for each in forms):
            for unit in map(pdb.unit, pdb.sources[path]):
                inlined = (row for _name, rows in unit.inlined_calls() for row in rows)
                yield from (x for x in (*unit.lines.rows(), *inlined) if x[1].file.path == path)


def _comparable(path: str) -> str:
    return path.lower().replace("\\", "/").removeprefix("./")
