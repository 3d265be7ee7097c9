"""The rest of a transfer that returned early, as system calls that move it piece by piece.

A piece needs only other registers, so nothing is written into the program's memory.
"""

import os
import socket
import stat
import struct
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from invivo.engines.proc_status import status_fields
from invivo.engines.ptrace import blocked_calls as calls
from invivo.engines.ptrace.blocked_calls import BlockedCall
from invivo.engines.ptrace.patches import peek

NUMBERS = frozenset(
    {calls.WRITE, calls.WRITEV, calls.SENDTO, calls.SENDMSG, calls.SENDFILE}
    | {calls.RECVFROM, calls.RECVMSG, calls.READ, calls.GETRANDOM}
)

Span = tuple[int, int]

_MOST_IN_ONE_CALL = 0x7FFFF000
_MOST_SPANS = 1024
_SPAN = struct.Struct("<QQ")
# Of a msghdr: its vector, the vector's length, and its buffer for control messages.
_MESSAGE = struct.Struct("<16xQQQ")
_FLAGS_AT = {calls.SENDTO: 3, calls.SENDMSG: 2, calls.RECVFROM: 3, calls.RECVMSG: 2}
_RECEIVES = (calls.RECVFROM, calls.RECVMSG)
_PLAIN_FLAGS = int(
    socket.MSG_WAITALL | socket.MSG_NOSIGNAL | socket.MSG_MORE | socket.MSG_CMSG_CLOEXEC
)
# /dev/zero, /dev/random and /dev/urandom fill any buffer, unless a signal comes.
_ENDLESS_DEVICES = {os.makedev(1, minor) for minor in (5, 8, 9)}


class Transfer:
    """A call that has `moved` some bytes. `number` is the call that moves each further piece."""

    def __init__(self, call: BlockedCall, spans: list[Span], number: int, flags: int = 0) -> None:
        self.moved = 0
        self._call, self._spans, self._number, self._flags = call, deque(spans), number, flags

    @property
    def is_whole(self) -> bool:
        return not self._spans or self.moved >= _MOST_IN_ONE_CALL

    def advance(self, count: int) -> None:
        self.moved += count
        while self._spans and count >= self._spans[0][1]:
            count -= self._spans.popleft()[1]
        if self._spans:
            address, size = self._spans[0]
            self._spans[0] = address + count, size - count

    def next_piece(self) -> tuple[int, tuple[int, ...]]:
        """The number of a system call, and its first arguments."""
        (address, size), arguments = self._spans[0], self._call.arguments
        size = min(size, _MOST_IN_ONE_CALL - self.moved)
        if self._number == calls.SENDFILE:
            # The kernel has moved the file's offset on.
            return self._number, (*arguments[:3], size)
        if self._number == calls.GETRANDOM:
            return self._number, (address, size)
        return self._number, (arguments[0], address, size, self._flags, 0, 0)


def unfinished(call: BlockedCall, moved: int) -> Transfer | None:
    """The transfer, if the call would have gone on after `moved` bytes had nothing woken it."""
    if call.number not in NUMBERS or moved <= 0:
        return None
    with suppress(OSError, struct.error):
        spans = _spans(call, partial(peek, call.tid))
        if moved < sum(size for _address, size in spans) and (piece := _kind_of_piece(call)):
            transfer = Transfer(call, spans, *piece)
            transfer.advance(moved)
            return None if transfer.is_whole else transfer
    return None


def has_more(call: BlockedCall, moved: int, read: Callable[[int, int], bytes]) -> bool:
    """Whether it waits for all of its data, and has not moved that. This needs no live thread."""
    if call.number not in NUMBERS - {calls.READ, calls.GETRANDOM}:
        return False
    if call.number in _RECEIVES and not call.is_a_transfer:
        return False
    with suppress(struct.error):
        return moved < sum(size for _address, size in _spans(call, read))
    return False


def _spans(call: BlockedCall, read: Callable[[int, int], bytes]) -> list[Span]:
    first, second, third, fourth = call.arguments[:4]
    if call.number == calls.GETRANDOM:
        return [(first, second)]
    if call.number == calls.SENDFILE:
        return [(0, fourth)]
    if call.number in (calls.SENDMSG, calls.RECVMSG):
        second, third, control = _MESSAGE.unpack(read(second, _MESSAGE.size))
        # The kernel has overwritten that buffer's size, and a piece without it would lose messages.
        if control and call.number == calls.RECVMSG:
            return []
    elif call.number != calls.WRITEV:
        return [(second, third)]
    count = min(third & 0xFFFFFFFF, _MOST_SPANS)
    return list(_SPAN.iter_unpack(read(second, count * _SPAN.size)))


def _kind_of_piece(call: BlockedCall) -> tuple[int, int] | None:
    """The number and flags of a call that goes on. There is none where a short count is normal."""
    number = call.number
    if number == calls.GETRANDOM:
        return number, 0
    file = os.stat(call.descriptor_path)
    if number == calls.READ:
        return (number, 0) if file.st_rdev in _ENDLESS_DEVICES else None
    flags = call.arguments[_FLAGS_AT[number]] & 0xFFFFFFFF if number in _FLAGS_AT else 0
    if flags & ~_PLAIN_FLAGS or not call.descriptor_blocks():
        return None
    if not stat.S_ISSOCK(file.st_mode):
        is_a_stream = stat.S_ISFIFO(file.st_mode) or _is_a_terminal(file)
        return (calls.WRITE, 0) if is_a_stream and number != calls.SENDFILE else None
    if not call.is_on_a_stream_socket():
        return None
    if number in _RECEIVES:
        return (calls.RECVFROM, flags) if flags & socket.MSG_WAITALL else None
    if number == calls.SENDFILE:
        return number, 0
    # A seccomp filter may kill a program for a call that it never makes itself.
    if number not in _FLAGS_AT and status_fields(call.tid).get("Seccomp", "0") != "0":
        return calls.WRITE, 0
    # A socket raises no SIGPIPE in a call that has sent something.
    return calls.SENDTO, flags | socket.MSG_NOSIGNAL


def _is_a_terminal(file: os.stat_result) -> bool:
    major = os.major(file.st_rdev)
    return stat.S_ISCHR(file.st_mode) and (major in (4, 5) or 136 <= major <= 143)
