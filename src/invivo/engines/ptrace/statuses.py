"""Collects what `waitpid` says of the traced threads."""

import os
import select
import signal
import time
from collections import deque
from collections.abc import Container
from contextlib import suppress

from invivo.engines.ptrace import kernel

_NOW = kernel.WAIT_ALL | os.WNOHANG


class Statuses:
    """The statuses that have yet to be handled. `wakeup` is readable when more may have come."""

    def __init__(self) -> None:
        self.backlog: deque[tuple[int, int]] = deque()
        self.wakeup, written = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(written, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)

    def collect(self) -> bool:
        """Returns whether a tracee or a child is left."""
        with suppress(BlockingIOError):
            os.read(self.wakeup, 4096)
        try:
            while (reaped := os.waitpid(-1, _NOW))[0]:
                self.backlog.append(reaped)
        except ChildProcessError:
            return False
        return True

    def spin(self, seconds: float) -> bool:
        """Wait for a status without sleeping, as waking up takes longer than the rest of a hit."""
        deadline = time.monotonic() + seconds
        try:
            while not (reaped := os.waitpid(-1, _NOW))[0]:
                if time.monotonic() > deadline:
                    return False
                os.sched_yield()
        except ChildProcessError:
            return False
        self.backlog.append(reaped)
        return True

    def take(self, tids: Container[int]) -> list[tuple[int, int]]:
        self.collect()
        taken = [each for each in self.backlog if each[0] in tids]
        for each in taken:
            self.backlog.remove(each)
        return taken

    def wait(self, seconds: float) -> None:
        select.select([self.wakeup], [], [], seconds)
