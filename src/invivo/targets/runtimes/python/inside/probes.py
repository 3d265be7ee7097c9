"""Decides in the thread that reaches a probe whether it counts, so that only stops cost a stop."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from types import CodeType, FrameType, TracebackType
from typing import Any, NamedTuple, Protocol

from . import failures, frames, objects, places, values
from .lines import Binding, Line
from .objects import RefusedError
from .passes import PASS, Point
from .probe import OUT_OF_SCOPE, Data, Names, Probe
from .returns import Returns
from .unpatched import thread
from .watches import Action, Watch

_MAX_MARKS = 20_000
_ROOM_FOR_A_HIT = 100


class Plan(NamedTuple):
    """What the probes do in one code object."""

    on_calls: list[Probe]
    at_points: dict[int, list[Action]]
    # A point is a line's, and not only a place where a library might write a watched value.
    is_urgent: bool


class Owner(Protocol):
    """What the probes need from the agent."""

    def send(self, message: Data) -> None: ...

    def note(self, text: str) -> None: ...

    def refresh(self) -> None: ...

    def in_the_program(self, frame: FrameType | None, action: Action) -> None: ...


class Probes:
    """All probes of the process. After an `at_` method, `take_stop` says if the thread stops."""

    def __init__(self, owner: Owner) -> None:
        self.all: dict[int, Probe] = {}
        self.watches: dict[int, Watch] = {}
        # In the child of a fork: the object, name and alias that each watch had in the parent.
        self.inherited: dict[int, tuple[Any, str, str]] = {}
        self.throwing: list[Probe] = []
        self.note, self.in_the_program = owner.note, owner.in_the_program
        self.on_watch_begun: Callable[[], None] = owner.refresh
        self._send = owner.send
        self._may_stop = False
        self._stopping: dict[int, Data] = {}
        self._marks: dict[tuple[int, int], str] = {}
        self._returns = Returns()

    def replace(
        self, probes: list[Data], may_stop: bool, limits: values.Limits, frame: FrameType | None
    ) -> bool:
        """Returns whether they are others now. A new watch without a place begins in `frame`."""
        wanted = {each["id"]: self.all.get(each["id"]) or Probe(each, limits) for each in probes}
        watches = {}
        try:
            for number, probe in wanted.items():
                if probe.data["changes"]:
                    watches[number] = self.watches.get(number) or self._new_watch(probe, frame)
        except BaseException:
            watches, self.watches = self.watches, self.watches | watches
            raise
        finally:
            for number in self.watches.keys() - watches.keys():
                self.watches[number].close()
            self.watches = watches
        has_changed = wanted.keys() != self.all.keys()
        self._may_stop, self.all = may_stop, wanted
        self.throwing = [each for each in wanted.values() if each.data["throws"]]
        return has_changed

    def close(self) -> None:
        watches, self.all, self.watches, self.throwing = self.watches, {}, {}, []
        for each in watches.values():
            each.close()
        self._returns = Returns()

    def watched(self) -> dict[int, tuple[Any, str, str]]:
        """What is `inherited` by a fork."""
        found = ((n, x.attribute, x.alias) for n, x in self.watches.items() if x.attribute)
        return {
            n: (owner, x.name, alias) for n, x, alias in found if (owner := x.owner()) is not None
        }

    def placements(self) -> list[Data]:
        return [
            probe.placement() | (self.watches[n].placement() if n in self.watches else {})
            for n, probe in list(self.all.items())
        ]

    def note_what_was_missed(self) -> None:
        for watch in list(self.watches.values()):
            watch.check_at_exit()
        for probe in self.throwing:
            if probe.throws.passed_over and not probe.count:
                self.note(
                    f"probe {probe.data['id']} leaves out what is raised and caught with none of "
                    f"your code on the stack ({probe.throws.passed_over:,} in this run)"
                )

    def plan(self, code: CodeType, module: dict[str, Any]) -> Plan:
        on_calls, at_points = [], dict[int, list[Action]]()
        is_urgent = not frames.is_library(code.co_filename)
        for watch in list(self.watches.values()):
            for offset, action in watch.points(code, module):
                at_points.setdefault(offset, []).append(action)
        for probe in list(self.all.values()):
            before = probe.pending, probe.places
            if probe.function and probe.pending:
                probe.bind(places.named_in(code, module, probe.function))
            line = probe.line_in(places.file_of(code, module)) if probe.data["line"] else None
            if (probe.pending, probe.places) != before:
                self._send_placements()
            if self._is_watching(probe):
                continue
            if probe.function and places.may_be(probe.function, code):
                on_calls.append(probe)
            if line and (binding := line.bind(code)):
                for offset, point in binding.points.items():
                    action = partial(self._at_line, probe, line, binding, point)
                    at_points.setdefault(offset, []).append(action)
                    is_urgent = True
        return Plan(on_calls, at_points, is_urgent)

    def at_call(self, probes: list[Probe], frame: FrameType) -> None:
        self._returns.forget(frame)
        for probe in probes:
            if not places.is_called(probe.function, frame):
                continue
            if probe.pending:
                probe.bind([frame.f_code])
            if not probe.is_at_return:
                self._reach(probe, frame, {})
                continue
            is_later = probe.data["when_at_return"]
            holds, problem = (True, "") if is_later else probe.condition(frame, {})
            if problem:
                self._reach(probe, frame, {})
            elif holds and not self._returns.begin(probe, frame):
                self.note("too many calls were open at once, and `$return` missed the oldest")

    def at_end(self, frame: FrameType, result: object, error: BaseException | None) -> None:
        for probe, hit in self._returns.end(frame, result, error):
            self.report(probe, hit)

    def at_raise(self, frame: FrameType, error: BaseException, below: TracebackType | None) -> None:
        if type(error) is not RecursionError:
            self._throw(frame, error, below)
            return
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _ROOM_FOR_A_HIT)
        try:
            self._throw(frame, error, below)
        finally:
            sys.setrecursionlimit(limit)

    def _throw(self, frame: FrameType, error: BaseException, below: TracebackType | None) -> None:
        for probe in self.throwing:
            if found := probe.throws.frame_of_hit(frame, error, below):
                message = values.clean(failures.message_of(error))
                self._reach(probe, found, {}, thrown=objects.type_name(error), message=message)

    def report(self, probe: Probe, hit: Data) -> None:
        """The first hit that stops is kept for the stop, and any other is sent."""
        if probe.data["id"] not in self.all:
            return
        ident = thread.get_ident()
        # Once the interpreter is finalizing, the agent's thread cannot resume a stop.
        may_stop = self._may_stop and not sys.is_finalizing()
        if may_stop and ident not in self._stopping and probe.stops(hit["problem"]):
            self._stopping[ident] = hit
        else:
            self._send({"event": "hit", "hit": hit})

    def take_stop(self) -> Data | None:
        return self._stopping.pop(thread.get_ident(), None) if self._stopping else None

    def _new_watch(self, probe: Probe, frame: FrameType | None) -> Watch:
        watch = Watch(probe, self)
        if inherited := self.inherited.pop(probe.data["id"], None):
            watch.follow(*inherited)
        elif not probe.has_where:
            watch.begin(frame)
        return watch

    def _is_watching(self, probe: Probe) -> bool:
        watch = self.watches.get(probe.data["id"])
        return watch is not None and watch.attribute is not None

    def _send_placements(self) -> None:
        """A change is sent at once, since a process can end without another word."""
        self._send({"event": "placements", "placements": self.placements()})

    def _at_line(
        self, probe: Probe, line: Line, binding: Binding, point: Point, frame: FrameType
    ) -> None:
        if not (point is PASS or self._is_a_pass(probe, point, frame)):
            return
        if binding.only_from_elsewhere and any(line.outer_frames(frame)):
            return
        self._reach(probe, frame, _outer_names(probe, line, binding, frame))

    def _is_a_pass(self, probe: Probe, point: Point, frame: FrameType) -> bool:
        key = probe.data["id"], hash(frame)
        is_skipped = self._marks.pop(key, "") == point.unless
        if len(self._marks) >= _MAX_MARKS:
            self._marks.clear()
        if mark := point.leaves_instead if is_skipped else point.leaves:
            self._marks[key] = mark
        return point.is_a_pass and not is_skipped

    def _reach(self, probe: Probe, frame: FrameType, names: Names, **details: str) -> None:
        holds, problem = probe.condition(frame, names)
        if (watch := self.watches.get(probe.data["id"])) and not problem:
            if holds:
                watch.begin_in_the_program(frame)
                self._send_placements()
            return
        number, acts = probe.decide(holds, problem)
        if acts:
            shown = {"values": probe.shown(frame, names)}
            self.report(probe, probe.hit(number, problem, frame) | shown | details)


def _outer_names(probe: Probe, line: Line, binding: Binding, frame: FrameType) -> Names:
    """The line's variables that a lambda or a comprehension does not have, as its caller does."""
    if not binding.is_inner:
        return {}
    own, found = frame.f_locals, {}
    for name in probe.names & line.names:
        if name not in own:
            scopes = (each.f_locals for each in line.outer_frames(frame))
            absent = RefusedError(f"`{name}` {OUT_OF_SCOPE}")
            found[name] = next((each[name] for each in scopes if name in each), absent)
    return found
