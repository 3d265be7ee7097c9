"""The file in which a supervisor keeps what one process wrote, and how it ended."""

import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

# Threads that run tests are numbered from 0, in the order of their start. These are the rest.
MAIN_THREAD, OTHER_THREAD = -1, -2

_HEADER = struct.Struct("<BiI")


class Kind(IntEnum):
    """The kind of a record. The two streams have the numbers of their descriptors."""

    STDOUT = 1
    STDERR = 2
    THREAD_STARTED = 3
    THREAD_ENDED = 4  # By itself, and not with its process.
    EXIT = 5


class Record(NamedTuple):
    """One event. `number` is a thread's, or for `EXIT` the status (negative for a signal)."""

    kind: int
    number: int = MAIN_THREAD
    data: bytes = b""

    def packed(self) -> bytes:
        return _HEADER.pack(self.kind, self.number, len(self.data)) + self.data


def records(log: bytes) -> Iterator[Record]:
    """Yield the complete records of a log."""
    position = 0
    while (start := position + _HEADER.size) <= len(log):
        kind, number, length = _HEADER.unpack_from(log, position)
        position = start + length
        if position <= len(log):
            yield Record(kind, number, log[start:position])
