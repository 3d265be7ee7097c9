"""The stacks and locks that a snapshot copies out of a live process."""

import bisect
from collections.abc import Sequence

from invivo.formats.binary import Read
from invivo.formats.linux import Mapping
from invivo.formats.x86_64 import RED_ZONE, Registers
from invivo.targets.native.arch import X86_64
from invivo.targets.native.linux.locks import LOCK_BEFORE, LOCK_SIZE, Futex
from invivo.targets.native.linux.syscalls import blocked_call

# A smaller copy would give wrong locals below a large frame, with nothing to show for it.
LARGEST_STACK = 16 << 20
ALL_STACKS = 128 << 20


class Copies:
    """Memory as it was when it was copied, and elsewhere as it is."""

    def __init__(self, mappings: Sequence[Mapping], live: Read) -> None:
        self._mappings = mappings
        self._starts = [each.start for each in mappings]
        self._live = live
        self._stacks: dict[int, bytes] = {}
        self._locks: dict[int, bytes] = {}
        self._order: list[int] = []
        self._room = ALL_STACKS
        self.incomplete = False

    def copy(self, registers: Registers) -> None:
        self.copy_stack(registers)
        self.copy_lock(registers)

    def copy_stack(self, registers: Registers) -> bytes:
        sp = X86_64.sp(registers)
        mapping = self._mappings[bisect.bisect(self._starts, sp) - 1]
        if not mapping.start <= sp < mapping.end:
            return b""
        start = self._start_of(sp)
        self._room += len(self._stacks.get(start, b""))
        size = min(mapping.end - start, LARGEST_STACK, self._room)
        self.incomplete |= size < mapping.end - start
        self._stacks[start] = self._live(start, size)
        self._room -= len(self._stacks[start])
        return self._stacks[start]

    def discard_stack(self, registers: Registers) -> None:
        """Forget a copy during which the thread ran, or it would cover a later one."""
        sp = X86_64.sp(registers)
        self._room += len(self._stacks.pop(self._start_of(sp), b""))

    def copy_lock(self, registers: Registers) -> None:
        if futex := futex_of(registers):
            for start in (futex - LOCK_BEFORE, futex):
                if start not in self._locks:
                    self._locks[start] = self._live(start, LOCK_SIZE)

    def read_lock(self, address: int, size: int) -> bytes:
        for start in range(address, address - LOCK_BEFORE - 1, -4):
            if start in self._locks:
                return self._locks[start][address - start :][:size]
        return b""

    def read(self, address: int, size: int) -> bytes:
        if len(self._order) != len(self._stacks):
            self._order = sorted(self._stacks)
        data = bytearray(self._live(address, size))
        first = max(bisect.bisect(self._order, address) - 1, 0)
        for start in self._order[first : bisect.bisect(self._order, address + size)]:
            at = max(start - address, 0)
            part = self._stacks[start][max(address - start, 0) : address + size - start]
            # The thread may have ended since, and its stack been unmapped.
            if at <= len(data):
                data[at : at + len(part)] = part
        return bytes(data)

    def _start_of(self, sp: int) -> int:
        return max(sp - RED_ZONE, self._starts[bisect.bisect(self._starts, sp) - 1])


def futex_of(registers: Registers) -> int | None:
    futex = Futex.of(blocked_call(registers))
    return futex.address if futex else None
