"""The values that one expression had in the samples, and whether they differ."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby, pairwise

from invivo.core.values import Kind, Status, Value
from invivo.targets.api.model import Varying

# Two equal values say too little.
MIN_COMPARED = 3

_CONTAINERS = (Kind.SEQUENCE, Kind.MAP)
# What a runtime shows of an object that it cannot look into.
_OPAQUE = re.compile(r"<.*>")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_NARROW = re.compile(r"(?i)char|byte|short|(?:int|\b[iu])(?:8|16)")


class Series:
    """The values of an expression, in the order of the samples."""

    def __init__(self, name: str, values: Sequence[Value]) -> None:
        self.name = name
        self.found = len(values)
        self._failed = [each for each in values if each.status is not Status.OK]
        self.values = [replace(each, name=name) for each in values if _is_known(each)]
        self._contents = list(map(_content, self.values))

    @property
    def has_changed(self) -> bool:
        return len(set(self._contents)) > 1

    @property
    def is_unchanged(self) -> bool:
        """What was not loaded of a container may have changed."""
        if self.has_changed or len(self.values) < MIN_COMPARED:
            return False
        value = self.values[0]
        return value.kind not in _CONTAINERS or value.next_offset is None

    @property
    def is_plain(self) -> bool:
        """Whether all of it is seen. An object, such as a file, can have hidden state."""
        return all(_behind_pointers(x).kind is not Kind.RECORD for x in self.values[:1])

    @property
    def is_a_scalar(self) -> bool:
        return all(each.kind not in _CONTAINERS for each in self.values)

    @property
    def is_a_flag(self) -> bool:
        return all(each.text.lower() in ("true", "false", "0", "1") for each in self.values)

    @property
    def repeats(self) -> bool:
        runs = [content for content, _same in groupby(self._contents)]
        return len(set(runs)) < len(runs)

    def goes_against(self, direction: int) -> bool:
        """Whether a counter went back. A narrow one does so by itself, when it overflows."""
        if any(_NARROW.search(each.type) for each in self.values):
            return False
        return any((b - a) * direction < 0 for a, b in pairwise(self._numbers))

    def lengths(self, name: str) -> "Series":
        wholes = map(_behind_pointers, self.values)
        sized = (x for x in wholes if x.kind is not Kind.RECORD and x.total is not None)
        return Series(name, [Value(text=str(each.total)) for each in sized])

    def unknown(self) -> Value:
        """It as a value that says why it could not be compared."""
        status = self._failed[-1].status if self._failed else Status.UNSUPPORTED
        return Value(self.name, status=status)

    def changes(self) -> Iterator[Varying]:
        """An object that is the same one throughout is told by the fields that changed."""
        is_one_object = len({(each.kind, each.text) for each in self.values}) == 1
        if is_one_object and (fields := [each for each in self._fields() if each.has_changed]):
            for each in fields:
                yield from each.changes()
            return
        numbers = self._numbers
        is_steady = len(set(numbers)) > 3 and numbers in (sorted(numbers), sorted(numbers)[::-1])
        yield Varying(self.values[-1], self.values[0] if is_steady else None, self.repeats)

    @cached_property
    def _numbers(self) -> list[int | float]:
        texts = [each.text for each in self.values]
        if not all(x.kind is Kind.SCALAR and _NUMBER.fullmatch(x.text) for x in self.values):
            return []
        return [float(each) if "." in each else int(each) for each in texts]

    def _fields(self) -> Iterator["Series"]:
        records = [x for x in map(_behind_pointers, self.values) if x.kind is Kind.RECORD]
        for name in (each.name for record in records[:1] for each in record.children):
            values = [x for record in records for x in record.children if x.name == name]
            yield Series(f"{self.name}.{name}", values)


def _is_known(value: Value) -> bool:
    if value.status is not Status.OK or value.uninitialised or value.freed:
        return False
    return not (value.kind is Kind.SCALAR and _OPAQUE.fullmatch(value.text))


def _content(value: Value) -> Hashable:
    parts = (value.key, *value.summary, *value.children)
    return value.text, value.total, tuple(_content(each) for each in parts if each)


def _behind_pointers(value: Value) -> Value:
    while value.kind is Kind.POINTER and value.children:
        value = value.children[0]
    return value
