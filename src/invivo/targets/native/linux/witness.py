"""Records a process while the supervisor holds it: its failure, its stacks and perhaps a dump."""

import asyncio
import dataclasses
import shutil
from collections.abc import Callable
from dataclasses import dataclass

from invivo.core.config import Config
from invivo.core.errors import InvivoError
from invivo.formats.linux import SignalInfo
from invivo.formats.x86_64 import Registers
from invivo.targets.api.model import MAX_THREADS, Failure, FailureKind, Thread, WaitKind
from invivo.targets.api.report import Dump
from invivo.targets.native.linux import faults, procfs
from invivo.targets.native.linux.dump import write_dump
from invivo.targets.native.linux.hangs import Hang
from invivo.targets.native.linux.process import LiveProcess, require_x86_64
from invivo.targets.native.symbols.gdb.image import Snapshot, ThreadState
from invivo.targets.native.symbols.gdb.reader import Reader
from invivo.targets.native.symbols.gdb.stacks import Unwinder

MAX_DUMPS = 8
_DEPTH = 256
_OTHER_DEPTH = 48
_WAITERS_WITH_VALUES = 4


@dataclass(frozen=True)
class CaptureRequest:
    """Why a process is held. `threads` starts with the one that it is about."""

    pid: int
    threads: dict[int, Registers]
    signal: SignalInfo | None = None
    hang: Hang | None = None
    # Whether the process cannot go on from here.
    fatal: bool = False


@dataclass(frozen=True)
class CapturedFailure:
    failure: Failure
    moment: CaptureRequest
    notes: tuple[str, ...] = ()
    binaries: tuple[str, ...] = ()
    dump: Dump | None = None


class FailureRecorder:
    def __init__(
        self, read: Callable[[LiveProcess], Reader], config: Config, dump: Dump | None
    ) -> None:
        self._read = read
        self._config = config
        self._dump = dump
        self._dumps: list[Dump] = []
        # Kept for the next panic or report of the same process.
        self._last: tuple[LiveProcess, Reader] | None = None

    async def record(self, moment: CaptureRequest) -> CapturedFailure:
        try:
            return await self._record(moment)
        except InvivoError as error:
            await self.forget()
            return CapturedFailure(
                bare_failure(moment), moment, (f"no native stacks, because {error}",)
            )

    def keep(self, chosen: Dump | None) -> None:
        """That dump becomes the report's, and the others are deleted."""
        for dump in self._dumps:
            if self._dump and dump == chosen:
                for path in dump.folder.iterdir():
                    path.rename(self._dump.folder / path.name)
            shutil.rmtree(dump.folder, ignore_errors=True)
        self._dumps.clear()

    async def _record(self, moment: CaptureRequest) -> CapturedFailure:
        process, reader = await self._open(moment)
        states = [ThreadState(tid, procfs.name(tid), regs) for tid, regs in moment.threads.items()]
        ids = procfs.outer_ids(procfs.threads(moment.pid)) | {moment.pid: moment.pid}
        snapshot = Snapshot(states, process.read, process.read, moment.signal, thread_ids=ids)
        process.hold(snapshot)
        await reader.refresh()
        unwinder = Unwinder(reader, snapshot)
        if moment.hang:
            threads = await unwinder.threads(states[:MAX_THREADS], _DEPTH)
            failure = dataclasses.replace(
                bare_failure(moment), threads=await _with_values(unwinder, threads)
            )
        else:
            others = states[1:MAX_THREADS] if moment.fatal else []
            threads = await unwinder.threads(others, _OTHER_DEPTH)
            threads.insert(0, await unwinder.thread(states[0], _DEPTH))
            failure = await faults.explain(reader, unwinder, snapshot, threads)
        notes = list(unwinder.notes)
        if len(states) > MAX_THREADS:
            notes.append(f"only {MAX_THREADS} of {len(states)} threads were recorded")
        dump = await self._write_dump(process, reader, notes)
        binaries = tuple(each.path for each in reader.modules.loaded if each.is_users)
        return CapturedFailure(failure, moment, tuple(notes), binaries, dump)

    async def _open(self, moment: CaptureRequest) -> tuple[LiveProcess, Reader]:
        held = next(iter(moment.threads))
        if self._last and self._last[0].pid == moment.pid:
            self._last[0].read_through(held)
            return self._last
        await self.forget()
        require_x86_64(held)
        process = LiveProcess(moment.pid, via_thread=held)
        self._last = process, self._read(process)
        return self._last

    async def forget(self) -> None:
        last, self._last = self._last, None
        if last:
            await last[1].close()
            last[0].close()

    async def _write_dump(
        self, process: LiveProcess, reader: Reader, notes: list[str]
    ) -> Dump | None:
        if self._dump is None:
            return None
        if len(self._dumps) == MAX_DUMPS:
            notes.append(f"no dump: {MAX_DUMPS} earlier failures were dumped already")
            return None
        dump = Dump(self._dump.folder / str(len(self._dumps)))
        self._dumps.append(dump)
        try:
            most_bytes = self._config.limits.state_mb << 20
            await asyncio.to_thread(write_dump, process, reader.modules, dump, most_bytes)
        except OSError as error:
            notes.append(f"no dump: {error}")
            return None
        return dump


def bare_failure(moment: CaptureRequest) -> Failure:
    """All that is known without gdb."""
    if moment.hang:
        return Failure(FailureKind.HANG, moment.hang.summary, moment.hang.identity, pid=moment.pid)
    if moment.signal is None:
        return Failure(FailureKind.SANITIZER, "a sanitizer's report", "", pid=moment.pid)
    name = faults.signal_name(moment.signal.number)
    address = moment.signal.address
    summary = name if address is None else f"{name} at {address:#x}"
    return Failure(FailureKind.SIGNAL, summary, name, pid=moment.pid)


async def _with_values(unwinder: Unwinder, threads: list[Thread]) -> tuple[Thread, ...]:
    waiters = [each for each in threads if each.wait and each.wait.kind is WaitKind.LOCK]
    chosen = {each.id for each in (*threads[:1], *waiters[:_WAITERS_WITH_VALUES])}
    return tuple(
        [
            await faults.with_values(unwinder, each) if each.id in chosen else each
            for each in threads
        ]
    )
