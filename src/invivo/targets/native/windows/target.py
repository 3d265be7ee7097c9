"""A Windows process or minidump as a target: the PDB reader, with waits and exceptions."""

import dataclasses

from invivo.targets.api.model import Stacks
from invivo.targets.api.protocols import Scope
from invivo.targets.common.selection import choose_thread
from invivo.targets.common.wait_graph import worth_values
from invivo.targets.native.symbols.failures import STORED_VALUES
from invivo.targets.native.symbols.pdb.target import PdbTarget
from invivo.targets.native.windows import faults
from invivo.targets.native.windows.locks import unwind_thread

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
        unwound = [unwind_thread(unwinder, each, depth) for each in states]
        threads = [dataclasses.replace(x, cpu_percent=load.get(x.id)) for x, _frames in unwound]
        failure = None
        if snapshot.raised and scope.thread is None and threads:
            failure = faults.explain(unwinder, snapshot.raised, threads, unwound[0][1])
            threads = list(failure.threads)
        elif scope.with_values:
            wanted = worth_values(threads)
            for at, (each, (_thread, frames)) in enumerate(zip(threads, unwound, strict=True)):
                if each.id in wanted and each.has_user_code:
                    own = each.user_frames[:_FRAMES_WITH_VALUES]
                    threads[at] = unwinder.with_variables(each, frames, own, STORED_VALUES)
        return Stacks(tuple(threads), failure, usage, snapshot.stopped_ms, unwinder.notes)
