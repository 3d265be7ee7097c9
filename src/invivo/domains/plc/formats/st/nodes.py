"""The syntax tree. `start` and `stop` count characters of the page."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from invivo.domains.plc.formats.st.lexer import Token
from invivo.domains.plc.formats.st.pages import Kind


@dataclass(slots=True)
class Node:
    """A range of the page's text."""

    start: int
    stop: int


@dataclass(slots=True)
class Literal(Node):
    """A number, a string, a truth value, a typed literal or an address."""

    token: Token


@dataclass(slots=True)
class Name(Node):
    """A name on its own. A global one is written `.name`."""

    token: Token
    is_global: bool = False


@dataclass(slots=True)
class MemberAccess(Node):
    """`base.member`; also a bit, as in `flags.3`, and a value, as in `Colour#Red`."""

    base: Node
    token: Token


@dataclass(slots=True)
class Index(Node):
    """`base[i, j]`."""

    base: Node
    indexes: list[Node]


@dataclass(slots=True)
class Dereference(Node):
    """`base^`."""

    base: Node


class Argument(NamedTuple):
    """`value`, `name := value`, or the output `name => value`."""

    name: Token | None
    value: Node | None
    is_output: bool = False


@dataclass(slots=True)
class Call(Node):
    """`base(arguments)`."""

    base: Node
    arguments: list[Argument]


@dataclass(slots=True)
class Chain(Node):
    """Operands and their operators, unary ones too. Nothing is computed, so there is no order."""

    operands: list[Node]
    operators: set[str]


@dataclass(slots=True)
class Assignment(Node):
    """`target := value`, or with `?=`, `S=`, `R=` or `REF=`."""

    target: Node
    operator: str
    value: Node


@dataclass(slots=True)
class Condition(Node):
    """The condition of IF, ELSIF, WHILE or UNTIL."""

    value: Node


@dataclass(slots=True)
class Case(Node):
    """The selector of a CASE, with the labels of all its branches."""

    selector: Node
    labels: list[Node]


@dataclass(slots=True)
class ArrayValue(Node):
    """An array's initial value. Each item has its count, if it is repeated."""

    items: list[tuple[Node | None, Node | None]]


@dataclass(slots=True)
class StructValue(Node):
    """A structure's initial value."""

    fields: list[Argument]


class Form(Enum):
    """The kind of a `Type`."""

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
    """A type. `bounds` has a string's length, or the two ends of each range (none if open)."""

    form: Form
    path: list[Token] = field(default_factory=list)
    base: "Type | None" = None
    bounds: list[list[Node]] = field(default_factory=list)
    variables: "list[Variable]" = field(default_factory=list)


@dataclass(slots=True)
class Variable(Node):
    """A variable, or with no type an enum's value. `arguments` go to FB_init, for each instance."""

    name: Token
    type: Type | None = None
    initial: Node | None = None
    address: str = ""
    arguments: list[list[Argument]] = field(default_factory=list)


@dataclass(slots=True)
class Block(Node):
    """A block of variables, such as VAR_INPUT … END_VAR."""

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
    """A diagnostic at an offset of the page."""

    offset: int
    message: str
    code: str = "syntax"


class Tree(NamedTuple):
    """A parsed page. `asides` are the comments and pragmas.

    `exports` are the names that a file lists apart from their declarations, and `skipped` what is
    in it but is no Structured Text.
    """

    units: list[Unit]
    problems: list[Problem]
    asides: list[Token]
    exports: list[Token]
    skipped: list[str]
