"""The system calls that notice when a tracer stops their thread.

The kernel restarts most calls as if nothing had happened. A timed wait of this file begins its
timeout again, and a transfer returns with only part of its data.
"""

import ctypes
import errno
import os
import select
import socket
import struct
from contextlib import ExitStack, suppress
from typing import NamedTuple

from invivo.engines.proc_status import status_fields
from invivo.engines.ptrace import kernel
from invivo.engines.ptrace.patches import peek

READ, WRITE, READV, WRITEV, SENDFILE, CONNECT, ACCEPT = 0, 1, 19, 20, 40, 42, 43
SENDTO, RECVFROM, SENDMSG, RECVMSG, SIGTIMEDWAIT = 44, 45, 46, 47, 128
IO_GETEVENTS, SEMTIMEDOP, EPOLL_WAIT, SPLICE, EPOLL_PWAIT = 208, 220, 232, 275, 281
ACCEPT4, RECVMMSG, SENDMMSG, IO_URING_ENTER, EPOLL_PWAIT2 = 288, 299, 307, 426, 441
GETRANDOM, IO_PGETEVENTS = 318, 333

# The calls that can have a timeout which a restart begins again.
INTERRUPTIBLE = kernel.NOT_RESTARTED | {SENDFILE, SPLICE, IO_PGETEVENTS}
# Which argument is the timeout, or points to it.
MILLISECONDS_AT = {EPOLL_WAIT: 3, EPOLL_PWAIT: 3}
TIMESPEC_AT = {SIGTIMEDWAIT: 2, IO_GETEVENTS: 4, IO_PGETEVENTS: 4, SEMTIMEDOP: 3, EPOLL_PWAIT2: 3}

_PIDFD_GETFD = 438
# Of io_uring_enter's flags, one gives it a timeout. The others make that absolute, or move it.
_URING_TIMEOUT, _URING_TIMEOUT_KINDS = 8, 8 | 32 | 64
_STREAM_PROTOCOLS = (b"TCP", b"MPTCP", b"UNIX-STREAM")
_WRITES = {WRITE, WRITEV, SENDFILE, SENDTO, SENDMSG, SPLICE, SENDMMSG}
_RECEIVES = {READ, READV, ACCEPT, RECVFROM, RECVMSG, ACCEPT4, RECVMMSG}
_FLAGS_AT = {RECVFROM: 3, RECVMSG: 2}
_TIME = struct.Struct("<qq")


class BlockedCall(NamedTuple):
    """A system call that thread `tid` is in."""

    tid: int
    number: int
    arguments: tuple[int, ...]

    @property
    def is_a_transfer(self) -> bool:
        """Whether it waits until all of its data has moved."""
        if self.number in _FLAGS_AT:
            return bool(self.arguments[_FLAGS_AT[self.number]] & socket.MSG_WAITALL)
        if self.number == WRITE and self.arguments[2] <= select.PIPE_BUF:
            # A pipe takes so little whole or not at all.
            return not self._descriptor_target().startswith("pipe:")
        return self.number in _WRITES

    def timeout(self) -> float | None:
        """The seconds that a restart would wait anew. Raises `OSError` if they cannot be read."""
        number, arguments = self.number, self.arguments
        if number in MILLISECONDS_AT:
            milliseconds = ctypes.c_int(arguments[MILLISECONDS_AT[number]]).value
            return milliseconds / 1000 if milliseconds >= 0 else None
        if number in TIMESPEC_AT:
            return self._timespec(arguments[TIMESPEC_AT[number]])
        if number == IO_URING_ENTER and arguments[3] & _URING_TIMEOUT_KINDS == _URING_TIMEOUT:
            return self._timespec(int.from_bytes(peek(self.tid, arguments[4] + 16, 8), "little"))
        if number in _RECEIVES:
            return self._socket_timeout(socket.SO_RCVTIMEO)
        if number in _WRITES or number == CONNECT:
            return self._socket_timeout(socket.SO_SNDTIMEO)
        return None

    def result_at_timeout(self) -> int:
        if self.number in (EPOLL_WAIT, EPOLL_PWAIT, EPOLL_PWAIT2, IO_GETEVENTS, IO_PGETEVENTS):
            return 0
        if self.number == CONNECT and not self._protocol().startswith(b"UNIX"):
            return -errno.EINPROGRESS
        return -errno.ETIME if self.number == IO_URING_ENTER else -errno.EAGAIN

    def progress_renews_timeout(self) -> bool:
        """Whether its timeout is for each wait for room, and not for the whole call."""
        is_local = self._protocol().startswith(b"UNIX")
        return self.number == SENDFILE or (self.number in _WRITES and is_local)

    @property
    def descriptor_path(self) -> str:
        return f"/proc/{self.tid}/fd/{self.arguments[0] & 0xFFFFFFFF}"

    def descriptor_blocks(self) -> bool:
        with open(self.descriptor_path.replace("/fd/", "/fdinfo/"), "rb") as file:
            return not int(file.read().partition(b"flags:")[2].split()[0], 8) & os.O_NONBLOCK

    def is_on_a_stream_socket(self) -> bool:
        # Older kernels have one name for all local sockets.
        if self._protocol().startswith(_STREAM_PROTOCOLS):
            return True
        return self._socket_option(socket.SO_TYPE)[0] == socket.SOCK_STREAM

    def _protocol(self) -> bytes:
        with suppress(OSError):
            return os.getxattr(self.descriptor_path, "system.sockprotoname")
        return b""

    def _descriptor_target(self) -> str:
        with suppress(OSError):
            return os.readlink(self.descriptor_path)
        return ""

    def _timespec(self, address: int) -> float | None:
        if len(data := peek(self.tid, address, _TIME.size) if address else b"") < _TIME.size:
            return None
        seconds, nanoseconds = _TIME.unpack(data)
        return float(seconds + nanoseconds / 1e9)

    def _socket_timeout(self, option: int) -> float | None:
        if not self._descriptor_target().startswith("socket:"):
            return None
        seconds, microseconds = _TIME.unpack(self._socket_option(option))
        return float(seconds + microseconds / 1e6) or None

    def _socket_option(self, option: int) -> bytes:
        with ExitStack() as opened:
            process = os.pidfd_open(int(status_fields(self.tid).get("Tgid", self.tid)))
            opened.callback(os.close, process)
            libc = ctypes.CDLL(None, use_errno=True)
            if (copy := libc.syscall(_PIDFD_GETFD, process, self.arguments[0] & 0xFFFFFFFF, 0)) < 0:
                raise OSError(ctypes.get_errno(), "the socket cannot be read")
            opened.callback(os.close, copy)
            # Not through a `socket` object, which may make the program's socket non-blocking.
            value, size = ctypes.create_string_buffer(_TIME.size), ctypes.c_int(_TIME.size)
            libc.getsockopt(copy, socket.SOL_SOCKET, option, value, ctypes.byref(size))
        return value.raw


def blocked_in(tid: int) -> BlockedCall | None:
    """The call that a thread sleeps in, read without stopping it."""
    with suppress(OSError), open(f"/proc/{tid}/task/{tid}/syscall", "rb", buffering=0) as file:
        number, *arguments = file.read().split()[:7] or [b""]
        if number.isdigit():
            return BlockedCall(tid, int(number), tuple(int(each, 16) for each in arguments))
    return None


def would_notice_a_stop(tid: int) -> bool:
    """Whether a thread sleeps in a timed wait or a transfer. One that may do so counts."""
    try:
        call = blocked_in(tid)
        return call is not None and (call.is_a_transfer or call.timeout() is not None)
    except OSError:
        return True
