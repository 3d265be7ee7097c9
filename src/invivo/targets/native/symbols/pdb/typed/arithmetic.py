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
    plain_name,
    pointer_to,
    size_type,
    target_of,
)

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    sign: getattr(operator, name)
    for sign, name in {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}.items()
}
ADDRESSES = TypeKind.POINTER, TypeKind.ARRAY
_ON_ANY = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_ON_BITS = {"&": operator.and_, "|": operator.or_, "^": operator.xor}

# The types that arithmetic is done in, by rank.
_RANKS = "int", "long", "long long", "__int128"


def is_arithmetic(type_: Type) -> bool:
    return type_.is_integral or type_.kind is TypeKind.FLOAT


def is_same(first: Type, second: Type) -> bool:
    return plain_name(first.name) == plain_name(second.name)


def sample_of(item: Object) -> Object:
    """Stand in for an operand of which only the type matters. No operator fails on it."""
    if not is_arithmetic(item.type) and item.type.kind is not TypeKind.POINTER:
        return item
    return made(item.type, 1)._replace(bit_size=item.bit_size)


def balanced(program: Program, chosen: Object, other: Object) -> Object:
    """Give the chosen side of `?:` the type that both sides have in common."""
    if chosen.type.kind is TypeKind.ARRAY and other.type.kind is TypeKind.POINTER:
        is_in_memory = chosen.address is not None
        return pointer_to(program, followed(program, chosen)) if is_in_memory else chosen
    if not (is_arithmetic(chosen.type) and is_arithmetic(other.type)):
        return chosen
    if not is_same(chosen.type, other.type):
        return made(_common(chosen, other), number_of(program, chosen))
    return made(chosen.type, number_of(program, chosen)) if chosen.bit_size else chosen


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
    if type_.is_signed and quotient == 1 << 8 * type_.size - 1:
        raise BadValueError(f"the quotient does not fit {type_.name}")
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
        both = _as_address(program, left, right), _as_address(program, right, left)
        return made("bool", COMPARISONS[sign](*both))
    if sign == "-" and left.type.kind in ADDRESSES and right.type.kind in ADDRESSES:
        distance = integer_of(program, left) - integer_of(program, right)
        step = target_of(program, left.type).size or 1
        return made(size_type(program.pointer_size, is_signed=True), distance // step)
    if sign == "+" and right.type.kind in ADDRESSES:
        left, right = right, left
    if sign not in ("+", "-") or not right.type.is_integral:
        raise MisfitError(f"`{sign}` does not apply to a pointer; cast it to a number")
    count = integer_of(program, right) * (-1 if sign == "-" else 1)
    if left.type.target.kind is TypeKind.VOID:
        return made(left.type, integer_of(program, left) + count)
    return pointer_to(program, followed(program, left, count))


def _as_address(program: Program, item: Object, other: Object) -> int:
    """A pointer to a class is compared with one to its base as a pointer to that base."""
    number = integer_of(program, item)
    if number and item.type.kind is TypeKind.POINTER is other.type.kind:
        own, others = target_of(program, item.type), target_of(program, other.type)
        if own.kind is TypeKind.RECORD is others.kind:
            base = records.as_base(program, Object(own, number), others.name)
            number = (base and base.address) or number
    return number % (1 << 8 * program.pointer_size) if number < 0 else number


def _promoted(item: Object) -> Type:
    type_ = item.type
    if type_.kind is TypeKind.FLOAT:
        return PRIMITIVES[plain_name(type_.name)]
    # A bit-field goes by its width, not by its declared type.
    bits = item.bit_size if 0 < item.bit_size <= 32 else 8 * type_.size
    if bits < 32 or _is_small_enum(type_):
        return PRIMITIVES["int"]
    name = {32: "int", 64: "long long"}.get(bits, "__int128")
    if not item.bit_size and plain_name(type_.name) in ("long", "unsigned long"):
        name = "long"
    return PRIMITIVES[name if type_.is_signed else f"unsigned {name}"]


def _is_small_enum(type_: Type) -> bool:
    """mingw stores a plain enum as unsigned, but C++ promotes it by the range of its constants."""
    is_plain = type_.kind is TypeKind.ENUM and type_.size == 4 and type_.unique.startswith("_Z")
    return is_plain and all(value < 1 << 31 for _name, value in type_.body.constants)


def _common(left: Object, right: Object) -> Type:
    both = _promoted(left), _promoted(right)
    if floats := [each for each in both if each.kind is TypeKind.FLOAT]:
        return max(floats, key=lambda each: each.size)
    name = max((each.name.removeprefix("unsigned ") for each in both), key=_RANKS.index)
    is_unsigned = any(x.size == PRIMITIVES[name].size and not x.is_signed for x in both)
    return PRIMITIVES[f"unsigned {name}" if is_unsigned else name]
