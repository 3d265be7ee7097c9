"""Rust's `HashMap` and `HashSet`. Their pretty-printer would first visit every slot."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

import gdb

from . import memory
from .cpp_nodes import Entry
from .forms import GARBAGE, Items, plausible, short_name
from .problems import BadValueError
from .records import bare

_NAME = re.compile(r"std::collections::hash::(?:map::HashMap|set::HashSet)<")
_FIRST_VACANT = 0x80
_STEP = 1024


class Table:
    """A table of the `hashbrown` crate: a control byte for each slot, with the entries before."""

    def __init__(self, container: gdb.Value) -> None:
        self.is_set = short_name(bare(container)) == "HashSet"
        self.key_type = bare(container).template_argument(0)
        table = container["base"]["map"] if self.is_set else container["base"]
        raw, self.hasher = table["table"], table["hash_builder"]
        self._entry_type = bare(raw).template_argument(0)
        self.controls = int(raw["table"]["ctrl"]["pointer"])
        self.mask = plausible(int(raw["table"]["bucket_mask"]))
        self.total = int(raw["table"]["items"])
        if self.mask & (self.mask + 1) or self.total > self.mask:
            raise BadValueError(GARBAGE)

    def used_slots(self) -> Iterator[int]:
        for start in range(0, self.mask + 1 if self.total else 0, _STEP):
            controls = memory.read(self.controls + start, min(self.mask + 1, _STEP))
            yield from (at for at, each in enumerate(controls, start) if each < _FIRST_VACANT)

    def entry(self, slot: int) -> tuple[gdb.Value, gdb.Value]:
        address = self.controls - (slot + 1) * self._entry_type.sizeof
        pair = memory.object_at(address, self._entry_type)
        return pair["__0"], pair["__1"]


def shape_of(value: gdb.Value) -> Items | None:
    if not _NAME.match(bare(value).name or ""):
        return None
    try:
        table = Table(value)
    except gdb.MemoryError:
        raise
    except (gdb.error, RuntimeError):
        # The pretty-printer of the same release knows its layout.
        return None

    def start_at(start: int) -> Iterator[Entry]:
        entries = map(table.entry, islice(table.used_slots(), start, table.total))
        return ((None, key) if table.is_set else (key, item) for key, item in entries)

    kind = "sequence" if table.is_set else "map"
    return Items(kind, short_name(bare(value)), table.total, start_at, container=value)
