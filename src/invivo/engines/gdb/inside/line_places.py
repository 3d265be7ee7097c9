"""Where a probe on a line goes, so that each pass over the line is one hit.

gdb takes the lowest address in each block. That counts a pass twice where a line opens a block, and
misses the other copies that an optimiser has made of it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import gdb

from . import instances, locations
from .instances import Instance, instances_at, reached
from .problems import Json

_LOOK_AHEAD = 16


class Mark(NamedTuple):
    """Where gcc says that a statement of the probe's file begins."""

    address: int
    line: int
    column: int


def line_places(file: str, line: int, names: list[str]) -> Json:
    """Those in code `with_marks` are only gdb's, and `marked_line_places` has better ones.

    Where a line has parts that see different variables, those that see the `names` are meant.
    """
    places, with_marks = [], []
    by_instance: dict[object, list[tuple[Json, Instance]]] = defaultdict(list)
    found = locations.of_line(file, line)
    for each in found:
        if (instance := _on_line(each["address"], each["file"], each["line"])) is None:
            places.append(each)
        elif instances.has_marks(instance):
            with_marks.append(instance.place(each["file"], each["line"]))
        else:
            by_instance[instance.key].append((each, instance))
    rows: dict[object, list[Instance]] = defaultdict(list)
    for instance in _rows_beside([each for group in by_instance.values() for each in group]):
        rows[instance.key].append(instance)
    for key, group in by_instance.items():
        starts = _starts([instance for _found, instance in group], rows[key], names)
        places += [each.place(group[0][0]["file"], group[0][0]["line"]) for each in starts]
    is_known = bool(found) or locations.is_known(file)
    return {"places": places, "with_marks": with_marks, "is_file_known": is_known}


def _on_line(address: int, file: str, line: int) -> Instance | None:
    here = instances_at(address)
    return next((x for x in here if (x.file, x.line) == (file, line)), next(iter(here), None))


def _rows_beside(found: list[tuple[Json, Instance]]) -> Iterable[Instance]:
    """Every row that the line tables of gdb's locations have for their line."""
    seen = set()
    for location, instance in found:
        file, line = location["file"], location["line"]
        symtab = gdb.find_pc_line(instance.address).symtab
        if symtab is None or symtab.fullname() != file:
            continue
        if (key := (symtab.static_block().start, file, line)) not in seen:
            seen.add(key)
            rows = symtab.linetable().line(line) or ()
            yield from filter(None, (_on_line(each.pc, file, line) for each in rows))


def _starts(chosen: list[Instance], rows: list[Instance], names: list[str]) -> list[Instance]:
    """Those of one instance's rows that begin a pass. `chosen` are gdb's."""
    function = instances_at(chosen[0].address)[-1]
    entry = instances.entry_of(function.function)
    # At the entry, the parameters are not in their places yet.
    own = {x.address: x for x in (*(x for x in rows if x.address != entry), *chosen)}
    if names and len(own) > 1:
        unknown = locations.unknown_names([(x.address, x.level) for x in own.values()], names)
        fewest = min(map(len, unknown))
        own = {at: x for (at, x), lacking in zip(own.items(), unknown) if len(lacking) == fewest}
    if any(each.address == entry for each in rows):
        own = {at: x for at, x in own.items() if at >= min(y.address for y in chosen)} or own
    if len(own) == 1:
        return list(own.values())
    first = reached(instances.graph_of(function) or {}, [entry], own).intersection(own)
    # Each `.await` of a line has code for going on, which the function's entry leads to as well.
    if not first or "{async_" in function.function.name:
        return [min((x for x in chosen if x.address in own), default=own[min(own)], key=_address)]
    return [own[address] for address in sorted(first)]


def _address(instance: Instance) -> int:
    return instance.address


def marked_line_places(file: str, line: int, rows: list[list[int]]) -> list[Json]:
    """`rows` are the marks of a whole file, and `line` has some."""
    marks = [Mark(*each) for each in rows]
    on_line = [each for each in marks if each.line == line]
    leftmost = min(each.column for each in on_line)
    by_instance: dict[object, list[tuple[Mark, Instance]]] = defaultdict(list)
    bare = set()
    for mark in on_line:
        if instance := _owner(mark, file, is_outermost=mark.column == leftmost):
            by_instance[instance.key].append((mark, instance))
        elif mark.column == leftmost and instances_at(mark.address):
            bare.add(mark.address)
    places = []
    for group in by_instance.values():
        column = min(mark.column for mark, _instance in group)
        own = {each.address: each for mark, each in group if mark.column == column}
        head = group[0][1].declared
        # A later statement of the line is part of the same pass, unless it is a lambda's.
        if column != leftmost and not _is_defined_on(group[0][1], line):
            continue
        others = {x.address for x in marks if x.line != line and (not head or x.line >= head[1])}
        places += [own[each].place(file, line) for each in _new_passes(own, others)]
    name = places[0]["function"] if places else ""
    return places + [instances.without_code(each, name, file, line) for each in sorted(bare)]


def _is_defined_on(instance: Instance, line: int) -> bool:
    head = instance.declared
    return head[1] == line if head else "operator()" in instance.function.name


def _new_passes(own: dict[int, Instance], others: set[int]) -> list[int]:
    """The statements of a macro all have its place. A copy follows one of the `others`."""
    function = instances_at(min(own))[-1]
    if len(own) == 1 or (graph := instances.graph_of(function)) is None:
        return sorted(own)
    roots = others.intersection(graph) | {instances.entry_of(function.function)}
    fresh = reached(graph, roots, own)
    return sorted(each for each in own if each in fresh or each not in graph)


def _owner(mark: Mark, file: str, is_outermost: bool) -> Instance | None:
    """The instance whose statement it is. Its first instruction can come a little later."""
    if not (here := instances_at(mark.address)):
        return None
    if matching := [each for each in here if (each.file, each.line) == (file, mark.line)]:
        return matching[-1 if is_outermost else 0]
    graph = instances.graph_of(here[-1]) or {}
    best, best_line = None, 0
    for address in instances.straight_from(graph, mark.address, _LOOK_AHEAD):
        for each in instances_at(address):
            head = each.declared or (each.file, min(each.line, mark.line))
            if head[0] == file and best_line < head[1] <= mark.line:
                best, best_line = each, head[1]
    return best
