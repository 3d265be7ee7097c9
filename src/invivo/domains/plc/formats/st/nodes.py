"""The syntax tree. `start` and `stop` count characters of the page."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from invivo.domains.plc.formats.st.lexer import Token
from invivo.domains.plc.formats.st.pages import Kind


@dataclass(slots=True)
class Node:
    start: int
    stop: int


@dataclass(slots=True)
class Literal(Node):
    token: Token


@dataclass(slots=True)
class Name(Node):
    """A global one is written `.name`."""

    token: Token
    is_global: bool = False


@dataclass(slots=True)
class MemberAccess(Node):
    """Also a bit, as in `flags.3`, and a value, as in `Colour#Red`."""

    base: Node
    token: Token


@dataclass(slots=True)
class Index(Node):
    base: Node
    indexes: list[Node]


@dataclass(slots=True)
class Dereference(Node):
    base: Node


class Argument(NamedTuple):
    name: Token | None
    value: Node | None
    is_output: bool = False


@dataclass(slots=True)
class Call(Node):
    base: Node
    arguments: list[Argument]


@dataclass(slots=True)
class Chain(Node):
    """Operands and their operators, unary ones too. Nothing is computed, so there is no order."""

    operands: list[Node]
    operators: set[str]


@dataclass(slots=True)
class Assignment(Node):
    target: Node
    operator: str
    value: Node


@dataclass(slots=True)
class Condition(Node):
    value: Node


@dataclass(slots=True)
class Case(Node):
    selector: Node
    labels: list[Node]


@dataclass(slots=True)
class ArrayValue(Node):
    """Each item has its count, if it is repeated."""

    items: list[tuple[Node | None, Node | None]]


@dataclass(slots=True)
class StructValue(Node):
    fields: list[Argument]


class Form(Enum):
    NAMED = auto()
    STRING = auto()
    SUBRANGE = auto()
    ARRAY = auto()
    POINTER = auto()
    REFERENCE = auto()
    ENUM = auto()
    STRUCT = auto()
    UNION = auto()


@dataclass(slots=True)
class Type(Node):
    """`bounds` has a string's length, or the two ends of each range; an open one has none."""

    form: Form
    path: list[Token] = field(default_factory=list)
    base: "Type | None" = None
    bounds: list[list[Node]] = field(default_factory=list)
    variables: "list[Variable]" = field(default_factory=list)


@dataclass(slots=True)
class Variable(Node):
    """`arguments` are those for FB_init, a list for each instance. An enum's value has no type."""

    name: Token
    type: Type | None = None
    initial: Node | None = None
    address: str = ""
    arguments: list[list[Argument]] = field(default_factory=list)


@dataclass(slots=True)
class Block(Node):
    keyword: str
    qualifiers: list[str] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)


@dataclass(slots=True)
class Unit(Node):
    """One object. `code` has its statements in a row, whatever they were nested in, and `type` is
    what it returns or defines. An open one may have more names than were parsed."""

    kind: Kind
    name: Token | None = None
    modifiers: list[str] = field(default_factory=list)
    extends: list[Type] = field(default_factory=list)
    implements: list[Type] = field(default_factory=list)
    type: Type | None = None
    initial: Node | None = None
    blocks: list[Block] = field(default_factory=list)
    code: list[Node] = field(default_factory=list)
    members: "list[Unit]" = field(default_factory=list)
    namespace: str = ""
    is_open: bool = False


class Problem(NamedTuple):
    offset: int
    message: str
    code: str = "syntax"


class Tree(NamedTuple):
    """`asides` are the comments and pragmas. `exports` are the names that a file lists apart from
    their declarations, and `skipped` what is in it but is no Structured Text."""

    units: list[Unit]
    problems: list[Problem]
    asides: list[Token]
    exports: list[Token]
    skipped: list[str]
