"""The folder through which invivo and the watcher in the IDE exchange requests and results."""

import hashlib
import json
import os
import secrets
import shutil
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from invivo.core.state import open_private

_INSIDE = Path(__file__).with_name("inside")
_MAX_BACKUPS, _MAX_BACKUP_BYTES = 200, 1 << 30
# A process's start time is rounded, and read from another clock.
_SLACK_S = 2


class ProcessIdentity(NamedTuple):
    """A process that had started by `since`."""

    pid: int
    since: float

    @property
    def is_alive(self) -> bool:
        try:
            process = psutil.Process(self.pid)
            is_the_same = process.create_time() <= self.since + _SLACK_S
            return is_the_same and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error as error:
            return isinstance(error, psutil.AccessDenied)


@cache
def version() -> str:
    """The watcher's version: a hash of its source files."""
    sources = (each.read_bytes() for each in sorted(_INSIDE.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


class Mailbox:
    """The client's side of the folder. Every file appears whole, by a rename."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.script = folder, folder / "start.py"
        self._requests, self._backups = folder / "requests", folder / "backups"

    def install(self) -> None:
        for each in (self._requests, self._backups):
            each.mkdir(0o700, exist_ok=True)
        if self.load("version.json") != version():
            shutil.rmtree(self.folder / "invivo_watcher", ignore_errors=True)
            shutil.copytree(_INSIDE, self.folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
            self.folder.chmod(0o700)
            self.publish("version.json", version())

    def load(self, name: str) -> Any:
        with suppress(OSError, ValueError):
            return json.loads((self.folder / name).read_bytes())
        return None

    def publish(self, name: str, data: object) -> None:
        part = self.folder / f"{name}.part"
        with open(open_private(part, os.O_TRUNC), "wb") as file:
            file.write(json.dumps(data).encode())
            file.flush()
            os.fsync(file.fileno())
        part.replace(self.folder / name)

    def discard(self, *names: str) -> None:
        for name in names:
            with suppress(OSError):
                (self.folder / name).unlink()

    def live_process(self, name: str) -> ProcessIdentity | None:
        fields = self.load(name)
        found = fields and ProcessIdentity(fields["pid"], fields["since"])
        return found if found and found.is_alive else None

    def draft(self, operation: str, arguments: object, seconds: float) -> str:
        """Writes a request and returns its id. Until it is posted, it counts as withdrawn."""
        fields = {"operation": operation, "arguments": arguments, "deadline": time.time() + seconds}
        request = _new_id()
        self.publish(f"requests/{request}.withdrawn", {"version": version(), **fields})
        return request

    def post(self, request: str) -> None:
        (self._requests / f"{request}.withdrawn").rename(self._requests / f"{request}.request")

    def is_waiting(self, request: str) -> bool:
        return (self._requests / f"{request}.request").exists()

    def withdraw(self, request: str) -> bool:
        """Takes a request back. Returns True if it never ran, and now never will."""
        try:
            (self._requests / f"{request}.request").rename(self._requests / f"{request}.withdrawn")
        except OSError:
            return (self._requests / f"{request}.withdrawn").exists()
        # It may hold a password.
        (self._requests / f"{request}.withdrawn").write_bytes(b"")
        return True

    def result(self, request: str) -> dict[str, Any] | None:
        found: dict[str, Any] | None = self.load(f"requests/{request}.result")
        return found

    def sweep(self, kept: str) -> None:
        """Removes the files that earlier calls have left, except for the request `kept`."""
        for each in self._requests.iterdir():
            if each.stem != kept and each.suffix in (".result", ".withdrawn", ".request"):
                self.discard(f"requests/{each.name}")

    def new_backup(self) -> str:
        """A path prefix for one change's backups. The oldest are removed to make room."""
        total = 0
        for number, each in enumerate(sorted(self._backups.iterdir(), reverse=True)):
            total += each.stat().st_size
            if number >= _MAX_BACKUPS or (number > 3 and total > _MAX_BACKUP_BYTES):
                each.unlink()
        return str(self._backups / _new_id())


def _new_id() -> str:
    """A unique id that sorts by time."""
    return f"{time.time_ns():020}-{secrets.token_hex(3)}"
