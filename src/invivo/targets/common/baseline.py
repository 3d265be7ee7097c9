"""What is stored beside a report, for `verify` to compare a replay with. It holds no source."""

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

from invivo.targets.api.model import TestOutcome


class StoredTest(NamedTuple):
    """A test's outcome. Only a failure has `file` and `error`."""

    id: str
    outcome: TestOutcome
    digest: str = ""  # Of the true id, if a secret was masked in `id`.
    file: str = ""
    error: str = ""


@dataclass(frozen=True)
class Declaration:
    """Digests of a failing test's source, without comments and spacing."""

    file: str
    opening: str  # Of the first `opening_length` characters of its first line, to find it again.
    opening_length: int
    text: str  # Of all of it.
    check_file: str = ""
    check: str = ""  # Of the line in a helper on which it failed.
    helpers: tuple[str, ...] = ()  # Of the fixtures and functions in its file that it uses.
    defined: str = ""  # Of their names.


@dataclass(frozen=True)
class Snapshot:
    """The state of a project at the time `taken`, just after a run."""

    taken: float
    files: dict[str, dict[str, str]] = field(default_factory=dict)  # Digests, by folder and name.
    outputs: tuple[str, ...] = ()  # The files that the run wrote.
    packages: dict[str, str] = field(default_factory=dict)  # The installed versions.


@dataclass(frozen=True)
class Baseline:
    """The tests and the project at the time of a report. State format 1 stored none of this."""

    tests: tuple[StoredTest, ...] = ()
    declarations: dict[int, Declaration] = field(default_factory=dict)  # By index in `tests`.
    snapshot: Snapshot | None = None


class Replays(NamedTuple):
    """The result of one earlier `verify` of a report."""

    started: float
    ended: float
    passed: int
    failed: int  # The replays that failed as the report did.
    had_changes: bool
    broke_tests: str = ""  # The id of the replay's report, if tests newly failed in it.


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
