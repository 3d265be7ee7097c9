"""Reads the headers and symbol tables of an ELF file, for use before or without gdb."""

import mmap
import struct
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.elffile import ELFFile

MAGIC = b"\x7fELF"

_SYMBOL = struct.Struct("<I2xHQ8x")
_BUILD_ID_HEADER = 16


class BadElfError(ValueError):
    """The bytes are not a usable ELF file for x86-64."""


class Segment(NamedTuple):
    """A program header."""

    offset: int
    address: int
    file_size: int
    memory_size: int
    alignment: int


class Span(NamedTuple):
    """A range of bytes in the file."""

    offset: int
    size: int


@dataclass(frozen=True)
class Elf:
    """The segments, sections and build id of an ELF file."""

    loads: tuple[Segment, ...]
    dynamic: Segment | None
    thread_locals: Segment | None
    sections: dict[str, Span]
    build_id: bytes
    debug_link: tuple[str, int] | None
    comment: bytes

    @property
    def has_debug_info(self) -> bool:
        return not self.sections.keys().isdisjoint((".debug_info", ".zdebug_info"))

    @property
    def identity(self) -> Span:
        """The bytes that tell this build from another, and that are also mapped into memory."""
        first = self.loads[0]
        note = self.sections.get(".note.gnu.build-id")
        if note and note.offset + note.size <= first.file_size:
            return note
        return Span(0, min(first.file_size, mmap.PAGESIZE))


@contextmanager
def opened(stream: IO[bytes], any_machine: bool = False) -> Iterator[ELFFile]:
    """Open the stream with pyelftools, and turn each of its failures into `BadElfError`."""
    try:
        file = ELFFile(stream)
        if not any_machine and (file["e_machine"] != "EM_X86_64" or file.elfclass != 64):
            raise BadElfError(f"it is built for {file['e_machine']}, not for x86-64")
        yield file
    except BadElfError:
        raise
    except (ELFError, ConstructError, struct.error, ArithmeticError, MemoryError) as error:
        raise BadElfError(f"it is damaged or not ELF ({error})") from None
    except (LookupError, ValueError, TypeError, AttributeError, AssertionError, OSError):
        raise BadElfError("it is damaged") from None


def parse_elf(stream: IO[bytes]) -> Elf:
    with opened(stream) as file:
        segments: dict[str, list[Segment]] = {}
        for each in file.iter_segments():
            fields = ("p_offset", "p_vaddr", "p_filesz", "p_memsz", "p_align")
            segments.setdefault(each["p_type"], []).append(Segment(*(each[f] for f in fields)))
        if "PT_LOAD" not in segments:
            raise BadElfError("it has nothing to load")
        sections = {
            each.name: Span(each["sh_offset"], each["sh_size"])
            for each in file.iter_sections()
            if each["sh_type"] != "SHT_NOBITS"
        }

        def start_of(name: str) -> bytes:
            span = sections.get(name, Span(0, 0))
            stream.seek(span.offset)
            return stream.read(min(span.size, 4096))

        link = start_of(".gnu_debuglink")
        link_name = link.partition(b"\0")[0].decode(errors="surrogateescape")
        return Elf(
            loads=tuple(segments["PT_LOAD"]),
            dynamic=next(iter(segments.get("PT_DYNAMIC", ())), None),
            thread_locals=next(iter(segments.get("PT_TLS", ())), None),
            sections=sections,
            build_id=start_of(".note.gnu.build-id")[_BUILD_ID_HEADER:],
            debug_link=(link_name, int.from_bytes(link[-4:], "little")) if link else None,
            comment=start_of(".comment"),
        )


def mentions(content: mmap.mmap, elf: Elf, text: bytes) -> bool:
    """Whether `text` occurs among the names of symbols and needed libraries."""
    return any(contains(content, elf, table, text) for table in (".dynstr", ".strtab"))


def contains(content: mmap.mmap, elf: Elf, section: str, text: bytes) -> bool:
    span = elf.sections.get(section)
    return span is not None and content.find(text, span.offset, span.offset + span.size) >= 0


def symbol_names(content: mmap.mmap, elf: Elf, part: bytes) -> list[bytes]:
    """The names in the full symbol table that have `part` in them."""
    if (strings := elf.sections.get(".strtab")) is None:
        return []
    names = []
    for found in occurrences(content, part, strings):
        start = max(content.rfind(b"\0", strings.offset, found) + 1, strings.offset)
        names.append(content[start : content.find(b"\0", found)])
    return names


def find_symbol(content: mmap.mmap, elf: Elf, name: bytes, as_suffix: bool = False) -> int | None:
    """The unrelocated address of a defined symbol.

    This runs for each program that a build or script starts, and pyelftools would take half a
    second on a large one, so the tables are searched as bytes.
    """
    for table_name, strings_name in ((".dynsym", ".dynstr"), (".symtab", ".strtab")):
        table, strings = elf.sections.get(table_name), elf.sections.get(strings_name)
        if table is None or strings is None:
            continue
        for found in occurrences(content, name + b"\0", strings):
            start = max(content.rfind(b"\0", strings.offset, found) + 1, strings.offset)
            key = struct.pack("<I", (start if as_suffix else found) - strings.offset)
            for entry in occurrences(content, key, table):
                whole = entry + _SYMBOL.size <= len(content)
                if whole and (entry - table.offset) % _SYMBOL.size == 0:
                    _name, section, address = _SYMBOL.unpack_from(content, entry)
                    if section:
                        return int(address)
    return None


def symbol_sizes(content: mmap.mmap, elf: Elf, addresses: Collection[int]) -> dict[int, int]:
    """Return the sizes of the symbols at these unrelocated addresses, where they have one."""
    if not (wanted := set(addresses)):
        return {}
    sizes: dict[int, int] = {}
    for table in filter(None, map(elf.sections.get, (".dynsym", ".symtab"))):
        data = content[table.offset : table.offset + table.size]
        entries = struct.iter_unpack("<8x2Q", data[: len(data) - len(data) % _SYMBOL.size])
        sizes |= {address: size for address, size in entries if address in wanted and size}
    return sizes


def occurrences(content: mmap.mmap, needle: bytes, span: Span) -> Iterator[int]:
    end = min(span.offset + span.size, len(content))
    position = min(span.offset, end)
    while (position := content.find(needle, position, end)) >= 0:
        yield position
        position += 1
