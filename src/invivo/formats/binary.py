"""Reading little-endian records that may be damaged."""

import struct
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Takes an address and a size. It returns fewer bytes if the rest cannot be read.
Read = Callable[[int, int], bytes]


class DamagedError(ValueError):
    """A file cannot be parsed. The message completes the sentence "the file is ..."."""


def unpack(layout: str, data: bytes, at: int = 0) -> tuple[Any, ...]:
    try:
        return struct.unpack_from("<" + layout, data, at if at >= 0 else len(data))
    except (struct.error, OverflowError):
        raise DamagedError("damaged: a record is cut short") from None


def read_as(layout: str, read: Read, at: int) -> tuple[Any, ...]:
    return unpack(layout, read(at, struct.calcsize("<" + layout)))


def text_at(data: bytes, at: int) -> tuple[str, int]:
    """Read a NUL-terminated string. Return it and the offset after it."""
    end = data.find(b"\0", at)
    end = len(data) if end < 0 else end
    return data[at:end].decode(errors="backslashreplace"), end + 1


class File:
    """Random access to a file. Unlike a memory mapping, it cannot fault if the file shrinks."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb", buffering=0)
        self._lock = threading.Lock()
        self.size = self._file.seek(0, 2)

    def read(self, at: int, size: int) -> bytes:
        if not 0 <= at < self.size:
            return b""
        with self._lock:
            self._file.seek(at)
            return self._file.read(min(size, self.size - at))

    def close(self) -> None:
        self._file.close()

    def __del__(self) -> None:
        # Several targets share a symbol file, and the last to go closes it.
        if hasattr(self, "_file"):
            self.close()
