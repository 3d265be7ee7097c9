"""At a run's timeout: samples a busy thread, before its process is suspended for good."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace

from invivo.core.errors import InvivoError
from invivo.targets.api.model import Failure, LoopKind, Stacks
from invivo.targets.api.platform import RuntimeHooks
from invivo.targets.api.protocols import Scope
from invivo.targets.native.events import Hang
from invivo.targets.native.image import translating_os_errors
from invivo.targets.native.port import ProcessRunner, ReadsRunning

_NOTHING = Stacks(())


async def sample_hang(
    hang: Hang,
    hangs: Sequence[Hang],
    runner: ProcessRunner,
    hooks: RuntimeHooks,
    has_machine_code: bool,
) -> Stacks:
    """The thread with its loop, if one was found. Its runtime's stacks have been captured."""
    from invivo.targets.common.loops import sampling

    port = runner if isinstance(runner, ReadsRunning) else None
    is_alone = sum(each.identity == hang.identity for each in hangs) == 1
    found = _NOTHING
    with suppress(InvivoError), translating_os_errors():
        async with port.running(hang) if port else nullcontext():
            in_runtime = await hooks.sample_loop(hang.pid, hang.tid)
            found = in_runtime or _NOTHING
            loop = found.threads[0].loop if found.threads else None
            # A call that does not return may be in an extension of the user's.
            if port and has_machine_code and (in_runtime is None or (loop and loop.call)):
                target = await port.read_running(hang)
                native = await sampling.sample(target, hang.pid, Scope(hang.tid), None, is_alone)
                found = native if in_runtime is None or _is_users_loop(native) else found
    if not hooks.system.program(hang.pid).path:
        return replace(found, notes=("the busy process ended by itself soon after the timeout",))
    return found


def with_loop(hang: Failure, sampled: Stacks) -> Failure:
    """Put the sampled thread first. If its process has ended since, the sample is all there is."""
    if not sampled.threads:
        return hang
    busy = sampled.threads[0]
    same = next((each for each in hang.threads if each.id == busy.id), None)
    if same is None:
        return hang if hang.threads else replace(hang, threads=(busy,))
    others = (each for each in hang.threads if each is not same)
    return replace(hang, threads=(replace(same, loop=busy.loop), *others))


def _is_users_loop(sampled: Stacks) -> bool:
    loops = (each.loop for each in sampled.threads if each.loop)
    return any(each.kind is LoopKind.STATEMENT and not each.frame.library for each in loops)
