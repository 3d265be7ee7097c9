"""The only calls that an expression can make. The server refuses all others by these names."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from typing import Any

from . import containers, objects, operations
from .objects import MISSING, RefusedError, type_name, would_run_code
from .operations import hashable, items_of, plain, truth

_OF_A_MAPPING = ("get", "keys", "values", "items")
_OF_TEXT = (
    *("startswith", "endswith", "lower", "upper", "strip", "lstrip", "rstrip"),
    *("split", "splitlines", "find", "isdigit", "decode", "hex"),
)
METHODS = (*_OF_A_MAPPING, *_OF_TEXT, "count", "index")


def method(owner: Any, name: str, arguments: list[Any]) -> Any:
    base = containers.base_of(owner)
    if base is None or objects.overrides(owner, base, name):
        raise would_run_code(f"`{name}` of {type_name(owner)}")
    if not hasattr(base, name):
        raise RefusedError(f"{type_name(owner)} has no method `{name}`")
    if name == "get":
        return base.get(owner, hashable(arguments[0]), *arguments[1:])
    if name in _OF_A_MAPPING:
        return list(getattr(base, name)(owner))
    if base not in (str, bytes, bytearray):
        matches = [operations.equals(each, *arguments) for each in items_of(owner)]
        return sum(matches) if name == "count" else matches.index(True)
    return getattr(base, name)(owner, *plain(arguments, f"`{name}`"))


def _on_plain_values(name: str) -> Callable[..., Any]:
    return lambda *arguments: getattr(builtins, name)(*(plain(x, f"`{name}`") for x in arguments))


def _on_plain_items(name: str) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        items = items_of(arguments[0]) if len(arguments) == 1 else arguments
        return getattr(builtins, name)([plain(each, f"`{name}`") for each in items])

    return call


def _is_instance(item: Any, kinds: Any) -> bool:
    wanted = kinds if type(kinds) is tuple else (kinds,)
    found = any(objects.is_a(item, each) for each in wanted)
    if not found and any(objects.overrides(each, type, "__instancecheck__") for each in wanted):
        raise would_run_code("`isinstance` with an abstract class")
    return found


def _has_attribute(item: Any, name: str) -> bool:
    return _attribute(item, name, MISSING) is not MISSING


def _attribute(item: Any, name: str, *default: Any) -> Any:
    try:
        return objects.attribute(item, plain(name, "`getattr`"))
    except RefusedError as error:
        if default and error.status == "unreadable":
            return default[0]
        raise


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "len": operations.length,
    "type": lambda item: type(item),
    "isinstance": _is_instance,
    "id": id,
    "vars": objects.fields,
    "hasattr": _has_attribute,
    "getattr": _attribute,
    "bool": truth,
    "any": lambda items: any(map(truth, items_of(items))),
    "all": lambda items: all(map(truth, items_of(items))),
    "list": items_of,
    "tuple": lambda items: tuple(items_of(items)),
    "set": lambda items: set(map(hashable, items_of(items))),
    "enumerate": lambda items: list(enumerate(items_of(items))),
    "zip": lambda *columns: list(zip(*map(items_of, columns), strict=False)),
    **{name: _on_plain_items(name) for name in ("min", "max", "sum", "sorted")},
    **{
        name: _on_plain_values(name)
        for name in ("abs", "round", "int", "float", "str", "repr", "hex", "ord", "chr", "range")
    },
}
