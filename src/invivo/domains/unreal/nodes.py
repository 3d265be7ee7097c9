"""What an expression or a member can stand for, from a place in memory to a decoded shape."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from invivo.core.expressions import nodes
from invivo.domains.unreal import spelling
from invivo.targets.api.model import LayoutField


@dataclass(frozen=True)
class Typed:
    """What the target's evaluator knows by `tree`. `points_to` is set if that has been read."""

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
    """What is decoded only if it is shown, and then fails by itself."""

    type: str
    address: int | None
    decode: Callable[[], Awaitable[Thing]]


@dataclass(frozen=True)
class Number:
    text: str
    number: int


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Null:
    text: str = "nullptr"


@dataclass(frozen=True)
class Pointer:
    address: int
    target: Thing


@dataclass(frozen=True)
class Record:
    """The first `always` members say which one it is, so they are shown at any depth.

    `details` are shown after them where it is the outermost value. `through` has more members.
    """

    label: str
    members: Sequence[tuple[str, Thing]]
    always: int = 0
    details: Sequence[tuple[str, Thing]] = ()
    through: Thing | None = None


class Entry(NamedTuple):
    key: Thing | None
    value: Thing


@dataclass(frozen=True)
class Items:
    label: str
    total: int
    entry: Callable[[int], Entry]
    is_map: bool = False


Shape: TypeAlias = Number | Text | Null | Pointer | Record | Items
Thing: TypeAlias = Typed | Lazy | Shape


def integer(number: int) -> nodes.Node:
    return nodes.Constant(number, "long long" if number < 1 << 63 else "unsigned long long")


def pointer(address: int, to: str = "void") -> nodes.Node:
    name, levels = spelling.bare(to), 1
    while (inner := spelling.pointee(name)) is not None:
        name, levels = inner, levels + 1
    return nodes.Cast(nodes.TypeName(name, levels), integer(address))


def at(address: int, type_name: str) -> Typed:
    return Typed(type_name, nodes.Unary("*", pointer(address, type_name)), address)


def listed(label: str, things: Sequence[Thing]) -> Items:
    return Items(label, len(things), lambda index: Entry(None, things[index]))


def enumerator(number: int, constants: Sequence[tuple[str, int]]) -> Number:
    return Number(next((name for name, each in constants if each == number), str(number)), number)
