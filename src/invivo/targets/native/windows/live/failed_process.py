"""Reads a process that has failed or hangs, while the supervisor has it suspended."""

import dataclasses
import re
import shutil
import sys
from collections.abc import Sequence

from invivo.core.text import size
from invivo.core.values import Limits
from invivo.formats.windows.exceptions import CPP_EXCEPTION, GCC_EXCEPTION
from invivo.formats.windows.minidump import Raised, ThreadState
from invivo.formats.windows.minidump_writing import Contents, write_minidump
from invivo.targets.api.model import Failure, FailureKind, Frame, RelatedStack, Thread
from invivo.targets.api.report import Dump
from invivo.targets.native.symbols.failures import STORED_VALUES, frames_to_store
from invivo.targets.native.symbols.pdb.stacks import StackFrame
from invivo.targets.native.symbols.pdb.target import in_a_thread
from invivo.targets.native.windows import faults
from invivo.targets.native.windows.live.messages import FirstThrow
from invivo.targets.native.windows.live.traced_process import TracedProcess
from invivo.targets.native.windows.waits import awaited_objects, unwind_threads

_DEPTH_OF_A_THROW = 256
_TERMINATING = re.compile(r"terminate|rethrow")


class PdbFailedProcess:
    """A `FailedProcess` that is read with its PDBs. Making one blocks."""

    def __init__(
        self, traced: TracedProcess, raised: Raised | None, first: FirstThrow | None = None
    ) -> None:
        self._traced, self._first_throw = traced, first
        self._snapshot = dataclasses.replace(traced.image.snapshot(None, False), raised=raised)
        self._states = {each.id: each for each in self._snapshot.threads}
        self._unwinder = traced.reader.unwinder(self._snapshot)
        self._frames: dict[int, list[StackFrame]] = {}
        self.thread_ids = list(self._states)
        self.binaries = [each.loaded.path for each in traced.reader.modules.all if each.is_users]

    @property
    def notes(self) -> Sequence[str]:
        return self._unwinder.notes

    async def with_tasks(self, threads: Sequence[Thread]) -> list[Thread]:
        return list(threads)

    async def unwind(self, tids: Sequence[int], depth: int) -> list[Thread]:
        return await in_a_thread(self._unwind, tids, depth)

    async def with_variables(
        self, thread: Thread, frames: Sequence[Frame], limits: Limits
    ) -> Thread:
        unwound = self._frames[thread.id]
        return await in_a_thread(self._unwinder.with_variables, thread, unwound, frames, limits)

    async def explain(self, threads: Sequence[Thread]) -> Failure:
        return await in_a_thread(self._explain, threads)

    async def write_dump(self, dump: Dump, max_bytes: int) -> None:
        await in_a_thread(self._write_dump, dump, max_bytes)

    def _explain(self, threads: Sequence[Thread]) -> Failure:
        raised, first, failed = self._snapshot.raised, self._first_throw, threads[0]
        assert raised is not None
        is_uncaught = raised.code == CPP_EXCEPTION
        is_its_end = is_uncaught or any(_TERMINATING.search(x.function) for x in failed.frames)
        if first and is_uncaught and not any(raised.parameters[1:2]):
            # `throw;` does not say what it throws.
            raised = raised._replace(parameters=first.raised.parameters)
        failure = faults.explain(self._unwinder, raised, threads, self._frames[failed.id])
        if not (first and is_its_end):
            return failure
        has_printed = any("terminate" in each.function for each in failed.frames)
        if first.raised.code == GCC_EXCEPTION and not has_printed:
            # GCC's `throw;` aborts without a word if it finds no handler.
            types, message = faults.raised_by_gcc(self._unwinder.program, first.raised)
            if types:
                named = FailureKind.EXCEPTION, f"uncaught {types[0]}", types[0], message
                failure = Failure(*named, failure.pid, threads=failure.threads)
        return dataclasses.replace(failure, related=(self._stack_of(first, failed),))

    def _stack_of(self, first: FirstThrow, failed: Thread) -> RelatedStack:
        """Its frames are numbered on from those of the thread that failed."""
        unwinder, tid = self._unwinder.with_copy(first.start, first.stack), first.raised.thread
        thread, frames = unwinder.thread(ThreadState(tid, first.registers), _DEPTH_OF_A_THROW)
        # Past the copy, the stack has changed since.
        end = first.start + len(first.stack)
        copied = {each.number for each in frames if (each.physical.base or end + 1) <= end}
        thread = dataclasses.replace(
            thread, frames=tuple(x for x in thread.frames if x.index in copied)
        )
        thread = unwinder.with_variables(thread, frames, frames_to_store(thread), STORED_VALUES)
        offset = failed.frames[-1].index + 1 if failed.frames else 0
        numbered = tuple(dataclasses.replace(x, index=x.index + offset) for x in thread.frames)
        title = "first thrown" if tid == failed.id else "first thrown in another thread"
        return RelatedStack(title, numbered, comes_first=True)

    def _unwind(self, tids: Sequence[int], depth: int) -> list[Thread]:
        unwound = unwind_threads(self._unwinder, [self._states[tid] for tid in tids], depth)
        self._frames |= {thread.id: frames for thread, frames in unwound}
        return [thread for thread, _frames in unwound]

    def _write_dump(self, dump: Dump, max_bytes: int) -> None:
        traced, snapshot = self._traced, self._snapshot
        regions = list(traced.image.process.regions())
        wanted = sum(each.size for each in regions if each.is_kept)
        if wanted > min(max_bytes, shutil.disk_usage(dump.folder).free):
            raise OSError(f"its {size(wanted)} are more than limits.state_mb or the disk allows")
        modules = [each.loaded._replace(pdb=each.link) for each in traced.reader.modules.all]
        version = getattr(sys, "getwindowsversion")()[:3]  # noqa: B009 - only Windows has it
        contents = Contents(
            traced.image.pointer_size,
            traced.pid,
            modules,
            snapshot.threads,
            snapshot.raised,
            regions,
            version,
            traced.image.unloaded,
            [*awaited_objects(self._unwinder).items()],
        )
        with dump.image.open("wb") as file:
            write_minidump(file, contents, traced.image.read)
