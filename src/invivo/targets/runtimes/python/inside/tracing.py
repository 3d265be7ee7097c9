"""Follows the calls of traced functions. A generator's call lasts from its start to its end."""

from __future__ import annotations

import _thread
import itertools
import sys
import time
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from . import failures, frames, objects, values
from .names import Names, Traced
from .objects import RequestError

Data = dict[str, Any]

_MAX_OPEN = 20_000
_MAX_CODES = 100_000
_TALLIES_EVERY_NS = 250_000_000
_IS_COARSE = time.get_clock_info("time").resolution > 1e-4
_EPOCH = time.time() - time.perf_counter()
# Past half of the burst, recording takes at most one part in this many of the time.
_THRIFT = 10
_BUCKETS = 384
_COUNTS = ("entered", "returned", "threw", "unfollowed", "total_ns", "longest_ns")


class Open:
    """It holds no frame, which would keep the program's objects alive."""

    __slots__ = ("is_told", "key", "raised", "raised_at", "started", "traced", "yields")

    def __init__(self, key: int, traced: Traced, is_told: bool) -> None:
        self.key, self.traced, self.is_told = key, traced, is_told
        self.started = self.yields = 0
        # Before 3.12: the exception that is on its way, and the instruction that raised it.
        self.raised: Data = {"exception": "an exception"}
        self.raised_at: int | None = None


def _now() -> float:
    """Before 3.13, the time of day on Windows moves in steps of 16 ms."""
    return _EPOCH + time.perf_counter() if _IS_COARSE else time.time()


class _Running(_thread._local):
    def __init__(self) -> None:
        self.calls: list[Open] = []


class Tracing:
    def __init__(self, send: Callable[[Data], None], orders: Data) -> None:
        self.open: dict[int, Open] = {}
        self._send = send
        self._limits = values.Limits(**orders["limits"])
        self._burst, self._rate, self._most = orders["burst"], orders["rate"], orders["most"]
        self._allowance, self._refilled, self._tallied = (
            float(self._burst),
            time.perf_counter_ns(),
            0,
        )
        self._names = Names([])
        self.codes: dict[int, tuple[CodeType, Traced | None]] = {}
        self._announced: set[tuple[int, str]] = set()
        self._tallies: dict[str, Data] = {}
        self._keys = itertools.count(1)
        self._running = _Running()
        # The agent uses `json` too.
        self._own_thread, self._sender = _thread.get_ident(), send.__code__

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
        running, caller = self._running.calls, frame.f_back
        if running and traced.family and running[-1].traced.family == traced.family:
            return
        if _thread.get_ident() == self._own_thread or (caller and caller.f_code is self._sender):
            return
        # A generator that was dropped can end without a word, and leave its frame's place.
        if id(frame) in self.open:
            self._finish(self.open.pop(id(frame)), "incomplete", {}, time.perf_counter_ns())
        has_room = len(self.open) < _MAX_OPEN
        call = Open(next(self._keys), traced, has_room and self._is_allowed())
        if call.is_told:
            began = time.perf_counter_ns()
            self._send(self._entry(call, frame, running[-1].key if running else None))
            self._pay(began)
        else:
            tally = self._tally(traced.name)
            tally["entered"] += 1
            tally["unfollowed"] += not has_room
        if has_room:
            self.open[id(frame)] = call
            running.append(call)
            call.started = time.perf_counter_ns()

    def suspend(self, frame: FrameType) -> None:
        if call := self.open.get(id(frame)):
            call.yields += 1
            self._step_out(call)

    def resume(self, frame: FrameType) -> None:
        if call := self.open.get(id(frame)):
            self._running.calls.append(call)

    def returned(self, frame: FrameType, result: object) -> None:
        if call := self.open.pop(id(frame), None):
            ended = time.perf_counter_ns()
            shown = call.is_told and values.render(call.traced.name, result, self._limits)
            self._finish(call, "returned", {"result": shown}, ended)

    def raised(self, frame: FrameType, described: Data) -> None:
        if call := self.open.pop(id(frame), None):
            self._finish(call, "exception", described, time.perf_counter_ns())

    def send_tallies(self) -> None:
        self._tallied = time.perf_counter_ns()
        copied = {
            name: {**x, "buckets": dict(x["buckets"])} for name, x in list(self._tallies.items())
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
                news = {"selector": selector, "function": traced.name, "engine": engine}
                self._send({"event": "traced", **news})
        return True

    def _is_allowed(self) -> bool:
        now = time.perf_counter_ns()
        earned, self._refilled = (now - self._refilled) * self._rate / 1e9, now
        self._allowance = min(self._allowance + earned, self._burst)
        if self._allowance >= 1:
            self._allowance -= 1
            return True
        if now - self._tallied > _TALLIES_EVERY_NS:
            self.send_tallies()
        return False

    def _pay(self, began: int) -> None:
        """For the time since then, which went into recording or into waiting for the server."""
        now = time.perf_counter_ns()
        # It earns nothing, or recording that is slower than the rate would never be limited.
        self._refilled = min(self._refilled + now - began, now)
        if self._allowance < self._burst / 2:
            price = (now - began) * self._rate * _THRIFT / 1e9
            # The debt is bounded, or one long stall would silence the trace for minutes.
            self._allowance = max(self._allowance - max(price - 1, 0), -self._burst)

    def _entry(self, call: Open, frame: FrameType, parent: int | None) -> Data:
        variables, caller = frame.f_locals if call.traced.arguments else {}, frame.f_back
        names = [each for each in call.traced.arguments if each in variables]
        return {
            "event": "enter",
            "key": call.key,
            "parent": parent,
            "selector": call.traced.selectors[0],
            "function": call.traced.name,
            "thread": _thread.get_native_id(),
            "time": _now(),
            "arguments": [values.render(each, variables[each], self._limits) for each in names],
            "caller": frames.describe(caller, 0) if caller else None,
        }

    def _step_out(self, call: Open) -> None:
        running = self._running.calls
        if running and running[-1] is call:
            running.pop()
        elif call in running:
            running.remove(call)

    def _finish(self, call: Open, outcome: str, details: Data, ended: int) -> None:
        self._step_out(call)
        spent = 0 if outcome == "incomplete" else ended - call.started
        if call.is_told:
            known = {"key": call.key, "outcome": outcome, "ns": spent, "yields": call.yields}
            self._send({"event": "leave", **known, **details})
            self._pay(ended)
        elif outcome != "incomplete":
            tally, shift = self._tally(call.traced.name), max(spent.bit_length() - 4, 0)
            bucket = min(8 * shift + (spent >> shift), _BUCKETS - 1)
            tally["returned" if outcome == "returned" else "threw"] += 1
            tally["total_ns"] += spent
            tally["longest_ns"] = max(tally["longest_ns"], spent)
            tally["buckets"][bucket] = tally["buckets"].get(bucket, 0) + 1

    def _tally(self, name: str) -> Data:
        if name not in self._tallies:
            self._tallies[name] = {**dict.fromkeys(_COUNTS, 0), "buckets": {}}
        return self._tallies[name]


def describe(error: BaseException) -> Data:
    message = values.clean(failures.message_of(error))
    return {"exception": objects.type_name(error), "message": message}
