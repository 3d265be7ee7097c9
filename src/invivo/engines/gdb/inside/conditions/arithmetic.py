"""Operators and casts on numbers and pointers, as `inside/arithmetic.py` has them.

Integers follow its rules. For floats and pointers, gdb is asked for each type, with samples, and
refuses what it would at the hit.
"""

from __future__ import annotations

import gdb

from .. import arithmetic, numbers
from ..records import RECORDS
from .operands import (
    Code,
    Operand,
    computed,
    is_float,
    is_integer,
    number,
    require,
    wrap,
)


def calculate(sign: str, left: Operand, right: Operand, language: str) -> Operand:
    if not (is_integer(left.bare) and is_integer(right.bare)):
        kind = arithmetic.calculate(sign, _sample(left), _sample(right), language).type
        if _is_pointer(left) or _is_pointer(right):
            return computed(kind, _with_pointer(sign, left, right))
        require(sign != "%")
        return computed(kind, [sign, *_as_floats(left, right)])
    rule = arithmetic.binary_rule(sign, left.type, right.type, language)
    first, second = _operands(rule, left, right)
    if sign in arithmetic.SHIFTS:
        second = ["below", second, number(rule.shift_limit)]
    return _result(rule, ["quotient" if sign == "/" else sign, first, second])


def compare(sign: str, left: Operand, right: Operand, language: str) -> Code:
    arithmetic.compare(sign, _sample(left), _sample(right), language)
    if _is_pointer(left) or _is_pointer(right):
        require(not is_float(left.bare) and not is_float(right.bare))
        return [sign, wrap(left.content(), 64), wrap(right.content(), 64)]
    if is_float(left.bare) or is_float(right.bare):
        return [sign, *_as_floats(left, right)]
    rule = arithmetic.binary_rule(sign, left.type, right.type, language)
    return [sign, *_operands(rule, left, right)]


def apply_sign(sign: str, value: Operand, language: str) -> Operand:
    content = value.content()
    code = content if sign == "+" else ["-", number(0 if sign == "-" else -1), content]
    if not is_integer(value.bare):
        require(is_float(value.bare) and sign != "~")
        return computed(value.type, content if sign == "+" else ["*", number(-1), content])
    if sign != "+" and content[0] == "number":
        code = number(-content[1] if sign == "-" else ~content[1])
    return _result(arithmetic.unary_rule(sign, value.type, language), code)


def cast(value: Operand, kind: gdb.Type) -> Operand:
    _sample(value).cast(kind)
    target, content = kind.strip_typedefs(), value.content()
    if _is_pointer(value) and target.code == gdb.TYPE_CODE_PTR:
        # Between a class and its base, the address can change.
        ends = [each.target().strip_typedefs().unqualified() for each in (value.bare, target)]
        require(ends[0] == ends[1] or not all(each.code in RECORDS for each in ends))
    if is_float(value.bare) and not is_float(target):
        require(target.code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR))
        # What does not fit is an error in C, and the nearest number in Rust.
        held = numbers.range_of(target)
        content = ["within", ["truncate", content], held.start, held.stop]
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


def _operands(rule: arithmetic.Rule, *values: Operand) -> list[Code]:
    # Only an unsigned type can change a value, since it is the widest.
    converts = rule.converts and not rule.result.is_signed
    return [
        computed(rule.result, x.content()).content()
        if converts and x.bare.is_signed
        else x.content()
        for x in values
    ]


def _result(rule: arithmetic.Rule, code: Code) -> Operand:
    """What must not wrap and does not fit is left to the interpreter."""
    held = numbers.range_of(rule.result)
    if rule.wraps or (code[0] == "number" and code[1] in held):
        return computed(rule.result, code)
    return Operand(rule.result, number=["within", code, held.start, held.stop])
