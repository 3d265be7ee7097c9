"""Go's operators on numbers, strings and booleans.

Delve's own differ from the compiler's: it does not wrap `-x` or `^x`, nor round a float.
"""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

from invivo.formats.go_literals import rounded

# The compiler's own limit is 512 bits.
_CONSTANT_BITS = 4096
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ON_NUMBERS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}
_ON_BITS: dict[str, Callable[[int, int], int]] = {
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "&^": lambda left, right: left & ~right,
}
COMPARISONS = tuple(_COMPARISONS)


class EvaluationError(Exception):
    """An expression has no value. The message says why."""


class BasicType(NamedTuple):
    """A type whose underlying `kind` is `int`, `uint`, `float`, `string` or `bool`."""

    name: str
    kind: str
    bits: int = 0

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")


_SIZED = [BasicType(f"{x}{bits}", x, bits) for x in ("int", "uint") for bits in (8, 16, 32, 64)]
_SIZED += [BasicType(f"float{bits}", "float", bits) for bits in (32, 64)]
BASIC_TYPES = {each.name: each for each in _SIZED} | {
    "int": BasicType("int", "int", 64),
    "uint": BasicType("uint", "uint", 64),
    "uintptr": BasicType("uintptr", "uint", 64),
    "byte": BasicType("uint8", "uint", 8),
    "rune": BasicType("int32", "int", 32),
    "string": BasicType("string", "string"),
    "bool": BasicType("bool", "bool"),
}


class Scalar(NamedTuple):
    """A value that invivo holds. Without a type, it is an untyped constant or `nil`.

    An untyped float is a `Fraction`, and a string is `bytes`.
    """

    value: Any
    type: BasicType | None = None
    is_rune: bool = False
    # Set for a value like `1 << n`, which depends on the type that its context gives it.
    as_type: "Callable[[BasicType], Scalar] | None" = None

    @property
    def default_type(self) -> BasicType:
        if self.type:
            return self.type
        if self.value is None:
            raise EvaluationError("nil has no type")
        names = {bool: "bool", bytes: "string", Fraction: "float64"}
        return BASIC_TYPES[names.get(type(self.value), "rune" if self.is_rune else "int")]

    def typed(self, wanted: BasicType | None = None) -> "Scalar":
        """An untyped value as that type, or as its default one. Any other stays as it is."""
        if self.type:
            return self
        wanted, value = wanted or self.default_type, self.value
        if self.as_type:
            return self.as_type(wanted)
        if _is_number(value) and wanted.kind == "float":
            return Scalar(rounded(value, wanted.bits), wanted)
        if _is_number(value) and wanted.is_integer and _wrapped(int(value), wanted) == value:
            return Scalar(int(value), wanted)
        if not _is_number(value) and value is not None and self.default_type.kind == wanted.kind:
            return Scalar(value, wanted)
        raise EvaluationError(f"the constant cannot be represented as {wanted.name}")


def integer(operand: Scalar) -> int:
    """An index or a shift count."""
    value = operand.typed().value if operand.as_type else operand.value
    if not _is_number(value) or isinstance(value, float) or value != int(value):
        raise EvaluationError("an integer is needed")
    return int(value)


def unary(op: str, operand: Scalar) -> Scalar:
    value, own = operand.value, operand.type
    if operand.as_type:
        return operand._replace(as_type=lambda wanted: unary(op, operand.typed(wanted)))
    if op == "!" and isinstance(value, bool):
        return operand._replace(value=not value)
    if op == "!" or not _is_number(value) or (op == "^" and not isinstance(value, int)):
        raise _undefined(op, operand)
    result = value if op == "+" else -value if op == "-" else ~value
    return operand._replace(value=_fitted(result, own))


def binary(op: str, left: Scalar, right: Scalar) -> Scalar:
    if op in ("<<", ">>"):
        return _shifted(op, left, right)
    own = left.type or right.type
    if own is None and (left.as_type or right.as_type):
        widest = max(left, right, key=lambda x: (isinstance(x.value, Fraction), x.is_rune))
        if op not in _COMPARISONS:
            return widest._replace(as_type=lambda x: binary(op, left.typed(x), right.typed(x)))
        own = widest.default_type
    if own:
        left, right = left.typed(own), right.typed(own)
    are_numbers = _is_number(left.value) and _is_number(right.value)
    is_mismatched = left.type != right.type and op not in _COMPARISONS
    if is_mismatched or not (are_numbers or type(left.value) is type(right.value)):
        names = left.default_type.name, right.default_type.name
        raise EvaluationError("mismatched types {} and {}".format(*names))
    is_ordered = are_numbers or isinstance(left.value, bytes)
    if op in _COMPARISONS and (is_ordered or op in ("==", "!=")):
        return Scalar(_COMPARISONS[op](left.value, right.value))
    if not are_numbers and not (is_ordered and op == "+"):
        raise _undefined(op, left)
    return Scalar(_fitted(_computed(op, left, right), own), own, left.is_rune or right.is_rune)


def converted(operand: Scalar, wanted: BasicType) -> Scalar:
    if wanted.kind == "string" and operand.default_type.is_integer:
        code = integer(operand)
        is_valid = 0 <= code < 0x110000 and not 0xD800 <= code < 0xE000
        return Scalar((chr(code) if is_valid else "\ufffd").encode(), wanted)
    if operand.type is None:
        return operand.typed(wanted)
    value = operand.value
    if _is_number(value) and wanted.kind == "float":
        return Scalar(rounded(value, wanted.bits), wanted)
    if _is_number(value) and wanted.is_integer:
        if isinstance(value, float) and not (
            math.isfinite(value) and _wrapped(int(value), wanted) == int(value)
        ):
            raise EvaluationError(f"Go does not define {value} as {wanted.name}")
        return Scalar(_wrapped(int(value), wanted), wanted)
    if operand.type.kind != wanted.kind:
        raise EvaluationError(f"cannot convert {operand.type.name} to {wanted.name}")
    return Scalar(value, wanted)


def _computed(op: str, left: Scalar, right: Scalar) -> Any:
    x, y = left.value, right.value
    are_integers = isinstance(x, int) and isinstance(y, int)
    if op in _ON_NUMBERS:
        return _ON_NUMBERS[op](x, y)
    if op != "/" and not are_integers:
        raise _undefined(op, right if isinstance(x, int) else left)
    if op in _ON_BITS:
        return _ON_BITS[op](x, y)
    if y == 0 and isinstance(x, float):
        return x * math.copysign(math.inf, y)
    if y == 0:
        raise EvaluationError("division by zero")
    if not are_integers:
        return x / y
    quotient = int(Fraction(x, y))
    return quotient if op == "/" else x - quotient * y


def _shifted(op: str, left: Scalar, right: Scalar) -> Scalar:
    if left.type is None and (left.as_type or right.type or right.as_type):
        return left._replace(as_type=lambda wanted: _shifted(op, left.typed(wanted), right))
    if (count := integer(right)) < 0:
        raise EvaluationError("negative shift amount")
    value, count = integer(left), min(count, _CONSTANT_BITS + 1)
    return left._replace(value=_fitted(value << count if op == "<<" else value >> count, left.type))


def _fitted(value: Any, own: BasicType | None) -> Any:
    if own and own.is_integer:
        return _wrapped(value, own)
    if own and own.kind == "float":
        return rounded(value, own.bits)
    if isinstance(value, int) and value.bit_length() > _CONSTANT_BITS:
        raise EvaluationError("the constant is too large")
    return value


def _wrapped(value: int, own: BasicType) -> int:
    lowest = -(1 << own.bits - 1) if own.kind == "int" else 0
    return (value - lowest) % (1 << own.bits) + lowest


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Fraction) and not isinstance(value, bool)


def _undefined(op: str, operand: Scalar) -> EvaluationError:
    return EvaluationError(f"operator {op} is not defined on {operand.default_type.name}")
