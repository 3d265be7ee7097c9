"""An SQLite file in the state folder, with a format version."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.state import open_private

Migration = Callable[[sqlite3.Connection], None]


class Database:
    """An SQLite file that any thread of any server may use, on a connection for each call."""

    def __init__(
        self, file: Path, version: int, schema: Sequence[str], migrations: Mapping[int, Migration]
    ) -> None:
        """`migrations` has, for each earlier format, what turns it into the next."""
        self.folder = file.parent
        self._file = file
        self._own_version = version
        self._schema = schema
        self._migrations = migrations

    def query(self, statement: str, *arguments: object) -> list[Any]:
        """Run a query. It does not create the file."""
        if not os.path.exists(self._file):
            return []
        with self._connection() as database:
            if not (version := self._version(database)):
                return []
            if version == self._own_version:
                return database.execute(statement, arguments).fetchall()
        with self.transaction() as database:
            return database.execute(statement, arguments).fetchall()

    def stamp(self) -> object:
        """A value that changes with each transaction."""
        try:
            status = self._file.stat()
        except OSError:
            return None
        # A file's clock is coarse, so a later transaction may get the same time.
        return status.st_mtime_ns, status.st_size, time.time() - status.st_mtime < 1

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._connection(create=True) as database:
            if self._version(database) == 0:
                database.execute("PRAGMA auto_vacuum = FULL")
            database.execute("PRAGMA secure_delete = ON")
            database.execute("BEGIN IMMEDIATE")
            if (version := self._version(database)) < self._own_version:
                self._bring_up_to_date(database, version)
            yield database
            database.execute("COMMIT")

    def failure(self, error: Exception) -> InvivoError:
        what = f"cannot use the state folder {self.folder}: {error}"
        next_step = "Make room or repair it, or set INVIVO_HOME to another folder"
        return InvivoError(Code.STORAGE_FAILED, what, next_step)

    @contextmanager
    def _connection(self, create: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            if create and not self._file.exists():
                os.close(open_private(self._file, 0))
            with closing(sqlite3.connect(self._file, timeout=10, isolation_level=None)) as database:
                yield database
        except (OSError, sqlite3.Error) as error:
            raise self.failure(error) from None

    def _bring_up_to_date(self, database: sqlite3.Connection, version: int) -> None:
        if version:
            for earlier in range(version, self._own_version):
                self._migrations[earlier](database)
        else:
            for statement in self._schema:
                database.execute(statement)
        database.execute(f"PRAGMA user_version = {self._own_version}")

    def _version(self, database: sqlite3.Connection) -> int:
        version: int = database.execute("PRAGMA user_version").fetchone()[0]
        if version > self._own_version:
            what = f"{self._file} has format {version}, and this invivo reads {self._own_version}"
            next_step = "Upgrade invivo, or set INVIVO_HOME to another folder"
            raise InvivoError(Code.STORAGE_FAILED, what, next_step)
        return version
