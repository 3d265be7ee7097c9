"""The test runners of a run that are tapped, because they write no file of results."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from invivo.engines.ptrace.client import SupervisorClient
from invivo.targets.api.platform import Listening, Tap, TestThread
from invivo.targets.native.linux import procfs
from invivo.targets.native.linux.traps import TapPoints, Trap

# A suite of this size is followed to its end, however quickly its tests start.
ALWAYS_FOLLOWED = 2000
_FOLLOWED_OF_A_LARGER_SUITE = 100


class TappedRunners:
    """Sets up each runner's tap, and tells which test a thread runs."""

    def __init__(self, supervisor: SupervisorClient) -> None:
        self._supervisor = supervisor
        self.taps: dict[int, Tap] = {}
        self._threads: dict[int, Sequence[TestThread]] = {}
        self._a_large_suite_failed = False

    async def install(
        self, pid: int, points: TapPoints | None, traps: dict[int, Trap], may_sleep: bool
    ) -> None:
        """Tap a suspended process. Without `points`, only its ending is recorded."""
        tap = self.taps[pid]
        settings: dict[str, object] = {}
        if points:
            # Starting it again to list its tests would escape a sandbox.
            may_list = procfs.is_unconfined(pid)
            threads = await asyncio.to_thread(tap.list_threads) if may_list else ()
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
            await self._supervisor.tap(pid, str(tap.path), settings)

    @property
    def are_listened_to(self) -> bool:
        return bool(self._threads)

    def wants_to_listen(self, pid: int) -> bool:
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

    def is_listened_to(self, pid: int) -> bool:
        return pid in self._threads

    def waiting_threads(self) -> set[int]:
        """The main threads of the runners that only wait while a test runs."""
        running = (pid for pid, tests in self._threads.items() if tests)
        return {pid for pid in running if len(procfs.threads(pid)) > 1}

    async def test_in(self, pid: int, tid: int) -> str:
        """The name of the test that a suspended thread runs, if it is known."""
        if not (threads := self._threads.get(pid)):
            return ""
        number = await self._supervisor.thread_number(pid, tid)
        name = threads[number].name if number is not None and number < len(threads) else ""
        # The kernel keeps the start of a thread's name, which shows that the numbering holds.
        return name if name.encode()[:15] == procfs.read(tid, "comm").removesuffix(b"\n") else ""
