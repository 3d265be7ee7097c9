"""Value nodes: what an expression or a member stands for, from an address to a decoded shape."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from invivo.core.expressions import nodes
from invivo.core.values import Kind, Value
from invivo.domains.unreal import type_names
from invivo.targets.api.model import LayoutField

_ADDRESS = re.compile(r"0x[0-9a-fA-F]+")


@dataclass(frozen=True)
class Typed:
    """A C++ object that the target knows as `tree`. `points_to` is a pointer's value, if read."""

    type: str
    tree: nodes.Node
    address: int | None
    points_to: int | None = None

    def member(self, member: LayoutField) -> Typed:
        # Only the evaluator knows how to reach a bitfield, or what a reference refers to.
        is_plain = not member.bit_size and not member.type.endswith("&")
        address = self.address + (member.offset or 0) if self.address and is_plain else None
        return Typed(member.type, nodes.MemberAccess(self.tree, member.name), address)


@dataclass(frozen=True)
class Lazy:
    """A value that is decoded only if it is shown. An error in it does not affect its siblings."""

    type: str
    address: int | None
    decode: Callable[[], Awaitable[ValueNode]]


@dataclass(frozen=True)
class Number:
    """An integer, a boolean or an enumerator."""

    text: str
    number: int


@dataclass(frozen=True)
class Text:
    """A string or a name."""

    text: str


@dataclass(frozen=True)
class Null:
    """A null or stale pointer, or an unbound delegate."""

    text: str = "nullptr"


@dataclass(frozen=True)
class Pointer:
    """A pointer to an object."""

    address: int
    target: ValueNode


@dataclass(frozen=True)
class Record:
    """An object or a struct. Its first `always` members identify it, and are shown at any depth.

    `details` follow them if it is the outermost value. `through` has more members.
    """

    label: str
    members: Sequence[tuple[str, ValueNode]]
    always: int = 0
    details: Sequence[tuple[str, ValueNode]] = ()
    through: ValueNode | None = None


class Entry(NamedTuple):
    """An element of a container. Only a map's has a `key`."""

    key: ValueNode | None
    value: ValueNode


class Table(NamedTuple):
    """The hash table of a set or a map. `bucket(n)` lists the entries of one of its `size`."""

    size: int
    bucket: Callable[[int], Awaitable[list[Entry]]]


@dataclass(frozen=True)
class Items:
    """A container, whose entries are made on demand."""

    label: str
    total: int
    entry: Callable[[int], Entry]
    is_map: bool = False
    table: Table | None = None


Shape: TypeAlias = Number | Text | Null | Pointer | Record | Items
ValueNode: TypeAlias = Typed | Lazy | Shape


def integer(number: int) -> nodes.Node:
    return nodes.Constant(number, "long long" if number < 1 << 63 else "unsigned long long")


def pointer(address: int, to: str = "void") -> nodes.Node:
    name, levels = type_names.bare(to), 1
    while (inner := type_names.pointee(name)) is not None:
        name, levels = inner, levels + 1
    return nodes.Cast(nodes.TypeName(name, levels), integer(address))


def at(address: int, type_name: str) -> Typed:
    return Typed(type_name, nodes.Unary("*", pointer(address, type_name)), address)


def listed(label: str, values: Sequence[ValueNode]) -> Items:
    return Items(label, len(values), lambda index: Entry(None, values[index]))


def enumerator(number: int, constants: Sequence[tuple[str, int]]) -> Number:
    return Number(next((name for name, each in constants if each == number), str(number)), number)


def boolean(truth: bool) -> Number:
    return Number("true" if truth else "false", truth)


def typed(tree: nodes.Node, value: Value) -> Typed:
    """The node for a value from the target.

    A pointer's text is parsed, since it may be in a register, or on a stack that has changed.
    """
    found = _ADDRESS.match(value.text) if value.kind is Kind.POINTER else None
    points_to = 0 if value.kind is Kind.NULL else found and int(found[0], 16)
    return Typed(value.type, tree, value.address, points_to)
