"""Small records of the Linux kernel: memory maps, the auxiliary vector and signal information."""

import os
import re
import struct
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

AT_PHDR = 3
AT_ENTRY = 9
AT_SYSINFO_EHDR = 33
SIGINFO_SIZE = 128

_DELETED = " (deleted)"
_MAPS_LINE = rb"^([0-9a-f]+)-([0-9a-f]+) (\S{4}) ([0-9a-f]+) \S+ "
_ANY_MAPPING = re.compile(_MAPS_LINE + rb"(\d+) *(.*)$", re.MULTILINE)
_FILE_MAPPING = re.compile(_MAPS_LINE + rb"([1-9]\d*) +(/.*)$", re.MULTILINE)
_SIGINFO = struct.Struct("<iii4xQ")
_SI_KERNEL = 0x80


class Mapping(NamedTuple):
    """One line of /proc/PID/maps."""

    start: int
    end: int
    permissions: str
    offset: int = 0
    path: str = ""
    inode: int = 0
    deleted: bool = False


class SignalInfo(NamedTuple):
    """The fields of a `siginfo_t` that explain a signal."""

    number: int
    code: int
    address: int | None  # The address of a fault, if the processor reported it.
    sender: int | None  # The pid that sent it, if it was sent.


@lru_cache(maxsize=8)
def parse_maps(text: bytes, files_only: bool = False) -> list[Mapping]:
    """Parse /proc/PID/maps. Cached, as every call reads it: do not change the list."""
    pattern = _FILE_MAPPING if files_only else _ANY_MAPPING
    return [_mapping(match) for match in pattern.finditer(text)]


def parse_smaps(text: bytes) -> Iterator[tuple[Mapping, dict[str, str]]]:
    """Each mapping with its fields, such as `Anonymous` and `VmFlags`."""
    matches = list(_ANY_MAPPING.finditer(text))
    for match, end in zip(matches, [*(each.start() for each in matches[1:]), None], strict=False):
        lines = (line.partition(":") for line in text[match.end() : end].decode().splitlines())
        yield _mapping(match), {name: value.strip() for name, _, value in lines}


def mapping_at(mappings: Iterable[Mapping], address: int) -> Mapping | None:
    return next((each for each in mappings if each.start <= address < each.end), None)


def split_deleted(path: str) -> tuple[str, bool]:
    return path.removesuffix(_DELETED), path.endswith(_DELETED)


def parse_auxv(data: bytes) -> dict[int, int]:
    return dict(struct.iter_unpack("<QQ", data[: len(data) // 16 * 16]))


def parse_siginfo(data: bytes) -> SignalInfo:
    number, _errno, code, field = _SIGINFO.unpack_from(data)
    if code <= 0:
        return SignalInfo(number, code, None, field & 0xFFFFFFFF)
    return SignalInfo(number, code, None if code == _SI_KERNEL else field, None)


def pack_siginfo(info: SignalInfo) -> bytes:
    field = info.address or info.sender or 0
    return _SIGINFO.pack(info.number, 0, info.code, field).ljust(SIGINFO_SIZE, b"\0")


def _mapping(match: re.Match[bytes]) -> Mapping:
    start, end, permissions, offset, inode, name = match.groups()
    path, deleted = split_deleted(os.fsdecode(name.replace(b"\\012", b"\n")))
    span = int(start, 16), int(end, 16)
    return Mapping(*span, permissions.decode(), int(offset, 16), path, int(inode), deleted)
