"""C's operators and conversions."""

import math
import operator
from collections.abc import Callable
from typing import Any

from invivo.formats.cpp_types import PRIMITIVES, Type, TypeKind
from invivo.targets.native.symbols.pdb.typed import records
from invivo.targets.native.symbols.pdb.typed.objects import (
    BadValueError,
    MisfitError,
    Object,
    Program,
    followed,
    integer_of,
    made,
    number_of,
    pointer_to,
    target_of,
)

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    sign: getattr(operator, name)
    for sign, name in {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}.items()
}
ADDRESSES = TypeKind.POINTER, TypeKind.ARRAY
_ON_ANY = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_ON_BITS = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


def unary(program: Program, sign: str, operand: Object) -> Object:
    if sign == "!":
        return made("bool", not number_of(program, operand))
    type_ = _common(operand, operand)
    if sign == "~":
        return made(type_, ~integer_of(program, operand))
    return made(type_, number_of(program, operand) * (-1 if sign == "-" else 1))


def binary(program: Program, sign: str, left: Object, right: Object) -> Object:
    if left.type.kind in ADDRESSES or right.type.kind in ADDRESSES:
        return _with_a_pointer(program, sign, left, right)
    if sign in ("<<", ">>"):
        type_ = _common(left, left)
        number, count = integer_of(program, left), integer_of(program, right)
        if not 0 <= count < 8 * type_.size:
            raise BadValueError(f"a shift of {type_.name} by {count} is not defined")
        return made(type_, number << count if sign == "<<" else number >> count)
    type_ = _common(left, right)
    first, second = (number_of(program, made(type_, number_of(program, x))) for x in (left, right))
    if sign in COMPARISONS:
        return made("bool", COMPARISONS[sign](first, second))
    if sign in _ON_ANY:
        return made(type_, _ON_ANY[sign](first, second))
    if type_.kind is TypeKind.FLOAT:
        if sign != "/":
            raise MisfitError(f"`{sign}` needs whole numbers")
        return made(type_, first / second if second else first * math.copysign(math.inf, second))
    if sign in _ON_BITS:
        return made(type_, _ON_BITS[sign](first, second))
    if not second:
        raise BadValueError("division by zero")
    quotient = abs(first) // abs(second) * (1 if (first < 0) == (second < 0) else -1)
    return made(type_, quotient if sign == "/" else first - quotient * second)


def converted(program: Program, item: Object, type_: Type) -> Object:
    if type_.kind is TypeKind.VOID:
        return Object(type_)
    if type_.kind is TypeKind.RECORD:
        base = item.type.kind is TypeKind.RECORD and records.as_base(program, item, type_.name)
        if base:
            return base
        raise MisfitError(f"{item.type.name} is no {type_.name}; cast a pointer or a reference")
    if not type_.is_integral and type_.kind not in (TypeKind.FLOAT, TypeKind.POINTER):
        raise MisfitError(f"nothing can be cast to {type_.name}")
    number = number_of(program, item)
    if type_.kind is TypeKind.POINTER is item.type.kind and number:
        source = Object(target_of(program, item.type), int(number))
        number = reinterpreted(program, source, type_.target).address or 0
    return made(type_, number)


def reinterpreted(program: Program, item: Object, type_: Type) -> Object:
    """Cast as `(T&)item` does. Between a class and its base, the address is adjusted."""
    if item.type.kind is TypeKind.RECORD is type_.kind:
        if base := records.as_base(program, item, type_.name):
            return base
        down = records.base_paths(type_, item.type.name)
        if down and item.address is not None:
            if any(each.virtual for each in down[0]):
                whole = records.as_base(program, records.most_derived(program, item), type_.name)
                if whole is None:
                    raise BadValueError(f"its vtable does not say that it is a {type_.name}")
                return whole
            return Object(type_, item.address - sum(each.offset for each in down[0]))
    return item.part(type_, 0)


def _with_a_pointer(program: Program, sign: str, left: Object, right: Object) -> Object:
    if sign in COMPARISONS:
        return made("bool", COMPARISONS[sign](*(integer_of(program, x) for x in (left, right))))
    if sign == "-" and left.type.kind in ADDRESSES and right.type.kind in ADDRESSES:
        distance = integer_of(program, left) - integer_of(program, right)
        return made("long long", distance // (target_of(program, left.type).size or 1))
    if sign == "+" and right.type.kind in ADDRESSES:
        left, right = right, left
    if sign not in ("+", "-") or not right.type.is_integral:
        raise MisfitError(f"`{sign}` does not apply to a pointer; cast it to a number")
    count = integer_of(program, right) * (-1 if sign == "-" else 1)
    if left.type.target.kind is TypeKind.VOID:
        return made(left.type, integer_of(program, left) + count)
    return pointer_to(program, followed(program, left, count))


def _promoted(item: Object) -> Type:
    """A bit-field goes by its width, not by its declared type."""
    if not 0 < item.bit_size <= 32:
        return item.type
    return PRIMITIVES["int" if item.bit_size < 32 or item.type.is_signed else "unsigned int"]


def _common(left: Object, right: Object) -> Type:
    first, second = _promoted(left), _promoted(right)
    if floats := [each for each in (first, second) if each.kind is TypeKind.FLOAT]:
        return max(floats, key=lambda each: each.size)
    size = max(first.size, second.size, 4)
    is_unsigned = any(each.size == size and not each.is_signed for each in (first, second))
    name = {4: "int", 8: "long long"}.get(size, "__int128")
    return PRIMITIVES[f"unsigned {name}" if is_unsigned else name]
