"""The calls and `with` statements in bytecode, each with the expressions that it is given.

A running frame does not show its operands, so only these tell which object a thread is blocked on.
"""

from __future__ import annotations

from opcode import EXTENDED_ARG
from types import CodeType
from typing import Any, NamedTuple

from .instructions import Instruction

# ("name", name), ("constant", value), ("attribute", of, name), ("item", of, key) or
# ("call", callee, arguments).
Expression = tuple[Any, ...]
UNKNOWN: Expression = ("unknown",)

_NAMES = ("LOAD_FAST", "LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_CLASSDEREF")
_CALLS = ("CALL", "CALL_FUNCTION", "CALL_METHOD")
# The empty slot for `self` differs between versions, so it is left out.
_WITHOUT_EFFECT = ("NOP", "PRECALL", "PUSH_NULL", "COPY", "SWAP")
# In 3.14, the arguments of `LOAD_SPECIAL` for `__enter__` and of `BINARY_OP` for `[]`.
_ENTER = 0
_SUBSCRIPT = 26


class Site(NamedTuple):
    """A call, or the start of a `with`, which is a call of `__enter__`."""

    callee: Expression
    arguments: tuple[Expression, ...] = ()
    keywords: tuple[tuple[str, Expression], ...] = ()
    is_with: bool = False

    @property
    def method(self) -> str:
        return str(self.callee[2]) if self.callee[0] == "attribute" else ""

    @property
    def receiver(self) -> Expression:
        return self.callee[1] if self.method else UNKNOWN

    def argument(self, position: int, keyword: str) -> Expression | None:
        given = self.arguments[position : position + 1]
        return given[0] if given else dict(self.keywords).get(keyword)


def sites_of(code: CodeType, instructions: list[Instruction]) -> dict[int, Site]:
    """The sites by the index of their instruction."""
    joins = {each.target for each in instructions}
    sites: dict[int, Site] = {}
    stack: list[Expression] = []
    keywords: tuple[str, ...] = ()
    is_with = False

    def pop() -> Expression:
        return stack.pop() if stack else UNKNOWN

    for index, (offset, name, argument, *_place) in enumerate(instructions):
        if offset in joins:
            stack.clear()
        if name.startswith(_NAMES):
            names = argument if type(argument) is tuple else (argument,)
            stack += (("name", each) for each in names)
        elif name == "STORE_FAST_LOAD_FAST":
            stack[:] = [("name", argument[1])]
        elif name in ("LOAD_CONST", "LOAD_SMALL_INT"):
            stack.append(("constant", argument))
        elif name in ("LOAD_ATTR", "LOAD_METHOD"):
            stack.append(("attribute", pop(), argument))
        elif name.startswith("BINARY_") and name != "BINARY_SLICE":
            key, container = pop(), pop()
            stack.append(("item", container, key) if _is_subscript(name, argument) else UNKNOWN)
        elif name in ("SETUP_WITH", "BEFORE_WITH"):
            sites[index] = Site(("attribute", pop(), "__enter__"), is_with=True)
        elif name == "LOAD_SPECIAL":
            is_with = argument == _ENTER
        elif name == "KW_NAMES":
            keywords = _constant_at(code, offset)
        elif name in (*_CALLS, "CALL_KW", "CALL_FUNCTION_KW"):
            if name not in _CALLS:
                keywords = pop()[-1]
            given = [pop() for _ in range(argument)][::-1]
            split = len(given) - len(keywords)
            named = tuple(zip(keywords, given[split:], strict=False))
            callee = ("attribute", pop(), "__enter__") if is_with else pop()
            sites[index] = Site(callee, tuple(given[:split]), named, is_with)
            stack.append(("call", callee, sites[index].arguments))
            keywords, is_with = (), False
        elif name not in _WITHOUT_EFFECT:
            stack.clear()
    return sites


def text_of(expression: Expression) -> str:
    """The expression as it was written, with … for the parts that are not known."""
    kind, *parts = expression
    if kind == "name":
        return str(parts[0])
    if kind == "constant":
        return repr(parts[0]) if type(parts[0]) in (str, int) else "…"
    if kind == "attribute":
        return f"{text_of(parts[0])}.{parts[1]}"
    if kind == "item":
        return f"{text_of(parts[0])}[{text_of(parts[1])}]"
    return f"{text_of(parts[0])}({', '.join(map(text_of, parts[1]))})" if parts else "…"


def names_in(expression: Expression) -> set[str]:
    """The variables and attributes that decide which object it is."""
    kind, *parts = expression
    if kind == "name":
        return {parts[0]}
    if kind == "attribute":
        return names_in(parts[0]) | {parts[1]}
    if kind == "item":
        return names_in(parts[0]) | names_in(parts[1])
    return names_in(parts[0]).union(*map(names_in, parts[1])) if kind == "call" else set()


def _constant_at(code: CodeType, offset: int) -> Any:
    """In 3.11, `dis` does not look up that of `KW_NAMES`."""
    number = 0
    for at in range(offset, len(code.co_code), 2):
        number = number << 8 | code.co_code[at + 1]
        if code.co_code[at] != EXTENDED_ARG:
            break
    return code.co_consts[number]


def _is_subscript(name: str, argument: Any) -> bool:
    return name == "BINARY_SUBSCR" or (name == "BINARY_OP" and argument == _SUBSCRIPT)
