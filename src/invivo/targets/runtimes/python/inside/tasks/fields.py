"""Reads the fields of the libraries' own objects."""

from __future__ import annotations

from collections import deque
from typing import Any

from .. import objects
from ..namespaces import bound
from ..objects import GETTER, MISSING, SLOT


def part(item: Any, *path: str) -> Any:
    """A field of a field and so on, also one that C code keeps. None if there is none."""
    for name in path:
        found = objects.class_attribute(type(item), name)
        if type(found) is GETTER or type(found) is SLOT:
            item = objects.get_or_missing(found, item)
        elif found is MISSING or objects.is_exactly(found, objects.SCALARS):
            # With no descriptor of that name, this runs no code. A future has no `__dict__`.
            try:
                item = object.__getattribute__(item, name)
            except (AttributeError, TypeError):
                return None
        else:
            item = dict.get(objects.own_dict(item) or {}, name)
        if item is None or item is MISSING:
            return None
    return item


def items(container: Any) -> list[Any]:
    """Those of a list, tuple, set or deque, or the keys of a dict."""
    for kind in (list, tuple, set, deque, dict):
        if objects.is_a(container, kind):
            return list(kind.__iter__(container))
    return []


def method_of(callee: Any) -> tuple[Any, str]:
    """The object and the name of a bound method, also of one that Cython has compiled."""
    if type(callee) is objects.METHOD and type(name := part(callee.__func__, "__name__")) is str:
        return callee.__self__, name
    return bound(callee)


def is_of(item: object, module: str, *names: str) -> bool:
    return any(objects.is_a(item, objects.loaded(module, each)) for each in names)


def module_of(frame: Any) -> str:
    name = dict.get(frame.f_globals, "__name__")
    return name if type(name) is str else ""
