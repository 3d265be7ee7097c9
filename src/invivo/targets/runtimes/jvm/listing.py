"""Decodes the JDI helper's list of threads. `Snapshot.java` has its fields."""

from invivo.targets.api.model import Frame, Thread, Wait, WaitKind
from invivo.targets.api.platform import Activity
from invivo.targets.runtimes.base.decoding import Data, Decoder
from invivo.targets.runtimes.jvm.blocking import VIRTUAL, Blocked, JavaThread, On, blocked_in
from invivo.targets.runtimes.jvm.waits import AT_EXIT

_Stack = tuple[tuple[Frame, ...], tuple[str, ...]]
_ON_FILES = (On.READ, On.WRITE, On.FILE_LOCK, On.CONNECTION)


def threads_of(found: Data, decoder: Decoder, activity: Activity | None) -> list[JavaThread]:
    """JDI cannot tell a call that blocks from one that runs, but the system's `activity` can."""
    stacks = [(decoder.frames(each), tuple(map(_call, each))) for each in found["stacks"]]
    threads = [_thread(each, stacks[each["stack"]]) for each in found["threads"]]
    if activity and activity.marks:
        by_file = {(y, x.kind.name): x for x in activity.waits.values() for y in x.descriptors}
        for thread, data in zip(threads, found["threads"], strict=True):
            if is_in_a_call(data) and thread.on:
                thread.system = by_file.get((data["descriptors"][0], thread.on.name))
                thread.blocked = thread.blocked if thread.system else None
    return threads


def is_in_a_call(thread: Data) -> bool:
    """Whether it is in a system call on a file."""
    return "descriptors" in thread and "is_native" in thread


def _call(frame: Data) -> str:
    return f"{frame['module']}.{frame['function'].rpartition('.')[2]}"


def _thread(data: Data, stack: _Stack) -> JavaThread:
    frames, calls = stack
    kind = VIRTUAL if data.get("is_virtual") else "thread"
    node = Thread(data["id"], data["name"], frames, goes_deeper="goes_deeper" in data, kind=kind)
    thread = JavaThread(
        node,
        calls,
        _blocked(data, calls),
        data.get("is_daemon", True),
        data.get("pool", ""),
        data.get("blocker", ""),
        data.get("blocker_class", ""),
        data.get("field", ""),
        tuple(data["owners"]) if "owners" in data else None,
        data.get("is_open", False),
        data.get("inferred", ""),
        data.get("held_at"),
        data.get("is_queued", False),
        data.get("ended_owner"),
    )
    descriptors, processes = tuple(data.get("descriptors", ())), tuple(data.get("processes", ()))
    if thread.on in _ON_FILES and data["state"] == "RUNNABLE" and "is_native" not in data:
        thread.blocked = None
    elif thread.blocked and (descriptors or processes):
        thread.system = Wait(WaitKind.OTHER, "", processes=processes, descriptors=descriptors)
    return thread


def _blocked(data: Data, calls: tuple[str, ...]) -> Blocked | None:
    if data["name"] == AT_EXIT and not calls:
        return Blocked(On.EXIT)
    if "needs" in data:
        return Blocked(On.CLASS if data["needs"] == "class" else On.CARRIER)
    blocked = blocked_in(calls, data["state"], data.get("blocker_class", ""))
    return blocked._replace(is_timed=True) if blocked and "is_timed" in data else blocked
