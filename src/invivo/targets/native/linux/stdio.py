"""Reads the output that a process has printed but not written: its C, C++ and Rust buffers."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from invivo.formats.binary import Read
from invivo.targets.native.image import read_word
from invivo.targets.native.symbols.gdb.modules import Modules

MAX_BYTES = 16 << 20

_MAX_FILES = 4096
# glibc's `FILE`: flags, the write pointers, the next file, the descriptor, and for wide streams.
_FILE = struct.Struct("<I28x2Q56xQi44xQ24xi")
_MAGIC = 0xFBAD
_WIDE_POINTERS_AT = 24
# libstdc++: an `ostream` has its `streambuf`, and a `filebuf` has its write pointers and a `FILE`.
_STREAMS = (b"_ZSt4cout", b"_ZSt4clog")
_STREAMBUF_AT = 240
_FILEBUF = struct.Struct("<32x2Q56xQ")
_RUST_STDOUT = b"2io5stdio6STDOUT"
_RUST_STATIC_WORDS, _RUST_CAPACITY = 8, 1024


class _File(NamedTuple):
    flags: int
    start: int
    end: int
    next: int
    descriptor: int
    wide: int
    orientation: int


class Pending(NamedTuple):
    """Where a buffer's unwritten part is. A wide one has UTF-32."""

    descriptor: int
    start: int
    end: int
    is_wide: bool = False

    def read(self, read: Read) -> bytes:
        data = read(self.start, self.end - self.start)
        return data.decode("utf-32-le", "replace").encode() if self.is_wide else data


def pending_output(modules: Modules, read: Read) -> list[Pending]:
    """The buffers that are not empty. A crash may have left anything in these structures."""
    found = *_of_c(modules, read), *_of_cpp(modules, read), *_of_rust(modules, read)
    return [x for x in dict.fromkeys(found) if x.start and 0 < x.end - x.start <= MAX_BYTES]


def _file_at(read: Read, address: int | None) -> _File | None:
    data = read(address, _FILE.size) if address else b""
    file = _File(*_FILE.unpack(data)) if len(data) == _FILE.size else None
    return file if file and file.flags >> 16 == _MAGIC else None


def _of_c(modules: Modules, read: Read) -> Iterator[Pending]:
    head = modules.address_of(b"_IO_list_all")
    address = head and read_word(read, head)
    for _file in range(_MAX_FILES):
        if (file := _file_at(read, address)) is None:
            return
        yield Pending(file.descriptor, file.start, file.end)
        if file.orientation > 0:
            at = file.wide + _WIDE_POINTERS_AT
            start, end = (read_word(read, each) or 0 for each in (at, at + 8))
            yield Pending(file.descriptor, start, end, is_wide=True)
        address = file.next


def _of_cpp(modules: Modules, read: Read) -> Iterator[Pending]:
    """Only after `sync_with_stdio(false)` do libstdc++'s streams have buffers of their own."""
    for stream in filter(None, map(modules.address_of, _STREAMS)):
        data = read(read_word(read, stream + _STREAMBUF_AT) or 0, _FILEBUF.size)
        if len(data) == _FILEBUF.size:
            start, end, address = _FILEBUF.unpack(data)
            if file := _file_at(read, address):
                yield Pending(file.descriptor, start, end)


def _of_rust(modules: Modules, read: Read) -> Iterator[Pending]:
    """Its layout is the compiler's choice, but the buffer is a `Vec` with a known capacity."""
    program = modules.program
    if not (program and program.binary and program.binary.is_rust):
        return
    for name in program.binary.symbol_names(_RUST_STDOUT):
        is_stdout = re.search(_RUST_STDOUT + rb"(?:17h|\.|$)", name)
        address = program.address_of(name) if is_stdout else None
        data = read(address, 8 * _RUST_STATIC_WORDS) if address else b""
        words = memoryview(data[: len(data) & ~7]).cast("Q").tolist()
        for capacity, start, length in zip(words, words[1:], words[2:], strict=False):
            if capacity == _RUST_CAPACITY and length <= capacity:
                yield Pending(1, start, start + length)
