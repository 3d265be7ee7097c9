"""Open ELF files. Holding the descriptor keeps a file readable after a rebuild deletes it."""

import bisect
import hashlib
import mmap
import os
import resource
import shutil
import stat
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import IO, Self

from invivo.formats import eh_frame, elf
from invivo.formats.elf import BadElfError, Elf

_MAX_REMEMBERED = 4096
_parsed: dict[tuple[int, ...], Elf] = {}

# A large program has more libraries than the usual limit allows. Programs get the old limit.
INHERITED_OPEN_FILES = resource.getrlimit(resource.RLIMIT_NOFILE)
with suppress(ValueError, OSError):
    _wanted = max(INHERITED_OPEN_FILES[0], min(INHERITED_OPEN_FILES[1], 1 << 16))
    resource.setrlimit(resource.RLIMIT_NOFILE, (_wanted, INHERITED_OPEN_FILES[1]))


class Binary:
    """An open ELF file, with its parsed headers."""

    def __init__(self, descriptor: int) -> None:
        """Takes over the descriptor, unless it raises `BadElfError`."""
        self.descriptor = descriptor
        self._copy: int | None = None
        self.status = os.fstat(descriptor)
        self.key = _key(self.status)
        if not stat.S_ISREG(self.status.st_mode):
            raise BadElfError("it is not a regular file")
        if self.key not in _parsed:
            if len(_parsed) >= _MAX_REMEMBERED:
                _parsed.clear()
            with open(descriptor, "rb", closefd=False) as stream:
                _parsed[self.key] = elf.parse_elf(stream)
        self.elf = _parsed[self.key]

    @classmethod
    def open(cls, path: str) -> Self:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            return cls(descriptor)
        except BadElfError:
            os.close(descriptor)
            raise

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with tempfile.TemporaryFile() as file:
            file.write(data)
            file.flush()
            return cls.open(f"/proc/self/fd/{file.fileno()}")

    @property
    def handle(self) -> str:
        """A path by which gdb reaches this very file. It is plain, whatever the real name is."""
        return f"/proc/{os.getpid()}/fd/{self._copy or self.descriptor}"

    @property
    def was_overwritten(self) -> bool:
        return _key(os.fstat(self.descriptor)) != self.key

    @property
    def is_rust(self) -> bool:
        return b"rustc version" in self.elf.comment or ".debug_gdb_scripts" in self.elf.sections

    @property
    def may_be_split(self) -> bool:
        """Whether it may have its debug information in `.dwo` files, by a quick look."""
        with self._mapped() as content:
            names_one = elf.contains(content, self.elf, ".debug_str", b".dwo\0")
        # The strings may be compressed.
        return names_one or ".debug_gnu_pubnames" in self.elf.sections

    def read(self, offset: int, size: int) -> bytes:
        return os.pread(self.descriptor, size, offset)

    def mentions(self, text: bytes) -> bool:
        with self._mapped() as content:
            return elf.mentions(content, self.elf, text)

    def has_constant(self, text: bytes) -> bool:
        """A compiler may put up to eight bytes of a text into an instruction."""
        with self._mapped() as content:
            return any(elf.contains(content, self.elf, x, text) for x in (".rodata", ".text"))

    def symbol_names(self, part: bytes) -> list[bytes]:
        with self._mapped() as content:
            return elf.symbol_names(content, self.elf, part)

    def find_symbol(self, name: bytes, as_suffix: bool = False) -> int | None:
        with self._mapped() as content:
            return elf.find_symbol(content, self.elf, name, as_suffix)

    def symbol_sizes(self, addresses: Collection[int]) -> dict[int, int]:
        with self._mapped() as content:
            return elf.symbol_sizes(content, self.elf, addresses)

    def section(self, name: str) -> range:
        """The unrelocated addresses of a section."""
        if span := self.elf.sections.get(name):
            for load in self.elf.loads:
                if 0 <= (at := span.offset - load.offset) < load.file_size:
                    return range(load.address + at, load.address + at + span.size)
        return range(0)

    def function_at(self, address: int) -> range | None:
        at = bisect.bisect(self.functions, address, key=lambda each: each.start) - 1
        return self.functions[at] if at >= 0 and address in self.functions[at] else None

    @cached_property
    def functions(self) -> list[range]:
        if not (addresses := self.section(".eh_frame")):
            return []
        found = eh_frame.function_ranges(
            self.read(*self.elf.sections[".eh_frame"]), addresses.start
        )
        return sorted(filter(None, found), key=lambda each: each.start)

    @cached_property
    def checksum(self) -> int:
        with self._mapped() as content:
            return zlib.crc32(content)

    @cached_property
    def digest(self) -> str:
        with self._mapped() as content:
            return hashlib.sha256(content).hexdigest()

    def unshadow(self) -> None:
        """Make `handle` safe to resolve: in another mount namespace, a name means another file."""
        try:
            if os.path.samestat(os.stat(os.readlink(self.handle)), self.status):
                return
        except OSError:
            return
        self.give_gdb_a_copy(lambda copy: None)

    def give_gdb_a_copy(self, change: Callable[[IO[bytes]], None]) -> None:
        """From now on, `handle` is that of a copy which `change` has been given."""
        with tempfile.TemporaryFile() as copy, open(self.handle, "rb") as original:
            shutil.copyfileobj(original, copy)
            change(copy)
            copy.flush()
            self._copy = os.dup(copy.fileno())

    def close(self) -> None:
        for descriptor in {self.descriptor, self._copy or self.descriptor}:
            os.close(descriptor)

    def _mapped(self) -> mmap.mmap:
        return mmap.mmap(self.descriptor, 0, access=mmap.ACCESS_READ)


def open_each(paths: Iterable[str]) -> Iterator[tuple[str, Binary]]:
    """Open those of the paths that are ELF files. The caller closes them."""
    for path in paths:
        try:
            binary = Binary.open(path)
        except (OSError, ValueError):
            continue
        yield path, binary


def find_debug_file(
    binary: Binary, path: str, roots: Iterable[str], folders: Iterable[str]
) -> tuple[str, Binary] | None:
    """The separate debug file, by build id or debug link, if its id or checksum matches."""
    build_id, link = binary.elf.build_id.hex(), binary.elf.debug_link
    stores = [*folders, *(f"{root}/usr/lib/debug" for root in roots)]
    paths = [f"{each}/.build-id/{build_id[:2]}/{build_id[2:]}.debug" for each in stores if build_id]
    home, own_name = os.path.split(path)
    homes = [root + home + below for root in roots for below in ("", "/.debug")]
    homes += [each + below for each in stores for below in (home, "")]
    paths += [f"{each}/{link[0] if link else own_name + '.debug'}" for each in homes]
    for found, candidate in open_each(paths):
        if build_id:
            matches = candidate.elf.build_id == binary.elf.build_id
        else:
            matches = link is not None and candidate.checksum == link[1]
        if matches and candidate.elf.has_debug_info:
            return found, candidate
        candidate.close()
    return None


def _key(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
