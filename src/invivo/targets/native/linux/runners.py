"""The test runners of a run that are tapped, because they write no file of results."""

import asyncio
import dataclasses
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from invivo.core.values import Value
from invivo.engines.ptrace.client import SupervisorClient
from invivo.targets.api.model import FailureKind, Frame
from invivo.targets.api.platform import Listening, Tap, TestThread
from invivo.targets.native.linux import procfs
from invivo.targets.native.linux.traps import TapPoints, Trap
from invivo.targets.native.linux.witness import CapturedFailure

# A suite of this size is followed to its end, however quickly its tests start.
ALWAYS_FOLLOWED = 2000
_FOLLOWED_OF_A_LARGER_SUITE = 100
# A test that catches panics in a loop must leave room for the others.
MAX_PANICS_OF_A_TEST = 4


class TappedRunners:
    """Sets up each runner's tap, and tells which test a thread runs."""

    def __init__(self) -> None:
        self.taps: dict[int, Tap] = {}
        self._threads: dict[int, Sequence[TestThread]] = {}
        self._panics: Counter[tuple[int, int]] = Counter()
        self._a_large_suite_failed = False

    async def install(
        self,
        supervised: SupervisorClient,
        pid: int,
        points: TapPoints | None,
        traps: dict[int, Trap],
        may_sleep: bool,
    ) -> None:
        """For a held process. Without `points`, only its ending is recorded."""
        tap = self.taps[pid]
        settings: dict[str, object] = {}
        if points:
            threads = await asyncio.to_thread(tap.list_threads) if _is_unconfined(pid) else ()
            self._threads[pid] = threads
            is_large = may_sleep and len(threads) > ALWAYS_FOLLOWED
            settings = {
                "write": points.write,
                "all_threads": tap.listening is Listening.ALL_THREADS,
                "summary": points.summary if is_large else (),
                "free_tests": _FOLLOWED_OF_A_LARGER_SUITE,
                "panic_traps": [at for at, trap in traps.items() if trap is Trap.PANIC],
                "meant_to_panic": [n for n, each in enumerate(threads) if each.is_meant_to_panic],
            }
        with suppress(OSError):
            await supervised.order("tap", pid=pid, path=str(tap.path), **settings)

    @property
    def are_heard(self) -> bool:
        return bool(self._threads)

    def wants_to_hear(self, pid: int) -> bool:
        return pid in self.taps and self.taps[pid].listening is not Listening.NOBODY

    def ended(self, pid: int, code: int) -> None:
        if code and len(self._threads.get(pid, ())) > ALWAYS_FOLLOWED:
            self._a_large_suite_failed = True

    def notes(self) -> list[str]:
        if not self._a_large_suite_failed:
            return []
        return [
            f"of more than {ALWAYS_FOLLOWED} quick tests in one binary, only the first have their "
            "stacks and locals recorded; run a test alone to get its own"
        ]

    def is_heard(self, pid: int) -> bool:
        return pid in self._threads

    def waiting_threads(self) -> set[int]:
        """A runner's main thread only waits while a test runs."""
        running = (pid for pid, tests in self._threads.items() if tests)
        return {pid for pid in running if len(procfs.threads(pid)) > 1}

    async def test_in(self, supervised: SupervisorClient, pid: int, tid: int) -> str:
        """The name of the test that a held thread runs, if it is known."""
        if not (threads := self._threads.get(pid)):
            return ""
        number = await supervised.order("thread_number", pid=pid, tid=tid)
        name = threads[number].name if number is not None and number < len(threads) else ""
        # The kernel keeps the start of a thread's name, which shows that the numbering holds.
        return name if name.encode()[:15] == procfs.read(tid, "comm").removesuffix(b"\n") else ""

    def has_room_for_a_panic(self, pid: int, tid: int) -> bool:
        self._panics[pid, tid] += 1
        return self._panics[pid, tid] <= MAX_PANICS_OF_A_TEST


def of_test(seen: CapturedFailure, name: str) -> CapturedFailure:
    """Whether a test's panic was a failure is for its runner to say."""
    failure = seen.failure
    if failure.threads:
        first, *others = failure.threads
        frames = tuple(_without_generated_code(each, name) for each in first.frames)
        threads = dataclasses.replace(first, name=name, frames=frames), *others
        failure = dataclasses.replace(failure, threads=threads)
    if failure.kind is FailureKind.PANIC and not seen.moment.fatal:
        failure = dataclasses.replace(failure, kind=FailureKind.TEST)
    return dataclasses.replace(seen, failure=failure)


def _without_generated_code(frame: Frame, test: str) -> Frame:
    """`#[test]` wraps a function in a closure, and `assert_eq!` has variables of its own."""
    is_a_closure = frame.function.endswith(f"{test}::{{closure#0}}")
    if is_a_closure and f"fn {test.rpartition(':')[2]}(" in frame.source:
        return dataclasses.replace(frame, library=True, variables=None)
    if frame.variables and {"left_val", "right_val"} <= {each.name for each in frame.variables}:
        own = tuple(x for x in frame.variables if not _is_of_assert_eq(x))
        return dataclasses.replace(frame, variables=own)
    return frame


def _is_of_assert_eq(variable: Value) -> bool:
    return variable.name in ("left_val", "right_val") or variable.type.endswith("::AssertKind")


def _is_unconfined(pid: int) -> bool:
    """A survey starts the program once more, which must not take it out of a sandbox."""
    ours, theirs = (procfs.status_fields(each) for each in (os.getpid(), pid))
    fields = "Uid", "Gid", "NoNewPrivs", "Seccomp_filters"
    try:
        return all(ours.get(each) == theirs.get(each) for each in fields) and all(
            os.path.samefile(f"/proc/self/{each}", f"/proc/{pid}/{each}")
            for each in ("root", "ns/mnt", "ns/net", "ns/pid", "ns/user")
        )
    except OSError:
        return False
