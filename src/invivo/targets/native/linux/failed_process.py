"""Reads a process that has failed or hangs, while the supervisor has it suspended."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress

from invivo.core.errors import InvivoError
from invivo.formats.linux import SignalInfo
from invivo.formats.x86_64 import Registers
from invivo.targets.api.model import Failure, Thread
from invivo.targets.api.report import Dump
from invivo.targets.native.linux import faults, procfs
from invivo.targets.native.linux.dump import write_dump
from invivo.targets.native.linux.process import LiveProcess, require_x86_64
from invivo.targets.native.linux.tasks import Tasks
from invivo.targets.native.linux.thrown import ThrownExceptions
from invivo.targets.native.linux.unloaded import UnloadedLibraries
from invivo.targets.native.linux.waits import unwind_threads
from invivo.targets.native.symbols.gdb.image import Image, Snapshot, ThreadState
from invivo.targets.native.symbols.gdb.reader import Reader
from invivo.targets.native.symbols.gdb.stacks import Unwinder

# Suspends the threads that still run, and returns the registers of all.
StopOthers = Callable[[], Awaitable[Mapping[int, Registers]]]


class GdbFailedProcess:
    """A `FailedProcess` that gdb reads."""

    def __init__(
        self,
        process: LiveProcess,
        reader: Reader,
        snapshot: Snapshot,
        unloaded: UnloadedLibraries,
        others: StopOthers | None,
    ) -> None:
        self._unloaded = unloaded
        self._thrown = ThrownExceptions(reader, snapshot)
        self._others = others
        self._process = process
        self._reader = reader
        self._snapshot = snapshot
        self._states = {each.id: each for each in snapshot.threads}
        self._unwinder = Unwinder(reader, snapshot)
        self._tasks = Tasks(self._unwinder)
        self.with_tasks = self._tasks.add_to
        self.with_variables = self._tasks.with_variables
        self.thread_ids = list(self._states)
        self.binaries = [each.path for each in reader.modules.loaded if each.is_users]

    @property
    def notes(self) -> Sequence[str]:
        return [*self._tasks.notes, *self._thrown.notes]

    async def unwind(self, tids: Sequence[int], depth: int) -> list[Thread]:
        return await unwind_threads(self._unwinder, [self._states[tid] for tid in tids], depth)

    async def explain(self, threads: Sequence[Thread]) -> Failure:
        failure = await faults.explain(
            self._reader, self._unwinder, self._snapshot, threads, self._unloaded
        )
        # The crash may have damaged the exception, and that must not cost the stacks.
        with suppress(InvivoError):
            return dataclasses.replace(failure, related=await self._thrown.stacks(threads[0]))
        return failure

    async def write_dump(self, dump: Dump, max_bytes: int) -> None:
        if self._others:
            first, stopped = self._snapshot.threads[0], await self._others()
            rest = (ThreadState(x, procfs.name(x), stopped[x]) for x in stopped if x != first.id)
            everyone = dataclasses.replace(self._snapshot, threads=[first, *rest])
            self._process.mark_suspended(everyone)
        await asyncio.to_thread(write_dump, self._process, self._reader.modules, dump, max_bytes)


class FailureReader:
    """Keeps the gdb of the last process that failed, for its next panic or report."""

    def __init__(self, new_reader: Callable[[Image], Reader]) -> None:
        self.unloaded = UnloadedLibraries(new_reader)
        self._new_reader = new_reader
        self._last: tuple[LiveProcess, Reader] | None = None

    async def read(
        self,
        pid: int,
        threads: Mapping[int, Registers],
        signal: SignalInfo | None,
        others: StopOthers | None = None,
    ) -> GdbFailedProcess:
        """`threads` starts with the one that failed. Only a dump needs the `others`."""
        try:
            process, reader = await self.open(pid, next(iter(threads)))
            states = [ThreadState(tid, procfs.name(tid), each) for tid, each in threads.items()]
            ids = procfs.outer_ids(procfs.threads(pid)) | {pid: pid}
            snapshot = Snapshot(states, process.read, process.read, signal, thread_ids=ids)
            process.mark_suspended(snapshot)
            await reader.refresh()
            self.unloaded.note(process, reader.modules)
        except InvivoError:
            await self.close()
            raise
        return GdbFailedProcess(process, reader, snapshot, self.unloaded, others)

    async def close(self) -> None:
        last, self._last = self._last, None
        if last:
            await last[1].close()
            last[0].close()

    async def open(self, pid: int, tid: int) -> tuple[LiveProcess, Reader]:
        if self._last and self._last[0].pid == pid:
            self._last[0].read_through(tid)
            return self._last
        await self.close()
        require_x86_64(tid)
        process = LiveProcess(pid, via_thread=tid)
        self._last = process, self._new_reader(process)
        return self._last
