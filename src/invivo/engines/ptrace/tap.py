"""Copies what a test runner writes to its standard streams, wherever they lead.

A hardware breakpoint on the C library's `write` does it, so nothing in the process changes.
"""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from invivo.core.rates import RateLimiter
from invivo.engines.ptrace import kernel
from invivo.engines.ptrace.patches import peek
from invivo.formats.tap_log import MAIN_THREAD, OTHER_THREAD, Kind, Record

MAX_BYTES = 128 << 20
# Of each test's thread. A write costs it about 0.1 ms.
MAX_WRITES = 10_000
# Following a test costs about 1 ms, so this rate keeps the cost below a tenth of the run.
TESTS_A_SECOND = 80


class Tap:
    """Listens to the main thread, or to `all_threads`, and numbers the threads that run tests.

    Those in `meant_to_panic` do not stop at `panic_traps`. Once tests start faster than
    `free_tests` and `TESTS_A_SECOND` allow, the tap sleeps: later threads are not traced, and the
    main thread is not listened to until it reaches one of the functions in `summary`.
    """

    def __init__(
        self,
        pid: int,
        path: str,
        write: int | None = None,
        all_threads: bool = False,
        summary: Sequence[int] = (),
        free_tests: int = 0,
        panic_traps: Sequence[int] = (),
        meant_to_panic: Sequence[int] = (),
    ) -> None:
        self._pid = pid
        self._write = write
        self._all_threads = all_threads
        self._summary = list(summary)
        self._rate_limiter = RateLimiter(free_tests, TESTS_A_SECOND)
        self._panic_traps = panic_traps
        self._meant_to_panic = set(meant_to_panic)
        self._log = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_CLOEXEC, 0o600)
        self._room = MAX_BYTES
        self._has_written = False
        self._is_asleep = False
        self._started = 0
        self._writes: Counter[int] = Counter()
        self._last_buffers: dict[int, range] = {}
        self.numbers: dict[int, int] = {}

    def addresses(self, tid: int, traps: Sequence[int]) -> list[int]:
        """Where the thread is to stop. `traps` are those of its process."""
        if self._is_asleep and tid == self._pid:
            return self._summary
        is_heard = self._all_threads and self._writes[tid] < MAX_WRITES and not self._is_spared(tid)
        listens = tid == self._pid or is_heard
        return [*traps, self._write] if self._write and listens else list(traps)

    def thread_started(self, tid: int) -> bool:
        """The main thread has started it. Returns whether the next is to be traced too."""
        # A runner says how many tests it has before it starts one.
        if not self._has_written:
            return True
        self.numbers[tid] = self._started
        self._add(Record(Kind.THREAD_STARTED, self._started))
        self._started += 1
        if self._summary and not self._rate_limiter.take():
            self._is_asleep = True
        return not self._is_asleep

    def thread_ended(self, tid: int) -> None:
        """By itself, and not with its process."""
        if tid in self.numbers:
            self._add(Record(Kind.THREAD_ENDED, self.numbers[tid]))
        for known in (self.numbers, self._writes, self._last_buffers):
            known.pop(tid, None)

    def takes_trap(self, tid: int) -> bool:
        """Returns whether the stopped thread has nothing more to show, and can go on."""
        address = kernel.register(tid, "rip")
        if address == self._write:
            self._copy(tid)
        elif address in self._summary:
            self._is_asleep = False
        else:
            return address in self._panic_traps and self._is_spared(tid)
        return True

    def close(self, exit_code: int | None = None) -> None:
        if exit_code is not None:
            self._add(Record(Kind.EXIT, exit_code))
        os.close(self._log)

    def _is_spared(self, tid: int) -> bool:
        return self.numbers.get(tid) in self._meant_to_panic

    def _copy(self, tid: int) -> None:
        if tid in self.numbers:
            self._writes[tid] += 1
        descriptor = kernel.register(tid, "rdi") & 0xFFFFFFFF
        if descriptor not in (Kind.STDOUT, Kind.STDERR):
            return
        start = kernel.register(tid, "rsi")
        buffer = range(start, start + kernel.register(tid, "rdx"))
        last, self._last_buffers[tid] = self._last_buffers.get(tid), buffer
        if last and last.start < buffer.start and last.stop == buffer.stop:
            # The rest of a write that was cut short, which was copied whole.
            return
        is_main = tid == self._pid
        self._has_written |= is_main and descriptor == Kind.STDOUT
        number = MAIN_THREAD if is_main else self.numbers.get(tid, OTHER_THREAD)
        if data := peek(tid, start, min(buffer.stop - start, self._room)):
            self._room -= len(data)
            self._add(Record(descriptor, number, data))

    def _add(self, record: Record) -> None:
        # On a full disk the log ends early, which its reader takes for a run that did not finish.
        with suppress(OSError):
            os.write(self._log, record.packed())
