"""Python's operators, on the values for which they run no code of the program."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from itertools import islice
from typing import Any

from . import containers, inert, objects
from .objects import MISSING, Lazy, RefusedError, is_a, loaded, type_name, would_run_code

LARGEST = 1_000_000
_LARGEST_BITS = 1 << 16
# How many keys at each end of a dict are looked at for an `__eq__` of the program's.
_SAMPLED_KEYS = 32
_UNARY = {"USub": "neg", "UAdd": "pos", "Invert": "invert"}
_BINARY = {
    "Add": "add",
    "Sub": "sub",
    "Mult": "mul",
    "Div": "truediv",
    "FloorDiv": "floordiv",
    "Mod": "mod",
    "Pow": "pow",
    "LShift": "lshift",
    "RShift": "rshift",
    "BitAnd": "and",
    "BitOr": "or",
    "BitXor": "xor",
}
_ORDER = {"Lt": operator.lt, "LtE": operator.le, "Gt": operator.gt, "GtE": operator.ge}
_SEQUENCES = (str, bytes, bytearray, list, tuple)


def checked(item: Any, methods: tuple[str, ...], use: str) -> Any:
    """The item, if these methods run no code of the program's on it or on what it holds."""
    if type(item) is Lazy:
        raise RefusedError(f"{use} needs a list, not a {item.kind}", "unsupported")
    if not inert.is_inert_throughout(item, methods):
        raise would_run_code(f"{use} with {type_name(item)}")
    return item


def hashable(item: Any) -> Any:
    return checked(item, inert.KEY, "a key")


def length(item: Any) -> int:
    base = containers.base_of(item)
    if base and not objects.overrides(item, base, "__len__"):
        return containers.size(item)
    tables = (loaded("numpy", "ndarray"), loaded("pandas", "DataFrame"), loaded("pandas", "Series"))
    if objects.is_exactly(item, tables):
        return len(item)
    if objects.class_attribute(type(item), "__len__") is MISSING:
        raise RefusedError(f"{type_name(item)} has no length")
    raise would_run_code(f"the length of {type_name(item)}")


def truth(item: Any) -> bool:
    if item is True or item is False:
        return item
    if objects.class_attribute(type(item), "__bool__") is MISSING:
        return objects.class_attribute(type(item), "__len__") is MISSING or length(item) > 0
    if not inert.is_inert(item, ("__bool__",)):
        raise would_run_code(f"a test of {type_name(item)}")
    return bool(item)


def iterate(item: Any) -> Iterator[Any]:
    if type(item) is Lazy:
        return item.items
    base = containers.base_of(item)
    is_array = type(item) is loaded("numpy", "ndarray")
    if not is_array and (base is None or objects.overrides(item, base, "__iter__")):
        if all(
            objects.class_attribute(type(item), x) is MISSING for x in ("__iter__", "__getitem__")
        ):
            raise RefusedError(f"{type_name(item)} has no items")
        raise would_run_code(f"going through {type_name(item)}")
    if (len(item) if is_array else containers.size(item)) > LARGEST:
        raise RefusedError(f"it has over {LARGEST:,} items; take a slice", "unsupported")
    # A copy, since the program may be running.
    return iter(list(item if is_array else containers.iterate(item)))


def subscript(item: Any, key: Any) -> Any:
    base = containers.base_of(item)
    if base is None or objects.overrides(item, base, "__getitem__"):
        return _subscript_of_a_table(item, key)
    if not containers.is_mapping(item):
        return base.__getitem__(item, _index(key))
    # Not `[]`: a defaultdict would gain the key.
    if (found := look_up(item, key)) is not MISSING:
        return found
    on_missing = objects.class_attribute(type(item), "__missing__")
    counter = loaded("collections", "Counter")
    if is_a(item, counter) and on_missing is objects.class_attribute(counter, "__missing__"):
        return 0
    raise RefusedError("there is no such key")


def look_up(mapping: Any, key: Any) -> Any:
    """The value for a key, or `MISSING`."""
    base, key = containers.base_of(mapping), hashable(key)
    if _has_inert_keys(mapping):
        return base.get(mapping, key, MISSING)
    return _search(containers.pairs(mapping), key, mapping)


def unary(name: str, operand: Any) -> Any:
    if name == "Not":
        return not truth(operand)
    method = f"__{_UNARY[name]}__"
    return getattr(operator, method)(checked(operand, (method,), "arithmetic"))


def binary(name: str, left: Any, right: Any) -> Any:
    method = _BINARY[name]
    for each in (left, right):
        # Beside a view of a dict, anything that can be iterated counts as a set.
        _check_operand(each, (f"__{method}__", f"__r{method}__", "__iter__", "__getitem__"))
    if name == "Mod" and containers.base_of(left) in (str, bytes, bytearray):
        # A format can ask for any width, and for any object's text.
        raise would_run_code("formatting")
    if _is_huge(name, left, right) or (name == "Mult" and _is_huge(name, right, left)):
        raise RefusedError("the result would be too large", "unsupported")
    return getattr(operator, f"__{method}__")(left, right)


def compare(name: str, left: Any, right: Any) -> Any:
    if name in ("Is", "IsNot"):
        return (left is right) == (name == "Is")
    if name in ("In", "NotIn"):
        return _contains(right, left) == (name == "In")
    methods = inert.ORDER if name in _ORDER else inert.EQUALITY
    for each, other in ((left, right), (right, left)):
        # A container's items are compared only with those of another container.
        if containers.base_of(other) not in (None, str) or not inert.is_inert(each, methods):
            checked(each, methods, "a comparison")
            _check_keys(each, "a comparison")
    return {**_ORDER, "Eq": operator.eq, "NotEq": operator.ne}[name](left, right)


def is_same_or_equal(item: Any, other: Any) -> bool:
    """As a container compares its items."""
    return item is other or truth(compare("Eq", item, other))


def _index(key: Any) -> Any:
    for each in (key.start, key.stop, key.step) if type(key) is slice else (key,):
        checked(each, inert.NUMBER, "an index")
    return key


def _subscript_of_a_table(item: Any, key: Any) -> Any:
    tables = (loaded("numpy", "ndarray"), loaded("pandas", "DataFrame"), loaded("pandas", "Series"))
    if objects.is_exactly(item, tables):
        indexes = key if type(key) is tuple else (key,)
        bounds = [(x.start, x.stop, x.step) if type(x) is slice else x for x in indexes]
        if objects.is_plain(bounds):
            return item[key]
    elif objects.class_attribute(type(item), "__getitem__") is MISSING:
        raise RefusedError(f"{type_name(item)} takes no subscript")
    raise would_run_code(f"a subscript of {type_name(item)}")


def _has_inert_keys(table: Any) -> bool:
    """A lookup calls `__eq__` on each key with the same hash. Only a sample is looked at."""
    base = dict if is_a(table, dict) else containers.base_of(table)
    sample = list(islice(base.__iter__(table), _SAMPLED_KEYS))
    if len(sample) == _SAMPLED_KEYS and hasattr(base, "__reversed__"):
        sample += islice(base.__reversed__(table), _SAMPLED_KEYS)
    return inert.is_inert_throughout(sample, ("__eq__",))


def _search(pairs: Iterator[tuple[Any, Any]], key: Any, whole: Any) -> Any:
    """Find a key among others that only the program's code could compare with it."""
    for each, value in list(islice(pairs, LARGEST)):
        if each is key or (inert.is_inert_throughout(each, inert.KEY) and each == key):
            return value
    raise would_run_code(f"comparing the keys of {type_name(whole)}")


def _contains(whole: Any, part: Any) -> bool:
    base = containers.base_of(whole)
    has_own = objects.class_attribute(type(whole), "__contains__") is not MISSING
    if has_own and (base is None or objects.overrides(whole, base, "__contains__")):
        if is_a(whole, loaded("enum", "Flag")) and inert.is_inert(whole, ("__contains__",)):
            return checked(part, (), "`in`") in whole
        raise would_run_code(f"`in` with {type_name(whole)}")
    if containers.is_mapping(whole):
        return look_up(whole, part) is not MISSING
    if base in (str, bytes, bytearray) or (base is range and type(part) is int):
        return bool(base.__contains__(whole, checked(part, inert.NUMBER, "`in`")))
    if is_a(whole, containers.VIEWS[2]):
        if not is_a(part, tuple) or tuple.__len__(part) != 2:
            return False
        part = tuple(tuple.__iter__(part))
        hash(hashable(part[0]))
    elif base in (set, frozenset) or is_a(whole, containers.VIEWS[0]):
        if _has_inert_keys(whole):
            return bool(base.__contains__(whole, hashable(part)))
        return bool(_search(((x, True) for x in iterate(whole)), hashable(part), whole))
    return any(is_same_or_equal(each, part) for each in iterate(whole))


def _check_operand(item: Any, methods: tuple[str, ...]) -> None:
    base = containers.base_of(item)
    # The operators of the other containers call the constructor of a subclass.
    is_simple = base is None or base in _SEQUENCES or objects.is_exactly(item, containers.kinds())
    if type(item) is Lazy or not (is_simple and inert.is_inert(item, (*methods, *inert.NUMBER))):
        raise would_run_code(f"arithmetic with {type_name(item)}")
    if base is not None and not {"__add__", "__mul__"} & set(methods):
        checked(item, inert.KEY, "arithmetic")


def _check_keys(item: Any, use: str) -> None:
    """Views of dicts are compared by looking up each key."""
    if any(is_a(item, each) for each in containers.VIEWS):
        checked(item, inert.KEY, use)


def _is_huge(name: str, left: Any, right: Any) -> bool:
    fraction = loaded("fractions", "Fraction")
    if type(right) is fraction and right.denominator == 1:
        right = right.numerator
    if not is_a(right, int):
        return False
    number = int.__index__(right)
    if containers.base_of(left):
        return name == "Mult" and containers.size(left) * number > LARGEST
    bits = int.bit_length(left) if is_a(left, int) else 0
    if type(left) is fraction:
        bits, number = max(left.numerator.bit_length(), left.denominator.bit_length()), abs(number)
    return {"Pow": bits * number, "LShift": bits + number}.get(name, 0) > _LARGEST_BITS
