"""Software breakpoints: the bytes of a process that are replaced, and what was there."""

import os
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress

INT3 = b"\xcc"


@contextmanager
def memory_of(tid: int) -> Iterator[int]:
    descriptor = os.open(f"/proc/{tid}/mem", os.O_RDWR)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def peek(tid: int, address: int, size: int) -> bytes:
    with suppress(OSError, OverflowError), memory_of(tid) as memory:
        return os.pread(memory, size, address)
    return b""


class Memory:
    """The memory of one program. It is opened when first needed, through one of `threads`."""

    def __init__(self, threads: Set[int]) -> None:
        self._threads = threads
        self._descriptor: int | None = None

    def read(self, address: int, size: int) -> bytes:
        """Returns fewer bytes where memory is unreadable."""
        try:
            return os.pread(self._open(), size, address)
        except (OSError, OverflowError):
            return b""

    def write(self, address: int, data: bytes) -> bool:
        try:
            return os.pwrite(self._open(), data, address) == len(data)
        except (OSError, OverflowError):
            return False

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = None

    def _open(self) -> int:
        if self._descriptor is not None:
            return self._descriptor
        for tid in self._threads:
            with suppress(FileNotFoundError, ProcessLookupError):
                self._descriptor = os.open(f"/proc/{tid}/mem", os.O_RDWR)
                return self._descriptor
        raise ProcessLookupError


class Patches:
    """The breakpoint instructions in one process."""

    def __init__(self, memory: Memory, inherited: "Patches | None" = None) -> None:
        self._memory = memory
        # Kept after removal too: a thread's trap can arrive late, and so can a fork's first stop.
        self.originals: dict[int, bytes] = dict(inherited.originals) if inherited else {}
        self.inserted: set[int] = set()
        self._may_have_inherited = bool(self.originals)

    def make(self, wanted: Set[int]) -> None:
        """Have exactly these. Memory that is gone, as after dlclose, is passed over."""
        memory = self._memory
        if self._may_have_inherited:
            self.recheck()
        if wanted == self.inserted:
            return
        for address in self.inserted - wanted:
            if memory.read(address, 1) == INT3:
                memory.write(address, self.originals[address])
            self.inserted.remove(address)
        for address in wanted - self.inserted:
            self.insert(address)

    def recheck(self) -> None:
        """Find out which are still in the memory."""
        possible = self.originals if self._may_have_inherited else self.inserted
        self.inserted = {each for each in possible if self._memory.read(each, 1) == INT3}
        self._may_have_inherited = False

    def insert(self, address: int) -> None:
        if (original := self._memory.read(address, 1)) not in (INT3, b""):
            self.originals[address] = original
            self.inserted.add(address)
            self._memory.write(address, INT3)

    def original_code(self, address: int, size: int) -> bytes:
        code = bytearray(self._memory.read(address, size))
        for each in self.inserted.intersection(range(address, address + len(code))):
            code[each - address] = self.originals[each][0]
        return bytes(code)
