"""Finds out when each traced thread began to wait, which the kernel forgets as it wakes one."""

import os
import re
import time
from collections.abc import Collection, Set
from contextlib import suppress
from typing import NamedTuple

from invivo.engines.ptrace.blocked_calls import INTERRUPTIBLE, BlockedCall, blocked_in

_SWITCHES = re.compile(rb"\nvoluntary_ctxt_switches:\s*(\d+)")
_LAST_RAN = re.compile(rb"\nse\.exec_start\s*:\s*([\d.]+)")
_CPU_FIELD = 36


class _Wait(NamedTuple):
    call: BlockedCall
    switches: int
    began: float


class WaitStarts:
    """Samples threads without stopping them. A start can be one interval late, but never early."""

    def __init__(self) -> None:
        self._activity: dict[int, bytes] = {}
        self._waits: dict[int, _Wait] = {}
        # The threads that were last seen in a wait.
        self.waiting: set[int] = set()

    def sample(self, tids: Collection[int]) -> None:
        for tid in tids:
            activity = _read(tid, "schedstat")
            # Some kernels lack the file, or have only zeros in it.
            if activity != self._activity.get(tid) or activity[:1] in b"0":
                self._activity[tid] = activity
                self._examine(tid)

    def look_back(self, tids: Collection[int]) -> None:
        """For threads that were waiting before they were traced: ask when they last ran."""
        places: dict[int, list[tuple[_Wait, float]]] = {}
        for tid in tids:
            if wait := self._examine(tid):
                fields = _read(tid, "stat").rpartition(b") ")[2].split()
                # If it runs meanwhile, its count of switches no longer matches.
                if len(fields) > _CPU_FIELD and (last_ran := _last_ran(tid)):
                    places.setdefault(int(fields[_CPU_FIELD]), []).append((wait, last_ran))
        for cpu, offset in _clock_offsets(places).items():
            for wait, last_ran in places[cpu]:
                self._waits[wait.call.tid] = wait._replace(began=min(wait.began, last_ran + offset))

    def start_of(self, call: BlockedCall) -> float:
        """When a thread that has just stopped had begun this call, at the latest."""
        wait = self._waits.get(call.tid)
        # The stop is one more switch. After any other, this may be a later call.
        if wait and wait.call == call and _switches(_read(call.tid, "status")) == wait.switches + 1:
            return wait.began
        return time.monotonic()

    @property
    def waiters(self) -> Set[int]:
        """The threads that have ever been seen in a wait."""
        return self._waits.keys()

    def take_waiting(self, tids: Collection[int]) -> set[int]:
        """Those of the threads that wait. Each is returned once for a wait."""
        seen = self.waiting.intersection(tids)
        self.waiting -= seen
        return seen

    def take_woken(self, tids: Collection[int]) -> list[int]:
        """Those of the waiting threads that have been woken since."""
        seen = self.waiting.intersection(tids)
        woken = [tid for tid in seen if b"\nState:\tR" in _read(tid, "status")]
        self.waiting.difference_update(woken)
        return woken

    def forget(self, tid: int) -> None:
        self._activity.pop(tid, None)
        self._waits.pop(tid, None)
        self.waiting.discard(tid)

    def _examine(self, tid: int) -> _Wait | None:
        self.waiting.discard(tid)
        if (call := blocked_in(tid)) is None or call.number not in INTERRUPTIBLE:
            return None
        # A thread whose stop we have yet to hear of shows its call too.
        if b"\nState:\tS" not in (status := _read(tid, "status")):
            return None
        wait, known = _Wait(call, _switches(status), time.monotonic()), self._waits.get(tid)
        if known is None or (known.call, known.switches) != (wait.call, wait.switches):
            self._waits[tid] = wait
        self.waiting.add(tid)
        return self._waits[tid]


def has_children(tid: int) -> bool:
    return bool(_read(tid, "children"))


def _clock_offsets(cpus: Collection[int]) -> dict[int, float]:
    """What to add to the scheduler's clock of each processor, to get `time.monotonic`."""
    offsets = {}
    allowed = os.sched_getaffinity(0)
    for cpu in cpus:
        with suppress(OSError):
            os.sched_setaffinity(0, {cpu})
            # Asking for our own processor time brings that clock up to date.
            time.thread_time()
            if last_ran := _last_ran(os.getpid()):
                offsets[cpu] = time.monotonic() - last_ran
    if cpus:
        with suppress(OSError):
            os.sched_setaffinity(0, allowed)
    return offsets


def _last_ran(tid: int) -> float:
    found = _LAST_RAN.search(_read(tid, "sched"))
    return float(found[1]) / 1000 if found else 0


def _switches(status: bytes) -> int:
    return int(found[1]) if (found := _SWITCHES.search(status)) else -1


def _read(tid: int, name: str) -> bytes:
    try:
        descriptor = os.open(f"/proc/{tid}/task/{tid}/{name}", os.O_RDONLY)
        try:
            return os.read(descriptor, 1 << 14)
        finally:
            os.close(descriptor)
    except OSError:
        return b""
