"""A core file. What the kernel left out of it comes from the program's files, if they match."""

import bisect
import os
from collections.abc import Sequence
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.text import printable, size
from invivo.formats.binary import Read
from invivo.formats.elf import BadElfError
from invivo.formats.elfcore import parse_core
from invivo.formats.linux import Mapping
from invivo.formats.x86_64 import Registers
from invivo.targets.api.model import TargetInfo
from invivo.targets.native.arch import X86_64
from invivo.targets.native.image import file_rewritten
from invivo.targets.native.symbols.gdb.image import Snapshot, ThreadState

# A dump keeps copies of the user's binaries in this folder beside it, under their own paths.
SAVED_FILES = "files"


class CoreFile:
    """A core file as an `Image`."""

    arch = X86_64
    running = False

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with open(path, "rb") as stream:
                self._core = parse_core(stream)
                self._descriptor = os.dup(stream.fileno())
        except BadElfError as error:
            what = f"{printable(str(path))} cannot be used: {error}"
            next_step = "Give a whole, uncompressed core file; to start a program, use `run`"
            raise InvivoError(Code.BAD_FILE, what, next_step) from None
        except OSError as error:
            what = f"{printable(str(path))} cannot be read: {error.strerror}"
            raise InvivoError(Code.PERMISSION_DENIED, what, "Check its owner and mode") from None
        self._status = os.fstat(self._descriptor)
        self._starts = [each.mapping.start for each in self._core.regions]
        self._files: Sequence[tuple[Mapping, int]] = ()
        self.pid = self._core.pid
        self.roots: Sequence[str] = (str(path.parent / SAVED_FILES), "")
        whole = max((each.offset + each.stored for each in self._core.regions), default=0)
        missing = f"{size(self._status.st_size)} of {size(whole)}"
        truncated = f"the core is truncated ({missing}), so this answer is partial"
        self.notes: Sequence[str] = (truncated,) if self._status.st_size < whole else ()

    def info(self) -> TargetInfo:
        command = tuple(printable(self._core.arguments).split())
        return TargetInfo(printable(str(self._path)), "core file", "native", "ended", command)

    def check(self) -> None:
        try:
            now = self._path.stat()
        except OSError:
            return
        if (now.st_ino, now.st_mtime_ns) != (self._status.st_ino, self._status.st_mtime_ns):
            raise file_rewritten(self._path)

    def auxv(self) -> bytes:
        return self._core.auxv

    def mappings(self, files_only: bool = False) -> list[Mapping]:
        if files_only:
            return self._core.files
        files = {each.start: each for each in self._core.files}
        for each in (region.mapping for region in self._core.regions):
            files[each.start] = files.get(each.start, each)._replace(permissions=each.permissions)
        return sorted(files.values())

    def read(self, address: int, size: int) -> bytes:
        data = b""
        while len(data) < size and (part := self._read_part(address + len(data), size - len(data))):
            data += part
        return data

    def candidates(self, mapping: Mapping) -> list[str]:
        beside = self._path.parent / os.path.basename(mapping.path)
        return [*(root + mapping.path for root in self.roots), str(beside)]

    def vouches_for(self, mapping: Mapping, file: os.stat_result) -> bool:
        return not mapping.deleted and file.st_mtime <= self._status.st_mtime

    def set_files(self, files: Sequence[tuple[Mapping, int]]) -> None:
        self._files = files

    def program_registers(self, registers: Registers, read: Read) -> Registers:
        return registers

    async def snapshot(self, thread: int | None, may_pause: bool) -> Snapshot:
        threads = [ThreadState(tid, "", registers) for tid, registers in self._core.threads.items()]
        ids = {tid: tid for tid in self._core.threads}
        return Snapshot(threads, self.read, self.read, self._core.signal, thread_ids=ids)

    def close(self) -> None:
        os.close(self._descriptor)

    def _read_part(self, address: int, size: int) -> bytes:
        try:
            if position := bisect.bisect(self._starts, address):
                mapping, offset, stored = self._core.regions[position - 1]
                into = address - mapping.start
                # What a truncated core has lost is unknown: the file holds only initial values.
                if into < stored:
                    return os.pread(self._descriptor, min(size, stored - into), offset + into)
            for mapping, descriptor in self._files:
                if mapping.start <= address < mapping.end:
                    offset = mapping.offset + address - mapping.start
                    return os.pread(descriptor, min(size, mapping.end - address), offset)
        except (OSError, OverflowError):
            pass
        return b""
