"""One call's access to a target that has Unreal's types: structs, globals and its own evaluator."""

from collections.abc import Sequence
from dataclasses import dataclass

from invivo.core.expressions import Expression, nodes
from invivo.core.values import Limits, Status, Value
from invivo.domains.unreal.catalog import Catalog, Type, TypeFinder
from invivo.domains.unreal.errors import BadValueError, UnknownLayoutError
from invivo.domains.unreal.memory import BulkMemory
from invivo.domains.unreal.nodes import Typed, ValueNode, at, integer
from invivo.targets.api.model import Place, Reading
from invivo.targets.api.protocols import Evaluator, Memory, Scope, Symbols, Target, Types
from invivo.targets.common.serving import require, serves

MARKER_TYPE = "FNameEntry"

_SHALLOW = Limits(depth=0, with_addresses=True)
_MAX_CATALOGS = 8
_catalogs: dict[str, Catalog] = {}


async def open_program(target: Target, scope: Scope) -> "Program | None":
    """Returns None unless the target's debug information shows that it is Unreal."""
    if not all(serves(target, each) for each in (Evaluator, Memory, Symbols, Types)):
        return None
    address = target.info().address
    catalog = _catalogs.pop(address, None)
    if catalog is None or catalog.modules != await require(target, Symbols).modules():
        catalog = Catalog()
    program = Program(target, scope, catalog)
    if not await program.types.find(MARKER_TYPE):
        return None
    catalog.modules = catalog.modules or await require(target, Symbols).modules()
    _catalogs[address] = catalog
    while len(_catalogs) > _MAX_CATALOGS:
        del _catalogs[next(iter(_catalogs))]
    return program


class Program:
    """An Unreal target, as one call reads it."""

    def __init__(self, target: Target, scope: Scope, catalog: Catalog) -> None:
        self._target = target
        self._scope = scope
        self._numbers = catalog.numbers
        self.types = TypeFinder(require(target, Types), catalog)
        self.memory = BulkMemory(require(target, Memory))
        # The target's answers in the call's scope, for their notes and stop times.
        self.readings: list[Reading] = []

    async def struct(self, kind: Type | str, address: int) -> "Struct":
        kind = await self.types.get(kind) if isinstance(kind, str) else kind
        return Struct(self, kind, address, await self.memory.read(address, kind.size))

    async def struct_of(self, node: ValueNode | None) -> "Struct":
        if not isinstance(node, Typed) or node.address is None:
            raise BadValueError("it is not in memory", Status.UNSUPPORTED)
        return await self.struct(node.type, node.address)

    async def evaluate(self, expressions: Sequence[Expression], limits: Limits) -> Reading:
        reading = await require(self._target, Evaluator).evaluate(expressions, self._scope, limits)
        self.readings.append(reading)
        return reading

    async def ask(self, trees: Sequence[nodes.Node], limits: Limits) -> Sequence[Value]:
        """Evaluates `trees`. A frame can cost a stop, so only names use the call's scope."""
        has_names = any(isinstance(x, nodes.Name) for each in trees for x in nodes.walk(each))
        return await (self.ask_in_scope if has_names else self.ask_globally)(trees, limits)

    async def ask_in_scope(
        self, trees: Sequence[nodes.Node], limits: Limits = _SHALLOW
    ) -> Sequence[Value]:
        return (await self.evaluate(_asked(trees), limits)).values[:-1]

    async def ask_globally(
        self, trees: Sequence[nodes.Node], limits: Limits = _SHALLOW
    ) -> Sequence[Value]:
        evaluator = require(self._target, Evaluator)
        return (await evaluator.evaluate(_asked(trees), Scope(may_pause=False), limits)).values[:-1]

    async def place(self, address: int) -> Place:
        return await require(self._target, Types).place(address)

    async def constant(self, name: str) -> int | None:
        if name not in self._numbers:
            (value,) = await self.ask_globally([nodes.Name(name)])
            is_number = value.status is Status.OK and value.text.isdecimal()
            self._numbers[name] = int(value.text) if is_number else None
        return self._numbers[name]

    async def variable(self, name: str) -> Typed | None:
        """Finds a global. The engine defines some in every module, and any one of those will do."""
        (value,) = await self.ask_globally([nodes.Name(name)])
        return None if value.address is None else at(value.address, value.type)

    async def address_of(self, name: str) -> int | None:
        if name not in self._numbers:
            found = await self.variable(name)
            self._numbers[name] = found.address if found else None
        return self._numbers[name]

    async def pointer_in(self, name: str) -> int | None:
        address = await self.address_of(name)
        return address and await self.memory.number(address)


@dataclass(frozen=True)
class Struct:
    """An object with its bytes, so that its members are from one moment."""

    program: Program
    type: Type
    address: int
    data: bytes

    def has(self, name: str) -> bool:
        return name in self.type.members

    def number(self, name: str) -> int:
        return self.type.number(self.data, name)

    def signed(self, name: str) -> int:
        return self.type.number(self.data, name, signed=True)

    def member(self, name: str) -> Typed:
        return at(self.address, self.type.name).member(self.type.member(name))

    async def part(self, name: str) -> "Struct":
        member, start = self.type.member(name), self.type.offset(name)
        kind = await self.program.types.get(member.type)
        if kind.size != member.size:
            what = f"{self.type.template}::{name} has two sizes in the debug information"
            raise UnknownLayoutError(what)
        return Struct(self.program, kind, self.address + start, self.data[start:][: kind.size])


def _asked(trees: Sequence[nodes.Node]) -> list[Expression]:
    # A target refuses a call in which it knows no name, so one value is sure to succeed.
    return [Expression("", each) for each in (*trees, integer(0))]
