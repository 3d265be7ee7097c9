"""The instances of functions at an address, inlined or not, and the paths through their code."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from functools import lru_cache
from typing import NamedTuple

import gdb

from . import locations, symbols
from .code_paths import Paths
from .problems import Json
from .records import pointer_to

_MARKING = re.compile(r"GNU (?:C|GIMPLE)\S* (?:[89]|\d\d)\.(?!.* -g(?:no-statement|1))")

Graph = dict[int, tuple[int, ...]]


class Instance(NamedTuple):
    """A function or an inlined copy of one, as frame `level` of a thread at `address`."""

    block: gdb.Block
    function: gdb.Symbol
    address: int
    level: int
    is_inlined: bool
    # Where that frame stands.
    file: str
    line: int

    @property
    def key(self) -> object:
        """It is the same at each address of the instance."""
        return self.block.start, self.block.end, self.function.name, self.function.line

    @property
    def declared(self) -> tuple[str, int] | None:
        """The file and line of its head. gdb gives an inlined copy those of its call instead."""
        own = [each for each in self.block if each.line and each.symtab]
        parameters = [each for each in own if each.is_argument]
        first = min(parameters, key=lambda x: x.line, default=None)
        symbol = first if self.is_inlined else self.function
        return (symbol.symtab.fullname(), symbol.line) if symbol and symbol.symtab else None

    def place(self, file: str = "", line: int = 0) -> Json:
        name = locations.bare_name(self.function)
        where = {"file": file or self.file, "line": line or self.line or None}
        return {"address": self.address, "index": self.level, "function": name, **where}


def instances_at(address: int) -> list[Instance]:
    """The innermost comes first. There are none without debug information."""
    try:
        block = gdb.block_for_pc(address)
    except RuntimeError:
        return []
    place = gdb.find_pc_line(address)
    symtab, line = place.symtab, place.line
    found: list[Instance] = []
    while block is not None:
        outer = block.superblock
        if (function := block.function) is not None:
            is_inlined = _is_inlined(block)
            file = symtab.fullname() if symtab else ""
            found.append(Instance(block, function, address, len(found), is_inlined, file, line))
            if not is_inlined:
                break
            symtab, line = function.symtab, function.line
        block = outer
    return found


def _is_inlined(block: gdb.Block) -> bool:
    """A lambda is described inside its function too, but has a linker's symbol of its own."""
    outer = block.superblock
    while outer is not None and outer.function is None:
        outer = outer.superblock
    if outer is None or not (outer.start <= block.start and block.end <= outer.end):
        return False
    assert block.function is not None
    assert outer.function is not None
    entry = entry_of(block.function)
    return entry == entry_of(outer.function) or not _begins_a_function(entry)


@lru_cache(maxsize=4096)
def _begins_a_function(address: int) -> bool:
    name, offset = symbols.linker_symbol(address)
    return bool(name) and not offset and ".cold" not in name


def without_code(address: int, function: str, file: str, line: int) -> Json:
    """The place of an inlined copy that has no instruction of its own, and so no frame."""
    return {"address": address, "index": -1, "function": function, "file": file, "line": line}


def entry_of(function: gdb.Symbol) -> int:
    return int(pointer_to(function.value()))


def has_marks(instance: Instance) -> bool:
    """Whether gcc has optimised it, and so has marked where its statements begin."""
    producer = (instance.function.symtab and instance.function.symtab.producer) or ""
    levels = re.findall(r" -O(\S*)", producer)
    return bool(_MARKING.match(producer) and levels and levels[-1] != "0")


class _CodeOf:
    """The addresses of one function, which may have a cold part far away."""

    def __init__(self, start: int) -> None:
        self._start = start

    def __contains__(self, address: object) -> bool:
        return isinstance(address, int) and _start_of_function(address) == self._start


def _start_of_function(address: int) -> int | None:
    try:
        block = gdb.block_for_pc(address)
    except RuntimeError:
        return None
    while block is not None and (block.function is None or _is_inlined(block)):
        block = block.superblock
    return block.start if block else None


def graph_of(function: Instance) -> Graph | None:
    """What can follow each instruction that its entry leads to. None if it is too long."""
    return _graph(entry_of(function.function), function.block.start, function.block.end)


@lru_cache(maxsize=64)
def _graph(entry: int, start: int, end: int) -> Graph | None:
    return Paths(entry, end, range(start, end) if entry == start else _CodeOf(start)).successors()


def reached(graph: Graph, starts: Iterable[int], stops: Container[int]) -> set[int]:
    """What the paths from `starts` lead to, each up to and with the first of `stops`."""
    seen = set(starts)
    waiting = list(seen)
    while waiting:
        if (address := waiting.pop()) not in stops:
            new = [each for each in graph.get(address, ()) if each not in seen]
            seen.update(new)
            waiting += new
    return seen


def straight_from(graph: Graph, address: int, most: int) -> list[int]:
    """The instructions that run exactly as often as the one at `address`, beginning with it."""
    found, joins = [address], _joins(graph)
    while len(found) < most and len(following := graph.get(found[-1], ())) == 1:
        if following[0] in joins:
            break
        found.append(following[0])
    return found


def _joins(graph: Graph) -> set[int]:
    seen: set[int] = set()
    joins = set()
    for following in graph.values():
        joins.update(seen.intersection(following))
        seen.update(following)
    return joins
