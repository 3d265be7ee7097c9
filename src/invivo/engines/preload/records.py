"""What the library has recorded in a process's own memory. The program can overwrite any of it.

library/throws.c and library/unloading.c have the same layouts.
"""

import os
import struct
from typing import NamedTuple

from invivo.formats.binary import Read
from invivo.formats.x86_64 import Registers

# The library's variables that point to the records, and the function that a failed check calls.
THROWS, LIBRARIES = b"invivo_throws", b"invivo_libraries"
# Its mask of the signals that only it catches.
STAND_INS = b"invivo_stand_ins"
FAILED_CHECK = b"invivo_failed_check"

MAX_THROWS, STACK_BYTES = 512, 16 << 10
MAX_LIBRARIES, HEAD_BYTES = 1024, 1024

_THROW = struct.Struct("<I4x4Q24x")
_FIRST_THROW = 8 * MAX_THROWS + 64
# What `on_raise` pushes, with its return address.
_PUSHED = ("rbx", "rbp", "r12", "r13", "r14", "r15", "rdi", "rip")
_LIBRARY = struct.Struct(f"<2Q{HEAD_BYTES}s1024s")


class Throw(NamedTuple):
    """A thread as it threw. `thread` is its thread pointer, and `stack` was at `start`."""

    type_info: int
    thread: int
    registers: Registers
    start: int
    stack: bytes


class Library(NamedTuple):
    """Where a library was loaded. `head` is how its file began."""

    start: int
    end: int
    head: bytes
    path: str


def last_throw(read: Read, records: int, exception: int) -> Throw | None:
    """The last throw of an exception that had its `_Unwind_Exception` at this address."""
    keys = read(records, 8 * MAX_THROWS)
    exceptions = memoryview(keys[: len(keys) & ~7]).cast("Q").tolist()
    if exception not in exceptions:
        return None
    at = records + _FIRST_THROW + exceptions.index(exception) * (_THROW.size + STACK_BYTES)
    is_busy, type_info, thread, start, size = _THROW.unpack(read(at, _THROW.size).ljust(64, b"\0"))
    stack, pushed = read(at + _THROW.size, min(size, STACK_BYTES)), 8 * len(_PUSHED)
    if is_busy or len(stack) < pushed:
        return None
    registers = dict(zip(_PUSHED, struct.unpack_from(f"<{len(_PUSHED)}Q", stack), strict=True))
    return Throw(type_info, thread, registers | {"rsp": start + pushed}, start, stack)


def libraries(read: Read, records: int) -> list[Library]:
    """Those that were loaded at a `dlclose`, the oldest first. None of them if some are missing."""
    count = int.from_bytes(read(records, 8), "little")
    data = read(records + 8, count * _LIBRARY.size) if count <= MAX_LIBRARIES else b""
    whole = data[: len(data) - len(data) % _LIBRARY.size]
    return [
        Library(start, end, head, os.path.normpath(os.fsdecode(path.partition(b"\0")[0])))
        for start, end, head, path in _LIBRARY.iter_unpack(whole)
    ]
