"""Numbers into and out of gdb's values, and the casts between them.

gdb 13 has no 128-bit arithmetic, and no version converts a large or fractional number as the
compilers do.
"""

from __future__ import annotations

import math
import struct
from fractions import Fraction

import gdb

from .problems import BadValueError
from .records import bare

INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM)
# The bits of precision, by the size of the type. The largest is x87's.
_PRECISIONS = {4: 24, 8: 53, 16: 64}


def is_integral(kind: gdb.Type) -> bool:
    return kind.strip_typedefs().code in INTEGERS


def is_real(kind: gdb.Type) -> bool:
    return kind.strip_typedefs().code == gdb.TYPE_CODE_FLT


def range_of(kind: gdb.Type) -> range:
    kind = kind.strip_typedefs()
    count = 1 << 8 * kind.sizeof
    return range(-count // 2, count // 2) if kind.is_signed else range(count)


def wrapped(number: int, kind: gdb.Type) -> int:
    held = range_of(kind)
    return (number - held.start) % (held.stop - held.start) + held.start


def integer_in(value: gdb.Value) -> int:
    if bare(value).sizeof <= 8:
        return int(value)
    # gdb 13 can only print a wider integer.
    if value.is_optimized_out:
        raise BadValueError("", "optimized_out")
    return wrapped(int(value.format_string(format="x"), 16), value.type)


def integer_of_type(number: int, kind: gdb.Type) -> gdb.Value:
    if kind.sizeof <= 8:
        return gdb.Value(number).cast(kind)
    return gdb.Value(number.to_bytes(kind.sizeof, "little", signed=number < 0), kind)


def is_true(value: gdb.Value) -> bool:
    return bool(integer_in(value) if is_integral(value.type) else value)


def cast(value: gdb.Value, kind: gdb.Type, language: str) -> gdb.Value:
    """Cast a number or a pointer."""
    target = kind.strip_typedefs()
    if target.code == gdb.TYPE_CODE_BOOL:
        return integer_of_type(int(is_true(value)), kind)
    if is_integral(value.type) and is_integral(target):
        return integer_of_type(wrapped(integer_in(value), target), kind)
    if is_integral(value.type) and is_real(target) and target.sizeof in _PRECISIONS:
        return _real_of_type(integer_in(value), kind)
    if is_real(value.type) and is_integral(target):
        return integer_of_type(_truncated(value, kind, language), kind)
    if bare(value).code == gdb.TYPE_CODE_PTR and is_integral(target):
        return integer_of_type(wrapped(int(value), target), kind)
    return value.cast(kind)


def _real_of_type(number: int, kind: gdb.Type) -> gdb.Value:
    """It is rounded once. By way of a `double`, it could be rounded twice."""
    dropped = max(abs(number).bit_length() - _PRECISIONS[kind.sizeof], 0)
    rounded = round(Fraction(number, 1 << dropped)) << dropped
    if kind.sizeof == 4:
        return gdb.Value(struct.pack("<f", rounded if rounded < 1 << 128 else math.inf), kind)
    high = float(rounded)
    return gdb.Value(high).cast(kind) + gdb.Value(float(rounded - int(high))).cast(kind)


def _truncated(value: gdb.Value, kind: gdb.Type, language: str) -> int:
    held, high = range_of(kind), float(value)
    exact: float | int = high
    if math.isfinite(high):
        # A `long double` has more digits than one `double` takes.
        exact = int(Fraction(high) + Fraction(float(value - gdb.Value(high).cast(value.type))))
    if language == "rust":
        return 0 if math.isnan(high) else int(min(max(exact, held.start), held.stop - 1))
    if not held.start <= exact < held.stop:
        raise BadValueError(f"a cast of {high!r} to {kind} is not defined")
    return int(exact)
