"""A library's file by itself, for gdb to read."""

import os
from collections.abc import Sequence

from invivo.core.text import printable
from invivo.formats.binary import Read
from invivo.formats.linux import Mapping, mapping_at
from invivo.formats.x86_64 import Registers
from invivo.targets.api.model import TargetInfo
from invivo.targets.native.arch import X86_64
from invivo.targets.native.symbols.gdb.binaries import Binary
from invivo.targets.native.symbols.gdb.image import Snapshot


class FileImage:
    """An `Image` with nothing in it but a library's file, at the address where it was loaded."""

    pid, arch, running = 0, X86_64, False
    notes: Sequence[str] = ()
    roots: Sequence[str] = ("",)

    def __init__(self, binary: Binary, path: str, start: int) -> None:
        self._binary = binary
        bias = start - binary.elf.loads[0].address
        self._mappings = [
            Mapping(bias + x.address, bias + x.address + x.file_size, "r--", x.offset, path)
            for x in binary.elf.loads
        ]

    def info(self) -> TargetInfo:
        return TargetInfo(printable(self._mappings[0].path), "file", "native", "ended")

    def check(self) -> None:
        """The file is held open."""

    def read(self, address: int, size: int) -> bytes:
        if (mapping := mapping_at(self._mappings, address)) is None:
            return b""
        offset = mapping.offset + address - mapping.start
        return self._binary.read(offset, min(size, mapping.end - address))

    def close(self) -> None:
        """The file is its caller's."""

    def auxv(self) -> bytes:
        return b""

    def mappings(self, files_only: bool = False) -> list[Mapping]:
        return self._mappings

    def candidates(self, mapping: Mapping) -> list[str]:
        return [self._binary.handle]

    def vouches_for(self, mapping: Mapping, file: os.stat_result) -> bool:
        return True

    def set_files(self, files: Sequence[tuple[Mapping, int]]) -> None:
        """It reads the file already."""

    def program_registers(self, registers: Registers, read: Read) -> Registers:
        return registers

    async def snapshot(self, thread: int | None, may_pause: bool) -> Snapshot:
        return Snapshot((), self.read, self.read)
