"""How much of a process's time a trace's breakpoints may take, and which functions go past that."""

import time
from collections.abc import Callable
from typing import NamedTuple

from invivo.targets.api.trace_log import TraceLog
from invivo.targets.api.tracing import Selector
from invivo.targets.common.wildcards import has_wildcards, split_scope


class Limit(NamedTuple):
    """Stops may take the `share` of all time, and `allowance_s` beyond that."""

    allowance_s: float
    share: float


OF_MATCHES, OF_EXACT_NAMES = Limit(1, 0.1), Limit(10, 0.25)
# The way to the server and back cannot be timed here. It takes about this long, unless the next
# stop comes sooner.
_TRIP_S = 0.001
# A stop that takes longer has read debug information, which later ones find in a cache.
_LONGEST_STOP_S = 0.02


class _Account:
    """The time that each function has taken beyond the share."""

    def __init__(self, limit: Limit) -> None:
        self._limit = limit
        self._debts: dict[str, float] = {}
        self._updated = self._in_debt_since = 0.0

    def charge(self, name: str, seconds: float, now: float) -> list[str]:
        """Returns the functions that have to go, the costliest first."""
        total, paid = sum(self._debts.values()), (now - self._updated) * self._limit.share
        if total > paid:
            self._debts = {x: debt * (1 - paid / total) for x, debt in self._debts.items()}
        else:
            self._debts, self._in_debt_since = {}, now - seconds
        self._updated = now
        self._debts[name] = self._debts.get(name, 0) + seconds
        total = sum(self._debts.values())
        if total <= self._limit.allowance_s:
            return []
        # As many go as it takes for the others to fit into the share.
        allowed = (now - self._in_debt_since) * self._limit.share
        fitting, dropped = total * allowed / (total + allowed), []
        while self._debts and total > fitting:
            dropped.append(costliest := max(self._debts, key=self._debts.__getitem__))
            total -= self._debts.pop(costliest)
        self._in_debt_since = now
        return dropped


class BreakpointBudget:
    """The budget of one process. A function that was dropped comes back under another selector."""

    def __init__(
        self,
        trace_log: TraceLog,
        why_no_hook: Callable[[str], str],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._trace_log = trace_log
        self._why_no_hook = why_no_hook
        self._clock = clock
        self._accounts = {False: _Account(OF_MATCHES), True: _Account(OF_EXACT_NAMES)}
        self._labels: dict[str, str] = {}
        self._dropped: set[tuple[str, str]] = set()
        self._last_ended = self._began = 0.0

    def has_dropped(self, name: str, selector: Selector) -> bool:
        return (name, selector.label) in self._dropped

    def begin_stop(self) -> None:
        self._began = self._clock()

    def end_stop(self, name: str, selector: Selector) -> bool:
        """Charge the stop to a function. Returns whether any function was dropped for it."""
        now, is_exact = self._clock(), is_exact_name(selector)
        trip = min(self._began - self._last_ended, _TRIP_S)
        seconds, self._last_ended = trip + min(now - self._began, _LONGEST_STOP_S), now
        self._labels[name] = selector.label
        dropped = self._accounts[is_exact].charge(name, seconds, now)
        for each in dropped:
            self._dropped.add((each, self._labels[each]))
            self._trace_log.too_costly(each, self._why_no_hook(each), is_exact)
        return bool(dropped)


def is_exact_name(selector: Selector) -> bool:
    return not has_wildcards(split_scope(selector.pattern)[1])
