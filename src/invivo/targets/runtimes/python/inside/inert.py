"""Whether Python can use an object in an operation without running code of the program's.

If so, the operation is left to Python itself, and its result is right by construction.
"""

from __future__ import annotations

from itertools import chain

from . import containers, objects
from .objects import MISSING, is_a, loaded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The special methods that each use may call.
EQUALITY = ("__eq__", "__ne__")
KEY = ("__hash__", "__eq__")
ORDER = (*EQUALITY, "__lt__", "__le__", "__gt__", "__ge__")
TEXT = ("__repr__", "__str__", "__format__")
NUMBER = ("__index__", "__int__", "__float__", "__complex__", "__trunc__", "__buffer__")

MAX_CHECKED = 1_000_000
# The built-in containers call these on a subclass, and `isinstance` asks for `__class__`.
_OF_A_CONTAINER = ("__iter__", "__len__", "__getitem__", "__contains__", "keys", "items")
_OF_ANY = ("__class__", "__getattribute__")
_WRITTEN_IN_C = (type(int.__add__), type(dict.keys), objects.GETTER)
_ATOMS = {id(each) for each in (*objects.SCALARS, bytearray, type)}
_OF_AN_ENUM = ("__hash__", "__repr__", "__str__", "__format__", "__bool__", "__contains__")


def is_inert(item: object, methods: tuple[str, ...]) -> bool:
    """Whether these methods are harmless on the object itself. Its items are not looked at."""
    if id(type(item)) in _ATOMS or objects.is_value_type(item):
        return True
    others = _OF_A_CONTAINER if containers.base_of(item) else ()
    return all(_is_harmless(item, name) for name in (*methods, *others, *_OF_ANY))


def is_inert_throughout(item: object, methods: tuple[str, ...]) -> bool:
    """The same for the object and all that it holds as a container."""
    waiting, seen = [item], set()
    # Whether a class is inert is asked once. A value type's answer depends on the object.
    inert_classes = set(_ATOMS)
    for each in waiting:
        if id(type(each)) in inert_classes or id(each) in seen:
            continue
        seen.add(id(each))
        if type(each) is tuple and len(each) < 100:
            # The usual key with several parts.
            waiting += each
            continue
        if not is_inert(each, methods):
            return False
        base = containers.base_of(each)
        if base in (None, str, bytes, bytearray):
            if not objects.is_value_type(each) and not is_a(each, loaded("enum", "Enum")):
                inert_classes.add(id(type(each)))
        elif len(waiting) + containers.size(each) > MAX_CHECKED:
            raise objects.RefusedError(f"it has over {MAX_CHECKED:,} items", "unsupported")
        else:
            waiting += _parts(each, base)
    return True


def _parts(item: Any, base: Any) -> list[Any]:
    if not containers.is_mapping(item):
        return list(containers.iterate(item))
    parts = list(chain.from_iterable(containers.pairs(item)))
    if is_a(item, defaultdict := loaded("collections", "defaultdict")):
        parts.append(vars(defaultdict)["default_factory"].__get__(item))
    return parts


def _is_harmless(item: object, name: str) -> bool:
    method = objects.class_attribute(type(item), name)
    if method is MISSING or method is None:
        return True
    if objects.is_exactly(method, _WRITTEN_IN_C):
        # Others pass the call on to what they hold, as a proxy or a bound method does.
        owner = method.__objclass__
        kinds = (object, type, objects.FUNCTION, objects.MODULE, *containers.kinds())
        is_known = id(owner) in _ATOMS or any(owner is each for each in kinds)
        return is_known or (name == "__getattribute__" and not objects.forwards_attributes(item))
    return name in _OF_AN_ENUM and _is_the_enum_modules(item, method)


def _is_the_enum_modules(item: object, method: Any) -> bool:
    if type(method) is not objects.FUNCTION or not is_a(item, loaded("enum", "Enum")):
        return False
    if method.__globals__.get("Enum") is not loaded("enum", "Enum"):
        return False
    if method.__name__ == "__hash__":
        return True
    # The others print the value, and a class can replace how.
    printers = (objects.class_attribute(type(item), x) for x in ("_value_repr_", "__str__"))
    is_printed_plainly = all(
        type(each) is not objects.FUNCTION or each.__globals__ is method.__globals__
        for each in printers
    )
    return is_printed_plainly and objects.is_plain(objects.fields(item).get("_value_"))
