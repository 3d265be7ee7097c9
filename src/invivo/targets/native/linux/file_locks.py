"""Who holds the file lock that a process waits for."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from invivo.targets.native.linux.open_files import Descriptor

# As in /proc/locks and in fdinfo: "3: -> POSIX  ADVISORY  WRITE 41 fe:00:1234 0 EOF".
_LINE = re.compile(
    r"\d+: +(-> +)?(FLOCK|POSIX|OFDLCK) +\w+ +(READ|WRITE) +(-?\d+) \w+:\w+:(\d+) (\d+) (\d+|EOF)"
)


class Lock(NamedTuple):
    """A lock or a request for one. `pid` took it, and need not have it now; for OFDLCK it is -1."""

    family: str
    is_exclusive: bool
    pid: int
    inode: int
    start: int
    end: float
    is_request: bool

    def blocks(self, request: "Lock") -> bool:
        if (self.family == "FLOCK") != (request.family == "FLOCK"):
            return False
        is_own = self.family == request.family == "POSIX" and self.pid == request.pid
        overlaps = self.start <= request.end and request.start <= self.end
        return overlaps and (self.is_exclusive or request.is_exclusive) and not is_own


class Holders(NamedTuple):
    """The processes that keep a request waiting. `is_sure` if no other can release its locks."""

    pids: list[int]
    is_sure: bool


def all_locks() -> dict[int, list[Lock]]:
    """The locks and requests of this machine, by inode."""
    found: dict[int, list[Lock]] = {}
    with suppress(OSError), open("/proc/locks") as file:
        for each in parse(file.read()):
            found.setdefault(each.inode, []).append(each)
    return found


def parse(text: str) -> Iterator[Lock]:
    for arrow, family, mode, pid, inode, start, end in _LINE.findall(text):
        last = math.inf if end == "EOF" else int(end)
        yield Lock(family, mode == "WRITE", int(pid), int(inode), int(start), last, bool(arrow))


def holders(waiter: Descriptor, locks: Sequence[Lock], openers: Sequence[Descriptor]) -> Holders:
    """`locks` are those of the file, and `openers` are all the descriptors for it."""
    requests = {x for x in locks if x.is_request and x.pid == waiter.pid}
    requests = requests or {x for x in locks if x.is_request and x.family == "OFDLCK"}
    held = [each for each in locks if not each.is_request]
    if requests:
        blocking = {each for each in held if any(map(each.blocks, requests))}
        is_ambiguous = len(requests) > 1
    else:
        # A request is withdrawn for as long as its thread is stopped.
        blocking = {x for x in held if (x.family, x.pid) != ("POSIX", waiter.pid)}
        is_ambiguous = len(blocking) > 1 and any(each.family != "FLOCK" for each in blocking)
    # A flock belongs to the open file, so every process that has inherited that shows it.
    shown = {each: blocking.intersection(parse(each.info())) for each in openers}
    # Only an open file's own lock looks like another's and does not block it.
    is_ambiguous |= any(x.family != "POSIX" for x in shown.pop(waiter, ()))
    unseen = blocking.difference(*shown.values())
    pids = [each.pid for each, own in shown.items() if own]
    pids += [x.pid for x in unseen if x.pid > 0]
    return Holders(pids, not is_ambiguous and all(x.family == "POSIX" for x in unseen))
