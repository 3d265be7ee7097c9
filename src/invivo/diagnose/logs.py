"""Follows log files into the event log, through rotation and truncation."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.events import EventKind, EventLog
from invivo.core.policy import Secrecy
from invivo.core.rates import RateLimiter
from invivo.core.redaction import MASK, Redactor
from invivo.core.redaction.streams import LineMasker
from invivo.core.text import printable, size
from invivo.diagnose.log_files import LogFile
from invivo.formats import log_lines
from invivo.formats.log_lines import LogLines
from invivo.targets.api.output import LONGEST_LINE

MAX_LOGS = 32
# If a log gets further ahead of its reader than this, the middle is skipped.
LONGEST_LAG = 4 << 20
NO_TARGET = "log"

_EVERY_S = 0.05
_BURST, _RATE, _COST_OF_A_LINE = 1 << 20, 1 << 19, 64
_CHUNK = 64 << 10
_COMPARED_BYTES = 64
# A program writes to a rotated file until it opens the new one.
_LINGERING_S = 5

# Returns the file that a path names now, if the policy allows it.
Resolve = Callable[[], Path]


@dataclass(frozen=True)
class Following:
    """All logs that are followed, each with the target of its events."""

    logs: tuple[tuple[str, str], ...]
    cursor: str
    notes: tuple[str, ...] = ()


class _File:
    def __init__(self, path: Path, from_start: bool) -> None:
        self._file = LogFile(path)
        self.is_same = self._file.is_same
        self.close = self._file.close
        self.last_grown = time.monotonic()
        self.move_to(0 if from_start else self._file.status.st_size)

    @property
    def lag(self) -> int:
        return self._file.size() - self._position

    @property
    def was_truncated(self) -> bool:
        """Compares the last bytes read, since the file may have grown back to its old size."""
        size = len(self._last_bytes)
        return self._file.read(size, self._position - size) != self._last_bytes

    def move_to(self, position: int) -> None:
        self.lines = LogLines(self._file.read(2, 0))
        self._position = position - position % self.lines.unit
        size = min(self._position, _COMPARED_BYTES)
        self._last_bytes = self._file.read(size, self._position - size)

    def skip(self, count: int) -> None:
        """Skip `count` bytes, and on to the start of the next line."""
        ahead = self._file.read(_CHUNK, self._position + count)
        self.move_to(self._position + count + ahead.find(b"\n") + self.lines.unit)

    def read(self) -> bytes:
        data = self._file.read(_CHUNK, self._position)
        if not self._position:
            if data in (b"\xff", b"\xfe"):
                return b""
            self.lines = LogLines(data)
        self._position += len(data)
        self._last_bytes = (self._last_bytes + data)[-_COMPARED_BYTES:]
        if data:
            self.last_grown = time.monotonic()
        return data


class _Log:
    """One followed path."""

    def __init__(
        self, name: str, target: str, resolve: Resolve, events: EventLog, redactor: Redactor
    ) -> None:
        self.target = target
        self._name = name
        self._resolve = resolve
        self._events = events
        self._hides_text = redactor.secrecy is Secrecy.HIDE_TEXT
        self._masker = LineMasker(redactor, log_lines.LONGEST_LINE)
        self._rate_limiter = RateLimiter(_BURST, _RATE)
        # The oldest first. All but the last have been rotated away.
        self._files: list[_File] = []

    def open(self, from_start: bool) -> None:
        self._files.append(_File(self._resolve(), from_start))

    def poll(self, longest_lag: int = LONGEST_LAG, is_last: bool = False) -> None:
        with suppress(OSError, InvivoError):
            status = self._resolve().stat()
            if not any(each.is_same(status) for each in self._files):
                self.open(from_start=True)
        for file in list(self._files):
            with suppress(OSError):
                self._read(file, longest_lag, is_last)
                if file.lag > 0:
                    # The newer files' lines must not overtake its own.
                    return
            if file is not self._files[-1]:
                self._add(file.lines.flush())
                if time.monotonic() - file.last_grown > _LINGERING_S:
                    self._files.remove(file)
                    file.close()

    def close(self) -> None:
        for file in self._files:
            self._add(file.lines.flush())
            file.close()

    def _read(self, file: _File, longest_lag: int, is_last: bool) -> None:
        if file.was_truncated:
            self._add(file.lines.flush())
            self._events.add(self.target, EventKind.LOG, f"{self._name} was truncated")
            file.move_to(0)
        if (lag := file.lag) > longest_lag:
            self._add(file.lines.flush())
            file.skip(lag - _CHUNK)
            self._masker.skip()
            skipped = f"{size(lag - _CHUNK)} of {self._name}"
            self._events.add(self.target, EventKind.DROPPED, skipped)
        for _chunk in range(4):
            if not (is_last or self._rate_limiter.left > _CHUNK) or not (data := file.read()):
                return
            lines = file.lines.feed(data)
            cost = len(data) + _COST_OF_A_LINE * len(lines)
            self._rate_limiter.take(min(cost, self._rate_limiter.left))
            self._add(lines)

    def _add(self, lines: list[str]) -> None:
        if not lines:
            return
        for text in [MASK] * len(lines) if self._hides_text else self._masker.mask(lines):
            for at in range(0, len(text) or 1, LONGEST_LINE):
                part = text[at : at + LONGEST_LINE]
                self._events.add(self.target, EventKind.LOG, self._name, part)


class Logs:
    """The logs that a session follows, and the task that polls them."""

    def __init__(self, events: EventLog, redactor: Redactor) -> None:
        self._events = events
        self._redactor = redactor
        self._logs: dict[Path, _Log] = {}
        self._polling: asyncio.Task[None] | None = None

    def follow(self, path: Path, target: str, resolve: Resolve, from_start: bool) -> Following:
        if len(self._logs) >= MAX_LOGS and path not in self._logs:
            raise InvivoError(Code.TOO_LARGE, f"{MAX_LOGS} logs are followed", "`stop` one")
        cursor, name = self._events.cursor, printable(path.name)
        notes = []
        if (known := self._logs.get(path)) and not from_start:
            known.target = target
            return self._listed(cursor)
        log = _Log(name, target, resolve, self._events, self._redactor)
        try:
            log.open(from_start)
        except OSError as error:
            is_missing = isinstance(error, FileNotFoundError)
            if not (is_missing and path.parent.is_dir()):
                what = f"{printable(str(path))} cannot be followed: {str(error.strerror).lower()}"
                code = Code.NOT_FOUND if is_missing else Code.BAD_FILE
                raise InvivoError(code, what, "Give a log file, or one that is to come") from None
            notes.append(f"{name} does not exist yet; it will be read from its start")
        if known:
            known.close()
        self._logs[path] = log
        log.poll()
        self._polling = self._polling or asyncio.create_task(self._poll())
        return self._listed(cursor, *notes)

    def stop(self, path: Path) -> Following:
        if (log := self._logs.pop(path, None)) is None:
            what = f"{printable(str(path))} is not followed"
            known = ", ".join(printable(str(each)) for each in self._logs)
            raise InvivoError(Code.NOT_FOUND, what, f"These are: {known or 'none'}")
        cursor = self._events.cursor
        log.poll(4 * _CHUNK, is_last=True)
        log.close()
        return self._listed(cursor)

    def catch_up(self, target: str) -> None:
        """Read the last lines of a target that has ended, skipping a backlog if there is one."""
        for log in self._logs.values():
            if log.target in (target, NO_TARGET):
                log.poll(4 * _CHUNK, is_last=True)

    def close(self) -> None:
        if self._polling:
            self._polling.cancel()
        while self._logs:
            self._logs.popitem()[1].close()

    def _listed(self, cursor: str, *notes: str) -> Following:
        logs = tuple((printable(str(path)), log.target) for path, log in self._logs.items())
        return Following(logs, cursor, notes)

    async def _poll(self) -> None:
        while self._logs:
            for log in self._logs.values():
                log.poll()
            await asyncio.sleep(_EVERY_S)
        self._polling = None
