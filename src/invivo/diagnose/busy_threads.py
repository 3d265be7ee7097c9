"""For `inspect`: samples the busy thread of a process, or one that the process waits for."""

from contextlib import suppress
from dataclasses import replace

from invivo.core.errors import InvivoError
from invivo.diagnose.inspection import scope_for
from invivo.targets.api.model import Stacks, TargetInfo, Thread
from invivo.targets.api.protocols import Scope, Threaded
from invivo.targets.common.loops.busy import busy_threads, is_alone
from invivo.targets.common.wait_chains import activities
from invivo.targets.common.wait_graph import WaitGraph
from invivo.targets.manager import Targets


async def with_loop(
    targets: Targets, info: TargetInfo, stacks: Stacks, scope: Scope, runtime: str | None
) -> Stacks:
    """Give the busy thread its loop. The caller must not hold the target."""
    is_running = "process" in info.kind and info.state not in ("stopped", "exited")
    if stacks.failure or not is_running or not (busy := _busy(stacks)):
        return stacks
    thread, root = busy[0], stacks.pid or stacks.threads[0].pid
    pid = thread.pid or root or 0
    if root and pid != root:
        opening, scope = targets.use_once(pid, Threaded), scope_for(pid, root, scope)
    else:
        opening = targets.use(info.address, Threaded, runtime)
    is_measured = thread.cpu_percent is not None or (stacks.usage and pid == root)
    if not (is_measured or await _has_load(targets, pid, thread, stacks)):
        return stacks
    from invivo.targets.common.loops import sampling

    sampled = Stacks(())
    with suppress(InvivoError):
        async with opening as target:
            scope, alone = replace(scope, thread=thread.id), is_alone(thread, busy)
            sampled = await sampling.sample(target, pid, scope, thread, alone)
    loop = sampled.threads[0].loop if sampled.threads else None
    stops = [each for each in (stacks.stopped_ms, sampled.stopped_ms) if each is not None]
    return replace(
        stacks,
        threads=tuple(replace(x, loop=loop) if x is thread else x for x in stacks.threads),
        stopped_ms=round(sum(stops), 2) if stops else None,
        notes=tuple(dict.fromkeys((*stacks.notes, *sampled.notes))),
    )


async def _has_load(targets: Targets, pid: int, thread: Thread, stacks: Stacks) -> bool:
    """A debug adapter tells no load, and may tell no waits either."""
    if not pid:
        return any(each.wait for each in stacks.threads)
    activity = (await activities(targets.process_services, [pid])).get(pid)
    return activity is not None and bool(busy_threads([thread], activity.usage))


def _busy(stacks: Stacks) -> list[Thread]:
    """Those at the end of a chain come first. In other processes, only they count."""
    if not stacks.threads:
        return []
    root = stacks.threads[0].pid
    own = busy_threads([x for x in stacks.threads if x.pid == root], stacks.usage)
    others = busy_threads([x for x in stacks.threads if x.pid != root], None)
    if not (own or others):
        return []
    causes = {id(each) for each in WaitGraph(stacks.threads).explain().causes}
    awaited = {each.pid for each in stacks.threads if id(each) in causes}
    busy = [*own, *(each for each in others if each.pid in awaited)]
    return sorted(busy, key=lambda each: not (id(each) in causes and each.has_user_code))
