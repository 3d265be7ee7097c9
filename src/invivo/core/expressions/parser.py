"""Parses an expression by precedence climbing."""

import re
from functools import cached_property

from invivo.core.expressions import nodes
from invivo.core.expressions.cursor import TokenCursor
from invivo.core.expressions.lexer import OwnToken, Token, syntax_error, tokenize, too_large
from invivo.core.expressions.nodes import Constant, Node, TypeName
from invivo.core.text import count

MAX_LENGTH = 2000

_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS) for op in ops.split()}
_BITWISE = ("&", "^", "|")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_KEYWORDS = {
    "true": Constant(1, "bool"),
    "false": Constant(0, "bool"),
    **dict.fromkeys(("nullptr", "NULL", "null"), Constant(0, "null")),
}
# The listed calls: spelling -> (query, number of arguments).
_METHODS = {
    **dict.fromkeys(("size", "len", "length"), ("size", 0)),
    **dict.fromkeys(("empty", "is_empty", "isEmpty"), ("empty", 0)),
    "front": ("front", 0),
    "back": ("back", 0),
    "get": ("get", 0),
    "equals": ("equals", 1),
    "c_str": ("c_str", 0),
    "at": ("at", 1),
    **dict.fromkeys(("contains", "containsKey"), ("contains", 1)),
}
_FUNCTIONS = {"len": ("size", 1), "strlen": ("strlen", 1), "strcmp": ("strcmp", 2)}
_LISTED = ", ".join([*(f".{name}()" for name in _METHODS), *(f"{name}()" for name in _FUNCTIONS)])
_CASTS = {"static_cast", "reinterpret_cast", "const_cast"}
_QUALIFIERS = {"const", "volatile", "mut"}
_TAGS = {"struct", "class", "union", "enum"}
_MODIFIERS = {"short", "long", "signed", "unsigned"}
_BUILT_IN = {"void", "bool", "char", "int", "float", "double", "__int64", "__int128", *_MODIFIERS}
_SURELY_A_TYPE = re.compile(r"\w+_t|[iu](?:8|16|32|64|128|size)|f32|f64|\$T\d+")
_IN_TEMPLATES = {"::", ",", "*", "&", "-", "[", "]", "(", ")"}


class Expression:
    """An expression in any target's syntax. `tree` parses it in this one, or raises."""

    def __init__(self, source: str, tree: Node | None = None, may_call: bool = False) -> None:
        if len(source) > MAX_LENGTH:
            raise too_large(source, f"has more than {MAX_LENGTH} characters")
        self.text = source.strip()
        self.may_call = may_call
        if tree is not None:
            self.tree = tree

    @cached_property
    def tree(self) -> Node:
        return Parser(self.text, may_call=self.may_call).whole()


def parse(source: str) -> Expression:
    return Expression(source, Expression(source).tree)


def parse_rule(source: str) -> Node:
    """Parse an expression of a natvis file, which may have `$T1`, intrinsics and commas."""
    return Parser(Expression(source).text, is_rule=True).whole()


def _from_memory(name: str, receiver: tuple[Node, ...], arguments: tuple[Node, ...]) -> Node | None:
    """The tree of a listed call, or None if it has the wrong number of arguments."""
    if name == "get" and len(arguments) == 1:
        # Java's `get(key)` is a subscript.
        return nodes.Index(receiver[0], arguments[0])
    query, wanted = (_METHODS if receiver else _FUNCTIONS)[name]
    if len(arguments) != wanted:
        return None
    if name == "equals":
        return nodes.Binary("==", receiver[0], arguments[0])
    return nodes.Query(query, (*receiver, *arguments))


class Parser(TokenCursor):
    """Parses one expression. A subclass can add its language's operators, types and tokens."""

    precedence = _PRECEDENCE
    built_in_types = _BUILT_IN
    own_token: OwnToken | None = None

    def __init__(self, source: str, is_rule: bool = False, may_call: bool = False) -> None:
        super().__init__(source, tokenize(source, is_rule, self.own_token))
        self._may_call = may_call
        self._is_rule = is_rule

    def whole(self) -> Node:
        tree = self._conditional()
        while self._is_rule and self._accept(","):
            self._deepen()
            tree = nodes.Binary(",", tree, self._conditional())
        if self._next.kind != "end":
            raise self._unexpected()
        return tree

    def _conditional(self) -> Node:
        depth = self._depth
        self._deepen()
        tree = self._binary(0)[0]
        if self._accept("?"):
            then = self._conditional()
            self._expect(":")
            tree = nodes.Conditional(tree, then, self._conditional())
        self._depth = depth
        return tree

    def _binary(self, lowest: int) -> tuple[Node, bool]:
        """The tree, and whether Rust would take it for a comparison."""
        depth = self._depth
        tree, compares = self._unary(), False
        while self._accept("as"):
            self._deepen()
            tree = nodes.Cast(self._rust_type(), tree)
        while (level := self.precedence.get(self._next.text, -1)) >= lowest:
            self._deepen()
            sign = self._take().text
            right, right_compares = self._binary(level + 1)
            side = "left" if compares else "right" if right_compares else ""
            tree = nodes.Binary(sign, tree, right, side if sign in _BITWISE else "")
            compares = sign in _COMPARISONS or bool(tree.comparison_in)
        self._depth = depth
        return tree, compares

    def _unary(self) -> Node:
        if self._next.text in ("-", "+", "!", "~", "*", "&"):
            self._deepen()
            return nodes.Unary(self._take().text, self._unary())
        if self._accept("sizeof"):
            self._deepen()
            return nodes.SizeOf(self._bracketed_type(before_operand=False) or self._unary())
        if cast := self._bracketed_type(before_operand=True):
            self._deepen()
            return nodes.Cast(cast, self._unary())
        return self._postfix(self._primary())

    def _primary(self) -> Node:
        token = self._next
        if constant := token.constant or _KEYWORDS.get(token.text):
            self._take()
            return nodes.Cast(TypeName(token.rust_type), constant) if token.rust_type else constant
        if self._accept("("):
            return self._closed_by(")")
        if self._accept(*_CASTS):
            self._expect("<")
            if (cast := self._type()) is None:
                raise self._unexpected()
            self._expect(">")
            self._expect("(")
            return nodes.Cast(cast, self._closed_by(")"))
        scope = self._take().text[:-1].strip("`") if token.kind == "scope" else ""
        if (name := self._qualified_name(is_type=False)) is None:
            raise self._unexpected()
        if self._next.text == "(":
            return self._query(_FUNCTIONS, name, token.column, ())
        return nodes.Name(name, scope)

    def _closed_by(self, bracket: str) -> Node:
        tree = self._conditional()
        self._expect(bracket)
        return tree

    def _postfix(self, tree: Node) -> Node:
        while self._next.text in (".", "->", "["):
            self._deepen()
            if self._take().text == "[":
                key = self._conditional()
                if self._accept("..", ":"):
                    tree = nodes.Range(tree, key, self._closed_by("]"))
                else:
                    self._expect("]")
                    tree = nodes.Index(tree, key)
                continue
            token = self._next
            name = self._take().text if token.kind == "integer" else self._qualified_name(False)
            if name is None:
                raise self._unexpected()
            if self._next.text == "(":
                tree = self._query(_METHODS, name, token.column, (tree,))
            else:
                tree = nodes.MemberAccess(tree, name)
        return tree

    def _query(
        self, listed: dict[str, tuple[str, int]], name: str, column: int, receiver: tuple[Node, ...]
    ) -> Node:
        if self._is_rule:
            return nodes.Intrinsic(name, next(iter(receiver), None), self._any_arguments())
        if name not in listed and not self._may_call:
            problem = f"calling `{name}` would run code in the target"
            next_step = f"Read its fields, use {_LISTED}, or `evaluate` with calls=true"
            raise syntax_error(self._source, column, problem, next_step)
        arguments = self._any_arguments()
        query = _from_memory(name, receiver, arguments) if name in listed else None
        if self._may_call:
            return nodes.Call(name, next(iter(receiver), None), arguments, query)
        if query is None:
            problem = f"`{name}` takes {count(listed[name][1], 'argument')}"
            raise syntax_error(self._source, column, problem)
        return query

    def _any_arguments(self) -> tuple[Node, ...]:
        self._expect("(")
        arguments: list[Node] = []
        while not self._accept(")"):
            if arguments:
                self._expect(",")
            arguments.append(self._conditional())
        return tuple(arguments)

    def _qualified_name(self, is_type: bool) -> str | None:
        name = "::" if self._accept("::") else ""
        while True:
            if self._next.kind not in ("name", "quoted"):
                return None
            name += self._take().text.strip("`") + self._template_arguments(is_type)
            if not self._accept("::"):
                return name
            name += "::"

    def _template_arguments(self, is_type: bool) -> str:
        """`<...>` as written. Outside a type it is a comparison, unless `::` follows."""
        if self._next.text != "<":
            return ""
        depth = 0
        for at in range(self._at, len(self._tokens)):
            token = self._tokens[at]
            if token.text in ("<", ">", ">>"):
                depth += token.text.count("<") - token.text.count(">")
            elif token.kind not in ("name", "integer") and token.text not in _IN_TEMPLATES:
                return ""
            if depth > 0:
                continue
            if not is_type and self._tokens[at + 1].text != "::":
                return ""
            start, self._at = self._next.column, at + 1
            if depth < 0:
                # The second half of `>>` closes the cast around this type.
                self._at = at
                self._tokens[at] = Token("operator", ">", token.column + 1)
            return self._source[start : token.column + len(token.text) + depth]
        return ""

    def _type(self) -> TypeName | None:
        while self._accept(*_QUALIFIERS, *_TAGS):
            pass
        words = []
        while self._next.text in _BUILT_IN:
            words.append(self._take().text)
        module = self._take().text.replace("`", "") if self._next.kind == "scope" else ""
        name = " ".join(words) or self._qualified_name(is_type=True)
        if name is None:
            return None
        return TypeName(module + name, self._pointers(), self._accept("&"))

    def _pointers(self) -> int:
        """Skip stars and qualifiers, and count the stars."""
        start = self._at
        while self._accept("*", *_QUALIFIERS):
            pass
        return [each.text for each in self._tokens[start : self._at]].count("*")

    def _rust_type(self) -> TypeName:
        pointers = self._pointers()
        primitive = _SURELY_A_TYPE.fullmatch(self._next.text)
        name = self._take().text if primitive else self._qualified_name(is_type=True)
        if name is None:
            raise self._unexpected()
        return TypeName(name, pointers)

    def _bracketed_type(self, before_operand: bool) -> TypeName | None:
        """`(type)`, decided by form alone, since the parser knows no target's types.

        `(a) * b` is a product unless `a` can only be a type; `(a)(*b)` is always a cast.
        """
        start, tokens = self._at, self._tokens.copy()
        if self._accept("("):
            first = self._next.text
            found = self._type()
            if found and self._accept(")"):
                certain = (
                    found.pointers
                    or found.reference
                    or found.name.endswith(">")
                    or first in self.built_in_types | _TAGS | _QUALIFIERS
                    or _SURELY_A_TYPE.fullmatch(found.name)
                )
                if self._starts_an_operand(bool(certain)) if before_operand else certain:
                    return found
        self._at, self._tokens = start, tokens
        return None

    def _starts_an_operand(self, after_a_type: bool) -> bool:
        token = self._next
        if token.kind not in ("operator", "end"):
            return token.text != "as"
        either = ("-", "+", "*", "&", "::")
        return token.text in ("(", "!", "~") or (after_a_type and token.text in either)
