"""The waits for what is outside the program: files, sockets, children and deadlines."""

import re
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path

from invivo.targets.api.model import Wait, WaitKind
from invivo.targets.runtimes.go.goroutines.blocking import POLL
from invivo.targets.runtimes.go.goroutines.memory import words
from invivo.targets.runtimes.go.goroutines.snapshot import Goroutine, Snapshot

# By their numbers on Linux for x86-64.
_ON_A_FILE = {
    0: (WaitKind.READ, "read"),
    1: (WaitKind.WRITE, "write"),
    19: (WaitKind.READ, "readv"),
    20: (WaitKind.WRITE, "writev"),
    45: (WaitKind.READ, "recvfrom"),
    47: (WaitKind.READ, "recvmsg"),
    73: (WaitKind.FILE_LOCK, "flock"),
}
_WAIT4, _FCNTL, _WAITID = 61, 72, 247
_WAITS_FOR_A_LOCK = 7, 38
_BY_PID, _BY_DESCRIPTOR = 1, 3
_INSIDE_A_CALL = re.compile(r"runtime\.|internal/|syscall\.(?:[Rr]aw)?[Ss]yscall|.*/unix\.Syscall")
_TYPE_IN_AN_ITAB = 8
_DEEPEST_CONTEXT = 64
_WITH_A_PARENT = "context.cancelCtx", "context.valueCtx", "context.afterFuncCtx"


def in_the_poller(snapshot: Snapshot, goroutine: Goroutine) -> Wait:
    memory, poll = snapshot.memory, goroutine.argument_of(POLL)
    writes = "internal/poll.(*pollDesc).waitWrite" in goroutine.stack.functions
    has_timeout = 0 < memory.field(poll, "pollDesc.wd" if writes else "pollDesc.rd") < 1 << 63
    descriptor = memory.field(poll, "pollDesc.fd")
    if "net.(*netFD).connect" in goroutine.stack.functions:
        return Wait(WaitKind.OTHER, "connect", has_timeout=has_timeout)
    kind, what = (WaitKind.WRITE, "write") if writes else (WaitKind.READ, "read")
    return Wait(kind, what, has_timeout=has_timeout, descriptors=(descriptor,))


def in_a_system_call(pid: int, goroutine: Goroutine) -> Wait | None:
    """None if it runs in C, or is on its way into or out of the kernel."""
    if goroutine.system_call is None:
        return None
    number, (first, second, *_) = goroutine.system_call
    if number in _ON_A_FILE:
        return Wait(*_ON_A_FILE[number], descriptors=(first,))
    if number == _FCNTL and second in _WAITS_FOR_A_LOCK:
        return Wait(WaitKind.FILE_LOCK, "fcntl", descriptors=(first,))
    if number in (_WAIT4, _WAITID):
        child = first if number == _WAIT4 else second if first == _BY_PID else 0
        if number == _WAITID and first == _BY_DESCRIPTOR:
            child = _process_of(pid, second)
        what = "wait4" if number == _WAIT4 else "waitid"
        return Wait(WaitKind.CHILD, what, processes=(child,) if 0 < child < 1 << 31 else ())
    names = (each for each in goroutine.stack.functions if not _INSIDE_A_CALL.match(each))
    return Wait(WaitKind.OTHER, next(names, "a system call").rpartition("/")[2])


class Deadlines:
    """Finds out whether a context that a goroutine waits for ends by itself."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._memory = snapshot.memory
        self._type_of = cache(self._read_type)
        self._channels = cache(self._read_channels)

    def ends_one_of(self, goroutine: Goroutine, channels: set[int]) -> bool:
        """A context is in a frame as an interface: a method table, and then its address."""
        pairs = pairwise(words(goroutine.content))
        contexts = {each for each in pairs if self._type_of(each[0]).startswith("context.")}
        return any(not channels.isdisjoint(self._channels(*each)) for each in contexts)

    def _read_type(self, table: int) -> str:
        layout = self._memory.layout
        if not layout.text < table < layout.data[0].stop:
            return ""
        return self._memory.type_name(self._memory.word(table + _TYPE_IN_AN_ITAB))

    def _read_channels(self, table: int, context: int) -> set[int]:
        """The words of the contexts from this one up to one that has a deadline."""
        found: set[int] = set()
        for _ in range(_DEEPEST_CONTEXT):
            found.update(self._memory.words_of(self._memory.object_at(context)))
            if (name := self._type_of(table)) == "context.timerCtx":
                return found
            if name not in _WITH_A_PARENT:
                break
            table, context = self._memory.word(context), self._memory.word(context + 8)
        return set()


def _process_of(pid: int, descriptor: int) -> int:
    with suppress(OSError):
        text = Path(f"/proc/{pid}/fdinfo/{descriptor}").read_text()
        if found := re.search(r"^Pid:\s*(\d+)", text, re.MULTILINE):
            return int(found[1])
    return 0
