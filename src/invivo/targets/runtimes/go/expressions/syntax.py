"""Parses Go's expressions, whose operators and their precedence are not C's."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from invivo.core.expressions import Expression
from invivo.core.expressions.cursor import TokenCursor
from invivo.core.expressions.lexer import Token, syntax_error
from invivo.formats.go_literals import unquoted
from invivo.targets.runtimes.go.expressions.arithmetic import BASIC_TYPES, Scalar

_TOKEN = re.compile(
    r"""
      (?P<space>[ \t]+)
    | (?P<position>(?<=[\w)\]]\.)\d+)
    | (?P<float>(?:\d[\d_]*\.(?!\.)[\d_]*|(?<![\w)\]])\.\d+|\d+(?=[eE]))
        (?:[eE][+-]?\d{1,3})?(?!\w))
    | (?P<integer>\d\w*)
    | (?P<name>[^\W\d]\w*|\$return(?![\w$]))
    | (?P<string>"(?:[^"\\\x00-\x1f]|\\.)*"|`[^`\x00-\x1f]*`)
    | (?P<rune>'(?:[^'\\\x00-\x1f]|\\.)+')
    | (?P<change>\+\+|--|<-|(?:<<|>>|&\^|[-+*/%&|^:])?=(?!=))
    | (?P<operator>->|\.\.|<<|>>|<=|>=|==|!=|&&|\|\||&\^|[-+*/%&|^!<>:.,()\[\]{}])
    """,
    re.VERBOSE,
)
_LEVELS = ("||", "&&", "== != < <= > >=", "+ - | ^", "* / % << >> & &^")
_PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS) for op in ops.split()}
_KEYWORDS = {"true": Scalar(True), "false": Scalar(False), "nil": Scalar(None)}
_TYPE = r"""(?:\*|\[\d*\]|map\[\w+\])*(?:interface ?\{\}|(?:"[\w./-]+"\.|\w+\.)?\w+)"""
_ASSERTED = re.compile(rf"\( *({_TYPE}) *\)")
_POINTER_CONVERSION = re.compile(rf"\((\*{_TYPE})\) *(?=\()")


class Literal(NamedTuple):
    """A constant."""

    value: Scalar


class Name(NamedTuple):
    """A variable, constant, function or package."""

    name: str


class Selector(NamedTuple):
    """`a.b`, or `a.0` for one of several results."""

    operand: Node
    name: str


class Assertion(NamedTuple):
    """`a.(T)`."""

    operand: Node
    type: str


class Index(NamedTuple):
    """`a[key]`."""

    operand: Node
    key: Node


class Slice(NamedTuple):
    """`a[low:high]`."""

    operand: Node
    low: Node | None
    high: Node | None


class Unary(NamedTuple):
    """A prefix operator."""

    operator: str
    operand: Node


class Binary(NamedTuple):
    """An infix operator."""

    operator: str
    left: Node
    right: Node


class Builtin(NamedTuple):
    """`len`, `cap`, or a conversion to a basic type or a pointer."""

    name: str
    operand: Node


class Call(NamedTuple):
    """A call of the program's own code."""

    function: Node
    arguments: tuple[Node, ...]


_Operation: TypeAlias = Unary | Binary | Builtin | Call
Node: TypeAlias = Literal | Name | Selector | Assertion | Index | Slice | _Operation


@lru_cache(maxsize=256)
def parse(source: str, may_call: bool = False) -> Node:
    return _Parser(Expression(source).text, may_call).whole()


def operands(node: Node) -> list[Node]:
    if isinstance(node, Call):
        return [node.function, *node.arguments]
    parts = () if isinstance(node, Literal) else node
    return [each for each in parts if isinstance(each, Node)]


def walk(node: Node) -> Iterator[Node]:
    yield node
    for each in operands(node):
        yield from walk(each)


def _tokens(source: str) -> Iterator[Token]:
    column = 0
    while column < len(source):
        found = _TOKEN.match(source, column)
        if found is None:
            if source[column] in "\r\n;":
                next_step = "Give each expression as its own item"
                raise syntax_error(source, column, "a second line", next_step)
            raise syntax_error(source, column, f"unexpected {source[column]!a}")
        if found.lastgroup == "change":
            problem = f"`{found[0]}` would change the target"
            raise syntax_error(source, column, problem, "Expressions only read")
        if found.lastgroup != "space":
            yield Token(found.lastgroup or "", found[0], column)
        column = found.end()
    yield Token("end", "", column)


def _constant(kind: str, text: str) -> Scalar:
    if kind == "integer":
        return Scalar(int(text, 8 if re.fullmatch(r"0[\d_]+", text) else 0))
    if kind == "float":
        return Scalar(Fraction(text.replace("_", "")))
    data = text[1:-1].encode() if text[0] == "`" else unquoted(text[1:-1])
    if kind == "string":
        return Scalar(data)
    (code,) = data if len(data) == 1 else map(ord, data.decode())
    return Scalar(code, is_rune=True)


class _Parser(TokenCursor):
    def __init__(self, source: str, may_call: bool) -> None:
        super().__init__(source, list(_tokens(source)))
        self._may_call = may_call

    def whole(self) -> Node:
        tree = self._binary()
        if self._next.kind != "end":
            raise self._unexpected()
        return tree

    def _type(self, pattern: re.Pattern[str]) -> str:
        """Take a type in parentheses, if one is next."""
        found = pattern.match(self._source, self._next.column)
        while found and self._next.column < found.end():
            self._take()
        return found[1] if found else ""

    def _binary(self, lowest: int = 0) -> Node:
        depth = self._depth
        self._deepen()
        tree = self._unary()
        while (level := _PRECEDENCE.get(self._next.text, -1)) >= lowest:
            self._deepen()
            tree = Binary(self._take().text, tree, self._binary(level + 1))
        self._depth = depth
        return tree

    def _unary(self) -> Node:
        if self._next.text in ("-", "+", "!", "^", "*", "&"):
            self._deepen()
            return Unary(self._take().text, self._unary())
        return self._postfix(self._primary())

    def _primary(self) -> Node:
        token = self._next
        if pointer := self._type(_POINTER_CONVERSION):
            self._expect("(")
            return Builtin(pointer, self._closed_by(")"))
        if self._accept("("):
            return self._closed_by(")")
        if token.kind in ("integer", "float", "string", "rune"):
            try:
                return Literal(_constant(token.kind, self._take().text))
            except ValueError:
                problem = f"bad {token.kind} literal"
                raise syntax_error(self._source, token.column, problem) from None
        if token.kind != "name":
            raise self._unexpected()
        name = self._take().text
        if (name in BASIC_TYPES or name in ("len", "cap")) and self._accept("("):
            return Builtin(name, self._closed_by(")"))
        return Literal(_KEYWORDS[name]) if name in _KEYWORDS else Name(name)

    def _closed_by(self, bracket: str) -> Node:
        tree = self._binary()
        self._expect(bracket)
        return tree

    def _postfix(self, tree: Node) -> Node:
        while self._next.text in (".", "->", "[", "("):
            self._deepen()
            if self._next.text == "(":
                tree = self._call(tree)
            elif self._take().text == "[":
                tree = self._subscript(tree)
            elif asserted := self._type(_ASSERTED):
                tree = Assertion(tree, asserted)
            elif self._next.kind in ("name", "position"):
                tree = Selector(tree, self._take().text)
            else:
                raise self._unexpected()
        return tree

    def _subscript(self, operand: Node) -> Node:
        low = None if self._next.text in (":", "..") else self._binary()
        if self._accept(":", ".."):
            return Slice(operand, low, None if self._accept("]") else self._closed_by("]"))
        assert low is not None
        self._expect("]")
        return Index(operand, low)

    def _call(self, function: Node) -> Node:
        if not self._may_call:
            last = self._tokens[self._at - 1]
            problem = f"calling `{last.text}` would run code in the target"
            next_step = "Read its fields, use len() or cap(), or `evaluate` with calls=true"
            raise syntax_error(self._source, last.column, problem, next_step)
        self._expect("(")
        arguments: list[Node] = []
        while not self._accept(")"):
            if arguments:
                self._expect(",")
            arguments.append(self._binary())
        return Call(function, tuple(arguments))
