"""Saves reports in the state folder, and loads them."""

import dataclasses
import json
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json, to_jsonable_python

from invivo.core.calls import Call
from invivo.core.errors import Code, InvivoError
from invivo.core.storage import Row, Storage
from invivo.targets.api.report import Dump, Invocation, Line, Report
from invivo.targets.common.baseline import Baseline, Replays

T = TypeVar("T")

REPORT_ID = re.compile(r"r[0-9]{1,15}|last")
# A server remembers the secret variables of this many of the newest reports.
MAX_REMEMBERED = 1000
# The most `verify` results that are kept for one report.
_MAX_REPLAYS = 200

# Masked lines of source, by file and by number.
Excerpts = dict[str, dict[int, str]]


class Stored(NamedTuple):
    """All that is saved of a run. `secrets` are the variables that stay in memory instead."""

    report: Report
    excerpts: Excerpts
    output: list[Line]
    invocation: Invocation
    secrets: dict[str, str]
    baseline: Baseline


class Withheld(NamedTuple):
    """The names of the variables that were not stored."""

    given: list[str]
    inherited: list[str]
    remembered: dict[str, str]  # The values that this server still has.
    is_listed: bool  # False for the first reports, which had no such list.


@dataclass(frozen=True)
class _Source:
    excerpts: Excerpts = dataclasses.field(default_factory=dict)


@dataclass(frozen=True)
class _ForVerify:
    baseline: Baseline = dataclasses.field(default_factory=Baseline)


@dataclass(frozen=True)
class Record:
    """One stored report. Each part is parsed when it is asked for."""

    _row: Row
    _secrets: dict[str, str] = dataclasses.field(default_factory=dict, repr=False)

    @property
    def id(self) -> str:
        return f"r{self._row.id}"

    @property
    def dump(self) -> Dump | None:
        return Dump(self._row.dump) if self._row.dump else None

    def report(self) -> Report:
        return dataclasses.replace(self._parse(Report, self._row.body), id=self.id)

    def output(self) -> list[Line]:
        return self._parse(list[Line], self._row.output)

    def excerpts(self) -> Excerpts:
        return self._parse(_Source, self._row.body).excerpts

    def baseline(self) -> Baseline:
        return self._parse(_ForVerify, self._row.body).baseline

    def replays(self) -> list[Replays]:
        return [Replays(*each) for each in json.loads(self._row.replay).get("replays", ())]

    def invocation(self) -> Invocation:
        """Load the invocation, less what was `withheld`. It is not redacted: never show it."""
        fields = json.loads(self._row.replay)
        fields.pop("withheld", None)
        fields.pop("replays", None)
        return Invocation(**{**fields, "command": tuple(fields["command"])})

    def withheld(self) -> Withheld:
        names = json.loads(self._row.replay).get("withheld")
        given, inherited = (names["given"], names["inherited"]) if names else ([], [])
        return Withheld(given, inherited, self._secrets, bool(names))

    def _parse(self, kind: type[T], data: bytes) -> T:
        try:
            parsed: T = _adapter(kind).validate_json(data)  # type: ignore[arg-type]
        except ValidationError:
            what = f"report {self.id} is damaged, or from a later invivo"
            raise InvivoError(Code.BAD_FILE, what, "Run the program again") from None
        return parsed


class Archive:
    """The stored reports, by id."""

    def __init__(self, storage: Storage, workspace: Path) -> None:
        self._storage = storage
        self._workspace = workspace
        self._secrets: dict[int, dict[str, str]] = {}

    def new_dump(self) -> Dump:
        return Dump(self._storage.new_dump_folder())

    def save(self, stored: Stored, dump: Dump | None, replayed: bool) -> str:
        report, excerpts, output, invocation, secrets, baseline = stored
        env = {name: value for name, value in invocation.env.items() if name not in secrets}
        inherited = [name for name, value in secrets.items() if os.environ.get(name) == value]
        withheld = {"given": [x for x in secrets if x not in inherited], "inherited": inherited}
        # The standard library's JSON keeps arguments that are not UTF-8.
        replay = json.dumps(dataclasses.asdict(invocation) | {"env": env, "withheld": withheld})
        body = to_json(_as_json(report) | {"excerpts": excerpts, "baseline": baseline})
        row = Row(0, body, to_json(output), replay.encode(), dump.folder if dump else None)
        number = self._storage.add(row, self._workspace, replayed)
        self._secrets[number] = secrets
        for oldest in list(self._secrets)[:-MAX_REMEMBERED]:
            self._secrets.pop(oldest, None)
        return f"r{number}"

    def add_replays(self, record: Record, replays: Replays) -> None:
        def added(stored: bytes) -> bytes:
            fields = json.loads(stored)
            fields["replays"] = [*fields.get("replays", ()), replays][-_MAX_REPLAYS:]
            return json.dumps(fields).encode()

        self._storage.change_replay(int(record.id[1:]), added)

    def get(self, report_id: str) -> Record:
        if not REPORT_ID.fullmatch(report_id):
            what = f"`{report_id}` is not a report id"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Give one such as r7, or `last`")
        if report_id == "last":
            return self._found(next(iter(self._storage.newest(1)), None), "yet")
        return self._found(self._storage.get(int(report_id[1:])), report_id)

    def stamp(self) -> object:
        """Return a value that changes when any server stores something."""
        return self._storage.stamp()

    def last_run(self) -> Record:
        return self._found(self._storage.newest_run(self._workspace), "yet")

    def recent(self, count: int) -> list[Record]:
        return [Record(row) for row in self._storage.newest(count)]

    def _found(self, row: Row | None, which: str) -> Record:
        if row is None:
            next_step = "`status` lists the recent ones, and `run` makes one"
            raise InvivoError(Code.NOT_FOUND, f"there is no report {which}", next_step)
        return Record(row, self._secrets.get(row.id, {}))


def _as_json(report: Report) -> dict[str, Any]:
    if report.trace is None:
        return dict(to_jsonable_python(report))
    # Thousands of calls would mostly be the defaults of their fields.
    calls = _adapter(tuple[Call, ...]).dump_python(
        report.trace.calls, mode="json", exclude_defaults=True
    )
    trace = to_jsonable_python(dataclasses.replace(report.trace, calls=())) | {"calls": calls}
    return _as_json(dataclasses.replace(report, trace=None)) | {"trace": trace}


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
