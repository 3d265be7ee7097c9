"""Follows the calls of traced functions. A generator's call lasts from its start to its end."""

from __future__ import annotations

import itertools
import sys
import time
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from . import failures, frames, objects, values
from .names import Names, Traced
from .notable import Notability
from .objects import RequestError
from .unpatched import thread

Data = dict[str, Any]

_MAX_OPEN = 20_000
_STATS_EVERY_NS = 250_000_000
_IS_COARSE = time.get_clock_info("time").resolution > 1e-4
_EPOCH = time.time() - time.perf_counter()
# Past half of the burst, recording takes at most one part in this many of the time.
_THRIFT = 10
_BUCKETS = 384
_COUNTS = ("entered", "returned", "threw", "unfollowed", "total_ns", "longest_ns")


class OpenCall:
    """A call that has not ended. It holds no frame, which would keep objects alive."""

    __slots__ = ("inner_ns", "is_recorded", "key", "outer", "started", "traced", "yields")

    def __init__(self, key: int, traced: Traced, is_recorded: bool) -> None:
        self.key, self.traced, self.is_recorded = key, traced, is_recorded
        self.started = self.yields = 0
        # In a recursion: the call of the same function around it, and the time of those in it.
        self.outer: OpenCall | None = None
        self.inner_ns = 0


def _now() -> float:
    """Before 3.13, the time of day on Windows moves in steps of 16 ms."""
    return _EPOCH + time.perf_counter() if _IS_COARSE else time.time()


class Tracing:
    """Sends the calls that are within the rate limit, and counts the others."""

    def __init__(self, send: Callable[[Data], None], settings: Data) -> None:
        # Under the hash of its frame: `id` would call an audit hook.
        self.open: dict[int, OpenCall] = {}
        self._send = send
        self._limits = values.Limits(**settings["limits"])
        self._burst, self._rate, self._most = settings["burst"], settings["rate"], settings["most"]
        self._budget = float(self._burst)
        self._refilled = time.perf_counter_ns()
        self._stats_sent = 0
        self._names = Names([])
        self._announced: set[tuple[int, str]] = set()
        self._stats: dict[str, Data] = {}
        self._notability: dict[str, Notability] = {}
        self._open_by_name: dict[str, set[int]] = {}
        self._keys = itertools.count(1)

    def choose(self, selectors: list[Data]) -> None:
        names = Names(selectors)
        found = list(itertools.islice(names.loaded(), self._most + 1))
        if len(found) > self._most:
            what = f"more than {self._most} functions match"
            raise RequestError("too_large", what, "Narrow the wildcard, as in `module.Class.*`")
        self._names, self._announced = names, set()
        for each in found:
            self._announce(each)

    def traced(self, code: CodeType, module: Data) -> Traced | None:
        found = self._names.find(code, module)
        return found if found and self._announce(found) else None

    def begin(self, frame: FrameType, traced: Traced) -> None:
        parent = self._parent_of(frame) if traced.family else None
        if parent and parent.traced.family == traced.family:
            return
        # A generator that was dropped can end without a word, and leave its frame's place.
        if hash(frame) in self.open:
            self._finish(self.open.pop(hash(frame)), "incomplete", {}, time.perf_counter_ns())
        has_room = len(self.open) < _MAX_OPEN
        call = OpenCall(next(self._keys), traced, has_room and self._is_allowed())
        if call.is_recorded:
            began = time.perf_counter_ns()
            parent = parent or self._parent_of(frame)
            self._send(self._entry(call, frame, parent.key if parent else None))
            self._pay(began)
        else:
            stats = self._stats_of(traced.name)
            stats["entered"] += 1
            if not has_room:
                stats["unfollowed"] += 1
        if has_room:
            if others := self._open_by_name.setdefault(traced.name, set()):
                call.outer = self._parent_of(frame, traced.name)
            others.add(call.key)
            self.open[hash(frame)] = call
            call.started = time.perf_counter_ns()

    def suspend(self, frame: FrameType) -> None:
        if call := self.open.get(hash(frame)):
            call.yields += 1

    def returned(self, frame: FrameType, result: object) -> None:
        if call := self.open.pop(hash(frame), None):
            ended = time.perf_counter_ns()
            if not call.is_recorded:
                self._record_if_notable(call, frame, ended, has_failed=False)
            shown = call.is_recorded and values.render(call.traced.name, result, self._limits)
            self._finish(call, "returned", {"result": shown}, ended)

    def raised(self, frame: FrameType, error: BaseException) -> None:
        if call := self.open.pop(hash(frame), None):
            ended = time.perf_counter_ns()
            if not call.is_recorded:
                self._record_if_notable(call, frame, ended, has_failed=True)
            self._finish(call, "exception", _describe(error) if call.is_recorded else {}, ended)

    def send_stats(self) -> None:
        self._stats_sent = time.perf_counter_ns()
        copied = {
            name: {**x, "buckets": dict(x["buckets"])} for name, x in list(self._stats.items())
        }
        self._send({"event": "stats", "stats": copied})

    def _parent_of(self, frame: FrameType, name: str = "") -> OpenCall | None:
        """The innermost open call on its stack, or that of one function.

        Each greenlet has a stack of its own.
        """
        caller, calls = frame.f_back if self.open else None, self.open
        while caller is not None:
            if (call := calls.get(hash(caller))) and name in ("", call.traced.name):
                return call
            caller = caller.f_back
        return None

    def _record_if_notable(
        self, call: OpenCall, frame: FrameType, ended: int, has_failed: bool
    ) -> None:
        """Send the start of a call that was only counted, with its arguments as they are now."""
        name, spent = call.traced.name, ended - call.started
        if name not in self._notability:
            self._notability[name] = Notability()
        if not self._notability[name].is_notable(has_failed, spent, ended):
            return
        parent = self._parent_of(frame)
        entry = self._entry(call, frame, parent.key if parent else None)
        self._send({**entry, "time": entry["time"] - spent / 1e9, "is_read_at_end": True})
        self._stats_of(name)["entered"] -= 1
        call.is_recorded = True

    def _announce(self, traced: Traced) -> bool:
        for selector in traced.selectors:
            if (selector, traced.name) not in self._announced:
                if len(self._announced) > 2 * self._most:
                    text = f"only the first {self._most} functions that match are traced"
                    self._send({"event": "trace_note", "text": text})
                    return False
                self._announced.add((selector, traced.name))
                engine = "sys.monitoring" if sys.version_info >= (3, 12) else "bytecode hooks"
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
        spent = 0 if outcome == "incomplete" else ended - call.started
        uncounted = max(spent - call.inner_ns, 0)
        self._open_by_name[call.traced.name].discard(call.key)
        if call.outer:
            call.outer.inner_ns += call.inner_ns + uncounted
        if call.is_recorded:
            known = {"key": call.key, "outcome": outcome, "ns": spent, "yields": call.yields}
            self._send({"event": "leave", **known, "uncounted_ns": uncounted, **details})
            self._pay(ended)
        elif outcome != "incomplete":
            stats, shift = self._stats_of(call.traced.name), max(spent.bit_length() - 4, 0)
            bucket = min(8 * shift + (spent >> shift), _BUCKETS - 1)
            stats["returned" if outcome == "returned" else "threw"] += 1
            stats["total_ns"] += uncounted
            stats["longest_ns"] = max(stats["longest_ns"], spent)
            stats["buckets"][bucket] = stats["buckets"].get(bucket, 0) + 1

    def _stats_of(self, name: str) -> Data:
        if name not in self._stats:
            self._stats[name] = {**dict.fromkeys(_COUNTS, 0), "buckets": {}}
        return self._stats[name]


def _describe(error: BaseException) -> Data:
    message = values.clean(failures.message_of(error))
    return {"exception": objects.type_name(error), "message": message}
