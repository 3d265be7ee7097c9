"""The top level of a PDB. Every address in it is an offset from the start of its module."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from invivo.formats.binary import DamagedError, File, read_as, text_at, unpack
from invivo.formats.pdb.globals import Global, Globals, Role
from invivo.formats.pdb.lines import Lines
from invivo.formats.pdb.records import Records
from invivo.formats.pdb.streams import NO_STREAM, Container, Stream, numbers
from invivo.formats.pdb.types import Types
from invivo.formats.pdb.units import PROCEDURES, Activation, Function, Unit, function_of

_TYPES, _DEBUG_INFO, _IDS = 2, 3, 4
_HEADER = 64
_OLD_FRAMES, _ADDRESS_MAP, _SECTIONS, _FRAMES = 0, 4, 5, 9
_POINTER_SIZES = {0x14C: 4, 0x8664: 8}
_CONTRIBUTIONS_2 = 0xEFFE0000 + 20140516
_FUNCTION_ID, _METHOD_ID = 0x1601, 0x1602
_MAX_UNITS = 64
_LARGEST_NATVIS = 4 << 20


class FrameRule(NamedTuple):
    """The frame layout of a 32-bit function. Without a `program`, the sizes describe it."""

    locals: int
    parameters: int
    saved: int
    program: str


class Pdb:
    """An open PDB file: its types, symbols and lines."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._container = container = Container(File(path))
        self.identity = container.identity
        self._info = container.stream(_DEBUG_INFO)
        if not self._info.size:
            raise DamagedError("the PDB of a compiler, and not of a linked program")
        header = unpack("12xH2xH2xH2x5I4xII2xH", self._info.read(0, _HEADER))
        *self._symbol_streams, self._units_size, self._contributions_size = header[:5]
        *others, optional_size, names_size, machine = header[5:]
        if machine not in _POINTER_SIZES:
            raise DamagedError(f"for a processor other than x86 and x64 ({machine:#x})")
        self.pointer_size = _POINTER_SIZES[machine]
        skipped = self._units_size + self._contributions_size + sum(others) + names_size
        self._sources_part = _HEADER + sum(header[3:6]), others[1]
        optional = self._info.read(_HEADER + skipped, min(optional_size, 64))
        self._optional = unpack(f"{len(optional) // 2}H", optional)
        if self._extra(_ADDRESS_MAP).size:
            raise DamagedError("of a program that was rearranged after linking (OMAP)")
        table = self._extra(_SECTIONS).read(0, 40 << 16)
        self._sections = [unpack("8xII", table, at) for at in range(0, len(table) - 39, 40)]
        self.types = Types(Records(container, _TYPES))
        self._units: dict[int, Unit] = {}

    @property
    def size(self) -> int:
        """The size of the module in memory, or a little less."""
        return max((size + start for size, start in self._sections), default=0)

    @cached_property
    def has_types(self) -> bool:
        """False for a PDB with only public symbols."""
        return self._container.stream(_TYPES).size > 56

    @cached_property
    def globals(self) -> Globals:
        globals_, publics, records = map(self._container.stream, self._symbol_streams)
        return Globals(records, globals_, publics, self._locate)

    def function(self, reference: Global) -> Function | None:
        stream, place = self._unit_entry(reference.unit)[0], reference.value or 0
        kind, data = stream.record(place)
        return function_of(kind, data, place, self._locate) if kind in PROCEDURES else None

    def function_at(self, offset: int) -> Function | None:
        unit = self.unit_at(offset)
        return unit.function_at(offset) if unit else None

    def activations(self, offset: int) -> list[Activation]:
        """The function at a place and the calls that are inlined there, the innermost first."""
        unit = self.unit_at(offset)
        function = unit.function_at(offset) if unit else None
        return unit.activations(function, offset) if unit and function else []

    def type_of(self, activation: Activation) -> int:
        """The type of the function that is called."""
        if not activation.inlinee:
            return activation.function.type
        kind, data = self._id(activation.inlinee)
        return unpack("4xI", data)[0] if kind in (_FUNCTION_ID, _METHOD_ID) else 0

    def function_ids(self, part: str) -> Iterator[tuple[int, str]]:
        """Yield the id and name of each function, inlined or not, that has this in its own name."""
        for number in self._ids.containing(part.encode()):
            if self._id(number)[0] in (_FUNCTION_ID, _METHOD_ID):
                yield number, self._inlinee_name(number)

    def units_that_may_inline(self, ids: Collection[int]) -> Iterator[Unit]:
        """Each lists the functions that it has inlined among its lines."""
        wanted = re.compile(b"|".join(re.escape(each.to_bytes(4, "little")) for each in ids))
        for number in range(len(self._unit_entries)) if ids else ():
            stream, symbols, old_lines, size = self._unit_entry(number)
            if wanted.search(stream.read(symbols + old_lines, size)):
                yield self.unit(number)

    def unit_at(self, offset: int) -> Unit | None:
        return self.unit(found[1]) if (found := self._contribution_at(offset)) else None

    def public_of(self, offset: int) -> Global | None:
        """Find the function's public symbol. One in another contribution is only a neighbour."""
        start = found[0] if (found := self._contribution_at(offset)) else 0
        publics = (x for x in self.globals.publics_at(offset) if x.role is Role.PUBLIC_CODE)
        return next((each for each in publics if (each.value or 0) >= start), None)

    def _contribution_at(self, offset: int) -> tuple[int, int] | None:
        """Find the section contribution at an offset: its start, and its object file."""
        start = _HEADER + self._units_size
        width = 32 if read_as("I", self._info.read, start)[0] == _CONTRIBUTIONS_2 else 28

        def contribution(index: int) -> tuple[int, int, int]:
            at = start + 4 + width * index
            section, place, size, unit = read_as("H2xII4xH", self._info.read, at)
            if (found := self._locate(section, place)) is None:
                found = 1 << 32 if section else 0
            return found, size, unit

        total = range(max(self._contributions_size - 4, 0) // width)
        index = bisect_right(total, offset, key=lambda each: contribution(each)[0]) - 1
        for place, size, unit in map(contribution, range(index, max(index - 4, -1), -1)):
            # Empty contributions share the place of a real one.
            if offset < place + size:
                return place, unit
        return None

    @cached_property
    def sources(self) -> dict[str, list[int]]:
        """The object files that have lines of each source file."""
        data = self._info.read(*self._sources_part)
        (count,) = unpack("H", data) if data else (0,)
        counts = unpack(f"{count}H", data, 4 + 2 * count) if count else ()
        names = numbers(data, 4 + 4 * count, sum(counts)) if count else ()
        owners = (unit for unit, files in enumerate(counts) for _file in range(files))
        found: dict[int, list[int]] = {}
        for name, unit in zip(names, owners, strict=True):
            found.setdefault(name, []).append(unit)
        start = 4 + 4 * count + 4 * len(names)
        return {text_at(data, start + name)[0]: units for name, units in found.items()}

    def frame_rule(self, offset: int) -> FrameRule | None:
        """Find the last rule that starts at or before an offset: it covers the most prologue."""
        for start, size, *sizes, program, saved in self._before(_FRAMES, "4I4xI2xH", 32, offset):
            if offset < start + size:
                return FrameRule(sizes[0], sizes[1], saved, self._container.string(program))
        for start, size, words, parameters, facts in self._before(_OLD_FRAMES, "3IHH", 16, offset):
            # The others have a frame pointer.
            if offset < start + size and facts >> 14 == 0:
                if offset - start < facts & 0xFF:  # Still in the prologue.
                    return FrameRule(0, 4 * parameters, 0, "")
                return FrameRule(4 * words, 4 * parameters, 4 * (facts >> 8 & 7), "")
        return None

    def natvis(self) -> Iterator[tuple[str, bytes]]:
        for name, number in self._container.named.items():
            if name.startswith("/src/files/") and name.lower().endswith(".natvis"):
                data = self._container.stream(number).read(0, _LARGEST_NATVIS)
                yield name.replace("\\", "/").rpartition("/")[2], data

    def _before(
        self, table: int, layout: str, width: int, offset: int
    ) -> Iterator[tuple[int, ...]]:
        stream = self._extra(table)
        # lld starts the table with a word of its own.
        skipped = stream.size % width

        def row(index: int) -> tuple[int, ...]:
            return read_as(layout, stream.read, skipped + width * index)

        stop = bisect_right(range(stream.size // width), offset, key=lambda each: row(each)[0])
        return map(row, range(stop - 1, max(stop - 33, -1), -1))

    def _locate(self, section: int, offset: int) -> int | None:
        is_real = 0 < section <= len(self._sections)
        return int(self._sections[section - 1][1] + offset) if is_real else None

    def _extra(self, which: int) -> Stream:
        number = self._optional[which] if which < len(self._optional) else NO_STREAM
        return self._container.stream(number)

    @cached_property
    def _unit_entries(self) -> list[tuple[int, ...]]:
        data, at, entries = self._info.read(_HEADER, self._units_size), 0, []
        while at + 64 <= len(data):
            entries.append(unpack("HIII", data, at + 34))
            at = text_at(data, text_at(data, at + 64)[1])[1]
            at += -at % 4
        return entries

    def _unit_entry(self, number: int) -> tuple[Stream, int, int, int]:
        if not 0 <= number < len(self._unit_entries):
            raise DamagedError(f"damaged: it has no object file {number}")
        stream, symbols, old_lines, lines = self._unit_entries[number]
        return self._container.stream(stream), symbols, old_lines, lines

    def unit(self, number: int) -> Unit:
        if (unit := self._units.get(number)) is None:
            stream, symbols, old_lines, size = self._unit_entry(number)

            def lines() -> Lines:
                data = stream.read(symbols + old_lines, size)
                return Lines(data, self._locate, self._container.string)

            records = stream.read(0, symbols)
            unit = Unit(records, lines, self._locate, self._inlinee_name, self.pointer_size)
            kept = self._units if len(self._units) < _MAX_UNITS else {}
            self._units = {**kept, number: unit}
        return unit

    @cached_property
    def _ids(self) -> Records:
        return Records(self._container, _IDS)

    def _id(self, number: int) -> tuple[int, bytes]:
        return self._ids.get(number) if number < self._ids.stop else (0, b"")

    def _inlinee_name(self, number: int) -> str:
        kind, data = self._id(number)
        if kind not in (_FUNCTION_ID, _METHOD_ID):
            return "(an inlined function)"
        (owner,) = unpack("I", data)
        if kind == _METHOD_ID:
            scope = self.types.name_of(owner)
        else:
            scope = text_at(self._ids.get(owner)[1], 4)[0] if owner else ""
        name = text_at(data, 8)[0]
        return f"{scope}::{name}" if scope else name
