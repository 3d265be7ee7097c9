"""Lets a thread run while a signal that it ignores comes faster than the tracer answers.

Such a thread would stop for the next signal before it has executed anything. So the signal is
blocked until the thread's next stop. Any system call is one, so the program cannot see that mask.
"""

import time
from collections.abc import Collection
from typing import NamedTuple

from invivo.engines.ptrace import kernel, signals

# The times in a row that the signal is pending again. A block disturbs the next system call.
_REPEATS = 3
# Another thread may set a handler while this one computes.
_LONGEST_S = 0.01


class _Block(NamedTuple):
    own_mask: int
    until: float


class SignalFloods:
    """The signals that are blocked for now, and the threads that may need that soon."""

    def __init__(self) -> None:
        self._repeats: dict[int, int] = {}
        self._blocks: dict[int, _Block] = {}

    @property
    def threads(self) -> Collection[int]:
        """Those that must stop once more, to get their own mask back."""
        return self._blocks.keys()

    @property
    def overdue(self) -> list[int]:
        return [tid for tid, block in self._blocks.items() if block.until < time.monotonic()]

    def blocks(self, tid: int, number: int) -> bool:
        """Before a resume with this signal. If True, resume to a system call and without it."""
        if not number:
            return False
        repeats = self._repeats.pop(tid, 0) + 1
        if not _is_pending(tid, number):
            return False
        self._repeats[tid] = repeats
        if repeats < _REPEATS or not signals.is_ignored(tid, number):
            return False
        mask = kernel.signal_mask(tid)
        kernel.set_signal_mask(tid, mask | 1 << number - 1)
        self._blocks[tid] = _Block(mask, time.monotonic() + _LONGEST_S)
        return True

    def unblock(self, tid: int) -> None:
        if block := self._blocks.pop(tid, None):
            kernel.set_signal_mask(tid, block.own_mask)

    def forget(self, tid: int) -> None:
        self._repeats.pop(tid, None)
        self._blocks.pop(tid, None)


def _is_pending(tid: int, number: int) -> bool:
    return any(number in dict(kernel.pending_signals(tid, shared)) for shared in (False, True))
