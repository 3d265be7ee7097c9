"""Follows the calls of traced functions. A generator's call lasts from its start to its end."""

from __future__ import annotations

import itertools
import sys
import time
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from . import failures, frames, greenlets, objects, values
from .names import Names, Traced
from .objects import RequestError
from .unpatched import thread

Data = dict[str, Any]

_MAX_OPEN = 20_000
_MAX_CODES = 100_000
_STATS_EVERY_NS = 250_000_000
_IS_COARSE = time.get_clock_info("time").resolution > 1e-4
_EPOCH = time.time() - time.perf_counter()
# Past half of the burst, recording takes at most one part in this many of the time.
_THRIFT = 10
_BUCKETS = 384
_COUNTS = ("entered", "returned", "threw", "unfollowed", "total_ns", "longest_ns")


class OpenCall:
    """A call that has not ended. It holds no frame, which would keep objects alive."""

    __slots__ = (
        "is_recorded",
        "key",
        "raised",
        "raised_at",
        "stack",
        "started",
        "traced",
        "yields",
    )

    def __init__(self, key: int, traced: Traced, is_recorded: bool) -> None:
        self.key, self.traced, self.is_recorded = key, traced, is_recorded
        self.started = self.yields = self.stack = 0
        # Before 3.12: the exception that is on its way, and the instruction that raised it.
        self.raised: Data = {"exception": "an exception"}
        self.raised_at: int | None = None


def _now() -> float:
    """Before 3.13, the time of day on Windows moves in steps of 16 ms."""
    return _EPOCH + time.perf_counter() if _IS_COARSE else time.time()


class _Running(thread._local):
    """The open calls on each stack of one thread, which has a stack for each greenlet."""

    def __init__(self) -> None:
        self._stacks: dict[int, list[OpenCall]] = {}

    def innermost(self) -> OpenCall | None:
        calls = self._stacks.get(id(greenlets.current()))
        return calls[-1] if calls else None

    def add(self, call: OpenCall) -> None:
        call.stack = id(greenlets.current())
        self._stacks.setdefault(call.stack, []).append(call)

    def remove(self, call: OpenCall) -> None:
        calls = self._stacks.get(call.stack, [])
        if calls and calls[-1] is call:
            calls.pop()
        elif call in calls:
            calls.remove(call)
        if not calls:
            self._stacks.pop(call.stack, None)


class Tracing:
    """Sends the calls that are within the rate limit, and counts the others."""

    def __init__(self, send: Callable[[Data], None], settings: Data) -> None:
        self.open: dict[int, OpenCall] = {}
        self._send = send
        self._limits = values.Limits(**settings["limits"])
        self._burst, self._rate, self._most = settings["burst"], settings["rate"], settings["most"]
        self._budget = float(self._burst)
        self._refilled = time.perf_counter_ns()
        self._stats_sent = 0
        self._names = Names([])
        self.codes: dict[int, tuple[CodeType, Traced | None]] = {}
        self._announced: set[tuple[int, str]] = set()
        self._stats: dict[str, Data] = {}
        self._keys = itertools.count(1)
        self._running = _Running()
        # The agent uses `json` too.
        self._own_thread, self._sender = thread.get_ident(), send.__code__

    def choose(self, selectors: list[Data]) -> None:
        names = Names(selectors)
        found = list(itertools.islice(names.loaded(), self._most + 1))
        if len(found) > self._most:
            what = f"more than {self._most} functions match"
            raise RequestError("too_large", what, "Narrow the wildcard, as in `module.Class.*`")
        self._names, self.codes, self._announced = names, {}, set()
        for each in found:
            self._announce(each)

    def traced(self, frame: FrameType) -> Traced | None:
        code = frame.f_code
        if known := self.codes.get(id(code)):
            return known[1]
        if len(self.codes) >= _MAX_CODES:
            self.codes.clear()
        found = self._names.find(code, frame.f_globals)
        if found and not self._announce(found):
            found = None
        self.codes[id(code)] = code, found
        return found

    def begin(self, frame: FrameType, traced: Traced) -> None:
        parent, caller = self._running.innermost(), frame.f_back
        if parent and traced.family and parent.traced.family == traced.family:
            return
        if thread.get_ident() == self._own_thread or (caller and caller.f_code is self._sender):
            return
        # A generator that was dropped can end without a word, and leave its frame's place.
        if id(frame) in self.open:
            self._finish(self.open.pop(id(frame)), "incomplete", {}, time.perf_counter_ns())
        has_room = len(self.open) < _MAX_OPEN
        call = OpenCall(next(self._keys), traced, has_room and self._is_allowed())
        if call.is_recorded:
            began = time.perf_counter_ns()
            self._send(self._entry(call, frame, parent.key if parent else None))
            self._pay(began)
        else:
            stats = self._stats_of(traced.name)
            stats["entered"] += 1
            if not has_room:
                stats["unfollowed"] += 1
        if has_room:
            self.open[id(frame)] = call
            self._running.add(call)
            call.started = time.perf_counter_ns()

    def suspend(self, frame: FrameType) -> None:
        if call := self.open.get(id(frame)):
            call.yields += 1
            self._running.remove(call)

    def resume(self, frame: FrameType) -> None:
        if call := self.open.get(id(frame)):
            self._running.add(call)

    def returned(self, frame: FrameType, result: object) -> None:
        if call := self.open.pop(id(frame), None):
            ended = time.perf_counter_ns()
            shown = call.is_recorded and values.render(call.traced.name, result, self._limits)
            self._finish(call, "returned", {"result": shown}, ended)

    def raised(self, frame: FrameType, described: Data) -> None:
        if call := self.open.pop(id(frame), None):
            self._finish(call, "exception", described, time.perf_counter_ns())

    def send_stats(self) -> None:
        self._stats_sent = time.perf_counter_ns()
        copied = {
            name: {**x, "buckets": dict(x["buckets"])} for name, x in list(self._stats.items())
        }
        self._send({"event": "stats", "stats": copied})

    def _announce(self, traced: Traced) -> bool:
        for selector in traced.selectors:
            if (selector, traced.name) not in self._announced:
                if len(self._announced) > 2 * self._most:
                    text = f"only the first {self._most} functions that match are traced"
                    self._send({"event": "trace_note", "text": text})
                    return False
                self._announced.add((selector, traced.name))
                engine = "sys.monitoring" if sys.version_info >= (3, 12) else "sys.setprofile"
                match = {"selector": selector, "function": traced.name, "engine": engine}
                self._send({"event": "traced", **match})
        return True

    def _is_allowed(self) -> bool:
        now = time.perf_counter_ns()
        earned = (now - self._refilled) * self._rate / 1e9
        self._refilled = now
        self._budget = min(self._budget + earned, self._burst)
        if self._budget >= 1:
            self._budget -= 1
            return True
        if now - self._stats_sent > _STATS_EVERY_NS:
            self.send_stats()
        return False

    def _pay(self, began: int) -> None:
        """Charge the budget for the time spent since `began`, recording or awaiting the server."""
        now = time.perf_counter_ns()
        # It earns nothing, or recording that is slower than the rate would never be limited.
        self._refilled = min(self._refilled + now - began, now)
        if self._budget < self._burst / 2:
            price = (now - began) * self._rate * _THRIFT / 1e9
            # The debt is bounded, or one long stall would silence the trace for minutes.
            self._budget = max(self._budget - max(price - 1, 0), -self._burst)

    def _entry(self, call: OpenCall, frame: FrameType, parent: int | None) -> Data:
        variables, caller = frame.f_locals if call.traced.arguments else {}, frame.f_back
        names = [each for each in call.traced.arguments if each in variables]
        return {
            "event": "enter",
            "key": call.key,
            "parent": parent,
            "selector": call.traced.selectors[0],
            "function": call.traced.name,
            "thread": thread.get_native_id(),
            "time": _now(),
            "arguments": [values.render(each, variables[each], self._limits) for each in names],
            "caller": frames.describe(caller, 0) if caller else None,
        }

    def _finish(self, call: OpenCall, outcome: str, details: Data, ended: int) -> None:
        self._running.remove(call)
        spent = 0 if outcome == "incomplete" else ended - call.started
        if call.is_recorded:
            known = {"key": call.key, "outcome": outcome, "ns": spent, "yields": call.yields}
            self._send({"event": "leave", **known, **details})
            self._pay(ended)
        elif outcome != "incomplete":
            stats, shift = self._stats_of(call.traced.name), max(spent.bit_length() - 4, 0)
            bucket = min(8 * shift + (spent >> shift), _BUCKETS - 1)
            stats["returned" if outcome == "returned" else "threw"] += 1
            stats["total_ns"] += spent
            stats["longest_ns"] = max(stats["longest_ns"], spent)
            stats["buckets"][bucket] = stats["buckets"].get(bucket, 0) + 1

    def _stats_of(self, name: str) -> Data:
        if name not in self._stats:
            self._stats[name] = {**dict.fromkeys(_COUNTS, 0), "buckets": {}}
        return self._stats[name]


def describe(error: BaseException) -> Data:
    message = values.clean(failures.message_of(error))
    return {"exception": objects.type_name(error), "message": message}
