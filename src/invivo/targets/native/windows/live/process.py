"""A running process as an image."""

import base64
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import psutil

from invivo.core.errors import Code, InvivoError
from invivo.engines.win32 import api, handles
from invivo.engines.win32.process import READING, Process, Thread
from invivo.formats.binary import DamagedError
from invivo.formats.windows import process_block
from invivo.formats.windows.handles import KernelObject
from invivo.formats.windows.minidump import LoadedModule, ThreadState, protection_of
from invivo.targets.api.model import MAX_THREADS, TargetInfo, Usage
from invivo.targets.native.symbols.pdb.image import Pages, Snapshot, local_path
from invivo.targets.native.windows.live.programs import program_of

MAX_UNLOADED = 1024

_SAMPLE_S = 0.1

StopBriefly = Callable[[int, Sequence[int]], dict[str, Any]]


def open_process(pid: int, rights: int = READING) -> Process:
    try:
        return Process(pid, rights) if pid < 1 << 32 and pid % 4 == 0 else Process(0)
    except OSError as error:
        if api.code_of(error) != api.ACCESS_DENIED:
            what = f"there is no process {pid}"
            raise InvivoError(Code.NOT_FOUND, what, "`processes` lists them") from None
        what = f"process {pid} is another user's, elevated or protected"
        raise InvivoError(Code.PERMISSION_DENIED, what, "Run invivo as an administrator") from None


class LiveProcess:
    """A process as an `Image`. Its handle keeps the pid from being used again.

    Under control, it is told of its modules, of what is patched, and of when it is suspended.
    """

    is_a_process = True
    notes: Sequence[str] = ()
    folders: Sequence[str] = ()

    def __init__(self, process: Process, stop_briefly: StopBriefly) -> None:
        self.process = process
        self.pid: int | None = process.pid
        self.pointer_size = process.pointer_size
        self.program = program_of(process)
        self.unloaded: Sequence[LoadedModule] = ()
        self.patches: dict[int, bytes] = {}
        self.suspended: Snapshot | None = None
        self._stop_briefly = stop_briefly
        self._listed: Sequence[LoadedModule] | None = None

    @property
    def running(self) -> bool:
        return self.suspended is None

    def mark_suspended(self, first: ThreadState) -> None:
        self.suspended = Snapshot([first], object_of=self._objects())

    def mark_running(self) -> None:
        self.suspended = None

    def mark_patched(self, originals: dict[int, bytes]) -> None:
        """`read` shows these bytes in place of the breakpoints and jumps over them."""
        self.patches = originals

    def add_modules(self, modules: Sequence[LoadedModule]) -> None:
        self._listed = [*(self._listed or ()), *modules]

    def remove_module(self, start: int) -> None:
        gone = [each for each in self._listed or () if each.start == start]
        earlier = [each for each in self.unloaded if each not in gone]
        self.unloaded = [*earlier, *gone][-MAX_UNLOADED:]
        self._listed = [each for each in self._listed or () if each.start != start]

    def identify(self, path: str, lineage: tuple[int, ...]) -> None:
        """Add what only the debugger knows. A new process may not tell its own path yet."""
        self.program = replace(self.program, path=self.program.path or path, lineage=lineage)

    def info(self) -> TargetInfo:
        return self.program.info("native")

    def check(self) -> None:
        if not self.process.is_alive:
            what = f"process {self.pid} has exited"
            raise InvivoError(Code.NOT_FOUND, what, "`processes` lists those that run")

    def read(self, address: int, size: int) -> bytes:
        data = self.process.read(address, size)
        for at, original in list(self.patches.items()):
            if address - len(original) < at < address + len(data):
                head, part = data[: max(at - address, 0)], original[max(address - at, 0) :]
                data = (head + part + data[len(head + part) :])[: len(data)]
        return data

    def modules(self) -> Sequence[LoadedModule]:
        if self._listed is not None:
            return self._listed
        # The list is not there yet in a process that has just been created.
        found: list[LoadedModule] = []
        with suppress(DamagedError, OSError):
            read = Pages(self.read).read
            found += process_block.loaded_modules(read, self.pointer_size, self.process.block)
        return found

    def protection(self, address: int) -> str | None:
        region = self.process.region(address) if address < 1 << 47 else None
        return protection_of(region.protection) if region and region.protection else ""

    def local_path(self, path: str) -> str:
        is_own = any(path == each.path for each in self._listed or ()) or path == self.program.path
        return path if is_own else local_path(path)

    def load(self) -> tuple[Usage | None, dict[int, float]]:
        if self.suspended:
            return None, {}
        before, began = self._cpu_seconds(), time.monotonic()
        time.sleep(_SAMPLE_S)
        after, seconds = self._cpu_seconds(), time.monotonic() - began
        used = {tid: after[tid] - before[tid] for tid in after if tid in before}
        shares = {tid: round(100 * min(each / seconds, 1), 1) for tid, each in used.items()}
        with suppress(psutil.Error, OSError):
            memory = psutil.Process(self.pid).memory_info().rss
            return Usage(round(sum(shares.values()), 1), memory), shares
        return None, shares

    def snapshot(self, thread: int | None, may_pause: bool) -> Snapshot:
        """Read the threads. Those that are blocked need no stop."""
        first = self.suspended.threads[0] if self.suspended else None
        if self.suspended and first and thread == first.id:
            return self.suspended
        tids = self.thread_ids()
        chosen = [thread] if thread in tids else tids[:MAX_THREADS]
        notes = []
        if MAX_THREADS == len(chosen) < len(tids):
            notes.append(f"only {MAX_THREADS} of {len(tids)} threads are shown")
        unread = (tid for tid in chosen if tid and not (first and tid == first.id))
        seen = list(filter(None, map(self._look_at, unread)))
        states = {state.id: state for state, _stack in seen}
        stacks = [stack for state, stack in seen if state.registers]
        stopped_ms = None
        if (moving := [x.id for x in states.values() if not x.registers]) and may_pause:
            found = self._stop_briefly(self.process.pid, moving)
            for tid, registers, start, data in found["threads"]:
                states[tid] = states[tid]._replace(registers=registers)
                stacks.append((start, base64.b64decode(data)))
            stopped_ms = found["seconds"] * 1000
        threads = list(states.values())
        if first and thread is None:
            threads.insert(0, first)
        return Snapshot(
            threads,
            stacks,
            # The system lists threads in the order of their start.
            main_thread=next(iter(tids), None),
            object_of=self._objects(),
            stopped_ms=stopped_ms,
            notes=tuple(notes),
        )

    def thread_ids(self) -> list[int]:
        return list(self._cpu_seconds())

    def state_of(self, tid: int) -> ThreadState:
        """Read a thread that is suspended."""
        with suppress(OSError), closing(Thread(self.process, tid)) as thread:
            return ThreadState(tid, thread.registers(), thread.block, thread.name)
        return ThreadState(tid, {})

    def close(self) -> None:
        self.process.close()

    def _objects(self) -> Callable[[int], KernelObject | None]:
        return cache(partial(handles.object_of, self.process.pid))

    def _look_at(self, tid: int) -> tuple[ThreadState, tuple[int, bytes]] | None:
        with suppress(OSError), closing(Thread(self.process, tid)) as thread:
            if registers := thread.registers():
                stack = (0, b"") if self.suspended else thread.stack(registers)
                if not self.suspended and thread.registers() != registers:
                    registers = {}
                return ThreadState(tid, registers, thread.block, thread.name), stack
        return None

    def _cpu_seconds(self) -> dict[int, float]:
        with suppress(psutil.Error, OSError):
            return {x.id: x.user_time + x.system_time for x in psutil.Process(self.pid).threads()}
        return {}
