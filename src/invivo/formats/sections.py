"""Finds the sections of an ELF or Mach-O program, for any processor."""

import struct
from contextlib import suppress

from invivo.formats.elf import BadElfError, Span, opened

_MACH_O = b"\xcf\xfa\xed\xfe"
_HEADER_BYTES = 1 << 16
# The sections of a Mach-O file that invivo asks for, with their names in ELF.
_MACH_O_NAMES = {
    b"__go_buildinfo": ".go.buildinfo",
    b"__debug_info": ".debug_info",
    b"__zdebug_info": ".zdebug_info",
}
# Of a `section_64`: the size and the offset, after two names and an address.
_MACH_O_SECTION = struct.Struct("<40xQI")


def sections_of(path: str) -> dict[str, Span]:
    """Any other file has none."""
    with suppress(OSError, BadElfError, struct.error), open(path, "rb") as file:
        if (header := file.read(_HEADER_BYTES)).startswith(_MACH_O):
            return _of_mach_o(header)
        with opened(file, any_machine=True) as elf:
            stored = (each for each in elf.iter_sections() if each["sh_type"] != "SHT_NOBITS")
            return {each.name: Span(each["sh_offset"], each["sh_size"]) for each in stored}
    return {}


def _of_mach_o(header: bytes) -> dict[str, Span]:
    sections = {}
    for own_name, name in _MACH_O_NAMES.items():
        if (at := header.find(own_name.ljust(16, b"\0") + b"__")) >= 0:
            size, offset = _MACH_O_SECTION.unpack_from(header, at)
            sections[name] = Span(offset, size)
    return sections
