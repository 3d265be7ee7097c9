"""Follows waits out of a process: to its children, and the other ends of its pipes and locks."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import replace

from invivo.core.errors import InvivoError
from invivo.core.text import count, printable
from invivo.targets.api.model import Stacks, Thread, WaitKind
from invivo.targets.api.platform import Activity, FindsPeers, ProcessServices
from invivo.targets.common.processes import is_below
from invivo.targets.common.wait_graph import WaitGraph, is_idle

MAX_PROCESSES = 32
MAX_SECONDS = 20

_WORKING = 2  # Percent of a core.
_FOUND_BY_THE_SYSTEM = (WaitKind.READ, WaitKind.WRITE, WaitKind.FILE_LOCK, WaitKind.CHILD)

Read = Callable[[int], Awaitable[Stacks]]


class WaitChains:
    """The threads of one process, and of those that it waits for. `read` gives another's stacks.

    `before` has the activity of processes that have been suspended since.
    """

    def __init__(
        self, system: ProcessServices, read: Read, before: Mapping[int, Activity] | None = None
    ) -> None:
        self.notes: dict[str, None] = {}
        self._system = system
        self._read = read
        self._before = before
        self._threads: dict[int, list[Thread]] = {}
        self._deadline = time.monotonic() + MAX_SECONDS

    @property
    def threads(self) -> list[Thread]:
        return [each for threads in self._threads.values() for each in threads]

    async def add(self, pid: int, threads: Sequence[Thread]) -> None:
        command = tuple(map(printable, self._system.program(pid).command)) if self._threads else ()
        has_main = any(each.is_main for each in threads)
        own = [
            replace(x, pid=pid, command=command, is_main=x.is_main if has_main else x.id == pid)
            for x in threads
        ]
        if (before := (self._before or {}).get(pid)) and before.is_still:
            # A stop ends a long write early, so that a suspended thread no longer shows it.
            own = [replace(each, wait=each.wait or before.waits.get(each.id)) for each in own]
        asked = [(at, x.wait) for at, x in enumerate(own) if x.wait and _is_for_the_system(x)]
        if asked and isinstance(self._system, FindsPeers):
            waits = await asyncio.to_thread(self._system.with_peers, pid, [x for _, x in asked])
            for (at, _), wait in zip(asked, waits, strict=True):
                own[at] = replace(own[at], wait=wait)
        self._threads[pid] = own

    async def add_waiter(self, pid: int) -> bool:
        """Add a process if its main thread waits, in the user's code, for another process."""
        if pid not in self._threads:
            await self._add_process(pid)
        graph = WaitGraph(self._threads[pid])
        chain = graph.reached_from([graph.main])
        leaves = any(x.wait and set(x.wait.processes) - {pid} for x in chain)
        if leaves and any(each.has_user_code for each in chain):
            return True
        del self._threads[pid]
        return False

    async def follow(self, root: int) -> None:
        """Add the processes that the chains of `root` lead to."""
        while wanted := self._wanted(root):
            room = MAX_PROCESSES - len(self._threads)
            for at, pid in enumerate(wanted):
                if at >= room or time.monotonic() > self._deadline:
                    rest = count(len(wanted) - at, "more process", "more processes")
                    self.notes[f"it waits for {rest}, not read here: `inspect` {pid}"] = None
                    return await self._confirm()
                await self._add_process(pid)
        return await self._confirm()

    def _wanted(self, root: int) -> list[int]:
        graph = WaitGraph(self.threads, root)
        chain = set(map(id, graph.reached_from([graph.main, *graph.on_locks])))
        family = {each for each in self._threads if each == root or is_below(root, each)}
        pids: dict[int, None] = {}
        for each in graph.threads:
            if not (wait := each.wait) or not wait.processes or is_idle(each):
                continue
            if each.pid in family:
                # Each client of a server is no cause of a hang, but a child that it started can be.
                is_followed = id(each) in chain or (each.has_user_code and not wait.is_open)
            else:
                # A terminal or an editor at the other end leads on to much that has no part in it.
                is_followed = id(each) in chain and not (wait.is_open or wait.has_timeout)
            pids |= dict.fromkeys(wait.processes if is_followed else ())
        return [each for each in pids if each not in self._threads]

    async def _add_process(self, pid: int) -> None:
        try:
            stacks = await self._read(pid)
        except InvivoError as error:
            stacks = Stacks((Thread(pid, partial=f"it was not read: {error.what}"),))
        self.notes |= dict.fromkeys(stacks.notes)
        await self.add(pid, stacks.threads or [Thread(pid, partial="it has no stack")])

    async def _confirm(self) -> None:
        """Processes are read one after the other, so a cycle counts only if none of them runs."""
        graph = WaitGraph(self.threads)
        rings = [*graph.deadlocks(), *graph.likely_cycles()]
        rings = [x for x in rings if any(each.wait and each.wait.processes for each in x)]
        seen = self._before
        if seen is None:
            seen = await activities(self._system, {x.pid for ring in rings for x in ring if x.pid})
        for ring in rings:
            if all(_is_unchanged(each, seen.get(each.pid or 0)) for each in ring):
                continue
            # A runtime's own threads wake now and then, but only a program that works uses CPU.
            pids = {each.pid for each in ring if each.pid}
            works = any(x not in seen or seen[x].usage.cpu_percent >= _WORKING for x in pids)
            for pid in pids:
                self._threads[pid] = [_unconfirmed(each, works) for each in self._threads[pid]]


async def activities(system: ProcessServices, pids: Collection[int]) -> dict[int, Activity]:
    """Sample the processes at the same time. One that has ended is left out."""
    found = await asyncio.gather(*map(system.activity, pids), return_exceptions=True)
    for each in found:
        if isinstance(each, BaseException) and not isinstance(each, InvivoError | OSError):
            raise each
    return {pid: x for pid, x in zip(pids, found, strict=True) if isinstance(x, Activity)}


def _is_for_the_system(thread: Thread) -> bool:
    return thread.wait is not None and thread.wait.kind in _FOUND_BY_THE_SYSTEM


def _is_unchanged(thread: Thread, activity: Activity | None) -> bool:
    if activity is None or not activity.is_still:
        return False
    now = activity.waits.get(thread.id)
    if thread.wait and thread.wait.kind is WaitKind.LOCK and thread.wait.processes:
        # It may have got the lock since, and be asleep with it.
        return thread.id in activity.on_a_lock and not (now and now.has_timeout)
    if now is None or thread.wait is None or not _is_for_the_system(thread):
        return True
    return (now.kind, now.descriptors) == (thread.wait.kind, thread.wait.descriptors)


def _unconfirmed(thread: Thread, works: bool) -> Thread:
    if thread.wait is None or not thread.wait.processes:
        return thread
    processes = () if works else thread.wait.processes
    return replace(thread, wait=replace(thread.wait, is_open=True, processes=processes))
