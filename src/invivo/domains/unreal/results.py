"""The results of the `unreal` toolset."""

from dataclasses import dataclass, field

from invivo.core.redaction import TARGET_TEXT
from invivo.core.values import Value


@dataclass(frozen=True)
class FoundObject:
    """An object, with an `expression` for `evaluate`. With a `problem`, its path is not known."""

    expression: str
    class_name: str
    path: str = field(default="", metadata=TARGET_TEXT)
    marks: tuple[str, ...] = ()
    problem: str = ""


@dataclass(frozen=True)
class FoundObjects:
    """A page of objects. `classes` has the most common among all `total` matches."""

    objects: tuple[FoundObject, ...]
    total: int
    offset: int
    searched: int
    classes: tuple[tuple[str, int], ...] = ()
    defaults_left_out: int = 0
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class World:
    """A world. Each of its `facts` is named by its member path from the world."""

    object: FoundObject
    facts: tuple[Value, ...]


@dataclass(frozen=True)
class Worlds:
    """A page of worlds."""

    worlds: tuple[World, ...]
    total: int
    offset: int
    notes: tuple[str, ...] = ()
