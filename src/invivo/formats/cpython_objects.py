"""Reads the built-in objects of a 64-bit CPython, 3.10 to 3.14, from its memory.

The objects' own types tell which layout it has, so neither its version nor its symbols are needed.
"""

import dataclasses
import struct
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from invivo.core.values import Kind, Limits, Status, Value

# It returns fewer bytes where memory is unreadable.
ReadMemory = Callable[[int, int], bytes]

# The size of `PyObject`, with the GIL and free-threaded. Other offsets count from its end.
_HEADERS = (16, 32)
_TP_NAME, _TP_BASICSIZE, _TP_FLAGS, _TP_BASE = 8, 16, 152, 240
_HEAP_TYPE = 1 << 9
# Built-in types have this flag from 3.12 on, which is when ints and strings changed their layout.
_STATIC_BUILTIN = 1 << 1
_MAX_BASES = 64
_MAX_DIGITS = 64
_MAX_SLOTS = 1 << 16
_MAX_LENGTH = 1 << 40
_ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}


class BadObjectError(ValueError):
    """The memory holds no such object, or no longer does."""


class _Type(NamedTuple):
    name: str
    # The name and the basic size of the nearest base that is written in C.
    base: str
    size: int


class Memory:
    """Numbers at addresses. A short read is a `BadObjectError`."""

    def __init__(self, read: ReadMemory) -> None:
        self._read = read

    def block(self, address: int, size: int) -> bytes:
        data = self._read(address, size) if size > 0 and 0 < address < 1 << 63 else b""
        if len(data) != size:
            raise BadObjectError(f"{size} bytes at {address:#x} are unreadable")
        return data

    def word(self, address: int, size: int = 8) -> int:
        return int.from_bytes(self.block(address, size), "little", signed=True)

    def words(self, address: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}q", self.block(address, count * 8))

    def name(self, address: int) -> str:
        data = self._read(address, 100) if 0 < address < 1 << 63 else b""
        return data.partition(b"\0")[0].decode(errors="replace")


class Objects:
    """The objects of one interpreter. `sample` is the address of any of them."""

    def __init__(self, memory: Memory, sample: int) -> None:
        self._memory = memory
        self._types: dict[int, _Type] = {}
        self._header, metatype = _find_metatype(memory, sample)
        self._is_312 = bool(memory.word(metatype + self._header + _TP_FLAGS) & _STATIC_BUILTIN)
        self._limits, self._room = Limits(), 0

    @property
    def is_free_threaded(self) -> bool:
        return self._header == _HEADERS[1]

    def value(self, name: str, address: int, limits: Limits) -> Value:
        self._limits, self._room = limits, max(limits.nodes, limits.items)
        return self._value(name, address, 0)

    def text(self, address: int, most: int) -> tuple[str, int]:
        """The start of a string, and its length."""
        body = address + self._header
        length, _hash, state = self._memory.words(body, 3)
        # Free-threaded, the bits that say whether it is interned have a byte of their own in 3.14.
        state >>= 8 if self.is_free_threaded and not state & 0xFC else 2
        width, is_compact, is_ascii = state & 7, state & 8, state & 16
        if width not in _ENCODINGS:
            raise BadObjectError("a string has no such width")
        data = body + (24 if self._is_312 else 32)
        if not (is_compact and is_ascii):
            data += 16 if self._is_312 else 24
        if not is_compact:
            data = self._memory.word(data)
        content = self._memory.block(data, min(_length(length), most) * width)
        text = content.decode(_ENCODINGS[width], "surrogatepass")
        return text.encode(errors="backslashreplace").decode(), length

    def blob(self, address: int, most: int) -> tuple[bytes, int]:
        """The start of a `bytes`, and its length."""
        length = _length(self._memory.word(address + self._header))
        return self._memory.block(address + self._header + 16, min(length, most)), length

    def _value(self, name: str, address: int, level: int) -> Value:
        try:
            kind = self._type(self._memory.word(address + self._header - 8))
            if kind.base == "cell" and level == 0:
                return self._value(name, self._memory.word(address + self._header), 0)
            return dataclasses.replace(
                self._content(kind, address, level), name=name, type=kind.name
            )
        except (BadObjectError, UnicodeError, RecursionError):
            return Value(name, status=Status.UNREADABLE, note="it is unset, or has just changed")

    def _content(self, kind: _Type, address: int, level: int) -> Value:
        body, memory = address + self._header, self._memory
        most = self._limits.nested_text if level else self._limits.text
        rows: Iterator[tuple[int, ...]]
        match kind.base:
            case "NoneType":
                return Value(kind=Kind.NULL, text="None")
            case "bool":
                return Value(text=str(self._integer(body) != "0"))
            case "int":
                return Value(text=self._integer(body))
            case "float":
                return Value(text=repr(struct.unpack("<d", memory.block(body, 8))[0]))
            case "str":
                return _string(Kind.TEXT, *self.text(address, most), most)
            case "bytes" | "bytearray":
                content, length = self.blob(address, most if kind.base == "bytes" else 0)
                if kind.base == "bytearray":
                    content = memory.block(memory.word(body + 24), min(length, most))
                escaped = repr(b'"' + content)[3:-1].replace("\\'", "'").replace('"', '\\"')
                return _string(Kind.BYTES, escaped, length, most)
            case "list" | "tuple":
                items = memory.word(body + 8) if kind.base == "list" else address + kind.size
                total = _length(memory.word(body))
                rows = ((memory.word(items + 8 * at),) for at in range(total))
            case "set" | "frozenset":
                total, rows = _length(memory.word(body + 8)), self._members(body)
            case "dict" | "collections.defaultdict" if self._has_entries(body):
                total, rows = _length(memory.word(body)), self._entries(body)
            case "collections.OrderedDict" if self._has_entries(body):
                total, rows = _length(memory.word(body)), self._ordered_entries(body)
            case _:
                return Value(text=f"<{kind.name}>")
        return self._container(kind, total, rows, level)

    def _container(
        self, kind: _Type, total: int, rows: Iterator[tuple[int, ...]], level: int
    ) -> Value:
        """Each row has an item's address, and then its key's if there is one."""
        limits = self._limits
        most = min(limits.nested_items, self._room) if level else limits.items
        chosen = list(islice(rows, max(most, 0) if level < limits.depth else 0))
        self._room -= len(chosen)
        children = []
        for at, (item, *key) in enumerate(chosen):
            child = self._value(f"[{at}]", item, level + 1)
            key_value = self._value("", key[0], level + 1) if key else None
            children.append(dataclasses.replace(child, key=key_value))
        is_evident = kind.name in ("list", "dict") and len(children) == total < 10
        return Value(
            kind=Kind.MAP if "dict" in kind.base.lower() else Kind.SEQUENCE,
            text="" if is_evident else kind.name,
            children=tuple(children),
            total=total,
            next_offset=len(children) if len(children) < total else None,
        )

    def _integer(self, body: int) -> str:
        size = self._memory.word(body)
        count, is_negative = (size >> 3, size & 3 == 2) if self._is_312 else (abs(size), size < 0)
        if _length(count) > _MAX_DIGITS:
            top = self._memory.word(body + 8 + 4 * (count - 1), 4)
            return f"<an int of {30 * (count - 1) + top.bit_length()} bits>"
        digits = struct.unpack(f"<{count}I", self._memory.block(body + 8, 4 * count))
        number = sum(digit << 30 * at for at, digit in enumerate(digits))
        return str(-number if is_negative else number)

    def _members(self, body: int) -> Iterator[tuple[int, ...]]:
        mask, table = self._memory.words(body + 16, 2)
        words = self._memory.words(table, 2 * min(_length(mask) + 1, _MAX_SLOTS))
        # A removed member leaves a dummy with the hash -1.
        pairs = zip(words[::2], words[1::2], strict=True)
        yield from ((key,) for key, key_hash in pairs if key and key_hash != -1)

    def _has_entries(self, body: int) -> bool:
        """The dict of an instance shares its keys, and has its values elsewhere."""
        used, _version, _keys, values = self._memory.words(body, 4)
        return not (used and values)

    def _entries(self, body: int) -> Iterator[tuple[int, ...]]:
        keys = self._memory.word(body + 16)
        _references, sizes, _usable, count, old_count = self._memory.words(keys, 5)
        if sizes.bit_count() == 1:
            # Python 3.10 has the size itself here, and later versions its logarithm among others.
            index = 1 if sizes <= 0xFF else 2 if sizes <= 0xFFFF else 4
            start, count, width = keys + 40 + sizes * index, old_count, 3
        else:
            start, width = keys + 32 + (1 << (sizes >> 8 & 63)), 2 if sizes >> 16 & 0xFF else 3
        words = self._memory.words(start, width * min(_length(count), _MAX_SLOTS))
        pairs = zip(words[width - 1 :: width], words[width - 2 :: width], strict=True)
        yield from (each for each in pairs if each[0])

    def _ordered_entries(self, body: int) -> Iterator[tuple[int, ...]]:
        values = {key: item for item, key in self._entries(body)}
        node = self._memory.word(body + 32)
        while node:
            key, _hash, node = self._memory.words(node, 3)
            if key not in values:
                return
            yield values.pop(key), key

    def _type(self, address: int) -> _Type:
        if address not in self._types:
            memory, base = self._memory, address + self._header
            name = memory.name(memory.word(base + _TP_NAME))
            for _depth in range(_MAX_BASES):
                if not memory.word(base + _TP_FLAGS) & _HEAP_TYPE:
                    break
                base = memory.word(base + _TP_BASE) + self._header
            if not name or not name.isprintable():
                raise BadObjectError("a type has no name")
            base_name = memory.name(memory.word(base + _TP_NAME))
            size = memory.word(base + _TP_BASICSIZE)
            self._types[address] = _Type(name.rpartition(".")[2], base_name, size)
        return self._types[address]


def _find_metatype(memory: Memory, sample: int) -> tuple[int, int]:
    """The size of an object's header, and the address of `type`, which is its own type."""
    for header in _HEADERS:
        address = sample
        try:
            for _depth in range(8):
                address = memory.word(address + header - 8)
            if memory.name(memory.word(address + header + _TP_NAME)) == "type":
                return header, address
        except BadObjectError:
            continue
    raise BadObjectError("it is no object of a 64-bit CPython")


def _length(number: int) -> int:
    if not 0 <= number < _MAX_LENGTH:
        raise BadObjectError("a length is out of range")
    return number


def _string(kind: Kind, text: str, length: int, most: int) -> Value:
    return Value(kind=kind, text=text, total=length, next_offset=most if length > most else None)
