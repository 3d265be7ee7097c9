"""The record of what was shown: anchors, and the places that masks and cuts stand for.

It holds checksums of lines and never their text, since a document can have secrets.
"""

import hashlib
import json
import os
import secrets
import sqlite3
import time
import zlib
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

from invivo.core.database import Database
from invivo.documents.anchors import SUPPLY, AnchorTable, ShownLines
from invivo.documents.document import Document
from invivo.documents.protocols import Address

FORMAT_VERSION = 2
MAX_HIDDEN_PARTS = 100_000
_RESERVED_AT_ONCE = 256
_SINCE_FORMAT_2 = (
    # Apart from the anchors, so that showing more lines does not write them again.
    "CREATE TABLE checksums (document BLOB PRIMARY KEY, whole BLOB NOT NULL, lines BLOB NOT NULL)",
    "CREATE TABLE shell_sights (document BLOB PRIMARY KEY, sight TEXT NOT NULL)",
    """CREATE TABLE hidden_parts (
        document BLOB NOT NULL,
        number INTEGER NOT NULL UNIQUE,
        anchor INTEGER NOT NULL,
        line BLOB NOT NULL,
        start INTEGER NOT NULL,
        stop INTEGER NOT NULL,
        encoding TEXT NOT NULL
    )""",
    "CREATE INDEX hidden_parts_by_document ON hidden_parts (document)",
)
_SCHEMA = (
    "CREATE TABLE supply (next INTEGER NOT NULL)",
    """CREATE TABLE marks (
        document BLOB PRIMARY KEY,
        used REAL NOT NULL,
        size INTEGER NOT NULL,
        revision INTEGER NOT NULL,
        lines INTEGER NOT NULL,
        graves TEXT NOT NULL,
        marks BLOB NOT NULL
    )""",
    *_SINCE_FORMAT_2,
)
# Hidden parts outlive their document, because the journal still has its lines.
_OF_A_DOCUMENT = "marks", "checksums", "shell_sights"
_LOAD = """
SELECT whole, checksums.lines, revision, marks.lines, graves, marks, sight
FROM marks JOIN checksums USING (document) LEFT JOIN shell_sights USING (document)
WHERE document = ?
"""
_PAST_THE_CAP = """
SELECT document FROM (
    SELECT document, sum(size) OVER (ORDER BY used DESC) - size AS newer FROM marks
) WHERE newer > ?
"""
_HIDDEN = "SELECT document, number, anchor, line, start, stop, encoding FROM hidden_parts"


class Record(NamedTuple):
    """What is stored of a document. `whole` is the digest of the bytes that the anchors belong to,
    `lines` has a checksum for each of their lines, and `shell_lines` is what the shell saw."""

    whole: bytes
    lines: "array[int]"
    anchor_table: AnchorTable
    shell_lines: ShownLines | None


class HiddenPart(NamedTuple):
    """What a mask or a cut stands for: characters of the line with this digest, when its file is
    read with this `encoding` argument."""

    address: Address
    anchor: int
    line: bytes
    start: int
    stop: int
    encoding: str


def digest_of(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


def checksums_of(data: bytes) -> "array[int]":
    return array("I", map(zlib.crc32, data.splitlines(keepends=True)))


class Records:
    """`anchors.sqlite`, which all servers share."""

    def __init__(self, state_folder: Path, cap_bytes: int) -> None:
        file = state_folder / "anchors.sqlite"
        self._database = Database(file, FORMAT_VERSION, _SCHEMA, {1: _replace_texts})
        self._cap_bytes = cap_bytes
        self._reserved: Iterator[int] = iter(())

    def new_number(self) -> int:
        """A new anchor number. It is reserved durably, so no crash hands it out twice."""
        while not (number := next(self._reserved, 0)):
            with self._database.transaction() as database:
                row = database.execute("SELECT next FROM supply").fetchone()
                # From a random start, the anchors of a record that was deleted do not come back.
                first = row[0] if row else secrets.randbelow(SUPPLY)
                stop = min(first + _RESERVED_AT_ONCE, SUPPLY)
                database.execute("DELETE FROM supply")
                database.execute("INSERT INTO supply VALUES (?)", (stop % SUPPLY,))
            self._reserved = iter(range(first or 1, stop))
        return number

    def load(self, address: Address) -> Record | None:
        for row in self._database.query(_LOAD, _key(address)):
            whole, checksums, revision, lines, deleted, packed, seen = row
            data = zlib.decompress(packed)
            edges = pairwise(accumulate((0, 4 * lines, 8 * lines, lines)))
            anchors, changed, unseen = (data[start:stop] for start, stop in edges)
            columns = array("I", anchors), array("Q", changed), bytearray(unseen)
            table = AnchorTable(*columns, revision, dict(json.loads(deleted)))
            return Record(whole, array("I", checksums), table, _shown_lines_from(seen))
        return None

    def hidden_parts(self, address: Address) -> dict[HiddenPart, int]:
        rows = self._database.query(f"{_HIDDEN} WHERE document = ?", _key(address))
        return {HiddenPart(address, *rest): number for _, number, *rest in rows}

    def hidden_part(self, number: int) -> HiddenPart | None:
        for key, _, *rest in self._database.query(f"{_HIDDEN} WHERE number = ?", number):
            return HiddenPart(_address(key), *rest)
        return None

    def save(
        self, shown: Iterable[Document], hidden: dict[int, HiddenPart], is_shell: bool
    ) -> None:
        with self._database.transaction() as database:
            for each in shown:
                _save(database, each, is_shell)
            rows = [(_key(x.address), number, *x[1:]) for number, x in hidden.items()]
            database.executemany("REPLACE INTO hidden_parts VALUES (?,?,?,?,?,?,?)", rows)
            oldest = "rowid <= (SELECT max(rowid) FROM hidden_parts) - ?"
            database.execute(f"DELETE FROM hidden_parts WHERE {oldest}", (MAX_HIDDEN_PARTS,))
            for (key,) in database.execute(_PAST_THE_CAP, (self._cap_bytes,)).fetchall():
                _delete(database, key)

    def relocate(self, old: Address, new: Address | None) -> None:
        """Move the records of a document, or of all in a file or folder. None drops them."""
        start = _key(old)
        with self._database.transaction() as database:
            below = "SELECT document FROM marks WHERE substr(document, 1, ?) = ?"
            for (key,) in database.execute(below, (len(start), start)).fetchall():
                rest = key[len(start) :]
                if rest and (old.page or rest[:1] not in (b"\0", os.sep.encode())):
                    continue
                for table in (*_OF_A_DOCUMENT, "hidden_parts") if new else ():
                    rename = f"UPDATE OR REPLACE {table} SET document = ? WHERE document = ?"
                    database.execute(rename, (_key(new or old) + rest, key))
                _delete(database, key)


def _save(database: sqlite3.Connection, document: Document, is_shell: bool) -> None:
    key, table = _key(document.address), document.anchor_table
    known = database.execute("SELECT revision FROM marks WHERE document = ?", (key,))
    if known.fetchone() != (table.revision,):
        _save_checksums(database, key, document.stored.as_bytes())
    if is_shell:
        seen = document.shown_lines
        stored = json.dumps([seen.since, list(seen.shown.items()), list(seen.authored)])
        database.execute("REPLACE INTO shell_sights VALUES (?,?)", (key, stored))
    columns = table.anchors.tobytes(), table.changed.tobytes(), table.unseen
    packed = zlib.compress(b"".join(columns), 1)
    deleted = json.dumps(list(table.deleted.items()))
    size = 4 * len(table.anchors) + len(packed) + len(deleted)
    row = key, time.time(), size, table.revision, len(table.anchors), deleted, packed
    database.execute("REPLACE INTO marks VALUES (?,?,?,?,?,?,?)", row)


def _save_checksums(database: sqlite3.Connection, key: bytes, data: bytes) -> None:
    row = key, digest_of(data), checksums_of(data).tobytes()
    database.execute("REPLACE INTO checksums VALUES (?,?,?)", row)


def _shown_lines_from(stored: str | None) -> ShownLines | None:
    if stored is None:
        return None
    since, shown, authored = json.loads(stored)
    return ShownLines(since, dict(shown), set(authored))


def _key(address: Address) -> bytes:
    page = b"\0" + os.fsencode(address.page) if address.page else b""
    return os.fsencode(os.path.normcase(address.file)) + page


def _address(key: bytes) -> Address:
    file, _, page = os.fsdecode(key).partition("\0")
    return Address(Path(file), page)


def _delete(database: sqlite3.Connection, key: bytes) -> None:
    for table in _OF_A_DOCUMENT:
        database.execute(f"DELETE FROM {table} WHERE document = ?", (key,))


def _replace_texts(database: sqlite3.Connection) -> None:
    """Migrate format 1, which held each document's decoded text."""
    for statement in _SINCE_FORMAT_2:
        database.execute(statement)
    for key, data in database.execute("SELECT document, text FROM texts"):
        text = data.decode(errors="surrogatepass")
        # Lines go by their bytes now, and only the file says what those were.
        for codec in () if text.isascii() else ("utf-8", "gb18030", "cp1252"):
            with suppress(OSError, UnicodeError):
                saved, file = text.encode(codec, "surrogateescape"), _address(key).file
                if file.stat().st_size == len(saved) and file.read_bytes() == saved:
                    data = saved
        _save_checksums(database, key, data)
    database.execute("DROP TABLE texts")
