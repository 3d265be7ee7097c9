"""The `main` function of an ELF program for x86-64, and what it calls, without a disassembler."""

import mmap
import re
import struct
from bisect import bisect_right
from collections.abc import Iterator

from invivo.formats.elf import Elf, Span, find_symbol, occurrences

# How the C library's start-up code passes `main`: lea or mov into rdi, and then a call.
_HANDING_OVER = re.compile(rb"\x48(\x8d\x3d|\xc7\xc7)(....)(?:\xff\x15|\x67?\xe8)", re.DOTALL)
# A direct call or jump, or a call through the global offset table.
_TRANSFER = re.compile(rb"(?=(\xe8|\xe9|\xff\x15)(....))", re.DOTALL)
_STUB = re.compile(rb"(?:\xf3\x0f\x1e\xfa)?\xf2?\xff\x25(....)", re.DOTALL)
_START_UP_BYTES = 64
_STUB_BYTES = 16
_ENTRY_AT = 24
_RECORD_BYTES = 24
_FRAME_INDEX_HEADER = b"\x01\x1b\x03\x3b"


class MainFunction:
    """The code of `main`, empty if it is not found. A damaged file raises `struct.error`."""

    def __init__(self, content: mmap.mmap, elf: Elf) -> None:
        self._content, self._elf = content, elf
        self._address = find_symbol(content, elf, b"main") or self._handed_over()
        self.code = self._read(self._address, self._size()) if self._address else b""

    def callees(self) -> set[bytes]:
        """Return the symbols that it calls. Bytes that only look like a call lead to none."""
        names = set()
        for match in _TRANSFER.finditer(self.code):
            target = self._address + match.end(2) + _signed(match[2])
            if match[1] == b"\xff\x15":
                names.add(self._imported(target))
            elif name := self._defined(target):
                names.add(name)
            elif stub := _STUB.match(self._read(target, _STUB_BYTES)):
                names.add(self._imported(target + stub.end() + _signed(stub[1])))
        return names - {b""}

    def _handed_over(self) -> int:
        (entry,) = struct.unpack_from("<Q", self._content, _ENTRY_AT)
        match = _HANDING_OVER.search(self._read(entry, _START_UP_BYTES))
        if not match:
            return 0
        base: int = entry + match.end(2) if match[1] == b"\x8d\x3d" else 0
        return base + _signed(match[2])

    def _size(self) -> int:
        """Measure `main` by the next entry of the unwinder's index, which `strip` keeps."""
        span = self._elf.sections.get(".eh_frame_hdr", Span(0, 0))
        index = self._content[span.offset : span.offset + span.size]
        holders = (x for x in self._elf.loads if 0 <= span.offset - x.offset < x.file_size)
        holder = next(holders, None)
        if not holder or not index.startswith(_FRAME_INDEX_HEADER) or len(index) % 4:
            return 0
        main = self._address - (span.offset - holder.offset + holder.address)
        starts = memoryview(index[12:]).cast("i")[::2]
        following = bisect_right(starts, main)
        if not following or starts[following - 1] != main:
            return 0
        if following < len(starts):
            return starts[following] - main
        text = self._elf.sections.get(".text", Span(0, 0))
        return max(text.offset + text.size - (self._offset(self._address) or 0), 0)

    def _offset(self, address: int) -> int | None:
        holders = (x for x in self._elf.loads if 0 <= address - x.address < x.file_size)
        return next((address - each.address + each.offset for each in holders), None)

    def _read(self, address: int, size: int) -> bytes:
        offset = self._offset(address)
        return b"" if offset is None else self._content[offset : offset + size]

    def _defined(self, address: int) -> bytes:
        if self._offset(address) is None:
            return b""
        names = (self._name(x, ".strtab") for x in self._records(".symtab", 8, address))
        return next(filter(None, names), b"")

    def _imported(self, slot: int) -> bytes:
        symbols = self._elf.sections.get(".dynsym")
        if symbols is None or self._offset(slot) is None:
            return b""
        for table in (".rela.plt", ".rela.dyn"):
            for record in self._records(table, 0, slot):
                (number,) = struct.unpack_from("<I", self._content, record + 12)
                return self._name(symbols.offset + number * _RECORD_BYTES, ".dynstr")
        return b""

    def _records(self, table: str, field: int, address: int) -> Iterator[int]:
        """The offsets of the symbols or relocations that have the address in this field."""
        span = self._elf.sections.get(table, Span(0, 0))
        found = occurrences(self._content, struct.pack("<Q", address), span)
        return (at - field for at in found if (at - span.offset) % _RECORD_BYTES == field)

    def _name(self, symbol: int, strings: str) -> bytes:
        start = self._elf.sections.get(strings, Span(0, 0)).offset
        start += struct.unpack_from("<I", self._content, symbol)[0]
        return self._content[start : self._content.find(b"\0", start)]


def _signed(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)
