"""The first process of a server with workers, which only polls them and serves nothing itself."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import psutil

from invivo.targets.api.model import Thread, Wait, WaitKind

_SUPERVISORS = re.compile(
    r"[/\\](?:uvicorn[/\\]supervisors[/\\]\w+|gunicorn[/\\]arbiter|hypercorn[/\\]run)\.py$"
)
# A worker that gunicorn has forked still has the frames of its parent.
_STARTS_A_WORKER = ("spawn_worker", "_bootstrap")


def with_workers(threads: Sequence[Thread], pid: int) -> list[Thread]:
    """Have its main thread wait for them, so that a hang is looked for there."""
    found = list(threads)
    for at, thread in enumerate(found):
        if thread.is_main and _supervises(thread) and (workers := _workers_of(pid)):
            wait = Wait(WaitKind.EVENT, "the end of its workers", processes=workers)
            found[at] = replace(thread, wait=replace(wait, any_one=True, has_timeout=True))
        elif any(x.library and x.function.endswith("always_pong") for x in thread.frames):
            # In a worker of uvicorn's, it answers the supervisor's polls.
            found[at] = replace(thread, wait=Wait(WaitKind.IDLE, ""))
    return found


def _supervises(thread: Thread) -> bool:
    for frame in thread.frames:
        if not frame.library:
            break
        if _SUPERVISORS.search(frame.file):
            return not any(each.function.endswith(_STARTS_A_WORKER) for each in thread.frames)
    return False


def _workers_of(pid: int) -> tuple[int, ...]:
    children, workers = [], []
    with suppress(psutil.Error):
        children = psutil.Process(pid).children()
    for each in children:
        with suppress(psutil.Error):
            is_a_helper = any("multiprocessing.resource_tracker" in x for x in each.cmdline())
            workers += [] if is_a_helper else [each.pid]
    return tuple(sorted(workers))
