"""What a library's type comes down to: a string, a container, or a wrapper of one value."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Callable, NamedTuple, Union

import gdb

from . import memory
from .problems import BadValueError
from .records import RECORDS, bare

GARBAGE = "not valid: not yet constructed, moved or corrupt"
_LARGEST_PLAUSIBLE = 1 << 36
_CHARACTERS = {"char", "wchar_t", "char8_t", "char16_t", "char32_t"}
_OCTETS = {"unsigned char", "u8", "std::byte"}
# clang leaves the definition of a string to the library, so its size comes from the ABI.
_STRING_SIZES = {r"std::__cxx11::basic_string<": 32, r"std::__\w+::basic_string<": 24}


class Text(NamedTuple):
    """A string. `first` is its first unit or an array of them. Without a `length`, NUL ends it."""

    first: gdb.Value
    unit: int
    length: int | None
    capacity: int | None = None
    binary: bool = False


class Items(NamedTuple):
    """A container. `start_at(n)` yields (key, value) from the nth on; a sequence has no keys.

    A map or a set has its `container`, in which a key can be looked up.
    """

    kind: str
    label: str
    total: int | None
    start_at: Callable[[int], Iterator[tuple[Any, gdb.Value]]]
    indexed: bool = False
    container: gdb.Value | None = None


class Wrapper(NamedTuple):
    """A smart pointer, cell or optional. `inner` is None if it holds nothing.

    It `hides_type` if its own type does not say what `inner` is.
    """

    label: str
    inner: gdb.Value | None
    hides_type: bool = False


Shape = Union[Text, Items, Wrapper]


def short_name(kind: gdb.Type) -> str:
    return _last_part(kind.name or "")


@lru_cache(maxsize=1024)
def _last_part(name: str) -> str:
    """Without any template arguments, so `Outer<int>::Inner<char>` is `Inner`."""
    name, count = name.replace("->", ""), 1
    while count:
        name, count = re.subn(r"<[^<>]*>", "", name)
    return name.rpartition("::")[2]


def is_character(unit: gdb.Type) -> bool:
    name = unit.unqualified().name
    return name in _CHARACTERS and not (name == "char" and unit.sizeof == 4)  # That is Rust's.


def is_octet(unit: gdb.Type) -> bool:
    return unit.unqualified().name in _OCTETS


def has_byte_items(unit: gdb.Type) -> bool:
    """Whether a vector or slice of this type counts as a string."""
    return unit.sizeof == 1 and (is_octet(unit) or is_character(unit))


def size_of(kind: gdb.Type) -> int:
    kind = kind.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_ARRAY and not kind.sizeof and is_only_declared(kind.target()):
        return (kind.range()[1] + 1) * size_of(kind.target())
    if kind.sizeof or not (kind.name or "").startswith("std::") or kind.code not in RECORDS:
        return kind.sizeof
    return next((size for x, size in _STRING_SIZES.items() if re.match(x, kind.name or "")), 0)


def is_only_declared(kind: gdb.Type) -> bool:
    """Whether it is a string without a definition. Its layout is known all the same."""
    return size_of(kind) > kind.sizeof


def alignment_of(kind: gdb.Type) -> int:
    kind = kind.strip_typedefs()
    return kind.alignof if kind.sizeof and kind.alignof else 8


def stride_of(kind: gdb.Type) -> int:
    """The size of an item of a C++ container, which is never 0."""
    if not (size := size_of(kind)):
        name = short_name(kind.strip_typedefs())
        note = f"{name} has no debug information; build with -fstandalone-debug"
        raise BadValueError(note, "unsupported")
    return size


def plausible(count: int) -> int:
    if not 0 <= count <= _LARGEST_PLAUSIBLE:
        raise BadValueError(GARBAGE)
    return count


def indexed(label: str, total: int, item: Callable[[int], gdb.Value]) -> Items:
    def start_at(start: int) -> Iterator[tuple[Any, gdb.Value]]:
        return ((None, item(index)) for index in range(start, total))

    return Items("sequence", label, total, start_at, indexed=True)


def span(label: str, first: gdb.Value, length: int, text: bool = False) -> Shape:
    item = bare(first).target()
    unit, size = item.strip_typedefs(), size_of(item)
    if plausible(length) and size:
        try:
            for address in (int(first), int(first) + length * size - 1):
                gdb.selected_inferior().read_memory(address, 1)
        except (gdb.error, OverflowError):
            raise BadValueError(GARBAGE) from None
    if text or has_byte_items(unit):
        return Text(first.dereference(), unit.sizeof, length, binary=not text)
    return indexed(label, length, lambda index: memory.object_at(int(first) + index * size, item))


def vector(start: gdb.Value, finish: gdb.Value, limit: gdb.Value) -> Shape:
    """A C++ vector, from its three pointers."""
    length, rest = divmod(int(finish) - int(start), stride_of(bare(start).target()))
    if rest or not int(start) <= int(finish) <= int(limit) or (int(limit) and not int(start)):
        raise BadValueError(GARBAGE)
    return span("vector", start, length)
