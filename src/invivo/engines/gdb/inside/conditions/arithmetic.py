"""Operators and casts on numbers and pointers, as gdb's values have them.

Those rules are not C's: a result has the wider operand's type, even if that is narrower than
`int`. So gdb itself is asked for each type, with samples, and refuses what it would at the hit.
"""

from __future__ import annotations

import gdb

from ..interpreter import ARITHMETIC, COMPARISONS
from ..records import RECORDS, bare
from .operands import (
    Code,
    Operand,
    computed,
    is_float,
    is_integer,
    is_signed,
    number,
    require,
    wrap,
)


def calculate(sign: str, left: Operand, right: Operand) -> Operand:
    result = ARITHMETIC[sign](_sample(left), _sample(right))
    if _is_pointer(left) or _is_pointer(right):
        return computed(result.type, _with_pointer(sign, left, right))
    if is_float(bare(result)):
        return computed(result.type, [sign, *_as_floats(left, right)])
    if sign in ("<<", ">>"):
        count = ["below", right.content(), number(8 * result.type.sizeof)]
        return computed(result.type, [sign, left.content(), count])
    if sign not in ("/", "%"):
        return computed(result.type, [sign, left.content(), right.content()])
    dividend, divisor = _as_integers(left, right)
    return computed(result.type, ["quotient" if sign == "/" else sign, dividend, divisor])


def compare(sign: str, left: Operand, right: Operand) -> Code:
    COMPARISONS[sign](_sample(left), _sample(right))
    if _is_pointer(left) or _is_pointer(right):
        require(not is_float(left.bare) and not is_float(right.bare))
        return [sign, wrap(left.content(), 64), wrap(right.content(), 64)]
    if is_float(left.bare) or is_float(right.bare):
        return [sign, *_as_floats(left, right)]
    return [sign, *_as_integers(left, right)]


def apply_sign(sign: str, value: Operand) -> Operand:
    kind = value.bare
    require(kind.code != gdb.TYPE_CODE_BOOL)
    require(is_integer(kind) or (is_float(kind) and sign != "~"))
    if sign == "+":
        return Operand(value.type, number=value.content())
    content = value.content()
    if content[0] == "number" and is_integer(kind):
        return computed(value.type, number(-content[1] if sign == "-" else ~content[1]))
    return computed(value.type, ["-", number(0 if sign == "-" else -1), content])


def cast(value: Operand, kind: gdb.Type) -> Operand:
    _sample(value).cast(kind)
    target, content = kind.strip_typedefs(), value.content()
    if _is_pointer(value) and target.code == gdb.TYPE_CODE_PTR:
        # Between a class and its base, the address can change.
        ends = [each.target().strip_typedefs().unqualified() for each in (value.bare, target)]
        require(ends[0] == ends[1] or not all(each.code in RECORDS for each in ends))
    if is_float(value.bare) and not is_float(target):
        require(target.code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR))
        content = ["truncate", content]
    if target.code == gdb.TYPE_CODE_BOOL:
        content = ["!", ["!", content]]
    require(not (_is_pointer(value) and is_float(target)))
    return computed(kind, content)


def _sample(value: Operand) -> gdb.Value:
    value.content()
    return gdb.Value(0 if _is_pointer(value) else 1).cast(value.type)


def _is_pointer(value: Operand) -> bool:
    return value.bare.code == gdb.TYPE_CODE_PTR


def _with_pointer(sign: str, left: Operand, right: Operand) -> Code:
    pointer, other = (left, right) if _is_pointer(left) else (right, left)
    stride = number(int(_sample(pointer) + 1))
    if _is_pointer(other):
        require(sign == "-")
        return ["quotient", wrap(["-", left.content(), right.content()], 64, True), stride]
    require(is_integer(other.bare) and (sign == "+" or (sign == "-" and pointer is left)))
    return [sign, pointer.content(), ["*", other.content(), stride]]


def _as_floats(left: Operand, right: Operand) -> list[Code]:
    """An integer takes the other operand's type."""
    size = (left if is_float(left.bare) else right).bare.sizeof
    both = (left, right)
    return [x.content() if is_float(x.bare) else ["round", x.content(), size] for x in both]


def _as_integers(left: Operand, right: Operand) -> list[Code]:
    """Before version 14, gdb makes a negative operand a 64-bit unsigned one, if the result is."""
    is_unsigned = not is_signed(bare(_sample(left) | _sample(right)))
    wraps = is_unsigned and gdb.Value((1 << 64) - 1) == gdb.Value(-1)
    both = (left, right)
    return [wrap(x.content(), 64) if wraps and is_signed(x.bare) else x.content() for x in both]
