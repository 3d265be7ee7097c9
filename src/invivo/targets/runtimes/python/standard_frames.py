"""What the frames of known libraries say about a thread, by their files and functions alone."""

import dataclasses
from collections.abc import Sequence
from itertools import takewhile

from invivo.targets.api.model import Frame, Thread, Wait, WaitKind
from invivo.targets.api.platform import Activity

# The loops of workers and housekeepers, each with the calls in which it has nothing to do.
# For a function in C, that is "lock" if the thread sleeps on one, and otherwise "".
_IDLE_IN = {
    "thread.py:_worker": ("lock",),
    "process.py:_process_worker": ("queues.py:get",),
    "process.py:wait_result_broken_or_wakeup": ("connection.py:wait",),
    "pool.py:worker": ("lock", "queues.py:get"),
    "pool.py:_wait_for_updates": ("connection.py:wait",),
    "pool.py:_handle_tasks": ("lock",),
    "pool.py:_handle_results": ("lock", "connection.py:recv"),
    "queues.py:_feed": ("threading.py:wait",),
    "forkserver.py:main": ("selectors.py:select",),
    "resource_tracker.py:main": ("",),
    # joblib has a copy of the executor.
    "process_executor.py:_process_worker": ("queues.py:get",),
    "process_executor.py:wait_result_broken_or_wakeup": ("connection.py:wait",),
}
# `Popen.wait` with a timeout, and joblib's `Parallel`.
_POLL_CHILDREN = (["subprocess.py:_wait"], ["parallel.py:_retrieve"])
_FOR_A_WORKER = (
    *("_base.py:result", "_base.py:exception", "_base.py:wait", "_base.py:as_completed"),
    *("pool.py:wait", "pool.py:next", "pool.py:join", "process.py:join"),
    *("synchronize.py:__enter__", "synchronize.py:wait", "queues.py:put", "queues.py:join"),
)


def place_of(frame: Frame) -> str:
    """Such as `queue.py:get`, and "" for the user's code."""
    file = frame.file.replace("\\", "/").rpartition("/")[2]
    return f"{file}:{frame.function.rpartition('.')[2]}" if frame.library else ""


def innermost_places(thread: Thread) -> list[str]:
    return list(takewhile(bool, map(place_of, thread.frames)))


def without_inherited(thread: Thread) -> Thread:
    """A forked worker has the frames in which its parent started it, and never returns to them."""
    for depth, frame in enumerate(thread.frames):
        if place_of(frame) == "process.py:_bootstrap":
            return dataclasses.replace(thread, frames=thread.frames[: depth + 1], goes_deeper=False)
    return thread


def waits_for_a_worker(thread: Thread) -> bool:
    return any(each in _FOR_A_WORKER for each in innermost_places(thread))


def for_a_polled_child(thread: Thread, seen: Wait) -> Wait:
    """Of such a wait, the system sees only a sleep."""
    if seen.kind is not WaitKind.CHILD and innermost_places(thread)[:1] in _POLL_CHILDREN:
        return Wait(WaitKind.CHILD, "a timed wait", has_timeout=True)
    return seen


def with_idle_ones(threads: Sequence[Thread], activity: Activity) -> list[Thread]:
    waits = (each.wait for each in threads if each.wait)
    joined = {x for each in waits if each.kind is WaitKind.THREAD for x in each.owners}
    return [
        dataclasses.replace(each, wait=Wait(WaitKind.IDLE, ""))
        if (each.wait or each.id in activity.on_a_lock)
        and _is_idle(each, each.id in activity.on_a_lock, each.id in joined)
        else each
        for each in threads
    ]


def _is_idle(thread: Thread, is_on_a_lock: bool, is_joined: bool) -> bool:
    places = innermost_places(thread)
    calls = zip(places, ("lock" if is_on_a_lock else "", *places), strict=False)
    if any(callee in _IDLE_IN.get(caller, ()) for caller, callee in calls):
        return True
    # The worker of a library's own pool. If it holds up the exit, it is the cause.
    waits_for_work = places[:2] == ["threading.py:wait", "queue.py:get"]
    is_whole = len(places) == len(thread.frames) and not thread.goes_deeper
    return waits_for_work and is_whole and not (thread.is_main or is_joined)
