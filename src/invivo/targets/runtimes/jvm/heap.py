"""Follows two addresses of a thread dump into the heap: a joined thread's, and a future's.

A dump has no layout of an object. So each reading must end at a number that the dump has too: a
`Thread` begins with `eetop`, which is the `tid=` of that thread.
"""

from collections.abc import Callable, Collection, Mapping

# After a compact header, or a usual one.
_EETOP = (8, 16)
_FIRST_FIELD = (8, 12, 16)
# The size of a reference, and the shift of a compressed one.
_ENCODINGS = ((4, 0), (4, 3), (8, 0))
_LARGEST_FUTURE = 56


class Heap:
    """The heap of a running JVM. `handles` has the id of each thread by its `tid=`."""

    def __init__(self, read: Callable[[int, int], bytes], handles: Mapping[int, int]) -> None:
        self._read = read
        self._handles = handles

    def thread_at(self, address: int) -> int | None:
        """The platform thread whose object this is."""
        words = (self._number(address + each, 8) for each in _EETOP if address)
        return next((self._handles[each] for each in words if each in self._handles), None)

    def runners_of(self, future: int, waiting: Collection[int]) -> tuple[int, ...] | None:
        """The thread that runs a `FutureTask`, or none if it has not started. None if unknown.

        The field `runner` comes before `waiters`, whose first node has a thread of `waiting`.
        """
        for size, shift in _ENCODINGS:
            for field in range(future + 16, future + _LARGEST_FUTURE, size):
                node = self._number(field, size) << shift
                threads = (self._number(node + x, size) << shift for x in _FIRST_FIELD if node)
                if any(self.thread_at(each) in waiting for each in threads):
                    if not (runner := self._number(field - size, size) << shift):
                        return ()
                    found = self.thread_at(runner)
                    return None if found is None else (found,)
        return None

    def _number(self, address: int, size: int) -> int:
        return int.from_bytes(self._read(address, size), "little")
