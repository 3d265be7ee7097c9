"""Split DWARF, in which a binary has a skeleton of each unit and a `.dwo` file has the rest."""

import os
import struct
from typing import IO, NamedTuple

from elftools.common.exceptions import DWARFError
from elftools.elf.elffile import ELFFile

from invivo.formats.binary import DamagedError, unpack
from invivo.formats.elf import BadElfError, opened

_SKELETON_TAG, _UNIT_TAG = 0x4A, 0x11
_COMPRESSED = 0x800
# Where a section's header has its flags, and then its address, offset and size.
_FLAGS_AT = 8


class Skeleton(NamedTuple):
    """A unit whose content is in the file at `path`, if that has the same `id`."""

    path: str
    id: int
    abbreviations: int  # Their offset in `.debug_abbrev`.


def skeletons(stream: IO[bytes]) -> list[Skeleton]:
    found = []
    with opened(stream) as file:
        try:
            for unit in file.get_dwarf_info(
                relocate_dwarf_sections=False, follow_links=False
            ).iter_CUs():
                values = {name: x.value for name, x in unit.get_top_DIE().attributes.items()}
                if name := values.get("DW_AT_dwo_name") or values.get("DW_AT_GNU_dwo_name"):
                    path = os.fsdecode(os.path.join(values.get("DW_AT_comp_dir", b""), name))
                    number = unit.header.get("dwo_id") or values.get("DW_AT_GNU_dwo_id", 0)
                    found.append(Skeleton(path, number, unit["debug_abbrev_offset"]))
        except DWARFError as error:
            raise BadElfError(f"its debug information is damaged ({error})") from None
    return found


def has_unit(path: str, number: int) -> bool:
    """Whether a `.dwo` file is of this build. Each version of DWARF has the id somewhere else."""
    return struct.pack("<Q", number) in _section(path, ".debug_info.dwo")


def package_index(path: str) -> tuple[int, set[int]]:
    """The version and the ids of a `.dwp` file, which holds many `.dwo` files."""
    index = _section(path, ".debug_cu_index")
    try:
        version, slots = unpack("H10xI", index)
        return version, set(unpack(f"{slots}Q", index, 16))
    except DamagedError:
        return 0, set()


def _section(path: str, name: str) -> bytes:
    """All sections of this name, or nothing if the file is missing or damaged."""
    if not os.path.isfile(path):
        return b""
    try:
        with open(path, "rb") as stream, opened(stream) as file:
            return b"".join(each.data() for each in file.iter_sections() if each.name == name)
    except (OSError, BadElfError):
        return b""


def make_skeletons_plain(copy: IO[bytes], units: list[Skeleton]) -> None:
    """In a copy of the binary, give the skeletons the tag of an ordinary unit, as in DWARF 4.

    gdb then takes a unit without its file for one that has only lines. Otherwise it fails at each
    address in that unit, and cannot unwind through it.
    """
    with opened(copy) as file:
        _retag(file, copy, units)


def _retag(file: ELFFile, copy: IO[bytes], units: list[Skeleton]) -> None:
    if (index := file.get_section_index(".debug_abbrev")) is None:
        return
    section = file.get_section(index)
    table = bytearray(section.data())
    for each in units:
        # The skeleton's abbreviation is the first, and its tag follows a code of one byte.
        if table[each.abbreviations + 1] == _SKELETON_TAG:
            table[each.abbreviations + 1] = _UNIT_TAG
    # The new table goes to the end, since the old one may be compressed.
    offset = copy.seek(0, os.SEEK_END)
    copy.write(table)
    copy.seek(file["e_shoff"] + index * file["e_shentsize"] + _FLAGS_AT)
    copy.write(struct.pack("<4Q", section["sh_flags"] & ~_COMPRESSED, 0, offset, len(table)))
