"""What a blocked thread's registers say about the system call that it is in."""

import ctypes
import fcntl
import os
import select
import signal
import stat
import struct
from contextlib import suppress
from typing import NamedTuple

from invivo.core.text import printable
from invivo.engines.ptrace import transfers
from invivo.engines.ptrace.blocked_calls import BlockedCall
from invivo.formats.binary import Read
from invivo.formats.x86_64 import SYSCALL_ARGUMENTS, Registers, signed
from invivo.targets.api.model import Wait, WaitKind
from invivo.targets.native.linux import procfs

# How a wait for the other end of a FIFO begins. It has no descriptor yet.
OPENING_A_FIFO = "open of the FIFO"
# A thread that polls more than these serves many, and waits for none of them in particular.
MAX_FOLLOWED = 16

_RESUMED = "a timed wait"
_NAMES = {
    0: "read",
    1: "write",
    2: "open",
    7: "poll",
    16: "ioctl",
    17: "pread",
    19: "readv",
    20: "writev",
    23: "select",
    34: "pause",
    35: "nanosleep",
    40: "sendfile",
    42: "connect",
    43: "accept",
    44: "sendto",
    45: "recvfrom",
    46: "sendmsg",
    47: "recvmsg",
    56: "clone",
    58: "vfork",
    61: "wait4",
    65: "semop",
    70: "msgrcv",
    72: "fcntl",
    73: "flock",
    128: "sigtimedwait",
    130: "sigsuspend",
    202: "futex",
    208: "io_getevents",
    219: _RESUMED,
    220: "semtimedop",
    230: "nanosleep",
    232: "epoll_wait",
    242: "mq_send",
    243: "mq_receive",
    247: "waitid",
    257: "open",
    270: "select",
    271: "poll",
    275: "splice",
    281: "epoll_wait",
    288: "accept",
    299: "recvmmsg",
    307: "sendmmsg",
    426: "io_uring_enter",
    435: "clone",
    441: "epoll_wait",
}
_READS = {"read", "readv", "pread", "recvfrom", "recvmsg", "recvmmsg", "accept"}
WRITES = {"write", "writev", "sendto", "sendmsg", "sendmmsg", "sendfile", "splice"}
# What the kernel leaves in rax when a stop interrupts a wait.
_INTERRUPTED = {-4, -512, -513, -514, -516}
_MAX_POLLED = 1024
_POLL, _SPLICE, _SENDFILE, _OPEN, _CLONE = 7, 275, 40, 2, 56
# By a call's number, which argument is its timeout in milliseconds, or points to its timeout.
_MILLISECONDS_AT = {7: 2, 232: 3, 281: 3}
_TIME_AT = {23: 4, 128: 2, 202: 3, 208: 4, 220: 3, 242: 4, 243: 4, 270: 4, 271: 2, 299: 4, 441: 3}
_POLLS = {"poll", "select", "epoll_wait"}
_POLL_EVENTS = 0x27FF
_CLONE_VFORK = 0x4000
_AT_FDCWD = -100
_LONGEST_PATH = 4096


class Syscall(NamedTuple):
    """A system call that a thread is blocked in."""

    name: str
    arguments: tuple[int, ...]
    number: int = -1

    def __str__(self) -> str:
        on_descriptor = self.name in _READS | WRITES | {"connect", "flock", "fcntl"}
        return f"{self.name}(fd {self._int(0)})" if on_descriptor else self.name

    def awaited_descriptors(self, read: Read) -> list[int]:
        """The descriptors that the thread wants to read from."""
        if self.name in ("poll", "select"):
            return self._polled(read, None)[0]
        return [self._int(0)] if self.name in _READS else []

    def wait(self, read: Read, tid: int | None) -> Wait:
        """What it waits for. `tid` is None for a thread of a core file, which /proc has lost."""
        if self.name == _RESUMED and self._is_a_poll(read):
            return Syscall("poll", self.arguments, _POLL).wait(read, tid)
        what, timed = str(self), self._has_timeout(tid)
        if self.name in _POLLS:
            reads, writes = self._polled(read, tid)
            if 0 < len(descriptors := tuple(dict.fromkeys(reads + writes))) <= MAX_FOLLOWED:
                kind = WaitKind.READ if reads else WaitKind.WRITE
                return Wait(kind, what, has_timeout=timed, descriptors=descriptors)
        elif self.number in (_SPLICE, _SENDFILE):
            # It waits for either of its files, and nothing tells which.
            both = self._int(0), self._int(2 if self.number == _SPLICE else 1)
            return Wait(WaitKind.WRITE, what, is_open=True, has_timeout=timed, descriptors=both)
        elif kind_of_file := self._kind_of_file():
            return Wait(kind_of_file, what, has_timeout=timed, descriptors=(self._int(0),))
        elif found := self._for_a_child(read, tid) or (tid and self._for_a_fifo(read, tid)):
            return found
        return Wait(WaitKind.OTHER, what, has_timeout=timed)

    def _int(self, position: int) -> int:
        return ctypes.c_int(self.arguments[position]).value

    def _kind_of_file(self) -> WaitKind | None:
        if self.name in _READS | WRITES:
            return WaitKind.READ if self.name in _READS else WaitKind.WRITE
        locks = self.name == "fcntl" and self._int(1) in (fcntl.F_SETLKW, fcntl.F_OFD_SETLKW)
        return WaitKind.FILE_LOCK if locks or self.name == "flock" else None

    def _has_timeout(self, tid: int | None) -> bool:
        if self.number in _MILLISECONDS_AT:
            return self._int(_MILLISECONDS_AT[self.number]) >= 0
        if self.number in _TIME_AT and self.arguments[_TIME_AT[self.number]]:
            return True
        if self.name in ("nanosleep", _RESUMED):
            return True
        with suppress(OSError):
            return bool(tid and BlockedCall(tid, self.number, self.arguments).timeout())
        return False

    def _poll_entries(self, read: Read) -> list[tuple[int, int, int]]:
        data = read(self.arguments[0], 8 * min(self.arguments[1] & 0xFFFFFFFF, _MAX_POLLED))
        return list(struct.iter_unpack("<ihh", data[: len(data) // 8 * 8]))

    def _is_a_poll(self, read: Read) -> bool:
        """After a stop, Linux resumes a sleep, a timed futex wait and any poll under one number."""
        if not 0 < self.arguments[1] <= _MAX_POLLED:
            return False
        entries = self._poll_entries(read)
        used = [(events, ready) for descriptor, events, ready in entries if descriptor >= 0]
        is_whole = len(entries) == self.arguments[1] and bool(used)
        return is_whole and all(x and not x & ~_POLL_EVENTS and not ready for x, ready in used)

    def _polled(self, read: Read, tid: int | None) -> tuple[list[int], list[int]]:
        """The descriptors that it wants to read from, and those that it wants to write to."""
        if self.name == "select":
            count = max(0, min(self._int(0), _MAX_POLLED))
            sets = (read(each, (count + 7) // 8) for each in self.arguments[1:3])
            reads, writes = (int.from_bytes(each, "little") for each in sets)
            events = [(x, select.POLLIN) for x in range(count) if reads >> x & 1]
            events += [(x, select.POLLOUT) for x in range(count) if writes >> x & 1]
        elif self.name == "poll":
            events = [(x, wanted) for x, wanted, _ready in self._poll_entries(read) if x >= 0]
        else:
            events = procfs.epoll_entries(tid, self._int(0), MAX_FOLLOWED + 1) if tid else []
        writing = [x for x, wanted in events if wanted & select.POLLOUT]
        # One that asks for nothing still ends the wait when its other end is closed.
        return [x for x, y in events if y & select.POLLIN or not y & select.POLLOUT], writing

    def _for_a_child(self, read: Read, tid: int | None) -> Wait | None:
        child: int | None = None
        if self.name == "wait4" and self._int(0) > 0:
            child = tid and procfs.outer_child(tid, self._int(0))
        elif self.name == "waitid" and self._int(0) == os.P_PID:
            child = tid and procfs.outer_child(tid, self._int(1))
        elif self.name == "waitid" and self._int(0) == os.P_PIDFD:
            child = tid and procfs.process_of_pidfd(tid, self._int(1))
        elif self.name in ("sigsuspend", "sigtimedwait"):
            if not (tid and self._awaits_sigchld(read, tid)):
                return None
            timed = self._has_timeout(tid)
            return Wait(WaitKind.CHILD, self.name, is_open=True, has_timeout=timed)
        elif self.name == "clone":
            flags = self.arguments[0]
            if self.number != _CLONE:
                flags = int.from_bytes(read(flags, 8), "little")
            return Wait(WaitKind.CHILD, "vfork") if flags & _CLONE_VFORK else None
        elif self.name not in ("wait4", "waitid", "vfork"):
            return None
        return Wait(WaitKind.CHILD, self.name, processes=(child,) if child else ())

    def _awaits_sigchld(self, read: Read, tid: int) -> bool:
        """Shells and init programs wait for their children as for a signal."""
        fields = procfs.status_fields(tid)
        signals = int.from_bytes(read(self.arguments[0], 8), "little")
        if self.name == "sigsuspend":
            signals = ~signals & int(fields.get("SigCgt", "0"), 16)
        return fields.get("Threads") == "1" and bool(signals >> signal.SIGCHLD - 1 & 1)

    def _for_a_fifo(self, read: Read, tid: int) -> Wait | None:
        if self.name != "open":
            return None
        folder, at = (_AT_FDCWD, 0) if self.number == _OPEN else (self._int(0), 1)
        path = os.fsdecode(read(self.arguments[at], _LONGEST_PATH).partition(b"\0")[0])
        start = "root" if path.startswith("/") else "cwd" if folder == _AT_FDCWD else f"fd/{folder}"
        with suppress(OSError):
            if stat.S_ISFIFO(os.stat(f"/proc/{tid}/{start}/{path}").st_mode):
                writes = self.arguments[at + 1] & os.O_WRONLY
                kind, lacks = (WaitKind.WRITE, "reader") if writes else (WaitKind.READ, "writer")
                what = f"{OPENING_A_FIFO} {printable(path)}, which has no {lacks}"
                return Wait(kind, what, is_open=True)
        return None


def blocked_call(registers: Registers, read: Read | None = None) -> Syscall | None:
    """With `read`, also a transfer that a stop has interrupted after a part of its data."""
    if (number := signed(registers.get("orig_rax", (1 << 64) - 1))) < 0:
        return None
    arguments = tuple(registers[name] for name in SYSCALL_ARGUMENTS)
    # A thread that was not stopped has no rax, and is still in its call.
    if "rax" in registers and (result := signed(registers["rax"])) not in _INTERRUPTED:
        call = BlockedCall(0, number, arguments)
        if not (read and result > 0 and transfers.has_more(call, result, read)):
            return None
    return Syscall(_NAMES.get(number, f"system call {number}"), arguments, number)
