"""Reads one file, also after it has been renamed, without getting in the way of its writer."""

import os
import stat
import sys
from contextlib import suppress
from itertools import islice
from pathlib import Path

from invivo.core.sharing import open_shared

MAX_NEIGHBOURS = 10_000


def _check_regular(status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode):
        raise IsADirectoryError(0, "it is not a regular file")


if sys.platform == "win32":

    class LogFile:
        """A log that is open only during a read, or Windows would not let its writer replace it."""

        def __init__(self, path: Path) -> None:
            self.status = path.stat()
            _check_regular(self.status)
            os.close(open_shared(path, os.O_RDONLY))
            self._path = self._first_path = path
            self._is_lost = False
            self._last_read: tuple[object, bytes] = None, b""

        def is_same(self, status: os.stat_result) -> bool:
            """Never true after rotation: the file may be deleted then, and its id reused."""
            return self._path == self._first_path and os.path.samestat(status, self.status)

        def size(self) -> int:
            return self._find().st_size

        def read(self, count: int, position: int) -> bytes:
            status = self._find()
            if not count or position >= status.st_size:
                return b""
            # A log that has not changed is not opened at all.
            request = count, position, status.st_size, status.st_mtime_ns
            if request != self._last_read[0]:
                with open(self._path, "rb", 0, opener=open_shared) as file:
                    if not os.path.samestat(os.fstat(file.fileno()), self.status):
                        raise FileNotFoundError(0, "it has just been replaced")
                    file.seek(position)
                    self._last_read = request, file.read(count)
            return self._last_read[1]

        def close(self) -> None:
            """Nothing is open."""

        def _find(self) -> os.stat_result:
            """Find the file again. Rotation renames it within its folder."""
            is_deleted = self._is_lost and self._path != self._first_path
            status = None if is_deleted else self._status_at(self._path)
            if not (status or self._is_lost):
                for path in islice(self._path.parent.iterdir(), MAX_NEIGHBOURS):
                    if path != self._first_path and (status := self._status_at(path)):
                        self._path = path
                        break
            self._is_lost = status is None
            if status is None:
                raise FileNotFoundError(0, "it is gone")
            return status

        def _status_at(self, path: Path) -> os.stat_result | None:
            with suppress(OSError):
                if os.path.samestat(status := path.lstat(), self.status):
                    return status
            return None

else:

    class LogFile:
        """A log that is held open, so that it stays readable after a rename."""

        def __init__(self, path: Path) -> None:
            self._descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
            self.status = os.fstat(self._descriptor)
            try:
                _check_regular(self.status)
            except OSError:
                self.close()
                raise

        def is_same(self, status: os.stat_result) -> bool:
            return os.path.samestat(status, self.status)

        def size(self) -> int:
            return os.fstat(self._descriptor).st_size

        def read(self, count: int, position: int) -> bytes:
            return os.pread(self._descriptor, count, position)

        def close(self) -> None:
            os.close(self._descriptor)
