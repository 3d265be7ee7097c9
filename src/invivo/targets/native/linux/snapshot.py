"""The threads of a live process at one moment, with a stop of milliseconds or with none."""

import asyncio
import bisect
import random
import time
from collections.abc import Awaitable, Callable, Collection, Sequence

from invivo.core.errors import Code, InvivoError
from invivo.engines.ptrace.brief_stop import BriefStop, stop_and_copy
from invivo.formats.binary import Read
from invivo.formats.linux import Mapping
from invivo.formats.x86_64 import RED_ZONE, Registers
from invivo.targets.common.processes import tracer_of
from invivo.targets.native.arch import X86_64
from invivo.targets.native.linux import procfs
from invivo.targets.native.linux.locks import LOCK_BEFORE, LOCK_SIZE
from invivo.targets.native.linux.syscalls import blocked_call
from invivo.targets.native.symbols.gdb.image import Snapshot, ThreadState

# A smaller copy would give wrong locals below a large frame, with nothing to show for it.
LARGEST_STACK = 16 << 20
ALL_STACKS = 128 << 20
# Another invivo traces the process for milliseconds; a debugger does so for good.
_TRACER_PATIENCE_S = 0.25
_RUNNING = "it is running, and was not stopped"

# Stops the threads, hands each one's registers to the callback, and resumes them.
Stopper = Callable[[Sequence[int], Callable[[Registers], None]], Awaitable[BriefStop | None]]


class _Copies:
    """Memory as it was when it was copied, and elsewhere as it is."""

    def __init__(self, mappings: Sequence[Mapping], live: Read) -> None:
        self._mappings = mappings
        self._starts = [each.start for each in mappings]
        self._live = live
        self._stacks: dict[int, bytes] = {}
        self._locks: dict[int, bytes] = {}
        self._order: list[int] = []
        self._room = ALL_STACKS
        self.incomplete = False

    def copy(self, registers: Registers) -> None:
        self.copy_stack(registers)
        self.copy_lock(registers)

    def copy_stack(self, registers: Registers) -> None:
        sp = X86_64.sp(registers)
        mapping = self._mappings[bisect.bisect(self._starts, sp) - 1]
        if mapping.start <= sp < mapping.end:
            start = max(sp - RED_ZONE, mapping.start)
            size = min(mapping.end - start, LARGEST_STACK, self._room)
            self.incomplete |= size < mapping.end - start
            self._stacks[start] = self._live(start, size)
            self._room -= size

    def copy_lock(self, registers: Registers) -> None:
        if (call := blocked_call(registers)) and call.name == "futex":
            for start in (call.arguments[0] - LOCK_BEFORE, call.arguments[0]):
                if start not in self._locks:
                    self._locks[start] = self._live(start, LOCK_SIZE)

    def read_lock(self, address: int, size: int) -> bytes:
        for start in range(address, address - LOCK_BEFORE - 1, -4):
            if start in self._locks:
                return self._locks[start][address - start :][:size]
        return b""

    def read(self, address: int, size: int) -> bytes:
        if len(self._order) != len(self._stacks):
            self._order = sorted(self._stacks)
        data = bytearray(self._live(address, size))
        first = max(bisect.bisect(self._order, address) - 1, 0)
        for start in self._order[first : bisect.bisect(self._order, address + size)]:
            at = max(start - address, 0)
            part = self._stacks[start][max(address - start, 0) : address + size - start]
            # The thread may have ended since, and its stack been unmapped.
            if at <= len(data):
                data[at : at + len(part)] = part
        return bytes(data)


async def take_snapshot(
    pid: int,
    thread: int | None,
    stopper: Stopper | None,
    mappings: Sequence[Mapping],
    live: Read,
    hidden: Collection[int] = (),
) -> Snapshot:
    all_tids = [each for each in procfs.threads(pid) if each not in hidden]
    tids = [tid for tid in all_tids if thread in (None, tid) and procfs.is_alive(tid)]
    if not tids:
        what = f"process {pid} has no thread {thread}"
        raise InvivoError(Code.NOT_FOUND, what, "`inspect` without `thread` lists its threads")
    names = {tid: procfs.name(tid) for tid in tids}
    copies = _Copies(mappings, live)
    stopped, notes = None, []
    if stopper and (stopped := await stopper(tids, copies.copy)) is None:
        tracer = tracer_of(tids[0])
        reason = f"{tracer} is debugging it" if tracer else "ptrace is forbidden"
        notes.append(f"the process was not stopped, because {reason}")
    exact = stopped.registers if stopped else {}
    others = [tid for tid in tids if tid not in exact and procfs.is_alive(tid)]
    blocked, restless = _without_a_stop(others, copies)
    reason = "a stop would have cut its system call short" if stopped else "it was not stopped"
    threads = []
    for tid, name in names.items():
        if tid in exact:
            threads.append(ThreadState(tid, name, exact[tid]))
        elif tid in blocked:
            partial = reason if blocked[tid] else _RUNNING
            threads.append(ThreadState(tid, name, blocked[tid], partial))
    if copies.incomplete:
        notes.append("a very large stack was copied only in part; its outer frames were read later")
    return Snapshot(
        threads,
        copies.read,
        copies.read_lock,
        stopped_ms=round(stopped.stopped_s * 1000, 2) if stopped else None,
        thread_ids=procfs.outer_ids(all_tids),
        restless=restless,
        notes=tuple(notes),
    )


async def stop_briefly(tids: Sequence[int], copy: Callable[[Registers], None]) -> BriefStop | None:
    give_up = time.monotonic() + _TRACER_PATIENCE_S
    while True:
        blocked = {tid: procfs.blocked_registers(tid) for tid in tids}
        safe = [tid for tid in tids if not _would_notice(tid, blocked[tid])]
        # Only a running thread loses time, so those are stopped last and resumed first.
        safe.sort(key=lambda tid: not blocked[tid])
        try:
            return await asyncio.wrap_future(stop_and_copy(safe, copy))
        except PermissionError:
            if time.monotonic() > give_up:
                return None
            await asyncio.sleep(random.uniform(0.002, 0.02))


def _would_notice(tid: int, registers: Registers) -> bool:
    if (call := blocked_call(registers)) is None:
        return False
    is_pipe = procfs.descriptor_target(tid, call.arguments[0]).startswith("pipe:")
    return call.would_be_cut_short(is_pipe)


def _without_a_stop(
    tids: list[int], copies: _Copies
) -> tuple[dict[int, Registers], frozenset[int]]:
    """What is known of each thread's registers, and the threads that woke while locks were read."""

    def sample(tid: int) -> tuple[list[str], Registers]:
        return procfs.switches(tid), procfs.blocked_registers(tid)

    def has_slept_since(tid: int, before: tuple[list[str], Registers]) -> bool:
        # The other order could miss a thread that wakes and sleeps again between the two reads.
        return procfs.blocked_registers(tid) == before[1] and procfs.switches(tid) == before[0]

    samples: dict[int, tuple[list[str], Registers]] = {}
    for tid in tids:
        samples[tid] = [], {}
        for _attempt in range(3):
            if (before := sample(tid))[1]:
                copies.copy_stack(before[1])
                if has_slept_since(tid, before):
                    samples[tid] = before
                    break
    # A cycle is real only if all of its threads slept while all of its locks were read.
    for _switches, registers in samples.values():
        copies.copy_lock(registers)
    restless = frozenset(tid for tid in tids if not has_slept_since(tid, samples[tid]))
    return {tid: registers for tid, (_switches, registers) in samples.items()}, restless
