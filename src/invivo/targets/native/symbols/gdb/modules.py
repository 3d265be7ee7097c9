"""The program and libraries in an image, each with the file that matches what is in memory."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from invivo.core.text import printable
from invivo.formats import linux
from invivo.formats.elf import MAGIC, BadElfError
from invivo.formats.linux import Mapping
from invivo.formats.x86_64 import PAGE
from invivo.targets.api.model import DebugInfo, Module
from invivo.targets.native.symbols.gdb.binaries import Binary, find_debug_file, open_each
from invivo.targets.native.symbols.gdb.image import Image
from invivo.targets.native.symbols.libraries import RUNTIME_LIBRARY, is_system_library

VDSO = "[vdso]"

_OF_A_TRACE = re.compile(r"/memfd:(?:frida-agent|invivo-)")
_MUSL_LIBRARY = re.compile(r"ld-musl-|libc\.musl-|libc\.so$")
# musl's `__set_thread_area`, which is written in assembly and is linked into every program.
_MUSL_CODE = bytes.fromhex("4889fe bf02100000 b89e000000 0f05 c3")
_LARGEST_VDSO = 16 * PAGE


@dataclass(eq=False)
class Loaded:
    """A loaded module. It has no `binary` if no file was found that matches the memory."""

    path: str
    start: int
    end: int
    binary: Binary | None = None
    debug_path: str = ""
    debug: Binary | None = None
    is_program: bool = False
    # Says which `.dwo` files are not there. It is None until they have been checked.
    lost_units: str | None = None

    @cached_property
    def name(self) -> str:
        return printable(os.path.basename(self.path))

    @property
    def bias(self) -> int:
        return self.start - (self.binary.elf.loads[0].address // PAGE * PAGE if self.binary else 0)

    @cached_property
    def is_runtime(self) -> bool:
        return not self.is_program and bool(RUNTIME_LIBRARY.match(self.name))

    @cached_property
    def is_musl(self) -> bool:
        """Whether it is that C library, or a program that was linked with it statically."""
        if self.binary is None:
            return False
        is_static = self.is_program and ".interp" not in self.binary.elf.sections
        may_be = is_static or bool(_MUSL_LIBRARY.match(self.name))
        return may_be and self.binary.has_constant(_MUSL_CODE)

    @property
    def bounds_without_tables(self) -> list[int]:
        """The start and the end of each stretch of musl's code that has no unwind information."""
        if self.binary is None or not self.is_musl:
            return []
        text = self.binary.section(".text")
        described = (each for each in self.binary.functions if each.start in text)
        inner = (bound for each in described for bound in (each.start, each.stop))
        return [self.bias + each for each in (text.start, *inner, text.stop)]

    @property
    def is_users(self) -> bool:
        return self.is_program or not is_system_library(self.path)

    @property
    def debug_info(self) -> DebugInfo:
        if self.binary is None:
            return DebugInfo.UNAVAILABLE
        if self.debug or self.binary.elf.has_debug_info:
            return DebugInfo.FULL
        return DebugInfo.SYMBOLS if ".symtab" in self.binary.elf.sections else DebugInfo.STRIPPED

    @property
    def shortcoming(self) -> str:
        """Why there are no lines and values, and what helps."""
        if self.binary is None:
            return f"{printable(self.path)} is gone or is another build, so it is not used"
        if self.debug_info is DebugInfo.FULL:
            return self.lost_units or ""
        is_stripped = self.debug_info is DebugInfo.STRIPPED
        lack = "is stripped" if is_stripped else "has no debug information"
        remedy = "build it with -g or install its debug file"
        return f"{self.name} {lack}: for lines and values, {remedy}"

    def address_of(self, symbol: bytes, as_suffix: bool = False) -> int | None:
        for binary in filter(None, (self.binary, self.debug)):
            if (address := binary.find_symbol(symbol, as_suffix)) is not None:
                return self.bias + address
        return None

    def function_sizes(self, addresses: Iterable[int]) -> dict[int, int]:
        wanted = [each - self.bias for each in addresses]
        files = filter(None, (self.binary, self.debug))
        return {at + self.bias: n for x in files for at, n in x.symbol_sizes(wanted).items()}

    def section(self, name: str) -> range:
        """The addresses of a section, which has none if it is missing or is not loaded."""
        span = self.binary.section(name) if self.binary else range(0)
        return range(self.bias + span.start, self.bias + span.stop)

    def function_at(self, address: int) -> range | None:
        """The addresses of the function, or of its part, according to the unwind information."""
        span = self.binary and self.binary.function_at(address - self.bias)
        return range(self.bias + span.start, self.bias + span.stop) if span else None

    def stored(self, address: int, size: int) -> bytes:
        """What the file has for this address."""
        if self.binary is None:
            return b""
        for load in self.binary.elf.loads:
            if 0 <= (at := address - self.bias - load.address) < load.file_size:
                return self.binary.read(load.offset + at, size)
        return b""

    def describe(self) -> Module:
        build_id = self.binary.elf.build_id.hex() if self.binary else ""
        debug_path = printable(re.sub(r"^/proc/\d+/root", "", self.debug_path))
        note = "" if self.binary else self.shortcoming
        path = printable(self.path)
        return Module(path, self.start, self.end, self.debug_info, debug_path, build_id, note)

    def close(self) -> None:
        for each in filter(None, (self.binary, self.debug)):
            each.close()


class Modules:
    """The modules of one image, as of the last `update`."""

    def __init__(self, image: Image, debug_folders: Sequence[str]) -> None:
        self._image = image
        self._debug_folders = debug_folders
        self._known: dict[tuple[object, ...], Loaded | None] = {}
        self._seen: object = None
        self.auxv = b""
        self.loaded: list[Loaded] = []

    @property
    def program(self) -> Loaded | None:
        return next((each for each in self.loaded if each.is_program), None)

    def by_relevance(self) -> list[Loaded]:
        return sorted(self.loaded, key=lambda each: (not each.is_program, not each.is_users))

    def at(self, address: int) -> Loaded | None:
        return next((each for each in self.loaded if each.start <= address < each.end), None)

    def address_of(self, symbol: bytes) -> int | None:
        """A symbol of the C library or a sanitizer, linked statically or not."""
        likely = (each for each in self.loaded if each.is_program or each.is_runtime)
        return next(filter(None, (each.address_of(symbol) for each in likely)), None)

    def update(self) -> bool:
        """Catch up with the image. Returns whether a module that was known is gone."""
        mappings, self.auxv = self._image.mappings(files_only=True), self._image.auxv()
        overwritten = [each for each in self.loaded if each.binary and each.binary.was_overwritten]
        if (mappings, self.auxv) == self._seen and not overwritten:
            return False
        vector = linux.parse_auxv(self.auxv)
        previous = {key: each for key, each in self._known.items() if each not in overwritten}
        self._known = {}
        files = []
        for _file, grouped in groupby(mappings, key=lambda each: (each.path, each.inode)):
            group = list(grouped)
            key = (group[0].path, group[0].inode, group[0].start, group[-1].end)
            module = previous.pop(key) if key in previous else self._identify(group)
            self._known[key] = module
            if module and module.binary:
                files += [(each, module.binary.descriptor) for each in group]
        if address := vector.get(linux.AT_SYSINFO_EHDR):
            vdso = (VDSO, address)
            self._known[vdso] = previous.pop(vdso) if vdso in previous else self._vdso(address)
        self.loaded = [each for each in self._known.values() if each]
        for each in self.loaded:
            each.is_program = each.start <= vector.get(linux.AT_PHDR, 0) < each.end
        self._image.set_files(files)
        self._seen = mappings, self.auxv
        gone = [*overwritten, *filter(None, previous.values())]
        for each in gone:
            each.close()
        return bool(gone)

    def close(self) -> None:
        for each in self.loaded:
            each.close()
        self.loaded, self._known, self._seen = [], {}, None

    def _identify(self, group: list[Mapping]) -> Loaded | None:
        """Programs also map ELF files as plain data, but then in one piece."""
        heads = [each for each in group[:-1] if each.offset == 0]
        # Reading a device's memory can have effects.
        is_device = re.match(r"/dev/(?!shm/)", group[0].path)
        if not heads or is_device or _OF_A_TRACE.match(group[0].path):
            return None
        magic = self._image.read(heads[0].start, len(MAGIC))
        if magic not in (MAGIC, b""):
            return None
        for _path, binary in open_each(self._image.candidates(heads[0])):
            if head := next((each for each in heads if self._matches(binary, each, group)), None):
                first, last = binary.elf.loads[0], binary.elf.loads[-1]
                end = head.start + last.address + last.memory_size - first.address // PAGE * PAGE
                debug = None
                if not binary.elf.has_debug_info:
                    roots = self._image.roots
                    debug = find_debug_file(binary, head.path, roots, self._debug_folders)
                return Loaded(head.path, head.start, end, binary, *(debug or ("", None)))
            binary.close()
        return Loaded(heads[0].path, heads[0].start, group[-1].end) if magic else None

    def _matches(self, binary: Binary, head: Mapping, group: list[Mapping]) -> bool:
        first, last = binary.elf.loads[0], binary.elf.loads[-1]
        data = head.start + last.address - first.address // PAGE * PAGE
        data_is_mapped = any(
            each.start <= data < each.end and each.offset + data - each.start == last.offset
            for each in group
            if each is not head
        )
        if last.file_size and not data_is_mapped:
            return False
        identity = binary.elf.identity
        in_memory = self._image.read(head.start + identity.offset, identity.size)
        if in_memory and in_memory != binary.read(*identity):
            return False
        if in_memory and binary.elf.build_id:
            return True
        return self._image.vouches_for(head, binary.status)

    def _vdso(self, address: int) -> Loaded | None:
        # Threads are often caught in here reading the clock, and gdb needs it to unwind them.
        with suppress(BadElfError, OSError):
            binary = Binary.from_bytes(self._image.read(address, _LARGEST_VDSO))
            return Loaded(VDSO, address, address + binary.elf.loads[-1].memory_size, binary)
        return None
