"""One probe, and the hit rule. That is `control/hits.py` again, whose names it keeps."""

from __future__ import annotations

import _thread
import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from types import CodeType, FrameType
from typing import Any

from . import frames, interpreter, operations, places, values
from .lines import Line
from .objects import RefusedError, RequestError
from .throws import Throws

Data = dict[str, Any]
Names = Mapping[str, Any]

# A name with this value fails a `when`, and leaves the probe in.
OUT_OF_SCOPE = "is a variable of another part of the line"


class Probe:
    """One probe: where it is bound, and how often it was hit."""

    def __init__(self, data: Data, limits: values.Limits) -> None:
        self.data, self.limits = data, limits
        self.count = 0
        self._counter = itertools.count(1)
        self.function: str = data["function"] or ""
        self.is_at_return: bool = data["when_at_return"] or any(data["show_at_return"])
        # With `changes`, the hit of the place begins a watch, and `show` is for the changes.
        trees = [data["when"], data["changes"]] if data["changes"] else [data["when"], data["show"]]
        self.names = set(names_in(trees))
        self.throws = Throws(data["throws"])
        self.pending = ""
        self._files: dict[str, Line | None] = {}
        self._has_a_users_file = False
        self.places: list[places.Place] = []
        if data["line"]:
            self._find_line(**data["line"])
        elif self.function:
            self.places = places.of_function(self.function)
            self.pending = "" if self.places else f"no function `{self.function}` is loaded yet"

    @property
    def has_where(self) -> bool:
        return bool(self.data["line"] or self.function)

    def condition(self, frame: FrameType, names: Names) -> tuple[bool, str]:
        """Whether `when` holds, and why it cannot be evaluated if it cannot."""
        when = self.data["when"]
        try:
            return not when or operations.truth(interpreter.evaluate(when, frame, names)), ""
        except RefusedError as error:
            return False, "" if error.note.endswith(OUT_OF_SCOPE) else values.clean(error.note)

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
        return self.has_where and not any(self.data[each] for each in ("show", "stop", "changes"))

    def shown(self, frame: FrameType, names: Names) -> list[Data]:
        if self.shows_variables():
            return frames.rendered_variables(frame, self.limits, frames.MAX_VARIABLES)
        return [self.evaluated(each, frame, names) for each in self.data["show"]]

    def evaluated(self, tree: Data, frame: FrameType, names: Names) -> Data:
        try:
            return values.render("", interpreter.evaluate(tree, frame, names), self.limits)
        except RefusedError as error:
            return values.error_value(error)

    def hit(self, number: int, problem: str, frame: FrameType, line: int | None = None) -> Data:
        return {
            "probe": self.data["id"],
            "number": number,
            "thread": _thread.get_native_id(),
            "frame": frames.describe(frame, 0, line),
            "problem": problem,
            "callers": list(itertools.islice(_callers(frame), self.data["callers"])),
        }

    def placement(self) -> Data:
        pending = self.pending
        if self.data["throws"] and not (self.count or self.throws.is_loaded()):
            pending = f"no exception type `{self.data['throws']}` is loaded yet"
        found = {"places": self.places, "pending": pending, "count": self.count}
        return {"id": self.data["id"], **found}

    def bind(self, functions: Iterable[CodeType]) -> None:
        if found := [places.place(each, each.co_firstlineno) for each in functions]:
            self.places, self.pending = found, ""

    def line_in(self, file: str) -> Line | None:
        """Its line in a file whose code the program has loaded. That can end `pending`."""
        name, canonical = self.data["line"]["name"], places.canonical(file)
        if canonical not in self._files and places.ends_with(file, name):
            if self._has_a_users_file and frames.is_library(file):
                # The usual reason why a probe is never reached: the package is installed too.
                self.pending = self.pending and f"the program has loaded only {file} of that name"
                return None
            with contextlib.suppress(RequestError):
                self._add_file(file)
        line = self._files.get(canonical)
        self.pending = "" if line else self.pending
        return line

    def _find_line(self, name: str, files: list[str], line: int) -> None:
        files = [*files, *places.find_files(name)]
        users = [each for each in files if not frames.is_library(each)]
        self._has_a_users_file = bool(users)
        for each in users or files:
            self._add_file(each)
        if not files:
            self.pending = f"there is no file {name} in the folder or on sys.path"
        elif not self.places:
            what = f"{name} has no code at or after line {line}"
            raise RequestError("not_found", what, "Choose a line with a statement")
        else:
            self.pending = f"{name} is not loaded yet"
            for each in places.loaded_files():
                if os.path.basename(each) == os.path.basename(name):
                    self.line_in(each)

    def _add_file(self, file: str) -> None:
        if (canonical := places.canonical(file)) not in self._files:
            self._files[canonical] = None
            if line := Line.find(file, self.data["line"]["line"], self.names):
                self._files[canonical] = line
                self.places = [*self.places, places.place(line.owner, line.number)]


def names_in(tree: Any) -> Iterator[str]:
    """The variables that an expression takes from its frame."""
    if type(tree) is list:
        for each in tree:
            yield from names_in(each)
    elif type(tree) is dict and tree["node"] == "Name":
        yield tree["id"]
    elif type(tree) is dict:
        own = {x for each in tree.get("generators", ()) for x in names_in(each["target"])}
        yield from (each for each in names_in(list(tree.values())) if each not in own)


def _callers(frame: FrameType) -> Iterator[Data]:
    stack = frames.stack_from(frame)
    yield from (frames.describe(x, at) for at, x in enumerate(stack) if at and frames.is_users(x))
