"""An image is what a symbol reader reads: a live process, or a file that was saved of one.

Each reader extends `Image` and `Snapshot` with what its file formats need.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from invivo.core.errors import Code, InvivoError
from invivo.core.text import printable
from invivo.formats.binary import Read
from invivo.targets.api.model import TargetInfo

State = TypeVar("State")


@dataclass(frozen=True)
class Snapshot(Generic[State]):
    """The threads at one moment. The one that failed or stopped comes first."""

    threads: Sequence[State]
    _: KW_ONLY
    stopped_ms: float | None = None
    notes: tuple[str, ...] = ()


class Image(Protocol):
    """The memory and the state of a process or a dump."""

    notes: Sequence[str]

    @property
    def running(self) -> bool: ...

    def info(self) -> TargetInfo: ...

    def check(self) -> None:
        """Raise if the process has gone, or the file has changed."""

    def read(self, address: int, size: int) -> bytes:
        """Read memory, up to the first byte that cannot be read. Any thread may call it."""

    def close(self) -> None: ...


def read_word(read: Read, address: int, size: int = 8) -> int | None:
    data = read(address, size)
    return int.from_bytes(data, "little") if len(data) == size else None


@contextmanager
def translating_os_errors() -> Iterator[None]:
    """Raise an `OSError` as an `InvivoError`. Any call can fail on a process that is dying."""
    try:
        yield
    except OSError as error:
        what = f"a system call failed: {error.strerror or error}"
        raise InvivoError(Code.ENGINE_FAILED, what, "Call again") from None


def file_rewritten(path: Path) -> InvivoError:
    what = f"{printable(str(path))} has been written again since it was opened"
    return InvivoError(Code.STALE, what, "`attach` to it to read the new one")


def not_writable(address: int, error: OSError) -> InvivoError:
    what = f"{address:#x} cannot be written: {error.strerror}"
    return InvivoError(Code.PERMISSION_DENIED, what, "Nothing was changed")
