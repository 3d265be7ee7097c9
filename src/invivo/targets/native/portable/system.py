"""What psutil can tell of a process."""

import asyncio
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

import psutil

from invivo.core.errors import Code, InvivoError
from invivo.engines.proc_status import has_signal, status_fields
from invivo.formats.sections import sections_of
from invivo.targets.api.model import Usage
from invivo.targets.api.platform import Activity, Program

T = TypeVar("T")

_SAMPLE_S = 0.1


class PortableProcessServices:
    """`held` has the processes that wait before their exec, as the programs that they will be."""

    def __init__(self) -> None:
        self.held: dict[int, Program] = {}

    def program(self, pid: int) -> Program:
        if pid in self.held:
            return self.held[pid]
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                path, command = ask(process.exe, ""), command_of(process)
                cwd, env = ask(process.cwd, "/"), ask(process.environ, dict[str, str]())
                sections = frozenset(sections_of(path))
                return Program(pid, path, command, cwd, env, _start_time(process), sections)
        return Program(pid, "", (), "/", {}, 0)

    async def activity(self, pid: int) -> Activity:
        """What a thread waits for is not known, so one that did not run may be on a lock."""
        try:
            process = psutil.Process(pid)
        except psutil.Error:
            return Activity(Usage(0, 0), {})
        before, switches = _thread_seconds(process), ask(process.num_ctx_switches, None)
        (percent,) = await cpu_percents([process], _SAMPLE_S)
        after = _thread_seconds(process)
        used = {tid: after[tid] - seconds for tid, seconds in before.items() if tid in after}
        load = {tid: round(100 * min(each / _SAMPLE_S, 1), 1) for tid, each in used.items()}
        idle = frozenset(tid for tid, each in used.items() if not each)
        usage = Usage(round(percent, 1), ask(lambda: process.memory_info().rss, 0))
        has_slept = switches is not None and switches == ask(process.num_ctx_switches, None)
        is_still = has_slept and not percent and before == after
        return Activity(usage, load, on_a_lock=idle, marks=before, is_still=is_still)

    def thread_id(self, pid: int, pthread: int) -> int | None:
        return None

    def handles_signal(self, pid: int, number: int) -> bool | None:
        """Only Linux tells."""
        fields = status_fields(pid)
        return has_signal(fields, number, "SigCgt") if "SigCgt" in fields else None

    def stop_before(self, pid: int, functions: Mapping[str, Sequence[int]]) -> None:
        return None

    async def run_script(self, pid: int, script: str, functions: Mapping[str, str]) -> None:
        raise InvivoError(
            Code.UNSUPPORTED,
            "on this system, invivo cannot load its agent into a process that is running",
            "Use `launch`, or start it with `python -m debugpy --listen PORT` and attach to dap://",
        )


async def cpu_percents(processes: Sequence[psutil.Process], seconds: float) -> list[float]:
    """The percentage of one core that each process uses meanwhile."""
    before, began = [_cpu_seconds(each) for each in processes], time.monotonic()
    await asyncio.sleep(seconds)
    used = (_cpu_seconds(each) - then for each, then in zip(processes, before, strict=True))
    return [100 * max(each, 0) / (time.monotonic() - began) for each in used]


def command_of(process: psutil.Process) -> tuple[str, ...]:
    return ask(lambda: tuple(process.cmdline()), tuple[str, ...]())


def ask(fact: Callable[[], T], default: T) -> T:
    """A process can end at any time, and each system keeps different facts to itself."""
    with suppress(psutil.Error, OSError):
        return fact()
    return default


def _start_time(process: psutil.Process) -> float:
    if sys.platform != "linux":
        return process.create_time()
    # psutil counts from the time of the boot in whole seconds, which makes sources look newer.
    booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    return process.create_time() - psutil.boot_time() + booted


def _cpu_seconds(process: psutil.Process) -> float:
    return ask(lambda: sum(process.cpu_times()[:2]), 0.0)


def _thread_seconds(process: psutil.Process) -> dict[int, float]:
    with suppress(psutil.Error, OSError):
        return {each.id: each.user_time + each.system_time for each in process.threads()}
    return {}
