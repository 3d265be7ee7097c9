"""What debug information knows about locks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import gdb

from . import frames, records, scope, symbols
from .problems import BadValueError
from .records import RECORDS, REFERENCES, bare

LOCK_TYPES = r"(?i)mutex|rwlock"


def name_lock(address: int, indexes: list[int]) -> str:
    """Name a lock: as a global, or else by the path from a variable in these frames."""
    if name := symbols.object_at(address, LOCK_TYPES):
        return name
    for index in indexes:
        for name, value in _variables(index):
            with suppress(gdb.error):
                is_pointer = bare(value).code == gdb.TYPE_CODE_PTR
                is_indirect = is_pointer or bare(value).code in REFERENCES
                whole = value.referenced_value() if is_indirect else value
                if whole.address is None:
                    continue
                path = records.path_to(whole.type, address - int(whole.address), LOCK_TYPES)
                if path is not None:
                    path = path.replace(".", "->", 1) if is_pointer and path[:1] == "." else path
                    # Another thread may know another lock by this name.
                    return f"{name}{path}@{address:#x}"
    return hex(address)


def held_guards(indexes: list[int]) -> list[tuple[int, int]]:
    """The spans of the Rust mutexes that a `MutexGuard` in these frames refers to."""
    spans = []
    for index in indexes:
        for _name, value in _variables(index):
            kind = bare(value)
            template = (kind.name or "").partition("<")[0]
            if kind.code in RECORDS and template.endswith("::MutexGuard"):
                with suppress(gdb.error):
                    lock = value["lock"]
                    spans.append((int(lock), int(lock) + bare(lock).target().sizeof))
    return spans


def _variables(index: int) -> Iterator[tuple[str, gdb.Value]]:
    for name, variable in scope.visible(frames.frame_at(index)).items():
        with suppress(BadValueError, gdb.error):
            if not variable.uninitialised:
                yield name, variable.value()
