"""The syntax tree."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias


class TypeName(NamedTuple):
    """A type in a cast or `sizeof`."""

    name: str
    pointers: int = 0
    reference: bool = False


class Constant(NamedTuple):
    """A literal. `type` is the C type that its text implies, or `string` or `null`.

    `type_on_windows` is set where that is another, because a `long` has only 32 bits.
    """

    value: int | float | str
    type: str
    type_on_windows: str = ""


class Name(NamedTuple):
    """An identifier. `scope` is the module or source file in `scope!name`."""

    name: str
    scope: str = ""


class MemberAccess(NamedTuple):
    """A member access: `a.b` or `a->b`."""

    operand: Node
    name: str


class Index(NamedTuple):
    """A subscript: `a[key]`."""

    operand: Node
    key: Node


class Range(NamedTuple):
    """A slice: `a[start..end]`, which excludes `end`."""

    operand: Node
    start: Node
    end: Node


class Unary(NamedTuple):
    """A prefix operator."""

    operator: str
    operand: Node


class Binary(NamedTuple):
    """An infix operator.

    The tree has C's precedence, but Rust compares after `&`, `^` and `|`. For those,
    `comparison_in` is `left` or `right` if that operand has a comparison outside any brackets.
    """

    operator: str
    left: Node
    right: Node
    comparison_in: str = ""


class Conditional(NamedTuple):
    """`condition ? then : otherwise`."""

    condition: Node
    then: Node
    otherwise: Node


class Cast(NamedTuple):
    """A cast, in the syntax of C, C++ or Rust."""

    type: TypeName
    operand: Node


class SizeOf(NamedTuple):
    """`sizeof` of a type or an expression."""

    operand: Node | TypeName


class Query(NamedTuple):
    """A listed call such as `v.size()`, answered from memory. The receiver comes first."""

    name: str
    arguments: tuple[Node, ...]


class Call(NamedTuple):
    """A call of the target's own function or method.

    `listed` is the same call as it is answered from memory, if it is a listed one. That comes
    first where it applies, since a compiler leaves out the methods that a program never calls.
    """

    name: str
    receiver: Node | None
    arguments: tuple[Node, ...]
    listed: Node | None = None


class Intrinsic(NamedTuple):
    """A call, in a natvis rule, of an expression that another rule has named."""

    name: str
    receiver: Node | None
    arguments: tuple[Node, ...]


_Operation: TypeAlias = Unary | Binary | Conditional | Cast | SizeOf | Query | Call | Intrinsic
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
