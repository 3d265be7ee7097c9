"""Decides in the thread that reaches a probe whether it counts, so that only stops cost a stop."""

from __future__ import annotations

import _thread
import itertools
import os
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import Any

from . import failures, frames, interpreter, objects, operations, places, values
from .objects import RefusedError, RequestError

Data = dict[str, Any]

_NOT_ERRORS = (StopIteration, StopAsyncIteration, GeneratorExit)


class Probe:
    """One probe: where it is bound, and how often it was hit."""

    def __init__(self, data: Data) -> None:
        self.data = data
        self.count = 0
        self._counter = itertools.count(1)
        self.function: str = data["function"] or ""
        self.pending = ""
        self.places: list[places.Place] = []
        if data["line"]:
            self._find_line(**data["line"])
        elif self.function:
            self.places = places.of_function(self.function)
            self.pending = "" if self.places else f"no function `{self.function}` is loaded yet"

    def decide(self, holds: bool, problem: str) -> tuple[int, bool]:
        """Count a hit if `when` holds. Returns the number of hits, and whether the probe acts."""
        if problem:
            return self.count, True
        if not holds:
            return self.count, False
        # Unlike `+=`, this loses no hit among threads.
        number = self.count = next(self._counter)
        return number, number >= self.data["hits"]

    def stops(self, problem: str) -> bool:
        return bool(self.data["stop"] or problem)

    def shows_variables(self) -> bool:
        has_where = bool(self.data["line"] or self.function)
        return has_where and not (self.data["show"] or self.data["stop"])

    def placement(self) -> Data:
        found = {"places": self.places, "pending": self.pending, "count": self.count}
        return {"id": self.data["id"], **found}

    def _find_line(self, name: str, files: list[str], line: int) -> None:
        files = list({os.path.normcase(x): x for x in (*files, *places.find_files(name))}.values())
        files = [each for each in files if not frames.is_library(each)] or files
        self.places = [place for each in files if (place := places.at_line(each, line))]
        if not files:
            self.pending = f"there is no file {name} in the folder or on sys.path"
        elif not self.places:
            what = f"{name} has no code at or after line {line}"
            raise RequestError("not_found", what, "Choose a line with a statement")


class Probes:
    """All probes of the process. Each `at_` method returns a hit if the thread is to stop."""

    def __init__(self, log: Callable[[Data], None]) -> None:
        self.all: dict[int, Probe] = {}
        self._log = log

    def replace(self, probes: list[Data], may_stop: bool, limits: Data) -> None:
        self._may_stop, self._limits = may_stop, values.Limits(**limits)
        self.all = {each["id"]: self.all.get(each["id"]) or Probe(each) for each in probes}

    def lines(self) -> dict[tuple[str, int], list[Probe]]:
        found: dict[tuple[str, int], list[Probe]] = {}
        for probe in self.all.values():
            for place in probe.places if probe.data["line"] else ():
                found.setdefault((os.path.normcase(place["file"]), place["line"]), []).append(probe)
        return found

    def functions(self) -> set[str]:
        return {each.function.rpartition(".")[2] for each in self.all.values() if each.function}

    @property
    def catches(self) -> bool:
        return any(each.data["throws"] for each in self.all.values())

    def at_line(self, probes: list[Probe], frame: FrameType) -> Data | None:
        return self._reach(probes, frame, {})

    def at_call(self, frame: FrameType) -> Data | None:
        # A bare name is the user's function, though many a library has one like it.
        wanted = [
            each
            for each in self.all.values()
            if each.function
            and (frames.is_users(frame) or "." in each.function)
            and places.is_called(each.function, frame)
        ]
        for probe in wanted:
            if probe.pending:
                probe.places, probe.pending = [frames.describe(frame, 0)], ""
        return self._reach(wanted, frame, {})

    def at_raise(
        self, frame: FrameType, error: BaseException, below: TracebackType | None
    ) -> Data | None:
        """Count an exception once, in the first frame of the user's that it comes to."""
        while below is not None:
            if frames.is_users(below.tb_frame):
                return None
            below = below.tb_next
        if not frames.is_users(frame):
            return None
        wanted = [x for x in self.all.values() if _is_of_type(error, x.data["throws"])]
        if not wanted:
            return None
        message = values.clean(failures.message_of(error))
        return self._reach(wanted, frame, {"thrown": objects.type_name(error), "message": message})

    def _reach(self, probes: list[Probe], frame: FrameType, details: Data) -> Data | None:
        """Apply the hit rule. This is `control/hits.py` again, whose names it keeps."""
        stopping = None
        for probe in probes:
            holds, problem = _condition(probe.data["when"], frame)
            number, acts = probe.decide(holds, problem)
            if not acts:
                continue
            hit = self._hit(probe, number, problem, frame) | details
            if self._may_stop and stopping is None and probe.stops(problem):
                stopping = hit
            else:
                self._log(hit)
        return stopping

    def _hit(self, probe: Probe, number: int, problem: str, frame: FrameType) -> Data:
        if probe.shows_variables():
            shown = frames.rendered_variables(frame, self._limits, frames.MAX_VARIABLES)
        else:
            shown = [_evaluated(each, frame, self._limits) for each in probe.data["show"]]
        return {
            "probe": probe.data["id"],
            "number": number,
            "thread": _thread.get_native_id(),
            "frame": frames.describe(frame, 0),
            "values": shown,
            "problem": problem,
        }


def _condition(when: Data | None, frame: FrameType) -> tuple[bool, str]:
    """Whether `when` holds, and why it cannot be evaluated if it cannot."""
    try:
        return not when or operations.truth(interpreter.evaluate(when, frame)), ""
    except RefusedError as error:
        return False, values.clean(error.note)


def _evaluated(tree: Data, frame: FrameType | None, limits: values.Limits) -> Data:
    try:
        return values.render("", interpreter.evaluate(tree, frame), limits)
    except RefusedError as error:
        return values.error_value(error)


def _is_of_type(error: BaseException, wanted: str) -> bool:
    if wanted in ("", "*"):
        return bool(wanted) and not any(objects.is_a(error, each) for each in _NOT_ERRORS)
    kinds = objects.bases(type(error))
    names = (f".{objects.module_name(each)}.{objects.class_name(each)}" for each in kinds)
    package, _, name = wanted.rpartition(".")
    # `json.JSONDecodeError` is defined in `json.decoder`.
    return any(x.endswith(f".{name}") and f".{package}." in f".{x}" for x in names)
