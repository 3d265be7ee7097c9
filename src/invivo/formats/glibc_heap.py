"""The free lists of glibc's allocator, from version 2.27 on x86-64, without its debug information.

An address counts as freed only if one of those lists leads to the chunk around it. Each question
reads the lists of a few sizes, so its cost does not grow with the heap.
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from invivo.formats.binary import Read
from invivo.formats.x86_64 import PAGE

MAX_CHUNKS = 4096  # Of one list that is searched.
_MAX_CONFIRMING = 100_000
_MAX_ARENAS = 1024

# A chunk starts with the size of the one before and its own. A free one has two links next.
_HEADER = 16
_SMALLEST = 32
_FLAGS = 7
_PREVIOUS_IN_USE = 1
# Smaller chunks are found by their headers, and the others in the bins from this one on.
_LARGE, _FIRST_LARGE_BIN = 4096, 99
_UNSORTED_BIN, _LAST_BIN = 1, 127

# The fields of an arena, from its `top`. Those before it vary between versions.
_FAST_BINS, _FAST_BIN_COUNT = -80, 10
_NEXT, _SYSTEM_MEMORY, _ARENA_END = 2064, 2088, 2096
_LONGEST_ARENA_HEAD = 96
# The heaps of the other arenas are aligned to this, and start with their arena's address.
_HEAP_ALIGNMENT = 64 << 20

_TCACHE_BINS = 64
# Where a thread's cache has its lists, by the size of its own chunk.
_TCACHE_LISTS = {0x250: 64, 0x290: 128, 0x300: 152}


def _word(read: Read, address: int) -> int:
    data = read(address, 8) if 0 < address < 1 << 63 else b""
    return int.from_bytes(data, "little") if len(data) == 8 else 0


def _words(data: bytes) -> tuple[int, ...]:
    return struct.unpack_from(f"<{len(data) // 8}Q", data)


class MainArena(NamedTuple):
    """Where the first arena has its `top`, and how far that is from the start of any arena."""

    top_field: int
    head: int


def find_main_arena(read: Read, data: range) -> MainArena | None:
    """Search the C library's `.data`. There is no arena until the first `malloc`."""
    start = data.start + -data.start % 8
    words = _words(read(start, data.stop - start))
    for index, word in enumerate(words[:-1]):
        # The last bin is never used, and the links of an empty bin lead to the bin itself.
        if word == words[index + 1] == start + 8 * index - _HEADER:
            top_field = word - 16 * (_LAST_BIN - 1)
            for head in (_LONGEST_ARENA_HEAD, 8):
                if _ring(read, MainArena(top_field, head)):
                    return MainArena(top_field, head)
    return None


def _ring(read: Read, main: MainArena) -> list[int]:
    """The `top` field of each arena, or nothing if they do not form a ring."""
    found = [main.top_field]
    while len(found) <= _MAX_ARENAS and (following := _word(read, found[-1] + _NEXT)):
        if following + main.head == main.top_field:
            return found
        if following % _HEAP_ALIGNMENT > PAGE:
            break
        found.append(following + main.head)
    return []


class _Arena:
    def __init__(self, read: Read, top_field: int) -> None:
        self.top_field = top_field
        self.top = _word(read, top_field)
        self.system_memory = _word(read, top_field + _SYSTEM_MEMORY)
        size = _word(read, self.top + 8) & ~_FLAGS
        # An overflow can have overwritten the size.
        is_sound = size <= self.system_memory and (self.top + size) % PAGE == 0
        self.unused = range(self.top + _HEADER, self.top + size if is_sound else 0)

    def bin(self, number: int) -> int:
        """The address by which links refer to a bin, as if it were a chunk."""
        return self.top_field + 16 * (number - 1)

    def has_bin_at(self, address: int) -> bool:
        return self.bin(_UNSORTED_BIN) <= address <= self.bin(_LAST_BIN)


class Heap:
    """The allocator at one moment.

    `thread_locals` yields the C library's thread-local bytes of each thread. From version 2.32 on,
    the singly linked lists have `masked_links`.
    """

    def __init__(
        self,
        read: Read,
        main: MainArena,
        thread_locals: Callable[[], Iterable[bytes]],
        masked_links: bool,
    ) -> None:
        self._read = read
        self._main = main
        self._thread_locals = thread_locals
        self._masked_links = masked_links
        self._arenas: dict[int, _Arena | None] = {}
        self._cached: dict[int, set[int]] = {}
        self._fast: dict[tuple[int, int], set[int]] = {}
        self._large: dict[int, list[range]] = {}

    def is_freed(self, address: int) -> bool:
        if (arena := self._arena_of(address)) is None:
            return False
        if address in arena.unused:
            return True
        for chunk, size in self._headers_before(address):
            is_listed = chunk in self._in_tcaches(size) or chunk in self._in_fast_bin(arena, size)
            if is_listed or self._is_in_a_bin(arena, chunk, size):
                return True
        return any(address in each for each in self._large_chunks(arena))

    @cached_property
    def _first(self) -> _Arena:
        return _Arena(self._read, self._main.top_field)

    @cached_property
    def _top_fields(self) -> list[int]:
        return _ring(self._read, self._main)

    def _arena_of(self, address: int) -> _Arena | None:
        if abs(address - self._first.top) <= self._first.system_memory:
            return self._first
        heap = address - address % _HEAP_ALIGNMENT
        if heap not in self._arenas:
            # Reading a device's memory can have effects, so look only if there are such heaps.
            top_field = len(self._top_fields) > 1 and _word(self._read, heap) + self._main.head
            is_a_heap = top_field in self._top_fields
            self._arenas[heap] = _Arena(self._read, top_field) if is_a_heap else None
        return self._arenas[heap]

    def _headers_before(self, address: int) -> Iterator[tuple[int, int]]:
        """Each place whose bytes would make it a small chunk that holds `address`."""
        end = address - address % 16
        start = end - _LARGE
        if len(data := self._read(start, _LARGE)) < _LARGE:
            start = address - address % PAGE
            data = self._read(start, end - start)
        for index, word in enumerate(_words(data)[1::2]):
            chunk, size = start + 16 * index, word & ~_FLAGS
            if _SMALLEST <= size < _LARGE and not size % 16 and address in _content(chunk, size):
                yield chunk, size

    def _size_of(self, chunk: int) -> int:
        return 0 if chunk % 16 else _word(self._read, chunk + 8) & ~_FLAGS

    @cached_property
    def _tcaches(self) -> list[tuple[int, ...]]:
        """The first link of each list, for each thread."""
        found = []
        for word in {each for data in self._thread_locals() for each in _words(data)}:
            if word > PAGE and not word % 16 and self._arena_of(word):
                lists = _TCACHE_LISTS.get(self._size_of(word - _HEADER))
                found += [_words(self._read(word + lists, 8 * _TCACHE_BINS))] if lists else []
        return found

    def _in_tcaches(self, size: int) -> set[int]:
        if size not in self._cached:
            index = (size - _SMALLEST) // 16
            firsts = (x[index] for x in self._tcaches if index < len(x)) if index < 64 else ()
            # These links lead to a chunk's content, and those of a fast bin to its header.
            self._cached[size] = {x for each in firsts for x in self._chain(each, size, _HEADER)}
        return self._cached[size]

    def _in_fast_bin(self, arena: _Arena, size: int) -> set[int]:
        index = (size - _SMALLEST) // 16
        if index >= _FAST_BIN_COUNT or self._main.head < -_FAST_BINS:
            return set()
        if (key := (arena.top_field, size)) not in self._fast:
            first = _word(self._read, arena.top_field + _FAST_BINS + 8 * index)
            self._fast[key] = set(self._chain(first, size, 0))
        return self._fast[key]

    def _chain(self, link: int, size: int, offset: int) -> Iterator[int]:
        """A singly linked list. It ends early where the program has written over a link."""
        for _count in range(MAX_CHUNKS):
            words = _words(self._read(link - offset, 24)) if 0 < link < 1 << 63 else ()
            if link % 16 or len(words) < 3 or words[1] & ~_FLAGS != size:
                return
            yield link - offset
            mask = (link - offset + _HEADER) >> 12 if self._masked_links else 0
            link = words[2] ^ mask

    def _is_in_a_bin(self, arena: _Arena, chunk: int, size: int) -> bool:
        after = _words(self._read(chunk + size, _HEADER))
        if len(after) < 2 or after[0] != size or after[1] & _PREVIOUS_IN_USE:
            return False
        # Another allocator of the same design can work inside a live chunk.
        ring = islice(self._after(chunk), _MAX_CONFIRMING)
        end = next((each for each, _size in ring if arena.has_bin_at(each) or each == chunk), chunk)
        return end != chunk

    def _large_chunks(self, arena: _Arena) -> list[range]:
        if arena.top_field not in self._large:
            found = self._large[arena.top_field] = []
            # Most bins are empty, and their links then lead to themselves.
            links = _words(self._read(arena.bin(_UNSORTED_BIN) + _HEADER, 16 * _LAST_BIN))[::2]
            for number, link in enumerate(links[: _LAST_BIN - 1], _UNSORTED_BIN):
                if _UNSORTED_BIN < number < _FIRST_LARGE_BIN or link == arena.bin(number):
                    continue
                for chunk, size in islice(self._after(arena.bin(number)), MAX_CHUNKS):
                    if arena.has_bin_at(chunk):
                        break
                    if size >= _LARGE and _word(self._read, chunk + size) == size:
                        found.append(_content(chunk, size))
        return self._large[arena.top_field]

    def _after(self, chunk: int) -> Iterator[tuple[int, int]]:
        """The chunks of a doubly linked ring, with their sizes, as long as each links back."""
        link = _word(self._read, chunk + _HEADER)
        while 0 < link < 1 << 63:
            words = _words(self._read(link, 2 * _HEADER))
            if len(words) < 4 or words[3] != chunk:
                return
            yield link, words[1] & ~_FLAGS
            chunk, link = link, words[2]


def _content(chunk: int, size: int) -> range:
    """What the program had of a chunk. That includes the first word of the next one."""
    return range(chunk + _HEADER, chunk + size + 8)
