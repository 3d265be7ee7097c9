"""At a timeout: which process to look at, and whether it is busy, blocked or waiting for input."""

import asyncio
import time
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from invivo.core.errors import InvivoError
from invivo.core.text import printable
from invivo.formats.x86_64 import Registers
from invivo.targets.native.events import Hang
from invivo.targets.native.linux import procfs
from invivo.targets.native.linux.process import LiveProcess
from invivo.targets.native.linux.syscalls import WRITES, Syscall, blocked_call

_BUSY_PERCENT = 20
# On a loaded machine a busy thread gets little time, and a thread that woke waits for its turn.
# So one is busy once it has used this much without being seen asleep.
_AWAKE_CPU_S = 0.02
_LONGEST_LOOK_S = 1
_MISSES = 5
_WAITS_FOR_A_CHILD = {"wait4", "waitid", "sigsuspend"}


class Pipes(NamedTuple):
    """The program's standard streams, as /proc names them."""

    stdin: str
    outputs: tuple[str, ...]


async def find_hangs(pids: Sequence[int], pipes: Pipes, hidden: Collection[int]) -> list[Hang]:
    """Classify each thread. `pids` has parents first, so that a child wins over its wrapper."""
    load = await procfs.measure_load(pids)
    hangs = []
    for pid in pids:
        with suppress(InvivoError), closing(LiveProcess(pid)) as process:
            # The main thread goes last, to win ties too.
            living = filter(procfs.is_alive, reversed(procfs.threads(pid)))
            tids = [tid for tid in living if tid not in hidden]
            seen = await asyncio.gather(*(_asleep(tid, load.get(tid, 0)) for tid in tids))
            for tid, registers in zip(tids, seen, strict=True):
                hangs.append(_classify(process, tid, load.get(tid, 0), registers, pipes))
            if None not in seen and (busy := await _busy_in_turns(tids)):
                percent = sum(load.get(tid, 0) for tid in tids)
                hangs.append(_classify(process, busy, percent, None, pipes))
    commands = {pid: tuple(map(printable, procfs.command(pid))) for pid in pids}
    return [each._replace(command=commands[each.pid]) for each in hangs]


async def _asleep(tid: int, percent: float) -> Registers | None:
    """The registers of a thread that sleeps, or None for a busy one."""
    enough, deadline = procfs.cpu_seconds(tid) + _AWAKE_CPU_S, time.monotonic() + _LONGEST_LOOK_S
    while percent < _BUSY_PERCENT and time.monotonic() < deadline:
        if (registers := procfs.blocked_registers(tid)) or not procfs.read(tid, "syscall"):
            return registers
        if procfs.cpu_seconds(tid) > enough:
            break
        await asyncio.sleep(0.001)
    return None


async def _busy_in_turns(tids: Sequence[int]) -> int | None:
    """The thread that runs now, if each of them sleeps at times but one always runs.

    Go moves a busy goroutine from thread to thread.
    """
    enough = sum(map(procfs.cpu_seconds, tids)) + _AWAKE_CPU_S
    deadline, misses = time.monotonic() + _LONGEST_LOOK_S, 0
    # A single look can miss the work as it moves. In state t, a thread waits for its tracer.
    while misses < _MISSES and time.monotonic() < deadline:
        if running := [tid for tid in tids if procfs.state(tid) == "R"]:
            if sum(map(procfs.cpu_seconds, tids)) > enough:
                return running[-1]
        elif all(procfs.state(tid) != "t" for tid in tids):
            misses += 1
        await asyncio.sleep(0.001)
    return None


def _classify(
    process: LiveProcess, tid: int, percent: float, registers: Registers | None, pipes: Pipes
) -> Hang:
    def hang(rank: int, identity: str, summary: str) -> Hang:
        return Hang(rank, process.pid, tid, identity, summary)

    if registers is None:
        return Hang.busy(process.pid, tid, percent)
    call = blocked_call(registers)
    if procfs.state(tid) in "Tt" and call is None:
        return hang(4, "stopped", "stopped by a signal")
    if call is None:
        return hang(1, "blocked", "blocked")
    if call.name in WRITES and procfs.descriptor_target(tid, call.arguments[0]) in pipes.outputs:
        return hang(100, "busy", "busy writing output")
    awaited = call.awaited_descriptors(process.read)
    if any(procfs.descriptor_target(tid, each) == pipes.stdin for each in awaited):
        return Hang.reading_input(process.pid, tid)
    return hang(_suspicion(tid, call), "blocked", f"blocked in {call}")


def _suspicion(tid: int, call: Syscall) -> int:
    """Rank a blocked call. Waiting for a child or a pipe is what wrappers and pipelines do."""
    if call.name in _WAITS_FOR_A_CHILD:
        return 0
    on_a_pipe = procfs.descriptor_target(tid, call.arguments[0]).startswith("pipe:")
    return 1 if call.name == "read" and on_a_pipe else 2
