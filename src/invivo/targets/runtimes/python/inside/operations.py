"""Python's operators, on the values for which they run no code of the program."""

from __future__ import annotations

import operator
from typing import Any

from . import containers, objects
from .objects import MISSING, RefusedError, is_a, loaded, type_name, would_run_code

LARGEST = 1_000_000
_LARGEST_BITS = 1 << 16
_UNARY: dict[str, Any] = {"USub": operator.neg, "UAdd": operator.pos, "Invert": operator.invert}
_BINARY = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "Div": operator.truediv,
    "FloorDiv": operator.floordiv,
    "Mod": operator.mod,
    "Pow": operator.pow,
    "LShift": operator.lshift,
    "RShift": operator.rshift,
    "BitAnd": operator.and_,
    "BitOr": operator.or_,
    "BitXor": operator.xor,
}
_ORDER = {"Lt": operator.lt, "LtE": operator.le, "Gt": operator.gt, "GtE": operator.ge}


def plain(item: Any, use: str) -> Any:
    if objects.is_plain(item):
        return item
    # A subclass such as an IntEnum counts as its number or text.
    for base in (int, float, str):
        if is_a(item, base) and not objects.overrides(item, base, "__eq__", "__lt__", "__add__"):
            return base.__getnewargs__(item)[0]
    raise would_run_code(f"{use} with {type_name(item)}")


def hashable(item: Any) -> Any:
    enum = loaded("enum", "Enum")
    is_enum = is_a(item, enum) and not objects.overrides(item, enum, "__hash__")
    if is_enum or not objects.overrides(item, object, "__hash__", "__eq__"):
        return item
    return plain(item, "a key")


def mangled(owner: object, name: str) -> str:
    """`self.__count` is stored as `_Class__count`."""
    if not name.startswith("__") or name.endswith("__"):
        return name
    return next((each for each in objects.fields(owner) if each.endswith(name)), name)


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
    if objects.class_attribute(type(item), "__bool__") is not MISSING:
        return bool(plain(item, "a test"))
    return objects.class_attribute(type(item), "__len__") is MISSING or length(item) > 0


def items_of(item: Any) -> list[Any]:
    base = containers.base_of(item)
    is_array = type(item) is loaded("numpy", "ndarray")
    if not is_array and (base is None or objects.overrides(item, base, "__iter__")):
        raise would_run_code(f"going through {type_name(item)}")
    if length(item) > LARGEST:
        raise RefusedError(f"it has over {LARGEST:,} items; take a slice", "unsupported")
    return list(item if is_array else containers.iterate(item))


def subscript(item: Any, key: Any) -> Any:
    base = containers.base_of(item)
    is_table = objects.is_exactly(item, (loaded("numpy", "ndarray"), loaded("pandas", "DataFrame")))
    if is_table or type(item) is loaded("pandas", "Series"):
        indexes = key if type(key) is tuple else [key]
        plain([each for each in indexes if type(each) is not slice], "an index")
        return item[key]
    if base is None or objects.overrides(item, base, "__getitem__"):
        if objects.class_attribute(type(item), "__getitem__") is MISSING:
            raise RefusedError(f"{type_name(item)} takes no subscript")
        raise would_run_code(f"a subscript of {type_name(item)}")
    if not containers.is_mapping(item):
        return base.__getitem__(item, key if type(key) is slice else plain(key, "an index"))
    # Not `[]`: a defaultdict would gain the key.
    if (found := base.get(item, hashable(key), MISSING)) is MISSING:
        raise RefusedError("there is no such key")
    return found


def unary(name: str, operand: Any) -> Any:
    return not truth(operand) if name == "Not" else _UNARY[name](plain(operand, "arithmetic"))


def binary(name: str, left: Any, right: Any) -> Any:
    left, right = plain(left, "arithmetic"), plain(right, "arithmetic")
    if _is_huge(name, left, right) or (name == "Mult" and _is_huge(name, right, left)):
        raise RefusedError("the result would be too large", "unsupported")
    return _BINARY[name](left, right)


def compare(name: str, left: Any, right: Any) -> bool:
    if name in ("Is", "IsNot"):
        return (left is right) == (name == "Is")
    if name in ("Eq", "NotEq"):
        return equals(left, right) == (name == "Eq")
    if name in ("In", "NotIn"):
        return _contains(right, left) == (name == "In")
    return bool(_ORDER[name](plain(left, "a comparison"), plain(right, "a comparison")))


def equals(left: Any, right: Any) -> bool:
    by_identity = [not objects.overrides(each, object, "__eq__") for each in (left, right)]
    if all(by_identity):
        return left is right
    left, right = (
        each if is_safe else plain(each, "a comparison")
        for each, is_safe in zip((left, right), by_identity, strict=True)
    )
    return bool(left == right)


def _contains(whole: Any, part: Any) -> bool:
    base = containers.base_of(whole)
    if base is None or objects.overrides(whole, base, "__contains__"):
        raise would_run_code(f"`in` with {type_name(whole)}")
    if base in (set, frozenset, str, bytes, bytearray) or containers.is_mapping(whole):
        return bool(base.__contains__(whole, hashable(part)))
    return any(each is part or equals(each, part) for each in items_of(whole))


def _is_huge(name: str, left: Any, right: Any) -> bool:
    if name == "Mod":
        # A format can ask for any width.
        return isinstance(left, str | bytes | bytearray)
    if not isinstance(right, int):
        return False
    if isinstance(left, str | bytes | bytearray | list | tuple):
        return name == "Mult" and len(left) * right > LARGEST
    bits = left.bit_length() if isinstance(left, int) else 1
    return {"Pow": bits * right, "LShift": bits + right}.get(name, 0) > _LARGEST_BITS
