"""Software breakpoints: the bytes of a process that are replaced, and what was there."""

import os
from collections.abc import Iterable, Iterator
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


class Patches:
    """The breakpoint instructions in one process."""

    def __init__(self, inherited: "Patches | None" = None) -> None:
        # Kept after removal too: a thread's trap can arrive late, and so can a fork's first stop.
        self.originals: dict[int, bytes] = dict(inherited.originals) if inherited else {}
        self.inserted: set[int] = set(self.originals)

    def make(self, tid: int, wanted: Iterable[int]) -> None:
        """Have exactly these. Memory that is gone, as after dlclose, is passed over."""
        addresses = set(wanted)
        if addresses == self.inserted:
            return
        with suppress(OSError), memory_of(tid) as memory:
            for address in self.inserted - addresses:
                with suppress(OSError):
                    if os.pread(memory, 1, address) == INT3:
                        os.pwrite(memory, self.originals[address], address)
                self.inserted.remove(address)
            for address in addresses - self.inserted:
                with suppress(OSError):
                    if (original := os.pread(memory, 1, address)) not in (INT3, b""):
                        self.originals[address] = original
                        self.inserted.add(address)
                        os.pwrite(memory, INT3, address)
