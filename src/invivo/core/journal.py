"""The journal: every change is checked, recorded first, read back, and can be undone."""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, Protocol

from invivo.core.callers import current_caller
from invivo.core.errors import Code, InvivoError
from invivo.core.storage import Storage
from invivo.core.values import Value

MAX_KEPT = 10_000
# The target of every change to documents.
FILES = "files:"

_COLUMNS = "id, target, label, locator, old, new, state"
_PAST_THE_CAP = """
SELECT max(id) FROM (
    SELECT id, sum(length(old) + length(new)) OVER (ORDER BY id DESC) AS total FROM changes
) WHERE total > ?
"""


class Lvalue(Protocol):
    """A place in a target that can be written. The target finds it again from `locator`."""

    @property
    def writes_once(self) -> bool:
        """Whether a write must never be rolled back, since each one can move a machine."""

    @property
    def target(self) -> str: ...

    @property
    def label(self) -> str: ...

    @property
    def locator(self) -> dict[str, Any]: ...

    async def read(self) -> bytes: ...

    async def write(self, content: bytes) -> None: ...

    async def parse(self, text: str) -> bytes: ...

    async def show(self, content: bytes) -> Value: ...


class State(StrEnum):
    """The state of a change in the journal."""

    # It was recorded, but invivo ended before it knew the outcome.
    UNRESOLVED = "unresolved"
    APPLIED = "applied"
    UNDONE = "undone"


@dataclass(frozen=True)
class Entry:
    """A change as it is stored. It holds the raw contents, so it is never part of an answer."""

    number: int
    target: str
    label: str
    locator: dict[str, Any]
    old: bytes
    new: bytes
    state: State

    @property
    def id(self) -> str:
        return f"c{self.number}"


@dataclass(frozen=True)
class Change:
    """A change of a value. `after` was read back; `overwritten` says it is not what was written."""

    id: str
    target: str
    before: Value
    after: Value
    state: State
    overwritten: bool = False


@dataclass(frozen=True)
class ChangeSummary:
    """A change as `status` lists it."""

    id: str
    target: str
    label: str
    state: State


class Journal:
    """Applies, records and undoes changes. All servers share it."""

    def __init__(self, storage: Storage, workspace: Path) -> None:
        self._storage = storage
        self._cap_bytes = storage.cap_bytes // 4
        self._workspace = ascii(str(workspace))

    async def apply(self, lvalue: Lvalue, text: str, expected: str | None = None) -> Change:
        new, old = await lvalue.parse(text), await lvalue.read()
        if expected is not None and await lvalue.parse(expected) != old:
            what = f"{lvalue.label} does not hold the expected value, so nothing was written"
            raise InvivoError(Code.STALE, what, "`evaluate` shows what it holds")
        number = self.record(lvalue.target, lvalue.label, lvalue.locator, old, new)
        try:
            await _replace(lvalue, old, new)
        except InvivoError as error:
            if error.code is Code.OUTCOME_UNKNOWN:
                error.what += f" (c{number} is unresolved)"
            elif lvalue.writes_once or await lvalue.read() == old:
                self.mark(number, State.UNDONE)
            raise
        self.mark(number, State.APPLIED)
        return await _change(f"c{number}", lvalue, old, new, State.APPLIED)

    def record(
        self, target: str, label: str, locator: dict[str, Any], old: bytes, new: bytes
    ) -> int:
        """Record a change durably, as unresolved. The oldest changes are deleted to make room."""
        row = (time.time(), self._workspace, target, label, json.dumps(locator), old, new)
        with self._storage.transaction() as database:
            added = database.execute(
                "INSERT INTO changes VALUES (NULL,?,?,?,?,?,?,?,?,?)",
                (*row, State.UNRESOLVED, current_caller.get().name),
            )
            number = added.lastrowid or 0
            past_the_cap = database.execute(_PAST_THE_CAP, (self._cap_bytes,)).fetchone()[0] or 0
            database.execute(
                "DELETE FROM changes WHERE id <= ? AND NOT (target = ? AND state = 'unresolved')",
                (max(number - MAX_KEPT, past_the_cap), FILES),
            )
        return number

    def interrupted(self) -> list[Entry]:
        """The workspace's changes of files that are under way, or whose server was killed."""
        condition = f"target = '{FILES}' AND workspace = ? AND state = 'unresolved'"
        return self._select(condition, self._workspace, MAX_KEPT)

    def changes_of_file(self, file: Path, count: int) -> Iterator[Entry]:
        """The latest changes that name a file, the newest first."""
        query = (
            "SELECT id FROM changes WHERE target = ? AND instr(lower(locator), lower(?))"
            " ORDER BY id DESC LIMIT ?"
        )
        for (number,) in self._storage.query(query, FILES, json.dumps(str(file)), count):
            yield from self._select("id = ?", number, 1)

    def find(self, change: str | None) -> Entry:
        """Find a change to undo: by default, the caller's latest one that is not undone."""
        entry = self.get(self._latest_own() if change is None else change)
        if entry.state is State.UNDONE:
            what = f"{change} has been undone already"
            raise InvivoError(Code.STALE, what, "There is nothing to do")
        return entry

    def get(self, change: str) -> Entry:
        if not re.fullmatch(r"c[0-9]{1,15}", change):
            what = f"`{change}` is not a change id"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Give one such as c3")
        if not (found := self._select("id = ?", int(change[1:]), 1)):
            what = f"there is no change {change}"
            raise InvivoError(Code.NOT_FOUND, what, "`status` lists the recent ones")
        return found[0]

    async def undo(self, entry: Entry, lvalue: Lvalue) -> Change:
        now = await lvalue.read()
        never_made = entry.state is State.UNRESOLVED and now == entry.old
        if now != entry.new and not never_made:
            what = f"{entry.label} has changed since {entry.id}, so nothing was written"
            raise InvivoError(Code.STALE, what, "To overwrite it all the same, use `set_value`")
        if not never_made:
            await _replace(lvalue, now, entry.old)
        self.mark(entry.number, State.UNDONE)
        return await _change(entry.id, lvalue, now, entry.old, State.UNDONE)

    def recent(self, count: int) -> list[ChangeSummary]:
        """The workspace's latest changes, after any that are unresolved."""
        query = (
            "SELECT id, target, label, state FROM changes WHERE workspace = ?"
            f" ORDER BY state = 'unresolved' DESC, id DESC LIMIT {count}"
        )
        rows = self._storage.query(query, self._workspace)
        return [ChangeSummary(f"c{n}", target, label, State(x)) for n, target, label, x in rows]

    def _latest_own(self) -> str:
        caller = current_caller.get()
        query = (
            "SELECT id, label, caller FROM changes"
            " WHERE workspace = ? AND state != 'undone' ORDER BY caller = ? DESC, id DESC LIMIT 1"
        )
        for number, label, maker in self._storage.query(query, self._workspace, caller.name):
            if maker != caller.name:
                what = f"you have no change to undo; c{number} ({label}) came from another caller"
            elif caller.is_shared:
                what = f"c{number} ({label}) may not be yours: your client keeps no cookies"
            else:
                return f"c{number}"
            raise InvivoError(Code.NOT_FOUND, what, "Give the id of the one to undo as `change`")
        what = "there is no change to undo"
        raise InvivoError(Code.NOT_FOUND, what, "`status` lists the recent ones")

    def _select(self, condition: str, argument: object, count: int) -> list[Entry]:
        query = f"SELECT {_COLUMNS} FROM changes WHERE {condition} ORDER BY id DESC LIMIT {count}"
        rows = self._storage.query(query, argument)
        return [
            Entry(number, target, label, json.loads(locator), old, new, State(state))
            for number, target, label, locator, old, new, state in rows
        ]

    def mark(self, number: int, state: State) -> None:
        with self._storage.transaction() as database:
            database.execute("UPDATE changes SET state = ? WHERE id = ?", (state, number))


async def _change(
    change: str, lvalue: Lvalue, before: bytes, written: bytes, state: State
) -> Change:
    try:
        now = await lvalue.read()
    except InvivoError as error:
        what = f"{lvalue.label} was written ({change}), but cannot be read back: {error.what}"
        raise InvivoError(Code.OUTCOME_UNKNOWN, what, "`evaluate` shows what it holds") from None
    shown = await lvalue.show(before), await lvalue.show(now)
    return Change(change, lvalue.target, *shown, state, now != written)


async def _replace(lvalue: Lvalue, old: bytes, new: bytes) -> None:
    await lvalue.write(new)
    if not lvalue.writes_once and await lvalue.read() != new:
        await lvalue.write(old)
        what = f"{lvalue.label} did not keep what was written, so the old value was put back"
        raise InvivoError(Code.STALE, what, "Something else writes it, such as another process")
