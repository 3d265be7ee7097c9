"""What `jcmd PID Thread.print -l` prints."""

import re
from dataclasses import dataclass, field

from invivo.formats.crash_output import PrintedFrame
from invivo.formats.tracebacks import java_frame

_TITLE = re.compile(
    r'"(.*)" #(\d{1,18}) (?:\[\d+\] )?(daemon )?.*?(?: nid=(0x[0-9a-f]{1,8}|\d{1,9}) .*)?'
)
_STATE = re.compile(r"\s+java\.lang\.Thread\.State: (\w+).*")
_LOCK = re.compile(r"\s+- (.*?) *<(0x[0-9a-f]+)> \(a ([^ )]+).*")
_AWAITS = ("waiting to lock", "parking to wait for", "waiting to re-lock in wait()")


@dataclass
class DumpedThread:
    """Locks go by their address. `awaited` has the class too."""

    id: int
    name: str
    is_daemon: bool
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
            title = _TITLE.fullmatch(line)
            native_id = int(title[4], 16 if "x" in title[4] else 10) if title and title[4] else None
            current = title and DumpedThread(int(title[2]), title[1], bool(title[3]), native_id)
            threads += [current] if current else []
            given_up = set()
        elif current is None:
            continue
        elif frame := java_frame(line):
            current.frames.append(frame)
        elif state := _STATE.fullmatch(line):
            current.state = state[1]
        elif lock := _LOCK.fullmatch(line):
            if lock[1] in _AWAITS:
                current.awaited = lock[2], lock[3]
            # A thread in `wait` has let go of the monitor that a frame below it "locked".
            if lock[1] not in ("locked", ""):
                given_up.add(lock[2])
            elif lock[2] not in given_up:
                current.held.add(lock[2])
    return threads
