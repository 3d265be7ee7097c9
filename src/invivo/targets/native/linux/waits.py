"""Adds to each thread's stack what it waits for, and which thread holds that."""

import dataclasses
from collections.abc import Sequence

from invivo.targets.api.model import Thread, Wait, WaitKind
from invivo.targets.native.linux.locks import FutexWait, futex_wait
from invivo.targets.native.linux.process import LiveProcess
from invivo.targets.native.linux.syscalls import blocked_call
from invivo.targets.native.symbols.gdb.image import Snapshot, ThreadState
from invivo.targets.native.symbols.gdb.stacks import Unwinder

_FRAMES_NAMING_A_LOCK = 4

# A thread, and the start and end of the Rust mutex that it has a guard of.
_Guard = tuple[int, int, int]


async def unwind_thread(unwinder: Unwinder, state: ThreadState, depth: int) -> Thread:
    """Unwind one thread, with the system call that it is blocked in."""
    thread = await unwinder.thread(state, depth)
    if call := blocked_call(state.registers):
        tid = state.id if isinstance(unwinder.reader.image, LiveProcess) else None
        return dataclasses.replace(thread, wait=call.wait(unwinder.snapshot.read, tid))
    return thread


async def unwind_threads(
    unwinder: Unwinder, states: Sequence[ThreadState], depth: int
) -> list[Thread]:
    """Unwind several threads, with the locks and the threads that they wait for."""
    snapshot = unwinder.snapshot
    threads = [await unwind_thread(unwinder, each, depth) for each in states]
    futexes = [_futex_wait(snapshot, *each) for each in zip(states, threads, strict=True)]
    ownerless = any(each.owner is None for each in futexes if each)
    # The true holder could be a thread whose frames are not all known.
    is_cut = any(unwinder.lacks_registers(each.id) for each in states)
    seen = len(states) >= len(snapshot.thread_ids) and not is_cut
    guards = await _held_guards(unwinder, threads) if ownerless and seen else []
    for at, futex in enumerate(futexes):
        if futex:
            wait = await _wait(unwinder, threads[at], futex, guards)
            threads[at] = dataclasses.replace(threads[at], wait=wait)
    return threads


def _futex_wait(snapshot: Snapshot, state: ThreadState, thread: Thread) -> FutexWait | None:
    if (call := blocked_call(state.registers)) is None or thread.id in snapshot.restless:
        return None
    functions = [each.function for each in thread.frames[:8] if each.is_named]
    return futex_wait(call, snapshot.read_lock, functions, snapshot.thread_ids)


async def _wait(unwinder: Unwinder, thread: Thread, futex: FutexWait, guards: list[_Guard]) -> Wait:
    owner = unwinder.snapshot.thread_ids.get(futex.owner, futex.owner) if futex.owner else None
    if futex.kind is WaitKind.THREAD:
        return Wait(futex.kind, f"thread {owner}", owner)
    address = futex.address
    if owner is None:
        # A guard that was dropped early still shows, so only a single claim counts.
        claims = {(tid, start) for tid, start, end in guards if start <= address < end}
        if len(claims) == 1:
            owner, address = claims.pop()
    unwinder.look_at(thread.id)
    indexes = [each.index for each in thread.user_frames[:_FRAMES_NAMING_A_LOCK]]
    name = await unwinder.reader.ask("name_lock", address=address, indexes=indexes)
    return Wait(futex.kind, name, owner)


async def _held_guards(unwinder: Unwinder, threads: Sequence[Thread]) -> list[_Guard]:
    guards = []
    for thread in threads:
        if indexes := [each.index for each in thread.frames if each.file and not each.library]:
            unwinder.look_at(thread.id)
            spans = await unwinder.reader.ask("held_guards", indexes=indexes)
            guards += [(thread.id, start, end) for start, end in spans]
    return guards
