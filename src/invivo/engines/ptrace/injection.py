"""Starts a thread in a running interpreter, which runs a script there and ends.

One thread of the process is borrowed for three short calls, and only where it holds no lock of
the allocator. The script runs in the new thread, so it does not matter what the others wait for.
"""

import errno
import mmap
import os
import signal
import struct
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from invivo.engines.proc_status import status_fields
from invivo.engines.ptrace import kernel, signals
from invivo.engines.ptrace.blocked_calls import would_notice_a_stop
from invivo.engines.ptrace.call_repair import CallRepair
from invivo.engines.ptrace.patches import memory_of
from invivo.formats import x86_64

_PATIENCE_S = 3
_CHOOSY_S = 0.05
_CODE_ROOM = 128
_BELOW_THE_RED_ZONE = 512
_DIRECTION_FLAG = 0x400
_ARGUMENTS = ("rdi", "rsi", "rdx", "rcx", "r8", "r9")
_RESTARTS = (-512, -513, -514, -516)


def run_script(
    calls: CallRepair,
    options: int,
    pid: int,
    script: str,
    functions: Mapping[str, int],
    safe_code: Sequence[tuple[int, int]],
) -> bool:
    """`functions` has the addresses that `_call_in` and `_thread_code` name.

    Returns whether a thread is still traced, until the call that it was borrowed from ends.
    It then has these `options` of ptrace, as the process may be attached to meanwhile.
    """
    began, turn = time.monotonic(), 0
    while True:
        tids = sorted(map(int, os.listdir(f"/proc/{pid}/task")))
        if time.monotonic() - began < _CHOOSY_S:
            tids = [tid for tid in tids if not would_notice_a_stop(tid)] or tids
        if _try_thread(calls, options, tids[turn % len(tids)], script, functions, safe_code):
            return bool(calls.threads)
        if time.monotonic() - began > _PATIENCE_S:
            raise OSError(errno.EBUSY, "no thread came to a safe place")
        turn += 1
        time.sleep(0.001)


def is_safe_to_borrow(tid: int, calls: CallRepair, safe_code: Sequence[tuple[int, int]]) -> bool:
    registers = kernel.general_registers(tid)
    in_a_call = x86_64.signed(registers["orig_rax"]) >= 0
    blocked = tid in calls.threads or (in_a_call and x86_64.signed(registers["rax"]) in _RESTARTS)
    return blocked or any(start <= registers["rip"] < end for start, end in safe_code)


def borrow(tid: int, script: str, functions: Mapping[str, int]) -> bool:
    """Have a stopped thread start the new one. False if the interpreter is not ready."""
    state, mask = kernel.save(tid), kernel.swap_signal_mask(tid, signals.ALL_BUT_FAULTS)
    try:
        return _call_in(tid, script.encode() + b"\0", functions)
    finally:
        kernel.restore(tid, state)
        kernel.set_signal_mask(tid, mask)


def _try_thread(
    calls: CallRepair,
    options: int,
    tid: int,
    script: str,
    functions: Mapping[str, int],
    safe_code: Sequence[tuple[int, int]],
) -> bool:
    if status_fields(tid).get("State", "X")[0] not in "RSt":
        return False
    try:
        # It may have been kept after an earlier try, to finish its call.
        if tid not in calls.threads:
            calls.before_seizing([tid])
            kernel.seize(tid, kernel.MARK_SYSCALL_STOPS)
        _stop(calls, tid)
        kernel.set_options(tid, 0)
        if not is_safe_to_borrow(tid, calls, safe_code):
            return False
        return borrow(tid, script, functions)
    except ProcessLookupError:
        calls.forget(tid)
        return False
    finally:
        with suppress(OSError):
            kernel.set_options(tid, options)
            if not calls.keeps(tid, 0):
                kernel.detach(tid)


def _stop(calls: CallRepair, tid: int) -> None:
    calls.interrupt(tid)
    while True:
        if calls.takes_stop(tid, status := _next_stop(tid)):
            continue
        if not (arrived := kernel.signal_of(status)):
            return
        calls.interrupt(tid)
        if not calls.resumes(tid, arrived):
            kernel.resume(tid, arrived)


def _call_in(tid: int, script: bytes, functions: Mapping[str, int]) -> bool:
    if not _call(tid, functions["is_ready"]) & 0xFFFFFFFF:
        return False
    size, flags = _CODE_ROOM + len(script), mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    page = _call(tid, functions["mmap"], 0, size, mmap.PROT_READ | mmap.PROT_EXEC, flags, -1, 0)
    if x86_64.signed(page) == -1:
        raise OSError(errno.ENOMEM, "it may not map code")
    with memory_of(tid) as memory:
        os.pwrite(memory, _thread_code(page, size, functions).ljust(_CODE_ROOM) + script, page)
    if x86_64.signed(_call(tid, functions["start_thread"], page, 0)) == -1:
        _call(tid, functions["munmap"], page, size)
        raise OSError(errno.EAGAIN, "it cannot start a thread")
    return True


def _thread_code(page: int, size: int, functions: Mapping[str, int]) -> bytes:
    """`token = enter(); run(script, NULL); leave(token); return munmap(page, size)`"""

    def load(opcode: bytes, value: int) -> bytes:
        return b"\x48" + opcode + struct.pack("<Q", value)

    rax, rsi, rdi, call_rax = b"\xb8", b"\xbe", b"\xbf", b"\xff\xd0"
    return b"".join(
        [
            b"\xf3\x0f\x1e\xfa",  # endbr64
            b"\x53",  # push rbx
            load(rax, functions["enter"]) + call_rax,
            b"\x89\xc3",  # mov ebx, eax
            load(rdi, page + _CODE_ROOM),
            b"\x31\xf6",  # xor esi, esi
            load(rax, functions["run"]) + call_rax,
            b"\x89\xdf",  # mov edi, ebx
            load(rax, functions["leave"]) + call_rax,
            b"\x5b",  # pop rbx
            load(rdi, page) + load(rsi, size) + load(rax, functions["munmap"]),
            b"\xff\xe0",  # jmp rax, since there is no page left to return to
        ]
    )


def _call(tid: int, function: int, *arguments: int) -> int:
    """The function returns to address 0, and that fault is never delivered."""
    top = ((kernel.register(tid, "rsp") - _BELOW_THE_RED_ZONE) & ~15) - 8
    with memory_of(tid) as memory:
        os.pwrite(memory, bytes(8), top)
    flags = kernel.register(tid, "eflags") & ~_DIRECTION_FLAG
    changes = {"rsp": top, "rip": function, "rax": 0, "orig_rax": -1, "eflags": flags}
    for name, value in (changes | dict(zip(_ARGUMENTS, arguments, strict=False))).items():
        kernel.set_register(tid, name, value)
    arrived = 0
    while arrived != signal.SIGSEGV:
        kernel.resume(tid, arrived)
        arrived = kernel.signal_of(_next_stop(tid))
    if kernel.register(tid, "rip"):
        raise OSError(errno.EFAULT, "a call in it failed")
    return kernel.register(tid, "rax")


def _next_stop(tid: int) -> int:
    status = os.waitpid(tid, kernel.WAIT_ALL)[1]
    if not os.WIFSTOPPED(status):
        raise ProcessLookupError
    return status
