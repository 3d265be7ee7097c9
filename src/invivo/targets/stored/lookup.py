"""Answers an expression from stored variables, where it is only a path into one of them."""

import dataclasses
from collections.abc import Sequence

from invivo.core.expressions import nodes
from invivo.core.values import Kind, Status, Value


def look_up(tree: nodes.Node, variables: Sequence[Value]) -> Value | None:
    if isinstance(tree, nodes.Name):
        return next((each for each in variables if each.name == tree.name and not tree.scope), None)
    if not isinstance(tree, nodes.Member | nodes.Index | nodes.Unary):
        return None
    whole = look_up(tree.operand, variables)
    if whole is None or whole.status is not Status.OK:
        return whole
    match tree:
        case nodes.Unary("*") if whole.kind is Kind.POINTER:
            return next(iter(whole.children), None)
        case nodes.Member(name=name):
            return next((each for each in _parts(whole) if each.name == name), None)
        case nodes.Index(key=nodes.Constant(value=key)):
            return next((each for each in _parts(whole) if _has_key(each, key)), None)
    return None


def page(value: Value, offset: int, limit: int) -> Value:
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
    return value.children


def _has_key(item: Value, key: object) -> bool:
    if item.key is None:
        return item.name == f"[{key}]"
    whole = item.key.next_offset is None
    return (
        whole and item.key.text == str(key) and isinstance(key, str) == (item.key.kind is Kind.TEXT)
    )
