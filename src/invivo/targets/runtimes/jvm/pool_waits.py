"""The waits for other threads to end or to finish a task: joins, futures and executors."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

from invivo.targets.api.model import Wait, WaitKind
from invivo.targets.runtimes.jvm.blocking import JavaThread, On
from invivo.targets.runtimes.jvm.java_code import JavaFiles
from invivo.targets.runtimes.jvm.lock_waits import FROM_THE_SOURCE, MAX_OWNERS

FROM_THE_STACKS = "the other threads' stacks"

_WORKS = ("ThreadPoolExecutor.runWorker", "ForkJoinPool.runWorker")
_RUNS_A_FUTURE = {
    "FutureTask": ("FutureTask.run", "FutureTask.runAndReset"),
    "CompletableFuture": ("$AsyncSupply.run", "$AsyncRun.run", "$Completion.run"),
    "ForkJoin": ("ForkJoinTask.doExec",),
}
_JDK_POOL = "java.util.concurrent.ThreadPoolExecutor.runWorker"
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
        queued = " (still queued)" if waiter.is_queued else ""
        wait = Wait(WaitKind.EVENT, what + queued, any_one=True, is_open=waiter.is_open)
        if waiter.owners is not None:
            return wait.with_owners(waiter.owners)
        own = self._starved.get(waiter.pool) if _JDK_POOL in waiter.calls[-8:] else None
        pool = own or (self._most_starved if waiter.is_queued else [])
        if pool:
            is_by_source = pool is own and self._feeds_its_own_pool(waiter)
            is_sure = is_by_source or self._is_still or (waiter.is_queued and self._is_jammed)
            is_open = not (is_sure and self._is_complete and len(pool) <= MAX_OWNERS)
            wait = wait.with_owners(each.id for each in pool[:MAX_OWNERS])
            inferred = FROM_THE_SOURCE if is_by_source else FROM_THE_STACKS
            return dataclasses.replace(wait, is_open=is_open, inferred=inferred)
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

    def _executors_fed_by(self, waiter: JavaThread) -> set[str]:
        frame = waiter.thread.user_frames[0]
        code = self._files.code_of(frame)
        return code.submits_to(frame) if code else set()

    def _feeds_its_own_pool(self, worker: JavaThread) -> bool:
        task, waiting = worker.thread.user_frames[-1], worker.thread.user_frames[0]
        code = self._files.code_of(task)
        own = code.executor_of(task) if code and task.file == waiting.file else ""
        return bool(own) and self._executors_fed_by(worker) == {own}

    @cached_property
    def _joinable(self) -> dict[bool, list[JavaThread]]:
        """By whether they are virtual."""
        others = [each for each in self._threads if each.on is not On.EXIT]
        return {kind: [x for x in others if x.is_virtual == kind] for kind in (True, False)}

    @cached_property
    def _busy_workers(self) -> list[JavaThread]:
        return [each for each in self._threads if is_worker(each) and each.on is not On.WORK]

    @cached_property
    def _is_jammed(self) -> bool:
        """Whether no executor's task can start, since all their threads wait for tasks of one.

        A future that was not submitted could be meant for any thread.
        """
        return all(
            each.on is On.FUTURE
            and not (each.blocked and each.blocked.is_timed)
            and (each.owners or (each.is_queued and self._executors_fed_by(each)))
            for each in (*self._busy_workers, *self._runners_of("FutureTask"))
        )

    @cached_property
    def _most_starved(self) -> list[JavaThread]:
        """The workers of the starved pools, and of the JDK's rather than of a web server's own."""
        workers = [each for pool in self._starved.values() for each in pool]
        return [each for each in workers if _JDK_POOL in each.calls] or workers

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
