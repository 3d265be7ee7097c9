"""Another process and its threads. Reading them needs no debugger and stops nothing."""

import ctypes
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from invivo.engines.win32 import api
from invivo.formats.binary import read_as
from invivo.formats.windows.minidump import COMMITTED
from invivo.formats.windows.minidump_writing import Region
from invivo.formats.windows.registers import CONTEXTS, Registers, from_context, place_of

READING, EVERYTHING = 0x100410, 0x1FFFFF
MAX_STACK_BYTES = 1 << 20

_PAGE = 4096
_THREAD_RIGHTS = 0x10085A
_PRIVATE, _IMAGE = 0x20000, 0x1000000
_READABLE, _GUARD = 0xEE, 0x100
_CONTROL, _INTEGER, _X87, _DEBUG = 1, 2, 8, 0x10
_ONLY_EXTENDED, _AVX, _LARGEST_CONTEXT = 0x100040, 0xE4, 32 << 10
_SAME_ACCESS, _PIPE = 2, 3
# A 32-bit thread's own block follows the one that the kernel knows.
_TO_THE_NARROW_BLOCK = 0x2000


class Process:
    """An open handle of a process."""

    def __init__(self, pid: int, rights: int = READING) -> None:
        self.pid, self.handle = pid, api.handle("OpenProcess", rights, False, pid)
        self.pointer_size = 4 if api.flag("IsWow64Process", self.handle) else 8

    @property
    def is_alive(self) -> bool:
        return api.number("WaitForSingleObject", self.handle, 0) != 0

    @property
    def is_debugged(self) -> bool:
        return api.flag("CheckRemoteDebuggerPresent", self.handle)

    @cached_property
    def started(self) -> float:
        times = [api.buffer(8) for _each in range(4)]
        api.checked("GetProcessTimes", self.handle, *times)
        return int.from_bytes(times[0].raw, "little") / 1e7 - 11_644_473_600

    @property
    def parent(self) -> int:
        return int(api.asked("NtQueryInformationProcess", "40xQ", self.handle, 0)[0])

    @property
    def block(self) -> int:
        """Its PEB."""
        (wide,) = api.asked("NtQueryInformationProcess", "8xQ32x", self.handle, 0)
        (narrow,) = api.asked("NtQueryInformationProcess", "Q", self.handle, 26)
        # Wine says only that there is a 32-bit one, and has it on the next page.
        return int(wide + _PAGE if narrow == 1 else narrow or wide)

    def read(self, address: int, size: int) -> bytes:
        """Touching a guard page would use it up, but this only fails there."""
        if size <= 0 or not 0 <= address < 1 << 47:
            return b""
        data = api.buffer(size)
        if api.number("ReadProcessMemory", self.handle, address, data, size, 0):
            return data.raw
        first = _PAGE - address % _PAGE
        if size <= first:
            return b""
        half = first + (size - first) // 2 // _PAGE * _PAGE
        head = self.read(address, half)
        return head + self.read(address + half, size - half) if len(head) == half else head

    def write(self, address: int, data: bytes) -> None:
        api.checked("WriteProcessMemory", self.handle, address, data, len(data), 0)
        api.number("FlushInstructionCache", self.handle, address, len(data))

    def is_a_pipe(self, handle: int) -> bool:
        """Whether a handle of the process's is one."""
        own, here = ctypes.c_uint64(), api.raw("GetCurrentProcess")
        copying = self.handle, handle, here, ctypes.byref(own), 0, False, _SAME_ACCESS
        if not api.number("DuplicateHandle", *copying):
            return False
        kind = api.number("GetFileType", own.value)
        api.close(own.value)
        return kind == _PIPE

    def region(self, address: int) -> Region | None:
        """Its `protection` is 0 unless it is committed."""
        found = api.buffer(48)
        if not api.raw("VirtualQueryEx", self.handle, address, found, len(found)):
            return None
        start, size, state, protection, kind = struct.unpack("<Q16xQIII4x", found)
        if state != COMMITTED:
            protection = 0
        is_readable = protection & _READABLE and not protection & _GUARD
        is_kept = bool(is_readable) and kind in (_PRIVATE, _IMAGE)
        return Region(start, size, protection, kind, is_kept)

    def regions(self) -> Iterator[Region]:
        address = 0
        while address < 1 << min(8 * self.pointer_size, 47) and (found := self.region(address)):
            if found.protection:
                yield found
            address = found.start + found.size

    def close(self) -> None:
        api.close(self.handle)
        self.handle = 0


class Thread:
    """An open handle of a thread. `block` is the address of its TEB."""

    def __init__(self, process: Process, tid: int) -> None:
        self.id, self._process, self._size = tid, process, process.pointer_size
        self.handle = api.handle("OpenThread", _THREAD_RIGHTS, False, tid)
        self._prefix = "Wow64" if self._size == 4 else ""
        try:
            block, pid = api.asked("NtQueryInformationThread", "8xQQ24x", self.handle, 0)
            if pid != process.pid:
                raise OSError(f"thread {tid} is another process's by now")
        except OSError:
            self.close()
            raise
        self.block: int = block + _TO_THE_NARROW_BLOCK if self._size == 4 else block

    @property
    def name(self) -> str:
        text = ctypes.c_wchar_p()
        if not api.exists("GetThreadDescription"):
            return ""
        if api.number("GetThreadDescription", self.handle, ctypes.byref(text)) >> 31:
            return ""
        name = text.value or ""
        api.raw("LocalFree", text)
        return name

    def suspend(self) -> bool:
        return api.number("SuspendThread", self.handle) != 0xFFFFFFFF

    def resume(self) -> None:
        api.number("ResumeThread", self.handle)

    def registers(self) -> Registers:
        """Empty if it has ended."""
        with suppress(OSError):
            return from_context(self._context(CONTEXTS[self._size][2] | _DEBUG).raw, self._size)
        return {}

    def change(self, **registers: int) -> None:
        """Either some ordinary registers, or all debug registers, of which the rest become 0."""
        machine = CONTEXTS[self._size][2] & ~0xFF
        if "dr7" in registers:
            context = self._empty(machine | _DEBUG)
        else:
            has_vectors = any(each.startswith("xmm") for each in registers)
            flags = CONTEXTS[self._size][2] if has_vectors else machine | _CONTROL | _INTEGER
            context = self._context(flags)
        for name, value in registers.items():
            at, size = place_of(name, self._size)
            struct.pack_into(f"{size}s", context, at, value.to_bytes(size, "little"))
        api.checked(f"{self._prefix}SetThreadContext", self.handle, context)

    @contextmanager
    def registers_kept(self) -> Iterator[None]:
        """Put all but the debug registers back afterwards."""
        upper_halves = self._extended_context()
        context = self._context(CONTEXTS[self._size][2] | _X87)
        try:
            yield
        finally:
            if upper_halves:
                api.number("SetThreadContext", self.handle, upper_halves[1])
            api.checked(f"{self._prefix}SetThreadContext", self.handle, context)

    def stack(self, registers: Registers, most: int = MAX_STACK_BYTES) -> tuple[int, bytes]:
        start, layout = registers["rsp"] // _PAGE * _PAGE, "4xI" if self._size == 4 else "8xQ"
        with suppress(ValueError):
            (end,) = read_as(layout, self._process.read, self.block)
            return start, self._process.read(start, min(end - start, most))
        return start, b""

    def close(self) -> None:
        api.close(self.handle)
        self.handle = 0

    def _context(self, flags: int) -> "ctypes.Array[ctypes.c_char]":
        context = self._empty(flags)
        api.checked(f"{self._prefix}GetThreadContext", self.handle, context)
        return context

    def _extended_context(self) -> tuple[object, int] | None:
        """A buffer with the state of AVX, and the address of its context. None without AVX."""
        room, found = api.buffer(_LARGEST_CONTEXT), ctypes.c_uint64()
        length, features = ctypes.c_uint32(len(room)), api.raw("GetEnabledXStateFeatures") & _AVX
        made = room, _ONLY_EXTENDED, ctypes.byref(found), ctypes.byref(length)
        if not (features and api.number("InitializeContext", *made)):
            return None
        api.number("SetXStateFeaturesMask", found.value, features)
        return (
            (room, found.value)
            if api.number("GetThreadContext", self.handle, found.value)
            else None
        )

    def _empty(self, flags: int) -> "ctypes.Array[ctypes.c_char]":
        size, at, _all = CONTEXTS[self._size]
        room = api.buffer(size + 16)
        context = (ctypes.c_char * size).from_buffer(room, -ctypes.addressof(room) % 16)
        struct.pack_into("<I", context, at, flags)
        return context
