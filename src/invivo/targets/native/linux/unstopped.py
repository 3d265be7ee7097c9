"""Reads threads without stopping them, as far as Linux shows one that sleeps."""

import asyncio
import ctypes
import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from invivo.engines.ptrace.blocked_calls import blocked_in
from invivo.formats.binary import Read
from invivo.formats.x86_64 import Registers
from invivo.targets.native.image import read_word
from invivo.targets.native.linux import procfs
from invivo.targets.native.linux.copies import Copies

_ATTEMPTS = 3
# A transfer sleeps well before it has used this much time on a processor.
_AWAKE_CPU_S = 0.005
_PATIENCE_S = 0.05
_LONGEST_WATCH_S = 1
_GET_ROBUST_LIST = 274
_LARGEST_THREAD_HEADER = 2048

_libc = ctypes.CDLL(None)


class Sleeper(NamedTuple):
    """A sleeping thread, with the registers that /proc shows."""

    tid: int
    switches: list[str]
    registers: Registers

    @classmethod
    def of(cls, tid: int) -> "Sleeper":
        return cls(tid, procfs.switches(tid), procfs.blocked_registers(tid))

    @property
    def has_not_woken(self) -> bool:
        # The other order could miss a thread that wakes and sleeps again between the two reads.
        is_in_place = procfs.blocked_registers(self.tid) == self.registers
        return is_in_place and procfs.switches(self.tid) == self.switches


async def in_transfers(tids: Sequence[int]) -> set[int]:
    """The threads that are in a transfer, even if they are awake in the middle of it.

    /proc names a call only while its thread sleeps, so each running thread is watched until it
    sleeps or proves busy with something else.
    """
    found = set()
    watched: dict[int, tuple[float, list[str]] | None] = dict.fromkeys(tids)
    # On a crowded machine a thread can wait long for its turn, so its own time is what counts.
    enough = {tid: procfs.cpu_seconds(tid) + _PATIENCE_S for tid in tids}
    give_up = time.monotonic() + _LONGEST_WATCH_S
    while watched and time.monotonic() < give_up:
        if any(watched.values()):
            await asyncio.sleep(0.001)
        for tid, before in list(watched.items()):
            if call := blocked_in(tid):
                if call.is_a_transfer:
                    found.add(tid)
                del watched[tid]
                continue
            used, sleeps = procfs.cpu_seconds(tid), procfs.switches(tid)[:1]
            if used > enough[tid]:
                del watched[tid]
            elif before is None or sleeps != before[1]:
                watched[tid] = used, sleeps
            elif used > before[0] + _AWAKE_CPU_S or procfs.state(tid) in "TtZX":
                del watched[tid]
    return found


async def catch_asleep(
    tids: Collection[int], copies: Copies, patient_with: Collection[int]
) -> dict[int, Sleeper]:
    """Copy the stack of each thread that sleeps. Those of `patient_with` are waited for."""
    caught: dict[int, Sleeper] = {}
    last: dict[int, tuple[Registers, bytes]] = {}
    attempts, give_up = 0, time.monotonic() + _PATIENCE_S
    while tids:
        for tid in tids:
            if (sleeper := Sleeper.of(tid)).registers:
                copy = sleeper.registers, copies.copy_stack(sleeper.registers)
                is_in_place = procfs.blocked_registers(tid) == sleeper.registers
                # A fast transfer wakes during every copy, but stays in its call.
                is_repeated = is_in_place and copy == last.get(tid) and _is_a_transfer(tid)
                if is_repeated or (is_in_place and procfs.switches(tid) == sleeper.switches):
                    caught[tid] = sleeper
                else:
                    last[tid] = copy
                    copies.discard_stack(sleeper.registers)
        tids = [tid for tid in tids if tid not in caught]
        if (attempts := attempts + 1) >= _ATTEMPTS:
            tids = [tid for tid in tids if tid in patient_with and time.monotonic() < give_up]
            await asyncio.sleep(0)
    return caught


def _is_a_transfer(tid: int) -> bool:
    return (call := blocked_in(tid)) is not None and call.is_a_transfer


def thread_pointer(tid: int, read: Read) -> int | None:
    """fs_base. glibc tells the kernel of a list that lies in the block which fs_base points to."""
    head, size = ctypes.c_ulong(), ctypes.c_size_t()
    if _libc.syscall(_GET_ROBUST_LIST, tid, ctypes.byref(head), ctypes.byref(size)):
        return None
    # The first and the third word of that block hold its own address.
    start = max(head.value - _LARGEST_THREAD_HEADER, 0) & ~63
    header = read(start, head.value - start)

    def word(address: int) -> int | None:
        return read_word(lambda at, count: header[at - start :][:count], address)

    places = reversed(range(start, head.value, 64))
    return next((at for at in places if word(at) == at == word(at + 16)), None)
