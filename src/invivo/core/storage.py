"""The database of reports and changes, and the dumps beside it, within a size cap."""

import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from invivo.core.callers import SHELL
from invivo.core.database import Database

FORMAT_VERSION = 2
_ABANDONED_AFTER_S = 24 * 3600

# AUTOINCREMENT, so that an id never comes to mean another report.
_REPORTS = """
CREATE TABLE reports (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace TEXT NOT NULL,
    replayed INTEGER NOT NULL,
    size INTEGER NOT NULL,
    dump TEXT,
    body BLOB NOT NULL,
    output BLOB NOT NULL,
    replay BLOB NOT NULL
)
"""
_CHANGES = """
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL,
    workspace TEXT NOT NULL,
    target TEXT NOT NULL,
    label TEXT NOT NULL,
    locator TEXT NOT NULL,
    old BLOB NOT NULL,
    new BLOB NOT NULL,
    state TEXT NOT NULL,
    caller TEXT NOT NULL
)
"""


@dataclass(frozen=True)
class Row:
    """A stored report, with its output, what replays it, and the folder of its dump."""

    id: int
    body: bytes
    output: bytes
    replay: bytes
    dump: Path | None


class Storage(Database):
    """`state.sqlite`, which holds the reports and the journal."""

    def __init__(self, folder: Path, cap_bytes: int) -> None:
        file = folder / "state.sqlite"
        super().__init__(file, FORMAT_VERSION, (_REPORTS, _CHANGES), {1: _add_callers})
        self._dumps = folder / "dumps"
        self.cap_bytes = cap_bytes

    def add(self, row: Row, workspace: Path, replayed: bool) -> int:
        """Store a row under a new id, which is returned."""
        blobs = (row.body, row.output, row.replay)
        with self.transaction() as database:
            size = sum(map(len, blobs)) + (_size_on_disk(row.dump) if row.dump else 0)
            values = (ascii(str(workspace)), replayed, size, row.dump and row.dump.name, *blobs)
            added = database.execute("INSERT INTO reports VALUES (NULL,?,?,?,?,?,?,?)", values)
            assert added.lastrowid is not None
            unused_dumps = self._evict(database, keep=added.lastrowid)
        for folder in unused_dumps:
            shutil.rmtree(folder, ignore_errors=True)
        return added.lastrowid

    def change_replay(self, report_id: int, change: Callable[[bytes], bytes]) -> None:
        """Update a report's replay data, unless the report has been deleted."""
        with self.transaction() as database:
            found = database.execute("SELECT replay FROM reports WHERE id = ?", (report_id,))
            if row := found.fetchone():
                values = change(row[0]), report_id
                database.execute("UPDATE reports SET replay = ? WHERE id = ?", values)

    def get(self, report_id: int) -> Row | None:
        return next(iter(self._rows("WHERE id = ?", report_id)), None)

    def newest(self, count: int) -> list[Row]:
        return self._rows("ORDER BY id DESC LIMIT ?", count)

    def newest_run(self, workspace: Path) -> Row | None:
        """The newest report that is not a replay, from this workspace if it has one."""
        order = "WHERE NOT replayed ORDER BY workspace = ? DESC, id DESC LIMIT 1"
        return next(iter(self._rows(order, ascii(str(workspace)))), None)

    def new_dump_folder(self) -> Path:
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            self._dumps.mkdir(0o700, exist_ok=True)
            return Path(tempfile.mkdtemp(prefix="", dir=self._dumps))
        except OSError as error:
            raise self.failure(error) from None

    def _rows(self, clause: str, argument: object) -> list[Row]:
        rows = self.query(f"SELECT id, body, output, replay, dump FROM reports {clause}", argument)
        return [
            Row(number, body, output, replay, self._dumps / dump if dump else None)
            for number, body, output, replay, dump in rows
        ]

    def _evict(self, database: sqlite3.Connection, keep: int) -> list[Path]:
        """Delete the oldest reports past the cap. Returns the dumps that nothing refers to."""
        excess = database.execute("SELECT sum(size) FROM reports").fetchone()[0] - self.cap_bytes
        evicted = []
        while excess > 0:
            oldest = "SELECT id, size, dump FROM reports WHERE id != ? ORDER BY id LIMIT 1"
            if (row := database.execute(oldest, (keep,)).fetchone()) is None:
                break
            database.execute("DELETE FROM reports WHERE id = ?", row[:1])
            excess -= row[1]
            if row[2]:
                evicted.append(self._dumps / row[2])
        if not self._dumps.is_dir():
            return evicted
        # A server that was killed in the middle of a run leaves its dump behind.
        used = {name for (name,) in database.execute("SELECT dump FROM reports")}
        long_ago = time.time() - _ABANDONED_AFTER_S
        unused = [each for each in self._dumps.iterdir() if each.name not in used]
        return evicted + [each for each in unused if each.stat().st_mtime < long_ago]


def _add_callers(database: sqlite3.Connection) -> None:
    """Migrate format 1. Of the callers that made its changes, only the shell still exists."""
    database.execute(f"ALTER TABLE changes ADD caller TEXT NOT NULL DEFAULT '{SHELL.name}'")


def _size_on_disk(folder: Path) -> int:
    # Dumps are sparse, so blocks count where the system reports them.
    files = [each.stat() for each in folder.rglob("*") if each.is_file()]
    return sum(each.st_blocks * 512 if os.name == "posix" else each.st_size for each in files)
