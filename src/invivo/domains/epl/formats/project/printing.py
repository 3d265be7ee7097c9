"""Formats code as the IDE does. A name that would mean something else is replaced by a number."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from invivo.domains.epl.formats.project import tree as t
from invivo.domains.epl.formats.project.catalog import Position
from invivo.domains.epl.formats.project.lexer import is_name, quoted, shown
from invivo.domains.epl.formats.project.model import Kind, kind_of
from invivo.domains.epl.formats.project.names import Symbol, by_id, callee_of
from invivo.domains.epl.formats.project.operators import BY_NUMBER, LOOSEST, TIGHTEST
from invivo.domains.epl.formats.project.scopes import Scope, is_control

EPOCH = datetime(1899, 12, 30)


def literal(node: t.Expression) -> str:
    match node:
        case t.Number(value):
            return str(int(value)) if value.is_integer() and abs(value) < 1e20 else repr(value)
        case t.String(text):
            return quoted(text)
        case t.Truth(truth):
            return "真" if truth else "假"
        case t.Date(days):
            return _date(days)
    return ""


def comment(call: t.Call, after: str) -> str:
    if call.comment is None:
        return after
    text = visible(call.comment)
    remark = f"' {text}" if text else "'"
    return f"{after}  {remark}" if after else remark


def visible(text: str) -> str:
    """Printable text, without the NULs with which a compiled module overwrites comments."""
    return shown(text.strip("\0"))


class Printer:
    """Formats the statements and expressions of one method."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._names, self._catalog = scope, scope.names, scope.names.catalog

    def statement(self, call: t.Call) -> str:
        if call.text is not None:
            return comment(call, visible(call.text))
        if call.library == t.NO_CALL:
            return comment(call, "")
        if _is_core(call, t.ASSIGN) and [*map(type, call.arguments[:1])] == [t.Chain]:
            values = list(map(self.expression, call.arguments))
            if len(values) == 2 and all(values):
                return comment(call, " ＝ ".join(values))
        return comment(call, self._call(call))

    def arguments(self, call: t.Call) -> str:
        return f"({', '.join(map(self.expression, call.arguments))})"

    def expression(self, node: t.Expression, level: int = LOOSEST) -> str:
        match node:
            case t.Chain():
                return self._chain(node)
            case t.Call():
                text, own = self._operation(node)
                return f"({text})" if own > level else text
            case t.UserConstant(item):
                meant = self._names.nearest("constant", self._name(item))
                return "#" + self._unambiguous(item, meant)
            case t.LibraryConstant(library, number):
                name = self._name(position := Position("Const", library, number))
                found = self._names.nearest("constant", name) or self._catalog.named("Const", name)
                return "#" + self._unambiguous(position, found)
            case t.EnumValue(library, number, member):
                position = Position("Type", library, number, member)
                step = t.MemberAccess(member + 1, position.type_code)
                return f"#{self._names.type_name(step.owner)}.{self._member(step, step.owner)}"
            case t.MethodAddress(item):
                return "&" + self._callee(item)
            case t.Items(items):
                return f"{{ {', '.join(map(self.expression, items))} }}" if items else "{ }"
        return literal(node)

    def _operation(self, call: t.Call) -> tuple[str, int]:
        operands = call.arguments
        is_plain = _is_core(call, call.number) and t.Omitted() not in operands
        if is_plain and call.number == t.NEGATE and len(operands) == 1:
            text = self.expression(operands[0], 0)
            return f"-({text})" if isinstance(operands[0], t.Number) else f"-{text}", TIGHTEST
        operator = BY_NUMBER.get(call.number) if is_plain else None
        if not operator or len(operands) < 2 or (operands[2:] and not operator.is_flat):
            return self._call(call), 0
        first, *others = operands
        is_the_same = isinstance(first, t.Call) and _is_core(first, call.number)
        texts = [self.expression(first, operator.level - 1 if is_the_same else operator.level)]
        texts += (self.expression(each, operator.level - 1) for each in others)
        return f" {operator.printed} ".join(texts), operator.level

    def _call(self, call: t.Call) -> str:
        symbol = callee_of(call)
        if call.receiver:
            name = self._unambiguous(symbol, self._scope.methods(call.receiver, self._name(symbol)))
            return f"{self._chain(call.receiver)}.{name} {self.arguments(call)}"
        if call.flags & t.OF_BASE and (owner := self._names.owner_of(call.number)):
            name = self._unambiguous(symbol, self._names.methods_in(owner, self._name(symbol)))
            title = self._name(owner)
            meant = () if self._scope.values(title) else self._names.nearest("type", title)
            base = self._unambiguous(owner, meant)
            return f"{base}.{name} {self.arguments(call)}"
        return f"{self._callee(symbol)} {self.arguments(call)}"

    def _callee(self, symbol: Symbol) -> str:
        return self._unambiguous(symbol, next(iter(self._scope.callees(self._name(symbol))), ()))

    def _chain(self, chain: t.Chain) -> str:
        text, done = self._root(chain)
        for at, step in enumerate(chain.steps[done:], done):
            if isinstance(step, t.Subscript):
                text += f" [{self.expression(step.value)}]"
            else:
                before = t.Chain(chain.root, chain.steps[:at])
                text += "." + self._member(step, self._scope.type_of(before), is_control(before))
        return text

    def _root(self, chain: t.Chain) -> tuple[str, int]:
        """The text of a chain's root, and the number of steps that it includes."""
        first = chain.steps[0] if chain.steps else None
        if chain.root == t.NO_VARIABLE and isinstance(first, t.Subscript):
            return self.expression(first.value, 0), 1
        if kind_of(chain.root) == Kind.WINDOW and isinstance(first, t.MemberAccess):
            symbol = self._names.member_symbol(first)
            for name in filter(is_name, (self._name(symbol), str(symbol))):
                if self._scope.values(name) == [t.Chain(chain.root, (first,))]:
                    return name, 1
        found = self._scope.values(self._name(chain.root))
        return self._unambiguous(chain.root, [0 if x.steps else x.root for x in found]), 0

    def _member(self, step: t.MemberAccess, code: int, is_of_a_control: bool = False) -> str:
        symbol = self._names.member_symbol(step)
        name = self._name(symbol)
        if not name and step.member <= len(common := self._names.part_names(0, is_of_a_control)):
            name = common[step.member - 1]
        found = self._names.members(code, name, is_of_a_control)
        return self._unambiguous(symbol, [symbol] if found == [step] else [], name)

    def _name(self, symbol: Symbol) -> str:
        if isinstance(symbol, int):
            return self._scope.title(symbol)
        return self._catalog.name_of(symbol)

    def _unambiguous(self, symbol: Symbol, meant: Sequence[Symbol], name: str = "") -> str:
        name = name or self._name(symbol)
        is_stale = isinstance(symbol, int) and self._scope.is_stale(symbol)
        if is_name(name) and ([*meant] == [symbol] or is_stale):
            return name
        return by_id(symbol) if isinstance(symbol, int) else str(symbol)


def _is_core(call: t.Call, number: int) -> bool:
    return (call.library, call.number, call.receiver) == (0, number, None)


def _date(days: float) -> str:
    with suppress(OverflowError, ValueError):
        # Before the epoch, the fraction still counts forwards.
        x = EPOCH + timedelta(int(days), round(abs(days - int(days)) * 86400))
        clock = f"{x.hour}时{x.minute}分{x.second}秒" if x.hour or x.minute or x.second else ""
        return f"[{x.year}年{x.month}月{x.day}日{clock}]"
    return f"[{days!r}日]"
