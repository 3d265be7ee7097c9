"""The steps that a change of files is made of. Each can tell how far it got, and be reversed."""

import errno
import hashlib
import os
import shutil
import stat
import sys
from contextlib import suppress
from enum import Enum, StrEnum, auto
from pathlib import Path
from typing import NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.core.sharing import open_shared
from invivo.core.text import printable, size

LARGEST_FILE = 32 << 20


class Kind(StrEnum):
    """The type of a directory entry."""

    FILE = "file"
    LINK = "link"
    FOLDER = "folder"


class Node(NamedTuple):
    """What is at a path. The `data` of a link is where it points. A new file has no `mode`."""

    kind: Kind
    data: bytes = b""
    mode: int | None = None


class Progress(Enum):
    """How far a step got, going by what is on disk."""

    BEFORE = auto()
    # Written in place, and cut off.
    TORN = auto()
    DONE = auto()
    # Somebody else has changed it.
    OTHER = auto()


def node_at(path: Path) -> Node | None:
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISLNK(status.st_mode):
        return Node(Kind.LINK, os.fsencode(os.readlink(path)))
    if stat.S_ISDIR(status.st_mode):
        return Node(Kind.FOLDER, mode=mode)
    name = printable(str(path))
    if not stat.S_ISREG(status.st_mode):
        raise InvivoError(Code.BAD_FILE, f"{name} is a pipe, socket or device", "Give a file")
    check_size(name, status.st_size)
    with open(path, "rb", opener=open_shared) as file:
        return Node(Kind.FILE, file.read(), mode)


def check_size(name: str, length: int) -> None:
    if length > LARGEST_FILE:
        what = f"{name} has {size(length)}, and the limit is {size(LARGEST_FILE)}"
        raise InvivoError(Code.TOO_LARGE, what, "Use another tool for a file of that size")


def identity(path: Path) -> str | None:
    """What a move must find again. A folder can change inside, since moving it loses nothing."""
    if path.is_symlink():
        return f"link {printable(os.readlink(path))}"
    if not path.is_file():
        return "other" if path.exists() else None
    with open(path, "rb", opener=open_shared) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Put(NamedTuple):
    """Creates, replaces or removes a file; None is its absence. `stage` takes the disk space, so
    that `apply` cannot run out of it."""

    path: Path
    old: Node | None
    new: Node | None

    @property
    def paths(self) -> tuple[Path, ...]:
        return (self.path,)

    @property
    def is_folder(self) -> bool:
        return any(node and node.kind is Kind.FOLDER for node in (self.old, self.new))

    def reversed(self) -> "Put":
        return Put(self.path, self.new, self.old)

    def progress(self) -> Progress:
        try:
            now = node_at(self.path)
        except InvivoError:
            return Progress.OTHER
        for progress, node in ((Progress.DONE, self.new), (Progress.BEFORE, self.old)):
            if (now and now[:2]) == (node and node[:2]):
                return progress
        if now and self.old and self.new and self._is_shared():
            return Progress.TORN if _is_mixture(now, self.old, self.new) else Progress.OTHER
        return Progress.OTHER

    def stage(self, staged: Path) -> None:
        if self.new is None:
            return
        if self.new.kind is Kind.FOLDER:
            self.path.mkdir(0o777 if self.new.mode is None else self.new.mode, exist_ok=True)
        elif self.new.kind is Kind.LINK:
            os.symlink(os.fsdecode(self.new.data), staged)
        elif not (self.old and self._is_shared()):
            self._write_beside(staged, self.new)

    def apply(self, staged: Path) -> None:
        if self.is_folder:
            # A folder that has filled up meanwhile stays.
            if self.new is None and self.path.is_dir() and not os.listdir(self.path):
                self.path.rmdir()
        elif self.new is None:
            self.path.unlink()
        elif os.path.lexists(staged):
            os.replace(staged, self.path)
        else:
            with open(self.path, "r+b", 0, opener=open_shared) as file:
                _write_all(file.fileno(), self.new.data)
                file.truncate()
                os.fsync(file.fileno())
        if self.path.suffix == ".py":
            _drop_bytecode(self.path)

    def _is_shared(self) -> bool:
        """Whether to write in place: a new file would lose its hard links or its owner.

        On Windows it would lose its permissions and streams, and any reader would be in the way.
        """
        if sys.platform == "win32":
            return True
        status = self.path.stat()
        is_foreign = os.geteuid() not in (0, status.st_uid)
        return status.st_nlink > 1 or is_foreign or not os.access(self.path.parent, os.W_OK)

    def _write_beside(self, staged: Path, node: Node) -> None:
        mode = 0o666 if node.mode is None else 0o600
        with open(staged, "xb", 0, opener=lambda path, flags: os.open(path, flags, mode)) as file:
            _write_all(file.fileno(), node.data)
            if self.old:
                status = self.path.stat()
                with suppress(AttributeError, PermissionError):
                    os.chown(staged, status.st_uid, status.st_gid)
                shutil.copystat(self.path, staged)
                os.utime(staged)
            elif node.mode is not None:
                staged.chmod(node.mode)
            os.fsync(file.fileno())


class Move(NamedTuple):
    """Renames a file or folder."""

    path: Path
    to: Path
    identity: str

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.path, self.to

    @property
    def is_folder(self) -> bool:
        return False

    def reversed(self) -> "Move":
        return Move(self.to, self.path, self.identity)

    def progress(self) -> Progress:
        found = identity(self.path), identity(self.to)
        if found == (None, self.identity):
            return Progress.DONE
        return Progress.BEFORE if found == (self.identity, None) else Progress.OTHER

    def stage(self, staged: Path) -> None:
        """A rename needs no room."""

    def apply(self, staged: Path) -> None:
        os.rename(self.path, self.to)


Step = Put | Move


def _write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        if not (written := os.write(descriptor, rest)):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        rest = rest[written:]


def _is_mixture(now: Node, old: Node, new: Node) -> bool:
    shorter, longer = sorted((old.data, new.data), key=len)
    padded = shorter + longer[len(shorter) :]
    triples = zip(now.data, padded, longer, strict=False)
    return len(shorter) <= len(now.data) <= len(longer) and all(x in xs for x, *xs in triples)


def _drop_bytecode(source: Path) -> None:
    """Delete cached bytecode: Python misses a change of equal size within one second."""
    with suppress(OSError):
        if not (cache := source.parent / "__pycache__").is_symlink():
            for each in cache.iterdir():
                if each.name.startswith(f"{source.stem}.") and each.suffix == ".pyc":
                    each.unlink()
