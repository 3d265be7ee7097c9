"""The memory of a stopped Go program, and the objects on its heap."""

import os
import platform
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

from invivo.targets.runtimes.go.goroutines.layout import Layout, UnknownRuntimeError

# Of Linux on x86-64.
_ARENA_BITS, _PAGE_BITS, _FIRST_ARENA = 26, 13, 1 << 21
_HEAP = range(1 << 20, 1 << 47)
_LARGEST_OBJECT = 4096
LARGEST_DATA = 64 << 20
_NAME_IN_A_TYPE = 40


class Memory:
    """Reads `/proc/PID/mem`. What cannot be read is short, or zero."""

    def __init__(self, descriptor: int, layout: Layout) -> None:
        self._descriptor = descriptor
        self.layout = layout
        self._arena = cache(lambda number: layout.arenas and self.word(layout.arenas + 8 * number))
        self._span = cache(self._read_span)
        self.type_name = cache(self._read_type_name)

    def read(self, address: int, size: int) -> bytes:
        try:
            return os.pread(self._descriptor, size, address)
        except (OSError, OverflowError):
            return b""

    def word(self, address: int, size: int = 8) -> int:
        return int.from_bytes(self.read(address, size), "little")

    def field(self, record: int, name: str) -> int:
        """A word of one of the runtime's structures. Zero if this version has no such field."""
        offset = self.layout.offsets.get(name)
        return self.word(record + offset) if record and offset is not None else 0

    def object_at(self, address: int) -> range:
        """The allocation that has this address in it. Empty if it is not on the heap."""
        start, size = self._span(address >> _PAGE_BITS) if address in _HEAP else (0, 0)
        if not size:
            return range(0)
        start = address - (address - start) % size
        return range(start, start + size)

    def words_of(self, allocation: range) -> Iterable[int]:
        return words(self.read(allocation.start, min(len(allocation), _LARGEST_OBJECT)))

    def globals_holding(self, pointers: set[int]) -> dict[int, int]:
        """The address of a global word that has each pointer, where there is one."""
        found: dict[int, int] = {}
        for part in self.layout.data if pointers else ():
            content = self.read(part.start, min(len(part), LARGEST_DATA))
            if not pointers.isdisjoint(words(content)):
                places = enumerate(words(content))
                found |= {x: part.start + 8 * at for at, x in places if x in pointers}
        return found

    def _read_span(self, page: int) -> tuple[int, int]:
        number, index = divmod(page, 1 << _ARENA_BITS - _PAGE_BITS)
        arena = self._arena(_FIRST_ARENA + number)
        span = self.field(arena + 8 * index, "heapArena.spans") if arena else 0
        return self.field(span, "mspan.startAddr"), self.field(span, "mspan.elemsize")

    def _read_type_name(self, descriptor: int) -> str:
        """As in `time.Time`. The linker stores most names with a star that is not theirs."""
        name = self.read(self.layout.types + self.word(descriptor + _NAME_IN_A_TYPE, 4), 64)
        with suppress(IndexError):
            return name[2 : 2 + name[1]].decode(errors="replace").removeprefix("*")
        return ""


@contextmanager
def memory_of(pid: int) -> Iterator[int]:
    """Opens it for `Memory`. What goes wrong while it is read is an `UnknownRuntimeError`."""
    if not pid or (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise UnknownRuntimeError("that needs a process on this machine, with Linux on x86-64")
    try:
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as file:
            yield file.fileno()
    except OSError as error:
        raise UnknownRuntimeError(f"its memory cannot be read ({error.strerror})") from None
    except (struct.error, IndexError):
        raise UnknownRuntimeError("the runtime's structures are damaged, or gone") from None


def words(data: bytes) -> Iterable[int]:
    return memoryview(data)[: len(data) & ~7].cast("Q")
