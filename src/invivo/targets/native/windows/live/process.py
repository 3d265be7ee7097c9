"""A running process as an image."""

import base64
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import Any

import psutil

from invivo.core.errors import Code, InvivoError
from invivo.engines.win32 import api
from invivo.engines.win32.process import READING, Process, Thread
from invivo.formats.binary import DamagedError
from invivo.formats.windows import process_block
from invivo.formats.windows.minidump import LoadedModule, ThreadState, protection_of
from invivo.targets.api.model import MAX_THREADS, TargetInfo, Usage
from invivo.targets.native.symbols.pdb.image import Pages, Snapshot, local_path
from invivo.targets.native.windows.live.programs import program_of

_SAMPLE_S = 0.1

StopBriefly = Callable[[int, Sequence[int]], dict[str, Any]]


def open_process(pid: int, rights: int = READING) -> Process:
    try:
        return Process(pid, rights) if pid < 1 << 32 and pid % 4 == 0 else Process(0)
    except OSError as error:
        if api.code_of(error) != api.ACCESS_DENIED:
            raise InvivoError(
                Code.NOT_FOUND, f"there is no process {pid}", "`processes` lists them"
            ) from None
        what = f"process {pid} is another user's, elevated or protected"
        raise InvivoError(Code.PERMISSION_DENIED, what, "Run invivo as an administrator") from None


class LiveProcess:
    """Under control it is told its `listed` modules, its `patches` and when it is `held`.

    Its handle keeps the pid from being used again.
    """

    is_a_process = True
    notes: Sequence[str] = ()
    folders: Sequence[str] = ()

    def __init__(self, process: Process, glimpse: StopBriefly) -> None:
        self.process, self._glimpse = process, glimpse
        self.pid: int | None = process.pid
        self.pointer_size = process.pointer_size
        self.program = program_of(process)
        self.listed: Sequence[LoadedModule] | None = None
        self.patches: dict[int, bytes] = {}
        self.held: Snapshot | None = None

    @property
    def running(self) -> bool:
        return self.held is None

    def info(self) -> TargetInfo:
        return self.program.info("native")

    def check(self) -> None:
        if not self.process.is_alive:
            raise InvivoError(
                Code.NOT_FOUND, f"process {self.pid} has exited", "`processes` lists those that run"
            )

    def read(self, address: int, size: int) -> bytes:
        data = self.process.read(address, size)
        for at, original in list(self.patches.items()):
            if address - len(original) < at < address + len(data):
                head, part = data[: max(at - address, 0)], original[max(address - at, 0) :]
                data = (head + part + data[len(head + part) :])[: len(data)]
        return data

    def modules(self) -> Sequence[LoadedModule]:
        if self.listed is not None:
            return self.listed
        found: list[LoadedModule] = []
        # The list is not there yet in a process that has just been created.
        with suppress(DamagedError, OSError):
            found += process_block.loaded_modules(
                Pages(self.read).read, self.pointer_size, self.process.block
            )
        return found

    def protection(self, address: int) -> str | None:
        region = self.process.region(address) if address < 1 << 47 else None
        return protection_of(region.protection) if region and region.protection else ""

    def local_path(self, path: str) -> str:
        is_own = any(path == each.path for each in self.listed or ()) or path == self.program.path
        return path if is_own else local_path(path)

    def load(self) -> tuple[Usage | None, dict[int, float]]:
        if self.held:
            return None, {}
        before, began = self._cpu_seconds(), time.monotonic()
        time.sleep(_SAMPLE_S)
        after, seconds = self._cpu_seconds(), time.monotonic() - began
        shares = {
            x: round(100 * min((after[x] - before[x]) / seconds, 1), 1)
            for x in after
            if x in before
        }
        with suppress(psutil.Error, OSError):
            return Usage(
                round(sum(shares.values()), 1), psutil.Process(self.pid).memory_info().rss
            ), shares
        return None, shares

    def snapshot(self, thread: int | None, may_pause: bool) -> Snapshot:
        """Threads that stand still by themselves need no stop."""
        first = self.held.threads[0] if self.held and self.held.threads else None
        if first and self.held and thread == first.id:
            return self.held
        tids = self.thread_ids()
        chosen = [thread] if thread in tids else tids[:MAX_THREADS]
        notes = [f"only {MAX_THREADS} of {len(tids)} threads are shown"] * (
            MAX_THREADS == len(chosen) < len(tids)
        )
        seen = [
            x
            for tid in chosen
            if tid and not (first and tid == first.id) and (x := self._look_at(tid))
        ]
        states, stacks = {x.id: x for x, _ in seen}, [stack for x, stack in seen if x.registers]
        stopped_ms = None
        if (moving := [x.id for x in states.values() if not x.registers]) and may_pause:
            found = self._glimpse(self.process.pid, moving)
            for tid, registers, start, data in found["threads"]:
                states[tid] = states[tid]._replace(registers=registers)
                stacks.append((start, base64.b64decode(data)))
            stopped_ms = found["seconds"] * 1000
        threads = [*filter(None, [first if thread is None else None]), *states.values()]
        return Snapshot(threads, stacks, None, stopped_ms, tuple(notes))

    def thread_ids(self) -> list[int]:
        return list(self._cpu_seconds())

    def state_of(self, tid: int) -> ThreadState:
        """Of a thread that is held."""
        with suppress(OSError), closing(Thread(self.process, tid)) as thread:
            return ThreadState(tid, thread.registers(), thread.block, thread.name)
        return ThreadState(tid, {})

    def close(self) -> None:
        self.process.close()

    def _look_at(self, tid: int) -> tuple[ThreadState, tuple[int, bytes]] | None:
        with suppress(OSError), closing(Thread(self.process, tid)) as thread:
            if registers := thread.registers():
                stack = (0, b"") if self.held else thread.stack(registers)
                is_still = self.held or thread.registers() == registers
                return ThreadState(
                    tid, registers if is_still else {}, thread.block, thread.name
                ), stack
        return None

    def _cpu_seconds(self) -> dict[int, float]:
        with suppress(psutil.Error, OSError):
            return {x.id: x.user_time + x.system_time for x in psutil.Process(self.pid).threads()}
        return {}
