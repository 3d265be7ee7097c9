"""What the memory around a futex says of a lock or a join. This needs no debug information."""

import struct
from collections.abc import Collection, Mapping
from typing import NamedTuple

from invivo.formats.binary import Read
from invivo.targets.native.linux.primitives import Primitive
from invivo.targets.native.linux.syscalls import Syscall

# The bytes around a futex that hold the rest of its lock.
LOCK_BEFORE, LOCK_SIZE = 16, 48

_WAIT, _LOCK_PI, _WAIT_BITSET, _WAIT_REQUEUE_PI, _LOCK_PI2 = 0, 6, 9, 11, 13
_OPERATION = 0x7F
_PRIVATE = 0x80
_TID = 0x3FFFFFFF
_LARGEST_TID = 1 << 22
_WAITERS = 0x80000000
_CONTENDED = 2
_WRITE_LOCKED = 3
# The bits of a glibc mutex's kind: its type, its protocol, its elision and its priority ceiling.
_KIND = 0xFFF803F3
# What musl has in a mutex that records no owner (EBUSY), and the bits of its type.
_MUSL_LOCKED, _MUSL_TYPE = 16, 0x8F
_MUSL_STREAM_WAITERS = 0x40000000
# How far into its `struct pthread` the word is on which a thread is joined.
_JOIN_WORD_WITHIN, _MUSL_JOIN_WORD = 2048, 56
# Linux goes on with a timed wait as this call once its thread has been stopped.
_RESTARTED = "a timed wait"


class Futex(NamedTuple):
    """The arguments of a wait on a futex."""

    address: int
    operation: int
    is_private: bool
    expected: int
    has_timeout: bool

    @classmethod
    def of(cls, call: Syscall | None) -> "Futex | None":
        if call is None or call.name not in ("futex", _RESTARTED):
            return None
        address, flags, expected, timeout = call.arguments[:4]
        operation, flags = flags & _OPERATION, flags & 0xFFFFFFFF
        waits = operation in (_WAIT, _LOCK_PI, _WAIT_BITSET, _WAIT_REQUEUE_PI, _LOCK_PI2)
        if not waits or flags >> 9 or address < 4096 or (call.name == _RESTARTED and not timeout):
            return None
        return cls(address, operation, bool(flags & _PRIVATE), expected & 0xFFFFFFFF, bool(timeout))


class Blocked(NamedTuple):
    """What a thread waits for. `owner` is the id that the process knows, if one is recorded."""

    on: Primitive
    address: int
    owner: int | None = None
    is_damaged: bool = False


class Process(NamedTuple):
    """What decoding needs of a process. Threads go by the ids that the process knows."""

    read_lock: Read
    read: Read
    tids: Collection[int]
    thread_pointers: Mapping[int, int]
    is_musl: bool = False


def decode(futex: Futex, named: Primitive | None, process: Process) -> Blocked | None:
    """`named` is what the stack's functions say. The lock of a stream has no function."""
    if named in (None, Primitive.JOIN) and (joined := _joined(futex, process)):
        return Blocked(Primitive.JOIN, futex.address, joined)
    if named is None:
        owner = _owner_of_a_stream(futex, process)
        return Blocked(Primitive.STREAM, futex.address, owner) if owner else None
    found = _mutex(futex, process) if named is Primitive.MUTEX else None
    return found or Blocked(named, futex.address)


def nameless_mutex(futex: Futex, process: Process) -> Blocked | None:
    """A mutex in a stripped static program, where its memory must prove that it is one."""
    found = _mutex(futex, process)
    if process.is_musl:
        is_proved = futex.expected == _WAITERS | _MUSL_LOCKED
        return found if is_proved or (found and found.owner in process.tids) else None
    has_users = any(process.read_lock(futex.address + 12, 4))
    is_glibcs = futex.operation != _WAIT_BITSET or futex.has_timeout
    return found if found and found.owner in process.tids and has_users and is_glibcs else None


def glibc_rwlock(futex: Futex, on: Primitive, process: Process) -> Blocked:
    """A writer waits for a writer on the fourth word, and most other waits are on the third."""
    is_on_the_first = futex.expected > _WRITE_LOCKED
    start = futex.address - (12 if futex.address % 8 else 0 if is_on_the_first else 8)
    if len(lock := process.read_lock(start, 28)) < 28:
        return Blocked(on, start)
    state, writer = struct.unpack("<I20xI", lock)
    if state & _WRITE_LOCKED != _WRITE_LOCKED or not writer:
        return Blocked(on, start)
    return _owned(on, start, writer, is_intact=True)


def _owned(on: Primitive, address: int, owner: int, is_intact: bool) -> Blocked:
    if not is_intact or owner > _LARGEST_TID:
        return Blocked(on, address, is_damaged=True)
    return Blocked(on, address, owner or None)


def _mutex(futex: Futex, process: Process) -> Blocked | None:
    return (_musl_mutex if process.is_musl else _glibc_mutex)(futex, process)


def _glibc_mutex(futex: Futex, process: Process) -> Blocked | None:
    if len(data := process.read_lock(futex.address, 20)) < 20:
        return None
    word, _count, owner, users, kind = struct.unpack("<5I", data)
    is_intact = not kind & ~_KIND and users <= _LARGEST_TID
    if futex.operation in (_LOCK_PI, _LOCK_PI2) or (word == futex.expected and word & _WAITERS):
        return _owned(Primitive.MUTEX, futex.address, word & _TID, is_intact)
    if futex.expected != _CONTENDED or word < _CONTENDED:
        return None
    return _owned(Primitive.MUTEX, futex.address, owner, is_intact and word == _CONTENDED)


def _musl_mutex(futex: Futex, process: Process) -> Blocked | None:
    start = futex.address - 4
    if len(data := process.read_lock(start, 8)) < 8:
        return None
    kind, word = struct.unpack("<2I", data)
    if futex.operation != _LOCK_PI and (word != futex.expected or not word & _WAITERS):
        return None
    if kind & 0xF:
        return _owned(Primitive.MUTEX, start, word & _TID, not kind & ~_MUSL_TYPE)
    return _owned(Primitive.MUTEX, start, 0, not kind & ~_MUSL_TYPE and word & _TID == _MUSL_LOCKED)


def _owner_of_a_stream(futex: Futex, process: Process) -> int | None:
    """A `FILE` has its owner's id with musl, and its owner's `struct pthread` with glibc."""
    if futex.operation != _WAIT or len(data := process.read_lock(futex.address, 16)) < 16:
        return None
    word, _count, pointer = struct.unpack("<IIQ", data)
    if word != futex.expected:
        return None
    if process.is_musl:
        return tid if (tid := word - _MUSL_STREAM_WAITERS) in process.tids else None
    owners = (tid for tid, start in process.thread_pointers.items() if start == pointer)
    return next(owners, None) if word == _CONTENDED else None


def _joined(futex: Futex, process: Process) -> int | None:
    """The word is in the joined thread's `struct pthread`. It is its id before glibc 2.43."""
    if process.read_lock(futex.address, 4) != futex.expected.to_bytes(4, "little"):
        return None
    if process.is_musl:
        # That struct starts with its own address, and has the id two words before this one.
        start = futex.address - _MUSL_JOIN_WORD
        tid = int.from_bytes(process.read_lock(futex.address - 8, 4), "little")
        is_a_thread = process.read(start, 8) == start.to_bytes(8, "little")
        return tid if is_a_thread and tid in process.tids else None
    if futex.is_private or futex.operation != _WAIT_BITSET:
        return None
    for tid, start in process.thread_pointers.items():
        if 0 < futex.address - start < _JOIN_WORD_WITHIN:
            return tid
    # In a container, a state number can be the id of a thread too.
    is_an_id = futex.expected in process.tids and futex.expected not in process.thread_pointers
    return futex.expected if is_an_id and futex.expected > _WRITE_LOCKED else None
