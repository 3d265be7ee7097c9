"""Chooses among goroutines. Delve itself lists only the first 1,024."""

import asyncio
import dataclasses
import platform
import struct
import sys
from collections.abc import Sequence

from invivo.engines.channel import Message
from invivo.formats.go_globals import GoGlobals
from invivo.targets.api.model import Stacks, Thread, WaitKind
from invivo.targets.api.protocols import Scope
from invivo.targets.common.wait_graph import WaitGraph, is_idle, worth_values
from invivo.targets.runtimes.dap.thread_selector import DEPTH, ThreadSelector
from invivo.targets.runtimes.go.goroutines.folding import folded
from invivo.targets.runtimes.go.goroutines.layout import Layout, UnknownRuntimeError, layout_of
from invivo.targets.runtimes.go.goroutines.look import Look
from invivo.targets.runtimes.go.goroutines.memory import Memory
from invivo.targets.runtimes.go.goroutines.mutex_addresses import same_frame
from invivo.targets.runtimes.go.goroutines.snapshot import Snapshot
from invivo.targets.runtimes.go.reader import DelveReader

_DELVES_MOST = 1024
_DEPTH_OF_A_FAILURE = 128
# The test runner panics in it when its time is up.
_TIMED_OUT = "testing.(*M).startAlarm.func1"


class GoroutineSelector(ThreadSelector):
    """Reads goroutines from the memory of process `pid`, or else through Delve, without edges."""

    _reader: DelveReader
    pid = 0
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
        threads = _listed(stacks.threads, first)
        if scope.with_values:
            threads = await self._with_values(threads)
        return dataclasses.replace(stacks, threads=tuple(threads))

    async def of_a_failure(self, number: int) -> tuple[Thread, ...]:
        try:
            threads = _listed((await self._look(DEPTH)).threads, number)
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
        return [
            await self._grafted(x) if x.id in chosen and x.has_user_code else x for x in threads
        ]

    async def _grafted(self, thread: Thread) -> Thread:
        """It keeps its own frames, so that it is still grouped with those that are like it."""
        own = await self._filled(await self._reader.thread({"id": thread.id}, len(thread.frames)))
        frames, places = [], [(each.file, each.line) for each in thread.frames]
        for at, frame in enumerate(thread.frames):
            same = same_frame(own, *places[at], places[:at].count(places[at]))
            if same and same.variables is not None:
                frame = dataclasses.replace(same, function=frame.function)
            frames.append(frame)
        return dataclasses.replace(thread, frames=tuple(frames))

    async def _look(self, depth: int) -> Stacks:
        if not self.pid or (sys.platform, platform.machine()) != ("linux", "x86_64"):
            raise UnknownRuntimeError("that needs a process on this machine, with Linux on x86-64")
        if self._program is None:
            layout = await layout_of(self._reader.unchecked_scope())
            variables = await asyncio.to_thread(GoGlobals, self._reader.program, layout.text)
            self._program = layout, variables
        layout, variables = self._program
        try:
            with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as file:  # noqa: ASYNC230
                memory = Memory(file.fileno(), layout)
                snapshot = await asyncio.to_thread(Snapshot, self.pid, memory)
                stacks = await Look(self._reader, snapshot, variables).stacks(depth)
                if not (stacks.threads and memory.read(layout.goroutines, 8)):
                    raise UnknownRuntimeError("it ended while it was read")
                return stacks
        except OSError as error:
            raise UnknownRuntimeError(f"its memory cannot be read ({error.strerror})") from None
        except (struct.error, IndexError, StopIteration):
            raise UnknownRuntimeError("the runtime's structures are damaged") from None


def _listed(threads: Sequence[Thread], first: int | None) -> list[Thread]:
    """The main goroutine has the lowest id, so it comes first unless another has stopped."""
    ordered = sorted(threads, key=lambda each: each.id != first)
    kept = {ordered[0].id, *(each.id for each in WaitGraph(ordered).explain().causes[:1000])}
    return folded(ordered, kept)


def _is_asleep(thread: Thread) -> bool:
    wait = thread.wait
    return wait is not None and not (wait.has_timeout or wait.descriptors or wait.processes)


def _closed(thread: Thread) -> Thread:
    """Go has found that nothing can run, so nobody else is going to end a wait."""
    wait = thread.wait
    if not (wait and wait.is_open and wait.kind is WaitKind.EVENT):
        return thread
    return dataclasses.replace(thread, wait=dataclasses.replace(wait, is_open=False, any_one=True))
