"""The threads and tasks that an agent reports, with what the system knows of their waits."""

import dataclasses

from invivo.engines.channel import Channel
from invivo.targets.api.model import Stacks
from invivo.targets.api.platform import ProcessServices
from invivo.targets.api.protocols import Scope
from invivo.targets.common.selection import choose_thread
from invivo.targets.runtimes.base.decoding import IN_A_REPORT, Decoder
from invivo.targets.runtimes.python import waits


async def read_stacks(
    channel: Channel, decoder: Decoder, system: ProcessServices, pid: int, scope: Scope, depth: int
) -> Stacks:
    parked: set[int] = set()

    async def read() -> tuple[Stacks, None]:
        limits = vars(IN_A_REPORT) if scope.with_values else None
        found = await channel.ask(
            "stacks", thread=scope.thread, depth=depth, limits=limits, may_pause=scope.may_pause
        )
        parked.update(each["id"] for each in found["threads"] if each["parked"])
        return Stacks(tuple(map(decoder.thread, found["threads"]))), None

    stacks = await waits.with_waits(read, system, pid)
    threads = [
        dataclasses.replace(x, wait=None, cpu_percent=None) if x.id in parked else x
        for x in stacks.threads
    ]
    if scope.thread is not None:
        threads = [choose_thread(threads, scope.thread)]
    return dataclasses.replace(stacks, threads=tuple(threads))
