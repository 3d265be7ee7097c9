"""At a timeout: which thread to look at, and whether it is busy, blocked or waiting for input."""

from invivo.targets.api.model import Thread, WaitKind
from invivo.targets.common.processes import is_installed
from invivo.targets.native.events import Hang
from invivo.targets.native.windows.live.traced_process import TracedProcess
from invivo.targets.native.windows.system_calls import name_of_call
from invivo.targets.native.windows.waits import unwind_thread

_BUSY_PERCENT = 20
_DEPTH = 24
_READS_INPUT = ("getchar", "_getch", "gets", "scanf", "ReadConsole", "stdio_sync_filebuf")


def classify_threads(traced: TracedProcess, load: dict[int, float]) -> list[Hang]:
    """Classify a suspended process's threads, the main one last, to win ties. It blocks."""
    snapshot = traced.image.snapshot(None, False)
    unwinder = traced.reader.unwinder(snapshot)
    threads = [unwind_thread(unwinder, each, _DEPTH)[0] for each in snapshot.threads]
    own = [each for each in threads if each.frames and not _is_fridas(each)]
    hangs = [_classify(traced.pid, x, load.get(x.id, 0)) for x in reversed(own)]
    if is_installed(traced.image.program.path):
        # It is probably a wrapper, which waits for its child.
        return [each._replace(rank=each.rank - 0.5) for each in hangs]
    return hangs


def _is_fridas(thread: Thread) -> bool:
    has_its_code = any(each.module.startswith("frida-") for each in thread.frames)
    return has_its_code and not thread.user_frames


def _classify(pid: int, thread: Thread, percent: float) -> Hang:
    wait, top = thread.wait, thread.frames[0]
    # On a loaded machine a busy thread gets little time, but it is in no system call.
    is_in_a_call = wait is not None or top.module.lower() in ("ntdll.dll", "win32u.dll")
    if percent >= _BUSY_PERCENT or not is_in_a_call:
        return Hang.busy(pid, thread.id, percent)
    if wait is None:
        return Hang(1, pid, thread.id, "blocked", "blocked")
    reads_input = any(x in each.function for each in thread.frames for x in _READS_INPUT)
    if reads_input and "Read" in name_of_call(thread):
        return Hang.reading_input(pid, thread.id)
    if wait.kind is WaitKind.LOCK:
        return Hang(3, pid, thread.id, "blocked", "blocked on a lock")
    is_own = any(not each.library for each in thread.frames)
    rank = 2 if is_own and wait.kind is not WaitKind.CHILD else 1
    return Hang(rank, pid, thread.id, "blocked", f"blocked in {name_of_call(thread)}")
