"""A Go process without debug information, which Delve cannot read. It is never stopped."""

import asyncio
import dataclasses
from collections.abc import Sequence

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.values import Limits
from invivo.formats.go_globals import GoGlobals
from invivo.targets.api.model import Reading, Stacks, TargetInfo, Thread, WaitKind
from invivo.targets.api.platform import Program
from invivo.targets.api.protocols import Scope
from invivo.targets.common.selection import choose_thread
from invivo.targets.runtimes.go import delve
from invivo.targets.runtimes.go.goroutines.folding import listed
from invivo.targets.runtimes.go.goroutines.known_layouts import find_layout
from invivo.targets.runtimes.go.goroutines.layout import UnknownRuntimeError
from invivo.targets.runtimes.go.goroutines.look import Look
from invivo.targets.runtimes.go.goroutines.memory import Memory, memory_of
from invivo.targets.runtimes.go.goroutines.snapshot import Snapshot
from invivo.targets.runtimes.go.language import GO

_REMEDY = "Build it without -ldflags=-s or -w"
_MISSING = (
    "it has no debug information, so there are no values, and a mutex's holder is certain only "
    f"if it has deferred the Unlock. {_REMEDY}"
)


class StrippedProcess:
    """Its goroutines, from the tables that the runtime itself needs."""

    def __init__(self, program: Program) -> None:
        self._program = program

    def info(self) -> TargetInfo:
        return self._program.info(GO.runtime)

    def refresh(self) -> None:
        """Each call reads anew."""

    async def close(self) -> None:
        """It holds nothing open."""

    async def stacks(self, scope: Scope, depth: int) -> Stacks:
        try:
            stacks = await self._look(depth)
        except UnknownRuntimeError as error:
            what = f"it has no debug information, and {error}"
            raise InvivoError(Code.UNSUPPORTED, what, _REMEDY) from None
        threads = listed(stacks.threads, None)
        if scope.thread is not None:
            threads = [choose_thread(stacks.threads, scope.thread)]
        return Stacks(tuple(threads), notes=(*stacks.notes, _MISSING))

    async def variables(self, scope: Scope, limits: Limits) -> Reading:
        raise InvivoError(Code.UNSUPPORTED, "it has no debug information", _REMEDY)

    async def evaluate(
        self, expressions: Sequence[Expression], scope: Scope, limits: Limits
    ) -> Reading:
        return await self.variables(scope, limits)

    async def _look(self, depth: int) -> Stacks:
        pid, (path, built) = self._program.pid, delve.file_of(self._program)
        with memory_of(pid) as descriptor:
            memory = Memory(descriptor, await asyncio.to_thread(find_layout, pid, path, descriptor))
            variables = await asyncio.to_thread(GoGlobals, path, memory.layout.text)
            first = await asyncio.to_thread(Snapshot, pid, memory)
            stacks = await Look(first, variables, built, None).stacks(depth)
            second = await asyncio.to_thread(Snapshot, pid, memory)
        # A goroutine's record counts how often it has run.
        states = [{(x.id, x.record, x.content) for x in y.goroutines} for y in (first, second)]
        still = {number for number, *_state in states[0] & states[1]}
        on_locks = {x.id for x in stacks.threads if x.wait and x.wait.kind is WaitKind.LOCK}
        running = [{x.id for x in y.goroutines if not x.stack.calls} for y in (first, second)]
        if running[0] & running[1] and not on_locks:
            raise UnknownRuntimeError("a goroutine that runs cannot be read without it")
        threads = (each if each.id in still else _as_moving(each) for each in stacks.threads)
        # What the notes say of a mutex was read later than its waiters.
        return Stacks(tuple(threads), notes=stacks.notes if on_locks <= still else ())


def _as_moving(thread: Thread) -> Thread:
    """It has run while the others were read, so it is no part of a deadlock."""
    if thread.wait is None:
        return thread
    wait = dataclasses.replace(thread.wait, is_open=True)
    return dataclasses.replace(thread, wait=wait)
