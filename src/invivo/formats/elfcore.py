"""ELF core files of Linux on x86-64, read and written."""

import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from elftools.elf.notes import iter_notes

from invivo.formats import linux, x86_64
from invivo.formats.binary import Read
from invivo.formats.elf import BadElfError, opened
from invivo.formats.linux import Mapping, SignalInfo
from invivo.formats.x86_64 import PAGE, Registers

_NT_PRSTATUS, _NT_FPREGSET, _NT_PRPSINFO, _NT_AUXV = 1, 2, 3, 6
_NT_SIGINFO, _NT_FILE = 0x53494749, 0x46494C45
_PT_LOAD, _PT_NOTE = 1, 4

_FILE_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")
_STATUS = struct.Struct("<12xH18xI76x216s8x")
_PROCESS = struct.Struct("<24xI12x16s80s")
_CHUNK = 1 << 20
MAX_REGIONS = 0xFFFE


class Region(NamedTuple):
    """A mapping in a core. Its first `stored` bytes are at `offset`; the rest was left out."""

    mapping: Mapping
    offset: int
    stored: int


@dataclass
class Core:
    """The process, threads and memory regions of a core file."""

    pid: int = 0
    name: str = ""
    arguments: str = ""
    signal: SignalInfo | None = None
    auxv: bytes = b""
    threads: dict[int, Registers] = field(default_factory=dict)  # The signalled one is first.
    files: list[Mapping] = field(default_factory=list)
    regions: list[Region] = field(default_factory=list)


def parse_core(stream: IO[bytes]) -> Core:
    core = Core()
    with opened(stream) as file:
        if file["e_type"] != "ET_CORE":
            raise BadElfError("it is a program or library, not a core file")
        for segment in file.iter_segments():
            if segment["p_type"] == "PT_LOAD":
                start, flags = segment["p_vaddr"], segment["p_flags"]
                permissions = "".join(c if flags & 4 >> n else "-" for n, c in enumerate("rwx"))
                mapping = Mapping(start, start + segment["p_memsz"], permissions + "p")
                core.regions.append(Region(mapping, segment["p_offset"], segment["p_filesz"]))
            elif segment["p_type"] == "PT_NOTE":
                if segment["p_offset"] + segment["p_filesz"] > file.stream_len:
                    raise BadElfError("it is truncated before the end of its threads and files")
                for note in iter_notes(file, segment["p_offset"], segment["p_filesz"]):
                    stream.seek(note["n_offset"] + 8)
                    kind = int.from_bytes(stream.read(4), "little")
                    if note["n_name"] == "CORE":
                        _read_note(core, kind, note["n_descdata"])
    if not core.threads:
        raise BadElfError("it holds no threads")
    core.regions.sort()
    return core


def _read_note(core: Core, kind: int, data: bytes) -> None:
    if kind == _NT_PRSTATUS:
        _signal, tid, general = _STATUS.unpack_from(data)
        core.threads[tid] = x86_64.unpack(general)
    elif kind == _NT_FPREGSET and core.threads:
        tid = next(reversed(core.threads))
        core.threads[tid] = x86_64.unpack(x86_64.pack(core.threads[tid])[0], data)
    elif kind == _NT_PRPSINFO:
        core.pid, *texts = _PROCESS.unpack_from(data)
        core.name, core.arguments = (os.fsdecode(each.partition(b"\0")[0]) for each in texts)
    elif kind == _NT_SIGINFO and core.signal is None:
        core.signal = linux.parse_siginfo(data)
    elif kind == _NT_AUXV:
        core.auxv = data
    elif kind == _NT_FILE:
        count, page = struct.unpack_from("<QQ", data)
        names_at = 16 + 24 * count
        spans = struct.iter_unpack("<QQQ", data[16:names_at])
        for (start, end, pages), name in zip(spans, data[names_at:].split(b"\0"), strict=False):
            path, deleted = linux.split_deleted(os.fsdecode(name))
            core.files.append(Mapping(start, end, "r--p", pages * page, path, 0, deleted))


def write_core(stream: IO[bytes], core: Core, read: Read) -> None:
    """Write a sparse core that gdb opens too. The regions' offsets are assigned here."""
    notes = _notes(core)
    notes_at = _FILE_HEADER.size + _PROGRAM_HEADER.size * (len(core.regions) + 1)
    headers = [_PROGRAM_HEADER.pack(_PT_NOTE, 0, notes_at, 0, 0, len(notes), 0, 4)]
    offset = -(-(notes_at + len(notes)) // PAGE) * PAGE
    for mapping, _offset, wanted in core.regions:
        stored = _copy(stream, offset, read, mapping.start, wanted)
        flags = sum(4 >> n for n, letter in enumerate("rwx") if letter in mapping.permissions)
        size = mapping.end - mapping.start
        header = _PT_LOAD, flags, offset, mapping.start, 0, stored, size, PAGE
        headers.append(_PROGRAM_HEADER.pack(*header))
        offset += stored
    stream.truncate(offset)
    stream.seek(0)
    sizes = (_FILE_HEADER.size, _PROGRAM_HEADER.size, len(headers), 0, 0, 0)
    stream.write(_FILE_HEADER.pack(b"\x7fELF\2\1\1", 4, 62, 1, 0, _FILE_HEADER.size, 0, 0, *sizes))
    stream.write(b"".join(headers) + notes)


def _copy(stream: IO[bytes], offset: int, read: Read, address: int, size: int) -> int:
    done = 0
    while done < size and (chunk := read(address + done, min(_CHUNK, size - done))):
        if chunk.count(0) != len(chunk):
            stream.seek(offset + done)
            stream.write(chunk)
        done += len(chunk)
    return done


def _notes(core: Core) -> bytes:
    notes = []
    number = core.signal.number if core.signal else 0
    for tid, registers in core.threads.items():
        general, floating = x86_64.pack(registers)
        notes.append((_NT_PRSTATUS, _STATUS.pack(number, tid, general)))
        notes.append((_NT_FPREGSET, floating))
    texts = (os.fsencode(core.name)[:15], os.fsencode(core.arguments)[:79])
    notes += [(_NT_PRPSINFO, _PROCESS.pack(core.pid, *texts)), (_NT_AUXV, core.auxv)]
    notes.append((_NT_FILE, _file_table(core.files)))
    if core.signal:
        notes.insert(1, (_NT_SIGINFO, linux.pack_siginfo(core.signal)))
    return b"".join(
        struct.pack("<III8s", 5, len(data), kind, b"CORE") + data + bytes(-len(data) % 4)
        for kind, data in notes
    )


def _file_table(files: Sequence[Mapping]) -> bytes:
    spans = (struct.pack("<QQQ", each.start, each.end, each.offset // PAGE) for each in files)
    names = (os.fsencode(each.path) + b"\0" for each in files)
    return b"".join((struct.pack("<QQ", len(files), PAGE), *spans, *names))
