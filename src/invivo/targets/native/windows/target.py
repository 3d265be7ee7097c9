"""A Windows process or minidump as a target: the PDB reader, with waits and exceptions."""

from collections.abc import Sequence
from dataclasses import replace

from invivo.targets.api.model import Stacks, Thread
from invivo.targets.api.protocols import Scope
from invivo.targets.common.selection import choose_thread
from invivo.targets.common.wait_graph import WaitGraph, worth_values
from invivo.targets.native.symbols.failures import STORED_VALUES
from invivo.targets.native.symbols.pdb.target import PdbTarget
from invivo.targets.native.windows import faults
from invivo.targets.native.windows.waits import unwind_threads

_FRAMES_WITH_VALUES = 3

_FRAMES_WITH_VALUES = 3


class WindowsTarget(PdbTarget):
    """A `PdbTarget` with threads. Its reader needs the port's `StackWalk`."""

    async def stacks(self, scope: Scope, depth: int) -> Stacks:
        return await self._checked(lambda: self._stacks(scope, depth))

    def _stacks(self, scope: Scope, depth: int) -> Stacks:
        usage, load = self.reader.image.load()
        snapshot = self.reader.image.snapshot(None, scope.may_pause)
        unwinder, states = self.reader.unwinder(snapshot), snapshot.threads
        if scope.thread is not None:
            states = [choose_thread(states, scope.thread)]
        unwound = unwind_threads(unwinder, states, depth)
        threads = [replace(each, cpu_percent=load.get(each.id)) for each, _frames in unwound]
        if self.reader.image.running:
            threads = self._confirmed(threads, depth)
        failure = None
        if snapshot.raised and scope.thread is None and threads:
            failure = faults.explain(unwinder, snapshot.raised, threads, unwound[0][1])
            threads = list(failure.threads)
        elif scope.with_values:
            wanted = worth_values(threads)
            for at, each in enumerate(threads):
                if each.id in wanted and each.has_user_code:
                    own = each.user_frames[:_FRAMES_WITH_VALUES]
                    threads[at] = unwinder.with_variables(each, unwound[at][1], own, STORED_VALUES)
        return Stacks(tuple(threads), failure, usage, snapshot.stopped_ms, unwinder.notes)

    def _confirmed(self, threads: Sequence[Thread], depth: int) -> list[Thread]:
        """Threads and locks are read one by one, so a cycle counts only if it lasts."""
        members = {each.id: each for ring in WaitGraph(threads).deadlocks() for each in ring}
        if not members:
            return list(threads)
        _usage, load = self.reader.image.load()
        snapshot = self.reader.image.snapshot(None, False)
        states = [each for each in snapshot.threads if each.id in members]
        later = {x.id: x for x, _ in unwind_threads(self.reader.unwinder(snapshot), states, depth)}

        def confirmed(thread: Thread) -> Thread:
            if thread.wait is None or thread.id not in members:
                return thread
            now = later.get(thread.id)
            is_same = now and (now.frames, now.wait) == (thread.frames, thread.wait)
            is_still = is_same and not load.get(thread.id)
            return thread if is_still else replace(thread, wait=thread.wait.with_owners(()))

        return list(map(confirmed, threads))
