"""The building blocks of every section: integers, texts and the two kinds of table."""

import struct
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any, TypeVar

from invivo.formats.binary import DamagedError

T = TypeVar("T")

_U32 = struct.Struct("<I")
_MANY = 0xFFFF


def decode(data: bytes, encoding: str) -> str:
    """Stray bytes become lone surrogates, so that `encode` always gives the same bytes again."""
    text = data.decode(encoding, "surrogateescape")
    # Big5 and Shift-JIS have two codes for some characters.
    if encoding == "gbk" or encode(text, encoding) == data:
        return text
    return data.decode("ascii", "surrogateescape")


def encode(text: str, encoding: str) -> bytes:
    return text.encode(encoding, "surrogateescape")


class Reader:
    """Reads the fields of a section in order. It raises `DamagedError` at bad data."""

    __slots__ = ("at", "data", "encoding")

    def __init__(self, data: bytes, encoding: str = "gbk") -> None:
        self.data, self.encoding, self.at = data, encoding, 0

    @property
    def is_done(self) -> bool:
        return self.at >= len(self.data)

    def take(self, size: int) -> bytes:
        start, self.at = self.at, self.at + size
        if self.at > len(self.data):
            raise _cut_short()
        return self.data[start : self.at]

    def rest(self) -> bytes:
        return self.take(len(self.data) - self.at)

    def fields(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack("<" + layout, self.take(struct.calcsize("<" + layout)))

    def u32(self) -> int:
        return int.from_bytes(self.take(4), "little")

    def u32s(self, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}I", self.take(4 * count))

    def blob(self) -> bytes:
        return self.take(self.u32())

    def ids(self) -> tuple[int, ...]:
        count, odd = divmod(self.u32(), 4)
        if odd:
            raise DamagedError("damaged: a list of ids has a part of one")
        return self.u32s(count)

    def text(self) -> str:
        return decode(self.blob(), self.encoding)

    def texts(self) -> tuple[str, ...]:
        (count,) = self.fields("H")
        return tuple(self.text() for _ in range(self.u32() if count == _MANY else count))

    def optional_text(self) -> str | None:
        data = self.blob()
        if data and data[-1]:
            raise DamagedError("damaged: a text has no end")
        return decode(data[:-1], self.encoding) if data else None

    def c_text(self) -> str:
        end = self.data.find(0, self.at)
        if end < 0:
            raise _cut_short()
        return decode(self.take(end + 1 - self.at)[:-1], self.encoding)

    def address_table(self, record: Callable[["Reader", int, int], T]) -> tuple[T, ...]:
        """`record` gets an id, and the address that it had in the IDE's memory."""
        count, odd = divmod(self.u32(), 8)
        if odd:
            raise DamagedError("damaged: a table has a part of an entry")
        ids, addresses = self.u32s(count), self.u32s(count)
        return tuple([record(self, *each) for each in zip(ids, addresses, strict=True)])

    def offset_table(self, record: Callable[["Reader", int, int], T]) -> tuple[T, ...]:
        """`record` gets an id, and by how much its stored length is too large."""
        count, size = self.u32s(2)
        if not (count or size):
            return ()
        ids, starts = self.u32s(count), self.u32s(count)
        if not count or starts[0] or size < 8 * count:
            raise DamagedError("damaged: a table does not start with its first record")
        data, found = self.take(size - 8 * count), []
        for item, start, end in zip(ids, starts, (*starts[1:], len(data)), strict=True):
            if not start + 4 <= end <= len(data):
                raise DamagedError("damaged: a table's records overlap")
            inner = Reader(data[start:end], self.encoding)
            found.append(record(inner, item, inner.u32() - (end - start - 4)))
        return tuple(found)


class Writer:
    """Encodes the texts that `Reader` reads."""

    def __init__(self, encoding: str) -> None:
        self.encoding = encoding

    def text(self, text: str) -> bytes:
        return blob(encode(text, self.encoding))

    def texts(self, texts: Sequence[str]) -> bytes:
        count = struct.pack("<H", min(len(texts), _MANY))
        if len(texts) >= _MANY:
            count += u32s(len(texts))
        return count + b"".join(map(self.text, texts))

    def optional_text(self, text: str | None) -> bytes:
        return blob(b"" if text is None else self.c_text(text))

    def c_text(self, text: str) -> bytes:
        return encode(text, self.encoding) + b"\0"


def u32s(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *numbers)


def blob(data: bytes) -> bytes:
    return _U32.pack(len(data)) + data


def address_table(entries: Iterable[tuple[int, int, bytes]]) -> bytes:
    """Each entry is an id, an address and a record."""
    ids, addresses, records = tuple(zip(*entries, strict=True)) or ((), (), ())
    return u32s(8 * len(ids), *ids, *addresses) + b"".join(records)


def offset_table(entries: Sequence[tuple[int, int, bytes]]) -> bytes:
    """Each entry is an id, the excess of its stored length, and a record."""
    if not entries:
        return bytes(8)
    records = [_U32.pack(len(record) + excess) + record for _, excess, record in entries]
    *starts, size = accumulate(map(len, records), initial=0)
    ids = [entry[0] for entry in entries]
    return u32s(len(ids), 8 * len(ids) + size, *ids, *starts) + b"".join(records)


def _cut_short() -> DamagedError:
    return DamagedError("damaged: a record is cut short")
