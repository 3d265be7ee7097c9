"""Keeps secrets out of everything that invivo shows or stores."""

from invivo.core.redaction.results import (
    COMMAND_LINE,
    SOURCE_CODE,
    TARGET_TEXT,
    looks_secret,
    mask_line,
    redact,
    redact_json,
    secrets_in,
)
from invivo.core.redaction.scanning import secrets_in_file
from invivo.core.redaction.spans import MASK

__all__ = [
    "COMMAND_LINE",
    "MASK",
    "SOURCE_CODE",
    "TARGET_TEXT",
    "looks_secret",
    "mask_line",
    "redact",
    "redact_json",
    "secrets_in",
    "secrets_in_file",
]
