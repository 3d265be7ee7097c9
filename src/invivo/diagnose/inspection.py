"""Reads a target for `inspect`, with the other processes that it waits for."""

from dataclasses import replace

from invivo.diagnose.hangs import deadlock_in, within_limit
from invivo.targets.api.model import Stacks, TargetInfo
from invivo.targets.api.protocols import Scope, Threaded
from invivo.targets.common.processes import is_below
from invivo.targets.common.wait_chains import WaitChains
from invivo.targets.common.wait_graph import WaitGraph
from invivo.targets.manager import Targets

DEPTH = 128


async def with_waits(targets: Targets, info: TargetInfo, stacks: Stacks, scope: Scope) -> Stacks:
    """Follow the waits of `stacks` and look for a deadlock. The caller must not hold the target."""
    if stacks.failure or not stacks.threads:
        return stacks
    threads, notes = list(stacks.threads), stacks.notes
    if "process" in info.kind and info.address.isdecimal() and info.state != "stopped":
        root = stacks.pid or int(info.address)

        async def read(pid: int) -> Stacks:
            async with targets.use_once(pid, Threaded) as other:
                return await other.stacks(scope_for(pid, root, scope), DEPTH)

        chains = WaitChains(targets.process_services, read)
        await chains.add(root, threads)
        await chains.follow(root)
        threads, notes = chains.threads, tuple(dict.fromkeys((*notes, *chains.notes)))
    listed = within_limit(threads, WaitGraph(threads).explain().members)
    return replace(stacks, threads=listed, failure=deadlock_in(listed), notes=notes)


def scope_for(pid: int, root: int, scope: Scope) -> Scope:
    """Of the other processes, only descendants of the one that was named may be disturbed."""
    return scope if is_below(root, pid) else Scope(may_pause=False, with_values=True)
