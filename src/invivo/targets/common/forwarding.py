"""A target that is read through another one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import TypeVar

from invivo.core.expressions import Expression
from invivo.core.values import Limits
from invivo.targets.api.model import Layout, Matches, Module, Place, Reading, Stacks
from invivo.targets.api.protocols import Console, Evaluator, Memory, Scope, Symbols, Threaded, Types

T = TypeVar("T")


class Forwarding(ABC):
    """Implements the reading protocols by passing each call on to the target of `_inner`."""

    @abstractmethod
    def _inner(self, protocol: type[T]) -> AbstractAsyncContextManager[T]: ...

    async def stacks(self, scope: Scope, depth: int) -> Stacks:
        async with self._inner(Threaded) as inner:
            return await inner.stacks(scope, depth)

    async def variables(self, scope: Scope, limits: Limits) -> Reading:
        async with self._inner(Threaded) as inner:
            return await inner.variables(scope, limits)

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> Reading:
        async with self._inner(Evaluator) as inner:
            return await inner.evaluate(expressions, scope, limits)

    async def read(self, address: int, size: int) -> bytes:
        async with self._inner(Memory) as inner:
            return await inner.read(address, size)

    async def layout(self, name: str) -> Layout:
        async with self._inner(Types) as inner:
            return await inner.layout(name)

    async def address_of(self, expression: Expression) -> int:
        async with self._inner(Types) as inner:
            return await inner.address_of(expression)

    async def place(self, address: int) -> Place:
        async with self._inner(Types) as inner:
            return await inner.place(address)

    async def modules(self) -> list[Module]:
        async with self._inner(Symbols) as inner:
            return await inner.modules()

    async def search(self, pattern: str, offset: int, limit: int) -> Matches:
        async with self._inner(Symbols) as inner:
            return await inner.search(pattern, offset, limit)

    async def search_types(self, pattern: str, offset: int, limit: int) -> Matches:
        async with self._inner(Symbols) as inner:
            return await inner.search_types(pattern, offset, limit)

    async def query(self, command: str, scope: Scope) -> str:
        async with self._inner(Console) as inner:
            return await inner.query(command, scope)
