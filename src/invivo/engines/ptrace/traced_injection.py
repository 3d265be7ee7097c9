"""Starts a script's thread in a process that a run's supervisor traces, so no guardian can."""

import errno
import time
from collections.abc import Mapping, Sequence

from invivo.engines.ptrace import injection, kernel
from invivo.engines.ptrace.tracer import FOLLOW, Tracer

_ATTEMPTS = 50


def run_script(
    tracer: Tracer,
    pid: int,
    script: str,
    functions: Mapping[str, int],
    safe_code: Sequence[tuple[int, int]],
) -> bool:
    """Returns False, with nothing done, if the process is not one of this tracer's."""
    if (process := tracer.tracee(pid)) is None:
        return False
    # The new thread is not traced, so a breakpoint would kill the program.
    if process.patches.originals or process.is_held:
        raise OSError(errno.EBUSY, "it has native probes")
    for _attempt in range(_ATTEMPTS):
        if not tracer.suspend(pid, everyone=True):
            break
        try:
            for tid, stop in list(process.parked.items()):
                if not stop.is_event and injection.is_safe_to_borrow(tid, tracer.calls, safe_code):
                    kernel.set_options(tid, 0)
                    try:
                        if injection.borrow(tid, script, functions):
                            return True
                    finally:
                        kernel.set_options(tid, FOLLOW)
        finally:
            tracer.resume(pid)
        time.sleep(0.002)
    raise OSError(errno.EBUSY, "no thread came to a safe place")
