"""At a timeout: which thread to look at, and whether it is busy, blocked or waiting for input."""

from typing import NamedTuple

from invivo.targets.api.model import Thread, WaitKind
from invivo.targets.common.processes import is_installed
from invivo.targets.native.windows.live.member import Debuggee

_BUSY_PERCENT = 20
_DEPTH = 24
_READS_INPUT = ("getchar", "_getch", "gets", "scanf", "ReadConsole", "stdio_sync_filebuf")


class Hang(NamedTuple):
    rank: float
    tid: int
    identity: str
    summary: str


def worst_thread(member: Debuggee, load: dict[int, float]) -> Hang | None:
    """Of a process that is held. The main thread wins ties."""
    snapshot = member.image.snapshot(None, False)
    unwinder = member.reader.unwinder(snapshot)
    threads = [member.reader.thread(unwinder, each, _DEPTH)[0] for each in snapshot.threads]
    # A wrapper waits for its child.
    bonus = 0.5 * (not is_installed(member.image.program.path))
    hangs = [_classify(each, load.get(each.id, 0)) for each in threads if each.frames]
    return max((x._replace(rank=x.rank + bonus) for x in hangs), key=lambda x: x.rank, default=None)


def _classify(thread: Thread, percent: float) -> Hang:
    wait, top = thread.wait, thread.frames[0]
    # On a loaded machine a busy thread gets little time, but it is in no system call.
    if percent >= _BUSY_PERCENT or (
        wait is None and top.module.lower() not in ("ntdll.dll", "win32u.dll")
    ):
        return Hang(100 + percent, thread.id, "busy", f"busy, using {percent:.0f}% of a core")
    if wait is None:
        return Hang(1, thread.id, "blocked", "blocked")
    if "Read" in wait.what and any(
        x in each.function for each in thread.frames for x in _READS_INPUT
    ):
        return Hang(5, thread.id, "input", "waiting for input on stdin")
    if wait.kind is WaitKind.LOCK:
        return Hang(3, thread.id, "blocked", "blocked on a lock")
    is_own = any(not each.library for each in thread.frames)
    return Hang(1 + is_own, thread.id, "blocked", f"blocked in {wait.what}")
