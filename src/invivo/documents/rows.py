"""The result of the tools that list or change what is in an IDE's project."""

from dataclasses import dataclass, field

from invivo.core.redaction import TARGET_TEXT


@dataclass(frozen=True)
class Row:
    """One object of a project, and facts about it."""

    name: str
    facts: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Rows:
    """A list of a project's objects, from `offset` on. After a `change`, `rows` has what came, and
    `before` what went. `output` is what a script or the IDE has printed."""

    summary: str
    rows: tuple[Row, ...] = ()
    before: tuple[Row, ...] = ()
    change: str | None = None
    offset: int = 0
    total: int = 0
    output: str = field(default="", metadata=TARGET_TEXT)
    notes: tuple[str, ...] = ()


def row(name: str, **facts: object) -> Row:
    """Make a row, leaving out the facts that are empty."""
    return Row(name, tuple((key, str(value)) for key, value in facts.items() if value))


def page_of(summary: str, rows: list[Row], offset: int, *notes: str) -> Rows:
    """Up to 500 rows from `offset` on. No answer has room for more."""
    page = tuple(rows[offset : offset + 500])
    return Rows(summary, page, offset=offset, total=len(rows), notes=tuple(filter(None, notes)))
