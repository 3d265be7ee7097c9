"""An image as a target, with as many of the protocols as it can serve."""

import asyncio
from collections.abc import Callable, Sequence
from typing import ParamSpec, TypeVar

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.tasks import uninterrupted
from invivo.core.values import Limits
from invivo.formats.binary import DamagedError
from invivo.targets.api.model import Layout, Matches, Module, Place, Reading, TargetInfo
from invivo.targets.api.protocols import Scope
from invivo.targets.native.symbols.pdb import search
from invivo.targets.native.symbols.pdb.reader import Reader

P = ParamSpec("P")
T = TypeVar("T")

# A list of modules is no reason to copy the PDBs of all.
_LOOKED_UP = 8


async def in_a_thread(work: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    """Run blocking work to its end, even if cancelled: a reader serves one call at a time."""
    try:
        return await uninterrupted(asyncio.to_thread(work, *arguments, **options))
    except DamagedError as error:
        what = f"a PDB or a binary is {error}"
        raise InvivoError(Code.BAD_FILE, what, "Build it again, or get a whole copy") from None


class SymbolTarget:
    """A target that has only symbols and types, as a lone PDB does."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader

    def info(self) -> TargetInfo:
        return self.reader.image.info()

    def refresh(self) -> None:
        self.reader.image.check()

    async def close(self) -> None:
        self.reader.image.close()

    async def layout(self, name: str) -> Layout:
        return await in_a_thread(self.reader.layout, name)

    async def address_of(self, expression: Expression) -> int:
        return await in_a_thread(self.reader.address_of, expression)

    async def place(self, address: int) -> Place:
        return await in_a_thread(self.reader.place, address)

    async def modules(self) -> list[Module]:
        def described() -> list[Module]:
            modules = self.reader.unwinder().modules
            searched = set(modules.searched()[:_LOOKED_UP])
            return [each.describe(may_look=each in searched) for each in modules.all]

        return await in_a_thread(described)

    async def search(self, pattern: str, offset: int, limit: int) -> Matches:
        return await in_a_thread(
            lambda: search.search(self.reader.unwinder().modules, pattern, offset, limit)
        )

    async def search_types(self, pattern: str, offset: int, limit: int) -> Matches:
        return await in_a_thread(
            lambda: search.search_types(self.reader.unwinder().modules, pattern, offset, limit)
        )


class PdbTarget(SymbolTarget):
    """A target that has memory too. Its port adds `stacks`."""

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> Reading:
        return await self._checked(lambda: self.reader.evaluate(expressions, scope, limits))

    async def variables(self, scope: Scope, limits: Limits) -> Reading:
        return await self._checked(lambda: self.reader.variables(scope, limits))

    async def read(self, address: int, size: int) -> bytes:
        return await self._checked(lambda: self.reader.read(address, size))

    async def _checked(self, work: Callable[[], T]) -> T:
        result = await in_a_thread(work)
        self.refresh()
        return result
