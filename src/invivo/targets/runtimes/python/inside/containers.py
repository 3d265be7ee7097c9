"""The contents of the built-in containers and their subclasses, whatever those override."""

from __future__ import annotations

from itertools import islice

from . import objects

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

PROXY = type(vars(type))
VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
_BUILT_IN = (dict, list, tuple, set, frozenset, str, bytes, bytearray, range, *VIEWS)
_BY_ID = {id(each): each for each in _BUILT_IN}


def kinds() -> tuple[Any, ...]:
    """The containers that are written in C. One that is not loaded is `MISSING`."""
    names = ("OrderedDict", "defaultdict", "deque")
    return (*(objects.loaded("collections", x) for x in names), *_BUILT_IN, PROXY)


def base_of(item: object) -> Any:
    """The built-in container that it is, or None."""
    for base in objects.bases(type(item)):
        if id(base) in _BY_ID or _is_a_librarys(base):
            return base
    return PROXY if _is_plain_proxy(item) else None


def is_mapping(item: object) -> bool:
    return objects.is_a(item, dict) or _is_plain_proxy(item)


def size(item: object) -> int:
    return int(base_of(item).__len__(item))


def iterate(item: object) -> Iterator[Any]:
    """Iterate over the items, or the keys of a mapping."""
    return base_of(item).__iter__(item)  # type: ignore[no-any-return]


def pairs(item: Any) -> Iterator[Any]:
    base = base_of(item)
    if base is dict or base is PROXY or not objects.overrides(item, base, "__getitem__"):
        return iter(base.items(item))  # type: ignore[no-any-return]
    # The items of an OrderedDict come from its subclass's `__getitem__`.
    return ((key, dict.__getitem__(item, key)) for key in base.__iter__(item))


def window(item: Any, start: int, count: int) -> list[Any]:
    """Copy some items, or pairs of a mapping, in one step so that no thread gets between."""
    base = base_of(item)
    if base is list or base is tuple:
        return list(base.__getitem__(item, slice(start, start + count)))
    return list(islice(pairs(item) if is_mapping(item) else iterate(item), start, start + count))


def _is_a_librarys(kind: type) -> bool:
    name = objects.class_name(kind)
    if name in ("OrderedDict", "deque"):
        return kind is objects.loaded("collections", name)
    if name in ("odict_keys", "odict_values", "odict_items"):
        # These have an order of their own.
        return objects.module_name(kind) == "builtins"
    return name == "array" and kind is objects.loaded("array", name)


def _is_plain_proxy(item: object) -> bool:
    if type(item) is not PROXY:
        return False
    import gc

    return all(type(each) is dict for each in gc.get_referents(item))
