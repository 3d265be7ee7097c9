"""Keeps a main thread out of harm's way while another tracer borrows it.

Frida calls the allocator and the loader from wherever it finds the thread, and makes some system
calls fail. A parked thread holds no lock of theirs, and is put back as a stop of ours leaves it.
"""

import os

from invivo.engines.ptrace import kernel, signals
from invivo.engines.ptrace.exec_setup import PR_SET_PTRACER, PRCTL
from invivo.engines.ptrace.patches import memory_of

# syscall; again: mov eax, pause; syscall; jmp again
_WAITING = bytes.fromhex("0f05 b822000000 0f05 ebf7")
_BELOW_THE_RED_ZONE = 512
_GETPID = 39


class Parking:
    """A thread that waits in a loop of ours, and what it was doing before."""

    def __init__(self, tid: int, spot: int, tracers_below: int | None) -> None:
        """`spot` is code that nothing executes. Under Yama, `tracers_below` may then attach."""
        self._tid, self._spot = tid, spot
        self._state = kernel.save(tid)
        with memory_of(tid) as memory:
            self._code = os.pread(memory, len(_WAITING), spot)
            os.pwrite(memory, _WAITING, spot)
        # Frida's threads inherit this mask, and so never take a signal that is the program's.
        self._mask = kernel.swap_signal_mask(tid, signals.ALL_BUT_FAULTS)
        changes = {
            "rip": spot,
            "rsp": kernel.register(tid, "rsp") - _BELOW_THE_RED_ZONE & ~15,
            "orig_rax": -1,
            "rax": PRCTL if tracers_below else _GETPID,
            "rdi": PR_SET_PTRACER,
            "rsi": tracers_below or 0,
        }
        for name, value in changes.items():
            kernel.set_register(tid, name, value)

    def end(self) -> None:
        kernel.restore(self._tid, self._state)
        kernel.set_signal_mask(self._tid, self._mask)
        with memory_of(self._tid) as memory:
            os.pwrite(memory, self._code, self._spot)
