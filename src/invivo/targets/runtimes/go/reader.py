"""Reads a suspended Go program through Delve."""

import dataclasses
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cache

from invivo.core.values import Kind, Limits, Value
from invivo.engines.dap.client import DapClient
from invivo.targets.api.model import Frame
from invivo.targets.common.source import Sources
from invivo.targets.runtimes.base.decoding import Decoder
from invivo.targets.runtimes.dap.dialect import Dialect
from invivo.targets.runtimes.dap.reader import MAX_VARIABLES, Reader
from invivo.targets.runtimes.go import source
from invivo.targets.runtimes.go.expressions import operands, syntax
from invivo.targets.runtimes.go.expressions.arithmetic import BasicType, EvaluationError, Scalar
from invivo.targets.runtimes.go.expressions.evaluator import Evaluator
from invivo.targets.runtimes.go.expressions.operands import Group, Operand
from invivo.targets.runtimes.go.expressions.syntax import Node
from invivo.targets.runtimes.go.values.loader import Loader
from invivo.targets.runtimes.go.values.scope import FrameScope
from invivo.targets.runtimes.go.values.variables import Variable, short_type

# They are the test runner's state, and say nothing about a test.
_RUNNERS = "*testing.T", "*testing.B", "*testing.F", "testing.TB(*testing.T)"


class DelveReader(Reader):
    """Reads values with Go's own rules."""

    def __init__(self, client: DapClient, dialect: Dialect, decoder: Decoder) -> None:
        super().__init__(client, dialect, decoder)
        self._known_types: dict[str, BasicType] = {}
        self._sources = Sources()
        self._rune_names = cache(lambda file: source.rune_names(self.lines_of(file)))

    def lines_of(self, file: str) -> Sequence[str]:
        return self._sources.text(file).lines

    def scope(self, thread: int, frame: Frame) -> FrameScope:
        return FrameScope(self._client, self.handle(thread, frame), self._known_types)

    async def locals(self, thread: int, frame: Frame) -> tuple[list[Variable], bool]:
        """The parameters, results and variables of a frame, and whether it is optimised."""

        async def read() -> tuple[list[Variable], bool]:
            own = (await self.scopes(thread, frame))[0]
            listed = await self.listing(own["variablesReference"])
            return list(map(Variable.of, listed)), "optimized" in own["name"]

        found = await read()
        return await read() if await self.scope(thread, frame).has_mended(found[0]) else found

    async def filled(self, thread: int, frame: Frame, limits: Limits) -> Frame:
        listed, optimised = await self.locals(thread, frame)
        shown = [x for x in listed if not x.name.startswith(("~", ".")) and x.type not in _RUNNERS]
        values = [await self._loader(thread, frame, limits).load(x) for x in shown[:MAX_VARIABLES]]
        return dataclasses.replace(frame, variables=tuple(values), optimised=optimised)

    async def evaluate(
        self,
        texts: Sequence[str],
        thread: int,
        frame: Frame,
        limits: Limits,
        known: Mapping[Node, Operand] | None = None,
        call: Callable[[str], Awaitable[Operand]] | None = None,
    ) -> tuple[Value, ...]:
        evaluator, values = Evaluator(self.scope(thread, frame), known, call), []
        for text in texts:
            try:
                operand = await evaluator.value(syntax.parse(text, call is not None))
                values.append(await self.value_of(operand, text, thread, frame, limits))
            except EvaluationError as error:
                values.append(operands.unreadable(error, text))
        return tuple(values)

    async def value_of(
        self, operand: Operand, name: str, thread: int, frame: Frame, limits: Limits
    ) -> Value:
        loader = self._loader(thread, frame, limits)
        evaluator = Evaluator(self.scope(thread, frame))

        async def load(operand: Operand, name: str, level: int) -> Value:
            try:
                found = await evaluator.resolved(operand)
                if isinstance(found, Scalar):
                    return dataclasses.replace(loader.scalar(found, level), name=name)
            except EvaluationError as error:
                return operands.unreadable(error, name)
            if not isinstance(found, Group):
                return await loader.load(dataclasses.replace(found, name=name), level)
            if not (found.members or found.type):
                return Value(name, text="(no result)")
            # Each of several results is as much a whole value as a single one.
            below = level + 1 if found.type else level
            children = tuple([await load(x, own_name, below) for own_name, x in found.members])
            label = short_type(found.type)
            record = Value(name, found.type, kind=Kind.RECORD, text=label, total=len(children))
            return dataclasses.replace(record, children=children)

        return await load(operand, name, 0)

    def _loader(self, thread: int, frame: Frame, limits: Limits) -> Loader:
        def is_rune(name: str) -> bool:
            return name.rpartition(".")[2].partition("[")[0] in self._rune_names(frame.file)

        return Loader(self.scope(thread, frame), limits, is_rune)
