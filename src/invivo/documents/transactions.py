"""Changes several files, all or nothing, through the journal.

The journal gets both versions first. Then all new contents are written beside their files, and
only then renamed into place. Callers hold the lock of all servers, so a change that is still
unresolved is one whose server died.
"""

import io
import os
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.journal import FILES, Entry, Journal, State
from invivo.core.text import size
from invivo.documents.path_policy import PathPolicy
from invivo.documents.protocols import ExternalEditRecord
from invivo.documents.steps import Kind, Move, Node, Progress, Put, Step

FORMAT_VERSION = 1
LARGEST_CHANGE = 256 << 20
_UNTOUCHED = ", so nothing was changed"


class Transactions:
    """Commits, undoes and recovers changes of files."""

    def __init__(self, journal: Journal, path_policy: PathPolicy) -> None:
        self._journal = journal
        self._path_policy = path_policy

    def commit(self, label: str, steps: Sequence[Step], about: object) -> str:
        """Apply the steps, and return the change's id. `about` is kept in its locator."""
        puts = [each for each in steps if isinstance(each, Put)]
        old = b"".join(each.old.data for each in puts if each.old)
        new = b"".join(each.new.data for each in puts if each.new)
        if len(old) + len(new) > LARGEST_CHANGE:
            what = f"the old and new contents have over {size(LARGEST_CHANGE)}{_UNTOUCHED}"
            raise InvivoError(Code.TOO_LARGE, what, "Change fewer files at a time")
        locator = {"version": FORMAT_VERSION, "steps": list(map(_to_data, steps)), "about": about}
        packed = zlib.compress(old, 1), zlib.compress(new, 1)
        number = self._journal.record(FILES, label, locator, *packed)
        self._attempt(number, steps, State.APPLIED, otherwise=State.UNDONE)
        return f"c{number}"

    def adopt(self, label: str, record: ExternalEditRecord, about: Mapping[str, object]) -> str:
        """Records a change that another program has made, and has kept a backup for."""
        stored = {**about, "receipt": [str(record.file), record.backup]}
        locator = {"version": FORMAT_VERSION, "steps": [], "about": stored}
        number = self._journal.record(FILES, label, locator, *[zlib.compress(b"")] * 2)
        self._mark(number, State.APPLIED)
        return f"c{number}"

    def undo(self, entry: Entry) -> None:
        steps = _reversed(self.steps_of(entry))
        for step in steps:
            if step.progress() is not Progress.BEFORE and not step.is_folder:
                name = self._path_policy.name(step.path)
                what = f"{name} has changed since {entry.id}{_UNTOUCHED}"
                raise InvivoError(Code.STALE, what, "Undo the later changes first, or `edit` it")
        self._journal.mark(entry.number, State.UNRESOLVED)
        self._attempt(entry.number, steps, State.UNDONE, otherwise=State.APPLIED)

    def recover(self) -> list[str]:
        """Finish or take back what a killed server left, and say which."""
        notes = []
        for entry in self._journal.interrupted():
            cut_off = f"{entry.id} ({entry.label}) was cut off"
            try:
                steps = self.steps_of(entry)
                _remove_staged(entry.number, steps)
                files = [each for each in steps if not each.is_folder] or steps
                is_whole = not {x.progress() for x in files} & {Progress.BEFORE, Progress.TORN}
                if not is_whole:
                    _take_back(entry.number, steps)
                self._journal.mark(entry.number, State.APPLIED if is_whole else State.UNDONE)
                notes.append(f"{cut_off}, and {'stands' if is_whole else 'is now undone'}")
            except (OSError, InvivoError) as error:
                notes.append(f"{cut_off}, and could not be undone yet: {error}")
        return notes

    def _attempt(self, number: int, steps: Sequence[Step], state: State, otherwise: State) -> None:
        begun: list[Step] = []
        try:
            self._carry_out(number, steps, begun)
        except (OSError, InvivoError) as error:
            try:
                _remove_staged(number, steps)
                _take_back(number, [each for each in steps if each.is_folder or each in begun])
            except OSError as second:
                what = f"c{number} failed half way, and could not be undone: {second.strerror}"
                next_step = "Repair that; the next call of a source tool then undoes it"
                raise InvivoError(Code.OUTCOME_UNKNOWN, what, next_step) from None
            self._mark(number, otherwise)
            if isinstance(error, OSError):
                raise self._path_policy.failure(error, _UNTOUCHED) from None
            raise
        self._mark(number, state)

    def _carry_out(self, number: int, steps: Sequence[Step], begun: list[Step]) -> None:
        for step in steps:
            try:
                step.stage(_staged_path(number, step))
            except OSError as error:
                error.filename = str(step.path)
                raise
        for step in steps:
            self._expect(step, Progress.BEFORE)
            begun.append(step)
            step.apply(_staged_path(number, step))
        for step in steps:
            self._expect(step, Progress.DONE)
        _sync_folders(steps)

    def _expect(self, step: Step, progress: Progress) -> None:
        if not step.is_folder and step.progress() is not progress:
            name = self._path_policy.name(step.path)
            what = f"another program wrote {name} meanwhile{_UNTOUCHED}"
            raise InvivoError(Code.STALE, what, "`read` it again")

    def _mark(self, number: int, state: State) -> None:
        # The files are as they should be, and `recover` will find the same state.
        with suppress(InvivoError):
            self._journal.mark(number, state)

    def steps_of(self, entry: Entry) -> list[Step]:
        if entry.locator["version"] > FORMAT_VERSION:
            what = f"{entry.id} was made by a later invivo"
            raise InvivoError(Code.STORAGE_FAILED, what, "Undo it with that one")
        old, new = io.BytesIO(zlib.decompress(entry.old)), io.BytesIO(zlib.decompress(entry.new))
        steps: list[Step] = [
            Move(Path(x["path"]), Path(x["to"]), x["identity"])
            if "to" in x
            else Put(Path(x["path"]), _node(x["old"], old), _node(x["new"], new))
            for x in entry.locator["steps"]
        ]
        for path in (path for step in steps for path in step.paths):
            self._path_policy.allow_change(path)
        return steps


def _take_back(number: int, steps: Sequence[Step]) -> None:
    for step in _reversed(steps):
        if step.progress() in (Progress.BEFORE, Progress.TORN):
            step.stage(_staged_path(number, step))
            step.apply(_staged_path(number, step))
    _sync_folders(steps)


def _reversed(steps: Sequence[Step]) -> list[Step]:
    return [each.reversed() for each in reversed(steps)]


def _staged_path(number: int, step: Step) -> Path:
    """Where new content waits. It follows from the journal, so it is found after a crash."""
    return step.path.with_name(f".invivo-c{number}-{zlib.crc32(os.fsencode(step.path)):x}.tmp")


def _remove_staged(number: int, steps: Sequence[Step]) -> None:
    for staged in (_staged_path(number, each) for each in steps):
        if os.path.lexists(staged):
            staged.unlink()


def _sync_folders(steps: Sequence[Step]) -> None:
    for folder in {path.parent for step in steps for path in step.paths}:
        # Windows and some network file systems cannot.
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _to_data(step: Step) -> dict[str, Any]:
    if isinstance(step, Move):
        return {"path": str(step.path), "to": str(step.to), "identity": step.identity}
    old, new = (x and {"kind": x.kind, "size": len(x.data), "mode": x.mode} for x in step[1:])
    return {"path": str(step.path), "old": old, "new": new}


def _node(data: dict[str, Any] | None, contents: io.BytesIO) -> Node | None:
    return Node(Kind(data["kind"]), contents.read(data["size"]), data["mode"]) if data else None
