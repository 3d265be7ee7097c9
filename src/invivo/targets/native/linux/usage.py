"""How busy threads are right now."""

import asyncio
import time
from collections.abc import Sequence

from invivo.targets.api.model import Usage
from invivo.targets.native.linux import procfs

_SAMPLE_S = 0.1


async def measure(pids: Sequence[int]) -> dict[int, float]:
    """The percentage of one core that each of their threads uses."""
    before = {
        tid: (procfs.cpu_seconds(tid), time.monotonic())
        for pid in pids
        for tid in procfs.threads(pid)
    }
    await asyncio.sleep(_SAMPLE_S)
    shares = {
        tid: (procfs.cpu_seconds(tid) - used) / (time.monotonic() - then)
        for tid, (used, then) in before.items()
    }
    return {tid: round(100 * min(max(share, 0), 1), 1) for tid, share in shares.items()}


def total(pid: int, load: dict[int, float]) -> Usage:
    sizes = (procfs.status_fields(tid).get("VmRSS") for tid in procfs.threads(pid))
    kilobytes = next(filter(None, sizes), "0").split()[0]
    return Usage(round(sum(load.values()), 1), int(kilobytes) << 10)
