"""The syntax tree of a method's body. Operators, assignment and flow control are all calls."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

# What `Call.library` holds when it is no library's position.
NO_CALL, METHOD, DLL = -1, -2, -3
# The root of a chain that starts with a call's result.
NO_VARIABLE = 0x0500FFFE
# The flags of a call.
UNFOLDED, FOLD_MARKER, OF_BASE, DISABLED, UNPARSED = 0x01, 0x08, 0x10, 0x20, 0x40
# Commands of the core library.
IF, IF_TRUE, SWITCH, NEGATE, ASSIGN = 0, 1, 2, 21, 52
# Of blocks, and of expressions in them. The deepest in real projects is about 20.
MAX_DEPTH = 60


@dataclass(frozen=True, slots=True)
class Omitted:
    """An argument that is left out."""


@dataclass(frozen=True, slots=True)
class Number:
    """A number."""

    value: float


@dataclass(frozen=True, slots=True)
class Truth:
    """真 or 假."""

    value: bool


@dataclass(frozen=True, slots=True)
class Date:
    """A date, in days since `printing.EPOCH`."""

    days: float


@dataclass(frozen=True, slots=True)
class String:
    """A text."""

    value: str


@dataclass(frozen=True, slots=True)
class UserConstant:
    """A constant of the project."""

    id: int


@dataclass(frozen=True, slots=True)
class LibraryConstant:
    """A constant of a library. Positions count from 0."""

    library: int
    number: int


@dataclass(frozen=True, slots=True)
class EnumValue:
    """A value of a library's enumeration. Positions count from 0."""

    library: int
    type: int
    member: int


@dataclass(frozen=True, slots=True)
class MethodAddress:
    """`&method`."""

    id: int


@dataclass(frozen=True, slots=True)
class Items:
    """An array literal, `{ 1, 2 }`."""

    items: tuple["Expression", ...]


@dataclass(frozen=True, slots=True)
class MemberAccess:
    """`.member` of the type `owner`. `member` is an id, or a position from 1 in a library type."""

    member: int
    owner: int


@dataclass(frozen=True, slots=True)
class Subscript:
    """`[value]`."""

    value: "Expression"


@dataclass(frozen=True, slots=True)
class Chain:
    """A variable, form or control, and the way to a part of it."""

    root: int
    steps: tuple[MemberAccess | Subscript, ...] = ()


@dataclass(frozen=True, slots=True)
class Call:
    """A call of `number`, which is a command's position in its library, or an id.

    `text` is source that was stored without being compiled. A blank line, or one with only a
    comment, calls nothing.
    """

    library: int = NO_CALL
    number: int = 0
    arguments: tuple["Expression", ...] = ()
    receiver: Chain | None = None
    flags: int = 0
    text: str | None = None
    comment: str | None = None


@dataclass(frozen=True, slots=True)
class Branch:
    """The condition of a block, with its body."""

    head: Call
    body: tuple["Statement", ...]


@dataclass(frozen=True, slots=True)
class If:
    """如果, or without `otherwise` 如果真."""

    branch: Branch
    otherwise: tuple["Statement", ...] | None


@dataclass(frozen=True, slots=True)
class Switch:
    """判断, with its cases and its default."""

    cases: tuple[Branch, ...]
    otherwise: tuple["Statement", ...]


@dataclass(frozen=True, slots=True)
class Loop:
    """A loop, with the call of its closing line."""

    branch: Branch
    tail: Call


@dataclass(frozen=True, slots=True)
class Stray:
    """Bytes between two statements, which the IDE leaves now and then."""

    data: bytes


Literal: TypeAlias = Omitted | Number | Truth | Date | String
Expression: TypeAlias = (
    Literal | UserConstant | LibraryConstant | EnumValue | MethodAddress | Items | Chain | Call
)
Statement: TypeAlias = Call | If | Switch | Loop | Stray
Block: TypeAlias = tuple[Statement, ...]


def heads(block: Iterable[Statement]) -> Iterator[Call]:
    """The call of each line that has one, from top to bottom."""
    for statement in block:
        match statement:
            case Call():
                yield statement
            case If(branch, otherwise):
                yield from heads((branch.head, *branch.body, *(otherwise or ())))
            case Switch(cases, otherwise):
                for case in cases:
                    yield from heads((case.head, *case.body))
                yield from heads(otherwise)
            case Loop(branch, tail):
                yield from heads((branch.head, *branch.body, tail))


def walk(expression: Expression) -> Iterator[Expression]:
    """An expression and all those in it, in the order of the code."""
    waiting = [expression]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, Call):
            waiting += reversed(node.arguments)
            if node.receiver:
                waiting.append(node.receiver)
        elif isinstance(node, Chain):
            waiting += (x.value for x in reversed(node.steps) if isinstance(x, Subscript))
        elif isinstance(node, Items):
            waiting += reversed(node.items)
