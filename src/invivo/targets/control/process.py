"""A process that is read without control."""

import dataclasses
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from typing import NamedTuple, TypeVar

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.values import Limits, Status
from invivo.targets.api.model import Reading, Stacks, TargetInfo
from invivo.targets.api.platform import ProcessServices, Program
from invivo.targets.api.protocols import Evaluator, Sampled, Sampler, Scope, Target, Threaded
from invivo.targets.api.runtime import Runtime
from invivo.targets.common.forwarding import Forwarding
from invivo.targets.common.serving import require, serves

T = TypeVar("T")

NATIVE = "native"
_NOT_THE_RUNTIMES = (Code.NOT_FOUND, Code.BAD_ARGUMENTS, Code.UNSUPPORTED, Code.ENGINE_MISSING)


class Detected(NamedTuple):
    """A runtime, and the program that it was found in."""

    runtime: Runtime
    program: Program


class Process:
    """A process that is only being read: machine code, and perhaps a runtime on top of it."""

    def __init__(
        self, native: Target, runtimes: Sequence[Runtime], system: ProcessServices
    ) -> None:
        self.native = native
        self._runtimes = runtimes
        self._system = system
        self._runtime = NATIVE

    def info(self) -> TargetInfo:
        return dataclasses.replace(self.native.info(), runtime=self._runtime)

    def refresh(self) -> None:
        self.native.refresh()

    async def close(self) -> None:
        await self.native.close()

    def detect(self, name: str | None) -> Detected | None:
        """Find its runtime, or the one with that name. An exec can change it between calls."""
        if name == NATIVE:
            return None
        program = self._system.program(int(self.native.info().address))
        for runtime in self._runtimes:
            if runtime.language.runtime == name or (not name and runtime.detect(program)):
                return Detected(runtime, program)
        return None

    async def view(self, runtime: str | None) -> Target:
        detected = self.detect(runtime)
        self._runtime = detected.runtime.language.runtime if detected else NATIVE
        if detected is None:
            return self.native
        upper = await detected.runtime.read(detected.program, self._system)
        return _View(upper, self.native, self.info(), _is_chosen=runtime is not None)


@dataclasses.dataclass(eq=False)
class _View(Forwarding):
    """A process for one call. The runtime answers what it can, and the machine code the rest."""

    _upper: Target
    _native: Target
    _info: TargetInfo
    _is_chosen: bool

    def info(self) -> TargetInfo:
        return self._info

    def refresh(self) -> None:
        self._native.refresh()

    async def close(self) -> None:
        """It lasts for one call, and holds nothing."""

    async def stacks(self, scope: Scope, depth: int) -> Stacks:
        try:
            return await super().stacks(scope, depth)
        except InvivoError as error:
            if self._is_chosen or error.code not in _NOT_THE_RUNTIMES:
                raise
            with suppress(InvivoError):
                stacks = await require(self._native, Threaded).stacks(scope, depth)
                reason = f"these are native stacks: {error.what}. {error.next_step}"
                return dataclasses.replace(stacks, notes=(reason, *stacks.notes))
            raise

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> Reading:
        below = None if self._is_chosen else self._native
        upper = require(self._upper, Evaluator)
        return await evaluate_either(upper, below, expressions, scope, limits)

    def sampling(self, scope: Scope) -> AbstractAsyncContextManager[Sampler]:
        upper = self._upper
        return upper.sampling(scope) if isinstance(upper, Sampled) else nullcontext(Sampler(self))

    @asynccontextmanager
    async def _inner(self, protocol: type[T]) -> AsyncIterator[T]:
        yield require(self._upper if serves(self._upper, protocol) else self._native, protocol)


async def evaluate_either(
    upper: Evaluator,
    below: Target | None,
    expressions: Sequence[Expression],
    scope: Scope,
    limits: Limits,
) -> Reading:
    """Evaluate in the runtime, or failing that among the globals of the machine code."""
    try:
        return await upper.evaluate(expressions, scope, limits)
    except InvivoError as error:
        if (
            below
            and error.code in _NOT_THE_RUNTIMES
            and (scope.thread, scope.frame) == (None, None)
        ):
            with suppress(InvivoError):
                reading = await require(below, Evaluator).evaluate(expressions, scope, limits)
                if any(each.status is Status.OK for each in reading.values):
                    return reading
        raise
