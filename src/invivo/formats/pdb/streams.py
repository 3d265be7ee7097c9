"""The MSF container of a PDB: numbered streams, each scattered over the file's blocks."""

import uuid
from array import array
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from invivo.formats.binary import DamagedError, File, text_at, unpack

MAGIC = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0"
NO_STREAM = 0xFFFF
_INFO, _DEBUG_INFO = 1, 3
_FASTLINK = b"MINI"
_CHUNK, _LONGEST_NAME = 8 << 20, 4096
_OTHERS = {
    b"BSJB": "a portable PDB, which describes .NET code",
    b"Microsoft C/C++ program database 2.00": "a PDB of Visual C++ 6 or older",
    b"Microsoft MSFZ": "a compressed PDB",
}


class Identity(NamedTuple):
    """The GUID and age that tie a PDB to the module that it was built with."""

    guid: bytes
    age: int

    def __str__(self) -> str:
        """Format it as symbol servers do."""
        return f"{uuid.UUID(bytes_le=self.guid).hex.upper()}{self.age:X}"


class Stream:
    """One stream, read across its blocks."""

    def __init__(self, file: File, block_size: int, blocks: "array[int]", size: int) -> None:
        self._file, self._block_size, self._blocks = file, block_size, blocks
        self.size = size

    def read(self, at: int, size: int) -> bytes:
        stop, parts = min(at + size, self.size), []
        while 0 <= at < stop:
            first, skipped = divmod(at, self._block_size)
            last, final = first, (stop - 1) // self._block_size
            while last < final and self._blocks[last + 1] == self._blocks[last] + 1:
                last += 1
            length = min((last + 1) * self._block_size, stop) - at
            parts.append(self._file.read(self._blocks[first] * self._block_size + skipped, length))
            if len(parts[-1]) < length:
                raise DamagedError("damaged: a stream lies beyond its end")
            at += length
        return b"".join(parts)

    def whole(self) -> bytes:
        return self.read(0, self.size)

    def record(self, at: int) -> tuple[int, bytes]:
        """The kind and the content of a CodeView record."""
        data = self.read(at, 256)
        length, kind = unpack("HH", data)
        return kind, data[4 : length + 2] if length < 255 else self.read(at + 4, length - 2)

    def find(self, part: bytes) -> Iterator[int]:
        """Yield each offset of these bytes, with no more than a few megabytes in memory."""
        for start in range(0, self.size, _CHUNK):
            data, at = self.read(start, _CHUNK + _LONGEST_NAME) if start else self._head, -1
            while 0 <= (at := data.find(part, at + 1)) < _CHUNK:
                yield start + at

    @cached_property
    def _head(self) -> bytes:
        return self.read(0, _CHUNK + _LONGEST_NAME)


class Container:
    """The stream directory of a PDB file."""

    def __init__(self, file: File) -> None:
        self._file, head = file, file.read(0, 4096)
        if not head.startswith(MAGIC):
            known = (name for start, name in _OTHERS.items() if head.startswith(start))
            raise DamagedError(next(known, "not a PDB"))
        self._block_size, _, blocks, directory_size = unpack("4I", head, 32)
        if self._block_size not in (1 << each for each in range(9, 17)):
            raise DamagedError("damaged: its block size is impossible")
        if max(blocks * self._block_size, directory_size) > file.size:
            raise DamagedError("damaged: it is cut short, perhaps because a linker is writing it")
        map_size = 4 * self._blocks_for(directory_size)
        directory_map = self._scattered(head, 52, map_size).whole()
        self._directory = self._scattered(directory_map, 0, directory_size).whole()
        (count,) = unpack("I", self._directory)
        self._sizes = [0 if x == 0xFFFFFFFF else x for x in numbers(self._directory, 4, count)]
        self._starts = [4 + 4 * count]
        for size in self._sizes:
            self._starts.append(self._starts[-1] + 4 * self._blocks_for(size))
        if self._starts[-1] > directory_size or max(self._sizes, default=0) > file.size:
            raise DamagedError("damaged: its directory is cut short")
        info = self.stream(_INFO).whole()
        self.named, features = _named_streams(info)
        if _FASTLINK in (features[at : at + 4] for at in range(0, len(features), 4)):
            raise DamagedError("a FASTLINK PDB, whose types are still in the object files")
        age, guid = unpack("I16s", info, 8)
        # Tools that add to a PDB raise the first age. The module has the linker's.
        header = self.stream(_DEBUG_INFO).read(0, 12)
        self.identity = Identity(guid, unpack("I", header, 8)[0] or age if header else age)

    def stream(self, number: int) -> Stream:
        """Return a stream. A missing one is empty."""
        if number == NO_STREAM or number >= len(self._sizes):
            return self._scattered(b"", 0, 0)
        return self._scattered(self._directory, self._starts[number], self._sizes[number])

    def string(self, offset: int) -> str:
        return text_at(self._strings.read(12 + offset, _LONGEST_NAME), 0)[0]

    @cached_property
    def _strings(self) -> Stream:
        return self.stream(self.named.get("/names", NO_STREAM))

    def _scattered(self, listing: bytes, at: int, size: int) -> Stream:
        blocks = numbers(listing, at, self._blocks_for(size))
        return Stream(self._file, self._block_size, blocks, size)

    def _blocks_for(self, size: int) -> int:
        return int(-(-size // self._block_size))


def numbers(data: bytes, at: int, count: int) -> "array[int]":
    if at + 4 * count > len(data):
        raise DamagedError("damaged: a table is cut short")
    return array("I", data[at : at + 4 * count])


def name_hash(name: str) -> int:
    data, total = name.encode(), 0
    whole = len(data) & ~3
    for each in array("I", data[:whole]):
        total ^= each
    if len(data) & 2:
        total ^= int.from_bytes(data[whole : whole + 2], "little")
    if len(data) & 1:
        total ^= data[-1]
    total |= 0x20202020
    total ^= total >> 11
    return total ^ total >> 16


def _named_streams(info: bytes) -> tuple[dict[str, int], bytes]:
    """Return the stream numbers by name, and the bytes that follow their table."""
    (length,) = unpack("I", info, 28)
    names, (count,) = info[32 : 32 + length], unpack("I", info, 32 + length)
    at = 40 + length
    for _bit_set in range(2):
        at += 4 + 4 * unpack("I", info, at)[0]
    entries = numbers(info, at, 2 * count)
    pairs = zip(entries[::2], entries[1::2], strict=True)
    return {text_at(names, name)[0]: stream for name, stream in pairs}, info[at + 8 * count :]
