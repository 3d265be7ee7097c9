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
_ROUNDS = 8
_RUNNING = "it is running, and was not stopped"

# Stops the threads, hands each one's registers to the callback, and resumes them.
Stopper = Callable[[Sequence[int], Callable[[Registers], None]], Awaitable[BriefStop | None]]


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
    copies = Copies(mappings, live)
    transferring = await unstopped.in_transfers(tids) if stopper else set()
    exact: dict[int, Registers] = {}
    sleepers: dict[int, Sleeper] = {}
    late: set[int] = set()
    stopped_s, notes, pending = 0.0, [], tids
    # A thread that was left alone in its wait may wake before it is read. It can be stopped then.
    for attempt in range(_ROUNDS):
        safe = [
            x for x in pending if stopper and x not in transferring and not would_notice_a_stop(x)
        ]
        if stopper and safe:
            if stopped := await stopper(safe, copies.copy):
                exact |= stopped.registers
                stopped_s += stopped.stopped_s
            else:
                stopper = None
                notes.append(f"the process was not stopped, because {_obstacle(safe[0])}")
        pending = [tid for tid in pending if tid not in exact and procfs.is_alive(tid)]
        if attempt == 0 and exact:
            late = set(pending)
        sleepers |= await unstopped.catch_asleep(pending, copies, transferring)
        pending = [tid for tid in pending if tid not in sleepers]
        if not stopper or transferring.issuperset(pending):
            break
    # A cycle is real only if all of its threads slept while all of its locks were read.
    waiting = [x for x in sleepers.values() if x.tid not in late and futex_of(x.registers)]
    for each in waiting:
        copies.copy_lock(each.registers)
    restless = frozenset(late | {each.tid for each in waiting if not each.has_not_woken})
    reason = "a stop would have disturbed its system call" if stopper else "it was not stopped"
    threads = []
    for tid, name in names.items():
        if tid in exact:
            threads.append(ThreadState(tid, name, exact[tid]))
        elif tid in sleepers:
            pointer = unstopped.thread_pointer(tid, live)
            known = {X86_64.thread_register: pointer} if pointer else {}
            threads.append(ThreadState(tid, name, sleepers[tid].registers | known, reason))
        elif tid in pending:
            threads.append(ThreadState(tid, name, {}, reason if tid in transferring else _RUNNING))
    if copies.incomplete:
        notes.append("a very large stack was copied only in part; its outer frames were read later")
    return Snapshot(
        threads,
        copies.read,
        copies.read_lock,
        stopped_ms=round(stopped_s * 1000, 2) if exact else None,
        thread_ids=procfs.outer_ids(all_tids),
        restless=restless,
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


def _obstacle(tid: int) -> str:
    tracer = tracer_of(tid)
    return f"{tracer} is debugging it" if tracer else "ptrace is forbidden"
