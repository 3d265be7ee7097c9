"""Plain reads, for structures whose layout an ABI fixes and whose types may be missing."""

from __future__ import annotations

import gdb


def read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address % (1 << 64), size))


def word(address: int, size: int = 8) -> int:
    return int.from_bytes(read(address, size), "little")


def object_at(address: int, kind: gdb.Type) -> gdb.Value:
    return gdb.Value(address % (1 << 64)).cast(kind.pointer()).dereference()


def aligned(offset: int, alignment: int) -> int:
    return offset + -offset % max(alignment, 1)
