"""A controller as a target, over any link."""

import dataclasses
import fnmatch
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.journal import Lvalue
from invivo.core.values import Kind, Limits, Status, Value
from invivo.domains.plc.target import values
from invivo.domains.plc.target.links import Link, Sample, Variable
from invivo.targets.api.model import Matches, Module, Reading, Symbol, TargetInfo
from invivo.targets.api.protocols import Scope

MAX_SYMBOLS = 50_000
_MAX_DEPTH = 12


@dataclasses.dataclass
class _Node:
    """What is to be read for one value. `total` counts the members of a group."""

    name: str
    variable: Variable
    members: "list[_Node]" = dataclasses.field(default_factory=list)
    total: int = 0
    offset: int = 0


class Controller:
    """A running PLC. Reading never stops it, and no variable is ever forced."""

    def __init__(self, address: str, link: Link) -> None:
        self._address, self._link = address, link

    def info(self) -> TargetInfo:
        return TargetInfo(self._address, "controller", "plc", "connected")

    def refresh(self) -> None:
        pass

    async def close(self) -> None:
        await self._link.close()

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> Reading:
        _refuse_a_scope(scope)
        paths = [values.parse_path(each.text) for each in expressions]
        found = [await self._link.find(each) for each in paths]
        pairs = zip(expressions, found, strict=True)
        roots = [_Node(x.text, variable, offset=limits.offset) for x, variable in pairs]
        leaves = await self._expand(roots, limits)
        samples = dict(zip(leaves, await self._link.read(leaves), strict=True))
        return Reading(tuple(_value(each, samples, limits, True) for each in roots), running=True)

    async def modules(self) -> list[Module]:
        what = "a controller has variables, and no modules"
        raise InvivoError(Code.UNSUPPORTED, what, 'Give `pattern`, such as "*"')

    async def search(self, pattern: str, offset: int, limit: int) -> Matches:
        """A pattern matches a whole path, or its end from a dot on."""
        matches = re.compile(fnmatch.translate(pattern.replace("[", "[[]")), re.IGNORECASE).match
        level, seen = list(await self._link.members(None)), list[Variable]()
        for _ in range(_MAX_DEPTH):
            seen += level
            groups = [x for x in level if x.is_group and not x.type.upper().startswith("ARRAY")]
            level = list(await self._link.members(groups)) if len(seen) < MAX_SYMBOLS else []
        is_cut = bool(level) or len(seen) >= MAX_SYMBOLS
        found = [x for x in seen if any(map(matches, _endings(x.path)))]
        found.sort(key=lambda x: str(x.path).lower())
        page = found[offset : offset + limit]
        symbols = (
            Symbol(str(x.path), "group" if x.is_group else "variable", type=x.type) for x in page
        )
        note = f"only {len(seen):,} variables, to a depth of {_MAX_DEPTH}, were searched"
        return Matches(tuple(symbols), len(found), offset, (note,) if is_cut else ())

    async def search_types(self, pattern: str, offset: int, limit: int) -> Matches:
        what = "a controller lists no types"
        raise InvivoError(Code.UNSUPPORTED, what, "`read` the project's pages")

    @asynccontextmanager
    async def lvalue(self, expression: Expression, scope: Scope) -> AsyncIterator[Lvalue]:
        _refuse_a_scope(scope)
        variable = await self._link.find(values.parse_path(expression.text))
        sample = None if variable.is_group else (await self._link.read([variable]))[0]
        if sample is None or sample.elements is not None:
            what = f"{variable.path} has members, so nothing was written"
            raise InvivoError(Code.UNSUPPORTED, what, "Set one of them")
        yield _VariableLvalue(self._link, variable, sample.type)

    @asynccontextmanager
    async def reopen_lvalue(self, label: str, locator: dict[str, Any]) -> AsyncIterator[Lvalue]:
        async with self.lvalue(Expression(label), Scope()) as lvalue:
            if lvalue.locator != locator:
                what = f"{label} has another type now, so nothing was written"
                raise InvivoError(Code.STALE, what, "Use `set_value`")
            yield lvalue

    async def _expand(self, roots: list[_Node], limits: Limits) -> list[Variable]:
        level, leaves, room = roots, [], limits.nodes
        for depth in range(limits.depth + 1):
            leaves += [each.variable for each in level if not each.variable.is_group]
            for node in (each for each in level if each.variable.is_group):
                members = await self._link.members([node.variable])
                limit = min(limits.nested_items if depth else limits.items, room)
                taken = members[node.offset : node.offset + limit] if depth < limits.depth else ()
                node.members = [_Node(_last_step(each.path), each) for each in taken]
                node.total, room = len(members), room - len(taken)
            level = [each for node in level for each in node.members]
        return list(dict.fromkeys(leaves))


class _VariableLvalue:
    """A controller's variable as an `Lvalue`. Its content is the value's canonical literal."""

    writes_once = True

    def __init__(self, link: Link, variable: Variable, kind: str) -> None:
        self._link, self._variable, self._kind = link, variable, kind
        self.target, self.label = link.address, str(variable.path)
        self.locator: dict[str, Any] = {"type": kind}

    async def read(self) -> bytes:
        (sample,) = await self._link.read([self._variable])
        if sample.status is not Status.OK:
            code = Code.UNSUPPORTED if sample.status is Status.UNSUPPORTED else Code.ENGINE_FAILED
            what = f"{self.label} cannot be read: {sample.literal}"
            raise InvivoError(code, what, "Only what can be read back is written")
        return sample.literal.encode()

    async def write(self, content: bytes) -> None:
        await self._link.write(self._variable, self._kind, content.decode())

    async def parse(self, text: str) -> bytes:
        if self._kind in values.TYPES:
            value = values.parse_literal(self._kind, text)
            return values.format_literal(self._kind, value).encode()
        if not (choices := self._variable.choices):
            what = f"{self.label} is of the type {self._kind}, which has no literal"
            raise InvivoError(Code.UNSUPPORTED, what, "Set a variable of an elementary type")
        for each in choices:
            if text.strip().upper() in (each.upper(), each.upper().rpartition(".")[2]):
                return each.encode()
        what = f"`{text}` is no value of {self._kind}, so nothing was written"
        raise InvivoError(Code.BAD_ARGUMENTS, what, f"Give one of {', '.join(choices[:30])}")

    async def show(self, content: bytes) -> Value:
        return _scalar(self.label, self._kind, content.decode(), 0, Limits.text)


def _value(node: _Node, samples: dict[Variable, Sample], limits: Limits, is_top: bool) -> Value:
    variable, start = node.variable, node.offset
    limit = limits.items if is_top else limits.nested_items
    if variable.is_group:
        members = tuple(_value(each, samples, limits, False) for each in node.members)
        is_array = bool(members) and members[0].name.startswith("[")
        kind = Kind.SEQUENCE if is_array else Kind.RECORD
        total, type_name = node.total, variable.type
    elif (sample := samples[variable]).status is not Status.OK:
        return Value(node.name, sample.type, sample.status, note=sample.literal)
    elif sample.elements is None:
        longest = limits.text if is_top else limits.nested_text
        return _scalar(node.name, sample.type, sample.literal, start, longest)
    else:
        taken = enumerate(sample.elements[start : start + limit], start)
        members = tuple(_scalar(f"[{x}]", sample.type, y, 0, limits.nested_text) for x, y in taken)
        kind, total, type_name = Kind.SEQUENCE, len(sample.elements), f"ARRAY OF {sample.type}"
    after = start + len(members)
    paging: dict[str, Any] = {"offset": start, "next_offset": after if after < total else None}
    return Value(node.name, type_name, kind=kind, children=members, total=total, **paging)


def _scalar(name: str, kind: str, literal: str, offset: int, longest: int) -> Value:
    if kind not in ("STRING", "WSTRING"):
        return Value(name, kind, text=literal)
    whole, end = str(values.parse_literal(kind, literal)), offset + longest
    paging: dict[str, Any] = {"offset": offset, "next_offset": end if end < len(whole) else None}
    return Value(name, kind, kind=Kind.TEXT, text=whole[offset:end], total=len(whole), **paging)


def _last_step(path: values.Path) -> str:
    return values.format_step(path.steps[-1]).removeprefix(".")


def _endings(path: values.Path) -> list[str]:
    return [str(values.Path(path.steps[at:])) for at in range(len(path.steps))]


def _refuse_a_scope(scope: Scope) -> None:
    if scope.thread is not None or scope.frame is not None:
        what = "a controller has no threads or frames"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Leave `thread` and `frame` out")
