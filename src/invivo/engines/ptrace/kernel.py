"""The system calls. A tracee accepts them only from the thread that seized it."""

import ctypes
import errno
import os
import struct
from signal import SIGKILL

from invivo.formats import x86_64
from invivo.formats.x86_64 import Registers

WAIT_ALL = 0x40000000

EVENT_FORK, EVENT_VFORK, EVENT_CLONE, EVENT_EXEC, EVENT_VFORK_DONE, EVENT_EXIT = range(1, 7)
EVENT_STOP = 128
KILL_ON_EXIT = 1 << 20
# With this option, a stop at a system call has a number that no signal has.
MARK_SYSCALL_STOPS, SYSCALL_STOP = 1, 0x85
ERESTARTSYS, ERESTARTNOHAND = 512, 514

_PEEKUSER, _POKEUSER, _CONT, _SINGLESTEP, _GETREGS, _GETFPREGS, _DETACH = 3, 6, 7, 9, 12, 14, 17
_GETEVENTMSG, _GETSIGINFO, _SEIZE, _INTERRUPT, _LISTEN = 0x4201, 0x4202, 0x4206, 0x4207, 0x4208
_PEEKSIGINFO, _GETSIGMASK, _SETSIGMASK = 0x4209, 0x420A, 0x420B
_SETREGS, _GETREGSET, _SETREGSET, _NT_X86_XSTATE = 13, 0x4204, 0x4205, 0x202
_SYSCALL, _SETOPTIONS, _SETSIGINFO = 24, 0x4200, 0x4203
_LARGEST_XSTATE = 1 << 16
_MAX_PENDING = 32
_SETFPREGS = 15
_ST0, _XMM0 = slice(32, 42), 160
_DEBUG_REGISTERS_AT = 848
_PR_SET_PDEATHSIG, _PR_SET_NAME, _PR_SET_CHILD_SUBREAPER = 1, 15, 36

# These fail with EINTR after a mere stop: reads, writes and the other socket calls under a
# timeout, System V semaphores, sigtimedwait, and the waits of epoll, AIO and io_uring.
NOT_RESTARTED = frozenset(
    (0, 1, 19, 20, 42, 43, 44, 45, 46, 47, 288, 299, 307, 65, 220, 128, 232, 281, 441, 208, 426)
)

_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.argtypes = (ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p)
_libc.ptrace.restype = ctypes.c_long


def _ptrace(request: int, tid: int, address: object = 0, data: object = 0) -> int:
    ctypes.set_errno(0)
    result: int = _libc.ptrace(request, tid, address, data)
    if result == -1 and (number := ctypes.get_errno()):
        raise OSError(number, os.strerror(number))
    return result


def _fetch(request: int, tid: int, size: int) -> bytes:
    buffer = ctypes.create_string_buffer(size)
    _ptrace(request, tid, 0, buffer)
    return buffer.raw


def seize(tid: int, options: int = 0) -> None:
    _ptrace(_SEIZE, tid, 0, options)


def set_options(tid: int, options: int) -> None:
    _ptrace(_SETOPTIONS, tid, 0, options)


def reporting(*events: int) -> int:
    """The options that make a tracee stop at these events."""
    return sum(1 << event for event in events)


def interrupt(tid: int) -> None:
    _ptrace(_INTERRUPT, tid)


def resume(tid: int, signal: int = 0) -> None:
    _ptrace(_CONT, tid, 0, signal)


def resume_to_system_call(tid: int, signal: int = 0) -> None:
    """It stops again as it next enters or leaves one."""
    _ptrace(_SYSCALL, tid, 0, signal)


def step(tid: int) -> None:
    _ptrace(_SINGLESTEP, tid)


def listen(tid: int) -> None:
    """Leave a thread in its job-control stop."""
    _ptrace(_LISTEN, tid)


def detach(tid: int, signal: int = 0) -> None:
    _ptrace(_DETACH, tid, 0, signal)


def register_blocks(tid: int) -> tuple[bytes, bytes]:
    """The arguments of `x86_64.unpack`."""
    general = _fetch(_GETREGS, tid, x86_64.GENERAL.size)
    return general, _fetch(_GETFPREGS, tid, x86_64.FLOATING_SIZE)


def registers(tid: int) -> Registers:
    """Those of `x86_64.unpack`, and the one in which a `long double` is returned."""
    general, floating = register_blocks(tid)
    return x86_64.unpack(general, floating) | {"st0": int.from_bytes(floating[_ST0], "little")}


def general_registers(tid: int) -> Registers:
    return x86_64.unpack(_fetch(_GETREGS, tid, x86_64.GENERAL.size))


def set_general_registers(tid: int, values: Registers) -> None:
    _ptrace(_SETREGS, tid, 0, x86_64.GENERAL.pack(*(values[x] % (1 << 64) for x in x86_64.NAMES)))


def set_registers(tid: int, changes: Registers) -> None:
    """Change some general and vector registers."""
    set_general_registers(tid, general_registers(tid) | changes)
    if vectors := [each for each in changes if each.startswith("xmm")]:
        block = bytearray(_fetch(_GETFPREGS, tid, x86_64.FLOATING_SIZE))
        for name in vectors:
            start = _XMM0 + 16 * int(name[3:])
            block[start : start + 16] = changes[name].to_bytes(16, "little")
        _ptrace(_SETFPREGS, tid, 0, bytes(block))


def register(tid: int, name: str) -> int:
    return _ptrace(_PEEKUSER, tid, 8 * x86_64.NAMES.index(name)) % (1 << 64)


def set_register(tid: int, name: str, value: int) -> None:
    _ptrace(_POKEUSER, tid, 8 * x86_64.NAMES.index(name), value % (1 << 64))


def save(tid: int) -> tuple[bytes, bytes]:
    """All registers, the vector ones too."""
    extended = ctypes.create_string_buffer(_LARGEST_XSTATE)
    span = (ctypes.c_size_t * 2)(ctypes.addressof(extended), _LARGEST_XSTATE)
    _ptrace(_GETREGSET, tid, _NT_X86_XSTATE, span)
    return _fetch(_GETREGS, tid, x86_64.GENERAL.size), extended.raw[: span[1]]


def restore(tid: int, state: tuple[bytes, bytes]) -> None:
    general, extended = (ctypes.create_string_buffer(each) for each in state)
    _ptrace(_SETREGS, tid, 0, general)
    span = (ctypes.c_size_t * 2)(ctypes.addressof(extended), len(state[1]))
    _ptrace(_SETREGSET, tid, _NT_X86_XSTATE, span)


def set_debug_register(tid: int, number: int, value: int) -> None:
    _ptrace(_POKEUSER, tid, _DEBUG_REGISTERS_AT + 8 * number, value)


def debug_register(tid: int, number: int) -> int:
    return _ptrace(_PEEKUSER, tid, _DEBUG_REGISTERS_AT + 8 * number)


def signal_mask(tid: int) -> int:
    mask = ctypes.c_uint64()
    _ptrace(_GETSIGMASK, tid, 8, ctypes.byref(mask))
    return mask.value


def set_signal_mask(tid: int, mask: int) -> None:
    _ptrace(_SETSIGMASK, tid, 8, ctypes.byref(ctypes.c_uint64(mask)))


def swap_signal_mask(tid: int, mask: int) -> int:
    old = signal_mask(tid)
    set_signal_mask(tid, mask)
    return old


def pending_signals(tid: int, shared: bool = False) -> list[tuple[int, int]]:
    """The number and code of each signal that waits for this very thread, or for any."""
    infos = ctypes.create_string_buffer(128 * _MAX_PENDING)
    count = _ptrace(_PEEKSIGINFO, tid, struct.pack("<QIi", 0, shared, _MAX_PENDING), infos)
    return list(struct.iter_unpack("<i4xi116x", infos.raw[: 128 * count]))


def signal_info(tid: int) -> bytes:
    return _fetch(_GETSIGINFO, tid, 128)


def set_signal_info(tid: int, info: bytes) -> None:
    _ptrace(_SETSIGINFO, tid, 0, info)


def signal_code(tid: int) -> int:
    return int.from_bytes(signal_info(tid)[8:12], "little")


def replace_fault_address(tid: int, old: int, new: int) -> None:
    info = signal_info(tid)
    if info[16:24] == old.to_bytes(8, "little"):
        set_signal_info(tid, info[:16] + new.to_bytes(8, "little") + info[24:])


def event_message(tid: int) -> int:
    return int.from_bytes(_fetch(_GETEVENTMSG, tid, 8), "little")


def event_of(status: int) -> int:
    return status >> 16


def signal_of(status: int) -> int:
    """The signal that a stopped thread was about to receive, if that is why it stopped."""
    return 0 if event_of(status) else os.WSTOPSIG(status)


def restart_interrupted_call(tid: int) -> None:
    """Hide our stop from the thread. If a signal handler runs, the call still fails."""
    failed = x86_64.signed(register(tid, "rax")) == -errno.EINTR
    if failed and register(tid, "orig_rax") in NOT_RESTARTED:
        set_register(tid, "rax", -ERESTARTNOHAND)


def die_with_parent() -> None:
    _libc.prctl(_PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0)


def rename_this_process(name: str) -> None:
    _libc.prctl(_PR_SET_NAME, name.encode(), 0, 0, 0)


def adopt_orphans() -> None:
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
