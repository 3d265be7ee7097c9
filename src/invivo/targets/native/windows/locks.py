"""Finds the lock that a thread waits for among the values in its frames, and reads its owner."""

import struct
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from invivo.targets.native.symbols.pdb.stacks import StackFrame, Unwinder

_FARTHEST_SEARCH = 4096
# MSVC's `std::mutex`, by pointer size: where its SRW lock is, and where the owner's id and count.
# The second of each is the layout of Wine's own msvcp140.dll.
_STD_MUTEX = {8: ((16, 72), (8, 64)), 4: ((8, 40), (4, 36))}
# Plain, try, timed and recursive.
_MUTEX_TYPES = 0x107


class Lock(NamedTuple):
    """A lock that is held. `owner` is the id that it records, whose thread may have ended."""

    address: int
    size: int
    owner: int


class Locks:
    """The locks that some frames of one thread point to. The frames are those inside the wait."""

    def __init__(self, unwinder: Unwinder, tid: int, frames: Sequence[StackFrame]) -> None:
        self._unwinder, self._tid, self._frames = unwinder, tid, frames
        self._read, self._size = unwinder.program.read, unwinder.image.pointer_size
        self._word = "I" if self._size == 4 else "Q"

    def critical_section(self) -> Lock | None:
        return self._only(set(self._sections_at(self._in_registers() | self._on_the_stack())))

    def std_mutex(self, awaited: int | None) -> Lock | None:
        """`awaited` is the address that the system call was given, if any."""
        for addresses in ({awaited or 0}, self._in_registers(), self._on_the_stack()):
            for layout in _STD_MUTEX[self._size]:
                if found := set(self._mutexes_around(addresses, *layout)):
                    return self._only(found)
        return None

    def _only(self, found: Collection[Lock]) -> Lock | None:
        # The stack also has leftovers of locks that it took earlier.
        if len(found) > 1:
            tids = {each.id for each in self._unwinder.snapshot.threads}
            found = [each for each in found if each.owner in tids]
        return next(iter(found)) if len(found) == 1 else None

    def _in_registers(self) -> set[int]:
        return {value for each in self._frames for value in each.physical.registers.values()}

    def _on_the_stack(self) -> set[int]:
        start = self._frames[0].physical.registers["rsp"]
        # On x86, the argument is just above the frame.
        stop = (self._frames[-1].physical.base or start) + (4 if self._size == 4 else 0)
        stack = self._read(start, min(stop - start, _FARTHEST_SEARCH))
        count = len(stack) // self._size
        return set(struct.unpack_from(f"<{count}{self._word}", stack))

    def _sections_at(self, addresses: Collection[int]) -> Iterator[Lock]:
        size = self._size
        for address in (each for each in addresses if each % size == 0):
            if len(data := self._read(address, 8 + 2 * size)) == 8 + 2 * size:
                debug, count, recursion, owner = struct.unpack(f"<{self._word}ii{self._word}", data)
                # Wine and old Windows count waiters up from 0, and Windows down in fours.
                counts_down = -1 << 18 < count < -4 and not count & 1
                has_waiter = recursion <= count < 1 << 16 or counts_down
                has_debug = debug in (0, (1 << 8 * size) - 1) or bool(self._read(debug, 1))
                if has_waiter and has_debug and self._is_another(owner, recursion):
                    yield Lock(address, 8 + 4 * size, owner)

    def _mutexes_around(
        self, addresses: Collection[int], lock_at: int, owner_at: int
    ) -> Iterator[Lock]:
        """Only the system's code points to the SRW lock inside, or under Wine to a half of it."""
        for address in {x - x % 4 - lock_at for x in addresses if x % self._size in (0, 2)}:
            if len(data := self._read(address, owner_at + 8)) == owner_at + 8:
                (kind,) = struct.unpack_from("<I", data)
                owner, count = struct.unpack_from("<Ii", data, owner_at)
                is_locked = any(data[lock_at : lock_at + self._size])
                if (
                    kind
                    and not kind & ~_MUTEX_TYPES
                    and is_locked
                    and self._is_another(owner, count)
                ):
                    yield Lock(address, len(data), owner)

    def _is_another(self, owner: int, count: int) -> bool:
        """Neither kind of lock lets its owner wait for it."""
        is_an_id = 0 < owner < 1 << 24 and owner % 4 == 0
        return 0 < count < 1 << 16 and is_an_id and owner != self._tid
