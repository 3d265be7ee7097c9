"""At a run's timeout: reads the process that is to blame, and those that wait with it."""

import dataclasses
from collections.abc import Awaitable, Callable, Sequence

from invivo.core.errors import Code, InvivoError
from invivo.core.text import printable
from invivo.targets.api.model import Failure, FailureKind, Stacks
from invivo.targets.api.platform import Activity, RuntimeHooks
from invivo.targets.common.processes import ancestors_below, is_installed
from invivo.targets.common.wait_chains import MAX_PROCESSES, WaitChains, activities
from invivo.targets.native.events import Hang

# A relay of ours can stand between a test runner and its caller.
_OUR_RELAY = "from invivo.engines."


def bare_failure(hang: Hang) -> Failure:
    return Failure(FailureKind.HANG, hang.summary, hang.identity, pid=hang.pid)


class HungProcesses:
    """The processes of a run that has hung. `read_native` suspends one, and reads its threads."""

    def __init__(
        self,
        hangs: Sequence[Hang],
        hooks: RuntimeHooks,
        read_native: Callable[[Hang], Awaitable[Stacks]],
    ) -> None:
        self.suspect = max(reversed(hangs), key=lambda each: each.rank)
        self._by_pid = {each.pid: each for each in sorted(hangs, key=lambda each: each.rank)}
        self._hooks = hooks
        self._read_native = read_native
        self._before: dict[int, Activity] = {}

    async def sample(self) -> None:
        """Call it before any is suspended, since that can make the others wait."""
        if len(self._by_pid) <= 8 * MAX_PROCESSES:
            self._before = await activities(self._hooks.system, self._by_pid)

    async def with_others(self, failure: Failure, root: int) -> tuple[Failure, Sequence[str]]:
        """Add the processes that the suspect waits for, and the user's own that waits for it."""
        if not failure.threads:
            return failure, ()
        pid = self.suspect.pid
        chains = WaitChains(self._hooks.system, self._read, self._before)
        await chains.add(pid, failure.threads)
        top = next(filter(self._is_users, reversed(ancestors_below(root, pid))), None)
        if top and await chains.add_waiter(top):
            await chains.follow(top)
            failure = dataclasses.replace(failure, root_pid=top)
        await chains.follow(pid)
        threads = chains.threads
        if failure.root_pid:
            command = tuple(map(printable, self._hooks.system.program(pid).command))
            threads = [dataclasses.replace(x, command=x.command or command) for x in threads]
        return dataclasses.replace(failure, threads=tuple(threads)), [*chains.notes]

    def _is_users(self, pid: int) -> bool:
        if pid not in self._by_pid:
            return False
        program = self._hooks.system.program(pid)
        if any(_OUR_RELAY in each for each in program.command):
            return False
        is_built_here = program.has_debug_info and not is_installed(program.path)
        return is_built_here or self._hooks.has_runtime_in(pid)

    async def _read(self, pid: int) -> Stacks:
        if (hang := self._by_pid.get(pid)) is None:
            raise InvivoError(Code.NOT_FOUND, "it is no part of the run", "`inspect` it")
        await self._hooks.capture_stacks(pid, hung=True)
        failure, notes = self._hooks.with_stacks(bare_failure(hang), ())
        if failure.threads:
            return Stacks(failure.threads, notes=tuple(notes))
        return await self._read_native(hang)
