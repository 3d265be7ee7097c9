"""A Windows minidump. Its memory is read from the file when it is asked for."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

from invivo.formats.binary import DamagedError, File, read_as, unpack
from invivo.formats.windows.handles import KernelObject
from invivo.formats.windows.pe import PdbLink, pdb_link
from invivo.formats.windows.registers import Registers, from_context

MAGIC = b"MDMP"
COMMITTED = 0x1000
WINDOWS_NT = 2
_PROTECTIONS = {2: "r--", 4: "rw-", 8: "rw-", 0x10: "--x", 0x20: "r-x", 0x40: "rwx", 0x80: "rwx"}
_MOST_RECORDS = 8
_POINTER_SIZES = {0: 4, 9: 8}


class Part(IntEnum):
    """The type of a stream in a minidump."""

    THREADS = 3
    MODULES = 4
    MEMORY = 5
    EXCEPTION = 6
    SYSTEM = 7
    ALL_MEMORY = 9
    HANDLES = 12
    UNLOADED_MODULES = 14
    PROCESS = 15
    REGIONS = 16
    THREAD_NAMES = 24


class ThreadState(NamedTuple):
    """A thread and its registers. `block` is the address of its TEB."""

    id: int
    registers: Registers
    block: int = 0
    name: str = ""


class LoadedModule(NamedTuple):
    """A module in a process or a dump."""

    path: str
    start: int
    size: int
    timestamp: int
    pdb: PdbLink | None


class Raised(NamedTuple):
    """A Windows exception record."""

    thread: int
    code: int
    address: int
    parameters: tuple[int, ...]


def protection_of(flags: int) -> str:
    """Format page protection flags, such as `rw-`. A guard page counts as no access."""
    return _PROTECTIONS.get(flags & 0x1FF, "---")


class Minidump:
    """An open minidump. The faulting thread is first, with its registers at the exception."""

    def __init__(self, file: File) -> None:
        self._file = file
        magic, count, directory = read_as("4s4xII", file.read, 0)
        if magic != MAGIC:
            raise DamagedError("not a minidump")
        rows = self._rows("III", 12, directory, count)
        self._parts = {kind: (size, at) for kind, size, at in reversed(list(rows))}
        if Part.SYSTEM not in self._parts:
            raise DamagedError("damaged: it does not say what machine it is from")
        processor, platform = read_as("H18xI", file.read, self._parts[Part.SYSTEM][1])
        if platform != WINDOWS_NT:
            raise DamagedError("a minidump of another system than Windows")
        if processor not in _POINTER_SIZES:
            raise DamagedError("a minidump of a processor other than x86 and x64")
        self.pointer_size = _POINTER_SIZES[processor]
        self.modules = []
        for start, size, stamp, name, length, at in self._list(Part.MODULES, "QI4xII52xII", 108):
            link = pdb_link(file.read(at, min(length, 4096)))
            self.modules.append(LoadedModule(self._text(name), start, size, stamp, link))
        self.unloaded = list(self._unloaded())
        self._ranges = list(self._memory())
        self.raised, context = self._exception()
        faulting = self.raised.thread if self.raised else None
        self.threads = sorted(self._threads(context), key=lambda each: each.id != faulting)
        self._ranges.sort()
        self.is_cut = any(at + size > file.size for _, size, at in self._ranges)
        has_pid, pid = read_as("4xII", file.read, self._parts.get(Part.PROCESS, (0, 0))[1])
        self.pid: int | None = pid if Part.PROCESS in self._parts and has_pid & 1 else None

    def read(self, address: int, size: int) -> bytes:
        parts = []
        while size > 0:
            index = bisect_right(self._ranges, address, key=lambda each: each[0])
            # Small ranges may lie inside a large one.
            nearby = reversed(self._ranges[max(index - 16, 0) : index])
            start, length, at = next((x for x in nearby if address < x[0] + x[1]), (address, 0, 0))
            part = self._file.read(at + address - start, min(size, start + length - address))
            if not part:
                break
            parts.append(part)
            address, size = address + len(part), size - len(part)
        return b"".join(parts)

    def protection(self, address: int) -> str | None:
        """Return such as `rw-`, "" if nothing was mapped there, or None if that is unknown."""
        if Part.REGIONS not in self._parts:
            return None
        header, width, count = read_as("IIQ", self._file.read, at := self._parts[Part.REGIONS][1])
        for start, size, state, flags in self._rows("Q16xQII", max(width, 40), at + header, count):
            if start <= address < start + size and state == COMMITTED:
                return protection_of(flags)
        return ""

    def object_of(self, handle: int) -> KernelObject | None:
        """None if the dump was written without handles, or they are damaged."""
        with suppress(DamagedError):
            if (row := self._handles.get(handle)) is None:
                return None
            type_at, name_at, at = row
            found = KernelObject(self._text(type_at), self._text(name_at) if name_at else "")
            for _record in range(_MOST_RECORDS):
                if at:
                    data, (at, kind, size) = at + 12, read_as("III", self._file.read, at)
                    found = found.with_record(kind, self._file.read(data, min(size, 256)))
            return found
        return None

    @cached_property
    def _handles(self) -> dict[int, tuple[int, int, int]]:
        """Where each one's type, name and first record are."""
        if Part.HANDLES not in self._parts:
            return {}
        header, width, count = read_as("III", self._file.read, at := self._parts[Part.HANDLES][1])
        # The older form has no records.
        rows = self._rows("QII16xI" if width >= 36 else "QII", max(width, 16), at + header, count)
        return {handle: (kind, name, sum(rest)) for handle, kind, name, *rest in rows}

    def _unloaded(self) -> Iterator[LoadedModule]:
        if Part.UNLOADED_MODULES in self._parts:
            at = self._parts[Part.UNLOADED_MODULES][1]
            header, width, count = read_as("III", self._file.read, at)
            for start, size, stamp, name in self._rows(
                "QI4xII", max(width, 24), at + header, count
            ):
                yield LoadedModule(self._text(name), start, size, stamp, None)

    def _memory(self) -> Iterator[tuple[int, int, int]]:
        yield from self._list(Part.MEMORY, "QII", 16)
        if Part.ALL_MEMORY in self._parts:
            table = self._parts[Part.ALL_MEMORY][1]
            count, at = read_as("QQ", self._file.read, table)
            for start, size in self._rows("QQ", 16, table + 16, count):
                yield start, size, at
                at += size

    def _threads(self, context: bytes) -> Iterator[ThreadState]:
        names = {tid: self._text(at) for tid, at in self._list(Part.THREAD_NAMES, "IQ", 12)}
        for tid, block, *stack, size, at in self._list(Part.THREADS, "I12xQQIIII", 48):
            if stack[2]:
                self._ranges.append((stack[0], stack[1], stack[2]))
            is_raiser = self.raised and self.raised.thread == tid and context
            own = context if is_raiser else self._file.read(at, min(size, 4096))
            registers = from_context(own, self.pointer_size) if own else {}
            yield ThreadState(tid, registers, block, names.get(tid, ""))

    def _exception(self) -> tuple[Raised | None, bytes]:
        if Part.EXCEPTION not in self._parts:
            return None, b""
        at = self._parts[Part.EXCEPTION][1]
        thread, code, address, count, *rest = read_as("I4xI12xQI4x15QII", self._file.read, at)
        mask = (1 << 8 * self.pointer_size) - 1
        parameters = tuple(each & mask for each in rest[: min(count, 15)])
        context = self._file.read(rest[16], min(rest[15], 4096))
        return Raised(thread, code, address & mask, parameters), context

    def _list(self, part: Part, layout: str, width: int) -> Iterator[Any]:
        size, at = self._parts.get(part, (0, 0))
        count = read_as("I", self._file.read, at)[0] if size else 0
        # Some writers pad the count to eight bytes.
        return self._rows(layout, width, at + (8 if size == 8 + count * width else 4), count)

    def _rows(self, layout: str, width: int, at: int, count: int) -> Iterator[Any]:
        if count and at + count * width > self._file.size:
            raise DamagedError("damaged: it is cut short")
        table = self._file.read(at, count * width)
        return (unpack(layout, table, each * width) for each in range(count))

    def _text(self, at: int) -> str:
        (size,) = read_as("I", self._file.read, at)
        return self._file.read(at + 4, min(size, 65536)).decode("utf-16-le", "replace")
