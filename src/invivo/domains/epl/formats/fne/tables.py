"""Reads the tables that `GetNewInf` points to, in a file's image or in a process."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from invivo.domains.epl.formats.fne import model as m
from invivo.domains.epl.formats.fne.model import Basic, Command, Library, Parameter, Takes
from invivo.formats.binary import DamagedError, Read, read_as, text_at

T = TypeVar("T")

MAX_RECORDS, MAX_TEXT = 500_000, 64 << 20
_MAX_IN_A_TABLE, _MAX_PARAMETERS, _MAX_STRING, _MAX_GAPS = 65_535, 1000, 1 << 16, 20
_FORMAT = 20000101
_ENCODINGS = {3: "big5", 4: "cp932"}
_LONG_EVENT = 1 << 31
_EVENT_RESULTS = {8: Basic.INTEGER, 0x10: Basic.BOOL}
_PROPERTY_TYPES = {
    **dict.fromkeys((1000, 1001, 1006, 1014, 1015, 1017), Basic.INTEGER),
    **dict.fromkeys((1005, 1007, 1008, 1016), Basic.TEXT),
    **dict.fromkeys((1009, 1010, 1011, 1012, 1023, 1024), Basic.BYTES),
    1002: Basic.DOUBLE,
    1003: Basic.BOOL,
    1004: Basic.DATE,
    # The core library's 字体.
    1013: 0x10004,
}
_HAVE_CHOICES = 1006, 1007, 1008


class TooLargeError(ValueError):
    """A library exceeds a size limit. The text completes "the file is ..."."""


class Head(NamedTuple):
    """A library's header. `code_table` has its commands' addresses; `notified` is a function."""

    guid: str
    major: int
    minor: int
    build: int
    code_table: int
    notified: int


def head_of(read: Read, address: int) -> Head:
    form, guid, *rest = read_as("5I88xI8xI", read, address)
    if form != _FORMAT:
        raise DamagedError("not a support library: its table has an unknown format")
    return Head(text_at(read(guid, 80), 0)[0].lower(), *rest)


def read_library(read: Read, address: int) -> Library:
    """Reads a library. A damaged table becomes a gap, and the others are still read."""
    return _Tables(read).library(address)


class _Tables:
    def __init__(self, read: Read) -> None:
        self._read, self._encoding = read, "gb18030"
        self._records = self._letters = 0
        self._gaps: list[str] = []

    def library(self, address: int) -> Library:
        head = head_of(self._read, address)
        name, language, about, flags, *tables = read_as("36x4I32x6I24x2I", self._read, address)
        self._encoding = _ENCODINGS.get(language, self._encoding)
        commands = self._part("the commands", lambda: self._commands(*tables[4:6]))
        types = self._part("the types", lambda: self._types(len(commands), *tables[:2]))
        constants = self._part("the constants", lambda: self._constants(*tables[6:]))
        identity = self._text(name), head.guid, head.major, head.minor, head.build
        if (more := len(self._gaps) - _MAX_GAPS) > 0:
            self._gaps[_MAX_GAPS:] = [f"{more:,} more tables are damaged"]
        described = self._text(about), self._encoding
        library = Library(*identity, *described, commands, types, constants, tuple(self._gaps))
        # Every library must have a function for notices, and it is among the last fields.
        return replace(library, is_unfinished=not head.notified, is_for_run_time=bool(flags & 8))

    def _part(self, what: str, items: Callable[[], Iterator[T]]) -> tuple[T, ...]:
        try:
            return tuple(items())
        except DamagedError:
            self._gaps.append(f"{what} cannot be read")
            return ()

    def _commands(self, count: int, table: int) -> Iterator[Command]:
        rows = self._rows("3IhHI8x2I", count, table)
        for number, (name, english, about, category, flags, returns, *listed) in enumerate(rows):
            names, signature = self._names(name, english, about), None
            # The table of an unusable command can point anywhere.
            if not flags & 8:
                try:
                    parameters = tuple(self._parameters(*listed))
                    signature = m.Signature(parameters, returns, *_bits(flags, 0x40, 0x20))
                except DamagedError:
                    self._gaps.append(f"the parameters of {names[0] or number} cannot be read")
            traits = category == -1, *_bits(flags, 4 | 8, 8, 0x10)
            yield Command(number, *names, signature, *traits)

    def _parameters(self, count: int, table: int) -> Iterator[Parameter]:
        rows = self._rows("2I4xIiI", count, table, _MAX_PARAMETERS)
        for name, about, kind, default, flags in rows:
            value = self._default(kind, default) if flags & Takes.DEFAULT else None
            yield Parameter(self._text(name), kind, Takes(flags & 0x27F), value, self._text(about))

    def _types(self, commands: int, count: int, table: int) -> Iterator[m.DataType]:
        for number, row in enumerate(self._rows("6I4x4I4x2I", count, table)):
            yield self._type(number, row, commands)

    def _type(self, number: int, row: tuple[int, ...], commands: int) -> m.DataType:
        names, flags = self._names(*row[:3]), row[5]
        is_control, is_enumeration, is_hidden = _bits(flags, 0x40, 0x400000, 1 | 2)

        def part(what: str, reader: Callable[..., Iterator[T]], *place: int) -> tuple[T, ...]:
            return self._part(f"the {what} of {names[0] or number}", lambda: reader(*place))

        return m.DataType(
            number,
            *names,
            part("methods", self._methods, commands, *row[3:5]),
            part("properties", self._properties, *row[8:10]) if is_control else (),
            part("events", self._events, *row[6:8]) if is_control else (),
            () if is_control else part("members", self._members, is_enumeration, *row[10:]),
            is_control,
            is_enumeration,
            is_hidden,
        )

    def _methods(self, commands: int, count: int, table: int) -> Iterator[int]:
        return (each for (each,) in self._rows("I", count, table) if each < commands)

    def _properties(self, count: int, table: int) -> Iterator[m.Property]:
        for number, (*texts, kind, flags, listed) in enumerate(self._rows("3IhHI", count, table)):
            choices = tuple(self._texts(listed, 1000)) if kind in _HAVE_CHOICES else ()
            described = *self._names(*texts), _PROPERTY_TYPES.get(kind, 0), choices
            yield m.Property(number, *described, *_bits(flags, 4, 0x10))

    def _events(self, count: int, table: int) -> Iterator[m.Event]:
        is_long = bool(count and read_as("8xI", self._read, table)[0] & _LONG_EVENT)
        for number, row in enumerate(self._rows("6I" if is_long else "5I", count, table)):
            name, about, flags, *listed = row[:5]
            returns = next((kind for bit, kind in _EVENT_RESULTS.items() if flags & bit), 0)
            parameters = tuple(self._event_parameters(is_long, *listed))
            signature = m.Signature(parameters, row[5] if is_long else returns)
            yield m.Event(number, self._text(name), self._text(about), signature, bool(flags & 1))

    def _event_parameters(self, is_long: bool, count: int, table: int) -> Iterator[Parameter]:
        rows = self._rows("4I" if is_long else "3I", count, table, _MAX_PARAMETERS)
        for name, about, flags, *stated in rows:
            implied = Basic.BOOL if flags & 1 else Basic.INTEGER
            kind = stated[0] if is_long else implied
            takes = Takes.VARIABLE if is_long and flags & 2 else Takes(0)
            yield Parameter(self._text(name), kind, takes, None, self._text(about))

    def _members(self, is_enumeration: bool, count: int, table: int) -> Iterator[m.LibraryField]:
        rows = self._rows("6Ii", count, table)
        for number, (kind, shape, *texts, flags, value) in enumerate(rows):
            kind, bounds = Basic.INTEGER if is_enumeration else kind, ()
            if shape and not is_enumeration:
                (dimensions,) = read_as("B", self._read, shape)
                bounds = read_as(f"{dimensions}i", self._read, shape + 1)
            default = self._default(kind, value) if is_enumeration or flags & 1 else None
            is_hidden = bool(flags & 2)
            yield m.LibraryField(number, *self._names(*texts), kind, bounds, default, is_hidden)

    def _constants(self, count: int, table: int) -> Iterator[m.Constant]:
        rows = self._rows("3I2xhI4xd", count, table)
        for number, (*texts, kind, text, amount) in enumerate(rows):
            value = self._text(text) if kind == 3 else {1: amount, 2: bool(amount)}.get(kind)
            yield m.Constant(number, *self._names(*texts), value)

    def _default(self, kind: int, stored: int) -> m.Literal:
        if kind == Basic.TEXT:
            return self._text(stored & 0xFFFFFFFF)
        return bool(stored) if kind == Basic.BOOL else stored

    def _rows(
        self, layout: str, count: int, address: int, limit: int = _MAX_IN_A_TABLE
    ) -> list[tuple[Any, ...]]:
        size = struct.calcsize("<" + layout) * count
        if count > limit or len(data := self._read(address, size) if count else b"") < size:
            raise DamagedError("damaged: a table lies outside it")
        # Many records can point to one table.
        self._records += count
        if self._records > MAX_RECORDS:
            raise TooLargeError(f"too large: it declares more than {MAX_RECORDS:,} items")
        return list(struct.iter_unpack("<" + layout, data))

    def _names(self, name: int, english: int, about: int) -> tuple[str, str, str]:
        return self._text(name), self._text(english), self._text(about)

    def _text(self, address: int) -> str:
        return self._bytes(address).decode(self._encoding, "backslashreplace")

    def _texts(self, address: int, limit: int) -> Iterator[str]:
        """Consecutive C strings, up to an empty one."""
        for _ in range(limit):
            if not (data := self._bytes(address)):
                return
            yield data.decode(self._encoding, "backslashreplace")
            address += len(data) + 1

    def _bytes(self, address: int) -> bytes:
        if not address:
            return b""
        for size in (256, 4096, _MAX_STRING):
            data, end, _ = self._read(address, size).partition(b"\0")
            if end or len(data) < size:
                break
        self._letters += len(data) + 16
        if self._letters > MAX_TEXT:
            raise TooLargeError(f"too large: it has more than {MAX_TEXT >> 20} MB of text")
        return data


def _bits(flags: int, *masks: int) -> list[bool]:
    return [bool(flags & each) for each in masks]
