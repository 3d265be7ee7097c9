"""Whom a thread in a futex wait is waiting for. This needs no debug information for glibc."""

import struct
from collections.abc import Collection, Sequence
from typing import NamedTuple

from invivo.formats.binary import Read
from invivo.targets.api.model import WaitKind
from invivo.targets.native.linux.syscalls import Syscall

# The bytes around a futex that hold the rest of its lock.
LOCK_BEFORE, LOCK_SIZE = 16, 48

_WAIT, _LOCK_PI, _WAIT_BITSET = 0, 6, 9
_OPERATION = 0x7F
_PRIVATE = 0x80
_TID = 0x3FFFFFFF
_WAITERS = 0x80000000
_CONTENDED = 2
_WRITE_LOCKED = 3


class FutexWait(NamedTuple):
    """A wait on a futex. `owner` is the id that the process knows; Rust's mutex records none."""

    kind: WaitKind
    address: int
    owner: int | None


def futex_wait(
    call: Syscall, read: Read, functions: Sequence[str], tids: Collection[int]
) -> FutexWait | None:
    """Decode a wait for a lock or a thread. `functions` are those at the top of the stack."""
    address, flags, expected, timeout = call.arguments[:4]
    operation, expected = flags & _OPERATION, expected & 0xFFFFFFFF
    data = read(address, 20)
    # A wait with a timeout ends by itself.
    if call.name != "futex" or timeout or len(data) < 20:
        return None
    word, _count, owner, users, _kind = struct.unpack("<5I", data)

    def within(name: str) -> bool:
        return any(name in each for each in functions)

    if operation == _LOCK_PI or (operation == _WAIT and word == expected and word & _WAITERS):
        return FutexWait(WaitKind.LOCK, address, word & _TID) if word & _TID in tids else None
    if operation == _WAIT and word == expected == _CONTENDED:
        is_mutex = within("mutex_lock") or (owner in tids and users > 0 and not any(functions))
        return FutexWait(WaitKind.LOCK, address, owner or None) if is_mutex else None
    if operation != _WAIT_BITSET:
        return None
    if not flags & _PRIVATE and word == expected and word in tids:
        return FutexWait(WaitKind.THREAD, address, word)
    if within("Mutex") and within("lock_contended") and word == _CONTENDED:
        return FutexWait(WaitKind.LOCK, address, None)
    if within("pthread_rwlock"):
        # Behind a writer, another writer waits on the lock's fourth word and a reader on its third.
        start = address - (12 if within("wrlock") else 8)
        lock = read(start, 28)
        if len(lock) == 28:
            state, writer = struct.unpack("<I20xI", lock)
            if state & _WRITE_LOCKED == _WRITE_LOCKED and writer in tids:
                return FutexWait(WaitKind.LOCK, start, writer)
    return None
