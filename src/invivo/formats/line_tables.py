"""DWARF's line tables, with what gdb leaves out of them.

In optimised code gcc marks where each statement and each inlined call begins, once for each copy
that it has made. gdb drops the columns, and up to version 16 also those marks that share their
address with the code of another file. pyelftools takes ten times as long to read a table.
"""

import posixpath
import re
import zlib
from collections.abc import Collection, Iterator
from typing import NamedTuple

from invivo.formats.binary import DamagedError, text_at, unpack

_COMPRESSED = b"\x01\0\0\0\0\0\0\0"
_COMPRESSION_HEADER = 24
_LARGEST_SECTION = 1 << 29
_SET_ADDRESS = re.compile(rb"\x00\x09\x02(.{5})\0\0\0", re.DOTALL)
_COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN, _NEGATE_STMT = range(1, 7)
_CONST_ADD_PC, _FIXED_ADVANCE_PC = 8, 9
_END_SEQUENCE, _NEW_ADDRESS = 1, 2
_PATH, _FOLDER = 1, 2
_STRING, _UDATA, _LINE_STRP = 0x08, 0x0F, 0x1F
_FORM_SIZES = {0x05: 2, 0x06: 4, 0x07: 8, 0x0B: 1, 0x1E: 16, _LINE_STRP: 4}


class Statement(NamedTuple):
    """Where a statement begins. `file` is as the compiler was given it, so it may be relative."""

    address: int
    file: str
    line: int
    column: int


def uncompressed(section: bytes) -> bytes:
    if not section.startswith(_COMPRESSED):
        return section
    try:
        return zlib.decompressobj().decompress(section[_COMPRESSION_HEADER:], _LARGEST_SECTION)
    except zlib.error:
        raise DamagedError("damaged: a section cannot be decompressed") from None


def units_with(section: bytes, addresses: Collection[int]) -> list[range]:
    """The parts of `.debug_line` that describe these addresses, found without decoding any."""
    starts, at = [], 0
    while at < len(section):
        unit = range(at, at + 4 + unpack("I", section, at)[0])
        found = _SET_ADDRESS.findall(section, unit.start, unit.stop)
        starts += [(int.from_bytes(each, "little"), unit) for each in found]
        at = unit.stop
    # The code of an inline function is described by each unit that has compiled it.
    nearest = {max((x for x, _unit in starts if x <= each), default=0) for each in addresses}
    return list(dict.fromkeys(unit for start, unit in starts if start and start in nearest))


def statements(unit: bytes, strings: bytes) -> list[Statement]:
    """Decode one unit. `strings` is `.debug_line_str`."""
    try:
        return list(_Unit(unit, strings).statements())
    except (IndexError, KeyError, ZeroDivisionError):
        raise DamagedError("damaged: a line table cannot be decoded") from None


def files(unit: bytes, strings: bytes, folder: str) -> list[str]:
    """The files of a unit that was compiled in `folder`, by their numbers."""
    try:
        return [each and _joined(folder, each) for each in _Unit(unit, strings).files]
    except (IndexError, KeyError):
        raise DamagedError("damaged: a line table cannot be decoded") from None


class _Unit:
    def __init__(self, data: bytes, strings: bytes) -> None:
        self._data, self._strings = data, strings
        (self._version,) = unpack("H", data, 4)
        if not 4 <= self._version <= 5:
            raise DamagedError(f"of DWARF {self._version}, whose line tables are not read")
        self._header = 8 if self._version == 5 else 6
        self._at = self._header + 9 + data[self._header + 9]
        self.files = self._files() if self._version == 5 else self._old_files()

    def statements(self) -> Iterator[Statement]:
        data, files = self._data, self.files
        size, _length, _ops, default, base, span, first = unpack("IBBBbBB", data, self._header)
        arities = data[self._header + 9 : self._header + 9 + first]
        self._at = self._header + 4 + size
        address, file, line, column, is_stmt = 0, 1, 1, 0, bool(default)
        while self._at < len(data):
            opcode = data[self._at]
            self._at += 1
            if opcode >= first or opcode == _COPY:
                if opcode >= first:
                    address += (opcode - first) // span
                    line += base + (opcode - first) % span
                if is_stmt:
                    yield Statement(address, files[file], line, column)
            elif opcode == _SET_COLUMN:
                column = self._number()
            elif opcode == _NEGATE_STMT:
                is_stmt = not is_stmt
            elif opcode == _ADVANCE_LINE:
                line += self._number(signed=True)
            elif opcode == _SET_FILE:
                file = self._number()
            elif opcode == _ADVANCE_PC:
                address += self._number()
            elif opcode == _CONST_ADD_PC:
                address += (255 - first) // span
            elif opcode == _FIXED_ADVANCE_PC:
                address += int.from_bytes(self._take(2), "little")
            elif opcode:
                for _operand in range(arities[opcode]):
                    self._number()
            elif (extended := self._take(self._number()))[0] == _NEW_ADDRESS:
                address = int.from_bytes(extended[1:], "little")
            elif extended[0] == _END_SEQUENCE:
                address, file, line, column, is_stmt = 0, 1, 1, 0, bool(default)

    def _files(self) -> list[str]:
        folders = [str(each[_PATH]) for each in self._entries()]
        entries = self._entries()
        return [_joined(folders[int(each.get(_FOLDER, 0))], str(each[_PATH])) for each in entries]

    def _entries(self) -> list[dict[int, int | str]]:
        layout = [(self._number(), self._number()) for _field in range(self._take(1)[0])]
        count = min(self._number(), len(self._data))
        return [{kind: self._field(form) for kind, form in layout} for _entry in range(count)]

    def _field(self, form: int) -> int | str:
        if form in (_STRING, _UDATA):
            return self._text() if form == _STRING else self._number()
        number = int.from_bytes(self._take(_FORM_SIZES[form]), "little")
        return text_at(self._strings, number)[0] if form == _LINE_STRP else number

    def _old_files(self) -> list[str]:
        folders, files = ["", *iter(self._text, "")], [""]
        for name in iter(self._text, ""):
            folder, _modified, _size = self._number(), self._number(), self._number()
            files.append(_joined(folders[folder], name))
        return files

    def _text(self) -> str:
        text, self._at = text_at(self._data, self._at)
        return text

    def _take(self, size: int) -> bytes:
        self._at += size
        return self._data[self._at - size : self._at]

    def _number(self, signed: bool = False) -> int:
        """LEB128."""
        number = 0
        for shift in range(0, 70, 7):
            byte = self._data[self._at]
            self._at += 1
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number - (0x80 << shift) if signed and byte & 0x40 else number
        raise DamagedError("damaged: a number is too long")


def _joined(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))
