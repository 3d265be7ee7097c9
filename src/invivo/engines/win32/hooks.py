"""Has Frida put the recorder into a process, and reads what that writes."""

import importlib
import mmap
import secrets
import struct
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.engines.win32 import api
from invivo.formats.windows import wrapper_frames, wrappers
from invivo.formats.windows.registers import Registers

MAX_FUNCTIONS, MAX_STEPS = 1024, 24
_RING, _SLACK = 1 << 23, 1 << 17
_HEADER = 16 + 4 * MAX_FUNCTIONS
_RECORD, _PIECE = struct.Struct("<4I3Q"), struct.Struct("<QI4x")
_LAYOUT = {
    "unwindInfo": list(wrappers.UNWIND_INFO),
    "mark": list(wrappers.MARK),
    "trailerAt": wrapper_frames.TRAILER_AT,
}


class Step(NamedTuple):
    """A read of recorder.c's. With a `unit`, it reads a string of at most `size` bytes."""

    source: int
    offset: int
    is_a_pointer: bool
    size: int
    unit: int = 0


class Hook(NamedTuple):
    """A function to hook, and what to read at its entry and its return."""

    address: int
    original: bytes
    wrapper: wrappers.Wrapper
    at_entry: Sequence[Step]
    at_return: Sequence[Step]
    only_clicks: bool


class Record(NamedTuple):
    """An entry or a return, at a `time` of `perf_counter_ns`. `slot` has its return address."""

    number: int
    is_a_return: bool
    thread: int
    time: int
    slot: int
    caller: int
    registers: Registers
    pieces: list[tuple[int, bytes]]


class Ring:
    """The memory that the recorder writes to. It outlives a crash, and the last calls with it."""

    def __init__(self, pointer_size: int) -> None:
        self.name, self._size = f"Local\\invivo-calls-{secrets.token_hex(16)}", pointer_size
        shared: Any = mmap.mmap
        self._memory: mmap.mmap = shared(-1, _HEADER + _RING + _SLACK, self.name)
        struct.pack_into("<I", self._memory, 8, _RING)
        api.checked("QueryPerformanceFrequency", frequency := api.buffer(8))
        self._frequency, self._read = int.from_bytes(frequency.raw, "little"), 0

    def lost(self, number: int) -> int:
        return int(struct.unpack_from("<I", self._memory, 16 + 4 * number)[0])

    def take(self, is_last: bool) -> Iterator[Record]:
        """The target can write here too, so nothing is believed."""
        for _record in range(_RING // _RECORD.size):
            at = _HEADER + self._read % _RING
            header = _RECORD.unpack_from(self._memory, at)
            size, is_whole, number, thread, ticks, slot, caller = header
            if not _RECORD.size < size <= _SLACK or not (is_whole or is_last):
                return
            data = self._memory[at + _RECORD.size : at + size]
            self._memory[at : at + size] = bytes(size)
            self._read = (self._read + size) % (1 << 32)
            struct.pack_into("<I", self._memory, 4, self._read)
            if is_whole:
                time, is_a_return = ticks * 10**9 // self._frequency, bool(number % 2)
                read = wrappers.saved_registers(data, self._size), self._pieces(data)
                yield Record(number // 2, is_a_return, thread, time, slot, caller, *read)

    def close(self) -> None:
        self._memory.close()

    def _pieces(self, data: bytes) -> list[tuple[int, bytes]]:
        at, found = wrappers.saved_size(self._size) + 2 * self._size, []
        while at + _PIECE.size <= len(data):
            address, size = _PIECE.unpack_from(data, at)
            at += _PIECE.size + size
            found.append((address, data[at - size : at]))
        return found


def install(
    folder: Path, pid: int, ring: Ring, hooks: Sequence[Hook], timeout_s: float
) -> list[bytes | None]:
    """For each hook, the jump that would start it. This blocks, and the process must be running."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    frida: Any = importlib.import_module("frida")
    here, patience = Path(__file__).parent, frida.Cancellable()
    timer = threading.Timer(timeout_s, patience.cancel)
    timer.start()
    session = None
    try:
        with patience:
            session = frida.attach(pid)
            script = session.create_script((here / "hooks.js").read_text("utf-8"))
            script.load()
            source = (here / "recorder.c").read_text("utf-8")
            described = [_as_data(number, hook) for number, hook in enumerate(hooks)]
            made = script.exports_sync.prepare(source, ring.name, _LAYOUT, described)
            # A call may be inside a wrapper at any later time.
            script.eternalize()
    except Exception as error:  # Frida's have no common base.
        what = f"Frida failed: {str(error).partition(chr(10))[0] or type(error).__name__}"
        raise InvivoError(Code.ENGINE_FAILED, what, "Breakpoints are used") from None
    finally:
        timer.cancel()
        with suppress(Exception):
            if session:
                session.detach()
    return [
        x and _jump(hook.address, int(x[0], 16), x[1]) for hook, x in zip(hooks, made, strict=True)
    ]


def _as_data(number: int, hook: Hook) -> dict[str, object]:
    steps = (int(part) for step in (*hook.at_entry, *hook.at_return) for part in step)
    plan = [number, int(hook.only_clicks), len(hook.at_entry), len(hook.at_return), *steps]
    code, holes = hook.wrapper
    return {
        "address": hex(hook.address),
        "original": list(hook.original),
        "code": list(code),
        "holes": holes,
        "plan": plan,
    }


def _jump(start: int, wrapper: int, covered: int) -> bytes:
    return (b"\xe9" + struct.pack("<I", (wrapper - start - 5) % (1 << 32))).ljust(covered, b"\x90")
