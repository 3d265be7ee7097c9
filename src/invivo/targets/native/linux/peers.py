"""The processes at the other end of a wait: for a child, a pipe, a socket or a file lock."""

import os
import re
import signal
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

from invivo.core.text import printable
from invivo.engines.ptrace.patches import peek
from invivo.targets.api.model import Wait, WaitKind
from invivo.targets.common.processes import server_of
from invivo.targets.native.linux import file_locks, procfs
from invivo.targets.native.linux.open_files import Descriptor, OpenFiles, ProcessTree, name_of
from invivo.targets.native.linux.preloading import caught_signals
from invivo.targets.native.linux.sockets import Sockets
from invivo.targets.native.linux.syscalls import OPENING_A_FIFO, blocked_call

# The most processes that one wait names.
MAX_PEERS = 64

_ON_FILES = WaitKind.READ, WaitKind.WRITE, WaitKind.FILE_LOCK
_TERMINALS = "/dev/pts/", "/dev/tty", "/dev/console"
# The signals by which others, or a timer, tell a process something.
_MESSAGES = (
    *(signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2),
    *(signal.SIGCHLD, signal.SIGWINCH, signal.SIGIO),
)


class _File(NamedTuple):
    """An awaited file. `other_end` is the name to search for in the other processes."""

    descriptor: Descriptor
    words: str = ""
    other_end: str = ""
    # Of a pipe: whether the process reads it.
    is_read: bool | None = None
    is_open: bool = True
    process: int | None = None


class _Peers(NamedTuple):
    pids: Sequence[int] = ()
    is_open: bool = True


def with_peers(pid: int, waits: Sequence[Wait]) -> list[Wait]:
    """See `FindsPeers`. One search of /proc serves all the waits."""
    finder = _Finder(pid, waits)
    completed = {each: finder.complete(each) for each in set(waits)}
    return [completed[each] for each in waits]


class _Finder:
    def __init__(self, pid: int, waits: Sequence[Wait]) -> None:
        self._pid = pid
        self._tree = ProcessTree()
        self._any_descriptor = Descriptor.of(pid, 0)
        self._sockets = Sockets(self._any_descriptor.tid)
        on_files = (x for x in waits if x.kind in _ON_FILES and not x.processes)
        wanted = {(each.kind, number) for each in on_files for number in each.descriptors}
        self._files = {key: self._describe(*key) for key in wanted}
        names = {each.other_end for each in self._files.values() if each.other_end}
        self._open = OpenFiles(names, pid, self._tree)
        self._servers: dict[int, int | None] = {}

    def complete(self, wait: Wait) -> Wait:
        if wait.kind is WaitKind.CHILD:
            return self._with_children(wait)
        if wait.kind not in _ON_FILES or wait.processes:
            return wait
        if wait.what.startswith(OPENING_A_FIFO):
            return self._with_fifo_openers(wait)
        files = [self._files[wait.kind, number] for number in wait.descriptors]
        if not files:
            return wait
        peers = [self._peers(wait, each) for each in files]
        pids = [pid for each in peers for pid in each.pids]
        is_open = any(each.is_open for each in peers)
        return self._with(replace(wait, what=_words(wait, files)), _Peers(pids, is_open))

    def _with(self, wait: Wait, peers: _Peers) -> Wait:
        # The process itself goes last: a chain is to lead to the others.
        pids = sorted(set(peers.pids), key=lambda pid: (pid == self._pid, pid))
        named = [pid for pid in pids[:MAX_PEERS] if not self._is_invivo(pid)]
        is_open = wait.is_open or peers.is_open or named != pids or not named or self._has_an_alarm
        return replace(wait, processes=tuple(named), any_one=len(named) > 1, is_open=is_open)

    def _with_children(self, wait: Wait) -> Wait:
        if wait.processes:
            return replace(wait, is_open=wait.is_open or self._has_an_alarm)
        children = self._tree.children(self._pid)
        living = [x for x in children if any(map(procfs.is_alive, procfs.threads(x)))]
        # Another thread can start a child, whose end would do too.
        is_open = living != children or self._status.get("Threads") != "1"
        return self._with(wait, _Peers(living, is_open))

    def _with_fifo_openers(self, wait: Wait) -> Wait:
        """Nobody has the other end yet. Relatives that open FIFOs in another order are likely."""
        parent = next(self._tree.ancestors(self._pid), 0)
        relatives = {parent, *self._tree.children(parent), *self._tree.children(self._pid)}
        pids = [x for x in relatives - {self._pid} if _fifo_wait(x) not in (None, wait)]
        inferred = "its being a relative that opens another FIFO" if pids else ""
        return self._with(replace(wait, inferred=inferred), _Peers(pids))

    def _describe(self, kind: WaitKind, number: int) -> _File:
        descriptor = self._any_descriptor._replace(number=number)
        target = descriptor.target()
        if target.startswith("socket:["):
            found = self._sockets.describe(int(target[8:-1]), _protocol(descriptor))
            other_end = f"socket:[{found.peer}]" if found.peer else ""
            return _File(descriptor, found.words, other_end, is_open=not found.is_accepted)
        if "pidfd" in target and (pid := procfs.process_of_pidfd(descriptor.tid, number)):
            return _File(descriptor, f"the end of process {pid}", is_open=False, process=pid)
        if kind is WaitKind.FILE_LOCK:
            return _File(descriptor, printable(target), name_of(target))
        if target.startswith(_TERMINALS):
            return _File(descriptor, "a terminal")
        is_named = target.startswith("/")
        status = descriptor.status() if is_named else None
        if target.startswith("pipe:[") or (status and stat.S_ISFIFO(status.st_mode)):
            mode = (descriptor.flags() or 0) & os.O_ACCMODE
            is_read = kind is WaitKind.READ if mode == os.O_RDWR else mode == os.O_RDONLY
            words = "an empty pipe" if is_read else "a full pipe"
            if is_named:
                words = f"the {'empty' if is_read else 'full'} FIFO {printable(target)}"
            return _File(descriptor, words, name_of(target), is_read, is_open=is_named)
        return _File(descriptor, printable(target) if is_named else "")

    def _peers(self, wait: Wait, file: _File) -> _Peers:
        if file.process:
            return _Peers([file.process], False)
        if not file.other_end:
            return _Peers()
        ends, is_open = self._open.named(file.other_end), file.is_open
        if not file.other_end.startswith(("pipe:[", "socket:[")):
            if (status := file.descriptor.status()) is None:
                return _Peers()
            ends = [each for each in ends if each.is_same_file(status)]
            if wait.kind is WaitKind.FILE_LOCK:
                locks = self._locks.get(status.st_ino, ())
                pids, is_sure = file_locks.holders(file.descriptor, locks, ends)
                pids = [pid for pid in pids if pid in self._tree.all]
                return _Peers(pids, not is_sure or self._open.may_have_missed(pids))
        if file.is_read is not None:
            same_side = os.O_RDONLY if file.is_read else os.O_WRONLY
            modes = ((each, each.flags()) for each in ends)
            ends = [x for x, mode in modes if mode is not None and mode & os.O_ACCMODE != same_side]
        own = [x for x in ends if x.pid == self._pid and file.is_read is not False]
        if any(map(self._wakes_its_process, own)):
            ends, is_open = [each for each in ends if each.pid != self._pid], True
        pids = [each.pid for each in ends]
        if not ends and not is_open:
            # Somebody has the other end, or the wait would be over.
            return _Peers(self._open.unreadable_relatives(()))
        return _Peers(pids, is_open or self._open.may_have_missed(pids))

    def _wakes_its_process(self, end: Descriptor) -> bool:
        """Whether a process keeps the other end for its signal handlers or its event loop."""
        if (end.flags() or 0) & os.O_NONBLOCK:
            return True
        if not self._caught.isdisjoint(_MESSAGES):
            return True
        # Python always catches SIGINT. One that has had a child has more likely forgotten a close.
        has_reaped = procfs.stat(self._pid)[8:9] != ["0"]
        return signal.SIGINT in self._caught and not (has_reaped or self._tree.children(self._pid))

    def _is_invivo(self, pid: int) -> bool:
        return pid in self._servers_above or self._server_of(pid) is not None

    def _server_of(self, pid: int) -> int | None:
        if pid not in self._servers:
            self._servers[pid] = server_of(procfs.command(pid))
        return self._servers[pid]

    @cached_property
    def _servers_above(self) -> set[int | None]:
        """This server, and any other that started the process."""
        return {os.getpid(), *map(self._server_of, self._tree.ancestors(self._pid))}

    @cached_property
    def _status(self) -> dict[str, str]:
        return procfs.status_fields(self._pid)

    @cached_property
    def _caught(self) -> set[int]:
        return caught_signals(self._any_descriptor.tid)

    @cached_property
    def _has_an_alarm(self) -> bool:
        """Whether a timer's signal could end any of its waits, as for `flock --timeout`."""
        with suppress(OSError), open(f"/proc/{self._pid}/timers", "rb") as timers:
            if timers.read(1):
                return True
        return signal.SIGALRM in self._caught

    @cached_property
    def _locks(self) -> dict[int, list[file_locks.Lock]]:
        return file_locks.all_locks()


def _words(wait: Wait, files: Sequence[_File]) -> str:
    """As in "read(fd 3) from an empty pipe", or "poll on a terminal (fd 0) and 1 more"."""
    described = [each for each in files if each.words]
    if not described:
        return wait.what
    call = re.sub(r"\(fd \d+\)$", "", wait.what)
    if wait.kind is WaitKind.FILE_LOCK:
        return f"{call} on {files[0].words}"
    if len(files) == 1 and call != wait.what:
        word = "on" if "accept" in call else "from" if wait.kind is WaitKind.READ else "to"
        return f"{wait.what} {word} {files[0].words}"
    shown = [f"{each.words} (fd {each.descriptor.number})" for each in described[:2]]
    rest = [f"{len(files) - len(shown)} more"] if len(files) > len(shown) else []
    return f"{call} on {' and '.join(shown + rest)}"


def _protocol(descriptor: Descriptor) -> str:
    with suppress(OSError):
        return os.getxattr(descriptor.path, "system.sockprotoname").decode()
    return ""


def _fifo_wait(pid: int) -> Wait | None:
    call = blocked_call(procfs.blocked_registers(pid))
    wait = call and call.wait(partial(peek, pid), pid)
    return wait if wait and wait.what.startswith(OPENING_A_FIFO) else None
