"""The only calls that an expression can make. The server refuses all others by these names."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from types import UnionType
from typing import Any

from . import attributes, containers, inert, objects, operations
from .objects import MISSING, Lazy, RefusedError, is_a, loaded, type_name, would_run_code
from .operations import checked, hashable, iterate, truth

_OF_A_MAPPING = ("get", "keys", "values", "items")
_OF_TEXT = (
    *("startswith", "endswith", "lower", "upper", "strip", "lstrip", "rstrip"),
    *("split", "splitlines", "find", "isdigit", "decode", "hex"),
)
METHODS = (*_OF_A_MAPPING, *_OF_TEXT, "count", "index")
_MAX_DIGITS = 10_000


def method(owner: Any, name: str, arguments: list[Any]) -> Any:
    base: Any = containers.base_of(owner) or (float if type(owner) is float else None)
    is_replaced = name in objects.fields(owner) or objects.forwards_attributes(owner)
    if base is None or is_replaced or objects.overrides(owner, base, name):
        if objects.is_exactly(owner, objects.SCALARS):
            raise RefusedError(f"{type_name(owner)} has no method `{name}`")
        raise would_run_code(f"`{name}` of {type_name(owner)}")
    if not hasattr(base, name):
        raise RefusedError(f"{type_name(owner)} has no method `{name}`")
    if name == "get":
        return _get(owner, *arguments)
    if name in ("count", "index") and base not in (str, bytes, bytearray):
        # A range finds only an int without going through its items.
        is_direct = base is range and all(type(each) is int for each in arguments)
        checked(owner if is_direct else list(iterate(owner)), inert.EQUALITY, f"`{name}`")
        checked(arguments, inert.EQUALITY, f"`{name}`")
        if name == "index" and arguments and not base.count(owner, arguments[0]):
            # Python's own error would print the item.
            raise RefusedError("there is no such item")
    elif name in _OF_A_MAPPING and base is not dict and not inert.is_inert(owner, ()):
        # The views of an OrderedDict call the `__getitem__` of a subclass.
        raise would_run_code(f"`{name}` of {type_name(owner)}")
    return getattr(base, name)(owner, *checked(arguments, inert.NUMBER, f"`{name}`"))


def _get(mapping: Any, key: Any, default: Any = None, /) -> Any:
    found = operations.look_up(mapping, key)
    return default if found is MISSING else found


def _built_in(name: str, *methods: str) -> Callable[..., Any]:
    """Python's own function, which calls these methods of its arguments."""

    def call(*arguments: Any) -> Any:
        return vars(builtins)[name](*(checked(each, methods, f"`{name}`") for each in arguments))

    return call


def _extreme(name: str) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        items = list(iterate(arguments[0]) if len(arguments) == 1 else arguments)
        return vars(builtins)[name](checked(items, inert.ORDER, f"`{name}`"))

    return call


def _sum(items: Any, start: Any = 0, /) -> Any:
    terms = checked([start, *iterate(items)], ("__add__", "__radd__", *inert.NUMBER), "`sum`")
    if any(containers.base_of(each) not in (None, list, tuple) for each in terms):
        raise RefusedError("`sum` takes numbers, lists or tuples", "unsupported")
    if containers.base_of(start) and len(terms) * sum(map(len, terms)) > operations.LARGEST * 100:
        raise RefusedError("the result would be too large", "unsupported")
    return sum(terms[1:], start)


def _round(number: Any, digits: Any = None, /) -> Any:
    checked([number, digits], ("__round__", *inert.NUMBER), "`round`")
    if is_a(digits, int) and int.__abs__(digits) > _MAX_DIGITS:
        raise RefusedError(f"`round` takes at most {_MAX_DIGITS:,} digits", "unsupported")
    return round(number, digits)


def _set(items: Any = (), /) -> set[Any]:
    # The order of a set depends on what it was made from.
    is_built_in = objects.is_exactly(items, (set, frozenset, dict))
    return set(hashable(items if is_built_in else list(iterate(items))))


def _type(item: Any, /) -> type:
    if type(item) is Lazy:
        raise RefusedError(f"it is a {item.kind}", "unsupported")
    return type(item)


def _vars(item: Any, /) -> Any:
    try:
        return attributes.attribute(item, "__dict__")
    except RefusedError:
        if (own := objects.own_dict(item)) is None or objects.forwards_attributes(item):
            raise
        return own


def _is_instance(item: Any, kinds: Any, /) -> bool:
    if type(kinds) is UnionType:
        kinds = kinds.__args__
    if type(kinds) is tuple:
        return any(_is_instance(item, each) for each in kinds)
    if _type(item) is kinds:
        return True
    if not is_a(kinds, type):
        raise RefusedError("the second argument of `isinstance` must be a class")
    check = objects.class_attribute(type(kinds), "__instancecheck__")
    is_usual = check is objects.class_attribute(type, "__instancecheck__")
    abstract = loaded("abc", "ABCMeta")
    is_abstract = check is objects.class_attribute(abstract, "__instancecheck__")
    if is_a(item, kinds) and (is_usual or is_abstract):
        return True
    if not is_usual:
        raise would_run_code("`isinstance` with an abstract class")
    # A mock or a proxy can claim another class.
    if objects.is_exactly(item, (objects.METHOD, super)):
        return False
    claimed = attributes.attribute(item, "__class__")
    return is_a(claimed, type) and type.__subclasscheck__(kinds, claimed)


def _attribute(item: Any, name: str, *default: Any) -> Any:
    if type(name) is not str or len(default) > 1:
        raise RefusedError("it takes an object, the name as a string, and at most a default")
    _type(item)
    try:
        return attributes.attribute(item, name)
    except attributes.AbsentError:
        if default:
            return default[0]
        raise


def _enumerate(items: Any, start: Any = 0, /) -> Lazy:
    return Lazy("enumerate", enumerate(iterate(items), checked(start, inert.NUMBER, "`enumerate`")))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "len": operations.length,
    "type": _type,
    "isinstance": _is_instance,
    "id": id,
    "vars": _vars,
    "hasattr": lambda item, name: _attribute(item, name, MISSING) is not MISSING,
    "getattr": _attribute,
    "bool": lambda item=False: truth(item),
    "any": lambda items: any(map(truth, iterate(items))),
    "all": lambda items: all(map(truth, iterate(items))),
    "list": lambda items=(): list(iterate(items)),
    "tuple": lambda items=(): tuple(iterate(items)),
    "set": _set,
    "enumerate": _enumerate,
    "zip": lambda *columns: Lazy("zip", zip(*map(iterate, columns), strict=False)),
    "min": _extreme("min"),
    "max": _extreme("max"),
    "sum": _sum,
    "sorted": lambda items: sorted(checked(list(iterate(items)), inert.ORDER, "`sorted`")),
    "abs": _built_in("abs", "__abs__"),
    "round": _round,
    **{name: _built_in(name, "__repr__", *inert.NUMBER) for name in ("int", "float")},
    **{name: _built_in(name, *inert.TEXT, *inert.NUMBER) for name in ("str", "repr")},
    **{name: _built_in(name, *inert.NUMBER) for name in ("hex", "ord", "chr", "range")},
}
