"""What the tools of the toolset `unreal` find."""

from dataclasses import dataclass, field

from invivo.core.redaction import TARGET_TEXT
from invivo.core.values import Value


@dataclass(frozen=True)
class FoundObject:
    """`expression` is the object to `evaluate`. With a `problem`, the other parts are not known."""

    expression: str
    class_name: str
    path: str = field(default="", metadata=TARGET_TEXT)
    marks: tuple[str, ...] = ()
    problem: str = ""


@dataclass(frozen=True)
class FoundObjects:
    """`classes` has the most common among all `total` matches."""

    objects: tuple[FoundObject, ...]
    total: int
    offset: int
    searched: int
    classes: tuple[tuple[str, int], ...] = ()
    defaults_left_out: int = 0
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class World:
    """Each of the `facts` is named by its expression from the world on."""

    object: FoundObject
    facts: tuple[Value, ...]


@dataclass(frozen=True)
class Worlds:
    worlds: tuple[World, ...]
    total: int
    offset: int
    notes: tuple[str, ...] = ()
