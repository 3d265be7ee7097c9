"""The model of a compiler's or a language server's diagnostic."""

from dataclasses import dataclass, field
from enum import StrEnum

from invivo.core.redaction import SOURCE_CODE


class Severity(StrEnum):
    """How serious a diagnostic is."""

    ERROR = "error"
    WARNING = "warning"


@dataclass(frozen=True)
class Diagnostic:
    """An error or a warning. Lines and columns count from 1. A linker's may have no place."""

    severity: Severity
    message: str = field(metadata=SOURCE_CODE)
    file: str = ""
    line: int | None = None
    column: int | None = None
    code: str = ""
