"""The memory that a run's processes share with the supervisor. They can write anything into it.

library/preload.h has the same layout. The supervisor imports this, so it needs nothing else.
"""

import ctypes
import mmap
import os
import struct
from collections.abc import Iterator
from ctypes import c_char, c_uint8, c_uint32, c_uint64
from enum import IntEnum, IntFlag
from typing import NamedTuple

from invivo.formats.x86_64 import Registers

# The last two variables of a program that is to load the library, which takes them out again.
PRELOAD, SETTINGS = "LD_PRELOAD", "INVIVO_PRELOAD"
NAME = "invivo-run"
LONGEST_PATH = 1023

_PROBES, _FILES, _EXITS, _COMMAND_BYTES = 8, 1024, 1024, 1008
_FUTEX, _FUTEX_WAIT, _FUTEX_WAKE = 202, 0, 1
# The order of `gregset_t`.
_SAVED = (
    *("r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "rdi", "rsi", "rbp", "rbx", "rdx"),
    *("rax", "rcx", "rsp", "rip", "eflags"),
)
_HANDLED_FAULT = struct.Struct("<2Q32s23Q256s")
HANDLED_FAULTS_SIZE = 32 * _HANDLED_FAULT.size

FileKey = tuple[int, ...]

_libc = ctypes.CDLL(None)


class Reason(IntEnum):
    """Why a thread asks to be traced."""

    EXEC = 0
    EXEC_FAILED = 1
    FATAL_SIGNAL = 2
    # With an error, after it has handled a fault.
    EXIT = 3
    SANITIZER_EXIT = 4
    PANIC = 5
    REPORT = 6
    # The library could not set itself up.
    UNWATCHED = 7
    FAILED_CHECK = 8


class Flags(IntFlag):
    """What the library is told of its program."""

    ANNOUNCED = 1
    PANICS = 2
    SANITIZED = 4
    LOGS_EXIT = 8
    TRACED = 16
    ADMITTING = 32


class Hooks(NamedTuple):
    """What the library cannot look up in its program.

    `unwinding_call` is the address at which it throws, if it has an unwinder of its own.
    `reporter` has the symbols of its test framework.
    """

    unwinding_call: int = 0
    reporter: str = ""


class Request(NamedTuple):
    """A thread waits until this is answered. `tid` is its id in its own pid namespace.

    The thread has `ticket` at the address `proof`, and its handled faults at `faults`.
    """

    slot: int
    ticket: int
    tid: int
    reason: int
    proof: int
    pc: int
    sp: int
    faults: int
    file: FileKey


class ChildExit(NamedTuple):
    """A child that its parent has reaped."""

    pid: int
    parent: int
    status: int
    command: list[str]


class _Request(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("ticket", "is_ready", "tid", "reason")),
        *((name, c_uint64) for name in ("proof", "pc", "sp", "faults")),
        ("file", c_uint64 * 4),
    )


class _File(ctypes.Structure):
    _fields_ = (("key", c_uint64 * 4), ("flags", c_uint32), ("unwinding_call", c_uint32))


class _Command(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("pid", "parent", "status", "length")),
        ("words", c_uint8 * _COMMAND_BYTES),
    )


class _Exit(ctypes.Structure):
    _fields_ = (("number", c_uint64), ("child", _Command))


class _Layout(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("tickets", "wakeups", "heartbeat", "is_abandoned")),
        *((name, c_uint32) for name in ("root", "uid", "gid", "announces_every_exec")),
        ("exits_written", c_uint64),
        ("server", c_uint64),
        ("library", c_char * (LONGEST_PATH + 1)),
        ("path", c_char * 64),
        ("requests", _Request * 64),
        ("files", _File * _FILES),
        ("is_awaited", c_uint8 * (1 << 16)),
        ("commands", _Command * 2048),
        ("exits", _Exit * _EXITS),
    )


class RunMemory:
    """The supervisor's side. Other processes open it by `path`, for as long as this one lives."""

    def __init__(self, root: int, library: str) -> None:
        descriptor = os.memfd_create(f"{NAME}-{os.getpid()}")
        os.ftruncate(descriptor, ctypes.sizeof(_Layout))
        self.path = f"/proc/{os.getpid()}/fd/{descriptor}"
        self._layout = layout = _Layout.from_buffer(mmap.mmap(descriptor, 0))
        layout.root, layout.uid, layout.gid = root, os.geteuid(), os.getegid()
        layout.server = os.getppid()
        layout.library, layout.path = os.fsencode(library), self.path.encode()
        self._requests = list(layout.requests)
        self._exits_read = 0
        self._wakeups_seen = 0

    def wait(self, seconds: float) -> bool:
        """Show that the supervisor lives, and wait for work. Returns whether there may be some."""
        layout = self._layout
        layout.heartbeat += 1
        timeout = struct.pack("<qq", 0, int(seconds * 1e9))
        wakeups = ctypes.byref(layout, _Layout.wakeups.offset)
        _libc.syscall(_FUTEX, wakeups, _FUTEX_WAIT, self._wakeups_seen, timeout)
        self._wakeups_seen = layout.wakeups
        return layout.exits_written != self._exits_read or any(x.is_ready for x in self._requests)

    def requests(self) -> list[Request]:
        ready = ((slot, each) for slot, each in enumerate(self._requests) if each.is_ready)
        return [
            Request(slot, x.ticket, x.tid, x.reason, x.proof, x.pc, x.sp, x.faults, tuple(x.file))
            for slot, x in ready
        ]

    def answer(self, request: Request) -> None:
        slot = self._requests[request.slot]
        slot.is_ready = 0
        slot.ticket = 0
        _libc.syscall(_FUTEX, ctypes.byref(slot), _FUTEX_WAKE, 1 << 10)

    def remember(self, key: FileKey, flags: Flags, unwinding_call: int) -> None:
        """Let this file be executed without a request. If the table is full, it is not."""
        slots = (self._layout.files[(key[1] + each) % _FILES] for each in range(_PROBES))
        if slot := next((each for each in slots if tuple(each.key) in (key, (0,) * 4)), None):
            slot.flags, slot.unwinding_call = flags, unwinding_call
            slot.key[:] = key

    def announce_every_exec(self) -> None:
        self._layout.announces_every_exec = 1

    def await_exit(self, pid: int) -> None:
        """Have the parent log the exit of this child, even if that is a success."""
        self._layout.is_awaited[pid % len(self._layout.is_awaited)] = 1

    def exits(self) -> Iterator[ChildExit]:
        """The exits that were logged since the last call. Of a flood, only the last are left."""
        written = self._layout.exits_written
        for number in range(max(self._exits_read, written - _EXITS), written):
            entry = self._layout.exits[number % _EXITS]
            # A writer that died half way is passed over once another has come after it.
            if entry.number <= number and number + 1 == written:
                return
            self._exits_read = number + 1
            child = _Command.from_buffer_copy(entry.child)
            if entry.number == number + 1:
                words = bytes(child.words)[: child.length].split(b"\0")[:-1]
                yield ChildExit(child.pid, child.parent, child.status, [*map(os.fsdecode, words)])


def handled_faults(data: bytes, tid: int) -> Iterator[tuple[bytes, Registers]]:
    """The `siginfo_t` and the registers of a thread's last handled faults, the oldest first."""
    whole = data[: len(data) // _HANDLED_FAULT.size * _HANDLED_FAULT.size]
    own = sorted(each for each in _HANDLED_FAULT.iter_unpack(whole) if each[0] == tid)
    for _tid, _number, info, *saved, vectors in own:
        registers = dict(zip(_SAVED, saved, strict=False))
        for number in range(16):
            registers[f"xmm{number}"] = int.from_bytes(vectors[16 * number :][:16], "little")
        yield info.ljust(128, b"\0"), registers | {"orig_rax": (1 << 64) - 1}
