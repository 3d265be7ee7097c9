"""A controller through the IDE. The project's own declarations say which variables it has."""

import asyncio
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path as FilePath
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.values import Status
from invivo.domains.plc.engine import online
from invivo.domains.plc.engine.bridge import Bridge
from invivo.domains.plc.formats.st.analysis import analyse
from invivo.domains.plc.formats.st.pages import Kind, Page
from invivo.domains.plc.formats.st.scopes import UNKNOWN, Scopes, Shape, Symbol
from invivo.domains.plc.formats.st.standard import TypeClass
from invivo.domains.plc.target import values
from invivo.domains.plc.target.links import Sample, Variable, unknown
from invivo.domains.plc.target.values import Path

_MAX_ELEMENTS = 10_000
_USUAL_STRING_LENGTH = 80
_RANGE = re.compile(r"(-?\d+) ?\.\. ?(-?\d+)")
_PASSING = "VAR_TEMP", "VAR_EXTERNAL"


class IdeLink:
    """A `Link` through the IDE's online connection."""

    def __init__(self, bridge: Bridge, file: FilePath, application: str) -> None:
        self._bridge, self._file, self._application = bridge, file, application
        self.address = f"codesys:{file}#{application}" if application else f"codesys:{file}"

    async def connect(self) -> None:
        await self._call("state")

    async def find(self, path: Path) -> Variable:
        """Finds a variable. An undeclared one may be a library's, so the IDE is asked."""
        scopes = await self._scopes()
        variable = _variable(path, _shape_at(scopes, self._page(scopes), path))
        if not variable.type and not variable.is_group:
            (sample,) = await self.read([variable])
            if sample.status is not Status.OK:
                raise unknown(path, sample.literal)
        return variable

    async def members(self, groups: Sequence[Variable] | None) -> Sequence[Variable]:
        scopes = await self._scopes()
        page = self._page(scopes)
        if groups is not None:
            shapes = ((each.path, _shape_at(scopes, page, each.path)) for each in groups)
            return [each for path, shape in shapes for each in _members(scopes, path, shape)]
        own = (x for x in scopes.project.pages if x.application in ("", page.application))
        tops = (each.path[0] for each in own if each.kind in (Kind.PROGRAM, Kind.GLOBALS))
        return [Variable(Path((each,)), is_group=True) for each in tops]

    async def read(self, variables: Sequence[Variable]) -> list[Sample]:
        reply = await self._call("read", expressions=[str(each.path) for each in variables])
        return list(map(_sample, variables, reply["values"]))

    async def write(self, variable: Variable, kind: str, literal: str) -> None:
        if kind in ("STRING", "WSTRING") and variable.type:
            stated = re.search(r"\d+", variable.type)
            room = int(stated[0]) if stated else _USUAL_STRING_LENGTH
            if len(str(values.parse_literal(kind, literal))) > room:
                what = f"{variable.path} holds {room} characters, so nothing was written"
                raise InvivoError(Code.BAD_ARGUMENTS, what, "Give a shorter text")
        await self._call("write", expression=str(variable.path), literal=literal)

    async def close(self) -> None:
        with suppress(InvivoError):
            if self._bridge.is_listening:
                await self._call("disconnect")

    async def _call(self, action: str, **arguments: object) -> Any:
        call = partial(online.call, self._bridge, self._file, self._application, action)
        return await asyncio.to_thread(call, **arguments)

    async def _scopes(self) -> Scopes:
        def declared() -> Scopes:
            return analyse(self._bridge.last_snapshot(self._file).project).scopes

        return await asyncio.to_thread(declared)

    def _page(self, scopes: Scopes) -> Page:
        """A blank page in the application, to look names up from."""
        names = (each.application for each in scopes.project.pages if each.application)
        chosen = (each for each in names if self._application.lower() in ("", each.lower()))
        return Page("", "", Kind.PROGRAM, next(chosen, ""))


def _shape_at(scopes: Scopes, page: Page, path: Path) -> Shape:
    found = scopes.global_named(str(path.steps[0]).upper(), page)
    shape = scopes.shape(found[0]) if found else UNKNOWN
    for step in path.steps[1:]:
        if isinstance(step, int):
            shape = Shape(TypeClass.BOOL, "BOOL")
        elif isinstance(step, tuple):
            shape = shape.element or UNKNOWN
        else:
            member = shape.symbol and scopes.member(shape.symbol, step.upper())
            # Reading a property would run its code.
            if member and member.kind:
                raise unknown(path, f"`{member.name}` is a {member.noun}")
            shape = scopes.shape(member) if member else UNKNOWN
    return shape


def _variable(path: Path, shape: Shape) -> Variable:
    if shape.type_class is TypeClass.ENUM and shape.symbol:
        names = (f"{shape.label}.{each.name}" for each in shape.symbol.members.values())
        return Variable(path, shape.label, choices=tuple(names))
    return Variable(path, shape.label, bool(shape.symbol) or shape.type_class is TypeClass.ARRAY)


def _members(scopes: Scopes, path: Path, shape: Shape) -> Iterator[Variable]:
    if shape.symbol:
        owners = reversed(scopes.lineage(shape.symbol)[0])
        for each in filter(_is_stored, (x for owner in owners for x in owner.members.values())):
            yield _variable(Path((*path.steps, each.name)), scopes.shape(each))
        return
    bounds = shape.label.partition("]")[0].split(",")
    ranges = [range(int(x[1]), int(x[2]) + 1) for each in bounds if (x := _RANGE.search(each))]
    if len(ranges) == len(bounds):
        cut = (each[:_MAX_ELEMENTS] for each in ranges)
        for subscripts in itertools.islice(itertools.product(*cut), _MAX_ELEMENTS):
            yield _variable(Path((*path.steps, subscripts)), shape.element or UNKNOWN)


def _is_stored(symbol: Symbol) -> bool:
    return not symbol.kind and symbol.section not in _PASSING


def _sample(variable: Variable, reply: dict[str, str]) -> Sample:
    if "problem" in reply:
        return Sample(variable.type, reply["problem"], Status.UNREADABLE)
    text = reply["text"]
    if not (kind := values.elementary(variable.type) or values.type_of(text)):
        value = text.upper().rpartition(".")[2]
        named = (each for each in variable.choices if each.upper().endswith(f".{value}"))
        return Sample(variable.type, next(named, text))
    try:
        return Sample(kind, values.format_literal(kind, values.parse_literal(kind, text)))
    except InvivoError:
        return Sample(kind, f"the IDE answered {text}", Status.UNREADABLE)
