"""The supervisor's messages as typed events."""

import signal
from dataclasses import dataclass

from invivo.engines.channel import Message
from invivo.formats import linux
from invivo.formats.x86_64 import Registers
from invivo.targets.native.events import AllExited, Exited, Suspended
from invivo.targets.native.streams import signal_name

# Parents end their workers, servers and pipelines with these every day.
_INTERRUPTS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGPIPE, signal.SIGKILL)


@dataclass(frozen=True)
class Born:
    """A process was forked."""

    pid: int
    parent: int


@dataclass(frozen=True)
class AtExec(Suspended):
    """The process has executed a program, and run none of it."""


@dataclass(frozen=True, kw_only=True)
class AtTrap(Suspended):
    """A thread has reached one of the hardware breakpoints of `traps.py`."""

    address: int


@dataclass(frozen=True, kw_only=True)
class AtFault(Suspended):
    """The process is about to die. If a handler ran first, `registers` are from before that."""

    signal: linux.SignalInfo | None
    registers: Registers | None


@dataclass(frozen=True, kw_only=True)
class AtStop(Suspended):
    """A thread is at a breakpoint, has `arrived` where its step was to go, or has written."""

    registers: Registers
    arrived: bool
    has_written: bool


def decode(message: Message) -> Born | Exited | AllExited | Suspended:
    match message:
        case {"event": "birth", "pid": pid, "parent": parent}:
            return Born(pid, parent)
        case {"event": "exit", "pid": pid, "code": code}:
            # Shells add 128 to the number of the signal that ended their command.
            interrupt = next((each for each in _INTERRUPTS if code in (-each, 128 + each)), 0)
            return Exited(pid, code, signal_name(-code) if code < 0 else None, interrupt)
        case {"event": "exec", "pid": pid, "tid": tid}:
            return AtExec(pid, tid)
        case {"event": "trap", "pid": pid, "tid": tid, "address": address}:
            return AtTrap(pid, tid, address=address)
        case {"event": "signal" | "exiting" as kind, "pid": pid, "tid": tid, **fault}:
            info = linux.parse_siginfo(bytes.fromhex(fault["signal"])) if fault else None
            registers = fault.get("registers")
            return AtFault(pid, tid, is_exiting=kind == "exiting", signal=info, registers=registers)
        case {"event": "stop", "pid": pid, "tid": tid, **stop}:
            return AtStop(
                pid,
                tid,
                at_breakpoint=True,
                registers=stop["registers"],
                arrived=stop["arrived"],
                has_written=bool(stop["watched"]),
            )
        case {"event": "empty"}:
            return AllExited()
    raise ValueError(message)
