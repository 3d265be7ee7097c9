"""The time limit of a run, in which the time that probes and traces take does not count.

Only the server's own share of that time can be measured, since conditions are also decided in the
program, in a supervisor or in an adapter. The rest is bounded by the CPU time of the program.
"""

import sys
from collections.abc import Iterable
from contextlib import suppress

from invivo.targets.api.platform import Extension

# A hit also takes time in the engine, and in waiting for a processor.
_SECONDS_PER_CPU_SECOND = 4
# A program is idle if it works for less than both of these.
_IDLE_S, _IDLE_SHARE = 0.03, 0.02


class TimeLimit:
    """Decides what follows when the time is up. A run lasts at most three times `timeout_s`.

    First the run gets back what its probes may have taken. If that is a whole `timeout_s`, or if
    the program goes on working meanwhile, they are taken out and it gets `timeout_s` again.
    """

    def __init__(self) -> None:
        self._cpu_s = 0.0
        self._in_server_s = 0.0
        self._starting_s = 0.0
        self._waits = 0
        self._last: Extension | None = None

    def on_debugger_ready(self, waited_s: float, cpu_s: float) -> None:
        """The program has waited this long for its first debugger, and has not run before."""
        self._starting_s, self._cpu_s = waited_s, cpu_s

    def wait_for_exit(self, timeout_s: float) -> Extension | None:
        """The program has ended, but the server is behind with its events."""
        self._waits += 1
        return Extension(timeout_s, takes_out=False) if self._waits == 1 else None

    def extend(self, timeout_s: float, cpu_s: float, in_server_s: float) -> Extension | None:
        """None if the program is hung. Both times are totals since the run began."""
        used, served = max(cpu_s - self._cpu_s, 0), in_server_s - self._in_server_s
        self._cpu_s, self._in_server_s = cpu_s, in_server_s
        at_most = used * _SECONDS_PER_CPU_SECOND
        if self._last is None:
            owed = min(at_most + served + self._starting_s, timeout_s)
            self._last = Extension(owed, takes_out=at_most >= timeout_s)
            return self._last
        is_idle = used + served < max(_IDLE_S, self._last.seconds * _IDLE_SHARE)
        if self._last.takes_out or is_idle:
            return None
        self._last = Extension(timeout_s, takes_out=True)
        return self._last


def cpu_seconds(roots: Iterable[int]) -> float:
    """The CPU time of these processes and their descendants, with those that they have reaped."""
    # Imported late, since few runs need it.
    import psutil

    processes: set[psutil.Process] = set()
    for pid in roots:
        with suppress(OSError, psutil.Error):
            root = psutil.Process(pid)
            processes |= {root, *root.children(recursive=True)}
    total = 0.0
    for process in processes:
        with suppress(OSError, psutil.Error):
            if _is_wine():
                # Wine gives the caller's own times for any process, but the right ones for threads.
                total += sum(each.user_time + each.system_time for each in process.threads())
            else:
                times = process.cpu_times()
                total += times.user + times.system + times.children_user + times.children_system
    return total


def _is_wine() -> bool:
    if sys.platform == "win32":
        import ctypes

        return hasattr(ctypes.windll.ntdll, "wine_get_version")
    return False
