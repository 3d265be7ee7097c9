"""The contents of the built-in containers and their subclasses, whatever those override."""

from __future__ import annotations

from itertools import islice

from . import objects

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_PROXY = type(vars(type))
_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))


def base_of(item: object) -> Any:
    """The built-in container that it is, or None."""
    extra = (
        objects.loaded("collections", "OrderedDict"),
        objects.loaded("collections", "deque"),
        objects.loaded("array", "array"),
    )
    kinds = (*extra, dict, list, tuple, set, frozenset, str, bytes, bytearray, range, *_VIEWS)
    found = next((each for each in kinds if objects.is_a(item, each)), None)
    return found or (_PROXY if _is_plain_proxy(item) else None)


def is_mapping(item: object) -> bool:
    return objects.is_a(item, dict) or _is_plain_proxy(item)


def size(item: object) -> int:
    return int(base_of(item).__len__(item))


def iterate(item: object) -> Iterator[Any]:
    """Iterate over the items, or the keys of a mapping."""
    return base_of(item).__iter__(item)  # type: ignore[no-any-return]


def window(item: object, start: int, count: int) -> list[Any]:
    """Copy some items, or pairs of a mapping, in one step so that no thread gets between."""
    base = base_of(item)
    if base in (list, tuple):
        return list(base.__getitem__(item, slice(start, start + count)))
    items = base.items(item) if is_mapping(item) else iterate(item)
    return list(islice(items, start, start + count))


def _is_plain_proxy(item: object) -> bool:
    if type(item) is not _PROXY:
        return False
    import gc

    return all(type(each) is dict for each in gc.get_referents(item))
