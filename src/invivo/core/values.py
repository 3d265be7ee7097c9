"""A value as every backend reports it, and the limits on how much of one is loaded."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from invivo.core.text import cost


class Status(StrEnum):
    """Whether a value could be read, and if not, why."""

    OK = "ok"
    OPTIMIZED_OUT = "optimized_out"
    UNREADABLE = "unreadable"
    UNSUPPORTED = "unsupported"
    NOT_PASSED = "not_passed"
    REDACTED = "redacted"


class Kind(StrEnum):
    """The shape of a value, in any language."""

    SCALAR = "scalar"
    CHARACTER = "character"
    TEXT = "text"
    BYTES = "bytes"
    NULL = "null"
    POINTER = "pointer"
    RECORD = "record"
    SEQUENCE = "sequence"
    MAP = "map"


@dataclass(frozen=True, slots=True)
class Value:
    """One node of a value. A bad node carries its own status, and its siblings still load.

    `text` is a scalar's spelling, a string's content, a pointer's address or a container's
    label; for bytes it is already escaped. `total` counts all children, or a string's units,
    where that is known. What is loaded starts at `offset`, and `next_offset` is set if more
    follows. A pointer's one child is what it points to, and the children of a map have a `key`.
    A `summary` has the parts of a display string, which stands in for the label.
    `address` is where it lies, and is set only if the limits ask for it.
    A `freed` value was read from memory that the allocator has taken back, and means nothing.
    """

    name: str = ""
    type: str = ""
    status: Status = Status.OK
    kind: Kind = Kind.SCALAR
    text: str = ""
    note: str = ""
    key: "Value | None" = None
    children: "tuple[Value, ...]" = ()
    total: int | None = None
    offset: int = 0
    next_offset: int | None = None
    uninitialised: bool = False
    address: int | None = None
    summary: "tuple[Value, ...]" = ()
    freed: bool = False


@dataclass(frozen=True)
class Limits:
    """How much of a value to load.

    `offset`, `items` and `text` bound the outermost level, and the `nested` ones those below. With
    `with_addresses`, values in memory have their address and whole type, for a value decoder.
    """

    depth: int = 2
    offset: int = 0
    items: int = 50
    text: int = 2000
    nested_items: int = 12
    nested_text: int = 120
    nodes: int = 1500
    with_addresses: bool = False


def weight(value: Value) -> int:
    """An upper bound on the bytes that a value takes on a line."""
    # Quotes and backslashes are doubled.
    doubled = value.text.count('"') + value.text.count("\\")
    own = cost(value.name + value.text + value.note) + doubled + 8
    if value.total:
        own += 24
    if value.status is not Status.OK:
        own += 16
    if value.freed:
        own += 8
    return own + sum(map(weight, filter(None, (value.key, *value.summary, *value.children))))


def value_from_data(data: dict[str, Any]) -> Value:
    """A value from the JSON that code in another process made of it."""
    converted: dict[str, Any] = {
        "status": Status(data.get("status", Status.OK)),
        "kind": Kind(data.get("kind", Kind.SCALAR)),
        "key": value_from_data(data["key"]) if data.get("key") else None,
        "children": tuple(map(value_from_data, data.get("children", ()))),
    }
    return Value(**(data | converted))
