"""Reads a process that has failed or hangs, while the supervisor has it suspended."""

import dataclasses
import shutil
import sys
from collections.abc import Sequence

from invivo.core.text import size
from invivo.core.values import Limits
from invivo.formats.windows.minidump import Raised
from invivo.formats.windows.minidump_writing import Contents, write_minidump
from invivo.targets.api.model import Failure, Frame, Thread
from invivo.targets.api.report import Dump
from invivo.targets.native.symbols.pdb.stacks import StackFrame
from invivo.targets.native.symbols.pdb.target import in_a_thread
from invivo.targets.native.windows import faults
from invivo.targets.native.windows.live.traced_process import TracedProcess
from invivo.targets.native.windows.locks import unwind_thread


class PdbFailedProcess:
    """A `FailedProcess` that is read with its PDBs. Making one blocks."""

    def __init__(self, traced: TracedProcess, raised: Raised | None) -> None:
        self._traced = traced
        self._snapshot = dataclasses.replace(traced.image.snapshot(None, False), raised=raised)
        self._states = {each.id: each for each in self._snapshot.threads}
        self._unwinder = traced.reader.unwinder(self._snapshot)
        self._frames: dict[int, list[StackFrame]] = {}
        self.thread_ids = list(self._states)
        self.binaries = [each.loaded.path for each in traced.reader.modules.all if each.is_users]

    @property
    def notes(self) -> Sequence[str]:
        return self._unwinder.notes

    async def unwind(self, tids: Sequence[int], depth: int) -> list[Thread]:
        return await in_a_thread(lambda: [self._unwind(tid, depth) for tid in tids])

    async def with_variables(
        self, thread: Thread, frames: Sequence[Frame], limits: Limits
    ) -> Thread:
        unwound = self._frames[thread.id]
        return await in_a_thread(self._unwinder.with_variables, thread, unwound, frames, limits)

    async def explain(self, threads: Sequence[Thread]) -> Failure:
        assert self._snapshot.raised is not None
        raised, unwound = self._snapshot.raised, self._frames[threads[0].id]
        return await in_a_thread(faults.explain, self._unwinder, raised, threads, unwound)

    async def write_dump(self, dump: Dump, max_bytes: int) -> None:
        await in_a_thread(self._write_dump, dump, max_bytes)

    def _unwind(self, tid: int, depth: int) -> Thread:
        thread, self._frames[tid] = unwind_thread(self._unwinder, self._states[tid], depth)
        return thread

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
        )
        with dump.image.open("wb") as file:
            write_minidump(file, contents, traced.image.read)
