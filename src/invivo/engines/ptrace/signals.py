"""Which signals end a program, and whether a thread is still inside the handler of a fault."""

import signal
import struct
from typing import Any, NamedTuple

from invivo.engines.proc_status import has_signal, status_fields
from invivo.engines.ptrace import kernel
from invivo.engines.ptrace.patches import peek
from invivo.formats.x86_64 import Registers

STOPPING = {signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
_IGNORED_BY_DEFAULT = {signal.SIGCHLD, signal.SIGCONT, signal.SIGURG, signal.SIGWINCH}
HARMLESS = STOPPING | _IGNORED_BY_DEFAULT
FAULTS = {
    *(signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL),
    *(signal.SIGABRT, signal.SIGTRAP, signal.SIGSYS),
}
ALL_BUT_FAULTS = (1 << 64) - 1 - sum(1 << number - 1 for number in FAULTS)

_HANDLER_STACK = 1 << 18


class Fault(NamedTuple):
    """A signal, and the thread as it was when the signal arrived."""

    info: bytes
    registers: Registers

    def details(self) -> dict[str, Any]:
        return {"signal": self.info.hex(), "registers": self.registers}


def has_default_action(tid: int, number: int) -> bool:
    return not has_signal(status_fields(tid), number, "SigCgt", "SigIgn")


def is_ignored(tid: int, number: int) -> bool:
    if number in _IGNORED_BY_DEFAULT:
        return not has_signal(status_fields(tid), number, "SigCgt")
    return has_signal(status_fields(tid), number, "SigIgn")


def is_unresolved(tid: int, fault: Fault, now: tuple[int, int] | None = None) -> bool:
    """Whether the thread has not got past this fault, though a handler took it.

    `now` has the stack pointer and the pc of a thread that is not stopped.
    """
    place = fault.registers["rsp"], fault.registers["rip"]
    now = now or (kernel.register(tid, "rsp"), kernel.register(tid, "rip"))
    if now == place:
        return True
    # The kernel saves these two side by side, above the handler's frames.
    return struct.pack("<QQ", *place) in peek(tid, now[0], _HANDLER_STACK)
