"""Compiles one line of code. Bad syntax raises an error, and bad names are reported as problems."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple, TypeVar

from invivo.domains.epl.formats.project import tree as t
from invivo.domains.epl.formats.project.catalog import Position
from invivo.domains.epl.formats.project.core import TAKE_ONE
from invivo.domains.epl.formats.project.lexer import T, TextError, Token, stored, tokens_of
from invivo.domains.epl.formats.project.model import WINDOW_TYPE, Kind, kind_of
from invivo.domains.epl.formats.project.names import Symbol, id_in
from invivo.domains.epl.formats.project.operators import BY_SIGN, LOOSEST
from invivo.domains.epl.formats.project.printing import EPOCH
from invivo.domains.epl.formats.project.scopes import Scope, is_control

Meaning = TypeVar("Meaning")

_NOWHERE = t.Chain(0)


class Use(NamedTuple):
    """A name and its symbol. `others` have the same name, and are hidden or clash with it."""

    token: Token
    symbol: Symbol | None
    is_call: bool = False
    others: tuple[Symbol, ...] = ()


class Problem(NamedTuple):
    """A diagnostic at a column of the line."""

    column: int
    message: str
    code: str


class Compiler:
    """Compiles one line. Unless it `is_bound` afterwards, a name is unknown: drop the tree."""

    def __init__(self, scope: Scope, line: str) -> None:
        self._scope, self._names = scope, scope.names
        self._tokens, self._at, self._depth = tokens_of(line), 0, 0
        self.uses: list[Use] = []
        self.problems: list[Problem] = []
        self.unchecked: list[Position] = []
        self.is_bound = True

    def statement(self) -> t.Call:
        if self._token.kind in (T.COMMENT, T.END):
            return self._commented(t.Call())
        first = self._postfixed()
        if isinstance(first, t.Chain) and self._accept("="):
            return self._commented(t.Call(0, t.ASSIGN, (first, self._expression())))
        if not isinstance(first, t.Call):
            raise self._expected("`＝` or `(`")
        return self._commented(first)

    def head(self, number: int) -> t.Call:
        """Compiles a line that starts with the keyword of the core command `number`."""
        self._accept(".")
        keyword = self._take()
        given = self._arguments() if self._token.sign == "(" else []
        return self._commented(self._called(keyword, Position("Cmd", 0, number), given))

    def bare(self) -> None:
        """Parses a keyword that has no call, and so cannot store a comment either."""
        self._accept(".")
        self._take()
        if self._token.kind is not T.END:
            raise TextError("this keyword stands alone in its line, without even a comment")

    def _commented(self, call: t.Call) -> t.Call:
        if self._token.kind is T.COMMENT:
            return replace(call, comment=stored(self._take().text[1:].removeprefix(" ")))
        if self._token.kind is not T.END:
            raise self._expected("the end of the line")
        return call

    def _expression(self, level: int = LOOSEST) -> t.Expression:
        left, depth = self._signed(), self._depth
        while (operator := BY_SIGN.get(self._token.sign)) and operator.level <= level:
            self._deepen()
            operands = [left]
            while (operator.is_flat or not operands[1:]) and self._accept(operator.sign):
                operands.append(self._expression(operator.level - 1))
            left = t.Call(0, operator.number, tuple(operands))
        self._depth = depth
        return left

    def _signed(self) -> t.Expression:
        self._deepen()
        if not self._accept("-"):
            found = self._postfixed()
        elif self._token.kind is T.NUMBER:
            found = t.Number(-_number(self._take()))
        else:
            found = t.Call(0, t.NEGATE, (self._signed(),))
        self._depth -= 1
        return found

    def _postfixed(self) -> t.Expression:
        node, depth = self._primary(), self._depth
        while self._token.sign in (".", "[") and isinstance(node, t.Chain | t.Call):
            self._deepen()
            chain = node
            if not isinstance(chain, t.Chain):
                chain = t.Chain(t.NO_VARIABLE, (t.Subscript(chain),))
            if self._take().sign == ".":
                node = self._member(chain, self._name())
            else:
                node = replace(chain, steps=(*chain.steps, t.Subscript(self._expression())))
                self._expect("]")
        self._depth = depth
        return node

    def _primary(self) -> t.Expression:
        token = self._token
        if token.kind is T.NAME:
            return self._named(self._take())
        if token.kind in (T.NUMBER, T.TEXT, T.DATE) or token.sign in ("真", "假"):
            return literal_of(self._take())
        if self._accept("("):
            inner = self._expression()
            self._expect(")")
            return inner
        if self._accept("{"):
            return t.Items(tuple(self._listed("}")))
        if self._accept("#"):
            return self._constant(self._name())
        if not self._accept("&"):
            raise self._expected("a value")
        name = self._name()
        nearest = next(iter(self._scope.callees(name.text)), [])
        methods = [x for x in nearest if isinstance(x, int) and kind_of(x) == Kind.METHOD]
        return t.MethodAddress(self._use(name, self._one(name, methods, "method")) or 0)

    def _named(self, name: Token) -> t.Expression:
        if self._token.sign == "(":
            return self._call(name, self._scope.callees(name.text))
        found = self._scope.values(name.text)
        owners = self._names.nearest("type", name.text) or [id_in(name.text) or 0]
        is_owner = kind_of(owners[0]) in (Kind.CLASS, Kind.ASSEMBLY, Kind.WINDOW_ASSEMBLY)
        if is_owner and (not found or found[0].root == owners[0]) and self._accept("."):
            self._use(name, owners[0])
            method = self._name()
            tiers = [list[Symbol](self._names.methods_in(owners[0], method.text))]
            return replace(self._call(method, tiers), flags=t.OF_BASE)
        if not (chain := self._one(name, found, "variable")):
            return _NOWHERE
        step = chain.steps[0] if chain.steps else None
        symbol = self._names.member_symbol(step) if isinstance(step, t.MemberAccess) else chain.root
        self._use(name, symbol)
        return chain

    def _member(self, chain: t.Chain, name: Token) -> t.Expression:
        code, is_a_call = self._scope.type_of(chain), self._token.sign == "("
        of = f" of {self._names.type_name(code)}" if code else ""
        methods = self._scope.methods(chain, name.text) if is_a_call else []
        steps = [] if is_a_call else self._names.members(code, name.text, is_control(chain))
        library = Position.of_type(WINDOW_TYPE if kind_of(code) == Kind.FORM else code)
        is_unknown = library.library in self._names.catalog.missing
        if chain.root == _NOWHERE.root or (is_unknown and not (methods or steps)):
            self.is_bound = False
            if is_unknown:
                self.unchecked.append(library)
            return self._call(name, [], "") if is_a_call else _NOWHERE
        if is_a_call:
            return replace(self._call(name, [methods], f"method{of}"), receiver=chain)
        if not (step := self._one(name, steps, f"member{of}")):
            return _NOWHERE
        if kind_of(code) == Kind.STRUCT and code != step.owner:
            self._report(name, f"`{self._names.title(step.member)}` is no member{of}", "member")
        self._use(name, self._names.member_symbol(step))
        return replace(chain, steps=(*chain.steps, step))

    def _constant(self, name: Token) -> t.Expression:
        if self._accept("."):
            code, value = self._names.type_named(name.text) or 0, self._name()
            steps = [] if kind_of(code) else self._names.members(code, value.text)
            if not (step := self._one(value, steps, f"value of {name.text}")):
                return t.Omitted()
            _, library, number, _ = Position.of_type(step.owner)
            return t.EnumValue(library, number, step.member - 1)
        given = id_in(name.text)
        found: Sequence[Symbol] = (
            self._names.nearest("constant", name.text)
            or self._names.catalog.named("Const", name.text)
            or ([given] if given and given in self._names.items else [])
        )
        symbol = self._use(name, self._one(name, found, "constant"))
        if isinstance(symbol, Position):
            return t.LibraryConstant(symbol.library, symbol.number)
        return t.UserConstant(symbol or 0)

    def _call(
        self, name: Token, tiers: Sequence[Sequence[Symbol]], noun: str = "command"
    ) -> t.Call:
        symbol = self._one(name, tiers[0] if tiers else (), noun) if noun else None
        others = tuple(x for tier in tiers for x in tier if x != symbol)
        self.uses.append(Use(name, symbol, True, others))
        given = self._arguments()
        return t.Call() if symbol is None else self._called(name, symbol, given)

    def _called(self, name: Token, symbol: Symbol, given: list[t.Expression]) -> t.Call:
        """Builds a call and checks its arguments. Each omitted one is stored, the last ones too."""
        if arity := self._names.arity(symbol):
            wanted = len(arity.optional)
            if len(given) > wanted and not arity.repeats:
                message = f"`{name.text}` takes {wanted} arguments, not {len(given)}"
                self._report(name, message, "count")
            given += [t.Omitted()] * (wanted - len(given))
            for at, (value, is_optional) in enumerate(zip(given, arity.optional, strict=False), 1):
                if not is_optional and isinstance(value, t.Omitted):
                    self._report(name, f"`{name.text}` needs argument {at} of {wanted}", "count")
                    break
        if isinstance(symbol, int):
            return t.Call(t.DLL if kind_of(symbol) == Kind.DLL else t.METHOD, symbol, tuple(given))
        command = self._names.catalog.command(symbol.library, symbol.number)
        if command and command.is_unusable:
            self._report(name, f"the library marks `{command.name}` as unusable", "unusable")
        elif not arity:
            self.unchecked.append(symbol)
            if not given and not symbol.library and symbol.number in TAKE_ONE:
                given = [t.Omitted()]
        return t.Call(symbol.library, symbol.number, tuple(given))

    def _arguments(self) -> list[t.Expression]:
        self._expect("(")
        return self._listed(")")

    def _listed(self, closer: str) -> list[t.Expression]:
        found: list[t.Expression] = []
        while not (self._token.sign == closer and not found):
            is_omitted = closer == ")" and self._token.sign in (",", closer)
            found.append(t.Omitted() if is_omitted else self._expression())
            if not self._accept(","):
                break
        self._expect(closer)
        return found

    def _one(self, name: Token, found: Sequence[Meaning], noun: str) -> Meaning | None:
        if len(found) == 1:
            return found[0]
        self.is_bound = False
        if found:
            self._report(name, f"`{name.text}` could be any of {len(found)} items", "ambiguous")
        elif noun == "variable":
            self._report(name, f"the variable `{name.text}` is not declared", "undeclared")
        else:
            self._report(name, f"`{name.text}` is no known {noun}", "unknown")
        return None

    def _use(self, name: Token, symbol: Meaning) -> Meaning:
        if isinstance(symbol, int | Position):
            self.uses.append(Use(name, symbol))
        return symbol

    def _report(self, token: Token, message: str, code: str) -> None:
        self.problems.append(Problem(token.start, message, code))

    @property
    def _token(self) -> Token:
        return self._tokens[self._at]

    def _take(self) -> Token:
        self._at += 1
        return self._tokens[self._at - 1]

    def _accept(self, sign: str) -> bool:
        return self._token.sign == sign and bool(self._take())

    def _expect(self, sign: str) -> None:
        if not self._accept(sign):
            raise self._expected(f"`{sign}`")

    def _name(self) -> Token:
        if self._token.kind is not T.NAME:
            raise self._expected("a name")
        return self._take()

    def _deepen(self) -> None:
        self._depth += 1
        if self._depth > t.MAX_DEPTH:
            raise TextError(f"the line is nested more than {t.MAX_DEPTH} deep")

    def _expected(self, what: str) -> TextError:
        if self._token.text in ("“", '"'):
            return TextError("a text is never closed")
        found = "the end" if self._token.kind is T.END else f"`{self._token.text[:30]}`"
        return TextError(f"expected {what} before {found}")


def literal_of(token: Token) -> t.Literal:
    if token.kind is T.NUMBER:
        return t.Number(_number(token))
    if token.kind is T.TEXT:
        return t.String(stored(token.text[1:-1]))
    if token.kind is not T.DATE:
        return t.Truth(token.sign == "真")
    parts = {unit: int(x[:9]) for x, unit in re.findall(r"([0-9]+)(\D)", token.text)}
    try:
        day = datetime(parts["年"], parts.get("月", 1), parts.get("日", 1))
        hour, minute, second = (parts.get(unit, 0) for unit in "时分秒")
        moment = day.replace(hour=hour, minute=minute, second=second)
    except ValueError:
        raise TextError(f"{token.text} is no date") from None
    days = (day - EPOCH).days
    return t.Date(days + math.copysign((moment - day).seconds / 86400, days))


def _number(token: Token) -> float:
    if math.isinf(value := float(token.text)):
        raise TextError("a number is too large")
    return value
