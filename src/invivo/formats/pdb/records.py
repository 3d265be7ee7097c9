"""A stream of type records, found by number or by name without reading the others."""

import struct
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

from invivo.formats.binary import DamagedError, unpack
from invivo.formats.pdb.streams import Container, name_hash, numbers

# A float (0x8005) or a double (0x8006) is kept as its bits, which its type then decodes.
_NUMERIC = {0x8000: "b", 0x8001: "h", 0x8002: "H", 0x8003: "i", 0x8004: "I", 0x8005: "I"}
_NUMERIC |= {0x8006: "Q", 0x8009: "q", 0x800A: "Q"}
_MAX_RUNS = 512


def numeric(data: bytes, at: int) -> tuple[int, int]:
    """Read a numeric leaf. Return its value and the offset after it."""
    (leaf,) = unpack("H", data, at)
    if leaf < 0x8000:
        return leaf, at + 2
    if leaf in (0x8017, 0x8018):
        return int.from_bytes(data[at + 2 : at + 18], "little", signed=leaf == 0x8017), at + 18
    if leaf not in _NUMERIC:
        raise DamagedError("damaged: a number is of no known kind")
    layout = _NUMERIC[leaf]
    return unpack(layout, data, at + 2)[0], at + 2 + struct.calcsize("<" + layout)


class Records:
    """A TPI or IPI stream. It indexes a record every few kilobytes; a run lies between two."""

    def __init__(self, container: Container, number: int) -> None:
        self._stream = container.stream(number)
        header = unpack("4xIIIIH2x4xIIIII", self._stream.read(0, 56) or bytes(56))
        self._start, self.first, self.stop, self._size, hashes, self._buckets, *parts = header
        self._hashes = container.stream(hashes if self._start else 0xFFFF)
        self._hash_part = parts[0], parts[1]
        marks = self._hashes.read(parts[2], parts[3])
        pairs = numbers(marks, 0, len(marks) // 8 * 2)
        self._numbers, self._offsets = list(pairs[::2]) or [self.first], list(pairs[1::2]) or [0]
        self._runs: dict[int, list[tuple[int, bytes]]] = {}

    def get(self, number: int) -> tuple[int, bytes]:
        """Return the kind and the content of a record."""
        run = bisect_right(self._numbers, number) - 1
        records = self._run(run) if run >= 0 and number < self.stop else []
        if not 0 <= number - self._numbers[run] < len(records):
            raise DamagedError(f"damaged: it has no type {number:#x}")
        return records[number - self._numbers[run]]

    def hashed_like(self, name: str) -> Iterator[int]:
        """Yield the records in a name's hash bucket. Its definitions are among them."""
        if not self._buckets or not self._hash_values:
            yield from self.containing(name.encode() + b"\0")
            return
        wanted, at = (name_hash(name) % self._buckets).to_bytes(4, "little"), -1
        while (at := self._hash_values.find(wanted, at + 1)) >= 0:
            if at % 4 == 0:
                yield self.first + at // 4

    def containing(self, part: bytes) -> Iterator[int]:
        places = (at - self._start for at in self._stream.find(part)) if part else self._offsets
        for run in dict.fromkeys(bisect_right(self._offsets, at) - 1 for at in places if at >= 0):
            numbered = enumerate(self._run(run), self._numbers[run])
            yield from (number for number, (_, data) in numbered if part in data)

    @cached_property
    def _hash_values(self) -> bytes:
        return self._hashes.read(*self._hash_part)

    def _run(self, run: int) -> list[tuple[int, bytes]]:
        if (known := self._runs.get(run)) is not None:
            return known
        start, stop = [*self._offsets[run : run + 2], self._size][:2]
        data, at, records = self._stream.read(self._start + start, stop - start), 0, []
        while at + 4 <= len(data):
            length, kind = unpack("HH", data, at)
            records.append((kind, data[at + 4 : at + 2 + length]))
            at += length + 2
        if len(self._runs) >= _MAX_RUNS:
            self._runs = {}
        self._runs[run] = records
        return records
