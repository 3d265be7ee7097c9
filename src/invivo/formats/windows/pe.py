"""A Windows program or library, in memory or as a file."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import NamedTuple

from invivo.formats.binary import DamagedError, Read, read_as, text_at, unpack
from invivo.formats.pdb.streams import Identity

_EXPORTS, _IMPORTS, _EXCEPTIONS, _RELOCATIONS, _DEBUG, _TLS = 0, 1, 3, 5, 6, 9
_CODEVIEW = 2
_MAX_EXPORTS = 1 << 17
_EXECUTABLE, _WRITABLE = 0x20000000, 0x80000000


class Section(NamedTuple):
    """A section header. `start` is its offset in the loaded module."""

    name: str
    size: int
    start: int
    file_size: int
    file_offset: int
    flags: int

    @property
    def is_code(self) -> bool:
        return bool(self.flags & _EXECUTABLE)

    @property
    def is_writable(self) -> bool:
        return bool(self.flags & _WRITABLE)


class PdbLink(NamedTuple):
    """A module's reference to its PDB. `path` is where the linker wrote that."""

    identity: Identity
    path: str


def pdb_link(record: bytes) -> PdbLink | None:
    if not record.startswith(b"RSDS") or len(record) < 25:
        return None
    return PdbLink(Identity(*unpack("16sI", record, 4)), text_at(record, 24)[0])


class Pe:
    """A PE image. The given `read` takes offsets in the module, or with `is_file` in the file."""

    def __init__(self, read: Read, is_file: bool = False) -> None:
        head = read(0, 4096)
        at = unpack("I", head, 60)[0] if len(head) >= 64 else len(head)
        if not head.startswith(b"MZ") or not head.startswith(b"PE\0\0", at):
            raise DamagedError("not a Windows program")
        count, self.timestamp, optional_size, traits, magic = unpack("2xHI8xHHH", head, at + 4)
        is_64_bit = magic == 0x20B
        self.pointer_size = 8 if is_64_bit else 4
        self.is_library = bool(traits & 0x2000)
        self.size, self._headers = unpack("II", head, at + 80)
        (self.base,) = unpack("Q", head, at + 48) if is_64_bit else unpack("I", head, at + 52)
        (self.entry,) = unpack("I", head, at + 40)
        self._directories = unpack("32I", head, at + 24 + (112 if is_64_bit else 96))
        table = read(at + 24 + optional_size, 40 * min(count, 200))
        rows = (unpack("8s4I12xI", table, each) for each in range(0, len(table) - 39, 40))
        self.sections = [Section(text_at(name, 0)[0], *rest) for name, *rest in rows]
        self._file = read
        self.function_entry = lru_cache(4096)(self._function_entry)
        self.read = self._from_file if is_file else read

    def section_at(self, offset: int) -> Section | None:
        return next((x for x in self.sections if x.start <= offset < x.start + x.size), None)

    @cached_property
    def pdb(self) -> PdbLink | None:
        start, size = self._directory(_DEBUG)
        with suppress(DamagedError):
            for at in range(start, start + min(size, 28 * 32), 28):
                kind, length, place = read_as("12xIII", self.read, at)
                if kind == _CODEVIEW:
                    return pdb_link(self.read(place, min(length, 4096)))
        return None

    @cached_property
    def exports(self) -> list[tuple[int, str]]:
        """The exports by address, without those that are forwarded to another library."""
        with suppress(DamagedError):
            return sorted(self._exports())
        return []

    def _function_entry(self, offset: int) -> tuple[int, ...] | None:
        """The start, end and unwind information of the x64 function that has this place."""
        start, size = self._directory(_EXCEPTIONS)

        def entry(index: int) -> tuple[int, ...]:
            return read_as("III", self.read, start + 12 * index)

        index = bisect_right(range(size // 12), offset, key=lambda each: entry(each)[0]) - 1
        return entry(index) if index >= 0 and offset < entry(index)[1] else None

    def imports(self) -> list[str]:
        """The libraries that it needs in order to start."""
        start, size = self._directory(_IMPORTS)
        entries = range(start, start + min(size, 20 << 10), 20)
        names = (read_as("12xI", self.read, at)[0] for at in entries)
        return [text_at(self.read(each, 260), 0)[0] for each in takewhile(bool, names)]

    def tls_index(self) -> int | None:
        """Return the offset of the variable that holds the module's TLS index."""
        start, layout = self._directory(_TLS)[0], "8xI" if self.pointer_size == 4 else "16xQ"
        return read_as(layout, self.read, start)[0] - self.base if start else None

    def is_relocated(self, offset: int, size: int) -> bool:
        """Whether the loader changes any of these bytes."""
        index = bisect_right(self._relocations, offset - self.pointer_size)
        return index < len(self._relocations) and self._relocations[index] < offset + size

    @cached_property
    def _relocations(self) -> list[int]:
        data, at, found = self.read(*self._directory(_RELOCATIONS)), 0, []
        while at + 8 <= len(data):
            page, size = unpack("II", data, at)
            entries = unpack(f"{max(size - 8, 0) // 2}H", data, at + 8)
            found += [page + (each & 0xFFF) for each in entries if each >> 12]
            at += max(size, 8)
        return sorted(found)

    def _exports(self) -> Iterator[tuple[int, str]]:
        start, size = self._directory(_EXPORTS)
        total, count, *tables = read_as("20x5I", self.read, start) if start else (0,) * 5
        total, count = min(total, _MAX_EXPORTS), min(count, _MAX_EXPORTS)
        places = read_as(f"{total}I", self.read, tables[0])
        names = read_as(f"{count}I", self.read, tables[1])
        ordinals = read_as(f"{count}H", self.read, tables[2])
        for name, ordinal in zip(names, ordinals, strict=True):
            if ordinal < total and not start <= places[ordinal] < start + size:
                yield places[ordinal], text_at(self.read(name, 512), 0)[0]

    def _directory(self, which: int) -> tuple[int, int]:
        return self._directories[2 * which], self._directories[2 * which + 1]

    def _from_file(self, offset: int, size: int) -> bytes:
        if section := self.section_at(offset):
            within = offset - section.start
            size = max(min(size, section.file_size - within), 0)
            return self._file(section.file_offset + within, size)
        if offset < self._headers:
            return self._file(offset, min(size, self._headers - offset))
        return b""
