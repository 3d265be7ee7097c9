"""Reads the shared memory that recorder.c writes. The target can write anything into it."""

import ctypes
import mmap
import os
import re
import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from ctypes import c_char, c_int32, c_uint32, c_uint64
from enum import IntEnum
from typing import NamedTuple

from invivo.core.calls import BUCKETS, CallStats
from invivo.formats.captures import MAX_STEPS, CapturePlan

FUNCTIONS = 2048
MEMORY_PATH = "/memfd:invivo-calls"
_STACKS, _STACK_BYTES, _LARGEST_RECORD, _THROWN_BYTES = 1024, 1 << 18, 8192, 1024
_PLACES_TRIED, _SLOWEST = 16, 8
# The `busy` of a thread that is Frida's.
_IGNORED = 2
_RING_RECORDS, _RING_BYTES = 1 << 16, 1 << 23
_RECORD = struct.Struct("<9Q6I")
_LENGTH = struct.Struct("<q")
_COUNTS = ("entered", "returned", "threw", "unfollowed", "total_ns", "longest_ns")


class Role(IntEnum):
    """What a hooked function is to the recorder."""

    TRACED = 0
    THROWS = 1
    CATCHES = 2
    # Only breakpoints need to know of `longjmp`, which can land where a call would return.
    LEAPS = 3


class How(IntEnum):
    """How a call ended."""

    RETURNED = 0
    THREW = 1
    ABANDONED = 2


class Record(NamedTuple):
    """One call. `slot` holds its return address. After a throw, the thrower's pieces follow."""

    id: int
    parent: int
    parent_slot: int
    slot: int
    caller: int
    started_ns: int
    ended_ns: int
    counted_ns: int  # The mark of `CountedTime` at its start.
    number: int  # Its place among all calls that have ended.
    function: int
    pid: int
    thread: int
    how: int
    pieces: list[bytes | None]


def _words(*names: str) -> list[tuple[str, type[c_uint64]]]:
    return [(name, c_uint64) for name in names]


class _Function(ctypes.Structure):
    _fields_ = (
        *_words(*_COUNTS),
        ("buckets", c_uint64 * BUCKETS),
        *_words("callers_start", "callers_end", "failed_ns", "least_slow_ns"),
        ("slowest_ns", c_uint64 * _SLOWEST),
        *((name, c_uint32) for name in ("role", "family", "at_entry", "count", "row", "unused")),
        ("steps", c_int32 * 8 * MAX_STEPS),
    )


class _Stack(ctypes.Structure):
    _fields_ = (
        *_words("owner", "busy", "top", "used", "thrown_ns", "is_unwinding", "thrown_size"),
        *_words("place", "farthest", "last_id", "pid", "pid_of", "pid_ns"),
        ("counted_ns", c_uint64 * FUNCTIONS),
        ("thrown", c_char * _THROWN_BYTES),
        ("records", c_char * _STACK_BYTES),
    )


class _Ring(ctypes.Structure):
    _fields_ = (
        *_words("head", "written"),
        ("index", c_uint64 * 2 * _RING_RECORDS),
        ("records", c_char * (_RING_BYTES + _LARGEST_RECORD)),
    )


class _Layout(ctypes.Structure):
    _fields_ = (
        *_words("is_active", "is_flooded", "frida_start", "frida_end"),
        ("all", _Ring),
        ("notable", _Ring),
        ("functions", _Function * FUNCTIONS),
        ("stacks", _Stack * _STACKS),
    )


SIZE = ctypes.sizeof(_Layout)


class TraceBuffer:
    """The buffer that is shared with the target.

    Only the pages that are used take memory. It is unmapped when the last reference goes.
    """

    def __init__(self, path: str) -> None:
        with open(path, "r+b") as file:
            self._memory = mmap.mmap(file.fileno(), SIZE)
            self._mapped = f" {os.fstat(file.fileno()).st_ino} +{MEMORY_PATH}".encode()
        self._layout = _Layout.from_buffer(self._memory)
        self._layout.is_active = 1
        self._next = self._next_notable = 0
        # Notable calls that the ring of all calls has yet to give, by their numbers there.
        self._notable: dict[int, Record] = {}
        self._ended: set[int] = set()

    @property
    def is_active(self) -> bool:
        return bool(self._layout.is_active)

    def is_mapped_in(self, pid: int) -> bool:
        with suppress(OSError), open(f"/proc/{pid}/maps", "rb") as maps:
            return bool(re.search(self._mapped, maps.read()))
        return False

    def deactivate(self) -> None:
        self._layout.is_active = 0

    def set_flooded(self, is_flooded: bool) -> None:
        """While most calls are only counted, the recorder finds its thread in a quicker way."""
        self._layout.is_flooded = is_flooded

    def ignore(self, threads: Iterable[int], code: range) -> None:
        """Before any hook is placed: record no call of Frida's own threads, or from its code."""
        self._layout.frida_start, self._layout.frida_end = code.start, code.stop
        for thread in threads:
            if stack := next((x for x in self._places(thread) if not x.owner), None):
                stack.owner, stack.busy = thread, _IGNORED
                next(self._places(thread)).farthest = _PLACES_TRIED - 1

    def define(self, number: int, plan: CapturePlan, role: Role, family: int, row: int) -> None:
        """Describe a function to the recorder. Its hook is given the number."""
        function = self._layout.functions[number]
        function.role, function.family, function.row = role, family, row
        function.at_entry, function.count = plan.at_entry, len(plan.steps)
        for at, step in enumerate(plan.steps):
            function.steps[at][:] = step

    def set_callers(self, number: int, callers: range) -> None:
        """Record only the calls that come from these addresses."""
        function = self._layout.functions[number]
        function.callers_start, function.callers_end = callers.start, callers.stop

    def stats(self, number: int) -> CallStats:
        function = self._layout.functions[number]
        # A call that ends meanwhile must not seem to have ended without a start.
        counts = {name: getattr(function, name) for name in reversed(_COUNTS)}
        buckets = enumerate(function.buckets[:] if counts["total_ns"] else ())
        return CallStats(**counts, buckets=Counter({at: n for at, n in buckets if n}))

    @property
    def waiting(self) -> int:
        return max(int(self._layout.all.head) - self._next, 0)

    @property
    def is_crowded(self) -> bool:
        """Whether records that wait are about to be overwritten."""
        position = self._layout.all.index[self._next % _RING_RECORDS][1]
        behind = self._layout.all.written - position if self.waiting else 0
        return bool(self.waiting > _RING_RECORDS // 2 or behind > _RING_BYTES // 2)

    def skip(self, count: int) -> list[Record]:
        """Pass over records. Returns the notable ones among them."""
        self._read_notable()
        self._next += count
        return [self._notable.pop(x) for x in sorted(self._notable) if x < self._next]

    def take(self, most: int) -> list[Record | None]:
        """Read records up to one that is still being written. An overwritten one is None."""
        found = self._read(self._layout.all, self._next, most)
        self._read_notable()
        copies = [self._notable.pop(self._next + at, None) for at in range(len(found))]
        self._next += len(found)
        return [record or copy for record, copy in zip(found, copies, strict=True)]

    def threads(self) -> list[int]:
        """Return the threads that have open calls."""
        owners = (each.owner for each in self._layout.stacks if each.busy != _IGNORED)
        return [each for each in owners if each and each not in self._ended]

    def open_calls(self, thread: int) -> Iterator[Record]:
        """Yield a thread's open calls, innermost first, as they would end if it ended now."""
        if (stack := self._stack_of(thread)) is None:
            return
        start = ctypes.addressof(stack) - ctypes.addressof(self._layout)
        at, above = stack.top, min(stack.used, _STACK_BYTES - _RECORD.size)
        while at < above:
            place = start + _Stack.records.offset + at
            record = self._record(place)._replace(how=How.ABANDONED)
            if stack.is_unwinding and stack.thrown_ns >= record.started_ns:
                size = min(stack.thrown_size, _THROWN_BYTES)
                record.pieces.extend(_pieces(self._bytes(start + _Stack.thrown.offset, size)))
                record = record._replace(how=How.THREW, ended_ns=stack.thrown_ns)
            yield record
            at, above = _RECORD.unpack_from(self._memory, place)[-1], at

    def end_calls(self, thread: int) -> None:
        """Discard the open calls of a thread. While the buffer is active, it must have left."""
        if not self.is_active:
            # The thread may be inside the recorder, which its stack must not change under.
            self._ended.add(thread)
        elif stack := self._stack_of(thread):
            stack.used = stack.top = stack.busy = stack.thrown_ns = stack.is_unwinding = 0
            stack.owner = 0

    def _read_notable(self) -> None:
        head = int(self._layout.notable.head)
        start = max(self._next_notable, head - _RING_RECORDS)
        found = self._read(self._layout.notable, start, _RING_RECORDS)
        self._next_notable = start + len(found)
        expected = range(self._next, int(self._layout.all.head))
        self._notable |= {x.number: x for x in found if x and x.number in expected}

    def _read(self, ring: _Ring, start: int, most: int) -> list[Record | None]:
        records = ctypes.addressof(ring) - ctypes.addressof(self._layout) + _Ring.records.offset
        found: list[Record | None] = []
        for number in range(start, min(start + most, ring.head)):
            entry = ring.index[number % _RING_RECORDS]
            # A writer that died half way is passed over once others have gone far beyond it.
            if entry[0] <= number and ring.head - number < _STACKS:
                break
            position = entry[1]
            record = self._record(records + position % _RING_BYTES)
            is_whole = ring.written - position <= _RING_BYTES - _LARGEST_RECORD
            found.append(record if is_whole and entry[0] == number + 1 else None)
        return found

    def _stack_of(self, thread: int) -> _Stack | None:
        return next((each for each in self._places(thread) if each.owner == thread), None)

    def _places(self, thread: int) -> Iterator[_Stack]:
        return (self._layout.stacks[(thread + each) % _STACKS] for each in range(_PLACES_TRIED))

    def _bytes(self, start: int, size: int) -> bytes:
        return self._memory[start : start + size]

    def _record(self, start: int) -> Record:
        *fields, size, _below = _RECORD.unpack_from(self._memory, start)
        content = self._bytes(start + _RECORD.size, min(size, _LARGEST_RECORD))
        return Record._make((*fields, _pieces(content)))


def _pieces(content: bytes) -> list[bytes | None]:
    pieces: list[bytes | None] = []
    at = 0
    while at + _LENGTH.size <= len(content):
        (length,) = _LENGTH.unpack_from(content, at)
        at += _LENGTH.size
        pieces.append(content[at : at + length] if length >= 0 else None)
        at += max(length, 0) + 7 & ~7
    return pieces
