"""Operators on numbers and pointers, by the rules of the program's language.

gdb's values have no integer promotion, and convert a negative operand differently from one
version to the next. So integers are calculated here, and gdb gets only floats and pointers.
"""

from __future__ import annotations

import math
import operator
from contextlib import suppress
from typing import Any, Callable, NamedTuple

import gdb

from . import names
from .numbers import (
    INTEGERS,
    cast,
    integer_in,
    integer_of_type,
    is_integral,
    is_real,
    range_of,
    wrapped,
)
from .problems import BadValueError, Json

SHIFTS = ("<<", ">>")
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": operator.mod,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SIGNS: dict[str, Callable[[Any], Any]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
}
_INT_BITS = 32


class Rule(NamedTuple):
    """How an operator treats integers. Compiled conditions follow the same rules."""

    result: gdb.Type
    # C converts both operands to the result's type first. Rust takes their values.
    converts: bool = False
    # A result that does not fit wraps, or else takes the first `wider` type, or else is an error.
    wraps: bool = True
    wider: tuple[gdb.Type, ...] = ()

    @property
    def shift_limit(self) -> int:
        return 8 * max(each.sizeof for each in (self.result, *self.wider))


def acts_as(node: Json, kind: gdb.Type, bit_size: int) -> gdb.Type | None:
    """The type that a bit-field or an enumerator has as an operand, if not its declared one."""
    kind = kind.strip_typedefs()
    if kind.code not in INTEGERS or 8 * kind.sizeof < _INT_BITS:
        return None
    if 0 < bit_size <= _INT_BITS:
        return _c_integer(4, bit_size < _INT_BITS or kind.is_signed)
    is_named = node["node"] == "Name" and kind.code == gdb.TYPE_CODE_ENUM
    if is_named and any(each.name == node["name"] for each in kind.fields()):
        return _c_integer(4, True) if _is_enum_of_ints(kind) else None
    return None


def promoted(kind: gdb.Type, language: str) -> gdb.Type:
    """C's integer promotion. It leaves other types, and Rust's integers, as they are."""
    if not is_integral(kind) or _is_of_rust(kind):
        return kind
    kind = kind.strip_typedefs()
    # In C, an enum is unsigned unless one of its constants is negative.
    if 8 * kind.sizeof < _INT_BITS or (language != "c" and _is_enum_of_ints(kind)):
        return _c_integer(4, True)
    return _c_integer(kind.sizeof, kind.is_signed)


def binary_rule(sign: str, left: gdb.Type, right: gdb.Type, language: str) -> Rule:
    first, second = promoted(left, language), promoted(right, language)
    own = [each for each in (first, second) if _is_of_rust(each)]
    if language != "rust" and not own:
        if sign in SHIFTS:
            return Rule(first)
        return Rule(_widest(first, second), converts=True, wraps=sign != "/")
    if sign in SHIFTS:
        return Rule(first) if _is_of_rust(first) or first.sizeof > 8 else _exact(first)
    if sign in ("&", "|", "^") and left.code == right.code == gdb.TYPE_CODE_BOOL:
        return Rule(left)
    # A literal takes the type of the other operand.
    return _exact(_widest(*(own or (first, second))))


def unary_rule(sign: str, kind: gdb.Type, language: str) -> Rule:
    kind = promoted(kind, language)
    return _exact(kind) if sign == "-" and (language == "rust" or _is_of_rust(kind)) else Rule(kind)


def calculate(sign: str, left: gdb.Value, right: gdb.Value, language: str) -> gdb.Value:
    if not (is_integral(left.type) and is_integral(right.type)):
        left, right = _converted(left, right, language)
        if sign == "%" and language == "rust" and is_real(left.type):
            return _remainder(left, right)
        result: gdb.Value = ARITHMETIC[sign](left, right)
        return result
    rule = binary_rule(sign, left.type, right.type, language)
    first, second = _operands(rule, left, right)
    if sign in SHIFTS and not 0 <= second < rule.shift_limit:
        raise BadValueError(f"a shift of {rule.result} by {second} is not defined")
    if sign not in ("/", "%"):
        return _result(rule, ARITHMETIC[sign](first, second))
    if not second:
        raise BadValueError("division by zero")
    quotient = abs(first) // abs(second) * (1 if (first < 0) == (second < 0) else -1)
    return _result(rule, quotient if sign == "/" else first - quotient * second)


def compare(sign: str, left: gdb.Value, right: gdb.Value, language: str) -> bool:
    if not (is_integral(left.type) and is_integral(right.type)):
        return COMPARISONS[sign](*_converted(left, right, language))
    rule = binary_rule(sign, left.type, right.type, language)
    return COMPARISONS[sign](*_operands(rule, left, right))


def apply_sign(sign: str, value: gdb.Value, language: str) -> gdb.Value:
    if is_integral(value.type):
        return _result(unary_rule(sign, value.type, language), _SIGNS[sign](integer_in(value)))
    if sign == "-" and is_real(value.type):
        # gdb would subtract it from zero, which loses the sign of a zero.
        return value * gdb.Value(-1).cast(value.type)
    result: gdb.Value = _SIGNS[sign](value)
    return result


def balanced(chosen: gdb.Value, other: gdb.Type, language: str) -> gdb.Value:
    """Convert the result of `?:` to the type that it has in common with the other branch."""
    kinds = [each.strip_typedefs().unqualified() for each in (chosen.type, other)]
    floats = [each for each in kinds if each.code == gdb.TYPE_CODE_FLT]
    if kinds[0] == kinds[1] or len(floats) + sum(map(is_integral, kinds)) < 2:
        return chosen
    if floats:
        return cast(chosen, max(floats, key=lambda each: each.sizeof), language)
    rule = binary_rule("+", chosen.type, other, language)
    return _result(rule, integer_in(chosen)) if rule.converts else chosen


def _is_of_rust(kind: gdb.Type) -> bool:
    # C programs have these names too, but as typedefs.
    return kind.code == gdb.TYPE_CODE_INT and bool(names.RUST_NUMBER.fullmatch(kind.name or ""))


def _is_enum_of_ints(kind: gdb.Type) -> bool:
    if kind.code != gdb.TYPE_CODE_ENUM or 8 * kind.sizeof > _INT_BITS:
        return False
    # Only a typedef shows that the type was declared: `: unsigned` is also the compiler's choice.
    with suppress(RuntimeError):
        if kind.target().code == gdb.TYPE_CODE_TYPEDEF:
            return bool(kind.is_signed)
    ints = range_of(_c_integer(4, True))
    return all(each.enumval in ints for each in kind.fields())


def _c_integer(size: int, is_signed: bool) -> gdb.Type:
    for name in ("int", "long", "long long"):
        kind = names.find_type(name if is_signed else f"unsigned {name}")
        if kind.sizeof == size:
            return kind
    return gdb.selected_inferior().architecture().integer_type(8 * size, is_signed)


def _exact(kind: gdb.Type) -> Rule:
    """Rust panics at an overflow. The true number says more, so it gets a type that holds it."""
    return Rule(kind, wraps=False, wider=(names.rust_number("i64"), names.rust_number("u64")))


def _widest(*kinds: gdb.Type) -> gdb.Type:
    return max(kinds, key=lambda each: (each.sizeof, not each.is_signed))


def _converted(left: gdb.Value, right: gdb.Value, language: str) -> list[gdb.Value]:
    """Beside a real number, any number takes the wider real type. An index is promoted."""
    both = left, right
    reals = [each.type for each in both if is_real(each.type)]
    if reals and all(is_real(each.type) or is_integral(each.type) for each in both):
        widest = max(reals, key=lambda each: each.sizeof)
        return [cast(each, widest, language) for each in both]
    return [
        cast(x, promoted(x.type, language), language) if is_integral(x.type) else x for x in both
    ]


def _remainder(left: gdb.Value, right: gdb.Value) -> gdb.Value:
    first, second = float(left), float(right)
    is_defined = second and not math.isinf(first)
    return gdb.Value(math.fmod(first, second) if is_defined else math.nan).cast(left.type)


def _operands(rule: Rule, *values: gdb.Value) -> list[int]:
    return [wrapped(x, rule.result) if rule.converts else x for x in map(integer_in, values)]


def _result(rule: Rule, number: int) -> gdb.Value:
    number = wrapped(number, rule.result) if rule.wraps else number
    kind = next((each for each in (rule.result, *rule.wider) if number in range_of(each)), None)
    if kind is None:
        raise BadValueError(f"the result, {number}, overflows {rule.result}")
    return integer_of_type(number, kind)
