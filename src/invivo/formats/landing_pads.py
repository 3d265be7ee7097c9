"""Finds the code that cleans up a frame if the call that it is in throws or panics."""

import bisect
from contextlib import suppress

from invivo.formats.binary import DamagedError, Read, read_as

# Version 1, and a table of 32-bit offsets from its own start, as every linker writes it.
_USUAL_INDEX = b"\x01\x1b\x03\x3b"
_OMITTED, _LEB128, _RELATIVE_32 = 0xFF, 0x01, 0x1B
_LARGEST_TABLE = 1 << 20


def landing_pad(read: Read, index: int, return_address: int) -> int | None:
    """`index` is the address of `.eh_frame_hdr`. None if nothing is cleaned up for this call."""
    with suppress(DamagedError):
        if read(index, 4) == _USUAL_INDEX and (found := _call_sites(read, index, return_address)):
            function, table = found
            pad = _pad_in(_Numbers(read, table), return_address - 1 - function)
            return function + pad if pad else None
    return None


class _Numbers:
    """Reads bytes and LEB128 numbers in turn."""

    def __init__(self, read: Read, at: int) -> None:
        self._read = read
        self.at = at

    def byte(self) -> int:
        self.at += 1
        return int(read_as("B", self._read, self.at - 1)[0])

    def number(self) -> int:
        total = 0
        for shift in range(0, 64, 7):
            total |= ((byte := self.byte()) & 0x7F) << shift
            if byte < 0x80:
                return total
        raise DamagedError("damaged: a number does not end")


def _call_sites(read: Read, index: int, return_address: int) -> tuple[int, int] | None:
    """The start of the function, and the address of its table of call sites."""

    def entry(position: int) -> list[int]:
        return [index + each for each in read_as("ii", read, index + 12 + 8 * position)]

    (count,) = read_as("I", read, index + 8)
    if not (after := bisect.bisect_left(range(count), return_address, key=lambda x: entry(x)[0])):
        return None
    function, record = entry(after - 1)
    back, size, data_size, offset = read_as("4xI4xIBi", read, record)
    common = read(record + 4 - back, 25)
    # The letters say that a personality, this table and the functions' addresses follow.
    is_usual = common[9:14] == b"zPLR\0" and common[23:] == bytes([_RELATIVE_32] * 2)
    has_table = is_usual and data_size == 4 and offset and return_address <= function + size
    return (function, record + 17 + offset) if has_table else None


def _pad_in(table: _Numbers, call: int) -> int:
    if table.byte() != _OMITTED:
        return 0
    if table.byte() != _OMITTED:
        table.number()
    if table.byte() != _LEB128:
        return 0
    end = min(table.number(), _LARGEST_TABLE) + table.at
    while table.at < end:
        start, size, pad, _action = (table.number() for _ in range(4))
        if call < start + size:
            return pad if start <= call else 0
    return 0
