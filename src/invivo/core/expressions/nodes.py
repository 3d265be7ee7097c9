"""The syntax tree."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias


class TypeName(NamedTuple):
    name: str
    pointers: int = 0
    reference: bool = False


class Constant(NamedTuple):
    """`type` is the C type that the spelling implies, or `string` or `null`."""

    value: int | float | str
    type: str


class Name(NamedTuple):
    """`scope` is the module or source file in `scope!name`."""

    name: str
    scope: str = ""


class MemberAccess(NamedTuple):
    """Both `a.b` and `a->b`."""

    operand: Node
    name: str


class Index(NamedTuple):
    operand: Node
    key: Node


class Range(NamedTuple):
    """`a[start..end]`, without `end`."""

    operand: Node
    start: Node
    end: Node


class Unary(NamedTuple):
    operator: str
    operand: Node


class Binary(NamedTuple):
    operator: str
    left: Node
    right: Node


class Conditional(NamedTuple):
    condition: Node
    then: Node
    otherwise: Node


class Cast(NamedTuple):
    type: TypeName
    operand: Node


class SizeOf(NamedTuple):
    operand: Node | TypeName


class Query(NamedTuple):
    """A listed call such as `v.size()`, answered from memory. The receiver comes first."""

    name: str
    arguments: tuple[Node, ...]


class Intrinsic(NamedTuple):
    """Only in a natvis rule: a call of an expression that another rule has named."""

    name: str
    receiver: Node | None
    arguments: tuple[Node, ...]


_Operation: TypeAlias = Unary | Binary | Conditional | Cast | SizeOf | Query | Intrinsic
Node: TypeAlias = Constant | Name | MemberAccess | Index | Range | _Operation


def walk(node: object) -> Iterator[object]:
    """A node and all below it."""
    yield node
    for part in node if isinstance(node, tuple) else ():
        if isinstance(part, tuple):
            yield from walk(part)


def to_data(node: Any) -> Any:
    """A tree as JSON data, for an evaluator in another process."""
    if hasattr(node, "_asdict"):
        fields = {name: to_data(value) for name, value in node._asdict().items()}
        return {"node": type(node).__name__, **fields}
    return [to_data(each) for each in node] if isinstance(node, tuple) else node
