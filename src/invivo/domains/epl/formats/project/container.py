"""The sections of a project file, and their checksums."""

import struct
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from invivo.domains.epl.formats.project.fields import Reader, u32s
from invivo.formats.binary import DamagedError

MAGIC, PROTECTED = b"CNWTEPRG", b"WTLE"

_SECTION = 0x15117319
_HEADER = struct.Struct("<I32sIIII40s")
_KEY = 0x7319


class ProtectedError(DamagedError):
    """The file cannot be read without a password."""


class Key(IntEnum):
    """The kind of a section."""

    AUTHOR = 0x01
    SYSTEM = 0x02
    PROGRAM = 0x03
    RESOURCES = 0x04
    DELETED = 0x05
    END = 0x07
    TABS = 0x09
    EVENTS = 0x0A
    VISIBILITY = 0x0B
    MODULES = 0x0C
    PACKAGES = 0x0D
    FOLDERS = 0x0E


# The sections that an edit may have to add.
_TITLES = {Key.EVENTS: "辅助信息段1", Key.VISIBILITY: "辅助信息段2"}


class Section(NamedTuple):
    """A section of the file. `title` is masked, as it is stored."""

    key: int
    title: bytes
    position: int
    is_ignorable: int
    data: bytes
    reserved: bytes = bytes(40)

    def __repr__(self) -> str:
        # The data can hold a password.
        return f"Section({self.key:#04x}, {len(self.data)} bytes)"


def split(data: bytes) -> tuple[Section, ...]:
    if data.startswith(PROTECTED):
        kind = "module" if data[4:8] == u32s(0x20001) else "project"
        raise ProtectedError(f"a password-protected {kind}")
    if not data.startswith(MAGIC):
        raise DamagedError("not an EPL project")
    reader = Reader(data)
    reader.take(len(MAGIC))
    sections: dict[int, Section] = {}
    while Key.END not in sections:
        if len(data) - reader.at < 8 + _HEADER.size:
            raise DamagedError("damaged: it is cut short")
        mark, header_sum = reader.u32s(2)
        header = reader.take(_HEADER.size)
        key, title, position, is_ignorable, data_sum, size, reserved = _HEADER.unpack(header)
        if mark != _SECTION or _checksum(header) != header_sum or key & 0xFFFFFF != _KEY:
            raise DamagedError(f"damaged: section {len(sections) + 1} has a bad header")
        if size > len(data) - reader.at:
            raise DamagedError("damaged: it is cut short")
        section = Section(key >> 24, title, position, is_ignorable, reader.take(size), reserved)
        if _checksum(section.data) != data_sum:
            raise DamagedError(f"damaged: section {len(sections) + 1} has a wrong checksum")
        if sections.setdefault(section.key, section) is not section:
            raise DamagedError(f"damaged: section {len(sections) + 1} repeats an earlier one")
    if not reader.is_done:
        raise DamagedError("damaged: there are bytes after its end")
    return tuple(sections.values())


def join(sections: Sequence[Section]) -> bytes:
    parts = [MAGIC]
    for key, title, position, is_ignorable, data, reserved in sections:
        sizes = _checksum(data), len(data)
        header = _HEADER.pack(key << 24 | _KEY, title, position, is_ignorable, *sizes, reserved)
        parts += u32s(_SECTION, _checksum(header)), header, data
    return b"".join(parts)


def updated(sections: Sequence[Section], contents: Mapping[Key, bytes]) -> list[Section]:
    """Replaces the data of sections. A missing one is added before the end, unless it is empty."""
    data = {int(key): each for key, each in contents.items()}
    *found, end = (each._replace(data=data.pop(each.key, each.data)) for each in sections)
    for key, title in _TITLES.items():
        if data.get(key):
            found.append(Section(key, masked(key, title), end.position, 1, data[key]))
            end = end._replace(position=len(found) + 1)
    return [*found, end]


def masked(key: int, title: str) -> bytes:
    mask = u32s(key << 24 | _KEY)
    padded = title.encode("gbk").ljust(30, b"\0")
    return bytes(byte ^ mask[(at + 1) % 4] for at, byte in enumerate(padded)) + bytes(2)


def _checksum(data: bytes) -> int:
    """The XOR of all 32-bit words, by folding one large number in half."""
    number, words = int.from_bytes(data, "little"), (len(data) + 3) // 4
    while words > 1:
        words = (words + 1) // 2
        number = (number >> 32 * words) ^ (number & ((1 << 32 * words) - 1))
    return number
