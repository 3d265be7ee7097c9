"""What a blocked thread's registers say about the system call that it is in."""

import select
import struct
from typing import NamedTuple

from invivo.formats.binary import Read
from invivo.formats.x86_64 import SYSCALL_ARGUMENTS, Registers, signed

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
    61: "wait4",
    65: "semop",
    70: "msgrcv",
    72: "fcntl",
    73: "flock",
    128: "sigtimedwait",
    130: "sigsuspend",
    202: "futex",
    208: "io_getevents",
    219: "a timed wait",
    220: "semtimedop",
    230: "nanosleep",
    232: "epoll_wait",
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
    441: "epoll_wait",
}
_READS = {"read", "readv", "pread", "recvfrom", "recvmsg", "recvmmsg", "accept"}
WRITES = {"write", "writev", "sendto", "sendmsg", "sendmmsg", "sendfile", "splice"}
# What the kernel leaves in rax when a stop interrupts a wait.
_INTERRUPTED = {-4, -512, -513, -514, -516}
_MAX_POLLED = 1024


class Syscall(NamedTuple):
    """A system call that a thread is blocked in."""

    name: str
    arguments: tuple[int, ...]

    def __str__(self) -> str:
        on_descriptor = self.name in _READS | WRITES | {"connect", "flock", "fcntl"}
        return f"{self.name}(fd {self.arguments[0]})" if on_descriptor else self.name

    def awaited_descriptors(self, read: Read) -> list[int]:
        """The descriptors that the thread wants to read from."""
        first, second = self.arguments[:2]
        if self.name == "poll":
            data = read(first, 8 * min(second, _MAX_POLLED))
            entries = struct.iter_unpack("<ihh", data[: len(data) // 8 * 8])
            return [descriptor for descriptor, events, _ in entries if events & select.POLLIN]
        if self.name == "select":
            bits = int.from_bytes(read(second, _MAX_POLLED // 8), "little")
            return [each for each in range(min(first, _MAX_POLLED)) if bits >> each & 1]
        return [first] if self.name in _READS else []


def blocked_call(registers: Registers) -> Syscall | None:
    number = signed(registers.get("orig_rax", (1 << 64) - 1))
    # A thread that was not stopped has no rax, and is still in its call.
    if number < 0 or ("rax" in registers and signed(registers["rax"]) not in _INTERRUPTED):
        return None
    arguments = tuple(registers[name] for name in SYSCALL_ARGUMENTS)
    return Syscall(_NAMES.get(number, f"system call {number}"), arguments)
