"""One trace, over all of its processes and engines: ids, the rate limit and the sums."""

import asyncio
import itertools
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Sequence

from invivo.core.calls import Call, CallStats
from invivo.core.rates import RateLimiter
from invivo.targets.api.tracing import BURST, RATE, Selector, TracedFunction, TraceSummary

_FIRST, _LAST = 100, 100
_MAX_NOTES = 6
_MAX_AWAITED = 20_000
_LOSS_EVERY_S = 1


class TraceLog:
    """Engines count every call, and `record` those that the `allowance` has room for.

    `on_call` returns the call as it was logged. `selectors` is empty once the trace is to stop.
    """

    def __init__(
        self,
        selectors: Sequence[Selector],
        on_call: Callable[[Call], Call],
        on_loss: Callable[[int], None],
    ) -> None:
        self.selectors = selectors
        self._labels = [each.label for each in selectors]
        self.allowance = RateLimiter(BURST, RATE)
        self._on_call, self._on_loss = on_call, on_loss
        self._began, self._seconds = time.monotonic(), 0.0
        self._started = time.time()
        self._numbers = itertools.count(1)
        self._awaited: dict[Hashable, int] = {}
        self._engines: dict[str, str] = {}
        self._matches: dict[str, set[str]] = {}
        self._tallies: dict[str, dict[Hashable, CallStats]] = {}
        self._recorded: Counter[str] = Counter()
        self._first: list[Call] = []
        self._last: deque[Call] = deque(maxlen=_LAST)
        self._notes: dict[str, None] = {}
        self._untold = 0
        self._telling: asyncio.TimerHandle | None = None

    @property
    def is_active(self) -> bool:
        return not self._seconds

    def placed(self, label: str, function: str, engine: str) -> None:
        self._matches.setdefault(label, set()).add(function)
        self._engines[function] = engine

    def replace(self, selectors: Sequence[Selector]) -> None:
        """What is no longer traced keeps its row if it was called."""
        self.selectors = selectors
        if not selectors:
            return
        self._labels = [each.label for each in selectors]
        self._matches = {label: x for label, x in self._matches.items() if label in self._labels}
        kept = set().union(*self._matches.values())
        self._engines = {
            function: engine if function in kept else ""
            for function, engine in self._engines.items()
            if function in kept or function in self._tallies
        }

    def note(self, text: str) -> None:
        if len(self._notes) < _MAX_NOTES:
            self._notes[text] = None

    def tally(self, function: str) -> CallStats:
        """For calls that invivo counts itself."""
        tallies = self._tallies.setdefault(function, {})
        return tallies.get(None) or tallies.setdefault(None, CallStats())

    def counted(self, function: str, source: Hashable, tally: CallStats) -> None:
        """All that this source has counted of the function so far."""
        if tally.entered:
            self._tallies.setdefault(function, {})[source] = tally
            self._engines.setdefault(function, "")

    def identify(self, key: Hashable, parent: Hashable | None) -> tuple[int, int | None]:
        """The ids of a call that has ended, and of its parent, from an engine's own keys."""
        if parent is not None and parent not in self._awaited:
            # A parent that is dropped never comes for its id. The oldest may yet be running.
            if len(self._awaited) >= _MAX_AWAITED:
                known = list(self._awaited.items())
                self._awaited = dict(known[:_FIRST] + known[_MAX_AWAITED // 2 :])
            self._awaited[parent] = next(self._numbers)
        return self._awaited.pop(key, 0) or next(self._numbers), self._awaited.get(parent)

    def new_id(self) -> int:
        """For an engine that tells when a call begins."""
        return next(self._numbers)

    def record(self, call: Call) -> None:
        call = self._on_call(call)
        self._recorded[call.function] += 1
        (self._first if len(self._first) < _FIRST else self._last).append(call)

    def dropped(self, count: int) -> None:
        """The first loss is told at once, and later ones once a second."""
        self._untold += count
        if self._telling is None and self._untold:
            self._tell_loss()

    def close(self) -> None:
        if self.is_active:
            self._seconds = time.monotonic() - self._began
            self._tell_loss()

    def summary(self) -> TraceSummary:
        if self._untold:
            self._tell_loss()
        functions = sorted(map(self._row, self._engines), key=lambda each: -each.total)
        functions.sort(key=lambda each: not each.calls)
        return TraceSummary(
            self.is_active,
            self._started,
            round(self._seconds or time.monotonic() - self._began, 3),
            tuple(functions),
            tuple(each for each in dict.fromkeys(self._labels) if each not in self._matches),
            (*self._first, *self._last),
            self._recorded.total(),
            tuple(self._notes),
        )

    def _tell_loss(self) -> None:
        if self._telling:
            self._telling.cancel()
        count, self._untold, self._telling = self._untold, 0, None
        if count:
            self._on_loss(count)
        if count and self.is_active:
            self._telling = asyncio.get_running_loop().call_later(_LOSS_EVERY_S, self._tell_loss)

    def _row(self, function: str) -> TracedFunction:
        tally = sum(self._tallies.get(function, {}).values(), CallStats())
        ended = tally.returned + tally.threw
        incomplete = tally.entered - ended - tally.unfollowed
        # While the trace lasts, a call that has not ended is still to be recorded.
        dropped = tally.entered - self._recorded[function] - incomplete * self.is_active
        return TracedFunction(
            function,
            self._engines[function],
            tally.entered,
            tally.threw,
            incomplete,
            max(dropped, 0),
            tally.total_ns / 1e9,
            tally.percentile(50),
            tally.percentile(90),
            tally.percentile(99),
            tally.longest_ns / 1e9 if ended else None,
        )
