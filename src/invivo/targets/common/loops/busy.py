"""Which threads are busy. Every look asks that, so the rest of the package is imported later."""

from collections.abc import Sequence

from invivo.targets.api.model import Thread, Usage

# On a loaded machine a busy thread gets little time, but it is not seen to wait.
_BUSY_PERCENT, _AWAKE_PERCENT = 20, 3


def busy_threads(threads: Sequence[Thread], usage: Usage | None) -> list[Thread]:
    """Those of one process that are busy, the likeliest to be the user's problem first."""

    def percent(thread: Thread) -> float:
        """A task's own load is not known. It is busy if it can run and its process is busy."""
        if thread.cpu_percent is not None:
            return thread.cpu_percent
        return 0 if _waits(thread) else usage.cpu_percent if usage else _AWAKE_PERCENT

    def rank(thread: Thread) -> tuple[bool, bool, int, bool]:
        load = round(percent(thread) / 25)
        return not thread.has_user_code, bool(thread.wait), -load, thread.kind == "thread"

    living = (each for each in threads if each.frames and not each.died_of)
    busy = (x for x in living if percent(x) >= (_BUSY_PERCENT if _waits(x) else _AWAKE_PERCENT))
    return sorted(busy, key=rank)


def is_alone(thread: Thread, busy: Sequence[Thread]) -> bool:
    """Whether no other is busy with something else. A task's thread is in the same code."""
    own = {each.function for each in thread.user_frames}
    others = (each for each in busy if each.has_user_code and each.kind == thread.kind)
    return all(each.user_frames[0].function in own for each in others)


def has_run(thread: Thread) -> bool:
    return not _waits(thread) if thread.cpu_percent is None else thread.cpu_percent > 0


def _waits(thread: Thread) -> bool:
    """A task that yields in its loop is busy too, though it is mostly seen between its turns."""
    wait = thread.wait
    return wait is not None and not (wait.has_timeout and wait.what == "its turn to run")
