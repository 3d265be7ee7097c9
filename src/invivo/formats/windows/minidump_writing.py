"""Writes a minidump with all memory. dbghelp would describe a 32-bit process as a 64-bit one."""

import struct
import time
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

from invivo.formats.binary import Read
from invivo.formats.windows import minidump
from invivo.formats.windows.handles import KernelObject
from invivo.formats.windows.minidump import COMMITTED, LoadedModule, Part, Raised, ThreadState
from invivo.formats.windows.registers import to_context

_VERSION, _WITH_ALL_MEMORY = 0xA793, 0x802
_PARTS, _CHUNK = 10, 1 << 20
_REGION = struct.Struct("<QQI4xQIII4x")


class Region(NamedTuple):
    """Committed memory. Its content is left out unless it `is_kept`."""

    start: int
    size: int
    protection: int
    kind: int
    is_kept: bool


class Contents(NamedTuple):
    """All that a minidump holds, apart from the memory itself."""

    pointer_size: int
    pid: int
    modules: Sequence[LoadedModule]
    threads: Sequence[ThreadState]
    raised: Raised | None
    regions: Sequence[Region]
    version: Sequence[int] = (10, 0, 0)  # Windows' major, minor and build numbers.
    unloaded: Sequence[LoadedModule] = ()
    handles: Sequence[tuple[int, KernelObject]] = ()


def write_minidump(file: BinaryIO, contents: Contents, read: Read) -> None:
    head = bytearray(32 + 12 * _PARTS)

    def add(data: bytes) -> tuple[int, int]:
        head.extend(bytes(-len(head) % 8) + data)
        return len(data), len(head) - len(data)

    def text(content: str) -> int:
        data = content.encode("utf-16-le", "surrogatepass")
        return add(struct.pack("<I", len(data)) + data + bytes(2))[1]

    size, raised = contents.pointer_size, contents.raised
    contexts = {x.id: add(to_context(x.registers, size)) for x in contents.threads if x.registers}
    modules = []
    for each in contents.modules:
        name, link = text(each.path), (0, 0)
        if pdb := each.pdb:
            link = add(struct.pack("<4s16sI", b"RSDS", *pdb.identity) + pdb.path.encode() + b"\0")
        facts = each.start, each.size, each.timestamp, name, *link
        modules.append(struct.pack("<QI4xII52xII24x", *facts))
    gone = [struct.pack("<QI4xII", *x[1:4], text(x.path)) for x in contents.unloaded]
    threads = []
    for thread in contents.threads:
        stack, context = thread.registers.get("rsp", 0), contexts.get(thread.id, (0, 0))
        threads.append(struct.pack("<I12xQQ8xII", thread.id, thread.block, stack, *context))
    names = [struct.pack("<IQ", x.id, text(x.name)) for x in contents.threads if x.name]
    regions = [
        _REGION.pack(x.start, x.start, x.protection, x.size, COMMITTED, x.protection, x.kind)
        for x in contents.regions
    ]
    handles = []
    for handle, found in contents.handles:
        at, name = 0, text(found.name) if found.name else 0
        if record := found.record():
            at = add(struct.pack("<4xII", record[0], len(record[1])) + record[1])[1]
        handles.append(struct.pack("<QII16xI4x", handle, text(found.type), name, at))
    processor = 9 if size == 8 else 0
    system = processor, 1, 1, *contents.version, minidump.WINDOWS_NT, text("")
    parts = {
        Part.SYSTEM: struct.pack("<H4xBB5I28x", *system),
        Part.PROCESS: struct.pack("<III12x", 24, 1, contents.pid),
        Part.MODULES: _listed(modules),
        Part.UNLOADED_MODULES: struct.pack("<III", 12, 24, len(gone)) + b"".join(gone),
        Part.THREADS: _listed(threads),
        Part.HANDLES: struct.pack("<III4x", 16, 40, len(handles)) + b"".join(handles),
        Part.THREAD_NAMES: _listed(names),
        Part.REGIONS: struct.pack("<IIQ", 16, 48, len(regions)) + b"".join(regions),
    }
    if raised:
        parameters = len(raised.parameters), *(*raised.parameters, *[0] * 15)[:15]
        context = contexts.get(raised.thread, (0, 0))
        parts[Part.EXCEPTION] = struct.pack("<I4xI12xQI4x15QII", *raised[:3], *parameters, *context)
    directory = [struct.pack("<III", kind, *add(data)) for kind, data in parts.items()]
    kept = [each for each in contents.regions if each.is_kept]
    length, table = add(bytes(16 + 16 * len(kept)))
    file.seek(len(head))
    # A region that cannot be read to its end is as long as what could be.
    ranges = [struct.pack("<QQ", each.start, _copy(file, each, read)) for each in kept]
    head[table:] = struct.pack("<QQ", len(kept), len(head)) + b"".join(ranges)
    directory.append(struct.pack("<III", Part.ALL_MEMORY, length, table))
    header = minidump.MAGIC, _VERSION, len(directory), 32, int(time.time()), _WITH_ALL_MEMORY
    start = struct.pack("<4sIII4xIQ", *header) + b"".join(directory)
    file.seek(0)
    file.write(start + head[len(start) :])


def _listed(rows: Sequence[bytes]) -> bytes:
    return struct.pack("<I", len(rows)) + b"".join(rows)


def _copy(file: BinaryIO, region: Region, read: Read) -> int:
    done = 0
    while data := read(region.start + done, min(_CHUNK, region.size - done)):
        done += file.write(data)
    return done
