"""Where in a process each probe is."""

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

from invivo.core.errors import Code as ErrorCode
from invivo.core.errors import InvivoError
from invivo.core.expressions import parse
from invivo.formats.pdb.database import Pdb
from invivo.formats.pdb.lines import Line
from invivo.targets.api.protocols import Scope
from invivo.targets.common.processes import is_installed
from invivo.targets.common.wildcards import split_scope
from invivo.targets.control.probe_state import ProbeState
from invivo.targets.native.symbols.pdb import search
from invivo.targets.native.symbols.pdb.image import file_name
from invivo.targets.native.symbols.pdb.modules import Module
from invivo.targets.native.windows.live import cells, wine
from invivo.targets.native.windows.live.member import Debuggee, Watch
from invivo.targets.native.windows.live.position import Code

GCC_THROW = "__cxa_throw"
_MAX_PLACES = 256
_DEBUG_REGISTERS = 4

# The addresses of a `where` in a module, and whether it names one of its files.
_known: WeakKeyDictionary[Module, dict[str, tuple[list[int], bool]]] = WeakKeyDictionary()


def bind(member: Debuggee, live: Sequence[ProbeState]) -> None:
    member.places = {}
    member.watches = {x: watch for x, watch in member.watches.items() if x in live}
    for active in live:
        if active.probe.throws:
            active.pending, active.watching = "", "C++ exceptions"
        for address in _addresses(member, active) if active.probe.where else ():
            member.places.setdefault(address, []).append(active)
    member.breakpoints["probes"] = set(member.places)


def watch(member: Debuggee, active: ProbeState, target: str) -> None:
    cell = cells.locate(member, target, parse(active.probe.changes), Scope())
    spans = list(_spans(cell.slot.address, cell.slot.stored_size, member.image.pointer_size))
    if len(spans) + sum(len(each.spans) for each in member.watches.values()) > _DEBUG_REGISTERS:
        what = f"the processor watches {_DEBUG_REGISTERS} aligned words at a time"
        raise InvivoError(ErrorCode.TOO_LARGE, what, "Watch a member, or remove another watch")
    member.watches[active] = Watch(cell, cell.content, spans)
    active.pending, active.watching = "", f"{cell.slot.type} at {cell.slot.address:#x}"
    if len(member.image.thread_ids()) > 1 and wine.is_wine(member.reader.modules):
        active.watching += f" ({wine.WATCH_HAZARD})"


def gcc_throws(member: Debuggee) -> set[int]:
    """GCC's exceptions reach no debugger on x86, and have no type when they do on x64."""
    modules = member.reader.modules
    owners = (
        *modules.searched(),
        *(x for x in modules.all if x.name.startswith(("libstdc++", "libc++"))),
    )
    return {address for each in owners if (address := _remembered(each, GCC_THROW))}


def _remembered(module: Module, function: str) -> int | None:
    known = _known.setdefault(module, {})
    if (key := f"={function}") not in known:
        known[key] = [address] if (address := module.address_of(function)) else [], False
    return next(iter(known[key][0]), None)


def _addresses(member: Debuggee, active: ProbeState) -> list[int]:
    probe, modules, unwinder = active.probe, member.reader.modules, member.unwinder()
    scope, name = ("", probe.where) if probe.file_and_line else split_scope(probe.where)
    chosen = (
        modules.named(scope)
        if scope
        else [x for x in modules.all if x.is_users and (x.link or not is_installed(x.loaded.path))]
    )
    for module in chosen:
        if name not in (known := _known.setdefault(module, {})):
            place = probe.file_and_line
            known[name] = _of_line(module, *place) if place else (_of_function(module, name), False)
    found = [_known[each][name] for each in chosen]
    places = [unwinder.place(x) for addresses, _ in found for x in addresses][:_MAX_PLACES]
    places = [each for each in places if not each.library] or places
    if places:
        active.places = tuple({(each.file, each.line): each for each in places}.values())
        active.pending = "not reached yet" if probe.changes and not active.watching else ""
    elif not active.places:
        active.hopeless = any(is_known for _, is_known in found)
        active.pending = f"no loaded module has a function `{probe.where}`"
        if place := probe.file_and_line:
            active.pending = f"no loaded module has debug information for {place[0]}"
            active.pending = (
                f"{place[0]} has no code at or after line {place[1]}"
                if active.hopeless
                else active.pending
            )
    return [each.address for each in places if each.address]


def _of_function(module: Module, name: str) -> list[int]:
    found = search.functions(module, name.partition("(")[0] or name)
    return [code.body() if (code := Code.at(module, at)) else at for _, at, _ in found]


def _of_line(module: Module, file: str, number: int) -> tuple[list[int], bool]:
    """In each function that has the line, its first code. A line without any means the next."""
    rows = list(_rows_of(module.pdb, module, file)) if module.pdb else []
    nearest = min((line.number for _, line in rows if line.number >= number), default=None)
    firsts: dict[object, int] = {}
    for offset in sorted(at for at, line in rows if line.number == nearest):
        if code := Code.at(module, address := module.start + offset):
            # The same line may be inlined several times into one function.
            callers = tuple(x.line for x in code.unit.activations(code.function, offset)[1:])
            firsts.setdefault(
                (code.start, callers),
                max(address, code.body()) if address == code.start else address,
            )
    return list(firsts.values()), bool(rows)


def _rows_of(pdb: Pdb, module: Module, file: str) -> Iterator[tuple[int, Line]]:
    wanted, name = _comparable(file), file_name(file).lower()
    namesakes = [each for each in pdb.sources if file_name(each).lower() == name]
    for path in namesakes:
        if any(
            f"/{_comparable(x)}".endswith(f"/{wanted}") for x in (path, module.local_path(path))
        ):
            for unit in map(pdb.unit, pdb.sources[path]):
                inlined = (row for _name, rows in unit.inlined_calls() for row in rows)
                yield from (x for x in (*unit.lines.rows(), *inlined) if x[1].file.path == path)


def _comparable(path: str) -> str:
    return path.lower().replace("\\", "/").removeprefix("./")


def _spans(address: int, size: int, widest: int) -> Iterator[tuple[int, int]]:
    while size > 0:
        length = next(x for x in (8, 4, 2, 1) if x <= min(size, widest) and address % x == 0)
        yield address, length
        address, size = address + length, size - length
