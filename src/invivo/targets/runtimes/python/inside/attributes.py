"""Looks up an attribute as Python does, unless that would run code of the program."""

from __future__ import annotations

import sys
from types import FrameType, MethodType
from typing import Any

from . import frames, objects
from .objects import (
    FUNCTION,
    GETTER,
    MISSING,
    SLOT,
    RefusedError,
    class_attribute,
    is_a,
    is_exactly,
    loaded,
    type_name,
    would_run_code,
)

_BOUND_IN_C = (type(int.__add__), type(dict.keys), type(vars(dict)["fromkeys"]))


class AbsentError(RefusedError):
    """Python would raise an AttributeError."""


def attribute(item: Any, name: str) -> Any:
    if objects.forwards_attributes(item):
        if type(item) is MethodType and name in ("__self__", "__func__"):
            return getattr(item, name)
        raise would_run_code(f"`__getattribute__` of {type_name(item)}")
    found = class_attribute(type(item), name)
    if not _takes_priority(found):
        if is_a(item, type):
            if (own := _of_a_class(item, name)) is not MISSING:
                return own
        elif (own := dict.get(objects.own_dict(item) or {}, name, MISSING)) is not MISSING:
            return own
    if found is MISSING or (found := _bound(found, item, type(item), name)) is MISSING:
        raise _absent(item, name)
    # From 3.13 on it is a proxy, which no other rule knows.
    return dict(found) if type(item) is FrameType and name == "f_locals" else found


def mangled(name: str, owner: object, frame: FrameType | None) -> str:
    """`self.__count` is stored as `_Class__count`, after the class whose code has it."""
    if not name.startswith("__") or name.endswith("__"):
        return name
    known = [*objects.fields(owner), *(x for each in _classes_of(owner) for x in each)]
    fitting = {x for x in known if x == name or (x.startswith("_") and x.endswith(name))}
    if frame and (private := f"_{frames.class_of(frame).lstrip('_')}{name}") in fitting:
        return private
    if len(fitting) > 1 and name not in fitting:
        raise RefusedError(f"`{name}` can mean {' or '.join(sorted(fitting)[:4])}")
    return fitting.pop() if len(fitting) == 1 else name


def _classes_of(owner: Any) -> list[Any]:
    return [
        objects.namespace(x) for x in objects.bases(owner if is_a(owner, type) else type(owner))
    ]


def _takes_priority(found: object) -> bool:
    """A data descriptor comes before the object's own dict."""
    has = [class_attribute(type(found), x) is not MISSING for x in ("__set__", "__delete__")]
    return any(has) and class_attribute(type(found), "__get__") is not MISSING


def _of_a_class(kind: type, name: str) -> Any:
    if is_a(kind, loaded("enum", "EnumMeta")):
        members = objects.namespace(kind).get("_member_map_", {})
        if name in members:
            return members[name]
    found = class_attribute(kind, name)
    return found if found is MISSING else _bound(found, MISSING, kind, name)


def _bound(found: Any, item: Any, kind: type, name: str) -> Any:
    """What a class's attribute gives for an instance, or for the class if `item` is `MISSING`."""
    if class_attribute(type(found), "__get__") is MISSING:
        return found
    if type(found) is staticmethod:
        return found.__func__
    if type(found) is classmethod and is_exactly(found.__func__, (FUNCTION,)):
        return MethodType(found.__func__, kind)
    is_a_field = type(found) is SLOT or type(found) is loaded("collections", "_tuplegetter")
    if item is MISSING:
        if is_a_field or is_exactly(found, (FUNCTION, property, GETTER, *_BOUND_IN_C)):
            return found.__get__(None, kind)
    elif is_a_field or _is_safe_getter(found):
        return objects.get_or_missing(found, item)
    elif item is not None and is_exactly(found, (FUNCTION, *_BOUND_IN_C)):
        return found.__get__(item, kind)
    elif found is _of_every_enum(name) and name in ("name", "value"):
        return objects.fields(item)[f"_{name}_"]
    elif objects.is_value_type(item) or _is_a_tables_shape(item, name):
        return getattr(item, name)
    note = f"`{name}` is a {type_name(found)}, which would run code"
    if f"_{name}" in objects.fields(item):
        note += f"; `_{name}` is a field"
    raise RefusedError(f"{note}; {objects.WITH_CALLS}", "unsupported")


def _of_every_enum(name: str) -> Any:
    enum = loaded("enum", "Enum")
    return MISSING if enum is MISSING else class_attribute(enum, name)


def _is_a_tables_shape(item: object, name: str) -> bool:
    return name == "shape" and type(item) is loaded("pandas", "DataFrame")


def _is_safe_getter(found: Any) -> bool:
    """Whether a C getter is a known library's. One of the user's can run any code."""
    if type(found) is not GETTER or found.__name__ == "__annotations__":
        return False
    package = objects.module_name(found.__objclass__).partition(".")[0]
    return package in sys.stdlib_module_names or package == "numpy" or found.__name__ == "__dict__"


def _absent(item: object, name: str) -> RefusedError:
    is_a_lazy_module = is_a(item, objects.MODULE) and "__getattr__" in objects.fields(item)
    if is_a_lazy_module or class_attribute(type(item), "__getattr__") is not MISSING:
        return would_run_code(f"`{name}` is no field of {type_name(item)}, and `__getattr__`")
    if class_attribute(type(item), name) is not MISSING:
        return AbsentError(f"`{name}` is not set")
    return AbsentError(f"{type_name(item)} has no attribute `{name}`")
