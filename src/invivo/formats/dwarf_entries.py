"""Single entries of `.debug_info`, for what gdb reads but does not pass on.

A unit is found by an address or a name in it, and only then decoded. pyelftools decodes every
attribute of every entry on the way, which takes it minutes in a large Rust program.
"""

import bisect
import struct
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from invivo.formats import line_tables
from invivo.formats.binary import DamagedError, Read, text_at, unpack

STRUCTURE, UNION, SUBPROGRAM, VARIABLE, NAMESPACE = 0x13, 0x17, 0x2E, 0x34, 0x39
LOCATION, NAME, LOW_PC, TYPE, LINKAGE_NAME = 0x02, 0x03, 0x11, 0x49, 0x6E

_STMT_LIST, _COMP_DIR, _STR_OFFSETS_BASE, _ADDR_BASE = 0x10, 0x1B, 0x72, 0x73
_STRING, _SDATA, _STRP, _LINE_STRP, _IMPLICIT_CONST = 0x08, 0x0D, 0x0E, 0x1F, 0x21
_SIZES = {
    **dict.fromkeys((0x19, _IMPLICIT_CONST), 0),
    **dict.fromkeys((0x0B, 0x0C, 0x11, 0x25, 0x29), 1),
    **dict.fromkeys((0x05, 0x12, 0x26, 0x2A), 2),
    **dict.fromkeys((0x27, 0x2B), 3),
    **dict.fromkeys((0x06, _STRP, 0x10, 0x13, 0x17, _LINE_STRP, 0x28, 0x2C), 4),
    **dict.fromkeys((0x01, 0x07, 0x14, 0x20), 8),
    0x1E: 16,
}
_LEB128 = {_SDATA, 0x0F, 0x15, 0x1A, 0x1B, 0x22, 0x23}
# The size of each kind of block's length. 0 stands for LEB128.
_BLOCKS = {0x0A: 1, 0x03: 2, 0x04: 4, 0x09: 0, 0x18: 0}
_IN_THE_UNIT = {0x11, 0x12, 0x13, 0x14, 0x15}
_STRX, _ADDRX = {0x1A, 0x25, 0x26, 0x27, 0x28}, {0x1B, 0x29, 0x2A, 0x2B, 0x2C}
_OP_ADDR, _OP_CONST4U, _OP_CONST8U, _OP_ADDRX, _OP_CONSTX = 0x03, 0x0C, 0x0E, 0xA1, 0xA2
_LISTED = {STRUCTURE, UNION, SUBPROGRAM, VARIABLE, NAMESPACE}
_CHUNK = 1 << 22


class Section(NamedTuple):
    """A section, which is read in parts."""

    read: Read
    size: int

    def find(self, needle: bytes) -> Iterator[int]:
        for start in range(0, self.size, _CHUNK):
            data, at = self.read(start, min(_CHUNK + len(needle) - 1, self.size - start)), -1
            while (at := data.find(needle, at + 1)) >= 0:
                yield start + at

    def text(self, at: int) -> str:
        size = 256
        while b"\0" not in (data := self.read(at, size)) and len(data) == size:
            size *= 8
        return text_at(data, 0)[0]


class Entry(NamedTuple):
    """An entry. A reference among its attributes is an offset in the section, as `offset` is."""

    unit: "Unit"
    offset: int
    tag: int
    attributes: dict[int, Any]
    has_children: bool
    end: int

    @property
    def children(self) -> Iterator["Entry"]:
        return (each for depth, each in self._below() if depth == 1)

    @property
    def descendants(self) -> Iterator["Entry"]:
        return (each for _depth, each in self._below())

    def _below(self) -> Iterator[tuple[int, "Entry"]]:
        at, depth = self.end, int(self.has_children)
        while depth:
            if (entry := self.unit.entry(at)).tag:
                yield depth, entry
            at, depth = entry.end, depth + (entry.has_children if entry.tag else -1)

    @property
    def path(self) -> str:
        """Its name, after those of the namespaces and types that it is in."""
        name, parent = self.attributes.get(NAME, ""), self.unit.parents.get(self.offset)
        return f"{self.unit.entry(parent).path}::{name}" if parent else str(name)

    @property
    def address(self) -> int | None:
        """Where a static variable is. That of a thread-local is an offset."""
        location = self.attributes.get(LOCATION)
        if not isinstance(location, bytes) or not location:
            return None
        if location[0] in (_OP_ADDRX, _OP_CONSTX):
            return self.unit.address(_leb128(location, 1)[0])
        size = {_OP_ADDR: 8, _OP_CONST8U: 8, _OP_CONST4U: 4}.get(location[0])
        return int.from_bytes(location[1 : 1 + size], "little") if size else None


class _Abbreviation(NamedTuple):
    tag: int
    has_children: bool
    forms: list[tuple[int, int, int]]  # Each with its attribute before it, and its constant after.
    size: int | None  # Of all its attributes, if that is fixed.


class DebugInfo:
    """The units of one file. Damage raises `DamagedError`."""

    def __init__(self, sections: Mapping[str, Section]) -> None:
        self._sections = sections
        self._units: dict[int, Unit] = {}

    def section(self, name: str) -> Section:
        return self._sections.get(f".debug_{name}", Section(lambda at, size: b"", 0))

    def entry(self, offset: int) -> Entry:
        return self._unit_around(offset).entry(offset)

    def unit_at(self, address: int) -> "Unit | None":
        """The unit of the code at an unrelocated address."""
        at = bisect.bisect(self._ranges, address, key=lambda each: each[0]) - 1
        if at < 0 or address >= self._ranges[at][0] + self._ranges[at][1]:
            return None
        return self._unit_around(self._ranges[at][2])

    def units_naming(self, start: int) -> Iterator["Unit"]:
        """The units that may use the string at this offset of `.debug_str`."""
        needle = struct.pack("<I", start)
        yield from self._units_with(needle)
        yield from self._units_listing(needle, "str_offsets", _STR_OFFSETS_BASE)

    def units_locating(self, address: int) -> Iterator["Unit"]:
        """The units that may have a static variable at this unrelocated address."""
        needle = struct.pack("<Q", address)
        yield from self._units_with(bytes([_OP_ADDR]) + needle)
        yield from self._units_listing(needle, "addr", _ADDR_BASE)

    def _units_with(self, needle: bytes) -> Iterator["Unit"]:
        return map(self._unit_around, self.section("info").find(needle))

    def _units_listing(self, needle: bytes, table: str, base: int) -> Iterator["Unit"]:
        """In DWARF 5, an entry has only an index into its unit's part of a table."""
        for at in self.section(table).find(needle):
            units = (self._unit_around(each) for each in self._starts)
            before = [x for x in units if x.root.attributes.get(base, at + 1) <= at]
            yield from sorted(before, key=lambda each: each.root.attributes[base])[-1:]

    def _unit_around(self, offset: int) -> "Unit":
        start = self._starts[bisect.bisect(self._starts, offset) - 1]
        if start not in self._units:
            self._units[start] = Unit(self, start)
        return self._units[start]

    @cached_property
    def _starts(self) -> list[int]:
        info, starts = self.section("info"), [0]
        while (at := starts[-1] + 4 + unpack("I", info.read(starts[-1], 4))[0]) < info.size:
            starts.append(at)
        return starts

    @cached_property
    def _ranges(self) -> list[tuple[int, int, int]]:
        section = self.section("aranges")
        data, at, ranges = section.read(0, section.size), 0, []
        while at < len(data):
            size, _version, unit = unpack("IHI", data, at)
            pairs = data[at + 16 : at + 4 + size]
            pairs = pairs[: len(pairs) // 16 * 16]
            ranges += [(*each, unit) for each in struct.iter_unpack("<2Q", pairs) if each[0]]
            at += 4 + size
        return sorted(ranges)


class Unit:
    """A compilation unit of DWARF 4 or 5."""

    def __init__(self, info: DebugInfo, start: int) -> None:
        self.info, self._start = info, start
        header = info.section("info").read(start, 12)
        self._size, version = unpack("IH", header)
        (self._table,) = unpack("I", header, 8 if version == 5 else 6)
        self._first = start + (12 if version == 5 else 11)
        self._texts: dict[int, str] = {}
        self._indexes: dict[tuple[int, int], dict[object, list[int]]] = {}

    @cached_property
    def root(self) -> Entry:
        """Its own entry, whose strings and addresses are not looked up."""
        data = self.info.section("info").read(self._start, 1024)
        return self._decode(data, self._first, resolve=False)

    def entry(self, offset: int) -> Entry:
        return self._decode(self._data, offset, resolve=True)

    def address(self, index: int) -> int:
        at = self.root.attributes.get(_ADDR_BASE, 0) + 8 * index
        return int(unpack("Q", self.info.section("addr").read(at, 8))[0])

    def file(self, index: int) -> str:
        return self._files[index] if index < len(self._files) else ""

    def listed(self, tag: int) -> Iterator[Entry]:
        """Its structures, unions, functions or static variables."""
        return map(self.entry, self._outline[0][tag])

    @property
    def parents(self) -> dict[int, int]:
        return self._outline[1]

    def having(self, tag: int, attribute: int, value: object) -> list[int]:
        """The offsets of those listed entries whose attribute has this value."""
        if (tag, attribute) not in self._indexes:
            index: dict[object, list[int]] = {}
            for each in self.listed(tag):
                index.setdefault(each.attributes.get(attribute), []).append(each.offset)
            self._indexes[tag, attribute] = index
        return self._indexes[tag, attribute].get(value, [])

    @cached_property
    def _data(self) -> bytes:
        return self.info.section("info").read(self._start, 4 + self._size)

    @cached_property
    def _files(self) -> list[str]:
        root, lines = self.entry(self._first).attributes, self.info.section("line")
        at, strings = root.get(_STMT_LIST, lines.size), self.info.section("line_str")
        table = lines.read(at, 4 + unpack("I", lines.read(at, 4))[0])
        return line_tables.files(table, strings.read(0, strings.size), root.get(_COMP_DIR, ""))

    @cached_property
    def _outline(self) -> tuple[dict[int, list[int]], dict[int, int]]:
        """Only a walk over all entries tells which is inside which."""
        data, abbreviations, start = self._data, self._abbreviations, self._start
        listed: dict[int, list[int]] = {tag: [] for tag in _LISTED}
        parents: dict[int, int] = {}
        at, end = self.root.end - start, len(data)
        # The open entries. None stands for one whose content is not listed.
        outer: list[int | None] = [0] if self.root.has_children else []
        try:
            while at < end and outer:
                offset, code = start + at, data[at]
                code, at = (code, at + 1) if code < 0x80 else _leb128(data, at)
                if not code:
                    outer.pop()
                    continue
                tag, has_children, forms, size = abbreviations[code]
                if size is None:
                    for _attribute, form, _constant in forms:
                        at = at + _SIZES[form] if form in _SIZES else _value(data, at, form)[1]
                else:
                    at += size
                if is_listed := tag in _LISTED and (parent := outer[-1]) is not None:
                    listed[tag].append(offset)
                    parents[offset] = parent or 0
                if has_children:
                    outer.append(offset if is_listed and tag != SUBPROGRAM else None)
        except (IndexError, KeyError):
            raise DamagedError("damaged: a unit cannot be decoded") from None
        return listed, parents

    @cached_property
    def _abbreviations(self) -> dict[int, _Abbreviation]:
        data, at, found = self.info.section("abbrev").read(self._table, 1 << 17), 0, {}
        while (first := _leb128(data, at))[0]:
            tag, at = _leb128(data, first[1])
            has_children, at = _leb128(data, at)
            forms = []
            while True:
                attribute, at = _leb128(data, at)
                form, at = _leb128(data, at)
                if not form:
                    break
                constant, at = _value(data, at, _SDATA) if form == _IMPLICIT_CONST else (1, at)
                forms.append((attribute, form, constant))
            is_fixed = all(each[1] in _SIZES for each in forms)
            size = sum(_SIZES[each[1]] for each in forms) if is_fixed else None
            found[first[0]] = _Abbreviation(tag, bool(has_children), forms, size)
        return found

    def _decode(self, data: bytes, offset: int, resolve: bool) -> Entry:
        code, at = _leb128(data, offset - self._start)
        if not code:
            return Entry(self, offset, 0, {}, False, self._start + at)
        if (abbreviation := self._abbreviations.get(code)) is None:
            raise DamagedError("damaged: an entry has no abbreviation")
        attributes = {}
        for attribute, form, constant in abbreviation.forms:
            value, at = (constant, at) if _SIZES.get(form) == 0 else _value(data, at, form)
            attributes[attribute] = self._resolved(value, form) if resolve else value
        tag, has_children = abbreviation[:2]
        return Entry(self, offset, tag, attributes, has_children, self._start + at)

    def _resolved(self, value: Any, form: int) -> Any:
        if form in _IN_THE_UNIT:
            return self._start + value
        if form in _ADDRX:
            return self.address(value)
        if form == _LINE_STRP:
            return self.info.section("line_str").text(value)
        if form in _STRX:
            at = self.root.attributes.get(_STR_OFFSETS_BASE, 0) + 4 * value
            (value,) = unpack("I", self.info.section("str_offsets").read(at, 4))
        elif form != _STRP:
            return value
        if value not in self._texts:
            self._texts[value] = self.info.section("str").text(value)
        return self._texts[value]


def _value(data: bytes, at: int, form: int) -> tuple[Any, int]:
    if size := _SIZES.get(form):
        return int.from_bytes(data[at : at + size], "little"), at + size
    if form in _LEB128:
        number, end = _leb128(data, at)
        is_negative = form == _SDATA and data[end - 1] & 0x40
        return number - (1 << 7 * (end - at)) if is_negative else number, end
    if form == _STRING:
        return text_at(data, at)
    if (size := _BLOCKS.get(form)) is None:
        raise DamagedError(f"of a kind that is not read: it has the form {form:#x}")
    length, at = (
        (int.from_bytes(data[at : at + size], "little"), at + size) if size else _leb128(data, at)
    )
    return data[at : at + length], at + length


def _leb128(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for count, byte in enumerate(data[at : at + 19]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, at + count + 1
    raise DamagedError("damaged: a number is cut short")
