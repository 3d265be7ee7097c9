"""Chooses among goroutines. Delve itself lists only the first 1,024."""

import asyncio
import dataclasses
import re

from invivo.core.values import Limits, Status, Value
from invivo.engines.channel import Message
from invivo.formats.go_globals import GoGlobals
from invivo.targets.api.model import Frame, Stacks, Thread, WaitKind
from invivo.targets.api.protocols import Scope
from invivo.targets.common.wait_graph import MAX_EXPLAINED, WaitGraph, is_idle, worth_values
from invivo.targets.runtimes.base.decoding import IN_A_REPORT
from invivo.targets.runtimes.dap.thread_selector import DEPTH, ThreadSelector
from invivo.targets.runtimes.go.goroutines.folding import listed
from invivo.targets.runtimes.go.goroutines.layout import Layout, UnknownRuntimeError, layout_of
from invivo.targets.runtimes.go.goroutines.look import Look
from invivo.targets.runtimes.go.goroutines.memory import Memory, memory_of
from invivo.targets.runtimes.go.goroutines.mutex_addresses import same_frame
from invivo.targets.runtimes.go.goroutines.snapshot import Snapshot
from invivo.targets.runtimes.go.reader import DelveReader

_DELVES_MOST = 1024
_DEPTH_OF_A_FAILURE = 128
# How many frames get their values, and how fully, by whether the goroutine is a cause. Each struct
# takes a request, while the program is stopped.
_VALUES = {
    True: (3, dataclasses.replace(IN_A_REPORT, nodes=100)),
    False: (1, dataclasses.replace(IN_A_REPORT, depth=2, nodes=40)),
}
# The test runner panics in it when its time is up.
_TIMED_OUT = "testing.(*M).startAlarm.func1"


class GoroutineSelector(ThreadSelector):
    """Reads goroutines from the memory of process `pid`, or else through Delve, without edges."""

    _reader: DelveReader
    pid = 0
    built = float("inf")
    _program: tuple[Layout, GoGlobals] | None = None

    async def stacks(self, scope: Scope, depth: int, first: int | None) -> Stacks:
        try:
            stacks = await self._look(depth)
        except UnknownRuntimeError as error:
            stacks = await super().stacks(scope, depth, first)
            note = (
                f"what goroutines wait for has no name or owner, and at most {_DELVES_MOST:,} "
                f"are listed: {error}"
            )
            return dataclasses.replace(stacks, notes=(*stacks.notes, note))
        if scope.thread is not None:
            own = await self._reader.thread(await self.choose(scope.thread), depth)
            wait = next((each.wait for each in stacks.threads if each.id == own.id), own.wait)
            own = dataclasses.replace(own, wait=wait)
            return Stacks((await self._filled(own) if scope.with_values else own,))
        threads = listed(stacks.threads, first)
        if scope.with_values:
            threads = await self._with_values(threads)
        return dataclasses.replace(stacks, threads=tuple(threads))

    async def of_a_failure(self, number: int) -> tuple[Thread, ...]:
        try:
            threads = listed((await self._look(DEPTH)).threads, number)
        except UnknownRuntimeError:
            return await super().of_a_failure(number)
        failed = await self._reader.thread({"id": number}, _DEPTH_OF_A_FAILURE)
        if any(each.function == _TIMED_OUT for each in failed.frames):
            threads = [each for each in threads if each.id != number]
        elif all(map(_is_asleep, threads)):
            threads = list(map(_closed, threads))
        else:
            others = (x for x in threads if x.id != number and (x.has_user_code or not is_idle(x)))
            threads = [failed, *others]
            # If the runtime found the fault, another goroutine may have it.
            threads.sort(key=lambda each: not each.has_user_code)
            return await self._filled(await self._from_delve(threads[0])), *threads[1:]
        cause = WaitGraph(threads).explain().causes[0]
        threads.sort(key=lambda each: each is not cause)
        return tuple(await self._with_values(threads))

    async def choose(self, wanted: int | None) -> Message:
        if wanted and (await self._reader.thread({"id": wanted}, 1)).frames:
            return {"id": wanted}
        return await super().choose(wanted)

    async def _from_delve(self, thread: Thread) -> Thread:
        own = await self._reader.thread({"id": thread.id}, _DEPTH_OF_A_FAILURE)
        return dataclasses.replace(own, wait=thread.wait, unlisted=thread.unlisted)

    async def _with_values(self, threads: list[Thread]) -> list[Thread]:
        chosen = worth_values(threads)
        causes = {each.id for each in WaitGraph(threads).explain().causes[:MAX_EXPLAINED]}
        for at, each in enumerate(threads):
            if each.id in chosen and each.has_user_code:
                threads[at] = await self._grafted(each, *_VALUES[each.id in causes])
        return threads

    async def _grafted(self, thread: Thread, most: int, limits: Limits) -> Thread:
        """It keeps its own frames, so that it is still grouped with those that are like it."""
        own = await self._reader.thread({"id": thread.id}, len(thread.frames))
        own = await self._reader.with_variables(own, most, limits)
        frames, places = [], [(each.file, each.line) for each in thread.frames]
        for at, frame in enumerate(thread.frames):
            same = same_frame(own, *places[at], places[:at].count(places[at]))
            if same and same.variables is not None:
                frame = dataclasses.replace(same, function=frame.function, variables=_known(same))
            frames.append(frame)
        return dataclasses.replace(thread, frames=tuple(frames))

    async def _look(self, depth: int) -> Stacks:
        with memory_of(self.pid) as descriptor:
            if self._program is None:
                layout = await layout_of(self._reader.unchecked_scope())
                variables = await asyncio.to_thread(GoGlobals, self._reader.program, layout.text)
                self._program = layout, variables
            layout, variables = self._program
            snapshot = await asyncio.to_thread(Snapshot, self.pid, Memory(descriptor, layout))
            return await Look(snapshot, variables, self.built, self._reader).stacks(depth)


def _known(frame: Frame) -> tuple[Value, ...]:
    """An optimised caller has dropped most of its variables. Only those on its line are missed."""
    named = set(re.findall(r"\w+", frame.source))
    values = frame.variables or ()
    return tuple(x for x in values if x.status is not Status.OPTIMIZED_OUT or x.name in named)


def _is_asleep(thread: Thread) -> bool:
    wait = thread.wait
    return wait is not None and not (wait.has_timeout or wait.descriptors or wait.processes)


def _closed(thread: Thread) -> Thread:
    """Go has found that nothing can run, so nobody else is going to end a wait."""
    wait = thread.wait
    if not (wait and wait.is_open and wait.kind is WaitKind.EVENT):
        return thread
    return dataclasses.replace(thread, wait=dataclasses.replace(wait, is_open=False, any_one=True))
