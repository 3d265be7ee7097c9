"""Finds room for code in a process: the rest of the page in which a module's code ends."""

import os
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress

from invivo.engines.ptrace.patches import Memory
from invivo.formats import linux
from invivo.formats.linux import Mapping
from invivo.formats.x86_64 import PAGE

_ELF_HEADER = struct.Struct("<5s27xQ14xHH")
_ELF64 = b"\x7fELF\x02"
# Its type, flags, offset and size in memory.
_PROGRAM_HEADER = struct.Struct("<IIQ24xQ8x")
_PT_LOAD, _PF_X = 1, 1
_READ_ONLY_CODE = "r-xp"
_NEVER_UNLOADED = ("libc.so", "libc-", "ld-")


def padding_for(tid: int, memory: Memory, address: int) -> Iterator[tuple[Mapping, range]]:
    """The padding that lasts as long as the code at `address`, the nearest first.

    There is none for code that the program may rewrite.
    """
    with suppress(OSError):
        with open(f"/proc/{tid}/maps", "rb") as file:
            mappings = linux.parse_maps(file.read(), files_only=True)
        own = linux.mapping_at(mappings, address)
        if own is None or own.permissions != _READ_ONLY_CODE:
            return
        program = linux.split_deleted(os.readlink(f"/proc/{tid}/exe"))[0]
        code = (each for each in mappings if each.permissions == _READ_ONLY_CODE)
        for each in sorted(code, key=lambda each: abs(each.start - own.start)):
            is_lasting = os.path.basename(each.path).startswith(_NEVER_UNLOADED)
            if is_lasting or each.path in (own.path, program):
                yield each, _padding(each, mappings, memory)


def _padding(code: Mapping, mappings: Sequence[Mapping], memory: Memory) -> range:
    firsts = (x for x in mappings if (x.inode, x.offset) == (code.inode, 0))
    base = max((each.start for each in firsts if each.start <= code.start), default=0)
    header = memory.read(base, PAGE).ljust(PAGE, b"\0")
    magic, table, size, count = _ELF_HEADER.unpack_from(header)
    if magic != _ELF64 or size != _PROGRAM_HEADER.size or table + size * count > PAGE:
        return range(0)
    segments = _PROGRAM_HEADER.iter_unpack(header[table:][: size * count])
    # The file's next segment may begin in the same page, but it is used at another address.
    ends = (
        code.start + offset + length - code.offset
        for kind, flags, offset, length in segments
        if kind == _PT_LOAD and flags & _PF_X
    )
    return range(max((x for x in ends if 0 <= code.end - x < PAGE), default=code.end), code.end)
