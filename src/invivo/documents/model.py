"""The results of the source tools. Paths are whole, and lines count from 1."""

from dataclasses import dataclass, field
from enum import StrEnum

from invivo.core.redaction import SOURCE_CODE
from invivo.formats.diagnostics import Diagnostic


@dataclass(frozen=True)
class SourceLine:
    """A line as it is shown: secrets are masked, and a long one says how much is left out."""

    number: int
    anchor: str
    text: str


@dataclass(frozen=True)
class Excerpt:
    """Some lines of a document. `left_out` counts those that had no room."""

    path: str
    lines: tuple[SourceLine, ...]
    left_out: int = 0


@dataclass(frozen=True)
class Excerpts:
    """Lines of several documents, as the details of an error."""

    excerpts: tuple[Excerpt, ...]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class DocumentPage:
    """The result of `read` on a document."""

    path: str
    lines: tuple[SourceLine, ...]
    total: int
    traits: tuple[str, ...] = ()
    next_offset: int | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Listing:
    """The entries of a folder, or the pages of a project file."""

    path: str
    entries: tuple[str, ...]
    total: int
    offset: int = 1
    notes: tuple[str, ...] = ()


class CheckState(StrEnum):
    """How far a check got."""

    COMPLETE = "complete"
    UNFINISHED = "unfinished"
    UNCHECKED = "unchecked"


@dataclass(frozen=True)
class Check:
    """One checker's diagnostics of a document. Only a `complete` one proves there are none."""

    path: str
    checker: str
    state: CheckState
    diagnostics: tuple[Diagnostic, ...] = ()
    remark: str = ""


class BuildStatus(StrEnum):
    """The outcome of a store's build."""

    PASSED = "passed"
    FAILED = "failed"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Verdict:
    """The result of a project's build by its store. `about` says who checked what, and `product` is
    the program that was made. A diagnostic's file is a whole address."""

    status: BuildStatus
    about: str
    diagnostics: tuple[Diagnostic, ...] = ()
    notes: tuple[str, ...] = ()
    product: str = ""


@dataclass(frozen=True)
class Format:
    """A row of the support table."""

    title: str
    tested: str
    lacks: str = ""


@dataclass(frozen=True)
class Feedback:
    """The diagnostics of all checks, errors first. `excerpts` has the first ones' lines."""

    checks: tuple[Check, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    excerpts: tuple[Excerpt, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Revision:
    """What became of one document. `before` has the lines that went, in a preview only."""

    path: str
    verb: str
    added: int = 0
    removed: int = 0
    lines: tuple[SourceLine, ...] = ()
    left_out: int = 0
    to: str = ""
    before: tuple[SourceLine, ...] = ()


@dataclass(frozen=True)
class Edited:
    """The result of a tool that changes documents. Without a `change`, nothing was written."""

    summary: str
    change: str | None
    revisions: tuple[Revision, ...]
    feedback: Feedback = Feedback()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Hits:
    """The result of a search. `what` names one hit, and `elsewhere` has those not shown."""

    what: str
    total: int
    files: int
    excerpts: tuple[Excerpt, ...] = ()
    elsewhere: tuple[str, ...] = ()
    next_offset: int | None = None
    is_complete: bool = True
    about: str = ""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Symbol:
    """A declaration in an outline."""

    name: str
    kind: str
    line: int
    last_line: int
    depth: int = 0


@dataclass(frozen=True)
class Outline:
    """The symbols of a document."""

    path: str
    symbols: tuple[Symbol, ...]


@dataclass(frozen=True)
class Hover:
    """What a language service says about a name."""

    name: str
    path: str
    line: int
    text: str = field(metadata=SOURCE_CODE)
