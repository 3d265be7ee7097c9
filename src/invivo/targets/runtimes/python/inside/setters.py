"""Tells of assignments to the objects of a class, by giving that a `__setattr__` for a while.

It sees them whatever makes them, C code too. The objects keep their class and their fields.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, Protocol

from . import objects
from .objects import MISSING

_METHODS = ("__setattr__", "__delattr__")


class Observer(Protocol):
    """It is told before and after an assignment to one of the `names` of its object."""

    names: set[str]

    def before_assignment(self, frame: FrameType | None) -> None: ...

    def after_assignment(self, frame: FrameType | None) -> None: ...


class _Setters:
    def __init__(self, kind: type) -> None:
        self.kind = kind
        # Under the hash that `object` gives each object. `id` would call an audit hook.
        self.observers: dict[int, tuple[Observer, ...]] = {}
        self._theirs = {name: objects.namespace(kind).get(name, MISSING) for name in _METHODS}
        self._ours = {name: self._method(name) for name in _METHODS}
        for name, method in self._ours.items():
            type.__setattr__(kind, name, method)

    def remove(self) -> None:
        for name, theirs in self._theirs.items():
            if objects.namespace(self.kind).get(name) is not self._ours[name]:
                continue
            if theirs is MISSING:
                type.__delattr__(self.kind, name)
            else:
                type.__setattr__(self.kind, name, theirs)

    def _method(self, name: str) -> Callable[..., None]:
        kind, theirs, observers = self.kind, self._theirs[name], self.observers
        bind = objects.class_attribute(type(theirs), "__get__")

        def method(item: Any, attribute: str, *value: Any) -> None:
            if theirs is MISSING:
                assign = getattr(super(kind, item), name)
            else:
                assign = theirs if bind is MISSING else bind(theirs, item, type(item))
            told = observers.get(object.__hash__(item))
            if not (told and (told := tuple(x for x in told if attribute in x.names))):
                assign(attribute, *value)
                return
            caller = sys._getframe().f_back
            for each in told:
                each.before_assignment(caller)
            try:
                assign(attribute, *value)
            finally:
                for each in told:
                    each.after_assignment(caller)

        return method


_classes: dict[int, _Setters] = {}


def observe(item: Any, observer: Observer) -> Callable[[], None] | None:
    """Returns what undoes it, or None if the class cannot be changed."""
    kind, key = type(item), object.__hash__(item)
    try:
        setters = _classes[id(kind)] = _classes.get(id(kind)) or _Setters(kind)
    except TypeError:
        return None
    setters.observers[key] = (*setters.observers.get(key, ()), observer)

    def undo() -> None:
        if others := tuple(x for x in setters.observers.pop(key, ()) if x is not observer):
            setters.observers[key] = others
        if not setters.observers and _classes.get(id(kind)) is setters:
            del _classes[id(kind)]
            setters.remove()

    return undo
