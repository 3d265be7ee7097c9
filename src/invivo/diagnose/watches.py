"""Samples expressions in a running target, and keeps what changed for any number of readers."""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from invivo.core.errors import Code, InvivoError
from invivo.core.events import split_cursor
from invivo.core.expressions import Expression
from invivo.core.values import Limits, Value, weight
from invivo.diagnose.differences import differences
from invivo.targets.api.protocols import Evaluator, Scope
from invivo.targets.manager import Targets

MAX_WATCHES = 32
MAX_CHANGES = 2000
# A watch that nobody reads for this long ends.
IDLE_S = 300

_EVERY_S = 0.1
# Sampling rests this many times as long as it takes, to let the target's other callers in.
_RESTING = 4
_LIMITS = Limits(depth=2, items=16, text=200, nested_items=8, nested_text=80, nodes=200)
_LINE_BYTES = 24


@dataclass(frozen=True)
class Changed:
    """One change, at the `time` of the sample that saw it. Values are named by their whole path."""

    number: int
    time: float
    after: Value
    before: Value | None = None


@dataclass(frozen=True)
class Watched:
    """The result of `watch`: the `changes` since the cursor or, if that is None, the `values`.

    `resync` says that the caller's cursor could not be followed.
    """

    cursor: str
    values: tuple[Value, ...]
    changes: tuple[Changed, ...] | None
    resync: bool = False
    more: bool = False
    running: bool = True


OnSample = Callable[[str, Sequence[Value]], None]
_Key = tuple[str, str | None, tuple[str, ...]]


class _Watch:
    def __init__(self, targets: Targets, key: _Key, on_sample: OnSample) -> None:
        self._targets = targets
        self._on_sample = on_sample
        self._address, self._runtime, texts = key
        self._expressions = [Expression(each) for each in texts]
        self._epoch = ""
        self._program: tuple[str, ...] | None = None
        self._values: tuple[Value, ...] = ()
        self._changes: deque[Changed] = deque(maxlen=MAX_CHANGES)
        self._number = 0
        self._is_running = True
        self.sampled = asyncio.Event()
        self.sampling: asyncio.Task[None] | None = None
        self.wanted_until = 0.0

    async def sample(self) -> None:
        async with self._targets.use(self._address, Evaluator, self._runtime) as target:
            if not (info := target.info()).is_live:
                what = f"{info.address} is a {info.kind}, in which nothing changes"
                raise InvivoError(Code.UNSUPPORTED, what, "Use `evaluate`")
            reading = await target.evaluate(self._expressions, Scope(may_pause=False), _LIMITS)
        if reading.stopped_ms is not None:
            what = f"{info.address} cannot be read without a stop"
            raise InvivoError(Code.UNSUPPORTED, what, "Use `evaluate`, or a probe with `show`")
        if info.command != self._program:
            # After an exec, it is another run.
            self._program, self._epoch = info.command, f"w{secrets.token_hex(3)}"
        else:
            for each in differences(self._values, reading.values):
                self._number += 1
                self._changes.append(Changed(self._number, time.time(), each.after, each.before))
        self._values, self._is_running = reading.values, reading.running
        self._on_sample(self._address, reading.values)
        self.sampled.set()

    async def keep_sampling(self) -> None:
        """Sample until nobody reads, or until an error, which the next reader's sample repeats."""
        spent = 0.0
        try:
            with suppress(InvivoError):
                while time.monotonic() < self.wanted_until:
                    await asyncio.sleep(max(_EVERY_S, _RESTING * spent))
                    began = time.monotonic()
                    await self.sample()
                    spent = min(time.monotonic() - began, 1)
        finally:
            self.sampled.set()

    def read(self, cursor: str | None, room: int) -> Watched:
        epoch, seen = split_cursor(cursor) if cursor else ("", 0)
        oldest = self._changes[0].number if self._changes else self._number + 1
        if epoch != self._epoch or not oldest <= seen + 1 <= self._number + 1:
            now = f"{self._epoch}:{self._number}"
            return Watched(now, self._values, None, bool(cursor), running=self._is_running)
        page: list[Changed] = []
        for each in (x for x in self._changes if x.number > seen):
            room -= _LINE_BYTES + sum(map(weight, filter(None, (each.after, each.before))))
            if page and room < 0:
                break
            page.append(each)
        last = seen + len(page)
        more = last < self._number
        return Watched(f"{epoch}:{last}", self._values, tuple(page), False, more, self._is_running)


class Watches:
    """The watches of a session. Readers of the same target and expressions share one."""

    def __init__(self, targets: Targets) -> None:
        self._targets = targets
        self._watches: dict[_Key, _Watch] = {}
        self.on_sample: OnSample = lambda target, values: None

    async def read(
        self,
        target: str,
        runtime: str | None,
        expressions: Sequence[str],
        cursor: str | None,
        wait_s: float,
        room: int,
    ) -> Watched:
        """Read a watch. Each call takes a sample, so a target that is gone is an error."""
        if cursor:
            split_cursor(cursor)
        key = self._targets.address_of(target), runtime, tuple(dict.fromkeys(expressions))
        deadline = time.monotonic() + wait_s
        while True:
            watch = await self._sampled(key, deadline)
            sampling = watch.sampling
            assert sampling is not None
            while (page := watch.read(cursor, room)).changes == () and not sampling.done():
                watch.sampled.clear()
                try:
                    await asyncio.wait_for(watch.sampled.wait(), deadline - time.monotonic())
                except TimeoutError:
                    return page
            if not sampling.done():
                return page

    async def end(self, address: str) -> None:
        """End a target's watches, since their next sample would open it again."""
        await self._end([key for key in self._watches if key[0] == address])

    async def close(self) -> None:
        await self._end(list(self._watches))

    async def _end(self, keys: Sequence[_Key]) -> None:
        tasks = [each.sampling for each in map(self._watches.pop, keys) if each.sampling]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _sampled(self, key: _Key, deadline: float) -> _Watch:
        living = self._watches.items()
        self._watches = {k: x for k, x in living if x.sampling and not x.sampling.done()}
        watch = self._watches.get(key) or _Watch(self._targets, key, self.on_sample)
        await watch.sample()
        watch = self._watches.setdefault(key, watch)
        watch.wanted_until = max(watch.wanted_until, deadline + IDLE_S)
        if watch.sampling is None:
            watch.sampling = asyncio.create_task(watch.keep_sampling())
        if len(self._watches) > MAX_WATCHES:
            # Its reader gets a resync.
            oldest = min(self._watches, key=lambda each: self._watches[each].wanted_until)
            self._watches.pop(oldest).wanted_until = 0
        return watch
