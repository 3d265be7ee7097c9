"""Which calls of a trace its report keeps."""

import heapq
import time
from collections import defaultdict, deque
from collections.abc import Iterator

from invivo.core.calls import Call, Ending
from invivo.core.values import weight

MAX_CALLS, MAX_BYTES = 10_000, 8 << 20
# For each function, whatever else is dropped.
SLOWEST, FIRST_FAILURES, LAST_FAILURES = 8, 100, 20
# Past the first failures of a function, an engine reports one in this time.
FAILURE_EVERY_NS = 10_000_000


class Notability:
    """Picks the calls of one function that pass the rate limit: the slowest, and the failing.

    recorder.c and the Python agent have the same rule in their own processes.
    """

    def __init__(self) -> None:
        self._slowest = [0] * SLOWEST
        self._failures = 0
        self._failed_at = 0

    def is_notable(self, outcome: Ending, nanoseconds: int) -> bool:
        is_slow = heapq.heappushpop(self._slowest, nanoseconds) != nanoseconds
        if outcome is Ending.RETURNED:
            return is_slow
        self._failures += 1
        now = time.monotonic_ns()
        if self._failures > FIRST_FAILURES and now - self._failed_at < FAILURE_EVERY_NS:
            return is_slow
        self._failed_at = now
        return True


class _Notable:
    """The slowest and the failing calls of one function, each after its number in the log."""

    def __init__(self) -> None:
        self._slowest: list[tuple[float, int, Call]] = []
        self._first_failures: list[tuple[int, Call]] = []
        self._last_failures: deque[tuple[int, Call]] = deque(maxlen=LAST_FAILURES)

    def add(self, number: int, call: Call) -> None:
        push = heapq.heappush if len(self._slowest) < SLOWEST else heapq.heappushpop
        push(self._slowest, (call.seconds or 0, number, call))
        if call.outcome is not Ending.RETURNED:
            has_room = len(self._first_failures) < FIRST_FAILURES
            (self._first_failures if has_room else self._last_failures).append((number, call))

    def __iter__(self) -> Iterator[tuple[int, Call]]:
        yield from (each[1:] for each in self._slowest)
        yield from (*self._first_failures, *self._last_failures)


class KeptCalls:
    """All calls up to the limits. Past those, the first, the last and the notable ones."""

    def __init__(self) -> None:
        self._count = 0
        self._first: list[Call] = []
        self._first_bytes = self._last_bytes = 0
        self._last: deque[tuple[int, Call, int]] = deque()
        self._notable: defaultdict[str, _Notable] = defaultdict(_Notable)

    def add(self, call: Call) -> None:
        number, self._count = self._count, self._count + 1
        size = len(call.message) + sum(map(weight, filter(None, (*call.arguments, call.result))))
        self._notable[call.function].add(number, call)
        if number < MAX_CALLS // 2 and self._first_bytes < MAX_BYTES // 2:
            self._first.append(call)
            self._first_bytes += size
            return
        self._last.append((number, call, size))
        self._last_bytes += size
        while len(self._first) + len(self._last) > MAX_CALLS or self._last_bytes > MAX_BYTES // 2:
            self._last_bytes -= self._last.popleft()[2]

    def in_order(self) -> tuple[Call, ...]:
        kept = dict(enumerate(self._first)) | {number: call for number, call, _size in self._last}
        for each in self._notable.values():
            kept.update(each)
        return tuple(kept[number] for number in sorted(kept))
