"""Facts about threads from /proc. A thread can vanish at any moment, which is no error here."""

import asyncio
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress

from invivo.core.errors import Code, InvivoError
from invivo.core.text import decode
from invivo.engines.proc_status import status_fields as status_fields
from invivo.formats.x86_64 import SYSCALL_ARGUMENTS, Registers
from invivo.targets.api.model import Usage

STATES = {"T": "stopped by a signal", "t": "stopped by a debugger", "Z": "exited", "X": "exited"}
_SAMPLE_S = 0.1
_LONGEST_EPOLL_LINE = 128
_PF_EXITING = 0x4
_PF_KTHREAD = 0x200000


def read(tid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{tid}/task/{tid}/{name}", "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def stat(tid: int) -> list[str]:
    """The fields of its `stat` file, from the state on."""
    return read(tid, "stat").rpartition(b") ")[2].decode().split()


def state(tid: int) -> str:
    return (stat(tid) or ["X"])[0]


def is_alive(tid: int) -> bool:
    """False from the start of its exit: it loses its memory well before it is a zombie."""
    fields = stat(tid)
    return bool(fields) and fields[0] not in "ZX" and not int(fields[6]) & _PF_EXITING


def exited_error(pid: int) -> InvivoError:
    what = f"process {pid} has exited"
    return InvivoError(Code.NOT_FOUND, what, "`run` explains how a program ends")


def is_kernel_thread(tid: int) -> bool:
    return any(int(flags) & _PF_KTHREAD for flags in stat(tid)[6:7])


def start_time(pid: int) -> int | None:
    fields = stat(pid)
    return int(fields[19]) if fields else None


def cpu_seconds(tid: int) -> float:
    if fields := read(tid, "schedstat").split():
        return int(fields[0]) / 1e9
    return sum(map(int, stat(tid)[11:13])) / os.sysconf("SC_CLK_TCK")


def switches(tid: int) -> list[str]:
    """Its counts of context switches, which change whenever it has run and blocked again."""
    return [value for name, value in status_fields(tid).items() if name.endswith("ctxt_switches")]


def name(tid: int) -> str:
    return decode(read(tid, "comm").removesuffix(b"\n"))


def threads(pid: int) -> list[int]:
    """The ids of its threads, the main one first."""
    with suppress(OSError):
        return sorted(map(int, os.listdir(f"/proc/{pid}/task")), key=lambda tid: (tid != pid, tid))
    return []


def outer_ids(tids: list[int]) -> dict[int, int]:
    """Our ids for these threads, by those that their own pid namespace gives them."""
    found: dict[int, int] = {}
    for tid in tids:
        ids = status_fields(tid).get("NSpid", "").split()
        if len(ids) == 1:
            return {each: each for each in tids}
        found.update({int(inner): tid for inner in ids[-1:]})
    return found


def blocked_registers(tid: int) -> Registers:
    """The registers that /proc shows of a blocked thread. A running one has none."""
    fields = read(tid, "syscall").split()
    if len(fields) < 3:
        return {}
    number, *arguments, sp, pc = (int(each, 0) for each in fields)
    registers = {"rsp": sp, "rip": pc, **dict(zip(SYSCALL_ARGUMENTS, arguments, strict=False))}
    return registers if number < 0 else {**registers, "orig_rax": number}


def descriptor_target(tid: int, descriptor: int) -> str:
    with suppress(OSError):
        return os.readlink(f"/proc/{tid}/fd/{descriptor}")
    return ""


def descriptor_info(tid: int, descriptor: int, size: int = -1) -> str:
    with suppress(OSError), open(f"/proc/{tid}/fdinfo/{descriptor}", errors="replace") as file:
        return file.read(size)
    return ""


def epoll_entries(tid: int, descriptor: int, most: int) -> list[tuple[int, int]]:
    """The descriptors that an epoll instance watches, each with its events."""
    info = descriptor_info(tid, descriptor, _LONGEST_EPOLL_LINE * (most + 2))
    found = re.findall(r"^tfd: *(\d+) events: *(\w+) ", info, re.MULTILINE)
    return [(int(each), int(events, 16)) for each, events in found[:most]]


def process_of_pidfd(tid: int, descriptor: int) -> int | None:
    found = re.search(r"^Pid:\s*([1-9]\d*)", descriptor_info(tid, descriptor), re.MULTILINE)
    return int(found[1]) if found else None


def all_pids() -> list[int]:
    return [int(each) for each in os.listdir("/proc") if each.isdecimal()]


def outer_child(tid: int, child: int) -> int | None:
    """Our id for the child that this thread's pid namespace knows as `child`."""
    fields = status_fields(tid)
    depth = len(fields.get("NSpid", "").split()) - 1
    if depth <= 0:
        return child
    for pid in all_pids():
        is_a_child = stat(pid)[1:2] == [fields["Tgid"]]
        if is_a_child and status_fields(pid).get("NSpid", "").split()[depth:][:1] == [str(child)]:
            return pid
    return None


def words(tid: int, name: str) -> list[bytes]:
    return read(tid, name).removesuffix(b"\0").split(b"\0")


def command(tid: int) -> tuple[str, ...]:
    return tuple(map(decode, words(tid, "cmdline")))


def executable(pid: int) -> str:
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/exe")
    return ""


def is_unconfined(pid: int) -> bool:
    """Whether it has our rights and sees what we see, and so is in no sandbox."""
    ours, theirs = (status_fields(each) for each in (os.getpid(), pid))
    fields = "Uid", "Gid", "CapEff", "NoNewPrivs", "Seccomp_filters"
    try:
        return all(ours.get(each) == theirs.get(each) for each in fields) and all(
            os.path.samefile(f"/proc/self/{each}", f"/proc/{pid}/{each}")
            for each in ("root", "ns/mnt", "ns/net", "ns/pid", "ns/user")
        )
    except OSError:
        return False


async def measure_load(pids: Sequence[int]) -> dict[int, float]:
    """The percentage of one core that each of their threads uses."""
    before = {tid: (cpu_seconds(tid), time.monotonic()) for pid in pids for tid in threads(pid)}
    await asyncio.sleep(_SAMPLE_S)
    shares = {
        tid: (cpu_seconds(tid) - used) / (time.monotonic() - then)
        for tid, (used, then) in before.items()
    }
    return {tid: round(100 * min(max(share, 0), 1), 1) for tid, share in shares.items()}


def usage(pid: int, load: dict[int, float]) -> Usage:
    sizes = (status_fields(tid).get("VmRSS") for tid in threads(pid))
    kilobytes = next(filter(None, sizes), "0").split()[0]
    return Usage(round(sum(load.values()), 1), int(kilobytes) << 10)
