"""Finds a library's tables without running any of its code."""

import dataclasses
from typing import NamedTuple

from invivo.domains.epl.formats.fne.model import Library
from invivo.domains.epl.formats.fne.tables import read_library
from invivo.formats.binary import DamagedError, Read, unpack
from invivo.formats.windows.pe import Pe

ENTRY = "GetNewInf"
STARTS_UP = f"{ENTRY} runs code before it returns the tables, which may change them"
# What compilers put around the one instruction that matters: frames, hot-patch room and no-ops.
_HARMLESS = tuple(map(bytes.fromhex, ("55", "8bec", "89e5", "8bff", "5d", "c9", "90")))
_MAX_INSTRUCTIONS = 32


class DynamicError(ValueError):
    """A library's tables exist only at run time. The text completes "the file is ..."."""


class Root(NamedTuple):
    """The address of a library's tables. `runs_code` if `GetNewInf` does more than return it."""

    address: int
    runs_code: bool


def entry_of(pe: Pe) -> int | None:
    """The offset of `GetNewInf` in a 32-bit module."""
    found = (place for place, name in pe.exports if name == ENTRY)
    return next(found, None) if pe.pointer_size == 4 else None


def root_of(code: Read, at: int) -> Root | None:
    """What the function at this place returns, if that is a constant."""
    address, runs_code = None, False
    for _ in range(_MAX_INSTRUCTIONS):
        ahead = code(at, 10)
        if skipped := next((x for x in _HARMLESS if ahead.startswith(x)), b""):
            at += len(skipped)
        elif ahead.startswith(b"\xc3"):
            return None if address is None else Root(address, runs_code)
        elif ahead.startswith(b"\xb8"):
            address, at = unpack("I", ahead, 1)[0], at + 5
        elif ahead.startswith(b"\x8d\x05"):
            address, at = unpack("I", ahead, 2)[0], at + 6
        elif ahead.startswith(b"\xe9"):
            at += 5 + unpack("i", ahead, 1)[0]
        elif ahead.startswith(b"\xe8"):
            address, runs_code, at = None, True, at + 5
        elif ahead.startswith(b"\xc7\x05"):
            runs_code, at = True, at + 10
        else:
            return None
    return None


def parse(data: bytes) -> Library:
    """Raises a `DamagedError`, a `DynamicError` or a `TooLargeError`."""
    pe = Pe(lambda at, size: data[at : at + size], is_file=True)
    if pe.pointer_size != 4:
        raise DamagedError("a 64-bit library, which 易语言 cannot load")
    if (entry := entry_of(pe)) is None:
        raise DamagedError(f"not a support library: it does not export {ENTRY}")
    read = _as_loaded(pe)
    if (root := root_of(read, pe.base + entry)) is None or not any(read(root.address, 4)):
        raise DynamicError("packed, or builds its tables when it starts")
    library = read_library(read, root.address)
    gaps = (*library.gaps, STARTS_UP) if root.runs_code else library.gaps
    return dataclasses.replace(library, gaps=gaps)


def _as_loaded(pe: Pe) -> Read:
    def read(address: int, size: int) -> bytes:
        offset = address - pe.base
        if (section := pe.section_at(offset)) is None:
            return b""
        size = min(size, section.start + section.size - offset)
        stored = pe.read(offset, size)
        is_cut_short = len(stored) < min(size, section.start + section.file_size - offset)
        return stored if is_cut_short else stored.ljust(size, b"\0")

    return read
