"""The waits of `concurrent.futures` and `multiprocessing`."""

from __future__ import annotations

import gc
import os
import weakref
from types import FrameType
from typing import Any, NamedTuple

from . import objects, values
from .blocking import FROM_THE_CODE, MAX_OWNERS, Blocked, Found, Rule
from .call_sites import Site
from .namespaces import bound, class_of, closure_of, field, members
from .object_names import unnamed
from .shared_semaphores import sharers
from .thread_uses import Holder, Uses, place_of

_MANAGER = "concurrent.futures.process._ExecutorManagerThread"
_WORK_ITEM = "concurrent.futures.thread._WorkItem"
_FINISHED = ("FINISHED", "CANCELLED", "CANCELLED_AND_NOTIFIED")
# What a semaphore that processes share stands for, by the function that waits on it.
_SHARED = {
    "multiprocessing.queues.get": "an item in {}",
    "multiprocessing.queues.put": "room in {}",
    "multiprocessing.queues._feed": "its turn to write to a queue",
    "multiprocessing.queues.join": "the unfinished tasks of {}",
    "multiprocessing.synchronize.wait": "a signal through {}",
    "threading.wait": "the other parties of {}",
}


class Work(NamedTuple):
    """Who would finish a future. Any one of them is enough."""

    function: Any
    threads: tuple[int, ...] = ()
    processes: tuple[int, ...] = ()
    is_queued: bool = False
    is_open: bool = False


def workers_of(thread: Any) -> list[int]:
    """The processes of the executor that this thread manages, if it does."""
    return _pids(field(thread, "processes")) if class_of(thread, _MANAGER) else []


def of_shared_semaphore(
    blocked: Blocked, semaphore: Any, site: Site, holders: list[Holder]
) -> Found:
    uses = blocked.uses
    processes = uses.once(_could_release, semaphore.handle)
    for frame in reversed(blocked.standard):
        if what := _SHARED.get(place_of(frame)):
            item = uses.local(frame, "self")
            what = what.format(blocked.name(item, unnamed(item)))
            return blocked.wait("event", what, item, processes=processes[:MAX_OWNERS], is_open=True)
    name = blocked.lock_name(semaphore, site)
    if semaphore.maxvalue == 1 and len(holders) == 1 and blocked.is_paired(holders[0]):
        fields = {"inferred": FROM_THE_CODE, "held_as": blocked.held_as(name, holders)}
        return blocked.wait("lock", name, semaphore, [holders[0].thread], **fields)
    # With one thread, it is easy to tell later whether this process is still in the same wait.
    is_closed = semaphore.maxvalue == 1 and len(uses.ids) == 1 and 0 < len(processes) <= MAX_OWNERS
    return blocked.wait(
        "lock",
        name,
        semaphore,
        processes=processes[:MAX_OWNERS],
        any_one=True,
        is_open=not is_closed,
        inferred="which processes share it",
    )


def _could_release(uses: Uses, semaphore: int) -> list[int]:
    return [each for each in sharers(semaphore) if each != os.getpid() or len(uses.ids) > 1]


def _pids(processes: Any) -> list[int]:
    started = (field(each, "_popen") for each in members(processes))
    pids = (field(each, "pid") for each in started if field(each, "returncode") is None)
    return [each for each in pids if type(each) is int]


def _work_by_future(uses: Uses) -> dict[int, Work]:
    found: dict[int, Work] = {}
    pools: dict[int, list[tuple[int, FrameType]]] = {}
    for thread, frame in uses.frames_in("concurrent.futures.thread._worker"):
        pools.setdefault(id(uses.local(frame, "work_queue")), []).append((thread, frame))
    for workers in pools.values():
        threads, frame = tuple(each for each, _frame in workers), workers[0][1]
        reference = uses.local(frame, "executor_reference")
        executor = reference() if type(reference) is weakref.ref else None
        most = field(executor, "_max_workers")
        # Each `submit` starts another worker while there is room for one.
        can_grow = type(most) is int and most > len(threads) and not field(executor, "_shutdown")
        for item in _queued(uses.local(frame, "work_queue")):
            found[id(field(item, "future"))] = Work(_function(item), threads, (), True, can_grow)
    for thread, frame in uses.frames_in("concurrent.futures.thread.run"):
        if class_of(item := uses.local(frame, "self"), _WORK_ITEM):
            found[id(field(item, "future"))] = Work(_function(item), (thread,))
    for _thread, frame in uses.frames_in("concurrent.futures.process.run"):
        workers_pids = tuple(workers_of(manager := uses.local(frame, "self")))
        for item in members(field(manager, "pending_work_items")):
            found[id(field(item, "future"))] = Work(_function(item), (), workers_pids)
    for thread, frame in uses.frames_in("asyncio.base_events.run_forever"):
        ready = uses.local(frame, "self", "_ready")
        for handle in list(ready) if type(ready) is objects.loaded("collections", "deque") else ():
            # `run_coroutine_threadsafe` has left this for the loop, which has yet to start it.
            future = closure_of(field(handle, "_callback")).get("future")
            found.setdefault(id(future), Work(None, (thread,)))
    return found


def _queued(queue: Any) -> list[Any]:
    """A `SimpleQueue` shows its items only to the collector: in a list, or from 3.13 on alone."""
    parts = gc.get_referents(queue)
    items = (x for each in parts for x in (members(each) if type(each) is list else [each]))
    return [each for each in items if class_of(each, _WORK_ITEM)]


def _function(item: Any) -> Any:
    task = field(item, "task")
    return task[0] if type(task) is tuple else field(item, "fn")


def _work_of(blocked: Blocked, future: Any) -> Work:
    uses = blocked.uses
    if found := uses.once(_work_by_future).get(id(future)):
        return found
    callbacks = map(closure_of, members(field(future, "_done_callbacks")))
    loops = (field(each.get("source_loop"), "_thread_id") for each in callbacks)
    if threads := tuple(uses.ids[x] for x in loops if type(x) is int and x in uses.ids):
        # The loop's own wait is that of its main task, and it runs others meanwhile.
        return Work(None, threads, is_open=threads != (blocked.thread,))
    return Work(None, tuple(uses.users(future, "set_result", "set_exception")), is_open=True)


def _of_result(blocked: Blocked, frame: FrameType) -> Found:
    return of_future(blocked, blocked.uses.local(frame, "self"))


def of_future(blocked: Blocked, future: Any) -> Found:
    work = _work_of(blocked, future)
    name = blocked.name(future, "")
    # A path through the executor's own fields says nothing.
    name = name if name and "._" not in name.removeprefix("self.") else call_of(work.function)
    what = f"the result of {name}" + (", which is still queued" if work.is_queued else "")
    fields = {"processes": work.processes, "any_one": True, "is_open": work.is_open}
    return blocked.wait("event", what, future, work.threads, **fields)


def _of_several(blocked: Blocked, frame: FrameType) -> Found:
    """`wait` and `as_completed`."""
    uses = blocked.uses
    states = ((each, field(each, "_state")) for each in members(uses.local(frame, "fs")))
    works = [_work_of(blocked, x) for x, y in states if type(y) is str and y not in _FINISHED]
    until = uses.local(frame, "return_when")
    running = [x for x in works if len(x.threads) == 1 and not (x.is_open or x.processes)]
    # It needs each of those that run, and for the others any one of several workers would do.
    needs_all = type(until) is str and until == "ALL_COMPLETED" and bool(running)
    chosen = running if needs_all else works
    return blocked.wait(
        "event",
        f"{len(works)} unfinished future{'' if len(works) == 1 else 's'}",
        frame,
        dict.fromkeys(x for each in chosen for x in each.threads),
        processes=list(dict.fromkeys(x for each in chosen for x in each.processes)),
        any_one=not needs_all,
        is_open=any(each.is_open for each in chosen),
    )


def call_of(function: Any) -> str:
    name = function.__name__ if type(function) is objects.FUNCTION else bound(function)[1]
    return f"{values.clean(name)}()" if name else "a future"


def _of_pool_result(blocked: Blocked, frame: FrameType) -> Found:
    result = blocked.uses.local(frame, "self")
    pool = field(result, "_pool")
    return _for_pool(blocked, f"a result of {blocked.name(pool, 'a pool')}", pool, result)


def _of_pool_join(blocked: Blocked, frame: FrameType) -> Found:
    pool = blocked.uses.local(frame, "self")
    return _for_pool(blocked, f"the workers of {blocked.name(pool, 'a pool')}", pool, pool)


def _for_pool(blocked: Blocked, what: str, pool: Any, subject: Any) -> Found:
    """The workers of a `ThreadPool` are threads."""
    workers = field(pool, "_pool")
    threads = filter(None, map(blocked.uses.thread_id, members(workers)))
    return blocked.wait("event", what, subject, threads, processes=_pids(workers), any_one=True)


def _of_process_join(blocked: Blocked, frame: FrameType) -> Found:
    process = blocked.uses.local(frame, "self")
    blocked = blocked._replace(has_timeout=blocked.uses.local(frame, "timeout") is not None)
    return blocked.wait("thread", "a process to end", process, processes=_pids([process]))


POOL_RULES: dict[str, Rule] = {
    "concurrent.futures._base.result": _of_result,
    "concurrent.futures._base.exception": _of_result,
    "concurrent.futures._base.wait": _of_several,
    "concurrent.futures._base.as_completed": _of_several,
    "multiprocessing.pool.wait": _of_pool_result,
    "multiprocessing.pool.next": _of_pool_result,
    "multiprocessing.pool.join": _of_pool_join,
    "multiprocessing.process.join": _of_process_join,
}
