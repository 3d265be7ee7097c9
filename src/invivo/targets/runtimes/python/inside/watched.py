"""What a `changes` expression names: an attribute of one object, or a module's global."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

from . import attributes, frames, instructions, interpreter, objects
from .objects import MISSING, RefusedError, RequestError

_INSTEAD = "Use `where` with `show` on the lines that assign it"
_IS_IMMUTABLE, _IS_A_HEAP_TYPE = 1 << 8, 1 << 9


class Attribute:
    """One attribute. It holds its object weakly if it can, and calls `on_end` at its end."""

    def __init__(self, owner: Any, name: str, on_end: Callable[[], None]) -> None:
        self.name = name
        self.owner: Callable[[], Any]
        try:
            self.owner = weakref.ref(owner, lambda _reference: on_end())
        except TypeError:
            self.owner = lambda: owner
        self.is_a_global = type(owner) is dict or objects.is_a(owner, objects.MODULE)
        self.is_of_a_class = objects.is_a(owner, type)
        flags = vars(type)["__flags__"].__get__(type(owner))
        is_open = flags & (_IS_IMMUTABLE | _IS_A_HEAP_TYPE) == _IS_A_HEAP_TYPE
        # Whether the object's class can be given a `__setattr__`.
        self.has_an_open_class = is_open and not (self.is_a_global or self.is_of_a_class)

    @property
    def namespace(self) -> dict[str, Any]:
        owner = self.owner()
        return owner if type(owner) is dict else objects.own_dict(owner) or {}

    @property
    def is_inherited(self) -> bool:
        """Whether its value is that of the object's class."""
        shared = objects.class_attribute(type(self.owner()), self.name)
        return shared is not MISSING and shared is self.read()

    def read(self) -> Any:
        """Its value, or `MISSING`."""
        owner = self.owner()
        if self.is_of_a_class:
            return objects.class_attribute(owner, self.name)
        if self.is_a_global:
            return dict.get(self.namespace, self.name, MISSING)
        shared = objects.class_attribute(type(owner), self.name)
        if type(shared) is objects.SLOT:
            try:
                return shared.__get__(owner)
            except AttributeError:
                return MISSING
        # A method or a `cached_property` is no value of the object's.
        is_a_default = objects.class_attribute(type(shared), "__get__") is MISSING
        return dict.get(self.namespace, self.name, shared if is_a_default else MISSING)


def find(tree: interpreter.Tree, frame: FrameType | None) -> tuple[Any, str]:
    """The object and the attribute's name. It raises `RefusedError` if there is none yet."""
    if tree["node"] == "Name":
        return _module_with(tree["id"], frame), tree["id"]
    owner = interpreter.evaluate(tree["value"], frame)
    if owner is None:
        raise RefusedError(f"the object that is to have `{tree['attr']}` is None")
    name = attributes.mangled(tree["attr"], owner, frame)
    if objects.is_a(owner, type) or objects.is_a(owner, objects.MODULE):
        return owner, name
    return owner, _field(owner, name)


def check(tree: interpreter.Tree) -> None:
    if tree["node"] not in ("Name", "Attribute"):
        what = "in Python, `changes` takes an attribute or a global, and no item or other value"
        raise RequestError("unsupported", what, _INSTEAD)


def _module_with(name: str, frame: FrameType | None) -> dict[str, Any]:
    """The globals that have this name."""
    if frame is not None:
        code = frame.f_code
        own = {*instructions.locals_of(code), *code.co_freevars}
        if frames.is_function(frame) and name in own:
            what = f"`{name}` is a local, and in Python `changes` takes an attribute or a global"
            raise RequestError("unsupported", what, _INSTEAD)
        if name in frame.f_globals:
            return frame.f_globals
    modules = {key: objects.own_dict(each) or {} for key, each in list(sys.modules.items())}
    if name in modules.get("__main__", ()):
        return modules["__main__"]
    files = {key: own.get("__file__") for key, own in modules.items() if name in own}
    owners = [
        key for key, file in files.items() if type(file) is str and not frames.is_library(file)
    ]
    if len(owners) > 1:
        what = f"`{name}` is a global of {' and '.join(owners[:4])}"
        raise RequestError("bad_arguments", what, f"Write {owners[0]}.{name}")
    if not owners:
        raise RefusedError(f"no global `{name}`")
    return modules[owners[0]]


def _field(owner: Any, name: str) -> str:
    """The field in which the object keeps this attribute."""
    kind, found = objects.type_name(owner), objects.class_attribute(type(owner), name)
    if type(found) is objects.SLOT:
        return name
    if type(found) is property and objects.is_a(found.fget, objects.FUNCTION):
        return _field_of_property(owner, name, found.fget)
    if objects.class_attribute(type(found), "__set__") is not MISSING:
        what = f"`{name}` of {kind} is a {objects.type_name(found)}, whose value invivo cannot read"
    elif (own := objects.own_dict(owner)) is None:
        what = f"{kind} has no field `{name}` that can be set"
    elif name in own or found is not MISSING:
        return name
    elif objects.class_attribute(type(owner), "__getattr__") is not MISSING:
        what = f"`{name}` is no field of {kind}, and its `__getattr__` would have to be run"
    else:
        return name
    raise RequestError("unsupported", what, "Watch the field that holds it; `evaluate` lists them")


def _field_of_property(owner: Any, name: str, getter: Any) -> str:
    """A property can be watched if all it does is to return a field."""
    from_source = instructions.original(getter.__code__)
    steps = [each for each in instructions.decode(from_source) if each.name != "NOP"]
    read = [each.argument for each in steps if each.name == "LOAD_ATTR"]
    if len(steps) == 3 and steps[0].name.startswith("LOAD_FAST") and read and read[0] != name:
        return _field(owner, read[0])
    fields = [each for each in dict.fromkeys(read) if each in objects.fields(owner)]
    what = f"`{name}` is a property of {objects.type_name(owner)} that computes its value"
    listed = f": {', '.join(fields[:6])}" if fields else ""
    raise RequestError("unsupported", what, f"Watch a field that it reads{listed}")
