"""Parses the output of `jcmd PID Thread.print -l`."""

import re
from dataclasses import dataclass, field

from invivo.formats.crash_output import PrintedFrame
from invivo.formats.tracebacks import java_frame

_TITLE = re.compile(r'"(.*)" #(\d{1,18}) (?:\[\d+\] )?.*?(?: nid=(0x[0-9a-f]{1,8}|\d{1,9}) .*)?')
_STATE = re.compile(r"\s+java\.lang\.Thread\.State: (\w+).*")
_LOCK = re.compile(r"\s+- (.*?) *<(0x[0-9a-f]+)> \(a ([^ )]+).*")
_AWAITS = ("waiting to lock", "parking to wait for", "waiting to re-lock in wait()")


@dataclass
class DumpedThread:
    """One thread of a dump. A lock is named by its address; `awaited` has its class too."""

    id: int
    name: str
    native_id: int | None
    state: str = ""
    frames: list[PrintedFrame] = field(default_factory=list)
    awaited: tuple[str, str] | None = None
    held: set[str] = field(default_factory=set)


def parse(text: str) -> list[DumpedThread]:
    threads: list[DumpedThread] = []
    current = None
    given_up: set[str] = set()
    for line in text.partition("\nFound one Java-level deadlock")[0].splitlines():
        if line.startswith('"'):
            current, given_up = None, set()
            if title := _TITLE.fullmatch(line):
                native_id = int(title[3], 16 if "x" in title[3] else 10) if title[3] else None
                current = DumpedThread(int(title[2]), title[1], native_id)
                threads.append(current)
        elif current is None:
            continue
        elif frame := java_frame(line):
            current.frames.append(frame)
        elif state := _STATE.fullmatch(line):
            current.state = state[1]
        elif lock := _LOCK.fullmatch(line):
            if lock[1] in _AWAITS:
                current.awaited = lock[2], lock[3]
            # A thread in `wait` has released the monitor that a frame below it "locked".
            if lock[1] not in ("locked", ""):
                given_up.add(lock[2])
            elif lock[2] not in given_up:
                current.held.add(lock[2])
    return threads
