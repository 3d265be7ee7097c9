"""Parses the output of `jcmd PID Thread.print -l`, and the JSON of `Thread.dump_to_file`."""

import functools
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from invivo.formats.crash_output import PrintedFrame
from invivo.formats.tracebacks import java_frame

_TITLE = re.compile(r'"(.*)" #(\d{1,18}) (?:\[(\d{1,9})\] )?(.*)')
_NATIVE_ID = re.compile(r" nid=(0x[0-9a-f]{1,8}|\d{1,9}) ")
_HANDLE = re.compile(r" tid=(0x[0-9a-f]{1,16}) ")
_STATE = re.compile(r"\s+java\.lang\.Thread\.State: (\w+).*")
_LOCK = re.compile(r"\s+- (.*?) *<(0x[0-9a-f]{1,16})> \(a ([^ )]+)(?: for ([^ )]+))?.*")
_CLASS = re.compile(r"\s+- waiting on the Class initialization monitor for (\S+)")
_VIRTUAL = re.compile(r"\s+(Carrying|Mounted) virtual thread (?:.* )?#(\d{1,18})")
_VERSION = re.compile(r"^Full thread dump .*\((\d{1,3})", re.MULTILINE)
_AWAITS = ("waiting to lock", "parking to wait for", "waiting to re-lock in wait()", "waiting on")
_WAIT = "java.lang.Object.wait"


@dataclass
class DumpedThread:
    """One thread of a dump. An object is named by its address, or in JSON by its hash code."""

    id: int
    name: str
    native_id: int | None = None
    state: str = ""  # Empty if the dump does not tell.
    frames: Sequence[PrintedFrame] = ()
    awaited: tuple[str, str] | None = None  # An object and its class.
    # Each lock, and for a monitor the depth of the frame that took it.
    held: dict[str, int | None] = field(default_factory=dict)
    is_daemon: bool = False
    handle: int | None = None  # The address of the JVM's own record of it.
    # The class whose initialisation it waits for. It is empty if the JVM does not name it.
    awaited_class: str | None = None
    carries: int | None = None  # The virtual thread that runs on it.
    container: str = ""  # Its executor.
    owner: int | None = None  # Of the lock that it is parked on, which only later JDKs tell.


def java_version(text: str) -> int:
    """The major version of the JVM that printed a dump, or 0."""
    return int(found[1]) if (found := _VERSION.search(text)) else 0


def parse(text: str) -> list[DumpedThread]:
    """The threads in their order. A virtual thread that is mounted follows its carrier."""
    threads: list[DumpedThread] = []
    current = None
    frames: list[PrintedFrame] = []
    for line in text.partition("\nFound one Java-level deadlock")[0].splitlines():
        if line.startswith('"'):
            frames = []
            if current := _titled(line, frames):
                threads.append(current)
        elif current is None:
            continue
        elif frame := java_frame(line):
            frames.append(frame)
        elif virtual := _VIRTUAL.fullmatch(line):
            current.carries = int(virtual[2])
            if virtual[1] == "Mounted":
                frames = []
                threads.append(current := DumpedThread(int(virtual[2]), "", frames=frames))
        else:
            _add_detail(current, line)
    for thread in threads:
        if thread.state != "RUNNABLE" and thread.state and thread.awaited_class == "":
            thread.awaited_class = None
        _drop_the_awaited(thread)
    return threads


def parse_json(data: bytes) -> list[DumpedThread]:
    """The threads, virtual or not. Raises `ValueError` for any other text."""

    # Thousands of threads have the same stack.
    @functools.cache
    def frames_of(stack: tuple[str, ...]) -> tuple[PrintedFrame, ...]:
        return tuple(filter(None, (java_frame(f" at {each}") for each in stack)))

    try:
        threads = [
            _from_json(each, frames_of(tuple(each["stack"])), str(container["container"]))
            for container in json.loads(data)["threadDump"]["threadContainers"]
            for each in container["threads"]
        ]
    except (KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError("it is no thread dump") from error
    _find_reentries(threads)
    return threads


def _titled(line: str, frames: list[PrintedFrame]) -> DumpedThread | None:
    if (title := _TITLE.fullmatch(line)) is None:
        return None
    rest, thread = title[4], DumpedThread(int(title[2]), title[1], frames=frames)
    if native := title[3] or ((found := _NATIVE_ID.search(rest)) and found[1]):
        thread.native_id = int(native, 16 if "x" in native else 10)
    if handle := _HANDLE.search(rest):
        thread.handle = int(handle[1], 16)
    thread.is_daemon = rest.startswith("daemon ")
    # In a thread that is RUNNABLE, this is all that older JVMs show of a wait for a class.
    if " in Object.wait()" in rest:
        thread.awaited_class = ""
    return thread


def _add_detail(thread: DumpedThread, line: str) -> None:
    if state := _STATE.fullmatch(line):
        thread.state = state[1]
    elif initialised := _CLASS.fullmatch(line):
        thread.awaited_class = initialised[1]
    elif lock := _LOCK.fullmatch(line):
        awaited = lock[2], f"{lock[4]}.class" if lock[4] else lock[3]
        # Compiled code does not tell what it waits on, but `join` has locked only that.
        is_joining = bool(thread.frames) and thread.frames[-1].function == "java.lang.Thread.join"
        if lock[1] in _AWAITS or (is_joining and lock[1]):
            thread.awaited = awaited
        elif lock[1] in ("locked", ""):
            thread.held[lock[2]] = len(thread.frames) - 1 if lock[1] else None


def _from_json(data: Any, frames: Sequence[PrintedFrame], container: str) -> DumpedThread:
    thread = DumpedThread(int(data["tid"]), str(data["name"]), frames=frames, container=container)
    thread.state = str(data.get("state", ""))
    parked = data.get("parkBlocker", {})
    if awaited := data.get("blockedOn") or data.get("waitingOn") or parked.get("object"):
        thread.awaited = awaited, awaited.rpartition("@")[0]
    if parked.get("owner") is not None:
        thread.owner = int(parked["owner"])
    for each in data.get("monitorsOwned", ()):
        thread.held.update(dict.fromkeys(filter(None, each["locks"]), int(each["depth"])))
    _drop_the_awaited(thread)
    return thread


def _drop_the_awaited(thread: DumpedThread) -> None:
    """A thread in `wait` has released the monitor that a frame below it "locked"."""
    if thread.awaited and _is_in_wait(thread):
        thread.held.pop(thread.awaited[0], None)


def _find_reentries(threads: Sequence[DumpedThread]) -> None:
    """JSON lists the monitor that a notified thread wants back among those that it owns."""
    unsure = {x.id: x for x in threads if _is_in_wait(x) and not x.awaited}
    taken = {lock for each in threads if each.id not in unsure for lock in each.held}
    for thread in unsure.values():
        wanted = [each for each in thread.held if each in taken]
        if len(wanted) == 1:
            thread.awaited = wanted[0], wanted[0].rpartition("@")[0]
            _drop_the_awaited(thread)
        else:
            thread.held.clear()


def _is_in_wait(thread: DumpedThread) -> bool:
    return bool(thread.frames) and thread.frames[0].function.startswith(_WAIT)
