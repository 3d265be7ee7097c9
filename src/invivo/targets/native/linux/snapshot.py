"""The threads of a live process at one moment, with a stop of milliseconds or with none."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Collection, Sequence

from invivo.core.errors import Code, InvivoError
from invivo.engines.ptrace.blocked_calls import would_notice_a_stop
from invivo.engines.ptrace.brief_stop import BriefStop, stop_and_copy
from invivo.formats.binary import Read
from invivo.formats.linux import Mapping
from invivo.formats.x86_64 import Registers
from invivo.targets.common.processes import tracer_of
from invivo.targets.native.arch import X86_64
from invivo.targets.native.linux import procfs, unstopped
from invivo.targets.native.linux.copies import Copies, futex_of
from invivo.targets.native.linux.unstopped import Sleeper
from invivo.targets.native.symbols.gdb.image import Snapshot, ThreadState

# Another invivo traces the process for milliseconds; a debugger does so for good.
_TRACER_PATIENCE_S = 0.25
_RETRYING_S = 0.25
_SPARED = "a stop would have disturbed a system call"
_RUNNING = "it is running, and was not stopped"

# Stops the threads, hands each one's registers to the callback, and resumes them.
Stopper = Callable[[Sequence[int], Callable[[Registers], None]], Awaitable[BriefStop | None]]


class _Capture:
    """Copies each thread: during a brief stop, or while it sleeps if a stop would disturb it."""

    def __init__(self, all_tids: list[int], stopper: Stopper | None, copies: Copies) -> None:
        self._all_tids = all_tids
        self._stopper = stopper
        self._copies = copies
        self._sleepers: dict[int, Sleeper] = {}
        self._missed: list[int] = []
        self.stopped: dict[int, Registers] = {}
        self.stopped_s = 0.0
        self.restless: set[int] = set()
        self.notes: list[str] = []

    async def take(self, tids: list[int]) -> None:
        self._missed = await self._attempt(tids)
        # A cycle is real only if all of its threads were still while all of its locks were read.
        waiting = [each for each in self._sleepers.values() if futex_of(each.registers)]
        for each in waiting:
            self._copies.copy_lock(each.registers)
        self.restless.update(self._missed, (x.tid for x in waiting if not x.has_not_woken))
        # A thread that was left in its wait may wake before it is read. It can be stopped then.
        give_up = time.monotonic() + _RETRYING_S
        while self._missed and self._stopper and time.monotonic() < give_up:
            self._missed = await self._attempt(self._missed)

    def state(self, tid: int, name: str, live: Read) -> ThreadState | None:
        """None for a thread that has ended."""
        if tid in self.stopped:
            return ThreadState(tid, name, self.stopped[tid])
        if tid in self._sleepers:
            pointer = unstopped.thread_pointer(tid, live)
            known = {X86_64.thread_register: pointer} if pointer else {}
            reason = _SPARED if self._stopper else "it was not stopped"
            return ThreadState(tid, name, self._sleepers[tid].registers | known, reason)
        return ThreadState(tid, name, {}, _RUNNING) if tid in self._missed else None

    async def _attempt(self, tids: list[int]) -> list[int]:
        """Return the threads that were neither stopped nor found asleep."""
        if self._stopper:
            transferring = await unstopped.in_transfers(tids)
            precious = transferring | self._parents_to_spare(tids)
            spared = [tid for tid in tids if tid in precious or would_notice_a_stop(tid)]
            self._sleepers |= await unstopped.catch_asleep(spared, self._copies, precious)
            await self._stop([x for x in tids if x not in self._sleepers and x not in transferring])
        known = self.stopped.keys() | self._sleepers.keys()
        others = [tid for tid in tids if tid not in known and procfs.is_alive(tid)]
        if self.stopped:
            self.restless.update(others)
        self._sleepers |= await unstopped.catch_asleep(others, self._copies, ())
        return [tid for tid in others if tid not in self._sleepers]

    def _parents_to_spare(self, tids: list[int]) -> set[int]:
        # Linux discards an ignored SIGCHLD only while the child's parent is not traced. During a
        # stop, it would go to a thread that was left in its wait, and end that.
        parents = {tid for tid in tids if procfs.read(tid, "children")}
        return parents if parents and any(map(would_notice_a_stop, self._all_tids)) else set()

    async def _stop(self, tids: list[int]) -> None:
        if not self._stopper or not tids:
            return
        if stop := await self._stopper(tids, self._copies.copy):
            self.stopped |= stop.registers
            self.stopped_s += stop.stopped_s
        else:
            self._stopper = None
            tracer = tracer_of(tids[0])
            reason = f"{tracer} is debugging it" if tracer else "ptrace is forbidden"
            self.notes.append(f"the process was not stopped, because {reason}")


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
    if not tids and thread is None:
        raise procfs.exited_error(pid)
    if not tids:
        what = f"process {pid} has no thread {thread}"
        raise InvivoError(Code.NOT_FOUND, what, "`inspect` without `thread` lists its threads")
    names = {tid: procfs.name(tid) for tid in tids}
    copies = Copies(mappings, live)
    capture = _Capture(all_tids, stopper, copies)
    await capture.take(tids)
    threads = [state for each in names.items() if (state := capture.state(*each, live))]
    notes = capture.notes
    if copies.incomplete:
        notes.append("a very large stack was copied only in part; its outer frames were read later")
    return Snapshot(
        threads,
        copies.read,
        copies.read_lock,
        stopped_ms=round(capture.stopped_s * 1000, 2) if capture.stopped else None,
        thread_ids=procfs.outer_ids(all_tids),
        restless=frozenset(capture.restless),
        notes=tuple(notes),
    )


async def stop_briefly(tids: Sequence[int], copy: Callable[[Registers], None]) -> BriefStop | None:
    give_up = time.monotonic() + _TRACER_PATIENCE_S
    while True:
        # Only a running thread loses time, so those are stopped last and resumed first.
        in_order = sorted(tids, key=lambda tid: not procfs.blocked_registers(tid))
        try:
            return await asyncio.wrap_future(stop_and_copy(in_order, copy))
        except PermissionError:
            if time.monotonic() > give_up:
                return None
            await asyncio.sleep(random.uniform(0.002, 0.02))
