"""The result of `verify`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from invivo.core.redaction import SOURCE_CODE
from invivo.documents.model import Excerpt
from invivo.formats.diagnostics import Diagnostic
from invivo.targets.api.report import Report

MAX_LISTED = 100  # Names in each list of a result.


class Verdict(StrEnum):
    """What a replay shows about a fix."""

    FIXED = "fixed"
    NOT_VERIFIED = "not_verified"
    SAME_FAILURE = "same_failure"
    DIFFERENT_FAILURE = "different_failure"
    BUILD_FAILED = "build_failed"


@dataclass(frozen=True)
class Names:
    """The first names of a list that has `total` in all."""

    total: int = 0
    first: tuple[str, ...] = field(default=(), metadata=SOURCE_CODE)

    @classmethod
    def of(cls, names: Sequence[str]) -> "Names":
        return cls(len(names), tuple(names[:MAX_LISTED]))


@dataclass(frozen=True)
class TestComparison:
    """The tests of a replay against those of its report.

    `unproved` failed before and `lost` passed before, and now they neither pass nor fail. Each
    name there is followed by what became of the test.
    """

    mended: Names
    still_failing: Names
    newly_failing: Names
    unproved: Names
    lost: Names


@dataclass(frozen=True)
class Doubt:
    """Why a replay in which nothing failed proves nothing, and what would prove it."""

    problem: str
    next_step: str


@dataclass(frozen=True)
class Verification:
    """The result of `verify`. `run` is the one that the verdict rests on, which may be the build.

    `problem` says why nothing could run. `expected_seen` is None without `expect`. In `counts`,
    `fixed` stands for each replay that passed. `changed` has the files, packages and variables
    that differ from the report's.
    """

    verdict: Verdict
    original: str
    run: Report | None = None
    counts: dict[Verdict, int] = field(default_factory=dict)
    problem: str = ""
    expected_seen: bool | None = None
    notes: tuple[str, ...] = ()
    # Of a build that failed.
    diagnostics: tuple[Diagnostic, ...] = ()
    excerpts: tuple[Excerpt, ...] = ()
    tests: TestComparison | None = None
    doubts: tuple[Doubt, ...] = ()
    changed: Names = field(default_factory=Names)
