"""What is stored beside a report, for `verify` to compare a replay with. It holds no source."""

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

from invivo.targets.api.model import TestOutcome


class StoredTest(NamedTuple):
    """If `id` had a secret masked, `digest` is that of the true id. Only failures have the rest."""

    id: str
    outcome: TestOutcome
    digest: str = ""
    file: str = ""
    error: str = ""


@dataclass(frozen=True)
class Declaration:
    """Digests of a failing test's source, without comments and spacing.

    `opening` is of the first `opening_length` characters of the line that declares it, by which it
    is found again. `text` is of all of it. `check` is of the line in a helper on which it failed.
    `helpers` are of the fixtures and functions in its file that it uses, and `defined` of their
    names.
    """

    file: str
    opening: str
    opening_length: int
    text: str
    check_file: str = ""
    check: str = ""
    helpers: tuple[str, ...] = ()
    defined: str = ""


@dataclass(frozen=True)
class Snapshot:
    """A project at the time `taken`, just after a run.

    `files` has the digests in each folder by name. `outputs` are the files that the run wrote, and
    `packages` the versions of those that are installed.
    """

    taken: float
    files: dict[str, dict[str, str]] = field(default_factory=dict)
    outputs: tuple[str, ...] = ()
    packages: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Baseline:
    """`declarations` go by the position in `tests`. State format 1 stored none of this."""

    tests: tuple[StoredTest, ...] = ()
    declarations: dict[int, Declaration] = field(default_factory=dict)
    snapshot: Snapshot | None = None


class Replays(NamedTuple):
    """One earlier `verify` of a report. `failed` counts the replays that failed as it did.

    `broke_tests` is the id of its replay's report, if tests newly failed in that.
    """

    started: float
    ended: float
    passed: int
    failed: int
    had_changes: bool
    broke_tests: str = ""


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
