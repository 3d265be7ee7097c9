"""The waits for other threads to end or to finish a task: joins, futures and executors."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

from invivo.targets.api.model import Wait, WaitKind
from invivo.targets.runtimes.jvm.blocking import JavaThread, On
from invivo.targets.runtimes.jvm.java_code import JavaFiles
from invivo.targets.runtimes.jvm.lock_waits import MAX_OWNERS

FROM_THE_STACKS = "the other threads' stacks"

_WORKS = ("ThreadPoolExecutor.runWorker", "ForkJoinPool.runWorker")
_RUNS_A_FUTURE = {
    "FutureTask": ("FutureTask.run", "FutureTask.runAndReset"),
    "CompletableFuture": ("$AsyncSupply.run", "$AsyncRun.run", "$Completion.run"),
    "ForkJoin": ("ForkJoinTask.doExec",),
}
_PER_TASK = "ThreadPerTaskExecutor"
# These can end without another thread of the process.
_FROM_OUTSIDE = (None, On.CHILD, On.READ, On.WRITE, On.FILE_LOCK, On.CONNECTION)


class PoolWaits:
    """Finds owners by elimination where the JVM tells none. That needs `is_complete` to be sure."""

    def __init__(self, threads: Sequence[JavaThread], files: JavaFiles, is_complete: bool) -> None:
        self._threads = threads
        self._files = files
        self._is_complete = is_complete
        self._runners: dict[str, list[JavaThread]] = {}

    def at_exit(self, waiter: JavaThread) -> Wait:
        owners = (x.id for x in self._threads if not x.is_daemon and x is not waiter)
        return Wait(WaitKind.THREAD, "the threads that are not daemons").with_owners(owners)

    def join(self, waiter: JavaThread, name: str) -> Wait:
        wait = Wait(WaitKind.THREAD, f"{name or 'a thread'} to end")
        if waiter.owners is not None:
            return wait.with_owners(waiter.owners)
        is_virtual = "java.lang.VirtualThread.joinNanos" in waiter.calls
        possible = self._joinable[is_virtual]
        others = [each for each in possible[: MAX_OWNERS + 2] if each is not waiter]
        if len(others) == 1 and self._is_complete:
            return dataclasses.replace(wait, owner=others[0].id, inferred=FROM_THE_STACKS)
        if namesakes := [each for each in others if name and each.thread.name == name]:
            return likely(wait, namesakes, "its name")
        alike = waiter.thread.frames
        return likely(wait, (x for x in others if x.thread.frames != alike and not is_worker(x)))

    def executor(self, waiter: JavaThread, name: str) -> Wait:
        wait = Wait(WaitKind.THREAD, f"the tasks of {name or 'an executor'}")
        if waiter.owners is not None:
            return wait.with_owners(waiter.owners)
        if not any(_PER_TASK in each or "ThreadFlock" in each for each in waiter.calls[:16]):
            return likely(wait, (x for x in self._busy_workers if x is not waiter))
        pools = self._pools_per_task
        if len(pools) == 1 and self._is_complete:
            return dataclasses.replace(wait.with_owners(pools[0]), inferred=FROM_THE_STACKS)
        owners = (x for pool in pools for x in pool if x != waiter.id)
        wait = wait.with_owners(islice(owners, MAX_OWNERS))
        return dataclasses.replace(wait, is_open=True, inferred=FROM_THE_STACKS if pools else "")

    def future(self, waiter: JavaThread, name: str) -> Wait:
        what = f"the result of {name or 'a task'}"
        queued = ", which no worker is free to start" if waiter.is_queued else ""
        wait = Wait(WaitKind.EVENT, what + queued, any_one=True, is_open=waiter.is_open)
        if waiter.owners is not None:
            return wait.with_owners(waiter.owners)
        if is_worker(waiter) and (pool := self._starved.get(waiter.pool)):
            is_alone = waiter.is_queued and self._submits(waiter) and self._may_start == len(pool)
            is_sure = (is_alone or self._is_still) and len(pool) <= MAX_OWNERS
            wait = wait.with_owners(each.id for each in pool[:MAX_OWNERS])
            is_open = not (is_sure and self._is_complete)
            return dataclasses.replace(wait, is_open=is_open, inferred=FROM_THE_STACKS)
        if waiter.is_queued:
            return likely(wait, (x for x in self._busy_workers if x.pool in self._full))
        kind = next((x for x in _RUNS_A_FUTURE if any(x in y for y in waiter.calls[:16])), "")
        return likely(wait, (x for x in self._runners_of(kind) if x is not waiter))

    def _runners_of(self, kind: str) -> list[JavaThread]:
        """The threads that run such a task, and do not just wait for another."""
        if kind not in self._runners:
            calls = _RUNS_A_FUTURE.get(kind, _RUNS_A_FUTURE["FutureTask"])
            self._runners[kind] = [
                each
                for each in self._threads
                if (each.on is not On.FUTURE or each.pool in self._starved)
                and any(x.endswith(calls) for x in each.calls)
            ]
        return self._runners[kind]

    def _submits(self, thread: JavaThread) -> bool:
        """Whether its future is an executor's. Any other could be meant for any thread."""
        if any(each.endswith(".invokeAll") for each in thread.calls):
            return True
        codes = ((self._files.code_of(x), x) for x in thread.thread.frames)
        return any(".submit(" in f"{x.source} {code.method(x)}" for code, x in codes if code)

    @cached_property
    def _joinable(self) -> dict[bool, list[JavaThread]]:
        """By whether they are virtual."""
        others = [each for each in self._threads if each.on is not On.EXIT]
        return {kind: [x for x in others if x.is_virtual == kind] for kind in (True, False)}

    @cached_property
    def _busy_workers(self) -> list[JavaThread]:
        return [each for each in self._threads if is_worker(each) and each.on is not On.WORK]

    @cached_property
    def _may_start(self) -> int:
        """How many threads could go on to a queued task, other than after a task that runs."""
        running = {x.id: x for x in (*self._busy_workers, *self._runners_of("FutureTask"))}
        return sum(not (x.on is On.FUTURE and x.owners) for x in running.values())

    @cached_property
    def _full(self) -> dict[str, list[JavaThread]]:
        """The pools that have no idle worker."""
        pools = defaultdict(list)
        for each in filter(is_worker, self._threads):
            pools[each.pool].append(each)
        return {name: x for name, x in pools.items() if all(y.on is not On.WORK for y in x)}

    @cached_property
    def _starved(self) -> dict[str, list[JavaThread]]:
        """The pools whose workers all wait for tasks that nobody is known to run."""
        return {
            name: pool
            for name, pool in self._full.items()
            if all(each.on is On.FUTURE and not each.owners for each in pool)
        }

    @cached_property
    def _pools_per_task(self) -> list[list[int]]:
        pools = defaultdict(list)
        for each in self._threads:
            if _PER_TASK in each.pool or "ThreadFlock" in each.pool:
                pools[each.pool].append(each.id)
        return list(pools.values())

    @cached_property
    def _is_still(self) -> bool:
        """Whether no thread can ever run again."""
        return not any(
            x.on in _FROM_OUTSIDE or (x.blocked and x.blocked.is_timed) for x in self._threads
        )


def is_worker(thread: JavaThread) -> bool:
    return any(each.endswith(_WORKS) for each in thread.calls[-8:])


def likely(wait: Wait, owners: Iterable[JavaThread], inferred: str = FROM_THE_STACKS) -> Wait:
    """A wait that these threads will probably end, though others could."""
    wait = wait.with_owners(each.id for each in islice(owners, MAX_OWNERS))
    return dataclasses.replace(wait, is_open=True, inferred=inferred if wait.owners else "")
