"""The supervisor's messages as typed events."""

import signal
from collections.abc import Sequence
from dataclasses import dataclass

from invivo.engines.channel import Message
from invivo.formats import linux
from invivo.formats.x86_64 import Registers
from invivo.targets.native.events import AllExited, Exited, HitsSkipped, Suspended
from invivo.targets.native.linux.traps import Trap
from invivo.targets.native.streams import signal_name

# Parents end their workers, servers and pipelines with these every day.
_INTERRUPTS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGPIPE, signal.SIGKILL)


@dataclass(frozen=True)
class Born:
    """A process was forked."""

    pid: int
    parent: int


@dataclass(frozen=True)
class AskedForTracer:
    """An untraced process is about to be traced: for its exec, its failure, or up to a trap."""

    pid: int
    ancestors: tuple[int, ...]
    is_exec: bool
    traps: dict[int, Trap]


@dataclass(frozen=True)
class AtExec(Suspended):
    """The process has executed a program, and run none of it."""


@dataclass(frozen=True, kw_only=True)
class AtTrap(Suspended):
    """A thread has reached one of the hardware breakpoints of `traps.py`."""

    address: int


@dataclass(frozen=True, kw_only=True)
class AtFault(Suspended):
    """The process is about to die. If a handler ran first, `registers` are from before that.

    `trap` is set if it would die of a SIGTRAP. Its other threads are then still running.
    """

    signal: linux.SignalInfo | None
    registers: Registers | None
    trap: linux.SignalInfo | None


@dataclass(frozen=True, kw_only=True)
class AtStop(Suspended):
    """A thread is at a breakpoint, has `arrived` where its step was to go, or has written.

    `memory` is what the conditions or the watches had at that moment. If it `is_whole`, all
    threads are stopped.
    """

    registers: Registers
    arrived: bool
    has_written: bool
    is_whole: bool
    memory: Sequence[tuple[int, bytes]]


def decode(
    message: Message,
) -> Born | AskedForTracer | Exited | AllExited | HitsSkipped | Suspended:
    match message:
        case {"event": "birth", "pid": pid, "parent": parent}:
            return Born(pid, parent)
        case {"event": "request", "pid": pid, "ancestors": ancestors, **request}:
            traps = {address: Trap(name) for address, name in request["traps"]}
            return AskedForTracer(pid, tuple(ancestors), request["is_exec"], traps)
        case {"event": "exit", "pid": pid, "code": code, **reaped}:
            # Shells add 128 to the number of the signal that ended their command.
            interrupt = next((each for each in _INTERRUPTS if code in (-each, 128 + each)), 0)
            name = signal_name(-code) if code < 0 else None
            parent, command = reaped.get("parent", 0), tuple(reaped.get("command", ()))
            return Exited(pid, code, name, interrupt, parent=parent, command=command)
        case {"event": "exec", "pid": pid, "tid": tid}:
            return AtExec(pid, tid)
        case {"event": "trap", "pid": pid, "tid": tid, "address": address}:
            return AtTrap(pid, tid, address=address)
        case {"event": "signal" | "exiting" as kind, "pid": pid, "tid": tid, **fault}:
            return AtFault(
                pid,
                tid,
                is_exiting=kind == "exiting",
                signal=_signal_info(fault.get("signal")),
                registers=fault.get("registers"),
                trap=_signal_info(fault.get("trap")),
            )
        case {"event": "stop", "pid": pid, "tid": tid, **stop}:
            return AtStop(
                pid,
                tid,
                at_breakpoint=True,
                registers=stop["registers"],
                arrived=stop["arrived"],
                has_written=stop["has_written"],
                is_whole=stop["is_whole"],
                memory=[(address, bytes.fromhex(data)) for address, data in stop["memory"]],
            )
        case {"event": "skipped", "counts": counts}:
            return HitsSkipped(counts)
        case {"event": "empty"}:
            return AllExited()
    raise ValueError(message)


def _signal_info(text: str | None) -> linux.SignalInfo | None:
    return linux.parse_siginfo(bytes.fromhex(text)) if text else None
