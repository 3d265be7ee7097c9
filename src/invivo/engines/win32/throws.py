"""Keeps the stack of each C++ `throw`, for when its exception is thrown again and is fatal."""

import base64
from typing import Any, NamedTuple

from invivo.engines.win32.process import Process, Thread
from invivo.formats.windows.exceptions import CPP_EXCEPTION, GCC_EXCEPTION, GCC_OBJECT_AT
from invivo.formats.windows.registers import Registers

MAX_KEPT, MAX_STACK_BYTES = 64, 32 << 10

# From GCC's header of an exception: how many handlers have it, and what `rethrow_exception` throws.
_HANDLER_COUNT_AT, _PRIMARY_OBJECT_AT = -40, -80
_COMPARED_BYTES = 128


class _Throw(NamedTuple):
    raised: list[Any]
    registers: Registers
    start: int
    stack: bytes


class Throws:
    """The last throws of one process, by the address of what was thrown."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._kept: dict[int, _Throw] = {}
        # For a thread whose last throw was a rethrow, the first throw of that exception.
        self._origins: dict[int, _Throw | None] = {}

    def note(self, thread: Thread, raised: list[Any]) -> None:
        """Look at a first-chance exception."""
        _tid, code, _address, parameters = raised
        if code not in (CPP_EXCEPTION, GCC_EXCEPTION) or not parameters:
            return
        if not (registers := thread.registers()):
            return
        if code == CPP_EXCEPTION:
            thrown = parameters[1] if parameters[1:] else 0
            is_again = not thrown
            origin = self._being_handled(thread.id, registers["rsp"]) if is_again else None
        else:
            thrown, is_again = self._of_gcc(parameters[0])
            origin = self._kept.get(thrown) if is_again else None
        self._origins[thread.id] = origin
        if not is_again:
            self._kept.pop(thrown, None)
            self._kept[thrown] = _Throw(
                raised, registers, *thread.stack(registers, MAX_STACK_BYTES)
            )
            if len(self._kept) > MAX_KEPT:
                del self._kept[next(iter(self._kept))]

    def forget_thread(self, tid: int) -> None:
        self._origins.pop(tid, None)

    def origin(self, tid: int) -> list[object] | None:
        found = self._origins.get(tid)
        return found and [*found[:3], base64.b64encode(found.stack).decode()]

    def _of_gcc(self, header: int) -> tuple[int, bool]:
        read = self._process.read
        if read(header, 1) == b"\1":
            return int.from_bytes(read(header + _PRIMARY_OBJECT_AT, 8), "little"), True
        return header + GCC_OBJECT_AT, any(read(header + _HANDLER_COUNT_AT, 4))

    def _being_handled(self, tid: int, sp: int) -> _Throw | None:
        """MSVC runs a catch block below the frames of the throw, which stay as they were."""
        for each in reversed(self._kept.values()):
            if each.raised[0] == tid and (at := each.registers["rsp"]) > sp:
                copy = each.stack[at - each.start :][:_COMPARED_BYTES]
                if _are_alike(copy, self._process.read(at, len(copy))):
                    return each
        return None


def _are_alike(copy: bytes, now: bytes) -> bool:
    """The exception record is among these bytes, and unwinding changes its flags."""
    return len(copy) == len(now) and sum(x != y for x, y in zip(copy, now, strict=True)) <= 2
