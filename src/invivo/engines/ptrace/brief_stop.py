"""Stops a process just long enough to copy its registers and stacks.

Nothing is inserted, so if invivo dies meanwhile the kernel simply lets the threads go.
"""

import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple

from invivo.engines.proc_status import has_ended, status_fields
from invivo.engines.ptrace import kernel
from invivo.engines.ptrace.blocked_calls import would_notice_a_stop
from invivo.formats import x86_64
from invivo.formats.x86_64 import Registers

# A thread in an uninterruptible wait does not stop. The others must not pay for that.
_PATIENCE_S = 0.05
_LONGEST_TURN_S = 1


class BriefStop(NamedTuple):
    """The registers of each thread that stopped, and for how long they were stopped."""

    registers: dict[int, Registers]
    stopped_s: float


def stop_and_copy(
    tids: Sequence[int], while_stopped: Callable[[Registers], None]
) -> Future[BriefStop]:
    """Stop the threads that would not notice. Raises PermissionError if one has another tracer."""
    future: Future[BriefStop] = Future()
    future.set_running_or_notify_cancel()

    def trace() -> None:
        try:
            future.set_result(_trace(tids, while_stopped))
        except Exception as error:
            future.set_exception(error)

    # A thread of its own: when it ends, the kernel detaches whatever never stopped.
    threading.Thread(target=trace).start()
    return future


def _trace(tids: Sequence[int], while_stopped: Callable[[Registers], None]) -> BriefStop:
    interrupted: list[int] = []
    stopped: dict[int, int] = {}
    blocks = {}
    started = time.perf_counter()
    try:
        try:
            for tid in tids:
                # As late as can be, so a wait that begins before the interrupt loses microseconds.
                # It comes before the seizing, after which even an ignored signal ends a wait.
                if not would_notice_a_stop(tid) and _interrupt(tid):
                    interrupted.append(tid)
        finally:
            # Also after a refusal, since their calls must be restarted.
            _wait(interrupted, stopped, time.perf_counter() + _PATIENCE_S + len(tids) * 1e-4)
        for tid in stopped:
            with suppress(ProcessLookupError):
                blocks[tid] = kernel.register_blocks(tid)
                while_stopped(x86_64.unpack(blocks[tid][0]))
    finally:
        for tid, status in reversed(stopped.items()):
            with suppress(ProcessLookupError):
                kernel.detach(tid, kernel.signal_of(status))
    seconds = time.perf_counter() - started
    return BriefStop({tid: x86_64.unpack(*block) for tid, block in blocks.items()}, seconds)


def _interrupt(tid: int) -> bool:
    try:
        kernel.seize(tid)
        kernel.interrupt(tid)
    except ProcessLookupError:
        return False
    except PermissionError:
        # The kernel also refuses a thread that is exiting.
        if has_ended(tid):
            return False
        raise
    return True


def _wait(tids: list[int], stopped: dict[int, int], deadline: float) -> None:
    while tids:
        running = []
        for tid in tids:
            with suppress(ChildProcessError, ProcessLookupError):
                reaped, status = os.waitpid(tid, kernel.WAIT_ALL | os.WNOHANG)
                if not reaped:
                    running.append(tid)
                elif os.WIFSTOPPED(status):
                    stopped[tid] = status
                    kernel.restart_interrupted_call(tid)
        if (late := time.perf_counter() - deadline) > 0:
            # One that only waits for a processor would find its call interrupted and not restarted.
            if late > _LONGEST_TURN_S or all(map(_is_held_by_the_kernel, running)):
                return
            time.sleep(0.001)
        tids = running
        os.sched_yield()


def _is_held_by_the_kernel(tid: int) -> bool:
    return status_fields(tid).get("State", "X")[0] not in "Rt"
