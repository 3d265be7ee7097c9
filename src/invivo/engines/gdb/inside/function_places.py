"""Where a probe on a function goes, so that each call of it is one hit."""

from __future__ import annotations

import linecache
import re
from collections.abc import Iterable, Iterator

from . import instances, locations, rust_names, symbols
from .instances import Instance, instances_at, reached
from .line_places import Mark
from .problems import Json

_LOOK_AHEAD = 16
_LONGEST_THUNK = 32
# In lines, up to the first parameter or statement.
_LONGEST_HEAD = 8
# A call enters these after it has entered the function itself, or on its way there.
_PIECE = re.compile(r"\.(?:part|cold|actor|destroy|resume|cleanup)\b")
_DELETING_DESTRUCTOR = re.compile(r"_Z.*D0Ev(?:\.|$)")


def function_places(name: str, rust_symbols: list[tuple[str, int]] | None) -> Json:
    """`rust_symbols` are the linker's that may be meant, if Rust code is loaded.

    The places `with_marks` are only gdb's, and `marked_entries` has better ones. The
    `entries` are those of functions whose place is in a loop, and `linked` has the linker's names.
    """
    found: dict[object, Instance] = {}
    places = []
    for location in locations.function_locations(name):
        if instance := _named(location["address"], name):
            found.setdefault(instance.key, instance)
        elif not _is_on_the_way(location["address"]):
            places.append(location)
    if rust_symbols is not None:
        linked = {address: x for x, address in rust_symbols if rust_names.is_meant(name, x)}
        bare = (address for address in linked if not instances_at(address))
        places += [{"address": address, "function": linked[address]} for address in bare]
        for each in _in_rust(name, linked):
            found.setdefault(each.key, each)
    whole = [each for each in found.values() if not _is_a_piece(each)] or list(found.values())
    with_marks, entries, heads = [], [], _heads(whole)
    for each in whole:
        head = each.declared or heads[each.function.name]
        if instances.has_marks(each):
            with_marks.append(each.place(*head))
        elif each.is_inlined:
            places += [x.place(*head) for x in _first_instructions(each)]
        else:
            start, is_in_a_loop = _start_of_body(each)
            places.append(start.place(*_shown_at(start)))
            if is_in_a_loop:
                entries.append((start.address, instances.entry_of(each.function)))
    outlined = (each for each in whole if not each.is_inlined)
    methods = {x.function.linkage_name: x.place() for x in outlined if instances.has_marks(x)}
    return {"places": places, "with_marks": with_marks, "entries": entries, "linked": methods}


def _heads(found: list[Instance]) -> dict[str, tuple[str, int]]:
    """Where each function is written. A copy without parameters only has the line that it is at."""
    best: dict[str, tuple[bool, bool, int, str]] = {}
    for each in found:
        name, (file, line) = each.function.name, each.declared or (each.file, each.line)
        is_at_its_call = each.is_inlined and file == each.function.symtab.fullname()
        rank = each.declared is None, is_at_its_call, line, file
        best[name] = min(best.get(name, rank), rank)
    return {name: (file, line) for name, (_guessed, _at_call, line, file) in best.items()}


def _named(address: int, name: str) -> Instance | None:
    """The instance that gdb has found there. Others may be inlined at its very start."""
    here, last = instances_at(address), last_part(name)
    similar = [each for each in here if last_part(each.function.print_name) == last]
    beginning = (each for each in similar if each.is_inlined and each.block.start == address)
    return next(beginning, None) or next(reversed(similar or here), None)


def _in_rust(name: str, linked: Iterable[int]) -> Iterator[Instance]:
    is_meant = rust_names.matcher(name)

    def meant_at(addresses: Iterable[int]) -> list[Instance]:
        return [x for each in addresses for x in instances_at(each) if is_meant(x.function)]

    found = [x for each in linked for x in instances_at(each)[-1:]]
    found += meant_at(rust_names.addresses_of(name))
    # All the code of an inlined copy can be that of what it calls.
    found = found or meant_at(rust_names.addresses_of(name, in_std=True))
    for whole in {each.function.name for each in found}:
        # These are past the prologue.
        yield from meant_at(each["address"] for each in locations.function_locations(whole))
    for each in found:
        yield each if each.is_inlined else _at(each, instances.entry_of(each.function)) or each


def last_part(name: str) -> str:
    plain = re.sub(r"\[abi:\w+\]|\(anonymous namespace\)|\(.*", "", name)
    return rust_names.without_generics(plain).rpartition("::")[2]


def _at(instance: Instance, address: int) -> Instance | None:
    return next((each for each in instances_at(address) if each.key == instance.key), None)


def _is_on_the_way(address: int) -> bool:
    symbol = symbols.linker_symbol(address)[0]
    return bool(_PIECE.search(symbol)) or "thunk to " in symbol


def _is_a_piece(instance: Instance) -> bool:
    function = instance.function
    if instance.is_inlined:
        return _is_a_part_inlined_again(instance)
    symbol = symbols.linker_symbol(instances.entry_of(function))[0]
    size = instance.block.end - instance.block.start
    is_a_thunk = "thunk to " in symbol and size < _LONGEST_THUNK
    is_deleting = _DELETING_DESTRUCTOR.match(function.linkage_name)
    return bool(_PIECE.search(symbol) or is_a_thunk or is_deleting)


def _is_a_part_inlined_again(copy: Instance) -> bool:
    """gcc then says that the function's head calls it, as a recursive one-liner really does."""
    outer, name = instances_at(copy.address)[copy.level + 1], last_part(copy.function.print_name)
    if not (_is_a_copy_of(outer, name) and instances.has_marks(copy) and outer.declared):
        return False
    return outer.line <= outer.declared[1] and not _calls_itself_on(outer.file, outer.line, name)


def _calls_itself_on(file: str, line: int, name: str) -> bool:
    head, _brace, body = linecache.getline(file, line).partition("{")
    return all(re.search(rf"\b{re.escape(name)} *\(", each) for each in (head, body))


def _shown_at(start: Instance) -> tuple[str, int]:
    """Its own line, where gdb would show that of an inlined call."""
    head = start.declared
    return (start.file, start.line) if not head or start.file == head[0] else head


def _start_of_body(function: Instance) -> tuple[Instance, bool]:
    """Where each call comes by with its parameters in place, and whether that is in a loop."""
    entry = instances.entry_of(function.function)
    if function.address == entry or (graph := instances.graph_of(function)) is None:
        return function, False
    before = reached(graph, [entry], [function.address])
    # An optimiser can put a quick way out before the prologue.
    leaves = any(not graph.get(each) for each in before - {function.address})
    if leaves and (at_entry := _at(function, entry)):
        return at_entry, False
    return function, function.address in reached(graph, graph.get(function.address, ()), ())


def _first_instructions(copy: Instance) -> list[Instance]:
    """An inlined copy need not begin at its lowest address."""
    function = instances_at(copy.address)[-1]
    graph = instances.graph_of(function) or {}
    inside = (_at(copy, each) for each in graph if copy.block.start <= each < copy.block.end)
    own = {each.address: each for each in inside if each}
    first = reached(graph, [instances.entry_of(function.function)], own).intersection(own)
    return [own[each] for each in sorted(first)] or [copy]


def marked_entries(name: str, copies: list[Json], rows: list[list[int]]) -> list[Json]:
    """The places of a function in one file, given gdb's `copies` and gcc's marks for that file."""
    marks = [Mark(*each) for each in rows]
    found = [(instances_at(each["address"])[each["index"]], each) for each in copies]
    inlined = {instance.key: copy for instance, copy in found if instance.is_inlined}
    places = [_at_entry(instance, copy) for instance, copy in found if not instance.is_inlined]
    taken = {(each["address"], each["index"]) for each in places}
    unmarked, seen = dict(inlined), set()
    for head in {each["line"]: each for each in copies}.values():
        function, file = head["function"], head["file"]
        entries, is_certain = _entry_marks(marks, file, head["line"], last_part(function))
        if _calls_itself_on(file, head["line"], last_part(function)):
            # Only a true call goes on to its first statement at once; a part begins in the middle.
            begun = {x.address for x in marks if entries and x[1:] > entries[0][1:]}
            entries = [each for each in entries if each.address in begun]
            unmarked.clear()
        for mark in (each for each in entries if each not in seen):
            own = (x for x in _beginning_at(mark.address) if _is_a_copy_of(x, function))
            # With recursion, several copies can begin at one address.
            if copy := next((x for x in own if (x.address, x.level) not in taken), None):
                if copy.key in inlined:
                    unmarked.pop(copy.key, None)
                    taken.add((copy.address, copy.level))
                    places.append(copy.place(file, head["line"]))
            elif is_certain and not re.search(r"[<(]", name) and _is_lost(mark, function):
                places.append(instances.without_code(mark.address, function, file, head["line"]))
        seen.update(entries)
    return places + list(unmarked.values())


def _at_entry(function: Instance, place: Json) -> Json:
    """gcc says where each parameter is at any instruction, so no prologue need run first."""
    start = _at(function, instances.entry_of(function.function)) or function
    return start.place(place["file"], place["line"])


def _is_a_copy_of(instance: Instance, function: str) -> bool:
    return last_part(instance.function.print_name) == last_part(function)


def _is_lost(mark: Mark, function: str) -> bool:
    here = instances_at(mark.address)
    return bool(here) and not any(_is_a_copy_of(each, function) for each in here)


def _entry_marks(marks: list[Mark], file: str, line: int, name: str) -> tuple[list[Mark], bool]:
    """They are at the function's name, on `line` or before. Says if the source confirms that."""
    earlier = sorted({(x.line, x.column) for x in marks if line - _LONGEST_HEAD < x.line <= line})
    named = re.compile(rf"(?:\w+(?:<.*?>)?::)*{re.escape(name)}\b")
    heads = [(at, x) for at, x in earlier if named.match(linecache.getline(file, at), x - 1)]
    if not (candidates := heads or [each for each in earlier if each[0] == line]):
        return [], False
    head = min(each for each in candidates if each[0] == candidates[-1][0])
    return [each for each in marks if (each.line, each.column) == head], bool(heads)


def _beginning_at(address: int) -> Iterator[Instance]:
    """The inlined copies at a mark or just after it. The one that begins there comes first."""
    here = instances_at(address)
    graph = (instances.graph_of(here[-1]) if here else None) or {}
    for each in instances.straight_from(graph, address, _LOOK_AHEAD):
        yield from (x for x in instances_at(each) if x.is_inlined)
