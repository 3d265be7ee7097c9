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
LOOPS = (3, 5, 7, 9)
# Of blocks, and of expressions in them. The deepest in real projects is about 20.
MAX_DEPTH = 60


@dataclass(frozen=True, slots=True)
class Omitted:
    pass


@dataclass(frozen=True, slots=True)
class Number:
    value: float


@dataclass(frozen=True, slots=True)
class Truth:
    value: bool


@dataclass(frozen=True, slots=True)
class Date:
    days: float


@dataclass(frozen=True, slots=True)
class String:
    value: str


@dataclass(frozen=True, slots=True)
class UserConstant:
    id: int


@dataclass(frozen=True, slots=True)
class LibraryConstant:
    """Positions count from 0, here and in `EnumValue`."""

    library: int
    number: int


@dataclass(frozen=True, slots=True)
class EnumValue:
    library: int
    type: int
    member: int


@dataclass(frozen=True, slots=True)
class MethodAddress:
    id: int


@dataclass(frozen=True, slots=True)
class Items:
    items: tuple["Expression", ...]


@dataclass(frozen=True, slots=True)
class MemberAccess:
    """`member` is an id, or a position from 1 in a library type. `owner` is a type."""

    member: int
    owner: int


@dataclass(frozen=True, slots=True)
class Subscript:
    value: "Expression"


@dataclass(frozen=True, slots=True)
class Chain:
    """A variable, form or control, and the way to a part of it."""

    root: int
    steps: tuple[MemberAccess | Subscript, ...] = ()


@dataclass(frozen=True, slots=True)
class Call:
    """`number` is a command's position in its library, or an id. `text` is source that was stored
    without being compiled. A blank line, or one with only a comment, calls nothing."""

    library: int = NO_CALL
    number: int = 0
    arguments: tuple["Expression", ...] = ()
    receiver: Chain | None = None
    flags: int = 0
    text: str | None = None
    comment: str | None = None


@dataclass(frozen=True, slots=True)
class Branch:
    head: Call
    body: tuple["Statement", ...]


@dataclass(frozen=True, slots=True)
class If:
    """Without `otherwise` it is 如果真."""

    branch: Branch
    otherwise: tuple["Statement", ...] | None


@dataclass(frozen=True, slots=True)
class Switch:
    cases: tuple[Branch, ...]
    otherwise: tuple["Statement", ...]


@dataclass(frozen=True, slots=True)
class Loop:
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
    """It and all the expressions in it, in the order of the code."""
    waiting = [expression]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, Call):
            waiting += reversed(node.arguments)
            waiting += [node.receiver] if node.receiver else []
        elif isinstance(node, Chain):
            waiting += (x.value for x in reversed(node.steps) if isinstance(x, Subscript))
        elif isinstance(node, Items):
            waiting += reversed(node.items)
