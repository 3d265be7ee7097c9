"""Which calls pass the rate limit of a trace: the slowest, and the failing."""

from __future__ import annotations

from _heapq import heappushpop

# As in `kept_calls.py`, which this process cannot import.
_SLOWEST, _FIRST_FAILURES, _FAILURE_EVERY_NS = 8, 100, 10_000_000


class Notability:
    """Picks among the calls of one function."""

    def __init__(self) -> None:
        self._slowest = [0] * _SLOWEST
        self._failures = self._failed_at = 0

    def is_notable(self, has_failed: bool, spent: int, ended: int) -> bool:
        is_slow = heappushpop(self._slowest, spent) != spent
        if not has_failed:
            return is_slow
        self._failures += 1
        if self._failures > _FIRST_FAILURES and ended - self._failed_at < _FAILURE_EVERY_NS:
            return is_slow
        self._failed_at = ended
        return True
