"""The calls and statistics of a trace."""

import asyncio
import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence

from invivo.core.calls import Call, CallStats, Ending
from invivo.core.rates import RateLimiter
from invivo.targets.api.kept_calls import KeptCalls, Notability
from invivo.targets.api.trace_notes import Drop, about_breakpoints, about_drops
from invivo.targets.api.tracing import (
    BURST,
    ENGINES_JOINT,
    RATE,
    Selector,
    TracedFunction,
    TraceSummary,
)

_OLDEST_AWAITED = 100
_MAX_NOTES = 6
_MAX_AWAITED = 20_000
_LOSS_EVERY_S = 1


class TraceLog:
    """One trace, over all of its processes and engines: call ids, the rate limit and statistics.

    Engines count every call, and `record` those that the `rate_limiter` has room for, and the
    notable ones. `on_call` returns the call as it was logged. `selectors` is empty once the trace
    is to stop.
    """

    def __init__(
        self,
        selectors: Sequence[Selector],
        on_call: Callable[[Call], Call],
        on_loss: Callable[[int], None],
    ) -> None:
        self.selectors = selectors
        self._labels = [each.label for each in selectors]
        self.rate_limiter = RateLimiter(BURST, RATE)
        self._on_call = on_call
        self._on_loss = on_loss
        self._began = time.monotonic()
        self._seconds = 0.0
        self._started = time.time()
        self._numbers = itertools.count(1)
        self._awaited: dict[Hashable, int] = {}
        # For each function, its engine in each process.
        self._engines: dict[str, dict[int, str]] = {}
        self._why_no_hook: dict[str, str] = {}
        self._drops: dict[str, Drop] = {}
        self._matches: dict[str, set[str]] = {}
        self._stats: dict[str, dict[Hashable, CallStats]] = {}
        self._recorded: Counter[str] = Counter()
        self._kept = KeptCalls()
        self._notability: defaultdict[str, Notability] = defaultdict(Notability)
        self._notes: dict[str, None] = {}
        self._unreported = 0
        self._loss_timer: asyncio.TimerHandle | None = None

    @property
    def is_active(self) -> bool:
        return not self._seconds

    def placed(self, label: str, function: str, engine: str, pid: int = 0) -> None:
        """Without an `engine`, the function matches but is not traced in that process."""
        # A process that was starting during `replace` can still report what was selected before.
        if label in self._labels:
            self._matches.setdefault(label, set()).add(function)
            self._engines.setdefault(function, {})[pid] = engine

    def has_no_hook(self, function: str, reason: str) -> None:
        """Say why a function has breakpoints, where others have hooks."""
        self._why_no_hook[function] = reason

    def too_costly(self, function: str, why_no_hook: str, was_named_exactly: bool) -> None:
        """A process has dropped the function, so its statistics are partial from now on."""
        calls = sum(each.entered for each in self._stats.get(function, {}).values())
        self._drops[function] = Drop(calls, why_no_hook, was_named_exactly)

    def replace(self, selectors: Sequence[Selector]) -> None:
        """Change the selectors. A function that is no longer traced keeps its row if called."""
        self.selectors = selectors
        if not selectors:
            return
        self._labels = [each.label for each in selectors]
        self._matches = {label: x for label, x in self._matches.items() if label in self._labels}
        kept = set().union(*self._matches.values())
        self._engines = {
            function: engines if function in kept else {}
            for function, engines in self._engines.items()
            if function in kept or function in self._stats
        }

    def note(self, text: str) -> None:
        if len(self._notes) < _MAX_NOTES:
            self._notes[text] = None

    def stats(self, function: str) -> CallStats:
        """The statistics of the calls of a function that the server counts itself."""
        by_source = self._stats.setdefault(function, {})
        return by_source.get(None) or by_source.setdefault(None, CallStats())

    def counted(self, function: str, source: Hashable, stats: CallStats) -> None:
        """Replace the statistics that this source has for the function."""
        if stats.entered:
            self._stats.setdefault(function, {})[source] = stats
            self._engines.setdefault(function, {})

    def identify(self, key: Hashable, parent: Hashable | None) -> tuple[int, int | None]:
        """The ids of a call that has ended, and of its parent, from an engine's own keys."""
        if parent is not None and parent not in self._awaited:
            # A parent that is dropped never comes for its id. The oldest may yet be running.
            if len(self._awaited) >= _MAX_AWAITED:
                known = list(self._awaited.items())
                self._awaited = dict(known[:_OLDEST_AWAITED] + known[_MAX_AWAITED // 2 :])
            self._awaited[parent] = next(self._numbers)
        return self._awaited.pop(key, 0) or next(self._numbers), self._awaited.get(parent)

    def new_id(self) -> int:
        """An id for a call, for an engine that reports when a call begins."""
        return next(self._numbers)

    def is_notable(self, function: str, outcome: Ending, nanoseconds: int) -> bool:
        """Whether a call that is past the rate limit is to be recorded all the same."""
        return self._notability[function].is_notable(outcome, nanoseconds)

    def record(self, call: Call) -> None:
        call = self._on_call(call)
        self._recorded[call.function] += 1
        self._kept.add(call)

    def dropped(self, count: int) -> None:
        """Count dropped calls. The first are reported at once, and later ones once a second."""
        self._unreported += count
        if self._loss_timer is None and self._unreported:
            self._report_loss()

    def close(self) -> None:
        if self.is_active:
            self._seconds = time.monotonic() - self._began
            self._report_loss()

    def summary(self) -> TraceSummary:
        if self._unreported:
            self._report_loss()
        functions = sorted(map(self._row, self._engines), key=lambda x: (not x.calls, -x.total))
        return TraceSummary(
            self.is_active,
            self._started,
            round(self._seconds or time.monotonic() - self._began, 3),
            tuple(functions),
            tuple(each for each in dict.fromkeys(self._labels) if each not in self._matches),
            self._kept.in_order(),
            self._recorded.total(),
            (
                *about_drops(self._drops),
                *about_breakpoints(functions, self._why_no_hook),
                *self._notes,
            ),
        )

    def _report_loss(self) -> None:
        if self._loss_timer:
            self._loss_timer.cancel()
            self._loss_timer = None
        count, self._unreported = self._unreported, 0
        if count:
            self._on_loss(count)
        if count and self.is_active:
            loop = asyncio.get_running_loop()
            self._loss_timer = loop.call_later(_LOSS_EVERY_S, self._report_loss)

    def _row(self, function: str) -> TracedFunction:
        stats = sum(self._stats.get(function, {}).values(), CallStats())
        ended = stats.returned + stats.threw
        incomplete = stats.entered - ended - stats.unfollowed
        dropped = stats.entered - self._recorded[function]
        if self.is_active:
            # A call that has not ended is still to be recorded.
            dropped -= incomplete
        return TracedFunction(
            function,
            ENGINES_JOINT.join(dict.fromkeys(filter(None, self._engines[function].values()))),
            stats.entered,
            stats.threw,
            incomplete,
            max(dropped, 0),
            stats.total_ns / 1e9,
            stats.percentile(50),
            stats.percentile(90),
            stats.percentile(99),
            stats.longest_ns / 1e9 if ended else None,
            function in self._drops,
        )
