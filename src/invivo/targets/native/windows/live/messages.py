"""The supervisor's messages as typed events."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from invivo.engines.channel import Message
from invivo.formats.windows.minidump import LoadedModule, Raised
from invivo.formats.windows.registers import Registers
from invivo.targets.native.events import AllExited, Exited, Suspended

_CONTROL_C_EXIT = 0xC000013A


@dataclass(frozen=True, kw_only=True)
class AtLoad(Suspended):
    """A module was loaded. The first of a process is its program."""

    module: LoadedModule
    is_first: bool


@dataclass(frozen=True, kw_only=True)
class AtUnload(Suspended):
    """The library at `start` was unloaded."""

    start: int


@dataclass(frozen=True, kw_only=True)
class AtException(Suspended):
    """An exception was raised. Unless it `is_fatal`, the program's handlers are still to see it."""

    raised: Raised
    registers: Registers
    is_fatal: bool


@dataclass(frozen=True)
class AtTrap(Suspended):
    """A thread has executed a breakpoint instruction of the program's own, and is past it."""


class FirstThrow(NamedTuple):
    """Where an exception began, with a copy of the `stack` from `start` on."""

    raised: Raised
    registers: Registers
    start: int
    stack: bytes


def decode(message: Message) -> Exited | AllExited | Suspended:
    match message:
        case {"event": "birth" | "load" as kind, "pid": pid, "tid": tid, "module": module}:
            return AtLoad(pid, tid, module=loaded_module(module), is_first=kind == "birth")
        case {"event": "unload", "pid": pid, "tid": tid, "start": start}:
            return AtUnload(pid, tid, start=start)
        case {"event": "stop", "pid": pid, "tid": tid}:
            return Suspended(pid, tid, at_breakpoint=True)
        case {"event": "trap", "pid": pid, "tid": tid}:
            return AtTrap(pid, tid, at_breakpoint=True)
        case {"event": kind, "pid": pid, "raised": described, **rest}:
            raised, is_fatal = raised_of(described), kind == "crash"
            return AtException(
                pid, raised.thread, raised=raised, registers=rest["registers"], is_fatal=is_fatal
            )
        case {"event": "exit", "pid": pid, "code": code}:
            return Exited(pid, code, interrupt=code if code == _CONTROL_C_EXIT else 0)
        case {"event": "empty"}:
            return AllExited()
    raise ValueError(message)


def raised_of(described: list[Any]) -> Raised:
    tid, code, address, parameters = described
    return Raised(tid, code, address, tuple(parameters))


def loaded_module(described: list[Any]) -> LoadedModule:
    path, start, size, timestamp = described
    return LoadedModule(path, start, size, timestamp, None)
