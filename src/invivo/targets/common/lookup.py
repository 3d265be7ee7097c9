"""Evaluates an expression that is only a path into variables that were read before."""

import dataclasses
from collections.abc import Sequence

from invivo.core.errors import InvivoError
from invivo.core.expressions import Expression, nodes
from invivo.core.values import Kind, Limits, Status, Value


def look_up(expression: Expression, variables: Sequence[Value]) -> Value | None:
    try:
        tree = expression.tree
    except InvivoError:
        # It may be good Python, but it is no path.
        return None
    return _follow(tree, variables)


def _follow(tree: nodes.Node, variables: Sequence[Value]) -> Value | None:
    if isinstance(tree, nodes.Name):
        return next((each for each in variables if each.name == tree.name and not tree.scope), None)
    if not isinstance(tree, nodes.MemberAccess | nodes.Index | nodes.Unary):
        return None
    whole = _follow(tree.operand, variables)
    if whole is None or whole.status is not Status.OK:
        return whole
    match tree:
        case nodes.Unary("*") if whole.kind is Kind.POINTER:
            return next(iter(whole.children), None)
        case nodes.MemberAccess(name=name):
            return next((each for each in _parts(whole) if each.name == name), None)
        case nodes.Index(key=nodes.Constant(value=key, type=kind)):
            # In Python, `'a'` is a string.
            keys = [key, chr(int(key))] if kind == "char" else [key]
            return next((x for x in _parts(whole) for each in keys if _has_key(x, each)), None)
    return None


def answers(
    expressions: Sequence[Expression], found: Sequence[Value | None], limits: Limits, lack: str
) -> tuple[Value, ...]:
    """Page the value found for each expression. `lack` is the note where none was found."""
    missing = Value(status=Status.UNSUPPORTED, note=lack)
    return tuple(
        dataclasses.replace(_page(value or missing, limits.offset, limits.items), name=each.text)
        for value, each in zip(found, expressions, strict=True)
    )


def _page(value: Value, offset: int, limit: int) -> Value:
    """Part of a stored container."""
    if value.kind not in (Kind.RECORD, Kind.SEQUENCE, Kind.MAP):
        return value
    children = value.children[offset : offset + limit]
    more = offset + len(children) < len(value.children)
    next_offset = offset + len(children) if more else value.next_offset
    return dataclasses.replace(value, children=children, offset=offset, next_offset=next_offset)


def _parts(value: Value) -> Sequence[Value]:
    while value.kind is Kind.POINTER and value.children:
        value = value.children[0]
    return [dataclasses.replace(x, freed=True) if value.freed else x for x in value.children]


def _has_key(item: Value, key: object) -> bool:
    if item.key is None:
        return item.name == f"[{key}]"
    if item.key.next_offset is not None:
        return False
    return item.key.text == str(key) and isinstance(key, str) == (item.key.kind is Kind.TEXT)
