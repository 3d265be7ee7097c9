"""The memory of a process that has loaded a library, as `loader.c` writes it.

After the mark comes the address of the tables, then pieces: an address, a size and the bytes.
"""

import struct
from bisect import bisect_right

from invivo.domains.epl.formats.fne.model import Library
from invivo.domains.epl.formats.fne.tables import read_library
from invivo.formats.binary import DamagedError, unpack

_MARK, _PAGE = b"IVFNE\0\0\1", 4096


class Snapshot:
    """The saved memory of a loaded library."""

    def __init__(self, data: bytes) -> None:
        if not data.startswith(_MARK):
            raise DamagedError("not a snapshot of this version")
        (self._root,) = unpack("I", data, len(_MARK))
        at, pieces = len(_MARK) + 4, []
        while at < len(data):
            address, size = unpack("II", data, at)
            pieces.append((address, memoryview(data)[at + 8 : at + 8 + size]))
            at += 8 + size
        self._pieces = sorted(pieces, key=lambda each: each[0])
        self._used: set[int] = set()

    def library(self) -> Library:
        return read_library(self._read, self._root)

    def trimmed(self) -> bytes:
        """The snapshot with only the pages that `library` has read."""
        pages = [(x * _PAGE, self._read(x * _PAGE, _PAGE)) for x in sorted(self._used)]
        pieces = (struct.pack("<II", at, len(data)) + data for at, data in pages if data)
        return _MARK + struct.pack("<I", self._root) + b"".join(pieces)

    def _read(self, address: int, size: int) -> bytes:
        index, found = bisect_right(self._pieces, address, key=lambda x: x[0]) - 1, bytearray()
        while 0 <= index < len(self._pieces) and len(found) < size:
            (start, data), at = self._pieces[index], address + len(found)
            if not start <= at < start + len(data):
                break
            found += data[at - start :][: size - len(found)]
            index += 1
        self._used.update(range(address // _PAGE, (address + len(found) - 1) // _PAGE + 1))
        return bytes(found)
