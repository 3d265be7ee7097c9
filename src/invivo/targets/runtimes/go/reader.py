"""Reads a suspended Go program through Delve."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import count

from invivo.core.values import Kind, Limits, Value
from invivo.engines.channel import Message
from invivo.engines.dap.client import DapClient, RefusedError
from invivo.formats.go_locations import GoLocations
from invivo.targets.api.model import Frame, Thread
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

KIND = "goroutine"
# The id of the goroutine that runs `main`.
MAIN = 1

# They are the test runner's state, and say nothing about a test.
_RUNNERS = "*testing.T", "*testing.B", "*testing.F", "testing.TB(*testing.T)"
# The compiler's own variables. Delve puts one that is shadowed in parentheses.
_MADE_UP = "~", ".", "(~", "(."
_FAULT = "runtime.sigpanic"


class DelveReader(Reader):
    """Reads values with Go's own rules."""

    def __init__(self, client: DapClient, dialect: Dialect, decoder: Decoder) -> None:
        super().__init__(client, dialect, decoder)
        # The program's file, if it is known.
        self.program = ""
        self._locations: GoLocations | None = None
        self._optimised: dict[str, bool] = {}
        self._dropped: dict[tuple[int, int], frozenset[str]] = {}
        self._known_types: dict[str, BasicType] = {}
        self._sources = Sources()
        self._rune_names = cache(lambda file: source.rune_names(self.lines_of(file)))

    async def thread(self, thread: Message, depth: int) -> Thread:
        found = await super().thread(thread, depth)
        return dataclasses.replace(found, kind=KIND, is_main=found.id == MAIN)

    def unchecked_scope(self, handle: int = 0) -> FrameScope:
        """What is optimised out can read as zero in it. Without a frame, it has the globals."""

        async def nothing_dropped() -> frozenset[str]:
            return frozenset()

        return FrameScope(self._client, handle, self._known_types, nothing_dropped)

    def lines_of(self, file: str) -> Sequence[str]:
        return self._sources.text(file).lines

    def is_inlined(self, thread: int, index: int) -> bool:
        """Such a call has the pc of its caller. So has a recursive one, but also its name."""
        own, caller = self._frames.get((thread, index)), self._frames.get((thread, index + 1))
        if not (own and caller) or own["name"] == caller["name"]:
            return False
        return self.pc(thread, index) == self.pc(thread, index + 1)

    def scope(self, thread: int, frame: Frame) -> FrameScope:
        dropped = partial(self._dropped_in, thread, frame)
        return FrameScope(self._client, self.handle(thread, frame), self._known_types, dropped)

    async def locals(self, thread: int, frame: Frame) -> tuple[list[Variable], bool]:
        """The parameters, results and variables of a frame, and whether it is optimised."""

        async def read() -> tuple[list[Variable], bool]:
            own = (await self.scopes(thread, frame))[0]
            listed = await self.listing(own["variablesReference"])
            self._optimised[frame.function] = "optimized" in own["name"]
            return list(map(Variable.of, listed)), self._optimised[frame.function]

        found = await read()
        return await read() if await self.scope(thread, frame).has_mended(found[0]) else found

    async def filled(self, thread: int, frame: Frame, limits: Limits) -> Frame:
        listed, optimised = await self.locals(thread, frame)
        shown = [x for x in listed if not x.name.startswith(_MADE_UP) and x.type not in _RUNNERS]
        scope, values = self.scope(thread, frame), []
        for each in shown[:MAX_VARIABLES]:
            values.append(await self._loader(thread, frame, limits).load(await scope.checked(each)))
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
                values.append(
                    await self._explained(operands.unreadable(error, text), thread, frame)
                )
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

    async def _explained(self, missing: Value, thread: int, frame: Frame) -> Value:
        is_unknown = missing.note.startswith("could not find symbol")
        if is_unknown and await self._is_optimised(thread, frame):
            return dataclasses.replace(missing, note=f"{missing.note}; it may be optimised out")
        return missing

    async def _is_optimised(self, thread: int, frame: Frame) -> bool:
        if frame.function not in self._optimised:
            with suppress(RefusedError):
                await self.locals(thread, frame)
        return self._optimised.get(frame.function, False)

    async def _dropped_in(self, thread: int, frame: Frame) -> frozenset[str]:
        if frame.library or not (self.program and await self._is_optimised(thread, frame)):
            return frozenset()
        pc = self.pc(thread, frame.index)
        inside = next(x for x in count() if not self.is_inlined(thread, frame.index - x - 1))
        inlined = next(x for x in count() if not self.is_inlined(thread, frame.index + x))
        callee = self._frames.get((thread, frame.index - inside - 1), {}).get("name", _FAULT)
        # A caller's pc is that of the instruction after its call.
        address = int(pc, 16) if callee == _FAULT else int(pc, 16) - 1
        if self._locations is None:
            self._locations = await asyncio.to_thread(GoLocations, self.program)
        if (text := self._locations.movable_text) is not None:
            address -= (
                await self.scope(thread, frame).integer("runtime.firstmoduledata.text") - text
            )
        if (address, inlined) not in self._dropped:
            found = await asyncio.to_thread(self._locations.dropped, address, inlined)
            self._dropped[address, inlined] = found
        return self._dropped[address, inlined]

    def _loader(self, thread: int, frame: Frame, limits: Limits) -> Loader:
        def is_rune(name: str) -> bool:
            return name.rpartition(".")[2].partition("[")[0] in self._rune_names(frame.file)

        return Loader(self.scope(thread, frame), limits, is_rune)
