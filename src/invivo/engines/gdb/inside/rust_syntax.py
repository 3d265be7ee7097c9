"""Where Rust reads an expression's tree differently from C."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Callable, TypeVar

import gdb

from . import numbers
from .arithmetic import ARITHMETIC, SHIFTS
from .problems import Json

Operand = TypeVar("Operand")

_REALS = ("float", "double")
_INTEGERS = ("int", "unsigned int", "long long", "unsigned long long")


def regrouped(node: Json) -> Json:
    """Rust compares last, so `a & b == c` is `(a & b) == c`."""
    side = node.get("comparison_in")
    if not side:
        return node
    comparison, near = regrouped(node[side]), "right" if side == "left" else "left"
    return {**comparison, near: {**node, "comparison_in": "", side: comparison[near]}}


def operands(
    node: Json, evaluate: Callable[[Json], Operand], type_of: Callable[[Operand], gdb.Type]
) -> tuple[Operand, Operand]:
    """Those of a binary operator. A literal takes the type of the other, if it fits."""
    left, right = node["left"], node["right"]
    if node["operator"] in SHIFTS or _is_untyped(left) == _is_untyped(right):
        return evaluate(left), evaluate(right)
    if _is_untyped(right):
        first = evaluate(left)
        return first, evaluate(_adapted(right, type_of(first)))
    second = evaluate(right)
    return evaluate(_adapted(left, type_of(second))), second


def inverts_bits(kind: gdb.Type) -> bool:
    """Whether `!` on this type is C's `~`."""
    return kind.strip_typedefs().code == gdb.TYPE_CODE_INT


def _typing_parts(node: Json) -> tuple[str, ...]:
    """The operands that have the type of the result."""
    if node["node"] == "Unary" and node["operator"] in "-!~":
        return ("operand",)
    if node["node"] == "Binary" and node["operator"] in ARITHMETIC:
        return ("left",) if node["operator"] in SHIFTS else ("left", "right")
    return ()


def _leaves(node: Json) -> Iterator[Json]:
    parts = _typing_parts(node)
    for each in parts:
        yield from _leaves(node[each])
    if not parts:
        yield node


def _is_untyped(node: Json) -> bool:
    kinds = (*_REALS, *_INTEGERS)
    return all(each["node"] == "Constant" and each["type"] in kinds for each in _leaves(node))


def _adapted(node: Json, kind: gdb.Type) -> Json:
    kind = kind.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_INT:
        held = numbers.range_of(kind)
        fits = all(each["type"] in _INTEGERS and each["value"] in held for each in _leaves(node))
        # Rust would refuse `count > -1` for an unsigned `count`, so that goes by value.
        fits = fits and (kind.is_signed or node.get("operator") != "-" or node["node"] != "Unary")
    else:
        fits = kind.code == gdb.TYPE_CODE_FLT
    return _with_type(node, kind.name) if fits and kind.name else node


def _with_type(node: Json, name: str) -> Json:
    if parts := _typing_parts(node):
        return {**node, **{each: _with_type(node[each], name) for each in parts}}
    kind = {"name": name, "pointers": 0, "reference": False}
    return {"node": "Cast", "type": kind, "operand": node}
